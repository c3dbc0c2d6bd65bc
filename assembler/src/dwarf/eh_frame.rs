//! Writes `.eh_frame` and `.debug_frame`: one entry for each function, after an entry of what it has in common
//! with others. The order and the padding are LLVM's.

use addend_isa::{Arch, Format};
use addend_syntax::Loc;
use smol_str::SmolStr;

use super::frame::{DATA_ALIGNMENT, DEF_CFA, Frame};
use crate::assembler::Assembler;
use crate::codes;
use crate::emit::padding;
use crate::expression::Expr;
use crate::fixup::FixupKind;
use crate::problem::Problem;
use crate::sections::{Fill, Position};
use crate::symbols::Meaning;

const RELATIVE: u8 = 0x10;
const ADDRESS: u8 = 0;
const SIGNED_WORD: u8 = 0x0b;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    /// Loaded with the program, for exceptions.
    Eh,
    Debug,
}

impl Assembler<'_> {
    pub(super) fn write_frames(&mut self) {
        let (mut frames, unended): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.frames.all).into_iter().partition(|frame| frame.end.is_some());
        for frame in unended {
            self.report(Problem::error(
                codes::UNBALANCED,
                frame.loc,
                "this `.cfi_startproc` has no `.cfi_endproc`",
            ));
        }
        if frames.is_empty() || self.format == Format::MachO {
            return;
        }
        frames.sort_by_cached_key(|frame| (self.personality_name(frame), frame.common));
        if !self.frames.omits_eh_frame {
            self.write_frame_table(&frames, Table::Eh, ".eh_frame");
        }
        if self.frames.writes_debug_frame {
            self.write_frame_table(&frames, Table::Debug, ".debug_frame");
        }
    }

    fn personality_name(&self, frame: &Frame) -> Option<SmolStr> {
        match frame.personality? {
            (Expr::Symbol(symbol, _), _) => Some(self.symbols[symbol].name.clone()),
            (other, _) => Some(format!("{other:?}").into()),
        }
    }

    fn write_frame_table(&mut self, frames: &[Frame], table: Table, name: &str) {
        let section = self.conventional_section(name, frames[0].loc);
        self.sections.switch_to_end(section);
        let pointer_size = u64::from(self.target.pointer_size());
        let aligned = self.emit_alignment(pointer_size, pointer_size, Fill::ZERO, frames[0].loc);
        self.report_any(aligned);
        let align = if table == Table::Eh { 4 } else { pointer_size };
        let mut common = (None, Position::default());
        for (index, frame) in frames.iter().enumerate() {
            let key = match table {
                Table::Eh => (self.personality_name(frame), frame.common),
                Table::Debug => (None, frame.common.for_debugger()),
            };
            if common.0.as_ref() != Some(&key) {
                common = (Some(key), self.sections.here());
                self.entry(align, |this| this.write_common(frame, table));
            }
            let is_wide = index + 1 == frames.len() || self.code_encoding() == ADDRESS;
            let align = if is_wide { pointer_size } else { align };
            self.entry(align, |this| this.write_function(frame, table, common.1));
        }
    }

    fn entry(&mut self, align: u64, body: impl FnOnce(&mut Self)) {
        self.with_length(|this| {
            body(this);
            let len = padding(this.sections.address(this.sections.here()), align, align);
            this.emit(&[0; 8][..len as usize]);
        });
    }

    fn write_common(&mut self, frame: &Frame, table: Table) {
        let common = frame.common;
        let (stack_pointer, link_register) =
            if self.target.arch == Arch::AArch64 { (31, 30) } else { (13, 14) };
        let return_register = common.return_register.unwrap_or(link_register);
        if table == Table::Debug {
            self.emit(&[0xff, 0xff, 0xff, 0xff, 4, 0, self.target.pointer_size(), 0]);
        } else {
            let letters = [
                (b'z', true),
                (b'P', frame.personality.is_some()),
                (b'L', frame.lsda.is_some()),
                (b'R', true),
                (b'S', common.is_signal),
                (b'B', common.uses_b_key),
                (b'G', common.is_tagged),
            ];
            self.emit(&[0, 0, 0, 0, 1]);
            self.emit_string(&letters.iter().filter(|it| it.1).map(|it| it.0).collect::<Vec<_>>());
        }
        self.emit(&[1, DATA_ALIGNMENT as u8 & 0x7f]);
        if table == Table::Debug {
            self.emit_leb128(Expr::Number(return_register as i64), false, frame.loc);
        } else {
            let personality_size = common.personality_encoding.map_or(0, |it| 1 + self.encoded_size(it));
            self.emit(&[return_register as u8, personality_size + u8::from(frame.lsda.is_some()) + 1]);
            if let Some((encoding, (expr, loc))) = common.personality_encoding.zip(frame.personality) {
                self.emit(&[encoding]);
                self.emit_encoded(encoding, expr, loc);
            }
            self.emit(common.lsda_encoding.as_slice());
            self.emit(&[self.code_encoding()]);
        }
        if !common.is_simple {
            self.emit(&[DEF_CFA, stack_pointer, 0]);
        }
    }

    fn write_function(&mut self, frame: &Frame, table: Table, common: Position) {
        let start = self.sections.address(frame.start);
        let size = frame.end.map_or(0, |end| self.sections.address(end).saturating_sub(start));
        if table == Table::Debug {
            self.emit_section_offset(common);
            self.emit_address(frame.start);
            self.emit_integer(size, self.target.pointer_size());
        } else {
            self.emit_integer((self.sections.here().offset - common.offset).into(), 4);
            let label = self.label_at(frame.start, frame.loc);
            self.emit_encoded(self.code_encoding(), Expr::Symbol(label, 0), frame.loc);
            self.emit_integer(size, self.encoded_size(self.code_encoding()));
            self.emit(&[frame.common.lsda_encoding.map_or(0, |encoding| self.encoded_size(encoding))]);
            if let Some((encoding, (expr, loc))) = frame.common.lsda_encoding.zip(frame.lsda) {
                self.emit_encoded(encoding, expr, loc);
            }
        }
        let mut address = start;
        for (index, &(position, first)) in frame.steps.iter().enumerate() {
            let next = self.sections.address(position).max(address);
            self.emit_advance(next - std::mem::replace(&mut address, next));
            for &(_, label) in frame.labels.iter().filter(|it| it.0 == index + 1) {
                self.symbols[label].meaning = Meaning::Label(self.sections.here());
            }
            let end = frame.steps.get(index + 1).map_or(frame.rules.len(), |next| next.1 as usize);
            self.emit(&frame.rules[first as usize..end]);
        }
    }

    fn emit_advance(&mut self, distance: u64) {
        let (opcode, size) = match distance {
            0 => return,
            1..0x40 => (0x40 | distance as u8, 0),
            0x40..0x100 => (2, 1),
            0x100..0x1_0000 => (3, 2),
            _ => (4, 4),
        };
        self.emit(&[opcode]);
        self.emit_integer(distance, size);
    }

    fn code_encoding(&self) -> u8 {
        if self.format == Format::Coff { ADDRESS } else { RELATIVE | SIGNED_WORD }
    }

    fn encoded_size(&self, encoding: u8) -> u8 {
        if encoding & 7 == 0 { self.target.pointer_size() } else { 1 << ((encoding & 7) - 1) }
    }

    fn emit_encoded(&mut self, encoding: u8, expr: Expr, loc: Loc) {
        let size = self.encoded_size(encoding);
        self.emit_fixed_up(FixupKind::Data { size, is_relative: encoding & RELATIVE != 0 }, expr, size, loc);
    }
}
