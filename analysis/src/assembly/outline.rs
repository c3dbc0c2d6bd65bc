//! The outline of a file, and what can be folded.
//!
//! Assembly has no mark for the end of a function, so an item runs up to the next one, less the comments and
//! directives that lead into that.

use addend_assembler::index::NameKind;
use addend_syntax::{FileId, Span};

use super::names::Source;
use super::{Context, tree};
use crate::query::{comment_folds, walk};
use crate::{Document, Fold, Kind, Role, Snapshot, Symbol};

pub(super) fn outline(snapshot: &Snapshot, file: FileId) -> Vec<Symbol> {
    let Some(document) = snapshot.document(file) else { return Vec::new() };
    let mut items = Context::new(snapshot, file).map(|context| assembled(&context)).unwrap_or_default();
    if items.is_empty() && document.bytes().len() <= tree::MAX_WHOLE {
        items = by_shape(&document);
    }
    let mut outline: Vec<Symbol> = Vec::new();
    for item in items {
        let is_minor = matches!(item.kind, Kind::Label | Kind::Constant | Kind::Register | Kind::Macro);
        let is_within = |other: &Symbol| other.kind == Kind::Macro && item.span.start < other.span.end;
        match outline.last_mut() {
            // A label in a macro's body is not an item, whatever each call makes of it.
            Some(last) if is_within(last) || last.children.last().is_some_and(is_within) => {}
            Some(last) if last.name_span == item.name_span => {}
            Some(last) if last.kind == Kind::Function && is_minor => last.children.push(item),
            _ => outline.push(item),
        }
    }
    let mut next = document.bytes().len() as u32;
    let mut trailing = Vec::new();
    for item in outline.iter_mut().rev() {
        if matches!(item.kind, Kind::Function | Kind::Variable | Kind::Label) {
            item.span.end = end_before(&document, item, next);
        }
        let inside = item.children.partition_point(|child| child.span.end <= item.span.end);
        trailing.extend(item.children.drain(inside..));
        next = item.span.start;
    }
    outline.extend(trailing);
    outline.sort_by_key(|item| item.span.start);
    outline
}

fn item(document: &Document, name: &str, kind: Kind, name_span: Span) -> Symbol {
    let line = document.line_range(name_span.start);
    let span = Span::new(document.id, line.start..line.end.max(name_span.end as usize));
    Symbol { name: name.into(), kind, detail: None, span, name_span, children: Vec::new() }
}

fn assembled(context: &Context) -> Vec<Symbol> {
    let (names, assembly) = (context.names(), context.assembly);
    let definitions =
        names.within(context.document.whole()).iter().filter(|entry| entry.role == Role::Definition);
    let items = definitions.filter_map(|entry| {
        let entity = names.entity(entry);
        let is_private =
            entity.text.starts_with(".L") || entity.text.starts_with(|c: char| c.is_ascii_digit());
        if is_private
            || matches!(entity.kind, Kind::Parameter | Kind::Section)
            || entity.definition != Some(entry.span)
        {
            return None;
        }
        let mut item = item(&context.document, &entity.text, entity.kind, entry.span);
        let whole = match entity.source {
            Source::Define(id) => assembly.preprocessed.as_ref()?.macros[id as usize].span,
            Source::Assembler(id) => match &assembly.index.names[id as usize].kind {
                NameKind::Macro(signature) => Some(assembly.object.sources.spelling(signature.body)),
                NameKind::Constant(value) => {
                    return Some(Symbol { detail: value.map(|value| value.to_string()), ..item });
                }
                NameKind::RegisterAlias(register) => {
                    return Some(Symbol { detail: Some(register.to_string()), ..item });
                }
                _ => None,
            },
            Source::DefineParameter => None,
        };
        if let Some(whole) = whole.filter(|whole| whole.file == entry.span.file) {
            item.span.end = item.span.end.max(context.document.line_range(whole.end).end as u32);
        }
        Some(item)
    });
    let mut items: Vec<Symbol> = items.collect();
    // Of the names that one macro call makes, the function stands for them all.
    items.sort_by_key(|item| (item.name_span.start, item.kind != Kind::Function, item.name.len()));
    items
}

/// The labels of a file that was not assembled, or that is all in a false branch.
fn by_shape(document: &Document) -> Vec<Symbol> {
    let mut items = Vec::new();
    walk(tree::around(document, 0..0).root_node(), document.whole(), |node| {
        let Some(name) = tree::name(node) else { return true };
        let text = document.text(name.byte_range());
        let operands = node
            .child_by_field_name("operands")
            .map(|it| document.text(it.byte_range()).trim().to_ascii_lowercase());
        let is_procedure = matches!(operands.as_deref(), Some("proc" | "function"));
        if is_procedure
            || node.kind() == "label" && !text.starts_with(|c: char| c == '.' || c.is_ascii_digit())
        {
            items.push(item(document, &text, Kind::Function, Span::new(document.id, name.byte_range())));
        }
        false
    });
    items
}

/// The end of the last line before `next` that belongs to `item`.
fn end_before(document: &Document, item: &Symbol, next: u32) -> u32 {
    const LEADING_IN: &str = ".global .globl .weak .hidden .type .align .balign .p2align .section .text .data .bss \
        .thumb .thumb_func .arm .equ .set .equiv .def .scl .endef .end .ident .addrsig .addrsig_sym .if .ifdef .ifndef .else";
    let mut end = next;
    while end > item.span.end {
        let mut macros = item.children.iter().rev().filter(|child| child.kind == Kind::Macro);
        if let Some(definition) =
            macros.find(|it| it.span.start < end && document.line_range(end - 1).start < it.span.end as usize)
        {
            end = definition.span.start;
            continue;
        }
        let line = document.line_range(end - 1);
        let text = document.bytes()[line.clone()].trim_ascii();
        let word = tree::split_statement(text).0;
        let is_comment = text.first().is_none_or(|byte| b"/*@#;".contains(byte))
            || text.ends_with(b"*/") && !text.contains(&b',');
        let is_assignment = text[word.len().min(text.len())..].trim_ascii_start().starts_with(b"=")
            || memchr::memmem::find(text, b".req").is_some();
        if !is_comment
            && !is_assignment
            && !LEADING_IN.split(' ').any(|directive| directive.as_bytes() == word)
        {
            return (line.end as u32).min(next);
        }
        end = line.start as u32;
    }
    item.span.end
}

pub(super) fn folds(snapshot: &Snapshot, file: FileId) -> Vec<Fold> {
    let outline = snapshot.outline(file);
    let items = outline.iter().filter(|item| item.kind != Kind::Macro);
    let mut folds: Vec<Fold> =
        items.map(|item| Fold { range: item.span.range(), is_comment: false }).collect();
    let Some(document) = snapshot.document(file).filter(|it| it.bytes().len() <= tree::MAX_WHOLE) else {
        return folds;
    };
    let mut comments = Vec::new();
    walk(tree::around(&document, 0..0).root_node(), document.whole(), |node| {
        match node.kind() {
            "comment" => comments.push(node.byte_range()),
            "macro_definition" | "repeat_block" | "branch" | "preprocessor_directive" => {
                folds.push(Fold { range: tree::trimmed(document.bytes(), node), is_comment: false });
            }
            _ => {}
        }
        tree::name(node).is_none()
    });
    folds.extend(comment_folds(&document, comments));
    folds.sort_by_key(|fold| fold.range.start);
    folds
}
