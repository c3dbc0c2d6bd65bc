//! Random instructions and values, which are often at an edge.

use addend_isa::{Mode, Pattern};
use fastrand::Rng;

/// A number from the environment.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// An integer or a float of `bits` bits, often one at an edge.
pub fn lane(rng: &mut Rng, bits: u32) -> u64 {
    let fraction = [3, 10, 23, 52][bits.ilog2() as usize - 3];
    let (all, sign) = (u64::MAX >> (64 - bits), 1u64 << (bits - 1));
    let (infinity, one) = ((sign - 1) >> fraction << fraction, (sign - 1) >> (fraction + 1) << fraction);
    let digits =
        rng.u64(..1 << fraction) >> rng.u32(..fraction) << rng.u32(..fraction) & ((1 << fraction) - 1);
    let value = match rng.u8(..16) {
        0 => 0,
        1 => rng.u64(..70),
        2 => rng.u64(1..70).wrapping_neg(),
        3 => sign.wrapping_add(rng.u64(..3)).wrapping_sub(1),
        4 => infinity,
        5 => infinity | digits,
        6 => rng.u64(..3) << fraction | digits,
        7 => (infinity - (rng.u64(1..3) << fraction)) | digits,
        8..11 => one.wrapping_add((rng.i64(-3..6) << fraction) as u64) | digits,
        11 => one.wrapping_add(rng.u64(..66) << fraction) | digits,
        12 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    (value ^ if rng.u8(..3) == 0 { sign } else { 0 }) & all
}

pub fn lanes(rng: &mut Rng, bits: u32) -> u64 {
    (0..64).step_by(bits as usize).map(|shift| lane(rng, bits) << shift).sum()
}

/// Four bytes that start with a row's fixed bits. After a 16-bit instruction comes an undefined one.
pub fn encoding(rng: &mut Rng, mode: Mode, pattern: Pattern) -> u32 {
    // Fields are often all zeros or all ones, so that short distances and special registers come up.
    let run = (u64::MAX >> rng.u32(44..64)) << rng.u32(..24);
    let bits = [rng.u64(..), rng.u64(..), rng.u64(..) | run, rng.u64(..) & !run][rng.usize(..4)];
    let word = (bits & !pattern.mask | pattern.value) as u32;
    match (mode, pattern.size) {
        (Mode::T32, 2) => word & 0xffff | 0xdefe_0000,
        (Mode::T32, _) => word.rotate_left(16),
        _ => word,
    }
}
