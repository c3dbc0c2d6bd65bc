//! `<stdio.h>`.
//!
//! Output is never held back, so it appears in order with the program's own system calls, and a fault loses none.

use std::collections::{BTreeMap, VecDeque};

use super::Returned::{Int, Nothing, Word};
use super::scan::Source;
use super::stubs::FIRST_STREAM;
use super::{Call, Function, Returned, misuse};
use crate::host::{Errno, Failure, OpenMode, Outcome, Whence};

const INPUT: usize = 0;
const OUTPUT: usize = 1;
const ERROR: usize = 2;

/// Reads the format, and then goes on to the arguments that are given directly or in a `va_list`.
fn format_of(call: &mut Call, in_list: bool) -> Outcome<Vec<u8>> {
    let format = call.string()?;
    if in_list {
        call.list()?
    } else {
        call.variadic()
    };
    Ok(format)
}

pub(super) const FUNCTIONS: &[Function] = &[
    ("printf", |c| print(c, OUTPUT, false)),
    ("vprintf", |c| print(c, OUTPUT, true)),
    ("fprintf", |c| c.stream().and_then(|stream| print(c, stream, false))),
    ("vfprintf", |c| c.stream().and_then(|stream| print(c, stream, true))),
    ("sprintf", |c| c.word().and_then(|to| print_into(c, [to, u64::MAX], false))),
    ("vsprintf", |c| c.word().and_then(|to| print_into(c, [to, u64::MAX], true))),
    ("snprintf", |c| c.words().and_then(|buffer| print_into(c, buffer, false))),
    ("vsnprintf", |c| c.words().and_then(|buffer| print_into(c, buffer, true))),
    ("dprintf", |c| print_to_descriptor(c, false)),
    ("vdprintf", |c| print_to_descriptor(c, true)),
    ("asprintf", |c| print_into_new(c, false)),
    ("vasprintf", |c| print_into_new(c, true)),
    ("__printf_chk", |c| c.word().and_then(|_| print(c, OUTPUT, false))),
    ("__fprintf_chk", |c| c.stream().and_then(|stream| c.word().and_then(|_| print(c, stream, false)))),
    ("__sprintf_chk", |c| c.words().and_then(|[to, _, _]| print_into(c, [to, u64::MAX], false))),
    ("__snprintf_chk", |c| c.words().and_then(|[to, size, _, _]| print_into(c, [to, size], false))),
    ("__vprintf_chk", |c| c.word().and_then(|_| print(c, OUTPUT, true))),
    ("__vfprintf_chk", |c| c.stream().and_then(|stream| c.word().and_then(|_| print(c, stream, true)))),
    ("__vsprintf_chk", |c| c.words().and_then(|[to, _, _]| print_into(c, [to, u64::MAX], true))),
    ("__vsnprintf_chk", |c| c.words().and_then(|[to, size, _, _]| print_into(c, [to, size], true))),
    ("scanf __isoc99_scanf __isoc23_scanf", |c| scan(c, Source::Stream(INPUT), false)),
    ("fscanf __isoc99_fscanf __isoc23_fscanf", |c| {
        c.stream().and_then(|stream| scan(c, Source::Stream(stream), false))
    }),
    ("sscanf __isoc99_sscanf __isoc23_sscanf", |c| {
        c.string().and_then(|text| scan(c, Source::Text(text), false))
    }),
    ("vsscanf __isoc99_vsscanf __isoc23_vsscanf", |c| {
        c.string().and_then(|text| scan(c, Source::Text(text), true))
    }),
    ("vscanf __isoc99_vscanf __isoc23_vscanf", |c| scan(c, Source::Stream(INPUT), true)),
    ("vfscanf __isoc99_vfscanf __isoc23_vfscanf", |c| {
        c.stream().and_then(|stream| scan(c, Source::Stream(stream), true))
    }),
    ("puts", |c| c.string().and_then(|text| c.put(OUTPUT, &[&text[..], b"\n"].concat()))),
    ("fputs fputs_unlocked", |c| {
        c.string().and_then(|text| c.stream().and_then(|stream| c.put(stream, &text)))
    }),
    ("putchar putchar_unlocked", |c| c.int().and_then(|byte| put_byte(c, byte, OUTPUT))),
    ("fputc putc _IO_putc putc_unlocked fputc_unlocked", |c| {
        c.int().and_then(|byte| c.stream().and_then(|stream| put_byte(c, byte, stream)))
    }),
    ("fwrite fwrite_unlocked", |c| {
        let ([from, size, count], stream) = (c.words()?, c.stream()?);
        let bytes = c.memory().read_vec(from, size.saturating_mul(count))?;
        let written = c.put(stream, &bytes).map(|_| count.min(bytes.len() as u64));
        c.or_zero(written)
    }),
    ("perror", |c| {
        let (prefix, text) = (c.word()?, c.last_error()?);
        let prefix = if prefix == 0 { Vec::new() } else { c.memory().read_string(prefix, u64::MAX)? };
        c.put(
            ERROR,
            &[&prefix[..], if prefix.is_empty() { b"" } else { b": " }, text.as_bytes(), b"\n"].concat(),
        )
    }),
    ("getchar getchar_unlocked", |c| get_byte(c, INPUT)),
    ("fgetc getc _IO_getc getc_unlocked fgetc_unlocked", |c| {
        c.stream().and_then(|stream| get_byte(c, stream))
    }),
    ("ungetc", |c| {
        let (byte, stream) = (c.int()?, c.stream()?);
        if byte != -1 {
            let stream = c.state.streams.get(stream)?;
            stream.input.push_front(byte as u8);
            stream.at_end = false;
        }
        Ok(Int(byte))
    }),
    ("fgets", |c| {
        let (to, size, stream) = (c.word()?, c.int()?, c.stream()?);
        let line = c.get(stream, (size.max(1) - 1) as usize, Some(b'\n'));
        let stored = line.and_then(|line| {
            if line.is_empty() && size != 1 { Ok(0) } else { c.write_string(to, &line).map(|()| to) }
        });
        c.or_zero(stored)
    }),
    ("gets", |c| {
        let (to, line) = (c.word()?, c.get(INPUT, usize::MAX, Some(b'\n'))?);
        if line.is_empty() {
            Ok(Word(0))
        } else {
            c.write_string(to, line.strip_suffix(b"\n").unwrap_or(&line)).map(|()| Word(to))
        }
    }),
    ("getline", |c| c.words().and_then(|buffer| get_until(c, buffer, b'\n'))),
    ("getdelim __getdelim", |c| {
        c.words().and_then(|[pointer, size, end]| get_until(c, [pointer, size], end as u8))
    }),
    ("fread fread_unlocked", |c| {
        let ([to, size, count], stream) = (c.words()?, c.stream()?);
        let bytes = c.get(stream, size.saturating_mul(count) as usize, None);
        let read = bytes
            .and_then(|bytes| Ok(c.memory().write(to, &bytes).map(|()| bytes.len() as u64 / size.max(1))?));
        c.or_zero(read)
    }),
    ("fopen fopen64", |c| {
        let stream = open(c);
        c.or_zero(stream)
    }),
    ("freopen freopen64", |c| {
        let stream = reopen(c);
        c.or_zero(stream)
    }),
    ("tmpfile tmpfile64", |c| {
        let descriptor = c.kernel.process.descriptors.open_unnamed(c.kernel.host);
        let stream = descriptor.map(|descriptor| c.state.streams.add(descriptor));
        c.or_zero(stream)
    }),
    ("fdopen", |c| {
        let descriptor = c.int()? as u32;
        let stream = c.kernel.process.descriptors.mode(descriptor).map(|_| c.state.streams.add(descriptor));
        c.or_zero(stream)
    }),
    ("fclose", |c| {
        let stream = c.stream()?;
        c.state.streams.0.remove(&stream);
        c.kernel.process.descriptors.close(c.kernel.host, stream as u32).map(|()| Int(0))
    }),
    ("fflush fflush_unlocked setvbuf setbuf setlinebuf setbuffer flockfile funlockfile", |_| Ok(Int(0))),
    ("feof", |c| c.stream().and_then(|stream| Ok(Int(c.state.streams.get(stream)?.at_end.into())))),
    ("ferror", |c| c.stream().and_then(|stream| Ok(Int(c.state.streams.get(stream)?.failed.into())))),
    ("clearerr", |c| {
        let stream = c.stream().and_then(|stream| c.state.streams.get(stream))?;
        (stream.at_end, stream.failed) = (false, false);
        Ok(Nothing)
    }),
    ("fileno", |c| c.stream().map(|stream| Int(stream as i32))),
    ("fseek fseeko", |c| {
        let (stream, offset, whence) = (c.stream()?, c.long()?, Whence::from_number(c.word()?)?);
        c.seek(stream, offset, whence).map(|_| Int(0))
    }),
    ("ftell ftello", |c| c.stream().and_then(|stream| c.tell(stream)).map(Word)),
    ("rewind", |c| c.stream().and_then(|stream| c.seek(stream, 0, Whence::Start)).map(|_| Nothing)),
    ("fgetpos", |c| {
        let (stream, pointer, word) = (c.stream()?, c.word()?, c.word_size());
        let position = c.tell(stream)?;
        Ok(c.memory().store(pointer, word, position).map(|()| Int(0))?)
    }),
    ("fsetpos", |c| {
        let (stream, pointer, word) = (c.stream()?, c.word()?, c.word_size());
        let position = c.memory().load(pointer, word)?;
        c.seek(stream, position as i64, Whence::Start).map(|_| Int(0))
    }),
];

#[derive(Clone, Default)]
struct Stream {
    /// Read from the descriptor, and not yet by the program.
    input: VecDeque<u8>,
    at_end: bool,
    failed: bool,
}

/// The open streams, by their descriptors.
#[derive(Clone)]
pub(super) struct Streams(BTreeMap<usize, Stream>);

impl Default for Streams {
    fn default() -> Streams {
        Streams([INPUT, OUTPUT, ERROR].map(|stream| (stream, Stream::default())).into())
    }
}

impl Streams {
    /// Gives the new stream's `FILE *`.
    fn add(&mut self, descriptor: u32) -> u64 {
        self.0.insert(descriptor as usize, Stream::default());
        FIRST_STREAM + u64::from(descriptor) * 16
    }

    fn get(&mut self, stream: usize) -> Outcome<&mut Stream> {
        Ok(self.0.get_mut(&stream).ok_or(Errno::BAD_DESCRIPTOR)?)
    }
}

impl Call<'_> {
    /// A `FILE *` argument.
    fn stream(&mut self) -> Outcome<usize> {
        let pointer = self.word()?;
        let stream = (pointer.wrapping_sub(FIRST_STREAM) / 16) as usize;
        let is_open = pointer % 16 == 0 && self.state.streams.0.contains_key(&stream);
        is_open.then_some(stream).ok_or_else(|| misuse(format!("{pointer:#x} is not an open `FILE *`")))
    }

    /// The byte that is `offset` bytes ahead in a stream.
    pub(super) fn peek(&mut self, index: usize, offset: usize) -> Outcome<Option<u8>> {
        let stream = self.state.streams.get(index)?;
        while stream.input.len() <= offset && !stream.at_end {
            if offset as u64 > self.kernel.cpu.memory.limit() {
                return Err(Errno::NO_MEMORY.into());
            }
            let bytes = self.kernel.read(index as u32, 4096).inspect_err(|failure| {
                stream.failed |= matches!(failure, Failure::Errno(errno) if *errno != Errno::RESTART)
            })?;
            stream.at_end = bytes.is_empty();
            stream.input.extend(bytes);
        }
        Ok(stream.input.get(offset).copied())
    }

    pub(super) fn consume(&mut self, stream: usize, count: usize) -> Outcome<Vec<u8>> {
        Ok(self.state.streams.get(stream)?.input.drain(..count).collect())
    }

    /// Reads up to `most` bytes, or up to and with `end`.
    fn get(&mut self, stream: usize, most: usize, end: Option<u8>) -> Outcome<Vec<u8>> {
        let mut count = 0;
        while count < most
            && let Some(byte) = self.peek(stream, count)?
        {
            count += 1;
            if Some(byte) == end {
                break;
            }
        }
        self.consume(stream, count)
    }

    fn put(&mut self, stream: usize, bytes: &[u8]) -> Outcome<Returned> {
        if !self.state.streams.get(stream)?.input.is_empty() {
            self.seek(stream, 0, Whence::Here)?;
        }
        let written = self.kernel.write(stream as u32, bytes);
        self.state.streams.get(stream)?.failed |= written.is_err();
        written.map(|count| Int(count as i32))
    }

    /// Unlike a seek, this keeps the mark of the file's end and what `ungetc` put back.
    fn tell(&mut self, index: usize) -> Outcome<u64> {
        let unread = self.state.streams.get(index)?.input.len() as u64;
        let position =
            self.kernel.process.descriptors.seek(self.kernel.host, index as u32, 0, Whence::Here)?;
        Ok(position.saturating_sub(unread))
    }

    fn seek(&mut self, index: usize, offset: i64, whence: Whence) -> Outcome<u64> {
        let stream = self.state.streams.get(index)?;
        let unread = if matches!(whence, Whence::Here) { stream.input.len() as i64 } else { 0 };
        let position = self.kernel.process.descriptors.seek(
            self.kernel.host,
            index as u32,
            offset.saturating_sub(unread),
            whence,
        )?;
        *stream = Stream { failed: stream.failed, ..Stream::default() };
        Ok(position)
    }
}

fn print(call: &mut Call, stream: usize, in_list: bool) -> Outcome<Returned> {
    let text = format_of(call, in_list).and_then(|format| call.format(&format))?;
    call.put(stream, &text)
}

fn print_into(call: &mut Call, [to, size]: [u64; 2], in_list: bool) -> Outcome<Returned> {
    let text = format_of(call, in_list).and_then(|format| call.format(&format))?;
    call.write_within([to, size], &text).map(|()| Int(text.len() as i32))
}

fn print_to_descriptor(call: &mut Call, in_list: bool) -> Outcome<Returned> {
    let (descriptor, text) = (call.int()?, format_of(call, in_list).and_then(|format| call.format(&format))?);
    call.kernel.write(descriptor as u32, &text).map(Word)
}

fn print_into_new(call: &mut Call, in_list: bool) -> Outcome<Returned> {
    let (pointer, word) = (call.word()?, call.word_size());
    let text = format_of(call, in_list).and_then(|format| call.format(&format))?;
    let buffer = call.allocate(text.len() as u64 + 1, 1)?;
    call.memory().store(pointer, word, buffer)?;
    call.write_string(buffer, &text).map(|()| Int(text.len() as i32))
}

fn scan(call: &mut Call, source: Source, in_list: bool) -> Outcome<Returned> {
    format_of(call, in_list).and_then(|format| call.scan(source, &format))
}

fn put_byte(call: &mut Call, byte: i32, stream: usize) -> Outcome<Returned> {
    call.put(stream, &[byte as u8]).map(|_| Int(byte & 0xff))
}

fn get_byte(call: &mut Call, stream: usize) -> Outcome<Returned> {
    Ok(Int(call.get(stream, 1, None)?.first().map_or(-1, |&byte| byte.into())))
}

fn get_until(call: &mut Call, [pointer, capacity]: [u64; 2], end: u8) -> Outcome<Returned> {
    let (stream, word) = (call.stream()?, call.word_size());
    let line = call.get(stream, usize::MAX, Some(end))?;
    let (mut buffer, needed) = (call.memory().load(pointer, word)?, line.len() as u64 + 1);
    if buffer == 0 || call.memory().load(capacity, word)? < needed {
        call.free(buffer)?;
        buffer = call.allocate(needed, 1)?;
        call.memory().store(pointer, word, buffer)?;
        call.memory().store(capacity, word, needed)?;
    }
    call.write_string(buffer, &line)
        .map(|()| Word(if line.is_empty() { u64::MAX } else { line.len() as u64 }))
}

fn open_file(call: &mut Call) -> Outcome<u32> {
    let path = call.word().and_then(|path| call.kernel.path_at(path))?;
    let mode = OpenMode::from_letters(&call.string()?).ok_or(Errno::INVALID)?;
    call.kernel.process.descriptors.open(call.kernel.host, &path, mode)
}

fn open(call: &mut Call) -> Outcome<u64> {
    open_file(call).map(|descriptor| call.state.streams.add(descriptor))
}

fn reopen(call: &mut Call) -> Outcome<u64> {
    let (file, stream) = (open_file(call)?, call.stream()? as u32);
    let (descriptors, host) = (&mut call.kernel.process.descriptors, &mut *call.kernel.host);
    descriptors.duplicate(host, file, stream).and(descriptors.close(host, file))?;
    Ok(call.state.streams.add(stream))
}
