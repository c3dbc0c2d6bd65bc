//! Finds and reads the files that the command line names, and those that its scripts add.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addend_isa::{Options, Target};
use addend_linker_core::command::{Command, Entry, State, output_format};
use addend_linker_core::script::Script;
use addend_linker_core::{Input, ReadError, codes};
use addend_syntax::{Diagnostic, Disk, FileId, Files, SourceFile, Span};
use rayon::prelude::*;

const MAX_SCRIPTS: usize = 1000;

#[derive(Default)]
pub struct Loaded {
    pub inputs: Vec<Input>,
    pub diagnostics: Vec<Diagnostic>,
    pub paths: Vec<PathBuf>,
    pub texts: Texts,
}

/// The scripts that the command line makes, and the disk.
#[derive(Default)]
pub struct Texts(Vec<SourceFile>);

impl Files for Texts {
    fn read(&self, path: &Path) -> io::Result<SourceFile> {
        self.0
            .iter()
            .find(|file| file.id.path() == path)
            .map_or_else(|| Disk.read(path), |file| Ok(file.clone()))
    }
}

impl Loaded {
    pub fn includes(&self, output: &Path) -> bool {
        let named_alike = self.paths.iter().filter(|path| path.file_name() == output.file_name());
        named_alike
            .filter_map(|path| path.canonicalize().ok())
            .any(|path| output.canonicalize().is_ok_and(|output| output == path))
    }
}

struct Loader<'a> {
    command: &'a mut Command,
    loaded: Loaded,
    /// Its `library_dirs` are where libraries and scripts are looked for.
    search: Options,
    binaries: Vec<(SourceFile, State)>,
}

pub fn load(command: &mut Command) -> Loaded {
    let entries = std::mem::take(&mut command.entries);
    let mut loader =
        Loader { command, loaded: Loaded::default(), search: Options::default(), binaries: Vec::new() };
    loader.search.library_dirs =
        loader.command.library_dirs.iter().map(|folder| loader.rooted(folder)).collect();
    for (entry, state) in &entries {
        if let Err(error) = loader.entry(entry, *state) {
            loader.loaded.diagnostics.push(error);
        }
    }
    loader.add_named_files();
    loader.finish()
}

fn whole(path: impl AsRef<Path>) -> Span {
    Span::new(FileId::new(path), 0..0)
}

fn unusable(file: FileId, reason: &str) -> Diagnostic {
    Diagnostic::error(
        codes::BAD_INPUT,
        Span::new(file, 0..0),
        format!("cannot link {}: {reason}", file.path().display()),
    )
}

impl Loader<'_> {
    /// A leading `=` or `$SYSROOT` stands for the system root.
    fn rooted(&self, path: &str) -> PathBuf {
        let Some(rest) = path.strip_prefix('=').or(path.strip_prefix("$SYSROOT")) else { return path.into() };
        self.command.sysroot.as_deref().unwrap_or(Path::new("/")).join(rest.trim_start_matches('/'))
    }

    fn in_library_dirs(&self, names: &[String]) -> Option<PathBuf> {
        self.search
            .library_dirs
            .iter()
            .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
            .find(|path| path.is_file())
    }

    fn open(&mut self, path: &Path, span: Span) -> Result<SourceFile, Diagnostic> {
        self.loaded.paths.push(path.to_owned());
        crate::cli::mapped::read(path, u64::MAX).map_err(|error| {
            Diagnostic::error(codes::MISSING_INPUT, span, format!("cannot read {}: {error}", path.display()))
        })
    }

    fn open_script(&mut self, name: &str) -> Result<SourceFile, Diagnostic> {
        let path = Some(self.rooted(name))
            .filter(|path| path.exists())
            .or_else(|| self.in_library_dirs(&[name.to_owned()]));
        self.open(&path.unwrap_or_else(|| name.into()), whole(name))
    }

    fn entry(&mut self, entry: &Entry, state: State) -> Result<(), Diagnostic> {
        let script = match entry {
            Entry::File(path) => return self.file(&self.rooted(path), state, whole(path)),
            Entry::Library(name) => return self.library(name, state, whole(format!("-l{name}"))),
            Entry::Script(name) => Script::parse(self.open_script(name)?, &self.search, &Disk),
            Entry::Versions(name) => Script::parse_versions(self.open_script(name)?, &Disk),
            Entry::DynamicList(name) => {
                let list = Script::parse_versions(self.open_script(name)?, &Disk);
                self.command.options.dynamic.add_list(&list);
                self.loaded.diagnostics.extend(list.diagnostics);
                return Ok(());
            }
            // With a folder, `-R` means `-rpath`.
            Entry::Symbols(path) if Path::new(path).is_dir() => {
                self.command.options.dynamic.run_paths.push(path.clone());
                return Ok(());
            }
            Entry::Symbols(path) => {
                let file = self.open(path.as_ref(), whole(path))?;
                self.loaded
                    .inputs
                    .push(Input::symbols_of(&file).map_err(|error| unusable(file.id, &error.0))?);
                return Ok(());
            }
            Entry::Definition(file) => {
                self.loaded.texts.0.push(file.clone());
                Script::parse(file.clone(), &Options::default(), &Disk)
            }
        };
        self.script(script, state);
        Ok(())
    }

    fn library(&mut self, name: &str, state: State, span: Span) -> Result<(), Diagnostic> {
        let kinds = [
            format!("lib{name}.so"),
            format!("lib{name}.dll.a"),
            format!("lib{name}.a"),
            format!("{name}.lib"),
        ];
        let names = name
            .strip_prefix(':')
            .map_or(kinds[if state.only_static { 2 } else { 0 }..].to_vec(), |exact| vec![exact.to_owned()]);
        let missing = || {
            Diagnostic::error(
                codes::MISSING_INPUT,
                span,
                format!("cannot find `-l{name}` in any folder given by -L"),
            )
        };
        self.file(&self.in_library_dirs(&names).ok_or_else(missing)?, state, span)
    }

    fn file(&mut self, path: &Path, state: State, span: Span) -> Result<(), Diagnostic> {
        let file = self.open(path, span)?;
        let bad = |reason| {
            Diagnostic::error(codes::BAD_INPUT, span, format!("cannot link {}: {reason}", path.display()))
        };
        let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        let is_text = !file.text.iter().take(512).any(|byte| matches!(byte, 0..9 | 0x7f));
        if state.is_raw || Input::is_binary(&file.text) || !is_text {
            self.binaries.push((file, state));
        } else if ["s", "S", "ll", "c"].contains(&extension) && !path.to_string_lossy().ends_with(".lds.S") {
            return Err(bad("it is source text; `addend build` assembles and links in one step"));
        } else if file.text.is_empty() && ["o", "obj"].contains(&extension) {
            return Err(bad("it is empty"));
        } else if self.command.options.scripts.len() >= MAX_SCRIPTS {
            return Err(bad("too many scripts name other scripts; does this one name itself?"));
        } else {
            self.script(Script::parse(file, &self.search, &Disk), state);
        }
        Ok(())
    }

    fn script(&mut self, script: Script, state: State) {
        let script = Arc::new(script);
        self.command.options.scripts.push(script.clone());
        self.loaded.diagnostics.extend(script.diagnostics.iter().cloned());
        self.loaded.paths.extend(script.includes.iter().map(|(_, file)| file.path().to_owned()));
        let folders: Vec<PathBuf> =
            script.search_dirs.iter().map(|folder| self.rooted(&folder.to_string_lossy())).collect();
        self.search.library_dirs.extend(folders);
        self.command.output =
            self.command.output.take().or(script.output.as_ref().map(|path| path.text.as_str().into()));
        if let Some(name) = &script.output_format {
            match output_format(&name.text) {
                Some(format) => {
                    self.command.format =
                        self.command.format.or(Some(format).filter(|format| *format != Default::default()))
                }
                None => self.loaded.diagnostics.push(Diagnostic::error(
                    codes::UNSUPPORTED_LINK,
                    name.span,
                    format!("the format `{}` is not supported", name.text),
                )),
            }
        }
        for input in script.inputs.iter().filter(|_| !script.has_errors()) {
            let (name, known) = (input.name.text.as_str(), self.binaries.len());
            let state = State { as_needed: state.as_needed || input.as_needed, ..state };
            let added = match name.strip_prefix("-l") {
                Some(library) => self.library(library, state, input.name.span),
                None => self.file(&self.named_by_script(script.file.path(), name), state, input.name.span),
            };
            self.loaded.diagnostics.extend(added.err());
            if input.first {
                let count = self.binaries.len() - known;
                self.binaries.rotate_right(count);
            }
        }
    }

    fn named_by_script(&self, script: &Path, name: &str) -> PathBuf {
        let is_under = |root: &&PathBuf| {
            script
                .canonicalize()
                .is_ok_and(|script| root.canonicalize().is_ok_and(|root| script.starts_with(root)))
        };
        if let (Some(root), Some(rest)) =
            (self.command.sysroot.as_ref().filter(is_under), name.strip_prefix('/'))
        {
            return root.join(rest);
        }
        let nearby =
            [script.with_file_name("").join(name), self.rooted(name)].into_iter().find(|path| path.is_file());
        nearby.or_else(|| self.in_library_dirs(&[name.to_owned()])).unwrap_or_else(|| name.into())
    }

    fn add_named_files(&mut self) {
        let scripts = self.command.options.scripts.clone();
        for name in scripts.iter().flat_map(|script| script.named_files()) {
            let is_known =
                self.loaded.paths.iter().any(|path| path.file_name() == Path::new(name).file_name());
            let path = Some(PathBuf::from(name))
                .filter(|path| path.is_file())
                .or_else(|| self.in_library_dirs(&[name.to_owned()]));
            if let Some(path) = path.filter(|_| !is_known) {
                let added = self.file(&path, State::default(), whole(name));
                self.loaded.diagnostics.extend(added.err());
            }
        }
    }

    fn finish(mut self) -> Loaded {
        let custom = self.command.target.as_ref().and_then(Target::custom);
        let parse =
            |(file, state): &(SourceFile, State)| (!state.is_raw).then(|| Input::read_for(file, custom));
        let parse_all = || {
            self.binaries
                .par_iter()
                .with_max_len(1)
                .map(parse)
                .collect::<Vec<Option<Result<Input, ReadError>>>>()
        };
        let (parsed, ()) = rayon::join(parse_all, || addend_linker_core::warm_up(&self.command.options));
        let first = parsed.iter().flatten().flatten().find_map(Input::target);
        let target: Target = self.command.target.take().or(first).unwrap_or_default();
        for ((file, state), input) in self.binaries.iter().zip(parsed) {
            let reason = match input.unwrap_or_else(|| Ok(Input::raw(file, &target))) {
                Ok(input) if state.only_static && input.is_shared_library() => {
                    "it is a shared library, and the link is static".to_owned()
                }
                Ok(mut input) => {
                    (input.whole_archive, input.as_needed) = (state.whole_archive, state.as_needed);
                    self.loaded.inputs.push(input);
                    continue;
                }
                Err(error) => error.0,
            };
            self.loaded.diagnostics.push(unusable(file.id, &reason));
        }
        self.command.options.target = target;
        self.loaded
    }
}
