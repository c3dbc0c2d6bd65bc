//! What lies between the braces of a `define`.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::pool::holds;
use super::{
    Bundle, Cache, Call, Detail, Extent, Field, Id, Instruction, List, Name, Operand, Pool, Type, Value,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// The parameters come first, in order.
    pub locals: Vec<Local>,
    /// In the order of the text, so the entry block comes first.
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    pub records: Vec<DebugRecord>,
    pub pool: Pool,
    /// The blocks by name, made when a `blockaddress` first asks.
    pub(crate) labels: Cache<OnceLock<FxHashMap<Name, Id<Block>>>>,
    /// The braces or the quotes do not balance, so the end of the body is a guess.
    pub(crate) is_unclosed: bool,
}

holds!(Body { locals: Local, blocks: Block, instructions: Instruction });

/// A value that one function names.
#[derive(Clone, Debug, PartialEq)]
pub struct Local {
    pub name: Name,
    pub kind: LocalKind,
    pub ty: Type,
    /// The name where it is defined, without a label's colon. Empty where a number goes unwritten.
    pub at: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalKind {
    Parameter,
    Result(Id<Instruction>),
    Block(Id<Block>),
    /// Used, but never defined.
    Undefined,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub label: Id<Local>,
    pub instructions: List<Instruction>,
}

keywords! {
    RecordKind {
        /// From here on, a source variable has this value.
        Value = "#dbg_value",
        /// A source variable lives at this address.
        Declare = "#dbg_declare",
        /// A source variable has this value throughout.
        DeclareValue = "#dbg_declare_value",
        /// A source variable is assigned here, by the store that has the same `!DIAssignID`.
        Assign = "#dbg_assign",
        /// A source label is here.
        Label = "#dbg_label",
    }
}

/// `#dbg_value(...)` or the like: a note for debuggers that sits before an instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct DebugRecord {
    pub kind: RecordKind,
    pub before: Id<Instruction>,
    pub arguments: List<Field>,
    pub at: Extent,
}

impl Body {
    pub fn operands(&self, instruction: &Instruction) -> &[Operand] {
        &self.pool[instruction.operands]
    }

    /// A call's details, its callee and its arguments.
    pub fn call(&self, instruction: &Instruction) -> Option<(&Call, &Operand, &[Operand])> {
        let Detail::Call(id) = instruction.detail else { return None };
        let (call, operands) = (&self.pool[id], self.operands(instruction));
        Some((call, &operands[0], &operands[1..=call.arguments as usize]))
    }

    /// Each bundle of a call, with its operands.
    pub fn bundles(&self, it: &Instruction) -> impl Iterator<Item = (&Bundle, &[Operand])> + use<'_> {
        let (bundles, mut rest) = match self.call(it) {
            Some((call, _, arguments)) => {
                (&self.pool[call.bundles], &self.operands(it)[arguments.len() + 1..])
            }
            None => Default::default(),
        };
        bundles
            .iter()
            .map(move |bundle| (bundle, rest.split_off(..bundle.operands as usize).unwrap_or_default()))
    }

    /// The operands of a call's bundle.
    pub fn bundle(&self, it: &Instruction, tag: &str) -> Option<&[Operand]> {
        Some(self.bundles(it).find(|(bundle, _)| bundle.tag == tag)?.1)
    }

    /// The block that an operand names.
    pub fn target(&self, operand: &Operand) -> Option<Id<Block>> {
        match self.local(operand)?.kind {
            LocalKind::Block(block) => Some(block),
            _ => None,
        }
    }

    /// The instruction whose result an operand names.
    pub fn producer(&self, operand: &Operand) -> Option<&Instruction> {
        match self.local(operand)?.kind {
            LocalKind::Result(id) => Some(&self[id]),
            _ => None,
        }
    }

    pub fn local(&self, operand: &Operand) -> Option<&Local> {
        match operand.value {
            Value::Local(id) => Some(&self[id]),
            _ => None,
        }
    }

    pub fn find(&self, name: &Name) -> Option<Id<Local>> {
        self.locals
            .iter()
            .position(|local| local.name == *name && local.kind != LocalKind::Undefined)
            .map(Id::new)
    }

    pub fn block_named(&self, name: &Name) -> Option<Id<Block>> {
        let named = |block: Id<Block>| (self[self[block].label].name.clone(), block);
        self.labels.0.get_or_init(|| self.block_ids().rev().map(named).collect()).get(name).copied()
    }

    pub fn block_of(&self, instruction: Id<Instruction>) -> Id<Block> {
        Id::new(self.blocks.partition_point(|block| block.instructions.range().end <= instruction.index()))
    }

    pub fn terminator(&self, block: Id<Block>) -> Option<&Instruction> {
        self[self[block].instructions].last().filter(|last| last.opcode.is_terminator())
    }

    /// The labels that an instruction can go to, which leaves out any that a call only passes.
    pub fn labels(&self, it: &Instruction) -> impl Iterator<Item = &Operand> + use<'_> {
        let passed =
            |call: &Call| call.arguments + self.pool[call.bundles].iter().map(|it| it.operands).sum::<u32>();
        let skipped = self.call(it).map_or(0, |(call, ..)| 1 + passed(call) as usize);
        self.operands(it)[skipped..].iter().filter(|operand| operand.ty == Type::LABEL)
    }

    /// Where a block can go next, once for each edge, with the label that says so.
    pub fn successors(&self, block: Id<Block>) -> impl Iterator<Item = (Id<Block>, &Operand)> {
        let labels = self.terminator(block).into_iter().flat_map(|last| self.labels(last));
        labels.filter_map(|operand| Some((self.target(operand)?, operand)))
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Id<Block>> + use<> {
        List::new(0..self.blocks.len()).ids()
    }

    /// The instruction whose text holds `at`.
    pub fn instruction_at(&self, at: Extent) -> Option<Id<Instruction>> {
        let index = self.instructions.partition_point(|instruction| instruction.at.end < at.end);
        self.instructions.get(index)?.at.contains(at).then(|| Id::new(index))
    }
}
