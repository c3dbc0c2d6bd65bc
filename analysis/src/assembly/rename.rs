//! The names that a rename must not choose, since the assembler would take them for something else.

use std::ops::Range;

use addend_assembler::Directives;
use addend_isa::Encoder;

use super::names::{Entity, Source};
use super::{Context, tree};
use crate::{Cursor, Document, Kind, RenameError};

/// Why the name at the cursor cannot become `new`, if it cannot.
pub(super) fn refusal(context: &Context, cursor: Cursor, new: &str) -> Option<RenameError> {
    let (_, entity) = context.names().at(cursor)?;
    if !matches!(entity.source, Source::Assembler(_)) && new.contains(['.', '$']) {
        return Some(RenameError::Invalid(new.to_owned()));
    }
    Some(RenameError::Reserved { name: new.to_owned(), meaning: meaning(context, entity, new)? })
}

fn meaning(context: &Context, entity: &Entity, new: &str) -> Option<&'static str> {
    let (assembly, word) = (context.assembly, new.as_bytes());
    let changes = assembly.index.states.iter().map(|state| state.mode);
    let mut modes: Vec<_> = changes.chain([context.state(0).0]).collect();
    modes.dedup();
    // The assembler's macros are the same in any case.
    let is_other_macro = |other: &Entity| {
        other.kind == Kind::Macro
            && matches!((other.source, entity.source), (Source::Assembler(a), Source::Assembler(b)) if a != b)
            && other.text.eq_ignore_ascii_case(new)
    };
    match entity.kind {
        Kind::Parameter => {
            let definition = entity.definition?;
            let document = context.snapshot.document(definition.file)?;
            let line = &document.bytes()[joined_line(&document, definition.start)];
            tree::c_words(line).any(|(_, other)| other == word).then_some("in use in this macro")
        }
        _ if modes.iter().any(|mode| mode.isa().is_register(word)) => Some("a register"),
        Kind::Macro if modes.iter().any(|mode| Encoder::new(mode.isa()).is_mnemonic(word)) => {
            Some("an instruction")
        }
        Kind::Macro if Directives::of(&assembly.object.target).get(word).is_some() => Some("a directive"),
        Kind::Macro if context.names().entities.iter().any(is_other_macro) => Some("another macro's name"),
        _ => None,
    }
}

/// The line at `offset`, with those that backslashes join to it.
fn joined_line(document: &Document, offset: u32) -> Range<usize> {
    let (text, mut line) = (document.bytes(), document.line_range(offset));
    while let before = text[..line.start].trim_ascii_end()
        && before.ends_with(b"\\")
    {
        line.start = document.line_range(before.len() as u32).start;
    }
    while text[..line.end].ends_with(b"\\") && line.end < text.len() {
        let ending = if text[line.end..].starts_with(b"\r\n") { 2 } else { 1 };
        line.end = document.line_range((line.end + ending) as u32).end;
    }
    line
}
