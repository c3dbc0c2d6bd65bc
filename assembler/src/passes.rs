//! The steps from a file's text to its object.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use addend_isa::Options;
use addend_linker_core::graph::Object;
use addend_syntax::preprocess::{first_directive, preprocess};
use addend_syntax::{Diagnostic, Files, Loc, SourceFile, SourceMap, Span};

use crate::assembler::{Assembler, Stop};
use crate::expression::Expr;
use crate::incremental::{DraftSlot, Text};
use crate::index::Index;
use crate::symbols::Meaning;
use crate::{Assembly, arm, codes, problem};

#[derive(Clone, Copy)]
pub enum Purpose<'p> {
    Object,
    /// With the draft of an earlier version, if the file is being edited.
    Editor(Option<&'p DraftSlot>),
}

pub fn run(
    source: SourceFile,
    options: &Options,
    files: &dyn Files,
    purpose: Purpose,
    cancel: &AtomicBool,
) -> Option<Assembly> {
    let mut sources = SourceMap::new(source.clone());
    let options = &*match options.with_description(files) {
        Ok(options) => options,
        Err(error) => {
            let object = Object::new(source.id.path().display().to_string(), options.target.clone(), sources);
            return Some(Assembly::new(
                object,
                error.into_diagnostics(Span::new(source.id, 0..0)),
                Index::default(),
            ));
        }
    };
    let mut preprocessed = options
        .preprocesses(source.id.path())
        .then(|| preprocess(&mut sources, &options.preprocessor_settings(), files));
    let (bytes, base) = match &preprocessed {
        Some(output) => (output.text.clone(), output.base),
        None => (source.text.slice(source.start()..), source.start() as u32),
    };
    let text = Text { bytes, base, expansions: sources.size() };
    let start = |sources| Assembler::new(sources, options, files, cancel);

    let slot = if let Purpose::Editor(slot) = purpose { slot } else { None };
    let resumed = slot.and_then(|slot| slot.replace(None)).and_then(|draft| {
        let mut assembler = start(sources.clone());
        assembler.resume(draft, &text).map(|edits| (assembler, edits))
    });
    let (mut assembler, edits) = resumed.unwrap_or_else(|| {
        let mut assembler = start(sources);
        assembler.history = slot.map(|_| Box::default());
        assembler.read(&text, purpose);
        if assembler.arm.must_restart_divided {
            let state = arm::State::divided(assembler.problems.pop());
            assembler = start(assembler.sources);
            assembler.arm = state;
            assembler.read(&text, purpose);
        }
        (assembler, 0)
    });
    let draft = slot.cloned().unwrap_or_default();
    draft.replace(assembler.draft(text, edits));
    if cancel.load(Ordering::Relaxed) {
        return None;
    }

    let mut assembly = assembler.finish();
    match &mut preprocessed {
        Some(output) => {
            if output.incomplete {
                assembly.diagnostics.clear();
            }
            assembly.diagnostics.append(&mut output.diagnostics);
            assembly.diagnostics.sort_by_key(|it| it.span.start);
        }
        None => blame_missing_preprocessor(&source, &mut assembly.diagnostics),
    }
    Some(Assembly { preprocessed: preprocessed.map(Arc::new), was_spliced: edits > 0, draft, ..assembly })
}

/// To an assembler `#define` starts a comment, so the errors that follow from it would not name their cause.
fn blame_missing_preprocessor(source: &SourceFile, diagnostics: &mut Vec<Diagnostic>) {
    let Some(last) = diagnostics.iter().rfind(|it| it.is_error()) else { return };
    if let Some(range) = first_directive(&source.text).filter(|range| range.start < last.span.start as usize)
    {
        let message = "this line needs the C preprocessor: end the file's name in `.S`, or pass `-x assembler-with-cpp`";
        diagnostics.retain(|it| (it.span.start as usize) < range.start);
        diagnostics.push(Diagnostic::error(codes::NEEDS_PREPROCESSOR, Span::new(source.id, range), message));
    }
}

impl Assembler<'_> {
    fn read(&mut self, text: &Text, purpose: Purpose) {
        self.index = matches!(purpose, Purpose::Editor(_)).then(Index::default);
        let code = self.conventional_section(".text", Loc::default());
        self.sections.current = self.sections.subsection(code, 0);
        let started = self.start_machine();
        self.report_any(started);
        self.record_state(Loc::default());
        for (name, value) in &self.options.symbols {
            let symbol = self.symbols.named(name.as_bytes(), Loc::default());
            self.symbols[symbol].meaning = Meaning::Value(Expr::Number(*value));
        }
        match self.history {
            Some(_) => self.run_with_history(&text.bytes, text.base),
            None => self.run(&text.bytes, text.base),
        }
        if self.stop.is_none() {
            self.problems.extend(self.conditions.unclosed());
        }
    }

    fn finish(mut self) -> Assembly {
        let reliable = (self.stop == Some(Stop::Abandon)).then_some(self.problems.len());
        self.settle_formulas();
        self.before_layout();
        self.write_all_pools();
        self.name_sections();
        self.settle_aliases();
        self.lay_out();
        self.check_assertions();
        self.after_layout();
        self.write_debug_sections();
        let mut object = self.build_object();
        let (outside_aliases, index) = (self.outside_aliases(), self.finish_index());
        self.problems.truncate(reliable.unwrap_or(usize::MAX));
        let diagnostics = problem::into_diagnostics(self.problems, &self.sources);
        object.sources = self.sources;
        Assembly { outside_aliases, ..Assembly::new(object, diagnostics, index) }
    }
}
