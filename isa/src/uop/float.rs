//! Floating-point operations on one number. A vector applies the same ones to each lane.
//!
//! The host computes a result where that is sure to give the same bits and flags. All else is done in
//! integers, by [`super::softfloat`].

use std::cmp::Ordering;

use super::estimate::{unsigned_reciprocal, unsigned_reciprocal_root};
use super::int::{mask, sign_extend};
use super::softfloat::{Class, FloatEnv, FloatFormat, Number, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Greater,
    GreaterOrEqual,
}

/// A `rounding` of `None` is the current mode. `scale` is the number of fraction bits of a fixed-point value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    /// Multiplies, but zero times infinity is two.
    MulExtended,
    Div,
    /// `a + b * c`, rounded once.
    MulAdd,
    SquareRoot,
    Min,
    Max,
    /// Prefers a number to a quiet NaN.
    MinNumber,
    MaxNumber,
    /// Of the absolute values. Nothing is flushed.
    MinMagnitude,
    MaxMagnitude,
    /// N, Z, C and V as bits 3 to 0. If `signal`, a quiet NaN is invalid too.
    CompareFlags {
        signal: bool,
    },
    /// All ones or zero.
    Compare(Relation),
    /// To a whole number in the same format. Only if `exact` can it raise the inexact flag.
    Round {
        rounding: Option<Rounding>,
        exact: bool,
    },
    /// To a whole number that fits a signed integer of `bits` bits.
    RoundWithin {
        rounding: Option<Rounding>,
        bits: u8,
    },
    Convert {
        to: FloatFormat,
        rounding: Option<Rounding>,
    },
    ToInt {
        bits: u8,
        signed: bool,
        scale: u8,
        rounding: Option<Rounding>,
    },
    FromInt {
        bits: u8,
        signed: bool,
        scale: u8,
        rounding: Option<Rounding>,
    },
    /// JavaScript's conversion to 32 bits, with bit 32 set if it was exact.
    ToIntModular,
    ReciprocalEstimate,
    ReciprocalRootEstimate,
    /// The same two estimates, of a 32-bit fraction.
    UnsignedReciprocalEstimate,
    UnsignedReciprocalRootEstimate,
    /// The reciprocal of the exponent alone.
    ReciprocalExponent,
    /// `2 - a * b`, rounded once if `fused`.
    ReciprocalStep {
        fused: bool,
    },
    /// `(3 - a * b) / 2`, rounded once if `fused`.
    ReciprocalRootStep {
        fused: bool,
    },
    /// `a + (b0 * c0 + b1 * c1)` over pairs of brain floats: rounds to odd, flushes and raises nothing.
    BrainDot,
    /// `a + b * c`, rounded once, where the low halves of `b` and `c` hold half-precision numbers.
    MulAddHalves,
    /// `a0 * b0 + a1 * b1` over pairs of half-precision numbers, rounded once.
    DotHalves,
    /// `a * 2^b`, where `b` is a signed integer.
    Scale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatKind {
    pub op: FloatOp,
    pub format: FloatFormat,
    /// Rounds to nearest, flushes and gives default NaNs whatever the controls say, as 32-bit Arm's vectors do.
    pub standard: bool,
}

/// The host's result for one format, if it is a normal number or an exact zero: then only the inexact flag can be due.
macro_rules! on_host {
    ($float:ty, $op:expr, $args:expr) => {{
        let operand = |index: usize| <$float>::from_bits($args[index] as _);
        let (a, b, c) = (operand(0), operand(1), operand(2));
        let (result, is_exact_if_zero) = match $op {
            FloatOp::Add => (a + b, true),
            FloatOp::Sub => (a - b, true),
            FloatOp::Mul => (a * b, a == 0.0 || b == 0.0),
            FloatOp::Div => (a / b, a == 0.0),
            FloatOp::MulAdd => (libm::Libm::<$float>::fma(b, c, a), b == 0.0 || c == 0.0),
            FloatOp::SquareRoot => (a.sqrt(), true),
            _ => (0.0, false),
        };
        let is_normal = result.abs() > <$float>::MIN_POSITIVE && result.is_finite();
        (is_normal || result == 0.0 && is_exact_if_zero).then_some(u64::from(result.to_bits()))
    }};
}

impl FloatKind {
    pub const fn new(op: FloatOp, format: FloatFormat) -> FloatKind {
        FloatKind { op, format, standard: false }
    }

    /// How many low bits of the result can be set.
    pub fn result_bits(self) -> u8 {
        match self.op {
            FloatOp::Convert { to, .. } => to.bits() as u8,
            FloatOp::ToInt { bits, .. } => bits,
            _ => self.format.bits() as u8,
        }
    }

    #[inline(always)]
    pub fn apply(self, env: &mut FloatEnv, args: [u64; 3]) -> u64 {
        self.on_host(*env, args).unwrap_or_else(|| self.in_software(env, args))
    }

    /// The result, where the host can give it and no flag changes.
    #[inline(always)]
    pub fn on_host(self, env: FloatEnv, args: [u64; 3]) -> Option<u64> {
        if self.standard || env.control & (FloatEnv::ROUNDING | FloatEnv::FLUSH) != 0 {
            return None;
        }
        let double = |index: usize| f64::from_bits(args[index]);
        match (self.op, self.format) {
            (FloatOp::CompareFlags { .. }, FloatFormat::Double) => {
                double(0).partial_cmp(&double(1)).map(|order| flags(Some(order)))
            }
            _ if env.status & FloatEnv::INEXACT == 0 => None,
            (FloatOp::FromInt { bits, signed: true, scale: 0, rounding: None }, FloatFormat::Double) => {
                Some((sign_extend(args[0], bits.into()) as f64).to_bits())
            }
            (_, FloatFormat::Single) => on_host!(f32, self.op, args),
            (_, FloatFormat::Double) => on_host!(f64, self.op, args),
            _ => None,
        }
    }

    #[inline(never)]
    fn in_software(self, env: &mut FloatEnv, args: [u64; 3]) -> u64 {
        let mut local = *env;
        if self.standard {
            local.control = env.control & !FloatEnv::ROUNDING | FloatEnv::FLUSH | FloatEnv::DEFAULT_NAN;
        }
        let result = local.compute(self.op, self.format, args);
        env.status = local.status;
        result
    }
}

#[inline(always)]
fn flags(order: Option<Ordering>) -> u64 {
    match order {
        Some(Ordering::Less) => 0b1000,
        Some(Ordering::Equal) => 0b0110,
        Some(Ordering::Greater) => 0b0010,
        None => 0b0011,
    }
}

impl FloatEnv {
    /// Whether the host's result will do if it is a normal number: no control is set, and inexact has been raised.
    pub fn is_plain(self) -> bool {
        self.control & (FloatEnv::ROUNDING | FloatEnv::FLUSH) == 0 && self.status & FloatEnv::INEXACT != 0
    }

    fn compute(&mut self, op: FloatOp, format: FloatFormat, [a, b, c]: [u64; 3]) -> u64 {
        let current = self.rounding();
        match op {
            FloatOp::MulAdd => {
                let operands = [a, b, c].map(|bits| self.unpack(format, bits));
                self.mul_add(format, operands)
            }
            FloatOp::MulAddHalves => {
                let [b, c] = [b, c].map(|bits| self.unpack(FloatFormat::Half, bits));
                let a = self.unpack(format, a);
                self.mul_add(format, [a, b, c])
            }
            FloatOp::DotHalves => {
                let halves @ [a0, a1, b0, b1] =
                    [a, a >> 16, b, b >> 16].map(|bits| self.unpack(FloatFormat::Half, bits));
                self.pick_nan(format, &halves).unwrap_or_else(|| match a0.times(b0).zip(a1.times(b1)) {
                    Some((first, second)) => self.sum(format, first, second, 0),
                    None => self.invalid(format),
                })
            }
            FloatOp::Scale => {
                // No number is still in range after a longer step.
                let (a, power) = (self.unpack(format, a), sign_extend(b, format.bits()).clamp(-4096, 4096));
                let scaled = Number { exponent: a.exponent + power as i32, ..a };
                self.pick_nan(format, &[a]).unwrap_or_else(|| self.round(format, scaled))
            }
            FloatOp::MinMagnitude | FloatOp::MaxMagnitude => {
                let mut exact = FloatEnv { control: self.control & Self::DEFAULT_NAN, ..*self };
                let operands = [a, b].map(|bits| exact.unpack(format, bits));
                let nan = exact.pick_nan(format, &operands);
                self.status = exact.status;
                let [a, b] = [a, b].map(|bits| bits & (format.sign_bit() - 1));
                nan.unwrap_or(if op == FloatOp::MinMagnitude { a.min(b) } else { a.max(b) })
            }
            FloatOp::BrainDot => brain_dot(a, b, c),
            FloatOp::Convert { to, rounding } => self.convert(format, to, a, rounding.unwrap_or(current)),
            FloatOp::FromInt { bits, signed, scale, rounding } => {
                let bits = u32::from(bits);
                let value: i128 = if signed { sign_extend(a, bits).into() } else { (a & mask(bits)).into() };
                let number = Number::new(value < 0, value.unsigned_abs(), -i32::from(scale));
                self.round_with(format, number, rounding.unwrap_or(current), format.infinity())
            }
            FloatOp::ToInt { bits, signed, scale, rounding } => {
                let mut a = self.unpack(format, a);
                a.exponent += i32::from(scale);
                self.integer(a, rounding.unwrap_or(current), bits.into(), signed)
            }
            FloatOp::ToIntModular => self.modular_integer(format, a),
            FloatOp::UnsignedReciprocalEstimate => unsigned_reciprocal(a),
            FloatOp::UnsignedReciprocalRootEstimate => unsigned_reciprocal_root(a),
            FloatOp::RoundWithin { rounding, bits } => {
                self.round_within(format, a, rounding.unwrap_or(current), bits.into())
            }
            FloatOp::CompareFlags { signal } => flags(self.order(format, a, b, signal)),
            FloatOp::Compare(relation) => {
                let holds =
                    self.order(format, a, b, relation != Relation::Equal).is_some_and(match relation {
                        Relation::Equal => Ordering::is_eq,
                        Relation::Greater => Ordering::is_gt,
                        Relation::GreaterOrEqual => Ordering::is_ge,
                    });
                u64::from(holds) * mask(format.bits())
            }
            _ => self.arithmetic(op, format, a, b),
        }
    }

    /// The operations that give a NaN for a NaN. Those on one operand are given zero as the second.
    fn arithmetic(&mut self, op: FloatOp, format: FloatFormat, a_bits: u64, b_bits: u64) -> u64 {
        let (mut a, mut b) = (self.unpack(format, a_bits), self.unpack(format, b_bits));
        match op {
            FloatOp::MinNumber | FloatOp::MaxNumber if a.class == Class::Quiet && !b.is_nan() => a = b,
            FloatOp::MinNumber | FloatOp::MaxNumber if b.class == Class::Quiet && !a.is_nan() => b = a,
            FloatOp::ReciprocalStep { .. } | FloatOp::ReciprocalRootStep { .. } => a.negative = !a.negative,
            _ => {}
        }
        if let Some(nan) = self.pick_nan(format, &[a, b]) {
            return nan;
        }
        match op {
            FloatOp::Add => self.sum(format, a, b, 0),
            FloatOp::Sub => self.sum(format, a, Number { negative: !b.negative, ..b }, 0),
            FloatOp::Mul | FloatOp::MulExtended => match a.times(b) {
                Some(product) => self.round(format, product),
                None if op == FloatOp::Mul => self.invalid(format),
                None => self.round(format, Number::new(a.negative != b.negative, 2, 0)),
            },
            FloatOp::Div => self.quotient(format, a, b),
            FloatOp::SquareRoot => self.square_root(format, a),
            FloatOp::Min | FloatOp::Max | FloatOp::MinNumber | FloatOp::MaxNumber => {
                let a_is_less = a.compare(b).then(b.negative.cmp(&a.negative)).is_lt();
                let wants_less = matches!(op, FloatOp::Min | FloatOp::MinNumber);
                self.round(format, if a_is_less == wants_less { a } else { b })
            }
            FloatOp::Round { rounding, exact } => {
                let (whole, inexact) = Self::whole(a, rounding.unwrap_or(self.rounding()));
                self.status |= u64::from(exact && inexact) * Self::INEXACT;
                self.round(format, whole)
            }
            FloatOp::ReciprocalEstimate => self.reciprocal_estimate(format, a),
            FloatOp::ReciprocalRootEstimate => self.reciprocal_root_estimate(format, a),
            FloatOp::ReciprocalStep { fused } => self.newton_step(format, a.times(b), fused, 2, 0),
            FloatOp::ReciprocalRootStep { fused } => self.newton_step(format, a.times(b), fused, 3, -1),
            _ => {
                let largest = format.infinity() - (1 << format.fraction_bits());
                format.signed(a.negative, largest.min(!a_bits & format.infinity()))
            }
        }
    }

    fn newton_step(
        &mut self,
        format: FloatFormat,
        product: Option<Number>,
        fused: bool,
        from: u128,
        scale: i32,
    ) -> u64 {
        let mut product = product.unwrap_or(Number::new(false, 0, 0));
        if !fused {
            let rounded = self.round(format, product);
            product = self.unpack(format, rounded);
        }
        self.sum(format, Number::new(false, from, 0), product, scale)
    }

    fn mul_add(&mut self, format: FloatFormat, [a, b, c]: [Number; 3]) -> u64 {
        let product = if b.is_nan() || c.is_nan() { Some(b) } else { b.times(c) };
        match product {
            None if a.class != Class::Signalling => self.invalid(format),
            _ => self
                .pick_nan(format, &[a, b, c])
                .unwrap_or_else(|| self.sum(format, a, product.unwrap_or(a), 0)),
        }
    }

    fn order(&mut self, format: FloatFormat, a: u64, b: u64, signal: bool) -> Option<Ordering> {
        let (a, b) = (self.unpack(format, a), self.unpack(format, b));
        if self.pick_nan(format, &[a, b]).is_some() {
            self.status |= u64::from(signal) * Self::INVALID;
            return None;
        }
        Some(a.compare(b))
    }

    fn round_within(&mut self, format: FloatFormat, a: u64, rounding: Rounding, bits: u32) -> u64 {
        let a = self.unpack(format, a);
        let mut trial = FloatEnv { status: 0, ..*self };
        trial.integer(a, rounding, bits, true);
        self.status |= trial.status;
        let lowest = Number::new(true, 1, bits as i32 - 1);
        self.round(
            format,
            if trial.status & Self::INVALID != 0 { lowest } else { Self::whole(a, rounding).0 },
        )
    }

    fn modular_integer(&mut self, format: FloatFormat, bits: u64) -> u64 {
        let mut trial = FloatEnv { status: 0, ..*self };
        let a = trial.unpack(format, bits);
        trial.integer(a, Rounding::Zero, 32, true);
        self.status |= trial.status;
        let (whole, _) = Self::whole(a, Rounding::Zero);
        let low = match whole.class {
            Class::Finite => (whole.magnitude as u32).unbounded_shl(whole.exponent as u32),
            _ => 0,
        };
        let exact = trial.status == 0 && bits != format.sign_bit();
        u64::from(if a.negative { low.wrapping_neg() } else { low }) | u64::from(exact) << 32
    }
}

fn brain_dot(sum: u64, b: u64, c: u64) -> u64 {
    // Rounding to odd is rounding towards zero, then setting the lowest bit if anything was lost.
    let step = |op, x, y| {
        let mut env =
            FloatEnv { control: FloatEnv::ROUNDING | FloatEnv::FLUSH | FloatEnv::DEFAULT_NAN, status: 0 };
        let result = env.arithmetic(op, FloatFormat::Single, x, y);
        let lost = u64::from(env.status & FloatEnv::INEXACT != 0);
        if env.status & FloatEnv::OVERFLOW != 0 { result + 1 } else { result | lost }
    };
    let low = step(FloatOp::Mul, (b & 0xffff) << 16, (c & 0xffff) << 16);
    let high = step(FloatOp::Mul, b & 0xffff_0000, c & 0xffff_0000);
    step(FloatOp::Add, sum, step(FloatOp::Add, low, high))
}
