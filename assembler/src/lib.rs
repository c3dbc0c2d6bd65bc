//! Assembly text to a link-graph object with a source map.
//!
//! One pass reads the statements and expands the macros, and leaves bytes, fixups and gaps in sections.
//! Layout then sizes the gaps, and each fixup becomes either bytes or an edge of the object.

mod aarch64;
mod aliases;
mod apple;
mod arm;
mod assembler;
pub mod codes;
mod coff;
mod described;
mod directives;
mod dwarf;
mod emit;
mod expression;
mod fixup;
mod incremental;
pub mod index;
mod instruction;
mod labels;
mod layout;
mod leb128;
mod limits;
mod machine;
mod macros;
mod object;
mod passes;
mod pool;
mod prefix;
mod problem;
mod record;
mod relocations;
mod sections;
mod statement;
mod symbols;
mod text;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use addend_isa::Options;
use addend_linker_core::graph::Object;
use addend_syntax::preprocess::Preprocessed;
use addend_syntax::{Diagnostic, Files, SourceFile};

pub use crate::directives::{Directive, Directives};
use crate::incremental::DraftSlot;
use crate::index::Index;
use crate::passes::Purpose;

/// What one file became. After an error the object still has every label, at its likely address.
#[derive(Clone, Debug)]
pub struct Assembly {
    pub object: Arc<Object>,
    pub diagnostics: Vec<Diagnostic>,
    /// Empty unless it comes from [`reassemble`].
    pub index: Index,
    /// What the C preprocessor did, if it ran. Its diagnostics have moved to `diagnostics`.
    pub preprocessed: Option<Arc<Preprocessed>>,
    /// Whether [`reassemble`] read only the statements around an edit.
    pub was_spliced: bool,
    draft: DraftSlot,
}

impl Assembly {
    fn new(object: Object, diagnostics: Vec<Diagnostic>, index: Index) -> Assembly {
        let (preprocessed, was_spliced, draft) = Default::default();
        Assembly { object: Arc::new(object), diagnostics, index, preprocessed, was_spliced, draft }
    }
}

/// Assembles a file once, as for the command line.
pub fn assemble(source: SourceFile, options: &Options, files: &dyn Files) -> Assembly {
    passes::run(source, options, files, Purpose::Object, &AtomicBool::new(false)).expect("nothing cancels it")
}

/// Assembles a file for the editor: it fills in [`Assembly::index`], and reuses the work behind `previous`
/// wherever the text is unchanged. The result is the same with any `previous`, or none. It has no
/// line table under `-g`, since each block's statements say the same.
///
/// Gives `None` only if `cancel` is set.
pub fn reassemble(
    source: SourceFile,
    options: &Options,
    files: &dyn Files,
    previous: Option<&Assembly>,
    cancel: &AtomicBool,
) -> Option<Assembly> {
    passes::run(source, options, files, Purpose::Editor(previous.map(|it| &it.draft)), cancel)
}
