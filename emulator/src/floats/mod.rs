//! Floating point that no instruction computes, for the built-in C library and for LLVM IR: the formats that are
//! wider than `double`, and the functions of `<math.h>`.
//!
//! Every format fits in [`Quad`] exactly, so that is the one in which numbers are handed about.

mod elementary;
mod fixed;

use addend_isa::uop::{FloatEnv, Rounding};
use num_bigint::BigUint;
use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

pub(crate) use self::elementary::{in_double, in_quad};

/// The format of one of C's floating types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    Single,
    Double,
    /// x86's 80 bits.
    Extended,
    Quad,
}

/// Evaluates an expression in which `F` is the type of a format.
macro_rules! in_format {
    ($format:expr, $value:expr) => {
        in_format!($format, $value, Single Single, Double Double, Extended X87DoubleExtended, Quad Quad)
    };
    ($format:expr, $value:expr, $($name:ident $type:ident),*) => {
        match $format {
            $(Format::$name => {
                type F = $type;
                $value
            })*
        }
    };
}

impl Format {
    pub fn bytes(self) -> usize {
        in_format!(self, F::BITS / 8)
    }

    /// How many bits a number has, from its highest set one.
    pub fn precision(self) -> u32 {
        in_format!(self, F::PRECISION as u32)
    }

    /// The power of two of the smallest normal number.
    pub fn lowest_power(self) -> i32 {
        in_format!(self, F::MIN_EXP)
    }

    pub fn widen(self, bits: u128) -> Quad {
        in_format!(self, F::from_bits(bits).convert(&mut false).value)
    }

    pub fn narrow(self, value: Quad, round: Round) -> StatusAnd<u128> {
        in_format!(self, value.convert_r(round, &mut false).map(F::to_bits))
    }

    /// Reads a number in decimal, or in hexadecimal with an exponent.
    pub fn parse(self, text: &str, round: Round) -> Option<StatusAnd<u128>> {
        in_format!(self, Some(F::from_str_r(text, round).ok()?.map(F::to_bits)))
    }

    /// The bits of the next number up or down.
    pub fn next(self, bits: u128, is_up: bool) -> u128 {
        in_format!(
            self,
            if is_up { F::from_bits(bits).next_up() } else { F::from_bits(bits).next_down() }.value.to_bits()
        )
    }
}

pub(crate) fn round(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::Zero | Rounding::Odd => Round::TowardZero,
    }
}

/// The exceptions of an operation, as the bits of FPSR.
pub(crate) fn exceptions(status: Status) -> u64 {
    let flags = [
        (Status::INVALID_OP, FloatEnv::INVALID),
        (Status::DIV_BY_ZERO, FloatEnv::DIVIDE_BY_ZERO),
        (Status::OVERFLOW, FloatEnv::OVERFLOW),
        (Status::UNDERFLOW, FloatEnv::UNDERFLOW),
        (Status::INEXACT, FloatEnv::INEXACT),
    ];
    flags.into_iter().filter(|(own, _)| status.contains(*own)).map(|(_, bit)| bit).sum()
}

/// A finite number's size as `whole * 2^exponent`.
pub(crate) fn split(value: Quad) -> (u128, i32) {
    let exponent = if value.is_zero() { 0 } else { value.ilogb() - 112 };
    (value.abs().scalbn(-exponent).to_u128(128).value, exponent)
}

/// `±magnitude * 2^exponent`, rounded.
pub(crate) fn join<F: Float>(is_negative: bool, magnitude: &BigUint, exponent: i32, round: Round) -> F {
    // What does not fit in 128 bits can only affect the rounding, so one sticky bit stands for it.
    let dropped = magnitude.bits().saturating_sub(128);
    let sticky = magnitude.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let kept = u128::try_from(magnitude >> dropped).unwrap_or(0) | u128::from(sticky);
    let round = if is_negative { -round } else { round };
    let size = F::from_u128_r(kept, round).value.scalbn_r(exponent + dropped as i32, round);
    if is_negative { -size } else { size }
}

/// Rounds correctly, by an integer root with a sticky bit.
pub(crate) fn square_root<F: Float>(value: F, round: Round) -> F {
    if value.is_negative() && !value.is_zero() {
        return F::NAN;
    } else if !value.is_finite_non_zero() {
        return value;
    }
    let exponent = (value.ilogb() - 120).div_euclid(2);
    let square = BigUint::from(value.scalbn(-2 * exponent).to_u128(128).value) << 120u32;
    let root = square.sqrt();
    let sticky = &root * &root != square;
    join(false, &(root | BigUint::from(sticky)), exponent - 60, round)
}

/// By repeated squaring, as a compiler's library does it.
pub(crate) fn power<F: Float>(mut base: F, exponent: i32) -> F {
    let one = F::from_u128(1).value;
    let mut result = one;
    for bit in 0..u32::BITS - exponent.unsigned_abs().leading_zeros() {
        if exponent.unsigned_abs() >> bit & 1 != 0 {
            result = (result * base).value;
        }
        base = (base * base).value;
    }
    if exponent < 0 { (one / result).value } else { result }
}

/// What `modf` gives: the fraction and the whole part.
pub(crate) fn fraction_and_whole<F: Float>(value: F) -> [F; 2] {
    let whole = value.round_to_integral(Round::TowardZero).value;
    [if value.is_infinite() { F::ZERO } else { (value - whole).value }.copy_sign(value), whole]
}

/// What `frexp` gives.
pub(crate) fn fraction_and_exponent<F: Float>(value: F) -> (F, i32) {
    let mut exponent = 0;
    (value.frexp(&mut exponent), if value.is_finite() { exponent } else { 0 })
}
