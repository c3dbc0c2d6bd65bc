//! Control inside a region: branches, the places where paths meet, loops, and the ways in.
//!
//! A path that reaches an instruction waits there, with its block unfinished, until all the others have. Then we
//! see what they have in common, and each ends with what makes it agree with the rest.

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{Slot, Transfer};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};

use super::Emitter;
use super::boundary::{Passed, decline, key};
use super::state::{Held, State};
use crate::compiler::flow::Loop;
use crate::compiler::liveness::ALL_FLAGS;
use crate::interpreter::Place;

/// A block that several paths jump to.
#[derive(Clone)]
pub(super) struct Join {
    block: Block,
    /// The slots whose values it takes, after what is passed.
    parameters: Vec<(Slot, Value)>,
    state: State,
}

impl Emitter<'_> {
    /// Starts a block of [`Self::open_entry`], where nothing is known.
    pub(super) fn enter_at(&mut self, block: Block, place: Place) {
        let passed = self.take_passed(block);
        self.state.restart(place, passed);
        self.start(block);
        let has_time = self.has_time();
        self.guard(has_time, true, |this| _ = this.exit(None, None, place));
        self.go_to(place);
    }

    /// Gives a block its first parameters.
    fn take_passed(&mut self, block: Block) -> Passed {
        [(); 3].map(|()| self.cursor.func.dfg.append_block_param(block, I64)).into()
    }

    /// Gives a block that other regions and the machine come to for a place, if that is in the region.
    pub(super) fn open_entry(&mut self, place: Place) -> Block {
        let block = self.block();
        if self.region.find(place).is_some() {
            self.entries.push((place, block));
        }
        block
    }

    /// Ends the block with a search of the entries, which are sorted, for the one with a key.
    pub(super) fn dispatch(&mut self, passed: Passed, given: Value, entries: &[(Place, Block)]) {
        let (lower, [(place, block), higher @ ..]) = entries.split_at(entries.len() / 2) else {
            return decline(&mut self.cursor, passed, given);
        };
        let (own, [found, other, below, above]) =
            (self.constant(I64, key(*place)), [(); 4].map(|()| self.block()));
        let is_meant = self.ins().icmp(IntCC::Equal, given, own);
        self.ins().brif(is_meant, found, &[], other, &[]);
        self.start_rare(found);
        self.ins().jump(*block, &passed.values().map(Into::into));
        self.start_rare(other);
        if !lower.is_empty() {
            let is_lower = self.ins().icmp(IntCC::UnsignedLessThan, given, own);
            self.ins().brif(is_lower, below, &[], above, &[]);
            self.start_rare(below);
            self.dispatch(passed, given, lower);
            self.start_rare(above);
        }
        self.dispatch(passed, given, higher);
    }

    pub(super) fn branch(&mut self, outcome: Held, target: u64) {
        let (condition, taken, skipped) = (self.truth(outcome), self.block(), self.block());
        let index = self.position.0;
        // Cranelift lays out the second block straight after the branch.
        if self.region.mostly_branches(index) {
            let opposite = self.negate(condition);
            self.ins().brif(opposite, skipped, &[], taken, &[]);
        } else {
            self.ins().brif(condition, taken, &[], skipped, &[]);
        }
        let counts = self.region.counts[index];
        self.aside(|this| {
            this.state.is_rare |= counts.taken == 0;
            this.start(taken);
            this.transfer(Held::Const(target), Transfer::Jump);
        });
        self.state.is_rare |= counts.taken == counts.runs && self.instruction.falls_through();
        self.start(skipped);
    }

    /// Ends the path with a jump to a place, in this region or another.
    pub(super) fn go_to(&mut self, place: Place) {
        self.drop_dead(place);
        let Some(index) = self.region.find(place) else {
            self.store_state();
            return self.go_elsewhere(Held::Const(place.address), Held::Const(place.context.0.into()));
        };
        let Some(join) = self.loops[index].clone() else {
            let block = self.cursor.current_block().expect("a block has been started");
            return self.waiting[index].push((block, std::mem::take(&mut self.state)));
        };
        let (arguments, has_time, late) = (self.conform(&join), self.has_time(), self.block());
        self.ins().brif(has_time, join.block, &arguments, late, &[]);
        self.start_rare(late);
        self.exit(None, None, place);
    }

    /// Goes on from the paths that wait at an instruction.
    pub(super) fn arrive(&mut self, index: usize) {
        let mut paths = std::mem::take(&mut self.waiting[index]);
        let place = self.region.instructions[index].place;
        let join = match &self.flow.loops[index] {
            None if paths.len() == 1 => {
                let (block, state) = paths.remove(0);
                self.state = state;
                return self.cursor.goto_bottom(block);
            }
            None => self.merge(index, &paths),
            Some(plan) => {
                // After the interpreter has run one instruction of a long loop, it must get back in soon.
                if self.entries.iter().all(|(known, _)| *known != place) {
                    let block = self.open_entry(place);
                    self.state.is_rare = true;
                    self.enter_at(block, place);
                    paths.append(&mut self.waiting[index]);
                }
                let join = self.start_loop(place, plan);
                self.loops[index].insert(join).clone()
            }
        };
        let is_rare = self.flow.loops[index].is_none() && paths.iter().all(|(_, state)| state.is_rare);
        for (block, state) in paths {
            self.cursor.goto_bottom(block);
            self.state = state;
            let arguments = self.conform(&join);
            self.ins().jump(join.block, &arguments);
        }
        self.state = join.state;
        self.state.is_rare = is_rare;
        self.start(join.block);
    }

    fn empty_join(&mut self, place: Place) -> Join {
        let block = self.block();
        Join { block, parameters: Vec::new(), state: State::at(place, self.take_passed(block)) }
    }

    fn add_parameter(&mut self, join: &mut Join, slot: Slot, is_narrow: bool, is_stored: bool) {
        let value = self.cursor.func.dfg.append_block_param(join.block, I64);
        if is_narrow {
            self.narrow.insert(value);
        }
        join.parameters.push((slot, value));
        match slot {
            FLAGS => join.state.flags = super::flags::Flags::plain(Held::Value(value)),
            _ => join.state.note(slot, Held::Value(value), is_stored),
        }
    }

    fn start_loop(&mut self, place: Place, plan: &Loop) -> Join {
        let mut join = self.empty_join(place);
        for &slot in &plan.carried {
            let is_narrow = self.host.settings.narrow_slots.contains(slot);
            self.add_parameter(&mut join, slot, is_narrow, !plan.written.has(slot));
        }
        join
    }

    /// Keeps what is the same on every path, and takes as parameters the other values that will soon be read.
    fn merge(&mut self, index: usize, paths: &[(Block, State)]) -> Join {
        let (mut join, outlook) =
            (self.empty_join(self.region.instructions[index].place), self.flow.outlook(index));
        let states = || paths.iter().map(|(_, state)| state);
        let first = states().next().expect("an instruction comes after one that leads to it");
        for (slot, held) in
            first.whole_slots().filter(|(slot, _)| !slot.is_temporary() && *slot != Slot::CONTEXT)
        {
            let Some(values) = states().map(|state| state.peek(slot)).collect::<Option<Vec<Held>>>() else {
                continue;
            };
            let is_stored = !outlook.unstored.has(slot) || states().all(|state| state.is_stored(slot));
            let is_wanted = outlook.reads.has(slot) || self.flow.carried[index].has(slot);
            if is_wanted && values.iter().all(|&value| value == held) {
                join.state.note(slot, held, is_stored);
            } else if is_wanted && slot < FLAGS && !self.host.settings.vector_slots.contains(&slot) {
                let is_narrow = values.iter().all(|&value| self.is_narrow(value));
                self.add_parameter(&mut join, slot, is_narrow, is_stored);
            }
        }
        if states().all(|state| state.flags == first.flags) {
            join.state.flags = first.flags;
        } else if outlook.reads.has(FLAGS) {
            self.add_parameter(&mut join, FLAGS, false, false);
        }
        let shared =
            first.windows.iter().filter(|window| states().all(|state| window.is_among(&state.windows)));
        join.state.windows.extend(shared.map(|window| window.without_address()));
        join.state.stack_is_aligned = states().all(|state| state.stack_is_aligned);
        if states().all(|state| state.stored_context == first.stored_context) {
            join.state.stored_context = first.stored_context;
        }
        join.state.uncounted = first.uncounted;
        join
    }

    /// Stores what a join does not keep, and gives its arguments.
    fn conform(&mut self, join: &Join) -> Vec<BlockArg> {
        let mut arguments = Vec::new();
        for &(slot, parameter) in &join.parameters {
            let mut held = self.get(slot.into());
            if self.narrow.contains(&parameter) && !self.is_narrow(held) {
                held = Held::Value(self.integer(held, I32));
            }
            arguments.push(self.integer(held, I64).into());
        }
        self.store_slots(|slot| !slot.is_temporary() && join.state.is_stored(slot));
        if self.state.stored_context != join.state.stored_context {
            self.store_context();
        }
        if self.state.flags != join.state.flags && join.parameters.iter().all(|&(slot, _)| slot != FLAGS) {
            self.store_flags(ALL_FLAGS);
        }
        self.state.uncounted -= join.state.uncounted;
        self.count_time();
        self.state.passed.values().map(Into::into).into_iter().chain(arguments).collect()
    }
}
