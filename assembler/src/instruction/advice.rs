//! Turns a table's refusal into an error that says what to do.

use addend_isa::{Rejection, RejectionKind};
use addend_syntax::{Loc, nearest_name};

use super::{Instruction, Operand, Refusal, offer_pool};
use crate::assembler::Assembler;
use crate::codes;
use crate::expression::Expr;
use crate::problem::Problem;
use crate::text::{Cursor, is_space, show};

impl Assembler<'_> {
    #[cold]
    pub(super) fn explain_refusal(&mut self, instruction: &Instruction, refusal: Refusal) -> Problem {
        let (rejection, cause) = (*refusal.rejection, refusal.cause);
        let cursor = Cursor::new(&instruction.text, instruction.loc.start);
        if let Some(problem) = cursor.lookalike(0..cursor.text.len()).filter(|_| !instruction.is_rewritten) {
            return problem;
        }
        let loc = instruction.loc_of(rejection.range.clone());
        // A fault within an expression says more than that no expression was found.
        if let Some(cause) = cause
            .filter(|it| it.loc().start > loc.start || it.loc().start == loc.start && !it.is_expectation())
        {
            return cause;
        }
        let is_literal = |operand: &Operand| matches!(operand.expr, Expr::Symbol(label, _) if self.symbols[label].is_literal);
        let code = match &rejection.kind {
            RejectionKind::Reach if instruction.operands.iter().any(is_literal) => {
                codes::LITERAL_OUT_OF_RANGE
            }
            RejectionKind::UnknownMnemonic => codes::UNKNOWN_MNEMONIC,
            RejectionKind::Immediate => codes::BAD_IMMEDIATE,
            RejectionKind::Reach => codes::OUT_OF_RANGE,
            RejectionKind::Unpredictable => codes::UNPREDICTABLE,
            RejectionKind::Feature(_) => codes::MISSING_EXTENSION,
            _ => codes::BAD_OPERAND,
        };
        if let Some(problem) =
            self.foreign_comment(instruction, &rejection).filter(|_| !instruction.is_rewritten)
        {
            return problem;
        }
        if code == codes::UNKNOWN_MNEMONIC && self.has_time_for_advice() {
            let name = show(cursor.head());
            if let Some(nearest) = nearest_name(&name, self.macros.names()) {
                return Problem::error(code, loc, format!("`{name}` is not an instruction or a macro"))
                    .suggesting(Some(nearest));
            }
        }
        let problem = Problem::error(code, loc, rejection.message);
        match rejection.kind {
            RejectionKind::Feature(feature) => self.offer_feature(problem, instruction, &feature),
            _ if instruction.is_rewritten => problem,
            RejectionKind::UnknownMnemonic
                if cursor.head() == cursor.text && rejection.replacement.is_none() =>
            {
                let name = show(cursor.text);
                let message =
                    format!("`{name}` is not an instruction or a macro, and a label needs a `:` after it");
                Problem::error(code, loc, message).with_replacement(Some(format!("{name}:")))
            }
            _ if code == codes::LITERAL_OUT_OF_RANGE => offer_pool(problem, loc),
            RejectionKind::Immediate if self.has_time_for_advice() => self.offer_sequences(
                problem.with_replacement(rejection.replacement),
                instruction,
                rejection.range,
            ),
            _ => problem.with_replacement(rejection.replacement),
        }
    }

    /// The error for what would be a comment in another dialect.
    fn foreign_comment(&self, instruction: &Instruction, rejection: &Rejection) -> Option<Problem> {
        let is_prose = rejection.replacement.is_none() || !instruction.text.contains(&b',');
        let (at, message) = if instruction.text[rejection.range.clone()].starts_with(b"@") {
            (
                instruction.loc_of(rejection.range.clone()).start,
                "`@` starts a comment only on 32-bit Arm: use `//`".to_owned(),
            )
        } else if rejection.kind == RejectionKind::UnknownMnemonic && is_prose {
            let span = self.sources.spelling(instruction.loc);
            let before = &self.sources.file(span.file)?.text[..span.start as usize];
            let gap = before
                .iter()
                .rev()
                .position(|&byte| !is_space(byte))
                .filter(|gap| before[before.len() - 1 - gap] == b';')?;
            let message = "`;` only ends a statement, and this is no instruction: a comment starts with `//`"
                .to_owned();
            (instruction.loc.start.checked_sub(gap as u32 + 1)?, message)
        } else {
            return None;
        };
        let problem = Problem::error(codes::SYNTAX, instruction.loc_of(rejection.range.clone()), message);
        Some(problem.with_fix("Start the comment with `//`".to_owned(), Loc::at(at, 0..1), "//".to_owned()))
    }

    /// The error for an operand that never got a value, and that no relocation can stand in for.
    #[cold]
    pub(super) fn explain_unknown_operand(&self, instruction: &Instruction, id: usize) -> Problem {
        let operand = &instruction.operands[id];
        let loc = instruction.loc_of(operand.range.clone());
        let name = show(&instruction.text[operand.range.clone()]);
        let Err(problem) = self.evaluate_number(operand.expr, loc) else {
            return Problem::error(codes::BAD_EXPRESSION, loc, "no relocation can fill in this operand");
        };
        let Expr::Symbol(symbol, _) = operand.expr else { return problem };
        let before = instruction.text[..operand.range.start].trim_ascii_end();
        if !self.symbols[symbol].is_defined() && self.symbols[symbol].name == *name && !before.ends_with(b"#")
        {
            // Unless it is close to the name of a constant, it was most likely meant as a register.
            let message = format!("`{name}` is not a register, or a constant that this file defines");
            return if problem.has_fixes() {
                problem
            } else {
                Problem::error(codes::BAD_OPERAND, loc, message)
            };
        }
        match show(before).trim_end_matches(['#', ' ', '\t']).split_at_checked(3) {
            Some((mnemonic, register))
                if mnemonic.eq_ignore_ascii_case("mov") && register.starts_with([' ', '\t']) =>
            {
                let text = format!("ldr{register} ={name}");
                problem.with_fix(format!("Change to `{text}`"), instruction.loc, text)
            }
            _ => problem,
        }
    }
}
