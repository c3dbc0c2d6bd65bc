//! The exact digits of a finite floating-point number, as `printf` lays them out.

use num_bigint::BigUint;
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

use crate::floats::{self, Format};

/// No number has a digit but zero this far after the point.
const MOST_PLACES: usize = 16_500;

/// The size of a number, which is `whole * 2^exponent`, and the way in which that size is rounded.
pub(super) struct Digits {
    whole: u128,
    exponent: i32,
    round: Round,
}

impl Digits {
    pub fn new(value: Quad, round: Round) -> Digits {
        let (whole, exponent) = floats::split(value);
        Digits { whole, exponent, round: if value.is_negative() { -round } else { round } }
    }

    /// The size times `2^twos * 10^tens`, rounded to a whole number.
    fn scaled(&self, twos: i32, tens: i32) -> BigUint {
        let twos = self.exponent + twos + tens;
        let part = |sign: i32| BigUint::from(5u8).pow((sign * tens).max(0) as u32) << (sign * twos).max(0);
        let (above, below) = (part(1) * self.whole, part(-1));
        let quotient = &above / &below;
        let twice_rest = (above - &quotient * &below) << 1u8;
        let goes_up = match self.round {
            Round::TowardPositive => twice_rest != BigUint::ZERO,
            Round::TowardNegative | Round::TowardZero => false,
            _ => twice_rest > below || twice_rest == below && quotient.bit(0),
        };
        quotient + u8::from(goes_up)
    }

    /// The decimal digits of the size times `10^tens`.
    fn decimal(&self, tens: i64) -> String {
        let exact = tens.min(MOST_PLACES as i64);
        self.scaled(0, exact as i32).to_string() + &"0".repeat((tens - exact) as usize)
    }

    /// The power of two of the highest set bit.
    fn power(&self) -> i32 {
        self.whole.checked_ilog2().map_or(0, |bit| bit as i32 + self.exponent)
    }

    pub fn fixed(&self, places: usize) -> String {
        with_point(&self.decimal(places as i64), places)
    }

    /// One digit before the point, and the power of ten.
    pub fn scientific(&self, places: usize) -> (String, i32) {
        let mut power = (f64::from(self.power()) * std::f64::consts::LOG10_2).floor() as i32;
        loop {
            let digits = self.decimal(places as i64 - i64::from(power));
            if digits.len() <= places + 1 {
                return (with_point(&digits, places), power);
            }
            power += 1;
        }
    }

    /// The digits of `%a`, with as few places as it takes if none are asked for, and the power of two.
    pub fn hexadecimal(&self, format: Format, places: Option<usize>) -> (String, i32) {
        // The first digit has the bits that are left over when the others have four each.
        let (all, spare) = ((format.precision() as usize - 1) / 4, (format.precision() as i32 - 1) % 4);
        let power = if self.whole == 0 { 0 } else { self.power().max(format.lowest_power()) - spare };
        let exact = places.unwrap_or(all).min(all);
        let digits = |power| format!("{:x}", self.scaled(4 * exact as i32 - power, 0));
        let power = if digits(power).len() > exact + 1 { power + 4 } else { power };
        let text = with_point(&digits(power), exact);
        (places.map_or_else(|| trimmed(&text), |places| text.clone() + &"0".repeat(places - exact)), power)
    }
}

/// Puts a point before the last `places` digits.
fn with_point(digits: &str, places: usize) -> String {
    let mut text = "0".repeat((places + 1).saturating_sub(digits.len())) + digits;
    if places > 0 {
        text.insert(text.len() - places, '.');
    }
    text
}

/// Without the zeros at the end of a fraction, or a point that has nothing after it.
pub(super) fn trimmed(text: &str) -> String {
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
}
