//! Reads text into the model, by recursive descent.
//!
//! The top level is read first, skipping each body; each body is then read against it. A part that cannot
//! be read records one problem and unwinds with [`Failed`] to the instruction or definition around it.

mod attributes;
mod body;
mod calls;
mod constants;
mod globals;
mod instructions;
pub mod lexer;
mod metadata;
pub mod schema;
mod top_level;
mod types;

use std::borrow::Cow;

use addend_syntax::Code;
pub(crate) use body::read_body;
use lexer::{Token, TokenKind, token_at};
use smol_str::SmolStr;
pub(crate) use top_level::read_top_level;
pub use types::is_type_word;

use crate::codes;
use crate::model::*;

/// How deep types, constants and metadata may nest. It bounds every recursion over the model.
pub const MAX_DEPTH: u32 = 200;

/// A problem has been recorded, and the caller should give up on what it was reading.
struct Failed;

type Read<T> = Result<T, Failed>;

struct Parser<'a> {
    /// The file, up to the end of what is being read.
    text: &'a [u8],
    token: Token,
    previous: Token,
    /// What to subtract from a file offset to get an extent's.
    origin: u32,
    /// Owned while the top level is being read, and borrowed by each body.
    top: Cow<'a, TopLevel>,
    pool: Pool,
    /// Operands whose list is still open. Lists nest, and each must end up in one piece.
    operands: Vec<Operand>,
    fields: Vec<Field>,
    depth: u32,
    locals: Option<body::Locals<'a>>,
    forward: types::Forward,
}

impl<'a> Parser<'a> {
    fn new(text: &'a [u8], start: u32, origin: u32, top: Cow<'a, TopLevel>) -> Parser<'a> {
        let previous = Token { kind: TokenKind::End, start, end: start, starts_line: false };
        let (pool, operands, fields, depth, locals) = Default::default();
        let (token, forward) = (token_at(text, start as usize), types::Forward::new(start));
        Parser { text, token, previous, origin, top, pool, operands, fields, depth, locals, forward }
    }

    fn advance(&mut self) -> Token {
        self.previous = self.token;
        self.token = token_at(self.text, self.token.end as usize);
        self.previous
    }

    fn jump(&mut self, offset: u32) {
        self.token = Token { kind: TokenKind::End, start: offset, end: offset, starts_line: false };
        self.advance();
    }

    fn peek(&self) -> Token {
        token_at(self.text, self.token.end as usize)
    }

    #[inline]
    fn text_of(&self, token: Token) -> &'a [u8] {
        &self.text[token.range()]
    }

    /// The current token if it is a word, and else nothing.
    #[inline]
    fn word(&self) -> &'a [u8] {
        if self.token.kind == TokenKind::Word { self.text_of(self.token) } else { &[] }
    }

    #[inline]
    fn extent(&self, token: Token) -> Extent {
        Extent { start: token.start.wrapping_sub(self.origin), end: token.end.wrapping_sub(self.origin) }
    }

    #[inline]
    fn here(&self) -> Extent {
        self.extent(self.token)
    }

    /// From `first` to the last token read.
    #[inline]
    fn since(&self, first: Extent) -> Extent {
        Extent { start: first.start, end: self.extent(self.previous).end.max(first.start) }
    }

    #[inline]
    fn at_mark(&self, mark: u8) -> bool {
        self.token.kind == TokenKind::Mark(mark)
    }

    #[inline]
    fn eat_if(&mut self, matches: bool) -> bool {
        if matches {
            self.advance();
        }
        matches
    }

    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        self.eat_if(self.at_mark(mark))
    }

    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        self.eat_if(self.word() == word.as_bytes())
    }

    /// Takes the current word if `parse` knows it.
    #[inline]
    fn keyword<T>(&mut self, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let found = parse(self.word());
        self.eat_if(found.is_some());
        found
    }

    #[inline]
    fn expect(&mut self, mark: u8) -> Read<()> {
        if self.eat(mark) { Ok(()) } else { self.expected_text(char::from(mark)) }
    }

    fn expect_word(&mut self, word: &str) -> Read<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected_text(word) }
    }

    fn take(&mut self, kind: TokenKind, what: &str) -> Read<Token> {
        if self.token.kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    #[cold]
    fn expected_text<T>(&mut self, text: impl std::fmt::Display) -> Read<T> {
        self.expected(&format!("`{text}`"))
    }

    #[cold]
    fn expected<T>(&mut self, what: &str) -> Read<T> {
        // What follows an unfinished line is rarely at fault.
        let unfinished = self.token.starts_line || self.token.kind == TokenKind::End;
        let token =
            if unfinished && self.previous.kind != TokenKind::End { self.previous } else { self.token };
        let shown = self.shown(token);
        let message = match self.text_of(self.token) {
            [b'"', ..] if token.kind == TokenKind::Invalid => "this string has no closing quote".to_owned(),
            [b'/', b'*', ..] => "this comment has no closing `*/`".to_owned(),
            _ if token != self.token => format!("expected {what} after `{shown}`"),
            _ => format!("expected {what}, found `{shown}`"),
        };
        self.fail(codes::SYNTAX, self.extent(token), message)
    }

    /// The start of a token, for a message.
    fn shown(&self, token: Token) -> String {
        let text = self.text_of(token);
        String::from_utf8_lossy(&text[..text.len().min(60)]).lines().next().unwrap_or_default().to_owned()
    }

    #[cold]
    fn report(&mut self, code: Code, at: Extent, message: impl Into<String>) {
        self.pool.problems.push(Problem::error(code, at, message));
    }

    #[cold]
    fn fail<T>(&mut self, code: Code, at: Extent, message: impl Into<String>) -> Read<T> {
        self.report(code, at, message);
        Err(Failed)
    }

    fn redefined(&mut self, name: String, at: Extent, first: Extent) {
        let problem = Problem::error(codes::REDEFINED, at, format!("`{name}` is already defined"));
        self.pool.problems.push(problem.see(first, "the first definition"));
    }

    /// Runs `read` one level deeper.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        if self.depth >= MAX_DEPTH {
            return self.too_deep(self.here());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn too_deep<T>(&mut self, at: Extent) -> Read<T> {
        self.fail(codes::LIMIT, at, format!("this nests past the limit of {MAX_DEPTH} levels"))
    }

    /// Reads items with commas between them, and then `close`.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if self.eat(close) {
                return Ok(());
            } else if !self.eat(b',') {
                return self.expected(&format!("`,` or `{}`", char::from(close)));
            }
        }
    }

    fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.expect(b'(')?;
        let value = read(self)?;
        self.expect(b')')?;
        Ok(value)
    }

    /// An integer that has to fit in `T`.
    fn number<T: TryFrom<i128>>(&mut self) -> Read<T> {
        let token = self.take(TokenKind::Int, "a number")?;
        match small_int(self.text_of(token)).and_then(|value| T::try_from(value).ok()) {
            Some(value) => Ok(value),
            None => self.fail(
                codes::SYNTAX,
                self.extent(token),
                format!("{} is out of range here", self.shown(token)),
            ),
        }
    }

    /// The number in `!7` or `#7`.
    fn id_number(&mut self, token: Token) -> Read<u32> {
        self.digits(token, &self.text_of(token)[1..])
    }

    #[inline]
    fn digits(&mut self, token: Token, digits: &[u8]) -> Read<u32> {
        match digits
            .iter()
            .try_fold(0u32, |sum, digit| sum.checked_mul(10)?.checked_add(u32::from(digit - b'0')))
        {
            Some(number) if number < u32::MAX => Ok(number),
            _ => self.fail(codes::SYNTAX, self.extent(token), "this number is too large"),
        }
    }

    fn quoted(&mut self) -> Read<Quoted> {
        let token = self.take(TokenKind::String, "a string")?;
        let inner = Token { start: token.start + 1, end: token.end - 1, ..token };
        Ok(Quoted { bytes: unescape(self.text_of(inner)).into(), at: self.extent(inner) })
    }

    fn string(&mut self) -> Read<SmolStr> {
        Ok(to_text(&self.quoted()?.bytes))
    }

    /// The name in a label, or after a sigil.
    #[inline]
    fn spelling(&mut self, token: Token) -> Read<Spelling<'a>> {
        let text = self.text_of(token);
        match if token.kind == TokenKind::Label { &text[..text.len() - 1] } else { &text[1..] } {
            digits if digits.iter().all(u8::is_ascii_digit) => {
                self.digits(token, digits).map(Spelling::Number)
            }
            [b'"', inner @ .., b'"'] => match unescape(inner) {
                name if name.contains(&0) => {
                    self.fail(codes::SYNTAX, self.extent(token), "a name cannot hold a zero byte")
                }
                name => Ok(Spelling::Text(name)),
            },
            plain => Ok(Spelling::Text(Cow::Borrowed(plain))),
        }
    }

    fn name(&mut self, token: Token) -> Read<Name> {
        Ok(self.spelling(token)?.to_name())
    }

    /// Checks the number of an unnamed value against the count, and moves the count on.
    fn count(&mut self, next: u32, number: u32, at: Extent, sigil: char) -> u32 {
        if number < next {
            let message = format!(
                "`{sigil}{number}` is out of order: the next unnamed value is `{sigil}{next}` or later"
            );
            self.report(codes::NUMBERING, at, message);
        }
        next.max(number.saturating_add(1))
    }

    #[inline]
    fn close_operands(&mut self, first: usize) -> List<Operand> {
        let start = self.pool.operands.len();
        self.pool.operands.extend_from_slice(&self.operands[first..]);
        self.operands.truncate(first);
        List::new(start..self.pool.operands.len())
    }

    fn keep(&mut self, operand: Operand) -> Id<Operand> {
        push(&mut self.pool.operands, operand)
    }

    /// After an error in what began at `first`, moves to the next line that `starts` something new.
    fn recover(&mut self, first: Token, starts: impl Fn(&Self) -> bool) {
        self.close_operands(0);
        self.fields.clear();
        if self.token == first {
            self.advance();
        }
        while self.token.kind != TokenKind::End && !(self.token.starts_line && starts(self)) {
            self.advance();
        }
    }

    /// Whether the current token is a name that is being defined on a line of its own.
    #[inline]
    fn at_definition(&self) -> bool {
        self.token.starts_line && self.peek().kind == TokenKind::Mark(b'=')
    }
}

/// A [`Name`] that still borrows the text.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Spelling<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl Spelling<'_> {
    #[inline]
    fn to_name(&self) -> Name {
        match self {
            Spelling::Number(number) => Name::Number(*number),
            Spelling::Text(text) => Name::from_bytes(text),
        }
    }

    /// `%""` is a way to write no name.
    fn is_empty(&self) -> bool {
        matches!(self, Spelling::Text(text) if text.is_empty())
    }
}

fn push<T>(items: &mut Vec<T>, item: T) -> Id<T> {
    items.push(item);
    Id::new(items.len() - 1)
}

/// The value of an integer token, if it fits.
#[inline]
fn small_int(text: &[u8]) -> Option<i128> {
    let decimal = |digits: &[u8]| digits.iter().fold(0i64, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    match text {
        [b'0'..=b'9', ..] if text.len() <= 18 => Some(decimal(text).into()),
        [b'-', digits @ ..] if text.len() <= 18 => Some((-decimal(digits)).into()),
        _ if text.len() > 64 => None,
        _ => constants::big_int(text)?.try_into().ok(),
    }
}
