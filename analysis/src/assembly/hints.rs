//! What is drawn over the text: semantic tokens and inlay hints.

use addend_linker_core::graph::Definition;
use addend_syntax::Span;

use super::names::Source;
use super::statements::{Emitted, Found};
use super::{Context, tree};
use crate::describe::{self, Placed};
use crate::query::walk;
use crate::{Hint, HintSettings, Kind, Role, Token};

pub(super) fn tokens(context: &Context, within: Span) -> Vec<Token> {
    let names = context.names();
    let token = |span, kind, is_definition| Token { span, kind, is_definition };
    let inactive = names
        .inactive
        .iter()
        .filter(|it| it.file == within.file && it.start < within.end && it.end > within.start);
    let mut tokens: Vec<Token> = inactive.map(|span| token(*span, Kind::Inactive, false)).collect();
    let spelled =
        names.within(within).iter().filter(|it| !context.document.bytes()[it.span.range()].contains(&b'\\'));
    tokens.extend(
        spelled.map(|entry| token(entry.span, names.entity(entry).kind, entry.role == Role::Definition)),
    );
    // Only the table knows a register from a symbol.
    if within.range().len() <= tree::MAX_WHOLE {
        let (isa, text) = (context.state(within.start).0.isa(), context.document.bytes());
        walk(tree::around(&context.document, within.range()).root_node(), within, |node| {
            let name = text[node.byte_range()]
                .split(|byte| *byte == b'.')
                .next()
                .filter(|_| node.kind() == "identifier");
            if name.is_some_and(|name| isa.is_register(name)) {
                tokens.push(token(context.span(node.byte_range()), Kind::Register, false));
            }
            true
        });
    }
    // Of those that overlap, the one that starts first wins, and of those the one that was added first.
    tokens.sort_by_key(|token| token.span.start);
    let mut end = 0;
    tokens.retain(|token| {
        let is_clear = token.span.start >= end;
        end = if is_clear { token.span.end } else { end };
        is_clear
    });
    tokens
}

pub(super) fn hints(context: &Context, within: Span, settings: HintSettings) -> Option<Vec<Hint>> {
    let mut hints = Vec::new();
    let line_end = |offset: u32| context.document.line_range(offset).end as u32;
    let placed = Placed::new(context.snapshot, context.unit)?;
    if settings.bytes {
        let emitted = context.emitted(within, Found::BySite);
        for line in emitted.chunk_by(|a, b| line_end(a.span.start) == line_end(b.span.start)) {
            hints.push(Hint { offset: line_end(line[0].span.start), label: bytes(&placed, line) });
        }
    }
    if settings.sizes {
        let names = context.names();
        for entry in names
            .within(within)
            .iter()
            .filter(|it| it.role == Role::Definition && names.entity(it).kind == Kind::Function)
        {
            let Source::Assembler(id) = names.entity(entry).source else { continue };
            let size = context.assembly.index.names[id as usize]
                .symbol
                .and_then(|symbol| function_size(context, symbol));
            hints.extend(
                size.map(|size| Hint { offset: line_end(entry.span.start), label: describe::size(size) }),
            );
        }
    }
    if settings.veneers {
        let veneers =
            placed.veneers().into_iter().filter(|(at, _)| at.file == within.file && within.touches(at.start));
        hints.extend(veneers.map(|(at, label)| Hint { offset: line_end(at.start), label }));
    }
    hints.sort_by_key(|hint| hint.offset);
    hints.dedup();
    Some(hints)
}

/// The address and the first bytes of what one line made.
fn bytes(placed: &Placed, line: &[Emitted]) -> String {
    const SHOWN: usize = 8;
    let size: usize = line.iter().map(|emitted| emitted.range().len()).sum();
    let first = line.iter().take(SHOWN).flat_map(|it| {
        placed.relocated(it.block_id, it.range().start, &it.bytes()[..it.bytes().len().min(2 * SHOWN)])
    });
    let mut words = vec![placed.address(line[0].block_id, line[0].range().start as u64) + ":"];
    words.extend(first.take(SHOWN).map(|byte| format!("{byte:02x}")));
    if words.len() - 1 < size {
        words.push(format!("({})", describe::size(size as u64)));
    }
    words.join(" ")
}

/// From `.size`, or else up to the next function or datum of its section.
fn function_size(context: &Context, id: addend_linker_core::graph::SymbolId) -> Option<u64> {
    let object = &context.assembly.object;
    let symbol = object.symbol(id);
    let Definition::InBlock { block, offset } = symbol.definition else { return None };
    if symbol.size > 0 {
        return Some(symbol.size);
    }
    let names = context.names().entities.iter().zip(&context.assembly.index.names);
    let starts = names.filter(|(entity, _)| entity.kind != Kind::Label).filter_map(|(_, name)| match object
        .symbol(name.symbol?)
        .definition
    {
        Definition::InBlock { block: other, offset: start } if other == block && start > offset => {
            Some(start)
        }
        _ => None,
    });
    Some(starts.min().unwrap_or(object.block(block).content.size()).saturating_sub(offset))
}
