//! Files that turn out, once they have been read, to be for another assembler or linker.

use addend_assembler::{Assembly, codes as assembler};
use addend_syntax::{Diagnostic, FileId};
use memchr::memmem;
use rustc_hash::FxHashSet;

use super::{MAX_EXAMINED, note, slips};
use crate::Snapshot;
use crate::model::plan::Recipe;
use crate::model::unit::is_export;

/// The simulators of some courses run a file from its top, and take `;` for a comment. In such a file, keeps only
/// the errors that they would find too.
pub(super) fn excuse_semicolons(
    diagnostics: &mut Vec<Diagnostic>,
    assembly: &Assembly,
    recipe: &Recipe,
    snapshot: &Snapshot,
) -> bool {
    let is_comment = |it: &&Diagnostic| it.code == assembler::SYNTAX && it.message.starts_with("`;`");
    let comment = diagnostics.iter().find(is_comment);
    let Some(comment) = comment.filter(|_| !assembly.object.symbols.iter().any(is_export)) else {
        return false;
    };
    let message = "this file seems to be for a simulator, so it is only partly checked";
    let note = Diagnostic {
        fixes: comment.fixes.clone(),
        ..note(comment.span, format!("{message}: {}", comment.message))
    };
    let is_ours = recipe.guess.is_plainly_arm && !recipe.guess.may_be_foreign;
    let errors = diagnostics.iter().filter(|it| is_ours && it.is_error()).take(MAX_EXAMINED);
    *diagnostics =
        errors.filter(|it| slips::is_slip(it, assembly, snapshot)).cloned().chain([note]).collect();
    true
}

/// No list of words can know every assembler, so this goes by how little of the file was understood. One with an
/// entry point is somebody's attempt at our language, unless something else speaks against it.
pub(super) fn is_for_another_assembler(assembly: &Assembly, recipe: &Recipe) -> bool {
    const MANY_KINDS: usize = 6;
    let errors: Vec<&Diagnostic> = assembly.diagnostics.iter().filter(|it| it.is_error()).collect();
    let unknown = [assembler::UNKNOWN_MNEMONIC, assembler::UNKNOWN_DIRECTIVE, assembler::SYNTAX];
    // One macro that is missing, however often it is called, is one kind.
    let kinds: FxHashSet<&str> =
        errors.iter().filter(|it| unknown.contains(&it.code)).map(|it| &*it.message).collect();
    let statements: usize = assembly.object.blocks.iter().map(|block| block.statements.len()).sum();
    let fails_one_in = |count: usize| errors.len() * count >= statements;
    let mut exports = assembly.object.symbols.iter().filter(|it| is_export(it));
    let has_entry = exports.any(|it| ["_start", "main", "_main"].contains(&it.name.as_str()));
    let has_strange_instruction =
        errors.iter().any(|it| [assembler::UNKNOWN_MNEMONIC, assembler::BAD_OPERAND].contains(&it.code));
    let is_misspelled = has_entry && matches!(errors[..], [only] if !only.fixes.is_empty());
    recipe.guess.may_be_foreign && fails_one_in(10) && !is_misspelled
        || !has_entry && kinds.len() >= MANY_KINDS && fails_one_in(3)
        || !has_entry
            && !recipe.guess.is_plainly_arm
            && has_strange_instruction
            && errors.len() >= 2
            && fails_one_in(2)
}

pub(super) fn is_for_another_linker(file: FileId, snapshot: &Snapshot) -> bool {
    const SIGNS: [&str; 9] =
        ["SECTIONS", "MEMORY", "ORIGIN", "ENTRY", "PROVIDE", "INCLUDE", "INPUT", "GROUP", "*("];
    let Some(document) = snapshot.document(file) else { return false };
    let has = |text: &str| memmem::find(document.bytes(), text.as_bytes()).is_some();
    // A script that is only just begun has none of the signs either.
    let is_long = memchr::memchr_iter(b'\n', document.bytes()).count() > 10;
    // TI's has the flags of its command line, Green Hills' a table of defaults, and armlink's attributes.
    let is_others = ["\n--", "DEFAULTS {", ": > .", "+RO)", "(+RW"].into_iter().any(has);
    is_others || document.evidence().foreign().is_some() || is_long && !SIGNS.into_iter().any(has)
}
