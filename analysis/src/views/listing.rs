//! Each statement of an assembly file, with its address and the bytes that the link gives it.

use std::ops::Range;

use addend_assembler::Assembly;
use addend_linker_core::graph::{Block, BlockId, Object};
use addend_linker_core::inspect::{quoted, units};
use addend_syntax::{Loc, Span};

use super::{Line, excerpt};
use crate::describe::Placed;
use crate::{Cursor, Snapshot, assembly};

/// A listing is sent again at each edit, so a larger file gets only the part around the cursor.
const MAX_STATEMENTS: usize = 4000;
const BYTES_SHOWN: usize = 4;

impl Snapshot {
    pub fn assembly_listing(&self, cursor: Cursor) -> Option<Vec<Line>> {
        let unit = self.model().units_of(cursor.file).find(|unit| unit.assembly().is_some())?;
        let (assembly, placed) = (unit.assembly()?, Placed::new(self, unit)?);
        let blocks = || (0..).map(BlockId).zip(&assembly.object.blocks);
        let total: usize = blocks().map(|(_, block)| block.statements.len()).sum();
        let first = if total <= MAX_STATEMENTS {
            0
        } else {
            self.first_listed(cursor, &assembly.object).min(total - MAX_STATEMENTS)
        };
        let left_out =
            |count: usize| (count > 0).then(|| Line::new(format!("… {count} more statements"), None));

        let (mut lines, mut before) = (Vec::from_iter(left_out(first)), 0);
        for (id, block) in blocks() {
            let within = |index: usize| index.saturating_sub(before).min(block.statements.len());
            let shown = within(first)..within(first + MAX_STATEMENTS);
            before += block.statements.len();
            if !shown.is_empty() {
                lines.extend((!lines.is_empty()).then(|| Line::new("", None)));
                lines.push(Line::new(
                    format!("section {}", quoted(&block.name)),
                    assembly.object.sources.site(block.loc),
                ));
                list(&mut lines, assembly, &placed, id, shown);
            }
        }
        lines.extend(left_out(total.saturating_sub(first + MAX_STATEMENTS)));
        Some(lines)
    }

    /// It moves in steps, so that the listing stands still while the cursor does not go far.
    fn first_listed(&self, cursor: Cursor, object: &Object) -> usize {
        let rest = Span { file: cursor.file, start: cursor.offset, end: u32::MAX };
        let nearest = assembly::emitted(self, rest).into_iter().next().map_or(usize::MAX, |emitted| {
            let earlier = object.blocks[..emitted.block_id.0 as usize].iter();
            earlier.map(|block| block.statements.len()).sum::<usize>() + emitted.index
        });
        let step = MAX_STATEMENTS / 4;
        (nearest / step * step).saturating_sub(step)
    }
}

fn list(lines: &mut Vec<Line>, assembly: &Assembly, placed: &Placed, id: BlockId, shown: Range<usize>) {
    let (object, block) = (&assembly.object, assembly.object.block(id));
    let all = offset_of(block, shown.start)..offset_of(block, shown.end);
    let bytes = placed.relocated(id, all.start, block.bytes().get(all.clone()).unwrap_or_default());
    let mut labels = labels(assembly, id, all.start as u64..all.end as u64).into_iter().peekable();
    for index in shown {
        let (statement, end) = (block.statements[index], offset_of(block, index + 1));
        let offset = u64::from(statement.offset);
        if offset == end as u64 {
            continue;
        }
        while let Some((_, label)) = labels.next_if(|(at, _)| *at <= offset) {
            lines.push(Line { text: label.text + ":", ..label });
        }
        let own = bytes.get(offset as usize - all.start..end - all.start).unwrap_or_default();
        let more = if own.len() > BYTES_SHOWN { " …" } else { "" };
        let code = units(&own[..own.len().min(BYTES_SHOWN)], block.mode_at(offset)) + more;
        let (address, text) =
            (placed.linked_address(id, offset).unwrap_or(offset), statement_text(assembly, statement.loc));
        lines
            .push(Line::new(format!("{address:08x}  {code:13}  {text}"), object.sources.site(statement.loc)));
    }
}

fn offset_of(block: &Block, statement: usize) -> usize {
    block.statements.get(statement).map_or(block.content.size(), |statement| statement.offset.into()) as usize
}

/// The labels within a range of a block, by ascending offset.
pub(super) fn labels(assembly: &Assembly, block: BlockId, range: Range<u64>) -> Vec<(u64, Line)> {
    let labels = assembly.index.names.iter().filter_map(|name| {
        let (_, offset) = name.place.filter(|(home, offset)| *home == block && range.contains(offset))?;
        Some((offset, assembly.object.sources.site(name.definition?), &name.text))
    });
    let mut labels: Vec<_> = labels.collect();
    labels.sort();
    labels.into_iter().map(|(offset, span, name)| (offset, Line::new(quoted(name), span))).collect()
}

/// A statement as the assembler met it, with a macro's arguments filled in.
pub(super) fn statement_text(assembly: &Assembly, loc: Loc) -> String {
    let (expansions, sources) = (&assembly.index.expansions, &assembly.object.sources);
    let expansion = expansions[..expansions.partition_point(|it| it.base <= loc.start)].last();
    let expanded =
        expansion.and_then(|it| it.text.get((loc.start - it.base) as usize..(loc.end - it.base) as usize));
    let typed = || sources.text(sources.spelling(loc));
    excerpt(expanded.or_else(typed).unwrap_or_default())
}
