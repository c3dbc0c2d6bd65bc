//! Reads a linked ELF file back into the link graph, to be looked at. Its edges are the dynamic relocations.

use addend_isa::{Arch, RelocKind};
use addend_syntax::{Loc, SourceFile, SourceMap};
use object::read::elf::{Crel, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, elf};

use super::attributes::Attributes;
use super::{ATTRIBUTES, Header, Header32, Header64, block_kind, mapped_mode, read_symbol};
use crate::formats::{Contents, ReadError, text};
use crate::graph::{
    Block, BlockFlags, BlockId, Content, Definition, Edge, Object, Symbol, SymbolId, SymbolKind,
};

pub(crate) fn read_contents(file: &SourceFile, arch: Arch) -> Result<Contents, ReadError> {
    match arch.pointer_size() {
        8 => read::<Header64>(file, arch),
        _ => read::<Header32>(file, arch),
    }
}

fn read<H: Header>(file: &SourceFile, arch: Arch) -> Result<Contents, ReadError> {
    let data: &[u8] = &file.text;
    let header = H::parse(data)?;
    let sections = header.sections(LE, data)?;
    let object = Object::new(
        file.id.path().display().to_string(),
        super::usual_target(arch),
        SourceMap::without_text(file.id),
    );
    let mut contents = Contents { object, addresses: Vec::new(), entry: header.e_entry(LE).into() };
    for section in sections.iter().skip(1) {
        contents.addresses.push(section.sh_addr(LE).into());
        contents.object.blocks.push(Block {
            name: text(sections.section_name(LE, section)?),
            kind: block_kind(section.sh_type(LE)),
            flags: BlockFlags::from_bits_truncate(section.sh_flags(LE).0 & 0xffff_ffff),
            align: section.sh_addralign(LE).into(),
            content: match section.sh_type(LE) {
                elf::SHT_NOBITS => Content::Zero(section.sh_size(LE).into()),
                _ => Content::Bytes(file.text.slice_ref(section.data(LE, data)?)),
            },
            ..Block::default()
        });
    }
    if arch == Arch::Arm {
        let attributes = contents.object.blocks.iter().find(|block| block.kind == ATTRIBUTES);
        contents.object.target =
            attributes.map(|block| Attributes::read(block.bytes())).unwrap_or_default().target(true);
    }
    // Relocations name symbols by their place in the dynamic table, so that comes first.
    contents.object.symbols.push(Symbol { definition: Definition::Absolute(0), ..Symbol::default() });
    read_symbols(&mut contents, &sections, data, elf::SHT_DYNSYM)?;
    let dynamic_symbols = contents.object.symbols.len();
    read_symbols(&mut contents, &sections, data, elf::SHT_SYMTAB)?;
    for section in sections.iter().filter(|section| section.sh_flags(LE).0 & elf::SHF_ALLOC.0 != 0) {
        let mut add = |record, implicit| add_edge(&mut contents, record, implicit, dynamic_symbols);
        if let Some((records, _)) = section.rela(LE, data)? {
            records.iter().try_for_each(|record| add(Crel::from_rela(record, LE, false), false))?;
        } else if let Some((records, _)) = section.rel(LE, data)? {
            records.iter().try_for_each(|record| add(Crel::from_rel(record, LE), true))?;
        }
    }
    Ok(contents)
}

fn read_symbols<H: Header>(
    Contents { object, addresses, .. }: &mut Contents,
    sections: &SectionTable<'_, H>,
    data: &[u8],
    kind: elf::SectionType,
) -> Result<(), ReadError> {
    let table = sections.symbols(LE, data, kind)?;
    let thread_locals = object.blocks.iter().position(|block| block.flags.contains(BlockFlags::TLS));
    for (index, raw) in table.enumerate().skip(1) {
        let name = table.symbol_name(LE, raw)?;
        let (mut symbol, mut address) = read_symbol(raw, name, object.target.arch);
        if let (SymbolKind::ThreadLocal, Some(first)) = (symbol.kind, thread_locals) {
            address = address.wrapping_add(addresses[first]);
        }
        let block = table.symbol_section(LE, raw, index)?.and_then(|section| section.0.checked_sub(1));
        let place = block.and_then(|block| Some((block, address.checked_sub(*addresses.get(block)?)?)));
        if let (Some(mode), Some((block, offset)), elf::SHT_SYMTAB) =
            (mapped_mode(name, object.target.arch), place, kind)
        {
            object.blocks[block].modes.push((offset as u32, mode));
            continue;
        }
        symbol.definition = match place {
            Some((block, offset)) => Definition::InBlock { block: BlockId(block as u32), offset },
            None if raw.is_undefined(LE) => Definition::Undefined,
            None => Definition::Absolute(address),
        };
        object.symbols.push(symbol);
    }
    object.blocks.iter_mut().for_each(|block| block.modes.sort_by_key(|(offset, _)| *offset));
    Ok(())
}

fn add_edge(contents: &mut Contents, record: Crel, implicit: bool, symbols: usize) -> Result<(), ReadError> {
    if record.r_sym as usize >= symbols {
        return Err(ReadError::corrupt(format!("there is no dynamic symbol {}", record.r_sym)));
    }
    // Linkers leave spare records empty.
    let Some((block, offset)) = contents.locate(record.r_offset).filter(|_| record.r_type.0 != 0) else {
        return Ok(());
    };
    let (kind, block) = (RelocKind(record.r_type.0), &mut contents.object.blocks[block.0 as usize]);
    let stored =
        || contents.object.target.arch.reloc(kind)?.implicit_addend(block.bytes().get(offset as usize..)?);
    let addend = if implicit { stored().unwrap_or(0) } else { record.r_addend };
    block.edges.push(Edge {
        offset: offset as u32,
        kind,
        symbol: SymbolId(record.r_sym),
        addend,
        loc: Loc::default(),
    });
    Ok(())
}
