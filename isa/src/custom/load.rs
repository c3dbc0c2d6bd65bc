//! From the name of a description to its target.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use addend_syntax::{Diagnostic, Files, Span};

use super::{Described, codes};
use crate::{Options, Target};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read `{}`: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("`{}` has errors, so nothing can be built with it", path.display())]
    Faulty { path: PathBuf, diagnostics: Vec<Diagnostic> },
    #[error("`{}` has no `{missing}`", path.display())]
    Lacks { path: PathBuf, missing: &'static str },
}

impl LoadError {
    /// The description's own errors, or else one at the place that named it.
    pub fn into_diagnostics(self, named_at: Span) -> Vec<Diagnostic> {
        match self {
            LoadError::Faulty { diagnostics, .. } => diagnostics,
            other => vec![Diagnostic::error(codes::BAD_DESCRIPTION, named_at, other.to_string())],
        }
    }
}

/// Reads a description that has no error.
pub fn load(path: &Path, files: &dyn Files) -> Result<Described, LoadError> {
    let unreadable =
        |cause: std::io::Error| LoadError::Unreadable { path: path.into(), cause: cause.to_string() };
    let described = super::read(&files.read(path).map_err(unreadable)?);
    if described.diagnostics.iter().any(Diagnostic::is_error) {
        return Err(LoadError::Faulty { path: path.into(), diagnostics: described.diagnostics });
    }
    Ok(described)
}

impl Target {
    pub fn load(path: &Path, files: &dyn Files) -> Result<Target, LoadError> {
        let processor = load(path, files)?.processor;
        processor.map(Target::described).ok_or(LoadError::Lacks { path: path.into(), missing: "processor" })
    }
}

impl Options {
    /// These options with [`Options::target`] read from [`Options::description`], if there is one.
    pub fn with_description(&self, files: &dyn Files) -> Result<Cow<'_, Options>, LoadError> {
        let Some(path) = &self.description else { return Ok(Cow::Borrowed(self)) };
        Ok(Cow::Owned(Options { target: Target::load(path, files)?, ..self.clone() }))
    }
}
