//! The syntax tree near a place, and the statement under a cursor.

use std::ops::Range;

use addend_syntax::Grammar;
use tree_sitter::{Node, Point, Tree};

use crate::Document;

/// Up to this size a file has one tree, which is reparsed incrementally. A larger one is parsed a window at a
/// time: its tree would be slow to make and forty times its size.
pub(super) const MAX_WHOLE: usize = 256 << 10;

/// How far a window reaches past what was asked for, to take in the start of a comment.
pub(super) const MARGIN: usize = 2 << 10;

/// A tree that covers `range`.
pub(super) fn around(document: &Document, range: Range<usize>) -> Tree {
    if document.bytes().len() <= MAX_WHOLE {
        return document.tree(Grammar::assembly()).clone();
    }
    let start = document.line_range(range.start.saturating_sub(MARGIN) as u32).start;
    of_range(document.bytes(), start..document.line_range(range.end as u32).end)
}

/// The tree of just `range`, with the offsets of the whole text.
pub(super) fn of_range(text: &[u8], range: Range<usize>) -> Tree {
    let (start_point, end_point) = (Point::default(), Point::new(u32::MAX as usize, 0));
    let mut parser = Grammar::assembly().parser();
    let included =
        tree_sitter::Range { start_byte: range.start, end_byte: range.end, start_point, end_point };
    parser.set_included_ranges(&[included]).expect("one range is in order");
    parser.parse(&text[..range.end], None).expect("nothing cancels the parse")
}

/// The token that the cursor is in or just after. A word wins over punctuation.
pub(super) fn token_at(tree: &Tree, offset: usize) -> Option<Node<'_>> {
    let leaf = |at: usize| {
        tree.root_node().descendant_for_byte_range(at, at + 1).filter(|node| node.child_count() == 0)
    };
    let candidates = [leaf(offset), offset.checked_sub(1).and_then(leaf)];
    candidates.into_iter().flatten().find(|node| node.is_named() && node.kind() != "operator")
}

/// The first word of a statement or a label. A block would pass on that of its first line as its own.
pub(super) fn name(node: Node) -> Option<Node> {
    let blocks = ["conditional", "preprocessor_conditional", "branch", "macro_definition", "repeat_block"];
    node.child_by_field_name("name").filter(|_| !blocks.contains(&node.kind()))
}

pub(super) fn enclosing<'a>(node: Node<'a>, kinds: &[&str]) -> Option<Node<'a>> {
    std::iter::successors(Some(node), Node::parent).find(|node| kinds.contains(&node.kind()))
}

/// A statement's bytes, without the blanks that its node ends with.
pub(super) fn trimmed(text: &[u8], node: Node) -> Range<usize> {
    node.start_byte()..node.start_byte() + text[node.byte_range()].trim_ascii_end().len()
}

/// The first word of the statement that `before` is the start of, and what follows it. Labels are passed over.
pub(super) fn split_statement(before: &[u8]) -> (&[u8], &[u8]) {
    let mut rest = before.rsplit(|byte| *byte == b';').next().unwrap_or_default();
    loop {
        rest = rest.trim_ascii_start();
        let (word, after) = rest
            .split_at(rest.iter().take_while(|byte| is_word_byte(**byte) || b"\\#".contains(byte)).count());
        match after.strip_prefix(b":") {
            Some(after) if !word.is_empty() => rest = after,
            _ => return (word, after),
        }
    }
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$".contains(&byte)
}

/// Each run of the characters of a name, with its offset.
pub(super) fn words(text: &[u8]) -> impl Iterator<Item = (usize, &str)> {
    runs(text, is_word_byte).filter_map(|(at, run)| Some((at, str::from_utf8(run).ok()?)))
}

/// As [`words`], for the preprocessor, to which a dot ends a name, as in `reg.4s`.
pub(super) fn c_words(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    runs(text, |byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn runs(text: &[u8], is_part: fn(u8) -> bool) -> impl Iterator<Item = (usize, &[u8])> {
    let runs = text.chunk_by(move |a, b| is_part(*a) == is_part(*b)).scan(0, |at, run| {
        *at += run.len();
        Some((*at - run.len(), run))
    });
    runs.filter(move |(_, run)| is_part(run[0]))
}
