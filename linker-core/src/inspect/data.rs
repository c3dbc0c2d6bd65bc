//! Spells bytes that are not instructions, as the directives that would make them.

use addend_isa::{Custom, Mode, Order};

const SHORTEST_STRING: usize = 4;
const LONGEST_STRING: usize = 64;
const SHORTEST_FILL: usize = 16;

/// The directive for a number of this many bytes.
fn directive(size: usize) -> &'static str {
    match size {
        8 => ".quad",
        4 => ".word",
        2 => ".short",
        _ => ".byte",
    }
}

/// The start of `bytes`, which is at `address`, and how many bytes that takes.
pub(super) fn spell(bytes: &[u8], address: u64, custom: Option<Custom>) -> (String, usize) {
    let zeros = bytes.iter().take_while(|byte| **byte == 0).count();
    if zeros >= SHORTEST_FILL {
        let size = if zeros == bytes.len() { zeros } else { zeros & !3 };
        return (format!(".zero {size}"), size);
    }
    string(bytes).unwrap_or_else(|| {
        let fits = |size: &usize| *size <= bytes.len() && address.is_multiple_of(*size as u64);
        let size = [4, 2].into_iter().find(fits).unwrap_or(1);
        spell_number(&bytes[..size], custom)
    })
}

pub(super) fn spell_number(bytes: &[u8], custom: Option<Custom>) -> (String, usize) {
    let size = bytes.len();
    // The size of a described processor's `.word` varies.
    let directive = if custom.is_some() && size == 4 { ".long" } else { directive(size) };
    let order =
        Order { unit: size as u8, big_endian: custom.is_some_and(|custom| custom.settings.big_endian) };
    (format!("{directive} {:#0width$x}", order.load(bytes), width = size * 2 + 2), size)
}

/// The string that `bytes` start with, quoted, if they look like one.
pub(super) fn quoted_string(bytes: &[u8]) -> Option<String> {
    let (text, _) = string(bytes)?;
    Some(text.split_once(' ')?.1.to_owned())
}

fn string(bytes: &[u8]) -> Option<(String, usize)> {
    let is_text = |byte: &&u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    let length = bytes.iter().take(LONGEST_STRING).take_while(is_text).count();
    let is_ended = bytes.get(length) == Some(&0);
    if length < if is_ended { SHORTEST_STRING } else { 2 * SHORTEST_STRING } {
        return None;
    }
    let text = String::from_utf8_lossy(&bytes[..length]);
    Some((format!("{} {text:?}", if is_ended { ".asciz" } else { ".ascii" }), length + usize::from(is_ended)))
}

/// Code that is no instruction we know.
pub(super) fn spell_unknown(bytes: &[u8], address: u64, mode: Mode) -> (String, usize) {
    let (directive, size) = match (mode, bytes) {
        (Mode::T32, [_, 0xe8..=0xff, _, _, ..]) => (".inst.w", 4),
        (Mode::T32, [_, 0..=0xe7, ..]) => (".inst.n", 2),
        (Mode::A64 | Mode::A32, [_, _, _, _, ..]) => (".inst", 4),
        (Mode::Custom(custom), _) => {
            return spell_number(
                bytes.get(..custom.isa.order().unit.into()).unwrap_or(&bytes[..1]),
                Some(custom),
            );
        }
        _ => return spell(bytes, address, None),
    };
    (format!("{directive} 0x{}", units(&bytes[..size], Some(mode)).replace(' ', "")), size)
}

/// Bytes in hexadecimal: for code, in the units that the processor's manual draws.
pub fn units(bytes: &[u8], mode: Option<Mode>) -> String {
    let mut text = String::new();
    write_units(&mut text, bytes, mode);
    text
}

pub(super) fn write_units(out: &mut String, bytes: &[u8], mode: Option<Mode>) {
    let size = match mode {
        Some(Mode::A64 | Mode::A32) => 4,
        Some(Mode::T32) => 2,
        Some(Mode::Custom(custom)) if !custom.settings.big_endian => custom.isa.order().unit.into(),
        Some(Mode::Custom(_)) | None => 1,
    };
    for (index, unit) in bytes.chunks(size).enumerate() {
        out.push_str(if index == 0 { "" } else { " " });
        for byte in unit.iter().rev() {
            out.push(hex_digit(byte >> 4));
            out.push(hex_digit(*byte));
        }
    }
}

/// For the low four bits.
pub(super) fn hex_digit(bits: u8) -> char {
    char::from(b"0123456789abcdef"[usize::from(bits & 15)])
}
