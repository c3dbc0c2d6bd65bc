//! Source text and the ways of pointing into it. Every other crate builds on this one.

mod diagnostic;
mod file;
mod grammar;
mod line_index;
mod lookalike;
pub mod preprocess;
mod source_map;
mod spelling;

pub use diagnostic::{Code, Diagnostic, Edit, Fix, Severity};
pub use file::{Disk, FileId, Files, MAX_FILE_SIZE, MemoryFiles, SourceFile, Span};
pub use grammar::Grammar;
pub use line_index::{LineIndex, Position};
pub use lookalike::Lookalike;
pub use source_map::{Frame, Loc, Piece, SourceMap, Via};
pub use spelling::nearest_name;
