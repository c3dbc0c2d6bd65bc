//! Errors that may be the fault of our guesses, and not of the file.
//!
//! Nobody has said what a file is for or what its flags are, and it has errors. It may be in another assembler's
//! language, or be a template that a build fills in, or lack a macro that a flag would bring. Each of those comes
//! down to one note or one warning.

use std::sync::Arc;

use addend_assembler::{Assembly, codes as assembler};
use addend_linker_core::codes as link;
use addend_syntax::{Diagnostic, FileId, Severity, Span, preprocess};
use memchr::memmem;
use rustc_hash::FxHashSet;

use crate::model::plan::Recipe;
use crate::model::unit::{Content, Unit, is_export};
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
        Content::Script(script) if let Some(note) = template_note(script.file, snapshot) => {
            *diagnostics = vec![note];
            return true;
        }
        _ if excuse_placeholders(diagnostics, snapshot) => return true,
        Content::Assembly(assembly) if is_for_another_assembler(assembly, recipe) => "assembler",
        Content::Script(script) if is_for_another_linker(script.file, snapshot) => "linker",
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

/// Puts one note in place of the errors on the lines that something else fills in, such as Rust's `global_asm!`.
fn excuse_placeholders(diagnostics: &mut Vec<Diagnostic>, snapshot: &Snapshot) -> bool {
    let mut first = None;
    diagnostics.retain(|it| {
        let found = it.is_error().then(|| placeholder(&line_of(innermost(it), snapshot))).flatten();
        found.map(|text| first.get_or_insert((it.span, text))).is_none()
    });
    let Some((span, text)) = first else { return false };
    diagnostics
        .push(note(span, format!("`{text}` is for a build to fill in, so such lines are not checked")));
    true
}

fn template_note(file: FileId, snapshot: &Snapshot) -> Option<Diagnostic> {
    let document = snapshot.document(file)?;
    let bytes = document.bytes();
    let mut starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1));
    starts.find_map(|start| {
        let line = document.line_range(start as u32);
        // An output section may be empty.
        let text = placeholder(&document.text(line.clone())).filter(|text| text != "{}")?;
        let is_in_comment = memmem::rfind(&bytes[..start], b"/*") > memmem::rfind(&bytes[..start], b"*/");
        let message = format!("`{text}` is for a build to fill in, so this script is not checked");
        (!is_in_comment).then(|| note(Span::new(file, line), message))
    })
}

/// `${name}`, `{NAME}`, `{{`, `%NAME%` or `@NAME@`, outside any string, comment or list of registers.
fn placeholder(line: &str) -> Option<String> {
    let line =
        ["\"", "//", "/*", " @ ", "\t@ "].iter().try_fold(line, |line, start| line.split(start).next())?;
    let mnemonic = line.rsplit(':').next()?.trim_start().to_ascii_lowercase();
    if ["push", "pop", "ldm", "stm"].iter().any(|start| mnemonic.starts_with(start)) && !line.contains("{{") {
        return None;
    }
    line.match_indices(['{', '%', '@']).find_map(|(at, opener)| {
        let rest = &line[at + 1..];
        let name = rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next()?;
        let closer = if opener == "{" { "}" } else { opener };
        // A short word in braces is a list of one register.
        let is_name = name.len() > 3 || opener == "{" && name.bytes().all(|byte| byte.is_ascii_digit());
        let is_closed = is_name && rest[name.len()..].starts_with(closer);
        let is_escape = opener == "{" && rest.starts_with('{');
        is_closed.then(|| format!("{opener}{name}{closer}")).or(is_escape.then(|| "{{".to_owned()))
    })
}

/// No list of words can know every assembler, so this goes by how little of the file was understood. One with an
/// entry point is somebody's attempt at our language, unless something else speaks against it.
fn is_for_another_assembler(assembly: &Assembly, recipe: &Recipe) -> bool {
    const MANY_KINDS: usize = 6;
    let errors: Vec<&Diagnostic> = assembly.diagnostics.iter().filter(|it| it.is_error()).collect();
    let unknown = [assembler::UNKNOWN_MNEMONIC, assembler::UNKNOWN_DIRECTIVE, assembler::SYNTAX];
    // One macro that is missing, however often it is called, is one kind.
    let kinds: FxHashSet<&str> =
        errors.iter().filter(|it| unknown.contains(&it.code)).map(|it| &*it.message).collect();
    let statements: usize = assembly.object.blocks.iter().map(|block| block.statements.len()).sum();
    let fails_one_in = |count: usize| errors.len() * count >= statements;
    let mut exports = assembly.object.symbols.iter().filter(|it| is_export(it)).peekable();
    // The simulators of some courses run a file from its top, and take `;` for a comment.
    let is_for_simulator = exports.peek().is_none() && kinds.iter().any(|it| it.starts_with("`;`"));
    let has_entry = exports.any(|it| ["_start", "main", "_main"].contains(&it.name.as_str()));
    let has_strange_instruction =
        errors.iter().any(|it| [assembler::UNKNOWN_MNEMONIC, assembler::BAD_OPERAND].contains(&it.code));
    let is_misspelled = has_entry && matches!(errors[..], [only] if !only.fixes.is_empty());
    is_for_simulator
        || recipe.guess.may_be_foreign && fails_one_in(10) && !is_misspelled
        || !has_entry && kinds.len() >= MANY_KINDS && fails_one_in(3)
        || !has_entry
            && !recipe.guess.is_plainly_arm
            && has_strange_instruction
            && errors.len() >= 2
            && fails_one_in(2)
}

fn is_for_another_linker(file: FileId, snapshot: &Snapshot) -> bool {
    const SIGNS: [&str; 9] =
        ["SECTIONS", "MEMORY", "ORIGIN", "ENTRY", "PROVIDE", "INCLUDE", "INPUT", "GROUP", "*("];
    let Some(document) = snapshot.document(file) else { return false };
    let has = |text: &str| memmem::find(document.bytes(), text.as_bytes()).is_some();
    // A script that is only just begun has none of the signs either.
    let is_long = memchr::memchr_iter(b'\n', document.bytes()).count() > 10;
    // Those of other makers take the flags of their command lines.
    has("\n--") || document.evidence().foreign().is_some() || is_long && !SIGNS.into_iter().any(has)
}

/// The one warning for a unit whose errors some file that it has not read would explain.
pub(crate) fn outside_cause(unit: &Unit, snapshot: &Snapshot) -> Option<Diagnostic> {
    let first = unit.diagnostics.iter().find(|it| it.is_error()).filter(|_| !unit.recipe.is_stated)?;
    match unseen_includer(unit.file(), snapshot) {
        Some(includer) => {
            Some(as_cause(first, &format!("; {} includes this file, so check their folder", includer.name())))
        }
        None if unit.recipe.is_preprocessed() => missing_macro(unit, snapshot),
        None => missing_flag(unit, snapshot),
    }
}

/// For a file that is checked by itself: one beside it that includes it.
fn unseen_includer(file: FileId, snapshot: &Snapshot) -> Option<FileId> {
    const LARGEST: u64 = 1 << 20;
    let is_alone = !snapshot.inputs().scope.folders.iter().any(|folder| file.path().starts_with(folder));
    let entries = is_alone.then(|| std::fs::read_dir(paths::folder(file)).ok())??.flatten();
    let small = entries.filter(|entry| entry.metadata().is_ok_and(|it| it.len() <= LARGEST));
    let sources =
        small.map(|entry| entry.path()).filter(|path| Language::of(path) == Some(Language::Assembly));
    let quoted = format!("\"{}\"", file.name());
    let includes = |document: &Arc<Document>| {
        memmem::find_iter(document.bytes(), &quoted)
            .any(|at| document.bytes()[..at].trim_ascii_end().ends_with(b"include"))
    };
    let documents = sources.filter_map(|path| snapshot.document(FileId::new(path)));
    documents.filter(includes).map(|it| it.id).filter(|it| *it != file).min_by_key(|it| it.path())
}

/// The first error that is about a name which a header or a makefile of the workspace defines.
fn missing_macro(unit: &Unit, snapshot: &Snapshot) -> Option<Diagnostic> {
    let is_defined = |name: &str| {
        unit.assembly().is_some_and(|assembly| {
            assembly.preprocessed.iter().flat_map(|it| &it.macros).any(|it| it.name == name)
        })
    };
    unit.diagnostics.iter().filter(|it| it.is_error()).take(MAX_EXAMINED).find_map(|error| {
        suspects(error, snapshot).into_iter().filter(|name| !is_defined(name)).find_map(|name| {
            let definer = snapshot.model().plan.macro_definer(snapshot, &name, unit.file());
            let source = match definer {
                Some(file) => format!("{} defines", file.name()),
                None if name.starts_with("CONFIG_") => "the build may define".to_owned(),
                None if is_in_false_branch(unit, &name, snapshot) => "another branch defines".to_owned(),
                None if is_for_including(unit.file()) => {
                    "a file that includes this one may define".to_owned()
                }
                None => return None,
            };
            Some(as_cause(error, &format!("; {source} `{name}`, so a flag may be missing")))
        })
    })
}

/// For a file with no preprocessor: the first error that is about a name which a makefile passes as a flag.
fn missing_flag(unit: &Unit, snapshot: &Snapshot) -> Option<Diagnostic> {
    unit.assembly()?;
    let passed = snapshot.model().plan.passed_names(snapshot, unit.file());
    unit.diagnostics.iter().filter(|it| it.is_error()).take(MAX_EXAMINED).find_map(|error| {
        suspects(error, snapshot).into_iter().find_map(|name| {
            let (_, makefile) = passed.iter().find(|(known, _)| *known == name)?;
            Some(as_cause(
                error,
                &format!("; {} defines `{name}`, so a flag may be missing", makefile.name()),
            ))
        })
    })
}

fn is_for_including(file: FileId) -> bool {
    file.path().iter().rev().take(4).any(|folder| folder == "include")
}

fn is_in_false_branch(unit: &Unit, name: &str, snapshot: &Snapshot) -> bool {
    let branches = unit.assembly().into_iter().flat_map(|it| &it.preprocessed).flat_map(|it| &it.inactive);
    branches.filter(|span| span.file == unit.file()).any(|span| {
        let document = snapshot.document(span.file);
        document.is_some_and(|it| {
            super::outside::macros(&it.bytes()[span.range()]).any(|it| it == name.as_bytes())
        })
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
