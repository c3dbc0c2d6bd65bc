//! A module as an input of a link: to be checked, to be emulated, or compiled by `llc`.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use addend_ir::{Analysis, Member, Module, Purpose};
use addend_isa::{Options, Os, Target};
use addend_linker_core::Input;
use addend_linker_core::graph::{Binding, BlockKind, Object, SymbolKind};
use addend_syntax::{Diagnostic, Severity, SourceFile};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::BuildError;
use crate::config::Output;
use crate::model::program::Program;
use crate::model::unit::{Unit, is_export};

/// The names that `llc` is looked for under, the version that addend reads first.
const COMPILERS: [&str; 5] = ["llc-22", "llc", "llc-23", "llc-21", "llc-20"];

/// The target of a module's object. One for another processor runs on the Arm with pointers of its size.
pub(super) fn target(module: &Module, options: &Options) -> Target {
    match (module.target(), module.triple()) {
        (Some(own), _) => own,
        (None, None) if options.explicit_target || module.layout.pointer_bits(0) == 64 => {
            options.target.clone()
        }
        _ if module.layout.pointer_bits(0) == 32 => "armv7a-linux-gnueabihf".parse().unwrap_or_default(),
        // Its symbols, and those of its C library, have Apple's `_`.
        _ if module.system() == Some(Os::Apple) => "arm64-apple-macos".parse().unwrap_or_default(),
        _ => Target::default(),
    }
}

/// A file that has several modules is a test, and no input.
fn only_module(analysis: &Analysis) -> Option<&Module> {
    analysis.modules.first().filter(|module| module.part.is_none())
}

pub(crate) fn object(analysis: &Analysis, options: &Options) -> Option<Arc<Object>> {
    let module = only_module(analysis)?;
    Some(Arc::new(module.object(&target(module, options), Purpose::Check).0))
}

pub(crate) fn check_program(program: &Program) -> Vec<Diagnostic> {
    if program.members.len() < 2 || program.members.iter().all(|unit| unit.ir().is_none()) {
        return Vec::new();
    }
    let member =
        |unit| Some(Member { object: Unit::object(unit)?, module: unit.ir().and_then(|it| only_module(it)) });
    addend_ir::check_program(&program.members.iter().filter_map(|unit| member(unit)).collect::<Vec<_>>())
}

/// A program's inputs, with real objects in place of those that only stand for its modules.
#[derive(Default)]
pub(crate) struct Linkable {
    pub inputs: Vec<Input>,
    /// Each module that the emulator is to run, with its object.
    pub modules: Vec<(Arc<Object>, Arc<Analysis>)>,
    pub diagnostics: Vec<Diagnostic>,
    /// What the real objects need from outside the program. `None` if the program has no module.
    pub needs: Option<Vec<SmolStr>>,
    /// Whether a module is for another processor, whose C library is not Arm's.
    pub is_foreign: bool,
}

pub(crate) fn linkable(program: &Program, is_emulated: bool) -> Result<Linkable, BuildError> {
    let mut linkable = Linkable::default();
    let (mut real, is_position_independent) =
        (FxHashMap::default(), program.spec.output != Output::Executable);
    for (index, unit) in program.members.iter().enumerate().filter(|(_, unit)| !unit.has_errors()) {
        let Some((analysis, module)) = unit.ir().and_then(|it| Some((it, only_module(it)?))) else {
            continue;
        };
        linkable.is_foreign |= module.foreign_triple().is_some();
        let input = if is_emulated {
            let (object, lacking) = module.object(&target(module, &unit.recipe.options), Purpose::Run);
            let object = Arc::new(object);
            linkable.diagnostics.extend(lacking.into_iter().map(|it| it.with_severity(Severity::Error)));
            linkable.modules.push((Arc::clone(&object), Arc::clone(analysis)));
            Input::object(object)
        } else {
            compile(unit, module, is_position_independent)?
        };
        real.insert(index, input);
    }
    let has_modules = !real.is_empty();
    linkable.inputs = program.inputs_with(|index| real.remove(&index));
    linkable.needs = has_modules.then(|| needs(&linkable.inputs));
    Ok(linkable)
}

/// The names that objects use and do not define. Constructors, thread-local variables and ifuncs need a C
/// library's start-up code, for which `exit` stands.
fn needs(inputs: &[Input]) -> Vec<SmolStr> {
    let objects = || inputs.iter().filter_map(Input::as_object);
    let symbols = || objects().flat_map(|object| &object.symbols);
    let defined: FxHashSet<_> =
        symbols().filter(|symbol| is_export(symbol)).map(|symbol| &symbol.name).collect();
    let missing =
        symbols().filter(|symbol| symbol.binding == Binding::Global && !defined.contains(&symbol.name));
    let has_arrays = objects()
        .flat_map(|object| &object.blocks)
        .any(|block| matches!(block.kind, BlockKind::InitArray | BlockKind::FiniArray));
    let needs_start = has_arrays
        || symbols().any(|symbol| matches!(symbol.kind, SymbolKind::ThreadLocal | SymbolKind::Indirect));
    let is_linux = objects().all(|object| object.target.os == Os::Linux);
    missing
        .map(|symbol| symbol.name.clone())
        .chain((needs_start && is_linux).then(|| "exit".into()))
        .collect()
}

/// `llc` reads a triple by position, so without a vendor it would take `gnueabihf` for the system.
fn with_vendor(target: &Target) -> String {
    let triple = target.to_string();
    match triple.split_once('-') {
        Some((arch, rest))
            if ["linux", "none", "windows"].iter().any(|system| rest.starts_with(system))
                && rest.matches('-').count() < 2 =>
        {
            format!("{arch}-unknown-{rest}")
        }
        _ => triple,
    }
}

/// Has `llc` turn a module into machine code.
fn compile(unit: &Unit, module: &Module, is_position_independent: bool) -> Result<Input, BuildError> {
    let name = unit.file().name();
    let failed = |reason: String| BuildError::CompilerFailed(name.clone(), reason);
    if let Some(triple) = module.foreign_triple() {
        return Err(failed(format!("it is for `{triple}`, and addend links only for Arm")));
    }
    let mut arguments = vec!["-filetype=obj".to_owned(), "-o=-".to_owned()];
    let triple = module.triple().is_none().then(|| with_vendor(&target(module, &unit.recipe.options)));
    arguments.extend(triple.map(|triple| format!("-mtriple={triple}")));
    arguments.extend(is_position_independent.then(|| "-relocation-model=pic".to_owned()));
    let start = |program| {
        Command::new(program)
            .args(&arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .ok()
    };
    let mut child =
        COMPILERS.into_iter().find_map(start).ok_or_else(|| BuildError::NeedsLlc(name.clone()))?;
    // `llc` reads all of its input before it writes, and if it stops early, its own message says why.
    let _ = child.stdin.take().map(|mut input| input.write_all(&module.file.text[module.file.start()..]));
    match child.wait_with_output() {
        Ok(output) if output.status.success() => {
            let object = SourceFile::new(unit.file().path().with_extension("o"), output.stdout);
            Input::read(&object).map_err(|error| failed(error.to_string()))
        }
        Ok(output) => {
            Err(failed(String::from_utf8_lossy(&output.stderr).replace("<stdin>", &name).trim().to_owned()))
        }
        Err(error) => Err(failed(error.to_string())),
    }
}
