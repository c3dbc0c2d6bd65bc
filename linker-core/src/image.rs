//! A linked program, as a loader and a debugger see it.

use addend_isa::{Custom, Mode, Target};
use bytes::Bytes;
use smol_str::SmolStr;

use crate::formats::{ReadError, elf};
use crate::graph::{BlockFlags, SymbolKind};

#[derive(Clone, Debug)]
pub struct Image {
    pub target: Target,
    /// As the ABI hands it out: odd for Thumb code.
    pub entry: u64,
    pub segments: Vec<Segment>,
    /// Loaded or not, so debug sections are here too.
    pub sections: Vec<ImageSection>,
    /// By ascending address.
    pub symbols: Vec<ImageSymbol>,
    /// Where code and data begin, by ascending address. `None` is data.
    pub modes: Vec<(u64, Option<Mode>)>,
    /// Where ELF's program headers are loaded, if they are.
    pub program_headers: Option<ProgramHeaders>,
    pub thread_locals: Option<ThreadLocals>,
    /// The dynamic loader that the program asks for.
    pub interpreter: Option<SmolStr>,
    /// Whether it may be loaded anywhere. It is linked to run as it stands at the addresses given here.
    pub position_independent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub address: u64,
    /// Where firmware stores the bytes, for start-up code to copy to `address`.
    pub load_address: u64,
    /// The size in memory. Past `data`, it is zero fill.
    pub size: u64,
    pub data: Bytes,
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageSection {
    pub name: SmolStr,
    pub address: u64,
    pub size: u64,
    pub flags: BlockFlags,
    /// Empty for zero fill.
    pub data: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageSymbol {
    pub name: SmolStr,
    /// The real address, without the Thumb bit. For a thread-local symbol, its offset in the template.
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub thumb: bool,
    pub global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProgramHeaders {
    pub address: u64,
    pub entry_size: u16,
    pub count: u16,
}

/// The template that each thread's storage is copied from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThreadLocals {
    pub address: u64,
    pub file_size: u64,
    pub size: u64,
    pub align: u64,
}

impl ThreadLocals {
    /// How far a thread's copy is from the thread pointer. That is aligned and points at two words, and padding
    /// after them makes the copy as far from aligned as the template is.
    pub fn offset(&self, word_size: u64) -> u64 {
        let header = 2 * word_size;
        header.wrapping_add(self.address.wrapping_sub(header) % self.align.max(1))
    }
}

impl Image {
    /// An image with nothing in it yet.
    pub fn new(target: Target, entry: u64) -> Image {
        let (segments, sections, symbols, modes) = Default::default();
        let (program_headers, thread_locals, interpreter, position_independent) = Default::default();
        Image {
            target,
            entry,
            segments,
            sections,
            symbols,
            modes,
            program_headers,
            thread_locals,
            interpreter,
            position_independent,
        }
    }

    pub fn is_elf(data: &[u8]) -> bool {
        data.starts_with(elf::MAGIC)
    }

    /// Reads a linked ELF file. Its target is Linux, unless its build attributes name a Cortex-M.
    pub fn read(data: &Bytes) -> Result<Image, ReadError> {
        Image::read_for(data, None)
    }

    /// As [`Image::read`]. For a described processor, it may also be in that processor's own format.
    pub fn read_for(data: &Bytes, custom: Option<Custom>) -> Result<Image, ReadError> {
        if let Some(custom) = custom.filter(|_| !Image::is_elf(data))
            && let Some(format) = &custom.format
        {
            return crate::load_executable(format, data, &Target::described(custom));
        }
        if !Image::is_elf(data) {
            return Err(ReadError("it is not an ELF file".into()));
        }
        elf::read_image(&elf::to_little_endian(data, custom)?, custom)
    }

    pub fn section(&self, name: &str) -> Option<&ImageSection> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// Whether the build attributes show a Cortex-M7, whose architecture is also the M4's.
    pub fn is_for_cortex_m7(&self) -> bool {
        let attributes = self.section(".ARM.attributes");
        attributes.is_some_and(|section| elf::attributes::Attributes::read(&section.data).is_cortex_m7())
    }

    /// The symbol with this name, a global one before any local.
    pub fn symbol(&self, name: &str) -> Option<&ImageSymbol> {
        self.symbols.iter().filter(|symbol| symbol.name == name).min_by_key(|symbol| !symbol.global)
    }

    /// The bytes from `address` to the end of what its segment holds in the file.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.segments.iter().find_map(|segment| {
            segment.data.get(address.checked_sub(segment.address)? as usize..).filter(|rest| !rest.is_empty())
        })
    }
}
