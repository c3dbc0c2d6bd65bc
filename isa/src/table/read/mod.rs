//! Reads a description: first an index of its declarations, then each one as it is needed.

mod declarations;
mod formula;
mod index;
mod infix;
mod scope;
mod syntax;

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

pub use self::infix::{Infix, Operator};
pub use self::syntax::{alternatives, find_outside_elements};
use super::{Excerpt, Isa, TableError};

/// How many steps the whole of a user's description may compile to.
const UNTRUSTED_BUDGET: usize = 2_000_000;

/// A fault, on a slice of the description.
pub struct Fault<'t> {
    at: &'t str,
    message: String,
}

pub type Read<'t, T> = Result<T, Fault<'t>>;

pub fn fault<'t, T>(at: &'t str, message: impl Into<String>) -> Read<'t, T> {
    Err(Fault::new(at, message))
}

/// The faults so far, for a reader that goes on after each.
#[derive(Default)]
pub struct Faults<'t>(Vec<Fault<'t>>);

impl<'t> Faults<'t> {
    pub fn push(&mut self, fault: Fault<'t>) {
        self.0.push(fault);
    }

    pub fn keep<T>(&mut self, read: Read<'t, T>) -> Option<T> {
        read.map_err(|fault| self.push(fault)).ok()
    }
}

impl<'t> IntoIterator for Faults<'t> {
    type Item = Fault<'t>;
    type IntoIter = std::vec::IntoIter<Fault<'t>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'t> Fault<'t> {
    pub fn new(at: &'t str, message: impl Into<String>) -> Fault<'t> {
        Fault { at, message: message.into() }
    }

    fn locate(self, text: &str) -> TableError {
        let Excerpt { start, end } = Excerpt::of(self.at, text);
        TableError { range: start as usize..end as usize, message: self.message, is_warning: false }
    }
}

impl Excerpt {
    /// Where `part` lies in `text`. A part from elsewhere, such as a default `""`, is empty.
    pub(super) fn of(part: &str, text: &str) -> Excerpt {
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

/// What stands before the first `mark`, and what after. On a short text this beats `split_once` by far.
fn cut(text: &str, mark: u8) -> (&str, Option<&str>) {
    text.bytes().position(|byte| byte == mark).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

/// Takes a closing `"sentence"` off a line.
pub fn split_sentence(line: &str) -> (&str, Option<&str>) {
    match line.split_once('"') {
        Some((before, sentence)) => (before.trim_ascii_end(), Some(sentence.trim_end_matches('"'))),
        None => (line, None),
    }
}

/// The lines that are neither empty nor comments, trimmed.
pub fn content_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| text[std::mem::replace(&mut start, end)..end].trim_ascii())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The same text with spaces in place of its comments: lines that start with `#`, and what follows a `#`
/// that stands between spaces.
pub fn without_comments(text: &str) -> String {
    let blanked = |line: &str| {
        let (bytes, mut quoted) = (line.as_bytes(), false);
        let start = (0..bytes.len()).find(|&at| {
            quoted ^= bytes[at] == b'"';
            let is_apart = || bytes[at - 1].is_ascii_whitespace() && bytes.get(at + 1) == Some(&b' ');
            let before = || line[..at].trim_ascii();
            bytes[at] == b'#' && !quoted && (before().is_empty() || is_apart() && before() != "comment")
        });
        let (kept, comment) = line.split_at(start.unwrap_or(line.len()));
        kept.to_owned() + &" ".repeat(comment.len())
    };
    let text = text.replace("\r\n", " \n");
    text.split(['\n', '\r']).map(blanked).collect::<Vec<_>>().join("\n")
}

/// Splits at the first space that is not inside `<...>`.
fn split_pattern(text: &str) -> (&str, &str) {
    let end = find_outside_elements(text, |byte| byte.is_ascii_whitespace()).unwrap_or(text.len());
    (&text[..end], text[end..].trim_ascii_start())
}

impl Isa {
    /// Indexes a description. [`Isa::check`] finds the faults that lie inside its declarations.
    pub fn parse(text: impl Into<Cow<'static, str>>) -> Result<Isa, TableError> {
        Isa::index(text.into(), usize::MAX).map_err(|mut errors| errors.swap_remove(0))
    }

    /// As [`Isa::parse`], for text that users write: with limits, and with every fault.
    pub(crate) fn parse_untrusted(text: &str) -> Result<Isa, Vec<TableError>> {
        Isa::index(without_comments(text).into(), UNTRUSTED_BUDGET)
    }

    fn index(text: Cow<'static, str>, budget: usize) -> Result<Isa, Vec<TableError>> {
        let (isa, faults) = index::read(&text, budget);
        let errors: Vec<TableError> = faults.into_iter().map(|fault| fault.locate(&text)).collect();
        if errors.is_empty() { Ok(Isa { text, ..isa }) } else { Err(errors) }
    }

    pub(crate) fn locate<'t>(&self, faults: impl IntoIterator<Item = Fault<'t>>) -> Vec<TableError> {
        faults.into_iter().map(|fault| fault.locate(&self.text)).collect()
    }

    /// Counts work against the description's budget.
    fn spend<'t>(&self, at: &'t str, steps: usize) -> Read<'t, ()> {
        match self.budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(steps)) {
            Ok(_) => Ok(()),
            Err(_) => fault(
                at,
                format!("written out in full, the description passes {UNTRUSTED_BUDGET} steps here"),
            ),
        }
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
