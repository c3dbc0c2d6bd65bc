//! A linked image, with the way back from its addresses to lines and names.

mod data;
mod dwarf;
mod launch;
mod lines;
mod names;

use std::cell::OnceCell;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use addend_emulator::{Config, Processor};
use addend_isa::Mode;
use addend_linker_core::Image;
use addend_linker_core::graph::{Block, BlockFlags, BlockId, Definition, Object, Symbol};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub(crate) use self::data::Data;
pub use self::launch::{Launch, LaunchError, Report};
use self::lines::Caches;
pub use self::lines::Place;
pub(crate) use self::lines::Statement;
use self::names::Names;

pub struct Program {
    pub name: String,
    /// The working folder, against which the user's paths are read.
    pub folder: PathBuf,
    pub image: Image,
    /// The memory that a script declares.
    regions: Vec<Range<u64>>,
    /// The source files that we built. A prebuilt program has none.
    units: Vec<Unit>,
    /// Their blocks that are loaded, by address.
    blocks: Vec<PlacedBlock>,
    /// The LLVM IR among them, which the machine runs from its text.
    pub(crate) modules: Vec<addend_ir::Module>,
    /// The arguments of a function that is called by itself.
    pub(crate) buffers: Vec<Data>,
    caches: Caches,
}

struct Unit {
    object: Arc<Object>,
    names: Names,
    is_assembly: bool,
    labels: OnceCell<FxHashMap<SmolStr, (BlockId, u64)>>,
}

impl Unit {
    /// The block that a label is in, and its offset there.
    fn label(&self, name: &str) -> Option<(BlockId, u64)> {
        let place = |symbol: &Symbol| match symbol.definition {
            Definition::InBlock { block, offset } => Some((symbol.name.clone(), (block, offset))),
            _ => None,
        };
        self.labels.get_or_init(|| self.object.symbols.iter().filter_map(place).collect()).get(name).copied()
    }
}

struct PlacedBlock {
    unit: usize,
    block: BlockId,
    range: Range<u64>,
}

impl PlacedBlock {
    fn is_code(&self, block: &Block, address: u64) -> bool {
        match block.modes.is_empty() {
            true => block.flags.contains(BlockFlags::EXECUTE),
            false => block.mode_at(address - self.range.start).is_some(),
        }
    }
}

impl Program {
    /// A program that somebody else linked.
    pub fn prebuilt(name: String, folder: PathBuf, image: Image) -> Program {
        let (regions, units, blocks, modules, buffers, caches) = Default::default();
        Program { name, folder, image, regions, units, blocks, modules, buffers, caches }
    }

    pub fn processor(&self) -> Processor {
        Processor::of(&self.image.target)
    }

    /// What a machine needs to know about this program.
    pub fn config(&self) -> Config {
        Config {
            arguments: vec![self.name.clone()],
            folders: vec![self.folder.clone()],
            regions: self.regions.clone(),
            modules: self.modules.clone(),
            ..Config::default()
        }
    }

    fn block_at(&self, address: u64) -> Option<&PlacedBlock> {
        let before = &self.blocks[..self.blocks.partition_point(|it| it.range.start <= address)];
        before.last().filter(|it| it.range.contains(&address))
    }

    fn block(&self, placed: &PlacedBlock) -> &Block {
        self.units[placed.unit].object.block(placed.block)
    }

    /// The instruction set of the code at an address. `None` for data.
    pub(crate) fn mode_at(&self, address: u64) -> Option<Mode> {
        let modes = &self.image.modes;
        match modes[..modes.partition_point(|(start, _)| *start <= address)].last() {
            _ if !self.is_in_code(address) => None,
            Some((_, mode)) => *mode,
            // With no mapping symbols, a function's own symbol is all that there is to go by.
            None if self.function_at(address, None).is_some_and(|it| it.thumb) => Some(Mode::T32),
            None => Some(self.image.target.mode()),
        }
    }

    /// Whether an address is in assembly that we assembled.
    pub(crate) fn is_hand_written(&self, address: u64) -> bool {
        self.block_at(address).is_some_and(|placed| self.units[placed.unit].is_assembly)
    }

    pub(crate) fn has_hand_written_code(&self) -> bool {
        self.units.iter().any(|unit| unit.is_assembly)
    }
}
