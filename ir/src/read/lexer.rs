//! Splits IR into tokens. A token is a kind and a range; what it says is read from the text when needed.

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

use crate::model::is_name_byte;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    End,
    /// A keyword or a type.
    Word,
    /// `name:`, `7:` or `"name":`. Also the name of a field in a record.
    Label,
    /// `%name`.
    Local,
    /// `@name`.
    Global,
    /// `$name`.
    Comdat,
    /// `!name`.
    MetadataName,
    /// `!7`.
    MetadataNumber,
    /// `#7`.
    Group,
    /// `#dbg_value` or the like.
    Record,
    /// `^7`.
    Summary,
    String,
    Int,
    Float,
    Dots,
    /// One byte of punctuation.
    Mark(u8),
    /// A character that no token starts with, or a string or comment that never ends.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    pub start: u32,
    pub end: u32,
    /// Whether a line ends between the previous token and this one.
    pub starts_line: bool,
}

impl Token {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The tokens of `text` from `offset` on.
pub fn tokens(text: &[u8], offset: usize) -> impl Iterator<Item = Token> {
    std::iter::successors(Some(token_at(text, offset)), |token| Some(token_at(text, token.end as usize)))
        .take_while(|token| token.kind != TokenKind::End)
}

const NAME: u8 = 1;
const WORD: u8 = 2;
const DIGIT: u8 = 4;
const HEX: u8 = 8;
/// What matters when skipping from one brace to its match.
const STRUCTURE: u8 = 16;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut index = 0;
    while index < 256 {
        let byte = index as u8;
        classes[index] = (is_name_byte(byte) as u8 * NAME)
            | ((byte.is_ascii_alphanumeric() || byte == b'_') as u8 * WORD)
            | (byte.is_ascii_digit() as u8 * DIGIT)
            | (byte.is_ascii_hexdigit() as u8 * HEX)
            | (matches!(byte, b'{' | b'}' | b'"' | b';' | b'/' | b'\n') as u8 * STRUCTURE);
        index += 1;
    }
    classes
};

#[inline(always)]
fn skip(text: &[u8], mut at: usize, class: u8) -> usize {
    while at < text.len() && CLASSES[usize::from(text[at])] & class != 0 {
        at += 1;
    }
    at
}

#[inline(always)]
fn byte(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

fn line_end(text: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |len| at + len)
}

fn comment_end(text: &[u8], open: usize) -> Option<usize> {
    Some(open + 4 + memmem::find(&text[open + 2..], b"*/")?)
}

/// A string can have several lines. But if a later line's quote has text right after it, that quote opens another
/// string, and to take it for the end of this one would turn the rest of the file inside out.
fn string_end(text: &[u8], open: usize) -> Option<usize> {
    let stop = open + 1 + memchr2(b'"', b'\n', &text[open + 1..])?;
    let end = stop + 1 + memchr(b'"', &text[stop..])?;
    let can_follow = |next: &u8| next.is_ascii_whitespace() || b",=:;()[]{}<>*".contains(next);
    (text[stop] == b'"' || text.get(end).is_none_or(can_follow)).then_some(end)
}

/// The first token at or after `at`.
#[inline]
pub fn token_at(text: &[u8], mut at: usize) -> Token {
    let mut starts_line = at == 0;
    let (kind, end) = loop {
        let Some(&first) = text.get(at) else { break (TokenKind::End, at) };
        match first {
            b' ' | b'\t' | 0 | 0x0c => at += 1,
            b'\n' | b'\r' => (at, starts_line) = (at + 1, true),
            b';' => at = line_end(text, at),
            b'/' if byte(text, at + 1) == b'*' => match comment_end(text, at) {
                Some(end) => at = end,
                None => break (TokenKind::Invalid, text.len()),
            },
            b',' | b'=' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' | b'*' | b'|' | b':' => {
                break (TokenKind::Mark(first), at + 1);
            }
            b'%' => break name(text, at, TokenKind::Local),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => break word(text, at),
            _ => break other(text, at),
        }
    };
    Token { kind, start: at as u32, end: end as u32, starts_line }
}

#[inline(always)]
fn name(text: &[u8], sigil: usize, kind: TokenKind) -> (TokenKind, usize) {
    let end = match byte(text, sigil + 1) {
        b'0'..=b'9' => Some(skip(text, sigil + 2, DIGIT)),
        b'"' => string_end(text, sigil + 1),
        first if is_name_byte(first) => Some(skip(text, sigil + 2, NAME)),
        _ => None,
    };
    end.map_or((TokenKind::Invalid, sigil + 1), |end| (kind, end))
}

#[inline(always)]
fn word(text: &[u8], at: usize) -> (TokenKind, usize) {
    let end = skip(text, at + 1, WORD);
    let label_end = skip(text, end, NAME);
    match &text[at..end] {
        _ if byte(text, label_end) == b':' => (TokenKind::Label, label_end + 1),
        [b's' | b'u', b'0', b'x', _, ..] if skip(text, at + 3, HEX) == end => (TokenKind::Int, end),
        _ => (TokenKind::Word, end),
    }
}

fn other(text: &[u8], at: usize) -> (TokenKind, usize) {
    let label_end = skip(text, at, NAME);
    match (text[at], byte(text, at + 1)) {
        _ if label_end > at && byte(text, label_end) == b':' => (TokenKind::Label, label_end + 1),
        (b'0'..=b'9', _) | (b'-' | b'+', b'0'..=b'9') => number(text, at),
        (b'@', _) => name(text, at, TokenKind::Global),
        (b'$', _) => name(text, at, TokenKind::Comdat),
        (b'!', b'0'..=b'9') => (TokenKind::MetadataNumber, skip(text, at + 1, DIGIT)),
        (b'!', next) if is_name_byte(next) || next == b'\\' => {
            let mut end = skip(text, at + 1, NAME);
            while byte(text, end) == b'\\' {
                end = skip(text, end + 1, NAME);
            }
            (TokenKind::MetadataName, end)
        }
        (b'!', _) => (TokenKind::Mark(b'!'), at + 1),
        (b'#', b'0'..=b'9') => (TokenKind::Group, skip(text, at + 1, DIGIT)),
        (b'#', _) => (TokenKind::Record, skip(text, at + 1, WORD)),
        (b'^', b'0'..=b'9') => (TokenKind::Summary, skip(text, at + 1, DIGIT)),
        (b'"', _) => match string_end(text, at) {
            Some(end) if byte(text, end) == b':' => (TokenKind::Label, end + 1),
            Some(end) => (TokenKind::String, end),
            None => (TokenKind::Invalid, line_end(text, at)),
        },
        _ if text[at..].starts_with(b"...") => (TokenKind::Dots, at + 3),
        _ => (TokenKind::Invalid, at + 1 + text[at + 1..].iter().take_while(|byte| **byte >> 6 == 2).count()),
    }
}

fn number(text: &[u8], at: usize) -> (TokenKind, usize) {
    if text[at..].starts_with(b"0x") {
        let digits = at + 2 + usize::from(b"KLMHR".contains(&byte(text, at + 2)));
        return (TokenKind::Float, skip(text, digits, HEX));
    }
    let end = skip(text, at + 1, DIGIT);
    if byte(text, end) != b'.' {
        return (if text[at] == b'+' { TokenKind::Invalid } else { TokenKind::Int }, end);
    }
    let end = skip(text, end + 1, DIGIT);
    let exponent = end + 1 + usize::from(matches!(byte(text, end + 1), b'+' | b'-'));
    let has_exponent = matches!(byte(text, end), b'e' | b'E') && byte(text, exponent).is_ascii_digit();
    (TokenKind::Float, if has_exponent { skip(text, exponent, DIGIT) } else { end })
}

/// The offset after the brace that matches the one at `open`, found much faster than by tokens.
///
/// Where the braces do not balance before the next `define`, the error is a guess at the end: after
/// the first `}` that starts a line, or else before the first line that starts another definition.
pub fn closing_brace(text: &[u8], open: usize) -> Result<usize, usize> {
    let (mut at, mut depth, mut guess) = (open, 0u32, None);
    while let Some(len) = text[at..].iter().position(|byte| CLASSES[usize::from(*byte)] & STRUCTURE != 0) {
        let found = at + len;
        at = found + 1;
        match text[found] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Ok(at),
            b'}' => depth -= 1,
            b';' => at = line_end(text, found),
            b'"' => at = string_end(text, found).unwrap_or(at),
            b'/' if byte(text, at) == b'*' => at = comment_end(text, found).unwrap_or(text.len()),
            b'\n' if byte(text, at) != b' ' => {
                let line = &text[at..];
                if line.starts_with(b"define ") {
                    return Err(guess.unwrap_or(found));
                } else if line.starts_with(b"}") {
                    guess = guess.or(Some(at + 1));
                } else if ["declare ", "attributes ", "@", "!"]
                    .iter()
                    .any(|start| line.starts_with(start.as_bytes()))
                {
                    guess = guess.or(Some(found));
                }
            }
            _ => {}
        }
    }
    Err(guess.unwrap_or(text.len()))
}
