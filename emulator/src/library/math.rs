//! `<math.h>`, computed by the host. A last digit may differ from another C library's.

use super::Function;
use super::Returned::{Double, Float, Wide, Word};

/// Lists each function for `double`, and for `float` under its name with `f` after it.
macro_rules! functions {
    ($($name:literal |$($argument:ident),*| $value:expr;)* @ $($other:expr,)*) => {
        &[$(
            ($name, |c| { $(let $argument = c.double()?;)* Ok(Double($value)) }),
            (concat!($name, "f"), |c| { $(let $argument = c.float()?;)* Ok(Float($value)) }),
        )* $($other),*]
    };
}

pub(super) const FUNCTIONS: &[Function] = functions! {
    "sqrt" |x| x.sqrt();
    "cbrt" |x| x.cbrt();
    "fabs" |x| x.abs();
    "floor" |x| x.floor();
    "ceil" |x| x.ceil();
    "trunc" |x| x.trunc();
    "round" |x| x.round();
    "rint" |x| x.round_ties_even();
    "nearbyint" |x| x.round_ties_even();
    "exp" |x| x.exp();
    "exp2" |x| x.exp2();
    "expm1" |x| x.exp_m1();
    "log" |x| x.ln();
    "log2" |x| x.log2();
    "log10" |x| x.log10();
    "log1p" |x| x.ln_1p();
    "sin" |x| x.sin();
    "cos" |x| x.cos();
    "tan" |x| x.tan();
    "asin" |x| x.asin();
    "acos" |x| x.acos();
    "atan" |x| x.atan();
    "sinh" |x| x.sinh();
    "cosh" |x| x.cosh();
    "tanh" |x| x.tanh();
    "asinh" |x| x.asinh();
    "acosh" |x| x.acosh();
    "atanh" |x| x.atanh();
    "pow" |x, y| x.powf(y);
    "atan2" |y, x| y.atan2(x);
    "hypot" |x, y| x.hypot(y);
    "fmod" |x, y| x % y;
    "fmin" |x, y| x.min(y);
    "fmax" |x, y| x.max(y);
    "fdim" |x, y| if x <= y { 0.0 } else { x - y };
    "copysign" |x, y| x.copysign(y);
    "fma" |x, y, z| x.mul_add(y, z);
    @
    ("lround", |c| Ok(Word(c.double()?.round() as i64 as u64))),
    ("lrint", |c| Ok(Word(c.double()?.round_ties_even() as i64 as u64))),
    ("llround", |c| Ok(Wide(c.double()?.round() as i64 as u64))),
    ("ldexp scalbn", |c| Ok(Double(scale(c.double()?, c.int()?)))),
    ("lroundf", |c| Ok(Word(c.float()?.round() as i64 as u64))),
    ("lrintf", |c| Ok(Word(c.float()?.round_ties_even() as i64 as u64))),
    ("llrint", |c| Ok(Wide(c.double()?.round_ties_even() as i64 as u64))),
    ("ldexpf scalbnf", |c| Ok(Float(scale(c.float()?.into(), c.int()?) as f32))),
    ("exp10 __exp10", |c| Ok(Double(10f64.powf(c.double()?)))),
    ("sincosf", |c| {
        let (x, [sine, cosine]) = (c.float()?, c.words()?);
        c.memory().store(sine, 4, x.sin().to_bits().into())?;
        c.memory().store(cosine, 4, x.cos().to_bits().into())?;
        Ok(super::Returned::Nothing)
    }),
    // Apple's, which gives both in registers.
    ("__sincos_stret", |c| {
        let x = c.double()?;
        c.kernel.cpu[addend_isa::lift::slots::vector(1)[0]] = x.cos().to_bits();
        Ok(Double(x.sin()))
    }),
    ("frexp", |c| {
        let (x, pointer) = (c.double()?, c.word()?);
        let exponent = if x == 0.0 || !x.is_finite() { 0 } else { power(x) + 1 };
        c.memory().store(pointer, 4, exponent as u64)?;
        Ok(Double(scale(x, -exponent)))
    }),
    ("modf", |c| {
        let (x, pointer) = (c.double()?, c.word()?);
        c.memory().store(pointer, 8, x.trunc().to_bits())?;
        Ok(Double(if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x)))
    }),
    ("sincos", |c| {
        let (x, [sine, cosine]) = (c.double()?, c.words()?);
        c.memory().store(sine, 8, x.sin().to_bits())?;
        c.memory().store(cosine, 8, x.cos().to_bits())?;
        Ok(super::Returned::Nothing)
    }),
};

/// The power of two of a finite number's highest set bit.
fn power(x: f64) -> i32 {
    let bits = x.abs().to_bits();
    if x.is_normal() { (bits >> 52) as i32 - 1023 } else { -1011 - bits.leading_zeros() as i32 }
}

/// `x * 2^exponent`. The small step goes first, so that only the last one can round.
pub(super) fn scale(x: f64, exponent: i32) -> f64 {
    let exponent = exponent.clamp(-2700, 2700);
    let two_to = |power: i32| f64::from_bits(((power + 1023) as u64) << 52);
    (0..(exponent / 900).abs()).fold(x * two_to(exponent % 900), |x, _| x * two_to(900 * exponent.signum()))
}
