//! A row of the commonest sort, boiled down to masks so that a link can apply it without a branch.
//!
//! Its value is a symbol plus an addend, perhaps less the place, and goes as it is into one or two runs of bits.

use super::field::mask;
use super::formula::PAGE;
use super::{Base, Coding, Operand, Reloc, Unit};
use crate::Mode;

#[derive(Clone, Copy, Debug)]
pub struct Direct {
    /// The bits of the target, and of the place, that the formula takes.
    target_bits: u64,
    place_bits: u64,
    /// A value fits if it is at most `span` above `least`, and has none of the bits of `misaligned`.
    least: u64,
    span: u64,
    misaligned: u64,
    /// For each run: how far the value is turned right, and the bits of the unit that it then supplies.
    runs: [(u32, u64); 2],
    /// The bits of the unit outside the field.
    untouched: u64,
    is_double: bool,
    pub is_branch: bool,
    pub hands_out_thumb: bool,
}

impl Direct {
    pub(super) fn of(row: &Reloc) -> Option<Direct> {
        let (formula, field) = (row.formula, row.field);
        let is_plain = formula.operand == Operand::Symbol
            && (field.coding, field.group) == (Coding::Plain, 0)
            && matches!(field.unit, Unit::Word | Unit::Double)
            && field.parts.len() <= 2
            && row.branch.is_none_or(|branch| branch.mode == Mode::A64);
        let (target_bits, place_bits) = match formula.base {
            Base::Zero if is_plain => (!0, 0),
            Base::Place if is_plain => (!0, !0),
            Base::Page if is_plain => (PAGE, PAGE),
            _ => return None,
        };
        let (mut runs, mut untouched, mut from) = ([(0, 0); 2], !0, field.low);
        for (run, part) in runs.iter_mut().zip(field.parts.iter().rev()) {
            let supplied = part.width.min(field.top.saturating_sub(from));
            *run = ((64 + u32::from(from) - u32::from(part.low)) % 64, mask(supplied) << part.low);
            untouched &= !(mask(part.width) << part.low);
            from += part.width;
        }
        let (least, most) = field.range().unwrap_or((i64::MIN, i64::MAX));
        Some(Direct {
            target_bits,
            place_bits,
            least: least as u64,
            span: most.abs_diff(least),
            misaligned: field.align() - 1,
            runs,
            untouched,
            is_double: field.unit == Unit::Double,
            is_branch: row.branch.is_some(),
            hands_out_thumb: formula.thumb,
        })
    }

    /// The value for `target`, which has the addend and any Thumb bit in it, if it fits.
    #[inline(always)]
    pub fn value(&self, target: u64, place: u64) -> Option<u64> {
        let value = (target & self.target_bits).wrapping_sub(place & self.place_bits);
        (value.wrapping_sub(self.least) <= self.span && value & self.misaligned == 0).then_some(value)
    }

    /// Patches a value into the start of `place`, unless that is too short.
    #[inline(always)]
    pub fn patch(&self, place: &mut [u8], value: u64) -> Option<()> {
        let bits = self.runs.iter().fold(0, |bits, (turn, run)| bits | value.rotate_right(*turn) & run);
        if self.is_double {
            let unit = place.first_chunk_mut()?;
            *unit = (u64::from_le_bytes(*unit) & self.untouched | bits).to_le_bytes();
        } else {
            let unit = place.first_chunk_mut()?;
            *unit = (u32::from_le_bytes(*unit) & self.untouched as u32 | bits as u32).to_le_bytes();
        }
        Some(())
    }
}
