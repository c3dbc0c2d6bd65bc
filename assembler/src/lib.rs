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
use addend_linker_core::graph::{Object, Symbol};
use addend_syntax::preprocess::Preprocessed;
use addend_syntax::{Diagnostic, Files, SourceFile};
use smol_str::SmolStr;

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
    /// An object has no place for these, but they matter where the file is only a part of one.
    pub outside_aliases: Vec<OutsideAlias>,
    draft: DraftSlot,
}

/// Another name for a symbol that the file does not define, or for a place near one.
#[derive(Clone, Debug)]
pub struct OutsideAlias {
    pub symbol: Symbol,
    pub base: SmolStr,
    pub offset: i64,
}

impl Assembly {
    fn new(object: Object, diagnostics: Vec<Diagnostic>, index: Index) -> Assembly {
        let (preprocessed, was_spliced, outside_aliases, draft) = Default::default();
        Assembly {
            object: Arc::new(object),
            diagnostics,
            index,
            preprocessed,
            was_spliced,
            outside_aliases,
            draft,
        }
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
