//! Helpers on text and syntax trees that the languages share.

use std::ops::Range;

use addend_syntax::{Edit, Span};
use tree_sitter::Node;

use super::Fold;
use crate::Document;

/// Whether `name` starts as `typed` does and has its other letters in order, in either case.
pub(crate) fn matches_loosely(typed: &str, name: &str) -> bool {
    let initial =
        |text: &str| text.bytes().find(|byte| !b"_.".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    initial(typed).is_none_or(|first| Some(first) == initial(name)) && has_in_order(typed, name)
}

pub(crate) fn has_in_order(typed: &str, name: &str) -> bool {
    let mut letters = name.bytes();
    typed.bytes().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}

/// The ranges of the syntax nodes around `offset`, from the smallest out.
pub(crate) fn enclosing_nodes<'a>(root: Node<'a>, offset: usize) -> impl Iterator<Item = Range<usize>> {
    // From the top down, since a node finds its parent by starting again from the root.
    let smallest = root.descendant_for_byte_range(offset, offset);
    let inner =
        |node: &Node<'a>| smallest.filter(|it| it != node).and_then(|it| node.child_with_descendant(it));
    let ranges: Vec<_> = std::iter::successors(Some(root), inner).map(|node| node.byte_range()).collect();
    ranges.into_iter().rev()
}

/// Visits the nodes that overlap `span` in order, and the children of those for which `visit` says so.
pub(crate) fn walk<'a>(root: Node<'a>, span: Span, mut visit: impl FnMut(Node<'a>) -> bool) {
    let mut cursor = root.walk();
    while cursor.node().start_byte() < span.end as usize {
        let node = cursor.node();
        if !(node.end_byte() > span.start as usize && visit(node) && cursor.goto_first_child()) {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }
}

/// A fold for each run of comments that have their lines to themselves.
pub(crate) fn comment_folds(document: &Document, comments: Vec<Range<usize>>) -> Vec<Fold> {
    let text = document.bytes();
    let starts_line = |it: &Range<usize>| {
        text[document.line_range(it.start as u32).start..it.start].trim_ascii().is_empty()
    };
    let mut folds: Vec<Fold> = Vec::new();
    for comment in comments.into_iter().filter(starts_line) {
        let follows = |fold: &&mut Fold| {
            let between = &text[fold.range.end..comment.start];
            between.trim_ascii().is_empty() && between.iter().filter(|byte| **byte == b'\n').count() == 1
        };
        match folds.last_mut().filter(follows) {
            Some(fold) => fold.range.end = comment.end,
            None => folds.push(Fold { range: comment, is_comment: true }),
        }
    }
    folds
}

/// Edits that remove the blanks at the ends of lines outside `verbatim`, which ascends, and end the last line.
pub(crate) fn tidy_line_ends(document: &Document, verbatim: &[Range<usize>]) -> Vec<Edit> {
    let text = document.bytes();
    let edit = |range, text: &str| Edit { span: Span::new(document.id, range), text: text.to_owned() };
    let is_verbatim = |at: usize| {
        verbatim[..verbatim.partition_point(|it| it.start < at)].iter().rev().take(2).any(|it| at < it.end)
    };
    let mut edits = Vec::new();
    for end in memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]) {
        let start = end - text[..end].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        // Without the blank, a backslash would join two lines, and a quote would have no character.
        if start < end
            && !is_verbatim(start)
            && !text[..start].ends_with(b"\\")
            && !text[..start].ends_with(b"'")
        {
            edits.push(edit(start..end, ""));
        }
    }
    let last = &text[document.line_range(text.len() as u32)];
    if !last.trim_ascii().is_empty() && !last.trim_ascii().ends_with(b"\\") {
        edits.push(edit(text.len()..text.len(), document.line_ending()));
    }
    edits
}

/// The indent for a file that has none of its own, unless the editor has a preference.
pub const DEFAULT_INDENT: &str = "    ";

pub type Formatted = Result<Vec<Edit>, FormatError>;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("its blanks matter, as in a string of several lines: formatting would change what it assembles to")]
pub struct FormatError;

/// `text` after `edits`, which ascend and do not overlap.
pub fn apply_edits(text: &[u8], edits: &[Edit]) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
    for edit in edits {
        result.extend_from_slice(&text[copied..edit.span.start as usize]);
        result.extend_from_slice(edit.text.as_bytes());
        copied = edit.span.end as usize;
    }
    result.extend_from_slice(&text[copied..]);
    result
}
