//! Arithmetic and logic, with the shifter that comes before them.

use super::{PC, SP};
use crate::codec::thumb_immediate;
use crate::lift::Lifter;
use crate::lift::flags::SHIFTS;
use crate::lift::slots::FLAGS;
use crate::uop::{IntOp, Trap, Value};

/// A second operand, and the carry that the shifter gives with it, if that is not the old one.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub value: Value,
    carry: Option<Value>,
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand { value, carry: None }
    }
}

/// A constant that was rotated gives its top bit as the carry.
fn constant(value: u64, rotated: bool) -> Operand {
    Operand { value: value.into(), carry: rotated.then_some((value >> 31).into()) }
}

pub(super) fn rotated_constant(l: &Lifter) -> Operand {
    constant((l.number("imm8").rotate_right(l.number("rotation") * 2)).into(), l.flag("rotation"))
}

/// An amount of zero is 32 for a right shift, and for a rotation one place through the carry.
pub(super) fn shift_by(l: &mut Lifter, value: Value, kind: u8, amount: u8) -> Operand {
    let (shifted, last_out) = match (kind, amount) {
        (0, 0) => return value.into(),
        (1, 0) => (Value::ZERO, 31),
        (2, 0) => (l.b.sar(32, value, 31), 31),
        (3, 0) => {
            let (carry, rest) = (l.b.carry(), l.b.shr(32, value, 1));
            (l.b.insert(rest, carry, 31, 1), 0)
        }
        _ => (
            l.b.int(SHIFTS[usize::from(kind)], 32, value, u64::from(amount)),
            if kind == 0 { 32 - amount } else { amount - 1 },
        ),
    };
    Operand { value: shifted, carry: Some(l.b.extract(value, last_out, 1, false)) }
}

fn shift_by_register(l: &mut Lifter, value: Value, kind: u8, register: Value) -> Operand {
    let amount = l.b.and(32, register, 0xff);
    // Shifting in 64 bits, with a spare bit beside the value, gives the carry too.
    let limited = l.b.int(IntOp::Min(false), 32, amount, 33);
    let (shifted, carry) = match kind {
        0 => {
            let wide = l.b.shl(64, value, limited);
            (l.b.truncate(32, wide), l.b.extract(wide, 32, 1, false))
        }
        3 => {
            let rotated = l.b.ror(32, value, amount);
            (rotated, l.b.shr(32, rotated, 31))
        }
        _ => {
            let extended = if kind == 2 { l.b.extend(32, true, value) } else { value };
            let spare = l.b.shl(64, extended, 1);
            let wide = l.b.sar(64, spare, limited);
            (l.b.extract(wide, 1, 32, false), l.b.and(64, wide, 1))
        }
    };
    let old = l.b.carry();
    Operand { value: shifted, carry: Some(l.b.select(amount, carry, old)) }
}

/// Runs one of the operations of the `op` field, by its mnemonic.
pub(super) fn operate(
    l: &mut Lifter,
    name: &str,
    flags: bool,
    to: u32,
    a: Value,
    operand: Operand,
) -> Option<()> {
    let only_flags = matches!(name, "tst" | "teq" | "cmp" | "cmn");
    if to == PC && flags && !only_flags {
        return l.trap(Trap::Privileged);
    }
    let (b, flags) = (operand.value, flags || only_flags);
    let result = match name {
        "add" | "cmn" => l.b.add_or_subtract(32, false, flags, a, b),
        "sub" | "cmp" => l.b.add_or_subtract(32, true, flags, a, b),
        "rsb" => l.b.add_or_subtract(32, true, flags, b, a),
        "adc" => l.b.add_with_carry(32, false, flags, a, b),
        "sbc" => l.b.add_with_carry(32, true, flags, a, b),
        "rsc" => l.b.add_with_carry(32, true, flags, b, a),
        _ => logical(l, name, flags, a, operand)?,
    };
    if only_flags { Some(()) } else { l.set_register(to, result) }
}

fn logical(
    l: &mut Lifter,
    name: &str,
    flags: bool,
    a: Value,
    Operand { value, carry }: Operand,
) -> Option<Value> {
    let result = match name {
        "mov" => value,
        "mvn" => l.b.not(32, value),
        "and" | "tst" => l.b.and(32, a, value),
        "eor" | "teq" => l.b.xor(32, a, value),
        "orr" => l.b.or(32, a, value),
        "bic" => l.b.and_not(32, a, value),
        "mul" => l.b.mul(32, a, value),
        "orn" => {
            let inverted = l.b.not(32, value);
            l.b.or(32, a, inverted)
        }
        _ => return None,
    };
    if flags {
        if let Some(carry) = carry {
            let flags = l.b.int(IntOp::CarryFlag, 32, carry, FLAGS);
            l.set_flags(flags);
        }
        let flags = l.b.int(IntOp::ResultFlags, 32, result, FLAGS);
        l.set_flags(flags);
    }
    Some(result)
}

fn operate_on_fields(l: &mut Lifter, operand: Operand) -> Option<()> {
    operate(l, l.mnemonic, l.flag("S"), l.number("Rd"), l.r("Rn"), operand)
}

pub(super) fn register(l: &mut Lifter) -> Option<()> {
    let operand = shift_by(l, l.r("Rm"), l.small("type"), l.imm5());
    operate_on_fields(l, operand)
}

fn imm12(l: &Lifter) -> u64 {
    l.optional("imm12").unwrap_or_else(|| l.joined(&[("i", 1), ("imm3", 3), ("imm8", 8)]))
}

pub(super) fn immediate(l: &mut Lifter) -> Option<()> {
    let operand = if l.is_thumb() {
        constant(thumb_immediate(imm12(l))?, imm12(l) >= 0x400)
    } else {
        rotated_constant(l)
    };
    operate_on_fields(l, operand)
}

pub(super) fn shifted_by_register(l: &mut Lifter) -> Option<()> {
    let operand = shift_by_register(l, l.r("Rm"), l.small("type"), l.r("Rs"));
    operate_on_fields(l, operand)
}

pub(super) fn shift_register(l: &mut Lifter) -> Option<()> {
    let operand = shift_by_register(l, l.r("Rn"), l.small("type"), l.r("Rm"));
    operate(l, "mov", l.flag("S"), l.number("Rd"), Value::ZERO, operand)
}

pub(super) fn add_subtract_wide(l: &mut Lifter) -> Option<()> {
    let result = l.b.add_or_subtract(32, l.flag("op"), false, l.base(l.number("Rn")), imm12(l).into());
    l.set_r("Rd", result)
}

pub(super) fn move_wide(l: &mut Lifter) -> Option<()> {
    let half = l.field("imm4") << 12 | imm12(l);
    let result = if l.flag("op") { l.b.insert(l.r("Rd"), half, 16, 16) } else { half.into() };
    l.set_r("Rd", result)
}

/// Most 16-bit instructions set the flags, except in an IT block.
fn operate_16(l: &mut Lifter, name: &str, to: &str, a: Value, operand: Operand) -> Option<()> {
    operate(l, name, l.context.if_then() == 0, l.number(to), a, operand)
}

pub(super) fn add_subtract_16(l: &mut Lifter) -> Option<()> {
    let operand = l.optional("imm3").map_or_else(|| l.r("Rm"), Value::Const);
    operate_16(l, l.mnemonic, "Rd", l.r("Rn"), operand.into())
}

pub(super) fn immediate8_16(l: &mut Lifter) -> Option<()> {
    operate_16(l, l.mnemonic, "Rdn", l.r("Rdn"), constant(l.field("imm8"), false))
}

pub(super) fn shift_immediate_16(l: &mut Lifter) -> Option<()> {
    let operand = shift_by(l, l.r("Rm"), l.small("op"), l.imm5());
    operate_16(l, "mov", "Rd", Value::ZERO, operand)
}

pub(super) fn data_16(l: &mut Lifter) -> Option<()> {
    let (a, b) = (l.r("Rdn"), l.r("Rm"));
    match ["lsl", "lsr", "asr", "ror"].iter().position(|&shift| shift == l.mnemonic) {
        Some(kind) => {
            let operand = shift_by_register(l, a, kind as u8, b);
            operate_16(l, "mov", "Rdn", a, operand)
        }
        None if l.mnemonic == "rsb" => operate_16(l, "rsb", "Rdn", b, Value::ZERO.into()),
        None => operate_16(l, l.mnemonic, "Rdn", a, b.into()),
    }
}

pub(super) fn high_register_16(l: &mut Lifter) -> Option<()> {
    let to = l.number("D") << 3 | l.number("Rdn");
    operate(l, l.mnemonic, false, to, l.register(to), l.r("Rm").into())
}

pub(super) fn address_16(l: &mut Lifter) -> Option<()> {
    let (to, offset) =
        l.optional("imm7").map_or_else(|| (l.number("Rd"), l.field("imm8")), |offset| (SP, offset));
    let base = l.base(if l.mnemonic == "adr" { PC } else { SP });
    let result = l.b.add_or_subtract(32, l.mnemonic == "sub", false, base, (offset * 4).into());
    l.set_register(to, result)
}

/// Armv8.1-M's `csel`, `csinc`, `csinv` and `csneg`, for which register 15 is zero.
pub(super) fn select(l: &mut Lifter) -> Option<()> {
    let [n, m] = ["Rn", "Rm"].map(|field| if l.number(field) == PC { Value::ZERO } else { l.r(field) });
    let result = l.b.conditional_select(32, l.mnemonic, l.field("cond"), n, m);
    l.set_r("Rd", result)
}
