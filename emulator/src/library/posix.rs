//! What run-time libraries, such as Rust's, ask of a system besides files: memory, one thread, and facts about it.

use addend_isa::Os;
use addend_isa::lift::Processor;

use super::Returned::{Int, Word};
use super::{Call, Function, Returned, misuse};
use crate::Fault;
use crate::host::{Errno, Failure, Outcome, Whence};
use crate::linux::{Call as SystemCall, FileCall, PROCESS_ID, PathCall, StatusLayout, apple};
use crate::memory::PAGE_SIZE;

const MOST_KEYS: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[
    ("mmap", |c| map(c, false)),
    ("mmap64", |c| map(c, true)),
    ("munmap", |c| forward(c, SystemCall::Unmap)),
    ("mprotect", |c| forward(c, SystemCall::Protect)),
    ("getrandom", |c| forward(c, SystemCall::Random)),
    ("getentropy", |c| forward(c, SystemCall::Random).map(|_| Int(0))),
    ("poll", |c| forward(c, SystemCall::Poll)),
    ("sigaltstack", |c| linux_only(c).and_then(|()| forward(c, SystemCall::SignalStack))),
    ("fcntl fcntl64", |c| linux_only(c).and_then(|()| forward(c, SystemCall::File(FileCall::Control)))),
    ("readv", |c| forward(c, SystemCall::File(FileCall::ReadVector))),
    ("writev", |c| forward(c, SystemCall::File(FileCall::WriteVector))),
    ("readlink", |c| forward(c, SystemCall::File(FileCall::Path(PathCall::ReadLink)))),
    ("chdir", |c| forward(c, SystemCall::File(FileCall::Path(PathCall::Enter)))),
    ("getuid geteuid getgid getegid", |c| forward(c, SystemCall::UserId)),
    ("fsync fdatasync sched_yield", |_| Ok(Int(0))),
    ("clock_nanosleep", |c| match forward(c, SystemCall::Sleep { clock: true, wide: false }) {
        Err(Failure::Errno(errno)) => Ok(Int(errno.0.into())),
        outcome => outcome,
    }),
    ("lseek64", |c| {
        let (descriptor, offset, whence) = (c.int()? as u32, c.wide()?, c.word()? as u32);
        let whence = Whence::from_number(whence.into());
        let found = whence
            .and_then(|it| c.kernel.process.descriptors.seek(c.kernel.host, descriptor, offset as i64, it));
        found
            .map(Returned::Wide)
            .or_else(|failure| c.fail(failure, Returned::Wide(u64::MAX)).map_err(Failure::Stop))
    }),
    ("stat", |c| status(c, Subject::File, false)),
    ("stat64", |c| status(c, Subject::File, true)),
    ("lstat", |c| status(c, Subject::Link, false)),
    ("lstat64", |c| status(c, Subject::Link, true)),
    ("fstat", |c| status(c, Subject::Descriptor, false)),
    ("fstat64", |c| status(c, Subject::Descriptor, true)),
    ("statx", |c| forward(c, SystemCall::File(FileCall::At(PathCall::ExtendedStatus)))),
    ("realpath", |c| {
        let outcome = real_path(c);
        c.or_zero(outcome)
    }),
    ("syscall", system_call),
    ("sysconf", |c| {
        let [ticks, page, processors @ ..] =
            if c.library.os == Os::Apple { [3, 29, 57, 58] } else { [2, 30, 83, 84] };
        match c.int()? {
            name if name == ticks => Ok(Word(100)),
            name if name == page => Ok(Word(PAGE_SIZE)),
            name if processors.contains(&name) => Ok(Word(1)),
            _ => Err(Errno::INVALID.into()),
        }
    }),
    // There are no shared objects, no vector of facts, and no tables to walk the stack by.
    ("dl_iterate_phdr getauxval", |_| Ok(Word(0))),
    ("_Unwind_Backtrace", |_| Ok(Int(5))),
    (
        "_Unwind_RaiseException _Unwind_Resume _Unwind_DeleteException _Unwind_GetIP _Unwind_GetIPInfo _Unwind_GetCFA \
         _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart _Unwind_GetTextRelBase _Unwind_GetDataRelBase \
         _Unwind_SetGR _Unwind_SetIP _Unwind_FindEnclosingFunction",
        |_| Err(Fault::Unsupported("unwinding the stack".to_owned()).into()),
    ),
    // With one thread, nothing else can hold a lock.
    ("pthread_self gettid", |_| Ok(Word(PROCESS_ID))),
    (
        "pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_unlock pthread_attr_destroy \
         pthread_key_delete",
        |_| Ok(Int(0)),
    ),
    ("pthread_getattr_np pthread_attr_getstack", |_| Ok(Int(Errno::NO_CALL.0.into()))),
    ("pthread_key_create", |c| {
        let (to, key, size) =
            (c.word()?, c.state.thread_values.len(), if c.library.os == Os::Apple { 8 } else { 4 });
        if key == MOST_KEYS {
            return Ok(Int(Errno::AGAIN.0.into()));
        }
        c.state.thread_values.push(0);
        Ok(c.memory().store(to, size, key as u64).map(|()| Int(0))?)
    }),
    ("pthread_getspecific", |c| {
        c.int().map(|key| Word(c.state.thread_values.get(key as usize).map_or(0, |it| *it)))
    }),
    ("pthread_setspecific", |c| {
        let (key, value) = (c.int()?, c.word()?);
        let place = c.state.thread_values.get_mut(key as usize);
        Ok(Int(place.map(|place| *place = value).map_or(Errno::INVALID.0.into(), |()| 0)))
    }),
];

/// For a function that takes the arguments of its system call.
fn forward(call: &mut Call, which: SystemCall) -> Outcome<Returned> {
    let arguments = call.words()?;
    call.kernel.call(which, arguments).map(Word)
}

fn linux_only(call: &Call) -> Outcome<()> {
    let is_linux =
        matches!(call.library.os, Os::Linux | Os::None) && call.kernel.cpu.processor != Processor::CortexM;
    is_linux.then_some(()).ok_or_else(|| misuse("the built-in library has this function for Linux only"))
}

fn map(call: &mut Call, is_wide: bool) -> Outcome<Returned> {
    let [address, size, protection, flags, descriptor] = call.words()?;
    let offset = if is_wide { call.wide()? } else { call.word()? };
    let flags = if call.library.os == Os::Apple { apple::map_flags(flags) } else { flags };
    // 32-bit Arm's system call counts pages.
    let offset = if call.word_size() == 4 { offset / PAGE_SIZE } else { offset };
    call.kernel.call(SystemCall::Map, [address, size, protection, flags, descriptor, offset]).map(Word)
}

enum Subject {
    File,
    Link,
    Descriptor,
}

fn status(call: &mut Call, subject: Subject, is_wide: bool) -> Outcome<Returned> {
    let [file, to] = call.words()?;
    let layout = match call.library.os {
        Os::Apple => StatusLayout::Apple,
        _ if call.library.is_system_v() => StatusLayout::X86,
        _ if call.word_size() == 4 && !is_wide => linux_only(call).map(|()| StatusLayout::Short)?,
        _ => linux_only(call).map(|()| StatusLayout::Native)?,
    };
    let status = match subject {
        Subject::File => call.kernel.path_at(file).and_then(|path| call.kernel.host.status(&path))?,
        Subject::Link => call.kernel.path_at(file).and_then(|path| call.kernel.host.link_status(&path))?,
        Subject::Descriptor => call.kernel.process.descriptors.status(call.kernel.host, file as u32)?,
    };
    call.kernel.write_status(to, status, layout).map(Word)
}

fn real_path(call: &mut Call) -> Outcome<u64> {
    let [path, to] = call.words()?;
    let path = call.kernel.path_at(path).and_then(|path| call.kernel.host.real_path(&path))?;
    let to = if to == 0 { call.allocate(path.len() as u64 + 1, 1)? } else { to };
    call.write_string(to, &path).map(|()| to)
}

fn system_call(call: &mut Call) -> Outcome<Returned> {
    /// x86-64's numbers, with AArch64's, for read, write, close, getpid, exit, gettid, futex, exit_group, getrandom
    /// and statx.
    const X86: [(u64, u64); 10] = [
        (0, 63),
        (1, 64),
        (3, 57),
        (39, 172),
        (60, 93),
        (186, 178),
        (202, 98),
        (231, 94),
        (318, 278),
        (332, 291),
    ];
    linux_only(call)?;
    let (number, arguments) = (call.word()?, call.variadic().words()?);
    let own = if call.library.is_system_v() {
        X86.iter().find(|it| it.0 == number).map(|it| it.1)
    } else {
        Some(number)
    };
    match own.and_then(|own| SystemCall::find(call.kernel.cpu.processor, own)) {
        Some(which) => call.kernel.call(which, arguments).map(Word),
        None => Ok(Word(call.kernel.lack(number)?)),
    }
}
