//! One version of one file's text.
//!
//! A file that is open in an editor is a rope, so an edit costs only what it touches. The contiguous bytes
//! that the readers want, and the syntax tree, are made by whichever worker first asks for them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use addend_syntax::{FileId, Grammar, LineIndex, Position, SourceFile, Span};
use memchr::{memchr2, memrchr2};
use ropey::Rope;
use tree_sitter::{InputEdit, Point, Tree};

use crate::Language;
use crate::infer::evidence::Evidence;
use crate::infer::outside::Words;

pub struct Document {
    pub id: FileId,
    pub language: Option<Language>,
    /// No other text of any file has this number.
    pub(crate) version: u64,
    text: Text,
    evidence: OnceLock<Evidence>,
    lines: OnceLock<LineIndex>,
    macros: OnceLock<Words>,
    /// One for each grammar that is asked for: a header is C until assembly or a script includes it.
    trees: [OnceLock<Tree>; 4],
    /// Earlier trees with the edits since then applied to them.
    stale_trees: Vec<Tree>,
}

enum Text {
    Open(Rope, OnceLock<SourceFile>),
    /// Bytes from the disk, which need not be UTF-8.
    Saved(SourceFile),
}

impl Document {
    pub(crate) fn open(id: FileId, language: Option<Language>, text: &str) -> Document {
        Document::new(id, language, Text::Open(Rope::from_str(text), OnceLock::new()))
    }

    pub(crate) fn saved(file: SourceFile) -> Document {
        Document::new(file.id, Language::of(file.id.path()), Text::Saved(file))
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
            lines: OnceLock::new(),
            macros: OnceLock::new(),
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
            Text::Saved(file) => file,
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

    pub(crate) fn macros(&self) -> &Words {
        self.macros.get_or_init(|| Words::of_macros(self.source()))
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

    /// It takes a pass over the whole text, which typing in an open file seldom has to wait for.
    fn lines(&self) -> &LineIndex {
        self.lines.get_or_init(|| LineIndex::new(self.bytes()))
    }

    /// The column counts bytes. As in an editor, neither a line's ending nor a saved byte-order mark has any.
    pub fn position(&self, offset: u32) -> Position {
        let offset = self.outside_ending(offset);
        match &self.text {
            Text::Saved(file) => {
                let Position { line, column } = self.lines().position(offset as u32);
                Position { line, column: column.min(offset.saturating_sub(file.start()) as u32) }
            }
            Text::Open(rope, _) => {
                let Point { row, column } = point(rope, offset);
                Position { line: row as u32, column: column as u32 }
            }
        }
    }

    /// As [`Document::position`], with a column that counts UTF-16 code units.
    pub fn utf16_position(&self, offset: u32) -> Position {
        let (at, end) = (self.position(offset), self.outside_ending(offset));
        let start = end - at.column as usize;
        let column = match &self.text {
            Text::Open(rope, _) if rope.len_chars() == rope.len_bytes() => return at,
            Text::Open(rope, _) => {
                rope.slice(rope.byte_to_char(start)..rope.byte_to_char(end)).len_utf16_cu()
            }
            Text::Saved(file) if file.text[start..end].is_ascii() => return at,
            Text::Saved(_) => self.text(start..end).encode_utf16().count(),
        };
        Position { column: column as u32, ..at }
    }

    /// The nearest offset that is within the text, and not between a `\r` and its `\n`.
    fn outside_ending(&self, offset: u32) -> usize {
        let (before, after) = self.bytes().split_at((offset as usize).min(self.bytes().len()));
        before.len() - usize::from(before.ends_with(b"\r") && after.starts_with(b"\n"))
    }

    /// Where a line starts, and its bytes without the ending. Past the last line, the end of the file.
    pub fn line(&self, line: u32) -> (usize, Cow<'_, [u8]>) {
        match &self.text {
            Text::Saved(file) => {
                let range = self.lines().line(line);
                // An editor does not show the byte-order mark, or count it in columns.
                let start = range.start.max(file.start());
                (start, Cow::Borrowed(without_ending(&file.text[start..range.end])))
            }
            Text::Open(rope, _) => match rope.get_line(line as usize) {
                None => (rope.len_bytes(), Cow::Borrowed(&[])),
                Some(slice) => {
                    let mut bytes = String::from(slice).into_bytes();
                    bytes.truncate(without_ending(&bytes).len());
                    (rope.line_to_byte(line as usize), Cow::Owned(bytes))
                }
            },
        }
    }

    /// The line that holds `offset`, without its ending.
    pub fn line_range(&self, offset: u32) -> Range<usize> {
        // Searching all of a huge line, for each thing on it, would take time that grows with its square.
        const LONGEST_SEARCH: usize = 2 << 10;
        let (bytes, first) = (self.bytes(), self.source().start());
        let at = (offset as usize).clamp(first, bytes.len());
        let near = at.saturating_sub(LONGEST_SEARCH)..bytes.len().min(at + LONGEST_SEARCH);
        let start = match memrchr2(b'\n', b'\r', &bytes[near.start..at]) {
            Some(ending) => near.start + ending + 1,
            None if near.start == 0 => first,
            None => self.lines().line(self.lines().position(at as u32).line).start.max(first),
        };
        let end = match memchr2(b'\n', b'\r', &bytes[at..near.end]) {
            Some(length) => at + length,
            None if near.end == bytes.len() => near.end,
            None => {
                let line = self.lines().line(self.lines().position(at as u32).line);
                line.start + without_ending(&bytes[line]).len()
            }
        };
        start..end
    }

    /// The ending that a new line should have.
    pub fn line_ending(&self) -> &'static str {
        if self.bytes()[self.line_range(0).end..].starts_with(b"\r\n") { "\r\n" } else { "\n" }
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    &line[..line.len() - line.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count()]
}

fn point(rope: &Rope, offset: usize) -> Point {
    let row = rope.byte_to_line(offset);
    Point { row, column: offset - rope.line_to_byte(row) }
}
