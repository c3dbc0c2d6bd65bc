//! The C preprocessor, as clang runs it on assembly and on linker scripts.
//!
//! Assembly is not C, so the rules bend. A `#` line that names no directive is a comment, a lone
//! apostrophe runs to the end of its line, `$` is not part of a name, and a paste that makes no token
//! leaves both halves in place. A space matters to an assembler's macros, so one appears between two
//! tokens exactly where clang prints one.
//!
//! Text that holds no macro is copied in long runs. Each expansion is a region of the [`SourceMap`], so
//! every byte of the result leads back through the macros and includes that made it.

mod builtin;
pub mod codes;
mod compiler_headers;
mod condition;
mod define;
mod directive;
mod expand;
mod include;
mod index;
mod lexer;
mod output;
mod reader;
mod settings;
mod skim;
mod splice;
mod substitute;

pub use directive::first_directive;
pub use index::{Include, MacroDefinition, MacroUse};
pub use settings::{Define, Settings};

use crate::{Diagnostic, Files, SourceMap, Span};

/// How deeply includes, macro arguments and the parentheses of an `#if` may each nest.
pub const MAX_DEPTH: usize = 200;
/// How many `#include` lines one unit may run.
pub const MAX_INCLUDES: usize = 1 << 16;
/// How many bytes all the includes of one unit may add up to.
pub const MAX_INCLUDED_SIZE: usize = 256 << 20;
/// How many bytes one use of a macro may produce, counted at every level of nesting.
pub const MAX_EXPANSION: usize = 4 << 20;
/// How many bytes all the macro uses of one unit may produce.
pub const MAX_TOTAL_EXPANSION: usize = 64 << 20;

#[derive(Clone, Debug, Default)]
pub struct Preprocessed {
    /// The result, without directives or C comments.
    pub text: bytes::Bytes,
    /// Where `text` starts in the source map.
    pub base: u32,
    pub diagnostics: Vec<Diagnostic>,
    /// A header is missing or a limit was reached, and `diagnostics` says so. `text` still serves for
    /// navigation, but the errors that a later phase finds in it are likely to be mere consequences.
    pub incomplete: bool,
    /// Every macro that was defined at any point, in order.
    pub macros: Vec<MacroDefinition>,
    pub uses: Vec<MacroUse>,
    pub includes: Vec<Include>,
    /// The whole lines that conditionals left out each time their file was read.
    pub inactive: Vec<Span>,
}

/// Preprocesses the root file of `map`.
pub fn preprocess(map: &mut SourceMap, settings: &Settings, files: &dyn Files) -> Preprocessed {
    reader::Preprocessor::new(map, settings, files, &reader::Texts::default()).run()
}
