//! Cuts an assembly function into basic blocks. Branches are read from the bytes, so they are found through
//! macros and under any spelling.

use std::collections::BTreeMap;

use addend_assembler::Assembly;
use addend_isa::Mode;
use addend_isa::lift::{self, Context, Flow, Processor};
use addend_linker_core::graph::{Binding, BlockFlags, Definition, Object, SymbolKind};
use rustc_hash::FxHashSet;

use super::{Branch, BranchKind, ControlFlow, FlowBlock};
use crate::assembly::{self, Emitted};
use crate::views::Line;
use crate::views::listing::{labels, statement_text};
use crate::{Cursor, Kind, Snapshot};

/// Where control can go after a statement.
#[derive(Clone, Copy)]
struct Exits {
    /// An offset in the same section.
    target: Option<u64>,
    is_computed: bool,
    branches: bool,
    goes_on: bool,
}

const ONWARDS: Exits = Exits { target: None, is_computed: false, branches: false, goes_on: true };

pub(super) fn control_flow(snapshot: &Snapshot, cursor: Cursor) -> Option<ControlFlow> {
    let unit = snapshot.model().units_of(cursor.file).find(|unit| unit.assembly().is_some())?;
    let (source, object) = (unit.assembly()?, unit.object()?);
    let (title, statements) = function_at(snapshot, source, cursor)?;
    let block = statements.first()?.block_id;

    let processor = assembly::processor(source, unit);
    let mut context = None;
    let exits: Vec<Exits> = statements.iter().map(|it| exits(object, it, processor, &mut context)).collect();
    let offset = |index: usize| statements[index].range().start as u64;
    let labels: BTreeMap<u64, Line> =
        labels(source, block, offset(0)..offset(statements.len().checked_sub(1)?) + 1)
            .into_iter()
            .rev()
            .collect();
    let targets: FxHashSet<u64> = exits.iter().filter_map(|exits| exits.target).collect();
    let has_table = exits.iter().any(|exits| exits.is_computed);

    // Each block, by its offset, with the exits of its last statement.
    let mut blocks: Vec<(u64, FlowBlock, Exits)> = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        let (at, before) = (offset(index), blocks.last().map(|(.., exits)| *exits));
        let is_target = targets.contains(&at) || has_table && labels.contains_key(&at);
        let line = Line::new(statement_text(source, statement.loc()), statement.span);
        let is_code = statement.block.mode_at(at).is_some() && !line.text.starts_with('.');
        // Literal pools, tables and padding that control does not run into are not part of the flow.
        if !is_code && !targets.contains(&at) && before.is_some_and(|exits| !exits.goes_on) {
            continue;
        }
        match blocks.last_mut().filter(|(.., exits)| !exits.branches && !is_target) {
            Some((_, block, last)) => {
                block.lines.push(line);
                *last = exits[index];
            }
            None => {
                let label = labels.get(&at).cloned().unwrap_or(Line::new("", None));
                blocks.push((at, FlowBlock { label, lines: vec![line] }, exits[index]));
            }
        }
    }
    let branches = branches(&blocks);
    Some(ControlFlow { title, blocks: blocks.into_iter().map(|(_, block, _)| block).collect(), branches })
}

/// The name and the statements of the function that has the first statement from the cursor's line on. It is
/// found in the object, so a macro that is defined in the middle of it does not end it.
fn function_at<'a>(
    snapshot: &'a Snapshot,
    source: &Assembly,
    cursor: Cursor,
) -> Option<(String, Vec<Emitted<'a>>)> {
    let document = snapshot.document(cursor.file)?;
    let mut statements = assembly::emitted(snapshot, document.whole());
    statements.retain(|it| !it.range().is_empty());
    let line = document.line_range(cursor.offset).start as u32;
    let here = statements
        .iter()
        .find(|it| it.span.start >= line)
        .filter(|it| it.block.flags.contains(BlockFlags::EXECUTE))?;
    let (block, at) = (here.block_id, here.range().start as u64);

    // The outline also knows the plain labels that are called.
    let outline = snapshot.outline(cursor.file);
    let called: FxHashSet<_> =
        outline.iter().filter(|it| it.kind == Kind::Function).map(|it| &it.name).collect();
    let starts = source.object.symbols.iter().filter_map(|symbol| match symbol.definition {
        Definition::InBlock { block: home, offset } if home == block => {
            let is_function = symbol.kind == SymbolKind::Function
                || symbol.binding != Binding::Local
                || called.contains(&symbol.name);
            is_function.then_some((offset, &symbol.name))
        }
        _ => None,
    });
    let starts: BTreeMap<_, _> = starts.collect();
    let (start, name) =
        starts.range(..=at).next_back().map_or((0, &here.block.name), |(start, name)| (*start, *name));
    let end = starts.range(at + 1..).next().map_or(u64::MAX, |(end, _)| *end);
    let name = name.to_string();
    statements.retain(|it| it.block_id == block && (start..end).contains(&(it.range().start as u64)));
    statements.sort_by_key(|it| it.index);
    Some((name, statements))
}

fn branches(blocks: &[(u64, FlowBlock, Exits)]) -> Vec<Branch> {
    let mut branches = Vec::new();
    for (from, (.., exits)) in blocks.iter().enumerate() {
        let is_conditional = exits.branches && exits.goes_on;
        let target =
            exits.target.and_then(|target| blocks.binary_search_by_key(&target, |(at, ..)| *at).ok());
        let next = Some(from + 1).filter(|next| exits.goes_on && *next < blocks.len());
        for (to, kind) in [(target, BranchKind::Taken), (next, BranchKind::Otherwise)] {
            let kind = if is_conditional { kind } else { BranchKind::Always };
            branches.extend(to.map(|to| Branch { from, to, kind, label: String::new() }));
        }
    }
    // A computed jump is the likely way into the labels after it that nothing else leads to.
    let reached: FxHashSet<usize> = branches.iter().map(|branch| branch.to).collect();
    let mut jump = None;
    for (to, (_, block, exits)) in blocks.iter().enumerate() {
        if let Some(from) = jump.filter(|_| !reached.contains(&to) && !block.label.text.is_empty()) {
            branches.push(Branch { from, to, kind: BranchKind::Always, label: "?".to_owned() });
        }
        jump = exits.is_computed.then_some(to).or(jump);
    }
    branches
}

/// `context` carries an IT block from one statement to the next.
fn exits(
    object: &Object,
    statement: &Emitted,
    processor: Processor,
    context: &mut Option<(Mode, Context)>,
) -> Exits {
    let (mut exits, mut at) = (ONWARDS, statement.range().start as u64);
    while let Some(mode) = statement.block.mode_at(at).filter(|_| at < statement.range().end as u64) {
        let own = context.take().filter(|(known, _)| *known == mode).map_or(Context::of(mode), |(_, it)| it);
        // What the emulator cannot run is never a branch.
        let Ok(lifted) = lift::lift(processor, &statement.block.bytes()[at as usize..], at, own) else {
            break;
        };
        let effects = lifted.effects(at);
        let leaves = Exits { branches: true, goes_on: effects.conditional, ..ONWARDS };
        exits = match effects.flow {
            Flow::Next | Flow::Call(_) | Flow::SystemCall => exits,
            Flow::Return | Flow::Stop => leaves,
            Flow::Jump(None) => Exits { is_computed: true, ..leaves },
            Flow::Jump(Some(target)) => Exits { target: branch_target(object, statement, target), ..leaves },
        };
        *context = Some((mode, lifted.next_context));
        at += u64::from(lifted.size);
    }
    exits
}

/// Where the linker fills a branch in, its bytes say nothing.
fn branch_target(object: &Object, statement: &Emitted, encoded: u64) -> Option<u64> {
    let Some(edge) = statement.edges().next() else { return Some(encoded & !1) };
    let bias = object.target.arch.reloc(edge.kind)?.bias;
    match object.symbol(edge.symbol).definition {
        Definition::InBlock { block, offset } if block == statement.block_id => {
            offset.checked_add_signed(edge.addend.checked_add(bias.into())?)
        }
        _ => None,
    }
}
