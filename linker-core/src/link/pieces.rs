//! Blocks that lose some of their bytes: merged strings and constants, and frame descriptions.
//!
//! Such a block is cut into pieces. It keeps those that no earlier block holds, closed up, and the rest
//! point to the copy that stands for them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::Plan;
use super::unwind::is_frame_table;
use super::{BlockIndex, Link, NONE, align_up};
use crate::graph::{Block, BlockFlags};
use crate::input::Unit;

const STRIDE: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    /// Its offset in the input block.
    pub from: u32,
    pub size: u32,
    /// The block and the offset where its bytes, or equal ones, end up.
    pub home: BlockIndex,
    pub to: u32,
    /// Whether this is the copy that is written.
    pub kept: bool,
}

#[derive(Default)]
pub(crate) struct Pieces {
    all: Vec<Piece>,
    /// Where each block's pieces end.
    ends: Vec<u32>,
    /// The piece that holds every [`STRIDE`]th byte, which debug sections look up too often for a search.
    guide: Vec<u32>,
    /// Where each block's part of the guide starts and ends.
    guides: Vec<(u32, u32)>,
}

impl Pieces {
    #[inline]
    pub fn push(&mut self, piece: Piece) {
        self.all.push(piece);
    }

    fn close(&mut self) {
        let (first, start) = (self.ends.last().copied().unwrap_or(0), self.guide.len());
        for (at, piece) in (first..).zip(&self.all[first as usize..]) {
            let strides = (piece.from as usize + piece.size.max(1) as usize).div_ceil(STRIDE);
            self.guide.resize(self.guide.len().max(start + strides), at);
        }
        self.guides.push((start as u32, self.guide.len() as u32));
        self.ends.push(self.all.len() as u32);
    }

    /// The last piece of a block that starts at or before an offset.
    #[inline(always)]
    fn at(&self, index: u32, offset: u64) -> Option<&Piece> {
        let (start, end) = *self.guides.get(index as usize)?;
        let guide = &self.guide[start as usize..end as usize];
        let mut at = *guide.get(offset as usize / STRIDE).or(guide.last())? as usize;
        let pieces = &self.all[..self.ends[index as usize] as usize];
        while pieces.get(at + 1).is_some_and(|next| u64::from(next.from) <= offset) {
            at += 1;
        }
        pieces.get(at)
    }

    fn of(&self, index: u32) -> &[Piece] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.all[start as usize..self.ends[index as usize] as usize]
    }
}

impl Link {
    /// Gives a block the pieces pushed since the last one, and its new size.
    pub(super) fn close_pieces(&mut self, index: BlockIndex, size: u32) {
        (self.blocks[index as usize].pieces, self.blocks[index as usize].size) =
            (self.pieces.ends.len() as u32, size.into());
        self.pieces.close();
    }

    pub fn pieces_of(&self, index: BlockIndex) -> Option<&[Piece]> {
        Some(self.placed(index).pieces).filter(|pieces| *pieces != NONE).map(|pieces| self.pieces.of(pieces))
    }

    #[inline(always)]
    fn piece_at(&self, index: BlockIndex, offset: u64) -> Option<&Piece> {
        self.pieces.at(self.placed(index).pieces, offset)
    }

    /// The address that an offset in an input block ends up at.
    #[inline(always)]
    pub fn address_in(&self, index: BlockIndex, offset: u64) -> u64 {
        let placed = self.placed(index);
        if placed.pieces != NONE
            && let Some(piece) = self.piece_at(index, offset)
        {
            return self
                .placed(piece.home)
                .address
                .wrapping_add(piece.to.into())
                .wrapping_add(offset - u64::from(piece.from));
        }
        placed.address.wrapping_add(offset)
    }

    /// Where the bytes at an input offset are written within their block, unless they are left out.
    #[inline(always)]
    pub fn output_offset(&self, index: BlockIndex, offset: u32) -> Option<u32> {
        if self.placed(index).pieces == NONE {
            return Some(offset);
        }
        self.piece_at(index, offset.into())
            .filter(|piece| piece.kept)
            .map(|piece| piece.to + (offset - piece.from))
    }

    pub(super) fn merge_pieces(&mut self, plan: &Plan<'_>) {
        for section in &plan.sections {
            let (mut frames, mut mergeable) = (Vec::new(), Vec::new());
            for index in section.blocks() {
                let block = self.block(index);
                if is_frame_table(block) {
                    frames.push(index);
                } else if self.can_merge(block) {
                    mergeable.push((index, self.files[self.placed(index).file as usize].unit.clone()));
                }
            }
            self.merge(&mergeable);
            self.prune_frames(&frames);
        }
    }

    fn can_merge(&self, block: &Block) -> bool {
        let size = block.bytes().len() as u64;
        block.flags.contains(BlockFlags::MERGE)
            && !block.flags.contains(BlockFlags::WRITE)
            && (block.flags.contains(BlockFlags::ALLOC) || self.options.contents.merge_debug_strings)
            && block.edges.is_empty()
            && (1..1 << 31).contains(&size)
            && size.checked_rem(block.entry_size) == Some(0)
            // Each piece is aligned as the block is, which must not blow it up.
            && block.align <= 64
    }

    fn merge(&mut self, blocks: &[(BlockIndex, Arc<Unit>)]) {
        let mut pools = FxHashMap::<_, FxHashMap<&[u8], (BlockIndex, u32)>>::default();
        for (index, unit) in blocks {
            let block = &unit.object.blocks
                [(index - self.files[self.placed(*index).file as usize].first_block) as usize];
            let strings = block.flags.contains(BlockFlags::STRINGS);
            let pool = pools.entry((strings, block.entry_size, block.align)).or_default();
            let (bytes, width) = (block.bytes(), block.entry_size as usize);
            let (mut from, mut size) = (0, 0);
            while from < bytes.len() {
                let piece =
                    &bytes[from..from + if strings { string_size(&bytes[from..], width) } else { width }];
                // A piece is owed only the alignment that it had: the padding between strings has none.
                let align = block.align.max(1).min(1 << (from as u64 | 1 << 31).trailing_zeros());
                let fresh = (*index, align_up(size.into(), align) as u32);
                let known = pool.entry(piece).or_insert(fresh);
                if !u64::from(known.1).is_multiple_of(align) {
                    *known = fresh;
                }
                let kept = *known == fresh;
                if kept {
                    size = fresh.1 + piece.len() as u32;
                }
                self.pieces.push(Piece {
                    from: from as u32,
                    size: piece.len() as u32,
                    home: known.0,
                    to: known.1,
                    kept,
                });
                from += piece.len();
            }
            self.close_pieces(*index, size);
        }
    }
}

/// The size of the first string, with its terminator, in characters of `width` bytes.
fn string_size(bytes: &[u8], width: usize) -> usize {
    let end = match width {
        1 => memchr::memchr(0, bytes),
        _ => bytes.chunks(width).position(|character| character.iter().all(|byte| *byte == 0)),
    };
    end.map_or(bytes.len(), |end| (end + 1) * width)
}
