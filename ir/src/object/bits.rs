//! Puts numbers into little-endian bytes, at any bit.

use num_bigint::{BigInt, Sign};

use crate::DataLayout;
use crate::model::*;

/// Sets `bits` bits from the bit `start` on. Those past the end of `bytes` are dropped.
pub(super) fn put(bytes: &mut [u8], start: u64, bits: u64, value: &BigInt) {
    let (source, shift) = (value.to_signed_bytes_le(), start % 8);
    let sign = if value.sign() == Sign::Minus { 0xff } else { 0 };
    let mut copied = 0;
    if let (0, Some(room)) = (shift, bytes.get_mut((start / 8) as usize..((start + bits) / 8) as usize)) {
        copied = room.len();
        let (low, high) = room.split_at_mut(source.len().min(copied));
        low.copy_from_slice(&source[..low.len()]);
        high.fill(sign);
    }
    for (index, done) in (0..bits).step_by(8).enumerate().skip(copied) {
        let mask = ((1u16 << (bits - done).min(8)) - 1) << shift;
        let byte = u16::from(source.get(index).copied().unwrap_or(sign)) << shift & mask;
        let places = bytes.iter_mut().skip((start / 8) as usize + index);
        for ((place, mask), byte) in places.zip(mask.to_le_bytes()).zip(byte.to_le_bytes()) {
            *place = *place & !mask | byte;
        }
    }
}

/// Fills `bytes` with copies of its first `period`.
pub(super) fn repeat(bytes: &mut [u8], mut period: usize) {
    while period > 0 && period < bytes.len() {
        bytes.copy_within(..period.min(bytes.len() - period), period);
        period *= 2;
    }
}

/// Writes a vector of the type `ty`, if its lanes are all numbers or undefined.
pub(super) fn pack(bytes: &mut [u8], lanes: &Folded<'_>, ty: Type, layout: &DataLayout) -> Option<()> {
    lanes.values().all(|lane| lane.number().is_some() || lane.is_undefined()).then_some(())?;
    let bits = layout.bits(ty.scalar());
    if let Some(rest) = lanes.rest.number() {
        // Eight lanes of any width end at the end of a byte.
        (0..8).for_each(|lane| put(bytes, lane * bits, bits, rest));
        repeat(bytes, bits as usize);
        put(bytes, layout.bits(ty), 7, &BigInt::ZERO);
    }
    for (index, lane) in &lanes.listed {
        put(bytes, u64::from(*index) * bits, bits, lane.number().unwrap_or(&BigInt::ZERO));
    }
    Some(())
}
