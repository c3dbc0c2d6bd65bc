//! The link: a list of passes over one [`Link`].
//!
//! It computes an address for everything and checks every edge, but patches no bytes, so it is cheap
//! enough to run on each keystroke. The writers in `output` ask it the same questions again. No pass
//! stops at an error: what cannot be resolved is left alone by the passes that follow.

mod blame;
mod builtins;
mod check;
mod commons;
mod direct;
mod directives;
pub(crate) mod dynamic;
mod erratum;
mod exports;
mod gc;
mod interworking;
mod landing_pads;
pub(crate) mod layout;
pub(crate) mod pieces;
pub(crate) mod platform;
pub(crate) mod reference;
mod resolve;
pub(crate) mod scan;
pub(crate) mod stubs;
pub(crate) mod symbols;
pub(crate) mod tables;
mod undefined;
pub(crate) mod unwind;
pub(crate) mod veneers;
pub(crate) mod windows;
pub(crate) mod witnesses;

use std::sync::Arc;

use addend_isa::reloc::Relocs;
use addend_syntax::{Diagnostic, Span};

use crate::graph::{Block, BlockFlags, BlockId, Object, SymbolId};
use crate::input::{Input, SharedLibrary, Unit};
use crate::options::{LinkOptions, OutputKind};
use layout::Layout;
use platform::Platform;
use symbols::Symbols;

/// How many times veneers are added before a branch that still needs one is an error.
const MAX_ROUNDS: usize = 30;

pub(crate) struct Link {
    pub options: LinkOptions,
    pub relocs: &'static Relocs,
    pub platform: Platform,
    /// In link order. After the inputs come those that the link makes itself.
    pub files: Vec<File>,
    pub libraries: Vec<Library>,
    /// The blocks of all the files, end to end.
    pub blocks: Vec<Placed>,
    pub symbols: Symbols,
    pub pieces: pieces::Pieces,
    pub unwind: unwind::Unwind,
    pub tables: tables::Tables,
    pub dynamic: dynamic::Dynamic,
    pub veneers: veneers::Veneers,
    pub imports: windows::Imports,
    directives: directives::Directives,
    pub layout: Layout,
    pub entry: u64,
    /// A name that may be defined elsewhere, and was used.
    pub left_undefined: Option<smol_str::SmolStr>,
    pub diagnostics: Vec<Diagnostic>,
}

pub(crate) struct File {
    pub unit: Arc<Unit>,
    pub first_block: u32,
    pub origin: Option<Span>,
    /// For an archive member: the reference that brought it in.
    pub pulled_by: Option<SymbolRef>,
}

pub(crate) struct Library {
    pub contents: Arc<SharedLibrary>,
    pub needed: bool,
}

/// A symbol of one of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SymbolRef {
    pub file: u32,
    pub symbol: SymbolId,
}

/// An index into [`Link::blocks`].
pub(crate) type BlockIndex = u32;

/// Stands for no index.
pub(crate) const NONE: u32 = u32::MAX;

/// What the link has decided about a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub address: u64,
    pub size: u64,
    pub file: u32,
    /// Its output section.
    pub section: u32,
    /// An index into [`pieces::Pieces`], if parts of it are left out.
    pub pieces: u32,
    pub align_shift: u8,
    pub fate: Fate,
    /// The script says `KEEP`.
    pub keep: bool,
    pub thread_local: bool,
    /// It is loaded and executable.
    pub is_code: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Live,
    /// It is laid out within one of the link's own tables.
    Absorbed,
    /// Another file's copy is used.
    Duplicate,
    /// `/DISCARD/` matches it.
    Discarded,
    /// Nothing refers to it.
    Unused,
    /// It speaks to the linker, or is stripped.
    Dropped,
}

impl Placed {
    pub fn is_kept(&self) -> bool {
        matches!(self.fate, Fate::Live | Fate::Absorbed)
    }

    pub fn align(&self) -> u64 {
        1 << self.align_shift
    }

    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.size)
    }
}

impl Link {
    pub fn run(inputs: &[Input], options: &LinkOptions) -> Link {
        let mut link = Link::new(options.clone());
        let program = layout::Program::new(options, &mut link.diagnostics);
        link.resolve(inputs, &program);
        link.allocate_commons();
        link.bind_fallbacks();
        link.detect_platform();
        link.add_tables();
        link.declare_script_symbols(&program);
        let mut plan = link.match_sections(&program);
        link.declare_builtins(&plan);
        link.choose_exports(&program);
        link.collect_garbage(&program);
        link.gather_unwind_tables();
        link.gather_imports();
        if !program.is_default {
            link.report_orphans(&plan);
        }
        link.complete_plan(&mut plan);
        link.merge_pieces(&plan);
        if link.is_dynamic() {
            // The scan has to know which of the script's symbols are addresses.
            link.assign_addresses(&program, &plan);
        }
        link.scan();
        link.size_tables();
        link.settle(&program, &plan);
        link.check_layout(&program);
        link.find_entry(&program);
        if options.scripts.iter().any(|script| script.has_errors()) {
            // Whatever the unreadable part said is missing from the layout, so little else is certain.
            link.diagnostics.retain(|found| {
                [crate::codes::DUPLICATE_SYMBOL, crate::codes::BAD_INPUT].contains(&found.code)
            });
        }
        link
    }

    /// Lays the program out, with the veneers that it turns out to need.
    fn settle(&mut self, program: &layout::Program<'_>, plan: &layout::Plan<'_>) {
        for round in 1.. {
            let in_layout = self.assign_addresses(program, plan);
            let mut findings = self.check_edges(program, false);
            if round < MAX_ROUNDS && (self.add_veneers(plan, &findings.far) || self.avoid_erratum(plan)) {
                continue;
            }
            if !findings.far.is_empty() {
                findings = self.check_edges(program, true);
            }
            self.left_undefined = self.left_undefined.take().or(findings.excused);
            return self.diagnostics.extend(in_layout.into_iter().chain(findings.diagnostics));
        }
    }

    fn new(mut options: LinkOptions) -> Link {
        if options.is_windows() && options.output == OutputKind::Pie {
            // Every Windows program can be moved, by its base relocations.
            options.output = OutputKind::Executable;
        }
        let (files, libraries, blocks, symbols, pieces, unwind, tables, dynamic) = Default::default();
        let (veneers, imports, layout, entry, left_undefined, diagnostics, platform) = Default::default();
        let relocs = options.target.arch.relocs();
        Link {
            options,
            relocs,
            platform,
            files,
            libraries,
            blocks,
            symbols,
            pieces,
            unwind,
            tables,
            dynamic,
            veneers,
            imports,
            directives: Default::default(),
            layout,
            entry,
            left_undefined,
            diagnostics,
        }
    }

    /// Adds a file's blocks to the link, and returns its index.
    fn add_file(&mut self, unit: Arc<Unit>, origin: Option<Span>, pulled_by: Option<SymbolRef>) -> u32 {
        let (file, first_block) = (self.files.len() as u32, self.blocks.len() as u32);
        self.blocks.extend(unit.object.blocks.iter().map(|block| Placed {
            address: 0,
            size: block.content.size(),
            file,
            section: NONE,
            pieces: NONE,
            align_shift: block.align.max(1).trailing_zeros() as u8,
            fate: Fate::Live,
            keep: false,
            is_code: block.flags.contains(BlockFlags::ALLOC | BlockFlags::EXECUTE),
            thread_local: block.flags.contains(BlockFlags::TLS),
        }));
        self.files.push(File { unit, first_block, origin, pulled_by });
        file
    }

    #[inline]
    pub fn object(&self, file: u32) -> &Object {
        &self.files[file as usize].unit.object
    }

    #[inline]
    pub fn placed(&self, index: BlockIndex) -> &Placed {
        &self.blocks[index as usize]
    }

    pub fn placed_mut(&mut self, index: BlockIndex) -> &mut Placed {
        &mut self.blocks[index as usize]
    }

    #[inline]
    pub fn block(&self, index: BlockIndex) -> &Block {
        let file = &self.files[self.placed(index).file as usize];
        file.unit.object.block(BlockId(index - file.first_block))
    }

    #[inline]
    pub fn block_index(&self, file: u32, block: BlockId) -> BlockIndex {
        self.files[file as usize].first_block + block.0
    }

    /// Every block, whatever its fate.
    pub fn all_blocks(&self) -> impl Iterator<Item = (BlockIndex, &Block)> {
        self.files.iter().flat_map(|file| (file.first_block..).zip(&file.unit.object.blocks))
    }

    pub fn kept_blocks(&self) -> impl Iterator<Item = (BlockIndex, &Block)> {
        self.all_blocks().filter(|(index, _)| self.placed(*index).is_kept())
    }

    /// The block that this one describes.
    pub fn leader(&self, index: BlockIndex) -> Option<BlockIndex> {
        self.block(index).linked_to.map(|leader| self.block_index(self.placed(index).file, leader))
    }

    pub fn word_size(&self) -> u64 {
        self.options.target.pointer_size().into()
    }
}

/// Rounds up to a multiple of `align`, which a script may make any number. Addresses wrap.
pub(crate) fn align_up(value: u64, align: u64) -> u64 {
    match align {
        0 => value,
        _ if align.is_power_of_two() => value.wrapping_add(align - 1) & !(align - 1),
        _ => value.wrapping_add(align - 1) / align * align,
    }
}
