//! Definition, references and rename, for every language.
//!
//! A name that the linker sees is followed into the other files of the programs that the cursor's file is
//! in, so thirty exercises that each define `_start` stay apart.

use std::sync::Arc;

use addend_syntax::{Edit, FileId, Span};

use super::{Cursor, Kind, Name, Occurrence, Role, Symbol, has_in_order, sections};
use crate::Snapshot;

const MAX_WORKSPACE_SYMBOLS: usize = 256;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenameError {
    #[error("there is no name here to rename")]
    NoName,
    #[error("`{0}` is not defined in the workspace")]
    NotDefined(String),
    #[error("`{name}` is put together by a macro in {file}, so renaming it has to be done by hand")]
    Generated { name: String, file: String },
    #[error("`{name}` also occurs in {file}, which addend cannot rename in")]
    Foreign { name: String, file: String },
    #[error("`{0}` is a standard section, which the tools know by that name")]
    Standard(String),
    #[error("`{0}` is not a valid name here")]
    Invalid(String),
    #[error("`{name}` is already {meaning}")]
    Reserved { name: String, meaning: &'static str },
    #[error("`{name}` is already defined in {file}")]
    Taken { name: String, file: String },
}

impl Snapshot {
    pub fn name_at(&self, cursor: Cursor) -> Option<Name> {
        self.queries(cursor.file).name_at(self, cursor)
    }

    /// Where the name or the path at the cursor is defined.
    pub fn definitions(&self, cursor: Cursor) -> Vec<Span> {
        if let Some(destination) = self.queries(cursor.file).destination(self, cursor) {
            return vec![destination];
        }
        let matched = self.matched_sections(cursor);
        if !matched.is_empty() {
            return matched.iter().map(|section| section.occurrence.span).collect();
        }
        let Some(name) = self.name_at(cursor) else {
            let links = self.links(cursor.file).into_iter().filter(|link| link.span.touches(cursor.offset));
            return links.map(|link| Span::new(link.target, 0..0)).collect();
        };
        let own = self.queries(cursor.file).own_occurrences(self, cursor);
        let mut found = with_role(&own, Role::Definition);
        if name.is_linked {
            let files = self.definers(cursor.file, &name.text);
            found.extend(with_role(&self.occurrences_in(files, &name.text), Role::Definition));
        }
        if found.is_empty() {
            found = with_role(&own, Role::Declaration);
        }
        let mut seen = rustc_hash::FxHashSet::default();
        found.retain(|span| seen.insert(*span));
        found
    }

    /// Every occurrence of the name at the cursor, by file and then by place.
    pub fn references(&self, cursor: Cursor) -> Vec<Occurrence> {
        let Some(name) = self.name_at(cursor) else { return Vec::new() };
        let mut found = self.queries(cursor.file).occurrences(self, cursor);
        if name.is_linked {
            found.extend(self.occurrences_in(self.users(cursor.file, &name.text), &name.text));
        } else if name.kind == Kind::Section {
            found.extend(self.section_occurrences(cursor));
        }
        tidy(found)
    }

    /// The occurrences of the name at the cursor in its own file.
    pub fn highlights(&self, cursor: Cursor) -> Vec<Occurrence> {
        let mut found = self.queries(cursor.file).own_occurrences(self, cursor);
        found.retain(|occurrence| occurrence.span.file == cursor.file);
        tidy(found)
    }

    fn occurrences_in(&self, files: Vec<FileId>, name: &str) -> Vec<Occurrence> {
        let found = files.into_iter().flat_map(|file| {
            self.stop_if_stale();
            self.queries(file).linked_occurrences(self, file, name)
        });
        found.collect()
    }

    /// The name at the cursor and its occurrences, if replacing them all renames it and nothing else.
    pub fn prepare_rename(&self, cursor: Cursor) -> Result<(Name, Vec<Occurrence>), RenameError> {
        let name = self.name_at(cursor).ok_or(RenameError::NoName)?;
        let occurrences = self.references(cursor);
        let text = name.text.to_string();
        if !occurrences.iter().any(|occurrence| occurrence.role == Role::Definition) {
            return Err(RenameError::NotDefined(text));
        }
        if self.section_at(cursor).is_some() {
            if sections::is_standard(&text) {
                return Err(RenameError::Standard(text));
            }
            // C can put things in it too, by an attribute.
            let word = text.rsplit('.').next().unwrap_or_default();
            if let Some((file, _)) = self.model().plan.mentions(self, word).first() {
                return Err(RenameError::Foreign { name: text, file: file.name() });
            }
        }
        if let Some(file) = self.unreadable_user(cursor.file, &name.text).filter(|_| name.is_linked) {
            return Err(RenameError::Foreign { name: text, file: file.name() });
        }
        let spells_name = |span: Span| {
            let spelling = &text[self.unwritten_prefix(span, &text).len()..];
            let is_unwritten = span.start == span.end && !name.is_linked;
            is_unwritten
                || self
                    .document(span.file)
                    .is_some_and(|document| document.text(span.range()).eq_ignore_ascii_case(spelling))
        };
        match occurrences.iter().find(|occurrence| !spells_name(occurrence.span)) {
            Some(odd) => Err(RenameError::Generated { name: text, file: odd.span.file.name() }),
            None => Ok((name, occurrences)),
        }
    }

    /// On Apple's systems, IR and C leave out the `_` that starts each symbol.
    fn unwritten_prefix(&self, span: Span, name: &str) -> &'static str {
        let is_compiled = matches!(self.language(span.file), Some(crate::Language::Ir | crate::Language::C));
        if is_compiled && name.starts_with('_') && span.range().len() + 1 == name.len() { "_" } else { "" }
    }

    pub fn rename(&self, cursor: Cursor, new_name: &str) -> Result<Vec<Edit>, RenameError> {
        if let Some(outcome) = self.queries(cursor.file).rename_unlinked(self, cursor, new_name) {
            return outcome;
        }
        let (name, occurrences) = self.prepare_rename(cursor)?;
        let new_name =
            &[self.unwritten_prefix(name.span, &name.text), new_name.strip_prefix('@').unwrap_or(new_name)]
                .concat()[..];
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let mut files: Vec<FileId> = occurrences.iter().map(|occurrence| occurrence.span.file).collect();
        files.dedup();
        let is_valid = match is_number(&name.text) && self.language(cursor.file) != Some(crate::Language::Ir)
        {
            true => is_number(new_name),
            false => files.iter().all(|file| self.queries(*file).is_valid_name(new_name)),
        };
        if !is_valid {
            return Err(RenameError::Invalid(new_name.to_owned()));
        }
        if name.is_linked {
            files.extend(self.definers(cursor.file, new_name));
        }
        // Names with a scope of their own can be reused.
        let can_clash = name.kind != Kind::Parameter && new_name != name.text;
        let defines = |file: &&FileId| self.queries(**file).defines(self, **file, new_name);
        if let Some(file) = files.iter().find(defines).filter(|_| can_clash) {
            return Err(RenameError::Taken { name: new_name.to_owned(), file: file.name() });
        }
        let firsts = occurrences.chunk_by(|a, b| a.span.file == b.span.file).map(|in_file| in_file[0].span);
        let mut refusals =
            firsts.filter_map(|span| self.queries(span.file).refusal(self, span.into(), new_name));
        if let Some(refusal) = refusals.next().filter(|_| new_name != name.text) {
            return Err(refusal);
        }
        let edit = |found: &Occurrence| {
            let text = new_name.strip_prefix(self.unwritten_prefix(found.span, &name.text))?;
            Some(Edit { span: found.span, text: text.to_owned() })
        };
        occurrences
            .iter()
            .map(edit)
            .collect::<Option<_>>()
            .ok_or_else(|| RenameError::Invalid(new_name.to_owned()))
    }

    pub fn outline(&self, file: FileId) -> Arc<[Symbol]> {
        self.cached_outline(file, || showable(self.queries(file).outline(self, file)))
    }

    /// The symbols whose names have the letters of `query` in order, the closest first.
    pub fn workspace_symbols(&self, query: &str) -> Vec<Symbol> {
        let outlines: Vec<_> = self.source_files().into_iter().map(|file| self.outline(file)).collect();
        let top = outlines.iter().flat_map(|outline| outline.iter());
        let nested = |symbol: &&Symbol| matches!(symbol.kind, Kind::Section | Kind::Keyword);
        let all = top.clone().chain(top.filter(nested).flat_map(|symbol| &symbol.children));
        let mut found: Vec<&Symbol> =
            all.filter(|symbol| symbol.kind != Kind::Keyword && has_in_order(query, &symbol.name)).collect();
        found.sort_by_cached_key(|symbol| (!symbol.name.contains(query), symbol.name.len()));
        found.into_iter().take(MAX_WORKSPACE_SYMBOLS).map(Symbol::alone).collect()
    }
}

impl Symbol {
    /// This symbol without its children.
    pub(super) fn alone(&self) -> Symbol {
        Symbol { name: self.name.clone(), detail: self.detail.clone(), children: Vec::new(), ..*self }
    }
}

/// An editor drops a whole outline if one symbol has no name, or lies apart from its name.
fn showable(mut symbols: Vec<Symbol>) -> Vec<Symbol> {
    symbols.retain(|symbol| !symbol.name.trim().is_empty());
    for Symbol { span, name_span, children, .. } in &mut symbols {
        (span.start, span.end) = (span.start.min(name_span.start), span.end.max(name_span.end));
        *children = showable(std::mem::take(children));
    }
    symbols
}

fn with_role(occurrences: &[Occurrence], role: Role) -> Vec<Span> {
    occurrences
        .iter()
        .filter(|occurrence| occurrence.role == role)
        .map(|occurrence| occurrence.span)
        .collect()
}

/// Sorts, and keeps one occurrence of each place: a macro's body is met once for each expansion.
fn tidy(mut occurrences: Vec<Occurrence>) -> Vec<Occurrence> {
    occurrences.sort_unstable();
    occurrences.dedup_by_key(|occurrence| occurrence.span);
    occurrences
}
