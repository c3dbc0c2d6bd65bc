//! Going backwards: restore the last snapshot before a moment, and run forwards to it.
//!
//! A snapshot holds the registers and the system's state. Memory is not copied: each snapshot keeps what the
//! pages held that were changed between it and the next. Snapshots are thinned so that their spacing grows with
//! their age, which keeps a short step back quick however long the program has run. A replay takes new
//! snapshots as it goes.

use std::collections::hash_map::Entry;
use std::ops::Range;

use addend_isa::lift::{Processor, Register};
use addend_isa::uop::Slot;

use super::{Machine, World};
use crate::cortex_m::Board;
use crate::memory::{Map, Poison, Undo};
use crate::{Checks, Permissions, RegionKind, Stop};

/// How many instructions run between two new snapshots, at the least.
const SPACING: u64 = 1 << 18;
/// After each snapshot, a page is copied again when it is first changed. So that this stays a small part of the
/// work, the next snapshot waits this many instructions for each page that the last stretch changed.
const SPACING_FOR_PAGE: u64 = 512;
const MOST_SNAPSHOTS: usize = 64;

/// A change that the user made, which a replay makes again.
#[derive(Clone)]
pub(super) enum Edit {
    Register(Register, u128),
    Memory(u64, Vec<u8>),
    Map(Range<u64>),
    Call(u64),
}

struct Snapshot {
    time: u64,
    /// How long after it the next is due.
    spacing: u64,
    slots: [u64; 256],
    board: Option<Box<Board>>,
    map: Map,
    poison: Poison,
    world: World,
    journal_position: usize,
    edits_made: usize,
    /// Empty in the newest snapshot, for which memory is still collecting it.
    undo: Undo,
    undo_size: usize,
}

impl Snapshot {
    /// Adds what the pages held that a later stretch changed.
    fn extend_undo(&mut self, later: Undo) {
        for (page, contents) in later {
            if let Entry::Vacant(entry) = self.undo.entry(page) {
                self.undo_size += size_of::<(u64, Box<[u8]>)>() + contents.as_ref().map_or(0, |it| it.len());
                entry.insert(contents);
            }
        }
    }

    fn size(&self) -> usize {
        size_of::<Snapshot>() + self.undo_size + self.world.calls.size_in_bytes() + self.map.len() * 48
    }
}

pub(super) struct History {
    limit: usize,
    snapshots: Vec<Snapshot>,
    /// By the time at which each was made. Those from `edits_made` on lie in the future.
    edits: Vec<(u64, Edit)>,
    edits_made: usize,
}

impl History {
    pub fn new(limit: usize) -> History {
        History { limit, snapshots: Vec::new(), edits: Vec::new(), edits_made: 0 }
    }

    fn next_snapshot(&self) -> u64 {
        self.snapshots.last().map_or(0, |snapshot| snapshot.time + snapshot.spacing)
    }

    /// Removes the snapshot whose loss leaves the smallest gap for its age. The first and the last stay.
    fn thin(&mut self, now: u64) {
        let snapshots = &mut self.snapshots;
        let loss = |index: usize| {
            let gap = snapshots[index + 1].time - snapshots[index - 1].time;
            (u128::from(gap) << 32) / u128::from(now - snapshots[index].time + 1)
        };
        if let Some(index) = (1..snapshots.len() - 1).min_by_key(|&index| loss(index)) {
            let later = snapshots.remove(index).undo;
            snapshots[index - 1].extend_undo(later);
        }
    }

    fn prune(&mut self, now: u64, journal_size: usize) {
        if self.snapshots.len() > MOST_SNAPSHOTS {
            self.thin(now);
        }
        let size = |history: &History| history.snapshots.iter().map(Snapshot::size).sum::<usize>();
        // Thinning loses nothing but speed, so it goes first.
        while size(self) + journal_size > self.limit && self.snapshots.len() > MOST_SNAPSHOTS / 4 {
            self.thin(now);
        }
        while size(self) + journal_size > self.limit && self.snapshots.len() > 2 {
            self.snapshots.remove(0);
        }
    }
}

impl Machine {
    /// The oldest moment that can be gone back to.
    pub fn earliest_time(&self) -> u64 {
        self.history
            .as_ref()
            .and_then(|history| history.snapshots.first())
            .map_or(self.time(), |first| first.time)
    }

    /// Undoes one instruction.
    pub fn step_back(&mut self) -> Stop {
        self.time().checked_sub(1).map_or(Stop::StartOfHistory, |time| self.travel_to(time))
    }

    /// Goes to a moment, backwards or forwards, past any breakpoints. Gives [`Stop::Limit`] if it got there.
    pub fn travel_to(&mut self, time: u64) -> Stop {
        if time < self.time() {
            self.restore(time);
            // One step back is often followed by another, which should not have to come as far.
            if time > self.time() + 2 * SPACING {
                self.travel_to(time - SPACING / 4);
                self.take_snapshot();
            }
        }
        while self.time() < time {
            if let stop @ (Stop::Fault(_) | Stop::Exited(_) | Stop::NeedsInput) = self.replay(time) {
                return stop;
            }
        }
        if self.time() > time { Stop::StartOfHistory } else { Stop::Limit }
    }

    /// Goes back to the latest breakpoint or watchpoint hit that `accept` agrees to. It is shown each hit with
    /// the machine as it would be going forwards, though not in order. A watchpoint stops the machine before
    /// the instruction that hit it.
    pub fn run_back(&mut self, mut accept: impl FnMut(&Machine, &Stop) -> bool) -> Stop {
        let mut end = self.time();
        while end > self.earliest_time() {
            self.restore(end - 1);
            let (start, mut latest) = (self.time(), None);
            while self.time() < end {
                if self.has_breakpoint(self.pc()) && accept(self, &Stop::Breakpoint) {
                    latest = Some((self.time(), Stop::Breakpoint));
                }
                match self.replay(end) {
                    stop @ Stop::Watch(_) if accept(self, &stop) => latest = Some((self.time() - 1, stop)),
                    Stop::Interrupted => {
                        self.travel_to(end);
                        return Stop::Interrupted;
                    }
                    Stop::Fault(_) | Stop::Exited(_) | Stop::NeedsInput => break,
                    _ => {}
                }
            }
            if let Some((time, stop)) = latest {
                self.travel_to(time);
                return stop;
            }
            end = start;
        }
        self.travel_to(end);
        Stop::StartOfHistory
    }

    /// Runs what has run before, which a check that has since been switched on must not prevent.
    fn replay(&mut self, until: u64) -> Stop {
        let (stop, checks) = (self.advance(until, 0), self.checks);
        if !matches!(stop, Stop::Fault(_)) || self.time() >= until {
            return stop;
        }
        self.set_checks(Checks::default());
        let stop = self.step();
        self.set_checks(checks);
        stop
    }

    /// Goes back to the last snapshot that is not after `time`, or else to the first.
    fn restore(&mut self, time: u64) {
        let Some(history) = &mut self.history else { return };
        let (cpu, snapshots) = (&mut self.cpu, &mut history.snapshots);
        let undo = cpu.memory.take_undo();
        cpu.memory.apply_undo(undo);
        while snapshots.len() > 1 && snapshots.pop_if(|last| last.time > time).is_some() {
            if let Some(last) = snapshots.last_mut() {
                last.undo_size = 0;
                cpu.memory.apply_undo(std::mem::take(&mut last.undo));
            }
        }
        let Some(snapshot) = snapshots.last() else { return };
        (cpu.time, cpu.slots, cpu.board) = (snapshot.time, snapshot.slots, snapshot.board.clone());
        cpu.memory.restore(snapshot.map.clone(), snapshot.poison.clone());
        (self.world, self.host.position) = (snapshot.world.clone(), snapshot.journal_position);
        history.edits_made = snapshot.edits_made;
        self.keep_history();
    }

    pub(super) fn next_history_event(&self) -> u64 {
        self.history.as_ref().map_or(u64::MAX, |history| {
            history
                .next_snapshot()
                .min(history.edits.get(history.edits_made).map_or(u64::MAX, |(time, _)| *time))
        })
    }

    /// Makes the recorded changes that are due, and takes a snapshot if one is.
    #[inline]
    pub(super) fn keep_history(&mut self) {
        while self.time() >= self.next_history_event()
            && let Some(history) = &mut self.history
        {
            match history.edits.get(history.edits_made).filter(|(time, _)| *time <= self.cpu.time).cloned() {
                Some((_, edit)) => {
                    history.edits_made += 1;
                    self.apply(edit);
                }
                None => self.take_snapshot(),
            }
        }
    }

    fn take_snapshot(&mut self) {
        let Some(history) = &mut self.history else { return };
        let undo = self.cpu.memory.take_undo();
        let spacing = SPACING.max(undo.len() as u64 * SPACING_FOR_PAGE);
        if let Some(previous) = history.snapshots.last_mut() {
            previous.extend_undo(undo);
        }
        history.snapshots.push(Snapshot {
            time: self.cpu.time,
            spacing,
            slots: self.cpu.slots,
            board: self.cpu.board.clone(),
            map: self.cpu.memory.map().clone(),
            poison: self.cpu.memory.poison().clone(),
            world: self.world.clone(),
            journal_position: self.host.position,
            edits_made: history.edits_made,
            undo: Undo::default(),
            undo_size: 0,
        });
        history.prune(self.cpu.time, self.host.journal_size);
        self.host.forget_before(history.snapshots[0].journal_position);
    }

    pub(super) fn edit(&mut self, edit: Edit) {
        if let Some(history) = &mut self.history {
            history.edits.truncate(history.edits_made);
            history.edits.push((self.cpu.time, edit.clone()));
            history.edits_made += 1;
        }
        self.host.forget_future();
        self.apply(edit);
    }

    fn apply(&mut self, edit: Edit) {
        let cpu = &mut *self.cpu;
        match edit {
            Edit::Register(register, value) => {
                register.write(&mut cpu.slots, value);
                if cpu.processor == Processor::CortexM {
                    if register.slots().any(|slot| slot == cpu.stack_bank()) {
                        cpu.set_sp(cpu[cpu.stack_bank()]);
                    }
                    cpu.bank_stack_pointer();
                }
            }
            // The same write has succeeded once, in this same state.
            Edit::Memory(address, bytes) => _ = cpu.memory.poke(address, &bytes),
            Edit::Map(range) => cpu.memory.set_region(range, Permissions::DATA, RegionKind::Plain),
            Edit::Call(function) => {
                cpu[Slot::CONTEXT] = 0;
                cpu.enter(function);
                cpu.set_link(Machine::CALLER);
                self.world.calls.call(cpu, Machine::CALLER, Machine::CALLER);
            }
        }
    }
}
