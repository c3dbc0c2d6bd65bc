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
        let mut parser =
            Parser { tokens: &tokens, line: line.loc, depth: 0, is_char_unsigned: self.is_char_unsigned() };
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

    pub fn is_char_unsigned(&self) -> bool {
        self.macros.find(b"__CHAR_UNSIGNED__").is_some()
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
    is_char_unsigned: bool,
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
                _ => {
                    let right = self.expression(rank + 1, live)?;
                    match apply(operator.text, left, right) {
                        None if live => {
                            return Err((operator.loc(), "the condition divides by zero".to_owned()));
                        }
                        value => {
                            value.unwrap_or(Value { bits: 0, unsigned: left.unsigned || right.unsigned })
                        }
                    }
                }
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
            (Kind::Character, text) => {
                character(text, self.is_char_unsigned).ok_or_else(|| fault("is not a character constant"))
            }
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

fn character(text: &[u8], is_char_unsigned: bool) -> Option<Value> {
    let open = text.iter().position(|&byte| byte == b'\'')?;
    let (prefix, mut rest, mut units) = (&text[..open], &text[open + 1..text.len() - 1], Vec::new());
    while !rest.is_empty() {
        let (unit, len) = first_unit(rest, !prefix.is_empty())?;
        units.push(unit);
        rest = &rest[len..];
    }
    Some(match units[..] {
        [unit] if !prefix.is_empty() => {
            Value { bits: unit.into(), unsigned: prefix != b"L" || is_char_unsigned }
        }
        [unit] if is_char_unsigned => Value { bits: u8::try_from(unit).ok()?.into(), unsigned: true },
        [unit] => Value::signed(u8::try_from(unit).ok()? as i8),
        _ => Value::signed(units.into_iter().fold(0, |value: i32, unit| value << 8 | i32::from(unit as u8))),
    })
}

/// The value of the byte, wide character or escape that `text` starts with, and its length.
fn first_unit(text: &[u8], is_wide: bool) -> Option<(u32, usize)> {
    let number = |start: usize, most: usize, radix: u32| {
        let len =
            text[start..].iter().take(most).take_while(|byte| char::from(**byte).is_digit(radix)).count();
        Some((u32::from_str_radix(str::from_utf8(&text[start..][..len]).ok()?, radix).ok()?, start + len))
    };
    match *text {
        [b'\\', b'x', ..] => number(2, usize::MAX, 16),
        [b'\\', b'u', ..] => number(2, 4, 16),
        [b'\\', b'U', ..] => number(2, 8, 16),
        [b'\\', b'0'..=b'7', ..] => number(1, 3, 8),
        [b'\\', b'e' | b'E', ..] => Some((27, 2)),
        [b'\\', letter, ..] => {
            let control = b"abtnvfr".iter().position(|known| *known == letter);
            Some((control.map_or(letter.into(), |at| at as u32 + 7), 2))
        }
        _ if is_wide => str::from_utf8(text).ok()?.chars().next().map(|it| (it.into(), it.len_utf8())),
        _ => Some(((*text.first()?).into(), 1)),
    }
}
