//! Which values an instruction reads and replaces, and which are still needed before it.

use std::ops::{BitOr, BitOrAssign, Not, Sub};

use addend_isa::lift::SlotSet;
use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{IntOp, Op, Slot, Transfer, Trap, Value};

use super::{Region, Settings};
use crate::interpreter::{Instruction, Place};

/// The flags, as bits of their slot.
pub(super) const NEGATIVE: u8 = 8;
pub(super) const ZERO: u8 = 4;
pub(super) const CARRY: u8 = 2;
pub(super) const OVERFLOW: u8 = 1;
pub(super) const ALL_FLAGS: u8 = 15;

/// The flags that a truth table depends on.
pub(super) fn flags_in(table: u64) -> u8 {
    let matters = |flag: &u8| (0..16).any(|flags| (table >> flags ^ table >> (flags ^ flag)) & 1 != 0);
    [NEGATIVE, ZERO, CARRY, OVERFLOW].into_iter().filter(matters).sum()
}

/// The flags that an operation replaces, if it keeps the others from its second operand.
pub(super) fn flags_set_by(op: IntOp) -> Option<u8> {
    match op {
        IntOp::ResultFlags => Some(NEGATIVE | ZERO),
        IntOp::CarryFlag => Some(CARRY),
        IntOp::OverflowFlag => Some(OVERFLOW),
        _ => None,
    }
}

/// A set of slots, in which each flag counts on its own.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Parts {
    slots: u128,
    pub flags: u8,
}

impl Parts {
    pub const ALL: Parts = Parts { slots: u128::MAX, flags: ALL_FLAGS };

    pub fn of(slot: Slot) -> Parts {
        match slot {
            FLAGS => Parts::flags(ALL_FLAGS),
            _ => Parts { slots: 1u128.unbounded_shl(slot.0.into()), flags: 0 },
        }
    }

    fn flags(flags: u8) -> Parts {
        Parts { slots: 0, flags }
    }

    /// Whether it has any part of the slot.
    pub fn has(self, slot: Slot) -> bool {
        self - Parts::of(slot) != self
    }
}

impl BitOr for Parts {
    type Output = Parts;

    fn bitor(self, other: Parts) -> Parts {
        Parts { slots: self.slots | other.slots, flags: self.flags | other.flags }
    }
}

impl BitOrAssign for Parts {
    fn bitor_assign(&mut self, other: Parts) {
        *self = *self | other;
    }
}

impl Sub for Parts {
    type Output = Parts;

    fn sub(self, other: Parts) -> Parts {
        Parts { slots: self.slots & !other.slots, flags: self.flags & !other.flags }
    }
}

impl Not for Parts {
    type Output = Parts;

    fn not(self) -> Parts {
        Parts::ALL - self
    }
}

/// What some operations read before they write it, and what they write.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub reads: Parts,
    pub writes: Parts,
}

impl Usage {
    fn of(op: &Op) -> Usage {
        let mut usage = Usage::default();
        op.reads(|slot| usage.reads |= Parts::of(slot));
        op.writes().iter().for_each(|&slot| usage.writes |= Parts::of(slot));
        match *op {
            Op::Int { op, to: FLAGS, a, b: Value::Slot(FLAGS), .. }
                if let Some(flags) = flags_set_by(op).filter(|_| a != FLAGS.into()) =>
            {
                (usage.reads.flags, usage.writes.flags) = (0, flags);
            }
            Op::Int {
                op: IntOp::BitSet, bits: 32, a: Value::Const(table), b: Value::Slot(FLAGS), ..
            }
            | Op::Branch {
                test: IntOp::BitSet,
                bits: 32,
                a: Value::Const(table),
                b: Value::Slot(FLAGS),
                ..
            } => {
                usage.reads = Parts::flags(flags_in(table));
            }
            _ => {}
        }
        usage
    }

    /// This, and then `later`.
    pub fn then(self, later: Usage) -> Usage {
        Usage { reads: self.reads | (later.reads - self.writes), writes: self.writes | later.writes }
    }
}

/// How the values that are needed before an instruction follow from those that are needed after it.
pub(super) struct Summary {
    pub usage: Usage,
    /// What it reads, and all that it lets code that we cannot see read.
    needs: Parts,
    /// Each instruction that it can go to, with what it has written by then.
    leads_to: Vec<(usize, Parts)>,
}

impl Summary {
    pub fn of(instruction: &Instruction, region: &Region, settings: &Settings) -> Summary {
        let lasting = Parts { slots: !settings.droppable.unwrap_or(SlotSet(0)).0, flags: 0 };
        let mut summary = Summary { usage: Usage::default(), needs: Parts::default(), leads_to: Vec::new() };
        // If every value has to be right wherever the machine stops, it has to be wherever the region is left.
        let is_exact = settings.droppable.is_none();
        let find = |place: Option<Place>| match is_exact {
            true => region.find(place?),
            false => region.instructions.get_index_of(&place?),
        };
        for (index, op) in instruction.reachable().iter().enumerate() {
            summary.usage = summary.usage.then(Usage::of(op));
            match op {
                Op::Jump { transfer: Transfer::Call, .. } if is_exact => summary.needs = Parts::ALL,
                Op::Branch { .. } | Op::Jump { .. } => summary.lead_to(find(instruction.destination(index))),
                Op::Load { .. } | Op::Store { .. } | Op::Trap { trap: Trap::Misaligned { .. }, .. }
                    if !is_exact => {}
                _ if op.may_leave() => summary.needs = Parts::ALL,
                _ => {}
            }
        }
        if instruction.falls_through() {
            summary.lead_to(find(Some(instruction.next)));
        }
        summary.needs |= summary.usage.reads | lasting;
        summary
    }

    fn lead_to(&mut self, index: Option<usize>) {
        match index {
            Some(index) => self.leads_to.push((index, self.usage.writes)),
            None => self.needs |= !self.usage.writes,
        }
    }
}

/// What is needed before each instruction. Everything is at those that `stops` picks.
pub(super) fn solve(summaries: &[Summary], stops: impl Fn(usize) -> bool) -> Vec<Parts> {
    let first = |(index, summary): (usize, &Summary)| if stops(index) { Parts::ALL } else { summary.needs };
    let mut live: Vec<Parts> = summaries.iter().enumerate().map(first).collect();
    loop {
        let mut is_settled = true;
        for (index, summary) in summaries.iter().enumerate().rev() {
            let needs = summary
                .leads_to
                .iter()
                .fold(live[index], |all, &(next, written)| all | (live[next] - written));
            is_settled &= needs == live[index];
            live[index] = needs;
        }
        if is_settled {
            return live;
        }
    }
}
