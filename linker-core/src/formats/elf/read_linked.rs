//! Reads linked ELF files: a program to run, or a shared library for its symbols.

use addend_isa::{Arch, Custom};
use bytes::Bytes;
use object::read::elf::{ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::attributes::Attributes;
use super::{ATTRIBUTES, Header, Header32, Header64, block_kind, identify, mapped_mode, read_symbol};
use crate::formats::{ReadError, text};
use crate::graph::{Binding, BlockFlags, SymbolFlags, SymbolKind};
use crate::image::{Image, ImageSection, ImageSymbol, ProgramHeaders, Segment, ThreadLocals};
use crate::input::{SharedLibrary, SharedSymbol};
use crate::name::Name;

pub(crate) fn read_image(data: &Bytes, custom: Option<Custom>) -> Result<Image, ReadError> {
    match identify(data, custom)? {
        (_, elf::ET_REL) => Err(ReadError("it is an object file, which has to be linked first".into())),
        (arch, _) if arch.pointer_size() == 8 => image::<Header64>(data, arch),
        (arch, _) => image::<Header32>(data, arch),
    }
}

fn image<H: Header>(file: &Bytes, arch: Arch) -> Result<Image, ReadError> {
    let data: &[u8] = file;
    let header = H::parse(data)?;
    let mut image = Image::new(super::usual_target(arch), header.e_entry(LE).into());
    image.position_independent = header.e_type(LE) == elf::ET_DYN;
    read_segments(&mut image, header, file)?;

    let sections = header.sections(LE, data)?;
    let mut attributes = Attributes::default();
    for section in sections.iter().skip(1) {
        let bytes = file.slice_ref(section.data(LE, data)?);
        if block_kind(section.sh_type(LE)) == ATTRIBUTES {
            attributes = Attributes::read(&bytes);
        }
        image.sections.push(ImageSection {
            name: text(sections.section_name(LE, section)?),
            address: section.sh_addr(LE).into(),
            size: section.sh_size(LE).into(),
            flags: BlockFlags::from_bits_truncate(section.sh_flags(LE).0 & 0xffff_ffff),
            data: bytes,
        });
    }
    if arch == Arch::Arm {
        image.target = attributes.target(true);
    }

    let table = sections.symbols(LE, data, elf::SHT_SYMTAB)?;
    for raw in table.iter().filter(|raw| !raw.is_undefined(LE)) {
        let name = table.symbol_name(LE, raw)?;
        let (symbol, address) = read_symbol(raw, name, arch);
        if let Some(mode) = mapped_mode(name, arch) {
            let section = image.sections.get(usize::from(raw.st_shndx(LE).0).wrapping_sub(1));
            if section.is_some_and(|section| section.flags.contains(BlockFlags::ALLOC)) {
                image.modes.push((address, mode));
            }
        } else if !matches!(symbol.kind, SymbolKind::Section | SymbolKind::File) {
            let (thumb, global) =
                (symbol.flags.contains(SymbolFlags::THUMB), symbol.binding != Binding::Local);
            image.symbols.push(ImageSymbol {
                name: symbol.name,
                address,
                size: symbol.size,
                kind: symbol.kind,
                thumb,
                global,
            });
        }
    }
    image.symbols.sort_by_key(|symbol| symbol.address);
    image.modes.sort_by_key(|(address, _)| *address);
    Ok(image)
}

fn read_segments<H: Header>(image: &mut Image, header: &H, file: &Bytes) -> Result<(), ReadError> {
    let data: &[u8] = file;
    let table: u64 = header.e_phoff(LE).into();
    let headers = header.program_headers(LE, data)?;
    for raw in headers {
        let (address, size): (u64, u64) = (raw.p_vaddr(LE).into(), raw.p_memsz(LE).into());
        let (offset, file_size) = raw.file_range(LE);
        match raw.p_type(LE) {
            elf::PT_LOAD if size > 0 => {
                let bytes = if file_size == 0 { Ok(&[][..]) } else { raw.data(LE, data) };
                let bytes = bytes.ok().filter(|_| file_size <= size && address.checked_add(size).is_some());
                let bytes = bytes.ok_or_else(|| ReadError::corrupt("a segment lies outside the file"))?;
                let allows = |flag: elf::ProgramFlags| raw.p_flags(LE).0 & flag.0 != 0;
                image.segments.push(Segment {
                    address,
                    load_address: raw.p_paddr(LE).into(),
                    size,
                    data: file.slice_ref(bytes),
                    read: allows(elf::PF_R),
                    write: allows(elf::PF_W),
                    execute: allows(elf::PF_X),
                });
                if let Some(within) = table.checked_sub(offset).filter(|within| *within < file_size) {
                    let (entry_size, count) = (header.e_phentsize(LE), headers.len() as u16);
                    image.program_headers =
                        Some(ProgramHeaders { address: address + within, entry_size, count });
                }
            }
            elf::PT_TLS => {
                image.thread_locals =
                    Some(ThreadLocals { address, file_size, size, align: raw.p_align(LE).into() });
            }
            elf::PT_INTERP => image.interpreter = raw.interpreter(LE, data)?.map(text),
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn read_shared(
    name: String,
    soname: &str,
    data: &[u8],
    arch: Arch,
) -> Result<SharedLibrary, ReadError> {
    let library =
        SharedLibrary { name, soname: soname.into(), arch, symbols: Vec::new(), imports: Vec::new() };
    match arch.pointer_size() {
        8 => shared::<Header64>(library, data),
        _ => shared::<Header32>(library, data),
    }
}

fn shared<H: Header>(mut library: SharedLibrary, data: &[u8]) -> Result<SharedLibrary, ReadError> {
    let sections = H::parse(data)?.sections(LE, data)?;
    let dynamic = sections.dynamic_table(LE, data)?;
    if let Some(entry) = dynamic.iter().find(|entry| entry.tag == elf::DT_SONAME) {
        library.soname = text(dynamic.string(entry)?);
    }
    let table = sections.symbols(LE, data, elf::SHT_DYNSYM)?;
    let versions = sections.versions(LE, data)?.unwrap_or_default();
    for (index, raw) in table.enumerate().filter(|(_, raw)| raw.st_bind() != elf::STB_LOCAL) {
        let (mut symbol, address) = read_symbol(raw, table.symbol_name(LE, raw)?, library.arch);
        if raw.is_undefined(LE) {
            library.imports.push((Name::new(&symbol.name), symbol.binding));
            continue;
        }
        let version_index = versions.version_index(LE, index);
        let version = versions.version(version_index.index())?.map(|version| text(version.name()));
        // An older version of a symbol is reached only by `name@VERSION`.
        let name = match &version {
            Some(version) if version_index.is_hidden() => Name::new(&format!("{}@{version}", symbol.name)),
            _ => Name::new(&symbol.name),
        };
        let section =
            table.symbol_section(LE, raw, index)?.and_then(|section| sections.section(section).ok());
        let section_align = section.map_or(1, |section| section.sh_addralign(LE).into().max(1));
        let align = 1 << (address | section_align).trailing_zeros().min(16);
        if symbol.kind == SymbolKind::Indirect {
            symbol.kind = SymbolKind::Function;
        }
        library.symbols.push(SharedSymbol { name, symbol, address, align, version });
    }
    Ok(library)
}
