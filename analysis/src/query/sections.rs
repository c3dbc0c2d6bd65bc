//! Follows an input section from the files that fill it to the patterns of the scripts that place it.

use addend_syntax::{FileId, Span};
use indexmap::IndexSet;
use smol_str::SmolStr;

use super::{Cursor, Occurrence, Role};
use crate::Snapshot;
use crate::model::program::Origin;

/// A section's name in assembly, or a pattern for such names in a script.
pub(crate) struct SectionMention {
    /// Of the name, which in a pattern is what comes before any wildcard.
    pub occurrence: Occurrence,
    pub name: SmolStr,
    pub pattern: Option<SmolStr>,
}

/// What assemblers and linkers know by name.
pub(super) fn is_standard(name: &str) -> bool {
    [".text", ".data", ".bss", ".rodata", ".tdata", ".tbss", ".init_array", ".fini_array"].contains(&name)
}

impl Snapshot {
    pub(crate) fn section_at(&self, cursor: Cursor) -> Option<SectionMention> {
        let line = Span::new(cursor.file, self.document(cursor.file)?.line_range(cursor.offset));
        let mentions = self.queries(cursor.file).input_sections(self, line);
        mentions.into_iter().find(|it| it.occurrence.span.touches(cursor.offset))
    }

    /// Every mention of the section at the cursor, in the files that are or may be linked with that one.
    pub(super) fn section_occurrences(&self, cursor: Cursor) -> Vec<Occurrence> {
        let Some(own) = self.section_at(cursor) else { return Vec::new() };
        self.linked_sections(cursor.file).filter(|it| it.name == own.name).map(|it| it.occurrence).collect()
    }

    /// Where each section that the pattern at the cursor takes in is first named.
    pub(crate) fn matched_sections(&self, cursor: Cursor) -> Vec<SectionMention> {
        let pattern = self.section_at(cursor).and_then(|it| globset::Glob::new(&it.pattern?).ok());
        let Some(matcher) = pattern.map(|glob| glob.compile_matcher()) else { return Vec::new() };
        let fits =
            |it: &SectionMention| it.occurrence.role == Role::Definition && matcher.is_match(&*it.name);
        self.linked_sections(cursor.file).filter(fits).collect()
    }

    fn linked_sections(&self, file: FileId) -> impl Iterator<Item = SectionMention> {
        let model = self.model();
        let programs = model.units_of(file).flat_map(|unit| model.programs_of(unit));
        let mut units: Vec<_> =
            programs.filter(|it| it.spec.origin != Origin::Fragment).flat_map(|it| it.units()).collect();
        if units.is_empty() {
            units.extend(model.standing());
        }
        let files: IndexSet<FileId> = units.into_iter().flat_map(|unit| unit.reads.files()).collect();
        files.into_iter().filter_map(|file| self.document(file)).flat_map(|document| {
            self.stop_if_stale();
            self.queries(document.id).input_sections(self, document.whole())
        })
    }
}
