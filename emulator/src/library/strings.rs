//! `<string.h>`, in the C locale.

use super::Returned::{Int, Word};
use super::{Call, Function, Returned, stubs};
use crate::host::Outcome;

pub(super) const FUNCTIONS: &[Function] = &[
    (
        "memcpy memmove __memcpy_chk __memmove_chk __aeabi_memcpy __aeabi_memcpy4 __aeabi_memcpy8 __aeabi_memmove __aeabi_memmove4 __aeabi_memmove8",
        |c| c.words().and_then(|[to, from, size]| transfer(c, to, from, size)).map(Word),
    ),
    ("mempcpy __mempcpy_chk", |c| {
        c.words().and_then(|[to, from, size]| Ok(Word(transfer(c, to, from, size)? + size)))
    }),
    ("bcopy", |c| c.words().and_then(|[from, to, size]| transfer(c, to, from, size)).map(Word)),
    ("memccpy __memccpy_chk", |c| {
        let [to, from, last, size] = c.words()?;
        let length = span(c, from, size, |byte| byte != last as u8)?;
        transfer(c, to, from, size.min(length + 1))
            .map(|_| Word(if length < size { to + length + 1 } else { 0 }))
    }),
    ("memset __memset_chk", |c| c.words().and_then(|[to, byte, size]| fill(c, to, byte, size))),
    ("__aeabi_memset __aeabi_memset4 __aeabi_memset8", |c| {
        c.words().and_then(|[to, size, byte]| fill(c, to, byte, size))
    }),
    ("bzero __bzero explicit_bzero __aeabi_memclr __aeabi_memclr4 __aeabi_memclr8", |c| {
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
    ("memrchr", |c| {
        let [start, wanted, size] = c.words()?;
        Ok(found(start, memchr::memrchr(wanted as u8, &c.memory().read_vec(start, size)?)))
    }),
    ("memmem", |c| {
        let [start, size, needle, length] = c.words()?;
        Ok(found(
            start,
            memchr::memmem::find(&c.memory().read_vec(start, size)?, &c.memory().read_vec(needle, length)?),
        ))
    }),
    ("wcslen", |c| Ok(Word(c.wide_string(usize::MAX)?.len() as u64))),
    ("strlen", |c| Ok(Word(c.string()?.len() as u64))),
    ("strnlen", |c| c.words().and_then(|[start, most]| span(c, start, most, |byte| byte != 0)).map(Word)),
    ("strcpy __strcpy_chk", |c| copy(c).map(|(to, _)| Word(to))),
    ("stpcpy __stpcpy_chk", |c| copy(c).map(|(to, length)| Word(to + length))),
    ("strncpy __strncpy_chk", |c| copy_and_pad(c).map(|(to, _)| Word(to))),
    ("stpncpy __stpncpy_chk", |c| copy_and_pad(c).map(|(to, length)| Word(to + length))),
    ("strcat __strcat_chk", |c| c.words().and_then(|[to, from]| append(c, to, from, u64::MAX))),
    ("strncat __strncat_chk", |c| c.words().and_then(|[to, from, most]| append(c, to, from, most))),
    ("strcmp strcoll", |c| c.words().and_then(|[a, b]| compare(c, [a, b, u64::MAX], u8::clone))),
    ("strncmp", |c| c.words().and_then(|arguments| compare(c, arguments, u8::clone))),
    ("strcasecmp _stricmp", |c| {
        c.words().and_then(|[a, b]| compare(c, [a, b, u64::MAX], u8::to_ascii_lowercase))
    }),
    ("strncasecmp", |c| c.words().and_then(|arguments| compare(c, arguments, u8::to_ascii_lowercase))),
    ("strchr index", |c| {
        let [start, wanted] = c.words()?;
        first_of(c, start, &[wanted as u8])
    }),
    ("strchrnul", |c| {
        c.words().and_then(|[start, wanted]| Ok(Word(start + run_of(c, start, &[wanted as u8], false)?)))
    }),
    ("strpbrk", |c| {
        let (start, set) = (c.word()?, c.string()?);
        first_of(c, start, &set)
    }),
    ("strrchr rindex", |c| {
        let [start, wanted] = c.words()?;
        let bytes = c.memory().read_string(start, u64::MAX)?;
        let offset = if wanted as u8 == 0 {
            Some(bytes.len())
        } else {
            bytes.iter().rposition(|&byte| byte == wanted as u8)
        };
        Ok(found(start, offset))
    }),
    ("strstr", |c| search(c, |_| {})),
    ("strcasestr", |c| search(c, <[u8]>::make_ascii_lowercase)),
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
    ("strlcpy __strlcpy_chk strxfrm", |c| {
        let (to, text, size) = (c.word()?, c.string()?, c.word()?);
        c.write_within([to, size], &text).map(|()| Word(text.len() as u64))
    }),
    ("strlcat __strlcat_chk", |c| {
        let (to, text, size) = (c.word()?, c.string()?, c.word()?);
        let used = span(c, to, size, |byte| byte != 0)?;
        c.write_within([to + used, size - used], &text).map(|()| Word(used + text.len() as u64))
    }),
    // Apple's compiler turns a loop that fills an array into these.
    ("memset_pattern4", |c| repeat(c, 4)),
    ("memset_pattern8", |c| repeat(c, 8)),
    ("memset_pattern16", |c| repeat(c, 16)),
    ("strdup __strdup _strdup", |c| c.word().and_then(|from| duplicate(c, from, u64::MAX))),
    ("strndup", |c| c.words().and_then(|[from, most]| duplicate(c, from, most))),
    ("strerror", |c| {
        // Programs keep these pointers, so each text has a place of its own.
        let errno = c.int()?;
        if !c.state.error_texts.contains_key(&errno) {
            let text = describe(errno);
            let address = c.allocate(text.len() as u64 + 1, 1)?;
            c.write_string(address, text.as_bytes())?;
            c.state.error_texts.insert(errno, address);
        }
        Ok(Word(c.state.error_texts[&errno]))
    }),
    ("strerror_r", |c| {
        let (text, buffer) = (describe(c.int()?), c.words()?);
        // Under this name, glibc's gives the text.
        let gives_text = c.library.os == addend_isa::Os::Linux;
        c.write_within(buffer, text.as_bytes()).map(|()| Word(if gives_text { buffer[0] } else { 0 }))
    }),
    ("__xpg_strerror_r", |c| {
        let (text, buffer) = (describe(c.int()?), c.words()?);
        c.write_within(buffer, text.as_bytes()).map(|()| Int(0))
    }),
];

/// What `strerror` says of the first numbers, which every system shares.
#[rustfmt::skip]
const ERRORS: [&str; 35] = [
    "Success", "Operation not permitted", "No such file or directory", "No such process", "Interrupted system call",
    "Input/output error", "No such device or address", "Argument list too long", "Exec format error",
    "Bad file descriptor", "No child processes", "Resource temporarily unavailable", "Cannot allocate memory",
    "Permission denied", "Bad address", "Block device required", "Device or resource busy", "File exists",
    "Invalid cross-device link", "No such device", "Not a directory", "Is a directory", "Invalid argument",
    "Too many open files in system", "Too many open files", "Inappropriate ioctl for device", "Text file busy",
    "File too large", "No space left on device", "Illegal seek", "Read-only file system", "Too many links",
    "Broken pipe", "Numerical argument out of domain", "Numerical result out of range",
];

fn describe(errno: i32) -> String {
    let text = match errno {
        0..=34 => ERRORS[errno as usize],
        36 => "File name too long",
        38 => "Function not implemented",
        39 => "Directory not empty",
        75 => "Value too large for defined data type",
        84 => "Invalid or incomplete multibyte or wide character",
        _ => return format!("Unknown error {errno}"),
    };
    text.to_owned()
}

impl Call<'_> {
    /// What `errno` means.
    pub(super) fn last_error(&mut self) -> Outcome<String> {
        Ok(describe(self.kernel.cpu.memory.load(self.library.data + stubs::ERRNO, 4)? as i32))
    }

    /// Writes as much of a string as fits in a buffer with the zero after it.
    pub(super) fn write_within(&mut self, [to, size]: [u64; 2], text: &[u8]) -> Outcome<()> {
        size.checked_sub(1)
            .map_or(Ok(()), |most| self.write_string(to, &text[..text.len().min(most as usize)]))
    }
}

fn found(start: u64, offset: Option<usize>) -> Returned {
    Word(offset.map_or(0, |offset| start + offset as u64))
}

/// Reads little more than up to the match, or a loop over one long string would read all of it each time.
fn search(call: &mut Call, fold: fn(&mut [u8])) -> Outcome<Returned> {
    let (start, mut needle, mut most) = (call.word()?, call.string()?, 64);
    fold(&mut needle);
    loop {
        let mut text = call.memory().read_string(start, most)?;
        fold(&mut text);
        match memchr::memmem::find(&text, &needle) {
            None if text.len() as u64 == most => most *= 4,
            offset => return Ok(found(start, offset)),
        }
    }
}

fn transfer(call: &mut Call, to: u64, from: u64, size: u64) -> Outcome<u64> {
    let bytes = call.memory().read_vec(from, size)?;
    Ok(call.memory().write(to, &bytes).map(|()| to)?)
}

fn repeat(call: &mut Call, period: u64) -> Outcome<Returned> {
    let [to, pattern, size] = call.words()?;
    let (pattern, mut bytes) = (call.memory().read_vec(pattern, period)?, call.memory().read_vec(to, size)?);
    bytes.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, &new)| *byte = new);
    Ok(call.memory().write(to, &bytes).map(|()| Returned::Nothing)?)
}

fn copy_and_pad(call: &mut Call) -> Outcome<(u64, u64)> {
    let [to, from, size] = call.words()?;
    let bytes = call.memory().read_string(from, size)?;
    fill(call, to, 0, size)?;
    Ok(call.memory().write(to, &bytes).map(|()| (to, bytes.len() as u64))?)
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
