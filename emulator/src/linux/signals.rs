//! Signals: which are caught, blocked and pending, and the timer that sends `SIGALRM`.
//!
//! They come from the program itself, from its faults and from that timer, which runs on the count of instructions
//! and the time slept. So each arrives at the same instruction in every run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::{Kernel, PROCESS_ID};
use crate::Fault;
use crate::host::{Errno, Outcome};

const ALARM: u8 = 14;
/// `SIGKILL` and `SIGSTOP`, which cannot be caught or blocked.
const UNSTOPPABLE: u64 = bit(9) | bit(19);
/// `SIGCHLD`, `SIGCONT`, `SIGURG` and `SIGWINCH`, which do nothing unless they are caught.
const HARMLESS: u64 = bit(17) | bit(18) | bit(23) | bit(28);

const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;

const fn bit(signal: u8) -> u64 {
    1 << (signal - 1)
}

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

impl Action {
    pub const WITH_INFORMATION: u64 = 4;
    pub const HAS_RESTORER: u64 = 0x0400_0000;
    pub const ON_OWN_STACK: u64 = 0x0800_0000;
    const REENTERS: u64 = 0x4000_0000;
    const ONCE: u64 = 0x8000_0000;
}

#[derive(Clone, Default)]
pub(crate) struct Signals {
    actions: BTreeMap<u8, Action>,
    blocked: u64,
    pending: u64,
    /// What is blocked again once a handler has ended a wait.
    blocked_after_wait: Option<u64>,
    /// The stack that `sigaltstack` gave.
    pub(super) stack: Range<u64>,
    /// The page of code that handlers return to, once there is one.
    pub(super) trampoline: Option<u64>,
    /// When the timer is due, by [`Kernel::elapsed`], and its period.
    timer: Option<[Duration; 2]>,
}

impl Signals {
    fn action(&self, signal: u8) -> Action {
        self.actions.get(&signal).copied().unwrap_or_default()
    }

    fn ignores(&self, signal: u8) -> bool {
        let handler = self.action(signal).handler;
        handler == IGNORE || handler == DEFAULT && HARMLESS & bit(signal) != 0
    }

    /// Whether `SIGILL`, `SIGTRAP`, `SIGBUS` or `SIGSEGV` has a handler.
    pub fn catches_faults(&self) -> bool {
        self.actions
            .iter()
            .any(|(signal, action)| matches!(signal, 4 | 5 | 7 | 11) && action.handler > IGNORE)
    }

    fn is_blocked(&self, signal: u8) -> bool {
        self.blocked & bit(signal) != 0
    }

    pub(super) fn set_blocked(&mut self, mask: u64) {
        self.blocked = mask & !UNSTOPPABLE;
    }

    /// The first signal that can arrive now.
    fn ready(&self) -> Option<u8> {
        let ready = self.pending & !self.blocked;
        (ready != 0).then(|| ready.trailing_zeros() as u8 + 1)
    }

    /// Sets an action if there is a `new` one, and gives the old one.
    pub fn replace(&mut self, signal: u64, new: Option<Action>) -> Outcome<Action> {
        let signal = number(signal)?;
        let old = self.action(signal);
        if let Some(new) = new {
            if UNSTOPPABLE & bit(signal) != 0 {
                return Err(Errno::INVALID.into());
            }
            self.actions.insert(signal, new);
            if self.ignores(signal) {
                self.pending &= !bit(signal);
            }
        }
        Ok(old)
    }
}

fn number(signal: u64) -> Outcome<u8> {
    Ok(u8::try_from(signal as u32).ok().filter(|signal| (1..=64).contains(signal)).ok_or(Errno::INVALID)?)
}

impl super::Process {
    /// The count of instructions at which the timer is due.
    pub fn next_event(&self) -> u64 {
        let nanoseconds = |[due, _]: [Duration; 2]| due.saturating_sub(self.slept).as_nanos().try_into().ok();
        self.signals.timer.and_then(nanoseconds).unwrap_or(u64::MAX)
    }
}

impl Kernel<'_> {
    fn elapsed(&self) -> Duration {
        self.processor_time().saturating_add(self.process.slept)
    }

    pub(super) fn signal_action(&mut self, signal: u64, new: u64, old: u64) -> Outcome<()> {
        let word = self.cpu.word_size();
        let mask_offset = 3 * word as u64;
        let mut action = None;
        if new != 0 {
            let [handler, flags, restorer] = self.read_numbers(new, word)?;
            let mask = self.cpu.memory.load(new.wrapping_add(mask_offset), 8)?;
            action = Some(Action { handler, flags, restorer, mask });
        }
        let Action { handler, flags, restorer, mask } = self.process.signals.replace(signal, action)?;
        if old != 0 {
            self.write_numbers(old, word, &[handler, flags, restorer])?;
            self.cpu.memory.store(old.wrapping_add(mask_offset), 8, mask)?;
        }
        Ok(())
    }

    pub(super) fn signal_mask(&mut self, how: u64, new: u64, old: u64) -> Outcome<()> {
        let blocked = self.process.signals.blocked;
        if new != 0 {
            let set = self.cpu.memory.load(new, 8)?;
            let masks = [blocked | set, blocked & !set, set];
            self.process.signals.set_blocked(*masks.get(how as u32 as usize).ok_or(Errno::INVALID)?);
        }
        Ok(self.write_optional(old, 8, &[blocked])?)
    }

    pub(super) fn pending_signals(&mut self, address: u64) -> Outcome<()> {
        Ok(self.cpu.memory.store(address, 8, self.process.signals.pending)?)
    }

    pub(super) fn signal_stack(&mut self, new: u64, old: u64) -> Outcome<()> {
        const DISABLED: u64 = 2;
        let (word, stack) = (self.cpu.word_size(), self.process.signals.stack.clone());
        if new != 0 {
            let [start, flags, size] = self.read_numbers(new, word)?;
            self.process.signals.stack =
                if flags & DISABLED != 0 { 0..0 } else { start..start.saturating_add(size) };
        }
        let state = if stack.is_empty() { DISABLED } else { stack.contains(&self.cpu.sp()).into() };
        Ok(self.write_optional(old, word, &[stack.start, state, stack.end - stack.start])?)
    }

    pub(super) fn kill(&mut self, process: u64, signal: u64) -> Outcome<()> {
        match (process, signal) {
            (PROCESS_ID | 0, 0) => Ok(()),
            (PROCESS_ID | 0, _) => self.raise(signal),
            _ => Err(Errno::NO_PROCESS.into()),
        }
    }

    pub fn raise(&mut self, signal: u64) -> Outcome<()> {
        let (signal, signals) = (number(signal)?, &mut self.process.signals);
        match (signals.is_blocked(signal), signals.ignores(signal)) {
            (false, true) => {}
            (false, false) if signals.action(signal).handler == DEFAULT => {
                return Err(Fault::Signal(signal).into());
            }
            _ => signals.pending |= bit(signal),
        }
        Ok(())
    }

    /// Starts the timer, or stops it if `delay` is zero. Gives the delay and the period that it had.
    pub fn set_timer(&mut self, delay: Duration, period: Duration) -> [Duration; 2] {
        let (old, due) = (self.timer(), self.elapsed().saturating_add(delay));
        self.process.signals.timer = (!delay.is_zero()).then_some([due, period]);
        old
    }

    fn timer(&self) -> [Duration; 2] {
        let relative = |[due, period]: [Duration; 2]| [due.saturating_sub(self.elapsed()), period];
        self.process.signals.timer.map(relative).unwrap_or_default()
    }

    pub(super) fn interval_timer(&mut self, which: u64, new: u64, old: u64) -> Outcome<()> {
        if which != 0 {
            self.host.note_once("of the interval timers, only `ITIMER_REAL` is supported".to_owned());
            return Err(Errno::INVALID.into());
        }
        let (word, [delay, period]) = (self.cpu.word_size(), self.timer());
        if new != 0 {
            let fields: [u64; 4] = self.read_numbers(new, word)?;
            let time = |at: usize| {
                Duration::from_secs(fields[at]).saturating_add(Duration::from_micros(fields[at + 1]))
            };
            self.set_timer(time(2), time(0));
        }
        let fields = [period, delay].map(|time| [time.as_secs(), time.subsec_micros().into()]);
        Ok(self.write_optional(old, word, fields.as_flattened())?)
    }

    /// Moves the clock on by `length`, or only until a signal arrives. Gives the time that is left.
    pub fn wait(&mut self, length: Duration) -> Duration {
        let signals = &self.process.signals;
        let rings = signals.timer.is_some() && !signals.is_blocked(ALARM) && !signals.ignores(ALARM);
        let slept = match signals.ready() {
            Some(_) => Duration::ZERO,
            None if rings => length.min(self.timer()[0]),
            None => length,
        };
        self.process.slept = self.process.slept.saturating_add(slept);
        length - slept
    }

    /// Waits for a signal, with another mask meanwhile if `mask` points to one.
    pub fn pause(&mut self, mask: u64) -> Outcome<()> {
        let (blocked, slept) = (self.process.signals.blocked, self.process.slept);
        if mask != 0 {
            self.process.signals.set_blocked(self.cpu.memory.load(mask, 8)?);
        }
        if self.wait(Duration::MAX).is_zero() {
            (self.process.signals.blocked, self.process.slept) = (blocked, slept);
            return Err(Fault::Stuck.into());
        }
        self.process.signals.blocked_after_wait = Some(blocked);
        Err(Errno::INTERRUPTED.into())
    }

    /// Takes a signal that is due between two instructions. Says whether a handler was entered.
    #[inline]
    pub fn poll_signals(&mut self) -> Result<bool, Fault> {
        if let Some([_, period]) = self.process.signals.timer
            && self.cpu.time >= self.process.next_event()
        {
            self.set_timer(period, period);
            self.process.signals.pending |= bit(ALARM);
        }
        while let Some(signal) = self.process.signals.ready() {
            let ignored = self.process.signals.ignores(signal);
            if !ignored {
                self.deliver(signal, None)?;
            }
            self.process.signals.pending &= !bit(signal);
            if !ignored {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Enters the program's handler for a fault of the processor's, if it has one.
    pub fn catch(&mut self, fault: &Fault) -> Option<()> {
        let (code, address) = match *fault {
            Fault::Unmapped { address, .. } | Fault::StackOverflow { address } => (1, address),
            Fault::Protected { address, .. } => (2, address),
            Fault::Misaligned { address, .. } | Fault::MisalignedJump { address } => (1, address),
            Fault::MisalignedStack { sp } => (1, sp),
            Fault::Undefined | Fault::Privileged | Fault::Trap(_) => (1, self.cpu.place().address),
            _ => return None,
        };
        let signals = &self.process.signals;
        let signal = Some(fault.signal()).filter(|&own| !signals.is_blocked(own) && !signals.ignores(own))?;
        self.deliver(signal, Some((code, address))).ok()
    }

    /// `cause` is a fault's `si_code` and `si_addr`.
    fn deliver(&mut self, signal: u8, cause: Option<(u64, u64)>) -> Result<(), Fault> {
        let (action, blocked) = (self.process.signals.action(signal), self.process.signals.blocked);
        if action.handler == DEFAULT {
            return Err(Fault::Signal(signal));
        }
        let restored = self.process.signals.blocked_after_wait.unwrap_or(blocked);
        self.enter_handler(signal, action, cause, restored)?;
        let signals = &mut self.process.signals;
        signals.blocked_after_wait = None;
        let own = if action.flags & Action::REENTERS == 0 { bit(signal) } else { 0 };
        signals.set_blocked(blocked | action.mask | own);
        if action.flags & Action::ONCE != 0 {
            signals.actions.remove(&signal);
        }
        Ok(())
    }
}
