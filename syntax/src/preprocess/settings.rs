//! What the command line tells the preprocessor.

use std::path::PathBuf;

use smol_str::SmolStr;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The target's own macros, then `-D` and `-U` in order.
    pub defines: Vec<Define>,
    /// Searched for `#include "file"` only, before `include_dirs`.
    pub quote_dirs: Vec<PathBuf>,
    pub include_dirs: Vec<PathBuf>,
    /// `-include`: read before the first line of the file.
    pub forced_includes: Vec<PathBuf>,
    /// The questions about the target that are answered with 1, such as `("__is_target_os", "linux")`.
    pub facts: Vec<(&'static str, SmolStr)>,
}

/// A macro defined or undefined before the file is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Define {
    /// The name, with its parameter list if it has one.
    pub name: SmolStr,
    /// `None` undefines it.
    pub value: Option<SmolStr>,
}

impl Define {
    pub fn new(name: impl Into<SmolStr>, value: impl Into<SmolStr>) -> Define {
        Define { name: name.into(), value: Some(value.into()) }
    }

    /// Reads the value of `-D`: `NAME`, `NAME=VALUE` or `NAME(A,B)=VALUE`.
    pub fn from_flag(text: &str) -> Define {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        Define::new(name, value)
    }

    pub fn undefine(name: impl Into<SmolStr>) -> Define {
        Define { name: name.into(), value: None }
    }
}
