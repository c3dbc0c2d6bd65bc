//! Writes the bytes of output sections: blocks with their edges patched, veneers, and a script's data.

use addend_isa::Arch;
use addend_isa::reloc::{Misfit, Operand, aarch64, arm};

use super::OutputError;
use crate::graph::{BlockFlags, Edge};
use crate::link::layout::{Part, Section};
use crate::link::reference::State;
use crate::link::veneers::{Pool, Purpose};
use crate::link::{BlockIndex, Link, SymbolRef, unwind};

const BRANCH: u32 = 0x1400_0000;

impl From<Misfit> for OutputError {
    fn from(misfit: Misfit) -> OutputError {
        OutputError(format!("a veneer or a table is too far from what it refers to: {misfit}"))
    }
}

/// Makes `bx rN` into `mov pc, rN`, with the same condition.
fn replace_bx(instruction: &mut [u8; 4]) {
    const OPERANDS: u32 = 0xf000_000f;
    let word = u32::from_le_bytes(*instruction);
    if word & !OPERANDS == 0x012f_ff10 {
        *instruction = (word & OPERANDS | 0x01a0_f000).to_le_bytes();
    }
}

impl Link {
    pub(super) fn part_range(&self, part: &Part) -> (u64, u64) {
        match *part {
            Part::Block(index) => (self.placed(index).address, self.placed(index).size),
            Part::Pool(index) => {
                (self.veneers.pools[index as usize].address, self.veneers.pools[index as usize].size)
            }
            Part::Bytes { address, size, .. } => (address, size),
        }
    }

    pub(super) fn write_part(&self, part: &Part, out: &mut [u8]) -> Result<(), OutputError> {
        match part {
            Part::Block(index) if let Some(table) = self.table_of(*index) => self.write_table(table, out),
            Part::Block(index) => self.write_block(*index, out),
            Part::Pool(index) => self.write_pool(&self.veneers.pools[*index as usize], out),
            Part::Bytes { pattern, .. } => {
                out.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, own)| *byte = *own);
                Ok(())
            }
        }
    }

    pub(super) fn write_block(&self, index: BlockIndex, out: &mut [u8]) -> Result<(), OutputError> {
        let (block, placed) = (self.block(index), self.placed(index));
        self.copy_block(index, out);
        for edge in &block.edges {
            let Some(offset) = self.output_offset(index, edge.offset) else { continue };
            let address = placed.address.wrapping_add(offset.into());
            let place = out.get_mut(offset as usize..).unwrap_or_default();
            let direct = self.direct_value(placed.file, edge, address);
            if direct.and_then(|(row, value)| row.patch(place, value)).is_none() {
                self.write_edge(index, edge, address, place)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn write_edge(
        &self,
        index: BlockIndex,
        edge: &Edge,
        address: u64,
        place: &mut [u8],
    ) -> Result<(), OutputError> {
        let Some(row) = self.relocs.get(edge.kind) else { return Ok(()) };
        if self.options.layout.fix_v4_bx && self.options.target.arch == Arch::Arm && edge.kind == arm::V4BX {
            place.first_chunk_mut().into_iter().for_each(replace_bx);
            return Ok(());
        }
        let block = self.block(index);
        let is_loaded = block.flags.contains(BlockFlags::ALLOC);
        let target =
            self.target(SymbolRef { file: self.placed(index).file, symbol: edge.symbol }, edge.addend);
        if matches!(target.state, State::Dropped | State::Undefined) {
            // A pair of zeros would end a list of ranges early.
            let nowhere = !is_loaded && matches!(block.name.as_str(), ".debug_ranges" | ".debug_loc");
            return Ok(row.apply(place, nowhere.into())?);
        }
        let mut reference = self.reference(index, edge, row, &target, address);
        if !is_loaded
            && row.formula.operand == Operand::Symbol
            && target.block().is_some_and(|home| self.placed(home).thread_local)
        {
            reference.value = self.module_offset(&target).wrapping_add_signed(edge.addend) as i64;
        }
        reference
            .patch(place)
            .map_err(|misfit| OutputError(self.misfit(index, edge, &reference, &target, misfit).message))
    }

    fn copy_block(&self, index: BlockIndex, out: &mut [u8]) {
        let block = self.block(index);
        let bytes = block.bytes();
        let Some(pieces) = self.pieces_of(index) else { return out[..bytes.len()].copy_from_slice(bytes) };
        for piece in pieces.iter().filter(|piece| piece.kept) {
            out[piece.to as usize..][..piece.size as usize]
                .copy_from_slice(&bytes[piece.from as usize..][..piece.size as usize]);
        }
        if !unwind::is_frame_table(block) {
            return;
        }
        // A description finds its common record by the distance back to it.
        for record in unwind::records(block) {
            if let (Some(common), Some(offset)) =
                (record.common, self.output_offset(index, record.offset + 4))
            {
                let distance = self
                    .address_in(index, u64::from(record.offset) + 4)
                    .wrapping_sub(self.address_in(index, common.into()));
                out[offset as usize..][..4].copy_from_slice(&(distance as u32).to_le_bytes());
            }
        }
    }

    fn write_pool(&self, pool: &Pool, out: &mut [u8]) -> Result<(), OutputError> {
        for veneer in &pool.veneers {
            let goal = match &veneer.purpose {
                Purpose::Branch(_, Some(pad)) => self.veneers.address(*pad),
                Purpose::Branch(edge, None) | Purpose::LandingPad(edge) => {
                    self.veneer_goal(veneer.block, edge).unwrap_or(0)
                }
                Purpose::Detour(offset) => self.address_in(veneer.block, u64::from(*offset) + 4),
            };
            veneer.stub.write(
                self.relocs,
                &mut out[veneer.offset as usize..],
                pool.address + veneer.offset,
                goal,
            )?;
        }
        Ok(())
    }

    /// For each instruction that has a detour: its address, and that of its veneer.
    pub(super) fn detours(&self, section: &Section) -> impl Iterator<Item = (u64, u64)> {
        let pools = section.parts.iter().filter_map(|part| {
            if let Part::Pool(index) = part { Some(&self.veneers.pools[*index as usize]) } else { None }
        });
        let veneers = pools.flat_map(|pool| pool.veneers.iter().map(move |veneer| (pool, veneer)));
        veneers.filter_map(|(pool, veneer)| match veneer.purpose {
            Purpose::Detour(offset) => {
                Some((self.address_in(veneer.block, offset.into()), pool.address + veneer.offset))
            }
            Purpose::Branch(..) | Purpose::LandingPad(_) => None,
        })
    }

    /// Moves each of those, now that it is patched, and leaves a branch in its place. `out` starts at `address`.
    pub(super) fn take_detours(
        &self,
        section: &Section,
        address: u64,
        out: &mut [u8],
    ) -> Result<(), OutputError> {
        let Some(jump) = self.relocs.get(aarch64::JUMP26) else { return Ok(()) };
        for (from, to) in self.detours(section) {
            let (from, to) = ((from - address) as usize, (to - address) as usize);
            out.copy_within(from..from + 4, to);
            out[from..from + 4].copy_from_slice(&BRANCH.to_le_bytes());
            jump.apply(&mut out[from..], to as i64 - from as i64)?;
        }
        Ok(())
    }
}
