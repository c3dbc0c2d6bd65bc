//! One version of one file's text.
//!
//! A file that is open in an editor is a rope, so an edit costs only what it touches. The contiguous bytes
//! that the readers want, and the syntax tree, are made by whichever worker first asks for them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use addend_syntax::{FileId, Grammar, LineIndex, Position, SourceFile, Span};
use ropey::Rope;
use tree_sitter::{InputEdit, Point, Tree};

use crate::Language;
use crate::infer::evidence::Evidence;

pub struct Document {
    pub id: FileId,
    pub language: Option<Language>,
    /// No other text of any file has this number.
    pub(crate) version: u64,
    text: Text,
    evidence: OnceLock<Evidence>,
    /// One for each grammar that is asked for: a header is C until assembly or a script includes it.
    trees: [OnceLock<Tree>; 4],
    /// Earlier trees with the edits since then applied to them.
    stale_trees: Vec<Tree>,
}

enum Text {
    Open(Rope, OnceLock<SourceFile>),
    /// Bytes from the disk, which need not be UTF-8.
    Saved(SourceFile, OnceLock<LineIndex>),
}

impl Document {
    pub(crate) fn open(id: FileId, language: Option<Language>, text: &str) -> Document {
        Document::new(id, language, Text::Open(Rope::from_str(text), OnceLock::new()))
    }

    pub(crate) fn saved(file: SourceFile) -> Document {
        Document::new(file.id, Language::of(file.id.path()), Text::Saved(file, OnceLock::new()))
    }

    fn new(id: FileId, language: Option<Language>, text: Text) -> Document {
        static VERSIONS: AtomicU64 = AtomicU64::new(0);
        let version = VERSIONS.fetch_add(1, Ordering::Relaxed);
        Document {
            id,
            language,
            version,
            text,
            evidence: OnceLock::new(),
            trees: Default::default(),
            stale_trees: Vec::new(),
        }
    }

    /// This open document with the bytes of `range` replaced.
    pub(crate) fn edited(&self, range: Range<usize>, text: &str) -> Option<Document> {
        let Text::Open(old, _) = &self.text else { return None };
        let character = |offset: usize| old.byte_to_char(offset.min(old.len_bytes()));
        let (start, end) = (character(range.start), character(range.end.max(range.start)));
        let mut rope = old.clone();
        rope.remove(start..end);
        rope.insert(start, text);

        let mut stale_trees: Vec<Tree> = self.trees.iter().filter_map(OnceLock::get).cloned().collect();
        if stale_trees.is_empty() {
            stale_trees.clone_from(&self.stale_trees);
        }
        for tree in &mut stale_trees {
            let (start_byte, old_end_byte) = (old.char_to_byte(start), old.char_to_byte(end));
            let new_end_byte = start_byte + text.len();
            tree.edit(&InputEdit {
                start_byte,
                old_end_byte,
                new_end_byte,
                start_position: point(old, start_byte),
                old_end_position: point(old, old_end_byte),
                new_end_position: point(&rope, new_end_byte),
            });
        }
        Some(Document {
            stale_trees,
            ..Document::new(self.id, self.language, Text::Open(rope, OnceLock::new()))
        })
    }

    pub fn source(&self) -> &SourceFile {
        match &self.text {
            Text::Saved(file, _) => file,
            Text::Open(rope, file) => file.get_or_init(|| {
                let mut bytes = Vec::with_capacity(rope.len_bytes());
                rope.chunks().for_each(|chunk| bytes.extend_from_slice(chunk.as_bytes()));
                SourceFile { id: self.id, text: bytes.into() }
            }),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.source().text
    }

    pub(crate) fn evidence(&self) -> Evidence {
        *self.evidence.get_or_init(|| Evidence::of(self.language, self.bytes()))
    }

    /// The text of `range`, or nothing if it is not within the file.
    pub fn text(&self, range: Range<usize>) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes().get(range).unwrap_or_default())
    }

    pub fn whole(&self) -> Span {
        Span::new(self.id, 0..self.bytes().len())
    }

    /// The syntax tree of the whole file, which costs tens of bytes of memory for each byte of text.
    pub fn tree(&self, grammar: Grammar) -> &Tree {
        self.tree_in(&grammar.language())
    }

    pub(crate) fn tree_in(&self, language: &tree_sitter::Language) -> &Tree {
        let fits = |tree: &&Tree| *tree.language() == *language;
        let parse = || {
            let mut parser = tree_sitter::Parser::new();
            parser.set_language(language).expect("the grammar was generated for this tree-sitter");
            parser.parse(self.bytes(), self.stale_trees.iter().find(fits)).expect("nothing cancels the parse")
        };
        self.trees.iter().map(|tree| tree.get_or_init(parse)).find(fits).expect("there are four grammars")
    }

    pub fn position(&self, offset: u32) -> Position {
        match &self.text {
            Text::Saved(file, lines) => lines.get_or_init(|| LineIndex::new(&file.text)).position(offset),
            Text::Open(rope, _) => {
                let Point { row, column } = point(rope, (offset as usize).min(rope.len_bytes()));
                Position { line: row as u32, column: column as u32 }
            }
        }
    }

    /// Where a line starts, and its bytes without the ending. Past the last line, the end of the file.
    pub fn line(&self, line: u32) -> (usize, Cow<'_, [u8]>) {
        let length =
            |bytes: &[u8]| bytes.len() - bytes.iter().rev().take_while(|b| b"\r\n".contains(b)).count();
        match &self.text {
            Text::Saved(file, lines) => {
                let range = lines.get_or_init(|| LineIndex::new(&file.text)).line(line);
                // An editor does not show the byte-order mark, or count it in columns.
                let start = range.start.max(file.start());
                let bytes = &file.text[start..range.end];
                (start, Cow::Borrowed(&bytes[..length(bytes)]))
            }
            Text::Open(rope, _) => match rope.get_line(line as usize) {
                None => (rope.len_bytes(), Cow::Borrowed(&[])),
                Some(slice) => {
                    let mut bytes = String::from(slice).into_bytes();
                    bytes.truncate(length(&bytes));
                    (rope.line_to_byte(line as usize), Cow::Owned(bytes))
                }
            },
        }
    }

    /// The line that holds `offset`, without its ending.
    pub fn line_range(&self, offset: u32) -> Range<usize> {
        let (bytes, ends_line) = (self.bytes(), |byte: &u8| matches!(byte, b'\n' | b'\r'));
        let at = (offset as usize).clamp(self.source().start(), bytes.len());
        let start = bytes[..at].iter().rposition(ends_line).map_or(self.source().start(), |end| end + 1);
        start..bytes[at..].iter().position(ends_line).map_or(bytes.len(), |end| at + end)
    }

    /// The ending that a new line should have.
    pub fn line_ending(&self) -> &'static str {
        if self.bytes()[self.line_range(0).end..].starts_with(b"\r\n") { "\r\n" } else { "\n" }
    }
}

fn point(rope: &Rope, offset: usize) -> Point {
    let row = rope.byte_to_line(offset);
    Point { row, column: offset - rope.line_to_byte(row) }
}
