//! Writes a linked ELF file: the headers, the sections where the layout put them, and then the symbols.

use addend_isa::Arch;
use object::elf;

use super::{OutputError, PARALLEL_SIZE, zeros};
use crate::formats::elf::ARM_EABI_5;
use crate::formats::elf::records::{FileHeader, SectionHeader, SectionWriter};
use crate::graph::BlockFlags;
use crate::link::layout::{Part, Section};
use crate::link::tables::{NOTE_HEADER_SIZE, Table};
use crate::link::{Link, NONE};
use crate::options::BuildId;

const ARM_SOFT_FLOAT: u32 = 0x200;
const ARM_HARD_FLOAT: u32 = 0x400;
const LINK_ORDER: u64 = 0x80;

pub(crate) fn write(link: &Link) -> Result<Vec<u8>, OutputError> {
    let start = link.layout.file_size.saturating_add(15) & !15;
    if link.layout.segments.len() >= 0xffff {
        return Err(OutputError("the program has more segments than ELF can list".into()));
    }
    // Room for the symbols, so that adding them does not copy the rest.
    let mut file = zeros(start.saturating_add(start.min(1 << 28) / 8))?;
    file.truncate(start as usize);
    let sections = link.layout.written().map(|section| (section, section.offset)).collect();
    let (body, tail) = (|| link.write_sections(sections, &mut file), || tail(link, start));
    let (written, (mut headers, tail)) =
        if start >= PARALLEL_SIZE { rayon::join(body, tail) } else { (body(), tail()) };
    written?;
    link.layout.segments.iter().for_each(|segment| link.records().program_header(&mut headers, segment));
    file[..headers.len()].copy_from_slice(&headers);
    file.extend_from_slice(&tail);
    stamp(link, &mut file);
    Ok(crate::formats::elf::in_byte_order(file, &link.options.target))
}

/// The file header, and what follows the sections: the symbols and the table of sections.
fn tail(link: &Link, start: u64) -> (Vec<u8>, Vec<u8>) {
    let mut writer = SectionWriter::new(link.records(), start);
    link.layout.written().for_each(|section| writer.describe(&section.name, section_header(link, section)));
    let mut gnu = link.symbols.has_indirect;
    if !link.options.contents.strip_symbols {
        let table = link.symbol_table();
        gnu |= table.gnu;
        for (name, header, bytes) in table.into_sections(writer.next_index()) {
            writer.append(name, header, &bytes);
        }
    }
    let flags = match link.options.target.arch {
        Arch::Arm if link.platform.hard_float.unwrap_or(link.options.target.is_hard_float()) => {
            ARM_EABI_5 | ARM_HARD_FLOAT
        }
        Arch::Arm => ARM_EABI_5 | ARM_SOFT_FLOAT,
        _ => 0,
    };
    let kind = if link.options.is_position_independent() { elf::ET_DYN } else { elf::ET_EXEC };
    writer.finish(FileHeader {
        kind,
        gnu,
        flags,
        entry: link.entry,
        segments: link.layout.segments.len(),
        ..FileHeader::default()
    })
}

fn section_header(link: &Link, section: &Section) -> SectionHeader {
    let number = |index| {
        let placed = link.placed(index);
        if placed.is_kept() && placed.section != NONE {
            link.layout.sections[placed.section as usize].number
        } else {
            0
        }
    };
    let mut header = SectionHeader {
        kind: section.elf_type,
        flags: (section.flags - BlockFlags::COFF_SHARED - BlockFlags::COFF_DISCARDABLE).bits(),
        address: section.address,
        offset: section.offset,
        size: section.size,
        align: 1 << section.align.trailing_zeros(),
        entry_size: section.entry_size,
        ..SectionHeader::default()
    };
    let first =
        section.parts.iter().find_map(|part| if let Part::Block(index) = part { Some(*index) } else { None });
    let (symbols, names) =
        (number(link.table(Table::DynamicSymbols)), number(link.table(Table::DynamicNames)));
    (header.link, header.info) = match first.and_then(|index| link.table_of(index)) {
        _ if section.elf_type == elf::SHT_PROGBITS.0 => (0, 0),
        Some(Table::DynamicSymbols) => (names, 1),
        Some(Table::Dynamic) => (names, 0),
        Some(table @ (Table::VersionsDefined | Table::VersionsNeeded)) => (names, link.version_count(table)),
        Some(
            Table::Hash
            | Table::GnuHash
            | Table::SymbolVersions
            | Table::Relocations
            | Table::IndirectRelocations,
        ) => (symbols, 0),
        Some(Table::PltRelocations) => (symbols, number(link.table(Table::PltSlots))),
        Some(Table::UnwindIndex) => {
            header.flags |= LINK_ORDER;
            (link.unwind.first_code().map_or(0, number), 0)
        }
        _ => (0, 0),
    };
    header
}

/// Fills in a build ID that stands for the rest of the file.
fn stamp(link: &Link, file: &mut [u8]) {
    let placed = link.placed(link.table(Table::BuildId));
    let (Some(BuildId::Hash(size)), true) = (&link.options.contents.build_id, placed.is_kept()) else {
        return;
    };
    let section = &link.layout.sections[placed.section as usize];
    if !section.zero_fill {
        let digest =
            [0, 1].map(|seed| twox_hash::XxHash3_128::oneshot_with_seed(seed, file).to_le_bytes()).concat();
        let at = (section.offset + (placed.address - section.address) + NOTE_HEADER_SIZE) as usize;
        file[at..at + size].iter_mut().zip(digest).for_each(|(byte, own)| *byte = own);
    }
}
