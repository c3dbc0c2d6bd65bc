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

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The length of the token that `text` starts with: a word, a word after a dot (`.4s`), or one byte.
#[inline]
pub fn token_length(text: &[u8]) -> usize {
    match text.first() {
        Some(&first) if first == b'.' || is_word_byte(first) => {
            1 + text[1..].iter().take_while(|byte| is_word_byte(**byte)).count()
        }
        Some(_) => 1,
        None => 0,
    }
}
