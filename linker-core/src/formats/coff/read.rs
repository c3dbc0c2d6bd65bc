//! Reads COFF objects, and the short records that import libraries are made of.

use addend_isa::Target;
use addend_syntax::{FileId, Loc, SourceMap};
use bytes::Bytes;
use object::read::coff::{
    CoffHeader, ImportFile, ImportName, ImportType, SectionTable, Symbol as RawSymbol, SymbolTable,
};
use object::{LittleEndian as LE, SymbolIndex, pe};

use super::{ASSOCIATIVE, BRANCH26, FLAGS, FUNCTION_TYPE, REL32, RELOCATIONS, SELECTIONS};
use crate::formats::{ReadError, text};
use crate::graph::{
    Binding, Block, BlockFlags, BlockId, Content, Definition, Edge, Group, GroupId, Object, Selection,
    Symbol, SymbolFlags, SymbolId, SymbolKind,
};
use crate::input::{Import, Unit};

/// Starts an import record, or an object with more than 65,279 sections.
const ANONYMOUS: &[u8] = &[0, 0, 0xff, 0xff];

/// COFF has no magic number, so these tell a COFF file from any other.
const MACHINES: [(pe::Machine, &str); 5] = [
    (pe::IMAGE_FILE_MACHINE_ARM64, "ARM64"),
    (pe::IMAGE_FILE_MACHINE_ARM64EC, "ARM64EC"),
    (pe::IMAGE_FILE_MACHINE_ARMNT, "32-bit Arm"),
    (pe::IMAGE_FILE_MACHINE_AMD64, "x86-64"),
    (pe::IMAGE_FILE_MACHINE_I386, "x86"),
];

fn machine(data: &[u8]) -> Option<pe::Machine> {
    let at = if data.starts_with(ANONYMOUS) { 6 } else { 0 };
    Some(pe::Machine(u16::from_le_bytes(*data.get(at..)?.first_chunk()?)))
}

pub(crate) fn is_coff(data: &[u8]) -> bool {
    machine(data).is_some_and(|machine| MACHINES.iter().any(|(known, _)| *known == machine))
}

pub(crate) fn read_coff(name: String, file: FileId, data: &Bytes) -> Result<Unit, ReadError> {
    if let Some(machine) = machine(data).filter(|machine| *machine != pe::IMAGE_FILE_MACHINE_ARM64) {
        let name =
            MACHINES.iter().find(|(known, _)| *known == machine).map_or("another processor", |it| it.1);
        return Err(ReadError(format!("it is for {name}, not for ARM64")));
    }
    let target: Target = "aarch64-pc-windows-msvc".parse().expect("a known triple");
    let object = Object::new(name, target, SourceMap::without_text(file));
    let object = match data.strip_prefix(ANONYMOUS) {
        Some([0, 0, ..]) => return read_import(object, data),
        Some(_) => read::<pe::AnonObjectHeaderBigobj>(object, data)?,
        None => read::<pe::ImageFileHeader>(object, data)?,
    };
    Ok(Unit::new(object.into()))
}

fn read_import(object: Object, data: &[u8]) -> Result<Unit, ReadError> {
    let record = ImportFile::parse(data)?;
    let (name, ordinal) = match record.import() {
        ImportName::Name(name) => (Some(text(name)), record.import_header().ordinal_or_hint.get(LE)),
        ImportName::Ordinal(ordinal) => (None, ordinal),
    };
    let import = Import { library: text(record.dll()), name, ordinal };
    Ok(Unit::importing(object, import, &text(record.symbol()), record.import_type() == ImportType::Code))
}

fn read<H: CoffHeader>(mut object: Object, file: &Bytes) -> Result<Object, ReadError> {
    let data: &[u8] = file;
    let mut offset = 0;
    let header = H::parse(data, &mut offset)?;
    let sections = header.sections(data, offset)?;
    let table = header.symbols(data)?;
    for section in sections.iter() {
        let bits = section.characteristics.get(LE).0;
        let mut flags: BlockFlags =
            FLAGS.iter().filter(|(_, known)| bits & known.0 != 0).map(|(flag, _)| *flag).collect();
        let name = text(section.name(table.strings())?);
        flags.set(
            BlockFlags::ALLOC,
            !flags.intersects(BlockFlags::EXCLUDE | BlockFlags::COFF_INFO) && !name.starts_with(".debug"),
        );
        let content = if bits & pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA.0 != 0 {
            Content::Zero(section.size_of_raw_data.get(LE).into())
        } else {
            let bytes = section
                .coff_data(data)
                .map_err(|()| ReadError::corrupt(format!("`{name}` lies outside the file")))?;
            Content::Bytes(file.slice_ref(bytes))
        };
        object.blocks.push(Block {
            name,
            flags,
            align: section.coff_alignment(),
            content,
            ..Block::default()
        });
    }
    let symbols = read_symbols(&mut object, &table)?;
    read_edges(&mut object, &sections, &symbols, data)?;
    Ok(object)
}

/// Returns what became of each record of the table.
fn read_symbols<'a, H: CoffHeader>(
    object: &mut Object,
    table: &SymbolTable<'a, &'a [u8], H>,
) -> Result<Vec<Option<SymbolId>>, ReadError> {
    let mut ids = vec![None; table.len()];
    // The selection of each COMDAT section whose signature has yet to come.
    let mut awaited: Vec<Option<Selection>> = vec![None; object.blocks.len()];
    let mut weak = Vec::new();
    let count = object.blocks.len();
    let block_numbered = |number: i64| match usize::try_from(number - 1) {
        Ok(index) if index < count => Ok(BlockId(index as u32)),
        _ => Err(ReadError::corrupt(format!("there is no section {number}"))),
    };
    for (index, raw) in table.iter() {
        let id = SymbolId(object.symbols.len() as u32);
        let mut symbol = Symbol { name: text(raw.name(table.strings())?), ..Symbol::default() };
        let value = u64::from(raw.value());
        match raw.storage_class() {
            pe::IMAGE_SYM_CLASS_EXTERNAL => symbol.binding = Binding::Global,
            pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL => {
                weak.push((id, table.aux_weak_external(index)?.default_symbol()))
            }
            pe::IMAGE_SYM_CLASS_FILE => continue,
            _ => {}
        }
        if raw.typ().0 & FUNCTION_TYPE != 0 {
            symbol.kind = SymbolKind::Function;
        }
        symbol.definition = match raw.section_number().0 {
            0 if value == 0 || symbol.binding == Binding::Local => Definition::Undefined,
            0 => {
                symbol.size = value;
                Definition::Common { align: value.next_power_of_two().min(32) }
            }
            ..0 => Definition::Absolute(value),
            number => Definition::InBlock { block: block_numbered(number.into())?, offset: value },
        };
        if let Definition::InBlock { block, .. } = symbol.definition {
            let at = block.0 as usize;
            if raw.has_aux_section() {
                symbol.kind = SymbolKind::Section;
                let details = table.aux_section(index)?;
                awaited[at] =
                    SELECTIONS.iter().find(|(_, known)| *known == details.selection.0).map(|row| row.0);
                if details.selection.0 == ASSOCIATIVE {
                    let high = if H::is_type_bigobj() { details.high_number.get(LE) } else { 0 };
                    let leader = i64::from(high) << 16 | i64::from(details.number.get(LE));
                    object.blocks[at].linked_to = Some(block_numbered(leader)?);
                }
            } else if let Some(selection) = awaited[at].take() {
                object.blocks[at].group = Some(GroupId(object.groups.len() as u32));
                object.groups.push(Group {
                    signature: id,
                    selection: (symbol.binding == Binding::Global).then_some(selection),
                });
            }
        }
        ids[index.0] = Some(id);
        object.symbols.push(symbol);
    }
    for (id, SymbolIndex(fallback)) in weak {
        let fallback = ids
            .get(fallback)
            .copied()
            .flatten()
            .ok_or_else(|| ReadError::corrupt("a weak symbol has no default"))?;
        make_weak(object, id, fallback);
    }
    Ok(ids)
}

fn make_weak(object: &mut Object, id: SymbolId, fallback: SymbolId) {
    let default = &mut object.symbols[fallback.0 as usize];
    if default.name.starts_with(".weak.") {
        default.binding = Binding::Local;
        default.flags |= SymbolFlags::TEMPORARY;
    }
    let (definition, kind) = (default.definition, default.kind);
    let symbol = &mut object.symbols[id.0 as usize];
    (symbol.binding, symbol.kind) = (Binding::Weak, kind);
    match definition {
        Definition::Absolute(0) => {}
        Definition::Undefined => {
            symbol.binding = Binding::Global;
            object.fallbacks.push((id, fallback));
        }
        _ => symbol.definition = definition,
    }
}

fn read_edges(
    object: &mut Object,
    sections: &SectionTable<'_>,
    symbols: &[Option<SymbolId>],
    data: &[u8],
) -> Result<(), ReadError> {
    let relocs = object.target.arch.relocs();
    for (block, section) in object.blocks.iter_mut().zip(sections.iter()) {
        for record in section.coff_relocations(data)? {
            let (offset, number) = (record.virtual_address.get(LE), record.typ.get(LE).0);
            let bad = |what: &str| {
                ReadError::corrupt(format!("a relocation in `{}` has a wrong {what}", block.name))
            };
            let place = block.bytes().get(offset as usize..).ok_or_else(|| bad("offset"))?;
            let word = place.first_chunk().map_or(0, |word| u32::from_le_bytes(*word));
            let kinds = RELOCATIONS.iter().find(|(known, _)| *known == number).ok_or_else(|| bad("type"))?.1;
            let kind = match kinds {
                [only] => *only,
                _ if number == BRANCH26 => kinds[word as usize >> 31],
                // A 16-byte access has the size bits of a 1-byte one, and two more.
                _ if word & 0xc480_0000 == 0x0480_0000 => kinds[4],
                _ => kinds[word as usize >> 30],
            };
            let stored =
                relocs.get(kind).and_then(|row| row.implicit_addend(place)).ok_or_else(|| bad("offset"))?;
            let symbol = symbols.get(record.symbol_table_index.get(LE) as usize).copied().flatten();
            let (symbol, addend) =
                (symbol.ok_or_else(|| bad("symbol"))?, stored - if number == REL32 { 4 } else { 0 });
            block.edges.push(Edge { offset, kind, symbol, addend, loc: Loc::default() });
        }
    }
    Ok(())
}
