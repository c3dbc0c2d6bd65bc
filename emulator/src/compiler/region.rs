//! A region: the instructions that are compiled together, with how often each has run.
//!
//! It grows from a hot block along the direct branches that the interpreter has seen taken, and past the calls that
//! have returned. So a function, with whatever paths through it are in use, is one piece of host code.

use std::collections::VecDeque;
use std::sync::Arc;

use addend_isa::lift::Context;
use addend_isa::lift::slots::{FLAGS, double};
use addend_isa::uop::{IntOp, Op, Slot, Transfer, Value};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::interpreter::{Instruction, Place};

/// No more instructions than this run between two looks at the time.
pub(crate) const MOST_INSTRUCTIONS: usize = 400;

/// What the interpreter has seen of an instruction.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub runs: u64,
    /// How many of those ended in a branch.
    pub taken: u64,
}

pub(crate) struct Region {
    /// The region's own come first, from its entry on. The rest are only read, to see which values they need.
    pub(super) instructions: IndexMap<Place, Arc<Instruction>, FxBuildHasher>,
    /// For each of its own.
    pub(super) counts: Vec<Counts>,
}

impl Instruction {
    /// Where the operation with this index goes, if it is a branch, a jump or a call and that is known.
    pub(super) fn destination(&self, index: usize) -> Option<Place> {
        let (Op::Branch { target: address, .. }
        | Op::Jump { target: Value::Const(address), transfer: Transfer::Jump | Transfer::Call }) =
            self.ops[index]
        else {
            return None;
        };
        let context = match self.ops[..index].iter().rfind(|op| op.writes().contains(&Slot::CONTEXT)) {
            None => self.place.context,
            Some(&Op::Move { from: Value::Const(context), .. }) => Context(context as u32),
            Some(_) => return None,
        };
        Some(Place { address, context })
    }

    /// The operations that can run.
    pub(super) fn reachable(&self) -> &[Op] {
        &self.ops[..self.ops.iter().position(Op::always_leaves).map_or(self.ops.len(), |last| last + 1)]
    }

    pub(super) fn falls_through(&self) -> bool {
        !self.ops.iter().any(Op::always_leaves)
    }

    pub(crate) fn calls(&self) -> bool {
        matches!(self.reachable().last(), Some(Op::Jump { transfer: Transfer::Call, .. }))
    }

    /// Where control can go next in the same function. After a call, that is where it returns to.
    pub fn successors(&self) -> impl Iterator<Item = Place> {
        let jumps = 0..self.reachable().len() - usize::from(self.calls());
        let goes_on = self.falls_through() || self.calls();
        jumps.filter_map(|index| self.destination(index)).chain(goes_on.then_some(self.next))
    }

    /// A conditional instruction that only computes one register, as a choice. The host cannot mispredict that.
    fn without_branch(&self) -> Option<Instruction> {
        const SKIPS: Slot = Slot(254);
        const RESULT: Slot = Slot(255);
        let index = self.ops.iter().position(Op::may_leave).filter(|_| self.ops.len() <= 8)?;
        let (Op::Branch { test, bits, a, b, .. }, [steps @ .., last]) =
            (self.ops[index], &self.ops[index + 1..])
        else {
            return None;
        };
        let is_scratch = |op: &Op| matches!(op, Op::Int { to, .. } if to.is_temporary());
        let (to, last) = match *last {
            Op::Int { op: op @ (IntOp::AddFlags | IntOp::SubFlags), bits, to: FLAGS, a, b } => {
                (FLAGS, Op::Int { op, bits, to: RESULT, a, b })
            }
            Op::Int { op, bits, to, a, b } if to < double(0) => (to, Op::Int { op, bits, to: RESULT, a, b }),
            Op::Move { to, from } if to < double(0) => (to, Op::Move { to: RESULT, from }),
            _ => return None,
        };
        (self.destination(index) == Some(self.next) && steps.iter().all(is_scratch)).then(|| {
            let choice = Op::Select { to, condition: SKIPS.into(), a: to.into(), b: RESULT.into() };
            let ops =
                [&self.ops[..index], &[Op::Int { op: test, bits, to: SKIPS, a, b }], steps, &[last, choice]];
            Instruction { ops: ops.concat().into(), ..*self }
        })
    }
}

impl Region {
    /// `take` gives the instructions to include from a place on, which may be none. `peek` gives any that are known.
    pub fn grow<'c, Taken: Iterator<Item = (&'c Arc<Instruction>, Counts)>>(
        entry: Place,
        mut take: impl FnMut(Place) -> Option<Taken>,
        peek: impl Fn(Place) -> &'c [Arc<Instruction>],
    ) -> Region {
        let mut region = Region { instructions: IndexMap::default(), counts: Vec::new() };
        let (mut wanted, mut asked) = (VecDeque::from([entry]), FxHashSet::default());
        while let Some(place) = wanted.pop_front().filter(|_| region.len() < MOST_INSTRUCTIONS) {
            let taken = if asked.insert(place) { take(place) } else { None };
            for (instruction, counts) in taken.into_iter().flatten().take(MOST_INSTRUCTIONS - region.len()) {
                region.add(instruction, counts);
                wanted.extend(instruction.successors());
            }
        }
        let ends = region.instructions.values().flat_map(|instruction| {
            (0..instruction.ops.len())
                .filter_map(|index| instruction.destination(index))
                .chain([instruction.next])
        });
        for place in ends.filter(|place| !region.instructions.contains_key(place)).collect::<Vec<_>>() {
            for instruction in peek(place).iter().take(24) {
                region.instructions.entry(instruction.place).or_insert_with(|| Arc::clone(instruction));
            }
        }
        region
    }

    /// Blocks overlap, so an instruction can come more than once.
    fn add(&mut self, instruction: &Arc<Instruction>, more: Counts) {
        let entry = self.instructions.entry(instruction.place);
        let index = entry.index();
        entry.or_insert_with(|| {
            self.counts.push(Counts::default());
            instruction.without_branch().map_or_else(|| Arc::clone(instruction), Arc::new)
        });
        self.counts[index].runs += more.runs;
        self.counts[index].taken += more.taken;
    }

    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    /// The index of one of its own instructions.
    pub(super) fn find(&self, place: Place) -> Option<usize> {
        self.instructions.get_index_of(&place).filter(|&index| index < self.len())
    }

    pub(super) fn entry(&self) -> Place {
        self.instructions[0].place
    }
}
