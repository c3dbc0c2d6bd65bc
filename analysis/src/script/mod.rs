//! Editor queries on linker scripts. Names come from the linker's reader, and shape from the syntax tree.

mod completion;
mod format;
mod keywords;

use std::ops::Range;
use std::sync::Arc;

use addend_linker_core::script::{self, NameKind, Script};
use addend_syntax::{FileId, Grammar, Span};
use tree_sitter::Node;

use crate::describe::{self, Placed};
use crate::model::unit::Unit;
use crate::query::{Queries, SectionMention, comment_folds, enclosing_nodes, walk};
use crate::*;

pub(crate) struct Scripts;

pub(crate) fn defined_symbols(script: &Script) -> impl Iterator<Item = &str> {
    script
        .occurrences
        .iter()
        .filter(|it| it.is_definition && it.kind == NameKind::Symbol)
        .map(|it| it.name.as_str())
}

/// The scripts that a file is, or is included by.
fn scripts(snapshot: &Snapshot, file: FileId) -> impl Iterator<Item = (&Arc<Unit>, &Script)> {
    snapshot.model().units_of(file).filter_map(|unit| Some((unit, &**unit.script()?)))
}

fn names(snapshot: &Snapshot, file: FileId) -> impl Iterator<Item = &script::Occurrence> {
    scripts(snapshot, file).flat_map(|(_, script)| &script.occurrences)
}

/// The names in the file's own text, once each and in order.
fn own_names(snapshot: &Snapshot, file: FileId) -> Vec<&script::Occurrence> {
    let mut own: Vec<_> = names(snapshot, file).filter(|name| name.span.file == file).collect();
    own.sort_by_key(|name| (name.span, !name.is_definition));
    own.dedup_by_key(|name| name.span);
    own
}

fn name_at(snapshot: &Snapshot, cursor: Cursor) -> Option<&script::Occurrence> {
    names(snapshot, cursor.file)
        .find(|name| name.span.file == cursor.file && name.span.touches(cursor.offset))
}

fn occurrences(snapshot: &Snapshot, file: FileId, name: &str, kind: NameKind) -> Vec<Occurrence> {
    let found = names(snapshot, file).filter(|it| it.name == name && it.kind == kind);
    found
        .map(|it| Occurrence {
            span: it.span,
            role: if it.is_definition { Role::Definition } else { Role::Use },
        })
        .collect()
}

fn kind(kind: NameKind) -> Kind {
    match kind {
        NameKind::Symbol => Kind::Variable,
        NameKind::Region => Kind::Region,
        NameKind::Section => Kind::Section,
        NameKind::Segment => Kind::Type,
    }
}

fn root(document: &Document) -> Node<'_> {
    document.tree(Grammar::linker_script()).root_node()
}

/// The first link that lays the file out.
fn placed(snapshot: &Snapshot, file: FileId) -> Option<Placed<'_>> {
    scripts(snapshot, file)
        .filter(|(unit, _)| !unit.has_errors())
        .find_map(|(unit, _)| Placed::new(snapshot, unit))
}

impl Queries for Scripts {
    fn name_at(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Name> {
        let Some(name) = name_at(snapshot, cursor) else {
            let SectionMention { occurrence, name, .. } = snapshot.section_at(cursor)?;
            return Some(Name { span: occurrence.span, text: name, kind: Kind::Section, is_linked: false });
        };
        Some(Name {
            span: name.span,
            text: name.name.clone(),
            kind: kind(name.kind),
            is_linked: name.kind == NameKind::Symbol,
        })
    }

    fn occurrences(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Occurrence> {
        name_at(snapshot, cursor)
            .map(|it| occurrences(snapshot, cursor.file, &it.name, it.kind))
            .unwrap_or_default()
    }

    fn linked_occurrences(&self, snapshot: &Snapshot, file: FileId, name: &str) -> Vec<Occurrence> {
        occurrences(snapshot, file, name, NameKind::Symbol)
    }

    fn input_sections(&self, snapshot: &Snapshot, within: Span) -> Vec<SectionMention> {
        let Some(document) = snapshot.document(within.file) else { return Vec::new() };
        let mut mentions = Vec::new();
        walk(root(&document), within, |node| {
            for section in node.children_by_field_name("section", &mut node.walk()) {
                // Within any sorting and excluding.
                let inner = std::iter::successors(Some(section), |it| it.child_by_field_name("value"));
                let range = inner.last().unwrap_or(section).byte_range();
                let pattern = document.text(range.clone());
                let name = pattern.split(['*', '?', '[']).next().unwrap_or_default().trim_end_matches('.');
                let span = Span::new(within.file, range.start..range.start + name.len());
                let occurrence = Occurrence { span, role: Role::Use };
                mentions.push(SectionMention {
                    occurrence,
                    name: name.into(),
                    pattern: Some(pattern.into()),
                });
            }
            true
        });
        mentions
    }

    fn defines(&self, snapshot: &Snapshot, file: FileId, name: &str) -> bool {
        keywords::find(name).is_some() || names(snapshot, file).any(|it| it.is_definition && it.name == name)
    }

    fn outline(&self, snapshot: &Snapshot, file: FileId) -> Vec<Symbol> {
        let mut outline: Vec<Symbol> = Vec::new();
        for name in own_names(snapshot, file).into_iter().filter(|name| name.is_definition) {
            let holds_name = name.extent.file == file
                && name.extent.start <= name.span.start
                && name.span.end <= name.extent.end;
            let span = if holds_name { name.extent } else { name.span };
            let symbol = Symbol {
                name: name.name.clone(),
                kind: kind(name.kind),
                detail: None,
                span,
                name_span: name.span,
                children: Vec::new(),
            };
            match outline.last_mut() {
                Some(section) if span.end <= section.span.end => section.children.push(symbol),
                _ => outline.push(symbol),
            }
        }
        outline
    }

    fn hover(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Hover> {
        if let Some(name) = name_at(snapshot, cursor) {
            return Some(Hover { span: name.span, markdown: describe_name(snapshot, cursor, name) });
        }
        if let Some(section) = snapshot.section_at(cursor) {
            return Some(Hover {
                span: section.occurrence.span,
                markdown: describe_pattern(snapshot, cursor),
            });
        }
        let (document, offset) = (snapshot.document(cursor.file)?, cursor.offset as usize);
        let token = root(&document).descendant_for_byte_range(offset, offset + 1)?;
        let text = document.text(token.byte_range());
        let markdown = match (token.kind(), &*text) {
            (_, ".") => "The location counter: the address at which the next thing is put.".to_owned(),
            ("number", _) => describe::number(number(&text)?),
            _ => keywords::find(&text)
                .map(|(usage, help)| markdown::paragraphs([markdown::block("ld", usage), help.to_owned()]))?,
        };
        Some(Hover { span: Span::new(cursor.file, token.byte_range()), markdown })
    }

    fn folds(&self, snapshot: &Snapshot, file: FileId) -> Vec<Fold> {
        let Some(document) = snapshot.document(file) else { return Vec::new() };
        let (mut folds, mut comments) = (Vec::new(), Vec::new());
        walk(root(&document), document.whole(), |node| {
            match node.kind() {
                "comment" => comments.push(node.byte_range()),
                "memory" | "sections" | "segments" | "versions" | "version" | "overlay"
                | "output_section" => {
                    folds.push(Fold { range: node.byte_range(), is_comment: false });
                }
                _ => {}
            }
            true
        });
        folds.extend(comment_folds(&document, comments));
        folds.sort_by_key(|fold| fold.range.start);
        folds
    }

    fn selections(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Range<usize>> {
        snapshot
            .document(cursor.file)
            .map(|it| enclosing_nodes(root(&it), cursor.offset as usize).collect())
            .unwrap_or_default()
    }

    fn completions(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Completions> {
        completion::complete(snapshot, cursor)
    }

    fn signature_help(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<SignatureHelp> {
        completion::signature_help(snapshot, cursor)
    }

    fn tokens(&self, snapshot: &Snapshot, within: Span) -> Vec<Token> {
        let names =
            own_names(snapshot, within.file).into_iter().filter(|name| within.touches(name.span.start));
        names
            .map(|name| Token { span: name.span, kind: kind(name.kind), is_definition: name.is_definition })
            .collect()
    }

    fn hints(&self, snapshot: &Snapshot, within: Span, settings: HintSettings) -> Vec<Hint> {
        let (Some(document), Some(placed)) = (snapshot.document(within.file), placed(snapshot, within.file))
        else {
            return Vec::new();
        };
        let definitions = own_names(snapshot, within.file)
            .into_iter()
            .filter(|it| it.is_definition && within.touches(it.span.start));
        let hint = |name: &script::Occurrence| {
            let label = match name.kind {
                NameKind::Region if settings.regions => placed.region_use(&name.name)?,
                NameKind::Section if settings.sizes => placed.section_size(&name.name)?,
                NameKind::Symbol if settings.bytes => {
                    format!("= {:#x}", placed.value(&name.name)?)
                }
                _ => return None,
            };
            Some(Hint { offset: document.line_range(name.span.start).end as u32, label })
        };
        definitions.filter_map(hint).collect()
    }

    fn links(&self, snapshot: &Snapshot, file: FileId) -> Vec<Link> {
        let includes = scripts(snapshot, file).take(1).flat_map(|(_, script)| &script.includes);
        includes.filter(|(span, _)| span.file == file).map(|&(span, target)| Link { span, target }).collect()
    }

    fn format(&self, snapshot: &Snapshot, Span { file, .. }: Span, indent: &str) -> crate::Formatted {
        let document = snapshot.document(file);
        Ok(document.map_or_else(Vec::new, |document| format::format(&document, root(&document), indent)))
    }
}

fn describe_name(snapshot: &Snapshot, cursor: Cursor, name: &script::Occurrence) -> String {
    let placed = placed(snapshot, cursor.file);
    let facts = match name.kind {
        NameKind::Symbol => placed.and_then(|placed| placed.named(&name.name)),
        NameKind::Region => placed.and_then(|placed| placed.region(&name.name)),
        NameKind::Section => placed.and_then(|placed| placed.output_section(&name.name)),
        NameKind::Segment => None,
    };
    let own = names(snapshot, cursor.file)
        .find(|it| it.is_definition && it.name == name.name && it.kind == name.kind);
    let title = own.and_then(|it| {
        Some(snapshot.document(it.extent.file)?.text(it.extent.range()).lines().next()?.to_owned())
    });
    let definition = snapshot.definitions(cursor).first().copied();
    markdown::paragraphs([
        markdown::block("ld", title.as_deref().unwrap_or(&name.name)),
        definition.map(|span| describe::comment(snapshot, span)).unwrap_or_default(),
        facts.unwrap_or_default(),
        definition
            .filter(|span| span.file != cursor.file)
            .map(|span| describe::place(snapshot, span))
            .unwrap_or_default(),
    ])
}

fn describe_pattern(snapshot: &Snapshot, cursor: Cursor) -> String {
    const MOST_SHOWN: usize = 8;
    let matched = snapshot.matched_sections(cursor);
    let shown = matched.iter().take(MOST_SHOWN).map(|it| {
        format!("{} of {}", markdown::code(&it.name), markdown::text(&it.occurrence.span.file.name()))
    });
    let more = matched.len().checked_sub(MOST_SHOWN + 1).map(|rest| format!("{} more", rest + 1));
    match matched.is_empty() {
        true => "A pattern for input sections. No assembly source names one that fits.".to_owned(),
        false => {
            format!("A pattern for input sections: {}.", shown.chain(more).collect::<Vec<_>>().join(", "))
        }
    }
}

fn number(text: &str) -> Option<i64> {
    addend_linker_core::script::parse_number(text).map(|value| value as i64)
}

pub(crate) fn is_keyword(word: &str) -> bool {
    keywords::find(word).is_some()
}
