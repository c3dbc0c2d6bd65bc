//! Runs the machine forwards, and decides which of its stops the user gets to see.

use addend_emulator::{Checks, Fault, Stop, Suspect};

use super::motion::Goal;
use super::{Event, Session};
use crate::explain::{self, Explanation, Filter};

/// Whether running may go on, or else the event that ends it.
type Flow = Result<(), Event>;

impl Session {
    /// Runs at most `limit` instructions, and stops early if a return leaves fewer than `depth` calls.
    pub(super) fn advance(&mut self, limit: u64, depth: usize) -> Flow {
        let until = self.machine.time().saturating_add(limit);
        loop {
            let before = self.machine.time();
            let mut stop = if self.tracker.is_over(before) {
                self.machine.run_out(until - before, depth)
            } else {
                self.run_tracked(until - before, depth)?
            };
            if let Stop::Fault(fault) = &stop {
                stop = self.meet_fault(fault)?;
            }
            let is_interrupted = stop == Stop::Interrupted || self.terminal.is_interrupted();
            if !matches!(stop, Stop::Breakpoint | Stop::Limit) {
                self.meet(stop)?;
            }
            if self.machine.time() != before {
                self.meet_breakpoints()?;
            }
            if is_interrupted || self.machine.time() >= until || self.machine.depth() < depth {
                return Ok(());
            }
        }
    }

    fn run_tracked(&mut self, limit: u64, depth: usize) -> Result<Stop, Event> {
        if !self.filters.iter().any(|filter| filter.is_tracked()) {
            return Ok(self.machine.run_out(limit, depth));
        }
        if self.tracker.settle(&self.machine) {
            self.arm();
        }
        if let Some(finding) = self.tracker.finding_at(self.machine.time())
            && self.should_show(finding.filter())
        {
            let explanation =
                self.investigate(|session| finding.explain(&session.program, &mut session.machine));
            return Err(self.explained(explanation));
        }
        Ok(self.tracker.run(&self.program, &mut self.machine, limit, depth))
    }

    fn meet(&mut self, stop: Stop) -> Flow {
        match stop {
            Stop::Watch(hit) => match self.breakpoints.watch_hit(hit.id, &self.machine, Some(&self.terminal))
            {
                Some(id) => Err(self.watched(id, hit.pc, true)),
                None => Ok(()),
            },
            Stop::Suspect(suspect) => self.meet_suspect(&suspect),
            Stop::NeedsInput => Err(Event::NeedsInput),
            Stop::Exited(status) => {
                let is_wanted = self.filters.contains(&Filter::Exit) && self.machine.exit_status().is_some();
                if !is_wanted || self.has_seen(self.machine.time() - 1, Some(Filter::Exit)) {
                    return Err(Event::Exited(status));
                }
                self.machine.step_back();
                let summary = format!("the program is about to exit with status {status}");
                Err(self.explained(Explanation::new(Filter::Exit, summary)))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn meet_breakpoints(&mut self) -> Flow {
        if let Some((ids, level)) = self.breakpoints.hit(&self.machine, Some(&self.terminal)) {
            self.level = level;
            return Err(Event::Breakpoint(ids));
        }
        if self.call.as_ref().is_some_and(|call| call.has_returned(&self.machine)) {
            self.finish_call()
        } else {
            Ok(())
        }
    }

    /// Prints the results, and goes back to the return, where there is a line to show.
    fn finish_call(&mut self) -> Flow {
        let Some(call) = self.call.as_ref().filter(|_| !self.has_seen(self.machine.time() - 1, None)) else {
            return Ok(());
        };
        let mut results = call.results(&self.program, &self.machine);
        self.terminal.remark(&results.join("\n"));
        if !self.is_debugged {
            return Ok(());
        }
        self.machine.step_back();
        self.see(None);
        Err(Event::Finished(results.swap_remove(0)))
    }

    /// The return has run. If it is a mistake we go back before it, where its frame still stands.
    fn meet_suspect(&mut self, suspect: &Suspect) -> Flow {
        let filter = if matches!(suspect, Suspect::WrongReturn { .. }) {
            Filter::WrongReturn
        } else {
            Filter::CalleeSaved
        };
        if self.has_seen(self.machine.time() - 1, Some(filter))
            || !self.returns.may_be_mistake(suspect, &self.program, &self.machine)
        {
            return Ok(());
        }
        let Some(explanation) =
            self.investigate(|it| it.returns.explain(suspect, &it.program, &mut it.machine))
        else {
            return Ok(());
        };
        self.machine.step_back();
        Err(self.explained(explanation))
    }

    /// Gives what came of going past the fault, where that can be done.
    fn meet_fault(&mut self, fault: &Fault) -> Result<Stop, Event> {
        let own = explain::filter_of(fault, &self.program, &self.machine);
        let is_caught = explain::is_hard_fault(fault, &self.machine);
        let filter = if is_caught && !self.filters.contains(&own) { Filter::HardFault } else { own };
        // Where control has left the code there is nothing to show, so we show the instruction that led there.
        let (pc, time) = (self.machine.pc(), self.machine.time());
        let is_lost =
            !self.program.is_in_code(pc) && self.program.place(pc).is_none() && time > self.earliest();
        let shown_time = time - u64::from(is_lost);
        let explain = |session: &mut Session, goes_back: bool| {
            let found = session.investigate(|it| it.program.explain(fault, &mut it.machine));
            if goes_back {
                session.machine.step_back();
            }
            Explanation { filter, ..found }
        };
        if self.filters.contains(&filter) && !self.has_seen(shown_time, Some(filter)) {
            let explanation = explain(self, is_lost);
            return Err(self.explained(explanation));
        }
        if is_caught || filter == Filter::UndefinedBehavior && self.is_debugged {
            self.machine.set_checks(Checks { hard_fault: false, undefined_behavior: false, ..self.checks() });
            let stop = self.machine.step();
            self.machine.set_checks(self.checks());
            if !matches!(stop, Stop::Fault(_)) {
                return Ok(stop);
            }
        }
        let is_seen = self.filters.contains(&filter);
        if let (Fault::Trap(_), Ok(lifted), true) = (fault, self.machine.next_instruction(), is_seen) {
            let after = self.machine.pc() + u64::from(lifted.size);
            if self.jump(after).is_ok() {
                self.meet_breakpoints()?;
                return if matches!(self.goal, Some(Goal::Run)) {
                    Ok(Stop::Limit)
                } else {
                    Err(Event::Stepped)
                };
            }
        }
        // One step too many must not cost the user the history that holds the cause.
        if is_seen && !matches!(self.goal, Some(Goal::Run)) {
            return Err(Event::Explained(explain(self, is_lost)));
        }
        if !is_seen {
            let explanation = explain(self, false);
            self.terminal
                .remark(&format!("{}: {explanation}", self.program.describe_code(self.machine.pc())));
        }
        Err(Event::Exited(128 + i32::from(fault.signal())))
    }

    /// Lets `look` move through history and set watches of its own.
    pub(super) fn investigate<T>(&mut self, look: impl FnOnce(&mut Session) -> T) -> T {
        self.machine.set_breakpoints([]);
        self.machine.set_watches(&[]);
        let found = look(self);
        self.arm();
        found
    }

    fn should_show(&self, filter: Filter) -> bool {
        self.filters.contains(&filter) && !self.has_seen(self.machine.time(), Some(filter))
    }

    fn has_seen(&self, time: u64, kind: Option<Filter>) -> bool {
        self.seen.0 == time && self.seen.1.contains(&kind)
    }

    fn see(&mut self, kind: Option<Filter>) {
        if self.seen.0 != self.machine.time() {
            self.seen = (self.machine.time(), Vec::new());
        }
        self.seen.1.push(kind);
    }

    fn explained(&mut self, explanation: Explanation) -> Event {
        self.see(Some(explanation.filter));
        self.terminal.remark(&format!("{}: {explanation}", self.program.describe_code(self.machine.pc())));
        Event::Explained(explanation)
    }
}
