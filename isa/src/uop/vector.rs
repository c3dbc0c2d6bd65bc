//! Operations on 128 bits. Lanes past those that an operation names come out as zero.
//!
//! The set is small because lifters compose it: a widening addition is two resizes and an addition, and a
//! pairwise one is two shuffles and an addition.

use super::crypto::CryptoOp;
use super::eight_bit::EightBitOp;
use super::float::FloatKind;
use super::int::{IntOp, mask, saturate, sign_extend};
use super::softfloat::FloatEnv;

/// `lanes` numbers of `bits` bits each, packed from bit 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub bits: u8,
    pub lanes: u8,
}

impl Shape {
    /// Lanes of `bits` bits that fill 128 bits if `full`, and otherwise 64.
    pub fn filling(bits: u8, full: bool) -> Shape {
        Shape { bits, lanes: (64 / bits) << u8::from(full) }
    }

    pub fn is_full(self) -> bool {
        self.total_bits() > 64
    }

    pub fn total_bits(self) -> u32 {
        u32::from(self.bits) * u32::from(self.lanes)
    }

    /// As many lanes, of twice the width.
    pub fn widened(self) -> Shape {
        Shape { bits: self.bits * 2, ..self }
    }

    #[inline(always)]
    pub(super) fn get(self, vector: u128, lane: u32) -> u64 {
        let bit = lane * u32::from(self.bits);
        (if bit < 64 { vector as u64 } else { (vector >> 64) as u64 }) >> (bit % 64) & mask(self.bits.into())
    }

    #[inline(always)]
    pub(super) fn collect(self, mut lane: impl FnMut(u32) -> u64) -> u128 {
        let (bits, mut halves, mut index) = (u32::from(self.bits), [0; 2], 0);
        while index < self.lanes.into() {
            halves[usize::from(index * bits >= 64)] |= (lane(index) & mask(bits)) << (index * bits % 64);
            index += 1;
        }
        u128::from(halves[1]) << 64 | u128::from(halves[0])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resize {
    pub signed: bool,
    /// Clamp to the signed (`true`) or unsigned range, and note it in the status.
    pub saturate: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    /// If `sticky`, saturation is noted in the status.
    Int {
        op: IntOp,
        shape: Shape,
        sticky: bool,
    },
    /// The operands' lanes have `shape`, and the result's have `to_bits` bits.
    Float {
        kind: FloatKind,
        shape: Shape,
        to_bits: u8,
    },
    Resize {
        resize: Resize,
        shape: Shape,
        to_bits: u8,
    },
    /// `a ± 2 * b * c / 2^bits`, rounded and saturated once.
    DoublingMulAdd {
        subtract: bool,
        shape: Shape,
    },
    /// Adds the four products of the bytes of `b` and `c` in each 32-bit lane to that lane of `a`.
    Dot {
        signed: [bool; 2],
        lanes: u8,
    },
    /// Each byte of the result is one of the 32 in `a` and `b`, or zero for a larger index.
    Shuffle([u8; 16]),
    /// Each byte of `b`, less `first`, picks a byte of `a` if it is below `size`, and else `c`'s is kept.
    Lookup {
        first: u8,
        size: u8,
    },
    Crypto(CryptoOp),
    EightBit(EightBitOp),
}

impl VectorOp {
    #[inline(always)]
    pub fn apply(self, env: &mut FloatEnv, [a, b, c]: [u128; 3]) -> u128 {
        let mut saturated = false;
        let result = match self {
            VectorOp::Int { op, shape, sticky } => {
                let bits = shape.bits.into();
                let result = shape.collect(|lane| {
                    op.apply_noting(bits, shape.get(a, lane), shape.get(b, lane), &mut saturated)
                });
                saturated &= sticky;
                result
            }
            VectorOp::Float { kind, shape, to_bits } => Shape { bits: to_bits, ..shape }.collect(|lane| {
                kind.apply(env, [shape.get(a, lane), shape.get(b, lane), shape.get(c, lane)])
            }),
            VectorOp::Resize { resize, shape, to_bits } => Shape { bits: to_bits, ..shape }.collect(|lane| {
                let value = shape.get(a, lane);
                let exact: i128 =
                    if resize.signed { sign_extend(value, shape.bits.into()).into() } else { value.into() };
                resize
                    .saturate
                    .map_or(exact as u64, |signed| saturate(exact, to_bits.into(), signed, &mut saturated))
            }),
            VectorOp::DoublingMulAdd { subtract, shape } => shape.collect(|lane| {
                let bits = shape.bits.into();
                let [a, b, c] =
                    [a, b, c].map(|vector| i128::from(sign_extend(shape.get(vector, lane), bits)));
                let product = if subtract { -b * c } else { b * c };
                saturate(a + ((product + (1 << (bits - 2))) >> (bits - 1)), bits, true, &mut saturated)
            }),
            VectorOp::Dot { signed, lanes } => Shape { bits: 32, lanes }.collect(|lane| {
                let byte = |vector: u128, index: u32, signed| {
                    let byte = (vector >> (lane * 32 + index * 8)) as u8;
                    if signed { i64::from(byte as i8) } else { byte.into() }
                };
                let sum = (0..4).map(|index| byte(b, index, signed[0]) * byte(c, index, signed[1])).sum();
                ((a >> (lane * 32)) as u64).wrapping_add_signed(sum)
            }),
            VectorOp::Shuffle(indices) => {
                let bytes = [a.to_le_bytes(), b.to_le_bytes()];
                let pick = |index: u8| bytes.as_flattened().get(usize::from(index)).copied().unwrap_or(0);
                u128::from_le_bytes(indices.map(pick))
            }
            VectorOp::Lookup { first, size } => {
                let [table, indices, kept] = [a, b, c].map(u128::to_le_bytes);
                u128::from_le_bytes(std::array::from_fn(|lane| match indices[lane].wrapping_sub(first) {
                    index if index < size => table[usize::from(index & 15)],
                    _ => kept[lane],
                }))
            }
            VectorOp::Crypto(op) => op.apply(a, b, c),
            VectorOp::EightBit(op) => op.apply(&mut env.status, [a, b, c]),
        };
        env.status |= u64::from(saturated) * FloatEnv::SATURATED;
        result
    }
}
