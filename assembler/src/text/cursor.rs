//! Takes one statement apart. Each method that reads a token first passes the space before it.

use std::borrow::Cow;
use std::ops::Range;

use addend_syntax::{Loc, Lookalike, nearest_name};

use super::{is_space, name_end, show};
use crate::codes;
use crate::problem::{Problem, Result};

#[derive(Clone, Debug)]
pub struct Cursor<'t> {
    /// The whole statement.
    pub text: &'t [u8],
    /// Where `text` starts in the source map.
    pub base: u32,
    pub at: usize,
}

impl<'t> Cursor<'t> {
    #[inline]
    pub fn new(text: &'t [u8], base: u32) -> Cursor<'t> {
        Cursor { text, base, at: 0 }
    }

    #[inline]
    pub fn loc(&self, range: Range<usize>) -> Loc {
        Loc::at(self.base, range)
    }

    #[inline]
    pub fn statement(&self) -> Loc {
        self.loc(0..self.text.len())
    }

    /// The directive or mnemonic.
    pub fn head(&self) -> &'t [u8] {
        &self.text[..name_end(self.text, 0)]
    }

    /// What has been read from `start` on.
    #[inline]
    pub fn since(&self, start: usize) -> Loc {
        self.loc(start..start + self.text[start..self.at.max(start)].trim_ascii_end().len())
    }

    /// Passes any space, and returns the offset of the next token.
    #[inline]
    pub fn token_start(&mut self) -> usize {
        while is_space(self.byte(0)) {
            self.at += 1;
        }
        self.at
    }

    /// The byte `ahead` of the cursor, or 0 past the end.
    #[inline]
    pub fn byte(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        self.token_start();
        self.byte(0)
    }

    #[inline]
    pub fn at_end(&mut self) -> bool {
        self.token_start() >= self.text.len()
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        // Rust 1.95 miscompiles `self.at += usize::from(found); found` once it is inlined into a branch.
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    pub fn expect(&mut self, byte: u8) -> Result {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", byte as char))) }
    }

    /// Passes a comma, and tells whether an operand follows it: in `.align 4,,8` the second is left out.
    pub fn optional_operand(&mut self) -> bool {
        self.eat(b',') && !matches!(self.peek(), b',' | 0)
    }

    #[inline]
    pub fn expect_end(&mut self) -> Result {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// Takes all that is left.
    pub fn rest(&mut self) -> &'t [u8] {
        let start = self.token_start();
        self.at = self.text.len();
        &self.text[start..]
    }

    /// Takes the bytes up to a comma, a space or the end.
    pub fn field(&mut self) -> (&'t [u8], Loc) {
        let start = self.token_start();
        self.at += self.text[start..].iter().take_while(|&&byte| byte != b',' && !is_space(byte)).count();
        (&self.text[start..self.at], self.loc(start..self.at))
    }

    /// Takes the text up to a comma or the end, and drops its spaces, as GNU as does in `.cpu cortex -a53`.
    pub fn spaced_field(&mut self) -> (String, Loc) {
        let start = self.token_start();
        self.at += self.text[start..].iter().take_while(|&&byte| byte != b',').count();
        (String::from_utf8_lossy(&self.text[start..self.at]).split_whitespace().collect(), self.since(start))
    }

    /// Takes a decimal number that is a whole operand, as most are. It needs no parser of expressions.
    #[inline]
    pub fn lone_decimal(&mut self) -> Option<i64> {
        let rest = &self.text[self.at..];
        let (digits, after) =
            rest.split_at(rest.iter().take(18).take_while(|it| it.is_ascii_digit()).count());
        let is_whole = matches!(after, [] | [b',', ..] | [b' ', b'0'..=b'9', ..]);
        if !is_whole || matches!(digits, [] | [b'0', _, ..]) {
            return None;
        }
        self.at += digits.len();
        Some(digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')))
    }

    /// Takes a run of name bytes, which may be empty.
    #[inline]
    pub fn word(&mut self) -> (&'t [u8], Loc) {
        let start = self.token_start();
        self.at = name_end(self.text, start);
        (&self.text[start..self.at], self.loc(start..self.at))
    }

    /// As [`Self::word`], past the `%` that a register may have before it.
    pub fn register(&mut self) -> (&'t [u8], Loc) {
        self.eat(b'%');
        self.word()
    }

    /// Takes the next word if it is `keyword`, in either case.
    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let start = self.at;
        let found = self.word().0.eq_ignore_ascii_case(keyword.as_bytes());
        if !found {
            self.at = start;
        }
        found
    }

    /// Takes one of the words in `choices`, in either case and perhaps quoted, and returns its value.
    pub fn choice<T: Copy>(&mut self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let (word, loc) = self.name(what)?;
        let found = choices.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let nearest = nearest_name(&show(&word), choices.iter().map(|(name, _)| *name));
            Problem::error(codes::BAD_OPERAND, loc, format!("`{}` is not {what}", show(&word)))
                .suggesting(nearest)
        })
    }

    /// Takes a name, which may be quoted. Its place leaves out the quotes.
    #[inline]
    pub fn name(&mut self, what: &str) -> Result<(Cow<'t, [u8]>, Loc)> {
        let first = self.peek();
        let start = self.at;
        if first == b'"' {
            let name = String::from_utf8_lossy(&self.string()?).into_owned();
            return Ok((name.into_bytes().into(), self.loc(start + 1..self.at - 1)));
        }
        // COFF's `@feat.00` starts with a sign that no other name has.
        self.at = name_end(self.text, start + usize::from(first == b'@'));
        let (word, loc) = (&self.text[start..self.at], self.loc(start..self.at));
        if word.is_empty() || word == b"@" || first.is_ascii_digit() {
            self.at = start;
            return Err(self.expected(what));
        }
        if !word.is_ascii()
            && let Some(problem) = self.lookalike(start..self.at)
        {
            return Err(problem);
        }
        Ok((word.into(), loc))
    }

    /// An error on the next token, which is not `what`.
    #[cold]
    pub fn expected(&mut self, what: &str) -> Problem {
        let start = self.token_start();
        if start >= self.text.len() {
            let last = self.text.len().saturating_sub(1)..self.text.len();
            return Problem::error(
                codes::SYNTAX,
                self.loc(last),
                format!("expected {what} before the line ends"),
            );
        }
        let end = name_end(self.text, start).max(start + 1);
        let message = format!("expected {what}, found `{}`", show(&self.text[start..end]).escape_debug());
        let message = message.replace("\\\"", "\"").replace("\\'", "'").replace("\\\\", "\\");
        self.lookalike(start..end).unwrap_or_else(|| {
            Problem::error(codes::SYNTAX, self.loc(start..end), message).into_expectation()
        })
    }

    /// An error for the first character in `range` that a word processor or a web page put there.
    #[cold]
    pub fn lookalike(&self, range: Range<usize>) -> Option<Problem> {
        let found = Lookalike::first(self.text, range)?;
        let problem = Problem::error(codes::SYNTAX, self.loc(found.range), found.message);
        Some(match found.fix {
            Some((title, range, text)) => problem.with_fix(title, self.loc(range), text),
            None => problem,
        })
    }
}
