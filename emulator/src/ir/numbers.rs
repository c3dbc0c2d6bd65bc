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
use crate::floats::{self, in_double, in_quad};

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
    in_double(name, 0.0, 0.0).is_some() || others.contains(&name) || name.contains(".fix")
}

/// The members of the result for one lane, with any bits above their widths. `None` if it is not supported.
pub(super) fn evaluate(
    it: &Instruction,
    name: &str,
    arguments: &[&Number],
    result: Type,
    current: Round,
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
        "sitofp" | "uitofp" => in_format!(result, from_int(first.int(name == "sitofp"), current))?,
        "fptrunc" | "fpext" => in_format!(result, narrow(in_format!(first.ty, widen(first))?, current))?,
        _ if first.ty.is_float() => in_format!(first.ty, float(name, arguments, predicate, width, current))?,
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

fn narrow<F: Float>(value: Quad, round: Round) -> Option<Vec<BigInt>>
where
    Quad: FloatConvert<F>,
{
    bits::<F>(value.convert_r(round, &mut false).value)
}

fn from_int<F: Float>(value: BigInt, round: Round) -> Option<Vec<BigInt>> {
    bits(floats::join::<F>(value < BigInt::ZERO, value.magnitude(), 0, round))
}

fn float<F>(
    name: &str,
    arguments: &[&Number],
    predicate: Option<Predicate>,
    width: u64,
    current: Round,
) -> Option<Vec<BigInt>>
where
    F: FloatConvert<Double> + FloatConvert<Quad>,
    Double: FloatConvert<F>,
    Quad: FloatConvert<F>,
{
    let argument = |index: usize| {
        arguments.get(index).filter(|it| it.ty.is_float()).map_or(F::ZERO, |it| it.float::<F>())
    };
    let (a, b) = (argument(0), argument(1));
    let elementary = |name| -> Option<F> {
        if F::BITS > 64 {
            let [x, y] = [a, b].map(|value| value.convert(&mut false).value);
            return Some(in_quad(name, x, y, current)?.convert_r(current, &mut false).value);
        }
        let [x, y]: [Double; 2] = [a, b].map(|value| value.convert(&mut false).value);
        let [x, y] = [x, y].map(|value| f64::from_bits(value.to_bits() as u64));
        Some(Double::from_bits(in_double(name, x, y)?.to_bits().into()).convert(&mut false).value)
    };
    let round = |rounding: Option<Rounding>| rounding.map_or(current, floats::round);
    let to_int = |rounding, signed| {
        let whole = a.round_to_integral(round(rounding)).value;
        let dropped = if whole.is_finite_non_zero() { (whole.ilogb() - 120).max(0) } else { 0 };
        let value = BigInt::from(whole.scalbn(-dropped).to_i128(128).value)
            << if a.is_infinite() { width as i32 } else { dropped };
        Some(vec![saturate(value, width, signed)])
    };
    let pair = |first: F, second: BigInt| Some(vec![first.to_bits().into(), second]);
    bits(match name {
        "fadd" => a.add_r(b, current).value,
        "fsub" => a.sub_r(b, current).value,
        "fmul" => a.mul_r(b, current).value,
        "fdiv" => a.div_r(b, current).value,
        "frem" => a.c_fmod(b).value,
        "fneg" => -a,
        "fabs" => a.abs(),
        "canonicalize" => (a * F::from_u128(1).value).value,
        "copysign" => a.copy_sign(b),
        "fma" => a.mul_add_r(b, argument(2), current).value,
        "fmuladd" => a.mul_r(b, current).value.add_r(argument(2), current).value,
        "minnum" | "minimumnum" | "fmin" => a.min(b),
        "maxnum" | "maximumnum" | "fmax" => a.max(b),
        "minimum" | "fminimum" => a.minimum(b),
        "maximum" | "fmaximum" => a.maximum(b),
        "sqrt" => floats::square_root(a, current),
        "ldexp" => a.scalbn(arguments.get(1)?.small()),
        "powi" => floats::power(a, arguments.get(1)?.small()),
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
            let (fraction, exponent) = floats::fraction_and_exponent(a);
            return pair(fraction, exponent.into());
        }
        "modf" => {
            let [fraction, whole] = floats::fraction_and_whole(a);
            return pair(fraction, whole.to_bits().into());
        }
        _ if let Some(rounding) = rounding(name) => a.round_to_integral(round(rounding)).value,
        "sincos" => return pair(elementary("sin")?, elementary("cos")?.to_bits().into()),
        _ => elementary(name)?,
    })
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
