//! The formatter: it lays lines out as LLVM prints them, so that a compiler's output is left as it is.
//!
//! Labels and definitions start their lines, instructions are indented by two, and a comma or an equals sign
//! gets its spaces. Comments, and columns that somebody has lined up, stay.

use addend_ir::Module;
use addend_syntax::{Edit, Grammar, Span};
use tree_sitter::Node;

use crate::Document;
use crate::query::{tidy_line_ends, walk};

/// The words that start the later lines of an instruction.
const CONTINUATIONS: [&[u8]; 5] = [b"to", b"unwind", b"cleanup", b"catch", b"filter"];

pub(super) fn format(document: &Document, modules: &[Module]) -> Vec<Edit> {
    let (text, root) = (document.bytes(), document.tree(Grammar::llvm()).root_node());
    let (mut edits, mut strings, mut previous) = (Vec::new(), Vec::new(), None::<Node>);
    let mut replace = |range: std::ops::Range<usize>, new: &str| {
        if text[range.clone()] != *new.as_bytes() {
            edits.push(Edit { span: Span::new(document.id, range), text: new.to_owned() });
        }
    };
    // The indentation that the next token would get at the start of a line.
    let mut indent = None;
    walk(root, document.whole(), |node| {
        let start = node.start_byte();
        match node.kind() {
            "function" | "definition" | "block" => indent = Some(""),
            "instruction" => indent = Some("  "),
            "}" if node.parent().is_some_and(|parent| parent.kind() == "body") => indent = Some(""),
            _ => {}
        }
        if node.child_count() > 0 {
            return true;
        }
        let blanks =
            start - text[..start].iter().rev().take_while(|byte| b" \t".contains(byte)).count()..start;
        let (word, indent, before) = (&text[node.byte_range()], indent.take(), previous.replace(node));
        strings.extend(word.contains(&b'"').then(|| node.byte_range()));
        let starts_line = text[..blanks.start].last().is_none_or(|byte| b"\r\n".contains(byte));
        let is_after = |kind: &str| before.is_some_and(|before| before.kind() == kind);
        // The `=` of `"key"="value"` has no spaces.
        let is_assignment = node.kind() == "=" && !is_after("string") && !is_after("word")
            || is_after("=") && word[0] != b'"' && !word[0].is_ascii_digit();
        match indent {
            _ if root.has_error() || node.kind() == "comment" => {}
            Some(indent) if starts_line && !CONTINUATIONS.contains(&word) => replace(blanks, indent),
            _ if starts_line => {}
            _ if node.kind() == "," => replace(blanks, ""),
            _ if blanks.is_empty() && (is_after(",") || is_assignment) => replace(blanks, " "),
            _ => {}
        }
        false
    });
    edits.extend(tidy_line_ends(document, &strings));
    // The other parts of a `split-file` test are not IR.
    edits.retain(|edit| {
        modules
            .iter()
            .any(|module| module.range.start <= edit.span.start && edit.span.end <= module.range.end)
    });
    edits.sort_by_key(|edit| edit.span);
    edits
}
