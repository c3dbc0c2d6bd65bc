//! The tables that exceptions unwind by: DWARF's `.eh_frame`, and 32-bit Arm's `.ARM.exidx`.
//!
//! `.eh_frame` is a run of records. A description belongs to one function and points back to a common
//! record. Descriptions of dropped functions go, equal common records are shared, and a zero ends the run.
//!
//! `.ARM.exidx` is searched by address, and an entry lasts until the next. So its blocks are sorted as
//! their code is, code without any gets an entry that stops the unwinder, and so does the end.

use rustc_hash::FxHashMap;

use super::pieces::Piece;
use super::tables::Table;
use super::{BlockIndex, Fate, Link, SymbolRef};
use crate::formats::elf::ARM_EXIDX;
use crate::graph::{Block, BlockFlags, Definition, Edge};

/// The second word of an index entry whose function cannot be unwound.
pub(crate) const CANNOT_UNWIND: u32 = 1;

#[derive(Default)]
pub(crate) struct Unwind {
    /// The frame descriptions that are kept.
    pub frames: Vec<Frame>,
    /// Each block of code, with its block of `.ARM.exidx` if it has one.
    code: Vec<(BlockIndex, Option<BlockIndex>)>,
    pub index: Vec<IndexEntry>,
}

impl Unwind {
    pub fn first_code(&self) -> Option<BlockIndex> {
        self.code.first().map(|(code, _)| *code)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub block: BlockIndex,
    pub record: Record,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IndexEntry {
    Input(BlockIndex),
    /// Stops the unwinder from the start of this code, or from its end.
    Stop {
        code: BlockIndex,
        end: bool,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub offset: u32,
    pub size: u32,
    /// For a description, the offset of its common record.
    pub common: Option<u32>,
    first_edge: u32,
    edge_count: u32,
}

impl Record {
    pub fn edges<'a>(&self, block: &'a Block) -> &'a [Edge] {
        &block.edges[self.first_edge as usize..][..self.edge_count as usize]
    }
}

pub(crate) fn is_frame_table(block: &Block) -> bool {
    block.name == ".eh_frame"
}

fn word_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The records of a block, up to its terminator or to anything that is not a record.
pub(crate) fn records(block: &Block) -> impl Iterator<Item = Record> {
    let (mut offset, mut first_edge) = (0u32, 0);
    std::iter::from_fn(move || {
        let size = word_at(block.bytes(), offset as usize).filter(|length| *length >= 4)?.checked_add(4)?;
        let end = offset.checked_add(size).filter(|end| *end as usize <= block.bytes().len())?;
        let back = word_at(block.bytes(), offset as usize + 4)?;
        let common = if back == 0 { None } else { Some((offset + 4).checked_sub(back)?) };
        let edge_count =
            block.edges[first_edge as usize..].iter().take_while(|edge| edge.offset < end).count() as u32;
        let record = Record { offset, size, common, first_edge, edge_count };
        (offset, first_edge) = (end, first_edge + edge_count);
        Some(record)
    })
}

impl Link {
    /// The block that a description belongs to. It is the file's own, even if another file's copy prevails.
    pub(super) fn function_of(&self, index: BlockIndex, record: &Record) -> Option<BlockIndex> {
        let edge = record
            .edges(self.block(index))
            .first()
            .filter(|edge| record.common.is_some() && edge.offset == record.offset + 8)?;
        let file = self.placed(index).file;
        match self.object(file).symbol(edge.symbol).definition {
            Definition::InBlock { block, .. } => Some(self.block_index(file, block)),
            _ => self.target(SymbolRef { file, symbol: edge.symbol }, 0).block(),
        }
    }

    /// Prunes the `.eh_frame` blocks of one output section.
    pub(super) fn prune_frames(&mut self, blocks: &[BlockIndex]) {
        let units: Vec<_> =
            blocks.iter().map(|index| self.files[self.placed(*index).file as usize].unit.clone()).collect();
        let mut shared = FxHashMap::default();
        let mut list = Vec::new();
        for (&index, unit) in blocks.iter().zip(&units) {
            let file = self.placed(index).file;
            let block = &unit.object.blocks[(index - self.files[file as usize].first_block) as usize];
            let is_live = |record: &Record| {
                self.function_of(index, record).is_some_and(|function| self.placed(function).is_kept())
            };
            list.clear();
            list.extend(records(block).map(|record| (record, is_live(&record))));
            let end = list.last().map_or(0, |(record, _)| (record.offset + record.size) as usize);
            if block.bytes()[end..].iter().any(|byte| *byte != 0)
                || !block.edges.is_sorted_by_key(|edge| edge.offset)
            {
                let message = format!("`.eh_frame` has a malformed record at offset {end:#x}");
                self.diagnostics.push(self.error_in(file, block.loc, crate::codes::BAD_INPUT, message));
                list.clear();
            }
            let mut used: Vec<u32> =
                list.iter().filter(|(_, live)| *live).filter_map(|(record, _)| record.common).collect();
            used.dedup();
            used.sort_unstable();
            let mut size = 0;
            for &(record, mut kept) in &list {
                let mut home = (index, size);
                if kept {
                    self.unwind.frames.push(Frame { block: index, record });
                } else if record.common.is_none() && used.binary_search(&record.offset).is_ok() {
                    let personality = record.edges(block).first().map(|edge| {
                        (self.target(SymbolRef { file, symbol: edge.symbol }, 0).key, edge.addend)
                    });
                    let bytes = &block.bytes()[record.offset as usize..][..record.size as usize];
                    home = *shared.entry((bytes, personality)).or_insert(home);
                    kept = home == (index, size);
                }
                self.pieces.push(Piece {
                    from: record.offset,
                    size: record.size,
                    home: home.0,
                    to: home.1,
                    kept,
                });
                size += if kept { record.size } else { 0 };
            }
            self.pieces.push(Piece { from: end as u32, size: 0, home: index, to: size, kept: false });
            let terminator = if Some(&index) == blocks.last() { 4 } else { 0 };
            self.close_pieces(index, size + terminator);
            // Padding between two blocks would read as the terminator.
            if Some(&index) != blocks.first() {
                self.placed_mut(index).align_shift = 0;
            }
        }
    }

    pub(super) fn gather_unwind_tables(&mut self) {
        let table = self.table(Table::UnwindIndex);
        if self.placed(table).fate == Fate::Dropped {
            return;
        }
        let inputs = self.kept_blocks().filter(|(index, block)| block.kind == ARM_EXIDX && *index != table);
        let described: FxHashMap<BlockIndex, BlockIndex> =
            inputs.filter_map(|(index, _)| Some((self.leader(index)?, index))).collect();
        described.values().for_each(|index| self.placed_mut(*index).fate = Fate::Dropped);
        if !described.is_empty() && self.placed(table).is_kept() {
            let is_code = |block: &Block| {
                block.flags.contains(BlockFlags::ALLOC | BlockFlags::EXECUTE) && block.content.size() > 0
            };
            let code = self.kept_blocks().filter(|(_, block)| is_code(block));
            self.unwind.code = code.map(|(index, _)| (index, described.get(&index).copied())).collect();
            // Their edges are scanned before there are addresses to sort by.
            for index in self.unwind.code.clone().into_iter().filter_map(|(_, index)| index) {
                self.placed_mut(index).fate = Fate::Absorbed;
            }
            self.placed_mut(table).size = 8;
        }
    }

    /// Orders the index by the current addresses, and leaves out each entry that repeats the one before.
    pub(super) fn arrange_unwind_index(&mut self) {
        let mut code = std::mem::take(&mut self.unwind.code);
        code.sort_by_key(|(index, _)| self.placed(*index).address);
        let table = *self.placed(self.table(Table::UnwindIndex));
        let (mut entries, mut size, mut previous) = (Vec::new(), 0, None);
        // An entry reaches 1 GiB. Code that is further away, and has none of its own, does without.
        let is_near = |block: BlockIndex| {
            (self.placed(block).address.wrapping_sub(table.address) as i32).unsigned_abs() < 0x3f00_0000
        };
        let listed: Vec<_> = code
            .iter()
            .copied()
            .filter(|(block, described)| described.is_some() || is_near(*block))
            .collect();
        for &(block, described) in &listed {
            let words: Vec<Option<u32>> = match described {
                Some(index) => self
                    .block(index)
                    .bytes()
                    .chunks(8)
                    .map(|entry| word_at(entry, 4).filter(|word| *word == CANNOT_UNWIND || word >> 31 == 1))
                    .collect(),
                None => vec![Some(CANNOT_UNWIND)],
            };
            let repeats = previous.is_some() && words.iter().all(|word| *word == previous);
            if let Some(index) = described {
                let placed = self.placed_mut(index);
                placed.fate = if repeats { Fate::Dropped } else { Fate::Absorbed };
                (placed.address, placed.section) = (table.address.wrapping_add(size), table.section);
            }
            if !repeats {
                entries
                    .push(described.map_or(IndexEntry::Stop { code: block, end: false }, IndexEntry::Input));
                size += described.map_or(8, |index| self.placed(index).size);
                previous = words.last().copied().flatten();
            }
        }
        if let Some(&(last, _)) = listed.last() {
            entries.push(IndexEntry::Stop { code: last, end: true });
            self.placed_mut(self.table(Table::UnwindIndex)).size = size + 8;
        }
        (self.unwind.code, self.unwind.index) = (code, entries);
    }
}
