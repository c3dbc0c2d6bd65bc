//! Names, and where they are written.

use std::borrow::Cow;
use std::fmt::{self, Write};

use smol_str::SmolStr;

/// A range of text that stays right when another function is edited.
///
/// At the top level, offsets count the module's text without the function bodies. Offsets from
/// [`Extent::BODY`] on count from the brace that opens a body. [`crate::View::span`] gives the real place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Extent {
    pub start: u32,
    pub end: u32,
}

impl Extent {
    pub(crate) const BODY: u32 = 1 << 31;

    /// From the start of this extent to the end of `last`.
    pub fn to(self, last: Extent) -> Extent {
        Extent { start: self.start, end: last.end }
    }

    pub fn contains(self, other: Extent) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// What follows a sigil. `%7` and `%"7"` are different names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Name {
    Number(u32),
    /// Backslashes, and bytes that are not UTF-8, stay escaped.
    Text(SmolStr),
}

impl Name {
    pub fn from_bytes(bytes: &[u8]) -> Name {
        Name::Text(to_text(bytes))
    }

    /// The name as a symbol spells it. An unnamed value has none.
    pub fn text(&self) -> Option<&str> {
        match self {
            Name::Number(_) => None,
            Name::Text(text) => Some(text),
        }
    }

    pub fn is_intrinsic(&self) -> bool {
        self.text().is_some_and(|text| text.starts_with("llvm."))
    }
}

/// The name as IR spells it after the sigil, in quotes where it needs them.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Name::Number(number) => return number.fmt(f),
            Name::Text(text) => text,
        };
        if text.bytes().all(is_name_byte) && text.starts_with(|first: char| !first.is_ascii_digit()) {
            return f.write_str(text);
        }
        f.write_char('"')?;
        for character in text.chars() {
            match character == '"' || character.is_ascii_control() {
                true => write!(f, "\\{:02X}", character as u8)?,
                false => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}

pub(crate) const fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_')
}

/// Bytes as text, one to one: see [`Name::Text`].
pub(crate) fn to_text(bytes: &[u8]) -> SmolStr {
    if let Ok(text) = str::from_utf8(bytes)
        && !bytes.contains(&b'\\')
    {
        return SmolStr::new(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(&chunk.valid().replace('\\', "\\5C"));
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:02X}")));
    }
    text.into()
}

/// The byte that starts `text`, which is inside quotes, and how many bytes spell it.
pub(crate) fn first_escaped(text: &[u8]) -> (u8, usize) {
    let digit = |index: usize| char::from(*text.get(index)?).to_digit(16);
    match (text, digit(1), digit(2)) {
        ([b'\\', b'\\', ..], ..) => (b'\\', 2),
        ([b'\\', ..], Some(high), Some(low)) => ((high << 4 | low) as u8, 3),
        _ => (text[0], 1),
    }
}

/// The bytes that the text between a pair of quotes stands for.
pub fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return Cow::Borrowed(text);
    }
    let mut bytes = Vec::with_capacity(text.len());
    while !text.is_empty() {
        let (byte, len) = first_escaped(text);
        bytes.push(byte);
        text = &text[len..];
    }
    Cow::Owned(bytes)
}
