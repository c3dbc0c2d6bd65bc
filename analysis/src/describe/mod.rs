//! The words that every language's hovers and hints share. What returns Markdown says so.

mod placed;

use addend_syntax::Span;

pub(crate) use self::placed::{Placed, relocation, section, symbol};
use crate::{Snapshot, markdown};

/// Markdown: a number in the bases that help to read it.
pub(crate) fn number(value: i64) -> String {
    let mut forms = vec![value.to_string(), format!("{value:#x}")];
    forms.extend((2..=i64::from(u32::MAX)).contains(&value).then(|| format!("{value:#b}")));
    forms.extend(
        u8::try_from(value).ok().filter(u8::is_ascii_graphic).map(|byte| format!("{:?}", char::from(byte))),
    );
    forms.iter().map(|form| markdown::code(form)).collect::<Vec<_>>().join(" = ")
}

pub fn size(bytes: u64) -> String {
    let (amount, unit) = in_unit_of(bytes, bytes);
    if bytes == 1 { "1 byte".to_owned() } else { format!("{amount} {unit}") }
}

/// `bytes` in the unit that suits `scale`.
fn in_unit_of(bytes: u64, scale: u64) -> (String, &'static str) {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| scale >> shift > 0) {
        Some((shift, unit)) => {
            (format!("{:.1}", bytes as f64 / f64::from(1 << shift)).replace(".0", ""), unit)
        }
        None => (bytes.to_string(), "bytes"),
    }
}

/// Markdown.
pub(crate) fn place(snapshot: &Snapshot, span: Span) -> String {
    let line = snapshot.document(span.file).map_or(0, |document| document.position(span.start).line) + 1;
    format!("Defined at {}.", markdown::code(&format!("{}:{line}", span.file.name())))
}

/// Markdown: the comment above a definition, past the directives that lead into it, or else the one after it.
pub(crate) fn comment(snapshot: &Snapshot, definition: Span) -> String {
    const LEADING_IN: &[&str] =
        &[".glob", ".weak", ".hidden", ".type", ".align", ".balign", ".p2align", ".thumb_func"];
    const MAX_LINES: u32 = 40;
    let Some(document) = snapshot.document(definition.file) else { return String::new() };
    let own = document.position(definition.start).line;
    let text = |line: u32| String::from_utf8_lossy(&document.line(line).1).trim().to_owned();
    let above = (own.saturating_sub(MAX_LINES)..own).rev().map(text);
    let mut is_in_block = false;
    let is_comment = |line: &String| {
        let opens = line.starts_with("/*");
        let is_block = is_in_block || line.ends_with("*/") && (opens || !line.contains("/*"));
        is_in_block = is_block && !opens;
        is_block || ["//", "@", ";", "# "].iter().any(|mark| line.starts_with(mark))
    };
    let mut lines: Vec<String> = above
        .skip_while(|line| LEADING_IN.iter().any(|it| line.starts_with(it)))
        .take_while(is_comment)
        .collect();
    if lines.is_empty() {
        let rest = document.text(definition.end as usize..document.line_range(definition.end).end);
        lines.extend(
            ["//", "/*", "@ "]
                .iter()
                .filter_map(|mark| rest.find(mark))
                .min()
                .map(|at| rest[at..].to_owned()),
        );
    }
    // Also drops the rules of dashes that frame a comment.
    let words = lines
        .iter()
        .rev()
        .map(|line| line.trim_matches(|c: char| "/*@;#=-".contains(c) || c.is_whitespace()));
    let words: Vec<String> = words
        .filter(|line| !line.is_empty() && !line.contains("addend: allow"))
        .map(markdown::text)
        .collect();
    words.join("  \n")
}
