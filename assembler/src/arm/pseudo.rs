//! Instructions that the processor does not have: `ldr r, =value` and `adrl`.

use addend_isa::reloc::arm;
use addend_isa::{Mode, codec};

use super::blocks::is_condition;
use super::instruction::mnemonic;
use crate::assembler::Assembler;
use crate::codes;
use crate::expression::{Expr, Operator};
use crate::fixup::{FixupKind, check_fits};
use crate::problem::{Problem, Result};
use crate::text::{Cursor, lowercase};

/// The condition, or nothing, if that is all that `name` has besides `stem`.
fn condition_after<'n>(name: &'n [u8], stem: &[u8]) -> Option<&'n [u8]> {
    name.strip_prefix(stem).filter(|rest| rest.is_empty() || is_condition(rest))
}

impl Assembler<'_> {
    /// As in LLVM and GNU as, a value that one move can make needs no literal.
    pub(super) fn arm_literal_load(&mut self, cursor: &mut Cursor, sign: usize) -> Result {
        let name = lowercase(mnemonic(cursor.text));
        cursor.at = name.len();
        let (written, written_at) = cursor.register();
        let register = self.aliases.get(written).map_or(written, |alias| alias.register.as_bytes());
        let register = register.to_ascii_lowercase();
        let size = if register.starts_with(b"d") || name.starts_with(b"ldrd") { 8 } else { 4 };
        let (value, loc) = self
            .literal_value(cursor, sign, size)
            .inspect_err(|_| self.skip_instruction(cursor.statement(), 4))?;
        if let (Expr::Number(number @ -0x1_0000_0000..=0xffff_ffff), None) = value
            && let Some(condition) = condition_after(name.strip_suffix(b".w").unwrap_or(&name), b"ldr")
            && self.can_move(&register, number as u32)
        {
            self.record_alias_use(written, written_at);
            let fits = check_fits(number, 4, loc);
            self.report_any(fits);
            let text =
                [b"mov", condition, b".w ", written, format!(", #{}", number as u32).as_bytes()].concat();
            return self.assemble_arm(self.rewritten_instruction(cursor, &text));
        }
        self.load_literal(cursor, sign, (value, loc), size, Self::assemble_arm)
    }

    fn can_move(&mut self, register: &[u8], value: u32) -> bool {
        let is_thumb = self.environment.mode == Mode::T32;
        let (core, is_pc) = (self.core(), matches!(register, b"pc" | b"r15"));
        let is_constant = |value: u32| match is_thumb {
            true => core.declares("thumb2") && codec::thumb_immediate_field(value.into()).is_some(),
            false => (0..16).any(|rotation| value.rotate_left(rotation * 2) < 256),
        };
        let has_wide_move = core.declares("thumb2") || core.declares("armv8-m.base");
        !is_pc
            && !matches!(register, b"sp" | b"r13")
            && (is_constant(value) || is_constant(!value) || has_wide_move && value <= 0xffff)
    }

    pub(super) fn is_long_address(&self, cursor: &Cursor) -> bool {
        long_address_condition(&lowercase(mnemonic(cursor.text))).is_some()
    }

    /// `adrl` is two additions to `pc`, which the relocations for a group of them fill in.
    pub(super) fn long_address(&mut self, cursor: &mut Cursor) -> Result {
        let name = lowercase(mnemonic(cursor.text));
        if self.environment.mode == Mode::T32 {
            let message = "Thumb has no `adrl`: use `adr`, which reaches 4095 bytes, or `ldr r, =label`";
            return Err(Problem::error(codes::UNKNOWN_MNEMONIC, cursor.loc(0..name.len()), message));
        }
        let (register, register_at) = cursor.register();
        self.record_alias_use(register, register_at);
        cursor.expect(b',')?;
        let start = cursor.token_start();
        let target = self.expression(cursor)?;
        cursor.expect_end()?;
        self.commit_mentions();
        let (loc, condition) = (cursor.since(start), long_address_condition(&name).unwrap_or_default());
        // The second is 4 bytes on, and still counts from what `pc` read in the first.
        let from_second = self.combine(Operator::Subtract, target, Expr::Number(4));
        for (source, kind, expr) in
            [(&b"pc"[..], arm::ALU_PC_G0_NC, target), (register, arm::ALU_PC_G1, from_second)]
        {
            let text = [b"add", condition, b" ", register, b", ", source, b", #0"].concat();
            let mut instruction = self.rewritten_instruction(cursor, &text);
            let encoding =
                self.encode(&mut instruction).map_err(|refusal| self.refuse(&instruction, refusal))?;
            self.add_fixup(FixupKind::Relocation(kind), expr, loc);
            self.emit_instruction(&instruction, &encoding, false);
        }
        Ok(())
    }
}

/// The divided syntax has the condition before the `l`.
fn long_address_condition(name: &[u8]) -> Option<&[u8]> {
    condition_after(name, b"adrl").or_else(|| condition_after(name.strip_suffix(b"l")?, b"adr"))
}
