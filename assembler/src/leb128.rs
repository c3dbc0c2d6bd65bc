//! The variable-length integers of DWARF.

use smallvec::SmallVec;

/// Encodes `value` in at least `min_len` bytes.
pub fn encode(value: i64, is_signed: bool, min_len: usize) -> SmallVec<[u8; 16]> {
    encode_wide(if is_signed { value as u128 } else { (value as u64).into() }, is_signed, min_len)
}

#[inline]
pub fn encode_wide(mut rest: u128, is_signed: bool, min_len: usize) -> SmallVec<[u8; 16]> {
    let mut bytes = SmallVec::new();
    loop {
        let byte = rest as u8 & 0x7f;
        rest = if is_signed { (rest as i128 >> 7) as u128 } else { rest >> 7 };
        let sign = if is_signed && byte & 0x40 != 0 { u128::MAX } else { 0 };
        if rest == sign && bytes.len() + 1 >= min_len {
            bytes.push(byte);
            return bytes;
        }
        bytes.push(byte | 0x80);
    }
}

pub fn push_unsigned(bytes: &mut Vec<u8>, value: u64) {
    bytes.extend_from_slice(&encode(value as i64, false, 0));
}

pub fn push_signed(bytes: &mut Vec<u8>, value: i64) {
    bytes.extend_from_slice(&encode(value, true, 0));
}
