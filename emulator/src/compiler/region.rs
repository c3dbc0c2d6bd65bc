//! A region: the instructions that are compiled together, as a graph with one entry.
//!
//! It grows from a hot block along the direct branches that the interpreter has seen taken, and ends at calls,
//! returns and computed jumps. So a loop, with whatever paths through it are in use, is one piece of host code.

use std::sync::Arc;

use addend_isa::lift::Context;
use addend_isa::uop::{Op, Slot, Transfer, Value};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::interpreter::{Instruction, Place};

/// No more instructions than this run between two looks at the time.
pub(crate) const MOST_INSTRUCTIONS: usize = 400;

pub(crate) struct Region {
    /// The first is the entry.
    pub(super) instructions: IndexMap<Place, Arc<Instruction>, FxBuildHasher>,
}

/// The order in which to compile a region's instructions, and how control comes to each.
pub(super) struct Order {
    /// Each instruction comes after all that lead to it, except along the way back of a loop.
    pub sequence: Vec<usize>,
    pub arrivals: Vec<u32>,
    pub starts_loop: Vec<bool>,
}

impl Instruction {
    /// Where the operation with this index goes, if it is a branch or a jump and that is known.
    pub(super) fn target(&self, index: usize) -> Option<Place> {
        let (Op::Branch { target: address, .. }
        | Op::Jump { target: Value::Const(address), transfer: Transfer::Jump }) = self.ops[index]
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

    pub(super) fn falls_through(&self) -> bool {
        !self.ops.iter().any(Op::always_leaves)
    }

    pub fn successors(&self) -> impl Iterator<Item = Place> {
        let reached = self.ops.iter().position(Op::always_leaves).map_or(self.ops.len(), |last| last + 1);
        (0..reached).filter_map(|index| self.target(index)).chain(self.falls_through().then_some(self.next))
    }
}

impl Region {
    /// `take` gives the instructions to include from a place on, which may be none.
    pub fn grow<'c>(entry: Place, mut take: impl FnMut(Place) -> &'c [Arc<Instruction>]) -> Region {
        let mut instructions = IndexMap::default();
        let mut wanted = std::collections::VecDeque::from([entry]);
        while let Some(place) = wanted.pop_front().filter(|_| instructions.len() < MOST_INSTRUCTIONS) {
            if instructions.contains_key(&place) {
                continue;
            }
            for instruction in take(place).iter().take(MOST_INSTRUCTIONS - instructions.len()) {
                instructions.insert(instruction.place, Arc::clone(instruction));
                wanted.extend(instruction.successors());
            }
        }
        Region { instructions }
    }

    pub(super) fn entry(&self) -> Place {
        self.instructions[0].place
    }

    pub(super) fn order(&self) -> Order {
        let count = self.instructions.len();
        let mut order =
            Order { sequence: Vec::new(), arrivals: vec![0; count], starts_loop: vec![false; count] };
        self.visit(0, &mut order, &mut vec![false; count]);
        order.sequence.reverse();
        order
    }

    fn visit(&self, index: usize, order: &mut Order, is_open: &mut [bool]) {
        order.arrivals[index] += 1;
        order.starts_loop[index] |= is_open[index];
        if order.arrivals[index] > 1 {
            return;
        }
        is_open[index] = true;
        for next in
            self.instructions[index].successors().filter_map(|place| self.instructions.get_index_of(&place))
        {
            self.visit(next, order, is_open);
        }
        is_open[index] = false;
        order.sequence.push(index);
    }
}
