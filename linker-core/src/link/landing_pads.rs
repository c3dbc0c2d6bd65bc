//! Keeps branch target identification true of a program that has veneers.
//!
//! A veneer ends in `br x16`, and a compiler leaves `bti` out of a function that it only calls directly. So the
//! veneer goes to a pad near that function, which has the `bti` and a direct branch.

use addend_syntax::Severity;

use super::platform::BTI;
use super::reference::Target;
use super::veneers::{Berth, Purpose, Veneer};
use super::{BlockIndex, Link, stubs};
use crate::codes;
use crate::graph::{BlockFlags, Edge};

/// What `br x16` may land on: `bti c`, `bti j`, `bti jc`, `paciasp` and `pacibsp`.
const LANDINGS: [u32; 5] = [0xd503_245f, 0xd503_249f, 0xd503_24df, 0xd503_233f, 0xd503_237f];

impl Link {
    /// The pad for the veneer of this branch, which goes on to `goal`, if it needs one.
    pub(super) fn landing_pad(
        &mut self,
        (index, edge): (BlockIndex, &Edge),
        target: &Target,
        goal: u64,
        run_ends: &[BlockIndex],
    ) -> Option<Berth> {
        if self.platform.features & BTI == 0 || self.stub_for(target, true).is_some() {
            return None;
        }
        let home = self.guarded_block(target, goal)?;
        let offset = usize::try_from(goal.wrapping_sub(self.placed(home).address)).ok();
        let first = offset.and_then(|offset| self.block(home).bytes().get(offset..)?.first_chunk());
        if first.is_some_and(|bytes| LANDINGS.contains(&u32::from_le_bytes(*bytes))) {
            return None;
        }
        if let Some(known) = self.veneers.landing_pads.get(&(target.key, edge.addend)) {
            return Some(*known);
        }
        let purpose = Purpose::LandingPad(*edge);
        let pad = Veneer { offset: 0, stub: stubs::A64_LANDING_PAD, block: index, purpose };
        let pad = self.add_near(pad, (home, goal), run_ends);
        match pad {
            Some(pad) => drop(self.veneers.landing_pads.insert((target.key, edge.addend), pad)),
            None if std::mem::replace(&mut self.veneers.lacks_landing_pad, true) => {}
            None => {
                let message = format!(
                    "{} has no `bti` and no room nearby for a landing pad, \
                     so the program is not marked for branch target identification",
                    self.target_name(target)
                );
                let warning = self.error_at(index, edge, codes::UNSUPPORTED_LINK, message);
                self.diagnostics.push(warning.with_severity(Severity::Warning));
            }
        }
        pad
    }

    /// The block at or nearest to `address`, if the target is in code that a loader guards.
    fn guarded_block(&self, target: &Target, address: u64) -> Option<BlockIndex> {
        let section = self.layout.sections.get(self.section_of(target)? as usize)?;
        if !section.flags.contains(BlockFlags::EXECUTE) || !section.is_stored() {
            return None;
        }
        let holds =
            |index: &BlockIndex| (self.placed(*index).address..self.placed(*index).end()).contains(&address);
        // An addend, or a script's symbol, may lead anywhere in the section.
        target.block().filter(holds).or_else(|| {
            section
                .blocks()
                .min_by_key(|index| (!holds(index), self.placed(*index).address.abs_diff(address)))
        })
    }
}
