//! The extensions that guard pointers, as they are for a program that has not switched their checks on.
//!
//! Every tag that is made or stored is zero, and no access compares one.

use super::memory::Access;
use crate::lift::Lifter;
use crate::uop::{IntOp, Value};

/// The bytes that share one tag.
pub(super) const GRANULE: u8 = 16;
const TAG_SHIFT: u8 = 56;

fn untagged(l: &mut Lifter, pointer: impl Into<Value>) -> Value {
    l.b.and(64, pointer, !(15 << TAG_SHIFT))
}

/// `addpt` and `subpt`.
pub(super) fn add(l: &mut Lifter) -> Option<()> {
    let distance = l.b.shl(64, l.x("Rm"), l.field("imm3"));
    let result = l.b.add_or_subtract(64, l.flag("op"), false, l.x_or_sp("Rn").into(), distance);
    l.set_x_or_sp("Rd", true, result)
}

pub(super) fn add_tags(l: &mut Lifter) -> Option<()> {
    let distance = l.field("imm6") * u64::from(GRANULE);
    let moved = l.b.add_or_subtract(64, l.flag("op"), false, l.x_or_sp("Rn").into(), distance.into());
    let result = untagged(l, moved);
    l.set_x_or_sp("Rd", true, result)
}

pub(super) fn two_source(l: &mut Lifter) -> Option<()> {
    let result = match l.mnemonic {
        "irg" => untagged(l, l.x_or_sp("Rn")),
        "gmi" => {
            let tag = l.b.extract(l.x_or_sp("Rn"), TAG_SHIFT, 4, false);
            let bit = l.b.shl(64, 1, tag);
            l.b.or(64, l.x("Rm"), bit)
        }
        "subp" | "subps" => {
            let [a, b] = ["Rn", "Rm"].map(|field| l.b.extend(TAG_SHIFT, true, l.x_or_sp(field)));
            l.b.add_or_subtract(64, true, l.flag("S"), a, b)
        }
        "pacga" => {
            let signature = signature(l, l.x("Rn"), l.x_or_sp("Rm").into());
            l.b.shl(64, signature, 32)
        }
        _ => return None,
    };
    l.set_x_or_sp("Rd", l.mnemonic == "irg", result)
}

/// A processor may sign with any algorithm and has keys of its own, so any 32 well-mixed bits will do.
fn signature(l: &mut Lifter, value: Value, modifier: Value) -> Value {
    const KEY: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = [value, modifier].into_iter().fold(KEY.into(), |state: Value, word| {
        let sum = l.b.xor(64, state, word);
        let [low, high] = [IntOp::Mul, IntOp::MulHigh(false)].map(|op| l.b.int(op, 64, sum, KEY));
        l.b.xor(64, low, high)
    });
    l.b.shr(64, mixed, 32)
}

/// `stgp`.
pub(super) fn store_pair(l: &mut Lifter) -> Option<()> {
    l.b.require_alignment(l.x_or_sp("Rn").into(), GRANULE);
    let offset = l.signed("imm7", 7).wrapping_mul(GRANULE.into());
    Access::of(3, false, 0)?.indexed(l, &["Rt", "Rt2"], offset, l.small("mode"))
}

pub(super) fn load_or_store_tags(l: &mut Lifter) -> Option<()> {
    let (base, distance) = (l.x_or_sp("Rn"), l.signed("imm9", 9).wrapping_mul(GRANULE.into()));
    let (granules, clears) = match l.mnemonic {
        "ldg" => {
            l.b.load(1, false, base, distance);
            let result = untagged(l, l.x("Rt"));
            return l.set_x("Rt", result);
        }
        "stg" | "stzg" => (1, l.mnemonic == "stzg"),
        "st2g" | "stz2g" => (2, l.mnemonic == "stz2g"),
        _ => return l.trap(crate::uop::Trap::Privileged),
    };
    l.b.require_alignment(base.into(), GRANULE);
    let start = if l.small("mode") == 1 { 0 } else { distance };
    for offset in (0..granules * 2).map(|word| start.wrapping_add(word * 8)) {
        // Storing a tag needs the permission to write.
        let value = if clears { Value::ZERO } else { l.b.load(8, false, base, offset) };
        l.b.store(8, value, base, offset);
    }
    if l.small("mode") & 1 != 0 {
        let moved = l.b.add(64, base, distance);
        l.b.set(base, moved);
    }
    Some(())
}
