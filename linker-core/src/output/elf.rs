//! Writes a linked ELF file: the headers, the sections where the layout put them, and then the symbols.

use std::io::{Cursor, Seek, Write};
use std::sync::{Mutex, PoisonError};

use addend_isa::Arch;
use object::elf;

use super::runs::Shared;
use super::{OutputError, PARALLEL_SIZE, within_limit, zeros};
use crate::formats::elf::ARM_EABI_5;
use crate::formats::elf::records::{FileHeader, SectionHeader, SectionWriter};
use crate::graph::BlockFlags;
use crate::link::layout::Section;
use crate::link::tables::{NOTE_HEADER_SIZE, Table};
use crate::link::{Link, NONE};
use crate::options::BuildId;

const ARM_SOFT_FLOAT: u32 = 0x200;
const ARM_HARD_FLOAT: u32 = 0x400;
const LINK_ORDER: u64 = 0x80;

pub(crate) fn write(link: &Link) -> Result<Vec<u8>, OutputError> {
    let start = tail_offset(link)?;
    // Room for the symbols, so that adding them does not copy the rest.
    let mut file = zeros(start + start.min(1 << 28) / 8)?;
    file.truncate(start as usize);
    write_little_endian(link, Cursor::new(&mut file))?;
    Ok(crate::formats::elf::in_byte_order(file, &link.options.target))
}

fn tail_offset(link: &Link) -> Result<u64, OutputError> {
    within_limit(link.layout.file_size).map(|size| size.next_multiple_of(16))
}

pub(super) fn write_little_endian(link: &Link, file: impl Write + Seek + Send) -> Result<(), OutputError> {
    let start = tail_offset(link)?;
    if link.layout.segments.len() >= 0xffff {
        return Err(OutputError("the program has more segments than ELF can list".into()));
    }
    let (file, stamp) = (Shared(Mutex::new(file)), Stamp::of(link));
    let put = |offset, bytes: &[u8]| {
        stamp.iter().for_each(|stamp| stamp.add(offset, bytes));
        file.put(offset, bytes)
    };
    let body = || link.write_sections(link.layout.written().map(|it| (it, it.offset)).collect(), put);
    let rest = || {
        let (headers, tail) = tail(link, start);
        put(start, &tail).map(|()| headers)
    };
    let (written, headers) = if start >= PARALLEL_SIZE { rayon::join(body, rest) } else { (body(), rest()) };
    let mut headers = written.and(headers)?;
    link.layout.segments.iter().for_each(|segment| link.records().program_header(&mut headers, segment));
    put(0, &headers)?;
    stamp.map_or(Ok(()), |stamp| file.put(stamp.offset, &stamp.bytes()))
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
    let first = section.blocks().next();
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

/// A build ID that stands for the rest of the file.
struct Stamp {
    offset: u64,
    size: usize,
    /// A sum of hashes, so that the order in which threads write does not matter.
    sum: Mutex<[u128; 2]>,
}

impl Stamp {
    fn of(link: &Link) -> Option<Stamp> {
        let Some(BuildId::Hash(size)) = link.options.contents.build_id else { return None };
        let placed = Some(link.placed(link.table(Table::BuildId))).filter(|placed| placed.is_kept())?;
        let section = &link.layout.sections[placed.section as usize];
        let offset = section.offset + (placed.address - section.address) + NOTE_HEADER_SIZE;
        (!section.zero_fill).then(|| Stamp { offset, size, sum: Mutex::default() })
    }

    fn add(&self, offset: u64, bytes: &[u8]) {
        let hashes = [offset, !offset].map(|seed| twox_hash::XxHash3_128::oneshot_with_seed(seed, bytes));
        let mut sum = self.sum.lock().unwrap_or_else(PoisonError::into_inner);
        *sum = [0, 1].map(|half| sum[half].wrapping_add(hashes[half]));
    }

    fn bytes(&self) -> Vec<u8> {
        let sum = self.sum.lock().unwrap_or_else(PoisonError::into_inner);
        sum.iter().flat_map(|half| half.to_le_bytes()).take(self.size).collect()
    }
}
