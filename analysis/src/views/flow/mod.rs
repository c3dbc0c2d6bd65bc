//! The control-flow graph of the function at the cursor.

mod assembly;
mod ir;

use super::Line;
use crate::{Cursor, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlFlow {
    pub title: String,
    /// In the order of the text, so the entry is first.
    pub blocks: Vec<FlowBlock>,
    pub branches: Vec<Branch>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowBlock {
    /// Its text is empty for a block that is only fallen into.
    pub label: Line,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    pub from: usize,
    pub to: usize,
    pub kind: BranchKind,
    /// Such as the value of a `switch`.
    pub label: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchKind {
    Always,
    /// The condition holds.
    Taken,
    Otherwise,
}

impl Snapshot {
    pub fn control_flow(&self, cursor: Cursor) -> Option<ControlFlow> {
        match self.model().units_of(cursor.file).find_map(|unit| unit.ir()) {
            Some(analysis) => ir::control_flow(analysis, cursor.offset),
            None => assembly::control_flow(self, cursor),
        }
    }
}
