//! `<string.h>` and `<ctype.h>`, in the C locale.

use super::Returned::{Int, Word};
use super::numbers::is_space;
use super::{Call, Function, Returned, stubs};
use crate::host::Outcome;

pub(super) const FUNCTIONS: &[Function] = &[
    (
        "memcpy memmove __memcpy_chk __memmove_chk __aeabi_memcpy __aeabi_memcpy4 __aeabi_memcpy8 __aeabi_memmove __aeabi_memmove4 __aeabi_memmove8",
        |c| {
            let [to, from, size] = c.words()?;
            let bytes = c.memory().read_vec(from, size)?;
            Ok(c.memory().write(to, &bytes).map(|()| Word(to))?)
        },
    ),
    ("memset __memset_chk", |c| c.words().and_then(|[to, byte, size]| fill(c, to, byte, size))),
    ("__aeabi_memset __aeabi_memset4 __aeabi_memset8", |c| {
        c.words().and_then(|[to, size, byte]| fill(c, to, byte, size))
    }),
    ("bzero __aeabi_memclr __aeabi_memclr4 __aeabi_memclr8", |c| {
        c.words().and_then(|[to, size]| fill(c, to, 0, size))
    }),
    ("memcmp bcmp", |c| {
        let [a, b, size] = c.words()?;
        let (a, b) = (c.memory().read_vec(a, size)?, c.memory().read_vec(b, size)?);
        Ok(Int(a
            .iter()
            .zip(b)
            .map(|(&a, b)| i32::from(a) - i32::from(b))
            .find(|&difference| difference != 0)
            .unwrap_or(0)))
    }),
    ("memchr", |c| {
        let [start, wanted, size] = c.words()?;
        let offset = span(c, start, size, |byte| byte != wanted as u8)?;
        Ok(Word(if offset < size { start + offset } else { 0 }))
    }),
    ("strlen", |c| Ok(Word(c.string()?.len() as u64))),
    ("strnlen", |c| c.words().and_then(|[start, most]| span(c, start, most, |byte| byte != 0)).map(Word)),
    ("strcpy __strcpy_chk", |c| copy(c).map(|(to, _)| Word(to))),
    ("stpcpy", |c| copy(c).map(|(to, length)| Word(to + length))),
    ("strncpy __strncpy_chk", |c| {
        let [to, from, size] = c.words()?;
        let bytes = c.memory().read_string(from, size)?;
        fill(c, to, 0, size)?;
        Ok(c.memory().write(to, &bytes).map(|()| Word(to))?)
    }),
    ("strcat __strcat_chk", |c| c.words().and_then(|[to, from]| append(c, to, from, u64::MAX))),
    ("strncat", |c| c.words().and_then(|[to, from, most]| append(c, to, from, most))),
    ("strcmp strcoll", |c| c.words().and_then(|[a, b]| compare(c, [a, b, u64::MAX], u8::clone))),
    ("strncmp", |c| c.words().and_then(|arguments| compare(c, arguments, u8::clone))),
    ("strcasecmp", |c| c.words().and_then(|[a, b]| compare(c, [a, b, u64::MAX], u8::to_ascii_lowercase))),
    ("strncasecmp", |c| c.words().and_then(|arguments| compare(c, arguments, u8::to_ascii_lowercase))),
    ("strchr", |c| {
        let [start, wanted] = c.words()?;
        first_of(c, start, &[wanted as u8])
    }),
    ("strpbrk", |c| {
        let (start, set) = (c.word()?, c.string()?);
        first_of(c, start, &set)
    }),
    ("strrchr", |c| {
        let [start, wanted] = c.words()?;
        let bytes = c.memory().read_string(start, u64::MAX)?;
        let offset = if wanted as u8 == 0 {
            Some(bytes.len())
        } else {
            bytes.iter().rposition(|&byte| byte == wanted as u8)
        };
        Ok(Word(offset.map_or(0, |offset| start + offset as u64)))
    }),
    ("strstr", |c| {
        let (start, needle) = (c.word()?, c.string()?);
        let offset = memchr::memmem::find(&c.memory().read_string(start, u64::MAX)?, &needle);
        Ok(Word(offset.map_or(0, |offset| start + offset as u64)))
    }),
    ("strspn", |c| {
        c.word().and_then(|start| c.string().and_then(|set| run_of(c, start, &set, true))).map(Word)
    }),
    ("strcspn", |c| {
        c.word().and_then(|start| c.string().and_then(|set| run_of(c, start, &set, false))).map(Word)
    }),
    ("strtok", |c| strtok(c, false)),
    ("strtok_r", |c| strtok(c, true)),
    ("strsep", |c| {
        let (pointer, separators, word) = (c.word()?, c.string()?, c.word_size());
        let start = c.memory().load(pointer, word)?;
        if start != 0 {
            let end = start + run_of(c, start, &separators, false)?;
            let next = if c.memory().byte(end)? == 0 { 0 } else { end + 1 };
            c.memory().store(end, 1, 0)?;
            c.memory().store(pointer, word, next)?;
        }
        Ok(Word(start))
    }),
    ("strlcpy __strlcpy_chk", |c| {
        let (to, text, size) = (c.word()?, c.string()?, c.word()?);
        if size != 0 {
            c.write_string(to, &text[..text.len().min(size as usize - 1)])?;
        }
        Ok(Word(text.len() as u64))
    }),
    // Apple's compiler turns a loop that fills an array into this.
    ("memset_pattern16", |c| {
        let [to, pattern, size] = c.words()?;
        let (pattern, mut bytes) = (c.memory().read_vec(pattern, 16)?, c.memory().read_vec(to, size)?);
        bytes.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, &new)| *byte = new);
        Ok(c.memory().write(to, &bytes).map(|()| Returned::Nothing)?)
    }),
    ("isascii", |c| Ok(Int((0..128).contains(&c.int()?).into()))),
    ("strdup", |c| c.word().and_then(|from| duplicate(c, from, u64::MAX))),
    ("strndup", |c| c.words().and_then(|[from, most]| duplicate(c, from, most))),
    ("strerror", |c| {
        let (text, address) = (describe(c.int()?), c.library.data + stubs::TEXT);
        c.write_string(address, text.as_bytes()).map(|()| Word(address))
    }),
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
];

pub(super) fn describe(errno: i32) -> String {
    let text = match errno {
        0 => "Success",
        2 => "No such file or directory",
        4 => "Interrupted system call",
        5 => "Input/output error",
        9 => "Bad file descriptor",
        12 => "Cannot allocate memory",
        13 => "Permission denied",
        17 => "File exists",
        20 => "Not a directory",
        21 => "Is a directory",
        22 => "Invalid argument",
        24 => "Too many open files",
        29 => "Illegal seek",
        33 => "Numerical argument out of domain",
        34 => "Numerical result out of range",
        _ => return format!("Unknown error {errno}"),
    };
    text.to_owned()
}

fn fill(call: &mut Call, to: u64, byte: u64, size: u64) -> Outcome<Returned> {
    call.memory().check(crate::Access::Write, to, size as usize)?;
    for offset in (0..size).step_by(4096) {
        call.memory().write(to + offset, &[byte as u8; 4096][..(size - offset).min(4096) as usize])?;
    }
    Ok(Word(to))
}

/// How many bytes from `start` on, up to `most`, pass a test.
fn span(call: &mut Call, start: u64, most: u64, test: impl Fn(u8) -> bool) -> Outcome<u64> {
    for offset in 0..most {
        if !test(call.memory().byte(start.wrapping_add(offset))?) {
            return Ok(offset);
        }
    }
    Ok(most)
}

/// How many bytes of a string are all in a set, or all not in it.
fn run_of(call: &mut Call, start: u64, set: &[u8], inside: bool) -> Outcome<u64> {
    span(call, start, u64::MAX, |byte| byte != 0 && set.contains(&byte) == inside)
}

fn first_of(call: &mut Call, start: u64, set: &[u8]) -> Outcome<Returned> {
    let address = start + run_of(call, start, set, false)?;
    Ok(Word(if set.contains(&call.memory().byte(address)?) { address } else { 0 }))
}

fn copy(call: &mut Call) -> Outcome<(u64, u64)> {
    let (to, bytes) = (call.word()?, call.string()?);
    call.write_string(to, &bytes).map(|()| (to, bytes.len() as u64))
}

fn append(call: &mut Call, to: u64, from: u64, most: u64) -> Outcome<Returned> {
    let (bytes, end) = (call.memory().read_string(from, most)?, to + run_of(call, to, &[], false)?);
    call.write_string(end, &bytes).map(|()| Word(to))
}

fn compare(call: &mut Call, [a, b, most]: [u64; 3], fold: fn(&u8) -> u8) -> Outcome<Returned> {
    for offset in 0..most {
        let (a, b) =
            (call.memory().byte(a.wrapping_add(offset))?, call.memory().byte(b.wrapping_add(offset))?);
        if fold(&a) != fold(&b) || a == 0 {
            return Ok(Int(i32::from(fold(&a)) - i32::from(fold(&b))));
        }
    }
    Ok(Int(0))
}

fn duplicate(call: &mut Call, from: u64, most: u64) -> Outcome<Returned> {
    let bytes = call.memory().read_string(from, most)?;
    let copy = call
        .allocate(bytes.len() as u64 + 1, 1)
        .and_then(|copy| call.write_string(copy, &bytes).map(|()| copy));
    call.or_zero(copy)
}

/// If `reentrant`, a third argument points to where it goes on from.
fn strtok(call: &mut Call, reentrant: bool) -> Outcome<Returned> {
    let (given, separators, word) = (call.word()?, call.string()?, call.word_size());
    let saved = if reentrant { Some(call.word()?) } else { None };
    let from = match (given, saved) {
        (0, Some(saved)) => call.memory().load(saved, word)?,
        (0, None) => call.state.token,
        _ => given,
    };
    let start = from + run_of(call, from, &separators, true)?;
    let end = start + run_of(call, start, &separators, false)?;
    let is_last = call.memory().byte(end)? == 0;
    if !is_last {
        call.write_string(end, b"")?;
    }
    match saved {
        Some(saved) => call.memory().store(saved, word, end + u64::from(!is_last))?,
        None => call.state.token = end + u64::from(!is_last),
    }
    Ok(Word(if start == end { 0 } else { start }))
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
