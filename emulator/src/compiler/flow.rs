//! How control and values move through a region: its order, its loops, and its likeliest paths.

use std::cmp::Reverse;

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{Op, Slot};

use super::liveness::{self, Parts, Summary, Usage};
use super::{Region, Settings};

/// How many values a loop keeps in the host's registers. x86-64 has few more to spare.
const MOST_CARRIED: usize = 6;
/// How many instructions on the likeliest path count as soon.
const SOON: usize = 12;

/// The slots that stay in the host's registers from one turn of a loop to the next.
#[derive(Clone, Default)]
pub(super) struct Loop {
    pub carried: Vec<Slot>,
    pub written: Parts,
}

/// What the likeliest path from an instruction does soon.
pub(super) struct Outlook {
    pub reads: Parts,
    /// The values that are replaced, or stop being needed, or are carried round a loop.
    pub unstored: Parts,
}

/// Each list has an item for each of the region's instructions.
pub(super) struct Flow {
    /// Each instruction comes after all that lead to it, except along the way back of a loop.
    pub sequence: Vec<usize>,
    /// The loop that it starts.
    pub loops: Vec<Option<Loop>>,
    /// What is needed before it.
    pub live: Vec<Parts>,
    /// What the innermost loop around it carries.
    pub carried: Vec<Parts>,
    likely: Vec<Option<usize>>,
    summaries: Vec<Summary>,
}

/// A walk in depth from the entry.
struct Walk {
    sequence: Vec<usize>,
    /// For each instruction: those that lead to it, and those of them that do so to close a loop.
    sources: Vec<Vec<usize>>,
    closers: Vec<Vec<usize>>,
    is_open: Vec<bool>,
}

impl Walk {
    fn visit(&mut self, region: &Region, index: usize) {
        self.is_open[index] = true;
        for next in region.instructions[index].successors().filter_map(|place| region.find(place)) {
            self.sources[next].push(index);
            if self.is_open[next] {
                self.closers[next].push(index);
            } else if self.sources[next].len() == 1 {
                self.visit(region, next);
            }
        }
        self.is_open[index] = false;
        self.sequence.push(index);
    }

    /// Marks the instructions of the loop that starts at `head`. They are all among those that come `later`.
    fn members(&self, head: usize, later: &[usize]) -> Vec<bool> {
        let (mut is_free, mut is_member) = (vec![false; self.sources.len()], vec![false; self.sources.len()]);
        later.iter().for_each(|&index| is_free[index] = true);
        is_member[head] = true;
        let mut wanted = self.closers[head].clone();
        while let Some(index) = wanted.pop() {
            if std::mem::take(&mut is_free[index]) {
                is_member[index] = true;
                wanted.extend(&self.sources[index]);
            }
        }
        is_member
    }
}

impl Region {
    pub(super) fn mostly_branches(&self, index: usize) -> bool {
        2 * self.counts[index].taken > self.counts[index].runs
    }

    /// Where an instruction mostly goes. Nothing is known past a call.
    fn likely_successor(&self, index: usize) -> Option<usize> {
        let instruction = &self.instructions[index];
        let has_choice = instruction.ops.iter().any(|op| matches!(op, Op::Branch { .. }));
        let place = match has_choice && self.mostly_branches(index) {
            true => instruction.successors().next(),
            false if instruction.calls() => None,
            false => instruction.successors().last(),
        };
        self.find(place?)
    }
}

impl Flow {
    pub fn of(region: &Region, settings: &Settings) -> Flow {
        let (count, none) = (region.len(), vec![Vec::new(); region.len()]);
        let mut walk =
            Walk { sequence: Vec::new(), sources: none.clone(), closers: none, is_open: vec![false; count] };
        walk.visit(region, 0);
        walk.sequence.reverse();
        let summaries: Vec<_> = region
            .instructions
            .values()
            .map(|instruction| Summary::of(instruction, region, settings))
            .collect();
        let starts_loop = |index: usize| walk.closers.get(index).is_some_and(|closers| !closers.is_empty());
        let mut flow = Flow {
            sequence: Vec::new(),
            loops: vec![None; count],
            // The time can run out at the start of a loop.
            live: liveness::solve(&summaries, |index| settings.droppable.is_none() && starts_loop(index)),
            carried: vec![Parts::default(); count],
            likely: (0..count).map(|index| region.likely_successor(index)).collect(),
            summaries,
        };
        for (position, &head) in walk.sequence.iter().enumerate().filter(|&(_, &index)| starts_loop(index)) {
            let is_member = walk.members(head, &walk.sequence[position + 1..]);
            let plan = flow.plan_loop(region, settings, head, &is_member);
            let carried = plan.carried.iter().fold(Parts::default(), |all, &slot| all | Parts::of(slot));
            (0..count).filter(|&index| is_member[index]).for_each(|index| flow.carried[index] = carried);
            flow.loops[head] = Some(plan);
        }
        Flow { sequence: walk.sequence, ..flow }
    }

    /// Picks among the values that one turn passes to the next: first those that change, and then the most read.
    fn plan_loop(&self, region: &Region, settings: &Settings, head: usize, is_member: &[bool]) -> Loop {
        let rest = self.path(head).skip(1).take_while(|&index| is_member[index] && index != head);
        let turn: Vec<usize> = [head].into_iter().chain(rest).take(is_member.len().min(100)).collect();
        if turn.iter().any(|&index| region.instructions[index].calls()) {
            return Loop::default();
        }
        let Usage { reads, writes } = self.usage(turn.iter().copied());
        let is_plain = |slot: &Slot| reads.has(*slot) && !settings.vector_slots.contains(slot);
        let mut carried: Vec<Slot> = (0..=FLAGS.0).map(Slot).filter(is_plain).collect();
        carried.sort_by_cached_key(|&slot| {
            Reverse((
                writes.has(slot),
                turn.iter().filter(|&&index| self.summaries[index].usage.reads.has(slot)).count(),
            ))
        });
        carried.truncate(MOST_CARRIED);
        Loop { carried, written: writes }
    }

    /// The likeliest way on from an instruction, which may go round a loop for ever.
    pub fn path(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| self.likely[index])
    }

    fn usage(&self, path: impl Iterator<Item = usize>) -> Usage {
        path.fold(Usage::default(), |usage, index| usage.then(self.summaries[index].usage))
    }

    pub fn outlook(&self, index: usize) -> Outlook {
        let Usage { reads, writes } = self.usage(self.path(index).take(SOON));
        let unstored = self.path(index).take(SOON).fold(writes, |all, index| all | !self.live[index]);
        Outlook { reads, unstored: unstored | self.carried[index] }
    }
}
