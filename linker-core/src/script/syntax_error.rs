//! Turns the parser's error nodes into messages that name a cause.

use addend_syntax::{Diagnostic, Lookalike};
use tree_sitter::Node;

use super::reader::Text;
use crate::codes::SCRIPT_SYNTAX;

const MAX_ERRORS: usize = 20;
const PASTED: [&str; 3] = ["\u{a0}", "“", "”"];

pub(super) fn find(root: Node<'_>, text: &Text) -> Vec<Diagnostic> {
    if let Some(at) = open_comment(root, text) {
        return vec![Diagnostic::error(SCRIPT_SYNTAX, text.span(at..at + 1), "this comment is never closed")];
    }
    if !root.has_error() {
        // A name may hold any character, so a pasted space or quote would quietly become part of one.
        let has_pasted = PASTED.iter().any(|it| memchr::memmem::find(&text.bytes, it.as_bytes()).is_some());
        return has_pasted.then(|| lexical_error(text, false)).flatten().into_iter().collect();
    }
    // A fault in the characters or the brackets confuses the parser far from its cause.
    if let Some(error) = lexical_error(text, true) {
        return vec![error];
    }
    if let Some(error) = unsupported(root, text) {
        return vec![error];
    }
    let (mut errors, mut pending) = (Vec::new(), vec![root]);
    let mut last_row = None;
    while let Some(node) = pending.pop().filter(|_| errors.len() < MAX_ERRORS) {
        if !node.is_missing() && !node.is_error() {
            let faulty: Vec<Node<'_>> = node.children(&mut node.walk()).filter(Node::has_error).collect();
            pending.extend(faulty.into_iter().rev());
        } else if last_row.is_none_or(|row| node.start_position().row > row + 1) {
            last_row = Some(node.end_position().row);
            errors.push(describe(node, text));
        }
    }
    if errors.is_empty() {
        let end = root.end_byte();
        errors.push(Diagnostic::error(SCRIPT_SYNTAX, text.span(end..end), "the script ends too soon"));
    }
    errors
}

/// Where a comment starts that runs to the end of the text.
fn open_comment(root: Node<'_>, text: &Text) -> Option<usize> {
    let last = root.descendant_for_byte_range(root.end_byte().checked_sub(1)?, root.end_byte())?;
    let is_open = last.kind() == "comment" && !text.bytes[last.byte_range()][2..].ends_with(b"*/");
    is_open.then(|| last.start_byte())
}

/// The commands that only lld has.
fn unsupported(root: Node<'_>, text: &Text) -> Option<Diagnostic> {
    ["OVERWRITE_SECTIONS", "CLASS("].into_iter().find_map(|start| {
        let begins_word = |at: &usize| {
            let is_comment =
                root.descendant_for_byte_range(*at, at + 1).is_some_and(|it| it.kind() == "comment");
            !is_comment && (*at == 0 || text.bytes[at - 1].is_ascii_whitespace())
        };
        let at = memchr::memmem::find_iter(&text.bytes, start).find(begins_word)?;
        let name = start.trim_end_matches('(');
        let message = format!("lld's `{name}` is not supported");
        Some(Diagnostic::error(SCRIPT_SYNTAX, text.span(at..at + name.len()), message))
    })
}

fn describe(node: Node<'_>, text: &Text) -> Diagnostic {
    let start = node.start_byte();
    if node.is_missing() {
        let span = text.span(start..start);
        let after_assignment = node.parent().is_some_and(|parent| parent.kind() == "assignment");
        return match node.kind() {
            "," | ";" if after_assignment => {
                Diagnostic::error(SCRIPT_SYNTAX, span, "expected `;` after this assignment")
                    .with_fix("Add `;`", span, ";")
            }
            "number" | "symbol" => Diagnostic::error(SCRIPT_SYNTAX, span, "expected a value here"),
            _ if node.is_named() => Diagnostic::error(SCRIPT_SYNTAX, span, "expected a name here"),
            token => Diagnostic::error(SCRIPT_SYNTAX, span, format!("expected `{token}` here")),
        };
    }
    let bytes = &text.bytes[node.byte_range()];
    let line = bytes.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
    let shown: String = String::from_utf8_lossy(line).chars().take(40).collect();
    let parents = std::iter::successors(node.parent(), Node::parent);
    let form = parents
        .take(64)
        .find_map(|parent| form_of(parent.kind()))
        .unwrap_or("expected a command or an assignment");
    Diagnostic::error(
        SCRIPT_SYNTAX,
        text.span(start..start + line.len()),
        format!("cannot read `{}`: {form}", shown.trim()),
    )
}

fn form_of(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "assignment" => "an assignment is `NAME = VALUE;`, with its semicolon",
        "provide" => "expected `(NAME = VALUE)`",
        "assertion" => "expected `ASSERT(CONDITION, \"MESSAGE\")`",
        "memory" | "region" => "a region is `NAME (rwx) : ORIGIN = ADDRESS, LENGTH = SIZE`",
        "segments" | "segment" => "a program header is `NAME TYPE;`",
        "body" => "expected input sections such as `*(.text)`, data, or an assignment that ends in `;`",
        "sections" | "output_section" => {
            "an output section is `NAME : { ... }`, and an assignment ends in `;`"
        }
        "versions" | "version" => "a version is `NAME { global: SYMBOL; local: *; };`",
        _ => return None,
    })
}

/// In a script that the parser could read, only a [`PASTED`] character counts.
fn lexical_error(text: &Text, is_faulty: bool) -> Option<Diagnostic> {
    let bytes = &text.bytes[..];
    let error = |at: usize, length: usize, message: &str| {
        is_faulty.then(|| Diagnostic::error(SCRIPT_SYNTAX, text.span(at..at + length), message))
    };
    let past = |from: usize, end: &[u8]| {
        memchr::memmem::find(&bytes[from..], end).map(|found| from + found + end.len())
    };
    let last_close = memchr::memmem::rfind(bytes, b"*/");
    let (mut at, mut open) = (0, Vec::new());
    while at < bytes.len() {
        let starts_word = at == 0 || bytes[at - 1].is_ascii_whitespace() || b";{})".contains(&bytes[at - 1]);
        let mut next = Some(at + 1);
        match bytes[at..] {
            [b'/', b'*', ..] if starts_word || last_close >= Some(at + 2) => next = past(at + 2, b"*/"),
            [b'"', ..] => next = past(at + 1, b"\""),
            [b'#', ..] => next = past(at, b"\n").or(Some(bytes.len())),
            [b'/', b'/', ..] if starts_word => {
                return error(at, 2, "a linker script has no `//` comments: use `/* */`");
            }
            [0xef, 0xbb, 0xbf, ..] => next = Some(at + 3),
            [0x80..=0xff, ..]
                if is_faulty || PASTED.iter().any(|it| bytes[at..].starts_with(it.as_bytes())) =>
            {
                let run = bytes[at..].iter().take_while(|byte| !byte.is_ascii()).count();
                let end = past(at, b"\n").unwrap_or(bytes.len());
                if let Some(found) = Lookalike::first(&bytes[..end], at..at + run) {
                    return Some(found.diagnostic(SCRIPT_SYNTAX, |range| text.span(range)));
                }
                next = Some(at + run);
            }
            [b'(' | b'{', ..] => open.push(at),
            [close @ (b')' | b'}'), ..] => match open.pop() {
                Some(start) if (bytes[start] == b'(') == (close == b')') => {}
                Some(start) if close == b'}' => return error(start, 1, "this `(` is never closed"),
                _ => return error(at, 1, &format!("this `{}` closes nothing", close as char)),
            },
            _ => {}
        }
        let what =
            if bytes[at] == b'"' { "this string is never closed" } else { "this comment is never closed" };
        let Some(next) = next else { return error(at, 1, what) };
        at = next;
    }
    open.pop().and_then(|start| error(start, 1, &format!("this `{}` is never closed", bytes[start] as char)))
}
