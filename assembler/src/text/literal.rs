//! Integers, characters, strings and floating-point numbers.

use super::{Cursor, name_end, show};
use crate::codes;
use crate::problem::{Problem, Result};

/// A binary floating-point format, by the widths of its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    exponent: u32,
    fraction: u32,
}

impl FloatFormat {
    pub const HALF: FloatFormat = FloatFormat { exponent: 5, fraction: 10 };
    pub const BRAIN: FloatFormat = FloatFormat { exponent: 8, fraction: 7 };
    pub const SINGLE: FloatFormat = FloatFormat { exponent: 8, fraction: 23 };
    pub const DOUBLE: FloatFormat = FloatFormat { exponent: 11, fraction: 52 };

    pub fn size(self) -> usize {
        (1 + self.exponent + self.fraction) as usize / 8
    }

    fn infinity(self) -> u64 {
        ((1 << self.exponent) - 1) << self.fraction
    }

    /// The bits nearest to `mantissa * 2^scale`, with ties to even.
    fn round(self, mantissa: u128, scale: i64) -> u64 {
        if mantissa == 0 {
            return 0;
        }
        let bias = (1_i64 << (self.exponent - 1)) - 1;
        let exponent = (i64::from(mantissa.ilog2()) + scale).max(1 - bias);
        if exponent > bias {
            return self.infinity();
        }
        let kept = match exponent - i64::from(self.fraction) - scale {
            dropped @ ..=0 => mantissa << -dropped,
            dropped @ 1..128 => {
                let half = 1 << (dropped - 1);
                (mantissa + half - 1 + (mantissa >> dropped & 1)) >> dropped
            }
            _ => 0,
        };
        // The hidden bit, and a carry out of the fraction, each add one to the exponent.
        (((exponent + bias - 1) as u64) << self.fraction) + kept as u64
    }

    fn parse_decimal(self, text: &str) -> Option<u64> {
        if self == FloatFormat::SINGLE {
            return text.parse::<f32>().ok().map(|value| value.to_bits().into());
        }
        let bits = text.parse::<f64>().ok()?.to_bits();
        let (exponent, fraction) = ((bits >> 52) as i64, u128::from(bits & ((1 << 52) - 1)));
        Some(self.round(fraction | u128::from(exponent > 0) << 52, exponent.max(1) - 1075))
    }

    fn parse_hex(self, text: &str) -> Option<u64> {
        let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let mantissa =
            u128::from_str_radix(&[whole, fraction].concat(), 16).ok().filter(|it| it >> 126 == 0)?;
        Some(self.round(mantissa, i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64))
    }
}

impl Cursor<'_> {
    /// An integer in any base, with C's `U` and `L` suffixes allowed.
    #[inline]
    pub fn integer(&mut self) -> Result<u128> {
        let (word, loc) = self.word();
        if let [b'1'..=b'9', ..] | [b'0'] = word
            && word.len() < 19
            && word.iter().all(u8::is_ascii_digit)
        {
            return Ok(word.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0')).into());
        }
        let suffix = word.iter().rev().take_while(|byte| b"uUlL".contains(byte)).count();
        let (digits, radix, base) = match &word[..word.len() - suffix] {
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16, "a hexadecimal"),
            [b'0', b'b' | b'B', digits @ ..] => (digits, 2, "a binary"),
            digits @ [b'0', b'0'..=b'9', ..] => (digits, 8, "an octal"),
            digits => (digits, 10, "a decimal"),
        };
        let error =
            |message: String| Problem::error(codes::SYNTAX, loc, format!("`{}` {message}", show(word)));
        let mut value =
            (!digits.is_empty()).then_some(0_u128).ok_or_else(|| error("has no digits".into()))?;
        for &byte in digits {
            let digit = char::from(byte).to_digit(radix).ok_or_else(|| match byte {
                b'.' => error("is not an integer".into()),
                0x80.. => {
                    self.lookalike(self.at - word.len()..self.at).unwrap_or(error("is not a number".into()))
                }
                _ => error(format!("is not {base} number")),
            })?;
            let next = value.checked_mul(radix.into()).and_then(|value| value.checked_add(digit.into()));
            value = next.ok_or_else(|| error("needs more than 128 bits".into()))?;
        }
        Ok(value)
    }

    /// Takes an operand that is one integer of more than 64 bits, perhaps negative, in two's complement.
    pub fn wide_integer(&mut self) -> Option<u128> {
        let mut ahead = self.clone();
        let is_negative = ahead.eat(b'-');
        let is_long =
            name_end(self.text, ahead.token_start()) - ahead.at > 16 && ahead.byte(0).is_ascii_digit();
        let value = is_long.then(|| ahead.integer().ok()).flatten();
        let value = value.filter(|_| matches!(ahead.peek(), b',' | 0))?;
        (value > u64::MAX.into()).then(|| {
            self.at = ahead.at;
            if is_negative { value.wrapping_neg() } else { value }
        })
    }

    /// `'a'`, or GNU's `'a`. The cursor is on the quote.
    pub fn character(&mut self) -> Result<u8> {
        self.at += 1;
        if self.at >= self.text.len() {
            return Err(self.expected("a character"));
        }
        let value = self.string_byte();
        self.at += usize::from(self.byte(0) == b'\'');
        Ok(value)
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_string(&mut bytes).map(|()| bytes)
    }

    pub fn append_string(&mut self, bytes: &mut Vec<u8>) -> Result {
        let start = self.token_start();
        if !self.eat(b'"') {
            return Err(self.expected("a string in double quotes"));
        }
        while self.byte(0) != b'"' {
            if self.at >= self.text.len() {
                let unclosed =
                    Problem::error(codes::SYNTAX, self.since(start), "this string has no closing `\"`");
                let curly = self.text.ends_with("\u{201d}".as_bytes()).then(|| self.at - 3..self.at);
                return Err(curly.and_then(|range| self.lookalike(range)).unwrap_or(unclosed));
            }
            match (self.byte(0), self.byte(1)) {
                // GNU as stores these two characters, and does not join the lines.
                (b'\\', b'\n' | b'\r') => {
                    bytes.extend(b"\\n");
                    self.at += 1;
                    self.pass_line_ending();
                }
                (b'\n' | b'\r', _) => {
                    bytes.push(b'\n');
                    self.pass_line_ending();
                }
                _ => bytes.push(self.string_byte()),
            }
        }
        self.at += 1;
        Ok(())
    }

    fn pass_line_ending(&mut self) {
        self.at += if self.text[self.at..].starts_with(b"\r\n") { 2 } else { 1 };
    }

    fn string_byte(&mut self) -> u8 {
        let byte = self.byte(0);
        self.at += 1;
        if byte != b'\\' || self.at >= self.text.len() {
            return byte;
        }
        let escape = self.byte(0);
        if escape.is_ascii_digit() && escape < b'8' {
            return self.escaped_digits(8, 3);
        }
        self.at += 1;
        match escape {
            b'x' | b'X' if self.byte(0).is_ascii_hexdigit() => self.escaped_digits(16, usize::MAX),
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 11,
            b'f' => 12,
            b'r' => b'\r',
            other => other,
        }
    }

    fn escaped_digits(&mut self, radix: u8, most: usize) -> u8 {
        let mut value = 0_u8;
        for _ in 0..most {
            let Some(digit) = char::from(self.byte(0)).to_digit(radix.into()) else { break };
            value = value.wrapping_mul(radix).wrapping_add(digit as u8);
            self.at += 1;
        }
        value
    }

    /// The bits of a floating-point number: decimal, hexadecimal, `inf` or `nan`, perhaps after GNU's `0f`.
    pub fn float(&mut self, format: FloatFormat) -> Result<u64> {
        let start = self.token_start();
        if self.byte(0) == b'0' && b"fFdDrReE".contains(&self.byte(1)) && !matches!(self.byte(2), 0 | b',') {
            self.at += 2;
        }
        let is_negative = !self.eat(b'+') && self.eat(b'-');
        let digits = self.token_start();
        self.at = name_end(self.text, digits);
        if matches!(self.byte(0), b'+' | b'-')
            && self.at > digits
            && b"eEpP".contains(&self.text[self.at - 1])
        {
            self.at = name_end(self.text, self.at + 1);
        }
        let text = String::from_utf8_lossy(&self.text[digits..self.at]).to_ascii_lowercase();
        let magnitude = match (text.as_str(), text.strip_prefix("0x")) {
            ("inf" | "infinity", _) => Some(format.infinity()),
            ("nan" | "qnan", _) => Some(format.infinity() | ((1 << format.fraction) - 1)),
            (_, Some(digits)) => format.parse_hex(digits),
            _ => format.parse_decimal(&text),
        };
        let Some(magnitude) = magnitude else {
            self.at = start;
            return Err(self.expected("a floating-point number"));
        };
        Ok(magnitude | u64::from(is_negative) << (format.exponent + format.fraction))
    }
}
