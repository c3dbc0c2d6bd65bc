//! Runs a program one instruction at a time beside a [`Shadow`], to find mistakes that cause no fault.
//!
//! That is slow, and such mistakes show the first time that their code runs. So in a loop that has stopped doing
//! anything new the tracker rests: the machine runs freely until it reaches a way out, and whatever may have been
//! written meanwhile counts as written.
//!
//! Each moment is tracked once, and what was found is kept by its time. So going back needs no undoing, and a
//! replay runs at full speed and stops at the same places.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use addend_emulator::{Machine, Processor, Stop};
use addend_isa::lift::{Context, Effects, Flow, Lifted, SlotSet, slots};
use addend_isa::uop::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::findings::{Finding, Origin};
use super::scratch::Scratch;
use super::shadow::{Change, Shadow};
use super::statics::Statics;
use super::{faults, general_registers, value_of};
use crate::Program;

/// After this many instructions with nothing new among them, the tracker rests.
const QUIET: u64 = 2048;

/// What is known of an instruction before it runs.
pub(super) struct Plan {
    pub address: u64,
    lifted: Lifted,
    pub effects: Effects,
    pub is_hand_written: bool,
    is_in_wrong_mode: bool,
    last_run: Cell<u64>,
}

impl Plan {
    pub fn end(&self) -> u64 {
        self.address + u64::from(self.lifted.size)
    }

    /// Where control can go next, as far as the instruction itself says.
    fn successors(&self) -> impl Iterator<Item = u64> {
        let (target, goes_on) = match self.effects.flow {
            Flow::Jump(target) => (target, self.effects.conditional),
            Flow::Call(target) => (target, true),
            Flow::Return => (None, self.effects.conditional),
            _ => (None, true),
        };
        target.into_iter().chain(goes_on.then_some(self.end()))
    }

    /// Whether running it may have effects, or lead to code, that it does not name.
    fn is_open(&self) -> bool {
        let traps = self.lifted.ops.iter().any(|op| matches!(op, Op::Trap { .. }));
        traps || matches!(self.effects.flow, Flow::Jump(None) | Flow::Call(None) | Flow::Return)
    }
}

/// A loop that is left to run.
struct Rest {
    exits: FxHashSet<u64>,
    /// All that it can write, and whether it stores. `None` if other code may run too.
    effects: Option<(SlotSet, bool)>,
    is_hand_written: bool,
}

pub(crate) struct Tracker {
    /// Everything before this moment has been dealt with.
    time: u64,
    /// How many more instructions may be tracked.
    budget: u64,
    /// The last moment at which something new happened, and the count of instructions tracked since.
    novelty: (u64, u64),
    lowest_sp: u64,
    rest: Option<Rest>,
    shadow: Shadow,
    scratch: Scratch,
    plans: FxHashMap<(u64, Context), Rc<Plan>>,
    findings: BTreeMap<u64, Finding>,
    /// An instruction is accused once, though it be in a loop.
    accused: FxHashSet<u64>,
}

impl Tracker {
    pub fn new(program: &Program, machine: &Machine, budget: u64) -> Tracker {
        let processor = machine.processor();
        let is_whole = machine.depth() == 0;
        let statics = if is_whole { Statics::of(program, machine) } else { Statics::default() };
        let has_work =
            statics.are_below(u64::MAX) || program.has_hand_written_code() || processor == Processor::Arm;
        let mut shadow = Shadow::new(machine.sp(), statics);
        if is_whole {
            // A loader gives these a meaning, and start-up code saves or clears them.
            let convention = processor.convention();
            let given = [processor.stack_pointer(), processor.link_register()];
            let is_given = |slot| given.contains(&slot) || convention.arguments.first() == Some(&slot);
            for slot in
                general_registers(processor).iter().chain([slots::FLAGS]).filter(|&slot| !is_given(slot))
            {
                shadow.origins[usize::from(slot.0)] = Some(Origin::Register(slot));
            }
        }
        let (plans, findings, accused, rest) = Default::default();
        let (time, budget, scratch) =
            (machine.time(), if has_work { budget } else { 0 }, Scratch::new(processor));
        let (novelty, lowest_sp) = ((time, 0), machine.sp());
        Tracker { time, budget, novelty, lowest_sp, rest, shadow, scratch, plans, findings, accused }
    }

    /// Whether nothing from this moment on is, or will be, tracked.
    #[inline]
    pub fn is_over(&self, time: u64) -> bool {
        self.budget == 0 && time >= self.time
    }

    #[inline]
    pub fn finding_at(&self, time: u64) -> Option<Finding> {
        self.findings.get(&time).copied()
    }

    /// Where the machine has to stop for the tracker's sake.
    pub fn breakpoints(&self) -> impl Iterator<Item = u64> {
        self.rest.iter().flat_map(|rest| rest.exits.iter().copied())
    }

    /// The user has changed something, perhaps in the past. From here on everything so far counts as written.
    pub fn forget(&mut self, machine: &Machine) {
        self.time = machine.time();
        self.findings.split_off(&self.time);
        self.plans.clear();
        self.shadow = Shadow::new(machine.sp(), self.shadow.statics.settled());
        (self.scratch, self.rest) = (Scratch::new(machine.processor()), None);
    }

    /// Starts or ends a rest, if it is time to. Gives whether [`Tracker::breakpoints`] has changed.
    #[inline]
    pub fn settle(&mut self, machine: &Machine) -> bool {
        match &self.rest {
            _ if machine.time() < self.time => return false,
            // The machine has run with the checks switched off.
            _ if machine.time() > self.time => self.forget(machine),
            Some(rest) if rest.exits.contains(&machine.pc()) => self.wake(machine),
            None if self.novelty.1 >= QUIET && !self.shadow.statics.is_pending() => self.start_rest(machine),
            _ => return false,
        }
        true
    }

    fn start_rest(&mut self, machine: &Machine) {
        let plans = || self.plans.values();
        let in_loop = || plans().filter(|plan| plan.last_run.get() >= self.novelty.0);
        let (all, own): (FxHashSet<_>, FxHashSet<_>) =
            (plans().map(|plan| plan.address).collect(), in_loop().map(|plan| plan.address).collect());
        // An interrupt can run anything.
        let is_open = machine.processor() == Processor::CortexM || in_loop().any(|plan| plan.is_open());
        let exits = match is_open {
            true => {
                let successors =
                    plans().filter(|plan| plan.is_hand_written).flat_map(|plan| plan.successors());
                successors.filter(|address| !all.contains(address)).collect()
            }
            false => in_loop()
                .flat_map(|plan| plan.successors())
                .filter(|address| !own.contains(address))
                .collect(),
        };
        let writes = in_loop().flat_map(|plan| plan.effects.writes.iter()).collect();
        let effects = (!is_open).then(|| (writes, in_loop().any(|plan| plan.effects.stores)));
        self.rest =
            Some(Rest { exits, effects, is_hand_written: in_loop().any(|plan| plan.is_hand_written) });
        self.novelty.1 = 0;
    }

    fn wake(&mut self, machine: &Machine) {
        let Some(rest) = self.rest.take() else { return };
        match rest.effects {
            Some((writes, stores)) => {
                writes.iter().for_each(|slot| self.shadow.origins[usize::from(slot.0)] = None);
                if stores {
                    self.shadow.trust_stack(machine.sp());
                }
            }
            None => self.shadow.trust(machine.sp()),
        }
        self.scratch.skip(rest.is_hand_written);
    }

    /// Like [`Machine::run_out`], but may stop sooner, and always does before an instruction with a finding.
    #[inline]
    pub fn run(&mut self, program: &Program, machine: &mut Machine, limit: u64, depth: usize) -> Stop {
        let now = machine.time();
        if now < self.time {
            let next = self.findings.range(now + 1..).next().map_or(self.time, |(time, _)| *time);
            return machine.run_out(limit.min(next - now), depth);
        }
        let stop = if self.rest.is_some() {
            machine.run_out(limit, depth)
        } else {
            self.step(program, machine, depth)
        };
        self.time = machine.time();
        stop
    }

    fn step(&mut self, program: &Program, machine: &mut Machine, depth: usize) -> Stop {
        let (now, sp) = (machine.time(), machine.sp());
        let Some(plan) = self.plan(program, machine) else { return machine.run_out(1, depth) };
        let change = self.try_out(&plan, program, machine);
        if let Some(finding) = change.finding.filter(|_| self.accused.insert(plan.address)) {
            self.findings.insert(now, finding);
            self.shadow.excuse(finding);
            return Stop::Limit;
        }
        let (exception, calls) = (value_of(machine, slots::EXCEPTION), machine.depth());
        let stop = machine.run_out(1, depth);
        if machine.time() == now {
            return stop;
        }
        self.shadow.apply(&change, sp);
        if change.traps {
            self.shadow.allow_for_trap(machine);
        }
        self.scratch.follow(&plan, &change, calls, &mut self.shadow, program, machine);
        // An exception moves registers to and from the stack with no instruction.
        if exception != value_of(machine, slots::EXCEPTION) {
            self.shadow.trust(machine.sp());
            self.scratch.skip(true);
        }
        plan.last_run.set(now);
        (self.budget, self.novelty.1) = (self.budget - 1, self.novelty.1 + 1);
        // A stack that keeps growing is on its way into something.
        if machine.sp() < self.lowest_sp && self.shadow.statics.are_below(machine.sp()) {
            (self.lowest_sp, self.novelty) = (machine.sp(), (now, 0));
        }
        stop
    }

    fn plan(&mut self, program: &Program, machine: &Machine) -> Option<Rc<Plan>> {
        let (address, key) = (machine.pc(), (machine.pc(), machine.context()));
        if let Some(plan) = self.plans.get(&key) {
            return Some(Rc::clone(plan));
        }
        let lifted = machine.next_instruction().ok()?;
        let plan = Plan {
            address,
            effects: lifted.effects(address),
            lifted,
            is_hand_written: program.is_hand_written(address),
            is_in_wrong_mode: faults::is_in_wrong_mode(program, machine),
            last_run: Cell::new(machine.time()),
        };
        self.novelty = (machine.time(), 0);
        Some(Rc::clone(self.plans.entry(key).or_insert(Rc::new(plan))))
    }

    fn try_out(&mut self, plan: &Plan, program: &Program, machine: &Machine) -> Change {
        if plan.is_hand_written {
            self.scratch.come_back(&mut self.shadow, machine);
        }
        let is_needed = plan.is_hand_written || self.shadow.statics.are_below(u64::MAX);
        let mut change =
            if is_needed { self.shadow.try_out(&plan.lifted, program, machine) } else { Change::default() };
        // Only a move that is made from `sp` itself is a push or a pop.
        change.moved_sp =
            change.moved_sp.filter(|_| plan.effects.reads.contains(machine.processor().stack_pointer()));
        change.finding = match change.finding {
            _ if plan.is_in_wrong_mode => Some(Finding::WrongMode),
            _ if change.moved_sp.is_some_and(|to| self.shadow.statics.are_entered(machine.sp(), to)) => {
                Some(Finding::StackCollision)
            }
            Some(Finding::Undefined(..)) if !plan.is_hand_written => None,
            finding => finding,
        };
        change
    }
}
