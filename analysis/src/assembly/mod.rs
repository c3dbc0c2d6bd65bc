//! Editor queries on assembly.
//!
//! Meaning comes from what the assembler and the preprocessor recorded (`names`, `statements`), so it holds
//! through macros and includes. Shape comes from the syntax tree (`tree`), so it holds while a line is half
//! typed and in code that is never assembled.

mod completion;
mod format;
mod hints;
mod hover;
mod includes;
mod instruction;
mod lints;
mod names;
mod outline;
mod registers;
mod rename;
mod signature;
mod statements;
mod tree;
mod value;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use addend_assembler::Assembly;
use addend_isa::lift::Processor;
use addend_isa::{Features, Mode};
use addend_syntax::{Diagnostic, FileId, Span};

use self::names::Names;
pub(crate) use self::statements::Emitted;
use crate::model::unit::Unit;
use crate::query::{Queries, SectionMention, enclosing_nodes};
use crate::*;

pub(crate) struct Assembler;

/// What is worked out about a unit only when somebody asks.
#[derive(Default)]
pub(crate) struct Lazy {
    names: OnceLock<Names>,
    expanded: OnceLock<Vec<statements::Expanded>>,
}

pub(crate) fn lints(snapshot: &Snapshot, unit: &Unit) -> Vec<Diagnostic> {
    match unit.assembly() {
        // A line with an error has bytes that only hold its place.
        Some(assembly) if !unit.has_errors() && !unit.is_incomplete => {
            lints::check(snapshot, &assembly.object, processor(assembly, unit))
        }
        _ => Vec::new(),
    }
}

/// What runs a unit's code. Its flags can name a Cortex-M where its triple does not.
pub(crate) fn processor(assembly: &Assembly, unit: &Unit) -> Processor {
    if unit.recipe.options.is_m_profile() {
        Processor::CortexM
    } else {
        Processor::of(&assembly.object.target)
    }
}

/// The statements that the lines within `span` give rise to, by their place.
pub(crate) fn emitted(snapshot: &Snapshot, span: Span) -> Vec<Emitted<'_>> {
    let Some(context) = Context::new(snapshot, span.file) else { return Vec::new() };
    let is_included = context.unit.file() != span.file;
    context.emitted(span, if is_included { statements::Found::AsTyped } else { statements::Found::BySite })
}

/// A file as part of one unit: its own, or one that includes it.
struct Context<'a> {
    snapshot: &'a Snapshot,
    document: Arc<Document>,
    unit: &'a Arc<Unit>,
    assembly: &'a Assembly,
}

impl<'a> Context<'a> {
    fn all(snapshot: &'a Snapshot, file: FileId) -> impl Iterator<Item = Context<'a>> {
        snapshot.model().units_of(file).filter_map(move |unit| {
            snapshot.stop_if_stale();
            Some(Context { snapshot, document: snapshot.document(file)?, unit, assembly: unit.assembly()? })
        })
    }

    fn new(snapshot: &'a Snapshot, file: FileId) -> Option<Context<'a>> {
        Context::all(snapshot, file).next()
    }

    /// The first unit in which the cursor is on a name. A macro in a header means most where it is called.
    fn on_name(snapshot: &'a Snapshot, cursor: Cursor) -> Option<Context<'a>> {
        Context::all(snapshot, cursor.file).find(|context| context.names().at(cursor).is_some())
    }

    fn names(&self) -> &'a Names {
        self.unit.lazy.names.get_or_init(|| Names::new(self.assembly))
    }

    fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.document.id, range)
    }

    /// The instruction set and the extensions in force at `offset`.
    fn state(&self, offset: u32) -> (Mode, Features) {
        let sources = &self.assembly.object.sources;
        let is_before = |state: &&addend_assembler::index::State| {
            let site = sources.site(state.loc);
            site.file == self.document.id && site.start <= offset
        };
        let states = &self.assembly.index.states;
        let state = states.iter().rfind(is_before).or(states.first());
        state.map_or((self.unit.recipe.options.start_mode(), Features::ALL), |state| {
            (state.mode, state.features)
        })
    }
}

impl Queries for Assembler {
    fn name_at(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Name> {
        let names = Context::on_name(snapshot, cursor)?.names();
        let (entry, entity) = names.at(cursor)?;
        Some(Name {
            span: entry.span,
            text: entity.text.clone(),
            kind: entity.kind,
            is_linked: entity.is_linked,
        })
    }

    fn occurrences(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Occurrence> {
        let mut found: Vec<_> =
            Context::all(snapshot, cursor.file).flat_map(|it| it.names().occurrences(cursor)).collect();
        // What a header defines is also used by the other files that include it.
        let is_elsewhere = |it: &&Occurrence| it.role == Role::Definition && it.span.file != cursor.file;
        if let Some(definition) = found.iter().find(is_elsewhere).map(|it| it.span) {
            let others = Context::all(snapshot, definition.file).filter(|it| it.unit.file() != cursor.file);
            found.extend(others.flat_map(|it| it.names().occurrences(definition.into())));
        }
        found
    }

    fn own_occurrences(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Occurrence> {
        Context::on_name(snapshot, cursor).map(|it| it.names().occurrences(cursor)).unwrap_or_default()
    }

    fn linked_occurrences(&self, snapshot: &Snapshot, file: FileId, name: &str) -> Vec<Occurrence> {
        Context::all(snapshot, file).flat_map(|context| context.names().linked(name)).collect()
    }

    fn defines(&self, snapshot: &Snapshot, file: FileId, name: &str) -> bool {
        let is_it =
            |it: &names::Entity| it.text == name && it.kind != Kind::Parameter && it.definition.is_some();
        Context::all(snapshot, file).any(|context| context.names().entities.iter().any(is_it))
    }

    fn refusal(&self, snapshot: &Snapshot, cursor: Cursor, name: &str) -> Option<RenameError> {
        Context::all(snapshot, cursor.file).find_map(|context| rename::refusal(&context, cursor, name))
    }

    fn input_sections(&self, snapshot: &Snapshot, within: Span) -> Vec<SectionMention> {
        let Some(names) = Context::new(snapshot, within.file).map(|it| it.names()) else { return Vec::new() };
        let entries = names.within(within).iter().filter(|entry| names.entity(entry).kind == Kind::Section);
        let mention = |entry: &names::Entry| SectionMention {
            occurrence: Occurrence { span: entry.span, role: entry.role },
            name: names.entity(entry).text.clone(),
            pattern: None,
        };
        entries.map(mention).collect()
    }

    fn calls(&self, snapshot: &Snapshot, function: Span) -> Vec<Span> {
        let entries = Context::new(snapshot, function.file).map_or(&[][..], |it| it.names().within(function));
        entries.iter().filter(|entry| entry.role == Role::Call).map(|entry| entry.span).collect()
    }

    fn outline(&self, snapshot: &Snapshot, file: FileId) -> Vec<Symbol> {
        outline::outline(snapshot, file)
    }

    fn hover(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Hover> {
        hover::hover(
            &Context::on_name(snapshot, cursor).or_else(|| Context::new(snapshot, cursor.file))?,
            cursor,
        )
    }

    fn folds(&self, snapshot: &Snapshot, file: FileId) -> Vec<Fold> {
        outline::folds(snapshot, file)
    }

    fn selections(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Range<usize>> {
        let Some(document) = snapshot.document(cursor.file) else { return Vec::new() };
        let offset = cursor.offset as usize;
        let mut ranges: Vec<_> =
            enclosing_nodes(tree::around(&document, offset..offset).root_node(), offset).collect();
        ranges.pop();
        // A function is no node of the tree, so it goes in where it fits.
        if let Some(function) =
            snapshot.function_around(Span::new(cursor.file, offset..offset)).map(|it| it.span.range())
        {
            let holds = |outer: &Range<usize>, inner: &Range<usize>| {
                outer.start <= inner.start && inner.end <= outer.end
            };
            let at = ranges.partition_point(|range| holds(&function, range));
            if ranges.get(at).is_none_or(|outer| holds(outer, &function)) {
                ranges.insert(at, function);
            }
        }
        ranges.push(document.whole().range());
        ranges
    }

    fn completions(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Completions> {
        let context = Context::new(snapshot, cursor.file)?;
        includes::complete(&context, cursor).or_else(|| completion::complete(&context, cursor))
    }

    fn signature_help(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<SignatureHelp> {
        signature::help(&Context::new(snapshot, cursor.file)?, cursor)
    }

    fn tokens(&self, snapshot: &Snapshot, within: Span) -> Vec<Token> {
        Context::new(snapshot, within.file).map(|context| hints::tokens(&context, within)).unwrap_or_default()
    }

    fn hints(&self, snapshot: &Snapshot, within: Span, settings: HintSettings) -> Vec<Hint> {
        Context::new(snapshot, within.file)
            .and_then(|it| hints::hints(&it, within, settings))
            .unwrap_or_default()
    }

    fn links(&self, snapshot: &Snapshot, file: FileId) -> Vec<Link> {
        let Some(Context { assembly, .. }) = Context::new(snapshot, file) else { return Vec::new() };
        let headers = assembly
            .preprocessed
            .iter()
            .flat_map(|it| &it.includes)
            .filter_map(|it| Some((it.loc, it.file?)));
        let includes = headers.chain(assembly.index.includes.iter().copied());
        let links =
            includes.map(|(loc, target)| Link { span: assembly.object.sources.spelling(loc), target });
        let mut links: Vec<Link> = links.filter(|link| link.span.file == file).collect();
        links.sort_by_key(|link| link.span);
        links.dedup_by_key(|link| link.span);
        links
    }

    fn expansion(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Expansion> {
        statements::expansion(&Context::new(snapshot, cursor.file)?, cursor)
    }

    fn format(&self, snapshot: &Snapshot, within: Span, indent: &str) -> crate::Formatted {
        let context = Context::new(snapshot, within.file);
        context.map_or(Ok(Vec::new()), |context| format::format(&context, within.range(), indent))
    }
}
