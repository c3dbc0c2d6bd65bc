//! Assembly text to a link-graph object with a source map.

pub mod codes;
pub mod index;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use addend_isa::Options;
use addend_linker_core::graph::Object;
use addend_syntax::{Diagnostic, Files, Loc, SourceFile, SourceMap};

use crate::index::Index;

/// What one file became. After an error the object still has every label, at its likely address.
#[derive(Clone, Debug)]
pub struct Assembly {
    pub object: Arc<Object>,
    pub diagnostics: Vec<Diagnostic>,
    /// Empty unless it comes from [`reassemble`].
    pub index: Index,
}

/// Assembles a file once, as for the command line.
pub fn assemble(source: SourceFile, options: &Options, _files: &dyn Files) -> Assembly {
    let name = source.id.path().display().to_string();
    let object = Object::new(name, options.target.clone(), SourceMap::new(source));
    let error = object.sources.error(codes::UNSUPPORTED, Loc::default(), "assembly is not supported yet");
    Assembly { object: Arc::new(object), diagnostics: vec![error], index: Index::default() }
}

/// Assembles a file for the editor: it fills in [`Assembly::index`], and reuses the work behind `previous`
/// wherever the text is unchanged. The result is the same with any `previous`, or none.
///
/// Gives `None` only if `cancel` is set.
pub fn reassemble(
    source: SourceFile,
    options: &Options,
    files: &dyn Files,
    _previous: Option<&Assembly>,
    _cancel: &AtomicBool,
) -> Option<Assembly> {
    Some(assemble(source, options, files))
}
