//! Clocks, descriptors and the other small services of a system.

use std::time::Duration;

use addend_isa::Os;

use super::Returned::{Double, Int, Word};
use super::{Call, Function, Returned, misuse, stubs};
use crate::host::{Errno, Outcome};
use crate::linux::{FileCall, PROCESS_ID, PathCall, apple};

const LONGEST_PATH: u64 = 4096;

pub(super) const FUNCTIONS: &[Function] = &[
    ("time", |c| {
        let (address, now, size) = (c.word()?, c.kernel.clock(0).as_secs(), c.word_size());
        Ok(c.kernel.write_optional(address, size, &[now]).map(|()| Word(now))?)
    }),
    ("difftime", |c| Ok(Double(c.long()? as f64 - c.long()? as f64))),
    ("clock", |c| Ok(Word(c.kernel.processor_time().as_micros() as u64))),
    ("clock_gettime", |c| c.int().and_then(|clock| write_time(c, clock as u64, Duration::subsec_nanos))),
    ("timespec_get", |c| write_time(c, 0, Duration::subsec_nanos).map(|_| Int(1))),
    ("gettimeofday", |c| write_time(c, 0, Duration::subsec_micros)),
    ("sleep", |c| Ok(Int(sleep(c, Duration::from_secs)?.as_secs() as i32))),
    ("usleep", |c| {
        if sleep(c, Duration::from_micros)?.is_zero() { Ok(Int(0)) } else { Err(Errno::INTERRUPTED.into()) }
    }),
    ("nanosleep", |c| {
        let (addresses, size) = (c.words()?, c.word_size());
        c.kernel.sleep(addresses, size, false).map(|()| Int(0))
    }),
    ("unlink", |c| file_call(c, FileCall::Path(PathCall::Unlink))),
    ("remove", |c| {
        let path = c.word()?;
        let mut remove = |how| c.kernel.file_call(FileCall::Path(how), [path, 0, 0, 0, 0, 0]);
        remove(PathCall::Unlink).or_else(|failure| remove(PathCall::RemoveFolder).or(Err(failure))).map(Word)
    }),
    ("rename", |c| file_call(c, FileCall::Path(PathCall::Rename))),
    ("access", |c| file_call(c, FileCall::Path(PathCall::Access))),
    ("mkdir", |c| file_call(c, FileCall::Path(PathCall::MakeFolder))),
    ("rmdir", |c| file_call(c, FileCall::Path(PathCall::RemoveFolder))),
    ("creat", |c| file_call(c, FileCall::Path(PathCall::Create))),
    ("open open64 __open_2", open),
    ("read __read_chk", |c| file_call(c, FileCall::Read)),
    ("write", |c| file_call(c, FileCall::Write)),
    ("close", |c| file_call(c, FileCall::Close)),
    ("lseek", |c| file_call(c, FileCall::Seek)),
    ("ftruncate", |c| file_call(c, FileCall::Resize)),
    ("dup", |c| file_call(c, FileCall::Duplicate)),
    ("dup2", |c| file_call(c, FileCall::DuplicateTo)),
    ("pipe", |c| file_call(c, FileCall::Pipe { with_flags: false })),
    ("getcwd", |c| {
        let [to, size] = c.words()?;
        let (to, size) = if to == 0 { (c.allocate(LONGEST_PATH, 1)?, LONGEST_PATH) } else { (to, size) };
        let outcome = c.kernel.file_call(FileCall::WorkingFolder, [to, size, 0, 0, 0, 0]);
        c.or_zero(outcome.map(|_| to))
    }),
    ("system", |c| {
        // A null pointer asks whether there is a shell.
        if c.word()? == 0 {
            return Ok(Int(0));
        }
        c.kernel.host.note_once("`system` fails with ENOSYS: a guest gets no processes".to_owned());
        Err(Errno::NO_CALL.into())
    }),
    ("getpagesize", |_| Ok(Word(crate::memory::PAGE_SIZE))),
    ("getpid", |_| Ok(Word(PROCESS_ID))),
    ("isatty", |c| {
        let descriptor = c.int()? as u32;
        Ok(Int(c.kernel.process.descriptors.is_terminal(c.kernel.host, descriptor).unwrap_or(false).into()))
    }),
    ("setlocale", |c| {
        let ([_, name], address) = (c.words()?, c.library.data + stubs::LOCALE);
        let is_known = name == 0 || matches!(&c.memory().read_string(name, 6)?[..], b"" | b"C" | b"POSIX");
        c.write_string(address, b"C").map(|()| Word(if is_known { address } else { 0 }))
    }),
];

fn write_time(call: &mut Call, clock: u64, fraction: fn(&Duration) -> u32) -> Outcome<Returned> {
    let (address, now, size) = (call.word()?, call.kernel.clock(clock), call.word_size());
    call.kernel.write_optional(address, size, &[now.as_secs(), fraction(&now).into()])?;
    Ok(Int(0))
}

/// Gives the time that a signal left over.
fn sleep(call: &mut Call, unit: fn(u64) -> Duration) -> Outcome<Duration> {
    let length = unit((call.int()? as u32).into());
    call.kernel.wait(length)
}

fn file_call(call: &mut Call, which: FileCall) -> Outcome<Returned> {
    let [a, b, c] = call.words()?;
    call.kernel.file_call(which, [a, b, c, 0, 0, 0]).map(Word)
}

fn open(call: &mut Call) -> Outcome<Returned> {
    let [path, flags] = call.words()?;
    let flags = match call.library.os {
        Os::Windows => return Err(misuse("the built-in `open` lacks the flags of Windows: use `fopen`")),
        Os::Apple => apple::open_flags(flags),
        Os::Linux | Os::None => flags,
    };
    call.kernel.file_call(FileCall::Path(PathCall::Open), [path, flags, 0, 0, 0, 0]).map(Word)
}
