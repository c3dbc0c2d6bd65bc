//! One section of code, as the lints read it. Places in it are offsets.

use std::collections::BTreeMap;

use addend_isa::Mode;
use addend_isa::lift::{self, Lifted, Processor};
use addend_linker_core::graph::{Block, Edge, Object, Symbol};
use addend_syntax::Loc;
use rustc_hash::FxHashMap;

use crate::assembly::tree;

pub(super) struct Section<'a> {
    pub object: &'a Object,
    pub block: &'a Block,
    pub bytes: &'a [u8],
    pub processor: Processor,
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

    pub fn lift(&self, offset: u32, context: lift::Context) -> Option<Lifted> {
        lift::lift(self.processor, self.bytes.get(offset as usize..)?, offset.into(), context).ok()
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
