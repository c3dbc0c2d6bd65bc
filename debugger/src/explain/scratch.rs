//! Which registers a call has spoiled.
//!
//! Code that we did not assemble is held to the calling convention, since another build of it may use any scratch
//! register. Hand-written functions often have conventions of their own, so there a register is spoiled only if
//! the function really did overwrite a value that its caller had put there.

use addend_emulator::{Machine, Processor};
use addend_isa::lift::{Convention, Flow, SlotSet, slots};
use addend_isa::uop::Slot;

use super::findings::{Culprit, Origin};
use super::shadow::{Change, Shadow};
use super::tracker::Plan;
use crate::Program;

const MOST_HELD: usize = 64;

/// A stretch of running outside hand-written code.
#[derive(Default)]
struct Absence {
    writes: SlotSet,
    has_returned: bool,
}

/// A value that hand-written code has put in a scratch register, and that no function it called has read.
#[derive(Clone, Copy)]
struct Held {
    slot: Slot,
    depth: usize,
    is_used: bool,
    /// The instruction of a called function that overwrote it.
    lost_at: Option<u64>,
}

pub(super) struct Scratch {
    convention: Convention,
    absence: Option<Absence>,
    /// The last hand-written instruction, and the address after it if it was a call by the standard's rules.
    departure: (u64, Option<u64>),
    held: Vec<Held>,
}

impl Scratch {
    pub fn new(processor: Processor) -> Scratch {
        Scratch { convention: processor.convention(), absence: None, departure: (0, None), held: Vec::new() }
    }

    /// Code has run that was not followed.
    pub fn skip(&mut self, was_hand_written: bool) {
        self.held.clear();
        if was_hand_written {
            self.departure.1 = None;
        }
        if let Some(absence) = &mut self.absence {
            absence.writes = SlotSet(u128::MAX);
        }
    }

    /// Notes an instruction that has just run, with `depth` calls outside it.
    pub fn follow(
        &mut self,
        plan: &Plan,
        change: &Change,
        depth: usize,
        shadow: &mut Shadow,
        program: &Program,
        machine: &Machine,
    ) {
        if !plan.is_hand_written {
            let absence = self.absence.get_or_insert_default();
            absence.writes.0 |= plan.effects.writes.0;
            absence.has_returned = plan.effects.flow == Flow::Return;
            return self.held.clear();
        }
        // The compiler's own helpers, such as `__aeabi_uldivmod`, have conventions of their own.
        let is_standard = matches!(plan.effects.flow, Flow::Call(_))
            && machine.depth() > depth
            && !program.is_hand_written(machine.pc())
            && !program.name_of(machine.pc()).is_some_and(|name| name.starts_with("__"));
        self.departure = (plan.address, is_standard.then_some(plan.end()));
        self.hold(plan, change, depth, program, machine);
        let now = machine.depth();
        for held in self.held.extract_if(.., |it| it.depth > now || it.depth == now && it.lost_at.is_some()) {
            if let Some(pc) = held.lost_at.filter(|_| held.depth == now) {
                shadow.origins[usize::from(held.slot.0)] =
                    Some(Origin::Call { slot: held.slot, pc, by: Culprit::Callee });
            }
        }
    }

    fn hold(&mut self, plan: &Plan, change: &Change, depth: usize, program: &Program, machine: &Machine) {
        // What a called function reads is an argument, or else it is saving it. A system call reads anything.
        self.held.retain_mut(|held| {
            let is_read = held.lost_at.is_none()
                && (plan.effects.reads.contains(held.slot) || plan.effects.flow == Flow::SystemCall);
            held.is_used |= is_read;
            !(is_read && held.depth < depth)
        });
        for slot in change.written().filter(|&slot| self.convention.scratch.contains(slot)) {
            let is_temporary = !self.convention.arguments.contains(&slot);
            let dropped = machine.depth() - machine.frames().len();
            self.held.retain_mut(|held| {
                if held.slot != slot || held.lost_at.is_some() {
                    return true;
                }
                let call =
                    machine.frames().get(held.depth.wrapping_sub(dropped)).filter(|_| held.depth < depth);
                let Some(call) = call else { return false };
                held.lost_at = Some(plan.address);
                // Any one of these could be a result that is handed back in an unusual way.
                let signs = [is_temporary, !held.is_used, program.is_public(call.function)];
                signs.into_iter().filter(|&sign| sign).count() >= 2
            });
            self.held.push(Held { slot, depth, is_used: false, lost_at: None });
            // Runaway recursion would make this grow without end.
            if self.held.len() > MOST_HELD {
                self.held.remove(0);
            }
        }
    }

    /// Takes stock at the first hand-written instruction after other code.
    pub fn come_back(&mut self, shadow: &mut Shadow, machine: &Machine) {
        let Some(absence) = self.absence.take() else { return };
        let changed = SlotSet(absence.writes.0 & !SlotSet::from_iter([Slot::CONTEXT]).0);
        let is_veneer = !absence.has_returned && changed.0 & !self.convention.veneer.0 == 0;
        if !is_veneer {
            shadow.trust(machine.sp());
        }
        let (spoiled, by) = match self.departure.1 {
            _ if is_veneer => (changed, Culprit::Veneer),
            Some(after) if after == machine.pc() => {
                (self.convention.scratch.iter().chain([slots::FLAGS]).collect(), Culprit::Library)
            }
            _ => return,
        };
        for slot in spoiled.iter() {
            shadow.origins[usize::from(slot.0)] = Some(Origin::Call { slot, pc: self.departure.0, by });
        }
    }
}
