//! The timers that send signals.
//!
//! They run on the count of instructions and the time spent waiting, so each rings at the same instruction in
//! every run that gets the same input.

use std::collections::BTreeMap;
use std::time::Duration;

use super::signals::{self, Cause};
use super::{Kernel, Process};
use crate::cpu::Cpu;
use crate::host::{Errno, Outcome};

/// The signals of `ITIMER_REAL`, `ITIMER_VIRTUAL` and `ITIMER_PROF`, which have the first three numbers.
const INTERVAL_SIGNALS: [u8; 3] = [14, 26, 27];
const MOST_TIMERS: u32 = 256;

#[derive(Clone, Copy)]
struct Timer {
    due: Option<Duration>,
    period: Duration,
    /// What it sends, if anything.
    cause: Option<Cause>,
    /// Whether it also runs while the program waits.
    is_real: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Timers(BTreeMap<u32, Timer>);

impl Process {
    /// How far a timer's clock is ahead of processor time.
    fn lead(&self, timer: &Timer) -> Duration {
        if timer.is_real { self.slept.saturating_add(self.waited) } else { Duration::ZERO }
    }

    fn due_instruction(&self, timer: &Timer) -> u64 {
        let nanoseconds = |due: Duration| due.saturating_sub(self.lead(timer)).as_nanos().try_into().ok();
        timer.due.and_then(nanoseconds).unwrap_or(u64::MAX)
    }

    /// The nanoseconds since the start: one for each instruction, and the time spent asleep.
    pub fn elapsed(&self, cpu: &Cpu) -> u64 {
        let slept = cpu
            .board
            .as_ref()
            .map_or(self.slept.saturating_add(self.waited).as_nanos() as u64, |it| it.slept);
        cpu.time.wrapping_add(slept)
    }

    /// The count of instructions at which a timer is next due.
    pub fn next_event(&self) -> u64 {
        self.timers.0.values().map(|timer| self.due_instruction(timer)).min().unwrap_or(u64::MAX)
    }
}

impl Kernel<'_> {
    fn now(&self, timer: &Timer) -> Duration {
        self.processor_time().saturating_add(self.process.lead(timer))
    }

    fn left(&self, timer: &Timer) -> Option<Duration> {
        timer.due.map(|due| due.saturating_sub(self.now(timer)))
    }

    /// How long a wait can last before a timer sends one of the signals in a set.
    pub(super) fn time_to_signal(&self, set: u64) -> Option<Duration> {
        let rings = |timer: &&Timer| timer.is_real && timer.cause.is_some_and(|cause| cause.is_in(set));
        self.process.timers.0.values().filter(rings).filter_map(|timer| self.left(timer)).min()
    }

    /// Sends the signals of the timers that are due.
    #[inline]
    pub(super) fn ring_timers(&mut self) {
        while let Some((&id, &timer)) = self
            .process
            .timers
            .0
            .iter()
            .find(|(_, timer)| self.cpu.time >= self.process.due_instruction(timer))
        {
            self.start_timer(id, timer, [timer.period; 2]);
            timer.cause.into_iter().for_each(|cause| self.process.signals.send_once(cause));
        }
    }

    /// Starts a timer, or stops it if `delay` is zero.
    fn start_timer(&mut self, id: u32, timer: Timer, [period, delay]: [Duration; 2]) {
        let due = (!delay.is_zero()).then(|| self.now(&timer).saturating_add(delay));
        self.process.timers.0.insert(id, Timer { due, period, ..timer });
    }

    fn timer(&self, id: u32) -> Outcome<Timer> {
        let unused = |&signal| {
            let cause = Some(Cause { signal, code: Cause::KERNEL, details: [0; 2] });
            Timer { due: None, period: Duration::ZERO, cause, is_real: id == 0 }
        };
        let used = self.process.timers.0.get(&id).copied();
        Ok(used.or_else(|| INTERVAL_SIGNALS.get(id as usize).map(unused)).ok_or(Errno::INVALID)?)
    }

    /// Gives a timer a `new` period and delay, if there are some, and gives those that it had.
    pub fn replace_timer(&mut self, id: u32, new: Option<[Duration; 2]>) -> Outcome<[Duration; 2]> {
        let timer = self.timer(id)?;
        let old = [timer.period, self.left(&timer).unwrap_or_default()];
        new.into_iter().for_each(|new| self.start_timer(id, timer, new));
        Ok(old)
    }

    /// The same through two structures, whose fields have `size` bytes and count seconds and `unit` nanoseconds.
    /// With `is_absolute`, the new delay is a time of day.
    pub fn exchange_timer(
        &mut self,
        [id, new, old]: [u64; 3],
        size: usize,
        unit: u32,
        is_absolute: bool,
    ) -> Outcome<()> {
        let mut times = None;
        if new != 0 {
            let period = self.read_time(new, size, unit)?;
            let mut delay = self.read_time(new.wrapping_add(2 * size as u64), size, unit)?;
            if is_absolute && !delay.is_zero() {
                delay = delay.saturating_sub(self.clock(0)).max(Duration::from_nanos(1));
            }
            times = Some([period, delay]);
        }
        let times = self.replace_timer(id as u32, times)?;
        let fields = times.map(|time| [time.as_secs(), (time.subsec_nanos() / unit).into()]);
        Ok(self.write_optional(old, size, fields.as_flattened())?)
    }

    pub(super) fn create_timer(&mut self, clock: u64, event: u64, result: u64) -> Outcome<()> {
        const SILENT: u64 = 1;
        let mut ids = INTERVAL_SIGNALS.len() as u32..MOST_TIMERS;
        let id = ids.find(|id| !self.process.timers.0.contains_key(id)).ok_or(Errno::AGAIN)?;
        let (mut value, mut signal, mut manner) = (id.into(), INTERVAL_SIGNALS[0].into(), 0);
        if event != 0 {
            let word = self.cpu.word_size();
            [value] = self.read_numbers(event, word)?;
            [signal, manner] = self.read_numbers(event.wrapping_add(word as u64), 4)?;
        }
        let cause = |signal| Cause { signal, code: Cause::TIMER, details: [id.into(), value] };
        let cause = if manner == SILENT { None } else { Some(cause(signals::number(signal)?)) };
        self.cpu.memory.store(result, 4, id.into())?;
        // The clocks of a process or a thread by its number are negative.
        let is_real = !matches!(clock as i32, ..0 | 2 | 3);
        self.process.timers.0.insert(id, Timer { due: None, period: Duration::ZERO, cause, is_real });
        Ok(())
    }

    pub(super) fn delete_timer(&mut self, id: u64) -> Outcome<()> {
        Ok(self.process.timers.0.remove(&(id as u32)).map(|_| ()).ok_or(Errno::INVALID)?)
    }
}
