//! Errors that stand whatever else is unknown about their file.

use addend_assembler::{Assembly, codes as assembler};
use addend_linker_core::graph::Definition;
use addend_syntax::Diagnostic;

use crate::Snapshot;

const SHIFTS: [&str; 8] = ["lsl", "lsr", "asr", "ror", "sxtw", "uxtw", "sxtx", "uxtx"];

/// Whether `error` is in an instruction that is written out in full: outside any macro, and of nothing but registers,
/// numbers and the file's own labels.
pub(super) fn is_slip(error: &Diagnostic, assembly: &Assembly, snapshot: &Snapshot) -> bool {
    let is_misspelled = error.code == assembler::UNKNOWN_MNEMONIC && !error.fixes.is_empty();
    let is_about_operand = [assembler::BAD_OPERAND, assembler::BAD_IMMEDIATE].contains(&error.code);
    let Some(document) = snapshot.document(error.span.file) else { return false };
    let line = document.line_range(error.span.start);
    let ends_statement = |byte: &u8| b";@/".contains(byte);
    let length = document.bytes()[line.clone()].iter().position(ends_statement).unwrap_or(line.len());
    if !(is_misspelled || is_about_operand)
        || !error.related.is_empty()
        || error.span.start as usize > line.start + length
    {
        return false;
    }
    let statement = document.text(line.start..line.start + length).into_owned();
    let is_register = |word: &str| assembly.object.target.mode().isa().is_register(word.as_bytes());
    let is_label = |word: &str| {
        let mut symbols = assembly.object.symbols.iter();
        symbols.any(|it| it.name == word && matches!(it.definition, Definition::InBlock { .. }))
    };
    let is_known = |word: &&str| {
        word.starts_with(|first: char| first.is_ascii_digit())
            || word.split('.').next().is_some_and(is_register)
            || SHIFTS.iter().any(|shift| shift.eq_ignore_ascii_case(word))
            || is_label(word)
    };
    let words = statement.split(|it: char| !it.is_ascii_alphanumeric() && !"_.$\\".contains(it));
    let mut words = words.filter(|word| !word.is_empty()).skip(statement.matches(':').count());
    let is_instruction = words.next().is_some_and(|mnemonic| !mnemonic.starts_with('.'));
    let operands: Vec<&str> = words.collect();
    // Another assembler's `END` or `DCD 1` is no misspelled instruction.
    is_instruction
        && operands.iter().all(is_known)
        && (is_about_operand || operands.iter().any(|word| is_register(word)))
}
