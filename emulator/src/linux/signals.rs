//! Signals: which are caught, blocked and pending. They come from the program itself, its faults and its timers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::{Kernel, PROCESS_ID, USER_ID};
use crate::Fault;
use crate::host::{Errno, Failure, Outcome};

/// From this number up, a signal is pending once for each time that it was sent.
const FIRST_REAL_TIME: u8 = 32;
const MOST_PENDING: usize = 1024;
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
    pub const RESTARTS: u64 = 0x1000_0000;
    pub const REENTERS: u64 = 0x4000_0000;
    pub const ONCE: u64 = 0x8000_0000;
}

/// A signal, with what its `siginfo_t` says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cause {
    pub signal: u8,
    pub code: i32,
    /// The address of a fault, or else the sender or the timer, and then the value that was sent.
    pub details: [u64; 2],
}

impl Cause {
    pub const PROCESS: i32 = 0;
    pub const TIMER: i32 = -2;
    pub const THREAD: i32 = -6;
    pub const KERNEL: i32 = 0x80;

    pub fn is_in(self, set: u64) -> bool {
        set & bit(self.signal) != 0
    }
}

#[derive(Clone, Default)]
pub(crate) struct Signals {
    actions: BTreeMap<u8, Action>,
    blocked: u64,
    /// In the order in which they were sent.
    pending: Vec<Cause>,
    /// What is blocked again once a handler has ended a wait.
    blocked_after_wait: Option<u64>,
    /// The stack that `sigaltstack` gave.
    pub(super) stack: Range<u64>,
    /// The page of code that handlers return to, once there is one.
    pub(super) trampoline: Option<u64>,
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

    pub fn blocked(&self) -> u64 {
        self.blocked
    }

    pub fn set_blocked(&mut self, mask: u64) {
        self.blocked = mask & !UNSTOPPABLE;
    }

    /// The signals that would end a wait.
    pub(super) fn heeded(&self) -> u64 {
        (1..=64).filter(|&signal| !self.ignores(signal)).map(bit).sum::<u64>() & !self.blocked
    }

    /// The index of the pending signal in a set that is to be taken first.
    pub(super) fn first_in(&self, set: u64) -> Option<usize> {
        let in_set = self.pending.iter().enumerate().filter(|(_, cause)| cause.is_in(set));
        in_set.min_by_key(|(_, cause)| cause.signal).map(|(index, _)| index)
    }

    /// Whether the call that the next signal interrupts is to be made again.
    pub(super) fn restarts_call(&self) -> bool {
        let next = self.first_in(self.heeded()).map(|index| self.action(self.pending[index].signal));
        next.is_some_and(|action| action.flags & Action::RESTARTS != 0)
    }

    /// Makes a signal pending, unless it would add nothing to those that are.
    pub(super) fn send_once(&mut self, cause: Cause) {
        let is_same = |other: &Cause| {
            other.signal == cause.signal && (cause.signal < FIRST_REAL_TIME || *other == cause)
        };
        if !self.pending.iter().any(is_same) {
            self.pending.push(cause);
        }
    }

    /// Whether a handler would run for a signal that was not blocked.
    pub fn catches(&self, signal: u8) -> bool {
        self.action(signal).handler > IGNORE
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
                self.pending.retain(|cause| cause.signal != signal);
            }
        }
        Ok(old)
    }
}

pub(super) fn number(signal: u64) -> Outcome<u8> {
    Ok(u8::try_from(signal as u32).ok().filter(|signal| (1..=64).contains(signal)).ok_or(Errno::INVALID)?)
}

impl Kernel<'_> {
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

    /// The masks have `size` bytes.
    pub fn signal_mask(&mut self, how: u64, [new, old]: [u64; 2], size: usize) -> Outcome<()> {
        let blocked = self.process.signals.blocked;
        if new != 0 {
            let set = self.cpu.memory.load(new, size)?;
            let masks = [blocked | set, blocked & !set, set];
            self.process.signals.set_blocked(*masks.get(how as u32 as usize).ok_or(Errno::INVALID)?);
        }
        Ok(self.write_optional(old, size, &[blocked])?)
    }

    /// Waits with another mask, if `mask` points to one. A signal that ends the wait is taken with that mask.
    pub(super) fn with_mask(
        &mut self,
        mask: u64,
        wait: impl FnOnce(&mut Self) -> Outcome<u64>,
    ) -> Outcome<u64> {
        let blocked = self.process.signals.blocked;
        if mask != 0 {
            self.process.signals.set_blocked(self.cpu.memory.load(mask, 8)?);
        }
        let outcome = wait(self);
        match outcome {
            Err(Failure::Errno(Errno::INTERRUPTED)) => {
                self.process.signals.blocked_after_wait = Some(blocked)
            }
            _ => self.process.signals.blocked = blocked,
        }
        outcome
    }

    pub(super) fn pending_signals(&mut self, address: u64) -> Outcome<()> {
        let set = self.process.signals.pending.iter().fold(0, |set, cause| set | bit(cause.signal));
        Ok(self.cpu.memory.store(address, 8, set)?)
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

    pub fn kill(&mut self, process: u64, signal: u64, code: i32) -> Outcome<()> {
        self.send(process, signal, code, [USER_ID << 32 | PROCESS_ID, 0])
    }

    pub fn raise(&mut self, signal: u64) -> Outcome<()> {
        self.kill(PROCESS_ID, signal, Cause::THREAD)
    }

    pub(super) fn queue_signal(&mut self, process: u64, signal: u64, information: u64) -> Outcome<()> {
        let [code] = self.read_numbers(information.wrapping_add(8), 4)?;
        let details = self.read_numbers(information.wrapping_add(8 + self.cpu.word_size() as u64), 8)?;
        self.send(process, signal, code as i32, details)
    }

    fn send(&mut self, process: u64, signal: u64, code: i32, details: [u64; 2]) -> Outcome<()> {
        if !matches!((process as u32).into(), PROCESS_ID | 0) {
            return Err(Errno::NO_PROCESS.into());
        } else if signal as u32 == 0 {
            return Ok(());
        }
        let (signal, signals) = (number(signal)?, &mut self.process.signals);
        match (signals.is_blocked(signal), signals.ignores(signal)) {
            (false, true) => {}
            (false, false) if !signals.catches(signal) => return Err(Fault::Signal(signal).into()),
            _ if signal < FIRST_REAL_TIME => signals.send_once(Cause { signal, code, details }),
            _ if signals.pending.len() >= MOST_PENDING => return Err(Errno::AGAIN.into()),
            _ => signals.pending.push(Cause { signal, code, details }),
        }
        Ok(())
    }

    /// `sigtimedwait`.
    pub(super) fn take_signal(&mut self, set: u64, information: u64, length: Duration) -> Outcome<u64> {
        let set = self.cpu.memory.load(set, 8)? & !UNSTOPPABLE;
        let left = self.wait_for(set | self.process.signals.heeded(), length)?;
        let index = self.process.signals.first_in(set);
        let index = index.ok_or(if left.is_zero() { Errno::AGAIN } else { Errno::INTERRUPTED })?;
        if information != 0 {
            self.cpu.memory.write(information, &self.information(self.process.signals.pending[index]))?;
        }
        Ok(self.process.signals.pending.remove(index).signal.into())
    }

    /// Takes a signal that is due between two instructions. Says whether a handler was entered.
    #[inline]
    pub fn poll_signals(&mut self) -> Result<bool, Fault> {
        self.ring_timers();
        while let Some(index) = self.process.signals.first_in(!self.process.signals.blocked) {
            let cause = self.process.signals.pending[index];
            let ignored = self.process.signals.ignores(cause.signal);
            if !ignored {
                self.deliver(cause)?;
            }
            self.process.signals.pending.remove(index);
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
            // A program may try an instruction to see whether the processor has it.
            Fault::Undefined | Fault::Privileged | Fault::Unsupported(_) | Fault::Trap(_) => {
                (1, self.cpu.place().address)
            }
            _ => return None,
        };
        let signals = &self.process.signals;
        let signal = Some(fault.signal()).filter(|&own| !signals.is_blocked(own) && !signals.ignores(own))?;
        self.deliver(Cause { signal, code, details: [address, 0] }).ok()
    }

    fn deliver(&mut self, cause @ Cause { signal, .. }: Cause) -> Result<(), Fault> {
        let (action, blocked) = (self.process.signals.action(signal), self.process.signals.blocked);
        if action.handler == DEFAULT {
            return Err(Fault::Signal(signal));
        }
        let restored = self.process.signals.blocked_after_wait.unwrap_or(blocked);
        self.enter_handler(cause, action, restored)?;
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
