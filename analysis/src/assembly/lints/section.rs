//! One section of code, as the lints read it. Places in it are offsets.

use std::collections::BTreeMap;

use addend_isa::Mode;
use addend_isa::lift::{self, Lifted, Processor};
use addend_isa::uop::{IntOp, Op, Value, VectorOp};
use addend_linker_core::graph::{Block, Edge, Object, Symbol};
use addend_syntax::Loc;
use rustc_hash::FxHashMap;

use super::standard::Standard;
use super::words;
use crate::assembly::tree;

pub(super) struct Section<'a> {
    pub object: &'a Object,
    pub block: &'a Block,
    pub bytes: &'a [u8],
    pub standard: &'a Standard,
    pub functions: BTreeMap<u32, &'a Symbol>,
    pub edges: FxHashMap<u32, &'a Edge>,
}

impl Section<'_> {
    /// The symbol that the instruction at `offset` leaves to the linker.
    pub fn symbol_at(&self, offset: u32) -> Option<&Symbol> {
        self.edges.get(&offset).map(|edge| self.object.symbol(edge.symbol))
    }

    pub fn mode(&self, offset: u32) -> Option<Mode> {
        let modes = &self.block.modes;
        modes[..modes.partition_point(|(start, _)| *start <= offset)]
            .last()?
            .1
            .filter(|_| (offset as usize) < self.bytes.len())
    }

    pub fn loc(&self, offset: u32) -> Loc {
        let statements = &self.block.statements;
        statements[..statements.partition_point(|it| it.offset <= offset)]
            .last()
            .map_or(self.block.loc, |it| it.loc)
    }

    /// The instruction at `offset`, as operations that read no more than matters to their results.
    pub fn lift(&self, offset: u32, context: lift::Context) -> Option<Lifted> {
        let processor = self.standard.processor;
        let mut lifted =
            lift::lift(processor, self.bytes.get(offset as usize..)?, offset.into(), context).ok()?;
        lifted.ops.iter_mut().for_each(drop_cancelling_operands);
        if processor != Processor::AArch64 {
            lifted.ops = words::split(&lifted.ops);
        }
        Some(lifted)
    }

    /// Whether the bytes at `offset` cannot be instructions. Some are written as numbers, for old assemblers.
    pub fn is_surely_data(&self, offset: u32, mode: Mode) -> bool {
        let span = self.object.sources.spelling(self.loc(offset));
        let text = self
            .object
            .sources
            .files()
            .find(|file| file.id == span.file)
            .and_then(|file| file.text.get(span.range()));
        let directive = tree::split_statement(text.unwrap_or_default()).0.to_ascii_lowercase();
        let is_number = [".byte", ".short", ".hword", ".2byte", ".word", ".long", ".4byte", ".int"]
            .iter()
            .any(|it| it.as_bytes() == directive);
        let is_padding = directive.ends_with(b"align");
        !is_padding
            && (!is_number
                || mode.isa().decode(&self.bytes[offset as usize..], &Default::default()).is_none())
    }
}

/// `eor` of a register with itself clears it, whatever it held.
fn drop_cancelling_operands(op: &mut Op) {
    let cancels = |op: &IntOp| matches!(op, IntOp::Xor | IntOp::Sub | IntOp::AndNot | IntOp::Equal);
    match op {
        Op::Int { op, a, b, .. } if a == b && cancels(op) => (*a, *b) = (Value::ZERO, Value::ZERO),
        Op::Vector { op: VectorOp::Int { op, .. }, args, .. } if args[0] == args[1] && cancels(op) => {
            *args = [[Value::ZERO; 2]; 3]
        }
        _ => {}
    }
}
