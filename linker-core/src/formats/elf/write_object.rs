//! Writes a relocatable ELF file.
//!
//! Sections come in this order: groups, blocks, relocations, symbols. A reference to a local symbol is
//! written as its section plus an offset wherever a linker would lose nothing by that.

use std::borrow::Cow;

use addend_isa::Arch;
use addend_isa::reloc::{Operand, Reloc, arm};
use object::elf;

use super::records::{FileHeader, Home, Records, SectionHeader, SectionWriter, SymbolTable};
use super::{ARM_EABI_5, section_type};
use crate::formats::{Put, Strings, WriteError, row_of, store_addend};
use crate::graph::{
    Binding, Block, BlockFlags, BlockId, Content, Definition, Edge, Object, Symbol, SymbolFlags, SymbolKind,
};

pub(in crate::formats) fn write_object(object: &Object) -> Result<Vec<u8>, WriteError> {
    let records = Records(object.target.arch);
    let mut writer = Writer {
        object,
        records,
        symbols: vec![0; object.symbols.len()],
        section_symbols: vec![0; object.blocks.len()],
        sections: SectionWriter::new(records, 0),
    };
    let table = writer.make_symbols()?;
    let relocated = object.blocks.iter().filter(|block| !block.edges.is_empty()).count();
    let table_index = (1 + object.groups.len() + object.blocks.len() + relocated) as u32;
    let size: usize =
        object.blocks.iter().map(|block| block.bytes().len() + block.edges.len() * 24 + 256).sum();
    writer.sections.bytes.reserve(size + table.entries.len() + table.names.0.len() + 1024);
    writer.sections.bytes.resize(records.file_header_size() as usize, 0);

    writer.write_groups(table_index);
    let relocations =
        object.blocks.iter().map(|block| writer.write_block(block)).collect::<Result<Vec<_>, _>>()?;
    for (id, entries) in relocations.iter().enumerate().filter(|(_, entries)| !entries.is_empty()) {
        writer.write_relocations(BlockId(id as u32), entries, table_index);
    }
    let gnu = table.gnu || object.blocks.iter().any(|block| block.flags.contains(BlockFlags::RETAIN));
    for (name, header, bytes) in table.into_sections(table_index) {
        writer.sections.append(name, header, &bytes);
    }
    let flags = if object.target.arch == Arch::Arm { ARM_EABI_5 } else { 0 };
    let (header, mut bytes) =
        writer.sections.finish(FileHeader { kind: elf::ET_REL, gnu, flags, ..Default::default() });
    bytes[..header.len()].copy_from_slice(&header);
    Ok(bytes)
}

struct Writer<'a> {
    object: &'a Object,
    records: Records,
    /// Indices in the symbol table, by symbol and by block.
    symbols: Vec<u32>,
    section_symbols: Vec<u32>,
    sections: SectionWriter,
}

impl Writer<'_> {
    fn section_index(&self, block: BlockId) -> u32 {
        1 + self.object.groups.len() as u32 + block.0
    }

    /// The block and offset that stand in for an edge's symbol, where it need not be named.
    fn by_section(&self, edge: &Edge, row: &Reloc) -> Option<(BlockId, u64)> {
        let symbol = self.object.symbol(edge.symbol);
        let Definition::InBlock { block, offset } = symbol.definition else { return None };
        let flags = self.object.block(block).flags;
        let named = symbol.binding != Binding::Local
            || symbol.kind == SymbolKind::Indirect
            || symbol.flags.contains(SymbolFlags::THUMB)
            || matches!(row.formula.operand, Operand::Slot(_))
            || flags.contains(BlockFlags::TLS)
            // The sum could point into another of the pieces that a linker merges.
            || flags.contains(BlockFlags::MERGE) && edge.addend != 0
            // An Arm instruction has little room for an addend, and a branch needs its target's type.
            || self.object.target.arch == Arch::Arm && !matches!(edge.kind, arm::ABS32 | arm::PREL31);
        (!named || symbol.kind == SymbolKind::Section).then_some((block, offset))
    }

    fn make_symbols(&mut self) -> Result<SymbolTable, WriteError> {
        let object = self.object;
        let mut named = vec![false; object.symbols.len()];
        let mut used_sections = vec![false; object.blocks.len()];
        for edge in object.blocks.iter().flat_map(|block| &block.edges) {
            match self.by_section(edge, row_of(&object.target, edge)?) {
                Some((block, _)) => used_sections[block.0 as usize] = true,
                None => named[edge.symbol.0 as usize] = true,
            }
        }
        object.groups.iter().for_each(|group| named[group.signature.0 as usize] = true);

        let mut table = SymbolTable::new(self.records, Strings::default());
        let wanted = |id: usize, symbol: &Symbol| {
            named[id] || !symbol.flags.contains(SymbolFlags::TEMPORARY) && symbol.kind != SymbolKind::Section
        };
        self.add_symbols(&mut table, |_, symbol| symbol.kind == SymbolKind::File);
        let section_symbol = Symbol { kind: SymbolKind::Section, ..Symbol::default() };
        for (id, block) in object.blocks.iter().enumerate() {
            let index = self.section_index(BlockId(id as u32));
            if used_sections[id] {
                self.section_symbols[id] =
                    table.add(&section_symbol, Binding::Local, Home::Section(index), 0);
            }
            block.modes.iter().for_each(|&(offset, mode)| table.add_mapping(mode, index, offset.into()));
        }
        self.add_symbols(&mut table, |id, symbol| {
            symbol.binding == Binding::Local && symbol.kind != SymbolKind::File && wanted(id, symbol)
        });
        self.add_symbols(&mut table, |_, symbol| {
            symbol.binding != Binding::Local && symbol.kind != SymbolKind::File
        });
        Ok(table)
    }

    fn add_symbols(&mut self, table: &mut SymbolTable, wanted: impl Fn(usize, &Symbol) -> bool) {
        for (id, symbol) in self.object.symbols.iter().enumerate().filter(|(id, symbol)| wanted(*id, symbol))
        {
            let (home, value) = match symbol.definition {
                _ if symbol.kind == SymbolKind::File => (Home::Absolute, 0),
                Definition::Undefined => (Home::Undefined, 0),
                Definition::InBlock { block, offset } => (Home::Section(self.section_index(block)), offset),
                Definition::Absolute(value) => (Home::Absolute, value),
                Definition::Common { align } => (Home::Common, align),
            };
            self.symbols[id] = table.add(symbol, symbol.binding, home, value);
        }
    }

    fn write_groups(&mut self, table_index: u32) {
        let flag = |group: &crate::graph::Group| u32::from(group.selection.is_some()).to_le_bytes().to_vec();
        let mut members: Vec<Vec<u8>> = self.object.groups.iter().map(flag).collect();
        let mut next_relocations = self.section_index(BlockId(self.object.blocks.len() as u32));
        for (id, block) in self.object.blocks.iter().enumerate() {
            let relocations = (!block.edges.is_empty()).then_some(next_relocations);
            next_relocations += u32::from(relocations.is_some());
            if let Some(group) = block.group {
                let indices = [self.section_index(BlockId(id as u32))].into_iter().chain(relocations);
                indices.for_each(|index| members[group.0 as usize].put32(index));
            }
        }
        for (group, members) in self.object.groups.iter().zip(members) {
            let (kind, info) = (elf::SHT_GROUP.0, self.symbols[group.signature.0 as usize]);
            let header = SectionHeader {
                kind,
                link: table_index,
                info,
                align: 4,
                entry_size: 4,
                ..Default::default()
            };
            self.sections.append(".group", header, &members);
        }
    }

    /// Writes a block's section and returns its relocation records.
    fn write_block(&mut self, block: &Block) -> Result<Vec<u8>, WriteError> {
        let mut bytes = Cow::Borrowed(block.bytes());
        let mut entries = Vec::with_capacity(block.edges.len() * self.records.relocation_size() as usize);
        for edge in &block.edges {
            let row = row_of(&self.object.target, edge)?;
            if edge.kind.0 > 0xffff {
                return Err(WriteError {
                    message: format!("ELF has no relocation for a {}", row.summary),
                    loc: edge.loc,
                });
            }
            let (symbol, addend) = match self.by_section(edge, row) {
                Some((block, offset)) => {
                    (self.section_symbols[block.0 as usize], edge.addend.wrapping_add(offset as i64))
                }
                None => (self.symbols[edge.symbol.0 as usize], edge.addend),
            };
            if !self.records.has_addends() {
                store_addend(bytes.to_mut(), edge, row, addend)?;
            }
            self.records.relocation(&mut entries, edge.offset.into(), edge.kind, symbol, addend);
        }
        let link_order = if block.linked_to.is_some() { elf::SHF_LINK_ORDER.0 } else { 0 };
        let header = SectionHeader {
            kind: section_type(block.kind, matches!(block.content, Content::Zero(_))),
            flags: block.flags.bits() & 0xffff_ffff | link_order | group_flag(block),
            link: block.linked_to.map_or(0, |other| self.section_index(other)),
            align: block.align.max(1),
            entry_size: block.entry_size,
            ..SectionHeader::default()
        };
        match block.content {
            Content::Bytes(_) => self.sections.append(&block.name, header, &bytes),
            Content::Zero(size) => {
                self.sections
                    .describe(&block.name, SectionHeader { offset: self.sections.offset(), size, ..header });
            }
        }
        Ok(entries)
    }

    fn write_relocations(&mut self, id: BlockId, entries: &[u8], table_index: u32) {
        let block = self.object.block(id);
        let (kind, prefix) = self.records.relocation_section();
        let header = SectionHeader {
            kind,
            flags: elf::SHF_INFO_LINK.0 | group_flag(block),
            link: table_index,
            info: self.section_index(id),
            align: self.records.word_size(),
            entry_size: self.records.relocation_size(),
            ..SectionHeader::default()
        };
        self.sections.append(&format!("{prefix}{}", block.name), header, entries);
    }
}

fn group_flag(block: &Block) -> u64 {
    if block.group.is_some() { elf::SHF_GROUP.0 } else { 0 }
}
