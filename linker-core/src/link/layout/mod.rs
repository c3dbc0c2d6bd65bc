//! Gives every section, block and script symbol an address.
//!
//! There is always a script: the user's, or a default one. Matching turns it into a [`Plan`], and the plan
//! is then carried out again and again until no address changes, so an expression may look ahead.

mod assign;
mod describe;
mod evaluate;
mod matching;
mod orphans;
mod program;
mod segments;
mod static_base;
mod thread_locals;
mod verify;

use addend_syntax::Span;
use smol_str::SmolStr;

pub(crate) use evaluate::Value;
pub(crate) use matching::{Item, Plan};
pub(crate) use program::{Program, default_script, default_script_file};

use super::BlockIndex;
use crate::formats::elf::records::ProgramHeader;
use crate::graph::BlockFlags;
use crate::image::ThreadLocals;

#[derive(Default)]
pub(crate) struct Layout {
    /// Every section of the plan, even those that turn out empty.
    pub sections: Vec<Section>,
    /// Those that are written, in the script's order.
    pub order: Vec<u32>,
    pub regions: Vec<Region>,
    pub segments: Vec<ProgramHeader>,
    pub thread_locals: ThreadLocals,
    /// Whether any code reaches its variables from the static base.
    pub uses_static_base: bool,
    /// The lowest address of the image.
    pub start: u64,
    /// The room for the file's headers. It only grows, so that the layout settles.
    pub headers_size: u64,
    /// The addresses that become read-only once the loader is done.
    pub relro: Option<(u64, u64)>,
    /// Where the last section ends in an ELF file.
    pub file_size: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    pub name: SmolStr,
    /// Its name in the user's script.
    pub span: Option<Span>,
    pub elf_type: u32,
    pub flags: BlockFlags,
    pub zero_fill: bool,
    /// Whether it has neither blocks nor commands that take room, and so is passed over.
    pub is_void: bool,
    /// The largest alignment among its blocks.
    pub block_align: u64,
    /// The alignment that it asks for, and what a fixed address leaves of that.
    pub wanted_align: u64,
    pub align: u64,
    pub entry_size: u64,
    pub address: u64,
    pub load_address: u64,
    pub size: u64,
    /// In an ELF file.
    pub offset: u64,
    /// From 1. A section that is not written has that of a neighbour.
    pub number: u32,
    pub region: Option<usize>,
    pub load_region: Option<usize>,
    /// The first section of its `OVERLAY`.
    pub overlay: Option<u32>,
    /// For a section of variables, the one that starts at their static base.
    pub static_base: Option<u32>,
    /// By ascending address.
    pub parts: Vec<Part>,
}

/// A run of a section's bytes.
#[derive(Clone, Debug)]
pub(crate) enum Part {
    Block(BlockIndex),
    /// An index into the veneers' pools.
    Pool(u32),
    /// A script's data, or padding. The pattern repeats.
    Bytes {
        address: u64,
        size: u64,
        pattern: Vec<u8>,
        is_padding: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub name: SmolStr,
    pub aliases: Vec<SmolStr>,
    pub span: Span,
    pub accepts: String,
    pub refuses: String,
    pub origin: u64,
    pub length: u64,
    /// The next free address, and the highest that it has been.
    pub next: u64,
    pub top: u64,
}

impl Section {
    pub fn is_loaded(&self) -> bool {
        self.flags.contains(BlockFlags::ALLOC)
    }

    /// Whether it has bytes that a loader or a programmer copies.
    pub fn is_stored(&self) -> bool {
        self.is_loaded() && !self.zero_fill
    }

    pub fn is_thread_local(&self) -> bool {
        self.flags.contains(BlockFlags::ALLOC | BlockFlags::TLS)
    }

    pub fn blocks(&self) -> impl Iterator<Item = BlockIndex> {
        self.parts.iter().filter_map(|part| if let Part::Block(index) = part { Some(*index) } else { None })
    }

    /// Thread-local zero fill has addresses, but each thread has its own, so the next section reuses them.
    pub fn takes_memory(&self) -> bool {
        self.is_loaded() && !(self.zero_fill && self.is_thread_local())
    }

    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.size)
    }
}

impl Region {
    pub fn used(&self) -> u64 {
        self.top.saturating_sub(self.origin)
    }

    /// Whether its attributes invite a section that names no region.
    fn suits(&self, section: &Section) -> bool {
        let has = |letter| match letter {
            'r' => !section.flags.contains(BlockFlags::WRITE),
            'w' => section.flags.contains(BlockFlags::WRITE),
            'x' => section.flags.contains(BlockFlags::EXECUTE),
            'a' => section.is_loaded(),
            _ => !section.zero_fill,
        };
        self.accepts.chars().any(has) && !self.refuses.chars().any(has)
    }
}

impl Layout {
    /// The section with this name, one with contents before any without.
    pub fn find(&self, name: &str) -> Option<u32> {
        let named = (0..).zip(&self.sections).filter(|(_, section)| section.name == name);
        named.min_by_key(|(_, section)| section.is_void).map(|(index, _)| index)
    }

    pub fn find_region(&self, name: &str) -> Option<usize> {
        self.regions
            .iter()
            .position(|region| region.name == name || region.aliases.iter().any(|alias| alias == name))
    }

    pub fn written(&self) -> impl Iterator<Item = &Section> {
        self.order.iter().map(|index| &self.sections[*index as usize])
    }

    pub fn first_loaded(&self) -> u32 {
        self.order.iter().copied().find(|index| self.sections[*index as usize].is_loaded()).unwrap_or(0)
    }
}
