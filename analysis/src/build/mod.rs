//! Finds a program and links it for real, for `run`, `build` and the debugger.
//!
//! Unlike the editor's link, this one leaves nothing open: a name that nothing defines is an error.

mod executable;
mod find;
mod runtime;

use std::path::PathBuf;
use std::sync::Arc;

use addend_assembler::Assembly;
use addend_isa::{Format, Os, Target};
use addend_linker_core::Linked;
use addend_linker_core::graph::Object;
use addend_syntax::{Diagnostic, FileId, Severity, SourceFile};

use crate::config::Output;
use crate::model::program::{Origin, Program};
use crate::views::MemoryMap;
use crate::{Language, Snapshot, diagnostics, paths};

/// How many programs a message lists.
const MOST_CHOICES: usize = 20;

/// A linked program. If `diagnostics` has an error, it must not be run or written.
pub struct Built {
    pub name: String,
    /// The folder of its `addend.toml`, or else the one that it was looked for in.
    pub folder: PathBuf,
    pub linked: Linked,
    pub diagnostics: Vec<Diagnostic>,
    /// Each LLVM IR input of a program that is to be emulated, as the object that was linked and as the module.
    pub modules: Vec<(Arc<Object>, Arc<addend_ir::Analysis>)>,
    /// The text that it was built from.
    pub files: Snapshot,
    program: Arc<Program>,
}

impl Built {
    pub fn assemblies(&self) -> impl Iterator<Item = &Assembly> {
        self.program.members.iter().filter_map(|unit| unit.assembly())
    }

    /// The modules that the emulator needs beside the image.
    pub fn ir_modules(&self) -> Vec<addend_ir::Module> {
        self.modules.iter().flat_map(|(_, analysis)| analysis.modules.clone()).collect()
    }

    pub fn target(&self) -> Target {
        self.program.link_options().target
    }

    pub fn memory_map(&self) -> MemoryMap {
        MemoryMap::new(&self.program, &self.linked, usize::MAX)
    }

    /// The symbol that it starts at, past any start-up code of the C library.
    pub(crate) fn entry(&self) -> &str {
        self.program.entry()
    }

    /// What its output file is called.
    pub fn file_name(&self) -> String {
        let target = self.target();
        let extension = match (target.os, self.program.spec.output) {
            (Os::Windows, Output::Shared) => ".dll",
            (Os::Windows, _) => ".exe",
            (_, Output::Shared) => ".so",
            (Os::None, _) => ".elf",
            _ => "",
        };
        format!("{}{extension}", self.name.strip_suffix(extension).unwrap_or(&self.name))
    }

    /// Whether a file went into it.
    pub fn was_read(&self, file: FileId) -> bool {
        self.program.units().any(|unit| unit.reads.files().any(|read| read == file))
    }

    /// The C files that may define a name which the program needs, and which nothing that was linked defines.
    pub fn uncompiled_sources(&self) -> Vec<FileId> {
        let is_undefined = |name: &str| self.linked.lookup(name).is_none_or(|it| it.address.is_none());
        let undefined = self.program.spec.excused.iter().filter(|name| is_undefined(name));
        let mut sources: Vec<FileId> = undefined.flat_map(|name| self.files.c_definers(name)).collect();
        sources.sort_by_key(|file| file.path());
        sources.dedup();
        sources
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("there is no program in {0}: no `addend.toml` lists one, and no file defines `_start` or `main`")]
    NoProgram(PathBuf),
    #[error("there are several programs, so name one: {}", .0.join(", "))]
    Ambiguous(Vec<String>),
    #[error("`{0}` is not a source file, a linked file or the name of a program{hint}", hint = .1.as_ref().map(|it| format!("; did you mean `{it}`?")).unwrap_or_default())]
    Unknown(String, Option<String>),
    #[error("`-T` names {0}, and there is no such file")]
    NoScript(PathBuf),
    #[error("`{0}` is C, which addend does not compile: list its object file instead")]
    NeedsCompiler(String),
    #[error(
        "`{0}` is LLVM IR, and writing a program needs `llc` to compile it, which is not on PATH: install LLVM, or use `addend run`, which needs none"
    )]
    NeedsLlc(String),
    #[error(
        "the built-in C library has no `{0}`, and IR for another processor can use no other library: compile with `--target=aarch64-linux-gnu`"
    )]
    NotBuiltIn(String),
    #[error(
        "the built-in C library has no `{0}`: define it, or add a static C library and its start-up object to the program's sources. For a Linux target, an installed `libc.a` is found by itself"
    )]
    NotInLibrary(String),
    #[error("`{0}` is for Apple's systems, and writing Mach-O files is not supported; `addend run` takes it")]
    MachO(String),
    #[error("`llc` cannot compile `{0}`: {1}")]
    CompilerFailed(String, String),
    #[error("`{0}` looks like assembly for {1}, which addend does not assemble")]
    Foreign(String, &'static str),
    #[error(
        "`{name}` needs the C library for `{symbol}`, and no static one for {system} is installed: install it, or name its folder with `-L`"
    )]
    NeedsLibrary { name: String, symbol: String, system: &'static str },
    #[error("cannot load `{0}`: {1}")]
    Unreadable(String, String),
    /// `addend.toml` or a processor's description has errors, which are these.
    #[error("the configuration has errors")]
    Configuration(Vec<Diagnostic>),
}

/// Which program to build, and how.
#[derive(Clone, Default)]
pub struct BuildRequest {
    /// Where names and relative paths are looked up.
    pub folder: PathBuf,
    /// Nothing, if there is only one program; a program's name; one file, which stands for the program that it
    /// is in; or several files, which are linked together in that order.
    pub what: Vec<String>,
    /// A command line, whose flags in clang's spellings go on top of the program's own.
    pub flags: Vec<String>,
    /// For a program that will only be emulated: makes the emulator's C library, with or without a `_start`.
    pub library: Option<fn(&Target, bool) -> Object>,
    /// Text to use in place of what is on the disk.
    pub documents: Vec<SourceFile>,
    /// Whether [`Built::assemblies`] need their indexes.
    pub index: bool,
    /// For calling one function: a file with no entry point still roots a program.
    pub needs_no_entry: bool,
}

impl BuildRequest {
    /// Builds the one program that is meant.
    pub fn build(&self) -> Result<Built, BuildError> {
        let (snapshot, programs) = self.find()?;
        let folder = paths::normalize(&self.folder);
        // Several `addend.toml` files may each have a program of one name.
        let is_shared = |name: &str| programs.iter().filter(|it| it.spec.name == name).nth(1).is_some();
        let shown = |program: &Arc<Program>| match program.root() {
            Some(root) if program.spec.origin == Origin::Inferred || is_shared(&program.spec.name) => {
                root.path().strip_prefix(&folder).unwrap_or(root.path()).display().to_string()
            }
            _ => program.spec.name.clone(),
        };
        match &programs[..] {
            [program] => link(&snapshot, program, self),
            _ => {
                let rest = programs.len().saturating_sub(MOST_CHOICES);
                let more = (rest > 0).then(|| format!("or {rest} more"));
                Err(BuildError::Ambiguous(
                    programs.iter().take(MOST_CHOICES).map(shown).chain(more).collect(),
                ))
            }
        }
    }

    /// Builds every program that fits.
    pub fn build_all(&self) -> Result<Vec<Built>, BuildError> {
        let (snapshot, programs) = self.find()?;
        programs.iter().map(|program| link(&snapshot, program, self)).collect()
    }
}

fn link(snapshot: &Snapshot, program: &Arc<Program>, request: &BuildRequest) -> Result<Built, BuildError> {
    if let Some(unit) = program.members.iter().find(|unit| unit.recipe.language == Language::C) {
        return Err(BuildError::NeedsCompiler(unit.file().name()));
    }
    if request.library.is_none() && program.link_options().target.format() == Format::MachO {
        return Err(BuildError::MachO(program.spec.name.clone()));
    }
    let mut found = diagnostics::missing_inputs(program);
    let mut folder = paths::normalize(&request.folder);
    if let Origin::Configured { place, .. } = program.spec.origin {
        let configs = snapshot.model().plan.configs.iter().filter(|config| config.file == place.file);
        found.extend(configs.flat_map(|config| config.diagnostics.iter().cloned()));
        folder = paths::folder(place.file).to_owned();
    } else {
        found.extend_from_slice(snapshot.model().plan.command_faults());
    }
    for unit in program.units() {
        // What the editor gives the benefit of the doubt stops a build.
        let harden = |it: &Diagnostic| {
            it.clone().with_severity(if unit.is_incomplete { Severity::Error } else { it.severity })
        };
        found.extend(unit.diagnostics.iter().map(harden));
    }
    found.extend(crate::ir::check_program(program));
    let mut own = crate::ir::linkable(program, request.library.is_some())?;
    found.append(&mut own.diagnostics);
    let modules = std::mem::take(&mut own.modules);
    let inputs = runtime::inputs(program, own, request.library)?;
    let linked = addend_linker_core::link(&inputs, &program.link_options());
    found.extend(crate::offload::check(program, Some(&linked)));
    // Without all its inputs or its script, this is not the link that was meant.
    if !program.units().any(|unit| unit.is_incomplete) && !program.script.iter().any(|it| it.has_errors()) {
        found.extend(linked.diagnostics.iter().map(|it| program.placed(it)));
    }
    found.retain(|it| it.is_error() || !diagnostics::is_silenced(snapshot, it));
    found.retain(|it| !request.needs_no_entry || it.code != addend_linker_core::codes::MISSING_ENTRY);
    diagnostics::tidy(&mut found);
    let name = program.spec.name.clone();
    Ok(Built {
        name,
        folder,
        linked,
        diagnostics: found,
        modules,
        files: snapshot.clone(),
        program: Arc::clone(program),
    })
}
