//! Every point at which the architectures differ, and each one's answer.

use addend_isa::reloc::Reloc;
use addend_isa::{Arch, Format};
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::codes;
use crate::problem::{Problem, Result};
use crate::sections::Fill;
use crate::symbols::Sym;
use crate::text::Cursor;

impl Assembler<'_> {
    /// Takes the features from the flags, before the first statement.
    pub fn start_machine(&mut self) -> Result {
        match self.target.arch {
            Arch::Arm => self.arm_start(),
            Arch::Custom(custom) => self.described_start(custom),
            _ => self.features_from_flags(),
        }
    }

    pub fn features_from_flags(&mut self) -> Result {
        let features = self.environment.mode.isa().features(self.options);
        self.environment.features = features
            .map_err(|unknown| Problem::error(codes::BAD_OPERAND, Loc::default(), unknown.to_string()))?;
        Ok(())
    }

    /// The whole of `cursor` is the instruction.
    #[inline]
    pub fn instruction(&mut self, cursor: &mut Cursor) -> Result {
        match self.target.arch {
            Arch::Arm => self.arm_instruction(cursor),
            Arch::Custom(_) => self.described_instruction(cursor),
            _ => self.aarch64_instruction(cursor),
        }
    }

    #[inline]
    pub fn after_label(&mut self, symbol: Sym) {
        if self.target.arch == Arch::Arm {
            self.arm_after_label(symbol);
        }
    }

    /// The instruction that does nothing.
    pub fn nop(&self) -> Fill {
        match self.target.arch {
            Arch::Arm => self.arm_nop(),
            Arch::Custom(custom) => crate::described::nop(custom),
            _ => crate::aarch64::NOP,
        }
    }

    /// Whether the linker has to see this reference, though its target is local and in the same section.
    #[inline]
    pub fn keeps_relocation(&self, reloc: &Reloc, symbol: Sym) -> bool {
        match self.target.arch {
            Arch::Arm => self.arm_keeps_relocation(reloc, symbol),
            Arch::Custom(_) => false,
            _ => crate::aarch64::keeps_relocation(reloc),
        }
    }

    /// All that the architecture has to remember in order to read on from here, if that is so little.
    #[inline]
    pub fn machine_at_rest(&self) -> Option<u8> {
        match self.target.arch {
            Arch::AArch64 => self.prefix.is_none().then_some(0),
            Arch::Arm => self.arm_at_rest(),
            Arch::Custom(_) => None,
        }
    }

    pub fn resume_machine(&mut self, state: u8) {
        if self.target.arch == Arch::Arm {
            self.arm_resume(state);
        }
    }

    pub fn before_layout(&mut self) {
        match (self.target.arch, self.format) {
            (Arch::Arm, _) => self.arm_before_layout(),
            (_, Format::Coff) => self.settle_storage_classes(),
            _ => {}
        }
    }

    /// Addresses are final, and sections that describe the code can be written.
    pub fn after_layout(&mut self) {
        match (self.target.arch, self.format) {
            (Arch::Arm, _) => self.arm_after_layout(),
            (_, Format::Coff) => self.write_unwind_tables(),
            _ => {}
        }
    }
}
