//! Text that a build fills in before any tool reads it.

use addend_syntax::{Diagnostic, FileId, Span};

use super::{innermost, line_of, note};
use crate::Snapshot;

/// Puts one note in place of the errors on the lines that something else fills in, such as Rust's `global_asm!`.
pub(super) fn excuse_lines(diagnostics: &mut Vec<Diagnostic>, snapshot: &Snapshot) -> bool {
    let mut first = None;
    diagnostics.retain(|it| {
        let found = it.is_error().then(|| placeholder(&line_of(innermost(it), snapshot))).flatten();
        found.map(|text| first.get_or_insert((it.span, text))).is_none()
    });
    let Some((span, text)) = first else { return false };
    diagnostics
        .push(note(span, format!("`{text}` is for a build to fill in, so such lines are not checked")));
    true
}

pub(super) fn script_note(file: FileId, snapshot: &Snapshot) -> Option<Diagnostic> {
    let document = snapshot.document(file)?;
    let bytes = document.bytes();
    let mut starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1));
    let mut is_in_comment = false;
    starts.find_map(|start| {
        let line = document.line_range(start as u32);
        let text = document.text(line.clone());
        let starts_in_comment = is_in_comment;
        let (opener, closer) = (text.rfind("/*"), text.rfind("*/"));
        is_in_comment = if opener == closer { is_in_comment } else { opener > closer };
        // An output section may be empty.
        let name = placeholder(&text).filter(|name| name != "{}" && !starts_in_comment)?;
        let message = format!("`{name}` is for a build to fill in, so this script is not checked");
        Some(note(Span::new(file, line), message))
    })
}

/// `${name}`, `{NAME}`, `{{`, `%NAME%` or `@NAME@`, outside any string, comment or list of registers.
fn placeholder(line: &str) -> Option<String> {
    let line =
        ["\"", "//", "/*", " @ ", "\t@ "].iter().try_fold(line, |line, start| line.split(start).next())?;
    let mnemonic = line.rsplit(':').next()?.trim_start().to_ascii_lowercase();
    if ["push", "pop", "ldm", "stm"].iter().any(|start| mnemonic.starts_with(start)) && !line.contains("{{") {
        return None;
    }
    line.match_indices(['{', '%', '@']).find_map(|(at, opener)| {
        let rest = &line[at + 1..];
        let name = rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next()?;
        let closer = if opener == "{" { "}" } else { opener };
        // A short word in braces is a list of one register.
        let is_name = name.len() > 3 || opener == "{" && name.bytes().all(|byte| byte.is_ascii_digit());
        let is_closed = is_name && rest[name.len()..].starts_with(closer);
        let is_escape = opener == "{" && rest.starts_with('{');
        is_closed.then(|| format!("{opener}{name}{closer}")).or(is_escape.then(|| "{{".to_owned()))
    })
}
