//! `<signal.h>`, and `abort`. A `sigset_t` has 32 bits on Apple's systems, and elsewhere we use the first 64.

use std::time::Duration;

use addend_isa::Os;
use addend_isa::lift::Processor;

use super::Returned::{Int, Word};
use super::{Call, Function, Returned};
use crate::Fault;
use crate::host::{Errno, Outcome};
use crate::linux::Action;

const ABORT: u8 = 6;

/// Each flag of `sigaction` as Apple has it, and as Linux has.
const FLAGS: [(u64, u64); 4] =
    [(2, Action::RESTARTS), (4, Action::ONCE), (0x10, Action::REENTERS), (0x40, Action::WITH_INFORMATION)];

pub(super) const FUNCTIONS: &[Function] = &[
    ("abort", |c| c.abort(Fault::Signal(ABORT))),
    ("signal bsd_signal", |c| install(c, Action::RESTARTS)),
    // What `signal` stands for in glibc's headers under `-std=c99` and its like.
    ("__sysv_signal", |c| install(c, Action::ONCE | Action::REENTERS)),
    ("sigaction", sigaction),
    ("raise", |c| first_argument(c).and_then(|signal| c.kernel.raise(signal)).map(|()| Int(0))),
    ("kill", |c| {
        let (process, signal) = (first_argument(c)?, c.word()?);
        c.kernel.kill(process, signal, 0).map(|()| Int(0))
    }),
    ("alarm", |c| {
        let delay = Duration::from_secs(first_argument(c)?);
        let [_, left] = c.kernel.replace_timer(0, Some([Duration::ZERO, delay]))?;
        Ok(Int(left.as_secs_f64().ceil() as i32))
    }),
    ("setitimer", |c| {
        let (which, [new, old], word) = (first_argument(c)?, c.words()?, c.word_size());
        c.kernel.exchange_timer([which, new, old], word, 1000, false).map(|()| Int(0))
    }),
    ("pause", |c| c.kernel.pause(0).map(Word)),
    ("sigemptyset", |c| c.word().and_then(|set| change_set(c, set, |_| 0))),
    ("sigfillset", |c| c.word().and_then(|set| change_set(c, set, |_| u64::MAX))),
    ("sigaddset", |c| member(c).and_then(|(set, bit)| change_set(c, set, |old| old | bit))),
    ("sigdelset", |c| member(c).and_then(|(set, bit)| change_set(c, set, |old| old & !bit))),
    ("sigismember", |c| {
        let ((set, bit), size) = (member(c)?, set_size(c));
        Ok(Int((c.memory().load(set, size)? & bit != 0).into()))
    }),
    ("sigprocmask", |c| {
        let (how, sets, size) = (first_argument(c)?, c.words()?, set_size(c));
        let how = how.wrapping_sub((c.library.os == Os::Apple).into());
        c.kernel.signal_mask(how, sets, size).map(|()| Int(0))
    }),
];

impl Call<'_> {
    /// Ends the program with `fault`, once a handler for `SIGABRT` has had its chance to leave some other way.
    pub(super) fn abort(&mut self, fault: Fault) -> Outcome<Returned> {
        let signals = &mut self.kernel.process.signals;
        if !signals.catches(ABORT) || std::mem::replace(&mut self.state.is_aborting, true) {
            return Err(fault.into());
        }
        signals.set_blocked(signals.blocked() & !(1 << (ABORT - 1)));
        self.kernel.raise(ABORT.into())?;
        if let Fault::Library(message) = fault {
            self.kernel.host.note(&message);
        }
        Err(Errno::RESTART.into())
    }
}

/// The first argument of a function that needs signals, which firmware does not have.
fn first_argument(call: &mut Call) -> Outcome<u64> {
    if call.kernel.cpu.processor == Processor::CortexM {
        return Err(Fault::Unsupported("signals on a Cortex-M".to_owned()).into());
    }
    Ok((call.int()? as u32).into())
}

fn install(call: &mut Call, flags: u64) -> Outcome<Returned> {
    let (signal, handler) = (first_argument(call)?, call.word()?);
    let action = Action { handler, flags, ..Action::default() };
    Ok(Word(call.kernel.process.signals.replace(signal, Some(action))?.handler))
}

fn set_size(call: &Call) -> usize {
    if call.library.os == Os::Apple { 4 } else { 8 }
}

/// Takes a set and a signal, and gives the signal's bit.
fn member(call: &mut Call) -> Outcome<(u64, u64)> {
    let (set, signal) = (call.word()?, call.int()?);
    Ok((set, 1u64.checked_shl(signal.wrapping_sub(1) as u32).ok_or(Errno::INVALID)?))
}

fn change_set(call: &mut Call, set: u64, change: impl Fn(u64) -> u64) -> Outcome<Returned> {
    let size = set_size(call);
    let new = change(call.memory().load(set, size)?);
    Ok(call.memory().store(set, size, new).map(|()| Int(0))?)
}

fn sigaction(call: &mut Call) -> Outcome<Returned> {
    let (signal, [new, old], word) = (first_argument(call)?, call.words()?, call.word_size());
    let is_apple = call.library.os == Os::Apple;
    // The offset and the size of the handler, the mask and the flags.
    let fields = [(0, word), (word, set_size(call)), (word + if is_apple { 4 } else { 128 }, 4)];
    let translate = |flags: u64, pairs: [(u64, u64); 4]| match is_apple {
        true => pairs.iter().filter(|(from, _)| flags & from != 0).map(|(_, to)| to).sum(),
        false => flags & !Action::HAS_RESTORER,
    };
    let mut action = None;
    if new != 0 {
        let [handler, mask, flags] =
            fields.map(|(at, size)| call.memory().load(new.wrapping_add(at as u64), size));
        action =
            Some(Action { handler: handler?, mask: mask?, flags: translate(flags?, FLAGS), restorer: 0 });
    }
    let Action { handler, mask, flags, .. } = call.kernel.process.signals.replace(signal, action)?;
    let values = [handler, mask, translate(flags, FLAGS.map(|(apple, linux)| (linux, apple)))];
    for ((at, size), value) in fields.into_iter().zip(values).filter(|_| old != 0) {
        call.memory().store(old.wrapping_add(at as u64), size, value)?;
    }
    Ok(Int(0))
}
