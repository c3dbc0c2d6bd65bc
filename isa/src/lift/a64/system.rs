//! Hints, barriers, system registers and cache maintenance.

use crate::lift::slots::{
    EXCLUSIVE, FLAGS, FLOAT_MODE, INERT_STATE, READ_ONLY_THREAD_POINTER, THREAD_POINTER,
};
use crate::lift::{Lifter, system_register};
use crate::uop::{EightBitOp, FloatEnv, Slot, Trap, Value};

const NZCV: u32 = system_register(3, 3, 4, 2, 0);
const DIT: u32 = system_register(3, 3, 4, 2, 5);
const SSBS: u32 = system_register(3, 3, 4, 2, 6);
const TCO: u32 = system_register(3, 3, 4, 2, 7);
const FPCR: u32 = system_register(3, 3, 4, 4, 0);
const FPSR: u32 = system_register(3, 3, 4, 4, 1);
const FPMR: u32 = system_register(3, 3, 4, 4, 2);
const TPIDR_EL0: u32 = system_register(3, 3, 13, 0, 2);
const TPIDRRO_EL0: u32 = system_register(3, 3, 13, 0, 3);
const ZERO_BLOCK: u32 = system_register(0, 3, 7, 4, 1);
const TAG_BLOCK: u32 = system_register(0, 3, 7, 4, 3);
const ZERO_AND_TAG_BLOCK: u32 = system_register(0, 3, 7, 4, 4);

/// Pointer authentication and branch target checks are hints here too.
pub(super) fn hint(l: &mut Lifter) -> Option<()> {
    match l.mnemonic {
        "wfi" => l.b.trap(Trap::Wait),
        "clrex" => l.b.set(EXCLUSIVE, 0),
        "tcommit" => l.b.trap(Trap::Undefined),
        _ => {}
    }
    Some(())
}

/// The architecture's trivial implementation, in which every transaction fails as it starts.
pub(super) fn transaction(l: &mut Lifter) -> Option<()> {
    const TRIVIAL: u64 = 1 << 24;
    l.set_x("Rt", if l.mnemonic == "tstart" { TRIVIAL } else { 0 }.into())
}

/// The bit of SSBS, DIT or TCO. They are about timing and checking tags, and we have neither.
fn inert_bit(register: u32) -> u64 {
    match register {
        SSBS => 1 << 12,
        DIT => 1 << 24,
        _ => 1 << 25,
    }
}

/// Changes some bits of a slot.
fn update(l: &mut Lifter, slot: Slot, bits: u64, value: Value) -> Option<()> {
    let (kept, new) = (l.b.and(64, slot, !bits), l.b.and(64, value, bits));
    let both = l.b.or(64, kept, new);
    l.b.set(slot, both);
    Some(())
}

/// Gives each of the sixteen values of the flags a new one, from a table in a constant.
fn map_flags(l: &mut Lifter, map: fn([bool; 4]) -> [bool; 4]) -> Option<()> {
    let pack = |flags: [bool; 4]| flags.iter().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
    let table: u64 =
        (0..16).map(|flags| pack(map([8, 4, 2, 1].map(|bit| flags & bit != 0))) << (flags * 4)).sum();
    let place = l.b.shl(64, FLAGS, 2);
    let entry = l.b.shr(64, table, place);
    let flags = l.b.and(64, entry, 15);
    l.set_flags(flags)
}

pub(super) fn processor_state(l: &mut Lifter) -> Option<()> {
    match (l.mnemonic, l.small("op1"), l.small("op2")) {
        ("cfinv", ..) => map_flags(l, |[n, z, c, v]| [n, z, !c, v]),
        ("axflag", ..) => map_flags(l, |[_, z, c, v]| [false, z || v, c && !v, false]),
        ("xaflag", ..) => map_flags(l, |[_, z, c, _]| [!c && !z, z && c, c || z, !c && z]),
        (_, 3, op2 @ (1 | 2 | 4)) => {
            let bit = inert_bit([SSBS, DIT, TCO][op2.ilog2() as usize]);
            update(l, INERT_STATE, bit, ((l.field("CRm") & 1) * bit).into())
        }
        (_, 3, 3) => None,
        (_, op1, op2) => {
            let from = l.b.copy(l.field("CRm"));
            l.trap(Trap::WriteSystem { register: system_register(0, op1.into(), 4, 0, op2.into()), from })
        }
    }
}

fn number(l: &Lifter) -> u32 {
    let op0 = l.optional("op0").unwrap_or(0) as u32;
    system_register(op0, l.number("op1"), l.number("CRn"), l.number("CRm"), l.number("op2"))
}

pub(super) fn operation(l: &mut Lifter) -> Option<()> {
    match (number(l), l.small("op1"), l.small("CRn"), l.small("CRm")) {
        // Guarded stacks are switched off, so pushing is forbidden, and popping and switching do nothing.
        (_, 3, 7, 7) if l.small("op2") == 0 => l.trap(Trap::Privileged),
        (_, 3, 7, 7) if l.small("op2") < 4 && l.flag("L") == (l.small("op2") % 2 == 1) => Some(()),
        _ if l.flag("L") => l.trap(Trap::Privileged),
        (TAG_BLOCK, ..) => Some(()),
        (ZERO_BLOCK | ZERO_AND_TAG_BLOCK, ..) => {
            let block = l.b.and(64, l.x("Rt"), !63);
            (0..8).for_each(|index| l.b.store(8, 0, block, index * 8));
            Some(())
        }
        // There are no caches to clean, and changed code is noticed without being told. Nor is there a trace.
        (_, 3, 7, 2) if l.small("op2") == 7 => Some(()),
        (_, 3, 7, 3 | 5 | 10..=14) => Some(()),
        (_, 3, ..) => None,
        (register, ..) => {
            let from = l.b.copy(l.x("Rt"));
            l.trap(Trap::WriteSystem { register, from })
        }
    }
}

pub(super) fn register(l: &mut Lifter) -> Option<()> {
    let register = number(l);
    // The slot, the bits of it that exist, and where they are in the register.
    let held = match register {
        NZCV => Some((FLAGS, 15, 28)),
        FPCR => Some((Slot::FLOAT_CONTROL, FloatEnv::CONTROLS, 0)),
        FPSR => Some((Slot::FLOAT_STATUS, FloatEnv::STATUSES, 0)),
        FPMR => Some((FLOAT_MODE, EightBitOp::MODES, 0)),
        TPIDR_EL0 => Some((THREAD_POINTER, u64::MAX, 0)),
        TPIDRRO_EL0 if l.flag("L") => Some((READ_ONLY_THREAD_POINTER, u64::MAX, 0)),
        DIT | SSBS | TCO if l.flag("L") => {
            let value = l.b.and(64, INERT_STATE, inert_bit(register));
            return l.set_x("Rt", value);
        }
        DIT | SSBS | TCO => return update(l, INERT_STATE, inert_bit(register), l.x("Rt")),
        _ => None,
    };
    match (held, l.flag("L")) {
        (Some((slot, _, shift)), true) => {
            let value = l.b.shl(64, slot, shift);
            l.set_x("Rt", value)
        }
        (Some((slot, bits, shift)), false) => {
            let value = l.b.shr(64, l.x("Rt"), shift);
            let value = l.b.and(64, value, bits);
            l.b.set(slot, value);
            Some(())
        }
        (None, true) => {
            let to = if l.field("Rt") == 31 { l.b.temporary() } else { l.x_or_sp("Rt") };
            l.trap(Trap::ReadSystem { register, to })
        }
        (None, false) => {
            let from = l.b.copy(l.x("Rt"));
            l.trap(Trap::WriteSystem { register, from })
        }
    }
}
