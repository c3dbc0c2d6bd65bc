//! A finished link: its diagnostics, the answers that an editor or a debugger asks of it, and its files.

use std::sync::Arc;

use addend_isa::FloatAbi;
use addend_syntax::Diagnostic;
use smol_str::SmolStr;

use crate::graph::{BlockFlags, BlockId, Edge, Object, SymbolId};
use crate::image::Image;
use crate::input::Input;
use crate::link::layout::Part;
use crate::link::reference::{Reference, State, Target};
use crate::link::{Fate, Link, SymbolRef};
use crate::options::LinkOptions;
use crate::output::{self, OutputError, OutputFormat};

/// Links `inputs`, in order. This finds every address and every fault, but writes no bytes until asked.
pub fn link(inputs: &[Input], options: &LinkOptions) -> Linked {
    let mut link = Link::run(inputs, options);
    Linked { diagnostics: std::mem::take(&mut link.diagnostics), link }
}

/// Does the work that the first link with these options would start with, so that it can overlap other work.
pub fn warm_up(options: &LinkOptions) {
    if !options.scripts.iter().any(|script| script.lays_out()) {
        crate::link::layout::default_script(options);
    }
}

pub struct Linked {
    pub diagnostics: Vec<Diagnostic>,
    link: Link,
}

/// One of a link's objects: an input, an archive member, or one that the link made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(u32);

/// What a symbol comes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// The real address. `None` if it is undefined, left out, or in a shared library.
    pub address: Option<u64>,
    /// The address that a pointer to it holds: odd for a Thumb function, a stub's for an indirect one.
    pub pointer: Option<u64>,
    /// The output section.
    pub section: Option<SmolStr>,
    pub defined_by: Option<(ObjectId, SymbolId)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegionUse {
    pub name: SmolStr,
    pub origin: u64,
    pub length: u64,
    /// From the origin to the end of the highest section.
    pub used: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkedSection {
    pub name: SmolStr,
    pub address: u64,
    pub load_address: u64,
    pub size: u64,
    pub flags: BlockFlags,
    pub zero_fill: bool,
    /// The regions that it runs in and is stored in.
    pub region: Option<SmolStr>,
    pub load_region: Option<SmolStr>,
    /// By ascending address.
    pub blocks: Vec<LinkedBlock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkedBlock {
    pub object: ObjectId,
    pub block: BlockId,
    pub address: u64,
    pub size: u64,
}

impl Linked {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// In link order.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, &Arc<Object>)> {
        (0..).map(ObjectId).zip(self.link.files.iter().map(|file| &file.unit.object))
    }

    pub fn object(&self, id: ObjectId) -> &Arc<Object> {
        &self.link.files[id.0 as usize].unit.object
    }

    pub fn find_object(&self, object: &Arc<Object>) -> Option<ObjectId> {
        self.objects().find(|(_, own)| Arc::ptr_eq(own, object)).map(|(id, _)| id)
    }

    /// The reference that brought an archive member in.
    pub fn pulled_by(&self, id: ObjectId) -> Option<(ObjectId, SymbolId)> {
        self.link.files[id.0 as usize].pulled_by.map(|by| (ObjectId(by.file), by.symbol))
    }

    /// `None` for a block that is left out.
    pub fn block_address(&self, id: ObjectId, block: BlockId) -> Option<u64> {
        let placed = self.link.placed(self.link.block_index(id.0, block));
        placed.is_kept().then_some(placed.address)
    }

    /// Where an offset in a block ends up, even if the block's strings are merged with others.
    pub fn address_in(&self, id: ObjectId, block: BlockId, offset: u64) -> Option<u64> {
        self.block_address(id, block)
            .map(|_| self.link.address_in(self.link.block_index(id.0, block), offset))
    }

    /// The blocks that garbage collection removed.
    pub fn unused_blocks(&self) -> impl Iterator<Item = (ObjectId, BlockId)> {
        let unused = (0..).zip(&self.link.blocks).filter(|(_, placed)| placed.fate == Fate::Unused);
        unused.map(|(index, placed)| {
            (ObjectId(placed.file), BlockId(index - self.link.files[placed.file as usize].first_block))
        })
    }

    pub fn symbol(&self, id: ObjectId, symbol: SymbolId) -> Resolved {
        self.resolved(&self.link.target(SymbolRef { file: id.0, symbol }, 0))
    }

    /// A global symbol, or a script's.
    pub fn lookup(&self, name: &str) -> Option<Resolved> {
        self.link.symbols.find(name).map(|index| self.resolved(&self.link.global_target(index, 0)))
    }

    fn resolved(&self, target: &Target) -> Resolved {
        let link = &self.link;
        let is_placed = matches!(target.state, State::Image | State::Absolute | State::Absent);
        let section = link.section_of(target).and_then(|section| link.layout.sections.get(section as usize));
        Resolved {
            address: is_placed.then_some(target.address),
            pointer: is_placed.then(|| link.pointer_to(target)),
            section: section.map(|section| section.name.clone()),
            defined_by: link.defining_symbol(target).map(|symbol| (ObjectId(symbol.file), symbol.symbol)),
        }
    }

    /// The numbers of one of a block's edges, unless it or its target has no address.
    pub fn edge(&self, id: ObjectId, block: BlockId, edge: &Edge) -> Option<Reference> {
        let link = &self.link;
        let index = link.block_index(id.0, block);
        let place =
            self.block_address(id, block)?.wrapping_add(link.output_offset(index, edge.offset)?.into());
        let target = link.target(SymbolRef { file: id.0, symbol: edge.symbol }, edge.addend);
        let row = link
            .relocs
            .get(edge.kind)
            .filter(|_| !matches!(target.state, State::Undefined | State::Dropped))?;
        Some(link.reference(index, edge, row, &target, place))
    }

    pub fn has_veneers(&self) -> bool {
        self.link.veneers.carries_branches()
    }

    pub fn regions(&self) -> Vec<RegionUse> {
        let regions = self.link.layout.regions.iter();
        regions
            .map(|region| RegionUse {
                name: region.name.clone(),
                origin: region.origin,
                length: region.length,
                used: region.used(),
            })
            .collect()
    }

    /// The output sections that are written, in order, and then the script's empty ones.
    pub fn sections(&self) -> Vec<LinkedSection> {
        let (link, layout) = (&self.link, &self.link.layout);
        let empty = layout.sections.iter().filter(|section| section.size == 0 && section.span.is_some());
        let region = |index: Option<usize>| index.map(|index| layout.regions[index].name.clone());
        let block = |part: &Part| {
            let Part::Block(index) = part else { return None };
            let placed = link.placed(*index);
            let block = BlockId(index - link.files[placed.file as usize].first_block);
            Some(LinkedBlock {
                object: ObjectId(placed.file),
                block,
                address: placed.address,
                size: placed.size,
            })
        };
        let sections = layout.written().chain(empty).map(|section| LinkedSection {
            name: section.name.clone(),
            address: section.address,
            load_address: section.load_address,
            size: section.size,
            flags: section.flags,
            zero_fill: section.zero_fill,
            region: region(section.region),
            load_region: region(section.load_region),
            blocks: section.parts.iter().filter_map(block).collect(),
        });
        sections.collect()
    }

    fn check_complete(&self) -> Result<(), OutputError> {
        match &self.link.left_undefined {
            _ if self.has_errors() || self.link.options.scripts.iter().any(|script| script.has_errors()) => {
                Err(OutputError("the link has errors".into()))
            }
            Some(name) => Err(OutputError(format!("`{name}` is not defined"))),
            None => Ok(()),
        }
    }

    /// The bytes of an output file. Only a map can be had from a link with errors.
    pub fn write(&self, format: OutputFormat) -> Result<Vec<u8>, OutputError> {
        if format != OutputFormat::Map {
            self.check_complete()?;
        }
        output::write(&self.link, format)
    }

    /// Writes a link that has no errors to an empty file, with less memory than its bytes would take.
    pub fn write_to(&self, format: OutputFormat, file: &std::fs::File) -> Result<(), OutputError> {
        self.check_complete()?;
        output::write_to(&self.link, format, file)
    }

    /// The program as a loader sees it.
    pub fn image(&self) -> Result<Image, OutputError> {
        self.check_complete()?;
        let image =
            Image::read_for(&output::write_elf(&self.link)?.into(), self.link.options.target.custom())
                .map_err(|error| OutputError(error.0))?;
        // What the objects say of themselves holds for the code in them, whatever the link was told.
        let abi =
            self.link.platform.hard_float.map(|hard| if hard { FloatAbi::Hard } else { FloatAbi::SoftFp });
        Ok(Image { target: self.link.options.target.clone().with_float_abi(abi), ..image })
    }
}
