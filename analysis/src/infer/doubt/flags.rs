//! Errors about a name that some flag would define, by itself or by way of a header.

use addend_assembler::codes as assembler;
use addend_isa::Arch;
use addend_linker_core::codes as link;
use addend_syntax::{Diagnostic, FileId, Severity, preprocess};

use super::{MAX_EXAMINED, innermost, line_of, slips};
use crate::Snapshot;
use crate::infer::outside;
use crate::model::unit::Unit;

/// One warning for the first such name, and the errors that no flag would mend. `None` if there is no such name.
pub(super) fn weigh(unit: &Unit, snapshot: &Snapshot) -> Option<Vec<Diagnostic>> {
    let (mut explained, mut others) = (Vec::new(), Vec::new());
    for error in unit.diagnostics.iter().filter(|it| it.is_error()).take(MAX_EXAMINED) {
        let explain = |name: String| Some(format!("{} `{name}`", source(&name, unit, snapshot)?));
        match suspects(error, snapshot).into_iter().find_map(explain) {
            Some(reason) => explained.push((error, reason)),
            None => others.push(error),
        }
    }
    let (cause, reason) = explained.first()?;
    let message =
        format!("{}; {reason}, so a flag may be missing (this file is only partly checked)", cause.message);
    let warning = Diagnostic { message, severity: Severity::Warning, ..Diagnostic::clone(cause) };
    // A missing statement may be the one that says `.thumb` or `.syntax unified`.
    let may_change_mode = unit.recipe.options.target.arch == Arch::Arm
        && explained.iter().any(|(it, _)| it.code == assembler::UNKNOWN_MNEMONIC);
    let is_slip = |error: &&Diagnostic| {
        (!may_change_mode || error.code == assembler::UNKNOWN_MNEMONIC)
            && unit.assembly().is_some_and(|assembly| slips::is_slip(error, assembly, snapshot))
    };
    Some([warning].into_iter().chain(others.into_iter().filter(is_slip).cloned()).collect())
}

/// Who may define `name`, as words that go before it.
fn source(name: &str, unit: &Unit, snapshot: &Snapshot) -> Option<String> {
    let plan = &snapshot.model().plan;
    let defines = |file: FileId| format!("{} defines", file.name());
    let passer = || {
        let passed = plan.passed_names(snapshot, unit.file());
        passed.iter().find(|(known, _)| known == name).map(|(_, file)| *file)
    };
    if !unit.recipe.is_preprocessed() {
        return unit.assembly().and_then(|_| passer()).map(defines);
    }
    let preprocessed = unit.assembly().into_iter().flat_map(|it| &it.preprocessed);
    if preprocessed.flat_map(|it| &it.macros).any(|it| it.name == name) {
        return None;
    }
    Some(match plan.macro_definer(snapshot, name, unit.file()).or_else(passer) {
        Some(file) => defines(file),
        None if name.starts_with("CONFIG_") => "the build may define".to_owned(),
        None if is_in_false_branch(unit, name, snapshot) => "another branch defines".to_owned(),
        None if is_for_including(unit.file()) => "a file that includes this one may define".to_owned(),
        None => return None,
    })
}

fn is_for_including(file: FileId) -> bool {
    file.path().iter().rev().take(4).any(|folder| folder == "include")
}

fn is_in_false_branch(unit: &Unit, name: &str, snapshot: &Snapshot) -> bool {
    let branches = unit.assembly().into_iter().flat_map(|it| &it.preprocessed).flat_map(|it| &it.inactive);
    branches.filter(|span| span.file == unit.file()).any(|span| {
        let document = snapshot.document(span.file);
        document.is_some_and(|it| outside::macros(&it.bytes()[span.range()]).any(|it| it == name.as_bytes()))
    })
}

/// The names that would cause this error by not being macros.
fn suspects(error: &Diagnostic, snapshot: &Snapshot) -> Vec<String> {
    let span = innermost(error);
    let text = match error.code == link::SCRIPT_SYNTAX {
        true => line_of(span, snapshot),
        false => {
            snapshot.document(span.file).map(|it| it.text(span.range()).into_owned()).unwrap_or_default()
        }
    };
    let is_about_a_name =
        [assembler::UNKNOWN_MNEMONIC, assembler::UNDEFINED_LABEL, preprocess::codes::BAD_CONDITION]
            .contains(&error.code);
    let is_like_a_macro =
        |word: &str| word.len() > 3 && !word.contains(char::is_lowercase) && !crate::script::is_keyword(word);
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let quoted = error.message.split('`').nth(1).filter(|_| is_about_a_name);
    let is_suspect = |word: &&str| {
        is_like_a_macro(word) || error.code == assembler::UNKNOWN_MNEMONIC && text.starts_with(word)
    };
    words.filter(is_suspect).take(8).chain(quoted).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}
