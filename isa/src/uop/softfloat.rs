//! IEEE 754 arithmetic in integers, with Arm's choices where the standard leaves one.
//!
//! Arm picks a NaN result by operand order with signalling ones first, detects tininess before rounding, and
//! can flush subnormal numbers to zero. An operation unpacks its operands, computes a result that is exact
//! or has a sticky lowest bit, and rounds once. See "Floating-point pseudocode" in the Arm manual.

use std::cmp::Ordering;

use super::int::{mask, saturate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    Half,
    Single,
    Double,
    /// The top half of a single.
    Brain,
}

impl FloatFormat {
    pub const fn of_bits(bits: u32) -> FloatFormat {
        match bits {
            16 => FloatFormat::Half,
            32 => FloatFormat::Single,
            _ => FloatFormat::Double,
        }
    }

    pub const fn bits(self) -> u32 {
        match self {
            FloatFormat::Half | FloatFormat::Brain => 16,
            FloatFormat::Single => 32,
            FloatFormat::Double => 64,
        }
    }

    pub const fn fraction_bits(self) -> u32 {
        match self {
            FloatFormat::Half => 10,
            FloatFormat::Single => 23,
            FloatFormat::Double => 52,
            FloatFormat::Brain => 7,
        }
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(super) const fn bias(self) -> i32 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }

    pub(super) const fn infinity(self) -> u64 {
        (self.sign_bit() - 1) & !mask(self.fraction_bits())
    }

    const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    pub(super) const fn default_nan(self) -> u64 {
        self.infinity() | self.quiet_bit()
    }

    pub(super) fn signed(self, negative: bool, magnitude: u64) -> u64 {
        magnitude | (u64::from(negative) * self.sign_bit())
    }

    /// Expands the eight bits `abcdefgh` of an `fmov` or `vmov` immediate.
    pub fn expand_immediate(self, byte: u64) -> u64 {
        let power = ((byte >> 4 & 7) ^ 4) as i32 - 3;
        let exponent = ((self.bias() + power) as u64) << self.fraction_bits();
        self.signed(byte & 0x80 != 0, exponent | (byte & 15) << (self.fraction_bits() - 4))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    Zero,
    NearestAway,
    Odd,
}

impl Rounding {
    /// The mode that two bits of FPCR, or an `rmode` field, stand for.
    pub fn from_bits(bits: u64) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::Zero][bits as usize & 3]
    }

    /// Drops the low `places` bits of a magnitude. Also says whether any were set.
    fn shift_right(self, negative: bool, magnitude: u128, places: u32) -> (u128, bool) {
        // Magnitudes stay under 2^126, so any longer shift leaves less than a half too.
        let places = places.min(127);
        let (kept, lost) = (magnitude >> places, magnitude & ((1 << places) - 1));
        if lost == 0 {
            return (kept, false);
        }
        let half = 1 << (places - 1);
        let away = match self {
            Rounding::NearestEven => lost > half || lost == half && kept & 1 != 0,
            Rounding::NearestAway => lost >= half,
            Rounding::Up => !negative,
            Rounding::Down => negative,
            Rounding::Zero => false,
            Rounding::Odd => kept & 1 == 0,
        };
        (kept + u128::from(away), true)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Zero,
    Finite,
    Infinite,
    Quiet,
    Signalling,
}

/// A finite number is `magnitude * 2^exponent`. A NaN keeps its fraction in `magnitude`, with the quiet bit
/// at bit 63.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    pub class: Class,
    pub negative: bool,
    pub magnitude: u128,
    pub exponent: i32,
}

impl Number {
    pub fn new(negative: bool, magnitude: u128, exponent: i32) -> Number {
        Number {
            class: if magnitude == 0 { Class::Zero } else { Class::Finite },
            negative,
            magnitude,
            exponent,
        }
    }

    pub fn is_nan(self) -> bool {
        matches!(self.class, Class::Quiet | Class::Signalling)
    }

    /// The power of two of the highest set bit.
    pub fn power(self) -> i32 {
        self.exponent + 127 - self.magnitude.leading_zeros() as i32
    }

    /// The same number with its highest set bit at `bit`, which must not be below where it is.
    pub fn normalized(self, bit: i32) -> Number {
        let places = bit - (self.power() - self.exponent);
        Number { magnitude: self.magnitude << places, exponent: self.exponent - places, ..self }
    }

    /// The exact product, or `None` for zero times infinity. Neither may be a NaN.
    pub fn times(self, other: Number) -> Option<Number> {
        let negative = self.negative != other.negative;
        let product = Number::new(negative, self.magnitude * other.magnitude, self.exponent + other.exponent);
        match (self.class, other.class) {
            (Class::Zero, Class::Infinite) | (Class::Infinite, Class::Zero) => None,
            (Class::Infinite, _) | (_, Class::Infinite) => Some(Number { class: Class::Infinite, ..product }),
            _ => Some(product),
        }
    }

    /// The sum, exact or with a sticky bit, or `None` for opposite infinities. Neither may be a NaN.
    pub fn plus(self, other: Number, cancels_to_negative: bool) -> Option<Number> {
        let (cancelled, are_opposed) =
            (Number::new(cancels_to_negative, 0, 0), self.negative != other.negative);
        Some(match (self.class, other.class) {
            (Class::Infinite, Class::Infinite) if are_opposed => return None,
            (Class::Zero, Class::Zero) if are_opposed => cancelled,
            (Class::Infinite, _) | (_, Class::Zero) => self,
            (_, Class::Infinite) | (Class::Zero, _) => other,
            _ => Some(finite_sum(self, other)).filter(|sum| sum.class != Class::Zero).unwrap_or(cancelled),
        })
    }

    /// The exponent and fraction fields of a finite number that is not zero, in a format with no upper limit, and
    /// the exceptions that rounding raises.
    #[inline]
    pub fn encode(self, fraction_bits: i32, lowest_power: i32, rounding: Rounding) -> (u128, u64) {
        let power = self.power().max(lowest_power);
        let places = power - fraction_bits - self.exponent;
        let (kept, inexact) = match u32::try_from(places) {
            Ok(places) => rounding.shift_right(self.negative, self.magnitude, places),
            Err(_) => (self.magnitude << -places, false),
        };
        let exceptions =
            FloatEnv::INEXACT | if self.power() < lowest_power { FloatEnv::UNDERFLOW } else { 0 };
        // The leading one, and any carry out of the fraction, each add one to the exponent field.
        ((((power - lowest_power) as u128) << fraction_bits) + kept, u64::from(inexact) * exceptions)
    }

    /// Neither may be a NaN.
    pub fn compare(self, other: Number) -> Ordering {
        let key = |number: Number| {
            let size = match number.class {
                Class::Zero => 0,
                Class::Finite => {
                    i128::from(number.power() + 2000) << 64 | number.normalized(63).magnitude as i128
                }
                _ => i128::MAX,
            };
            if number.negative { -size } else { size }
        };
        key(self).cmp(&key(other))
    }
}

/// The control and status registers, in the layout of FPCR and FPSR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatEnv {
    pub control: u64,
    pub status: u64,
}

impl FloatEnv {
    pub const INVALID: u64 = 1;
    pub const DIVIDE_BY_ZERO: u64 = 1 << 1;
    pub const OVERFLOW: u64 = 1 << 2;
    pub const UNDERFLOW: u64 = 1 << 3;
    pub const INEXACT: u64 = 1 << 4;
    pub const INPUT_FLUSHED: u64 = 1 << 7;
    pub const SATURATED: u64 = 1 << 27;

    pub const FLUSH_HALF: u64 = 1 << 19;
    pub const ROUNDING: u64 = 3 << 22;
    pub const FLUSH: u64 = 1 << 24;
    pub const DEFAULT_NAN: u64 = 1 << 25;
    /// Conversions treat halves as having no infinities or NaNs.
    pub const ALTERNATIVE_HALF: u64 = 1 << 26;

    /// The bits of FPCR that can be set.
    pub const CONTROLS: u64 = 0x07c8_0000;
    /// The bits of FPSR that can be set.
    pub const STATUSES: u64 = 0x0800_009f;

    pub fn rounding(&self) -> Rounding {
        Rounding::from_bits(self.control >> 22)
    }

    pub(super) fn flushes(&self, format: FloatFormat) -> bool {
        self.control & if format == FloatFormat::Half { Self::FLUSH_HALF } else { Self::FLUSH } != 0
    }

    pub(super) fn unpack(&mut self, format: FloatFormat, bits: u64) -> Number {
        let places = format.fraction_bits();
        let (negative, fraction) = (bits & format.sign_bit() != 0, bits & mask(places));
        if bits & format.infinity() == format.infinity() {
            let class = match fraction {
                0 => Class::Infinite,
                _ if fraction & format.quiet_bit() != 0 => Class::Quiet,
                _ => Class::Signalling,
            };
            return Number { class, negative, magnitude: (fraction << (64 - places)).into(), exponent: 0 };
        }
        if bits & format.infinity() == 0 && fraction != 0 && self.flushes(format) {
            self.status |= if format == FloatFormat::Half { 0 } else { Self::INPUT_FLUSHED };
            return Number::new(negative, 0, 0);
        }
        unpack_finite(format, bits)
    }

    pub(super) fn invalid(&mut self, format: FloatFormat) -> u64 {
        self.status |= Self::INVALID;
        format.default_nan()
    }

    /// The result, if any operand is a NaN.
    pub(super) fn pick_nan(&mut self, format: FloatFormat, operands: &[Number]) -> Option<u64> {
        let first = |class| operands.iter().find(|number| number.class == class);
        let nan = first(Class::Signalling).or_else(|| first(Class::Quiet))?;
        if nan.class == Class::Signalling {
            self.status |= Self::INVALID;
        }
        let fraction = nan.magnitude as u64 >> (64 - format.fraction_bits());
        let quieted = format.signed(nan.negative, format.default_nan() | fraction);
        Some(if self.control & Self::DEFAULT_NAN != 0 { format.default_nan() } else { quieted })
    }

    pub(super) fn round(&mut self, format: FloatFormat, number: Number) -> u64 {
        self.round_with(format, number, self.rounding(), format.infinity())
    }

    /// Rounds a number that is not a NaN. `limit` is the first encoding that is too large to be finite.
    pub(super) fn round_with(
        &mut self,
        format: FloatFormat,
        number: Number,
        rounding: Rounding,
        limit: u64,
    ) -> u64 {
        let Number { class, negative, .. } = number;
        if class != Class::Finite {
            return format.signed(negative, if class == Class::Zero { 0 } else { format.infinity() });
        }
        let lowest_power = 1 - format.bias();
        if number.power() < lowest_power && self.flushes(format) {
            self.status |= Self::UNDERFLOW;
            return format.signed(negative, 0);
        }
        let (encoded, exceptions) = number.encode(format.fraction_bits() as i32, lowest_power, rounding);
        if encoded >= limit.into() && limit != format.infinity() {
            self.status |= Self::INVALID;
            return format.signed(negative, limit - 1);
        }
        if encoded >= limit.into() {
            return self.overflow(format, negative, rounding);
        }
        self.status |= exceptions;
        format.signed(negative, encoded as u64)
    }

    pub(super) fn overflow(&mut self, format: FloatFormat, negative: bool, rounding: Rounding) -> u64 {
        self.status |= Self::OVERFLOW | Self::INEXACT;
        let to_infinity = match rounding {
            Rounding::NearestEven | Rounding::NearestAway => true,
            Rounding::Up => !negative,
            Rounding::Down => negative,
            Rounding::Zero | Rounding::Odd => false,
        };
        format.signed(negative, format.infinity() - u64::from(!to_infinity))
    }

    /// `(a + b) * 2^scale`, rounded once. Neither may be a NaN.
    pub(super) fn sum(&mut self, format: FloatFormat, a: Number, b: Number, scale: i32) -> u64 {
        let Some(sum) = a.plus(b, self.rounding() == Rounding::Down) else { return self.invalid(format) };
        self.round(format, Number { exponent: sum.exponent + scale, ..sum })
    }

    pub(super) fn quotient(&mut self, format: FloatFormat, a: Number, b: Number) -> u64 {
        let negative = a.negative != b.negative;
        match (a.class, b.class) {
            (Class::Zero, Class::Zero) | (Class::Infinite, Class::Infinite) => self.invalid(format),
            (Class::Zero, _) | (_, Class::Infinite) => format.signed(negative, 0),
            (Class::Infinite, _) | (_, Class::Zero) => {
                self.status |= if a.class == Class::Infinite { 0 } else { Self::DIVIDE_BY_ZERO };
                format.signed(negative, format.infinity())
            }
            _ => {
                let a = a.normalized(124);
                let sticky = u128::from(!a.magnitude.is_multiple_of(b.magnitude));
                let magnitude = (a.magnitude / b.magnitude) | sticky;
                self.round(format, Number::new(negative, magnitude, a.exponent - b.exponent))
            }
        }
    }

    pub(super) fn square_root(&mut self, format: FloatFormat, a: Number) -> u64 {
        if a.negative && a.class != Class::Zero {
            return self.invalid(format);
        }
        if a.class != Class::Finite {
            return self.round(format, a);
        }
        let a = a.normalized(124 + (a.power() & 1));
        let root = a.magnitude.isqrt();
        self.round(format, Number::new(false, root | u128::from(root * root != a.magnitude), a.exponent / 2))
    }

    /// Rounds to a whole number, and says whether that changed it.
    pub(super) fn whole(a: Number, rounding: Rounding) -> (Number, bool) {
        if a.class != Class::Finite || a.exponent >= 0 {
            return (a, false);
        }
        let (magnitude, inexact) = rounding.shift_right(a.negative, a.magnitude, a.exponent.unsigned_abs());
        (Number::new(a.negative, magnitude, 0), inexact)
    }

    pub(super) fn integer(&mut self, a: Number, rounding: Rounding, bits: u32, signed: bool) -> u64 {
        let (whole, inexact) = Self::whole(a, rounding);
        let size = match whole.class {
            Class::Finite if whole.power() <= 64 => (whole.magnitude << whole.exponent) as i128,
            Class::Finite | Class::Infinite => i128::MAX,
            _ => 0,
        };
        let mut invalid = a.is_nan();
        let result = saturate(if a.negative { -size } else { size }, bits, signed, &mut invalid);
        self.status |= if invalid { Self::INVALID } else { u64::from(inexact) * Self::INEXACT };
        result
    }

    pub(super) fn convert(
        &mut self,
        from: FloatFormat,
        to: FloatFormat,
        bits: u64,
        rounding: Rounding,
    ) -> u64 {
        // Conversions never flush halves.
        let mut env = FloatEnv { control: self.control & !Self::FLUSH_HALF, status: 0 };
        let alternative = |format| format == FloatFormat::Half && self.control & Self::ALTERNATIVE_HALF != 0;
        let a = if alternative(from) { unpack_finite(from, bits) } else { env.unpack(from, bits) };
        let result = if !alternative(to) {
            env.pick_nan(to, &[a]).unwrap_or_else(|| env.round_with(to, a, rounding, to.infinity()))
        } else if a.is_nan() || a.class == Class::Infinite {
            env.status |= Self::INVALID;
            to.signed(a.negative, if a.is_nan() { 0 } else { to.sign_bit() - 1 })
        } else {
            env.round_with(to, a, rounding, to.sign_bit())
        };
        self.status |= env.status;
        result
    }
}

fn unpack_finite(format: FloatFormat, bits: u64) -> Number {
    let places = format.fraction_bits();
    let field = ((bits & format.infinity()) >> places) as i32;
    let magnitude = bits & mask(places) | u64::from(field != 0) << places;
    Number::new(bits & format.sign_bit() != 0, magnitude.into(), field.max(1) - format.bias() - places as i32)
}

fn finite_sum(a: Number, b: Number) -> Number {
    let [a, b] = [a, b].map(|number| number.normalized(120));
    let (large, small) = if (a.exponent, a.magnitude) >= (b.exponent, b.magnitude) { (a, b) } else { (b, a) };
    let (aligned, _) =
        Rounding::Odd.shift_right(false, small.magnitude, large.exponent.abs_diff(small.exponent));
    let magnitude =
        if a.negative == b.negative { large.magnitude + aligned } else { large.magnitude - aligned };
    Number::new(large.negative, magnitude, large.exponent)
}
