//! Instructions that are encoded again once addresses are known.

use std::ops::Range;

use addend_isa::{Encoding, Operands, Rejection, RejectionKind, RelocKind, Request, Value};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::operands::words;
use super::{Instruction, Operand, Refusal};
use crate::assembler::Assembler;
use crate::codes;
use crate::expression::Expr;
use crate::fixup::{Fixup, FixupKind};
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::symbols::to_name;

#[derive(Clone)]
pub struct Deferred {
    pub instruction: Instruction<'static>,
    /// The register aliases that it uses, as they were where it stands.
    aliases: Vec<(SmolStr, SmolStr)>,
    /// The operand that had no value, and the relocation that the first encoding had for it.
    operand: usize,
    relocation: Option<RelocKind>,
    least_size: usize,
}

/// The operands of a deferred instruction, with the values that they have now.
struct Replay<'d> {
    deferred: &'d Deferred,
    values: SmallVec<[Value; 2]>,
}

impl Operands for Replay<'_> {
    fn register_alias(&self, name: &[u8]) -> Option<SmolStr> {
        self.deferred
            .aliases
            .iter()
            .find(|(alias, _)| alias.as_bytes() == name)
            .map(|(_, register)| register.clone())
    }

    fn is_symbol(&mut self, range: Range<usize>) -> bool {
        self.deferred.instruction.operands.iter().any(|operand| operand.range.start == range.start)
    }

    fn expression(&mut self, at: usize) -> Option<(Value, usize)> {
        let operands = &self.deferred.instruction.operands;
        let id = operands.iter().position(|operand| operand.range.start == at)?;
        Some((self.values[id].clone(), operands[id].range.end))
    }
}

impl Assembler<'_> {
    pub(super) fn defer(&mut self, instruction: &Instruction, encoding: &Encoding) -> u32 {
        let text = &instruction.text;
        let alias = |word: &[u8]| Some((to_name(word), self.aliases.get(word)?.register.clone()));
        let aliases = match self.aliases.is_empty() {
            true => Vec::new(),
            false => words(text).filter_map(|range| alias(&text[range])).collect(),
        };
        let (operand, relocation) =
            encoding.fixup.as_ref().map_or((0, None), |fixup| (fixup.id as usize, fixup.kind));
        let Instruction { loc, is_rewritten, mode, request, .. } = *instruction;
        let operands = instruction.operands.clone();
        let instruction =
            Instruction { text: text.to_vec().into(), loc, is_rewritten, mode, request, operands };
        self.deferred.push(Deferred {
            instruction,
            aliases,
            operand,
            relocation,
            least_size: encoding.bytes.len(),
        });
        self.deferred.len() as u32 - 1
    }

    /// The size that an instruction in a gap needs by the latest addresses. It never shrinks.
    pub fn relaxed_size(&mut self, deferred: u32, position: Position, old: u64) -> u64 {
        let least = self.deferred[deferred as usize].least_size;
        let mut size_from = |min_size| {
            let encoding = self.trying(|this| this.encode_again(deferred, position, min_size).ok())?;
            Some((encoding.bytes.len() as u64, encoding.fixup.is_some()))
        };
        match size_from(old as usize) {
            // What is left to the linker gets the form with the most reach.
            Some((size, true)) if size as usize == least => {
                size_from(least + 1).map_or(size, |wider| wider.0)
            }
            Some((size, _)) => size,
            None => old,
        }
    }

    /// Leaves a fixup to write the instruction that layout has given `size` bytes.
    pub fn finish_relaxed(&mut self, deferred: u32, position: Position, size: u8) {
        let Deferred { instruction, operand, .. } = &self.deferred[deferred as usize];
        let Operand { range, expr, .. } = &instruction.operands[*operand];
        let kind = FixupKind::Instruction { deferred, size };
        let fixup = Fixup { position, kind, expr: *expr, loc: instruction.loc_of(range.clone()) };
        self.sections.streams[position.stream as usize].fixups.push(fixup);
    }

    /// Writes a deferred instruction's bytes. Returns the fixup that is still needed, if there is one.
    pub fn write_deferred(
        &mut self,
        deferred: u32,
        fixup: &Fixup,
        place: &mut [u8],
    ) -> Result<Option<Fixup>> {
        self.evaluate(fixup.expr, fixup.loc)?;
        let encoding = self.encode_again(deferred, fixup.position, place.len()).map_err(|rejection| {
            let instruction = self.deferred[deferred as usize].instruction.clone();
            match self.evaluate_number(fixup.expr, fixup.loc) {
                Err(_) if rejection.kind == RejectionKind::Operand => {
                    self.explain_unknown_operand(&instruction, self.deferred[deferred as usize].operand)
                }
                _ => self.explain_refusal(&instruction, Refusal { rejection, cause: None }),
            }
        })?;
        if encoding.bytes.len() != place.len() {
            let message = format!(
                "this value needs an instruction of {} bytes: define it before this line",
                encoding.bytes.len()
            );
            return Err(Problem::error(codes::OUT_OF_RANGE, fixup.loc, message));
        }
        place.copy_from_slice(&encoding.bytes);
        let Some(left) = encoding.fixup else { return Ok(None) };
        let instruction = &self.deferred[deferred as usize].instruction;
        let (expr, loc) = (instruction.operands[left.id as usize].expr, instruction.loc_of(left.range));
        match left.kind {
            Some(kind) => {
                let within = self.target.custom().map_or(0, |custom| custom.reloc_offset(encoding.row, kind));
                let position =
                    Position { offset: fixup.position.offset + u32::from(within), ..fixup.position };
                Ok(Some(Fixup { position, kind: FixupKind::Relocation(kind), expr, loc }))
            }
            None => Err(self.explain_unknown_operand(instruction, left.id as usize)),
        }
    }

    fn encode_again(
        &mut self,
        deferred: u32,
        position: Position,
        min_size: usize,
    ) -> std::result::Result<Encoding, Box<Rejection>> {
        self.with_encoder(self.deferred[deferred as usize].instruction.mode, |this, encoder| {
            let deferred = &this.deferred[deferred as usize];
            let Instruction { text, request, operands, .. } = &deferred.instruction;
            let value = |(id, operand): (u32, &Operand)| {
                let known =
                    operand.modifier.is_empty().then(|| this.known_value(deferred, operand.expr, position));
                known.flatten().unwrap_or_else(|| Value::Symbolic { modifier: operand.modifier.clone(), id })
            };
            let mut replay = Replay { deferred, values: (0..).zip(operands).map(value).collect() };
            let request = Request { min_size, address: this.sections.address(position), ..*request };
            let encoding = encoder.encode(text, &request, &mut replay);
            if encoding.is_ok() || this.target.custom().is_none() {
                return encoding;
            }
            // A description may have rows that only a relocation can fill in, near as the label is.
            let symbolic =
                |(id, operand): (u32, &Operand)| Value::Symbolic { modifier: operand.modifier.clone(), id };
            for (index, value) in replay.values.iter_mut().enumerate() {
                if matches!(value, Value::Distance(_)) {
                    *value = symbolic((index as u32, &operands[index]));
                }
            }
            let relocated = encoder.encode(text, &request, &mut replay).ok();
            relocated
                .filter(|it| it.fixup.as_ref().is_some_and(|fixup| fixup.kind.is_some()))
                .map_or(encoding, Ok)
        })
    }

    fn known_value(&self, deferred: &Deferred, expr: Expr, position: Position) -> Option<Value> {
        let value = self.evaluate(expr, deferred.instruction.loc).ok()?;
        let reloc = deferred.relocation.and_then(|kind| self.target.arch.reloc(kind));
        let Some(term) = value.as_address() else { return value.as_number().map(Value::Number) };
        let distance = self.sections.place(position).distance_to(term.place?)?;
        // With no relocation to be had, even a symbol that could be overridden is taken where it stands.
        reloc
            .is_none_or(|reloc| self.resolves_in_place(reloc, term.symbol))
            .then(|| Value::Distance(distance.wrapping_add(value.number)))
    }
}
