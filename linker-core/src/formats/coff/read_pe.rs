//! Reads a PE file back into the link graph, to be looked at. Its symbols are its exports and the slots of its
//! imports, and its edges are the base relocations.

use addend_isa::reloc::aarch64;
use addend_syntax::{Loc, SourceFile, SourceMap};
use object::read::pe::{Import, PeFile64};
use object::{ExportTarget, LittleEndian as LE, NameOrOrdinal, Object as _, ObjectSection, ObjectSymbol, pe};
use smol_str::{SmolStr, format_smolstr};

use super::FLAGS;
use crate::formats::{Contents, ReadError, text};
use crate::graph::{
    Binding, Block, BlockFlags, Content, Definition, Edge, Object, Symbol, SymbolId, SymbolKind,
};

pub(crate) const PE_MAGIC: &[u8] = b"MZ";

pub(crate) fn read_pe(file: &SourceFile) -> Result<Contents, ReadError> {
    let pe = PeFile64::parse(&file.text[..])?;
    let machine = pe.nt_headers().file_header.machine.get(LE);
    if machine != pe::IMAGE_FILE_MACHINE_ARM64 {
        return Err(ReadError(format!("it is for {machine:?}, not for ARM64")));
    }
    let target = "aarch64-pc-windows-msvc".parse().expect("a known triple");
    let object = Object::new(file.id.path().display().to_string(), target, SourceMap::without_text(file.id));
    let mut contents = Contents { object, addresses: Vec::new(), entry: pe.entry() };
    for section in pe.sections() {
        let (bits, data) = (section.pe_section().characteristics.get(LE).0, section.data()?);
        let flags: BlockFlags =
            FLAGS.iter().filter(|(_, known)| bits & known.0 != 0).map(|(flag, _)| *flag).collect();
        contents.addresses.push(section.address());
        contents.object.blocks.push(Block {
            name: text(section.name_bytes()?),
            flags: flags | BlockFlags::ALLOC,
            align: section.align(),
            content: Content::Bytes(file.text.slice_ref(data)),
            ..Block::default()
        });
        // One section can end in zero fill, which a block cannot.
        if let Some(fill @ 1..) = section.size().checked_sub(data.len() as u64) {
            let stored = contents.object.blocks.last().cloned().unwrap_or_default();
            if data.is_empty() {
                contents.addresses.pop();
                contents.object.blocks.pop();
            }
            contents.addresses.push(section.address().wrapping_add(data.len() as u64));
            contents.object.blocks.push(Block { content: Content::Zero(fill), ..stored });
        }
    }
    contents.object.symbols.push(Symbol { definition: Definition::Absolute(0), ..Symbol::default() });
    for symbol in pe.symbols().filter(ObjectSymbol::is_definition) {
        let binding = if symbol.is_global() { Binding::Global } else { Binding::Local };
        define(&mut contents, text(symbol.name_bytes()?), symbol.address(), binding);
    }
    for export in pe.exports()? {
        let export = export?;
        if let (NameOrOrdinal::Name(name), ExportTarget::Address { address, .. }) =
            (export.name(), export.target())
        {
            define(&mut contents, text(name), address, Binding::Global);
        }
    }
    read_imports(&mut contents, &pe)?;
    read_base_relocations(&mut contents, &pe)?;
    Ok(contents)
}

fn define(contents: &mut Contents, name: SmolStr, address: u64, binding: Binding) {
    let place = contents.locate(address);
    let is_code =
        place.is_some_and(|(block, _)| contents.object.block(block).flags.contains(BlockFlags::EXECUTE));
    let kind = if is_code { SymbolKind::Function } else { SymbolKind::Data };
    let definition =
        place.map_or(Definition::Absolute(address), |(block, offset)| Definition::InBlock { block, offset });
    contents.object.symbols.push(Symbol { name, definition, binding, kind, ..Symbol::default() });
}

fn read_imports(contents: &mut Contents, pe: &PeFile64<'_>) -> Result<(), ReadError> {
    let Some(table) = pe.import_table()? else { return Ok(()) };
    let mut libraries = table.descriptors()?;
    // Libraries that shared their slots could name more of them than the file has room for.
    let mut room = pe.data().len() / 8;
    while let Some(library) = libraries.next()? {
        let (names, slots) = (library.original_first_thunk.get(LE), library.first_thunk.get(LE));
        let mut thunks = table.thunks(if names == 0 { slots } else { names })?;
        let mut slot = pe.relative_address_base().wrapping_add(slots.into());
        while let Some(thunk) = thunks.next::<pe::ImageNtHeaders64>()? {
            room = room.checked_sub(1).ok_or_else(|| ReadError::corrupt("its import tables overlap"))?;
            let name = match table.import::<pe::ImageNtHeaders64>(thunk)? {
                Import::Name(_, name) => text(name),
                Import::Ordinal(ordinal) => {
                    format_smolstr!("{}.{ordinal}", text(table.name(library.name.get(LE))?))
                }
            };
            define(contents, format_smolstr!("__imp_{name}"), slot, Binding::Global);
            slot = slot.wrapping_add(8);
        }
    }
    Ok(())
}

fn read_base_relocations(contents: &mut Contents, pe: &PeFile64<'_>) -> Result<(), ReadError> {
    let Some(mut pages) = pe.data_directories().relocation_blocks(pe.data(), &pe.section_table())? else {
        return Ok(());
    };
    while let Some(page) = pages.next()? {
        for record in page.filter(|record| record.typ == pe::IMAGE_REL_BASED_DIR64) {
            let address = pe.relative_address_base().wrapping_add(record.virtual_address.into());
            let Some((block, offset)) = contents.locate(address) else { continue };
            let block = &mut contents.object.blocks[block.0 as usize];
            let stored = block.bytes().get(offset as usize..).and_then(<[u8]>::first_chunk);
            let addend = stored.map_or(0, |bytes| i64::from_le_bytes(*bytes));
            let (offset, kind, symbol) = (offset as u32, aarch64::ABS64, SymbolId(0));
            block.edges.push(Edge { offset, kind, symbol, addend, loc: Loc::default() });
        }
    }
    Ok(())
}
