//! From what the user names to a [`Program`]: a linked file is read, and anything else is built in memory.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use addend_analysis::{BuildError, BuildRequest, Built};
use addend_linker_core::codes;
use addend_linker_core::graph::{BlockFlags, BlockId, Object};
use addend_syntax::{Diagnostic, Disk, FileId, Files, LineIndex, SourceFile};

use super::{Names, Place, PlacedBlock, Program, Unit};

/// How many errors the text of a [`LaunchError`] lists.
const MOST_LISTED: usize = 5;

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
    #[error("cannot run `{name}`: {reason}")]
    Unreadable { name: String, reason: String },
    #[error(transparent)]
    NotFound(BuildError),
    #[error("{0}")]
    Errors(Box<Report>),
}

/// What the assembler and the linker had to say about a program.
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    /// The text that they are about.
    pub files: Box<dyn Files + Send>,
    /// What to do about C files that are not compiled, or about a missing entry point.
    pub advice: Option<String>,
}

impl Report {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|it| it.is_error())
    }

    pub fn place(&self, diagnostic: &Diagnostic) -> Place {
        let text = self.files.read(diagnostic.span.file.path()).map(|file| file.text).unwrap_or_default();
        Place::in_text(diagnostic.span.file, &text, &LineIndex::new(&text), diagnostic.span.start)
    }

    /// A diagnostic on one line, as a compiler would print it.
    pub fn line(&self, diagnostic: &Diagnostic) -> String {
        let place = self.place(diagnostic);
        format!("{place}:{}: {}", place.column + 1, diagnostic.message)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.errors().take(MOST_LISTED).map(|it| self.line(it)).collect();
        let rest = self.errors().count() - lines.len();
        lines.extend((rest > 0).then(|| format!("and {rest} more")).into_iter().chain(self.advice.clone()));
        write!(f, "the program has errors:\n{}", lines.join("\n"))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostics.fmt(f)
    }
}

impl Launch {
    /// The program, and its warnings.
    pub fn load(&self) -> Result<(Program, Report), LaunchError> {
        let request = BuildRequest {
            folder: self.folder.clone(),
            what: self.what.clone(),
            flags: self.flags.clone(),
            library: Some(addend_emulator::library::object),
            documents: self.documents.clone(),
            index: self.needs_names,
            needs_no_entry: self.needs_no_entry,
        };
        let from_disk = |diagnostics| Report { diagnostics, files: Box::new(Disk), advice: None };
        let unreadable = |name: &str, reason: &dyn fmt::Display| LaunchError::Unreadable {
            name: name.to_owned(),
            reason: reason.to_string(),
        };
        let not_built = |error| match error {
            BuildError::Configuration(diagnostics) => LaunchError::Errors(Box::new(from_disk(diagnostics))),
            BuildError::Unreadable(_, reason) => unreadable(&self.what[0], &reason),
            error => LaunchError::NotFound(error),
        };
        if let Some(file) = request.linked_file() {
            let image = request.read_linked(&file).map_err(not_built)?;
            return Ok((
                Program::prebuilt(self.what[0].clone(), self.folder.clone(), image),
                from_disk(Vec::new()),
            ));
        }
        let built = request.build().map_err(not_built)?;
        let mut report =
            Report { files: Box::new(built.files.clone()), ..from_disk(built.diagnostics.clone()) };
        if built.has_errors() {
            report.advice = advise(&built.uncompiled_sources());
            return Err(LaunchError::Errors(Box::new(report)));
        }
        if built.diagnostics.iter().any(|it| it.code == codes::MISSING_ENTRY) {
            report.advice = Some("to run one function, give a call such as `f(1, 2)`: `call` in the launch configuration, or `--call`".to_owned());
        }
        let image = built.linked.image().map_err(|error| unreadable(&built.name, &error))?;
        let mut program = Program::prebuilt(built.name.clone(), self.folder.clone(), image);
        program.add_sources(&built);
        Ok((program, report))
    }
}

fn advise(sources: &[FileId]) -> Option<String> {
    let object = |file: &FileId| FileId::new(file.path().with_extension("o")).name();
    let list: Vec<_> = sources.iter().map(|file| format!("{} to {}", file.name(), object(file))).collect();
    (!list.is_empty()).then(|| {
        format!(
            "addend does not compile C: compile {} and list the result in the program's `sources`, or launch the linked ELF file",
            list.join(", ")
        )
    })
}

impl Program {
    fn add_sources(&mut self, built: &Built) {
        self.regions =
            built.linked.regions().iter().map(|it| it.origin..it.origin.saturating_add(it.length)).collect();
        self.modules = built.ir_modules();
        let has_text = |object: &Object| {
            object.sources.root().id.path().is_absolute() && !object.sources.root().text.is_empty()
        };
        for (id, object) in built.linked.objects().filter(|(_, object)| has_text(object)) {
            let assembly = built.assemblies().find(|it| Arc::ptr_eq(&it.object, object));
            let names = assembly.map(|it| Names::new(object, &it.index)).unwrap_or_default();
            for (block, contents) in (0..).map(BlockId).zip(&object.blocks) {
                // Merged strings and thread-local data are not at one address as they were written.
                let kind = contents.flags & (BlockFlags::ALLOC | BlockFlags::TLS | BlockFlags::MERGE);
                let start = built.linked.block_address(id, block).filter(|_| kind == BlockFlags::ALLOC);
                let range = start.map(|start| start..start.saturating_add(contents.content.size()));
                let unit = self.units.len();
                self.blocks.extend(range.filter(|it| !it.is_empty()).map(|range| PlacedBlock {
                    unit,
                    block,
                    range,
                }));
            }
            self.units.push(Unit {
                object: Arc::clone(object),
                names,
                is_assembly: assembly.is_some(),
                labels: Default::default(),
            });
        }
        self.blocks.sort_by_key(|placed| placed.range.start);
    }
}
