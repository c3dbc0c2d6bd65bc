//! A function laid out for the emulator, which runs IR without compiling it.
//!
//! Each step of the function gets a *cell*: four bytes with an address and no code in them. So function
//! pointers, return addresses, breakpoints and source lines work as they do for machine code. After the cells
//! come a header that says which function this is, the addresses that it needs from the linker, and the jump
//! tables of its `switch`es.

use std::hash::BuildHasher;

use addend_isa::reloc::{aarch64, arm};
use addend_isa::{Arch, Mode};
use addend_linker_core::graph::{self, BlockId, Content, Definition, Edge, SymbolFlags, SymbolKind};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::assembly::{exit_name, statement_name};
use super::{Builder, loc};
use crate::model::*;

/// With fewer cases than this, comparing with each is as quick as a table.
const FEWEST_CASES: usize = 5;

/// The longest `byval` argument that is copied in its call's own cell.
const SHORT_COPY: u64 = 256;

/// What happens at one address of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// Makes the frame and takes the arguments.
    Entry,
    /// Copies a long `byval` argument, by its position, to the stack, just before its call.
    Copy(Id<Instruction>, u32),
    Instruction(Id<Instruction>),
    /// Where a call returns to.
    Result(Id<Instruction>),
    /// Gives the `phi`s of a block their values on the way from a terminator that has a choice.
    Edge(Id<Instruction>, Id<Block>),
}

impl Cell {
    /// The instruction that this is a step of.
    pub fn instruction(self) -> Option<Id<Instruction>> {
        match self {
            Cell::Entry => None,
            Cell::Copy(id, _) | Cell::Instruction(id) | Cell::Result(id) | Cell::Edge(id, _) => Some(id),
        }
    }
}

/// Something whose address only the linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linked {
    /// For a thread-local variable, the address is an offset from the thread pointer.
    Global(Id<Global>),
    /// The machine code of this call's inline assembly.
    Assembly(Id<Instruction>),
}

/// For each value from `first` on, the offset in the function to go to, as 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct JumpTable {
    pub offset: u64,
    pub first: u64,
    pub len: u64,
}

/// Where everything is in a function's block. All offsets count from its start.
#[derive(Debug, Default)]
pub struct Cells {
    pub cells: Vec<Cell>,
    pub tables: FxHashMap<Id<Instruction>, JumpTable>,
    linked: Vec<Linked>,
    blocks: Vec<u64>,
    edges: FxHashMap<(Id<Instruction>, Id<Block>), u64>,
    table_entries: Vec<u32>,
}

/// What follows the cells of a function.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// [`Module::identity`].
    pub module: u64,
    pub function: Id<Global>,
    /// How many bytes of cells come before it.
    pub offset: u32,
}

impl Header {
    pub const MAGIC: &[u8; 8] = b"\0\0addend";
    const SIZE: u64 = 24;

    pub fn read(bytes: &[u8]) -> Option<Header> {
        let (module, rest) = bytes.strip_prefix(Header::MAGIC)?.split_first_chunk()?;
        let (function, rest) = rest.split_first_chunk()?;
        let function = Id::new(u32::from_le_bytes(*function) as usize);
        let offset = u32::from_le_bytes(*rest.first_chunk()?);
        Some(Header { module: u64::from_le_bytes(*module), function, offset })
    }

    fn write(self, bytes: &mut Vec<u8>) {
        bytes.extend(Header::MAGIC);
        bytes.extend(self.module.to_le_bytes());
        bytes.extend([self.function.index() as u32, self.offset].map(u32::to_le_bytes).as_flattened());
    }
}

impl Module {
    /// Tells this module from the others of a program.
    pub fn identity(&self) -> u64 {
        FxBuildHasher.hash_one((self.file.id.path(), self.range.start))
    }
}

impl<'a> View<'a> {
    /// Whether an instruction calls a function or inline assembly, and so goes to machine code and back.
    pub fn leaves_function(self, it: &Instruction) -> bool {
        matches!(it.detail, Detail::Call(_)) && self.intrinsic(it).is_none()
    }

    /// The positions of a call's arguments that each get a [`Cell::Copy`].
    pub fn long_copies(self, it: &Instruction) -> impl Iterator<Item = u32> + use<'a> {
        let attributes = if self.leaves_function(it) { self.call_attributes(it) } else { Vec::new() };
        attributes.into_iter().filter_map(move |attribute| match (attribute.slot, &attribute.value) {
            (Slot::Parameter(index), AttributeValue::Type(ty)) if attribute.is("byval") => {
                (self.module.layout.size(*ty) > SHORT_COPY).then_some(index)
            }
            _ => None,
        })
    }

    /// Each value that a `switch` or an `indirectbr` tests for, with the block that it leads to. An address
    /// counts as its block's number.
    pub fn cases(self, it: &Instruction) -> Option<Vec<(u64, Id<Block>)>> {
        let body = self.body()?;
        let operands = body.operands(it);
        match it.opcode {
            Opcode::Switch => {
                let cases = operands.get(2..)?.as_chunks().0.iter();
                cases.map(|[value, label]| body.pool.unsigned(value).zip(body.target(label))).collect()
            }
            Opcode::IndirectBr => {
                let blocks = operands.iter().filter_map(|label| body.target(label));
                Some(blocks.map(|block| (block.index() as u64, block)).collect())
            }
            _ => None,
        }
    }
}

impl Cells {
    pub const SIZE: u64 = 4;

    pub fn of(view: View<'_>) -> Cells {
        let Some(body) = view.body() else { return Cells::default() };
        let mut this = Cells { cells: vec![Cell::Entry], ..Cells::default() };
        for block in body.block_ids() {
            this.blocks.push(this.end());
            for id in body[block].instructions.ids() {
                this.add_instruction(view, body, block, id);
            }
        }
        let mut seen = FxHashSet::default();
        for operand in view.emitted_operands() {
            if let Value::Global(id) = operand.value
                && !view.module[id].is_intrinsic()
                && seen.insert(id)
            {
                this.linked.push(Linked::Global(id));
            }
        }
        for block in &body.blocks {
            if let Some(last) = block.instructions.ids().next_back() {
                this.add_table(view, body, last);
            }
        }
        this
    }

    fn add_instruction(&mut self, view: View<'_>, body: &Body, block: Id<Block>, id: Id<Instruction>) {
        let it = &body[id];
        self.cells.extend(view.long_copies(it).map(|index| Cell::Copy(id, index)));
        self.cells.push(Cell::Instruction(id));
        if view.leaves_function(it) {
            self.cells.push(Cell::Result(id));
            self.linked.extend(view.inline_assembly(it).map(|_| Linked::Assembly(id)));
        }
        if !it.opcode.is_terminator() || it.opcode == Opcode::Invoke || it.operands.len() == 1 {
            return;
        }
        for (target, _) in body.successors(block) {
            let has_phis = body[body[target].instructions].first().is_some_and(|it| it.opcode == Opcode::Phi);
            // The outputs of a `callbr` have to be taken on each of its edges.
            if (has_phis || it.opcode == Opcode::CallBr) && !self.edges.contains_key(&(id, target)) {
                self.edges.insert((id, target), self.end());
                self.cells.push(Cell::Edge(id, target));
            }
        }
    }

    fn add_table(&mut self, view: View<'_>, body: &Body, id: Id<Instruction>) -> Option<()> {
        let cases = view.cases(&body[id]).filter(|cases| cases.len() >= FEWEST_CASES)?;
        let values = || cases.iter().map(|(value, _)| *value);
        let (first, last) = (values().min()?, values().max()?);
        if last - first > 32 * cases.len() as u64 {
            return None;
        }
        // An `indirectbr` has no default, and zero stands for that.
        let default = body.target(&body.operands(&body[id])[1]).filter(|_| body[id].opcode == Opcode::Switch);
        let mut entries = vec![default.map_or(0, |block| self.edge(id, block)); (last - first) as usize + 1];
        for (value, block) in &cases {
            entries[(value - first) as usize] = self.edge(id, *block);
        }
        self.tables.insert(id, JumpTable { offset: self.size(), first, len: entries.len() as u64 });
        self.table_entries.extend(entries.into_iter().map(|entry| entry as u32));
        Some(())
    }

    /// The offset after the last cell.
    pub fn end(&self) -> u64 {
        self.cells.len() as u64 * Cells::SIZE
    }

    pub fn block(&self, block: Id<Block>) -> u64 {
        self.blocks[block.index()]
    }

    /// Where a terminator that has a choice goes for a block.
    pub fn edge(&self, terminator: Id<Instruction>, block: Id<Block>) -> u64 {
        self.edges.get(&(terminator, block)).copied().unwrap_or_else(|| self.block(block))
    }

    /// The size of the function's whole block.
    pub(super) fn size(&self) -> u64 {
        self.linked_offset(self.linked.len()) + 4 * self.table_entries.len() as u64
    }

    fn linked_offset(&self, index: usize) -> u64 {
        self.end() + Header::SIZE + 8 * index as u64
    }

    /// Reads what the linker filled in, given the function's bytes and their address.
    pub fn addresses(&self, module: &Module, arch: Arch, bytes: &[u8], start: u64) -> FxHashMap<Linked, u64> {
        let read = |(index, linked): (usize, &Linked)| {
            let offset = self.linked_offset(index);
            let field = u64::from_le_bytes(*bytes.get(offset as usize..)?.first_chunk()?);
            let is_tls = matches!(*linked, Linked::Global(id) if module[id].thread_local.is_some());
            let address = match (arch, is_tls) {
                // The distance that a linker gives a weak symbol that nothing defines.
                (_, false) if field == 0 => 0,
                (Arch::AArch64, true) => (field >> 5 & 0xffff) << 16 | field >> 37 & 0xffff,
                (Arch::AArch64, false) => field.wrapping_add(start + offset),
                (_, true) => field,
                (_, false) => field.wrapping_add(start + offset) & 0xffff_ffff,
            };
            Some((*linked, address))
        };
        self.linked.iter().enumerate().filter_map(read).collect()
    }
}

impl Builder<'_> {
    /// The block of a function that is to be run. It becomes the next block of the object.
    pub(super) fn cells(&mut self, view: View<'_>, function: Id<Global>, mode: Mode) -> graph::Block {
        let (cells, module) = (Cells::of(view), self.module);
        let mut block = graph::Block::default();
        let Some(body) = view.body() else { return block };
        let filler = super::undefined_instruction(mode).iter().cycle();
        let mut bytes: Vec<u8> = filler.take(cells.end() as usize).copied().collect();
        Header { module: module.identity(), function, offset: cells.end() as u32 }.write(&mut bytes);
        bytes.resize(cells.linked_offset(cells.linked.len()) as usize, 0);
        bytes.extend(cells.table_entries.iter().flat_map(|entry| entry.to_le_bytes()));
        block.content = Content::Bytes(bytes.into());
        block.modes = vec![(0, Some(mode)), (cells.end() as u32, None)];

        for (offset, cell) in (0..).step_by(Cells::SIZE as usize).zip(&cells.cells) {
            match *cell {
                // The entry counts as part of the first instruction, so that a step into a call lands there.
                Cell::Copy(id, _) | Cell::Instruction(id) if id.index() == block.statements.len() => {
                    let offset = if id.index() == 0 { 0 } else { offset as u32 };
                    block.statements.push(graph::Statement { offset, loc: loc(view.span(body[id].at)) });
                }
                Cell::Result(id) if view.inline_assembly(&body[id]).is_some() => {
                    let labels = body.labels(&body[id]).filter_map(|label| body.target(label));
                    let exits = [offset].into_iter().chain(labels.skip(1).map(|label| cells.edge(id, label)));
                    for (index, offset) in exits.enumerate() {
                        self.define_exit(&exit_name(view, &body[id], index), offset, mode);
                    }
                }
                _ => {}
            }
        }
        let mut first_uses = FxHashMap::default();
        for operand in view.emitted_operands() {
            first_uses.entry(operand.value).or_insert(operand.at);
        }
        for (index, linked) in cells.linked.iter().enumerate() {
            let (symbol, span, is_tls) = match *linked {
                Linked::Global(id) => {
                    let span = view.span(first_uses[&Value::Global(id)]);
                    (self.symbol(id, span), span, module[id].thread_local.is_some())
                }
                Linked::Assembly(id) => match self.by_name.get(&statement_name(view, &body[id])) {
                    Some(symbol) => (*symbol, view.span(body[id].at), false),
                    None => continue,
                },
            };
            // AArch64 has no relocation for a thread offset in data, so it goes into two `movz` fields.
            let kinds: &[_] = match (self.object.target.arch, is_tls) {
                (Arch::AArch64, true) => &[aarch64::TLSLE_MOVW_TPREL_G1_NC, aarch64::TLSLE_MOVW_TPREL_G0_NC],
                (Arch::AArch64, false) => &[aarch64::PREL64],
                (_, true) => &[arm::TLS_LE32],
                (_, false) => &[arm::REL32],
            };
            for (offset, &kind) in (cells.linked_offset(index) as u32..).step_by(4).zip(kinds) {
                block.edges.push(Edge { offset, kind, symbol, addend: 0, loc: loc(span) });
            }
        }
        block
    }

    /// Defines the name that inline assembly branches to when it is done, if the assembler used it.
    fn define_exit(&mut self, name: &str, offset: u64, mode: Mode) {
        let Some(id) = self.by_name.get(name) else { return };
        let block = BlockId(self.object.blocks.len() as u32);
        let symbol = &mut self.object.symbols[id.0 as usize];
        (symbol.definition, symbol.kind) = (Definition::InBlock { block, offset }, SymbolKind::Untyped);
        (symbol.binding, symbol.flags) = (graph::Binding::Local, SymbolFlags::TEMPORARY);
        symbol.flags.set(SymbolFlags::THUMB, mode == Mode::T32);
    }
}
