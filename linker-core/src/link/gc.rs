//! `--gc-sections`: keeps the blocks that the roots can reach.
//!
//! Unwind records point at their functions, but must not keep them. So a frame description is followed
//! only once its function is reached, and a block that describes another is reached with that one.

use rustc_hash::FxHashMap;

use super::builtins::Marker;
use super::layout::Program;
use super::reference::Key;
use super::symbols::{GlobalIndex, Place, Rule};
use super::unwind::{self, is_frame_table};
use super::{BlockIndex, Fate, Link, SymbolRef};
use crate::graph::{Block, BlockFlags, BlockKind, Edge};

#[derive(Default)]
struct Marking<'a> {
    reached: Vec<bool>,
    pending: Vec<BlockIndex>,
    /// The blocks, and the edges of other blocks, that come to life with each block.
    companions: FxHashMap<BlockIndex, Vec<BlockIndex>>,
    frames: FxHashMap<BlockIndex, Vec<(u32, &'a Edge)>>,
    /// The blocks that `__start_NAME` and `__stop_NAME` enclose.
    enclosed: FxHashMap<&'a str, Vec<BlockIndex>>,
}

impl Link {
    pub(super) fn collect_garbage(&mut self, program: &Program<'_>) {
        if !self.options.gc_sections {
            return;
        }
        let mut marking = Marking { reached: vec![false; self.blocks.len()], ..Marking::default() };
        let mut groups = FxHashMap::default();
        for (index, block) in self.kept_blocks() {
            let file = self.placed(index).file;
            let is_loaded = block.flags.contains(BlockFlags::ALLOC);
            if let Some(leader) = self.leader(index) {
                marking.companions.entry(leader).or_default().push(index);
            } else if is_frame_table(block) {
                marking.add_frames(self, index);
            } else if !is_loaded || file == self.tables.file {
                marking.reached[index as usize] = true;
            } else if self.placed(index).keep
                || is_root(block)
                || self.options.is_windows() && block.group.is_none()
            {
                marking.reach(index);
            }
            if let Some(group) = block.group.filter(|_| is_loaded) {
                let first = *groups.entry((file, group)).or_insert(index);
                marking.companions.entry(first).or_default().push(index);
                marking.companions.entry(index).or_default().push(first);
            }
            if !block.name.starts_with('.') {
                marking.enclosed.entry(&block.name).or_default().push(index);
            }
        }
        let named = self
            .root_names(program)
            .into_iter()
            .chain(["_init".into(), "_fini".into()])
            .filter_map(|name| self.symbols.find(&name));
        let read = self.script_references(program).into_iter().filter_map(|name| self.symbols.index(name));
        let exported = self.symbols.indices().filter(|index| self.symbols[*index].exported);
        named.chain(read).chain(exported).for_each(|index| marking.reach_global(self, index));

        while let Some(index) = marking.pending.pop() {
            let file = self.placed(index).file;
            let frames = marking.frames.remove(&index).unwrap_or_default();
            self.block(index)
                .edges
                .iter()
                .map(|edge| (file, edge))
                .chain(frames)
                .for_each(|(file, edge)| marking.follow(self, file, edge));
            marking
                .companions
                .remove(&index)
                .into_iter()
                .flatten()
                .for_each(|companion| marking.reach(companion));
        }
        let reached = marking.reached;
        for (placed, _) in
            self.blocks.iter_mut().zip(reached).filter(|(placed, reached)| placed.is_kept() && !reached)
        {
            placed.fate = Fate::Unused;
        }
    }
}

impl<'a> Marking<'a> {
    fn reach(&mut self, index: BlockIndex) {
        if !std::mem::replace(&mut self.reached[index as usize], true) {
            self.pending.push(index);
        }
    }

    fn reach_global(&mut self, link: &Link, index: GlobalIndex) {
        let mut place = link.symbols[index].place;
        if let Place::Computed(at) = place {
            let computed = &link.symbols.computed[at as usize];
            place = computed.shadowed;
            if let Rule::Marker(Marker::Section { name, .. }) = &computed.rule {
                self.enclosed.remove(name.as_str()).into_iter().flatten().for_each(|block| self.reach(block));
            }
        }
        if let Place::InBlock(block, _) = place {
            self.reach(block);
        }
    }

    fn follow(&mut self, link: &Link, file: u32, edge: &Edge) {
        let target = link.target(SymbolRef { file, symbol: edge.symbol }, 0);
        match (target.key, target.block()) {
            (Key::Global(index), _) => self.reach_global(link, index),
            (_, Some(block)) if link.placed(block).is_kept() => self.reach(block),
            _ => {}
        }
    }

    fn add_frames(&mut self, link: &'a Link, index: BlockIndex) {
        let (file, block) = (link.placed(index).file, link.block(index));
        self.reached[index as usize] = true;
        for record in unwind::records(block) {
            let edges = record.edges(block);
            match link.function_of(index, &record) {
                Some(function) => {
                    self.frames.entry(function).or_default().extend(edges.iter().map(|edge| (file, edge)))
                }
                None if record.common.is_none() => {
                    edges.iter().for_each(|edge| self.follow(link, file, edge))
                }
                None => {}
            }
        }
    }
}

/// Whether start-up code or a loader finds the block with no reference to it.
fn is_root(block: &Block) -> bool {
    let is_named = |prefix: &&str| {
        block.name.strip_prefix(*prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    block.flags.contains(BlockFlags::RETAIN)
        || matches!(block.kind, BlockKind::InitArray | BlockKind::FiniArray | BlockKind::PreinitArray)
        || block.kind == BlockKind::Note && block.group.is_none()
        || [".init", ".fini", ".jcr"].contains(&block.name.as_str())
        || [".ctors", ".dtors", ".init_array", ".fini_array", ".preinit_array"].iter().any(is_named)
}
