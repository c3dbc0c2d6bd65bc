//! Fills in the values that were not known when their statement was read, or leaves them to the linker.

use addend_isa::reloc::{Base, Misfit, Operand, Reloc, Terms, arm};
use addend_isa::{Arch, Format, RelocKind};
use addend_linker_core::graph::{Edge, SymbolKind};
use addend_syntax::Loc;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::expression::{Expr, Term, Value, narrowed};
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::symbols::{Meaning, Sym};
use crate::{codes, relocations};

#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub position: Position,
    pub kind: FixupKind,
    pub expr: Expr,
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug)]
pub enum FixupKind {
    /// A plain number, or with `is_relative` its distance from here.
    Data { size: u8, is_relative: bool },
    /// The field that this relocation fills. It is filled now if that can be done.
    Relocation(RelocKind),
    /// From `.reloc`: always an edge, at the address that this symbol has.
    Explicit(RelocKind, Sym),
    /// A whole instruction, by its index among the deferred ones.
    Instruction { deferred: u32, size: u8 },
}

/// What is left for the linker.
pub struct Reference {
    pub kind: RelocKind,
    pub symbol: Sym,
    pub addend: i64,
}

/// A value fits if it does as a signed or as an unsigned number.
#[inline]
pub fn check_fits(value: i64, size: u8, loc: Loc) -> Result {
    let bits = 8 * u32::from(size);
    if bits >= 64 || (-1 << (bits - 1)..1 << bits).contains(&value) {
        return Ok(());
    }
    let (least, most, plural) = (-1_i64 << (bits - 1), (1_i64 << bits) - 1, if size == 1 { "" } else { "s" });
    let message = format!("{value} does not fit in {size} byte{plural}: the range is {least} to {most}");
    Err(Problem::error(codes::OUT_OF_RANGE, loc, message))
}

impl Assembler<'_> {
    /// Applies a fixup to the bytes of its section, or adds an edge for it.
    #[inline]
    pub fn apply_fixup(&mut self, fixup: &Fixup, bytes: &mut [u8], edges: &mut Vec<Edge>) -> Result {
        let mut offset = self.sections.address(fixup.position);
        let place = bytes.get_mut(offset as usize..).unwrap_or_default();
        let reference = match fixup.kind {
            FixupKind::Data { size, is_relative } => self.resolve_data(fixup, size, is_relative, place)?,
            FixupKind::Relocation(kind) => self.resolve_field(fixup, kind, place)?,
            FixupKind::Explicit(kind, at) => {
                offset = self.explicit_offset(fixup, at, bytes.len())?;
                Some(self.reference(kind, &self.evaluate(fixup.expr, fixup.loc)?, fixup.loc)?)
            }
            FixupKind::Instruction { deferred, size } => {
                let Some(place) = place.get_mut(..size.into()) else { return Ok(()) };
                let rest = self.write_deferred(deferred, fixup, place)?;
                return rest.map_or(Ok(()), |rest| self.apply_fixup(&rest, bytes, edges));
            }
        };
        if let Some(Reference { kind, symbol, addend }) = reference {
            let symbol = self.symbol_in_object(symbol);
            edges.push(Edge { offset: offset as u32, kind, symbol, addend, loc: fixup.loc });
        }
        Ok(())
    }

    fn resolve_data(
        &mut self,
        fixup: &Fixup,
        size: u8,
        is_relative: bool,
        place: &mut [u8],
    ) -> Result<Option<Reference>> {
        let mut value = self.evaluate(fixup.expr, fixup.loc)?;
        if let (Some(number), false) = (value.as_number(), is_relative) {
            let stored = self.in_byte_order(number as u64, size).to_le_bytes();
            place.iter_mut().zip(stored).take(size.into()).for_each(|(byte, new)| *byte = new);
            let mask =
                Some(narrowed(number, size)).filter(|mask| *mask != number && self.is_mask(fixup.expr));
            return check_fits(mask.unwrap_or(number), size, fixup.loc).map(|()| None);
        }
        let is_relative = is_relative || self.take_own_place(&mut value, fixup.position);
        let Some(kind) = relocations::for_data(&self.target, size, is_relative) else {
            self.reference(RelocKind(0), &value, fixup.loc)?;
            let what = if is_relative { "a distance to another section" } else { "an address" };
            let message = format!("a {size}-byte value cannot hold {what}: there is no such relocation");
            return Err(Problem::error(codes::BAD_EXPRESSION, fixup.loc, message));
        };
        let is_got = |term: Term| self.symbols[term.symbol].name == "_GLOBAL_OFFSET_TABLE_";
        let to_got =
            self.target.arch == Arch::Arm && kind == arm::REL32 && value.as_address().is_some_and(is_got);
        self.reference(if to_got { arm::BASE_PREL } else { kind }, &value, fixup.loc).map(Some)
    }

    /// Makes `symbol - label` into the same value measured from `position`, if the label is in its section.
    fn take_own_place(&self, value: &mut Value, position: Position) -> bool {
        let here = self.sections.place(position);
        let distance = |term: &Term| term.place.filter(|_| term.factor == -1)?.distance_to(here);
        let found = value.terms.iter().enumerate().find_map(|(index, term)| Some((index, distance(term)?)));
        let Some((index, distance)) = found else { return false };
        value.terms.remove(index);
        value.number = value.number.wrapping_add(distance);
        true
    }

    #[inline]
    fn resolve_field(
        &mut self,
        fixup: &Fixup,
        mut kind: RelocKind,
        place: &mut [u8],
    ) -> Result<Option<Reference>> {
        let mut value = self.evaluate(fixup.expr, fixup.loc)?;
        let Some(reloc) = self.target.arch.reloc(kind) else {
            return self.reference(kind, &value, fixup.loc).map(Some);
        };
        let (here, formula) = (self.sections.place(fixup.position), reloc.formula);
        // `cbz` cannot reach the very next instruction, and would do nothing if it could: it becomes `nop`.
        if (self.target.arch, kind) == (Arch::Arm, arm::THM_JUMP6)
            && value.as_address().and_then(|term| here.distance_to(term.place?.plus(value.number))) == Some(2)
            && let Some(instruction) = place.first_chunk_mut()
        {
            *instruction = [0x00, 0xbf];
            return Ok(None);
        }
        value.number = value.number.wrapping_sub(reloc.bias.into());
        let terms = match (value.as_address(), value.as_number()) {
            (Some(Term { symbol, place: Some(target), .. }), _)
                if target.section() == here.section() && self.resolves_in_place(reloc, symbol) =>
            {
                if self.target.arch == Arch::Arm && value.number == -i64::from(reloc.bias) {
                    self.check_state(reloc, symbol, fixup.loc);
                }
                // As in LLVM, an `adr` that is resolved here does not get the Thumb bit.
                Terms {
                    operand: target.offset as u64,
                    addend: value.number,
                    thumb: false,
                    base: here.offset as u64,
                }
            }
            (_, Some(addend)) if (formula.operand, formula.base) == (Operand::Symbol, Base::Zero) => {
                // A relocation takes bytes, and a number counts in the processor's own addresses.
                let word_size = self.target.custom().map_or(1, |custom| custom.settings.word_size);
                Terms { addend: addend.wrapping_mul(word_size.into()), ..Terms::default() }
            }
            _ => {
                if value.terms.len() > 1
                    && let Some(relative) = relocations::measured_from_place(&self.target, kind)
                    && self.take_own_place(&mut value, fixup.position)
                {
                    kind = relative;
                }
                return self.reference(kind, &value, fixup.loc).map(Some);
            }
        };
        let applied = reloc.apply(place, formula.evaluate(terms));
        applied.map(|()| None).map_err(|misfit| self.explain_misfit(reloc, misfit, value.as_address(), fixup))
    }

    /// Whether a reference to a symbol in its own section needs no linker.
    #[inline]
    pub fn resolves_in_place(&self, reloc: &Reloc, symbol: Sym) -> bool {
        let entry = &self.symbols[symbol];
        let is_final = match self.format {
            Format::Elf => entry.is_local() && entry.kind != SymbolKind::Indirect,
            // Windows' linkers redirect calls between functions, for incremental links and for guards.
            Format::Coff => !entry.is_weak() && entry.kind != SymbolKind::Function,
            Format::MachO => !entry.is_weak(),
        };
        let is_distance = reloc.formula.operand == Operand::Symbol
            && matches!(reloc.formula.base, Base::Place | Base::WordOfPlace);
        is_final && is_distance && !self.keeps_relocation(reloc, symbol)
    }

    /// The edge for a value that is one symbol plus a number.
    #[inline]
    fn reference(&mut self, kind: RelocKind, value: &Value, loc: Loc) -> Result<Reference> {
        let is_lost = |term: &&Term| {
            !self.symbols[term.symbol].is_defined() && self.symbols[term.symbol].is_temporary()
        };
        if let Some(lost) = value.terms.iter().find(is_lost) {
            return Err(self.not_defined(lost.symbol, loc));
        }
        let symbol = match (value.as_address(), value.as_number()) {
            (Some(term), _) => term.symbol,
            (_, Some(number)) => {
                // An Arm branch keeps its addend in its own field, which has no room for an address.
                let branch = self.target.arch.reloc(kind).filter(|it| it.branch.is_some() && it.bias != 0);
                let address = branch.map_or(0, |reloc| number.wrapping_add(reloc.bias.into()));
                let symbol = self.absolute_symbol(address, loc);
                return Ok(Reference { kind, symbol, addend: number.wrapping_sub(address) });
            }
            _ => return Err(self.explain_sum(value, loc)),
        };
        if self.format != Format::Elf || self.symbols[symbol].kind == SymbolKind::Untyped {
            self.check_relocation(kind, symbol, value.number, loc)?;
        }
        Ok(Reference { kind, symbol, addend: value.number })
    }

    /// A nameless symbol for an address that is a number.
    pub fn absolute_symbol(&mut self, address: i64, loc: Loc) -> Sym {
        let symbol = self.symbols.temporary(SmolStr::default(), loc);
        self.symbols[symbol].meaning = Meaning::Value(Expr::Number(address));
        symbol
    }

    fn check_relocation(&mut self, kind: RelocKind, symbol: Sym, addend: i64, loc: Loc) -> Result {
        let Some(reloc) = self.target.arch.reloc(kind) else { return Ok(()) };
        if self.format == Format::Coff && addend_linker_core::coff_relocation_type(kind).is_none() {
            let message = format!("COFF has no relocation for this {}", reloc.summary);
            return Err(Problem::error(codes::BAD_EXPRESSION, loc, message));
        }
        if let Some(branch) = reloc.branch.filter(|_| self.format == Format::Coff && addend != 0) {
            if branch.veneer {
                let message = format!(
                    "COFF cannot add {addend} to the target of a {}: give the place a label",
                    reloc.summary
                );
                return Err(Problem::error(codes::ADDEND_NOT_ENCODABLE, loc, message));
            }
            let message = format!(
                "a COFF linker may not add this {addend} to the target of a branch: give the place a label"
            );
            self.report(Problem::warning(codes::ADDEND_NOT_ENCODABLE, loc, message));
        }
        if reloc.formula.is_thread_local() {
            self.symbols[symbol].kind = SymbolKind::ThreadLocal;
        }
        Ok(())
    }

    fn explicit_offset(&self, fixup: &Fixup, at: Sym, size: usize) -> Result<u64> {
        let section = self.sections.section_of(fixup.position);
        let offset = self.origin_padding(Expr::Symbol(at, 0), section, 0, fixup.loc)?;
        let outside = || {
            Problem::error(codes::OUT_OF_RANGE, fixup.loc, format!("offset {offset} is outside this section"))
        };
        (offset <= size as u64).then_some(offset).ok_or_else(outside)
    }

    #[cold]
    fn explain_sum(&self, value: &Value, loc: Loc) -> Problem {
        let name = |term: &Term| self.symbols[term.symbol].shown();
        let message = match (value.terms.iter().find(|term| term.factor != 1), &*value.terms) {
            (Some(term), _) if term.place.is_none() => return self.not_defined(term.symbol, loc),
            (Some(Term { factor: -1, .. }), [_, _]) if self.format == Format::MachO => {
                let message =
                    "a distance from a label of another section is not supported: measure from this one";
                return Problem::error(codes::UNSUPPORTED, loc, message);
            }
            (Some(Term { factor: -1, .. }), [first, second]) => {
                format!(
                    "{} and {} are not in one section, so only a linker could know their distance",
                    name(first),
                    name(second)
                )
            }
            (Some(term), _) => format!("a linker can only add a number to the address of {}", name(term)),
            (None, _) => "a linker cannot add two addresses".to_owned(),
        };
        Problem::error(codes::BAD_EXPRESSION, loc, message)
    }

    #[cold]
    fn explain_misfit(&self, reloc: &Reloc, misfit: Misfit, target: Option<Term>, fixup: &Fixup) -> Problem {
        let Some(target) = target.map(|term| &self.symbols[term.symbol]) else {
            return Problem::error(
                codes::OUT_OF_RANGE,
                fixup.loc,
                format!("{misfit}, for {}", reloc.summary),
            );
        };
        let (name, what) = (target.shown(), reloc.summary);
        let (code, message) = match misfit {
            Misfit::OutOfRange { value, min, max } => {
                let advice =
                    if target.is_literal { ": put `.ltorg` nearer, after a branch or a return" } else { "" };
                (
                    codes::OUT_OF_RANGE,
                    format!(
                        "{name} is {value} bytes away, but this {what} reaches from {min} to {max}{advice}"
                    ),
                )
            }
            Misfit::Misaligned { value, align } => {
                let past = value.rem_euclid(align as i64);
                let plural = if past == 1 { "" } else { "s" };
                (
                    codes::MISALIGNED,
                    format!(
                        "{name} is {past} byte{plural} past the {align}-byte boundary that this {what} needs"
                    ),
                )
            }
            _ => (codes::OUT_OF_RANGE, format!("this {what} cannot reach {name}: {misfit}")),
        };
        let is_far_literal = target.is_literal && code == codes::OUT_OF_RANGE;
        let problem = Problem::error(
            if is_far_literal { codes::LITERAL_OUT_OF_RANGE } else { code },
            fixup.loc,
            message,
        );
        match misfit {
            _ if target.is_literal => crate::instruction::offer_pool(problem, fixup.loc),
            _ if target.name.is_empty() => problem,
            Misfit::Misaligned { align, .. } => problem
                .with_related(target.loc, "defined here")
                .with_line_before(target.loc, format!(".balign {align}")),
            _ => problem.with_related(target.loc, "defined here"),
        }
    }
}
