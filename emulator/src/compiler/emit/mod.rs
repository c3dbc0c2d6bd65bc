//! Writes a region as one Cranelift function.
//!
//! Slots are kept in host registers, and each change is also stored, unless it is about to be overwritten. An
//! exit then has little to write back, which keeps the many exits small and quick to compile. Regions go to each
//! other by tail calls, through a table of entries. The time is in Cranelift's pinned register throughout.

mod calls;
mod flags;
mod float;
mod int;
mod memory;
mod state;
mod vector;

use std::mem::offset_of;

use addend_isa::uop::{Op, Slot, Transfer, Trap};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    AbiParam, Block, Function, InstBuilder, MemFlagsData, SigRef, Signature, Type, UserFuncName, Value,
};
use cranelift_codegen::isa::CallConv;
use rustc_hash::FxHashMap;
use typed_arena::Arena;

use self::state::{Held, State};
use super::link::{Exit, Helper};
use super::region::Order;
use super::{Region, Settings};
use crate::cpu::Cpu;
use crate::interpreter::{Ending, Instruction, Place};

pub(super) const ENTRIES: usize = 1 << 17;
const CONTEXT_SHIFT: i64 = 48;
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
    /// The addresses of the table of entries, and of [`preserve`].
    pub entries: usize,
    pub preserve: usize,
}

pub(super) fn entry_index(address: u64) -> usize {
    (address / 2) as usize % ENTRIES
}

/// A place as one number. With the context, which is in its slot, it gives the address back.
pub(super) fn key(address: u64, context: u64) -> u64 {
    address ^ context << CONTEXT_SHIFT
}

fn slot_offset(slot: Slot) -> i32 {
    offset_of!(Cpu, slots) as i32 + i32::from(slot.0) * 8 - MIDDLE
}

fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

/// Takes the processor, the space and the key of the place, and gives an exit or zero.
fn region_signature() -> Signature {
    signature(CallConv::Tail, 3, 1)
}

fn function<const N: usize>(signature: Signature, body: impl FnOnce(FuncCursor, [Value; N])) -> Function {
    let mut function = Function::with_name_signature(UserFuncName::default(), signature);
    let block = function.dfg.make_block();
    let parameters = [(); N].map(|()| function.dfg.append_block_param(block, I64));
    let mut cursor = FuncCursor::new(&mut function);
    cursor.insert_block(block);
    body(cursor, parameters);
    function
}

/// Calls a region for a caller that follows the host's convention.
pub(super) fn enter(host: &Host) -> Function {
    function(signature(host.convention, 4, 1), |mut cursor, [cpu, space, key, entry]| {
        let (callee, saved) =
            (cursor.func.import_signature(region_signature()), cursor.ins().get_pinned_reg(I64));
        let time = cursor.ins().load(I64, MEMORY, cpu, offset_of!(Cpu, time) as i32);
        cursor.ins().set_pinned_reg(time);
        let middle = cursor.ins().iadd_imm_u(cpu, i64::from(MIDDLE));
        let call = cursor.ins().call_indirect(callee, entry, &[middle, space, key]);
        let (exit, time) = (cursor.func.dfg.first_result(call), cursor.ins().get_pinned_reg(I64));
        cursor.ins().store(MEMORY, time, cpu, offset_of!(Cpu, time) as i32);
        cursor.ins().set_pinned_reg(saved);
        cursor.ins().return_(&[exit]);
    })
}

fn preserving_signature() -> Signature {
    signature(CallConv::PreserveAll, 3, 0)
}

/// Calls a [`Helper`] and leaves every register as it was.
pub(super) fn preserve(host: &Host) -> Function {
    function(preserving_signature(), |mut cursor, [middle, helper, argument]| {
        let (callee, cpu) = (
            cursor.func.import_signature(signature(host.convention, 2, 0)),
            cursor.ins().iadd_imm_s(middle, -i64::from(MIDDLE)),
        );
        cursor.ins().call_indirect(callee, helper, &[cpu, argument]);
        cursor.ins().return_(&[]);
    })
}

/// Stands for a region that has not been compiled.
pub(super) fn missing() -> Function {
    function(region_signature(), |mut cursor, [cpu, _, key]| {
        let exit = decline(&mut cursor, cpu, key);
        cursor.ins().return_(&[exit]);
    })
}

/// Sets the program counter from a key, and gives the exit that says no more.
fn decline(cursor: &mut FuncCursor, cpu: Value, key: Value) -> Value {
    let context = cursor.ins().load(I64, MEMORY, cpu, slot_offset(Slot::CONTEXT));
    let context = cursor.ins().ishl_imm_u(context, CONTEXT_SHIFT);
    let address = cursor.ins().bxor(key, context);
    cursor.ins().store(MEMORY, address, cpu, slot_offset(Slot::PC));
    cursor.ins().iconst(I64, 0)
}

/// The function points into the region, and to exits that it adds to the arena.
pub(super) fn region(host: &Host, region: &Region, exits: &Arena<Exit>) -> Function {
    function(region_signature(), |cursor, [cpu, space, key]| {
        let order = region.order();
        let mut emitter = Emitter {
            leaving: cursor.func.dfg.make_block(),
            region_signature: cursor.func.import_signature(region_signature()),
            cursor,
            host,
            region,
            joins: order.arrivals.iter().map(|_| None).collect(),
            order,
            instruction: &region.instructions[0],
            position: (0, 0),
            cpu,
            space,
            state: State::default(),
            offsets: FxHashMap::default(),
            clock: 0,
            exits,
        };
        emitter.body(key);
    })
}

struct Emitter<'a> {
    cursor: FuncCursor<'a>,
    host: &'a Host,
    region: &'a Region,
    order: Order,
    /// For each instruction that has been branched to: its block, and what is known on every way there.
    joins: Vec<Option<(Block, State)>>,
    instruction: &'a Instruction,
    /// The indices of the instruction and of its operation.
    position: (usize, usize),
    cpu: Value,
    space: Value,
    /// Takes an exit, and returns it.
    leaving: Block,
    region_signature: SigRef,
    state: State,
    /// The values that are known to be another plus a constant.
    offsets: FxHashMap<Value, (Value, i64)>,
    /// How many instructions have been written.
    clock: u16,
    exits: &'a Arena<Exit>,
}

impl<'a> Emitter<'a> {
    fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    fn block(&mut self) -> Block {
        self.cursor.func.dfg.make_block()
    }

    fn start(&mut self, block: Block) {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
    }

    fn start_rare(&mut self, block: Block) {
        self.start(block);
        self.cursor.func.layout.set_cold(block);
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
        self.cursor.ins().load(ty, MEMORY, self.cpu, offset)
    }

    fn write_cpu(&mut self, offset: i32, value: Value) {
        self.cursor.ins().store(MEMORY, value, self.cpu, offset);
    }

    /// Calls a function of [`super::link`] through [`preserve`], so that values can stay in their registers.
    fn call(&mut self, function: Helper) {
        let argument = &self.instruction.ops[self.position.1];
        let arguments = [self.cpu, self.address_of(function as *const ()), self.address_of(argument)];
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
        self.start_rare(rare);
        self.aside(otherwise);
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
        self.start_rare(rare);
        let value = otherwise(self);
        self.ins().jump(join, &[value.into()]);
        self.start(join);
        self.cursor.func.dfg.append_block_param(join, ty)
    }

    /// Returns to the machine.
    fn exit(&mut self, ending: Option<Ending>, trap: Option<Trap>, place: Place) -> &mut Exit {
        self.store_state();
        let exit = self.exits.alloc(Exit {
            ending,
            done: 0,
            trap,
            place,
            next: self.instruction.next,
            uncounted: self.state.uncounted,
        });
        let address = self.address_of(&raw const *exit);
        self.cursor.ins().jump(self.leaving, &[address.into()]);
        exit
    }

    /// Leaves the instruction to the interpreter unless `condition` is as `expected`.
    fn require(&mut self, condition: Value, expected: bool) {
        self.guard(condition, expected, |this| {
            this.state.uncounted -= 1;
            // Running it again from its start is quicker, but could read what it has already stored.
            let done = this.position.1;
            let has_stored = this.instruction.ops[..done].iter().any(|op| matches!(op, Op::Store { .. }));
            if has_stored {
                this.store_temporaries();
            }
            this.exit(None, None, this.instruction.place).done = if has_stored { done } else { 0 };
        });
    }

    fn has_time(&mut self) -> Value {
        let (time, limit) = (self.time(), self.read_cpu(I64, in_link!(time_limit)));
        self.ins().icmp(IntCC::UnsignedLessThan, time, limit)
    }

    fn time(&mut self) -> Value {
        let (counted, count) = (self.ins().get_pinned_reg(I64), self.state.uncounted as i64);
        if count == 0 { counted } else { self.ins().iadd_imm_u(counted, count) }
    }

    /// Brings the pinned register up to date.
    fn count_time(&mut self) {
        if self.state.uncounted != 0 {
            let time = self.time();
            self.ins().set_pinned_reg(time);
            self.state.uncounted = 0;
        }
    }

    fn body(&mut self, given: Value) {
        let (entry, wrong) = (self.region.entry(), self.block());
        let own = self.constant(I64, key(entry.address, entry.context.0.into()));
        let is_meant = self.ins().icmp(IntCC::Equal, given, own);
        self.guard(is_meant, true, |this| _ = this.ins().jump(wrong, &[]));
        if !self.order.starts_loop[0] {
            let has_time = self.has_time();
            self.guard(has_time, true, |this| _ = this.ins().jump(wrong, &[]));
        }
        let mut falling = Some(entry);
        for index in std::mem::take(&mut self.order.sequence) {
            let instruction = &*self.region.instructions[index];
            if falling != Some(instruction.place) || self.order.arrivals[index] > 1 {
                falling.inspect(|&place| self.go_to(place));
                self.arrive(index);
            }
            self.instruction = instruction;
            falling = self.emit_instruction(index).then_some(instruction.next);
        }
        falling.inspect(|&place| self.go_to(place));

        self.start_rare(wrong);
        let exit = decline(&mut self.cursor, self.cpu, given);
        self.cursor.ins().jump(self.leaving, &[exit.into()]);
        self.start_rare(self.leaving);
        let exit = self.cursor.func.dfg.append_block_param(self.leaving, I64);
        self.ins().return_(&[exit]);
    }

    /// Ends the block with a jump to a place, in this region or another.
    fn go_to(&mut self, place: Place) {
        self.store_state();
        let Some(index) = self.region.instructions.get_index_of(&place) else {
            return self.go_elsewhere(Held::Const(place.address), Held::Const(place.context.0.into()));
        };
        if self.order.arrivals[index] > 1 {
            self.count_time();
        }
        let (block, known) =
            self.joins[index].get_or_insert_with(|| (self.cursor.func.dfg.make_block(), self.state.clone()));
        known.keep_shared(&self.state);
        self.cursor.ins().jump(*block, &[]);
    }

    /// Starts the block of an instruction that has been branched to.
    fn arrive(&mut self, index: usize) {
        let (block, known) =
            self.joins[index].clone().expect("an instruction comes after one that leads to it");
        self.start(block);
        self.state = known;
        if self.order.starts_loop[index] {
            self.state = State::default();
            let has_time = self.has_time();
            self.guard(has_time, true, |this| {
                _ = this.exit(None, None, this.region.instructions[index].place)
            });
        }
    }

    /// Ends the block with a tail call of whatever the table has for an address.
    fn go_elsewhere(&mut self, address: Held, context: Held) {
        let place = match address {
            Held::Const(address) => self.constant(I64, (self.host.entries + entry_index(address) * 8) as u64),
            _ => {
                let (address, table) =
                    (self.integer(address, I64), self.constant(I64, self.host.entries as u64));
                let index = self.ins().band_imm_u(address, (ENTRIES as i64 - 1) * 2);
                let offset = self.ins().ishl_imm_u(index, 2);
                self.ins().iadd(table, offset)
            }
        };
        let entry = self.ins().load(I64, MEMORY, place, 0);
        let context =
            self.apply(addend_isa::uop::IntOp::ShiftLeft, 64, context, Held::Const(CONTEXT_SHIFT as u64));
        let key = context.and_then(|context| self.apply(addend_isa::uop::IntOp::Xor, 64, address, context));
        self.count_time();
        let arguments = [self.cpu, self.space, self.integer(key.expect("both are compiled"), I64)];
        self.cursor.ins().return_call_indirect(self.region_signature, entry, &arguments);
    }

    /// The instructions from this one on that nothing but falling through leads to.
    fn straight_from(&self, index: usize) -> impl Iterator<Item = &'a Instruction> {
        let instructions = &self.region.instructions;
        let following = move |&index: &usize| {
            let next = instructions.get_index_of(&instructions[index].next);
            next.filter(|&next| self.order.arrivals[next] == 1 && instructions[index].falls_through())
        };
        std::iter::successors(Some(index), following).map(move |index| &*instructions[index])
    }

    /// Says whether control can reach the instruction's end.
    fn emit_instruction(&mut self, index: usize) -> bool {
        let instruction = self.instruction;
        self.state.uncounted += 1;
        self.clock += 1;
        self.begin_instruction(index);
        let mut next = 0;
        while let Some(op) = instruction.ops.get(next) {
            self.position = (index, next);
            let settings = &self.host.settings;
            if settings.checks_stack_alignment
                && crate::interpreter::needs_stack_check(
                    op,
                    settings.stack_pointer,
                    &mut self.state.stack_is_aligned,
                )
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
                let (condition, taken, skipped) = (self.truth(outcome), self.block(), self.block());
                self.ins().brif(condition, taken, &[], skipped, &[]);
                self.start(taken);
                self.aside(|this| this.transfer(Held::Const(target), Transfer::Jump));
                self.start(skipped);
            }
            Op::Jump { target, transfer } => {
                let target = match (target, self.get(target)) {
                    // The interpreter takes any jump through a slot for a computed one.
                    (addend_isa::uop::Value::Slot(_), known @ Held::Const(_)) => {
                        Held::Value(self.integer(known, I64))
                    }
                    (_, target) => target,
                };
                self.transfer(target, transfer);
            }
            Op::Trap { when, trap } => {
                let when = self.get(when);
                let leave = |this: &mut Self| {
                    this.store_temporaries();
                    this.exit(Some(Ending::Trap), Some(trap), this.instruction.place);
                };
                if op.always_leaves() {
                    return leave(self);
                }
                let condition = self.truth(when);
                self.guard(condition, false, leave);
            }
        }
    }

    /// Ends the block with the jump, call or return that the current operation makes.
    fn transfer(&mut self, target: Held, transfer: Transfer) {
        if let Some(place) = self.instruction.target(self.position.1) {
            return self.go_to(place);
        }
        self.store_state();
        match (transfer, target) {
            (Transfer::Call, _) => self.push_frame(target),
            (Transfer::Return, _) => self.pop_frame(target),
            (Transfer::Jump, Held::Const(_)) => {}
            (Transfer::Jump, _) => self.notice_return(target),
        }
        let context = self.get(Slot::CONTEXT.into());
        self.go_elsewhere(target, context);
    }
}
