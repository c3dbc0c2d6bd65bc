//! Writes a Windows executable.

use std::io::Cursor;
use std::sync::Mutex;

use addend_isa::reloc::aarch64;

use super::runs::Shared;
use super::{OutputError, zeros};
use crate::formats::Put;
use crate::graph::BlockFlags;
use crate::link::layout::Section;
use crate::link::reference::State;
use crate::link::tables::Table;
use crate::link::{Link, SymbolRef};

const PAGE: u64 = 0x1000;
const SECTOR: u64 = 0x200;
const SIGNATURE_OFFSET: usize = 64;
const OPTIONAL_HEADER_SIZE: u16 = 240;
const CONSOLE: u16 = 3;
const MACHINE_ARM64: u16 = 0xaa64;
/// Executable, and able to use addresses past 2 GiB.
const CHARACTERISTICS: u16 = 0x22;
/// It may be loaded anywhere, its data is not executable, and it can run on a terminal server.
const DLL_CHARACTERISTICS: u16 = 0x8160;

const CODE: u32 = 0x20;
const DATA: u32 = 0x40;
const ZERO_FILL: u32 = 0x80;
const DISCARDABLE: u32 = 0x0200_0000;
const READ: u32 = 0x4000_0000;

/// A section as the file lists it. Addresses count from the image's base.
struct Listed<'a> {
    name: &'a str,
    address: u64,
    size: u64,
    offset: u64,
    file_size: u64,
    flags: u32,
}

fn flags_of(section: &Section) -> u32 {
    let bits = [
        (BlockFlags::EXECUTE, 0x2000_0000),
        (BlockFlags::WRITE, 0x8000_0000),
        (BlockFlags::COFF_SHARED, 0x1000_0000),
        (BlockFlags::COFF_DISCARDABLE, DISCARDABLE),
    ];
    let kind = if section.zero_fill {
        ZERO_FILL
    } else if section.flags.contains(BlockFlags::EXECUTE) {
        CODE
    } else {
        DATA
    };
    bits.iter()
        .filter(|(flag, _)| section.flags.contains(*flag))
        .fold(kind | READ, |flags, (_, bit)| flags | bit)
}

pub(super) fn write(link: &Link) -> Result<Vec<u8>, OutputError> {
    let base = link.layout.start;
    let mut sections: Vec<&Section> = link.layout.written().filter(|section| section.is_loaded()).collect();
    sections.sort_by_key(|section| section.address);
    let headers_size =
        (SIGNATURE_OFFSET as u64 + 24 + u64::from(OPTIONAL_HEADER_SIZE) + 40 * (sections.len() as u64 + 1))
            .next_multiple_of(SECTOR);
    if let Some(stray) = sections.iter().find(|section| {
        section.address < base + headers_size
            || section.end() - base >= 1 << 31
            || section.address % PAGE != 0
    }) {
        return Err(OutputError(format!(
            "`{}` must start a page, after the headers and within 2 GiB of the image's base",
            stray.name
        )));
    }
    let (mut listed, mut offset, mut image_size) = (Vec::new(), headers_size, PAGE);
    let mut list = |name, address: Option<u64>, size: u64, stored: bool, flags| {
        let (address, file_size) =
            (address.unwrap_or(image_size), if stored { size.next_multiple_of(SECTOR) } else { 0 });
        listed.push(Listed {
            name,
            address,
            size,
            offset: if stored { offset } else { 0 },
            file_size,
            flags,
        });
        (offset, image_size) = (offset + file_size, (address + size).next_multiple_of(PAGE));
    };
    for section in &sections {
        list(
            section.name.as_str(),
            Some(section.address - base),
            section.size,
            !section.zero_fill,
            flags_of(section),
        );
    }
    let rebases = base_relocations(link);
    if !rebases.is_empty() {
        list(".reloc", None, rebases.len() as u64, true, DATA | READ | DISCARDABLE);
    }

    let mut file = zeros(offset)?;
    let shared = Shared(Mutex::new(Cursor::new(&mut file[..])));
    link.write_sections(
        sections.iter().zip(&listed).map(|(section, listed)| (*section, listed.offset)).collect(),
        |offset, bytes| shared.put(offset, bytes),
    )?;
    for section in listed.iter().filter(|section| section.file_size > 0) {
        let bytes = &mut file[section.offset as usize..][..section.size as usize];
        match section.name {
            ".reloc" if bytes.len() == rebases.len() => bytes.copy_from_slice(&rebases),
            // The unwinder searches these by address.
            ".pdata" => bytes.as_chunks_mut::<8>().0.sort_by_key(|entry| u64::from_le_bytes(*entry) as u32),
            _ => {}
        }
    }
    let headers = headers(link, &listed, headers_size, image_size, &directories(link, &listed));
    file[..headers.len()].copy_from_slice(&headers);
    Ok(file)
}

/// The places that hold an address, page by page, for the loader to patch when it moves the image.
fn base_relocations(link: &Link) -> Vec<u8> {
    let mut places = Vec::new();
    for (index, block) in link.kept_blocks().filter(|(_, block)| block.flags.contains(BlockFlags::ALLOC)) {
        for edge in &block.edges {
            let kind: u16 = match edge.kind {
                aarch64::ABS64 => 10,
                aarch64::ABS32 => 3,
                _ => continue,
            };
            if link.target(SymbolRef { file: link.placed(index).file, symbol: edge.symbol }, 0).state
                == State::Image
            {
                places
                    .push((link.address_in(index, edge.offset.into()).wrapping_sub(link.layout.start), kind));
            }
        }
    }
    places.sort_unstable();
    let mut out = Vec::new();
    for page in places.chunk_by(|left, right| left.0 / PAGE == right.0 / PAGE) {
        out.put32((page[0].0 / PAGE * PAGE) as u32);
        out.put32(8 + 2 * page.len().next_multiple_of(2) as u32);
        page.iter().for_each(|(place, kind)| out.put16(kind << 12 | (place % PAGE) as u16));
        out.pad(4);
    }
    out
}

/// The address and size of each table that the loader looks for.
fn directories(link: &Link, listed: &[Listed<'_>]) -> [(u64, u64); 16] {
    let section = |name| {
        listed
            .iter()
            .find(|section| section.name == name)
            .map_or((0, 0), |section| (section.address, section.size))
    };
    let symbol = |name| {
        link.symbols
            .find(name)
            .map(|index| link.global_target(index, 0))
            .filter(|target| target.state == State::Image)
    };
    let mut all = [(0, 0); 16];
    (all[2], all[3], all[5]) = (section(".rsrc"), section(".pdata"), section(".reloc"));
    if link.has_table(Table::Imports) {
        let (start, slots) =
            (link.table_address(Table::Imports) - link.layout.start, link.imports.slots_size());
        (all[1], all[12]) = ((start + slots, link.imports.descriptors_size()), (start, slots));
    }
    if let Some(target) = symbol("_tls_used") {
        all[9] = (target.address - link.layout.start, 40);
    }
    if let Some(target) = symbol("_load_config_used") {
        let size = target
            .block()
            .and_then(|block| link.block(block).bytes().get(target.offset as usize..)?.first_chunk());
        all[10] =
            (target.address - link.layout.start, size.map_or(0, |size| u32::from_le_bytes(*size).into()));
    }
    all
}

fn headers(
    link: &Link,
    listed: &[Listed<'_>],
    headers_size: u64,
    image_size: u64,
    directories: &[(u64, u64)],
) -> Vec<u8> {
    let mut out = b"MZ".to_vec();
    out.resize(SIGNATURE_OFFSET - 4, 0);
    out.put32(SIGNATURE_OFFSET as u32);
    out.extend_from_slice(b"PE\0\0");
    let halves = |out: &mut Vec<u8>, values: &[u16]| values.iter().for_each(|value| out.put16(*value));
    let words = |out: &mut Vec<u8>, values: &[u64]| values.iter().for_each(|value| out.put32(*value as u32));
    halves(&mut out, &[MACHINE_ARM64, listed.len() as u16]);
    // No time stamp, so that builds repeat, and no symbols.
    words(&mut out, &[0, 0, 0]);
    halves(&mut out, &[OPTIONAL_HEADER_SIZE, CHARACTERISTICS, 0x20b, 14]);
    let of_kind = |kind: u32| listed.iter().filter(move |section| section.flags & kind != 0);
    let total = |kind| of_kind(kind).map(|section| section.size.next_multiple_of(SECTOR)).sum();
    let first_code = of_kind(CODE).next().map_or(0, |section| section.address);
    words(
        &mut out,
        &[
            total(CODE),
            total(DATA),
            total(ZERO_FILL),
            link.entry.saturating_sub(link.layout.start),
            first_code,
        ],
    );
    out.put64(link.layout.start);
    words(&mut out, &[PAGE, SECTOR]);
    // The versions of Windows, the program and the subsystem.
    halves(&mut out, &[6, 2, 0, 0, 6, 2]);
    words(&mut out, &[0, image_size, headers_size, 0]);
    halves(&mut out, &[link.options.windows.subsystem.unwrap_or(CONSOLE), DLL_CHARACTERISTICS]);
    let stack = Some(link.options.layout.stack_size).filter(|size| *size > 0).unwrap_or(1 << 20);
    [stack, PAGE, 1 << 20, PAGE].into_iter().for_each(|size| out.put64(size));
    words(&mut out, &[0, directories.len() as u64]);
    directories.iter().for_each(|(address, size)| words(&mut out, &[*address, *size]));
    for section in listed {
        out.extend(section.name.bytes().chain([0; 8]).take(8));
        words(
            &mut out,
            &[
                section.size,
                section.address,
                section.file_size,
                section.offset,
                0,
                0,
                0,
                section.flags.into(),
            ],
        );
    }
    out
}
