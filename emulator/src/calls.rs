//! A shadow call stack, kept from the calls and returns that run, so it needs no unwind tables.

use std::cmp::Ordering;

use addend_isa::lift::Processor;
use addend_isa::uop::Slot;

use crate::Suspect;
use crate::cpu::Cpu;

/// Code that uses `bl` as a jump never returns. Past this depth the older half of the frames is dropped.
pub(crate) const MOST_FRAMES: usize = 1 << 16;

/// A call, or an exception, that has not returned yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The call instruction, or the instruction that an exception came before.
    pub call_site: u64,
    pub return_address: u64,
    /// Where the call went.
    pub function: u64,
    /// The stack pointer at the call.
    pub sp: u64,
    /// [`Machine::time`](crate::Machine::time) at the function's first instruction.
    pub time: u64,
    /// The number of the Cortex-M exception, or zero for a call.
    pub exception: u16,
}

#[derive(Clone, Default)]
pub(crate) struct CallStack {
    pub frames: Vec<Frame>,
    /// How many frames were dropped from the bottom.
    pub dropped: usize,
    /// The slots that are recorded at each call, and their values for each frame in turn.
    pub recorded: Vec<Slot>,
    pub values: Vec<u64>,
}

/// Which suspect returns stop the machine.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReturnChecks {
    pub address: bool,
    pub registers: bool,
}

impl CallStack {
    pub fn recording(recorded: Vec<Slot>) -> CallStack {
        CallStack { recorded, ..CallStack::default() }
    }

    /// A stack with no frames that records the same registers.
    pub fn emptied(&self) -> CallStack {
        CallStack::recording(self.recorded.clone())
    }

    /// Drops an exception's frame and those above it, if its return has not already done so.
    pub fn leave_exception(&mut self, exception: u16) {
        if let Some(index) = self.frames.iter().rposition(|frame| frame.exception == exception) {
            self.truncate(index);
        }
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.dropped + self.frames.len()
    }

    pub fn size_in_bytes(&self) -> usize {
        size_of_val(&self.frames[..]) + size_of_val(&self.values[..])
    }

    /// The recorded registers as they were when the frame with this index was called.
    pub fn saved(&self, index: usize) -> impl Iterator<Item = (Slot, u64)> {
        let values = self.values.get(index * self.recorded.len()..).unwrap_or_default();
        self.recorded.iter().copied().zip(values.iter().copied())
    }

    /// Notes a call that has just been made.
    #[inline]
    pub fn call(&mut self, cpu: &Cpu, call_site: u64, return_address: u64) {
        self.push(
            cpu,
            Frame {
                call_site,
                return_address,
                function: cpu[Slot::PC],
                sp: cpu.sp(),
                time: cpu.time,
                exception: 0,
            },
        );
    }

    #[inline]
    pub fn push(&mut self, cpu: &Cpu, frame: Frame) {
        if self.frames.len() == MOST_FRAMES {
            self.frames.drain(..MOST_FRAMES / 2);
            self.values.drain(..MOST_FRAMES / 2 * self.recorded.len());
            self.dropped += MOST_FRAMES / 2;
        }
        self.frames.push(frame);
        self.values.extend(self.recorded.iter().map(|&slot| cpu[slot]));
    }

    pub fn truncate(&mut self, length: usize) {
        self.frames.truncate(length);
        self.values.truncate(length * self.recorded.len());
    }

    /// Whether a plain jump has gone back to the caller, as `br x30` does, or out past it, as `longjmp` does.
    #[inline]
    pub fn is_back(&self, cpu: &Cpu) -> bool {
        self.frames.last().is_some_and(|frame| match cpu.sp().cmp(&frame.sp) {
            Ordering::Less => false,
            Ordering::Equal => frame.return_address == cpu[Slot::PC],
            // A handler has a stack of its own, and a described processor's may grow upwards.
            Ordering::Greater => frame.exception == 0 && !matches!(cpu.processor, Processor::Custom(_)),
        })
    }

    /// Notes the return at `pc`, which has just been made.
    #[inline]
    pub fn leave(&mut self, cpu: &Cpu, pc: u64, checks: ReturnChecks) -> Option<Box<Suspect>> {
        let Some(&frame) = self.frames.last() else {
            self.dropped = self.dropped.saturating_sub(1);
            return None;
        };
        if frame.return_address != cpu[Slot::PC] {
            return self.unwind(cpu, pc, frame).filter(|_| checks.address);
        }
        let index = self.frames.len() - 1;
        let saved = || self.saved(index).chain([(cpu.processor.stack_pointer(), frame.sp)]);
        let checked = checks.registers && frame.exception == 0;
        let changed = if checked { saved().find(|&(slot, before)| cpu[slot] != before) } else { None };
        let suspect = changed.map(|(slot, before)| Box::new(Suspect::Clobbered { pc, frame, slot, before }));
        self.truncate(index);
        suspect
    }

    fn first_dead(&self, sp: u64) -> usize {
        self.frames
            .iter()
            .rposition(|frame| frame.sp > sp || frame.exception != 0)
            .map_or(0, |index| index + 1)
    }

    /// Drops the frames that the stack pointer has risen past.
    pub fn unwind_to(&mut self, sp: u64) {
        self.truncate(self.first_dead(sp));
    }

    /// Drops the frames that a return to somewhere else has ended: those down to one that it returns to, or
    /// else those that the stack pointer has risen past.
    #[cold]
    fn unwind(&mut self, cpu: &Cpu, pc: u64, frame: Frame) -> Option<Box<Suspect>> {
        // An exception may return with another EXC_RETURN than it was given.
        if frame.exception != 0 && cpu[Slot::PC] >= 0xf000_0000 {
            return None;
        }
        let first_dead = self.first_dead(cpu.sp());
        let returned = |frame: &Frame| (frame.return_address, frame.sp) == (cpu[Slot::PC], cpu.sp());
        let skipped = self.frames[first_dead..].iter().rposition(returned);
        self.truncate(first_dead + skipped.unwrap_or(0));
        skipped.is_none().then(|| Box::new(Suspect::WrongReturn { pc, frame }))
    }
}
