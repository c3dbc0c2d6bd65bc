//! `compile_commands.json`: the flags of each assembly file, and the object of each C file.
//!
//! The commands are read and never run. An entry that we cannot understand is passed over, but a file that is not
//! a list gets a warning, since every source then lacks its flags.

use std::path::{Path, PathBuf};

use addend_isa::{Options, Target};
use addend_syntax::{Diagnostic, FileId, SourceFile, Span};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::{Language, codes, paths};

pub(crate) const FILE_NAME: &str = "compile_commands.json";

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
    output: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct CompileCommands {
    pub options: FxHashMap<FileId, Options>,
    /// Each compiled source that is not assembly, and its object.
    pub objects: Vec<(FileId, FileId)>,
    pub diagnostics: Vec<Diagnostic>,
}

impl CompileCommands {
    /// Adds the entries of one database. The first entry for a file wins.
    pub fn add(&mut self, database: &SourceFile) {
        let json = &database.text[database.start()..];
        let entries: Vec<serde_json::Value> = serde_json::from_slice(json).unwrap_or_else(|error| {
            let message = format!("this is not a JSON list of commands, so its flags are not used: {error}");
            self.diagnostics.push(Diagnostic::warning(
                codes::INVALID_CONFIGURATION,
                Span::new(database.id, 0..0),
                message,
            ));
            Vec::new()
        });
        for entry in entries.into_iter().filter_map(|entry| Entry::deserialize(entry).ok()) {
            let folder = paths::folder(database.id).join(&entry.directory);
            let file = paths::file_id(folder.join(&entry.file));
            let words = entry.arguments.or_else(|| split(&entry.command?)).unwrap_or_default();
            if Language::of(file.path()) == Some(Language::Assembly) {
                if let Some(options) = options(&words, &folder) {
                    self.options.entry(file).or_insert(options);
                }
            } else if let Some(output) = entry.output.or_else(|| output(&words)) {
                self.objects.push((file, paths::file_id(folder.join(output))));
            }
        }
    }
}

/// In a command for Windows, a backslash is part of a path unless a quote follows it.
fn split(command: &str) -> Option<Vec<String>> {
    match cfg!(windows) {
        true => shlex::split(&command.replace('\\', "/").replace("/\"", "\\\"")),
        false => shlex::split(command),
    }
}

fn output(words: &[String]) -> Option<PathBuf> {
    words.windows(2).find(|pair| pair[0] == "-o").map(|pair| pair[1].clone().into())
}

fn options(words: &[String], folder: &Path) -> Option<Options> {
    // The compiler may follow a wrapper such as ccache.
    let tools = words.iter().take_while(|word| !word.starts_with('-'));
    let mut options =
        tools.take(2).find_map(|tool| target_of(tool)).map(Options::for_target).unwrap_or_default();
    options.apply(words).ok()?;
    options.resolve_paths(folder);
    Some(options)
}

/// The triple that a cross compiler is named after, as in `arm-none-eabi-gcc`.
fn target_of(tool: &str) -> Option<Target> {
    let name = Path::new(tool).file_name()?.to_str()?;
    let end = ["-gcc", "-clang", "-cc", "-g++", "-as"].iter().find_map(|suffix| name.rfind(suffix))?;
    name[..end].parse().ok()
}
