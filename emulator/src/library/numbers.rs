//! Reading numbers from text, integer helpers, and `rand`.

use std::collections::VecDeque;

use addend_isa::uop::{mask, sign_extend};

use super::Returned::{Double, Float, Int, Nothing, Wide, Word};
use super::{Call, Function, Returned, misuse};
use crate::host::{Errno, Failure, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    ("atoi atol", |c| Ok(Word(integer(&c.string()?, 10).0.clamp(i64::MIN.into(), i64::MAX.into()) as u64))),
    ("atoll", |c| Ok(Wide(integer(&c.string()?, 10).0.clamp(i64::MIN.into(), i64::MAX.into()) as u64))),
    ("atof", |c| Ok(Double(float(&c.string()?).0))),
    ("strtol __isoc23_strtol", |c| to_integer(c, c.long_size(), true).map(Word)),
    ("strtoul __isoc23_strtoul", |c| to_integer(c, c.long_size(), false).map(Word)),
    ("strtoll __isoc23_strtoll strtoimax", |c| to_integer(c, 8, true).map(Wide)),
    ("strtoull __isoc23_strtoull strtoumax", |c| to_integer(c, 8, false).map(Wide)),
    ("strtod", |c| convert(c, |_, text| Ok(float(text))).map(Double)),
    ("strtof", |c| convert(c, |_, text| Ok(float(text))).map(|value| Float(value as f32))),
    ("abs", |c| Ok(Int(c.int()?.wrapping_abs()))),
    ("labs", |c| Ok(Word(c.long()?.unsigned_abs()))),
    ("llabs", |c| Ok(Wide((c.wide()? as i64).unsigned_abs()))),
    ("div", |c| divide_to_structure(c, 4)),
    ("ldiv", |c| divide_to_structure(c, c.long_size())),
    ("rand random", |c| Ok(Int(c.state.random.next()))),
    ("srand srandom", |c| {
        c.state.random = Random::seeded(c.int()?);
        Ok(Nothing)
    }),
];

/// Gives a quotient and a remainder of `size` bytes each: through a hidden pointer on 32-bit Arm, and
/// elsewhere in as many registers as they fill.
fn divide_to_structure(call: &mut Call, size: usize) -> Outcome<Returned> {
    let pointer = if call.word_size() == 4 { Some(call.word()?) } else { None };
    let bits = size as u32 * 8;
    let [a, b] = call.words()?.map(|word| i128::from(sign_extend(word, bits)));
    let quotient = a.checked_div(b).ok_or_else(|| misuse("division by zero"))?;
    let both = ((a % b) as u128) << bits | u128::from(quotient as u64 & mask(bits));
    if let Some(pointer) = pointer {
        return Ok(call.memory().store(pointer, 8, both as u64).map(|()| Nothing)?);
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
            call.fail(Errno::RANGE.into(), Nothing).map_err(Failure::Stop)?;
        }
        Ok((fitted as u64, length))
    })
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

/// The floating-point number at the start of the text, and its length, which is zero if there is none.
pub(super) fn float(text: &[u8]) -> (f64, usize) {
    let (negative, rest) = sign(text);
    let starts =
        |word: &str| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
    let named = [("infinity", f64::INFINITY), ("inf", f64::INFINITY), ("nan", f64::NAN)].into_iter();
    let found = named.filter(|(word, _)| starts(word)).map(|(word, value)| (value, word.len())).next();
    let hexadecimal = || {
        starts("0x").then(|| positional(&rest[2..], 16)).flatten().map(|(value, length)| (value, length + 2))
    };
    match found.or_else(hexadecimal).or_else(|| positional(rest, 10)) {
        Some((value, length)) => (if negative { -value } else { value }, text.len() - rest.len() + length),
        None => (0.0, 0),
    }
}

/// Digits with an optional point and exponent.
fn positional(text: &[u8], base: u32) -> Option<(f64, usize)> {
    let whole = digits(text, base).count();
    let point = usize::from(text.get(whole) == Some(&b'.'));
    let fraction = digits(&text[whole + point..], base).count();
    let end = whole + point + fraction;
    let (exponent, exponent_length) = match &text[end..] {
        [letter, rest @ ..]
            if letter | 32 == if base == 10 { b'e' } else { b'p' }
                && !rest.first().is_some_and(|&b| is_space(b)) =>
        {
            integer(rest, 10)
        }
        _ => (0, 0),
    };
    let length = end + exponent_length + exponent_length.min(1);
    if base == 10 {
        return Some((str::from_utf8(&text[..length]).ok()?.parse().ok()?, length));
    }
    let all = digits(text, 16).chain(digits(&text[whole + point..], 16));
    let (value, dropped) = all.fold((0u128, 0), |(value, dropped), digit| match value >> 120 {
        0 => (value << 4 | u128::from(digit), dropped),
        _ => (value | u128::from(digit != 0), dropped + 4),
    });
    let power = exponent.clamp(-100_000, 100_000) as i32 + dropped - 4 * fraction as i32;
    (whole + fraction > 0).then(|| (super::math::scale(value as f64, power), length))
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
