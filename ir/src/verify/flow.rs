//! Definitions dominate their uses, and each `phi` agrees with the edges into its block.

use rustc_hash::FxHashMap;

use super::Verifier;
use crate::flow::{Flow, Point};
use crate::model::*;

impl Verifier<'_> {
    /// Gives the function's edges, unless earlier errors leave them in doubt.
    pub(super) fn flow(&mut self) -> Option<Flow> {
        let body = self.body;
        let is_sound = |block| {
            let is_edge = |operand: &Operand| operand.ty != Type::LABEL || body.target(operand).is_some();
            body.terminator(block).is_some_and(|last| {
                last.detail != Detail::Unreadable && body.operands(last).iter().all(is_edge)
            })
        };
        if !body.block_ids().all(is_sound) {
            self.labels_are_blocks();
            return None;
        }
        let flow = Flow::new(body);
        let mut homes = Vec::with_capacity(body.instructions.len());
        body.block_ids().for_each(|block| homes.resize(body[block].instructions.range().end, block));
        for block in body.block_ids() {
            let mut past_phis = false;
            for id in body[block].instructions.ids() {
                let it = &body[id];
                if it.opcode == Opcode::Phi && it.detail != Detail::Unreadable {
                    check!(
                        self,
                        !past_phis,
                        PHI,
                        it.at,
                        "a `phi` must come before the other instructions of its block"
                    );
                    self.phi(&flow, &homes, (block, id));
                    continue;
                }
                past_phis |= it.detail != Detail::Unreadable;
                for operand in body.operands(it) {
                    self.dominated(&flow, &homes, operand, block, Some(id));
                }
            }
        }
        if body.block_ids().next().is_some_and(|entry| !flow.predecessors(entry).is_empty()) {
            let edges = body.block_ids().flat_map(|from| body.successors(from));
            for (_, label) in edges.filter(|(target, _)| target.index() == 0) {
                check!(self, false, CONTROL_FLOW, label.at, "nothing can branch to the entry block");
            }
        }
        Some(flow)
    }

    /// A label that is a name has been checked with the other names. This finds those that are constants.
    fn labels_are_blocks(&mut self) {
        for label in self.pool.operands.iter().filter(|operand| operand.ty == Type::LABEL) {
            let is_reported = !matches!(label.value, Value::Constant(_));
            check!(self, is_reported, TYPE, label.at, "a label must be a block of this function");
        }
    }

    #[inline]
    fn dominated(
        &mut self,
        flow: &Flow,
        homes: &[Id<Block>],
        operand: &Operand,
        block: Id<Block>,
        user: Option<Id<Instruction>>,
    ) {
        let Some(local @ &Local { kind: LocalKind::Result(id), .. }) = self.body.local(operand) else {
            return;
        };
        let home = homes[id.index()];
        if flow.reaches(self.body, (home, id), block, user) {
            return;
        }
        let (name, place) = (&local.name, &self.body[self.body[block].label].name);
        match user {
            _ if user == Some(id) => {
                check!(self, false, DOMINANCE, operand.at, "only a `phi` can use its own result")
            }
            Some(_) if home == block => {
                check!(self, false, DOMINANCE, operand.at, "`%{name}` is used before it is defined")
            }
            Some(_) => check!(
                self,
                false,
                DOMINANCE,
                operand.at,
                "`%{name}` is not defined on every path to `%{place}`"
            ),
            None => check!(
                self,
                false,
                DOMINANCE,
                operand.at,
                "`%{name}` is not defined on every path to the end of `%{place}`"
            ),
        }
        self.see(local.at, "defined here");
    }

    fn phi(&mut self, flow: &Flow, homes: &[Id<Block>], (block, id): Point) {
        let (body, it) = (self.body, &self.body[id]);
        let mut entries = smallvec::SmallVec::<[(Id<Block>, &Operand, &Operand); 8]>::new();
        for [value, label] in body.operands(it).as_chunks().0 {
            let Some(from) = body.target(label) else { return };
            entries.push((from, value, label));
            // The result of an `invoke` exists on its normal edge, though not at the end of its block.
            let is_own_edge = |last: &Instruction| {
                last.opcode == Opcode::Invoke
                    && last.result.map(Value::Local) == Some(value.value)
                    && body.successors(from).next().is_some_and(|(normal, _)| normal == block)
            };
            if !body.terminator(from).is_some_and(is_own_edge) {
                self.dominated(flow, homes, value, from, None);
            }
        }
        entries.sort_by_key(|(from, ..)| from.index());
        for pair in entries.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let agree = self.same_value(pair[0].1, pair[1].1);
            check!(self, agree, PHI, pair[1].1.at, "two entries for one block must have the same value");
        }
        if !entries.iter().map(|(from, ..)| from).eq(flow.predecessors(block)) {
            self.mismatched_entries(it, &entries, flow.predecessors(block));
        }
    }

    fn mismatched_entries(
        &mut self,
        it: &Instruction,
        entries: &[(Id<Block>, &Operand, &Operand)],
        predecessors: &[Id<Block>],
    ) {
        let body = self.body;
        // Both lists are sorted, so a `phi` with few entries costs little, however many edges its block has.
        let edges = |from: Id<Block>| {
            predecessors.partition_point(|other| other.index() < from.index())
                ..predecessors.partition_point(|other| other.index() <= from.index())
        };
        let mut edges_left: FxHashMap<Id<Block>, usize> = FxHashMap::default();
        for (from, _, label) in entries {
            let name = &body[body[*from].label].name;
            match edges_left.entry(*from).or_insert_with(|| edges(*from).len()) {
                _ if edges(*from).is_empty() => {
                    check!(self, false, PHI, label.at, "`%{name}` does not branch to this block")
                }
                0 => check!(
                    self,
                    false,
                    PHI,
                    label.at,
                    "`%{name}` has more entries than it has edges to this block"
                ),
                left => *left -= 1,
            }
        }
        let sources = std::iter::successors(predecessors.first(), |from| predecessors.get(edges(**from).end));
        let missing = sources.filter(|from| edges_left.get(from) != Some(&0));
        let missing: Vec<String> =
            missing.take(8).map(|from| format!("`%{}`", body[body[*from].label].name)).collect();
        check!(
            self,
            missing.is_empty(),
            PHI,
            it.at,
            "this `phi` needs an entry for each edge from {}",
            missing.join(", ")
        );
    }

    /// Whether two operands can be the same value. Only scalars that fold are told apart.
    fn same_value(&self, first: &Operand, second: &Operand) -> bool {
        let is_local = |operand: &Operand| matches!(operand.value, Value::Local(_));
        match (self.pool.folded(first).only(), self.pool.folded(second).only()) {
            _ if first.value == second.value || [first.value, second.value].contains(&Value::Error) => true,
            _ if is_local(first) || is_local(second) => false,
            (Plain::Unknown, _) | (_, Plain::Unknown) => true,
            (Plain::Address(first), Plain::Address(second)) => {
                first.value == second.value || self.pool.constant(first).is_some()
            }
            (first, second) => first == second,
        }
    }
}
