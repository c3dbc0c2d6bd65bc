//! The questions that an editor asks of a [`Snapshot`].
//!
//! Each language implements [`Queries`] for what lies within one of its files. What crosses files, such as
//! the references of a global symbol, is written once in `navigation`, on top of those.

mod calls;
mod navigation;
mod runnables;
mod sections;
mod text;
mod types;

use std::ops::Range;

use addend_syntax::{FileId, Span};

pub use self::navigation::RenameError;
pub(crate) use self::sections::SectionMention;
pub(crate) use self::text::*;
pub use self::text::{DEFAULT_INDENT, FormatError, Formatted, apply_edits};
pub use self::types::*;
use crate::{Language, Snapshot};

/// What one language answers. A question that it has no answer to keeps the empty default.
pub(crate) trait Queries {
    fn name_at(&self, _: &Snapshot, _: Cursor) -> Option<Name> {
        None
    }

    /// The occurrences of the name at the cursor, in its own file and what that includes or is included by.
    fn occurrences(&self, _: &Snapshot, _: Cursor) -> Vec<Occurrence> {
        Vec::new()
    }

    /// Those of [`Queries::occurrences`] that can be found without looking at files which share a header.
    fn own_occurrences(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Occurrence> {
        self.occurrences(snapshot, cursor)
    }

    /// Where going to the definition leads, if that is not to the definition of a name at the cursor.
    fn destination(&self, _: &Snapshot, _: Cursor) -> Option<Span> {
        None
    }

    /// Renames the name at the cursor, if the language has rules of its own for it and no other file sees it.
    fn rename_unlinked(
        &self,
        _: &Snapshot,
        _: Cursor,
        _name: &str,
    ) -> Option<Result<Vec<addend_syntax::Edit>, RenameError>> {
        None
    }

    /// The changes that are on offer at the cursor though nothing is wrong there.
    fn refactorings(&self, _: &Snapshot, _: Cursor) -> Vec<addend_syntax::Fix> {
        Vec::new()
    }

    /// Whether a name already means something in a file, so that a rename cannot take it.
    fn defines(&self, snapshot: &Snapshot, file: FileId, name: &str) -> bool {
        snapshot.outline(file).iter().any(|symbol| symbol.name == name)
    }

    /// Why the language would not take `name` in place of the one at the cursor.
    fn refusal(&self, _: &Snapshot, _: Cursor, _name: &str) -> Option<RenameError> {
        None
    }

    /// The occurrences in a file of a symbol that the linker sees. A local one of that name does not count.
    fn linked_occurrences(&self, _: &Snapshot, _: FileId, _name: &str) -> Vec<Occurrence> {
        Vec::new()
    }

    /// The places within a span that name an input section.
    fn input_sections(&self, _: &Snapshot, _within: Span) -> Vec<SectionMention> {
        Vec::new()
    }

    /// The name in each call within a function.
    fn calls(&self, _: &Snapshot, _function: Span) -> Vec<Span> {
        Vec::new()
    }

    /// Whether the language can spell a name without quotes.
    fn is_valid_name(&self, name: &str) -> bool {
        !name.starts_with(|c: char| c.is_ascii_digit())
            && !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c))
    }

    /// In the order of the text. The snapshot keeps the result.
    fn outline(&self, _: &Snapshot, _: FileId) -> Vec<Symbol> {
        Vec::new()
    }

    fn hover(&self, _: &Snapshot, _: Cursor) -> Option<Hover> {
        None
    }

    fn folds(&self, _: &Snapshot, _: FileId) -> Vec<Fold> {
        Vec::new()
    }

    /// The ranges around the cursor, from the smallest out.
    fn selections(&self, _: &Snapshot, _: Cursor) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// Every candidate. Those that do not match what has been typed are dropped by the caller.
    fn completions(&self, _: &Snapshot, _: Cursor) -> Option<Completions> {
        None
    }

    fn signature_help(&self, _: &Snapshot, _: Cursor) -> Option<SignatureHelp> {
        None
    }

    fn tokens(&self, _: &Snapshot, _within: Span) -> Vec<Token> {
        Vec::new()
    }

    fn hints(&self, _: &Snapshot, _within: Span, _: HintSettings) -> Vec<Hint> {
        Vec::new()
    }

    fn links(&self, _: &Snapshot, _: FileId) -> Vec<Link> {
        Vec::new()
    }

    fn expansion(&self, _: &Snapshot, _: Cursor) -> Option<Expansion> {
        None
    }

    /// The edits that format at least the span, ascending. The indent serves a file that has none of its own.
    fn format(&self, _: &Snapshot, _: Span, _indent: &str) -> Formatted {
        Ok(Vec::new())
    }
}

struct Silent;

impl Queries for Silent {}

/// More than anybody scrolls through, and few enough to send at every keystroke.
const MAX_COMPLETIONS: usize = 400;

impl Snapshot {
    pub(crate) fn queries(&self, file: FileId) -> &'static dyn Queries {
        match self.language(file) {
            Some(Language::Assembly) => &crate::assembly::Assembler,
            Some(Language::Ir) => &crate::ir::Ir,
            Some(Language::Script) => &crate::script::Scripts,
            Some(Language::Description) => &crate::description::Descriptions,
            Some(Language::Configuration) => &crate::config::editing::Configurations,
            // A header or an `.inc` file is in the language of whatever includes it.
            Some(Language::C) | None => {
                match self.model().units_of(file).next().map(|unit| unit.recipe.language) {
                    Some(Language::Assembly) => &crate::assembly::Assembler,
                    Some(Language::Script) => &crate::script::Scripts,
                    _ if self.language(file).is_some() => &crate::c::C,
                    _ => &Silent,
                }
            }
            _ => &Silent,
        }
    }

    pub fn hover(&self, cursor: Cursor) -> Option<Hover> {
        self.offload_hover(cursor).or_else(|| self.queries(cursor.file).hover(self, cursor))
    }

    pub fn refactorings(&self, cursor: Cursor) -> Vec<addend_syntax::Fix> {
        self.queries(cursor.file).refactorings(self, cursor)
    }

    pub fn folds(&self, file: FileId) -> Vec<Fold> {
        self.queries(file).folds(self, file)
    }

    pub fn selections(&self, cursor: Cursor) -> Vec<Range<usize>> {
        let mut ranges = self.queries(cursor.file).selections(self, cursor);
        // The tree of a file with errors has nodes that are beside the cursor, and not around it.
        let mut inner = cursor.offset as usize..cursor.offset as usize;
        ranges.retain(|range| {
            let is_around = range.start <= inner.start && inner.end <= range.end;
            if is_around {
                inner = range.clone();
            }
            is_around
        });
        ranges.dedup();
        ranges
    }

    pub fn completions(&self, cursor: Cursor) -> Option<Completions> {
        let mut completions = self.queries(cursor.file).completions(self, cursor)?;
        let document = self.document(cursor.file)?;
        let typed = document.text(completions.replaces.start as usize..cursor.offset as usize);
        let mut seen = rustc_hash::FxHashSet::default();
        let mut fitting = std::mem::take(&mut completions.items)
            .into_iter()
            .filter(|item| matches_loosely(&typed, &item.text) && seen.insert(item.text.clone()));
        completions.items = fitting.by_ref().take(MAX_COMPLETIONS).collect();
        completions.is_incomplete |= fitting.next().is_some();
        Some(completions)
    }

    pub fn signature_help(&self, cursor: Cursor) -> Option<SignatureHelp> {
        self.queries(cursor.file).signature_help(self, cursor)
    }

    pub fn tokens(&self, within: Span) -> Vec<Token> {
        self.queries(within.file).tokens(self, within)
    }

    pub fn hints(&self, within: Span, settings: HintSettings) -> Vec<Hint> {
        self.queries(within.file).hints(self, within, settings)
    }

    pub fn links(&self, file: FileId) -> Vec<Link> {
        self.queries(file).links(self, file)
    }

    /// What the macro call at the cursor turns into.
    pub fn expansion(&self, cursor: Cursor) -> Option<Expansion> {
        self.queries(cursor.file).expansion(self, cursor)
    }

    /// The edits that format a file. `indent` serves one that has none of its own.
    pub fn format(&self, file: FileId, indent: &str) -> Formatted {
        self.document(file).map_or(Ok(Vec::new()), |document| self.format_within(document.whole(), indent))
    }

    /// Those of the edits that start on the span's first line or within it.
    pub fn format_within(&self, within: Span, indent: &str) -> Formatted {
        let Some(document) = self.document(within.file) else { return Ok(Vec::new()) };
        let start = document.line_range(within.start).start.min(within.start as usize) as u32;
        // The last line's ending goes in at the very end.
        let end = within.end + u32::from(within.end == document.whole().end);
        let mut edits = self.queries(within.file).format(self, Span { start, ..within }, indent)?;
        edits.retain(|edit| (start..end).contains(&edit.span.start));
        Ok(edits)
    }
}
