//! Ordered, exclusive and atomic accesses. With one thread, ordering needs nothing.

use super::memory::Access;
use crate::lift::Lifter;
use crate::lift::simd::low;
use crate::lift::slots::{general, vector};
use crate::uop::{FloatEnv, FloatFormat, FloatKind, FloatOp, IntOp, Slot, Trap, Value};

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

/// The forms that can pop what they load and push what they store.
pub(super) fn ordered_with_step(l: &mut Lifter) -> Option<()> {
    let registers = if l.form == "ordered_pair" { &["Rt", "Rt2"][..] } else { &["Rt"] };
    let access = Access::of(2 + l.small("sf"), false, l.small("L"))?;
    let size = (registers.len() as u64) << access.scale;
    aligned_base(l, 1 << access.scale);
    match (l.optional("opc").unwrap_or(0), access.load) {
        (0, true) => access.indexed(l, registers, size, 1),
        (0, false) => access.indexed(l, registers, size.wrapping_neg(), 3),
        _ => access.indexed(l, registers, 0, 0),
    }
}

pub(super) fn ordered_lane(l: &mut Lifter) -> Option<()> {
    let (base, lane) = (aligned_base(l, 8), vector(l.number("Rt"))[usize::from(l.flag("Q"))]);
    if l.flag("L") {
        let value = l.b.load(8, false, base, 0);
        l.b.set(lane, value);
    } else {
        l.b.store(8, lane, base, 0);
    }
    Some(())
}

/// What an atomic instruction leaves in memory, given the register that it names.
fn combine(l: &mut Lifter, bytes: u8, old: Value, field: &str) -> Value {
    use IntOp::{Add, AndNot, Max, Min, Or, Xor};
    let op =
        [Add, AndNot, Xor, Or, Max(true), Min(true), Max(false), Min(false)][usize::from(l.small("opc"))];
    if l.flag("o3") { l.x(field) } else { l.b.int(op, bytes * 8, old, l.x(field)) }
}

pub(super) fn atomic(l: &mut Lifter) -> Option<()> {
    let bytes = l.optional("sf").map_or_else(|| 1 << l.small("size"), |wide| 4 << wide);
    let base = aligned_base(l, bytes);
    let old = l.b.load(bytes, false, base, 0);
    let new = combine(l, bytes, old, "Rs");
    l.b.store(bytes, new, base, 0);
    l.set_x("Rt", old)
}

pub(super) fn atomic_pair(l: &mut Lifter) -> Option<()> {
    if l.mnemonic.starts_with("rcw") {
        return read_check_write(l);
    }
    let base = aligned_base(l, 16);
    let halves =
        [("Rt", 0), ("Rt2", 8)].map(|(field, offset)| (field, offset, l.b.load(8, false, base, offset)));
    for (field, offset, old) in halves {
        let new = combine(l, 8, old, field);
        l.b.store(8, new, base, offset);
    }
    halves.into_iter().try_for_each(|(field, _, old)| l.set_x(field, old))
}

/// Updates a page table's entry, on a system with 64-bit entries that protects none and masks every bit from
/// software. So the plain instructions always succeed, and the soft ones may only change an entry that stays invalid.
pub(super) fn read_check_write(l: &mut Lifter) -> Option<()> {
    let compares = l.form == "read_check_compare";
    if l.form == "atomic_pair" || compares && l.flag("pair") {
        return l.trap(Trap::Undefined);
    }
    let base = aligned_base(l, 8);
    let old = l.b.load(8, false, base, 0);
    let (new, differs) = match l.optional("opc") {
        None => (l.x("Rt"), l.b.xor(64, old, l.x("Rs"))),
        Some(1) => (l.b.and_not(64, old, l.x("Rs")), Value::ZERO),
        Some(2) => (l.x("Rs"), Value::ZERO),
        Some(_) => (l.b.or(64, old, l.x("Rs")), Value::ZERO),
    };
    let (is_valid, changed) = (l.b.and(64, old, 1), l.b.xor(64, old, new));
    let forbidden = if l.flag("S") { l.b.select(is_valid, u64::MAX, 1) } else { Value::ZERO };
    let refused = l.b.and(64, changed, forbidden);
    let fails = l.b.or(64, refused, differs);
    let (stored, checked) = (l.b.select(fails, old, new), l.b.select(refused, 0, 0b0010));
    let flags = l.b.select(differs, 0b1010, checked);
    l.b.store(8, stored, base, 0);
    l.set_flags(flags).and(l.set_x(if compares { "Rs" } else { "Rt" }, old))
}

/// `ld64b` and `st64b`. The stores that wait for a device's answer find none that can give one.
pub(super) fn sixty_four_bytes(l: &mut Lifter) -> Option<()> {
    let base = aligned_base(l, 64);
    let words = (l.number("Rt")..).map(general).zip((0..64u64).step_by(8));
    match l.mnemonic {
        "ld64b" => {
            let loaded: Vec<_> = words.map(|(to, offset)| (to, l.b.load(8, false, base, offset))).collect();
            loaded.into_iter().for_each(|(to, value)| l.b.set(to, value));
        }
        "st64b" => words.for_each(|(from, offset)| l.b.store(8, from, base, offset)),
        _ => return l.set_x("Rs", u64::MAX.into()),
    }
    Some(())
}

/// These give only the default NaN, and raise no flags.
pub(super) fn float(l: &mut Lifter) -> Option<()> {
    use FloatFormat::{Brain, Double, Half, Single};
    let format = [Brain, Half, Single, Double][usize::from(l.small("size"))];
    let op = match l.small("opc") {
        0 => FloatOp::Add,
        4 => FloatOp::Max,
        5 => FloatOp::Min,
        6 => FloatOp::MaxNumber,
        _ => FloatOp::MinNumber,
    };
    let bytes = format.bits() as u8 / 8;
    let base = aligned_base(l, bytes);
    let old = l.b.load(bytes, false, base, 0);
    let saved = [Slot::FLOAT_CONTROL, Slot::FLOAT_STATUS].map(|slot| (slot, l.b.copy(slot)));
    let control = l.b.or(64, Slot::FLOAT_CONTROL, FloatEnv::DEFAULT_NAN);
    l.b.set(Slot::FLOAT_CONTROL, control);
    let new = l.b.float(FloatKind::new(op, format), &[old, l.v("Rs")[0]]);
    saved.into_iter().for_each(|(slot, value)| l.b.set(slot, value));
    l.b.store(bytes, new, base, 0);
    if l.flag("o3") { Some(()) } else { l.set_v("Rt", low(old)) }
}

pub(super) fn compare_and_swap(l: &mut Lifter) -> Option<()> {
    let (bytes, count) = match l.form {
        "compare_and_swap" => (1 << l.small("size"), 1),
        "compare_and_swap_pair" => (4 << l.small("sf"), 2),
        _ => (8, 2 - l.small("single")),
    };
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
