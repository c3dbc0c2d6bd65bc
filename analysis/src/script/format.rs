//! The formatter for scripts: it indents by braces, in the file's own unit, and tidies the ends of lines.
//!
//! Blanks within a line stay, since in a script they decide where a word ends.

use addend_syntax::{Edit, Span};
use tree_sitter::Node;

use crate::Document;
use crate::query::{tidy_line_ends, walk};

/// A token that starts a line, with the depth of braces that it is at.
struct Line {
    start: usize,
    token: usize,
    depth: usize,
}

pub(super) fn format(document: &Document, root: Node, default_indent: &str) -> Vec<Edit> {
    let text = document.bytes();
    let (mut lines, mut verbatim) = (Vec::new(), Vec::new());
    let (mut depth, mut is_sound) = (0usize, true);
    walk(root, document.whole(), |node| {
        if node.child_count() > 0 {
            return true;
        }
        is_sound &= !node.is_missing() && (node.kind() != "}" || depth > 0);
        depth = depth.saturating_sub(usize::from(node.kind() == "}"));
        let token = node.start_byte();
        let start = token - text[..token].iter().rev().take_while(|byte| b" \t".contains(byte)).count();
        let starts_line = start == document.source().start()
            || text[..start].last().is_some_and(|byte| b"\r\n".contains(byte));
        // The other lines of a comment are lined up with its first.
        let is_movable = node.kind() != "preprocessor_line" && !text[node.byte_range()].contains(&b'\n');
        if is_movable && starts_line && starts_statement(node) {
            lines.push(Line { start, token, depth });
        }
        if ["string", "preprocessor_line"].contains(&node.kind()) {
            verbatim.push(node.byte_range());
        }
        depth += usize::from(node.kind() == "{");
        false
    });
    let unit = lines
        .iter()
        .find(|line| line.depth == 1 && line.token > line.start)
        .map_or(default_indent.as_bytes(), |it| &text[it.start..it.token]);
    let indent = |line: &Line| {
        let new = unit.repeat(line.depth);
        let span = Span::new(document.id, line.start..line.token);
        (text[span.range()] != new).then(|| Edit { span, text: String::from_utf8_lossy(&new).into_owned() })
    };
    let mut edits = tidy_line_ends(document, &verbatim);
    if is_sound && depth == 0 && !root.has_error() {
        edits.extend(lines.iter().filter_map(indent));
    }
    edits.sort_by_key(|edit| edit.span);
    edits
}

/// Whether a token is a brace or the first of a statement. The later lines of a statement keep their places.
fn starts_statement(token: Node) -> bool {
    let holds_statements = |node: Node| {
        ["script", "memory", "sections", "segments", "versions", "version", "body"].contains(&node.kind())
    };
    let mut starting = std::iter::successors(Some(token), Node::parent)
        .take_while(|node| node.start_byte() == token.start_byte());
    ["{", "}"].contains(&token.kind())
        || starting.any(|node| {
            node.parent().is_some_and(|it| {
                holds_statements(it) || it.kind() == "overlay" && node.kind() == "output_section"
            })
        })
}
