//! `addend.toml`: the programs of a folder, and how its files are assembled.
//!
//! Every value keeps its span, so that a fault is underlined where it was typed.

pub(crate) mod compile_commands;
pub(crate) mod editing;
mod globs;
pub(crate) mod linking;
mod write;

use std::path::Path;
use std::sync::Arc;

use addend_isa::Options;
use addend_linker_core::OutputKind;
use addend_syntax::{Diagnostic, FileId, Files, Span};
use globset::{GlobSet, GlobSetBuilder};
use serde::Deserialize;
use toml::Spanned;

use self::linking::Linking;
use crate::{Document, Language, catalog, codes, offload, paths};

pub const FILE_NAME: &str = "addend.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RawConfig {
    target: Option<Spanned<String>>,
    flags: Vec<Spanned<String>>,
    exclude: Vec<Spanned<String>>,
    silence: Vec<Spanned<String>>,
    program: Vec<RawProgram>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawProgram {
    name: Spanned<String>,
    target: Option<Spanned<String>>,
    sources: Spanned<Vec<Spanned<String>>>,
    #[serde(default)]
    flags: Vec<Spanned<String>>,
    script: Option<Spanned<String>>,
    entry: Option<Spanned<String>>,
    format: Option<Spanned<String>>,
    #[serde(default)]
    output: Output,
    #[serde(default)]
    offload: Vec<Spanned<RawOffload>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawOffload {
    program: String,
    kind: Option<Spanned<String>>,
    arch: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Output {
    #[default]
    Executable,
    Pie,
    Shared,
}

pub(crate) struct Config {
    pub file: FileId,
    /// For the files that are in no program. `None` leaves them to inference.
    pub defaults: Option<Options>,
    pub programs: Vec<ProgramConfig>,
    /// Whether the programs of the folder are inferred, since it lists none.
    pub infers_programs: bool,
    pub silenced: Vec<String>,
    excluded: GlobSet,
    pub diagnostics: Vec<Diagnostic>,
}

pub(crate) struct ProgramConfig {
    pub name: String,
    pub name_span: Span,
    pub options: Options,
    pub linking: Arc<Linking>,
    /// In link order, each with the pattern that named it.
    pub sources: Vec<(FileId, Span)>,
    /// Whether a glob matched nothing or a flag is wrong, so that some input is missing.
    pub lacks_sources: bool,
    pub script: Option<(FileId, Span)>,
    pub entry: Option<(String, Span)>,
    /// The description of its executable format.
    pub format: Option<(FileId, Span)>,
    pub output: Output,
    pub offload: Vec<offload::Request>,
}

impl Config {
    pub fn read(document: &Document, files: &dyn Files) -> Config {
        let start = document.source().start();
        let mut reader = Reader { file: document.id, files, start, diagnostics: Vec::new() };
        let parsed = reader.parse(document.bytes());
        let infers_programs = parsed.as_ref().is_some_and(|raw| raw.program.is_empty());
        let raw = parsed.unwrap_or_default();
        let (options, link_flags) = reader.options(Options::default(), &raw.target, &raw.flags);
        let mut programs: Vec<ProgramConfig> = Vec::new();
        for program in raw.program {
            let program = reader.program(program, &options, &link_flags);
            reader.check_name(&program, &programs);
            programs.push(program);
        }
        programs.iter().for_each(|host| reader.check_offload(host, &programs));
        Config {
            file: document.id,
            defaults: (raw.target.is_some() || !raw.flags.is_empty()).then_some(options),
            programs,
            infers_programs,
            silenced: raw.silence.into_iter().map(|code| reader.code(code)).collect(),
            excluded: reader.glob_set(&raw.exclude),
            diagnostics: reader.diagnostics,
        }
    }

    pub fn folder(&self) -> &'static Path {
        paths::folder(self.file)
    }

    /// Whether `exclude` matches the file or a folder that holds it.
    pub fn excludes(&self, file: FileId) -> bool {
        let relative = file.path().strip_prefix(self.folder());
        relative.is_ok_and(|path| path.ancestors().any(|path| self.excluded.is_match(path)))
    }
}

struct Reader<'a> {
    files: &'a dyn Files,
    file: FileId,
    /// The length of the byte-order mark.
    start: usize,
    diagnostics: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn parse(&mut self, bytes: &[u8]) -> Option<RawConfig> {
        let (range, message) = match str::from_utf8(&bytes[self.start..]) {
            // TOML has no form feed, which the other languages take for a blank.
            Ok(text) => match toml::from_str(&text.replace('\x0c', " ")) {
                Ok(raw) => return Some(raw),
                Err(error) => (error.span().unwrap_or(0..0), error.message().trim_end().to_owned()),
            },
            Err(error) => {
                let at = error.valid_up_to();
                (at..at + 1, "this is not UTF-8: save the file in that encoding".to_owned())
            }
        };
        let mut error = Diagnostic::error(codes::INVALID_CONFIGURATION, self.range(range), message);
        error.blame_lookalike(bytes, &["#"]);
        self.diagnostics.push(error);
        None
    }

    fn range(&self, range: std::ops::Range<usize>) -> Span {
        Span::new(self.file, range.start + self.start..range.end + self.start)
    }

    fn span<T>(&self, value: &Spanned<T>) -> Span {
        self.range(value.span())
    }

    fn error(&mut self, span: Span, message: impl ToString) {
        self.diagnostics.push(Diagnostic::error(codes::INVALID_CONFIGURATION, span, message.to_string()));
    }

    fn program(
        &mut self,
        raw: RawProgram,
        defaults: &Options,
        link_flags: &[(String, Span)],
    ) -> ProgramConfig {
        let (options, own_link_flags) = self.options(defaults.clone(), &raw.target, &raw.flags);
        let name_span = self.span(&raw.name);
        let in_folder = |path: &Path| paths::file_id(paths::folder(self.file).join(path));
        let script = match &raw.script {
            Some(script) => Some((in_folder(script.get_ref().as_ref()), self.span(script))),
            None => options.script.as_deref().map(|script| (in_folder(script), name_span)),
        };
        let format =
            raw.format.as_ref().map(|format| (in_folder(format.get_ref().as_ref()), self.span(format)));
        if raw.sources.get_ref().is_empty() {
            self.error(self.span(&raw.sources), "a program needs at least one source");
        }
        let (mut sources, mut lacks_sources) = (Vec::new(), false);
        let mut seen = rustc_hash::FxHashSet::default();
        for pattern in raw.sources.get_ref() {
            let files = self.sources(pattern);
            lacks_sources |= files.is_empty();
            sources.extend(
                files.into_iter().filter(|file| seen.insert(*file)).map(|file| (file, self.span(pattern))),
            );
        }
        let (words, spans): (Vec<_>, Vec<_>) = link_flags.iter().cloned().chain(own_link_flags).unzip();
        let flags_span =
            spans.last().map_or(name_span, |last| Span { start: spans[0].start.min(last.start), ..*last });
        let listed: Vec<FileId> = sources.iter().map(|(file, _)| *file).collect();
        let linking = self.linking(&words, flags_span, &options, &listed);
        sources
            .extend(linking.inputs.iter().filter(|file| seen.insert(**file)).map(|file| (*file, flags_span)));
        ProgramConfig {
            name: raw.name.into_inner(),
            name_span,
            options,
            sources,
            lacks_sources: lacks_sources || linking.is_faulty,
            script: script.or(linking.script.map(|file| (file, flags_span))),
            entry: raw.entry.map(|entry| (entry.get_ref().clone(), self.span(&entry))).or(linking
                .options
                .entry
                .clone()
                .map(|entry| (entry, flags_span))),
            output: match linking.options.output {
                OutputKind::Executable => raw.output,
                OutputKind::Pie => Output::Pie,
                OutputKind::Shared => Output::Shared,
            },
            format,
            linking: Arc::new(linking),
            offload: raw.offload.into_iter().map(|request| self.offload(request)).collect(),
        }
    }

    fn offload(&mut self, raw: Spanned<RawOffload>) -> offload::Request {
        let (span, RawOffload { program, kind, arch }) = (self.span(&raw), raw.into_inner());
        let kind = kind.and_then(|kind| {
            kind.get_ref().parse().map_err(|error| self.error(self.span(&kind), error)).ok()
        });
        offload::Request { program, span, kind: kind.unwrap_or_default(), arch }
    }

    fn check_offload(&mut self, host: &ProgramConfig, programs: &[ProgramConfig]) {
        for (index, offload::Request { program, span, .. }) in host.offload.iter().enumerate() {
            if *program == host.name {
                self.error(*span, "a program cannot embed itself");
            } else if !programs.iter().any(|other| other.name == *program) {
                self.error(*span, format!("this file has no program `{program}`"));
            } else if host.offload[..index].iter().any(|earlier| earlier.program == *program) {
                self.error(*span, format!("`{program}` is embedded twice"));
            }
        }
    }

    /// A name is also that of the output file.
    fn check_name(&mut self, program: &ProgramConfig, earlier: &[ProgramConfig]) {
        let name = &program.name;
        if Path::new(name).file_name().is_none_or(|file| file != name.as_str()) {
            self.error(program.name_span, "a program's name has to be a plain file name, with no folder");
        } else if let Some(first) = earlier.iter().find(|other| other.name == *name) {
            let message = format!("two programs are named `{name}`");
            let error = Diagnostic::error(codes::INVALID_CONFIGURATION, program.name_span, message);
            self.diagnostics.push(error.with_related(first.name_span, "the first is here"));
        }
    }

    fn sources(&mut self, pattern: &Spanned<String>) -> Vec<FileId> {
        let (span, text) = (self.span(pattern), pattern.get_ref());
        let is_input = |file: &FileId| {
            use Language::{Assembly, Binary, C, Ir};
            matches!(Language::of(file.path()), Some(Assembly | Ir | Binary | C))
        };
        match globs::expand(paths::folder(self.file), text) {
            Err(error) => self.error(span, error.kind()),
            Ok(files) if files.is_empty() => {
                self.diagnostics.push(Diagnostic::error(
                    addend_linker_core::codes::MISSING_INPUT,
                    span,
                    format!("no file matches `{text}`"),
                ));
            }
            Ok(files) if files.iter().any(is_input) => return files.into_iter().filter(is_input).collect(),
            Ok(files) if Language::of(files[0].path()) == Some(Language::Script) => {
                self.error(span, format!("`{text}` is a linker script: name it with `script`"));
            }
            Ok(_) => self.error(span, format!("`{text}` is not assembly, LLVM IR, an object or a library")),
        }
        Vec::new()
    }

    /// `options` with a target and flags applied, and the flags that are the linker's.
    fn options(
        &mut self,
        mut options: Options,
        target: &Option<Spanned<String>>,
        flags: &[Spanned<String>],
    ) -> (Options, Vec<(String, Span)>) {
        if let Some(target) = target
            && let Err(error) = options.apply(["--target", target.get_ref()])
        {
            self.error(self.span(target), error);
        }
        let mut link_flags = Vec::new();
        let mut remaining = flags;
        while let [flag, rest @ ..] = remaining {
            let mut applied = options.apply([flag.get_ref()]);
            remaining = rest;
            if let (Err(addend_isa::OptionError::MissingValue(_)), [value, rest @ ..]) = (&applied, rest)
                && !flag.get_ref().starts_with("-m")
            {
                applied = options.apply([flag.get_ref(), value.get_ref()]);
                remaining = rest;
            }
            match applied {
                Ok(unknown) => unknown.iter().for_each(|text| self.other_flag(text, flag, &mut link_flags)),
                Err(error) => self.error(self.span(flag), error),
            }
        }
        options.resolve_paths(paths::folder(self.file));
        (options, link_flags)
    }

    fn other_flag(&mut self, text: &str, flag: &Spanned<String>, link_flags: &mut Vec<(String, Span)>) {
        const FOR_A_COMPILER: &[&str] =
            &["-O", "-W", "-f", "-std=", "-nostd", "-nostartfiles", "-static", "-pipe"];
        if let Some(passed) = text.strip_prefix("-Wl,") {
            link_flags.extend(passed.split(',').map(|word| (word.to_owned(), self.span(flag))));
        } else if text.starts_with("-l") || ["-shared", "-pie", "-no-pie"].contains(&text) {
            link_flags.push((text.to_owned(), self.span(flag)));
        } else if text.starts_with("-Wa,") || !FOR_A_COMPILER.iter().any(|prefix| text.starts_with(prefix)) {
            let message = format!("`{text}` is not a flag that addend knows, so it has no effect");
            self.diagnostics.push(Diagnostic::warning(codes::IGNORED_FLAG, self.span(flag), message));
        }
    }

    fn code(&mut self, code: Spanned<String>) -> String {
        if catalog::explain(code.get_ref()).is_none() {
            self.error(self.span(&code), catalog::unknown(code.get_ref()));
        }
        code.into_inner()
    }

    fn glob_set(&mut self, patterns: &[Spanned<String>]) -> GlobSet {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            match globs::parse(pattern.get_ref().trim_start_matches("./").trim_end_matches('/')) {
                Ok(glob) => drop(set.add(glob)),
                Err(error) => self.error(self.span(pattern), error.kind()),
            }
        }
        set.build().unwrap_or_default()
    }
}
