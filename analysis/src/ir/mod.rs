//! Editor queries on LLVM IR, and its place in a program.
//!
//! Meaning comes from the `addend_ir` crate's model, which an edit updates one function at a time. The syntax
//! tree of a large file would take seconds and fifty times the file's size, so only an instruction or a definition
//! is ever parsed into one, for selection.

mod completion;
mod format;
mod hover;
mod inputs;
mod line;
mod names;
mod outline;
mod signature;
mod words;

use std::ops::Range;

use addend_ir::{Module, refactor};
use addend_syntax::{Edit, FileId, Fix, Span};

pub(crate) use self::inputs::{Linkable, check_program, linkable, object};
use crate::query::Queries;
use crate::*;

pub(crate) struct Ir;

fn modules(snapshot: &Snapshot, file: FileId) -> &[Module] {
    snapshot.model().units_of(file).find_map(|unit| unit.ir()).map_or(&[], |analysis| &analysis.modules)
}

fn module_at(snapshot: &Snapshot, cursor: Cursor) -> Option<&Module> {
    snapshot.model().units_of(cursor.file).find_map(|unit| unit.ir())?.module_at(cursor.offset)
}

impl Queries for Ir {
    fn name_at(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Name> {
        names::name_at(snapshot, cursor)
    }

    fn occurrences(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Occurrence> {
        let found = module_at(snapshot, cursor)
            .and_then(|module| Some((module, module.reference_at(cursor.offset)?)));
        found.map_or(Vec::new(), |(module, reference)| names::occurrences(module, reference.entity))
    }

    fn destination(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Span> {
        names::destination(snapshot, cursor)
    }

    fn defines(&self, snapshot: &Snapshot, file: FileId, name: &str) -> bool {
        let has_comdat =
            |module: &Module| module.comdats.iter().any(|comdat| comdat.name.text() == Some(name));
        modules(snapshot, file)
            .iter()
            .any(|module| names::find_symbol(snapshot, module, name).is_some() || has_comdat(module))
    }

    fn linked_occurrences(&self, snapshot: &Snapshot, file: FileId, name: &str) -> Vec<Occurrence> {
        let [module] = modules(snapshot, file) else { return Vec::new() };
        let id = names::find_symbol(snapshot, module, name).filter(|id| !module[*id].linkage.is_local());
        id.map_or(Vec::new(), |id| names::occurrences(module, addend_ir::Entity::Global(id)))
    }

    fn calls(&self, snapshot: &Snapshot, function: Span) -> Vec<Span> {
        module_at(snapshot, function.into()).map_or(Vec::new(), |module| names::calls(module, function))
    }

    fn is_valid_name(&self, name: &str) -> bool {
        names::is_plain(name) && !name.starts_with("llvm.")
    }

    fn rename_unlinked(
        &self,
        snapshot: &Snapshot,
        cursor: Cursor,
        name: &str,
    ) -> Option<Result<Vec<Edit>, RenameError>> {
        names::rename_unlinked(snapshot, cursor, name)
    }

    fn refactorings(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Fix> {
        module_at(snapshot, cursor).map_or(Vec::new(), |module| refactor::available(module, cursor.offset))
    }

    fn outline(&self, snapshot: &Snapshot, file: FileId) -> Vec<Symbol> {
        modules(snapshot, file).iter().flat_map(outline::symbols).collect()
    }

    fn hover(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Hover> {
        hover::hover(snapshot, cursor)
    }

    fn folds(&self, snapshot: &Snapshot, file: FileId) -> Vec<Fold> {
        snapshot
            .document(file)
            .map_or(Vec::new(), |document| outline::folds(&document, modules(snapshot, file)))
    }

    fn selections(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Range<usize>> {
        let found = snapshot.document(cursor.file).zip(module_at(snapshot, cursor));
        found.map_or(Vec::new(), |(document, module)| outline::selections(&document, module, cursor.offset))
    }

    fn completions(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Completions> {
        completion::complete(module_at(snapshot, cursor)?, cursor.offset)
    }

    fn signature_help(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<SignatureHelp> {
        signature::help(module_at(snapshot, cursor)?, cursor.offset)
    }

    fn tokens(&self, snapshot: &Snapshot, within: Span) -> Vec<Token> {
        modules(snapshot, within.file).iter().flat_map(|module| outline::tokens(module, within)).collect()
    }

    fn hints(&self, snapshot: &Snapshot, within: Span, settings: HintSettings) -> Vec<Hint> {
        let shown = modules(snapshot, within.file).iter().filter(|_| settings.types);
        shown.flat_map(|module| outline::hints(module, within)).collect()
    }

    fn format(&self, snapshot: &Snapshot, Span { file, .. }: Span, _: &str) -> crate::Formatted {
        let document = snapshot.document(file);
        Ok(document.map_or_else(Vec::new, |document| format::format(&document, modules(snapshot, file))))
    }
}
