//! What is known about the slots at a point in a region, and where their values are.

use addend_isa::lift::SlotSet;
use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{self, Slot, mask};
use cranelift_codegen::ir::types::{F32, F32X4, F64X2, I32, I64, I64X2};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value};
use smallvec::SmallVec;

use super::flags::Flags;
use super::memory::Window;
use super::{Emitter, slot_offset};

/// A value that has been stored is read again, and not kept, once this many instructions have not used it.
/// The host has fewer registers than the guest, and would only store it a second time.
const KEPT_FOR: u16 = 12;
/// A value is not stored on the main path if one of this many instructions is to replace it.
const OVERWRITTEN_WITHIN: usize = 10;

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
    held: Held,
    is_stored: bool,
    last_use: u16,
}

#[derive(Clone, Default)]
pub(super) struct State {
    slots: SmallVec<[Known; 16]>,
    pub flags: Flags,
    pub windows: SmallVec<[Window; 4]>,
    /// Not zero if the floating-point controls and status are such that the host's results will do.
    pub floats_are_plain: Option<Value>,
    pub stack_is_aligned: bool,
    /// How many instructions have run that the time does not count yet.
    pub uncounted: u64,
}

impl State {
    /// Forgets what does not hold on another way to the same place. Both have been stored.
    pub fn keep_shared(&mut self, other: &State) {
        self.slots.retain(|known| !known.slot.is_temporary() && other.peek(known.slot) == Some(known.held));
        self.windows.retain(|window| other.windows.contains(window));
        self.flags = if self.flags == other.flags { self.flags } else { Flags::default() };
        self.floats_are_plain = self.floats_are_plain.filter(|&own| other.floats_are_plain == Some(own));
        self.stack_is_aligned &= other.stack_is_aligned;
    }

    pub fn peek(&self, slot: Slot) -> Option<Held> {
        self.slots.iter().find(|known| known.slot == slot).map(|known| known.held)
    }

    pub fn forget(&mut self, slot: Slot) {
        self.slots.retain(|known| known.slot != slot);
    }
}

impl Emitter<'_> {
    pub(super) fn begin_instruction(&mut self, index: usize) {
        let clock = self.clock;
        let is_fresh =
            |known: &Known| matches!(known.held, Held::Const(_)) || clock - known.last_use <= KEPT_FOR;
        let soon =
            self.straight_from(index).take(OVERWRITTEN_WITHIN).flat_map(|instruction| &instruction.ops);
        let overwritten: SlotSet = soon.flat_map(|op| op.writes()).copied().collect();
        self.state.slots.retain(|known| !known.slot.is_temporary());
        self.store_slots(|known| !is_fresh(known) || !overwritten.contains(known.slot));
        if !overwritten.contains(FLAGS) {
            self.store_flags();
        }
        self.state.slots.retain(|known| is_fresh(known));
        self.state.windows.retain(|window| clock - window.last_use <= 2 * KEPT_FOR);
        self.note(Slot::CONTEXT, Held::Const(self.instruction.place.context.0.into()), true);
    }

    /// Records what a slot holds. It stays unstored if it was.
    pub(super) fn note(&mut self, slot: Slot, held: Held, is_stored: bool) {
        let last_use = self.clock;
        match self.state.slots.iter_mut().find(|known| known.slot == slot) {
            Some(known) => *known = Known { slot, held, is_stored: is_stored && known.is_stored, last_use },
            None => self.state.slots.push(Known { slot, held, is_stored, last_use }),
        }
    }

    pub(super) fn get(&mut self, value: uop::Value) -> Held {
        self.get_as(value, I64)
    }

    /// If the value has to be read, it is read as this 64-bit type.
    pub(super) fn get_as(&mut self, value: uop::Value, ty: Type) -> Held {
        match value {
            uop::Value::Const(number) => Held::Const(number),
            uop::Value::Slot(FLAGS) => self.read_flags(),
            uop::Value::Slot(slot) => {
                let held = self
                    .state
                    .peek(slot)
                    .unwrap_or_else(|| Held::Value(self.read_cpu(ty, slot_offset(slot))));
                self.note(slot, held, true);
                held
            }
        }
    }

    pub(super) fn set(&mut self, slot: Slot, held: Held) {
        match slot {
            FLAGS => self.set_flags(held),
            // The functions that compiled code calls read and write these.
            Slot::FLOAT_CONTROL | Slot::FLOAT_STATUS => {
                self.store_slot(slot, held);
                self.state.forget(slot);
                self.state.floats_are_plain = None;
            }
            _ => self.note(slot, held, self.state.peek(slot) == Some(held)),
        }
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

    fn store_slots(&mut self, is_wanted: impl Fn(&Known) -> bool) {
        for index in 0..self.state.slots.len() {
            let known = self.state.slots[index];
            if known.is_stored || !is_wanted(&known) {
                continue;
            }
            self.state.slots[index].is_stored = true;
            // Storing a vector whole lets a later load of all of it take the value straight from the store.
            if let Held::Half(vector, high) = known.held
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
        self.store_slots(|known| !known.slot.is_temporary());
        self.store_flags();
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

    /// Whether the high 32 bits are known to be zero.
    pub(super) fn is_narrow(&self, held: Held) -> bool {
        match held {
            Held::Const(number) => number >> 32 == 0,
            Held::Value(value) => self.type_of(value).bits() <= 32,
            Held::Half(..) => false,
            Held::Truth(_, bits) => bits <= 32,
        }
    }
}
