//! The expressions of `does` lines and of executable formats, as a tree with no meaning given to it yet.

use crate::table::{Infix, Operator, Read, fault};

/// Keeps the recursion over a tree shallow.
const MAX_DEPTH: usize = 48;

#[derive(Clone, Debug)]
pub struct Expression<'t> {
    pub text: &'t str,
    pub kind: Kind<'t>,
}

#[derive(Clone, Debug)]
pub enum Kind<'t> {
    Number(u64),
    Name(&'t str),
    /// `name(a, b)`.
    Call(&'t str, Vec<Expression<'t>>),
    /// `a[b]`, or `a[b:c]`.
    Index(Vec<Expression<'t>>),
    Unary(char, Box<Expression<'t>>),
    Binary(Operator, Box<[Expression<'t>; 2]>),
}

/// A decimal, `0x` or `0b` number, with any `_` between its digits.
pub(crate) fn number(text: &str) -> Read<'_, u64> {
    let digits = text.replace('_', "");
    let (digits, radix) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (rest, 16),
        Some(("0b", rest)) => (rest, 2),
        _ => (digits.as_str(), 10),
    };
    u64::from_str_radix(digits, radix).or_else(|_| fault(text, "this should be a number of at most 64 bits"))
}

/// What is left of the text. Only [`Cursor::skip_lines`] goes past the end of a line.
pub(super) struct Cursor<'t> {
    pub rest: &'t str,
    depth: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Cursor<'t> {
        Cursor { rest: text, depth: 0 }
    }

    /// Also passes over a comment, which runs from `#` to the end of its line.
    pub fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    pub fn skip_lines(&mut self) {
        while self.take("\n") {}
    }

    pub fn take(&mut self, token: &str) -> bool {
        self.skip_spaces();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn take_keyword(&mut self, keyword: &str) -> bool {
        let before = self.rest;
        let found = self.word() == keyword;
        if !found {
            self.rest = before;
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Read<'t, ()> {
        if self.take(token) { Ok(()) } else { fault(self.line(), format!("`{token}` is missing here")) }
    }

    /// The rest of this line.
    pub fn line(&self) -> &'t str {
        self.rest[..self.rest.find('\n').unwrap_or(self.rest.len())].trim_ascii_end()
    }

    /// Empty where none follows.
    pub fn word(&mut self) -> &'t str {
        self.skip_spaces();
        let length =
            self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte)).count();
        let word;
        (word, self.rest) = self.rest.split_at(length);
        word
    }

    /// Goes one level deeper, for the rest of the nearest [`Cursor::nested`].
    fn descend(&mut self) -> Read<'t, ()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return fault(self.line(), format!("this nests more than {MAX_DEPTH} deep"));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<'t, T>) -> Read<'t, T> {
        let depth = self.depth;
        self.descend()?;
        let found = read(self);
        self.depth = depth;
        found
    }

    pub fn expression(&mut self) -> Read<'t, Expression<'t>> {
        self.nested(|cursor| cursor.binary(0))
    }

    fn made(&self, start: &'t str, kind: Kind<'t>) -> Expression<'t> {
        Expression { text: start[..start.len() - self.rest.len()].trim_ascii(), kind }
    }

    fn unary(&mut self) -> Read<'t, Expression<'t>> {
        let start = self.rest;
        if let Some(sign) = ['-', '~', '!'].into_iter().find(|sign| self.take(&sign.to_string())) {
            let operand = self.nested(Cursor::unary)?;
            return Ok(self.made(start, Kind::Unary(sign, Box::new(operand))));
        }
        let mut value = self.atom()?;
        while self.take("[") {
            self.descend()?;
            let mut parts = vec![value, self.expression()?];
            if self.take(":") {
                parts.push(self.expression()?);
            }
            self.expect("]")?;
            value = self.made(start, Kind::Index(parts));
        }
        Ok(value)
    }

    fn atom(&mut self) -> Read<'t, Expression<'t>> {
        let start = self.rest;
        if self.take("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| self.made(start, inner.kind));
        }
        let kind = match self.word() {
            "" => return fault(self.line(), "a value is missing here"),
            word if word.starts_with(|first: char| first.is_ascii_digit()) => Kind::Number(number(word)?),
            name if self.take("(") => {
                let mut arguments = Vec::new();
                while !self.take(")") {
                    if !arguments.is_empty() {
                        self.expect(",").or_else(|_| fault(self.line(), "`,` or `)` is missing here"))?;
                    }
                    arguments.push(self.expression()?);
                }
                Kind::Call(name, arguments)
            }
            name => Kind::Name(name),
        };
        Ok(self.made(start, kind))
    }
}

impl<'t> Infix<'t> for Cursor<'t> {
    type Value = Expression<'t>;

    fn rest(&mut self) -> &mut &'t str {
        self.skip_spaces();
        &mut self.rest
    }

    fn operand(&mut self) -> Read<'t, Expression<'t>> {
        self.unary()
    }

    fn join(&self, start: &'t str, operator: Operator, sides: [Expression<'t>; 2]) -> Expression<'t> {
        self.made(start, Kind::Binary(operator, Box::new(sides)))
    }

    fn right_side(&mut self, binding: u8) -> Read<'t, Expression<'t>> {
        self.skip_lines();
        self.descend()?;
        self.nested(|cursor| cursor.binary(binding))
    }
}
