//! Arm's packed immediates, each in both directions.

use super::bits::ones;

/// The `width`-bit value of a logical immediate `N:immr:imms`: a rotated run of ones, repeated.
pub fn bitmask(field: u64, width: u32) -> Option<u64> {
    let (rotation, run) = ((field >> 6) as u32 & 63, field as u32 & 63);
    let size = 1 << ((field >> 6) as u32 & 64 | !run & 63).checked_ilog2()?;
    let (rotation, run) = (rotation % size, run % size + 1);
    (size <= width && run < size).then(|| repeat(ones(run), size).rotate_right(rotation) & ones(width))
}

pub fn bitmask_field(value: u64, width: u32) -> Option<u64> {
    let pattern = repeat(value, width);
    if value > ones(width) || pattern == 0 || pattern == u64::MAX {
        return None;
    }
    let size = [2, 4, 8, 16, 32, 64].into_iter().find(|&size| pattern.rotate_right(size) == pattern)?;
    let run = (pattern & ones(size)).count_ones();
    let start = (pattern & !pattern.rotate_left(1)).trailing_zeros();
    let (rotation, sized_run) = ((size - start) % size, !(2 * size - 1) & 63 | (run - 1));
    let field = u64::from((size & 64) << 6 | rotation << 6 | sized_run);
    (bitmask(field, width) == Some(value)).then_some(field)
}

fn repeat(element: u64, size: u32) -> u64 {
    (element & ones(size)).wrapping_mul(u64::MAX / ones(size.max(1)))
}

/// What a Thumb immediate's byte is multiplied by, for each of the four unrotated patterns.
const BYTE_PATTERNS: [u64; 4] = [1, 0x0001_0001, 0x0100_0100, 0x0101_0101];

/// The value of Thumb's `i:imm3:imm8`: a byte that is repeated, or rotated.
pub fn thumb_immediate(field: u64) -> Option<u64> {
    let byte = field & 0xff;
    match BYTE_PATTERNS.get(field as usize >> 8) {
        Some(&pattern) => (byte != 0 || pattern == 1).then_some(byte * pattern),
        None => Some((byte as u32 | 0x80).rotate_right(field as u32 >> 7).into()),
    }
}

pub fn thumb_immediate_field(value: u64) -> Option<u64> {
    let word = u32::try_from(value).ok()?;
    let rotation = word.leading_zeros() + 8;
    let rotated = u64::from(rotation << 7 | word.rotate_left(rotation) & 0x7f);
    [value & 0xff, 0x100 | value & 0xff, 0x200 | (value >> 8) & 0xff, 0x300 | value & 0xff, rotated & 0xfff]
        .into_iter()
        .find(|&field| thumb_immediate(field) == Some(value))
}

/// Each of eight bits widened to a byte.
pub fn byte_mask(field: u64) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|byte| if (field >> byte) & 1 == 1 { 0xff } else { 0 }))
}

/// The value of an 8-bit float: a sign, an exponent from -3 to 4 and four bits of fraction.
pub fn small_float(field: u64) -> f64 {
    let exponent = (((field >> 4) & 7) ^ 4) as i32 - 3;
    let magnitude = (16 + (field & 15)) as f64 / 16.0 * 2f64.powi(exponent);
    if field & 0x80 == 0 { magnitude } else { -magnitude }
}
