//! A summary of what an instruction reads, writes and does to the flow of control.

use super::Lifted;
use crate::uop::{Op, Slot, Transfer, Trap, Value};

/// A set of slots. Temporaries are never in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlotSet(pub u128);

impl SlotSet {
    pub fn insert(&mut self, slot: Slot) {
        self.0 |= 1u128.unbounded_shl(slot.0.into());
    }

    pub fn contains(self, slot: Slot) -> bool {
        self.0.unbounded_shr(slot.0.into()) & 1 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Slot> {
        (0..Slot::FIRST_TEMPORARY.0).map(Slot).filter(move |&slot| self.contains(slot))
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<T: IntoIterator<Item = Slot>>(slots: T) -> SlotSet {
        let mut set = SlotSet::default();
        slots.into_iter().for_each(|slot| set.insert(slot));
        set
    }
}

/// Where control can go, other than on to the next instruction. A target of `None` is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Jump(Option<u64>),
    Call(Option<u64>),
    Return,
    SystemCall,
    /// `udf`, `brk` and the like: the program is not expected to go on.
    Stop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub reads: SlotSet,
    pub writes: SlotSet,
    pub loads: bool,
    pub stores: bool,
    pub flow: Flow,
    /// Whether the writes and the flow may be skipped.
    pub conditional: bool,
}

impl Lifted {
    /// The effects of the instruction, which was lifted at `address`.
    pub fn effects(&self, address: u64) -> Effects {
        let mut effects = Effects::default();
        for (index, op) in self.ops.iter().enumerate() {
            op.reads(|slot| {
                if !effects.writes.contains(slot) {
                    effects.reads.insert(slot);
                }
            });
            op.writes().iter().for_each(|&slot| effects.writes.insert(slot));
            match *op {
                Op::Load { .. } => effects.loads = true,
                Op::Store { .. } => effects.stores = true,
                Op::Branch { target, .. } => {
                    effects.conditional = true;
                    if target != address.wrapping_add(self.size.into()) || index + 1 == self.ops.len() {
                        effects.flow = Flow::Jump(Some(target));
                    }
                }
                Op::Jump { target, transfer } => {
                    let target = if let Value::Const(target) = target { Some(target) } else { None };
                    effects.flow = match transfer {
                        Transfer::Jump => Flow::Jump(target),
                        Transfer::Call => Flow::Call(target),
                        Transfer::Return => Flow::Return,
                    };
                }
                Op::Trap { trap: Trap::SystemCall(_) | Trap::Halt(_), .. } => effects.flow = Flow::SystemCall,
                Op::Trap { trap: Trap::Undefined | Trap::Breakpoint(_) | Trap::Privileged, .. } => {
                    effects.flow = Flow::Stop
                }
                _ => {}
            }
        }
        effects
    }
}
