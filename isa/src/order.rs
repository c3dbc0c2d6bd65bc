//! How a number lies in memory.

use smallvec::SmallVec;

/// A number is stored as units, the most significant first, with each unit's bytes in one order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    /// In bytes.
    pub unit: u8,
    pub big_endian: bool,
}

impl Order {
    #[inline]
    pub fn load(self, bytes: &[u8]) -> u64 {
        let append = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
        if self.big_endian {
            return bytes.iter().fold(0, append);
        }
        bytes.chunks(self.unit.into()).flat_map(|unit| unit.iter().rev()).fold(0, append)
    }

    #[inline]
    pub fn store(self, word: u64, size: usize) -> SmallVec<[u8; 8]> {
        let mut bytes = SmallVec::from_buf(word.to_le_bytes());
        bytes.truncate(size);
        if self.big_endian {
            bytes.reverse();
        } else if size > self.unit.into() {
            bytes.reverse();
            bytes.chunks_mut(self.unit.into()).for_each(<[u8]>::reverse);
        }
        bytes
    }
}
