//! What is known about each register and stack slot at one point of a function.

use addend_isa::lift::slots;
use addend_isa::uop::Slot;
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
    /// Put in a register of the caller's or the platform's from somewhere unknown, and not read since. That may be
    /// how a context is restored, as by `longjmp`.
    Fetched(u32),
    /// Left in the link register by a call.
    ReturnAddress(u32),
    /// Left in this slot by a call that was free to change it.
    Clobbered(Slot, u32),
    Unknown,
}

/// The general and vector slots. Flags and the rest are not followed.
const FOLLOWED: usize = slots::FLAGS.0 as usize;

#[derive(Clone, PartialEq)]
pub(super) struct State {
    stack_pointer: Slot,
    pub slots: [Value; FOLLOWED],
    /// By offset from the stack pointer at the call.
    pub stack: SmallVec<[(i32, Value); 4]>,
    /// Whether every path here has made a call or a system call that may not have returned, and no branch since.
    pub follows_exit: bool,
}

impl State {
    pub fn at_entry(stack_pointer: Slot) -> State {
        let mut slots = std::array::from_fn(|slot| Value::Entry(Slot(slot as u8)));
        slots[usize::from(stack_pointer.0)] = Value::Stack(0);
        State { stack_pointer, slots, stack: SmallVec::new(), follows_exit: false }
    }

    pub fn is_balanced(&self) -> bool {
        self.slots[usize::from(self.stack_pointer.0)] == Value::Stack(0)
    }

    /// How many bytes the function is known to have on the stack.
    pub fn frame_size(&self) -> i32 {
        match self.slots[usize::from(self.stack_pointer.0)] {
            Value::Stack(depth @ ..0) => depth.saturating_neg(),
            _ => 0,
        }
    }

    /// Keeps what also holds in `other`, and says whether anything was lost.
    pub fn merge(&mut self, other: &State) -> bool {
        use Value::{Clobbered, Computed, Entry, Fetched, MaybeComputed};
        let before = self.clone();
        for (slot, (own, other)) in self.slots.iter_mut().zip(other.slots).enumerate() {
            let is_entry = |it: Slot| usize::from(it.0) == slot;
            *own = match (*own, other) {
                (own, other) if own == other => own,
                (Computed(at), Computed(_)) => Computed(at),
                (Computed(at) | MaybeComputed(at), Computed(_) | MaybeComputed(_) | Fetched(_))
                | (Fetched(_), Computed(at) | MaybeComputed(at)) => MaybeComputed(at),
                (own @ Fetched(_), Fetched(_)) | (own @ Clobbered(..), Clobbered(..)) => own,
                (Fetched(at), Entry(it)) | (Entry(it), Fetched(at)) if is_entry(it) => Fetched(at),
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
}
