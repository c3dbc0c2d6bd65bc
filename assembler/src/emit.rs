//! Appends to the current section. Every statement that makes bytes goes through here.

use addend_isa::Mode;
use addend_linker_core::graph::{BlockFlags, Statement};
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::expression::Expr;
use crate::fixup::{Fixup, FixupKind, check_fits};
use crate::problem::{Problem, Result};
use crate::sections::{Fill, Gap, GapKind};
use crate::{codes, leb128, limits};

/// Zero fill past this offset is kept as gaps, since a position counts bytes in 32 bits.
const LARGEST_PLAIN_OFFSET: u64 = 1 << 30;

impl Assembler<'_> {
    /// Notes that the bytes that follow come from `loc`, and are code of `mode` or else data.
    #[inline]
    pub fn begin(&mut self, mode: Option<Mode>, loc: Loc) {
        if self.sections.stream().mode != Some(mode) {
            self.change_mapping(mode);
        }
        self.begin_padding(loc);
    }

    /// As [`Self::begin`], for bytes that count as whatever came before them.
    #[inline]
    pub fn begin_padding(&mut self, loc: Loc) {
        let stream = self.sections.stream();
        stream.statements.push(Statement { offset: stream.len, loc });
    }

    fn change_mapping(&mut self, mode: Option<Mode>) {
        let here = self.sections.here();
        let stream = self.sections.stream();
        stream.modes.push((here, mode));
        stream.mode = Some(mode);
        let section = self.sections.section();
        section.align = section.align.max(mode.map_or(1, instruction_alignment));
    }

    #[inline]
    pub fn emit(&mut self, bytes: &[u8]) {
        let stream = self.sections.stream();
        stream.len += bytes.len() as u32;
        if !stream.is_zero_fill {
            stream.bytes.extend_from_slice(bytes);
        } else if bytes.iter().any(|&byte| byte != 0) {
            self.report_content_in_zero_fill();
        }
    }

    pub fn emit_integer(&mut self, value: u64, size: u8) {
        self.emit(&self.in_byte_order(value, size).to_le_bytes()[..size.into()]);
    }

    /// The number whose little-endian bytes are `value` as the target stores it in `size` bytes.
    #[inline]
    pub fn in_byte_order(&self, value: u64, size: u8) -> u64 {
        if self.target.is_big_endian() {
            value.swap_bytes().unbounded_shr(64 - 8 * u32::from(size))
        } else {
            value
        }
    }

    pub fn fill_with(&self, value: u64, size: u8) -> Fill {
        Fill::new(self.in_byte_order(value, size), size)
    }

    /// Emits a value of `size` bytes. They are there even after an error.
    pub fn emit_value(&mut self, expr: Expr, size: u8, loc: Loc) -> Result {
        let Expr::Number(number) = expr else {
            self.emit_fixed_up(FixupKind::Data { size, is_relative: false }, expr, size, loc);
            return Ok(());
        };
        self.emit_integer(number as u64, size);
        check_fits(number, size, loc)
    }

    /// Emits `size` zeros that a fixup fills in.
    pub fn emit_fixed_up(&mut self, kind: FixupKind, expr: Expr, size: u8, loc: Loc) {
        self.add_fixup(kind, expr, loc);
        self.emit_integer(0, size);
    }

    /// Adds a fixup for the bytes that come next.
    #[inline]
    pub fn add_fixup(&mut self, kind: FixupKind, expr: Expr, loc: Loc) {
        let position = self.sections.here();
        let stream = self.sections.stream();
        if stream.is_zero_fill {
            return self.report_content_in_zero_fill();
        }
        stream.fixups.push(Fixup { position, kind, expr, loc });
    }

    pub fn emit_leb128(&mut self, value: Expr, is_signed: bool, loc: Loc) {
        match value {
            Expr::Number(number) => self.emit(&leb128::encode(number, is_signed, 0)),
            _ => self.emit_gap(GapKind::Leb128 { value, is_signed }, 1, loc),
        }
    }

    /// Emits `len` bytes of a pattern.
    pub fn emit_fill(&mut self, fill: Fill, len: u64, loc: Loc) -> Result {
        let stream = self.sections.stream();
        if !stream.is_zero_fill {
            self.spend_fill(len, loc)?;
            let stream = self.sections.stream();
            fill.write(&mut stream.bytes, len as usize);
            stream.len += len as u32;
        } else if len.saturating_add(stream.len.into()) > LARGEST_PLAIN_OFFSET {
            let count = Expr::Number(len.min(i64::MAX as u64) as i64);
            self.emit_gap(GapKind::Repeat { count, fill: Fill::ZERO }, 0, loc);
        } else {
            stream.len += len as u32;
            if fill.pattern != 0 && len != 0 {
                self.report_content_in_zero_fill();
            }
        }
        Ok(())
    }

    /// Pads to a multiple of `align`, if that takes at most `most` bytes.
    pub fn emit_alignment(&mut self, align: u64, most: u64, fill: Fill, loc: Loc) -> Result {
        let section = self.sections.section();
        section.align = section.align.max(align);
        match self.sections.known_address() {
            _ if align == 1 => {}
            Some(address) if self.sections.is_laid_out || self.sections.stream().is_structure => {
                self.emit_fill(fill, padding(address, align, most), loc)?;
            }
            // Even padding of a known size is a gap, so that layout can size it again after an edit.
            known => {
                let size = known.map_or(0, |address| padding(address, align, most));
                self.emit_gap(GapKind::Align { align, most, fill }, size, loc);
                self.sections.stream().settled += u32::from(known.is_some());
            }
        }
        Ok(())
    }

    /// What alignment pads with by default: in code, instructions that do nothing.
    pub fn default_padding(&mut self) -> Fill {
        let attributes = self.sections.section().attributes;
        let is_code = attributes.flags.contains(BlockFlags::EXECUTE) && !attributes.is_zero_fill;
        if is_code { self.nop() } else { Fill::ZERO }
    }

    /// Leaves room for something whose size layout finds, starting from `size`.
    pub fn emit_gap(&mut self, kind: GapKind, size: u64, loc: Loc) {
        let stream = self.sections.stream();
        if stream.is_structure {
            let message =
                "the labels after `.struct` are numbers at once, so the size of this has to be known by now";
            return self.report(Problem::error(codes::BAD_EXPRESSION, loc, message));
        }
        let statements = stream.statements.len() as u32;
        let total = stream.gaps.last().map_or(0, |last| last.total) + size;
        stream.gaps.push(Gap { kind, offset: stream.len, statements, size, total, loc });
    }

    /// Counts `len` bytes against the limit on filling.
    pub fn spend_fill(&mut self, len: u64, loc: Loc) -> Result {
        if len > limits::FILLED_BYTES - self.filled {
            let limit = limits::FILLED_BYTES >> 20;
            let message = format!("these {len} bytes take the file past the limit of {limit} MiB of filling");
            return Err(Problem::error(codes::LIMIT, loc, message));
        }
        self.filled += len;
        Ok(())
    }

    #[cold]
    fn report_content_in_zero_fill(&mut self) {
        let loc = self.sections.stream().statements.last().map(|last| last.loc).unwrap_or_default();
        let name = &self.sections.section().key.name;
        let message =
            format!("`{name}` holds only zeros, so this cannot go in it: switch to `.data` or `.text`");
        self.report(Problem::error(codes::BAD_SECTION, loc, message));
    }
}

pub fn padding(address: u64, align: u64, most: u64) -> u64 {
    let padding = address.wrapping_neg() & (align - 1);
    if padding <= most { padding } else { 0 }
}

pub fn instruction_alignment(mode: Mode) -> u64 {
    match mode {
        Mode::A64 | Mode::A32 => 4,
        Mode::T32 => 2,
        Mode::Custom(custom) => custom.isa.order().unit.max(custom.settings.word_size).into(),
    }
}
