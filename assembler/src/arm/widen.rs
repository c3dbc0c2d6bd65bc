//! Thumb instructions that name a symbol, and so cannot choose between 16 and 32 bits until layout.
//!
//! A branch, a literal load and an `adr` each have two encodings, with a relocation for each. Layout starts
//! from the narrow one and asks its relocation whether the target is in reach, with no need for the text.

use addend_isa::reloc::{Base, Terms, arm};
use addend_isa::{Encoding, Features, RelocKind};
use addend_syntax::Loc;
use rustc_hash::FxHashMap;

use super::instruction::mnemonic;
use super::references::names_plt;
use crate::assembler::Assembler;
use crate::expression::Expr;
use crate::fixup::{Fixup, FixupKind};
use crate::instruction::Instruction;
use crate::sections::{GapKind, Position};

#[derive(Clone, Default)]
pub struct Widening {
    choices: Vec<Choice>,
    /// The wide form of each narrow one so far, or that it has none. Both have 0 in their field.
    wide_forms: FxHashMap<([u8; 2], Features), Option<Form<4>>>,
}

#[derive(Clone, Copy)]
struct Form<const SIZE: usize> {
    bytes: [u8; SIZE],
    kind: RelocKind,
}

#[derive(Clone, Copy)]
struct Choice {
    narrow: Form<2>,
    wide: Form<4>,
    target: Expr,
}

impl<const SIZE: usize> Form<SIZE> {
    fn of(encoding: &Encoding) -> Option<Form<SIZE>> {
        Some(Form { bytes: encoding.bytes[..].try_into().ok()?, kind: encoding.fixup.as_ref()?.kind? })
    }
}

impl Assembler<'_> {
    /// Stores an instruction that has a fixup, and returns the encoding that it starts from.
    pub(super) fn emit_thumb_reference(
        &mut self,
        instruction: &mut Instruction,
        encoding: Encoding,
    ) -> Encoding {
        let Some(fixup) = &encoding.fixup else { return encoding };
        let reloc = fixup.kind.and_then(|kind| self.target.arch.reloc(kind));
        // The distance is counted from a multiple of 4, which has to be one in the image too.
        if reloc.is_some_and(|reloc| reloc.formula.base == Base::WordOfPlace) {
            let section = self.sections.section();
            section.align = section.align.max(4);
        }
        let is_pinned = || {
            mnemonic(&instruction.text).split(|byte| *byte == b'.').any(|part| matches!(part, b"n" | b"N"))
        };
        if encoding.bytes.len() == 4 || is_pinned() || self.sections.stream().is_zero_fill {
            self.emit_arm(instruction, &encoding);
        } else if names_plt(&instruction.text)
            && let Some(wide) = self.encode_wide(instruction)
        {
            self.emit_arm(instruction, &wide);
        } else if let Some(narrow) = Form::<2>::of(&encoding) {
            let (target, loc) =
                (instruction.operands[fixup.id as usize].expr, instruction.loc_of(fixup.range.clone()));
            match self.wide_form(instruction, narrow) {
                Some(wide) => self.emit_choice(instruction, &encoding, Choice { narrow, wide, target }, loc),
                None => self.emit_instruction(instruction, &encoding, false),
            }
        } else {
            // As in LLVM, a constant that is defined later gets the form with the most room.
            let roomier = self.encode_wide(instruction);
            self.emit_instruction(instruction, roomier.as_ref().unwrap_or(&encoding), false);
            return roomier.unwrap_or(encoding);
        }
        encoding
    }

    fn encode_wide(&mut self, instruction: &mut Instruction) -> Option<Encoding> {
        let narrowest = std::mem::replace(&mut instruction.request.min_size, 4);
        let encoding = self.try_encode(instruction);
        instruction.request.min_size = narrowest;
        encoding
    }

    fn wide_form(&mut self, instruction: &mut Instruction, narrow: Form<2>) -> Option<Form<4>> {
        if !matches!(narrow.kind, arm::THM_JUMP8 | arm::THM_JUMP11 | arm::THM_PC8) {
            return None;
        }
        let key = (narrow.bytes, instruction.request.features);
        self.arm.widening.wide_forms.get(&key).copied().unwrap_or_else(|| {
            let form = self.encode_wide(instruction).and_then(|encoding| Form::of(&encoding));
            self.arm.widening.wide_forms.insert(key, form);
            form
        })
    }

    fn emit_choice(&mut self, instruction: &Instruction, encoding: &Encoding, choice: Choice, loc: Loc) {
        self.begin_encoded(instruction, encoding);
        // As in LLVM, a load from a label with an offset starts wide.
        let is_plain = choice.narrow.kind != arm::THM_PC8
            || matches!(choice.target, Expr::Symbol(symbol, offset) if offset == 0 || self.symbols[symbol].name.is_empty());
        self.emit_gap(
            GapKind::Thumb(self.arm.widening.choices.len() as u32),
            if is_plain { 2 } else { 4 },
            loc,
        );
        self.arm.widening.choices.push(choice);
    }

    /// The size of a choice by the latest addresses. It never shrinks.
    pub fn thumb_size(&self, choice: u32, position: Position, old: u64, loc: Loc) -> u64 {
        let Choice { mut narrow, target, .. } = self.arm.widening.choices[choice as usize];
        let mut fits = || {
            let (reloc, value) = (self.target.arch.reloc(narrow.kind)?, self.evaluate(target, loc).ok()?);
            let (term, here) = (value.as_address()?, self.sections.place(position));
            let place = term.place.filter(|place| place.section() == here.section())?;
            self.resolves_in_place(reloc, term.symbol).then_some(())?;
            let addend = value.number.wrapping_sub(reloc.bias.into());
            let terms =
                Terms { operand: place.offset as u64, addend, thumb: false, base: here.offset as u64 };
            reloc.apply(&mut narrow.bytes, reloc.formula.evaluate(terms)).ok()
        };
        if old == 2 && fits().is_some() { 2 } else { 4 }
    }

    /// Appends the form that layout has chosen, and leaves a fixup for its field.
    pub fn fill_thumb_gap(
        &mut self,
        choice: u32,
        position: Position,
        size: usize,
        loc: Loc,
        bytes: &mut Vec<u8>,
    ) {
        let Choice { narrow, wide, target } = self.arm.widening.choices[choice as usize];
        let (own, kind) =
            if size == 2 { (&narrow.bytes[..], narrow.kind) } else { (&wide.bytes[..], wide.kind) };
        bytes.extend_from_slice(own);
        let fixup = Fixup { position, kind: FixupKind::Relocation(kind), expr: target, loc };
        self.sections.streams[position.stream as usize].fixups.push(fixup);
    }
}
