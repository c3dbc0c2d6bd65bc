//! Writes a region as one Cranelift function.
//!
//! Slots are kept in host registers. Each change is also stored, unless it is about to be replaced or a loop
//! carries it. An exit then has little to write back, which keeps the many exits small and quick to compile.

mod boundary;
mod calls;
mod flags;
mod float;
mod int;
mod joins;
mod memory;
mod state;
mod vector;

use std::mem::offset_of;

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{self, Op, Slot, Trap};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, InstBuilder, MemFlagsData, SigRef, Type, Value};
use cranelift_codegen::isa::CallConv;
use rustc_hash::{FxHashMap, FxHashSet};
use typed_arena::Arena;

use self::boundary::{NOWHERE, Passed, function, preserving_signature, region_signature};
pub(super) use self::boundary::{enter, key, missing, preserve};
use self::flags::Flags;
use self::joins::Join;
use self::state::{Held, State};
use super::flow::Flow;
use super::link::{Exit, Helper};
use super::links::Links;
use super::{Region, Settings};
use crate::cpu::Cpu;
use crate::interpreter::{Ending, Instruction, Place, needs_stack_check};

/// Nothing that compiled code reads or writes can fault, and not all of it is aligned.
const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

/// Code holds the address of this byte of the processor, from which the first 32 slots are a short offset away.
const MIDDLE: i32 = offset_of!(Cpu, slots) as i32 + 128;

/// The offset in the processor of a field of its link.
macro_rules! in_link {
    ($field:ident) => {
        std::mem::offset_of!(crate::cpu::Cpu, link.$field) as i32 - crate::compiler::emit::MIDDLE
    };
}
use in_link;

pub(super) struct Host {
    pub settings: Settings,
    pub convention: CallConv,
    pub has_fma: bool,
    /// The addresses of the table of guesses, and of [`preserve`].
    pub guesses: usize,
    pub preserve: usize,
}

fn slot_offset(slot: Slot) -> i32 {
    offset_of!(Cpu, slots) as i32 + i32::from(slot.0) * 8 - MIDDLE
}

/// Gives the function and the places that it can be entered at, of which the first is the region's entry.
///
/// The function points into the region, to the links, and to exits that it adds to the arena.
pub(super) fn region(
    host: &Host,
    region: &Region,
    links: &mut Links,
    exits: &Arena<Exit>,
) -> (Function, Vec<Place>) {
    let (flow, mut places) = (Flow::of(region, &host.settings), Vec::new());
    let function = function(region_signature(), |cursor, [cpu, space, overtime, key]| {
        let mut emitter = Emitter {
            leaving: cursor.func.dfg.make_block(),
            region_signature: cursor.func.import_signature(region_signature()),
            cursor,
            host,
            region,
            flow: &flow,
            waiting: vec![Vec::new(); region.len()],
            loops: vec![None; region.len()],
            entries: Vec::new(),
            instruction: &region.instructions[0],
            position: (0, 0),
            state: State::at(region.entry(), Passed { cpu, space, overtime }),
            offsets: FxHashMap::default(),
            narrow: FxHashSet::default(),
            flag_values: FxHashMap::default(),
            choices: Vec::new(),
            links,
            exits,
        };
        places = emitter.body(key);
    });
    (function, places)
}

struct Emitter<'a> {
    cursor: FuncCursor<'a>,
    host: &'a Host,
    region: &'a Region,
    flow: &'a Flow,
    /// For each instruction: the paths that have reached it, and the start of its loop once that has been written.
    waiting: Vec<Vec<(Block, State)>>,
    loops: Vec<Option<Join>>,
    entries: Vec<(Place, Block)>,
    instruction: &'a Instruction,
    /// The indices of the instruction and of its operation.
    position: (usize, usize),
    /// Takes an exit and the overtime, and unwinds with them.
    leaving: Block,
    region_signature: SigRef,
    state: State,
    /// The values that are known to be another plus a constant.
    offsets: FxHashMap<Value, (Value, i64)>,
    /// The values of 64 bits whose high half is zero.
    narrow: FxHashSet<Value>,
    /// The values that are the four flags of an operation.
    flag_values: FxHashMap<Value, Flags>,
    /// Flags that are the first of two if a condition holds.
    choices: Vec<(Value, [Flags; 2])>,
    links: &'a mut Links,
    exits: &'a Arena<Exit>,
}

impl<'a> Emitter<'a> {
    fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    fn block(&mut self) -> Block {
        self.cursor.func.dfg.make_block()
    }

    /// Starts a block that is as rare as the one before it.
    fn start(&mut self, block: Block) {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
        if self.state.is_rare {
            self.cursor.func.layout.set_cold(block);
        }
    }

    /// Starts a path that is kept out of the way of the usual one.
    fn start_rare(&mut self, block: Block) {
        self.state.is_rare = true;
        self.start(block);
    }

    fn type_of(&self, value: Value) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn constant(&mut self, ty: Type, number: u64) -> Value {
        self.ins().iconst(ty, (number & addend_isa::uop::mask(ty.bits())) as i64)
    }

    fn address_of<T>(&mut self, value: *const T) -> Value {
        self.constant(I64, value.expose_provenance() as u64)
    }

    fn read_cpu(&mut self, ty: Type, offset: i32) -> Value {
        self.cursor.ins().load(ty, MEMORY, self.state.passed.cpu, offset)
    }

    fn write_cpu(&mut self, offset: i32, value: Value) {
        self.cursor.ins().store(MEMORY, value, self.state.passed.cpu, offset);
    }

    /// Calls a function of [`super::link`] through [`preserve`], so that values can stay in their registers.
    fn call(&mut self, function: Helper, argument: Option<&'a Op>) {
        let argument = argument.map_or(std::ptr::null(), std::ptr::from_ref);
        let arguments =
            [self.state.passed.cpu, self.address_of(function as *const ()), self.address_of(argument)];
        let (signature, callee) = (
            self.cursor.func.import_signature(preserving_signature()),
            self.constant(I64, self.host.preserve as u64),
        );
        self.ins().call_indirect(signature, callee, &arguments);
    }

    /// Goes on if `condition` is as `expected`, and else runs `otherwise`, which is rare and has to end its block.
    fn guard(&mut self, condition: Value, expected: bool, otherwise: impl FnOnce(&mut Self)) {
        let (usual, rare) = (self.block(), self.block());
        let (taken, not_taken) = if expected { (usual, rare) } else { (rare, usual) };
        self.ins().brif(condition, taken, &[], not_taken, &[]);
        self.aside(|this| {
            this.start_rare(rare);
            otherwise(this);
        });
        self.start(usual);
    }

    /// Writes a side path, of which the main one learns nothing.
    fn aside(&mut self, path: impl FnOnce(&mut Self)) {
        let state = self.state.clone();
        path(self);
        self.state = state;
    }

    /// Gives `usual` if all the conditions hold, and else what `otherwise` computes.
    fn unless_rare(
        &mut self,
        conditions: &[Value],
        usual: Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (rare, join, ty) = (self.block(), self.block(), self.type_of(usual));
        for &condition in conditions {
            let next = self.block();
            self.ins().brif(condition, next, &[], rare, &[]);
            self.start(next);
        }
        self.ins().jump(join, &[usual.into()]);
        let was_rare = self.state.is_rare;
        self.start_rare(rare);
        let value = otherwise(self);
        self.ins().jump(join, &[value.into()]);
        self.state.is_rare = was_rare;
        self.start(join);
        self.cursor.func.dfg.append_block_param(join, ty)
    }

    /// Gives the address of a new exit, and the exit.
    fn describe_exit(
        &mut self,
        ending: Option<Ending>,
        trap: Option<Trap>,
        place: Place,
    ) -> (Value, &'a mut Exit) {
        let (next, uncounted) = (self.instruction.next, self.state.uncounted);
        let exit = self.exits.alloc(Exit { ending, done: 0, trap, place, next, uncounted, missed: None });
        (self.address_of(&raw const *exit), exit)
    }

    /// Returns to the machine.
    fn exit(&mut self, ending: Option<Ending>, trap: Option<Trap>, place: Place) -> &'a mut Exit {
        self.store_state();
        let (address, exit) = self.describe_exit(ending, trap, place);
        self.cursor.ins().jump(self.leaving, &[address.into(), self.state.passed.overtime.into()]);
        exit
    }

    /// Leaves the instruction to the interpreter unless `condition` is as `expected`.
    fn require(&mut self, condition: Value, expected: bool) {
        self.guard(condition, expected, |this| _ = this.leave_to_interpreter());
    }

    fn leave_to_interpreter(&mut self) -> &'a mut Exit {
        self.state.uncounted -= 1;
        // Running it again from its start is quicker, but could read what it has already stored.
        let done = self.position.1;
        let has_stored = self.instruction.ops[..done].iter().any(|op| matches!(op, Op::Store { .. }));
        if has_stored {
            self.store_temporaries();
        }
        let exit = self.exit(None, None, self.instruction.place);
        exit.done = if has_stored { done } else { 0 };
        exit
    }

    fn has_time(&mut self) -> Value {
        self.count_time();
        self.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, self.state.passed.overtime, 0)
    }

    fn count_time(&mut self) {
        let count = std::mem::take(&mut self.state.uncounted);
        if count != 0 {
            self.state.passed.overtime = self.cursor.ins().iadd_imm_s(self.state.passed.overtime, count);
        }
    }

    fn body(&mut self, given: Value) -> Vec<Place> {
        let (entry, elsewhere, passed) = (self.region.entry(), self.block(), self.state.passed);
        let (own, start) = (self.constant(I64, key(entry)), self.open_entry(entry));
        let is_meant = self.ins().icmp(IntCC::Equal, given, own);
        self.ins().brif(is_meant, start, &passed.values().map(Into::into), elsewhere, &[]);
        self.enter_at(start, entry);
        for &index in &self.flow.sequence {
            self.instruction = &self.region.instructions[index];
            self.arrive(index);
            if self.emit_instruction(index) {
                self.go_to(self.instruction.next);
            }
        }

        let mut others = self.entries[1..].to_vec();
        others.sort_by_key(|&(place, _)| key(place));
        self.start_rare(elsewhere);
        self.dispatch(passed, given, &others);
        self.start_rare(self.leaving);
        let [exit, overtime] = [(); 2].map(|()| self.cursor.func.dfg.append_block_param(self.leaving, I64));
        // Nothing reads the processor or the space on the way out.
        let nowhere = self.ins().iconst(I64, NOWHERE);
        self.ins().return_(&Passed { cpu: nowhere, space: nowhere, overtime }.results(exit, nowhere));
        self.entries.iter().map(|&(place, _)| place).collect()
    }

    /// Says whether control can reach the instruction's end.
    fn emit_instruction(&mut self, index: usize) -> bool {
        let instruction = self.instruction;
        self.state.uncounted += 1;
        self.begin_instruction(index);
        let mut next = 0;
        while let Some(op) = instruction.ops.get(next) {
            self.position = (index, next);
            let settings = &self.host.settings;
            if settings.checks_stack_alignment
                && needs_stack_check(op, settings.stack_pointer, &mut self.state.stack_is_aligned)
            {
                self.require_aligned_stack();
            }
            let is_pair = instruction.ops.get(next + 1).is_some_and(|second| self.pair(op, second).is_some());
            if !is_pair {
                self.emit_op(op);
            }
            if op.always_leaves() {
                return false;
            }
            next += 1 + usize::from(is_pair);
        }
        true
    }

    fn emit_op(&mut self, op: &'a Op) {
        match *op {
            Op::Move { to, from } => {
                let value = self.get(from);
                self.set(to, value);
            }
            Op::Int { op, bits, to, a, b } => self.int(op, bits, to, a, b),
            Op::Select { to: FLAGS, condition, a, b } => self.choose_flags(condition, [a, b]),
            Op::Select { to, condition, a, b } => {
                let [condition, a, b] = [condition, a, b].map(|value| self.get(value));
                let chosen = self.select(condition, a, b);
                self.set(to, chosen);
            }
            Op::Float { kind, to, args } => self.float(kind, to, args),
            Op::Vector { op, to, args } => self.vector(op, to, args),
            Op::Load { bytes, signed, to, base, offset } => self.load(bytes, signed, to, [base, offset]),
            Op::Store { bytes, from, base, offset } => self.store(bytes, from, [base, offset]),
            Op::Branch { test, bits, a, b, target } => {
                let outcome = self.compute_int(test, bits, a, b);
                self.branch(outcome, target);
            }
            Op::Jump { target, transfer } => {
                let target = match (target, self.get(target)) {
                    // The interpreter takes any jump through a slot for a computed one.
                    (uop::Value::Slot(_), known @ Held::Const(_)) => Held::Value(self.integer(known, I64)),
                    (_, target) => target,
                };
                self.transfer(target, transfer);
            }
            Op::Trap { when, trap } => self.trap(when, trap, op.always_leaves()),
        }
    }

    fn trap(&mut self, when: uop::Value, trap: Trap, is_sure: bool) {
        let leave = |this: &mut Self| {
            this.store_temporaries();
            this.exit(Some(Ending::Trap), Some(trap), this.instruction.place);
        };
        if is_sure {
            return leave(self);
        }
        let when = self.get(when);
        let condition = self.truth(when);
        // The interpreter can find the trap again, and then the temporaries need not be kept for it.
        let mut written = self.instruction.ops[..self.position.1].iter().flat_map(Op::writes);
        if written.all(|slot| slot.is_temporary()) {
            self.require(condition, false);
        } else {
            self.guard(condition, false, leave);
        }
    }
}
