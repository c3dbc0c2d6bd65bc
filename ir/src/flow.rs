//! The edges between a function's blocks, and which blocks dominate which.
//!
//! One block dominates another if every path from the entry to the second passes through the first.
//! Dominators come from the Semi-NCA algorithm, and a numbering of their tree answers each question at once.

use crate::model::*;

const NONE: u32 = u32::MAX;

pub struct Flow {
    successors: Edges,
    predecessors: Edges,
    /// By block: its interval in a walk of the dominator tree. `NONE` if the entry does not reach it.
    intervals: Vec<(u32, u32)>,
    /// By block: how many edges come to it from blocks that it does not dominate.
    ways_in: Vec<u32>,
}

/// Lists of blocks, one for each block, end to end.
struct Edges {
    starts: Vec<u32>,
    blocks: Vec<Id<Block>>,
}

impl Edges {
    fn of(&self, block: Id<Block>) -> &[Id<Block>] {
        &self.blocks[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    fn reversed(&self) -> Edges {
        let mut starts = vec![0; self.starts.len()];
        self.blocks.iter().for_each(|target| starts[target.index()] += 1);
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut blocks = self.blocks.clone();
        for source in (0..starts.len() - 1).rev().map(Id::new) {
            for target in self.of(source) {
                starts[target.index()] -= 1;
                blocks[starts[target.index()] as usize] = source;
            }
        }
        Edges { starts, blocks }
    }
}

impl Flow {
    pub fn new(body: &Body) -> Flow {
        let count = body.blocks.len();
        let mut successors =
            Edges { starts: Vec::with_capacity(count + 1), blocks: Vec::with_capacity(count * 2) };
        for block in body.block_ids() {
            successors.starts.push(successors.blocks.len() as u32);
            successors.blocks.extend(body.successors(block).map(|(target, _)| target));
        }
        successors.starts.push(successors.blocks.len() as u32);
        let mut flow = Flow {
            predecessors: successors.reversed(),
            successors,
            intervals: vec![(NONE, NONE); count],
            ways_in: Vec::new(),
        };
        if count > 0 {
            flow.number_dominator_tree();
        }
        let ways_in =
            |block| flow.predecessors(block).iter().filter(|from| !flow.dominates(block, **from)).count();
        flow.ways_in = body.block_ids().map(|block| ways_in(block) as u32).collect();
        flow
    }

    /// The blocks that lead to `block`, once for each edge, in the order of the text.
    pub fn predecessors(&self, block: Id<Block>) -> &[Id<Block>] {
        self.predecessors.of(block)
    }

    pub fn is_reachable(&self, block: Id<Block>) -> bool {
        self.intervals[block.index()].0 != NONE
    }

    /// Every block dominates itself, and any that cannot be reached.
    pub fn dominates(&self, first: Id<Block>, second: Id<Block>) -> bool {
        let ((start, end), (place, _)) = (self.intervals[first.index()], self.intervals[second.index()]);
        place == NONE || (start..end).contains(&place)
    }

    /// Whether the result of `definition`, which is in `home`, exists in `block` just before the instruction
    /// `before`. With no instruction, the question is about the end of the block.
    pub fn reaches(
        &self,
        body: &Body,
        (home, definition): Point,
        block: Id<Block>,
        before: Option<Id<Instruction>>,
    ) -> bool {
        if !self.is_reachable(block) {
            return true;
        } else if body[definition].opcode != Opcode::Invoke {
            return match home == block {
                true => before.is_none_or(|before| definition.index() < before.index()),
                false => self.dominates(home, block),
            };
        }
        // The result exists only along the normal edge, so that edge must be the one way into its target.
        let Some(&normal) = self.successors.of(home).first() else { return true };
        self.dominates(normal, block) && !self.dominates(normal, home) && self.ways_in[normal.index()] == 1
    }

    /// The reachable blocks in depth-first order, and by that order, each one's parent.
    fn search(&self, places: &mut [u32]) -> (Vec<Id<Block>>, Vec<u32>) {
        let (mut order, mut parents) = (Vec::with_capacity(places.len()), Vec::with_capacity(places.len()));
        let mut pending = vec![(Id::new(0), 0)];
        while let Some((block, parent)) = pending.pop() {
            if places[block.index()] == NONE {
                let place = order.len() as u32;
                places[block.index()] = place;
                order.push(block);
                parents.push(parent);
                pending.extend(self.successors.of(block).iter().map(|next| (*next, place)));
            }
        }
        (order, parents)
    }

    fn number_dominator_tree(&mut self) {
        let mut places = vec![NONE; self.intervals.len()];
        let (order, mut dominators) = self.search(&mut places);
        let count = order.len();
        let mut forest =
            Forest { ancestors: dominators.clone(), best: (0..count as u32).collect(), path: Vec::new() };
        let mut semi = forest.best.clone();
        for place in (1..count).rev() {
            for from in self.predecessors(order[place]).iter().map(|from| places[from.index()]) {
                if from != NONE {
                    semi[place] = semi[place].min(forest.least(from, place as u32));
                }
            }
            forest.best[place] = semi[place];
        }
        let mut tree = Tree { depths: vec![0; count], leaps: vec![0; count] };
        for place in 1..count {
            let mut above = dominators[place];
            while above > semi[place] {
                let leap = tree.leaps[above as usize];
                above = if leap > semi[place] { leap } else { dominators[above as usize] };
            }
            dominators[place] = above;
            tree.add(place, above);
        }
        // A dominator comes before all that it dominates, so two sweeps lay out the tree with no walk.
        let mut sizes = vec![1; count];
        (1..count).rev().for_each(|place| sizes[dominators[place] as usize] += sizes[place]);
        let mut free = vec![0; count];
        for place in 0..count {
            let start = free[dominators[place] as usize];
            free[dominators[place] as usize] += sizes[place];
            free[place] = start + 1;
            self.intervals[order[place].index()] = (start, start + sizes[place]);
        }
    }
}

/// An instruction, with its block.
pub type Point = (Id<Block>, Id<Instruction>);

/// For each place in the dominator tree, an ancestor to leap to, so that any other is a logarithmic climb away.
struct Tree {
    depths: Vec<u32>,
    leaps: Vec<u32>,
}

impl Tree {
    /// Two leaps of one length above the parent join into one.
    fn add(&mut self, place: usize, parent: u32) {
        let first = self.leaps[parent as usize];
        let second = self.leaps[first as usize];
        let [low, middle, high] = [parent, first, second].map(|place| self.depths[place as usize]);
        self.depths[place] = low + 1;
        self.leaps[place] = if low - middle == middle - high { second } else { parent };
    }
}

/// The part of the search tree that has been handled, with paths shortened as they are followed.
struct Forest {
    ancestors: Vec<u32>,
    best: Vec<u32>,
    path: Vec<u32>,
}

impl Forest {
    /// The least semidominator on the way up from `from`, among the places after `current`.
    fn least(&mut self, from: u32, current: u32) -> u32 {
        let mut node = from;
        while node > current && self.ancestors[node as usize] > current {
            self.path.push(node);
            node = self.ancestors[node as usize];
        }
        while let Some(node) = self.path.pop() {
            let ancestor = self.ancestors[node as usize] as usize;
            self.best[node as usize] = self.best[node as usize].min(self.best[ancestor]);
            self.ancestors[node as usize] = self.ancestors[ancestor];
        }
        self.best[from as usize]
    }
}
