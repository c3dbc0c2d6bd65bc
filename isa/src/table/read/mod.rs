//! Reads a description: first an index of its declarations, then each one as it is needed.

mod declarations;
mod formula;
mod index;
mod scope;
mod syntax;

use std::borrow::Cow;

pub use self::syntax::{alternatives, find_outside_elements};
use super::{Excerpt, Isa, TableError};

/// A fault, on a slice of the description.
struct Fault<'t> {
    at: &'t str,
    message: String,
}

type Read<'t, T> = Result<T, Fault<'t>>;

fn fault<'t, T>(at: &'t str, message: impl Into<String>) -> Read<'t, T> {
    Err(Fault { at, message: message.into() })
}

impl Fault<'_> {
    fn locate(self, text: &str) -> TableError {
        let Excerpt { start, end } = Excerpt::of(self.at, text);
        TableError { range: start as usize..end as usize, message: self.message }
    }
}

impl Excerpt {
    /// Where `part` lies in `text`. A part from elsewhere, such as a default `""`, is empty.
    fn of(part: &str, text: &str) -> Excerpt {
        let start = part.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        if start > text.len() {
            return Excerpt::default();
        }
        Excerpt { start: start as u32, end: (start + part.len()) as u32 }
    }
}

/// The first word of `text`, and what follows it.
pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) =
        text.split_at(text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// Takes a closing `"sentence"` off a line.
fn split_sentence(line: &str) -> (&str, Option<&str>) {
    match line.split_once('"') {
        Some((before, sentence)) => (before.trim_ascii_end(), Some(sentence.trim_end_matches('"'))),
        None => (line, None),
    }
}

/// Splits at the first space that is not inside `<...>`.
fn split_pattern(text: &str) -> (&str, &str) {
    let end = find_outside_elements(text, |byte| byte.is_ascii_whitespace()).unwrap_or(text.len());
    (&text[..end], text[end..].trim_ascii_start())
}

impl Isa {
    /// Indexes a description. [`Isa::check`] finds the faults that lie inside its declarations.
    pub fn parse(text: impl Into<Cow<'static, str>>) -> Result<Isa, TableError> {
        let text = text.into();
        let isa = index::read(&text).map_err(|fault| fault.locate(&text))?;
        Ok(Isa { text, ..isa })
    }

    /// Compiles everything, and returns each fault once.
    pub fn check(&self) -> Vec<TableError> {
        let tables = self.tables.values().map(|table| self.names(table).err());
        let rows = self
            .rows
            .iter()
            .map(|row| self.head(row).and(self.mnemonic(row)).and(self.operand_ops(row)).err());
        let mut errors: Vec<TableError> = tables.chain(rows).flatten().cloned().collect();
        errors.sort_by_key(|error| error.range.start);
        errors.dedup();
        errors
    }
}
