//! 32-bit Arm, in its Arm and Thumb states. `machine.rs` calls the `arm_` methods here.

use addend_isa::RelocKind;
use addend_isa::reloc::Reloc;
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::codes;
use crate::directives::Directive;
use crate::problem::{Problem, Result};
use crate::sections::Fill;
use crate::symbols::Sym;
use crate::text::Cursor;

/// These take the place of any general directive of the same name.
pub const DIRECTIVES: &[&[Directive]] = &[];

#[derive(Clone, Default)]
pub struct State {}

/// The relocation for `.word symbol(modifier)`. The name is in lower case.
pub fn data_relocation(_modifier: &str, _size: u8) -> Option<RelocKind> {
    None
}

impl Assembler<'_> {
    pub fn arm_start(&mut self) -> Result {
        _ = &self.arm;
        Err(Problem::error(codes::UNSUPPORTED, Loc::default(), "32-bit Arm is not supported yet"))
    }

    pub fn arm_instruction(&mut self, cursor: &mut Cursor) -> Result {
        self.assemble_instruction(self.instruction_at(cursor), true)
    }

    pub fn arm_after_label(&mut self, _symbol: Sym) {}

    pub fn arm_nop(&self) -> Fill {
        Fill::ZERO
    }

    pub fn arm_keeps_relocation(&self, _reloc: &Reloc, _symbol: Sym) -> bool {
        false
    }

    pub fn arm_before_layout(&mut self) {}

    pub fn arm_after_layout(&mut self) {}
}
