//! The instructions on eight-bit floats.

use crate::lift::Lifter;
use crate::lift::simd::{Simd, ZEROS, low};
use crate::lift::slots::{FLOAT_MODE, vector};
use crate::uop::{EightBitOp, FloatFormat, Shape, Value, Vector, VectorOp};

fn apply(l: &mut Lifter, op: EightBitOp, sums: Value, n: Vector, m: Vector) -> Vector {
    l.b.vector(VectorOp::EightBit(op), &[[sums, FLOAT_MODE.into()], n, m])
}

/// `f1cvtl` and its like.
pub(super) fn widen(l: &mut Lifter) -> Option<()> {
    let to = if l.flag("a") { FloatFormat::Brain } else { FloatFormat::Half };
    let (op, n) = (EightBitOp::Widen { to, second: l.flag("sz") }, low(l.v("Rn")[usize::from(l.flag("Q"))]));
    let result = apply(l, op, Value::ZERO, n, ZEROS);
    l.set_v("Rd", result)
}

/// `fcvtn` of two vectors.
pub(super) fn narrow(l: &mut Lifter) -> Option<()> {
    let (from, is_full) = (if l.flag("size") { FloatFormat::Half } else { FloatFormat::Single }, l.flag("Q"));
    let lanes = if from == FloatFormat::Half && is_full { 8 } else { 4 };
    let result = apply(l, EightBitOp::Narrow { from, lanes }, Value::ZERO, l.v("Rn"), l.v("Rm"));
    l.set_v("Rd", if lanes == 4 && is_full { [l.v("Rd")[0], result[0]] } else { result })
}

/// `fdot`, `fmlal`, `fmlall` and `fmmla`, which differ in the bytes that meet in each lane of the sums.
pub(super) fn products(l: &mut Lifter) -> Option<()> {
    let (name, size, top) = (l.mnemonic, l.small("size"), l.small("Q"));
    // The bytes of a sum, how many products it takes, and which of its own bytes is the first factor.
    let (bytes, ways, first): (u8, u8, u8) = match name {
        "fdot" => (4 >> size, 4 >> size, 0),
        "fmlal" => (2, 1, top),
        "fmlall" => (4, 1, top << 1 | size & 1),
        _ => (2 + size, 4 + 2 * size, 0),
    };
    let (m, index) = match l.optional("H") {
        None => (l.v("Rm"), None),
        Some(_) => {
            // The smaller an element is, the more bits of the register's number go to its index.
            let all = l.number("H") << 6 | l.number("L") << 5 | l.number("M") << 4 | l.number("Rm");
            let register_bits = 3 + ways.ilog2();
            (vector(all % (1 << register_bits)).map(Value::Slot), Some((all >> register_bits) as u8))
        }
    };
    // Where the factors of a lane start in the two sources. A matrix has two rows in each four lanes.
    let starts = |lane: u8| match (name, index) {
        ("fmmla", _) => [lane / 2, lane / 4 * 2 + lane % 2].map(|row| row * ways),
        (_, Some(index)) => [lane * bytes + first, index * ways],
        _ => [lane * bytes + first; 2],
    };
    let (d, n, lanes) = (l.v("Rd"), l.v("Rn"), 8 / bytes);
    let (op, mut result) = (EightBitOp::Dot { to: FloatFormat::of_bits(u32::from(bytes) * 8), ways }, ZEROS);
    for half in 0..if name == "fdot" { 1 + top } else { 2 } {
        let [n, m] = [(0, n), (1, m)].map(|(side, source): (usize, _)| {
            let byte =
                |at: u8| (at < lanes * ways).then(|| starts(half * lanes + at / ways)[side] + at % ways);
            Simd::new(&mut l.b, Shape::filling(8, true)).shuffle(source, source, byte)
        });
        result[usize::from(half)] = apply(l, op, d[usize::from(half)], n, m)[0];
    }
    l.set_v("Rd", result)
}
