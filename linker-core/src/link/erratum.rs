//! Works around erratum 843419 of the Cortex-A53.
//!
//! That core can use a wrong address in a load or store that follows an `adrp` in the last two words of a
//! page, with another load or store between them. The last instruction is moved to a pool and reached by
//! a branch. A few harmless sequences are moved too, which costs 8 bytes each.

use addend_isa::Mode;

use super::layout::Plan;
use super::veneers::{Purpose, Veneer, run_ends};
use super::{BlockIndex, Link, stubs};
use crate::graph::{Block, BlockFlags};

const PAGE: u64 = 0x1000;

/// The offset of the instruction at risk, if the sequence starts at `offset`.
fn at_risk(block: &Block, offset: u64) -> Option<u32> {
    let word = |at: u64| {
        let bytes = block.bytes().get((offset + 4 * at) as usize..)?.first_chunk()?;
        (block.mode_at(offset + 4 * at) == Some(Mode::A64)).then_some(u32::from_le_bytes(*bytes))
    };
    let register = word(0).filter(|adrp| adrp & 0x9f00_0000 == 0x9000_0000)? & 31;
    word(1).filter(|access| access & 0x0a00_0000 == 0x0800_0000)?;
    let uses_page = |access: u32| access & 0x3b00_0000 == 0x3900_0000 && access >> 5 & 31 == register;
    let third = word(2)?;
    // A `nop` is in the same class as the branches, but does not break the sequence.
    let is_branch = third & 0x1c00_0000 == 0x1400_0000 && third >> 24 != 0xd5;
    let at = if uses_page(third) {
        2
    } else {
        word(3).filter(|last| !is_branch && uses_page(*last)).map(|_| 3)?
    };
    Some((offset + 4 * at) as u32)
}

impl Link {
    /// Returns whether anything changed.
    pub(super) fn avoid_erratum(&mut self, plan: &Plan<'_>) -> bool {
        if !self.options.layout.fix_cortex_a53 {
            return false;
        }
        let mut risks: Vec<(BlockIndex, u32)> = Vec::new();
        for (index, block) in
            self.kept_blocks().filter(|(_, block)| block.flags.contains(BlockFlags::EXECUTE))
        {
            for word in [PAGE - 8, PAGE - 4] {
                let offsets = (word.wrapping_sub(self.placed(index).address) % PAGE
                    ..block.bytes().len() as u64)
                    .step_by(PAGE as usize);
                risks.extend(offsets.filter_map(|offset| Some((index, at_risk(block, offset)?))));
            }
        }
        risks.retain(|risk| self.veneers.moved.insert(*risk));
        let ends = if risks.is_empty() { Vec::new() } else { run_ends(self, plan) };
        for &(block, offset) in &risks {
            let place = self.address_in(block, offset.into());
            let detour =
                Veneer { offset: 0, stub: stubs::A64_DETOUR, block, purpose: Purpose::Detour(offset) };
            if self.add_near(detour, (block, place), &ends).is_none() {
                let message = format!(
                    "`{}` is too large for erratum 843419 to be avoided at {place:#x}",
                    self.block(block).name
                );
                self.diagnostics.push(self.error_in(
                    self.placed(block).file,
                    self.block(block).loc,
                    crate::codes::UNSUPPORTED_LINK,
                    message,
                ));
            }
        }
        !risks.is_empty()
    }
}
