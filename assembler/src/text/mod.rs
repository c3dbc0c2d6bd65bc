//! Reading text: a [`Reader`] cuts it into statements, and a [`Cursor`] takes one statement apart.

mod cursor;
mod literal;
mod reader;

use std::borrow::Cow;

use addend_isa::{Arch, Format, Target};

pub use cursor::Cursor;
pub use literal::FloatFormat;
pub use reader::{Reader, Statement};

/// The punctuation that differs between targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `//` starts a comment, and `;` ends a statement.
    Gnu,
    /// `@` starts a comment too.
    Arm,
    /// `;` starts a comment, and `%%` ends a statement.
    Apple,
    /// This byte starts a comment too.
    Described(u8),
}

impl Dialect {
    pub fn of(target: &Target) -> Dialect {
        match (target.arch, target.format()) {
            (Arch::Arm, _) => Dialect::Arm,
            (Arch::Custom(custom), _) if let &[marker] = custom.settings.comment.as_bytes() => {
                Dialect::Described(marker)
            }
            (_, Format::MachO) => Dialect::Apple,
            _ => Dialect::Gnu,
        }
    }
}

const NAME_BYTES: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'?');
        byte += 1;
    }
    table
};

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[byte as usize]
}

#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0b | 0x0c)
}

/// Where the run of name bytes at `start` ends.
#[inline]
pub fn name_end(text: &[u8], start: usize) -> usize {
    start + text[start..].iter().take_while(|&&byte| is_name_byte(byte)).count()
}

#[inline]
pub fn lowercase(word: &[u8]) -> Cow<'_, [u8]> {
    if word.iter().any(u8::is_ascii_uppercase) { word.to_ascii_lowercase().into() } else { word.into() }
}

/// Source text for a message, cut to a length that can be read.
pub fn show(text: &[u8]) -> Cow<'_, str> {
    match text.get(..120) {
        Some(start) => format!("{}...", String::from_utf8_lossy(start)).into(),
        None => String::from_utf8_lossy(text),
    }
}
