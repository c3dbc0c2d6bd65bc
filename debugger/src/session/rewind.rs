//! Going backwards: by instruction, by line, to a breakpoint, and to the last write of something.

use std::rc::Rc;

use addend_emulator::{Machine, Stop, Watch};

use super::motion::{Goal, STEP_SLICE};
use super::{Event, Session};
use crate::program::Statement;
use crate::{Result, error};

/// A search for the start of the last line that ran. The machine can only run forwards, so it replays a stretch
/// of history, and then a longer one before that, until one has the start of a line.
#[derive(Clone, Copy)]
pub(super) struct Search {
    pub origin: u64,
    /// Everything from here on has been looked at.
    end: u64,
    length: u64,
    /// The time and the address of the earliest instruction with a line so far. It starts that line if the
    /// one before it, which may lie far back beyond code with no source, is on another.
    earliest: Option<(u64, u64)>,
}

impl Search {
    pub fn before(time: u64) -> Search {
        Search { origin: time, end: time, length: 16, earliest: None }
    }
}

impl Session {
    pub(super) fn earliest(&self) -> u64 {
        self.machine.earliest_time().max(self.start)
    }

    pub(super) fn undo_instruction(&mut self) -> Event {
        *self.previous = *self.machine.slots();
        if self.machine.time() <= self.earliest() {
            return Event::StartOfHistory;
        }
        self.machine.step_back();
        self.arrive()
    }

    pub(super) fn undo_line(&mut self, search: Search) -> std::result::Result<(), Event> {
        let start = search.end.saturating_sub(search.length).max(self.earliest());
        let (mut found, mut earliest, mut last) = (None, None, None::<Rc<Statement>>);
        let replayed = (start..search.end).map(|time| {
            self.machine.travel_to(time);
            (time, self.machine.pc())
        });
        for (time, pc) in replayed.chain(search.earliest) {
            let Some(statement) = self.program.statement(pc) else { continue };
            earliest.get_or_insert((time, pc));
            let is_other_line = last.is_some_and(|last| !last.place().is_on_line_of(statement.place()));
            if is_other_line || statement.begins_line(pc, statement.innermost()) {
                found = Some(time);
            }
            last = Some(statement);
        }
        if found.is_none() && start > self.earliest() {
            let length = (search.length * 16).min(STEP_SLICE * 4);
            self.goal = Some(Goal::Back(Search { end: start, length, earliest, ..search }));
            return Ok(());
        }
        // With no line before this one, staying is more use than a library's start-up code.
        self.machine.travel_to(found.unwrap_or(search.origin));
        Err(if found.is_some() { self.arrive() } else { Event::StartOfHistory })
    }

    pub(super) fn reverse(&mut self) -> std::result::Result<(), Event> {
        let (breakpoints, start) = (&mut self.breakpoints, self.start);
        let stop = self.machine.run_back(|machine, stop| match stop {
            _ if machine.time() < start => false,
            Stop::Watch(hit) => breakpoints.watch_hit(hit.id, machine, None).is_some(),
            _ => breakpoints.hit(machine, None).is_some(),
        });
        let event = match stop {
            Stop::Interrupted => return Ok(()),
            Stop::Watch(hit) => {
                let breakpoints = &mut self.breakpoints;
                let after = self.machine.time() + 1;
                let id =
                    visit(&mut self.machine, after, |machine| breakpoints.watch_hit(hit.id, machine, None));
                id.map(|id| self.watched(id, hit.pc, false))
            }
            Stop::Breakpoint => self.breakpoints.hit(&self.machine, None).map(|(ids, level)| {
                self.level = level;
                Event::Breakpoint(ids)
            }),
            _ => None,
        };
        self.machine.travel_to(self.machine.time().max(start));
        Err(event.unwrap_or(Event::StartOfHistory))
    }

    /// Goes back to the first instruction of the call that a frame of [`Session::stack`] is in.
    pub fn go_to_start_of(&mut self, frame: usize) -> Result<()> {
        let time = self.call_of(frame)?.map_or(self.start, |call| call.time).max(self.start);
        if time < self.earliest() {
            return Err(error!("the start of that call is no longer in history"));
        }
        *self.previous = *self.machine.slots();
        self.machine.travel_to(time);
        self.seen.1.clear();
        self.show_natural_level();
        Ok(())
    }

    /// Goes back to just before the instruction that last wrote a register, a label's data or memory, and says
    /// what it wrote.
    pub fn go_to_last_write(&mut self, frame: usize, expression: &str) -> Result<String> {
        let (fixed, _) = self.watchable(frame, expression, None)?;
        let watch = self.viewer(0)?.watch(&fixed, false, true)?;
        let write = self
            .investigate(|session| last_write(&mut session.machine, watch))
            .filter(|it| it.time >= self.start);
        let write = write.ok_or_else(|| match self.earliest() > self.start {
            true => error!("nothing wrote {expression} in the part of the run that is still in history"),
            false => error!("nothing has written {expression} since the program started"),
        })?;
        *self.previous = *self.machine.slots();
        let mut contents_at = |time| {
            self.machine.travel_to(time);
            self.viewer(0).map(|viewer| viewer.contents(&fixed))
        };
        let (after, before) = (contents_at(write.time + 1)?, contents_at(write.time)?);
        self.seen.1.clear();
        self.level = self.program.statement(write.pc).map_or(0, |statement| statement.innermost());
        Ok(format!("{} changed {expression} from {before} to {after}", self.program.describe_code(write.pc)))
    }
}

/// An instruction, and the moment before it ran.
#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub pc: u64,
    pub time: u64,
}

/// Finds the last write, and comes back. The machine must have no breakpoints, and loses its watches.
pub(crate) fn last_write(machine: &mut Machine, watch: Watch) -> Option<Write> {
    let now = machine.time();
    machine.set_watches(&[watch]);
    let stop =
        std::iter::repeat_with(|| machine.run_back(|_, _| true)).find(|stop| *stop != Stop::Interrupted);
    let time = machine.time();
    machine.set_watches(&[]);
    machine.travel_to(now);
    if let Some(Stop::Watch(hit)) = stop { Some(Write { pc: hit.pc, time }) } else { None }
}

/// Looks at another moment, and comes back.
pub(crate) fn visit<T>(machine: &mut Machine, time: u64, look: impl FnOnce(&mut Machine) -> T) -> T {
    let now = machine.time();
    machine.travel_to(time);
    let found = look(machine);
    machine.travel_to(now);
    found
}
