//! Runs the start of a program one instruction at a time beside a [`Shadow`], to find mistakes that cause no fault.
//!
//! Each moment is tracked once, and what was found is kept by its time. So going back needs no undoing, and a
//! replay runs at full speed and stops at the same places.

use std::collections::BTreeMap;
use std::rc::Rc;

use addend_emulator::{Machine, Processor, Stop};
use addend_isa::lift::{Context, Effects, Flow, Lifted, SlotSet, slots};
use addend_isa::uop::Slot;
use rustc_hash::{FxHashMap, FxHashSet};

use super::findings::{Finding, Origin};
use super::shadow::{Change, Shadow};
use super::{faults, value_of};
use crate::Program;

/// What is known of an instruction before it runs.
struct Plan {
    lifted: Lifted,
    effects: Effects,
    is_hand_written: bool,
    is_in_wrong_mode: bool,
}

/// A stretch of running outside hand-written code.
#[derive(Default)]
struct Absence {
    writes: SlotSet,
    has_returned: bool,
}

pub(crate) struct Tracker {
    /// The moment that the shadow describes.
    time: u64,
    end: u64,
    shadow: Shadow,
    plans: FxHashMap<(u64, Context), Rc<Plan>>,
    findings: BTreeMap<u64, Finding>,
    /// An instruction is accused once, though it be in a loop.
    accused: FxHashSet<u64>,
    absence: Option<Absence>,
    /// The last hand-written instruction, and the address after it if it was a call by the standard's rules.
    departure: (u64, Option<u64>),
}

impl Tracker {
    pub fn new(program: &Program, machine: &Machine, length: u64) -> Tracker {
        let processor = machine.processor();
        let is_whole = machine.depth() == 0;
        let is_stored_elsewhere = |address: u64| {
            program
                .image
                .segments
                .iter()
                .any(|it| address.wrapping_sub(it.address) < it.size && it.address != it.load_address)
        };
        let statics = program.image.sections.iter().filter(|section| {
            // Only a reset leaves the link register all ones; without one the program was loaded, as by a debugger.
            let is_reset = processor == Processor::CortexM
                && value_of(machine, processor.link_register()) == u32::MAX.into();
            is_whole
                && (section.name == ".bss" && is_reset
                    || section.name == ".data" && is_stored_elsewhere(section.address))
        });
        let statics = statics.filter(|_| program.image.target.os == addend_isa::Os::None);
        let mut shadow =
            Shadow::new(machine.sp(), statics.map(|it| it.address..it.address + it.size).collect());
        if is_whole {
            // The first register is the one that a loader has a use for.
            let count = if processor == Processor::AArch64 { 29 } else { 13 };
            for slot in (1..count).map(slots::general).chain([slots::FLAGS]) {
                shadow.origins[usize::from(slot.0)] = Some(Origin::Register(slot));
            }
        }
        let has_work = !shadow.statics.is_empty() || program.has_hand_written_code();
        let (time, (plans, findings, accused, absence, departure)) = (machine.time(), Default::default());
        let end = if has_work { time.saturating_add(length) } else { time };
        Tracker { time, end, shadow, plans, findings, accused, absence, departure }
    }

    /// Whether nothing from this moment on is, or will be, tracked.
    #[inline]
    pub fn is_over(&self, time: u64) -> bool {
        time >= self.end || time > self.time
    }

    pub fn finding_at(&self, time: u64) -> Option<Finding> {
        self.findings.get(&time).copied()
    }

    /// The user has changed something, perhaps in the past. From here on everything so far counts as written.
    pub fn forget(&mut self, machine: &Machine) {
        self.time = machine.time();
        self.findings.split_off(&self.time);
        self.plans.clear();
        self.shadow = Shadow::new(machine.sp(), Vec::new());
        self.departure.1 = None;
    }

    /// Like [`Machine::run_out`], but may stop sooner, and always does before an instruction with a finding.
    pub fn run(&mut self, program: &Program, machine: &mut Machine, limit: u64, depth: usize) -> Stop {
        let (now, pc, sp) = (machine.time(), machine.pc(), machine.sp());
        if now < self.time {
            let next = self.findings.range(now + 1..).next().map_or(self.time, |(time, _)| *time);
            return machine.run_out(limit.min(next - now), depth);
        }
        let plan = self.plan(program, machine);
        let change = plan.as_ref().map(|plan| self.try_out(plan, program, machine)).unwrap_or_default();
        if let Some(finding) = change.finding.filter(|_| self.accused.insert(pc)) {
            self.findings.insert(now, finding);
            // One mistake is one stop, however far its value has spread.
            match finding {
                Finding::Undefined(_, origin) => {
                    self.shadow.origins.iter_mut().for_each(|own| _ = own.take_if(|own| *own == origin))
                }
                Finding::NotSetUp { address } => {
                    self.shadow.statics.retain(|range| !range.contains(&address))
                }
                Finding::WrongMode | Finding::StackCollision => {}
            }
            return Stop::Limit;
        }
        let exception = value_of(machine, slots::EXCEPTION);
        let stop = machine.run_out(1, depth);
        if machine.time() != now {
            self.time = machine.time();
            self.shadow.apply(&change, sp);
            if change.traps {
                self.allow_for_trap(machine);
            }
            if let Some(plan) = plan {
                self.follow(&plan, pc, program, machine);
            }
            // An exception moves registers to and from the stack with no instruction.
            if exception != value_of(machine, slots::EXCEPTION) {
                self.shadow.trust(machine.sp());
            }
        }
        stop
    }

    fn plan(&mut self, program: &Program, machine: &Machine) -> Option<Rc<Plan>> {
        let key = (machine.pc(), machine.context());
        if let Some(plan) = self.plans.get(&key) {
            return Some(Rc::clone(plan));
        }
        let lifted = machine.next_instruction().ok()?;
        let (effects, is_hand_written) = (lifted.effects(key.0), program.is_hand_written(key.0));
        let plan = Plan {
            lifted,
            effects,
            is_hand_written,
            is_in_wrong_mode: faults::is_in_wrong_mode(program, machine),
        };
        Some(Rc::clone(self.plans.entry(key).or_insert(Rc::new(plan))))
    }

    fn try_out(&mut self, plan: &Plan, program: &Program, machine: &Machine) -> Change {
        if plan.is_hand_written {
            self.come_back(machine);
        } else if self.shadow.statics.is_empty() {
            return Change::default();
        }
        let mut change = self.shadow.try_out(&plan.lifted, program, machine);
        let sp = machine.processor().stack_pointer();
        // Only a move that is made from `sp` itself is a push or a pop.
        change.moved_sp = change.moved_sp.filter(|_| plan.effects.reads.contains(sp));
        let collides =
            |to: u64| self.shadow.statics.iter().any(|own| own.contains(&to) && own.end < machine.sp());
        change.finding = match change.finding {
            _ if plan.is_in_wrong_mode => Some(Finding::WrongMode),
            _ if change.moved_sp.is_some_and(collides) => Some(Finding::StackCollision),
            Some(Finding::Undefined(..)) if !plan.is_hand_written => None,
            finding => finding,
        };
        change
    }

    /// A system call or a built-in function may have stored to whatever it was given.
    fn allow_for_trap(&mut self, machine: &Machine) {
        self.shadow.trust_stack(machine.sp());
        let arguments = [0, 1].map(|number| value_of(machine, slots::general(number)));
        self.shadow.statics.retain(|range| !arguments.iter().any(|argument| range.contains(argument)));
    }

    /// Notes an instruction that has just run.
    fn follow(&mut self, plan: &Plan, pc: u64, program: &Program, machine: &Machine) {
        if !plan.is_hand_written {
            let absence = self.absence.get_or_insert_default();
            absence.writes.0 |= plan.effects.writes.0;
            absence.has_returned = plan.effects.flow == Flow::Return;
            return;
        }
        // The compiler's own helpers, such as `__aeabi_uldivmod`, have conventions of their own.
        let is_standard = matches!(plan.effects.flow, Flow::Call(_))
            && !program.is_hand_written(machine.pc())
            && !program.name_of(machine.pc()).is_some_and(|name| name.starts_with("__"));
        self.departure = (pc, is_standard.then_some(pc + u64::from(plan.lifted.size)));
    }

    /// Takes stock at the first hand-written instruction after other code.
    fn come_back(&mut self, machine: &Machine) {
        let Some(absence) = self.absence.take() else { return };
        let (veneer, scratch) =
            if machine.processor() == Processor::AArch64 { (16..18, 2..18) } else { (12..13, 2..4) };
        let veneer: SlotSet = veneer.map(slots::general).collect();
        let changed = SlotSet(absence.writes.0 & !SlotSet::from_iter([Slot::CONTEXT]).0);
        let is_veneer = !absence.has_returned && changed.0 & !veneer.0 == 0;
        if !is_veneer {
            self.shadow.trust(machine.sp());
        }
        let spoiled = match self.departure.1 {
            _ if is_veneer => changed,
            Some(after) if after == machine.pc() => {
                scratch.map(slots::general).chain(veneer.iter()).chain([slots::FLAGS]).collect()
            }
            _ => SlotSet::default(),
        };
        for slot in spoiled.iter() {
            self.shadow.origins[usize::from(slot.0)] =
                Some(Origin::Call { slot, pc: self.departure.0, is_veneer });
        }
    }
}
