//! Hints, barriers, system registers and cache maintenance.

use crate::lift::slots::{EXCLUSIVE, FLAGS, READ_ONLY_THREAD_POINTER, THREAD_POINTER};
use crate::lift::{Lifter, system_register};
use crate::uop::{FloatEnv, Slot, Trap, Value};

const NZCV: u32 = system_register(3, 3, 4, 2, 0);
const DIT: u32 = system_register(3, 3, 4, 2, 5);
const SSBS: u32 = system_register(3, 3, 4, 2, 6);
const TCO: u32 = system_register(3, 3, 4, 2, 7);
const FPCR: u32 = system_register(3, 3, 4, 4, 0);
const FPSR: u32 = system_register(3, 3, 4, 4, 1);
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
        "tcommit" => return None,
        _ => {}
    }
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
        // SSBS and DIT are about timing, and TCO about checking tags. We have neither.
        (_, 3, 1 | 2 | 4) => Some(()),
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
        _ if l.flag("L") => None,
        (TAG_BLOCK, ..) => Some(()),
        (ZERO_BLOCK | ZERO_AND_TAG_BLOCK, ..) => {
            let block = l.b.and(64, l.x("Rt"), !63);
            (0..8).for_each(|index| l.b.store(8, 0, block, index * 8));
            Some(())
        }
        // There are no caches to clean, and changed code is noticed without being told.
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
        TPIDR_EL0 => Some((THREAD_POINTER, u64::MAX, 0)),
        TPIDRRO_EL0 if l.flag("L") => Some((READ_ONLY_THREAD_POINTER, u64::MAX, 0)),
        DIT | SSBS | TCO => return if l.flag("L") { l.set_x("Rt", Value::ZERO) } else { Some(()) },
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
