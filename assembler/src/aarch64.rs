//! What AArch64 has beyond its table of instructions: literal loads, and a few directives.

use addend_isa::RelocKind;
use addend_isa::reloc::{Reloc, aarch64 as reloc};
use addend_linker_core::graph::SymbolFlags;

use crate::assembler::Assembler;
use crate::directives::{Directive, directive, ignored};
use crate::expression::Expr;
use crate::fixup::FixupKind;
use crate::pool::{literal_sign, wide_literal};
use crate::prefix::is_prefix;
use crate::problem::Result;
use crate::sections::Fill;
use crate::text::Cursor;

pub const NOP: Fill = Fill::new(0xd503_201f, 4);

pub const DIRECTIVES: &[Directive] = &[
    directive(".inst", "value, ...", "Stores each value as an instruction.", |a, c| a.raw_instructions(c, 4)),
    directive(
        ".variant_pcs",
        "symbol",
        "Says that a function keeps more registers than the usual convention does.",
        |a, c| a.mark(c, |symbol| symbol.flags |= SymbolFlags::VARIANT_PCS),
    ),
    directive(
        ".tlsdesccall",
        "symbol",
        "Marks the next instruction as the call through a TLS descriptor.",
        |a, c| a.mark_instruction(c, reloc::TLSDESC_CALL),
    ),
    directive(
        ".tlsdescadd",
        "symbol",
        "Marks the next instruction as the `add` for a TLS descriptor.",
        |a, c| a.mark_instruction(c, reloc::TLSDESC_ADD),
    ),
    directive(
        ".tlsdescldr",
        "symbol",
        "Marks the next instruction as the load of a TLS descriptor.",
        |a, c| a.mark_instruction(c, reloc::TLSDESC_LDR),
    ),
    ignored(".aeabi_subsection .aeabi_attribute", "Records a build attribute. It has no effect here."),
];

/// Only branches, `adr` and literal loads are resolved in place, as in LLVM.
#[inline]
pub fn keeps_relocation(row: &Reloc) -> bool {
    row.branch.is_none() && !matches!(row.kind, reloc::ADR_PREL_LO21 | reloc::LD_PREL_LO19)
}

impl Assembler<'_> {
    #[inline]
    pub fn aarch64_instruction(&mut self, cursor: &mut Cursor) -> Result {
        if cursor.text[0] | 0x20 == b'l'
            && let Some(sign) = literal_sign(cursor.text)
        {
            return self.aarch64_literal_load(cursor, sign);
        }
        if self.prefix.is_some() || is_prefix(cursor) {
            return self.prefixed_instruction(cursor);
        }
        self.assemble_instruction(self.instruction_at(cursor), false)
    }

    /// `ldr x0, =value`. As in LLVM, a value that one `movz` can make needs no literal.
    fn aarch64_literal_load(&mut self, cursor: &mut Cursor, sign: usize) -> Result {
        let is_plain_load = cursor.head().eq_ignore_ascii_case(b"ldr");
        let (written, written_at) = cursor.word();
        let register = self.aliases.get(written).map_or(written, |alias| alias.register.as_bytes());
        let bank = register.first().map(u8::to_ascii_lowercase);
        let size = match bank {
            Some(b'q') => 16,
            Some(b'w' | b's') => 4,
            _ if is_plain_load => 8,
            _ => 4,
        };
        let literal = match wide_literal(cursor, sign).filter(|_| size == 16) {
            Some((number, loc)) => ((Expr::Number(number as i64), None), loc),
            None => self
                .literal_value(cursor, sign, size)
                .inspect_err(|_| self.skip_instruction(cursor.statement(), 4))?,
        };
        if let (&(Expr::Number(number), None), true, Some(b'w' | b'x')) = (&literal.0, is_plain_load, bank)
            && let Some(shift) = (0..8 * size).step_by(16).find(|shift| number & !(0xffff << shift) == 0)
        {
            self.record_alias_use(written, written_at);
            let operands = format!(", #{}, lsl #{shift}", number as u64 >> shift);
            let text = [b"movz ", written, operands.as_bytes()].concat();
            return self.assemble_instruction(self.rewritten_instruction(cursor, &text), false);
        }
        self.load_literal(cursor, sign, literal, size, |this, instruction| {
            this.assemble_instruction(instruction, false)
        })
    }

    /// Reads the `(key, discriminator[, addr])` after `address@AUTH`, which the place keeps for the loader.
    pub fn signed_pointer(&mut self, address: Expr, cursor: &mut Cursor, start: usize) -> Result {
        cursor.expect(b'(')?;
        let key = cursor.choice("a key", &[("ia", 0_u64), ("ib", 1), ("da", 2), ("db", 3)])?;
        cursor.expect(b',')?;
        let discriminator = self.number_in(cursor, "the discriminator", 0..=0xffff)? as u64;
        let blends_address = cursor.eat(b',') && cursor.choice("`addr`", &[("addr", true)])?;
        cursor.expect(b')')?;
        let mut stored = u64::from(blends_address) << 63 | key << 60 | discriminator << 32;
        match address {
            Expr::Number(number) => stored |= number as u64,
            _ => self.add_fixup(FixupKind::Relocation(reloc::AUTH_ABS64), address, cursor.since(start)),
        }
        self.emit_integer(stored, 8);
        Ok(())
    }

    pub fn mark_instruction(&mut self, cursor: &mut Cursor, kind: RelocKind) -> Result {
        let start = cursor.token_start();
        let symbol = self.expression(cursor)?;
        self.add_fixup(FixupKind::Relocation(kind), symbol, cursor.since(start));
        Ok(())
    }
}
