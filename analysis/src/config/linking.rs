//! The flags of a program that are the linker's. They mean what they do to `addend link`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use addend_isa::Options;
use addend_linker_core::command::{Command, Entry};
use addend_linker_core::script::Script;
use addend_linker_core::{LinkOptions, codes as link};
use addend_syntax::{Diagnostic, FileId, Span};

use super::Reader;
use crate::{codes, paths};

/// A program that starts at `main` gets these without being asked.
const SYSTEM_LIBRARIES: &[&str] = &["c", "m", "gcc", "gcc_eh", "pthread", "dl", "rt"];

/// What the flags ask for.
#[derive(Default)]
pub(crate) struct Linking {
    pub options: LinkOptions,
    /// The archives of which every member is linked.
    pub whole_archives: Vec<FileId>,
    /// The files that it names, which come after `sources`.
    pub inputs: Vec<FileId>,
    pub script: Option<FileId>,
    /// Whether a flag is wrong, so that the link is not the one meant.
    pub is_faulty: bool,
}

/// Two readings of the same flags may have read different files, so each equals only itself.
impl PartialEq for Linking {
    fn eq(&self, other: &Linking) -> bool {
        std::ptr::eq(self, other)
    }
}

/// The names that `-lNAME` can stand for, in the order that they are tried. Programs are static where they can be.
pub(crate) fn library_names(name: &str) -> Vec<String> {
    match name.strip_prefix(':') {
        Some(exact) => vec![exact.to_owned()],
        None => vec![format!("lib{name}.a"), format!("lib{name}.so"), format!("{name}.lib")],
    }
}

impl Reader<'_> {
    /// `sources` are the program's, and `span` is where faults are shown.
    pub(super) fn linking(
        &mut self,
        flags: &[String],
        span: Span,
        options: &Options,
        sources: &[FileId],
    ) -> Linking {
        let faults = self.diagnostics.len();
        // The sources come after the flags, so this shows the state that they are in.
        let arguments = [flags, &["-l:".to_owned()]].concat();
        let mut command = Command::parse(arguments).unwrap_or_else(|error| {
            self.error(span, error);
            Command::default()
        });
        let mut linking = Linking { options: std::mem::take(&mut command.options), ..Linking::default() };
        match command.entries.pop() {
            Some((_, state)) if state.whole_archive => linking.whole_archives.extend(sources),
            Some(_) => {}
            None if self.diagnostics.len() == faults => {
                self.error(span, "the last of the linker's flags needs a value")
            }
            None => {}
        }
        if command.output.is_some() || command.map.is_some() || command.format.is_some() {
            let message =
                "the linker's output flags have no effect here: `addend build` takes `-o` and `--emit`";
            self.diagnostics.push(Diagnostic::warning(codes::IGNORED_FLAG, span, message));
        }
        let folder = paths::folder(self.file);
        let own = command.library_dirs.iter().map(|it| folder.join(it));
        let folders: Vec<PathBuf> = options.library_dirs.iter().cloned().chain(own).collect();
        for (entry, state) in command.entries {
            let known = linking.inputs.len();
            if let Err(message) = self.add_entry(&mut linking, entry, folder, &folders) {
                self.diagnostics.push(Diagnostic::error(link::MISSING_INPUT, span, message));
            }
            linking.whole_archives.extend(linking.inputs[known..].iter().filter(|_| state.whole_archive));
        }
        for fault in linking.options.scripts.iter().flat_map(|script| &script.diagnostics) {
            self.diagnostics.push(shown_at(span, fault));
        }
        Linking { is_faulty: self.diagnostics[faults..].iter().any(Diagnostic::is_error), ..linking }
    }

    fn add_entry(
        &self,
        linking: &mut Linking,
        entry: Entry,
        folder: &Path,
        folders: &[PathBuf],
    ) -> Result<(), String> {
        let read = |name: &str| {
            self.files.read(&folder.join(name)).map_err(|error| format!("cannot read `{name}`: {error}"))
        };
        let options = &mut linking.options;
        match entry {
            Entry::File(name) => linking.inputs.push(read(&name)?.id),
            Entry::Script(name) => linking.script = Some(read(&name)?.id),
            Entry::Library(name) => {
                let names = library_names(&name);
                let mut paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
                match paths.find_map(|path| self.files.read(&path).ok()) {
                    Some(file) => linking.inputs.push(file.id),
                    None if SYSTEM_LIBRARIES.contains(&name.as_str()) => {}
                    None => return Err(format!("`-l{name}` is in no folder that `-L` names")),
                }
            }
            Entry::Versions(name) => {
                options.scripts.push(Arc::new(Script::parse_versions(read(&name)?, self.files)))
            }
            Entry::DynamicList(name) => {
                let list = Script::parse_versions(read(&name)?, self.files);
                if let Some(fault) = list.diagnostics.iter().find(|it| it.is_error()) {
                    return Err(format!("cannot read `{name}`: {}", fault.message));
                }
                options.dynamic.add_list(&list);
            }
            Entry::Symbols(_) => return Err("`--just-symbols` is supported only by `addend link`".to_owned()),
            Entry::Definition(file) => {
                options.scripts.push(Arc::new(Script::parse(file, &Options::default(), self.files)));
            }
        }
        Ok(())
    }
}

/// A fault in text that a flag made has no file of its own, so it moves to `span`.
pub(crate) fn shown_at(span: Span, fault: &Diagnostic) -> Diagnostic {
    if fault.span.file.path().is_absolute() {
        return fault.clone();
    }
    let message = format!("{}: {}", fault.span.file.path().display(), fault.message);
    Diagnostic::error(fault.code, span, message).with_severity(fault.severity)
}
