//! Branches, status registers and the instructions that raise exceptions.

use super::data::rotated_constant;
use super::{LR, PC};
use crate::lift::slots::{
    EXCLUSIVE, FLAGS, GREATER_OR_EQUAL, MODE, READ_ONLY_THREAD_POINTER, STICKY_OVERFLOW, THREAD_POINTER,
};
use crate::lift::{COUNTER_PAIR, Context, Lifter, MODE_CONTROL, Processor, system_register};
use crate::uop::{IntOp, Slot, Transfer, Trap, Value, sign_extend};

/// The numbers of a Cortex-M's PRIMASK and FAULTMASK.
const PRIMASK: u32 = 16;
const FAULTMASK: u32 = 19;

/// The distance that a branch's fields hold.
fn distance(l: &Lifter) -> i64 {
    let (halfwords, bits) = match (l.form, l.is_thumb()) {
        ("conditional_branch_16", _) => (l.field("imm8"), 8),
        ("branch_16", _) => (l.field("imm11"), 11),
        ("conditional_branch", _) => {
            (l.joined(&[("S", 1), ("J2", 1), ("J1", 1), ("imm6", 6), ("imm11", 11)]), 20)
        }
        (_, true) => {
            let inverted = if l.flag("S") { 0 } else { 3 << 21 };
            (l.joined(&[("S", 1), ("J1", 1), ("J2", 1), ("imm10", 10), ("imm11", 11)]) ^ inverted, 24)
        }
        (_, false) => (l.field("imm24") << 1 | l.optional("H").unwrap_or(0), 25),
    };
    sign_extend(halfwords, bits) * 2
}

fn target(l: &Lifter) -> u64 {
    l.pc().wrapping_add_signed(distance(l)) & 0xffff_ffff
}

pub(super) fn branch_if(l: &mut Lifter, condition: u64) -> Option<()> {
    if condition < 14 {
        l.b.branch_if(condition, target(l))
    } else {
        l.b.jump(target(l), Transfer::Jump)
    }
    Some(())
}

pub(super) fn branch(l: &mut Lifter) -> Option<()> {
    match (l.mnemonic, l.optional("Rm")) {
        ("bl", _) => {
            l.link();
            l.b.jump(target(l), Transfer::Call);
        }
        ("blx", None) => {
            l.exchange(if l.is_thumb() { target(l) & !3 } else { target(l) | 1 }.into(), Transfer::Call)
        }
        ("blx", _) => l.exchange(l.r("Rm"), Transfer::Call),
        (_, register) => {
            l.exchange(l.r("Rm"), if register == Some(LR.into()) { Transfer::Return } else { Transfer::Jump })
        }
    }
    Some(())
}

pub(super) fn compare_and_branch(l: &mut Lifter) -> Option<()> {
    let test = if l.flag("op") { IntOp::NotEqual } else { IntOp::Equal };
    l.b.branch(test, 32, l.r("Rn"), 0, l.pc() + l.joined(&[("i", 1), ("imm5", 5)]) * 2);
    Some(())
}

/// Armv8.1-M's loops, which count in `lr`. Those that predicate vectors are not supported.
pub(super) fn low_overhead_loop(l: &mut Lifter) -> Option<()> {
    let distance = l.joined(&[("high", 10), ("low", 1)]) * 2;
    let (top, exit) = (l.pc().wrapping_sub(distance) & 0xffff_ffff, (l.pc() + distance) & 0xffff_ffff);
    match (l.mnemonic, l.small("size")) {
        ("dls", _) => {}
        ("wls", _) => l.b.branch(IntOp::Equal, 32, l.r("Rn"), 0, exit),
        ("le", 0) => {
            l.b.branch(IntOp::LessOrEqual(false), 32, l.register(LR), 1, l.next_address());
            let count = l.b.sub(32, l.register(LR), 1);
            l.set_register(LR, count);
            l.b.jump(top, Transfer::Jump);
            return Some(());
        }
        ("le", _) => {
            l.b.jump(top, Transfer::Jump);
            return Some(());
        }
        _ => return None,
    }
    l.set_register(LR, l.r("Rn"))
}

pub(super) fn table_branch(l: &mut Lifter) -> Option<()> {
    let index = l.b.shl(32, l.r("Rm"), l.field("H"));
    let entry = l.b.load(1 << l.small("H"), false, l.r("Rn"), index);
    let distance = l.b.shl(32, entry, 1);
    let target = l.b.add(32, distance, l.pc());
    l.b.jump(target, Transfer::Jump);
    Some(())
}

pub(super) fn if_then(l: &mut Lifter) -> Option<()> {
    l.change_context(l.context.with_if_then(l.small("firstcond") << 4 | l.small("mask")));
    Some(())
}

pub(super) fn hint(l: &mut Lifter) -> Option<()> {
    match l.mnemonic {
        "wfi" => l.b.trap(Trap::Wait),
        "clrex" => l.b.set(EXCLUSIVE, 0),
        _ => {}
    }
    Some(())
}

pub(super) fn exception(l: &mut Lifter) -> Option<()> {
    let whole = ["imm24", "imm8", "imm6"].into_iter().find_map(|field| l.optional(field));
    let number = whole.unwrap_or_else(|| l.joined(&[("imm12", 12), ("imm4", 4)])) as u32;
    l.trap(match l.mnemonic {
        "svc" => Trap::SystemCall(number),
        "bkpt" => Trap::Breakpoint(number),
        "hlt" => Trap::Halt(number),
        _ => Trap::Undefined,
    })
}

pub(super) fn read_system(l: &mut Lifter, register: u32, field: &str) -> Option<()> {
    let Value::Slot(to) = l.r(field) else { return None };
    l.trap(Trap::ReadSystem { register, to })
}

pub(super) fn write_system(l: &mut Lifter, register: u32, value: Value) -> Option<()> {
    let from = l.b.copy(value);
    l.trap(Trap::WriteSystem { register, from })
}

/// CPSR's mode, masks and byte order. Every mode has the bit of user mode, so the slot can start as zero.
fn low_status(l: &mut Lifter) -> Value {
    l.b.or(32, MODE, 0x10 | u64::from(l.b.is_big_endian) << 9)
}

/// Each part of APSR: its slot, its lowest bit, its width, and its bit in the mask of `msr`.
const STATUS_PARTS: [(Slot, u8, u8, u8); 3] =
    [(FLAGS, 28, 4, 8), (STICKY_OVERFLOW, 27, 1, 8), (GREATER_OR_EQUAL, 16, 4, 4)];

pub(super) fn read_status(l: &mut Lifter) -> Option<()> {
    let special = l.optional("SYSm").unwrap_or(0) as u32;
    if l.processor == Processor::CortexM {
        return read_system(l, special, "Rd");
    }
    if special != 0 || l.optional("R") == Some(1) {
        return l.trap(Trap::Privileged);
    }
    let mode = low_status(l);
    let status =
        STATUS_PARTS.iter().fold(mode, |status, &(slot, low, bits, _)| l.b.insert(status, slot, low, bits));
    l.set_r("Rd", status)
}

pub(super) fn write_status(l: &mut Lifter) -> Option<()> {
    let value = if l.form == "write_status_immediate" { rotated_constant(l).value } else { l.r("Rn") };
    let special = l.optional("SYSm");
    let mask = l.small("mask") << if special.is_some() { 2 } else { 0 };
    if l.processor == Processor::CortexM {
        return write_system(l, u32::from(mask >> 2) << 8 | special.unwrap_or(0) as u32, value);
    }
    if special.unwrap_or(0) != 0 || l.optional("R") == Some(1) {
        return l.trap(Trap::Privileged);
    }
    for (slot, low, bits, _) in STATUS_PARTS.into_iter().filter(|part| mask & part.3 != 0) {
        let part = l.b.extract(value, low, bits, false);
        l.b.set(slot, part);
    }
    if mask & 3 == 0 {
        return Some(());
    }
    let bits = u64::from(mask & 1) * 0xff + u64::from(mask & 2) * 0x180;
    write_mode(l, bits, value)
}

/// Changes some of CPSR's low bits. The machine lets user mode change only the byte order.
fn write_mode(l: &mut Lifter, bits: u64, value: Value) -> Option<()> {
    let old = low_status(l);
    let (kept, new) = (l.b.and(32, old, !bits), l.b.and(32, value, bits));
    let both = l.b.or(32, kept, new);
    write_system(l, MODE_CONTROL, both)
}

pub(super) fn change_state(l: &mut Lifter) -> Option<()> {
    let masked = Value::Const((l.mnemonic == "cpsid").into());
    match (l.processor, l.flag("I"), l.flag("F")) {
        (Processor::CortexM, true, true) => write_system(l, 1 << 10 | FAULTMASK, masked),
        (Processor::CortexM, true, false) => write_system(l, PRIMASK, masked),
        (Processor::CortexM, false, true) => write_system(l, FAULTMASK, masked),
        (Processor::CortexM, ..) => Some(()),
        _ => {
            let masks = if l.mnemonic == "cps" { 0 } else { l.joined(&[("A", 1), ("I", 1), ("F", 1)]) << 6 };
            let bits = masks | (l.optional("M").unwrap_or(0) * 0x1f);
            let value = l.optional("mode").unwrap_or(0) | if l.mnemonic == "cpsid" { masks } else { 0 };
            write_mode(l, bits, value.into())
        }
    }
}

pub(super) fn set_state(l: &mut Lifter) -> Option<()> {
    (l.mnemonic == "setend" && l.processor == Processor::Arm).then_some(())?;
    l.change_context(Context(
        l.next_context.0 & !Context::BIG_ENDIAN | (l.number("E") * Context::BIG_ENDIAN),
    ));
    Some(())
}

/// `mrrc` of the physical or the virtual counter. The machine fills both registers.
pub(super) fn counter(l: &mut Lifter) -> Option<()> {
    let is_counter = l.small("coproc") == 15 && l.small("CRm") == 14 && l.small("opc1") < 2 && l.flag("L");
    let high =
        Some(l.number("Rt2")).filter(|&high| is_counter && high != PC && l.processor == Processor::Arm)?;
    l.set_register(high, Value::ZERO);
    read_system(l, COUNTER_PAIR + high, "Rt")
}

pub(super) fn coprocessor(l: &mut Lifter) -> Option<()> {
    if l.small("coproc") != 15 || l.processor == Processor::CortexM || l.number("Rt") == PC {
        return None;
    }
    let parts = ["opc1", "CRn", "CRm", "opc2"].map(|field| l.number(field));
    let register = system_register(0, parts[0], parts[1], parts[2], parts[3]);
    match (parts, l.flag("L")) {
        ([0, 13, 0, 2], true) => l.set_r("Rt", THREAD_POINTER.into()),
        ([0, 13, 0, 3], true) => l.set_r("Rt", READ_ONLY_THREAD_POINTER.into()),
        ([0, 13, 0, 2], false) => {
            l.b.set(THREAD_POINTER, l.r("Rt"));
            Some(())
        }
        // ARMv6's barriers.
        ([0, 7, 10, 4 | 5] | [0, 7, 5, 4], false) => Some(()),
        (_, true) => read_system(l, register, "Rt"),
        (_, false) => write_system(l, register, l.r("Rt")),
    }
}
