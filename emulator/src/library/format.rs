//! The conversions of `printf`.

use std::collections::BTreeMap;

use addend_isa::Os;
use addend_isa::uop::{mask, sign_extend};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

use super::arguments::Arguments;
use super::digits::{Digits, trimmed};
use super::{Call, misuse};
use crate::floats::Format;
use crate::host::{Errno, Outcome};

/// One call may not make more text than this.
const LONGEST: usize = 64 << 20;

/// As glibc's `NL_ARGMAX`.
const MOST_NUMBERED: usize = 4096;

/// A conversion as it is written.
struct Request<'a> {
    /// Of its argument, from 0, where it has a number as in `%2$s`.
    position: Option<usize>,
    flags: &'a [u8],
    width: Amount,
    precision: Option<Amount>,
    length: &'a [u8],
    size: usize,
    letter: u8,
}

#[derive(Clone, Copy)]
enum Amount {
    Written(i32),
    /// `*`, with the position of its argument.
    Passed(Option<usize>),
}

/// Passes over one argument.
type Reader = fn(&mut Call) -> Outcome<()>;
const SKIP_WORD: Reader = |call| call.word().map(drop);

/// How a value is padded and rounded.
struct Conversion {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
}

impl Conversion {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    /// Pads to the width. Zeros, where they are allowed, go between the prefix and the body.
    fn pad(&self, prefix: &str, body: &[u8], zeros: bool) -> Vec<u8> {
        let fill = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        match (self.has(b'-'), zeros && self.has(b'0')) {
            (true, _) => [prefix.as_bytes(), body, &fill(b' ')].concat(),
            (_, true) => [prefix.as_bytes(), &fill(b'0'), body].concat(),
            _ => [&fill(b' '), prefix.as_bytes(), body].concat(),
        }
    }

    fn integer(&self, letter: u8, value: u64, bits: u32) -> Vec<u8> {
        let (signed, value) = (sign_extend(value, bits), value & mask(bits));
        let marked = |prefix| if letter == b'p' || self.has(b'#') && value != 0 { prefix } else { "" };
        let (prefix, mut digits) = match letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", value.to_string()),
            b'o' => ("", format!("{value:o}")),
            b'b' => (marked("0b"), format!("{value:b}")),
            b'X' => (marked("0X"), format!("{value:X}")),
            _ => (marked("0x"), format!("{value:x}")),
        };
        if value == 0 && self.precision == Some(0) {
            digits.clear();
        }
        let octal_zero = usize::from(letter == b'o' && self.has(b'#') && digits != "0");
        digits.insert_str(
            0,
            &"0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()).max(octal_zero)),
        );
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, letter: u8, format: Format, value: Quad, round: Round) -> Vec<u8> {
        let (size, places) = (|| Digits::new(value, round), self.precision.unwrap_or(6));
        let mut prefix = self.sign(value.is_negative()).to_owned();
        let with_power = |(digits, power): (String, i32)| (digits, format!("e{power:+03}"));
        let (mut digits, exponent) = match letter.to_ascii_lowercase() {
            _ if !value.is_finite() => {
                ((if value.is_nan() { "nan" } else { "inf" }).to_owned(), String::new())
            }
            b'f' => (size().fixed(places), String::new()),
            b'e' => with_power(size().scientific(places)),
            b'a' => {
                prefix += "0x";
                let (digits, power) = size().hexadecimal(format, self.precision);
                (digits, format!("p{power:+}"))
            }
            _ => {
                let places = places.saturating_sub(1);
                let (digits, exponent) = match size().scientific(places) {
                    (_, power @ -4..) if let Some(places) = places.checked_add_signed(-power as isize) => {
                        (size().fixed(places), String::new())
                    }
                    scientific => with_power(scientific),
                };
                (if self.has(b'#') { digits } else { trimmed(&digits) }, exponent)
            }
        };
        if self.has(b'#') && value.is_finite() && !digits.contains('.') {
            digits.push('.');
        }
        let text = self.pad(&prefix, (digits + &exponent).as_bytes(), value.is_finite());
        if letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
    }
}

/// Takes the bytes at the start that pass a test.
pub(super) fn take<'a>(rest: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| test(byte)).count());
    *rest = after;
    taken
}

pub(super) fn take_number(rest: &mut &[u8]) -> usize {
    super::numbers::integer(take(rest, u8::is_ascii_digit), 10).0.min(i32::MAX.into()) as usize
}

/// Takes the text up to the next `%` and that sign. Says whether the format ended first.
fn take_to_conversion<'a>(rest: &mut &'a [u8]) -> (&'a [u8], bool) {
    (take(rest, |&byte| byte != b'%'), rest.split_off_first().is_none())
}

fn take_position(rest: &mut &[u8]) -> Option<usize> {
    let mut after = *rest;
    let position = take_number(&mut after).checked_sub(1).filter(|it| *it < MOST_NUMBERED)?;
    *rest = after.strip_prefix(b"$")?;
    Some(position)
}

impl Call<'_> {
    /// Takes a length such as `ll` and the letter after it. Gives the size of an integer of that length.
    pub(super) fn take_letter<'a>(&self, rest: &mut &'a [u8]) -> Outcome<(&'a [u8], usize, u8)> {
        let length = take(rest, |byte| b"hlLqjzt".contains(byte));
        let letter =
            *rest.split_off_first().ok_or_else(|| misuse("the format ends in the middle of a conversion"))?;
        let size = match length {
            b"" => 4,
            b"hh" => 1,
            b"h" => 2,
            b"l" => self.long_size(),
            b"z" | b"t" => self.word_size(),
            _ => 8,
        };
        Ok((length, size, letter))
    }

    /// Takes a conversion, from after its `%`.
    fn take_request<'a>(&self, rest: &mut &'a [u8]) -> Outcome<Request<'a>> {
        let (position, flags) = (take_position(rest), take(rest, |byte| b"-+ #0'".contains(byte)));
        let amount = |rest: &mut &[u8]| match take(rest, |&byte| byte == b'*') {
            [] => Amount::Written(take_number(rest) as i32),
            _ => Amount::Passed(take_position(rest)),
        };
        let width = amount(rest);
        let precision = (!take(rest, |&byte| byte == b'.').is_empty()).then(|| amount(rest));
        let (length, size, letter) = self.take_letter(rest)?;
        Ok(Request { position, flags, width, precision, length, size, letter })
    }

    /// Where each argument starts, for a format that numbers them. That depends on the types of those before it.
    fn numbered_arguments(&mut self, mut rest: &[u8]) -> Outcome<Vec<Arguments>> {
        let mut readers: BTreeMap<usize, Reader> = BTreeMap::new();
        while !take_to_conversion(&mut rest).1 {
            let request = self.take_request(&mut rest)?;
            let reader: Reader = match request.letter.to_ascii_lowercase() {
                b'a' | b'e' | b'f' | b'g' if request.length == b"L" => {
                    |c| c.real_bits(c.library.long_double).map(drop)
                }
                b'a' | b'e' | b'f' | b'g' => |c| c.double().map(drop),
                b'b' | b'd' | b'i' | b'o' | b'u' | b'x' if request.size == 8 => |c| c.wide().map(drop),
                _ => SKIP_WORD,
            };
            readers.extend(request.position.map(|position| (position, reader)));
            for amount in [Some(request.width), request.precision] {
                if let Some(Amount::Passed(Some(position))) = amount {
                    readers.insert(position, SKIP_WORD);
                }
            }
        }
        let count = readers.last_key_value().map_or(0, |(last, _)| last + 1);
        let start = |position| {
            let start = self.arguments.clone();
            readers.get(&position).unwrap_or(&SKIP_WORD)(self).map(|()| start)
        };
        (0..count).map(start).collect()
    }

    /// Formats the arguments that are left.
    pub(super) fn format(&mut self, mut rest: &[u8]) -> Outcome<Vec<u8>> {
        let numbered = if rest.contains(&b'$') { self.numbered_arguments(rest)? } else { Vec::new() };
        let seek = |this: &mut Self, position: Option<usize>| {
            position.into_iter().for_each(|position| this.arguments = numbered[position].clone());
        };
        let mut text = Vec::new();
        loop {
            let (plain, is_end) = take_to_conversion(&mut rest);
            text.extend(plain);
            if is_end {
                return Ok(text);
            }
            let request = self.take_request(&mut rest)?;
            let mut amount = |amount| match amount {
                Amount::Written(number) => Ok(number),
                Amount::Passed(position) => {
                    seek(self, position);
                    self.int()
                }
            };
            let (width, precision) = (amount(request.width)?, request.precision.map(amount).transpose()?);
            let conversion = Conversion {
                flags: request.flags.iter().copied().chain((width < 0).then_some(b'-')).collect(),
                width: width.unsigned_abs() as usize,
                precision: precision.and_then(|it| usize::try_from(it).ok()).map(|it| it.min(LONGEST)),
            };
            if text.len() + conversion.width.max(conversion.precision.unwrap_or(0).min(LONGEST / 2)) > LONGEST
            {
                return Err(Errno::NO_MEMORY.into());
            }
            seek(self, request.position);
            text.extend(self.convert(&conversion, &request, text.len())?);
        }
    }

    fn convert(&mut self, conversion: &Conversion, request: &Request, written: usize) -> Outcome<Vec<u8>> {
        let Request { length, size, letter, .. } = *request;
        Ok(match letter {
            b'%' => vec![b'%'],
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'b' => conversion.integer(
                letter,
                if size == 8 { self.wide()? } else { self.word()? },
                size as u32 * 8,
            ),
            b'a' | b'e' | b'f' | b'g' | b'A' | b'E' | b'F' | b'G' => {
                let format = if length == b"L" { self.library.long_double } else { Format::Double };
                conversion.float(letter, format, self.real(format)?, self.round())
            }
            b'm' => conversion.pad("", self.last_error()?.as_bytes(), false),
            b'c' if length.is_empty() => conversion.pad("", &[self.int()? as u8], false),
            b'c' if length == b"l" => conversion.pad("", &[narrow(self.int()? as u32)?], false),
            b's' if length == b"l" => {
                let characters = self.wide_string(conversion.precision.unwrap_or(LONGEST))?;
                conversion.pad("", &characters.into_iter().map(narrow).collect::<Outcome<Vec<_>>>()?, false)
            }
            b's' if length.is_empty() => {
                let (address, most) =
                    (self.word()?, conversion.precision.map_or(u64::MAX, |most| most as u64));
                let bytes = if address == 0 {
                    b"(null)".to_vec()
                } else {
                    self.memory().read_string(address, most)?
                };
                conversion.pad("", &bytes, false)
            }
            b'p' => match self.word()? {
                0 if self.library.os != Os::Apple => conversion.pad("", b"(nil)", false),
                address => conversion.integer(letter, address, 64),
            },
            b'n' => self
                .word()
                .and_then(|address| Ok(self.memory().store(address, size, written as u64)?))
                .map(|()| Vec::new())?,
            _ => return Err(unknown_conversion(length, letter)),
        })
    }
}

/// A wide character as a byte. The C locale has only ASCII.
fn narrow(character: u32) -> Outcome<u8> {
    Ok(u8::try_from(character).ok().filter(u8::is_ascii).ok_or(Errno::BAD_CHARACTER)?)
}

pub(super) fn unknown_conversion(length: &[u8], letter: u8) -> crate::host::Failure {
    misuse(format!(
        "the built-in C library has no conversion `%{}{}`",
        length.escape_ascii(),
        letter.escape_ascii()
    ))
}
