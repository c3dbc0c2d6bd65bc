//! Copying and filling memory, with `cpy` and `set`.
//!
//! Each is three instructions in a row, and a processor may share the work among them as it likes. We follow the
//! manual's option B. The first only picks the direction. The second moves eight bytes and branches to itself while
//! that many are left, and the third does the same with single bytes.

use super::pointers::GRANULE;
use crate::lift::Lifter;
use crate::lift::slots::FLAGS;
use crate::uop::{IntOp, Transfer, Value, mask};

/// The condition `mi`, which holds while a copy goes backwards.
const NEGATIVE: u64 = 4;

pub(super) fn copy_or_set(l: &mut Lifter) -> Option<()> {
    let stage = if l.mnemonic.starts_with("set") { l.small("op2") >> 2 } else { l.small("op1") };
    match stage {
        0 => prepare(l),
        1 => step(l, 8),
        _ => step(l, 1),
    }
}

fn prepare(l: &mut Lifter) -> Option<()> {
    let may_overlap = l.mnemonic == "cpy";
    let size = l.b.int(IntOp::Min(false), 64, l.x("Rn"), mask(if may_overlap { 55 } else { 63 }));
    if l.mnemonic.starts_with("setg") {
        // Tags cover whole granules, but nothing is misaligned if there is nothing to do.
        let address = l.b.select(size, l.x("Rd"), 0);
        [address, l.x("Rn")].into_iter().for_each(|value| l.b.require_alignment(value, GRANULE));
    }
    let mut flags = Value::Const(0b0010);
    if may_overlap {
        // It goes backwards, from the ends, if the destination starts inside the source.
        let gap = l.b.sub(56, l.x("Rd"), l.x("Rs"));
        let is_inside = l.b.int(IntOp::Less(false), 64, gap, size);
        let distance = l.b.and(64, is_inside, size);
        for field in ["Rd", "Rs"] {
            let end = l.b.add(64, l.x(field), distance);
            l.set_x(field, end);
        }
        flags = l.b.select(is_inside, 0b1010, flags);
    }
    l.b.set(FLAGS, flags);
    l.set_x("Rn", size)
}

fn step(l: &mut Lifter, bytes: u8) -> Option<()> {
    let size = u64::from(bytes);
    l.b.branch(IntOp::Less(false), 64, l.x("Rn"), size, l.next_address());
    let backwards = if l.mnemonic == "cpy" { l.b.condition(NEGATIVE) } else { Value::ZERO };
    let [offset, stride] = [0, size].map(|forwards| l.b.select(backwards, size.wrapping_neg(), forwards));
    let (value, moving) = if l.mnemonic == "setgo" {
        // Storing only tags still needs the permission to write.
        (l.b.load(bytes, false, l.x("Rd"), offset), &["Rd"][..])
    } else if l.mnemonic.starts_with("set") {
        let byte = l.b.truncate(8, l.x("Rs"));
        (l.b.mul(64, byte, u64::MAX / 0xff), &["Rd"][..])
    } else {
        (l.b.load(bytes, false, l.x("Rs"), offset), &["Rd", "Rs"][..])
    };
    l.b.store(bytes, value, l.x("Rd"), offset);
    for field in moving {
        let moved = l.b.add(64, l.x(field), stride);
        l.set_x(field, moved);
    }
    let left = l.b.sub(64, l.x("Rn"), size);
    l.set_x("Rn", left);
    l.b.jump(l.address, Transfer::Jump);
    Some(())
}
