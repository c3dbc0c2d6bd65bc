//! Looks inside binaries. Objects, programs and shared libraries all become the link graph, so one set of
//! questions serves every format.

mod data;
mod decoder;
mod disassembly;
mod names;

use std::ops::Range;
use std::sync::Arc;

use addend_isa::{Custom, Format};
use addend_syntax::SourceFile;
use object::elf::{ET_DYN, ET_REL};
use rustc_hash::FxHashSet;

pub use data::units;
pub use disassembly::Row;
pub use names::quoted;

use crate::formats::{Contents, ReadError, archive, coff, elf};
use crate::graph::{
    Binding, Block, BlockFlags, BlockId, Definition, Edge, Object, Symbol, SymbolId, SymbolKind,
};
use crate::image::Image;
use crate::input::read_unit;

/// A file, or one member of an archive.
#[derive(Debug)]
pub struct Part {
    pub object: Arc<Object>,
    /// Such as `ELF object`.
    pub format: &'static str,
    /// Only a linked file has one.
    pub entry: Option<u64>,
    /// By block. In an object they are all 0.
    addresses: Vec<u64>,
    /// By block, the symbols that name places in it: by offset, and at each offset the best name last.
    labels: Vec<Vec<Label>>,
    /// By block, and then by offset.
    edges: Vec<Vec<Edge>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub offset: u64,
    pub symbol: SymbolId,
}

/// Reads an ELF, COFF or PE file, or each member of an archive.
pub fn read(file: &SourceFile) -> Result<Vec<Part>, ReadError> {
    read_for(file, None)
}

/// As [`read`], for a described processor if there is one. That may have a format of its own.
pub fn read_for(file: &SourceFile, custom: Option<Custom>) -> Result<Vec<Part>, ReadError> {
    let (path, data) = (file.id.path().display(), &file.text);
    let object = |name, data| read_unit(name, file.id, data, custom).map(|unit| Part::of_object(unit.object));
    if archive::is_archive(data) {
        let members = archive::contents(file.id, data)?;
        let member = |(name, data): &(String, _)| {
            let unit = read_unit(format!("{path}({name})"), file.id, data, custom);
            unit.map(|unit| Part::of_object(unit.object)).map_err(|error| archive::member_error(name, error))
        };
        return members.iter().map(member).collect();
    }
    let file = &SourceFile { id: file.id, text: elf::to_little_endian(data, custom)? };
    let identity = data.starts_with(elf::MAGIC).then(|| elf::identify(&file.text, custom)).transpose()?;
    Ok(vec![match identity {
        None if custom.is_some_and(|custom| custom.format.is_some()) => {
            Part::of_linked(Contents::of_image(Image::read_for(data, custom)?, file.id), "executable")
        }
        None if data.starts_with(coff::PE_MAGIC) => Part::of_linked(coff::read_pe(file)?, "PE image"),
        None | Some((_, ET_REL)) => object(path.to_string(), data)?,
        Some((arch, ET_DYN)) => Part::of_linked(elf::read_contents(file, arch)?, "ELF shared object"),
        Some((arch, _)) => Part::of_linked(elf::read_contents(file, arch)?, "ELF executable"),
    }])
}

impl Part {
    pub fn of_object(object: Arc<Object>) -> Part {
        let format = match object.target.format() {
            Format::Elf => "ELF object",
            Format::Coff => "COFF object",
            Format::MachO => "Mach-O object",
        };
        Part::new(vec![0; object.blocks.len()], object, format, None)
    }

    fn of_linked(mut contents: Contents, format: &'static str) -> Part {
        names::name_plt_entries(&mut contents);
        Part::new(contents.addresses, Arc::new(contents.object), format, Some(contents.entry))
    }

    fn new(addresses: Vec<u64>, object: Arc<Object>, format: &'static str, entry: Option<u64>) -> Part {
        let mut labels = vec![Vec::new(); object.blocks.len()];
        for (id, symbol) in listed_symbols(&object) {
            if let Definition::InBlock { block, offset } = symbol.definition {
                labels[block.0 as usize].push(Label { offset, symbol: id });
            }
        }
        let rank = |symbol: &Symbol| {
            (
                symbol.kind != SymbolKind::Untyped,
                symbol.binding != Binding::Local,
                usize::MAX - symbol.name.len(),
            )
        };
        for labels in &mut labels {
            labels.sort_by_key(|label| (label.offset, rank(object.symbol(label.symbol))));
        }
        let mut edges: Vec<Vec<Edge>> = object.blocks.iter().map(|block| block.edges.clone()).collect();
        edges.iter_mut().for_each(|edges| edges.sort_by_key(|edge| edge.offset));
        Part { object, format, entry, addresses, labels, edges }
    }

    pub fn blocks(&self) -> impl Iterator<Item = (BlockId, &Block)> {
        (0..).map(BlockId).zip(&self.object.blocks)
    }

    pub fn address(&self, block: BlockId, offset: u64) -> u64 {
        self.addresses[block.0 as usize].wrapping_add(offset)
    }

    /// Those with names of their own, each once.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        listed_symbols(&self.object).map(|(_, symbol)| symbol)
    }

    /// By ascending offset.
    pub fn edges(&self, block: BlockId) -> &[Edge] {
        &self.edges[block.0 as usize]
    }

    /// The name of an edge's type, as the file's format has it.
    pub fn relocation_name(&self, edge: &Edge) -> String {
        let name = match (self.object.target.format(), self.entry) {
            (Format::Coff, Some(_)) => Some("IMAGE_REL_BASED_DIR64".to_owned()),
            (Format::Coff, None) => coff::relocation_name(edge.kind),
            _ => self.object.target.arch.reloc(edge.kind).map(|row| row.name.to_owned()),
        };
        name.unwrap_or_else(|| format!("type {}", edge.kind.0))
    }

    /// The bytes of a symbol: as many as its size says, or else up to the next global or typed symbol.
    pub fn extent(&self, symbol: &Symbol) -> Option<(BlockId, Range<u64>)> {
        let Definition::InBlock { block, offset } = symbol.definition else { return None };
        let size = self.object.block(block).content.size();
        let ends_it = |label: &&Label| {
            let next = self.object.symbol(label.symbol);
            label.offset > offset && (next.binding != Binding::Local || next.kind != SymbolKind::Untyped)
        };
        let end = match symbol.size {
            0 => self.labels[block.0 as usize].iter().find(ends_it).map_or(size, |label| label.offset),
            known => offset.saturating_add(known),
        };
        Some((block, offset.min(size)..end.min(size)))
    }

    /// The loaded block that holds an address of a linked file.
    fn locate(&self, address: u64) -> Option<(BlockId, u64)> {
        self.entry.and_then(|_| crate::formats::locate(&self.object, &self.addresses, address))
    }

    /// The sections that hold code.
    pub fn code(&self) -> impl Iterator<Item = (BlockId, &Block)> {
        self.blocks()
            .filter(|(_, block)| block.flags.contains(BlockFlags::EXECUTE) && !block.bytes().is_empty())
    }
}

/// A linked file can have a symbol in two tables.
fn listed_symbols(object: &Object) -> impl Iterator<Item = (SymbolId, &Symbol)> {
    let mut seen = FxHashSet::default();
    (0..).map(SymbolId).zip(&object.symbols).filter(move |(_, symbol)| {
        let place = match symbol.definition {
            Definition::InBlock { block, offset } => Some((block, offset)),
            _ => None,
        };
        !symbol.name.is_empty()
            && !matches!(symbol.kind, SymbolKind::Section | SymbolKind::File)
            && seen.insert((symbol.name.as_str(), place))
    })
}
