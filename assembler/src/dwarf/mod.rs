//! The sections that the assembler writes for debuggers and unwinders.
//!
//! Directives only take notes, by position. The sections are written after layout, when every distance in
//! the code is a plain number.

mod eh_frame;
pub mod frame;
mod info;
pub mod line;
mod line_table;

use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::expression::Expr;
use crate::fixup::FixupKind;
use crate::relocations;
use crate::sections::Position;

impl Assembler<'_> {
    pub fn write_debug_sections(&mut self) {
        self.write_frames();
        self.write_line_table();
    }

    /// Emits a 32-bit length, and then what `body` emits.
    fn with_length(&mut self, body: impl FnOnce(&mut Self)) {
        self.emit_integer(0, 4);
        let start = self.sections.stream().bytes.len();
        body(self);
        let len = self.sections.stream().bytes.len() - start;
        let len = self.in_byte_order(len as u64, 4) as u32;
        if let Some(field) = start.checked_sub(4) {
            self.sections.stream().bytes[field..start].copy_from_slice(&len.to_le_bytes());
        }
    }

    fn emit_address(&mut self, position: Position) {
        let (size, label) = (self.target.pointer_size(), self.label_at(position, Loc::default()));
        self.emit_fixed_up(
            FixupKind::Data { size, is_relative: false },
            Expr::Symbol(label, 0),
            size,
            Loc::default(),
        );
    }

    /// Emits the offset of `position` in its linked section.
    fn emit_section_offset(&mut self, position: Position) {
        let label = self.label_at(position, Loc::default());
        let kind = relocations::for_section_offset(&self.target)
            .map_or(FixupKind::Data { size: 4, is_relative: false }, FixupKind::Relocation);
        self.emit_fixed_up(kind, Expr::Symbol(label, 0), 4, Loc::default());
    }

    fn emit_string(&mut self, text: &[u8]) {
        self.emit(text);
        self.emit(&[0]);
    }
}
