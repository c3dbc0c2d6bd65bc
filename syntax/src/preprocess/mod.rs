//! The C preprocessor, as clang runs it on assembly.

mod settings;

pub use settings::{Define, Settings};
