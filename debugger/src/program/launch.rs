//! From what the user names to a [`Program`]: a linked file is read, and anything else is built in memory.

use std::path::PathBuf;

use addend_linker_core::Image;
use addend_syntax::{Disk, Files, SourceFile};

use super::Program;

/// Which program to run.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Where relative paths are looked up, and the program's working folder.
    pub folder: PathBuf,
    /// A linked file, a program's name, one of a program's files, or all of them. With none, the only program.
    pub what: Vec<String>,
    /// In clang's spellings, on top of the program's own.
    pub flags: Vec<String>,
    /// Text to use in place of what is on the disk.
    pub documents: Vec<SourceFile>,
    /// For calling one function, in a file that may have no entry point.
    pub needs_no_entry: bool,
    /// Whether `.req` names and constants are wanted, which takes a little longer.
    pub needs_names: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot run {name}: {reason}")]
    Unreadable { name: String, reason: String },
}

impl Launch {
    pub fn load(&self) -> Result<Program, LaunchError> {
        let name = self.what.join(" ");
        let fail = |reason: String| LaunchError::Unreadable { name: name.clone(), reason };
        let file = Disk.read(&self.folder.join(&name)).map_err(|error| fail(error.to_string()))?;
        let image = Image::read(&file.text).map_err(|error| fail(error.to_string()))?;
        Ok(Program::prebuilt(name, self.folder.clone(), image))
    }
}
