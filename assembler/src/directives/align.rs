//! Alignment and `.org`.

use super::{Directive, directive};
use crate::assembler::Assembler;
use crate::codes;
use crate::expression::unmodified;
use crate::fixup::check_fits;
use crate::problem::{Problem, Result};
use crate::sections::{Fill, GapKind};
use crate::text::{Cursor, Dialect};

const POWER: &str = "power[, fill[, most]]";
const BYTES: &str = "bytes[, fill[, most]]";

pub const DIRECTIVES: &[Directive] = &[
    directive(".p2align .align", POWER, "Pads to a multiple of 2 to the power.", |a, c| {
        a.align_to_power(c, 1)
    }),
    directive(".p2alignw", POWER, "Pads to a multiple of 2 to the power, with a 2-byte fill.", |a, c| {
        a.align_to_power(c, 2)
    }),
    directive(".p2alignl", POWER, "Pads to a multiple of 2 to the power, with a 4-byte fill.", |a, c| {
        a.align_to_power(c, 4)
    }),
    directive(".balign", BYTES, "Pads to a multiple of so many bytes.", |a, c| a.align_to_bytes(c, 1)),
    directive(".balignw", BYTES, "Pads to a multiple of so many bytes, with a 2-byte fill.", |a, c| {
        a.align_to_bytes(c, 2)
    }),
    directive(".balignl", BYTES, "Pads to a multiple of so many bytes, with a 4-byte fill.", |a, c| {
        a.align_to_bytes(c, 4)
    }),
    directive(".even", "", "Pads to an even address.", |a, c| a.pad(c, 2, 1)),
    directive(".org", "offset[, fill]", "Pads up to an offset in this section.", |a, c| a.origin(c)),
];

impl Assembler<'_> {
    fn align_to_power(&mut self, cursor: &mut Cursor, fill_size: u8) -> Result {
        // A bare `.align` means a word in GNU as for 32-bit Arm, and elsewhere nothing.
        let bare = if self.dialect == Dialect::Arm { 4 } else { 1 };
        let align = if cursor.at_end() { bare } else { self.power_alignment(cursor)? };
        self.pad(cursor, align, fill_size)
    }

    fn align_to_bytes(&mut self, cursor: &mut Cursor, fill_size: u8) -> Result {
        let align = self.byte_alignment(cursor)?;
        self.pad(cursor, align, fill_size)
    }

    /// Reads an alignment that is written as a power of two.
    pub fn power_alignment(&mut self, cursor: &mut Cursor) -> Result<u64> {
        Ok(1 << self.number_in(cursor, "this power of two", 0..=31)?)
    }

    /// Reads an alignment that is written in bytes.
    pub fn byte_alignment(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let start = cursor.token_start();
        let align = self.number_in(cursor, "the alignment", 0..=1 << 31)?.max(1) as u64;
        if align.is_power_of_two() {
            return Ok(align);
        }
        let above = align.next_power_of_two();
        let message =
            format!("an alignment is a power of two: the nearest to {align} are {} and {above}", above / 2);
        Err(Problem::error(codes::OUT_OF_RANGE, cursor.since(start), message))
    }

    fn pad(&mut self, cursor: &mut Cursor, align: u64, fill_size: u8) -> Result {
        let fill = self.optional_fill(cursor, fill_size)?.unwrap_or_else(|| self.default_padding());
        let most = if cursor.optional_operand() {
            self.number_in(cursor, "the most to skip", 0..=i64::MAX)?
        } else {
            0
        };
        self.begin_padding(cursor.statement());
        self.emit_alignment(align, if most == 0 { align } else { most as u64 }, fill, cursor.statement())
    }

    /// Reads the `, fill` that may end a directive.
    pub fn optional_fill(&mut self, cursor: &mut Cursor, size: u8) -> Result<Option<Fill>> {
        if !cursor.optional_operand() {
            return Ok(None);
        }
        let start = cursor.token_start();
        let pattern = unmodified(self.datum(cursor, size, false)?)?;
        let pattern = self.evaluate_number(pattern, cursor.since(start))?;
        self.warn_any(check_fits(pattern, size, cursor.since(start)));
        Ok(Some(self.fill_with(pattern as u64 & u64::MAX >> (64 - 8 * size), size)))
    }

    pub fn origin(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.token_start();
        let target = self.expression(cursor)?;
        let loc = cursor.since(start);
        let fill = self.optional_fill(cursor, 1)?.unwrap_or(Fill::ZERO);
        self.begin_padding(cursor.statement());
        let section = self.sections.current_id();
        match self.sections.known_address().map(|address| self.origin_padding(target, section, address, loc))
        {
            Some(Ok(len)) => {
                let ends = [self.sections.start_of(section), self.sections.here()];
                self.note_measured(&[&ends[..], &self.labels_in(target)].concat());
                self.emit_fill(fill, len, loc)?;
            }
            _ => self.emit_gap(GapKind::Origin { target, fill }, 0, loc),
        }
        Ok(())
    }
}
