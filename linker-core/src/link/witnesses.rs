//! A short list of edges that stands for all of a block's, so that relinking need not look at the rest.
//!
//! Edges of one type, from one block to local symbols of another, move together. If the nearest and the
//! furthest of each alignment fit, then so does every one between them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use addend_isa::reloc::{Base, Coding, Operand};
use rustc_hash::FxHashMap;

use super::unwind::is_frame_table;
use crate::graph::{Binding, Block, BlockFlags, BlockId, Definition, Edge, Object, SymbolKind};

#[derive(Debug, Default)]
pub(crate) struct Witnesses {
    was_asked: AtomicBool,
    by_block: OnceLock<Vec<Vec<Edge>>>,
}

impl Clone for Witnesses {
    fn clone(&self) -> Witnesses {
        Witnesses::default()
    }
}

impl Witnesses {
    /// By block. Finding them costs more than one check, so an object that is linked once has none.
    pub fn get(&self, object: &Object) -> Option<&[Vec<Edge>]> {
        let find = || object.blocks.iter().map(|block| choose(object, block)).collect();
        self.was_asked.swap(true, Ordering::Relaxed).then(|| &self.by_block.get_or_init(find)[..])
    }
}

fn choose(object: &Object, block: &Block) -> Vec<Edge> {
    if !block.flags.contains(BlockFlags::ALLOC) && block.name.starts_with(".debug") {
        return Vec::new();
    }
    let (mut chosen, mut extremes) = (Vec::new(), FxHashMap::default());
    for edge in &block.edges {
        let Some((home, value, residue)) = measure(object, edge).filter(|_| !is_frame_table(block)) else {
            chosen.push(*edge);
            continue;
        };
        let [least, most] = extremes.entry((edge.kind.0, home, residue)).or_insert([(value, *edge); 2]);
        if value < least.0 {
            *least = (value, *edge);
        } else if value > most.0 {
            *most = (value, *edge);
        }
    }
    chosen.extend(extremes.into_values().flatten().map(|(_, edge)| edge));
    chosen
}

/// For an edge whose fate depends only on where two blocks are: the other block, the edge's value if
/// both were at 0, and what is left of that by the field's alignment.
fn measure(object: &Object, edge: &Edge) -> Option<(BlockId, i64, u64)> {
    let (row, symbol) = (object.target.arch.reloc(edge.kind)?, object.symbol(edge.symbol));
    let Definition::InBlock { block, offset } = symbol.definition else { return None };
    let home = object.block(block);
    let is_rigid = symbol.binding == Binding::Local
        && symbol.kind != SymbolKind::Indirect
        && !home.flags.contains(BlockFlags::MERGE)
        && !is_frame_table(home);
    let has_state =
        row.branch.is_some() || row.formula.thumb && home.modes.iter().any(|(_, mode)| mode.is_some());
    let is_plain =
        row.formula.operand == Operand::Symbol && row.field.coding == Coding::Plain && row.field.group == 0;
    let from = match row.formula.base {
        Base::Zero => 0,
        Base::Place | Base::Page => edge.offset,
        _ => return None,
    };
    let value = (offset as i64).wrapping_add(edge.addend).wrapping_sub(from.into());
    (is_rigid && is_plain && !has_state).then(|| (block, value, value as u64 & (row.field.align() - 1)))
}
