//! Errors that may be the fault of our guesses, and not of the file.
//!
//! Nobody has said what a file is for or what its flags are, and it has errors. It may be in another assembler's
//! language (`dialect`), or be a template that a build fills in (`template`), or lack a macro that a flag would bring
//! (`flags`). Each of those comes down to one note or one warning, beside the errors that it cannot explain (`slips`).

mod dialect;
mod flags;
mod slips;
mod template;

use std::sync::Arc;

use addend_assembler::codes as assembler;
use addend_linker_core::codes as link;
use addend_syntax::{Diagnostic, FileId, Severity, Span, preprocess};
use memchr::memmem;

use crate::model::plan::Recipe;
use crate::model::unit::{Content, Unit};
use crate::{Document, Language, Snapshot, codes, paths};

/// How many of a file's errors are looked into.
const MAX_EXAMINED: usize = 32;

/// Leaves out the errors that only follow from something unknown, and says whether there was such a thing.
pub(crate) fn weigh(
    diagnostics: &mut Vec<Diagnostic>,
    content: &Content,
    recipe: &Recipe,
    snapshot: &Snapshot,
) -> bool {
    let is_guessed = recipe.is_guessed() && !snapshot.inputs().scope.is_program;
    let Some(first) = diagnostics.iter().find(|it| it.is_error()).cloned() else { return false };
    let kind = match content {
        _ if keep_only_the_cause(diagnostics, recipe) => return true,
        _ if !is_guessed => return false,
        // What looks like a placeholder is plain IR: `{{i8}}` is a structure within another.
        Content::Ir(_) => return false,
        // One fault in a script leads to others on the lines after it.
        Content::Script(script) if let Some(note) = template::script_note(script.file, snapshot) => {
            *diagnostics = vec![note];
            return true;
        }
        Content::Assembly(_) if template::excuse_lines(diagnostics, snapshot) => return true,
        Content::Assembly(assembly)
            if dialect::excuse_semicolons(diagnostics, assembly, recipe, snapshot) =>
        {
            return true;
        }
        Content::Assembly(assembly) if dialect::is_for_another_assembler(assembly, recipe) => "assembler",
        Content::Script(script) if dialect::is_for_another_linker(script.file, snapshot) => "linker",
        _ => return false,
    };
    let message =
        format!("this file seems to be for another {kind}, so it is not checked: {}", first.message);
    *diagnostics = vec![note(first.span, message)];
    true
}

pub(crate) fn note(span: Span, message: String) -> Diagnostic {
    Diagnostic::error(codes::UNKNOWN_DIALECT, span, message).with_severity(Severity::Info)
}

/// What to show for a unit whose errors some file that it has not read would explain.
pub(crate) fn weigh_outside(unit: &Unit, snapshot: &Snapshot) -> Option<Vec<Diagnostic>> {
    let first = unit.diagnostics.iter().find(|it| it.is_error()).filter(|_| !unit.recipe.is_stated)?;
    let Some(includer) = unseen_includer(unit.file(), snapshot) else { return flags::weigh(unit, snapshot) };
    Some(vec![as_cause(first, &format!("; {} includes this file, so check their folder", includer.name()))])
}

/// For a file that is checked by itself: one beside it that includes it.
fn unseen_includer(file: FileId, snapshot: &Snapshot) -> Option<FileId> {
    if snapshot.inputs().scope.folders.iter().any(|folder| file.path().starts_with(folder)) {
        return None;
    }
    let sources =
        paths::small_files(paths::folder(file), |path| Language::of(path) == Some(Language::Assembly));
    let quoted = format!("\"{}\"", file.name());
    let includes = |document: Arc<Document>| {
        memmem::find_iter(document.bytes(), &quoted)
            .any(|at| document.bytes()[..at].trim_ascii_end().ends_with(b"include"))
    };
    sources.into_iter().find(|other| *other != file && snapshot.document(*other).is_some_and(includes))
}

fn as_cause(cause: &Diagnostic, reason: &str) -> Diagnostic {
    let message = format!("{}{reason} (the rest of this file is not checked)", cause.message);
    Diagnostic { message, severity: Severity::Warning, ..cause.clone() }
}

pub(crate) fn is_missing_file(diagnostic: &Diagnostic) -> bool {
    [preprocess::codes::MISSING_HEADER, assembler::MISSING_FILE, link::MISSING_INPUT]
        .contains(&diagnostic.code)
}

/// After a missing include, or an `#error` that a flag would avoid, other errors are mere consequences. Keeps
/// only the first such cause, which is a warning unless the flags were stated.
fn keep_only_the_cause(diagnostics: &mut Vec<Diagnostic>, recipe: &Recipe) -> bool {
    let is_uncertain = |it: &Diagnostic| {
        let is_in_header = |(span, _): &(Span, String)| Language::of(span.file.path()) == Some(Language::C);
        match it.code {
            code if code == preprocess::codes::USER_MESSAGE => true,
            // The tools that it was written for may well take it.
            code if code == assembler::UNSUPPORTED || code == link::UNSUPPORTED_LINK => recipe.is_guessed(),
            // Without the preprocessor, which was our idea, it would be a comment.
            code if code == preprocess::codes::BAD_DIRECTIVE => {
                recipe.options.force_preprocess && recipe.file.path().extension().is_none_or(|it| it != "S")
            }
            // One in a macro is about that call's arguments.
            code if code == assembler::USER_MESSAGE => recipe.is_preprocessed() && !is_in_macro(it),
            // The part of a header that is C, which some flag hides from assembly.
            code if code == assembler::SYNTAX || code == assembler::UNKNOWN_MNEMONIC => {
                it.related.iter().any(is_in_header) && !is_in_macro(it)
            }
            _ => false,
        }
    };
    let is_cause =
        |it: &&Diagnostic| it.is_error() && (is_missing_file(it) || !recipe.is_stated && is_uncertain(it));
    let Some(cause) = diagnostics.iter().find(is_cause) else { return false };
    *diagnostics = vec![if recipe.is_stated { cause.clone() } else { as_cause(cause, "") }];
    true
}

fn is_in_macro(diagnostic: &Diagnostic) -> bool {
    diagnostic.related.iter().any(|(_, message)| message.starts_with("in the expansion"))
}

/// The place where the faulty text was typed, within any macros and includes.
fn innermost(diagnostic: &Diagnostic) -> Span {
    let mut chain = diagnostic.related.iter().filter(|(_, message)| message.starts_with("in th"));
    chain.next_back().map_or(diagnostic.span, |(span, _)| *span)
}

fn line_of(span: Span, snapshot: &Snapshot) -> String {
    let document = snapshot.document(span.file);
    document.map(|it| it.text(it.line_range(span.start)).into_owned()).unwrap_or_default()
}
