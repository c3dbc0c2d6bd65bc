//! Reads a relocatable ELF file. Blocks share the file's bytes.

use addend_isa::{Arch, RelocKind};
use addend_syntax::{FileId, Loc, SourceMap};
use bytes::Bytes;
use object::read::elf::{CompressionHeader, Crel, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, elf};

use super::{Header, Header32, Header64, block_kind, mapped_mode, read_symbol};
use crate::formats::{ReadError, text};
use crate::graph::{
    Block, BlockFlags, BlockId, Content, Definition, Edge, Group, GroupId, MAX_ALIGN, Object, Selection,
    SymbolId, SymbolKind,
};

/// The types of LLVM's own sections, such as the address-significance table, which hold symbol indices.
const LLVM_TABLES: [u32; 2] = [0x6fff_4c03, 0x6fff_4c09];

pub(crate) fn read_object(name: String, file: FileId, data: &Bytes, arch: Arch) -> Result<Object, ReadError> {
    let object = Object::new(name, super::usual_target(arch), SourceMap::without_text(file));
    match arch.pointer_size() {
        8 => read::<Header64>(object, data),
        _ => read::<Header32>(object, data),
    }
}

fn read<H: Header>(object: Object, data: &Bytes) -> Result<Object, ReadError> {
    let sections = H::parse(&data[..])?.sections(LE, &data[..])?;
    let table = sections.symbols(LE, &data[..], elf::SHT_SYMTAB)?;
    let mut reader = Reader::<H> { object, data, sections, table, blocks: Vec::new(), symbols: Vec::new() };
    reader.read_blocks()?;
    reader.read_symbols()?;
    for (index, section) in reader.sections.enumerate() {
        reader.read_links(index.0, section)?;
    }
    Ok(reader.object)
}

struct Reader<'a, H: Header> {
    object: Object,
    data: &'a Bytes,
    sections: SectionTable<'a, H>,
    table: SymbolTable<'a, H>,
    /// What became of each of the file's sections and symbols.
    blocks: Vec<Option<BlockId>>,
    symbols: Vec<SymbolId>,
}

impl<'a, H: Header> Reader<'a, H> {
    fn read_blocks(&mut self) -> Result<(), ReadError> {
        self.blocks.reserve_exact(self.sections.len());
        self.object.blocks.reserve_exact(self.sections.iter().filter(|section| is_block(*section)).count());
        for section in self.sections.iter() {
            self.blocks.push(is_block(section).then_some(BlockId(self.object.blocks.len() as u32)));
            if is_block(section) {
                let block = self.read_block(section)?;
                self.object.blocks.push(block);
            }
        }
        Ok(())
    }

    fn read_block(&self, section: &H::SectionHeader) -> Result<Block, ReadError> {
        let name = text(self.sections.section_name(LE, section)?);
        let data: &[u8] = self.data;
        let mut align: u64 = section.sh_addralign(LE).into();
        let content = if section.sh_type(LE) == elf::SHT_NOBITS {
            Content::Zero(section.sh_size(LE).into())
        } else if let Some((header, offset, size)) = section.compression(LE, data)? {
            if header.ch_type(LE) != elf::ELFCOMPRESS_ZLIB {
                return Err(ReadError(format!("`{name}` is compressed with something other than zlib")));
            }
            align = header.ch_addralign(LE).into();
            let packed =
                data.get(offset as usize..).and_then(|rest| rest.get(..size as usize)).unwrap_or_default();
            let limit = header.ch_size(LE).into() as usize;
            let bytes = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, limit);
            Content::Bytes(bytes.map_err(ReadError::corrupt)?.into())
        } else {
            Content::Bytes(self.data.slice_ref(section.data(LE, data)?))
        };
        if !align.max(1).is_power_of_two() || align > MAX_ALIGN {
            return Err(ReadError::corrupt(format!("`{name}` has the alignment {align}")));
        }
        Ok(Block {
            name,
            kind: block_kind(section.sh_type(LE)),
            flags: BlockFlags::from_bits_truncate(section.sh_flags(LE).0 & 0xffff_ffff),
            align,
            entry_size: section.sh_entsize(LE).into(),
            content,
            ..Block::default()
        })
    }

    fn block(&self, index: usize) -> Option<BlockId> {
        self.blocks.get(index).copied().flatten()
    }

    fn read_symbols(&mut self) -> Result<(), ReadError> {
        self.symbols.reserve_exact(self.table.len());
        self.object.symbols.reserve_exact(self.table.len());
        for (index, raw) in self.table.enumerate() {
            let name = self.table.symbol_name(LE, raw)?;
            let block = self.table.symbol_section(LE, raw, index)?.and_then(|section| self.block(section.0));
            if let (Some(mode), Some(block), elf::STB_LOCAL) =
                (mapped_mode(name, self.object.target.arch), block, raw.st_bind())
            {
                self.object.blocks[block.0 as usize].modes.push((raw.st_value(LE).into() as u32, mode));
                self.symbols.push(SymbolId(0));
                continue;
            }
            if name == b"__gnu_lto_slim" {
                return Err(ReadError("it holds only GCC's link-time code: compile it without -flto".into()));
            }
            let (mut symbol, value) = read_symbol(raw, name, self.object.target.arch);
            symbol.definition = match block {
                Some(block) => Definition::InBlock { block, offset: value },
                // A relocation with no symbol has the null one, which stands for 0.
                None if index.0 == 0 => Definition::Absolute(0),
                None if raw.is_undefined(LE) => Definition::Undefined,
                None if !raw.is_common(LE) => Definition::Absolute(value),
                None if value.is_power_of_two() && value <= MAX_ALIGN => Definition::Common { align: value },
                None => {
                    return Err(ReadError::corrupt(format!("`{}` has the alignment {value}", symbol.name)));
                }
            };
            if let (SymbolKind::Section, Some(block)) = (symbol.kind, block) {
                symbol.name = self.object.block(block).name.clone();
            }
            self.symbols.push(SymbolId(self.object.symbols.len() as u32));
            self.object.symbols.push(symbol);
        }
        self.object.blocks.iter_mut().for_each(|block| block.modes.sort_by_key(|(offset, _)| *offset));
        Ok(())
    }

    fn symbol(&self, index: u32) -> Result<SymbolId, ReadError> {
        let missing = || ReadError::corrupt(format!("there is no symbol {index}"));
        self.symbols.get(index as usize).copied().ok_or_else(missing)
    }

    /// Reads what a section says about others: relocations, groups and link order.
    fn read_links(&mut self, index: usize, section: &H::SectionHeader) -> Result<(), ReadError> {
        let data: &'a [u8] = self.data;
        if let Some(block) = self.block(index) {
            if section.sh_flags(LE).0 & elf::SHF_LINK_ORDER.0 != 0 {
                self.object.blocks[block.0 as usize].linked_to = self.block(section.sh_link(LE) as usize);
            }
        } else if let Some((records, _)) = section.rela(LE, data)? {
            self.read_edges(section, records.iter().map(|record| Crel::from_rela(record, LE, false)), false)?;
        } else if let Some((records, _)) = section.rel(LE, data)? {
            self.read_edges(section, records.iter().map(|record| Crel::from_rel(record, LE)), true)?;
        } else if let Some((records, _)) = section.crel(LE, data)? {
            let implicit = !records.is_rela();
            self.read_edges(section, records.collect::<Result<Vec<_>, _>>()?.into_iter(), implicit)?;
        } else if let Some((flags, members)) = section.group(LE, data)? {
            let id = GroupId(self.object.groups.len() as u32);
            let selection = (flags.0 & elf::GRP_COMDAT.0 != 0).then_some(Selection::Any);
            self.object.groups.push(Group { signature: self.symbol(section.sh_info(LE))?, selection });
            for member in members {
                if let Some(block) = self.block(member.get(LE) as usize) {
                    self.object.blocks[block.0 as usize].group = Some(id);
                }
            }
        }
        Ok(())
    }

    fn read_edges(
        &mut self,
        section: &H::SectionHeader,
        records: impl ExactSizeIterator<Item = Crel>,
        implicit: bool,
    ) -> Result<(), ReadError> {
        let Some(id) = self.block(section.sh_info(LE) as usize) else { return Ok(()) };
        let relocs = self.object.target.arch.relocs();
        let mut edges = std::mem::take(&mut self.object.blocks[id.0 as usize].edges);
        let block = self.object.block(id);
        edges.reserve_exact(records.len());
        for record in records {
            let kind = RelocKind(record.r_type.0);
            let unknown = || {
                ReadError(format!(
                    "`{}` has a relocation of type {}, which is not supported",
                    block.name, kind.0
                ))
            };
            let row = relocs.get(kind).filter(|_| kind.0 <= 0xffff).ok_or_else(unknown)?;
            let place =
                block.bytes().get(record.r_offset as usize..).filter(|place| place.len() >= row.size());
            let place = place
                .ok_or_else(|| ReadError::corrupt(format!("a relocation lies outside `{}`", block.name)))?;
            let addend = if implicit { row.implicit_addend(place).unwrap_or(0) } else { record.r_addend };
            let symbol = self.symbol(record.r_sym)?;
            edges.push(Edge { offset: record.r_offset as u32, kind, symbol, addend, loc: Loc::default() });
        }
        self.object.blocks[id.0 as usize].edges = edges;
        Ok(())
    }
}

fn is_block(section: &impl SectionHeader<Endian = LE>) -> bool {
    use elf::{SHT_CREL, SHT_GROUP, SHT_NULL, SHT_REL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB, SHT_SYMTAB_SHNDX};
    match section.sh_type(LE) {
        SHT_NULL | SHT_SYMTAB | SHT_STRTAB | SHT_REL | SHT_RELA | SHT_CREL | SHT_GROUP | SHT_SYMTAB_SHNDX => {
            false
        }
        other => !LLVM_TABLES.contains(&other.0),
    }
}
