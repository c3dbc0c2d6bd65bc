//! The records that every ELF file is made of, written in the width of an architecture.

use addend_isa::{Arch, Mode, RelocKind};
use object::elf;

use super::{MAGIC, SYMBOL_KINDS, VARIANT_PCS, VISIBILITIES, mapping_symbol};
use crate::formats::{Put, Strings};
use crate::graph::{Binding, Symbol, SymbolFlags, SymbolKind};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FileHeader {
    pub kind: elf::FileType,
    /// Whether the file uses GNU's symbol types or section flags.
    pub gnu: bool,
    pub flags: u32,
    pub entry: u64,
    pub segments: usize,
    pub section_table: u64,
    /// With the null section. The last one holds the sections' names.
    pub sections: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SectionHeader {
    pub name: u32,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProgramHeader {
    pub kind: elf::ProgramType,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub load_address: u64,
    pub file_size: u64,
    pub size: u64,
    pub align: u64,
}

/// Where a symbol is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Undefined,
    Absolute,
    Common,
    Section(u32),
}

/// Writes records for one architecture.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Records(pub Arch);

const FIRST_RESERVED: usize = 0xff00;
const EXTENDED: u16 = 0xffff;

impl Records {
    fn by_width(self, narrow: u64, wide: u64) -> u64 {
        if self.0.pointer_size() == 8 { wide } else { narrow }
    }

    pub fn word_size(self) -> u64 {
        self.by_width(4, 8)
    }

    pub fn file_header_size(self) -> u64 {
        self.by_width(52, 64)
    }

    pub fn program_header_size(self) -> u64 {
        self.by_width(32, 56)
    }

    pub fn section_header_size(self) -> u64 {
        self.by_width(40, 64)
    }

    pub fn symbol_size(self) -> u64 {
        self.by_width(16, 24)
    }

    pub fn relocation_size(self) -> u64 {
        self.word_size() * if self.has_addends() { 3 } else { 2 }
    }

    /// Whether relocation records hold their addends. If not, the patched bits do.
    pub fn has_addends(self) -> bool {
        match self.0 {
            Arch::AArch64 => true,
            Arch::Arm => false,
            Arch::Custom(custom) => !custom.settings.implicit_addends,
        }
    }

    /// The type of a section of relocations, and the start of its name.
    pub fn relocation_section(self) -> (u32, &'static str) {
        if self.has_addends() { (elf::SHT_RELA.0, ".rela") } else { (elf::SHT_REL.0, ".rel") }
    }

    pub fn word(self, out: &mut Vec<u8>, value: u64) {
        if self.word_size() == 8 { out.put64(value) } else { out.put32(value as u32) }
    }

    pub fn file_header(self, header: &FileHeader) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.extend([self.by_width(1, 2) as u8, 1, 1, if header.gnu { elf::ELFOSABI_GNU.0 } else { 0 }]);
        out.pad(16);
        out.put16(header.kind.0);
        let (machine, flags) = match self.0 {
            Arch::AArch64 => (elf::EM_AARCH64.0, header.flags),
            Arch::Arm => (elf::EM_ARM.0, header.flags),
            Arch::Custom(custom) => (custom.settings.elf_machine, custom.settings.elf_flags),
        };
        out.put16(machine);
        out.put32(1);
        let if_segments = |value| if header.segments == 0 { 0 } else { value };
        for word in [header.entry, if_segments(self.file_header_size()), header.section_table] {
            self.word(&mut out, word);
        }
        out.put32(flags);
        let sizes =
            [self.file_header_size(), if_segments(self.program_header_size()), header.segments as u64];
        sizes.into_iter().chain([self.section_header_size()]).for_each(|half| out.put16(half as u16));
        let many = header.sections >= FIRST_RESERVED;
        out.put16(if many { 0 } else { header.sections as u16 });
        out.put16(if many { EXTENDED } else { header.sections as u16 - 1 });
        out
    }

    /// Writes the null section, which holds the counts that overflow the file header, and then `headers`.
    pub fn section_table(self, out: &mut Vec<u8>, headers: &[SectionHeader]) {
        let mut null = SectionHeader::default();
        if headers.len() + 1 >= FIRST_RESERVED {
            (null.size, null.link) = (headers.len() as u64 + 1, headers.len() as u32);
        }
        for header in [null].iter().chain(headers) {
            out.put32(header.name);
            out.put32(header.kind);
            for word in [header.flags, header.address, header.offset, header.size] {
                self.word(out, word);
            }
            out.put32(header.link);
            out.put32(header.info);
            self.word(out, header.align);
            self.word(out, header.entry_size);
        }
    }

    pub fn program_header(self, out: &mut Vec<u8>, header: &ProgramHeader) {
        out.put32(header.kind.0);
        if self.word_size() == 8 {
            out.put32(header.flags);
        }
        for word in [header.offset, header.address, header.load_address, header.file_size, header.size] {
            self.word(out, word);
        }
        if self.word_size() == 4 {
            out.put32(header.flags);
        }
        self.word(out, header.align);
    }

    pub fn relocation(self, out: &mut Vec<u8>, offset: u64, kind: RelocKind, symbol: u32, addend: i64) {
        self.word(out, offset);
        self.word(out, u64::from(symbol) << self.by_width(8, 32) | u64::from(kind.0));
        if self.has_addends() {
            self.word(out, addend as u64);
        }
    }
}

/// A symbol table in the making. Locals come first.
pub(crate) struct SymbolTable {
    records: Records,
    pub entries: Vec<u8>,
    pub names: Strings,
    /// The contents of `SHT_SYMTAB_SHNDX`, or nothing while every section's number fits in 16 bits.
    pub extended: Vec<u8>,
    pub count: u32,
    pub locals: u32,
    pub gnu: bool,
    /// Mapping symbols share their names.
    mapping_names: Vec<(Option<Mode>, u32)>,
}

impl SymbolTable {
    pub fn new(records: Records, names: Strings) -> SymbolTable {
        let entries = vec![0; records.symbol_size() as usize];
        let (extended, mapping_names) = Default::default();
        SymbolTable { records, entries, names, extended, count: 1, locals: 1, gnu: false, mapping_names }
    }

    /// Adds `symbol` at `value`, its real address or offset, and returns its index.
    pub fn add(&mut self, symbol: &Symbol, binding: Binding, home: Home, value: u64) -> u32 {
        let name = if symbol.kind == SymbolKind::Section { 0 } else { self.names.add(&symbol.name) };
        self.add_named(name, symbol, binding, home, value)
    }

    /// The same, for a name that is in the table already.
    pub fn add_named(&mut self, name: u32, symbol: &Symbol, binding: Binding, home: Home, value: u64) -> u32 {
        let bind = match binding {
            Binding::Local => elf::STB_LOCAL,
            _ if symbol.flags.contains(SymbolFlags::UNIQUE) => elf::STB_GNU_UNIQUE,
            Binding::Global => elf::STB_GLOBAL,
            Binding::Weak => elf::STB_WEAK,
        };
        let kind =
            SYMBOL_KINDS.iter().find(|(known, _)| *known == symbol.kind).map_or(0, |(_, number)| number.0);
        let visibility = VISIBILITIES.iter().position(|known| *known == symbol.visibility).unwrap_or(0) as u8;
        let other =
            visibility | if symbol.flags.contains(SymbolFlags::VARIANT_PCS) { VARIANT_PCS } else { 0 };
        let thumb = symbol.flags.contains(SymbolFlags::THUMB) && home != Home::Undefined;
        self.gnu |= bind == elf::STB_GNU_UNIQUE || symbol.kind == SymbolKind::Indirect;
        self.push(name, [bind.0 << 4 | kind, other], home, value | u64::from(thumb), symbol.size)
    }

    pub fn add_mapping(&mut self, mode: Option<Mode>, section: u32, value: u64) {
        let known = self.mapping_names.iter().find(|(known, _)| *known == mode).map(|(_, name)| *name);
        let name = known.unwrap_or_else(|| {
            let name = self.names.add(mapping_symbol(mode));
            self.mapping_names.push((mode, name));
            name
        });
        self.push(name, [0, 0], Home::Section(section), value, 0);
    }

    fn push(&mut self, name: u32, info: [u8; 2], home: Home, value: u64, size: u64) -> u32 {
        let section = match home {
            Home::Undefined => 0,
            Home::Absolute => elf::SHN_ABS.0,
            Home::Common => elf::SHN_COMMON.0,
            Home::Section(index) if index as usize >= FIRST_RESERVED => {
                self.extended.resize(self.count as usize * 4, 0);
                self.extended.put32(index);
                EXTENDED
            }
            Home::Section(index) => index as u16,
        };
        let out = &mut self.entries;
        out.put32(name);
        if self.records.word_size() == 4 {
            out.put32(value as u32);
            out.put32(size as u32);
        }
        out.extend_from_slice(&info);
        out.put16(section);
        if self.records.word_size() == 8 {
            out.put64(value);
            out.put64(size);
        }
        self.count += 1;
        if info[0] >> 4 == 0 {
            self.locals = self.count;
        }
        self.count - 1
    }

    /// The sections that hold the table, where the first of them has the number `first`.
    pub fn into_sections(mut self, first: u32) -> Vec<(&'static str, SectionHeader, Vec<u8>)> {
        let table = SectionHeader {
            kind: elf::SHT_SYMTAB.0,
            link: first + 1,
            info: self.locals,
            align: self.records.word_size(),
            entry_size: self.records.symbol_size(),
            ..SectionHeader::default()
        };
        let mut sections =
            vec![(".symtab", table, self.entries), (".strtab", SectionHeader::strings(), self.names.0)];
        if !self.extended.is_empty() {
            self.extended.resize(self.count as usize * 4, 0);
            let kind = elf::SHT_SYMTAB_SHNDX.0;
            let header =
                SectionHeader { kind, link: first, align: 4, entry_size: 4, ..SectionHeader::default() };
            sections.push((".symtab_shndx", header, self.extended));
        }
        sections
    }
}

impl SectionHeader {
    pub fn strings() -> SectionHeader {
        SectionHeader { kind: elf::SHT_STRTAB.0, align: 1, ..SectionHeader::default() }
    }
}

/// The end of a file in the making: sections laid one after another, then their names and their table.
pub(crate) struct SectionWriter {
    records: Records,
    /// The file offset of `bytes`.
    start: u64,
    pub bytes: Vec<u8>,
    headers: Vec<SectionHeader>,
    names: Strings,
}

impl SectionWriter {
    pub fn new(records: Records, start: u64) -> SectionWriter {
        SectionWriter { records, start, bytes: Vec::new(), headers: Vec::new(), names: Strings::default() }
    }

    /// The number that the next section gets.
    pub fn next_index(&self) -> u32 {
        self.headers.len() as u32 + 1
    }

    /// Lists a section whose bytes are elsewhere.
    pub fn describe(&mut self, name: &str, header: SectionHeader) {
        self.headers.push(SectionHeader { name: self.names.add(name), ..header });
    }

    pub fn append(&mut self, name: &str, header: SectionHeader, bytes: &[u8]) {
        // Only tables are read in place, so a larger alignment would just waste room.
        self.bytes.pad(header.align.min(16));
        self.describe(name, SectionHeader { offset: self.offset(), size: bytes.len() as u64, ..header });
        self.bytes.extend_from_slice(bytes);
    }

    pub fn offset(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Returns the file header, completed, and the bytes.
    pub fn finish(mut self, header: FileHeader) -> (Vec<u8>, Vec<u8>) {
        let name = self.names.add(".shstrtab");
        let size = self.names.0.len() as u64;
        self.headers.push(SectionHeader { name, offset: self.offset(), size, ..SectionHeader::strings() });
        self.bytes.extend_from_slice(&self.names.0);
        self.bytes.pad(8);
        let header = FileHeader { section_table: self.offset(), sections: self.headers.len() + 1, ..header };
        self.records.section_table(&mut self.bytes, &self.headers);
        (self.records.file_header(&header), self.bytes)
    }
}
