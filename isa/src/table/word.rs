//! Words as integers, so that matching an operand compares numbers and not text.

use std::hash::Hasher;

use rustc_hash::FxHasher;

/// A word without regard to case. Up to eight bytes are the key itself; longer words are hashed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(u64);

const HASHED: u64 = 1 << 63;

impl Key {
    /// Stands after the last word of a line. No word has this key.
    pub const END: Key = Key(HASHED - 1);

    #[inline]
    pub fn new(word: &[u8]) -> Key {
        let pack =
            |bytes: &[u8]| bytes.iter().fold(0, |key, byte| key << 8 | u64::from(byte.to_ascii_lowercase()));
        if word.len() <= 8 {
            return Key(pack(word));
        }
        let mut hasher = FxHasher::default();
        word.chunks(8).for_each(|chunk| hasher.write_u64(pack(chunk)));
        Key(hasher.finish() | HASHED)
    }

    /// The key and length of the token that `text` starts with: a word, a word after a dot (`.4s`), or one byte.
    #[inline]
    pub fn of_token(text: &[u8]) -> (Key, usize) {
        let first = text[0];
        if first != b'.' && !is_word_byte(first) {
            return (Key::punctuation(first), 1);
        }
        let (mut key, mut length) = (u64::from(first.to_ascii_lowercase()), 1);
        while let Some(lower @ 1..) = text.get(length).map(|byte| IN_WORD[usize::from(*byte)]) {
            (key, length) = (key << 8 | u64::from(lower), length + 1);
        }
        (if length <= 8 { Key(key) } else { Key::new(&text[..length]) }, length)
    }

    pub const fn punctuation(byte: u8) -> Key {
        Key(byte as u64)
    }

    /// The word in lower case, if the key is exact.
    pub fn spelling(self) -> impl Iterator<Item = u8> {
        self.0.to_be_bytes().into_iter().skip_while(|byte| *byte == 0)
    }

    /// One of 64 bits, chosen by the word's first byte. A long word has them all.
    #[inline]
    pub fn initial(self) -> u64 {
        let first = self.0 >> (self.0.checked_ilog2().unwrap_or(0) / 8 * 8);
        if self.is_exact() { 1 << (first % 64) } else { u64::MAX }
    }

    /// Whether equal keys prove that the words are equal.
    #[inline]
    pub fn is_exact(self) -> bool {
        self.0 & HASHED == 0
    }
}

/// Each byte that a word can have, in lower case, and 0 for the others.
const IN_WORD: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0_u8);
    while byte < 128 {
        if byte.is_ascii_alphanumeric() || byte == b'_' {
            table[byte as usize] = byte.to_ascii_lowercase();
        }
        byte += 1;
    }
    table
};

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    IN_WORD[usize::from(byte)] != 0
}
