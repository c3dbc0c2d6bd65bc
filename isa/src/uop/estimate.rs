//! Arm's eight-bit estimates of a reciprocal and of a reciprocal square root.
//!
//! The architecture defines them to the bit, so they are computed its way and not to best accuracy.

use super::softfloat::{Class, FloatEnv, FloatFormat, Number};

/// For 256..512, standing for 0.5 to 1, gives 256..512, standing for 1 to 2.
fn reciprocal(scaled: u64) -> u64 {
    ((1 << 19) / (scaled * 2 + 1)).div_ceil(2)
}

/// For 128..512, standing for 0.25 to 1, gives 256..512, standing for 1 to 2.
fn reciprocal_root(scaled: u64) -> u64 {
    let middle = if scaled < 256 { scaled * 2 + 1 } else { (scaled | 1) * 2 };
    (((1 << 28) - 1) / middle).isqrt().div_ceil(2)
}

pub(super) fn unsigned_reciprocal(value: u64) -> u64 {
    if value >> 31 == 0 { u32::MAX.into() } else { reciprocal(value >> 23) << 23 }
}

pub(super) fn unsigned_reciprocal_root(value: u64) -> u64 {
    if value >> 30 == 0 { u32::MAX.into() } else { reciprocal_root(value >> 23) << 23 }
}

/// The top nine bits of a finite number's magnitude.
fn leading_bits(a: Number) -> u64 {
    (a.normalized(63).magnitude >> 55) as u64
}

impl FloatEnv {
    fn reciprocal_of_extreme(&mut self, format: FloatFormat, a: Number) -> u64 {
        self.quotient(format, Number::new(false, 1, 0), a)
    }

    pub(super) fn reciprocal_estimate(&mut self, format: FloatFormat, a: Number) -> u64 {
        if a.class != Class::Finite {
            return self.reciprocal_of_extreme(format, a);
        }
        if a.power() < -format.bias() - 1 {
            return self.overflow(format, a.negative, self.rounding());
        }
        self.round(format, Number::new(a.negative, reciprocal(leading_bits(a)).into(), -a.power() - 9))
    }

    pub(super) fn reciprocal_root_estimate(&mut self, format: FloatFormat, a: Number) -> u64 {
        if a.negative && a.class != Class::Zero {
            return self.invalid(format);
        }
        if a.class != Class::Finite {
            return self.reciprocal_of_extreme(format, a);
        }
        let estimate = reciprocal_root(leading_bits(a) >> (!a.power() & 1));
        self.round(format, Number::new(false, estimate.into(), -(a.power() >> 1) - 9))
    }
}
