//! Floating point on single values.

use crate::lift::Lifter;
use crate::lift::simd::{Simd, ZEROS, conversion, low};
use crate::lift::slots::vector;
use crate::uop::{FloatFormat, FloatKind, FloatOp, Shape, Value};

fn format_of(field: u8) -> FloatFormat {
    [FloatFormat::Single, FloatFormat::Double, FloatFormat::Brain, FloatFormat::Half][usize::from(field & 3)]
}

fn format(l: &Lifter) -> FloatFormat {
    format_of(l.small("ftype"))
}

fn scalar<'l>(l: &'l mut Lifter) -> Simd<'l> {
    let shape = Shape { bits: format(l).bits() as u8, lanes: 1 };
    Simd::new(&mut l.b, shape)
}

pub(super) fn move_general(l: &mut Lifter) -> Option<()> {
    if l.mnemonic == "fjcvtzs" {
        let result = l.b.float(FloatKind::new(FloatOp::ToIntModular, FloatFormat::Double), &[l.v("Rn")[0]]);
        let exact = l.b.shr(64, result, 32);
        let (flags, value) = (l.b.shl(64, exact, 2), l.b.and(64, result, 0xffff_ffff));
        return l.set_flags(flags).and(l.set_x("Rd", value));
    }
    let half = usize::from(l.flag("rmode"));
    let bits = if half == 1 { 64 } else { format(l).bits() as u8 };
    let value = l.b.truncate(bits, if l.flag("to_float") { l.x("Rn") } else { l.v("Rn")[half] });
    match (l.flag("to_float"), half) {
        (false, _) => l.set_x("Rd", value),
        (true, 0) => l.set_v("Rd", low(value)),
        (true, _) => {
            l.b.set(vector(l.number("Rd"))[1], value);
            Some(())
        }
    }
}

pub(super) fn immediate(l: &mut Lifter) -> Option<()> {
    l.set_v("Rd", low(format(l).expand_immediate(l.field("imm8")).into()))
}

pub(super) fn one_source(l: &mut Lifter) -> Option<()> {
    let (name, n, to) = (l.mnemonic, l.v("Rn"), format_of(l.small("opcode")));
    let result = match name {
        "fcvt" => scalar(l).convert(to, None, n),
        "bfcvt" => Simd::new(&mut l.b, Shape { bits: 32, lanes: 1 }).convert(to, None, n),
        _ => scalar(l).float_unary(name, 0, n)?,
    };
    l.set_v("Rd", result)
}

pub(super) fn arithmetic(l: &mut Lifter) -> Option<()> {
    let addend = l.optional("Ra").map_or(ZEROS, |_| l.v("Ra"));
    let (name, n, m) = (l.mnemonic, l.v("Rn"), l.v("Rm"));
    let result = scalar(l).binary(name, addend, n, m)?;
    l.set_v("Rd", result)
}

fn comparison(l: &mut Lifter, operands: [Value; 2]) -> Value {
    l.b.float(FloatKind::new(FloatOp::CompareFlags { signal: l.flag("E") }, format(l)), &operands)
}

pub(super) fn compare(l: &mut Lifter) -> Option<()> {
    let flags = comparison(l, [l.v("Rn")[0], if l.flag("zero") { Value::ZERO } else { l.v("Rm")[0] }]);
    l.set_flags(flags)
}

pub(super) fn conditional_compare(l: &mut Lifter) -> Option<()> {
    // Comparing zeros instead raises no exception when the condition fails.
    let holds = l.b.condition(l.field("cond"));
    let operands = ["Rn", "Rm"].map(|field| l.b.select(holds, l.v(field)[0], 0));
    let compared = comparison(l, operands);
    let flags = l.b.select(holds, compared, l.field("nzcv"));
    l.set_flags(flags)
}

pub(super) fn select(l: &mut Lifter) -> Option<()> {
    let holds = l.b.condition(l.field("cond"));
    let chosen = l.b.select(holds, l.v("Rn")[0], l.v("Rm")[0]);
    let chosen = l.b.truncate(format(l).bits() as u8, chosen);
    l.set_v("Rd", low(chosen))
}

pub(super) fn integer(l: &mut Lifter) -> Option<()> {
    let op = conversion(l.mnemonic, l.width(), l.optional("scale").map_or(0, |scale| 64 - scale as u8))?;
    let to_float = matches!(op, FloatOp::FromInt { .. });
    let result = l.b.float(FloatKind::new(op, format(l)), &[if to_float { l.x("Rn") } else { l.v("Rn")[0] }]);
    if to_float { l.set_v("Rd", low(result)) } else { l.set_x("Rd", result) }
}

/// The conversions that keep their integer in a floating-point register.
pub(super) fn integer_of_other_size(l: &mut Lifter) -> Option<()> {
    let sign = if l.mnemonic.ends_with("cvtf") { "" } else { ["s", "u"][usize::from(l.flag("U"))] };
    let op = conversion(&format!("{}{sign}", l.mnemonic), l.width(), 0)?;
    let result = l.b.float(FloatKind::new(op, format(l)), &[l.v("Rn")[0]]);
    l.set_v("Rd", low(result))
}
