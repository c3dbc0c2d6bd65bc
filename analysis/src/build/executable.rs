//! Linked files that take a description to write or to read.

use std::path::PathBuf;

use addend_isa::custom::{self, LoadError};
use addend_isa::{Options, Target};
use addend_linker_core::{Image, OutputError, write_executable};
use addend_syntax::{Diagnostic, Disk, SourceFile};

use super::{BuildError, BuildRequest, Built};

impl BuildRequest {
    /// Reads what [`BuildRequest::linked_file`] gave, for the processor that the flags describe if they do.
    pub fn read_linked(&self, file: &SourceFile) -> Result<Image, BuildError> {
        let description = Options::parse(&self.flags).ok().and_then(|(options, _)| options.description);
        let load = |path: PathBuf| Target::load(&self.folder.join(path), &Disk);
        let target = description.map(load).transpose().map_err(|error| match error {
            LoadError::Faulty { diagnostics, .. } => BuildError::Configuration(diagnostics),
            other => BuildError::Unreadable(file.id.name(), other.to_string()),
        })?;
        Image::read_for(&file.text, target.and_then(|target| target.custom()))
            .map_err(|error| BuildError::Unreadable(file.id.name(), error.0))
    }
}

impl Built {
    /// The extension and the bytes of the program in its own executable format, if it has one.
    pub fn executable(&self) -> Result<Option<(String, Vec<u8>)>, Vec<Diagnostic>> {
        let format = match self.program.spec.format {
            Some((file, named_at)) => {
                let lacks = LoadError::Lacks { path: file.path().into(), missing: "format" };
                let format = custom::load(file.path(), &self.files)
                    .and_then(|described| described.format.ok_or(lacks));
                Some(format.map_err(|error| error.into_diagnostics(named_at))?)
            }
            None => self.program.link_options().target.custom().and_then(|custom| custom.format.clone()),
        };
        let Some(format) = format else { return Ok(None) };
        let unwritable = |error: OutputError| {
            vec![Diagnostic::error(custom::codes::EXECUTABLE_FORMAT, format.span, error.0)]
        };
        let bytes = write_executable(&format, &self.linked.image().map_err(unwritable)?)
            .map_err(|diagnostic| vec![*diagnostic])?;
        Ok(Some((format.name.into(), bytes)))
    }
}
