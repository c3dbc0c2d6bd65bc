//! Runs one instruction on what is known, and tells of whatever a lint may care about.

use addend_isa::lift::{Effects, Processor, slots};
use addend_isa::uop::{self, IntOp, Op, Slot, Transfer, Trap, VectorOp};
use smallvec::SmallVec;

use super::standard::Standard;
use super::state::{State, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Callee {
    /// It follows the standard, and makes full use of it.
    Library,
    /// It keeps what the standard says it must, and perhaps more.
    Public,
    /// It may do anything.
    Private,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Returns {
        to: Value,
        stack: Value,
    },
    /// At a return, a callee-saved slot holds what the instruction `at` put there.
    Loses {
        slot: Slot,
        at: u32,
        is_certain: bool,
    },
    /// A slot's entry value is stored or moved.
    Copies(Slot),
    /// It does what no standard function does: it computes with a callee-saved slot's entry value, or handles the
    /// state of the processor.
    OwnConvention,
    /// It loads from the caller's part of the stack, and does not pop in doing so.
    ReadsArguments,
    /// It loads from that part in any way, or stores to it.
    TouchesCallersStack,
    /// The instruction `at` has changed the platform's register. If that is not certain, it may have restored it.
    TakesReserved {
        at: u32,
        is_certain: bool,
    },
    Misaligned {
        depth: i32,
        needed: i32,
    },
    Trusts {
        slot: Slot,
        call: u32,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    pub ops: &'a [Op],
    pub effects: &'a Effects,
    pub at: u32,
    pub callee: Callee,
}

impl Instruction<'_> {
    pub fn run(&self, standard: &Standard, state: &mut State, notify: &mut dyn FnMut(Event)) {
        let (Instruction { ops, effects, at, callee }, stack) = (*self, standard.processor.stack_pointer());
        let (computes, temporaries) = (ops.iter().any(is_arithmetic), SmallVec::new());
        let mut run = Run { standard, state, temporaries, at, computes, reads_arguments: false, notify };
        if standard.processor == Processor::AArch64
            && (effects.loads || effects.stores)
            && effects.reads.contains(stack)
        {
            run.check_alignment(16);
        }
        let inserts = !computes && !effects.writes.contains(slots::FLAGS) && inserts(ops);
        effects.reads.iter().for_each(|slot| run.put_to_use(slot));
        effects.writes.iter().for_each(|slot| run.overwrite(slot, inserts));
        let before = run.get(stack);
        ops.iter().for_each(|op| run.op(op, callee));
        if run.reads_arguments && run.get(stack) == before {
            (run.notify)(Event::ReadsArguments);
        }
    }
}

/// Whether it works on floating-point numbers or on lanes, and does not just move bits about.
fn is_arithmetic(op: &Op) -> bool {
    match op {
        Op::Vector { op, .. } => !matches!(op, VectorOp::Shuffle(_) | VectorOp::Lookup { .. }),
        _ => matches!(op, Op::Float { .. }),
    }
}

/// Whether each slot that it reads matters. A move or a logical operation on a whole vector may be meant for a scalar.
fn uses_all_it_reads(op: &Op) -> bool {
    match op {
        Op::Vector { op: VectorOp::Int { shape, .. } | VectorOp::Float { shape, .. }, .. } => shape.is_full(),
        _ => matches!(op, Op::Float { .. } | Op::Int { op: IntOp::Add | IntOp::Sub, .. }),
    }
}

/// Whether they replace some bits of a register, and so read it only to keep the rest.
fn inserts(ops: &[Op]) -> bool {
    let has =
        |wanted: fn(&IntOp) -> bool| ops.iter().any(|op| matches!(op, Op::Int { op, .. } if wanted(op)));
    has(|op| matches!(op, IntOp::SetWord { .. })) || has(|op| *op == IntOp::And) && has(|op| *op == IntOp::Or)
}

struct Run<'a> {
    standard: &'a Standard,
    state: &'a mut State,
    temporaries: SmallVec<[(Slot, Value); 8]>,
    at: u32,
    /// Whether the instruction has an operation that [`is_arithmetic`].
    computes: bool,
    reads_arguments: bool,
    notify: &'a mut dyn FnMut(Event),
}

impl Run<'_> {
    fn get(&self, value: impl Into<uop::Value>) -> Value {
        match value.into() {
            uop::Value::Const(_) => Value::Computed(self.at),
            uop::Value::Slot(slot) => match self.state.slots.get(usize::from(slot.0)) {
                Some(value) => *value,
                None => self
                    .temporaries
                    .iter()
                    .rfind(|(own, _)| *own == slot)
                    .map_or(Value::Computed(self.at), |it| it.1),
            },
        }
    }

    fn set(&mut self, slot: Slot, mut value: Value) {
        let is_reserved = self.standard.reserved == Some(slot);
        if is_reserved || self.standard.is_vector(slot) && self.standard.saved.contains(slot) {
            value = match value {
                Value::Unknown if self.computes => Value::MaybeComputed(self.at),
                Value::Unknown => Value::Fetched(self.at),
                Value::Entry(other) if !is_reserved && !self.standard.is_kept(other) => {
                    Value::Fetched(self.at)
                }
                value => value,
            };
        }
        if is_reserved && value != Value::Entry(slot) && value != Value::Fetched(self.at) {
            (self.notify)(Event::TakesReserved { at: self.at, is_certain: true });
        }
        match self.state.slots.get_mut(usize::from(slot.0)) {
            Some(own) => *own = value,
            None => self.temporaries.push((slot, value)),
        }
    }

    /// Code that reads what it has fetched is not restoring a context.
    fn put_to_use(&mut self, slot: Slot) {
        if let Value::Fetched(at) = self.get(slot) {
            self.state.slots[usize::from(slot.0)] = Value::MaybeComputed(at);
            if self.standard.reserved == Some(slot) {
                (self.notify)(Event::TakesReserved { at, is_certain: false });
            }
        }
    }

    /// Forgets what a register held, where the instruction that writes it may read it without caring.
    fn overwrite(&mut self, slot: Slot, inserts: bool) {
        let is_vector = self.standard.is_vector(slot);
        if !inserts && (!is_vector || self.computes) {
            return;
        }
        // A vector may be filled a lane at a time, and some lanes never.
        for part in [slot].into_iter().chain(self.standard.partner(slot)) {
            let is_forgotten = match self.get(part) {
                Value::Clobbered(..) => true,
                Value::Entry(own) => inserts && is_vector && part == slot && own == slot,
                _ => false,
            };
            if is_forgotten {
                self.state.slots[usize::from(part.0)] = Value::Unknown;
            }
        }
    }

    /// A value on its way, unchanged, to a register or to memory.
    fn copy(&mut self, from: uop::Value) -> Value {
        let value = self.get(from);
        if let Value::Entry(slot) = value {
            (self.notify)(Event::Copies(slot));
        }
        value
    }

    /// A value that matters to the result.
    fn consume(&mut self, from: uop::Value) {
        match self.get(from) {
            Value::Entry(slot) if self.standard.saved.contains(slot) => (self.notify)(Event::OwnConvention),
            Value::Clobbered(slot, _) if self.standard.is_upper_half(slot) => {}
            _ => self.trust(from),
        }
    }

    fn trust(&mut self, from: uop::Value) {
        if let Value::Clobbered(slot, call) = self.get(from) {
            (self.notify)(Event::Trusts { slot, call });
        }
    }

    fn add(&self, base: uop::Value, offset: uop::Value) -> Option<i32> {
        match (self.get(base), offset) {
            (Value::Stack(depth), uop::Value::Const(offset)) => depth.checked_add(offset as i32),
            _ => None,
        }
    }

    fn check_alignment(&mut self, needed: i32) {
        if let Value::Stack(depth) = self.get(self.standard.processor.stack_pointer())
            && depth % needed != 0
        {
            (self.notify)(Event::Misaligned { depth, needed });
        }
    }

    /// The place on the stack that an access reaches.
    fn access(&mut self, base: uop::Value, offset: uop::Value) -> Option<i32> {
        [base, offset].into_iter().for_each(|value| self.consume(value));
        let place = self.add(base, offset);
        if place.is_some_and(|depth| depth >= 0) {
            (self.notify)(Event::TouchesCallersStack);
        }
        place
    }

    fn op(&mut self, op: &Op, callee: Callee) {
        let width = self.standard.processor.bits();
        let computed = Value::Computed(self.at);
        match *op {
            Op::Move { to, from } => self.assign(to, from),
            // `mov` is an `orr` or an `add` with nothing.
            Op::Int { op: IntOp::Or | IntOp::Add, bits, to, a, b }
                if bits == width && (a == uop::Value::ZERO || b == uop::Value::ZERO) =>
            {
                self.assign(to, if a == uop::Value::ZERO { b } else { a });
            }
            Op::Int { op: op @ (IntOp::Add | IntOp::Sub), bits, to, a, b: uop::Value::Const(amount) }
                if bits == width =>
            {
                self.consume(a);
                let amount = if op == IntOp::Sub { amount.wrapping_neg() } else { amount };
                let moved = self.add(a, amount.into()).map(Value::Stack);
                self.set(to, moved.unwrap_or(if self.is_traceable(a) { Value::Unknown } else { computed }));
            }
            Op::Load { bytes, to, base, offset, .. } => {
                let place = self.access(base, offset);
                self.reads_arguments |= place.is_some_and(|depth| depth >= 0);
                let saved =
                    self.state.stack.iter().find(|(depth, _)| Some(*depth) == place && bytes >= width / 8);
                // Memory that we do not follow may hold a saved register, as for `longjmp`.
                let is_narrow = bytes < width / 8;
                self.set(
                    to,
                    saved.map_or(if is_narrow { computed } else { Value::Unknown }, |(_, value)| *value),
                );
            }
            Op::Store { bytes, from, base, offset } => {
                let (place, value) = (self.access(base, offset), self.copy(from));
                // A push may be there only to align the stack.
                if matches!(self.get(base), Value::Entry(_) | Value::Computed(_)) {
                    self.trust(from);
                }
                if let Some(place) = place {
                    self.state.stack.retain(|(depth, _)| {
                        *depth >= place.saturating_add(bytes.into())
                            || depth.saturating_add(i32::from(width / 8)) <= place
                    });
                    let is_whole = bytes >= width / 8 && matches!(value, Value::Entry(_) | Value::Stack(_));
                    self.state.stack.extend(is_whole.then_some((place, value)));
                }
            }
            Op::Trap { trap: Trap::SystemCall(_), .. } => {
                self.set(slots::general(0), computed);
                // It may be an exit, after which a return is never reached.
                if let Value::ReturnAddress(_) = self.get(self.standard.processor.link_register()) {
                    self.set(self.standard.processor.link_register(), Value::Unknown);
                }
                self.state.follows_exit = true;
            }
            Op::Trap { trap: Trap::ReadSystem { to, .. }, .. } => {
                (self.notify)(Event::OwnConvention);
                self.set(to, Value::Unknown);
            }
            Op::Trap { trap: Trap::Privileged, .. } => (self.notify)(Event::OwnConvention),
            Op::Trap { trap: Trap::WriteSystem { from, .. }, .. } => {
                (self.notify)(Event::OwnConvention);
                self.copy(from.into());
                // On 32-bit Arm, a change of mode brings other registers with it.
                if width == 32 {
                    self.state.slots.fill(Value::Unknown);
                }
            }
            Op::Jump { transfer: Transfer::Call, .. } => self.call(callee),
            Op::Jump { transfer: Transfer::Return, target } => self.leave(target),
            _ => {
                let mut read: SmallVec<[Slot; 6]> = SmallVec::new();
                op.reads(|slot| read.push(slot));
                // Part of a register can be moved, or a return address masked, by what looks like arithmetic.
                let is_traceable = read.iter().any(|slot| self.is_traceable((*slot).into()));
                let address =
                    read.iter().map(|slot| self.get(*slot)).find(|it| matches!(it, Value::ReturnAddress(_)));
                if uses_all_it_reads(op) {
                    read.iter().for_each(|slot| self.trust((*slot).into()));
                }
                read.into_iter().for_each(|slot| self.consume(slot.into()));
                let value = address.filter(|_| op.writes().iter().all(|slot| slot.is_temporary()));
                op.writes().iter().for_each(|slot| {
                    self.set(*slot, value.unwrap_or(if is_traceable { Value::Unknown } else { computed }))
                });
            }
        }
    }

    fn assign(&mut self, to: Slot, from: uop::Value) {
        let value = match self.copy(from) {
            Value::Clobbered(..) if !to.is_temporary() => {
                self.consume(from);
                Value::Computed(self.at)
            }
            Value::Computed(_) | Value::MaybeComputed(_)
                if self.get(from) != Value::Unknown && !self.is_traceable(from) =>
            {
                Value::Computed(self.at)
            }
            Value::MaybeComputed(_) => Value::Unknown,
            Value::Entry(own)
                if self.standard.arguments.contains(own) && self.standard.saved.contains(to) =>
            {
                Value::Computed(self.at)
            }
            value => value,
        };
        self.set(to, value);
    }

    /// Whether a value may be something that the function has to give back.
    fn is_traceable(&self, value: uop::Value) -> bool {
        match self.get(value) {
            Value::Entry(slot) => self.standard.saved.contains(slot),
            value => matches!(value, Value::Unknown | Value::MaybeComputed(_) | Value::Fetched(_)),
        }
    }

    fn call(&mut self, callee: Callee) {
        let processor = self.standard.processor;
        let (stack, is_64) = (processor.stack_pointer(), processor == Processor::AArch64);
        if callee == Callee::Library {
            self.check_alignment(if is_64 { 16 } else { 8 });
        }
        let standard = self.standard;
        for (slot, value) in (0..).map(Slot).zip(&mut self.state.slots) {
            let is_kept = slot == stack || standard.is_kept(slot);
            *value = match (callee, *value) {
                (Callee::Private, Value::Entry(own)) if own == slot && is_kept => *value,
                (Callee::Library | Callee::Public, _) if is_kept => *value,
                (Callee::Library, _) if standard.scratch.contains(slot) => Value::Clobbered(slot, self.at),
                _ => Value::Unknown,
            };
        }
        self.set(processor.link_register(), Value::ReturnAddress(self.at));
        self.state.follows_exit = true;
    }

    fn leave(&mut self, target: uop::Value) {
        let processor = self.standard.processor;
        let (to, stack) = (self.get(target), self.get(processor.stack_pointer()));
        (self.notify)(Event::Returns { to, stack });
        for slot in self.standard.saved.iter() {
            match self.get(slot) {
                Value::Computed(at) => (self.notify)(Event::Loses { slot, at, is_certain: true }),
                Value::MaybeComputed(at) => (self.notify)(Event::Loses { slot, at, is_certain: false }),
                _ => {}
            }
        }
    }
}
