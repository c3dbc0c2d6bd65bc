//! NEON's loads and stores of structures.

use super::float::D;
use super::memory::Address;
use super::{PC, SP};
use crate::lift::Lifter;
use crate::lift::simd::low;
use crate::lift::slots::double;
use crate::uop::{Slot, Value, Vector};

/// `count` registers, `spacing` apart, from the one that lies `skip` past `Vd`.
fn list(l: &Lifter, skip: u32, count: u32, spacing: u32) -> Option<Vec<Slot>> {
    let first = l.float_number(D, true) + skip;
    (0..count).map(|index| Some(first + index * spacing).filter(|&number| number < 32).map(double)).collect()
}

fn values(registers: &[Slot]) -> Vec<Vector> {
    registers.iter().map(|&register| low(register.into())).collect()
}

fn set_all(l: &mut Lifter, registers: &[Slot], loaded: impl IntoIterator<Item = Vector>) {
    registers.iter().zip(loaded).for_each(|(&register, value)| l.b.set(register, value[0]));
}

fn aligned_base(l: &mut Lifter, alignment: u8) -> Value {
    l.b.require_alignment(l.r("Rn"), alignment);
    l.r("Rn")
}

/// Moves the base on: by `size`, by a register or not at all, as `Rm` says.
fn finish(l: &mut Lifter, size: u32) -> Option<()> {
    let offset = if l.number("Rm") == SP { u64::from(size).into() } else { l.r("Rm") };
    Address { base: l.number("Rn"), offset, up: true, before: false, write_back: l.number("Rm") != PC }
        .finish(l)
}

pub(super) fn multiple(l: &mut Lifter) -> Option<()> {
    // How many lists there are, how many registers each has, and how far apart those lie.
    let (lists, count, spacing) = match l.small("type") {
        7 => (1, 1, 1),
        8 | 10 => (1, 2, 1),
        9 => (1, 2, 2),
        3 => (2, 2, 2),
        4 | 6 => (1, 3, 1),
        5 => (1, 3, 2),
        0 | 2 => (1, 4, 1),
        _ => (1, 4, 2),
    };
    let base = aligned_base(l, if l.flag("align") { 4 << l.small("align") } else { 1 });
    let (bits, load, interleaved) = (l.size_bits(), l.flag("L"), !l.mnemonic.ends_with('1'));
    // Whole registers are moved, and the order of bytes is that of each lane.
    let flipped = if std::mem::take(&mut l.b.is_big_endian) { bits / 8 - 1 } else { 0 };
    let in_order = |l: &mut Lifter, vectors: Vec<Vector>| -> Vec<Vector> {
        let flip = |vector| l.neon(8, false).shuffle(vector, vector, |byte| Some(byte ^ flipped));
        if flipped == 0 { vectors } else { vectors.into_iter().map(flip).collect() }
    };
    for index in 0..lists {
        let (registers, start) = (list(l, index, count, spacing)?, u64::from(index * count * 8));
        let stored = if load { values(&registers) } else { in_order(l, values(&registers)) };
        let loaded = l.neon(bits, false).transfer(&stored, interleaved, load, base, start);
        let loaded = in_order(l, loaded);
        set_all(l, &registers, loaded);
    }
    finish(l, lists * count * 8)
}

pub(super) fn one_lane(l: &mut Lifter) -> Option<()> {
    let (size, count, code, load) =
        (l.small("size"), l.small("count") + 1, l.small("index_align"), l.flag("L"));
    let alignment = match (count, size) {
        (4, 2) if code & 3 != 0 => 4 << (code & 3),
        _ if code & 1 != 0 => count << size,
        _ => 1,
    };
    let registers = list(l, 0, count.into(), 1 + u32::from(size > 0 && code >> size & 1 != 0))?;
    let base = aligned_base(l, alignment);
    let loaded =
        l.neon(8 << size, false).transfer_lane(&values(&registers), Some(code >> (size + 1)), load, base);
    set_all(l, &registers, loaded);
    finish(l, u32::from(count) << size)
}

pub(super) fn all_lanes(l: &mut Lifter) -> Option<()> {
    let (size, count, second) = (l.small("size").min(2), l.small("count") + 1, l.number("T"));
    let alignment = match (l.flag("a"), count, l.small("size")) {
        (false, ..) => 1,
        (_, 4, 2) => 8,
        _ => count << size,
    };
    // With one member `T` adds a second register, and with more it spaces them.
    let registers =
        if count == 1 { list(l, 0, 1 + second, 1) } else { list(l, 0, count.into(), 1 + second) }?;
    let base = aligned_base(l, alignment);
    let loaded =
        l.neon(8 << size, false).transfer_lane(&values(&registers[..count.into()]), None, true, base);
    set_all(l, &registers, loaded.into_iter().cycle());
    finish(l, u32::from(count) << size)
}
