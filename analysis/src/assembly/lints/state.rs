//! What is known about each register and stack slot at one point of a function.

use addend_isa::lift::{Processor, slots};
use addend_isa::uop::{self, IntOp, Op, Slot, Transfer, Trap};
use smallvec::SmallVec;

/// Each `u32` is the offset of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    /// What the slot held when the function was called.
    Entry(Slot),
    /// The stack pointer at the call, plus this.
    Stack(i32),
    /// Worked out by an instruction, so not what the caller had there.
    Computed(u32),
    /// That on some paths, and the register's own entry value on others.
    MaybeComputed(u32),
    /// Left in the link register by a call.
    ReturnAddress(u32),
    /// Set by the function before a call that was free to change it.
    Clobbered(u32),
    Unknown,
}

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
    Misaligned {
        depth: i32,
        needed: i32,
    },
    Trusts {
        slot: Slot,
        call: u32,
    },
}

/// The general and vector slots. Flags and the rest are not followed.
const FOLLOWED: usize = slots::FLAGS.0 as usize;

#[derive(Clone, PartialEq)]
pub(super) struct State {
    processor: Processor,
    slots: [Value; FOLLOWED],
    /// By offset from the stack pointer at the call.
    stack: SmallVec<[(i32, Value); 4]>,
    /// Whether every path here has made a call or a system call that may not have returned, and no branch since.
    pub follows_exit: bool,
}

impl State {
    pub fn at_entry(processor: Processor) -> State {
        let mut slots = std::array::from_fn(|slot| Value::Entry(Slot(slot as u8)));
        slots[usize::from(processor.stack_pointer().0)] = Value::Stack(0);
        State { processor, slots, stack: SmallVec::new(), follows_exit: false }
    }

    pub fn is_balanced(&self) -> bool {
        self.slots[usize::from(self.processor.stack_pointer().0)] == Value::Stack(0)
    }

    /// How many bytes the function is known to have on the stack.
    pub fn frame_size(&self) -> i32 {
        match self.slots[usize::from(self.processor.stack_pointer().0)] {
            Value::Stack(depth @ ..0) => depth.saturating_neg(),
            _ => 0,
        }
    }

    /// Keeps what also holds in `other`, and says whether anything was lost.
    pub fn merge(&mut self, other: &State) -> bool {
        use Value::{Computed, Entry, MaybeComputed};
        let before = self.clone();
        for (slot, (own, other)) in self.slots.iter_mut().zip(other.slots).enumerate() {
            let is_entry = |it: Slot| usize::from(it.0) == slot;
            *own = match (*own, other) {
                (own, other) if own == other => own,
                (Computed(at), Computed(_)) => Computed(at),
                (Computed(at) | MaybeComputed(at), Computed(_) | MaybeComputed(_)) => MaybeComputed(at),
                (Computed(at) | MaybeComputed(at), Entry(it))
                | (Entry(it), Computed(at) | MaybeComputed(at))
                    if is_entry(it) =>
                {
                    MaybeComputed(at)
                }
                _ => Value::Unknown,
            };
        }
        self.stack.retain(|saved| other.stack.contains(saved));
        self.follows_exit &= other.follows_exit;
        *self != before
    }

    /// Runs the instruction at `at`.
    pub fn run(&mut self, ops: &[Op], at: u32, callee: Callee, notify: &mut dyn FnMut(Event)) {
        let mut run = Run { state: self, temporaries: SmallVec::new(), at, reads_arguments: false, notify };
        let processor = run.state.processor;
        if processor == Processor::AArch64
            && ops.iter().any(|op| matches!(op, Op::Load { .. } | Op::Store { .. }))
        {
            let mut is_through_stack = false;
            ops.iter().for_each(|op| op.reads(|slot| is_through_stack |= slot == processor.stack_pointer()));
            if is_through_stack {
                run.check_alignment(16);
            }
        }
        let before = run.get(processor.stack_pointer());
        ops.iter().for_each(|op| run.op(op, callee));
        if run.reads_arguments && run.get(processor.stack_pointer()) == before {
            (run.notify)(Event::ReadsArguments);
        }
    }
}

struct Run<'a> {
    state: &'a mut State,
    temporaries: SmallVec<[(Slot, Value); 8]>,
    at: u32,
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

    fn set(&mut self, slot: Slot, value: Value) {
        match self.state.slots.get_mut(usize::from(slot.0)) {
            Some(own) => *own = value,
            None => self.temporaries.push((slot, value)),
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
        match (self.get(from), from) {
            (Value::Entry(slot), _) if self.state.processor.callee_saved().any(|saved| saved == slot) => {
                (self.notify)(Event::OwnConvention);
            }
            (Value::Clobbered(call), uop::Value::Slot(slot)) if !slot.is_temporary() => {
                (self.notify)(Event::Trusts { slot, call })
            }
            _ => {}
        }
    }

    fn add(&self, base: uop::Value, offset: uop::Value) -> Option<i32> {
        match (self.get(base), offset) {
            (Value::Stack(depth), uop::Value::Const(offset)) => depth.checked_add(offset as i32),
            _ => None,
        }
    }

    fn check_alignment(&mut self, needed: i32) {
        if let Value::Stack(depth) = self.get(self.state.processor.stack_pointer())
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
        let width = self.state.processor.bits();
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
                if let Value::ReturnAddress(_) = self.get(self.state.processor.link_register()) {
                    self.set(self.state.processor.link_register(), Value::Unknown);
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
            Value::Clobbered(_) if !to.is_temporary() => {
                self.consume(from);
                Value::Computed(self.at)
            }
            Value::Computed(_) | Value::MaybeComputed(_)
                if self.get(from) != Value::Unknown && !self.is_traceable(from) =>
            {
                Value::Computed(self.at)
            }
            Value::MaybeComputed(_) => Value::Unknown,
            // The first arguments, which every convention has.
            Value::Entry(own)
                if (0..4).any(|number| own == slots::general(number))
                    && self.state.processor.callee_saved().any(|saved| saved == to) =>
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
            Value::Entry(slot) => self.state.processor.callee_saved().any(|saved| saved == slot),
            value => matches!(value, Value::Unknown | Value::MaybeComputed(_)),
        }
    }

    fn call(&mut self, callee: Callee) {
        let processor = self.state.processor;
        let (stack, is_64) = (processor.stack_pointer(), processor == Processor::AArch64);
        if callee == Callee::Library {
            self.check_alignment(if is_64 { 16 } else { 8 });
        }
        // The first two hold the result.
        let scratch =
            if is_64 { &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17][..] } else { &[2, 3, 12] };
        for (slot, value) in (0..).map(Slot).zip(&mut self.state.slots) {
            let is_kept = slot == stack || processor.callee_saved().any(|saved| saved == slot);
            *value = match (callee, *value) {
                (Callee::Private, Value::Entry(own)) if own == slot && is_kept => *value,
                (Callee::Library | Callee::Public, _) if is_kept => *value,
                (Callee::Library, Value::Computed(_) | Value::Clobbered(_)) if scratch.contains(&slot.0) => {
                    Value::Clobbered(self.at)
                }
                _ => Value::Unknown,
            };
        }
        self.set(processor.link_register(), Value::ReturnAddress(self.at));
        self.state.follows_exit = true;
    }

    fn leave(&mut self, target: uop::Value) {
        let processor = self.state.processor;
        let (to, stack) = (self.get(target), self.get(processor.stack_pointer()));
        (self.notify)(Event::Returns { to, stack });
        for slot in processor.callee_saved() {
            match self.get(slot) {
                Value::Computed(at) => (self.notify)(Event::Loses { slot, at, is_certain: true }),
                Value::MaybeComputed(at) => (self.notify)(Event::Loses { slot, at, is_certain: false }),
                _ => {}
            }
        }
    }
}
