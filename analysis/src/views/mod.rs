//! What editors and `addend inspect` show beside the text: the status, the listing, the memory map, the flow of
//! control, the link graph and the inside of binary inputs. Each is a plain value, ready to be drawn.

mod configure;
mod disassembly;
mod flow;
mod inline_values;
mod link_graph;
mod listing;
mod memory_map;
mod status;

use addend_syntax::Span;

pub use configure::{Choice, NewConfiguration};
pub use flow::{Branch, BranchKind, ControlFlow, FlowBlock};
pub use link_graph::{GraphFile, Reason};
pub use memory_map::{MapRegion, MapSection, MapSymbol, MemoryMap};
pub use status::{Status, TARGETS};

pub use crate::describe::size;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub text: String,
    /// The source that it stands for.
    pub span: Option<Span>,
}

impl Line {
    fn new(text: impl Into<String>, span: impl Into<Option<Span>>) -> Line {
        Line { text: text.into(), span: span.into() }
    }
}

/// Source text on one short line, with single spaces.
fn excerpt(text: &[u8]) -> String {
    const LONGEST: usize = 200;
    let start = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    let words: Vec<&str> = start.split_whitespace().collect();
    words.join(" ") + if text.len() > LONGEST { "…" } else { "" }
}
