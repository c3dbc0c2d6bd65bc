//! Arithmetic and logic on the general registers, and branches.

use crate::codec::bitmask;
use crate::lift::Lifter;
use crate::lift::flags::SHIFTS;
use crate::lift::slots::{FLAGS, general};
use crate::uop::{IntOp, Transfer, Trap, Value, sign_extend};

pub(super) fn add_immediate(l: &mut Lifter) -> Option<()> {
    let operand = l.field("imm12") << (12 * l.field("sh"));
    add(l, l.x_or_sp("Rn").into(), operand.into(), true)
}

pub(super) fn add_shifted(l: &mut Lifter) -> Option<()> {
    let operand = shifted(l);
    add(l, l.x("Rn"), operand, false)
}

pub(super) fn add_extended(l: &mut Lifter) -> Option<()> {
    let operand = extended(l, l.field("imm3"));
    add(l, l.x_or_sp("Rn").into(), operand, true)
}

fn add(l: &mut Lifter, a: Value, b: Value, to_sp: bool) -> Option<()> {
    let result = l.b.add_or_subtract(l.width(), l.flag("op"), l.flag("S"), a, b);
    l.set_x_or_sp("Rd", to_sp && !l.flag("S"), result)
}

fn shifted(l: &mut Lifter) -> Value {
    match l.field("imm6") {
        0 => l.x("Rm"),
        amount => l.b.int(SHIFTS[usize::from(l.small("shift"))], l.width(), l.x("Rm"), amount),
    }
}

/// `Rm`, extended as `option` says and shifted left.
pub(super) fn extended(l: &mut Lifter, shift: u64) -> Value {
    let value = l.b.extend(8 << (l.small("option") & 3), l.small("option") & 4 != 0, l.x("Rm"));
    l.b.shl(64, value, shift)
}

pub(super) fn add_with_carry(l: &mut Lifter) -> Option<()> {
    let result = l.b.add_with_carry(l.width(), l.flag("op"), l.flag("S"), l.x("Rn"), l.x("Rm"));
    l.set_x("Rd", result)
}

pub(super) fn logical_shifted(l: &mut Lifter) -> Option<()> {
    let operand = shifted(l);
    let operand = if l.flag("N") { l.b.not(l.width(), operand) } else { operand };
    logical(l, operand, false)
}

pub(super) fn logical_immediate(l: &mut Lifter) -> Option<()> {
    let operand = bitmask(l.field("N") << 12 | l.field("immr") << 6 | l.field("imms"), l.width().into())?;
    logical(l, operand.into(), true)
}

fn logical(l: &mut Lifter, operand: Value, to_sp: bool) -> Option<()> {
    let op = [IntOp::And, IntOp::Or, IntOp::Xor, IntOp::And][usize::from(l.small("opc"))];
    let (result, sets_flags) = (l.b.int(op, l.width(), l.x("Rn"), operand), l.small("opc") == 3);
    if sets_flags {
        let flags = l.b.int(IntOp::ResultFlags, l.width(), result, 0);
        l.b.set(FLAGS, flags);
    }
    l.set_x_or_sp("Rd", to_sp && !sets_flags, result)
}

pub(super) fn move_wide(l: &mut Lifter) -> Option<()> {
    let (low, value) = (l.small("hw") * 16, l.field("imm16") << (l.field("hw") * 16));
    let result = match l.mnemonic {
        "movz" => value.into(),
        "movn" => l.b.not(l.width(), value),
        _ => {
            let kept = l.b.and(l.width(), l.x("Rd"), !(0xffff << low));
            l.b.or(64, kept, value)
        }
    };
    l.set_x("Rd", result)
}

pub(super) fn pc_relative(l: &mut Lifter) -> Option<()> {
    let (distance, shift) = (sign_extend(l.field("immhi") << 2 | l.field("immlo"), 21), 12 * l.field("op"));
    l.set_x("Rd", ((l.address >> shift).wrapping_add_signed(distance) << shift).into())
}

pub(super) fn bitfield(l: &mut Lifter) -> Option<()> {
    let (width, rotation, top, source) = (l.width(), l.small("immr"), l.small("imms"), l.x("Rn"));
    let signed = l.mnemonic == "sbfm";
    // Either a field is moved down to bit 0, or the lowest bits are moved up.
    let (from, bits, to) =
        if top >= rotation { (rotation, top - rotation + 1, 0) } else { (0, top + 1, width - rotation) };
    let result = if l.mnemonic == "bfm" {
        let field = l.b.shr(64, source, u64::from(from));
        l.b.insert(l.x("Rd"), field, to, bits)
    } else if to + bits == width {
        l.b.shl(width, source, u64::from(to))
    } else if from + bits == width {
        l.b.int(SHIFTS[1 + usize::from(signed)], width, source, u64::from(from))
    } else {
        let field = l.b.extract(source, from, bits, signed);
        l.b.shl(width, field, u64::from(to))
    };
    let result = l.b.truncate(width, result);
    l.set_x("Rd", result)
}

pub(super) fn extract(l: &mut Lifter) -> Option<()> {
    let (width, low) = (l.width(), l.field("imms"));
    if l.field("Rn") == l.field("Rm") || low == 0 {
        let result = l.b.ror(width, l.x("Rm"), low);
        return l.set_x("Rd", result);
    }
    let (bottom, top) = (l.b.shr(width, l.x("Rm"), low), l.b.shl(width, l.x("Rn"), u64::from(width) - low));
    let result = l.b.or(width, top, bottom);
    l.set_x("Rd", result)
}

fn min_or_max(mnemonic: &str) -> Option<IntOp> {
    match mnemonic.split_at_checked(1)? {
        (sign, "min") => Some(IntOp::Min(sign == "s")),
        (sign, "max") => Some(IntOp::Max(sign == "s")),
        _ => None,
    }
}

pub(super) fn min_max_immediate(l: &mut Lifter) -> Option<()> {
    let operand = if l.mnemonic.starts_with('s') { l.signed("imm8", 8) } else { l.field("imm8") };
    let result = l.b.int(min_or_max(l.mnemonic)?, l.width(), l.x("Rn"), operand);
    l.set_x("Rd", result)
}

pub(super) fn rotate_into_flags(l: &mut Lifter) -> Option<()> {
    let rotated = l.b.ror(64, l.x("Rn"), l.field("imm6"));
    let (new, kept) = (l.b.and(32, rotated, l.field("mask")), l.b.and(32, FLAGS, !l.field("mask")));
    let flags = l.b.or(32, new, kept);
    l.set_flags(flags)
}

pub(super) fn evaluate_into_flags(l: &mut Lifter) -> Option<()> {
    let (bits, value) = (8 << l.small("sz"), l.x("Rn"));
    let above = l.b.shr(32, value, 1);
    let differing = l.b.xor(32, above, value);
    let overflow = l.b.extract(differing, bits - 1, 1, false);
    let kept = l.b.insert(FLAGS, overflow, 0, 1);
    let flags = l.b.int(IntOp::ResultFlags, bits, value, kept);
    l.set_flags(flags)
}

pub(super) fn conditional_compare(l: &mut Lifter) -> Option<()> {
    let operand = l.optional("imm5").map_or_else(|| l.x("Rm"), Value::Const);
    let op = if l.flag("op") { IntOp::SubFlags } else { IntOp::AddFlags };
    let (compared, holds) = (l.b.int(op, l.width(), l.x("Rn"), operand), l.b.condition(l.field("cond")));
    let flags = l.b.select(holds, compared, l.field("nzcv"));
    l.set_flags(flags)
}

pub(super) fn conditional_select(l: &mut Lifter) -> Option<()> {
    let result = l.b.conditional_select(l.width(), l.mnemonic, l.field("cond"), l.x("Rn"), l.x("Rm"));
    l.set_x("Rd", result)
}

pub(super) fn three_source(l: &mut Lifter) -> Option<()> {
    let (width, signed, mut factors) = (l.width(), l.mnemonic.starts_with('s'), [l.x("Rn"), l.x("Rm")]);
    if l.mnemonic.ends_with('l') {
        factors = factors.map(|factor| l.b.extend(32, signed, factor));
    }
    let op = if l.mnemonic.ends_with('h') { IntOp::MulHigh(signed) } else { IntOp::Mul };
    let product = l.b.int(op, width, factors[0], factors[1]);
    let result = l.b.add_or_subtract(width, l.flag("o0"), false, l.x("Ra"), product);
    l.set_x("Rd", result)
}

pub(super) fn two_source(l: &mut Lifter) -> Option<()> {
    let (a, b, opcode) = (l.x("Rn"), l.x("Rm"), l.small("opcode"));
    let result = match l.mnemonic {
        "udiv" | "sdiv" => l.b.int(IntOp::Div(l.mnemonic == "sdiv"), l.width(), a, b),
        "lslv" | "lsrv" | "asrv" | "rorv" => l.b.int(SHIFTS[usize::from(opcode & 3)], l.width(), a, b),
        name if name.starts_with("crc32") => l.b.crc32(opcode & 4 != 0, 1 << (opcode & 3), a, b),
        name if let Some(op) = min_or_max(name) => l.b.int(op, l.width(), a, b),
        _ => return super::pointers::two_source(l),
    };
    l.set_x("Rd", result)
}

pub(super) fn one_source(l: &mut Lifter) -> Option<()> {
    let (width, value) = (l.width(), l.x("Rn"));
    let mut unary = |op, value| l.b.int(op, width, value, 0);
    let result = match l.mnemonic {
        "rbit" => unary(IntOp::ReverseBits, value),
        "rev" => unary(IntOp::ReverseBytes, value),
        "clz" => unary(IntOp::LeadingZeros, value),
        "cls" => unary(IntOp::LeadingSignBits, value),
        "cnt" => unary(IntOp::CountOnes, value),
        "abs" => unary(IntOp::AbsoluteDifference(true), value),
        "ctz" => {
            [IntOp::ReverseBits, IntOp::LeadingZeros].into_iter().fold(value, |value, op| unary(op, value))
        }
        "rev32" => {
            let reversed = unary(IntOp::ReverseBytes, value);
            l.b.ror(64, reversed, 32)
        }
        "rev16" => l.b.swap_in_halfwords(width, value),
        _ => return None,
    };
    l.set_x("Rd", result)
}

fn target(l: &Lifter, field: &str, bits: u32) -> u64 {
    l.address.wrapping_add(l.signed(field, bits) << 2)
}

fn jump(l: &mut Lifter, mut target: Value, transfer: Transfer) -> Option<()> {
    if transfer == Transfer::Call {
        if target == general(30).into() {
            target = l.b.copy(target).into();
        }
        l.b.set(general(30), l.next_address());
    }
    l.b.jump(target, transfer);
    Some(())
}

pub(super) fn branch(l: &mut Lifter) -> Option<()> {
    jump(l, target(l, "imm26", 26).into(), if l.flag("op") { Transfer::Call } else { Transfer::Jump })
}

/// Pointers are never signed, so the forms that authenticate one are plain branches.
pub(super) fn branch_register(l: &mut Lifter) -> Option<()> {
    match l.mnemonic {
        "br" | "bra" => jump(l, l.x("Rn"), Transfer::Jump),
        "blr" | "blra" => jump(l, l.x("Rn"), Transfer::Call),
        "ret" => jump(l, l.x("Rn"), Transfer::Return),
        "reta" => jump(l, general(30).into(), Transfer::Return),
        _ => l.trap(Trap::Privileged),
    }
}

pub(super) fn conditional_branch(l: &mut Lifter) -> Option<()> {
    l.b.branch_if(l.field("cond"), target(l, "imm19", 19));
    Some(())
}

pub(super) fn compare_and_branch(l: &mut Lifter) -> Option<()> {
    let test = if l.flag("op") { IntOp::NotEqual } else { IntOp::Equal };
    l.b.branch(test, l.width(), l.x("Rt"), 0, target(l, "imm19", 19));
    Some(())
}

/// `cb<cc>`, `cbb<cc>` and `cbh<cc>`.
pub(super) fn compare_values_and_branch(l: &mut Lifter) -> Option<()> {
    let (a, immediate) = (l.x("Rt"), l.optional("imm6"));
    let (b, signed) = (immediate.map_or_else(|| l.x("Rm"), Value::Const), l.small("cc") < 2);
    let bits = if l.optional("narrow") == Some(1) { 8 << l.small("H") } else { l.width() };
    let (test, a, b) = match (l.small("cc"), immediate) {
        (0 | 2, _) => (IntOp::Less(signed), b, a),
        (1 | 3, None) => (IntOp::LessOrEqual(signed), b, a),
        (1 | 3, Some(_)) => (IntOp::Less(signed), a, b),
        (6, _) => (IntOp::Equal, a, b),
        _ => (IntOp::NotEqual, a, b),
    };
    l.b.branch(test, bits, a, b, target(l, "imm9", 9));
    Some(())
}

pub(super) fn test_and_branch(l: &mut Lifter) -> Option<()> {
    let test = if l.flag("op") { IntOp::BitSet } else { IntOp::BitClear };
    l.b.branch(test, 64, l.x("Rt"), l.field("b5") << 5 | l.field("b40"), target(l, "imm14", 14));
    Some(())
}

pub(super) fn exception(l: &mut Lifter) -> Option<()> {
    let number = l.number("imm16");
    l.trap(match l.mnemonic {
        "svc" => Trap::SystemCall(number),
        "brk" => Trap::Breakpoint(number),
        "hlt" => Trap::Halt(number),
        "udf" => Trap::Undefined,
        // Outside a transaction it does nothing.
        "tcancel" => return Some(()),
        _ => Trap::Privileged,
    })
}
