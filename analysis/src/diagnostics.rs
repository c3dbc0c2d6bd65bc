//! Gathers the diagnostics of a snapshot, and leaves out those that the user has silenced.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use addend_linker_core::codes as link;
use addend_syntax::{Diagnostic, Edit, FileId, Fix, Severity, Span};
use indexmap::IndexMap;
use memchr::memmem;

use crate::infer::doubt;
use crate::model::program::{Certainty, Origin, Program};
use crate::model::unit::{Content, Unit};
use crate::{Language, Snapshot, Stale, codes, paths};

/// A file with none is absent.
pub type Diagnostics = BTreeMap<FileId, Vec<Diagnostic>>;

/// In a comment, before the codes that are silenced on that line or, if the line has nothing else, the next.
const MARKER: &str = "addend: allow ";

/// Which files the flow lints are run on. In a large one they take longer than all else together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lints {
    All,
    /// Those that had a finding before, which would otherwise flicker.
    WhereShown,
}

pub(crate) fn collect(snapshot: &Snapshot, lints: Lints) -> Diagnostics {
    let model = snapshot.model();
    let standing: Vec<&Arc<Unit>> = model.standing().collect();
    let unlinted: Vec<_> = standing
        .iter()
        .filter(|unit| unit.lints.get().is_none() && (lints == Lints::All || unit.had_lints))
        .collect();
    snapshot.for_each(&unlinted, |unit| {
        unit.lints.get_or_init(|| guarded(unit.file(), || crate::assembly::lints(snapshot, unit)));
    });
    let unlinked: Vec<_> =
        model.programs.iter().filter(|program| program.diagnostics.get().is_none()).collect();
    snapshot.for_each(&unlinked, |program| {
        let root = program.root().or(program.script.as_ref().map(|script| script.file()));
        program.diagnostics.get_or_init(|| {
            root.map_or(Vec::new(), |root| {
                guarded(root, || of_program(program, snapshot.inputs().scope.folders.is_empty()))
            })
        });
    });

    let mut all = Diagnostics::new();
    let mut add = |diagnostics: &[Diagnostic]| {
        for diagnostic in diagnostics.iter().filter(|diagnostic| !is_silenced(snapshot, diagnostic)) {
            all.entry(diagnostic.span.file).or_default().push(diagnostic.clone());
        }
    };
    model.plan.configs.iter().for_each(|config| add(&config.diagnostics));
    add(model.plan.command_faults());
    let mut missing: IndexMap<&str, (&Diagnostic, usize)> = IndexMap::new();
    for unit in standing {
        let is_open = || snapshot.inputs().store.open.contains_key(&unit.file());
        match &unit.content {
            Content::Unread(Some(reason)) if unit.recipe.language.is_source() && !unit.recipe.is_stated => {
                add(&[unreadable(unit.file(), Span::new(unit.file(), 0..0), reason)]);
            }
            // An editor would list a note for every x86 file of a portable library.
            _ if unit.diagnostics.first().is_some_and(|it| it.code == codes::UNKNOWN_DIALECT)
                && !snapshot.inputs().scope.is_batch
                && !is_open() => {}
            // A generated header that is missing is one message, however many files need it.
            _ if let [cause] = &unit.diagnostics[..]
                && doubt::is_missing_file(cause)
                && !cause.is_error()
                && !is_silenced(snapshot, cause)
                && !is_open() =>
            {
                missing.entry(&cause.message).and_modify(|(_, others)| *others += 1).or_insert((cause, 0));
            }
            _ => add(doubt::weigh_outside(unit, snapshot).as_ref().unwrap_or(&unit.diagnostics)),
        }
        unit.lints.get().into_iter().for_each(|lints| add(lints));
    }
    for (cause, others) in missing.into_values() {
        let message = match others {
            0 => cause.message.clone(),
            1 => format!("{}; one more file needs it", cause.message),
            _ => format!("{}; {others} more files need it", cause.message),
        };
        add(&[Diagnostic { message, ..cause.clone() }]);
    }
    model.programs.iter().filter_map(|program| program.diagnostics.get()).for_each(|found| add(found));
    all.values_mut().for_each(tidy);
    all
}

/// A fault of ours on one file should not take the rest of the workspace with it.
fn guarded(file: FileId, check: impl FnOnce() -> Vec<Diagnostic>) -> Vec<Diagnostic> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|payload| {
        if payload.is::<Stale>() { resume_unwind(payload) } else { vec![internal_error(file)] }
    })
}

pub(crate) fn internal_error(file: FileId) -> Diagnostic {
    Diagnostic::error(codes::INTERNAL_ERROR, Span::new(file, 0..0), "addend failed on this file")
}

/// Sorts by place. A file that is in several programs can get the same diagnostic from each.
pub(crate) fn tidy(diagnostics: &mut Vec<Diagnostic>) {
    diagnostics.sort_by(|a, b| (a.span, a.code.name, a.severity).cmp(&(b.span, b.code.name, b.severity)));
    let mut seen = rustc_hash::FxHashSet::default();
    diagnostics.retain(|it| seen.insert((it.span, it.code.name, it.message.clone())));
}

fn unreadable(file: FileId, span: Span, reason: &str) -> Diagnostic {
    Diagnostic::error(link::MISSING_INPUT, span, format!("cannot read `{}`: {reason}", file.name()))
}

/// The inputs of a configured program that cannot be read.
pub(crate) fn missing_inputs(program: &Program) -> Vec<Diagnostic> {
    let span = |index: usize, file| match &program.spec.origin {
        Origin::Configured { inputs, place } => *inputs.get(index).unwrap_or(place),
        _ => Span::new(file, 0..0),
    };
    let missing = program.units().enumerate().filter_map(|(index, unit)| match &unit.content {
        Content::Unread(Some(reason)) => Some(unreadable(unit.file(), span(index, unit.file()), reason)),
        _ => None,
    });
    missing.collect()
}

fn of_program(program: &Program, are_files_named: bool) -> Vec<Diagnostic> {
    let is_fragment = program.spec.origin == Origin::Fragment;
    // A module's bytes are not ours to fault, and a file with a missing header has the wrong ones.
    if is_fragment && program.members.iter().all(|unit| unit.ir().is_some() || unit.is_incomplete) {
        return crate::offload::check(program, None);
    }
    let mut diagnostics = missing_inputs(program);
    diagnostics.extend(crate::ir::check_program(program));
    diagnostics.extend(crate::offload::check(program, Some(program.linked())));
    let is_trusted =
        |file: FileId| !program.members.iter().any(|unit| unit.is_incomplete && unit.file() == file);
    let is_guess = !matches!(program.spec.origin, Origin::Configured { .. });
    let lacks_layout =
        is_guess && program.script.is_none() && (program.is_open() || program.spec.entry.is_some());
    for diagnostic in program.linked().diagnostics.iter().filter(|it| is_trusted(it.span.file)) {
        let is_about_layout = diagnostic.code == link::RELOCATION_OUT_OF_RANGE;
        let is_in_binary = Language::of(diagnostic.span.file.path()) == Some(Language::Binary);
        // A file from another folder was more likely pulled in by mistake than written by one.
        let is_far =
            |(other, _): &(Span, String)| paths::folder(other.file) != paths::folder(diagnostic.span.file);
        let is_our_clash = diagnostic.code == link::DUPLICATE_SYMBOL
            && program.spec.origin == Origin::Inferred
            && !are_files_named
            && diagnostic.related.iter().any(is_far);
        if is_about_layout && lacks_layout
            || is_our_clash
            || diagnostic.code == link::MISSING_ENTRY && program.spec.certainty == Certainty::Partial
            || is_guess && is_in_binary
        {
            continue;
        }
        // The linker points at a label that lacks only `.global`, which leaves no doubt.
        let is_doubtful = diagnostic.code == link::UNDEFINED_SYMBOL
            && program.spec.certainty == Certainty::Doubtful
            && !diagnostic.fixes.iter().flat_map(|fix| &fix.edits).any(|edit| edit.text.contains(".global"));
        diagnostics.push(program.placed(diagnostic).with_severity(if is_doubtful {
            Severity::Warning
        } else {
            diagnostic.severity
        }));
    }
    diagnostics
}

pub(crate) fn is_silenced(snapshot: &Snapshot, diagnostic: &Diagnostic) -> bool {
    let config = snapshot.model().plan.config_of(diagnostic.span.file);
    if config.is_some_and(|config| config.silenced.iter().any(|code| code == diagnostic.code.name)) {
        return true;
    }
    let Some(document) = snapshot.document(diagnostic.span.file) else { return false };
    // The text before the marker, if the line has one that names this code.
    let lead = |offset: usize| {
        let line = &document.bytes()[document.line_range(offset as u32)];
        let at = memmem::find(line, MARKER.as_bytes())?;
        let mut codes =
            line[at + MARKER.len()..].split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'-');
        codes.any(|code| code == diagnostic.code.name.as_bytes()).then_some(&line[..at])
    };
    let start = document.line_range(diagnostic.span.start).start;
    let above = start.saturating_sub(if document.bytes()[..start].ends_with(b"\r\n") { 2 } else { 1 });
    lead(start).is_some() || lead(above).is_some_and(|lead| !lead.iter().any(u8::is_ascii_alphanumeric))
}

impl Snapshot {
    /// The fixes for the diagnostics on the lines of `span`, each with its diagnostic.
    pub fn fixes(&self, span: Span) -> Vec<(Diagnostic, Fix)> {
        let Some(document) = self.document(span.file) else { return Vec::new() };
        let lines = document.line_range(span.start).start..=document.line_range(span.end).end;
        let diagnostics = self.diagnostics().get(&span.file).into_iter().flatten();
        let mut fixes = Vec::new();
        for diagnostic in diagnostics.filter(|it| lines.contains(&(it.span.start as usize))).take(20) {
            let offered = diagnostic.fixes.iter().cloned().chain(self.silencing_fix(diagnostic));
            fixes.extend(offered.map(|fix| (diagnostic.clone(), self.with_line_endings(fix))));
        }
        fixes
    }

    fn silencing_fix(&self, diagnostic: &Diagnostic) -> Option<Fix> {
        let document = self.document(diagnostic.span.file).filter(|_| !diagnostic.is_error())?;
        let line = document.line_range(diagnostic.span.start);
        // A new line would cut a `#define` short.
        if document.bytes()[..line.start].trim_ascii_end().ends_with(b"\\") {
            return None;
        }
        let text = document.text(line.clone());
        let (indent, code) = (&text[..text.len() - text.trim_start().len()], diagnostic.code.name);
        let text = match document.language? {
            Language::Ir => format!("{indent}; {MARKER}{code}\n"),
            Language::Configuration | Language::Description => format!("{indent}# {MARKER}{code}\n"),
            _ => format!("{indent}/* {MARKER}{code} */\n"),
        };
        let edits = vec![Edit { span: Span::new(document.id, line.start..line.start), text }];
        Some(Fix { title: format!("Allow `{code}` on this line"), edits })
    }

    fn with_line_endings(&self, mut fix: Fix) -> Fix {
        for edit in &mut fix.edits {
            let ending = self.document(edit.span.file).map_or("\n", |document| document.line_ending());
            edit.text = edit.text.replace("\r\n", "\n").replace('\n', ending);
        }
        fix
    }
}
