//! Evaluates the expression of an `#if`, in C's 64-bit signed and unsigned arithmetic.

use super::directive::Line;
use super::lexer::{Kind, Token};
use super::reader::Preprocessor;
use super::{MAX_DEPTH, codes};
use crate::Loc;

type Fault = (Loc, String);

impl<'a> Preprocessor<'a> {
    pub fn condition(&mut self, line: &Line<'a>) -> bool {
        let tokens = self.read_list(&line.operands, Self::next_in_condition);
        let mut parser = Parser { tokens: &tokens, line: line.loc, depth: 0 };
        let value = parser.expression(0, true).and_then(|value| match parser.tokens.first() {
            Some(token) => Err((token.loc(), format!("expected an operator, found `{}`", token.show()))),
            None => Ok(value),
        });
        match value {
            Ok(value) => return value.is_true(),
            Err(_) if self.expander.failed => {}
            Err((loc, message)) if line.name.space => {
                self.error(codes::BAD_CONDITION, loc, message + "; if this is a comment, start it with `//`");
            }
            Err((loc, message)) => self.error(codes::BAD_CONDITION, loc, message),
        }
        false
    }

    /// The next token after expansion, with `defined NAME` turned into a number.
    fn next_in_condition(&mut self) -> Option<Token<'a>> {
        let token = self.next_expanded()?;
        if !token.is("defined") {
            return Some(token);
        }
        let parenthesized = self.take_open_parenthesis();
        let name = self.next_pending().filter(|name| name.kind == Kind::Name);
        match name.filter(|_| !parenthesized || self.next_pending().is_some_and(|close| close.is(")"))) {
            Some(name) => {
                Some(Token::new(Kind::Number, if self.is_defined(&name) { b"1" } else { b"0" }, token.at))
            }
            None => {
                self.error(codes::BAD_CONDITION, token.loc(), "write `defined NAME` or `defined(NAME)`");
                self.expander.failed = true;
                Some(token)
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Value {
    bits: i64,
    unsigned: bool,
}

impl Value {
    fn signed(bits: impl Into<i64>) -> Value {
        Value { bits: bits.into(), unsigned: false }
    }

    fn is_true(self) -> bool {
        self.bits != 0
    }
}

struct Parser<'t, 'a> {
    tokens: &'t [Token<'a>],
    line: Loc,
    depth: usize,
}

impl<'a> Parser<'_, 'a> {
    /// Reads operators that bind at least as tightly as `floor`. Where `live` is false the value is
    /// not used, so dividing by zero is no fault.
    fn expression(&mut self, floor: u8, live: bool) -> Result<Value, Fault> {
        if self.depth == MAX_DEPTH {
            return Err((self.line, format!("the expression nests past the limit of {MAX_DEPTH}")));
        }
        self.depth += 1;
        let mut left = self.operand(live)?;
        while let Some((operator, rank)) = self.take_operator(floor) {
            left = match operator.text {
                b"?" => {
                    let yes = self.expression(0, live && left.is_true())?;
                    self.expect(":", &operator)?;
                    let no = self.expression(rank, live && !left.is_true())?;
                    Value { unsigned: yes.unsigned || no.unsigned, ..if left.is_true() { yes } else { no } }
                }
                b"&&" => Value::signed(
                    self.expression(rank + 1, live && left.is_true())?.is_true() && left.is_true(),
                ),
                b"||" => Value::signed(
                    self.expression(rank + 1, live && !left.is_true())?.is_true() || left.is_true(),
                ),
                _ => match apply(operator.text, left, self.expression(rank + 1, live)?) {
                    None if live => return Err((operator.loc(), "the condition divides by zero".to_owned())),
                    value => value.unwrap_or(left),
                },
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn take_operator(&mut self, floor: u8) -> Option<(Token<'a>, u8)> {
        let rank = rank(self.tokens.first()?.text).filter(|rank| *rank >= floor)?;
        Some((*self.tokens.split_off_first()?, rank))
    }

    fn operand(&mut self, live: bool) -> Result<Value, Fault> {
        const UNARY: u8 = 12;
        let token =
            *self.tokens.split_off_first().ok_or((self.line, "the condition lacks a value".to_owned()))?;
        let fault = |fault: &str| (token.loc(), format!("`{}` {fault}", token.show()));
        match (token.kind, token.text) {
            (Kind::Number, _) => integer(&token.show()).ok_or_else(|| fault("is not an integer of 64 bits")),
            (Kind::Character, text) => character(text).ok_or_else(|| fault("is not a character constant")),
            (Kind::Name, _) if self.tokens.first().is_some_and(|next| next.is("(")) => {
                Err(fault("is called, but no such macro is defined"))
            }
            (Kind::Name, _) => Ok(Value::signed(0)),
            (_, b"(") => {
                let value = self.expression(0, live)?;
                self.expect(")", &token).map(|()| value)
            }
            (_, b"+") => self.expression(UNARY, live),
            (_, b"-") => {
                self.expression(UNARY, live).map(|value| Value { bits: value.bits.wrapping_neg(), ..value })
            }
            (_, b"~") => self.expression(UNARY, live).map(|value| Value { bits: !value.bits, ..value }),
            (_, b"!") => self.expression(UNARY, live).map(|value| Value::signed(!value.is_true())),
            _ => Err(fault("cannot start a value")),
        }
    }

    fn expect(&mut self, text: &str, opening: &Token) -> Result<(), Fault> {
        match self.tokens.split_off_first() {
            Some(token) if token.is(text) => Ok(()),
            _ => Err((opening.loc(), format!("this `{}` has no `{text}`", opening.show()))),
        }
    }
}

fn rank(operator: &[u8]) -> Option<u8> {
    Some(match operator {
        b"," => 0,
        b"?" => 1,
        b"||" => 2,
        b"&&" => 3,
        b"|" => 4,
        b"^" => 5,
        b"&" => 6,
        b"==" | b"!=" => 7,
        b"<" | b">" | b"<=" | b">=" => 8,
        b"<<" | b">>" => 9,
        b"+" | b"-" => 10,
        b"*" | b"/" | b"%" => 11,
        _ => return None,
    })
}

/// `None` for a division by zero.
fn apply(operator: &[u8], left: Value, right: Value) -> Option<Value> {
    let is_shift = matches!(operator, b"<<" | b">>");
    let unsigned = left.unsigned || right.unsigned && !is_shift;
    let widen = |value: Value| if unsigned { i128::from(value.bits as u64) } else { i128::from(value.bits) };
    let (a, b, count) = (widen(left), widen(right), right.bits as u64);
    let result = match operator {
        b"," => return Some(right),
        b"==" => return Some(Value::signed(a == b)),
        b"!=" => return Some(Value::signed(a != b)),
        b"<" => return Some(Value::signed(a < b)),
        b">" => return Some(Value::signed(a > b)),
        b"<=" => return Some(Value::signed(a <= b)),
        b">=" => return Some(Value::signed(a >= b)),
        b"|" => a | b,
        b"^" => a ^ b,
        b"&" => a & b,
        b"<<" => a << count.min(64),
        b">>" => a >> count.min(63),
        b"+" => a + b,
        b"-" => a - b,
        b"*" => a.wrapping_mul(b),
        b"/" => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    };
    Some(Value { bits: result as i64, unsigned })
}

fn integer(text: &str) -> Option<Value> {
    let text = text.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let (radix, body) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let bits = u64::from_str_radix(body, radix).ok()? as i64;
    Some(Value { bits, unsigned: bits < 0 || text[digits.len()..].contains('u') })
}

fn character(text: &[u8]) -> Option<Value> {
    let open = text.iter().position(|&byte| byte == b'\'')?;
    let number = |digits, radix| i64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let bits = match &text[open + 1..text.len() - 1] {
        [b'\\', b'x', digits @ ..] => number(digits, 16)?,
        [b'\\', digits @ ..] if digits[0].is_ascii_digit() => number(digits, 8)?,
        [b'\\', letter] => {
            b"abtnvfr".iter().position(|known| known == letter).map_or((*letter).into(), |at| at as i64 + 7)
        }
        bytes => bytes.iter().fold(0i32, |value, &byte| value << 8 | i32::from(byte)).into(),
    };
    Some(Value::signed(bits))
}
