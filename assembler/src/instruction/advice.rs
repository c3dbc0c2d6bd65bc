//! Turns a table's refusal into an error that says what to do.

use addend_isa::RejectionKind;
use addend_syntax::nearest_name;

use super::{Instruction, Refusal};
use crate::assembler::Assembler;
use crate::codes;
use crate::problem::Problem;
use crate::text::{Cursor, show};

impl Assembler<'_> {
    #[cold]
    pub(super) fn explain_refusal(&self, instruction: &Instruction, refusal: Refusal) -> Problem {
        let Refusal { rejection, cause } = refusal;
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
        let code = match &rejection.kind {
            RejectionKind::UnknownMnemonic => codes::UNKNOWN_MNEMONIC,
            RejectionKind::Immediate => codes::BAD_IMMEDIATE,
            RejectionKind::Reach => codes::OUT_OF_RANGE,
            RejectionKind::Unpredictable => codes::UNPREDICTABLE,
            RejectionKind::Feature(_) => codes::MISSING_EXTENSION,
            _ => codes::BAD_OPERAND,
        };
        if code == codes::UNKNOWN_MNEMONIC && self.has_time_for_advice() {
            let name = show(cursor.head());
            if let Some(nearest) = nearest_name(&name, self.macros.names()) {
                return Problem::error(code, loc, format!("`{name}` is not an instruction or a macro"))
                    .suggesting(Some(nearest));
            }
        }
        Problem::error(code, loc, rejection.message)
            .with_replacement(rejection.replacement.filter(|_| !instruction.is_rewritten))
    }

    /// The error for an operand that never got a value, and that no relocation can stand in for.
    #[cold]
    pub(super) fn explain_unknown_operand(&self, instruction: &Instruction, id: usize) -> Problem {
        let operand = &instruction.operands[id];
        let loc = instruction.loc_of(operand.range.clone());
        let impossible =
            || Problem::error(codes::BAD_EXPRESSION, loc, "no relocation can fill in this operand");
        self.evaluate_number(operand.expr, loc).err().unwrap_or_else(impossible)
    }
}
