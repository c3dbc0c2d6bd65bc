//! The calls that wait: for a time, for a signal or for a descriptor.
//!
//! Only a timer or the console can end a wait. One for the console takes real time, and any other just moves the
//! program's clock on.

use std::time::Duration;

use super::Kernel;
use crate::Fault;
use crate::host::{Errno, Events, Failure, Outcome};

const PIPE_SIGNAL: u64 = 13;
/// A sleep until then never ends. It leaves the clock room for any timer's period.
const FOREVER: Duration = Duration::from_secs(1 << 62);
const MOST_POLLED: u64 = 1024;

impl Kernel<'_> {
    /// Reads seconds and a count of `unit` nanoseconds, of `size` bytes each.
    pub(super) fn read_time(&mut self, address: u64, size: usize, unit: u32) -> Outcome<Duration> {
        let [seconds, fraction] = self.read_numbers(address, size)?;
        let is_negative = seconds >> (8 * size - 1) != 0 || (fraction as i32) < 0;
        if is_negative || unit == 1 && fraction as u32 >= 1_000_000_000 {
            return Err(Errno::INVALID.into());
        }
        let fraction = Duration::from_nanos(u64::from(fraction as u32) * u64::from(unit));
        Ok(Duration::from_secs(seconds).saturating_add(fraction))
    }

    /// A null pointer stands for no limit.
    pub(super) fn read_timeout(&mut self, address: u64, size: usize, unit: u32) -> Outcome<Duration> {
        if address == 0 { Ok(Duration::MAX) } else { self.read_time(address, size, unit) }
    }

    /// How long it is until one of the signals in a set is pending.
    fn time_to_any(&self, set: u64) -> Duration {
        let pending = self.process.signals.first_in(set).map(|_| Duration::ZERO);
        pending.or_else(|| self.time_to_signal(set)).unwrap_or(Duration::MAX)
    }

    /// Moves the clock on by `length`, or only until a signal in the set is pending. Gives the time that is left.
    pub(super) fn wait_for(&mut self, set: u64, length: Duration) -> Outcome<Duration> {
        let slept = length.min(self.time_to_any(set));
        let total = self.process.slept.checked_add(slept).filter(|total| *total < FOREVER);
        self.process.slept = total.ok_or(Fault::Stuck)?;
        self.ring_timers();
        Ok(length - slept)
    }

    /// The same for any signal that would be taken.
    pub fn wait(&mut self, length: Duration) -> Outcome<Duration> {
        self.wait_for(self.process.signals.heeded(), length)
    }

    pub fn sleep(&mut self, [address, rest]: [u64; 2], size: usize, until: bool) -> Outcome<()> {
        let time = self.read_time(address, size, 1)?;
        let length = if until { time.saturating_sub(self.clock(0)) } else { time };
        let left = self.wait(length)?;
        if left.is_zero() {
            return Ok(());
        }
        let fields = [left.as_secs(), left.subsec_nanos().into()];
        self.write_optional(if until { 0 } else { rest }, size, &fields)?;
        Err(Errno::INTERRUPTED.into())
    }

    /// Waits for a signal, with another mask meanwhile if `mask` points to one.
    pub fn pause(&mut self, mask: u64) -> Outcome<u64> {
        self.with_mask(mask, |this| this.wait(Duration::MAX).and(Err(Errno::INTERRUPTED.into())))
    }

    /// Waits until the console has input, for at most `length` and until a signal. Says whether it has.
    fn wait_for_console(&mut self, length: Duration) -> Outcome<bool> {
        let length = length.min(self.time_to_any(self.process.signals.heeded()));
        // With no limit, the read that follows can do the waiting.
        if length == Duration::MAX || self.process.has_input {
            return Ok(true);
        }
        let taken = self.host.wait(length)?;
        self.process.has_input = taken.is_some();
        self.process.waited = self.process.waited.saturating_add(taken.unwrap_or(length));
        self.ring_timers();
        Ok(taken.is_some())
    }

    /// What a read or a write gives when a signal has ended its wait.
    fn interruption(&self) -> Failure {
        if self.process.signals.restarts_call() { Errno::RESTART } else { Errno::INTERRUPTED }.into()
    }

    /// Waits in a pipe, which only a signal's handler could now fill or empty.
    fn block<T>(&mut self, descriptor: u32, outcome: Outcome<T>) -> Outcome<T> {
        match outcome {
            Err(Failure::Errno(Errno::AGAIN)) if self.process.descriptors.blocks(descriptor) => {
                self.wait(Duration::MAX)?;
                Err(self.interruption())
            }
            _ => outcome,
        }
    }

    pub fn read(&mut self, descriptor: u32, most: u64) -> Outcome<Vec<u8>> {
        let is_console = most != 0 && self.process.descriptors.is_input(descriptor);
        if is_console && !self.wait_for_console(Duration::MAX)? {
            return Err(self.interruption());
        }
        let outcome = self.process.descriptors.read(self.host, descriptor, most);
        self.process.has_input &= !is_console || outcome.is_err();
        self.block(descriptor, outcome)
    }

    pub fn write(&mut self, descriptor: u32, bytes: &[u8]) -> Outcome<u64> {
        let outcome = self.process.descriptors.write(self.host, descriptor, bytes);
        if outcome == Err(Errno::BROKEN_PIPE.into()) {
            self.raise(PIPE_SIGNAL)?;
        }
        self.block(descriptor, outcome)
    }

    /// Waits until one of some descriptors has an event that is wanted of it, and gives what each has.
    fn wait_for_events(&mut self, wanted: &[(u32, Events)], length: Duration) -> Outcome<Vec<Events>> {
        let descriptors = &self.process.descriptors;
        let mut found: Vec<_> =
            wanted.iter().map(|&(own, events)| descriptors.events(own) & events).collect();
        let of_console: Vec<_> = wanted
            .iter()
            .map(|&(own, events)| descriptors.is_input(own) && events.contains(Events::READ))
            .collect();
        let is_ready = |found: &[Events]| found.iter().any(|events| !events.is_empty());
        let length = if is_ready(&found) { Duration::ZERO } else { length };
        if !of_console.contains(&true) {
            self.wait(length)?;
        } else if self.wait_for_console(length)? {
            found.iter_mut().zip(of_console).filter(|it| it.1).for_each(|it| *it.0 |= Events::READ);
        }
        let signals = &self.process.signals;
        if !is_ready(&found) && signals.first_in(signals.heeded()).is_some() {
            return Err(Errno::INTERRUPTED.into());
        }
        Ok(found)
    }

    pub(super) fn poll(&mut self, list: u64, count: u64, length: Duration) -> Outcome<u64> {
        if count > MOST_POLLED {
            return Err(Errno::INVALID.into());
        }
        let entries = (0..count).map(|index| list.wrapping_add(index * 8));
        let mut wanted = Vec::new();
        for entry in entries.clone() {
            let [descriptor, events] = self.read_numbers(entry, 4)?;
            let events = Events::from_bits_truncate(events as u8) | Events::TROUBLE;
            wanted.push((descriptor as u32, if (descriptor as i32) < 0 { Events::empty() } else { events }));
        }
        let found = self.wait_for_events(&wanted, length)?;
        for (entry, events) in entries.zip(&found) {
            self.cpu.memory.store(entry.wrapping_add(6), 2, events.bits().into())?;
        }
        Ok(found.iter().filter(|events| !events.is_empty()).count() as u64)
    }

    /// `sets` point to the bits for reading, for writing and for urgent data, of which there is never any.
    pub(super) fn select(&mut self, count: u64, sets: [u64; 3], length: Duration) -> Outcome<u64> {
        let count = (count as u32).min(MOST_POLLED as u32);
        let kinds = [Events::READ | Events::HUNG_UP, Events::WRITE | Events::ERROR, Events::empty()];
        let (mut wanted, mut places) = (Vec::new(), Vec::new());
        for (set, events) in sets.into_iter().zip(kinds).filter(|(set, _)| *set != 0) {
            for descriptor in 0..count {
                let (byte, bit) = (set.wrapping_add((descriptor / 8).into()), 1 << (descriptor % 8));
                if self.cpu.memory.byte(byte)? & bit != 0 {
                    self.process.descriptors.mode(descriptor)?;
                    wanted.push((descriptor, events));
                    places.push((byte, bit));
                }
            }
        }
        let found = self.wait_for_events(&wanted, length)?;
        for ((byte, bit), _) in places.into_iter().zip(&found).filter(|(_, events)| events.is_empty()) {
            let cleared = self.cpu.memory.byte(byte)? & !bit;
            self.cpu.memory.store(byte, 1, cleared.into())?;
        }
        Ok(found.iter().filter(|events| !events.is_empty()).count() as u64)
    }

    /// With one thread nobody is waiting, and only a signal or the time can end a wait.
    pub(super) fn futex(
        &mut self,
        [address, operation, expected, timeout, ..]: [u64; 6],
        size: usize,
    ) -> Outcome<()> {
        const WAIT: u64 = 0;
        const WAIT_UNTIL: u64 = 9;
        match operation & 0x7f {
            WAIT | WAIT_UNTIL if self.cpu.memory.load(address, 4)? != expected & 0xffff_ffff => {
                Err(Errno::AGAIN.into())
            }
            WAIT | WAIT_UNTIL if timeout == 0 => self.pause(0).map(|_| ()),
            kind @ (WAIT | WAIT_UNTIL) => {
                self.sleep([timeout, 0], size, kind == WAIT_UNTIL).and(Err(Errno::TIMED_OUT.into()))
            }
            _ => Ok(()),
        }
    }
}
