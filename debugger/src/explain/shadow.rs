//! Which registers and bytes hold a value that the program put there, and what one instruction does to that.
//!
//! Where it is in doubt a value counts as written: one that is partly written, masked, stored, or made by
//! code that we did not assemble. So a mistake can be missed, but correct code is not accused.

use std::ops::Range;

use addend_emulator::{Machine, Processor};
use addend_isa::Os;
use addend_isa::lift::{Lifted, SlotSet, slots};
use addend_isa::uop::{IntOp, Op, Slot, Trap, Value, sign_extend};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::findings::{Finding, Origin, Use};
use super::statics::Statics;
use super::value_of;
use crate::Program;

/// An `sp` further than this below the top of the stack is on some other stack.
const DEEPEST: u64 = 1 << 20;

pub(super) struct Shadow {
    pub origins: Box<[Option<Origin>; 256]>,
    /// For each 8 bytes, a bit for each that has been stored to.
    written: FxHashMap<u64, u8>,
    /// The stack from here up counts as written.
    pub stack_top: u64,
    pub statics: Statics,
}

/// What an instruction will do to the shadow.
#[derive(Default)]
pub(super) struct Change {
    /// Each slot that it sets, with the value and where that came from.
    writes: SmallVec<[(Slot, u64, Option<Origin>); 8]>,
    stores: SmallVec<[Range<u64>; 2]>,
    /// Its new `sp`, where it moves `sp` by a constant.
    pub moved_sp: Option<u64>,
    pub traps: bool,
    pub finding: Option<Finding>,
}

impl Change {
    pub fn written(&self) -> impl Iterator<Item = Slot> {
        self.writes.iter().map(|(slot, ..)| *slot)
    }
}

/// One instruction, tried out as far as is needed to know its addresses and branches.
struct Trial<'a> {
    shadow: &'a Shadow,
    program: &'a Program,
    machine: &'a Machine,
    change: Change,
}

impl Shadow {
    pub fn new(stack_top: u64, statics: Statics) -> Shadow {
        Shadow { origins: Box::new([None; 256]), written: FxHashMap::default(), stack_top, statics }
    }

    /// Counts every register, and the stack from `sp` up, as written.
    pub fn trust(&mut self, sp: u64) {
        self.origins.fill(None);
        self.trust_stack(sp);
    }

    pub fn trust_stack(&mut self, sp: u64) {
        if self.is_on_stack(sp) {
            self.stack_top = sp;
        }
    }

    /// A system call or a built-in function may have stored to whatever it was given.
    pub fn allow_for_trap(&mut self, machine: &Machine) {
        self.trust_stack(machine.sp());
        for &slot in machine.processor().convention().arguments.iter().take(2) {
            self.statics.excuse(value_of(machine, slot));
        }
    }

    /// One mistake is one stop, however far its value has spread.
    pub fn excuse(&mut self, finding: Finding) {
        match finding {
            Finding::Undefined(_, origin) => {
                self.origins.iter_mut().for_each(|own| _ = own.take_if(|own| *own == origin));
            }
            Finding::NotSetUp { address } => self.statics.excuse(address),
            Finding::WrongMode | Finding::StackCollision => {}
        }
    }

    fn is_on_stack(&self, sp: u64) -> bool {
        self.stack_top.wrapping_sub(sp) < DEEPEST
    }

    fn is_untouched(&self, range: Range<u64>) -> bool {
        range
            .into_iter()
            .all(|byte| self.written.get(&(byte / 8)).is_none_or(|bits| bits >> (byte % 8) & 1 == 0))
    }

    pub fn try_out(&self, lifted: &Lifted, program: &Program, machine: &Machine) -> Change {
        let mut trial = Trial { shadow: self, program, machine, change: Change::default() };
        for op in &lifted.ops {
            if !trial.run(op) {
                break;
            }
        }
        trial.change
    }

    /// `sp` is as it was before the instruction.
    pub fn apply(&mut self, change: &Change, sp: u64) {
        for &(slot, _, origin) in change.writes.iter().filter(|(slot, ..)| !slot.is_temporary()) {
            self.origins[usize::from(slot.0)] = origin;
        }
        for byte in change.stores.iter().cloned().flatten() {
            let (bits, bit) = (self.written.entry(byte / 8).or_default(), 1 << (byte % 8));
            if std::mem::replace(bits, *bits | bit) & bit == 0 {
                self.statics.fill(byte);
            }
        }
        // What is popped will belong to the next function, which has not written it.
        if let Some(end) = change.moved_sp.filter(|&end| self.is_on_stack(sp) && end.wrapping_sub(sp) <= 4096)
        {
            for byte in sp..end {
                self.written.entry(byte / 8).and_modify(|bits| *bits &= !(1 << (byte % 8)));
            }
            self.stack_top = self.stack_top.max(end);
        }
    }
}

impl Trial<'_> {
    fn look_up(&self, value: Value) -> (u64, Option<Origin>) {
        match value {
            Value::Const(number) => (number, None),
            Value::Slot(slot) => match self.change.writes.iter().rfind(|(own, ..)| *own == slot) {
                Some(&(_, value, origin)) => (value, origin),
                None => (value_of(self.machine, slot), self.shadow.origins[usize::from(slot.0)]),
            },
        }
    }

    fn value(&self, value: Value) -> u64 {
        self.look_up(value).0
    }

    fn origin(&self, value: Value) -> Option<Origin> {
        self.look_up(value).1
    }

    fn set(&mut self, slot: Slot, value: u64, origin: Option<Origin>) {
        self.change.writes.push((slot, value, origin));
    }

    fn depend(&mut self, usage: Use, values: &[Value]) {
        let origin = values.iter().find_map(|&value| self.origin(value));
        self.change.finding = self.change.finding.or(origin.map(|origin| Finding::Undefined(usage, origin)));
    }

    /// Gives whether the next operation runs.
    fn run(&mut self, op: &Op) -> bool {
        match *op {
            Op::Move { to, from } => self.assign(to, self.value(from), self.origin(from)),
            Op::Int { op, bits, to, a, b } => {
                self.assign(to, op.apply(bits.into(), self.value(a), self.value(b)), self.combine(op, a, b));
            }
            Op::Select { to, condition, a, b } => {
                let chosen = if self.value(condition) != 0 { a } else { b };
                self.set(
                    to,
                    self.value(chosen),
                    self.origin(chosen).filter(|_| self.origin(condition).is_none()),
                );
            }
            Op::Float { .. } | Op::Vector { .. } => {
                op.writes().iter().for_each(|&slot| self.set(slot, 0, None))
            }
            Op::Load { bytes, signed, to, base, offset } => {
                let (range, mut loaded) = (self.access(base, offset, bytes), [0; 8]);
                // If there is no memory the machine will fault, and none of this is applied.
                let _ = self.machine.read_memory(range.start, &mut loaded[..bytes.into()]);
                let value = u64::from_le_bytes(loaded);
                let origin = self.loaded_from(range);
                self.set(
                    to,
                    if signed { sign_extend(value, u32::from(bytes) * 8) as u64 } else { value },
                    origin,
                );
            }
            Op::Store { bytes, base, offset, .. } => {
                let range = self.access(base, offset, bytes);
                self.change.stores.push(range);
            }
            Op::Branch { test, bits, a, b, .. } => {
                self.depend(Use::Condition, &[a, b]);
                return test.apply(bits.into(), self.value(a), self.value(b)) == 0;
            }
            Op::Jump { target, .. } => {
                self.depend(Use::Address, &[target]);
                return false;
            }
            Op::Trap { when, trap } if self.value(when) != 0 => {
                self.trap(trap);
                return false;
            }
            Op::Trap { .. } => {}
        }
        true
    }

    fn assign(&mut self, to: Slot, value: u64, origin: Option<Origin>) {
        self.set(to, value, origin);
        if to == self.machine.processor().stack_pointer() {
            self.change.moved_sp = Some(value);
        }
    }

    /// Arithmetic spreads doubt. Logic does not, since it is how a field is put into a register never written.
    fn combine(&self, op: IntOp, a: Value, b: Value) -> Option<Origin> {
        use IntOp::*;
        match op {
            _ if a == b && op != Add => None,
            Add | Sub | AddFlags | SubFlags | Div(_) | Equal | NotEqual | Less(_) | LessOrEqual(_)
            | BitSet => self.origin(a).or(self.origin(b)),
            Mul if self.value(b) != 0 || self.origin(b).is_some() => self.origin(a),
            ShiftLeft | ShiftRight | ShiftRightSigned | SignExtend | ResultFlags => self.origin(a),
            And if b == Value::Const(u32::MAX.into()) => self.origin(a),
            _ => None,
        }
    }

    fn access(&mut self, base: Value, offset: Value, bytes: u8) -> Range<u64> {
        self.depend(Use::Address, &[base, offset]);
        let start = self.value(base).wrapping_add(self.value(offset))
            & (u64::MAX >> (64 - self.machine.processor().bits()));
        start..start.saturating_add(bytes.into())
    }

    fn loaded_from(&mut self, range: Range<u64>) -> Option<Origin> {
        let (shadow, address, sp) = (self.shadow, range.start, self.machine.sp());
        let is_static = shadow.statics.is_pending_at(address);
        let is_local = shadow.is_on_stack(sp) && sp <= address && range.end <= shadow.stack_top;
        if !(is_static || is_local) || !shadow.is_untouched(range) {
            return None;
        }
        if is_static {
            self.change.finding = self.change.finding.or(Some(Finding::NotSetUp { address }));
        }
        let is_stack = !is_static && self.program.image.bytes_at(address).is_none();
        is_stack.then(|| Origin::Stack { offset: (address - sp) as u32, pc: self.machine.pc() })
    }

    fn trap(&mut self, trap: Trap) {
        let processor = self.machine.processor();
        let register = |number| Value::Slot(slots::general(number));
        self.change.traps = true;
        match trap {
            Trap::ReadSystem { to, .. } => self.set(to, 0, None),
            Trap::SystemCall(_)
                if self.program.image.target.os == Os::Linux && processor != Processor::CortexM =>
            {
                let is_wide = processor == Processor::AArch64;
                let number = register(if is_wide { 8 } else { 7 });
                // exit, exit_group and close; open; read, write and openat. Others' arguments go unchecked.
                let (count, stores) = match (is_wide, self.value(number)) {
                    (true, 93 | 94 | 57) | (false, 1 | 248 | 6) => (1, false),
                    (false, 5) => (2, false),
                    (true, 64 | 56) | (false, 4 | 322) => (3, false),
                    (true, 63) | (false, 3) => (3, true),
                    _ => (0, true),
                };
                self.depend(Use::SystemCall, &[number, register(0), register(1), register(2)][..=count]);
                self.change.traps = stores;
                self.set(slots::general(0), 0, None);
            }
            // Semihosting, and other systems' calls, give results as a function does, or in the flags.
            _ => {
                for slot in processor.convention().results.into_iter().chain([slots::FLAGS]) {
                    self.set(slot, 0, None);
                }
            }
        }
    }
}

/// The registers that an instruction's memory addresses are made from.
pub(super) fn address_sources(lifted: &Lifted) -> SlotSet {
    let mut needed: Vec<Slot> = Vec::new();
    for op in lifted.ops.iter().rev() {
        let count = needed.len();
        needed.retain(|slot| !op.writes().contains(slot));
        match *op {
            Op::Load { base, offset, .. } | Op::Store { base, offset, .. } => {
                needed.extend(
                    [base, offset]
                        .into_iter()
                        .filter_map(|it| if let Value::Slot(it) = it { Some(it) } else { None }),
                );
            }
            Op::Trap { trap: Trap::Misaligned { address, .. }, .. } => needed.push(address),
            _ if needed.len() < count => op.reads(|slot| needed.push(slot)),
            _ => {}
        }
    }
    needed.into_iter().collect()
}
