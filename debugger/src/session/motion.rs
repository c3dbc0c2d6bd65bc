//! Stepping. A motion becomes a goal, which is worked towards a slice at a time and survives a question between.

use std::rc::Rc;

use super::rewind::Search;
use super::{Event, Session};
use crate::program::Statement;
use crate::{Result, error};

/// How many instructions run freely, and how many are stepped, before the caller gets a turn.
const RUN_SLICE: u64 = 1 << 22;
pub(super) const STEP_SLICE: u64 = 1 << 16;
/// Code with no lines is stepped through for this long, in case it is a veneer that leads to some.
const LONGEST_VENEER: u64 = 12;
/// The Cortex-M exception that an instruction asks for, and so the only one that a step enters.
const SUPERVISOR_CALL: u16 = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    Line,
    Instruction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// The first run. Unlike [`Motion::Continue`], it stops for a breakpoint where it stands.
    Start,
    /// Goes to the first line of the program's own: past a library's start-up code, to `main`.
    Enter,
    Continue,
    /// Into a call or a macro.
    In(Granularity),
    Over(Granularity),
    /// Out of the macro, or else of the function.
    Out,
    /// Undoes the last line or instruction that ran, wherever it was.
    Back(Granularity),
    Reverse,
}

pub(super) enum Goal {
    /// Nothing has to run.
    Arrived(Event),
    Run,
    /// Run until this address is reached.
    Reach(u64),
    /// One instruction from this moment, and then until fewer than this many calls are left.
    Return {
        from: u64,
        depth: usize,
    },
    Line(LineStep),
    Back(Search),
    Reverse,
}

pub(super) struct LineStep {
    from: Rc<Statement>,
    level: usize,
    enters_calls: bool,
    time: u64,
    depth: usize,
    has_returned: bool,
    /// How many instructions in a row have had no line.
    blind_steps: u64,
}

enum Next {
    Arrive {
        level: usize,
    },
    Step,
    /// Run until fewer than this many calls are left.
    Leave(usize),
}

impl Session {
    /// Sets out on a motion. Nothing runs until [`Session::proceed`].
    pub fn start(&mut self, motion: Motion) -> Result<()> {
        let (time, depth) = (self.machine.time(), self.machine.depth());
        let line = |level, enters_calls| {
            let from = self.program.statement(self.machine.pc())?;
            Some(LineStep { from, level, enters_calls, time, depth, has_returned: false, blind_steps: 0 })
        };
        let here = line(self.level, matches!(motion, Motion::In(_)));
        let goal = match (motion, here) {
            (Motion::Start, _) => self.meet_breakpoints().err().map_or(Goal::Run, Goal::Arrived),
            (Motion::Enter, None) => self.first_line().map_or(Goal::Arrived(Event::Stepped), Goal::Reach),
            (Motion::Enter, Some(_)) => Goal::Arrived(Event::Stepped),
            (Motion::Continue, _) => Goal::Run,
            (Motion::In(Granularity::Line), Some(step)) if step.level < step.from.innermost() => {
                self.level += 1;
                Goal::Arrived(Event::Stepped)
            }
            (Motion::In(Granularity::Line) | Motion::Over(Granularity::Line), Some(step)) => Goal::Line(step),
            (Motion::In(_), _) => Goal::Return { from: time, depth: usize::MAX },
            (Motion::Over(_), _) => Goal::Return { from: time, depth: depth + 1 },
            (Motion::Out, Some(step)) if step.level > 0 => {
                Goal::Line(LineStep { level: step.level - 1, ..step })
            }
            (Motion::Out, _) if depth == 0 => {
                return Err(error!("this code was not called, so there is nothing to step out to"));
            }
            (Motion::Out, _) => Goal::Return { from: time, depth },
            (Motion::Back(Granularity::Line), _) if self.program.has_lines() => {
                Goal::Back(Search::before(time))
            }
            (Motion::Back(_), _) => Goal::Arrived(self.undo_instruction()),
            (Motion::Reverse, _) => Goal::Reverse,
        };
        if matches!(motion, Motion::Back(_) | Motion::Reverse) {
            self.seen.1.clear();
        }
        if self.machine.time() == time {
            *self.previous = *self.machine.slots();
        }
        self.goal = Some(goal);
        Ok(())
    }

    fn first_line(&self) -> Option<u64> {
        let main = self.program.functions_named("main").first()?.address;
        (self.call.is_none() && self.program.statement(main).is_some()).then_some(main)
    }

    /// Gives up the motion, and stays where the program is.
    pub fn pause(&mut self) {
        if let Some(goal) = self.goal.take() {
            if let Goal::Back(search) = goal {
                self.machine.travel_to(search.origin);
            }
            self.show_natural_level();
        }
    }

    /// Works on the motion for a moment. Gives `None` if it is not over yet, or if there is none.
    pub fn proceed(&mut self) -> Option<Event> {
        let outcome = match self.goal.as_mut()? {
            Goal::Arrived(event) => Err(event.clone()),
            Goal::Run => self.advance(RUN_SLICE, 0),
            &mut Goal::Reach(address) => self.reach(address),
            &mut Goal::Return { from, depth } => self.leave(from, depth),
            Goal::Line(_) => self.step_line(),
            &mut Goal::Back(search) => self.undo_line(search),
            Goal::Reverse => self.reverse(),
        };
        let event = outcome.err()?;
        match event {
            Event::NeedsInput => return Some(event),
            Event::Stepped | Event::Breakpoint(_) => {}
            // The cause is on the innermost line, whatever macro it is in.
            Event::Explained(_) => {
                self.level = self.program.statement(self.machine.pc()).map_or(0, |it| it.innermost())
            }
            _ => self.show_natural_level(),
        }
        self.goal = None;
        Some(event)
    }

    pub(super) fn arrive(&mut self) -> Event {
        self.show_natural_level();
        Event::Stepped
    }

    fn reach(&mut self, address: u64) -> std::result::Result<(), Event> {
        for _ in 0..STEP_SLICE {
            self.advance(1, 0)?;
            if self.machine.pc() == address {
                return Err(self.arrive());
            }
        }
        Ok(())
    }

    fn leave(&mut self, from: u64, depth: usize) -> std::result::Result<(), Event> {
        self.advance(if self.machine.time() == from { 1 } else { RUN_SLICE }, depth)?;
        if self.machine.time() != from && self.machine.depth() < depth { Err(self.arrive()) } else { Ok(()) }
    }

    fn step_line(&mut self) -> std::result::Result<(), Event> {
        for _ in 0..STEP_SLICE {
            match self.judge() {
                Next::Step => self.advance(1, 0)?,
                Next::Leave(depth) => return self.advance(RUN_SLICE, depth),
                Next::Arrive { level } => {
                    self.level = level;
                    return Err(Event::Stepped);
                }
            }
        }
        Ok(())
    }

    /// Whether a step by line is over.
    fn judge(&mut self) -> Next {
        let (machine, pc) = (&self.machine, self.machine.pc());
        let Some(Goal::Line(step)) = &mut self.goal else { return Next::Arrive { level: self.level } };
        if machine.time() == step.time {
            return Next::Step;
        }
        let here = self.program.statement(pc);
        if let Some(call) = machine.frames().last().filter(|_| machine.depth() > step.depth) {
            let is_entered = step.enters_calls
                && machine.depth() == step.depth + 1
                && [0, SUPERVISOR_CALL].contains(&call.exception)
                && machine.time() - call.time <= LONGEST_VENEER;
            return match here {
                Some(statement) if is_entered => Next::Arrive { level: statement.level_at(pc) },
                None if is_entered => Next::Step,
                _ => Next::Leave(step.depth + 1),
            };
        }
        step.has_returned |= machine.depth() < step.depth;
        step.depth = machine.depth();
        let Some(statement) = here else {
            step.blind_steps += 1;
            return if step.blind_steps > LONGEST_VENEER && step.depth > 0 {
                Next::Leave(step.depth)
            } else {
                Next::Step
            };
        };
        if step.has_returned {
            return Next::Arrive { level: statement.level_at(pc) };
        }
        let shared = statement.shared_levels(&step.from);
        // A loop inside a macro may go back to its first instruction, which is not the call running again.
        let is_new_round = statement.begins_line(pc, step.level)
            && (step.level == statement.innermost() || pc > step.from.range.start);
        if shared > step.level && !is_new_round {
            return Next::Step;
        }
        Next::Arrive { level: statement.level_at(pc).max(shared.min(step.level)).min(statement.innermost()) }
    }
}
