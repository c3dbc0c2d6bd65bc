//! What is particular to a processor that the user has described.

use addend_isa::{Custom, Encoding, NoSymbols, Request};
use addend_syntax::Loc;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::directives::{Directive, directive};
use crate::expression::Expr;
use crate::fixup::FixupKind;
use crate::instruction::Instruction;
use crate::problem::Result;
use crate::sections::Fill;
use crate::symbols::to_name;
use crate::text::{Cursor, lowercase};

pub const DIRECTIVES: &[Directive] = &[
    directive(".half", "value, ...", "Stores each value in 2 bytes.", |a, c| a.integers(c, 2)),
    directive(
        ".word",
        "value, ...",
        "Stores each value in 2 bytes if an address fits there, or else 4.",
        |a, c| {
            let is_narrow = a.target.custom().is_some_and(|custom| custom.settings.address_bits <= 16);
            a.integers(c, if is_narrow { 2 } else { 4 })
        },
    ),
];

/// Whether it leaves a value open that no relocation can fill in.
fn is_postponed(encoding: &Encoding) -> bool {
    encoding.fixup.as_ref().is_some_and(|fixup| fixup.kind.is_none())
}

impl Assembler<'_> {
    pub fn described_start(&mut self, custom: Custom) -> Result {
        if !custom.pseudos.is_empty() {
            let base = self.sources.include(custom.source.clone(), Loc::default());
            custom
                .pseudos
                .iter()
                .try_for_each(|pseudo| self.define_pseudo(&custom.source.text, base, pseudo))?;
        }
        self.encoders.can_grow = custom.isa.has_several_sizes();
        self.features_from_flags()
    }

    /// A row that fits comes first, then a pseudo-instruction. Layout picks the shortest row that reaches.
    pub fn described_instruction(&mut self, cursor: &mut Cursor) -> Result {
        let (mut instruction, pseudo) = (self.instruction_at(cursor), self.macros.pseudo(cursor.head()));
        let first = match pseudo {
            Some(_) => self.try_encode(&mut instruction),
            None => {
                Some(self.encode(&mut instruction).map_err(|refusal| self.refuse(&instruction, refusal))?)
            }
        };
        match first.map(|first| self.with_relocation(&mut instruction, first)) {
            Some(encoding) if pseudo.is_none() || !is_postponed(&encoding) => {
                self.emit_described(&instruction, &encoding);
                Ok(())
            }
            _ => {
                self.mentions.clear();
                pseudo.map_or(Ok(()), |pseudo| self.call_macro(&pseudo, cursor))
            }
        }
    }

    fn emit_described(&mut self, instruction: &Instruction, encoding: &Encoding) {
        let (Some(fixup), Some(custom), false) =
            (&encoding.fixup, self.target.custom(), self.encoders.can_grow)
        else {
            return self.emit_instruction(instruction, encoding, true);
        };
        self.begin_encoded(instruction, encoding);
        let (operand, loc) =
            (&instruction.operands[fixup.id as usize], instruction.loc_of(fixup.range.clone()));
        // With a modifier, no value that layout finds could lead to another row.
        match fixup.kind.filter(|_| !operand.modifier.is_empty()) {
            Some(kind) => {
                let (before, field) = encoding.bytes.split_at(custom.reloc_offset(encoding.row, kind).into());
                self.emit(before);
                self.add_fixup(FixupKind::Relocation(kind), operand.expr, loc);
                self.emit(field);
            }
            None => {
                self.encode_later(instruction, encoding, operand.expr, loc);
                self.emit(&encoding.bytes);
            }
        }
    }

    /// A value that is not known yet may turn out to be an address, so a longer row that has a relocation
    /// for it goes before a shorter one that has none.
    fn with_relocation(&mut self, instruction: &mut Instruction, first: Encoding) -> Encoding {
        let mut latest = first.clone();
        while is_postponed(&latest) {
            instruction.request.min_size = latest.bytes.len() + 1;
            match self.try_encode(instruction) {
                Some(longer) => latest = longer,
                None => return first,
            }
        }
        latest
    }

    /// The rest of `%name(expression)`, from after the `%`.
    pub fn percent_modifier(&mut self, cursor: &mut Cursor) -> Result<(SmolStr, Expr)> {
        let modifier = to_name(&lowercase(cursor.word().0));
        cursor.expect(b'(')?;
        let expr = self.expression(cursor)?;
        cursor.expect(b')').map(|()| (modifier, expr))
    }
}

/// The processor's `nop`, if it has one.
pub fn nop(custom: Custom) -> Fill {
    let encoding = addend_isa::Encoder::new(&custom.isa).encode(b"nop", &Request::default(), &mut NoSymbols);
    encoding.map_or(Fill::ZERO, |Encoding { bytes, .. }| {
        Fill::new(
            bytes.iter().rev().fold(0, |pattern, byte| pattern << 8 | u64::from(*byte)),
            bytes.len() as u8,
        )
    })
}
