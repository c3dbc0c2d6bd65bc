//! Cuts text into statements and drops its comments. A label is a statement of its own.
//!
//! The reader's only state is its offset, so reading can resume at the end of any statement.

use std::ops::Range;

use addend_syntax::Loc;

use super::{Cursor, Dialect, is_space, name_end};

/// Whether a byte can end a statement or hide its end.
#[inline(always)]
fn is_special(byte: u8) -> bool {
    b"\n\r;/\"'@%\\".iter().fold(false, |any, special| any | (byte == *special))
}

/// People line their operands up with long runs of these, and compilers their comments.
const SPACES: u64 = u64::from_ne_bytes([b' '; 8]);

/// How many bytes come before the first special one. A chunk compiles to a few vector comparisons.
#[inline]
fn plain_length(text: &[u8]) -> usize {
    let (chunks, rest) = text.as_chunks::<16>();
    for (index, chunk) in chunks.iter().enumerate() {
        let mut marks = [0; 16];
        for (mark, byte) in marks.iter_mut().zip(chunk) {
            *mark = is_special(*byte).into();
        }
        let marks = u128::from_le_bytes(marks);
        if marks != 0 {
            return 16 * index + marks.trailing_zeros() as usize / 8;
        }
    }
    16 * chunks.len() + rest.iter().take_while(|byte| !is_special(**byte)).count()
}

pub struct Reader<'t> {
    pub text: &'t [u8],
    /// Where `text` starts in the source map.
    pub base: u32,
    pub at: usize,
    dialect: Dialect,
    /// A `/*` that runs to the end of the text.
    pub open_comment: Option<Loc>,
    /// Whether a string has reached the end of its line, so that its length depends on later lines.
    pub has_long_string: bool,
}

/// Offsets into a reader's text. There is no space at either end, and a label's colon is left out.
#[derive(Clone, Copy, Debug)]
pub struct Statement {
    pub start: usize,
    /// The end of the mnemonic, directive or other name that comes first.
    pub word_end: usize,
    pub end: usize,
    pub is_label: bool,
    /// Whether there is a `/* */` between `start` and `end`.
    pub has_comment: bool,
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t [u8], base: u32, dialect: Dialect) -> Reader<'t> {
        Reader { text, base, at: 0, dialect, open_comment: None, has_long_string: false }
    }

    #[inline]
    pub fn loc(&self, range: Range<usize>) -> Loc {
        Loc::at(self.base, range)
    }

    #[inline]
    pub fn word(&self, statement: &Statement) -> &'t [u8] {
        &self.text[statement.start..statement.word_end]
    }

    pub fn has_label(&self, statement: &Statement) -> bool {
        self.text[..statement.start].iter().rfind(|byte| !is_space(**byte)) == Some(&b':')
    }

    /// A cursor at the start of `statement`. Comments within it turn to spaces in `buffer`, so offsets hold.
    #[inline]
    pub fn cursor<'b>(&mut self, statement: &Statement, buffer: &'b mut Vec<u8>) -> Cursor<'b>
    where
        't: 'b,
    {
        let text = &self.text[statement.start..statement.end];
        let base = self.base + statement.start as u32;
        if !statement.has_comment {
            return Cursor::new(text, base);
        }
        buffer.clear();
        buffer.extend_from_slice(text);
        self.scan(self.past_version(statement.start, statement.word_end), |comment| {
            if comment.end <= statement.end {
                buffer[comment.start - statement.start..comment.end - statement.start].fill(b' ');
            }
        });
        Cursor::new(buffer, base)
    }

    #[inline]
    pub fn next_statement(&mut self) -> Option<Statement> {
        let start = self.skip_to_statement()?;
        let word_end = self.word_end(start);
        let colon = self.past_spaces(word_end);
        let colon = if self.byte(colon) == b'/' { self.past_comments(colon) } else { colon };
        if self.byte(colon) == b':' && word_end > start && !self.starts_modifier(word_end, colon) {
            self.at = colon + 1;
            return Some(Statement { start, word_end, end: word_end, is_label: true, has_comment: false });
        }
        let mut has_comment = false;
        let mut trailing = 0..0;
        self.at = self.scan(self.past_version(start, word_end), |comment| {
            has_comment = true;
            trailing = comment;
        });
        let mut end = self.trim_end(word_end, self.at);
        if has_comment && trailing.end == end {
            end = self.trim_end(word_end, trailing.start);
        }
        if end < self.at && !has_comment && self.text[..end].ends_with(b"'") {
            end = self.end_of_literals(word_end, end);
        }
        Some(Statement { start, word_end, end, is_label: false, has_comment })
    }

    /// The text up to the next of `closers`, which is passed. A statement among `openers` starts a nested one.
    pub fn block(&mut self, openers: &[&str], closers: &[&str]) -> Option<Range<usize>> {
        let among =
            |names: &[&str], word: &[u8]| names.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
        let (start, mut depth) = (self.at, 0_usize);
        while let Some(statement) = self.next_statement() {
            let word = self.word(&statement);
            if statement.is_label || word.first() != Some(&b'.') {
                continue;
            }
            if among(openers, word) {
                depth += 1;
            } else if among(closers, word) {
                match depth.checked_sub(1) {
                    Some(outer) => depth = outer,
                    None => return Some(start..statement.start),
                }
            }
        }
        None
    }

    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(b'\n')
    }

    #[inline]
    fn past_spaces(&self, mut at: usize) -> usize {
        while is_space(self.byte(at)) {
            at = self.past_run(at);
        }
        at
    }

    /// Passes the byte at `at`, and up to eight spaces after it.
    #[inline]
    fn past_run(&self, at: usize) -> usize {
        let spaces = |next: &[u8; 8]| (u64::from_le_bytes(*next) ^ SPACES).trailing_zeros() as usize / 8;
        at + 1 + self.text[at + 1..].first_chunk().map_or(0, spaces)
    }

    #[inline]
    fn trim_end(&self, start: usize, end: usize) -> usize {
        let mut text = &self.text[start..end];
        while let Some((before, last)) = text.split_last_chunk()
            && u64::from_le_bytes(*last) == SPACES
        {
            text = before;
        }
        if let Some(last) = text.last_chunk() {
            text = &text[..text.len() - (u64::from_le_bytes(*last) ^ SPACES).leading_zeros() as usize / 8];
        }
        start + text.len() - text.iter().rev().take_while(|&&byte| is_space(byte)).count()
    }

    /// `end`, or just past it if the text ends with an opening quote: in `.byte ' ` the space is the character.
    #[cold]
    fn end_of_literals(&mut self, mut at: usize, end: usize) -> usize {
        while at < end {
            at = match self.text[at] {
                b'"' => self.string_end(at),
                b'\'' => self.character_end(at),
                _ => at + 1,
            };
        }
        at
    }

    #[cold]
    fn past_comments(&mut self, mut at: usize) -> usize {
        while self.text[at..].starts_with(b"/*") {
            at = self.comment_end(at);
            at = self.past_spaces(at);
        }
        at
    }

    /// Where comments can start: the `@` of `.symver f, f@VERSION` starts none.
    #[inline]
    fn past_version(&self, start: usize, word_end: usize) -> usize {
        if self.dialect != Dialect::Arm || !matches!(&self.text[start..word_end], b".symver") {
            return word_end;
        }
        let sign = word_end + plain_length(&self.text[word_end..]);
        if is_space(self.text[sign - 1]) {
            return word_end;
        }
        sign + self.text[sign..].iter().take_while(|byte| **byte == b'@').count()
    }

    /// `load :lo12:name` calls a macro, though a label too may have a space before its colon.
    fn starts_modifier(&self, word_end: usize, colon: usize) -> bool {
        colon > word_end && {
            let end = name_end(self.text, colon + 1);
            end > colon + 1 && self.byte(end) == b':'
        }
    }

    #[inline]
    fn skip_to_statement(&mut self) -> Option<usize> {
        let mut at = self.at;
        loop {
            let Some(&byte) = self.text.get(at) else {
                self.at = self.text.len();
                return None;
            };
            at = match byte {
                b' ' | b'\t' | b'\n' | b'\r' | 0x0b | 0x0c | 0x1a => self.past_run(at),
                b'#' => self.line_end(at),
                b'/' if self.byte(at + 1) == b'/' => self.line_end(at),
                b'/' if self.byte(at + 1) == b'*' => self.comment_end(at),
                _ if self.dialect == Dialect::Described(byte) => self.line_end(at),
                b';' if self.dialect == Dialect::Apple => self.line_end(at),
                b';' => at + 1,
                b'@' if self.dialect == Dialect::Arm => self.line_end(at),
                b'%' if self.dialect == Dialect::Apple && self.byte(at + 1) == b'%' => at + 2,
                _ => return Some(at),
            };
        }
    }

    /// A word may be quoted. In a body that is not expanded yet, it may also hold `\name`, `\()` and `\@`.
    #[inline]
    fn word_end(&mut self, start: usize) -> usize {
        if self.text[start] == b'"' {
            return self.string_end(start);
        }
        let mut end = name_end(self.text, start + usize::from(self.text[start] == b'@'));
        while self.byte(end) == b'\\' {
            let escape = match &self.text[end + 1..] {
                [b'(', b')', ..] => 3,
                [b'@' | b'+', ..] => 2,
                _ => 1,
            };
            end = name_end(self.text, end + escape);
        }
        end
    }

    /// Finds the end of the statement, and tells `on_comment` of each block comment on the way.
    #[inline]
    fn scan(&mut self, mut at: usize, mut on_comment: impl FnMut(Range<usize>)) -> usize {
        loop {
            let plain = plain_length(&self.text[at..]);
            if let Dialect::Described(marker) = self.dialect
                && let Some(comment) = self.text[at..].iter().take(plain + 1).position(|byte| *byte == marker)
            {
                return at + comment;
            }
            at += plain;
            at = match (self.byte(at), self.byte(at + 1)) {
                (b'\n' | b'\r' | b';', _) | (b'/', b'/') => return at,
                (b'@', _) if self.dialect == Dialect::Arm => return at,
                (b'%', b'%') if self.dialect == Dialect::Apple => return at,
                (b'\\', b'@') => at + 2,
                (b'/', b'*') => {
                    let end = self.comment_end(at);
                    on_comment(at..end);
                    end
                }
                (b'"', _) => self.string_end(at),
                (b'\'', _) => self.character_end(at),
                _ => at + 1,
            };
        }
    }

    fn line_end(&self, at: usize) -> usize {
        memchr::memchr2(b'\n', b'\r', &self.text[at..]).map_or(self.text.len(), |found| at + found)
    }

    fn comment_end(&mut self, at: usize) -> usize {
        let body = &self.text[at + 2..];
        match memchr::memchr_iter(b'*', body).find(|&star| body.get(star + 1) == Some(&b'/')) {
            Some(star) => at + star + 4,
            None => {
                self.open_comment = Some(self.loc(at..at + 2));
                self.text.len()
            }
        }
    }

    /// A string goes on past its line only if the next quote ends an operand. Otherwise its own closing quote was
    /// forgotten, and the lines below are statements.
    fn string_end(&mut self, quote: usize) -> usize {
        let line_end = match self.closing_quote(quote + 1) {
            Ok(end) => return end,
            Err(line_end) => line_end,
        };
        self.has_long_string = true;
        let below = &self.text[line_end..];
        let last_line =
            memchr::memchr(b'"', below).and_then(|next| memchr::memrchr2(b'\n', b'\r', &below[..next]));
        let ends_operand = |end: &usize| {
            self.text[*end..]
                .iter()
                .find(|byte| !is_space(**byte))
                .is_none_or(|byte| b"\n\r,;/@".contains(byte))
        };
        let end = last_line.and_then(|start| self.closing_quote(line_end + start + 1).ok());
        end.filter(ends_operand).unwrap_or(line_end)
    }

    /// The offset past the next quote that is not escaped, or else the end of the line.
    fn closing_quote(&self, mut at: usize) -> Result<usize, usize> {
        loop {
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\n' | b'\r' => return Err(at),
                b'\\' if !matches!(self.byte(at + 1), b'\n' | b'\r') => at += 2,
                _ => at += 1,
            }
        }
    }

    /// `'a'`, `'\n'`, or GNU's `'a` with no closing quote.
    fn character_end(&self, quote: usize) -> usize {
        let at = quote + 1 + usize::from(self.byte(quote + 1) == b'\\');
        match self.byte(at) {
            b'\n' | b'\r' => at,
            _ => at + 1 + usize::from(self.byte(at + 1) == b'\''),
        }
    }
}
