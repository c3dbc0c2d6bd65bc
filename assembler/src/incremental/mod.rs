//! Reassembles an edited file without reading it all again.
//!
//! Most of a large file is runs of plain statements: instructions or data, the named labels among them, what is
//! declared of symbols, and calls of macros that come to no more than those. While a file is read, [`History`]
//! notes each such run and what it added. When an edit stays within one, only that run is read again: what it
//! adds replaces what it added, and all that follows moves along. Layout and fixups then run as usual. Any other
//! edit, and any doubt, leads to a fresh reading.

mod facts;
mod history;
mod shift;
mod splice;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use addend_isa::Options;
use addend_syntax::SourceMap;
use bytes::Bytes;

pub use self::history::{Change, History};
pub use self::shift::Shift;
use crate::assembler::Assembler;
use crate::dwarf::frame::Frames;
use crate::dwarf::line::Lines;
use crate::expression::{Expr, Node};
use crate::index::Index;
use crate::instruction::Deferred;
use crate::labels::NumericLabels;
use crate::problem::Problem;
use crate::sections::Sections;
use crate::symbols::{Sym, Symbols};
use crate::{arm, coff};

/// The statements of a file, as they are written or as the preprocessor leaves them.
#[derive(Clone)]
pub struct Text {
    pub bytes: Bytes,
    /// Where they start in the source map.
    pub base: u32,
    /// Where the text that the assembler itself brings in starts in the source map.
    pub expansions: u32,
}

/// A file that has been read but not laid out.
pub struct Draft {
    options: Options,
    text: Text,
    history: Box<History>,
    made: Made,
    /// How many edits have been spliced into it.
    edits: u32,
}

/// Holds a file's latest draft. Every version of the file shares it, since a draft serves any text.
#[derive(Clone, Default)]
pub struct DraftSlot(Arc<Mutex<Option<Draft>>>);

impl DraftSlot {
    pub fn replace(&self, draft: Option<Draft>) -> Option<Draft> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), draft)
    }
}

impl fmt::Debug for DraftSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DraftSlot")
    }
}

/// Lists once the fields of the assembler that outlast reading.
macro_rules! made {
    ($($field:ident: $type:ty,)*) => {
        struct Made {
            $($field: $type,)*
        }

        impl Assembler<'_> {
            fn copy_made(&self) -> Made {
                Made { $($field: self.$field.clone(),)* }
            }

            fn restore_made(&mut self, made: Made) {
                $(self.$field = made.$field;)*
            }
        }
    };
}

made! {
    sources: SourceMap,
    expanded: u64,
    filled: u64,
    environment: crate::assembler::Environment,
    numeric_labels: NumericLabels,
    sections: Sections,
    symbols: Symbols,
    nodes: Vec<Node>,
    deferred: Vec<Deferred>,
    sizes: Vec<(Sym, Expr, addend_syntax::Loc)>,
    versions: Vec<crate::directives::symbol::Version>,
    assertions: Vec<(Expr, addend_syntax::Severity, addend_syntax::Loc)>,
    source_names: Vec<smol_str::SmolStr>,
    frames: Frames,
    lines: Lines,
    arm: arm::State,
    coff: coff::State,
    problems: Vec<Problem>,
    index: Option<Index>,
}

impl Assembler<'_> {
    /// A copy of the work so far, unless it is of no use for the next edit. `edits` have been spliced into it.
    pub fn draft(&mut self, text: Text, edits: u32) -> Option<Draft> {
        let history = self.history.take()?;
        // A weak reference depends on whether anything at all has used its target.
        let is_of_use =
            self.stop.is_none_or(|stop| stop == crate::assembler::Stop::End) && self.weak_targets.is_empty();
        is_of_use.then(|| Draft {
            options: self.options.clone(),
            text,
            history,
            made: self.copy_made(),
            edits,
        })
    }
}
