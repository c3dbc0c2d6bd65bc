//! Arithmetic that the processor lacks: integers and floating point wider than 64 bits, and the C library's
//! functions. For those, a last digit may differ from the guest's own library.

use std::cmp::Ordering;

use addend_ir::{DataLayout, Detail, FloatKind, Instruction, Predicate, Type, TypeKind};
use addend_isa::uop::Rounding;
use num_bigint::{BigInt, BigUint};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::float::{rounding, truths};
use super::poison::Stop;

/// One lane of an operand.
pub(super) struct Number {
    ty: Type,
    width: u64,
    pub bits: BigUint,
}

impl Number {
    pub fn new(layout: &DataLayout, ty: Type, bits: BigUint) -> Number {
        let width = layout.bits(ty);
        Number { ty, width, bits: wrap(bits.into(), width) }
    }

    fn int(&self, signed: bool) -> BigInt {
        let is_negative = signed && self.bits.bit(self.width - 1);
        BigInt::from(self.bits.clone()) - (BigInt::from(u8::from(is_negative)) << self.width)
    }

    fn small(&self) -> i32 {
        i32::try_from(self.int(true).clamp(i32::MIN.into(), i32::MAX.into())).unwrap_or(0)
    }

    fn float<F: Float>(&self) -> F {
        F::from_bits(u128::try_from(&self.bits).unwrap_or(0))
    }
}

fn wrap(value: BigInt, width: u64) -> BigUint {
    (value & ((BigInt::from(1) << width) - 1u8)).into_parts().1
}

fn saturate(value: BigInt, width: u64, signed: bool) -> BigInt {
    let limit = BigInt::from(1) << (width - u64::from(signed));
    value.clamp(if signed { -limit.clone() } else { BigInt::ZERO }, limit - 1)
}

/// Whether an intrinsic has no micro-operations at any width.
pub(super) fn is_only_here(name: &str) -> bool {
    let others = ["powi", "ldexp", "frexp", "modf", "sincos", "is.fpclass", "sshl.sat", "ushl.sat"];
    library(name, &[0.0; 2]).is_some() || others.contains(&name) || name.contains(".fix")
}

/// The members of the result for one lane, with any bits above their widths. `None` if it is not supported.
pub(super) fn evaluate(
    it: &Instruction,
    name: &str,
    arguments: &[&Number],
    result: Type,
) -> Option<Result<Vec<BigUint>, Stop>> {
    macro_rules! in_format {
        ($ty:expr, $function:ident($($argument:expr),*)) => {
            match $ty.kind() {
                TypeKind::Float(FloatKind::Half) => $function::<Half>($($argument),*),
                TypeKind::Float(FloatKind::Brain) => $function::<BFloat>($($argument),*),
                TypeKind::Float(FloatKind::Single) => $function::<Single>($($argument),*),
                TypeKind::Float(FloatKind::Double) => $function::<Double>($($argument),*),
                TypeKind::Float(FloatKind::X87) => $function::<X87DoubleExtended>($($argument),*),
                TypeKind::Float(FloatKind::Quad) => $function::<Quad>($($argument),*),
                _ => None,
            }
        };
    }
    let first = *arguments.first()?;
    let predicate = if let Detail::Predicate(predicate) = it.detail { Some(predicate) } else { None };
    let width = result.primitive_bits().unwrap_or(first.width);
    let values = match name {
        "sitofp" | "uitofp" => in_format!(result, from_int(first.int(name == "sitofp")))?,
        "fptrunc" | "fpext" => in_format!(result, narrow(in_format!(first.ty, widen(first))?))?,
        _ if first.ty.is_float() => in_format!(first.ty, float(name, arguments, predicate, width))?,
        _ => match integer(name, arguments, predicate)? {
            Ok(values) => values,
            Err(stop) => return Some(Err(stop)),
        },
    };
    Some(Ok(values.into_iter().map(|value| wrap(value, width.max(64))).collect()))
}

fn integer(
    name: &str,
    arguments: &[&Number],
    predicate: Option<Predicate>,
) -> Option<Result<Vec<BigInt>, Stop>> {
    let signed = predicate.map_or(name, |it| it.name()).starts_with('s') || matches!(name, "ashr" | "abs");
    let (first, width) = (arguments[0], arguments[0].width);
    let (a, b) = (first.int(signed), arguments.get(1).map_or(BigInt::ZERO, |second| second.int(signed)));
    let amount = |index: usize| {
        arguments.get(index).map_or(0, |it| u64::try_from(&it.bits).unwrap_or(u64::MAX).min(width))
    };
    let operation = name.split('.').next()?;
    if matches!(operation, "udiv" | "sdiv" | "urem" | "srem") {
        if b == BigInt::ZERO {
            return Some(Err(Stop::DivisionByZero));
        } else if operation == name && saturate(&a / &b, width, signed) != &a / &b {
            return Some(Err(Stop::DivisionOverflow));
        }
    }
    let exact = match operation {
        "add" | "sadd" | "uadd" => a + b,
        "sub" | "ssub" | "usub" => a - b,
        "mul" | "smul" | "umul" => (a * b) >> amount(2),
        // A fixed-point quotient rounds down.
        "sdiv" if operation != name => {
            let scaled = a << amount(2);
            let is_above = (&scaled % &b).sign() == -b.sign();
            scaled / b - u8::from(is_above)
        }
        "udiv" | "sdiv" => (a << amount(2)) / b,
        "urem" | "srem" => a % b,
        "shl" | "sshl" | "ushl" => a << amount(1),
        "lshr" | "ashr" => a >> amount(1),
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "smax" | "umax" => a.max(b),
        "smin" | "umin" => a.min(b),
        "scmp" | "ucmp" => (a.cmp(&b) as i8).into(),
        "abs" => a.into_parts().1.into(),
        "ctpop" => first.bits.count_ones().into(),
        "ctlz" => (width - first.bits.bits()).into(),
        "cttz" => first.bits.trailing_zeros().unwrap_or(width).into(),
        "bitreverse" | "bswap" => {
            let unit = if name == "bswap" { 8 } else { 1 };
            (0..width).step_by(unit).fold(BigInt::ZERO, |reversed, low| {
                reversed << unit | (&a >> low) & BigInt::from((1 << unit) - 1)
            })
        }
        "fshl" | "fshr" => {
            let amount = u64::try_from(&arguments.get(2)?.bits % width).ok()?;
            (a << width | b) >> if name == "fshl" { width - amount } else { amount }
        }
        "icmp" => {
            let order = a.cmp(&b);
            BigInt::from(u8::from(match &predicate?.name()[predicate?.name().len() - 2..] {
                "eq" => order.is_eq(),
                "ne" => order.is_ne(),
                "lt" => order.is_lt(),
                "le" => order.is_le(),
                "gt" => order.is_gt(),
                _ => order.is_ge(),
            }))
        }
        _ => return None,
    };
    let nearest = saturate(exact.clone(), width, signed);
    let overflows = BigInt::from(u8::from(nearest != exact));
    Some(Ok(vec![if name.ends_with(".sat") { nearest } else { exact }, overflows]))
}

fn bits<F: Float>(value: F) -> Option<Vec<BigInt>> {
    Some(vec![value.to_bits().into()])
}

/// Every format that is supported fits in `fp128` exactly.
fn widen<F: FloatConvert<Quad>>(number: &Number) -> Option<Quad> {
    Some(number.float::<F>().convert(&mut false).value)
}

fn narrow<F: Float>(value: Quad) -> Option<Vec<BigInt>>
where
    Quad: FloatConvert<F>,
{
    bits::<F>(value.convert(&mut false).value)
}

fn from_int<F: Float>(value: BigInt) -> Option<Vec<BigInt>> {
    // What does not fit in 128 bits can only affect the rounding, so one sticky bit stands for it.
    let (magnitude, dropped) = (value.magnitude(), value.bits().saturating_sub(128));
    let sticky = magnitude.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let rounded = F::from_u128(u128::try_from(magnitude >> dropped).ok()? | u128::from(sticky))
        .value
        .scalbn(dropped as i32);
    bits(if value < BigInt::ZERO { -rounded } else { rounded })
}

fn float<F>(
    name: &str,
    arguments: &[&Number],
    predicate: Option<Predicate>,
    width: u64,
) -> Option<Vec<BigInt>>
where
    F: FloatConvert<Double>,
    Double: FloatConvert<F>,
{
    let argument = |index: usize| {
        arguments.get(index).filter(|it| it.ty.is_float()).map_or(F::ZERO, |it| it.float::<F>())
    };
    let (a, b) = (argument(0), argument(1));
    let double = |value: F| f64::from_bits(value.convert(&mut false).value.to_bits() as u64);
    let from_double =
        |value: f64| -> F { Double::from_bits(value.to_bits().into()).convert(&mut false).value };
    let round = |rounding| match rounding {
        Some(Rounding::Down) => Round::TowardNegative,
        Some(Rounding::Up) => Round::TowardPositive,
        Some(Rounding::Zero) => Round::TowardZero,
        Some(Rounding::NearestAway) => Round::NearestTiesToAway,
        _ => Round::NearestTiesToEven,
    };
    let to_int = |rounding, signed| {
        let whole = a.round_to_integral(round(rounding)).value;
        let dropped = if whole.is_finite_non_zero() { (whole.ilogb() - 120).max(0) } else { 0 };
        let value = BigInt::from(whole.scalbn(-dropped).to_i128(128).value)
            << if a.is_infinite() { width as i32 } else { dropped };
        Some(vec![saturate(value, width, signed)])
    };
    let pair = |first: F, second: BigInt| Some(vec![first.to_bits().into(), second]);
    bits(match name {
        "fadd" => (a + b).value,
        "fsub" => (a - b).value,
        "fmul" => (a * b).value,
        "fdiv" => (a / b).value,
        "frem" => a.c_fmod(b).value,
        "fneg" => -a,
        "fabs" => a.abs(),
        "canonicalize" => (a * F::from_u128(1).value).value,
        "copysign" => a.copy_sign(b),
        "fma" => a.mul_add(b, argument(2)).value,
        "fmuladd" => ((a * b).value + argument(2)).value,
        "minnum" | "minimumnum" | "fmin" => a.min(b),
        "maxnum" | "maximumnum" | "fmax" => a.max(b),
        "minimum" | "fminimum" => a.minimum(b),
        "maximum" | "fmaximum" => a.maximum(b),
        "sqrt" => square_root(a),
        "ldexp" => a.scalbn(arguments.get(1)?.small()),
        "powi" => power(a, arguments.get(1)?.small()),
        "fcmp" => {
            let outcome = a.partial_cmp(&b).map_or(3, |order: Ordering| (order as i8 + 1) as usize);
            return Some(vec![u8::from(truths(predicate?)[outcome]).into()]);
        }
        "fptosi" | "fptoui" | "fptosi.sat" | "fptoui.sat" => {
            return to_int(Some(Rounding::Zero), name.starts_with("fptosi"));
        }
        "lround" | "llround" | "lrint" | "llrint" => return to_int(rounding(name)?, true),
        "is.fpclass" => return Some(vec![u8::from(arguments.get(1)?.bits.bit(class(a))).into()]),
        "frexp" => {
            let mut exponent = 0;
            let fraction = a.frexp(&mut exponent);
            return pair(fraction, if a.is_finite() { exponent } else { 0 }.into());
        }
        "modf" => {
            let whole = a.round_to_integral(Round::TowardZero).value;
            return pair(
                if a.is_infinite() { F::ZERO } else { (a - whole).value }.copy_sign(a),
                whole.to_bits().into(),
            );
        }
        _ if let Some(rounding) = rounding(name) => a.round_to_integral(round(rounding)).value,
        // The host has these for `double` and no wider.
        _ if F::BITS > 64 => return None,
        "sincos" => return pair(from_double(double(a).sin()), from_double(double(a).cos()).to_bits().into()),
        _ => from_double(library(name, &[double(a), double(b)])?),
    })
}

fn library(name: &str, &[x, y]: &[f64; 2]) -> Option<f64> {
    Some(match name {
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "acos" => x.acos(),
        "atan" => x.atan(),
        "atan2" => x.atan2(y),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "exp10" => 10f64.powf(x),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "pow" => x.powf(y),
        _ => return None,
    })
}

/// By repeated squaring, as a compiler's library does it.
fn power<F: Float>(mut base: F, exponent: i32) -> F {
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

/// Rounds correctly, by an integer root with a sticky bit.
fn square_root<F: Float>(value: F) -> F {
    if value.is_negative() && !value.is_zero() {
        return F::NAN;
    } else if !value.is_finite_non_zero() {
        return value;
    }
    let exponent = (value.ilogb() - 120).div_euclid(2);
    let square = BigUint::from(value.scalbn(-2 * exponent).to_u128(128).value) << 120u32;
    let root = square.sqrt();
    let sticky = &root * &root != square;
    F::from_u128(u128::try_from(root).unwrap_or(0) | u128::from(sticky)).value.scalbn(exponent - 60)
}

/// The bit of a number's class in the mask of `llvm.is.fpclass`.
fn class<F: Float>(value: F) -> u64 {
    let size = match () {
        _ if value.is_nan() => return u64::from(!value.is_signaling()),
        _ if value.is_zero() => 0,
        _ if value.is_denormal() => 1,
        _ if value.is_finite() => 2,
        _ => 3,
    };
    if value.is_negative() { 5 - size } else { 6 + size }
}
