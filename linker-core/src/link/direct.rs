//! The short way for the edges that most of a link is made of: straight to an ordinary symbol, and in range.
//!
//! Every other edge, and each one with a fault, takes the long way through `reference`.

use addend_isa::reloc::Direct;

use super::reference::State;
use super::{Link, SymbolRef};
use crate::graph::{Edge, SymbolKind};

impl Link {
    /// The row and the value of an edge at the address `place`, if there is nothing more to say about it.
    #[inline(always)]
    pub fn direct_value(&self, file: u32, edge: &Edge, place: u64) -> Option<(&'static Direct, u64)> {
        let row = self.relocs.direct(edge.kind)?;
        let target = self.target(SymbolRef { file, symbol: edge.symbol }, edge.addend);
        let home = self.placed(target.block()?);
        let is_ordinary = target.state == State::Image
            && !target.preemptible
            && target.kind != SymbolKind::Indirect
            && !home.thread_local;
        // An address of Arm code may lack its Thumb bit, and a branch may have a veneer or leave the code.
        let is_doubtful = row.hands_out_thumb && home.is_code && !target.thumb
            || row.is_branch && (!home.is_code || self.veneers.carries_branches());
        if !is_ordinary || is_doubtful {
            return None;
        }
        let address = target.address.wrapping_add_signed(edge.addend);
        Some((row, row.value(address | u64::from(row.hands_out_thumb && target.thumb), place)?))
    }
}
