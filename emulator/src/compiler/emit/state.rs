//! What is known about the slots at a point in a region, and where their values are.

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{self, Slot, mask};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{F32, F32X4, F64X2, I32, I64, I64X2};
use cranelift_codegen::ir::{Endianness, InstBuilder, InstructionData, MemFlagsData, Type, Value};
use smallvec::SmallVec;

use super::boundary::Passed;
use super::flags::Flags;
use super::memory::Window;
use super::{Emitter, MEMORY, slot_offset};
use crate::compiler::liveness::ALL_FLAGS;
use crate::interpreter::Place;

/// A value is stored, and read again when it is needed, once this many instructions have not used it. The host has
/// fewer registers than the guest, and would only store it a second time.
const KEPT_FOR: u16 = 12;

/// A slot's value, in the form that it was made in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Held {
    Const(u64),
    /// An integer or a float of 32 or 64 bits, with zeros above it.
    Value(Value),
    /// The low or the high half of a vector.
    Half(Value, bool),
    /// This many ones if a comparison holds, and else zero.
    Truth(Value, u8),
}

#[derive(Clone, Copy)]
struct Known {
    slot: Slot,
    /// It is only the slot's low word, or its high one. 32-bit Arm keeps two floats in a slot.
    word: Option<bool>,
    held: Held,
    is_stored: bool,
    last_use: u16,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub passed: Passed,
    slots: SmallVec<[Known; 16]>,
    /// What the slot for the context holds. It changes at each instruction of an IT block, and is seldom read.
    pub stored_context: Option<Held>,
    pub flags: Flags,
    pub windows: SmallVec<[Window; 6]>,
    pub stack_is_aligned: bool,
    /// The interpreter has never seen this path taken.
    pub is_rare: bool,
    /// How many instructions have run that the time does not count yet.
    pub uncounted: i64,
    /// How many instructions the path has had.
    pub clock: u16,
}

impl State {
    /// Where every slot is in memory.
    pub fn at(place: Place, passed: Passed) -> State {
        State { passed, stored_context: Some(Held::Const(place.context.0.into())), ..State::default() }
    }

    /// Forgets all that was known.
    pub fn restart(&mut self, place: Place, passed: Passed) {
        *self = State { is_rare: self.is_rare, ..State::at(place, passed) };
    }

    fn find(&self, slot: Slot, word: Option<bool>) -> Option<&Known> {
        self.slots.iter().find(|known| (known.slot, known.word) == (slot, word))
    }

    pub fn peek(&self, slot: Slot) -> Option<Held> {
        self.find(slot, None).map(|known| known.held)
    }

    pub fn whole_slots(&self) -> impl Iterator<Item = (Slot, Held)> {
        self.slots.iter().filter(|known| known.word.is_none()).map(|known| (known.slot, known.held))
    }

    pub fn has_any_of(&self, slot: Slot) -> bool {
        self.slots.iter().any(|known| known.slot == slot)
    }

    pub fn is_stored(&self, slot: Slot) -> bool {
        self.slots.iter().all(|known| known.slot != slot || known.is_stored)
    }

    pub fn forget(&mut self, slot: Slot) {
        self.slots.retain(|known| known.slot != slot);
    }

    /// Records what a slot holds. It stays unstored if it was.
    pub fn note(&mut self, slot: Slot, held: Held, is_stored: bool) {
        self.note_part(slot, None, held, is_stored);
    }

    fn note_part(&mut self, slot: Slot, word: Option<bool>, held: Held, is_stored: bool) {
        let new = Known { slot, word, held, is_stored, last_use: self.clock };
        match self.slots.iter_mut().find(|known| (known.slot, known.word) == (slot, word)) {
            Some(known) => *known = Known { is_stored: is_stored && known.is_stored, ..new },
            None => self.slots.push(new),
        }
    }
}

impl Emitter<'_> {
    /// Forgets the values that nothing reads from a place on.
    pub(super) fn drop_dead(&mut self, place: Place) {
        self.state.slots.retain(|known| !known.slot.is_temporary());
        self.state.windows.retain(|window| window.base.is_none_or(|slot| !slot.is_temporary()));
        if let Some(index) = self.region.instructions.get_index_of(&place)
            && (index < self.region.len() || self.host.settings.droppable.is_some())
        {
            let live = self.flow.live[index];
            self.state.slots.retain(|known| live.has(known.slot));
            self.state.flags.keep_only(live.flags);
        }
    }

    pub(super) fn begin_instruction(&mut self, index: usize) {
        self.state.clock += 1;
        let (clock, outlook, carried) =
            (self.state.clock, self.flow.outlook(index), self.flow.carried[index]);
        let is_fresh = |known: &Known| {
            matches!(known.held, Held::Const(_))
                || carried.has(known.slot)
                || clock - known.last_use <= KEPT_FOR
        };
        self.store_known(|known| !is_fresh(known) || !outlook.unstored.has(known.slot));
        self.store_flags(!outlook.unstored.flags);
        self.state.slots.retain(|known| is_fresh(known));
        self.state.windows.iter_mut().for_each(|window| window.age(clock));
        self.state.note(Slot::CONTEXT, Held::Const(self.instruction.place.context.0.into()), true);
    }

    pub(super) fn get(&mut self, value: uop::Value) -> Held {
        self.get_as(value, I64)
    }

    /// If the value has to be read, it is read as this 64-bit type.
    pub(super) fn get_as(&mut self, value: uop::Value, ty: Type) -> Held {
        let slot = match value {
            uop::Value::Const(number) => return Held::Const(number),
            uop::Value::Slot(FLAGS) => return self.read_flags(),
            uop::Value::Slot(slot) => slot,
        };
        let held = self.state.peek(slot).unwrap_or_else(|| {
            self.store_slots(|own| own == slot);
            self.state.forget(slot);
            if !self.host.settings.narrow_slots.contains(slot) {
                return Held::Value(self.read_cpu(ty, slot_offset(slot)));
            }
            let value = self.cursor.ins().uload32(MEMORY, self.state.passed.cpu, slot_offset(slot));
            self.narrow.insert(value);
            Held::Value(value)
        });
        self.state.note(slot, held, true);
        held
    }

    pub(super) fn set(&mut self, slot: Slot, held: Held) {
        self.move_windows(slot, Some(held));
        let is_same = self.state.peek(slot) == Some(held);
        match slot {
            FLAGS => self.state.flags = Flags::plain(held),
            Slot::CONTEXT => self.state.note(slot, held, true),
            // The functions that compiled code calls read and write these.
            Slot::FLOAT_CONTROL | Slot::FLOAT_STATUS if !is_same => {
                self.store_slot(slot, held);
                self.state.forget(slot);
                self.note_float_settings();
            }
            _ => {
                self.state.slots.retain(|known| known.slot != slot || known.word.is_none());
                self.state.note(slot, held, is_same);
            }
        }
    }

    /// Whether a slot's two words are kept apart.
    pub(super) fn has_words(&self, slot: Slot) -> bool {
        self.host.settings.address_bits == 32 && self.host.settings.vector_slots.contains(&slot)
    }

    /// `None` if the whole slot is at hand.
    pub(super) fn get_word(&mut self, slot: Slot, high: bool) -> Option<Held> {
        if self.state.peek(slot).is_some() {
            return None;
        }
        let held = match self.state.find(slot, Some(high)) {
            Some(known) => known.held,
            None => Held::Value(self.read_cpu(F32, slot_offset(slot) + i32::from(high) * 4)),
        };
        self.state.note_part(slot, Some(high), held, true);
        Some(held)
    }

    pub(super) fn set_word(&mut self, slot: Slot, high: bool, held: Held) {
        self.move_windows(slot, None);
        if self.state.peek(slot).is_some() {
            self.store_slots(|own| own == slot);
            self.state.forget(slot);
        }
        let held = if self.is_narrow(held) { held } else { Held::Value(self.integer(held, I32)) };
        self.state.note_part(slot, Some(high), held, false);
    }

    pub(super) fn store_slot(&mut self, slot: Slot, held: Held) {
        let value = self.storable(held, I64);
        self.write_cpu(slot_offset(slot), value);
    }

    /// The low bits as a value of the width of `ty`, of whichever type is at hand.
    pub(super) fn storable(&mut self, held: Held, ty: Type) -> Value {
        match held {
            Held::Value(value) if self.type_of(value).bits() == ty.bits() => value,
            _ => self.integer(held, ty),
        }
    }

    pub(super) fn store_slots(&mut self, is_wanted: impl Fn(Slot) -> bool) {
        self.store_known(|known| is_wanted(known.slot));
    }

    fn store_known(&mut self, is_wanted: impl Fn(&Known) -> bool) {
        for index in 0..self.state.slots.len() {
            let known = self.state.slots[index];
            if known.is_stored || !is_wanted(&known) {
                continue;
            }
            self.state.slots[index].is_stored = true;
            if let Some(high) = known.word {
                let word = self.storable(known.held, I32);
                self.write_cpu(slot_offset(known.slot) + i32::from(high) * 4, word);
            // Storing a vector whole lets a later load of all of it take the value straight from the store.
            } else if let Held::Half(vector, high) = known.held
                && known.slot.0 % 2 == u8::from(high)
                && let Some(other) =
                    self.state.slots.iter_mut().find(|other| other.slot.0 == known.slot.0 ^ 1)
                && other.held == Held::Half(vector, !high)
            {
                other.is_stored = true;
                self.write_cpu(slot_offset(Slot(known.slot.0 & !1)), vector);
            } else {
                self.store_slot(known.slot, known.held);
            }
        }
    }

    /// Makes the processor's own slots true.
    pub(super) fn store_state(&mut self) {
        self.store_slots(|slot| !slot.is_temporary());
        self.store_context();
        self.store_flags(ALL_FLAGS);
    }

    pub(super) fn store_context(&mut self) {
        if let Some(context) =
            self.state.peek(Slot::CONTEXT).filter(|&own| Some(own) != self.state.stored_context)
        {
            self.store_slot(Slot::CONTEXT, context);
            self.state.stored_context = Some(context);
        }
    }

    pub(super) fn store_temporaries(&mut self) {
        self.store_slots(|_| true);
    }

    pub(super) fn cast(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// The low bits, as an integer of this type.
    pub(super) fn integer(&mut self, held: Held, ty: Type) -> Value {
        let value = match held {
            Held::Const(number) => return self.constant(ty, number),
            Held::Value(value) => self.cast(value, self.type_of(value).as_int()),
            Held::Half(vector, high) => {
                let vector = self.cast(vector, I64X2);
                self.ins().extractlane(vector, u8::from(high))
            }
            Held::Truth(truth, 1) => truth,
            Held::Truth(truth, bits) => {
                let ones = self.ins().bmask(if bits > 32 { I64 } else { I32 }, truth);
                if bits % 32 == 0 { ones } else { self.ins().band_imm_u(ones, mask(bits.into()) as i64) }
            }
        };
        match self.type_of(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.ins().uextend(ty, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.ins().ireduce(ty, value),
        }
    }

    /// The low bits, as a float of this type.
    pub(super) fn floating(&mut self, held: Held, ty: Type) -> Value {
        match held {
            Held::Value(value) if self.type_of(value) == ty => value,
            Held::Half(vector, high) => {
                let lanes = 128 / ty.bits();
                let vector = self.cast(vector, if ty == F32 { F32X4 } else { F64X2 });
                self.ins().extractlane(vector, u8::from(high) * lanes as u8 / 2)
            }
            _ => {
                let bits = self.integer(held, ty.as_int());
                self.cast(bits, ty)
            }
        }
    }

    /// A value to branch on: not zero if this is not.
    pub(super) fn truth(&mut self, held: Held) -> Value {
        match held {
            Held::Truth(truth, _) => truth,
            _ => self.integer(held, if self.is_narrow(held) { I32 } else { I64 }),
        }
    }

    /// The opposite of a value to branch on, as zero or one.
    pub(super) fn negate(&mut self, truth: Value) -> Value {
        let graph = &self.cursor.func.dfg;
        match graph.value_def(truth).inst().map(|definition| graph.insts[definition]) {
            Some(InstructionData::IntCompare { cond, args: [a, b], .. }) => {
                self.ins().icmp(cond.complement(), a, b)
            }
            _ => self.ins().icmp_imm_u(IntCC::Equal, truth, 0),
        }
    }

    /// Whether the high 32 bits are known to be zero.
    pub(super) fn is_narrow(&self, held: Held) -> bool {
        match held {
            Held::Const(number) => number >> 32 == 0,
            Held::Value(value) => self.type_of(value).bits() <= 32 || self.narrow.contains(&value),
            Held::Half(..) => false,
            Held::Truth(_, bits) => bits <= 32,
        }
    }
}
