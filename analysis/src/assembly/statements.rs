//! From a place in the text to what it became: bytes, or the text of an expansion.

use std::ops::Range;

use addend_linker_core::graph::{Block, BlockId, Content, Edge};
use addend_syntax::{Loc, Span};

use super::{Context, tree};
use crate::{Cursor, Expansion};

/// The bytes of one statement.
#[derive(Clone, Copy)]
pub(crate) struct Emitted<'a> {
    /// The statement or, where it was found by its site, the call that led to it.
    pub span: Span,
    pub block_id: BlockId,
    pub block: &'a Block,
    pub index: usize,
}

/// A statement that came through the preprocessor, a macro or an include.
pub(super) struct Expanded {
    typed: Span,
    site: Span,
    block: BlockId,
    index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    /// Where the statement was typed, which may be in a macro's body.
    AsTyped,
    /// At the line of the unit's own file that gave rise to it.
    BySite,
}

impl<'a> Emitted<'a> {
    pub fn loc(&self) -> Loc {
        self.block.statements[self.index].loc
    }

    pub fn range(&self) -> Range<usize> {
        let end = self
            .block
            .statements
            .get(self.index + 1)
            .map_or(self.block.content.size(), |next| next.offset.into());
        self.block.statements[self.index].offset as usize..end as usize
    }

    /// Empty for zero fill.
    pub fn bytes(&self) -> &'a [u8] {
        match &self.block.content {
            Content::Bytes(bytes) => bytes.get(self.range()).unwrap_or_default(),
            Content::Zero(_) => &[],
        }
    }

    pub fn edges(&self) -> impl Iterator<Item = &'a Edge> + use<'a> {
        let range = self.range();
        self.block.edges.iter().filter(move |edge| range.contains(&(edge.offset as usize)))
    }
}

impl<'a> Context<'a> {
    /// The statements that start within `span` of this file and made bytes, by their place.
    pub(super) fn emitted(&self, span: Span, found: Found) -> Vec<Emitted<'a>> {
        let object = &self.assembly.object;
        let root = object.sources.root();
        let blocks = || object.blocks.iter().zip((0..).map(BlockId));
        let mut all = Vec::new();
        for (block, block_id) in blocks().filter(|_| root.id == span.file) {
            let direct = block
                .statements
                .iter()
                .enumerate()
                .filter(|(_, it)| span.range().contains(&(it.loc.start as usize)));
            all.extend(direct.map(|(index, it)| Emitted {
                span: Span { file: root.id, start: it.loc.start, end: it.loc.end },
                block_id,
                block,
                index,
            }));
        }
        let expanded = self.unit.lazy.expanded.get_or_init(|| {
            let statements = blocks().flat_map(|(block, id)| {
                block.statements.iter().zip(0..).map(move |(it, index)| (it.loc, id, index))
            });
            let indirect = statements.filter(|(loc, ..)| loc.start as usize > root.text.len());
            let expand = |(loc, block, index): (Loc, _, _)| {
                let frames = object.sources.frames(loc);
                Expanded { typed: frames[0].span, site: frames[frames.len() - 1].span, block, index }
            };
            indirect.map(expand).collect()
        });
        all.extend(expanded.iter().filter_map(|it| {
            let at = if found == Found::AsTyped { it.typed } else { it.site };
            let emitted = Emitted {
                span: at,
                block_id: it.block,
                block: object.block(it.block),
                index: it.index as usize,
            };
            (at.file == span.file && span.range().contains(&(at.start as usize))).then_some(emitted)
        }));
        all.sort_by_key(|emitted| emitted.span.start);
        all
    }
}

/// How much of an expansion is shown.
const MAX_TEXT: usize = 1 << 20;

/// What the `#define` at the cursor, or else the `.macro` call on its line, turns into.
pub(super) fn expansion(context: &Context, cursor: Cursor) -> Option<Expansion> {
    let (assembly, sources) = (context.assembly, &context.assembly.object.sources);
    let line = context.document.line_range(cursor.offset);
    let on_line = |span: Span| span.file == cursor.file && line.contains(&(span.start as usize));
    let defines = assembly.preprocessed.iter().flat_map(|preprocessed| {
        preprocessed.uses.iter().filter_map(move |found| {
            let (range, span) = (found.expansion.clone()?, sources.spelling(found.loc));
            let text =
                preprocessed.text.get(range.start as usize..range.end as usize).filter(|_| on_line(span))?;
            let name = preprocessed.macros[found.definition as usize].name.to_string();
            Some((span, Expansion { name, text: String::from_utf8_lossy(text).trim().to_owned() }))
        })
    });
    let (pointed, others): (Vec<_>, Vec<_>) = defines.partition(|(span, _)| span.touches(cursor.offset));
    let of_macro = || {
        let expansions = &assembly.index.expansions;
        let first = expansions.iter().find(|it| on_line(sources.frames(it.call)[0].span))?;
        let mut text = Vec::new();
        for round in expansions.iter().filter(|it| it.call == first.call) {
            write_out(expansions, round, &mut text);
        }
        let name = tree::split_statement(&context.document.bytes()[line.clone()]).0;
        let lines: Vec<_> = String::from_utf8_lossy(&text)
            .lines()
            .filter(|it| !it.trim().is_empty())
            .map(|it| it.trim_end().to_owned())
            .collect();
        Some(Expansion { name: String::from_utf8_lossy(name).into_owned(), text: lines.join("\n") })
    };
    let first = |found: Vec<(Span, Expansion)>| found.into_iter().next().map(|(_, expansion)| expansion);
    first(pointed).or_else(of_macro).or_else(|| first(others))
}

/// Appends an expansion's text, with each call within it replaced by its own.
fn write_out(
    all: &[addend_assembler::index::Expansion],
    outer: &addend_assembler::index::Expansion,
    text: &mut Vec<u8>,
) {
    let later = &all[all.partition_point(|it| it.base <= outer.base)..];
    let end = outer.base + outer.text.len() as u32;
    let mut copied = 0;
    // The calls within it come next, until one that stands in earlier text.
    for inner in later.iter().take_while(|it| it.call.start >= outer.base).filter(|it| it.call.start < end) {
        if text.len() > MAX_TEXT {
            return;
        }
        let start = (inner.call.start - outer.base) as usize;
        text.extend_from_slice(outer.text.get(copied..start).unwrap_or_default());
        text.push(b'\n');
        write_out(all, inner, text);
        copied = (inner.call.end.min(end) - outer.base) as usize;
    }
    text.extend_from_slice(&outer.text[copied..]);
}
