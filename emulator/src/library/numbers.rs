//! Reading numbers from text, integer helpers, and `rand`.

use std::collections::VecDeque;

use addend_isa::uop::{mask, sign_extend};
use rustc_apfloat::{Round, Status, StatusAnd};

use super::Returned::{Double, Int, Nothing, Real, Wide, Word};
use super::{Call, Function, Returned, misuse};
use crate::floats::Format;
use crate::host::{Errno, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    ("atoi atol", |c| Ok(Word(integer(&c.string()?, 10).0.clamp(i64::MIN.into(), i64::MAX.into()) as u64))),
    ("atoll", |c| Ok(Wide(integer(&c.string()?, 10).0.clamp(i64::MIN.into(), i64::MAX.into()) as u64))),
    ("atof", |c| Ok(Real(Format::Double, float(&c.string()?, Format::Double, c.round()).0.value))),
    ("strtol __isoc23_strtol", |c| to_integer(c, c.long_size(), true).map(Word)),
    ("strtoul __isoc23_strtoul", |c| to_integer(c, c.long_size(), false).map(Word)),
    ("strtoll __isoc23_strtoll strtoimax __isoc23_strtoimax", |c| to_integer(c, 8, true).map(Wide)),
    ("strtoull __isoc23_strtoull strtoumax __isoc23_strtoumax", |c| to_integer(c, 8, false).map(Wide)),
    ("strtof", |c| to_float(c, Format::Single)),
    ("strtod", |c| to_float(c, Format::Double)),
    ("strtold", |c| to_float(c, c.library.long_double)),
    ("abs", |c| Ok(Int(c.int()?.wrapping_abs()))),
    ("labs", |c| Ok(Word(c.long()?.unsigned_abs()))),
    ("llabs imaxabs", |c| Ok(Wide((c.wide()? as i64).unsigned_abs()))),
    ("div", |c| divide_to_structure(c, 4)),
    ("ldiv", |c| divide_to_structure(c, c.long_size())),
    ("lldiv imaxdiv", |c| divide_to_structure(c, 8)),
    ("ffs", |c| Ok(Int(lowest_bit((c.int()? as u32).into())))),
    ("ffsll", |c| Ok(Int(lowest_bit(c.wide()?)))),
    ("htonl ntohl", |c| Ok(Int(c.int()?.swap_bytes()))),
    ("htons ntohs", |c| Ok(Int((c.int()? as u16).swap_bytes().into()))),
    ("rand_r", |c| {
        let pointer = c.word()?;
        let mut seed = c.memory().load(pointer, 4)? as u32;
        let value = [11, 10, 10].into_iter().fold(0, |value, bits| {
            seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            value << bits ^ (seed >> 16) & ((1 << bits) - 1)
        });
        Ok(c.memory().store(pointer, 4, seed.into()).map(|()| Int(value as i32))?)
    }),
    ("srand48", |c| {
        c.state.random48 = u64::from(c.int()? as u32) << 16 | 0x330e;
        Ok(Nothing)
    }),
    ("drand48", |c| Ok(Double(next_48(c) as f64 / (1u64 << 48) as f64))),
    ("lrand48", |c| Ok(Word(next_48(c) >> 17))),
    ("mrand48", |c| Ok(Word((next_48(c) >> 16) as i32 as u64))),
    ("arc4random", |c| Ok(Int(c.kernel.host.random_number() as i32))),
    ("arc4random_uniform", |c| {
        Ok(Int(c.kernel.host.random_number().checked_rem((c.int()? as u32).into()).unwrap_or(0) as i32))
    }),
    ("rand random", |c| Ok(Int(c.state.random.next()))),
    ("srand srandom", |c| {
        c.state.random = Random::seeded(c.int()?);
        Ok(Nothing)
    }),
];

/// Counts from one, and is zero if no bit is set.
fn lowest_bit(value: u64) -> i32 {
    if value == 0 { 0 } else { value.trailing_zeros() as i32 + 1 }
}

fn next_48(call: &mut Call) -> u64 {
    call.state.random48 = call.state.random48.wrapping_mul(0x5_deec_e66d).wrapping_add(11) & mask(48);
    call.state.random48
}

/// Gives a quotient and a remainder of `size` bytes each: through a hidden pointer on 32-bit Arm and
/// if x86-64's Windows has no register for them, and elsewhere in as many registers as they fill.
fn divide_to_structure(call: &mut Call, size: usize) -> Outcome<Returned> {
    let pointer = match call.word_size() {
        4 => Some(call.word()?),
        _ => (size == 8 && call.library.is_win64()).then(|| call.result_pointer()),
    };
    let bits = size as u32 * 8;
    let operands = if size == 8 { [call.wide()?, call.wide()?] } else { call.words()? };
    let [a, b] = operands.map(|word| i128::from(sign_extend(word, bits)));
    let quotient = a.checked_div(b).ok_or_else(|| misuse("division by zero"))?;
    let both = ((a % b) as u128) << bits | u128::from(quotient as u64 & mask(bits));
    if let Some(pointer) = pointer {
        return Ok(call.memory().write(pointer, &both.to_le_bytes()[..2 * size]).map(|()| Nothing)?);
    }
    call.kernel.cpu.set_general(1, (both >> 64) as u64);
    Ok(Wide(both as u64))
}

/// Reads a number from the string in the first argument, and stores where it ended through the second.
fn convert<T>(call: &mut Call, read: impl FnOnce(&mut Call, &[u8]) -> Outcome<(T, usize)>) -> Outcome<T> {
    let ([start, end], word) = (call.words()?, call.word_size());
    // A loop over one long string must not read all of it each time.
    let text = call.memory().read_string(start, 2048)?;
    let (value, length) = read(call, &text)?;
    if end != 0 {
        call.memory().store(end, word, start + length as u64)?;
    }
    Ok(value)
}

fn to_integer(call: &mut Call, size: usize, signed: bool) -> Outcome<u64> {
    convert(call, |call, text| {
        let (value, length) = integer(text, call.int()? as u32);
        let highest = i128::from(mask(size as u32 * 8) >> u8::from(signed));
        let fitted = match signed {
            true => value.clamp(-highest - 1, highest),
            false if value.abs() > highest => highest,
            false => value,
        };
        if fitted != value {
            call.set_errno(Errno::RANGE)?;
        }
        Ok((fitted as u64, length))
    })
}

fn to_float(call: &mut Call, format: Format) -> Outcome<Returned> {
    let number = convert(call, |call, text| Ok(float(text, format, call.round())))?;
    if number.status.intersects(Status::OVERFLOW | Status::UNDERFLOW) {
        call.set_errno(Errno::RANGE)?;
    }
    Ok(Real(format, number.value))
}

pub(super) fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

/// Skips spaces and a sign. Gives whether it was a minus, and the rest.
fn sign(text: &[u8]) -> (bool, &[u8]) {
    match &text[text.iter().take_while(|&&byte| is_space(byte)).count()..] {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        rest => (false, rest),
    }
}

fn digits(text: &[u8], base: u32) -> impl Iterator<Item = u32> {
    text.iter().map_while(move |&byte| char::from(byte).to_digit(base))
}

/// The integer at the start of the text, and its length, which is zero if there is none.
pub(super) fn integer(text: &[u8], base: u32) -> (i128, usize) {
    let (negative, rest) = sign(text);
    let (base, rest) = match (base, rest) {
        (0 | 16, [b'0', b'x' | b'X', digit, ..]) if digit.is_ascii_hexdigit() => (16, &rest[2..]),
        (0, _) => (if rest.starts_with(b"0") { 8 } else { 10 }, rest),
        (2..=36, _) => (base, rest),
        _ => return (0, 0),
    };
    let value = digits(rest, base)
        .fold(0i128, |value, digit| value.saturating_mul(base.into()).saturating_add(digit.into()));
    match digits(rest, base).count() {
        0 => (0, 0),
        count => (if negative { -value } else { value }, text.len() - rest.len() + count),
    }
}

/// The bits of the floating-point number at the start of the text, and its length, which is zero if there is none.
pub(super) fn float(text: &[u8], format: Format, round: Round) -> (StatusAnd<u128>, usize) {
    let (negative, rest) = sign(text);
    let starts =
        |word: &str| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
    let named = ["infinity", "inf", "nan"].into_iter().find(|word| starts(word));
    let hexadecimal = || {
        let (number, length) = positional(rest.get(2..).filter(|_| starts("0x"))?, 16)?;
        Some((format!("0x{number}"), length + 2))
    };
    let found = named
        .map(|word| (word[..3].to_owned(), word.len()))
        .or_else(hexadecimal)
        .or_else(|| positional(rest, 10));
    let parsed = found.and_then(|(number, length)| {
        let number = format.parse(&format!("{}{number}", if negative { "-" } else { "" }), round)?;
        Some((number, text.len() - rest.len() + length))
    });
    parsed.unwrap_or((Status::OK.and(0), 0))
}

/// Digits with an optional point and exponent. Gives them with an exponent, and their length.
fn positional(text: &[u8], base: u32) -> Option<(String, usize)> {
    let mark = if base == 10 { 'e' } else { 'p' };
    let whole = digits(text, base).count();
    let point = usize::from(text.get(whole) == Some(&b'.'));
    let fraction = digits(&text[whole + point..], base).count();
    let end = whole + point + fraction;
    let (exponent, exponent_length) = match &text[end..] {
        [letter, rest @ ..]
            if char::from(letter | 32) == mark && !rest.first().is_some_and(|&b| is_space(b)) =>
        {
            integer(rest, 10)
        }
        _ => (0, 0),
    };
    let length = end + exponent_length + exponent_length.min(1);
    let number = format!("0{}{mark}{}", text[..end].escape_ascii(), exponent.clamp(-30_000, 30_000));
    (whole + fraction > 0).then_some((number, length))
}

/// The additive generator of glibc, so that a seeded program prints the numbers that it does on Linux.
#[derive(Clone)]
pub(super) struct Random(VecDeque<u32>);

impl Default for Random {
    fn default() -> Random {
        Random::seeded(1)
    }
}

impl Random {
    fn seeded(seed: i32) -> Random {
        let first = i64::from(if seed == 0 { 1 } else { seed });
        let values =
            std::iter::successors(Some(first), |value| Some((value * 16807).rem_euclid(0x7fff_ffff)));
        let mut random = Random(values.take(31).map(|value| value as u32).collect());
        random.0.rotate_left(3);
        (0..310).for_each(|_| _ = random.next());
        random
    }

    fn next(&mut self) -> i32 {
        let value = self.0[0].wrapping_add(self.0[28]);
        self.0.pop_front();
        self.0.push_back(value);
        (value >> 1) as i32
    }
}
