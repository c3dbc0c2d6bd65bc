//! Collects the micro-operations of one cell, and reads and writes the parts of values for it.
//!
//! A cell may be run again from its start after any memory access, so it changes nothing that it has read
//! before its last one.

use std::cell::RefCell;
use std::rc::Rc;

use addend_ir::{self as ir, Cell, Constant, Folded, Id, Instruction, Linked, Opcode, Operand, Plain};
use addend_isa::lift::{Processor, slots};
use addend_isa::uop::{Builder, Op, Slot, Value, mask};
use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use super::Routine;
use super::frame::{Frame, Home, Layer, Storage};
use super::parts::{self, Part};
use crate::Fault;
use crate::interpreter::Place;

/// Slots that no register uses. These carry a running result, or the operands of a trap.
pub(super) const WORK: [Slot; 3] = [Slot(116), Slot(117), Slot(118)];

pub(super) struct Emitter<'a> {
    pub routine: Routine<'a>,
    pub frame: &'a Frame,
    pub place: Place,
    /// Whether undefined behavior stops the program.
    pub checks: bool,
    /// Whether memory may hold poison.
    pub seeks_poison: bool,
    pub b: Builder,
    /// What to add to which slot to get the frame pointer.
    pub base: (Slot, u64),
    ops: Vec<Op>,
    /// What `b` has read from the frame, by offset.
    loaded: Vec<(u64, Value)>,
    /// Each part of a result asks for all the parts of a type.
    parts: RefCell<FxHashMap<ir::Type, Rc<[Part]>>>,
    folded: FxHashMap<ir::Value, Folded<'a>>,
    /// The parts of the constant expressions that do not fold.
    computed: FxHashMap<(ir::Value, usize), Value>,
    failure: Option<String>,
}

impl<'a> Emitter<'a> {
    pub fn new(routine: Routine<'a>, place: Place, checks: bool, seeks_poison: bool) -> Emitter<'a> {
        let (b, ops, loaded, parts, folded, computed, failure) = Default::default();
        let base = (routine.program.frame_pointer(), 0);
        Emitter {
            routine,
            frame: routine.frame(),
            place,
            checks,
            seeks_poison,
            b,
            base,
            ops,
            loaded,
            parts,
            folded,
            computed,
            failure,
        }
    }

    pub fn cell(mut self, cell: Cell) -> Result<Vec<Op>, Fault> {
        let body = self.routine.body;
        match cell {
            Cell::Entry => self.entry(),
            Cell::Copy(id, _) | Cell::Instruction(id) | Cell::Result(id)
                if let Some(ty) = self.routine.unsupported_type(&body[id]) =>
            {
                self.unsupported_type(ty);
            }
            Cell::Copy(id, index) => self.copy_argument(id, index as usize),
            Cell::Instruction(id) => self.instruction(id),
            Cell::Result(id) => self.call_result(id),
            Cell::Edge(id, block) => {
                if body[id].opcode == Opcode::CallBr {
                    self.leave_assembly(&body[id]);
                }
                self.go_to(id, block);
            }
        }
        self.flush();
        self.failure.map_or(Ok(self.ops), |what| Err(Fault::Unsupported(what)))
    }

    fn instruction(&mut self, id: Id<Instruction>) {
        let it = &self.routine.body[id];
        match it.opcode {
            _ if self.routine.view.inline_assembly(it).is_some() => self.enter_assembly(id),
            _ if self.routine.view.leaves_function(it) => self.call(id),
            _ if let Some(name) = self.routine.intrinsic(it) => {
                self.intrinsic(it, name);
                if it.opcode.is_terminator() {
                    self.go_on(id);
                }
            }
            Opcode::Ret => self.ret(it),
            Opcode::Br | Opcode::Switch | Opcode::IndirectBr | Opcode::Unreachable => self.branch(id),
            opcode if opcode.is_terminator() || opcode.is_pad() => self.unsupported_unwinding(),
            Opcode::Phi => self.unstage(it),
            Opcode::Alloca => {
                self.stored_poison(it);
                self.alloca(it);
            }
            Opcode::Load | Opcode::Store => {
                self.access(it);
                self.stored_poison(it);
            }
            Opcode::CmpXchg | Opcode::AtomicRmw => self.access(it),
            Opcode::Fence => {}
            _ => self.compute(it),
        }
    }

    /// Notes that the cell cannot be run.
    pub fn refuse(&mut self, what: impl Into<String>) {
        self.failure.get_or_insert(what.into());
    }

    /// As [`Emitter::refuse`], with a value to go on with.
    pub fn unsupported(&mut self, what: impl Into<String>) -> Value {
        self.refuse(what);
        Value::ZERO
    }

    pub fn unsupported_type(&mut self, ty: ir::Type) {
        let why =
            if ty.is_scalable() { "scalable".into() } else { format!("too large: {}", parts::limits()) };
        self.refuse(format!("a value of the type `{ty}`, which is {why}"));
    }

    pub fn unsupported_unwinding(&mut self) {
        self.refuse("unwinding an exception through IR");
    }

    /// Ends a run of operations, which frees its temporaries.
    pub fn flush(&mut self) {
        self.loaded.clear();
        match std::mem::take(&mut self.b).finish() {
            Some(ops) => self.ops.extend(ops),
            None => self.refuse("an instruction with this many operands"),
        }
    }

    /// Adds finished operations, which may use any temporary.
    pub fn append(&mut self, ops: Vec<Op>) {
        self.flush();
        self.ops.extend(ops);
    }

    /// Combines `count` items into one value. Unless that stays constant, values made before this are lost.
    pub fn fold(
        &mut self,
        count: usize,
        first: Value,
        mut combine: impl FnMut(&mut Self, Value, usize) -> Value,
    ) -> Value {
        (0..count).fold(first, |mut result, index| {
            if index % 4 == 3 && matches!(result, Value::Slot(_)) {
                self.b.set(WORK[0], result);
                self.flush();
                result = WORK[0].into();
            }
            combine(self, result, index)
        })
    }

    pub fn processor(&self) -> Processor {
        self.routine.program.processor
    }

    /// The width of an address.
    pub fn word(&self) -> u8 {
        self.processor().bits()
    }

    pub fn sp(&self) -> Slot {
        self.processor().stack_pointer()
    }

    /// The width of a number of at most 64 bits, or of each lane of a vector.
    pub fn width(&self, ty: ir::Type) -> u8 {
        self.routine.layout.bits(ty.scalar()).min(64) as u8
    }

    pub fn parts(&self, ty: ir::Type) -> Rc<[Part]> {
        self.parts
            .borrow_mut()
            .entry(ty)
            .or_insert_with(|| parts::parts(self.routine.layout, ty).into())
            .clone()
    }

    pub fn count(&self, ty: ir::Type) -> usize {
        parts::count(self.routine.layout, ty)
    }

    pub fn limbs(&self, ty: ir::Type) -> usize {
        parts::limbs(self.routine.layout, ty)
    }

    /// An instruction's operands, or a call's arguments.
    pub fn inputs(&self, it: &'a Instruction) -> &'a [Operand] {
        self.routine.inputs(it)
    }

    pub fn frame_address(&mut self, below: u64) -> Value {
        self.b.add(self.word(), self.base.0, self.base.1.wrapping_sub(below))
    }

    pub fn load_home(&mut self, home: Home) -> Value {
        match home {
            Home::Slot(slot) => slot.into(),
            Home::Address(below) => self.frame_address(below),
            Home::Frame(below) => {
                self.loaded.iter().find(|known| known.0 == below).map(|known| known.1).unwrap_or_else(|| {
                    let value = self.b.load(8, false, self.base.0, self.base.1.wrapping_sub(below));
                    self.loaded.push((below, value));
                    value
                })
            }
        }
    }

    pub fn store_home(&mut self, home: Option<Home>, value: Value) {
        match home {
            Some(Home::Slot(slot)) => self.b.set(slot, value),
            Some(Home::Frame(below)) => self.b.store(8, value, self.base.0, self.base.1.wrapping_sub(below)),
            Some(Home::Address(_)) | None => {}
        }
    }

    pub fn storage(&self, it: &Instruction) -> Option<Storage> {
        self.frame.values[it.result?.index()]
    }

    /// Fills one layer of a value, a part at a time.
    pub fn fill(
        &mut self,
        storage: Option<Storage>,
        layer: Layer,
        mut part: impl FnMut(&mut Self, usize) -> Value,
    ) {
        let Some(storage) = storage else { return };
        for (index, home) in (0..storage.parts).map_while(|index| storage.home(layer, index)).enumerate() {
            if index > 0 {
                self.flush();
            }
            let value = part(self, index);
            self.store_home(Some(home), value);
        }
        if storage.parts > 1 {
            self.flush();
        }
    }

    /// Sets the bits of an instruction's result.
    pub fn define(&mut self, it: &Instruction, part: impl FnMut(&mut Self, usize) -> Value) {
        self.fill(self.storage(it), Layer::Bits, part);
    }

    /// One lane of a value that has at most 64 bits in each. A scalar stands for all lanes.
    pub fn lane(&mut self, operand: &'a Operand, lane: usize) -> Value {
        self.read(operand, Layer::Bits, if operand.ty.is_vector() { lane } else { 0 })
    }

    pub fn scalar(&mut self, operand: &'a Operand) -> Value {
        self.read(operand, Layer::Bits, 0)
    }

    pub fn read(&mut self, operand: &'a Operand, layer: Layer, index: usize) -> Value {
        let (layout, pool) = (self.routine.layout, &self.routine.body.pool);
        match (operand.value, pool.constant(operand)) {
            // An intrinsic that is going to be refused may have a result of another shape than its arguments.
            _ if index >= self.count(operand.ty) => Value::ZERO,
            (ir::Value::Local(id), _) => {
                let home = self.frame.values[id.index()].and_then(|storage| storage.home(layer, index));
                home.map_or(Value::ZERO, |home| self.load_home(home))
            }
            (_, Some(Constant::Aggregate(members))) => {
                let (member, index) = parts::member_at(layout, operand.ty, index);
                self.read(&pool[*members][member], layer, index)
            }
            (_, Some(Constant::Splat(lane))) => {
                self.read(&pool[*lane], layer, index % self.limbs(operand.ty))
            }
            (_, Some(Constant::Expression(expression))) => self.expression(operand, expression, layer, index),
            (ir::Value::Poison, _) if layer == Layer::Poison => self.place.address.into(),
            _ if layer == Layer::Poison => Value::ZERO,
            (ir::Value::Global(id), _) => self.global(id),
            (ir::Value::Int(_), _) | (_, Some(Constant::Int(_))) => {
                self.limb(&pool.big_int(operand).unwrap_or_default(), operand.ty, index)
            }
            (_, Some(Constant::Float(bits))) => ((bits >> (64 * index)) as u64).into(),
            (_, Some(Constant::Bytes(bytes))) => u64::from(bytes[index]).into(),
            (_, Some(Constant::BlockAddress { function, label, .. })) => {
                let module = self.routine.view.module;
                let body = pool
                    .base_global(operand)
                    .or_else(|| pool.base_global(&pool[*function]))
                    .and_then(|id| module.body_view(id)?.body());
                let block = body.and_then(|body| body.block_named(label)).map(Id::index);
                let function = self.scalar(&pool[*function]);
                self.b.add(self.word(), function, block.unwrap_or(0) as u64 * ir::Cells::SIZE)
            }
            // Pointers are not signed here, just as the processor's instructions for that are hints.
            (_, Some(Constant::DsoLocalEquivalent(_) | Constant::NoCfi(_) | Constant::PtrAuth(_))) => {
                self.scalar(&pool.parts(operand)[0])
            }
            _ => Value::ZERO,
        }
    }

    /// A part of a constant expression. Each is worked out once, since casts between lanes read theirs many times.
    fn expression(&mut self, operand: &'a Operand, it: &'a Instruction, layer: Layer, index: usize) -> Value {
        let (pool, limbs) = (&self.routine.body.pool, self.limbs(operand.ty));
        let folded = self.folded.entry(operand.value).or_insert_with(|| pool.folded(operand));
        match (folded.lane((index / limbs) as u32).clone(), layer) {
            (Plain::Poison, Layer::Poison) => self.place.address.into(),
            (_, Layer::Poison) | (Plain::Undef | Plain::Poison, _) => Value::ZERO,
            (Plain::Number(number), _) => self.limb(&number, operand.ty, index % limbs),
            (Plain::Address(name), _) => self.scalar(name),
            _ if let Some(known) = self.computed.get(&(operand.value, index)) => *known,
            _ if let Some(ty) = self.routine.unsupported_type(it) => {
                self.unsupported_type(ty);
                Value::ZERO
            }
            _ => {
                let value = self.part(it, index);
                if matches!(value, Value::Const(_)) {
                    self.computed.insert((operand.value, index), value);
                }
                value
            }
        }
    }

    /// One part of a number that is a lane of `ty`.
    fn limb(&self, number: &BigInt, ty: ir::Type, index: usize) -> Value {
        let bits = (self.routine.layout.bits(ty.scalar()) - 64 * index as u64).min(64);
        u64::try_from((number >> (64 * index)) & BigInt::from(mask(bits as u32))).unwrap_or_default().into()
    }

    fn global(&mut self, id: Id<ir::Global>) -> Value {
        let address = self.routine.address_of(Linked::Global(id)).unwrap_or(0);
        match self.routine.view.module[id].thread_local {
            Some(_) if self.routine.program.has_own_thread_pointer => self
                .unsupported("thread-local variables in IR on a Cortex-M that has its own `__aeabi_read_tp`"),
            Some(_) => self.b.add(self.word(), self.thread_pointer(), address),
            None => address.into(),
        }
    }

    pub fn thread_pointer(&self) -> Slot {
        if self.processor() == Processor::AArch64 {
            slots::THREAD_POINTER
        } else {
            slots::READ_ONLY_THREAD_POINTER
        }
    }

    /// The bits `wanted` of something that is made of `sources`, where `source` reads one of those.
    pub fn gather(
        &mut self,
        sources: &[Part],
        wanted: Part,
        mut source: impl FnMut(&mut Self, usize) -> Value,
    ) -> Value {
        let range = overlapping(sources, wanted);
        let end = |part: Part| part.offset + u64::from(part.bits);
        let spills = sources[range.clone()].last().is_some_and(|last| end(*last) > end(wanted));
        let gathered = self.fold(range.len(), Value::ZERO, |this, gathered, index| {
            let (offset, value) = (sources[range.start + index].offset, source(this, range.start + index));
            let moved = match wanted.offset.checked_sub(offset) {
                Some(dropped) => this.b.shr(64, value, dropped),
                None => this.b.shl(64, value, offset - wanted.offset),
            };
            this.b.or(64, moved, gathered)
        });
        if spills { self.b.truncate(wanted.bits, gathered) } else { gathered }
    }

    /// A run of an operand's bits, as memory would hold them.
    pub fn bits_of(&mut self, operand: &'a Operand, wanted: Part) -> Value {
        self.gather(&self.parts(operand.ty), wanted, |this, index| this.read(operand, Layer::Bits, index))
    }
}

/// The indices of the parts that have a bit in common with `wanted`.
pub(super) fn overlapping(parts: &[Part], wanted: Part) -> std::ops::Range<usize> {
    parts.partition_point(|part| part.offset + u64::from(part.bits) <= wanted.offset)
        ..parts.partition_point(|part| part.offset < wanted.offset + u64::from(wanted.bits))
}
