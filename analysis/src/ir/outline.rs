//! The shape of a module: its outline, selections, folds, semantic tokens and inlay hints.

use std::ops::Range;

use addend_ir::{Entity, Extent, Id, LocalKind, Module, Type, Usage, View};
use addend_syntax::{Grammar, Span};

use super::names::{bare, kind};
use crate::query::{comment_folds, enclosing_nodes};
use crate::{Document, Fold, Hint, Kind, Symbol, Token};

/// A longer type is cut short in a hint.
const LONGEST_HINT: usize = 40;
/// The blocks and comments of a larger file would be more folds than an editor takes.
const MAX_FOLDED_IN_FULL: usize = 256 << 10;

pub(super) fn symbols(module: &Module) -> Vec<Symbol> {
    let symbol = |name: &addend_ir::Name, kind, ty: Option<Type>, span, name_span| Symbol {
        name: name
            .text()
            .filter(|text| !text.trim().is_empty())
            .map_or_else(|| name.to_string().into(), Into::into),
        kind,
        detail: ty.map(|ty| shortened(ty.to_string(), 120)),
        span,
        name_span: bare(module, name_span),
        children: Vec::new(),
    };
    let types = module
        .types
        .iter()
        .map(|it| symbol(&it.name, Kind::Type, None, module.span(it.at), module.span(it.name_at)));
    let globals = module.global_ids().map(|id| {
        let global = &module[id];
        let (span, name_span) = (module.span(global.at), module.span(global.name_at));
        let children = module.body_view(id).into_iter().flat_map(|view| {
            // A number says nothing about its block, and a compiler's output has tens of thousands.
            let named = blocks(view).filter(|(label, _)| label.name.text().is_some());
            named.map(move |(label, span)| symbol(&label.name, Kind::Label, None, span, view.span(label.at)))
        });
        Symbol {
            children: children.collect(),
            ..symbol(&global.name, kind(module, Entity::Global(id)), Some(global.ty), span, name_span)
        }
    });
    let mut all: Vec<_> = types.chain(globals).collect();
    all.sort_by_key(|symbol| symbol.span);
    all
}

pub(super) fn shortened(mut text: String, longest: usize) -> String {
    if text.len() > longest {
        text.truncate(text.floor_char_boundary(longest));
        text.push('…');
    }
    text
}

/// Each block's label, and its text from there to the end of its last instruction.
fn blocks(view: View<'_>) -> impl Iterator<Item = (&addend_ir::Local, Span)> {
    view.body().into_iter().flat_map(move |body| {
        body.blocks.iter().map(move |block| {
            let label = &body[block.label];
            (label, view.span(label.at.to(body[block.instructions].last().map_or(label.at, |last| last.at))))
        })
    })
}

/// The ranges around an offset, from the smallest out. The model has those from an instruction or a definition up,
/// so the grammar reads only that one.
pub(super) fn selections(document: &Document, module: &Module, offset: u32) -> Vec<Range<usize>> {
    let (view, at) = module.locate(offset);
    let mut around: Vec<Span> = Vec::new();
    if let Some(body) = view.body() {
        let records = body.records.iter().map(|record| record.at).filter(|record| record.contains(at));
        around.extend(
            body.instruction_at(at).map(|id| body[id].at).into_iter().chain(records).map(|at| view.span(at)),
        );
        around.truncate(1);
        around.extend(blocks(view).map(|(_, span)| span).find(|span| span.touches(offset)));
    }
    let bodies =
        module.bodies.iter().map(|(_, range)| Span { file: document.id, start: range.start, end: range.end });
    around.extend(bodies.filter(|body| view.body().is_some() && body.touches(offset)));
    let wholes = module.globals.iter().map(|global| global.at).chain(module.types.iter().map(|it| it.at));
    let inside = view.function().map_or(at, |function| module[function].name_at);
    around.extend(wholes.filter(|whole| whole.contains(inside)).map(|whole| module.span(whole)).take(1));
    let mut around: Vec<_> = around.into_iter().map(Span::range).collect();
    let innermost = around.first().cloned().unwrap_or_else(|| document.line_range(offset));
    let (tree, start) = (Grammar::llvm().parse(&document.bytes()[innermost.clone()]), innermost.start);
    let within = enclosing_nodes(tree.root_node(), (offset as usize).saturating_sub(start));
    around.splice(..0, within.map(|range| start + range.start..start + range.end));
    around.push(document.whole().range());
    around.retain(|range| range.start <= offset as usize && offset as usize <= range.end);
    around
}

pub(super) fn folds(document: &Document, modules: &[Module]) -> Vec<Fold> {
    let (text, mut spans) = (document.bytes(), Vec::new());
    let is_small = text.len() <= MAX_FOLDED_IN_FULL;
    for module in modules {
        let wholes = module.globals.iter().map(|global| global.at).chain(module.types.iter().map(|it| it.at));
        spans.extend(wholes.map(|at| module.span(at)));
        let views = module.views().take_while(|_| is_small);
        let labelled = views.flat_map(blocks).filter(|(label, _)| label.at.start < label.at.end);
        spans.extend(labelled.map(|(_, span)| span));
    }
    let has_lines = |span: &Span| memchr::memchr2(b'\n', b'\r', &text[span.range()]).is_some();
    let mut folds: Vec<_> = spans
        .into_iter()
        .filter(has_lines)
        .map(|span| Fold { range: span.range(), is_comment: false })
        .collect();
    let starts_line = |at: &usize| {
        text[..*at].iter().rev().find(|byte| !b" \t".contains(byte)).is_none_or(|byte| *byte == b'\n')
    };
    let marks = memchr::memchr_iter(b';', if is_small { text } else { &[] });
    let comments = marks.filter(starts_line).map(|at| at..document.line_range(at as u32).end);
    folds.extend(comment_folds(document, comments.collect()));
    folds.sort_by_key(|fold| fold.range.start);
    folds
}

/// The top level, and the bodies that overlap a span.
fn views_within(module: &Module, within: Span) -> impl Iterator<Item = View<'_>> {
    let overlaps =
        module.bodies.iter().map(move |(_, range)| range.start <= within.end && within.start <= range.end);
    module
        .views()
        .zip([true].into_iter().chain(overlaps))
        .filter(|(_, overlaps)| *overlaps)
        .map(|(view, _)| view)
}

pub(super) fn tokens(module: &Module, within: Span) -> Vec<Token> {
    let references = views_within(module, within).flat_map(|view| view.references_within(within));
    let shown =
        references.filter(|found| found.span.start < found.span.end && within.touches(found.span.start));
    let mut tokens: Vec<_> = shown
        .map(|found| Token {
            span: found.span,
            kind: kind(module, found.entity),
            is_definition: found.usage == Usage::Definition,
        })
        .collect();
    tokens.sort_by_key(|token| token.span);
    tokens.dedup_by_key(|token| token.span.start);
    tokens
}

/// The type of each result, and each number that goes unwritten.
pub(super) fn hints(module: &Module, within: Span) -> Vec<Hint> {
    let mut hints = Vec::new();
    for view in views_within(module, within) {
        for local in view.body().iter().flat_map(|body| &body.locals) {
            let (Extent { start, end }, name) = (local.at, &local.name);
            let ty = || shortened(local.ty.to_string(), LONGEST_HINT);
            let label = match local.kind {
                _ if local.ty.is_broken() => continue,
                LocalKind::Result(_) if start < end => format!(": {}", ty()),
                LocalKind::Result(_) => format!("%{name}: {} =", ty()),
                LocalKind::Parameter if start == end => format!("%{name}"),
                LocalKind::Block(block) if start == end && is_named_somewhere(view, block) => {
                    format!("{name}:")
                }
                _ => continue,
            };
            hints.push(Hint { offset: view.span(local.at).end, label });
        }
    }
    hints.retain(|hint| within.touches(hint.offset));
    hints.sort_by_key(|hint| hint.offset);
    hints
}

/// An entry block's number matters only where a `phi` names it.
fn is_named_somewhere(view: View<'_>, block: Id<addend_ir::Block>) -> bool {
    let names_it =
        |body: &addend_ir::Body| body.pool.operands.iter().any(|operand| body.target(operand) == Some(block));
    block.index() > 0 || view.body().is_some_and(names_it)
}
