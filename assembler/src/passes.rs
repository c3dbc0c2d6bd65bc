//! The steps from a file's text to its object.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use addend_isa::Options;
use addend_linker_core::graph::Object;
use addend_syntax::preprocess::{first_directive, preprocess};
use addend_syntax::{Diagnostic, Files, Loc, SourceFile, SourceMap, Span};

use crate::assembler::{Assembler, Stop};
use crate::index::Index;
use crate::{Assembly, arm, codes, problem};

pub fn run(
    source: SourceFile,
    options: &Options,
    files: &dyn Files,
    is_for_editor: bool,
    cancel: &AtomicBool,
) -> Option<Assembly> {
    let mut sources = SourceMap::new(source.clone());
    let options = &*match options.with_description(files) {
        Ok(options) => options,
        Err(error) => {
            let object = Arc::new(Object::new(
                source.id.path().display().to_string(),
                options.target.clone(),
                sources,
            ));
            let diagnostics = error.into_diagnostics(Span::new(source.id, 0..0));
            return Some(Assembly { object, diagnostics, index: Index::default(), preprocessed: None });
        }
    };
    let mut preprocessed = options
        .preprocesses(source.id.path())
        .then(|| preprocess(&mut sources, &options.preprocessor_settings(), files));
    let read = |sources, arm| {
        let mut assembler = Assembler::new(sources, options, files, cancel);
        (assembler.index, assembler.arm) = (is_for_editor.then(Index::default), arm);
        match &preprocessed {
            Some(output) => assembler.read(&output.text, output.base),
            None => assembler.read(&source.text[source.start()..], source.start() as u32),
        }
        assembler
    };
    let mut assembler = read(sources, arm::State::default());
    if assembler.arm.must_restart_divided {
        assembler = read(assembler.sources, arm::State::divided());
    }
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
    Some(Assembly { preprocessed: preprocessed.map(Arc::new), ..assembly })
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
    fn read(&mut self, text: &[u8], base: u32) {
        let code = self.conventional_section(".text", Loc::default());
        self.sections.current = self.sections.subsection(code, 0);
        let started = self.start_machine();
        self.report_any(started);
        self.record_state(Loc::default());
        self.run(text, base);
        if self.stop.is_none() {
            self.problems.extend(self.conditions.unclosed());
        }
    }

    fn finish(mut self) -> Assembly {
        let reliable = (self.stop == Some(Stop::Abandon)).then_some(self.problems.len());
        self.before_layout();
        self.write_all_pools();
        self.name_sections();
        self.settle_aliases();
        self.lay_out();
        self.check_assertions();
        self.after_layout();
        self.write_debug_sections();
        let mut object = self.build_object();
        let index = self.finish_index();
        self.problems.truncate(reliable.unwrap_or(usize::MAX));
        let diagnostics = problem::into_diagnostics(self.problems, &self.sources);
        object.sources = self.sources;
        Assembly { object: Arc::new(object), diagnostics, index, preprocessed: None }
    }
}
