//! Which symbols are Thumb functions, and which references the linker has to see.

use addend_isa::reloc::{Reloc, arm};
use addend_isa::{Encoding, Fixup, Mode, RelocKind};
use addend_linker_core::codes::{MISSING_FUNCTION_TYPE, MISSING_THUMB_BIT};
use addend_linker_core::graph::{SymbolFlags, SymbolKind};
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::directives::{Directive, directive};
use crate::expression::{Expr, Operator};
use crate::fixup::FixupKind;
use crate::instruction::Instruction;
use crate::labels::Assignment;
use crate::limits;
use crate::problem::{Problem, Result};
use crate::symbols::{Meaning, Sym, Symbol};
use crate::text::{Cursor, lowercase};

pub const DIRECTIVES: &[Directive] = &[
    directive(
        ".thumb_func",
        "",
        "Makes the next label a Thumb function, so that its address is handed out with bit 0 set.",
        |a, c| a.thumb_function(c),
    ),
    directive(".thumb_set", "symbol, value", "As `.set`, and makes the symbol a Thumb function.", |a, c| {
        let symbol = a.named_assignment(c, Assignment::Variable)?;
        symbol.into_iter().for_each(|symbol| make_thumb_function(&mut a.symbols[symbol]));
        Ok(())
    }),
    directive(".tlsdescseq", "symbol", "Marks the next instruction as a use of a TLS descriptor.", |a, c| {
        a.mark_instruction(c, arm::TLS_DESCSEQ)
    }),
];

/// The relocation for `.word symbol(modifier)`. The name is in lower case.
pub fn data_relocation(modifier: &str, size: u8) -> Option<RelocKind> {
    let kind = match modifier {
        "got" => arm::GOT_BREL,
        "got_prel" => arm::GOT_PREL,
        "gotoff" => arm::GOTOFF32,
        "gottpoff" => arm::TLS_IE32,
        "none" => arm::NONE,
        "prel31" => arm::PREL31,
        "sbrel" => arm::SBREL32,
        "target1" => arm::TARGET1,
        "target2" => arm::TARGET2,
        "tlscall" => arm::TLS_CALL,
        "tlsdesc" => arm::TLS_GOTDESC,
        "tlsgd" => arm::TLS_GD32,
        "tlsldm" => arm::TLS_LDM32,
        "tlsldo" => arm::TLS_LDO32,
        "tpoff" => arm::TLS_LE32,
        _ => return None,
    };
    (size == 4).then_some(kind)
}

/// Whether a branch's target ends in `(PLT)`, which asks for the linker's say.
pub fn names_plt(text: &[u8]) -> bool {
    text.last_chunk::<5>().is_some_and(|end| end.eq_ignore_ascii_case(b"(plt)"))
}

fn is_function(symbol: &Symbol) -> bool {
    matches!(symbol.kind, SymbolKind::Function | SymbolKind::Indirect)
}

fn make_thumb_function(symbol: &mut Symbol) {
    symbol.flags |= SymbolFlags::THUMB;
    if !is_function(symbol) {
        symbol.kind = SymbolKind::Function;
    }
}

impl Assembler<'_> {
    fn thumb_function(&mut self, cursor: &mut Cursor) -> Result {
        // Apple's assembler names the function.
        if cursor.at_end() {
            self.arm.is_thumb_function_next = true;
        } else {
            self.mark(cursor, make_thumb_function)?;
        }
        self.enter_mode(Mode::T32, cursor.statement())
    }

    #[inline]
    pub fn arm_after_label(&mut self, symbol: Sym) {
        self.arm.blocks.meet_label();
        let entry = &mut self.symbols[symbol];
        if self.arm.is_thumb_function_next && !entry.is_numeric() {
            self.arm.is_thumb_function_next = false;
            make_thumb_function(entry);
        }
        entry.is_in_thumb = self.environment.mode == Mode::T32;
        if entry.is_in_thumb {
            // `.type` may come later, so every label has the flag until the file ends.
            entry.flags |= SymbolFlags::THUMB;
        }
    }

    pub(super) fn settle_thumb_symbols(&mut self) {
        for symbol in self.symbols.ids() {
            if !is_function(&self.symbols[symbol]) {
                self.symbols[symbol].flags.remove(SymbolFlags::THUMB);
            }
        }
    }

    /// The mode of a function, through any aliases. `None` for a symbol that is no function.
    pub fn function_mode(&self, symbol: Sym) -> Option<Mode> {
        let aliased = |symbol: &&Symbol| match symbol.meaning {
            Meaning::Value(Expr::Symbol(base, _)) => Some(&self.symbols[base]),
            _ => None,
        };
        let chain = std::iter::successors(Some(&self.symbols[symbol]), aliased);
        let functions = chain.take(limits::EXPRESSION_DEPTH as usize).filter(|symbol| is_function(symbol));
        let is_thumb = functions.map(|symbol| symbol.flags.contains(SymbolFlags::THUMB)).max()?;
        Some(if is_thumb { Mode::T32 } else { Mode::A32 })
    }

    /// Only the linker can change state, and it is shown every Arm call, as by LLVM.
    #[inline]
    pub fn arm_keeps_relocation(&self, reloc: &Reloc, symbol: Sym) -> bool {
        match reloc.branch {
            Some(branch) => {
                reloc.kind == arm::CALL || self.function_mode(symbol).is_some_and(|mode| mode != branch.mode)
            }
            None => reloc.bias == 0 && reloc.kind != arm::ALU_PC_G1,
        }
    }

    /// Warns of a branch to a plain label of the other state. It is resolved here, so no link will see it.
    #[inline]
    pub fn check_state(&mut self, reloc: &Reloc, symbol: Sym, loc: Loc) {
        let label = &self.symbols[symbol];
        let (Some(branch), Meaning::Label(position)) = (reloc.branch, &label.meaning) else { return };
        if label.is_in_thumb == (branch.mode == Mode::T32) {
            return;
        }
        // The state may have changed between the label and its first instruction.
        let (modes, address) =
            (&self.sections.streams[position.stream as usize].modes, self.sections.address(*position));
        let before = &modes[..modes.partition_point(|(start, _)| self.sections.address(*start) <= address)];
        // A label at the very end stands before no code.
        let is_inside = || address < self.sections.size(self.sections.section_of(*position));
        let (code, actual, assumed) = match (before.last().and_then(|last| last.1), branch.mode) {
            (Some(Mode::T32), Mode::A32) if is_inside() => (MISSING_THUMB_BIT, "Thumb", "Arm"),
            (Some(Mode::A32), Mode::T32) if is_inside() => (MISSING_FUNCTION_TYPE, "Arm", "Thumb"),
            _ => return,
        };
        let message = format!(
            "{} is {actual} code but not typed as a function, so this enters it in {assumed} state",
            label.shown()
        );
        let mut problem = Problem::warning(code, loc, message).with_related(label.loc, "defined here");
        if !label.is_numeric() && !label.name.is_empty() {
            problem = problem.with_line_before(label.loc, format!(".type {}, %function", label.name));
        }
        self.report(problem);
    }

    /// Stores an instruction of a fixed size.
    #[inline]
    pub(super) fn emit_arm(&mut self, instruction: &Instruction, encoding: &Encoding) {
        let Some(Fixup { id, range, kind: Some(kind) }) = &encoding.fixup else {
            return self.emit_instruction(instruction, encoding, false);
        };
        self.begin_encoded(instruction, encoding);
        let (target, loc) = (instruction.operands[*id as usize].expr, instruction.loc_of(range.clone()));
        match (*kind, &*encoding.bytes) {
            // The source of a group allows for how far ahead `pc` reads.
            _ if instruction.operands[*id as usize].modifier.get(2..4) == Some("_g") => {
                self.leave_to_linker(*kind, target, 0, loc)
            }
            // These calls share their relocation with a branch that is resolved in place, and are not:
            // Arm's conditional `bl`, and Thumb's `blx`.
            (arm::JUMP24, [.., top]) if top & 1 == 1 => self.leave_to_linker(*kind, target, 8, loc),
            (arm::THM_CALL, [.., top]) if top & 0x10 == 0 => self.leave_to_linker(*kind, target, 4, loc),
            (arm::JUMP24 | arm::THM_JUMP24 | arm::THM_JUMP19 | arm::THM_CALL, _)
                if names_plt(&instruction.text) =>
            {
                self.leave_to_linker(*kind, target, if instruction.mode == Mode::A32 { 8 } else { 4 }, loc);
            }
            // An assembler gives `adr` the smallest rotation, which is not the one that a linker gives it.
            (arm::ALU_PC_G0, _) => self.encode_later(instruction, encoding, target, loc),
            _ => self.add_fixup(FixupKind::Relocation(*kind), target, loc),
        }
        self.emit(&encoding.bytes);
    }

    fn leave_to_linker(&mut self, kind: RelocKind, target: Expr, ahead: i64, loc: Loc) {
        let (place, target) =
            (self.label_here(loc), self.combine(Operator::Subtract, target, Expr::Number(ahead)));
        self.add_fixup(FixupKind::Explicit(kind, place), target, loc);
    }

    /// Whether this is a branch whose operand starts with a number, or a name for one, and has no `#`.
    #[inline]
    pub(super) fn may_branch_to_number(&self, cursor: &Cursor) -> bool {
        let takes_register = || {
            let name = lowercase(cursor.head());
            name.starts_with(b"bx") || name.starts_with(b"blx")
        };
        let is_register =
            |word| self.environment.mode.isa().is_register(word) || self.aliases.get(word).is_some();
        let is_number = |word| {
            let symbol = self.symbols.find(word);
            symbol.is_some_and(|symbol| matches!(self.symbols[symbol].meaning, Meaning::Value(_)))
                && !(takes_register() && is_register(word))
        };
        let mut ahead = cursor.clone();
        let first = ahead.peek();
        !cursor.text.contains(&b',') && (first.is_ascii_digit() || first == b'(' || is_number(ahead.word().0))
    }

    /// As in GNU as, a branch to a number goes to that address. With a `#` the number is a distance.
    pub(super) fn branch_to_expression(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.token_start();
        let (target, _) = self.modified_expression(cursor)?;
        cursor.expect_end()?;
        self.commit_mentions();
        let target = match target {
            Expr::Number(address) => Expr::Symbol(self.absolute_symbol(address, cursor.since(start)), 0),
            _ => target,
        };
        self.with_last_operand(cursor, start, target, Self::assemble_arm)
    }
}
