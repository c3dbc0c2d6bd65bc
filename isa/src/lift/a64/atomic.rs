//! Ordered, exclusive and atomic accesses. With one thread, ordering needs nothing.

use super::memory::Access;
use crate::lift::Lifter;
use crate::lift::slots::general;
use crate::uop::{IntOp, Value};

/// The base register, which must be a multiple of `alignment`.
fn aligned_base(l: &mut Lifter, alignment: u8) -> Value {
    let base = l.x_or_sp("Rn").into();
    l.b.require_alignment(base, alignment);
    base
}

fn exclusive_access(l: &mut Lifter, scale: u8, registers: &[&str]) -> Option<()> {
    let base = aligned_base(l, (registers.len() as u8) << scale);
    if l.flag("L") {
        l.b.mark_exclusive(base);
        return Access::of(scale, false, 1)?.transfer(l, registers, base, Value::ZERO);
    }
    let values: Vec<Value> = registers.iter().map(|register| l.x(register)).collect();
    let status = l.b.store_exclusive(1 << scale, &values, base);
    l.set_x("Rs", status)
}

fn ordered(l: &mut Lifter, vector: bool, opc: u8, offset: u64) -> Option<()> {
    let (access, address) = (Access::of(l.small("size"), vector, opc)?, l.b.add(64, l.x_or_sp("Rn"), offset));
    l.b.require_alignment(address, 1 << access.scale);
    access.indexed(l, &["Rt"], offset, 0)
}

pub(super) fn exclusive(l: &mut Lifter) -> Option<()> {
    if l.flag("o2") {
        return ordered(l, false, l.small("L"), 0);
    }
    exclusive_access(l, l.small("size"), &["Rt"])
}

pub(super) fn exclusive_pair(l: &mut Lifter) -> Option<()> {
    exclusive_access(l, 2 + l.small("sf"), &["Rt", "Rt2"])
}

pub(super) fn load_acquire(l: &mut Lifter) -> Option<()> {
    ordered(l, false, 1, 0)
}

pub(super) fn ordered_unscaled(l: &mut Lifter) -> Option<()> {
    ordered(l, l.flag("V"), l.small("opc"), l.signed("imm9", 9))
}

pub(super) fn atomic(l: &mut Lifter) -> Option<()> {
    use IntOp::{Add, AndNot, Max, Min, Or, Xor};
    let bytes = 1 << l.small("size");
    let base = aligned_base(l, bytes);
    let old = l.b.load(bytes, false, base, 0);
    let op =
        [Add, AndNot, Xor, Or, Max(true), Min(true), Max(false), Min(false)][usize::from(l.small("opc"))];
    let new = if l.flag("o3") { l.x("Rs") } else { l.b.int(op, bytes * 8, old, l.x("Rs")) };
    l.b.store(bytes, new, base, 0);
    l.set_x("Rt", old)
}

pub(super) fn compare_and_swap(l: &mut Lifter) -> Option<()> {
    let (bytes, count) = l.optional("sf").map_or_else(|| (1 << l.small("size"), 1), |wide| (4 << wide, 2));
    let (base, compared, stored) = (aligned_base(l, bytes * count), l.number("Rs"), l.number("Rt"));
    let register = |number| if number == 31 { Value::ZERO } else { general(number).into() };
    let offsets = (0..u32::from(count)).map(|index| (index, u64::from(index) * u64::from(bytes)));
    let old: Vec<Value> = offsets.clone().map(|(_, offset)| l.b.load(bytes, false, base, offset)).collect();
    let mut equal = Value::Const(1);
    for (number, &old) in (compared..).zip(&old) {
        let same = l.b.int(IntOp::Equal, bytes * 8, old, register(number));
        equal = l.b.and(64, same, equal);
    }
    for ((index, offset), &old) in offsets.zip(&old) {
        let new = l.b.select(equal, register(stored + index), old);
        l.b.store(bytes, new, base, offset);
    }
    (compared..31).zip(old).for_each(|(number, old)| l.b.set(general(number), old));
    Some(())
}
