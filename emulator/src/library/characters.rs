//! `<ctype.h>`, in the C locale.

use super::Returned::{Int, Word};
use super::numbers::is_space;
use super::{Call, Function, Returned, stubs};
use crate::host::Outcome;

pub(super) const FUNCTIONS: &[Function] = &[
    ("isupper", |c| is(c, 0)),
    ("islower", |c| is(c, 1)),
    ("isalpha", |c| is(c, 2)),
    ("isdigit", |c| is(c, 3)),
    ("isxdigit", |c| is(c, 4)),
    ("isspace", |c| is(c, 5)),
    ("isprint", |c| is(c, 6)),
    ("isgraph", |c| is(c, 7)),
    ("isblank", |c| is(c, 8)),
    ("iscntrl", |c| is(c, 9)),
    ("ispunct", |c| is(c, 10)),
    ("isalnum", |c| is(c, 11)),
    ("toupper __toupper", |c| Ok(Int(upper(c.int()?)))),
    ("tolower __tolower", |c| Ok(Int(lower(c.int()?)))),
    // glibc's headers turn the functions above into lookups in these tables.
    ("__ctype_b_loc", |c| table(c, 0, 2, |character| classes(character).swap_bytes().into())),
    ("__ctype_toupper_loc", |c| table(c, 1, 4, upper)),
    ("__ctype_tolower_loc", |c| table(c, 2, 4, lower)),
    ("isascii", |c| Ok(Int((0..128).contains(&c.int()?).into()))),
    ("toascii", |c| Ok(Int(c.int()? & 0x7f))),
    // Apple's headers call this for what they do not look up themselves.
    ("__maskrune", |c| Ok(Int((apple_classes(c.int()?) & c.word()? as u32) as i32))),
];

/// The symbol of the structure in which Apple's headers look up a character's classes.
pub(super) const APPLE_TABLE: &str = "__DefaultRuneLocale";

pub(super) fn apple_table() -> impl Iterator<Item = u8> {
    const HEADER_SIZE: usize = 60;
    [0; HEADER_SIZE].into_iter().chain((0..256).flat_map(|character| apple_classes(character).to_le_bytes()))
}

fn apple_classes(character: i32) -> u32 {
    /// Apple's bit for each of ours, but the last: a letter or a digit is asked for with the bits of both.
    const PLACES: [u32; 11] = [15, 12, 8, 10, 16, 14, 18, 11, 17, 9, 13];
    let classes = u32::from(classes(character));
    (0..).zip(PLACES).map(|(own, place)| (classes >> own & 1) << place).sum()
}

/// One bit for each class, in the order of the functions above.
fn classes(character: i32) -> u16 {
    let tests: [fn(&u8) -> bool; 12] = [
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
        u8::is_ascii_alphabetic,
        u8::is_ascii_digit,
        u8::is_ascii_hexdigit,
        |&byte| is_space(byte),
        |&byte| byte == b' ' || byte.is_ascii_graphic(),
        u8::is_ascii_graphic,
        |byte| b" \t".contains(byte),
        u8::is_ascii_control,
        u8::is_ascii_punctuation,
        u8::is_ascii_alphanumeric,
    ];
    u8::try_from(character)
        .map_or(0, |byte| (0..).zip(tests).map(|(bit, test)| u16::from(test(&byte)) << bit).sum())
}

fn is(call: &mut Call, class: u32) -> Outcome<Returned> {
    Ok(Int((classes(call.int()?) >> class & 1).into()))
}

fn upper(character: i32) -> i32 {
    u8::try_from(character).map_or(character, |byte| byte.to_ascii_uppercase().into())
}

fn lower(character: i32) -> i32 {
    u8::try_from(character).map_or(character, |byte| byte.to_ascii_lowercase().into())
}

/// Gives a pointer to a pointer to the entry for zero, in a table from -128 to 255.
fn table(call: &mut Call, index: u64, size: usize, entry: fn(i32) -> i32) -> Outcome<Returned> {
    let pointer = call.library.data + stubs::TABLE_POINTERS + index * 8;
    if call.memory().load(pointer, 8)? == 0 {
        let start = call.library.data + stubs::TABLES + index * 384 * 4;
        call.kernel.write_numbers(
            start,
            size,
            &(-128..256).map(|character| entry(character) as u64).collect::<Vec<_>>(),
        )?;
        call.memory().store(pointer, 8, start + 128 * size as u64)?;
    }
    Ok(Word(pointer))
}
