//! The code that the link writes itself: veneers and the entries of procedure linkage tables.
//!
//! A stub is a template with relocations of its own, all to one address.

mod branches;
mod plt;

use addend_isa::reloc::{Misfit, Relocs, Terms, aarch64 as a64};
use addend_isa::{Mode, RelocKind};

pub(super) use branches::{A64_DETOUR, A64_LANDING_PAD, Journey, veneer};
pub(crate) use plt::{plt_entry, plt_header};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stub {
    /// Little-endian words, so a pair of Thumb halfwords reads from the right.
    words: &'static [u32],
    /// An offset, a relocation and an addend.
    fields: &'static [(usize, RelocKind, i64)],
    modes: &'static [(u32, Option<Mode>)],
    /// A Thumb stub may end on a halfword.
    spare: u64,
    /// The fields hold the target's distance from this offset, which their relocations cannot express.
    counts_from: Option<u64>,
    /// It is Arm code, and [`LEAVE_THUMB`] comes first.
    leaves_thumb: bool,
}

const A64: &[(u32, Option<Mode>)] = &[(0, Some(Mode::A64))];
const A32: &[(u32, Option<Mode>)] = &[(0, Some(Mode::A32))];
const T32: &[(u32, Option<Mode>)] = &[(0, Some(Mode::T32))];

const BTI_C: u32 = 0xd503_245f;
/// `bx pc; nop`
const LEAVE_THUMB: u32 = 0x46c0_4778;

const fn stub(
    words: &'static [u32],
    fields: &'static [(usize, RelocKind, i64)],
    modes: &'static [(u32, Option<Mode>)],
) -> Stub {
    Stub { words, fields, modes, spare: 0, counts_from: None, leaves_thumb: false }
}

impl Stub {
    /// How many bytes come before the template.
    fn lead(&self) -> u32 {
        if self.leaves_thumb { 4 } else { 0 }
    }

    pub fn size(&self) -> u64 {
        u64::from(self.lead()) + 4 * self.words.len() as u64 - self.spare
    }

    pub fn align(&self) -> u64 {
        match self.fields {
            [(_, a64::ABS64, _)] => 8,
            _ if self.modes == T32 => 2,
            _ => 4,
        }
    }

    /// Where code and data begin. `None` is data.
    pub fn modes(&self) -> impl Iterator<Item = (u32, Option<Mode>)> {
        let own = self.modes.iter().map(|(offset, mode)| (self.lead() + offset, *mode));
        self.leaves_thumb.then_some(T32[0]).into_iter().chain(own)
    }

    /// Writes the stub that stands at `address`. A Thumb target is odd.
    pub fn write(&self, relocs: &Relocs, out: &mut [u8], address: u64, target: u64) -> Result<(), Misfit> {
        let out = &mut out[..self.size() as usize];
        let words = self.leaves_thumb.then_some(&LEAVE_THUMB).into_iter().chain(self.words);
        out.iter_mut().zip(words.flat_map(|word| word.to_le_bytes())).for_each(|(byte, own)| *byte = own);
        let (out, address) = (&mut out[self.lead() as usize..], address.wrapping_add(self.lead().into()));
        let operand = target.wrapping_sub(self.counts_from.map_or(0, |offset| address.wrapping_add(offset)));
        self.fields.iter().try_for_each(|&(offset, kind, addend)| {
            let row = relocs.get(kind).ok_or(Misfit::Truncated)?;
            let terms = Terms { operand, addend, thumb: false, base: address.wrapping_add(offset as u64) };
            row.apply(&mut out[offset..], row.formula.evaluate(terms))
        })
    }
}
