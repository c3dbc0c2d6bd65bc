//! Advanced SIMD that moves lanes about: copies, constants, permutations, loads and stores.

use crate::lift::Lifter;
use crate::lift::simd::{Simd, ZEROS, expand_immediate};
use crate::lift::slots::vector;
use crate::uop::{FloatFormat, IntOp, Shape, Slot, Value, Vector};

pub(super) fn copy(l: &mut Lifter) -> Option<()> {
    let (size, d, n, general) = (l.field("imm5").trailing_zeros().min(3), l.v("Rd"), l.v("Rn"), l.x("Rn"));
    let (bits, index, imm4) = (8 << size, l.small("imm5") >> (size + 1), l.small("imm4"));
    let result = match (l.mnemonic, l.flag("op"), imm4) {
        ("dup", _, 0) => l.simd(bits).duplicate(n, index),
        ("dup", ..) => l.simd(bits).splat(general),
        ("ins", false, _) => l.simd(bits).replace(d, index, general),
        ("ins", true, _) => {
            let value = l.simd(bits).element(n, imm4 >> size, false);
            l.simd(bits).replace(d, index, value)
        }
        (name, ..) => {
            let value = l.simd(bits).element(n, index, name == "smov");
            let value = l.b.truncate(32 << l.small("Q"), value);
            return l.set_x("Rd", value);
        }
    };
    l.set_v("Rd", result)
}

pub(super) fn immediate(l: &mut Lifter) -> Option<()> {
    let (name, d, byte) = (l.mnemonic, l.v("Rd"), l.field("abc") << 5 | l.field("defgh"));
    let value = match l.flag("o2") {
        true => l.simd(16).constant(FloatFormat::Half.expand_immediate(byte)),
        false => [expand_immediate(l.flag("op"), l.small("cmode"), byte).into(); 2],
    };
    let result = match name {
        "orr" | "bic" => l.simd(8).binary(name, d, d, value)?,
        "mvni" => l.simd(8).unary("not", d, value)?,
        _ => l.simd(8).halves(|_, half| value[half]),
    };
    l.set_v("Rd", result)
}

pub(super) fn permute(l: &mut Lifter) -> Option<()> {
    let (name, bits, n, m) = (l.mnemonic, l.lane_bits(), l.v("Rn"), l.v("Rm"));
    let result = l.simd(bits).permute(&name[..3], name.ends_with('2').into(), n, m);
    l.set_v("Rd", result)
}

pub(super) fn extract(l: &mut Lifter) -> Option<()> {
    let (first, n, m) = (l.small("imm4"), l.v("Rn"), l.v("Rm"));
    let result = l.simd(8).shuffle(n, m, |lane| Some(first + lane));
    l.set_v("Rd", result)
}

/// `count` registers from the one that a field names, wrapping after the last.
fn list(l: &Lifter, field: &str, count: u32) -> Vec<[Slot; 2]> {
    (0..count).map(|index| vector((l.number(field) + index) % 32)).collect()
}

fn values(registers: &[[Slot; 2]]) -> Vec<Vector> {
    registers.iter().map(|register| register.map(Value::Slot)).collect()
}

pub(super) fn table_lookup(l: &mut Lifter) -> Option<()> {
    let (table, indices) = (values(&list(l, "Rn", l.number("len") + 1)), l.v("Rm"));
    let fallback = if l.flag("op") { l.v("Rd") } else { ZEROS };
    let result = l.simd(8).look_up(&table, 16, indices, fallback);
    l.set_v("Rd", result)
}

/// Sets the registers that were loaded, and moves the base on.
fn finish(l: &mut Lifter, registers: &[[Slot; 2]], loaded: Vec<Vector>, size: u64) -> Option<()> {
    registers.iter().zip(loaded).for_each(|(&register, value)| l.b.set_vector(register, value));
    if l.flag("post") {
        let step = if l.field("Rm") == 31 { size.into() } else { l.x("Rm") };
        let address = l.b.add(64, l.x_or_sp("Rn"), step);
        l.b.set(l.x_or_sp("Rn"), address);
    }
    Some(())
}

pub(super) fn multiple(l: &mut Lifter) -> Option<()> {
    let count = [4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2].get(usize::from(l.small("opcode")))?;
    let (registers, base, bits, load) =
        (list(l, "Rt", *count), l.x_or_sp("Rn").into(), l.lane_bits(), l.flag("L"));
    let interleaved = !l.mnemonic.ends_with('1');
    let loaded = l.simd(bits).transfer(&values(&registers), interleaved, load, base, 0);
    finish(l, &registers, loaded, u64::from(count * 8) << l.field("Q"))
}

pub(super) fn single(l: &mut Lifter) -> Option<()> {
    let (opcode, size, load, base) =
        (l.small("opcode"), l.small("size"), l.flag("L"), l.x_or_sp("Rn").into());
    let registers = list(l, "Rt", (u32::from(opcode & 1) << 1 | l.number("R")) + 1);
    let scale = match opcode >> 1 {
        3 => size,
        2 => 2 + (size & 1),
        scale => scale,
    };
    let index = (opcode < 6).then_some((l.small("Q") << 3 | l.small("S") << 2 | size) >> scale);
    let loaded = l.simd(8 << scale).transfer_lane(&values(&registers), index, load, base);
    finish(l, &registers, loaded, (registers.len() as u64) << scale)
}

/// `luti2` and `luti4`, whose indices are packed into one segment of `Rm`.
pub(super) fn packed_lookup(l: &mut Lifter) -> Option<()> {
    let (len, op) = (l.small("len"), l.small("op"));
    // The bits of an index, the bytes of a lane, and the segment.
    let (bits, size, segment) = match (l.small("op2"), op) {
        (2, _) => (2, 1, len),
        (3, _) => (2, 2, len << 1 | op),
        (_, 0) => (4, 1, len >> 1),
        _ => (4, 2, len),
    };
    let (table, packed) = (values(&list(l, "Rn", u32::from(bits * size).div_ceil(4))), l.v("Rm"));
    let position = |byte: u8| (segment * (16 / size) + byte / size) * bits;
    let each = |byte: &dyn Fn(u8) -> u8| {
        [0, 8].map(|first| u64::from_le_bytes(std::array::from_fn(|at| byte(first + at as u8))).into())
    };
    let mut bytes = Simd::new(&mut l.b, Shape::filling(8, true));
    let mut indices = bytes.shuffle(packed, packed, |byte| Some(position(byte) / 8));
    for (op, operand) in [
        (IntOp::ShiftRight, each(&|byte| position(byte) % 8)),
        (IntOp::And, each(&|_| (1 << bits) - 1)),
        (IntOp::ShiftLeft, each(&|_| size - 1)),
        (IntOp::Or, each(&|byte| byte % size)),
    ] {
        indices = bytes.lanes(op, indices, operand);
    }
    let result = bytes.look_up(&table, 16, indices, ZEROS);
    l.set_v("Rd", result)
}
