//! What a program gets besides its own files: something to call `main`, and the C library.
//!
//! A program that is only emulated gets the emulator's library if that has all it needs. Otherwise it gets the
//! system's static one, or if it needs none, a few instructions.

use std::path::PathBuf;

use addend_isa::{Arch, Options, Os, Target};
use addend_linker_core::Input;
use addend_linker_core::graph::Object;
use addend_syntax::{MemoryFiles, SourceFile};
use rustc_hash::FxHashSet;

use super::BuildError;
use crate::config::Output;
use crate::infer::libc;
use crate::ir::Linkable;
use crate::model::program::Program;
use crate::model::unit::{is_export, name_hash};
use crate::toolchain;

const START_A64: &str = "\
.global _start
.type _start, %function
_start:
    ldr x0, [sp]
    add x1, sp, #8
    bl main
    mov x8, #93
    svc #0
";

const START_ARM: &str = "\
.syntax unified
.global _start
.type _start, %function
_start:
    ldr r0, [sp]
    add r1, sp, #4
    bl main
    movs r7, #1
    svc #0
";

pub(super) fn inputs(
    program: &Program,
    own: Linkable,
    library: Option<fn(&Target, bool) -> Object>,
) -> Result<Vec<Input>, BuildError> {
    let (mut inputs, target, is_hosted) = (own.inputs, program.link_options().target, program.spec.is_hosted);
    let mut needed: Vec<&str> = own
        .needs
        .as_ref()
        .unwrap_or(&program.spec.excused)
        .iter()
        .map(AsRef::as_ref)
        .filter(|name| libc::may_define(libc::c_name(&target, name)))
        .filter(|name| !program.members.iter().any(|unit| unit.exports(name_hash(name.as_bytes()))))
        .collect();
    if is_hosted && target.os == Os::Linux {
        needed.extend(only_in_installed_library(program, &target));
    }
    if let Some(library) =
        library.filter(|_| is_hosted || !needed.is_empty()).map(|make| make(&target, is_hosted))
    {
        needed.retain(|name| !library.symbols.iter().any(|symbol| symbol.name == *name && is_export(symbol)));
        if let Some(symbol) = needed.first().filter(|_| own.is_foreign) {
            return Err(BuildError::NotBuiltIn(addend_linker_core::display_name(symbol).into_owned()));
        }
        if let Some(symbol) = needed.first().filter(|_| is_hosted && target.os != Os::Linux) {
            return Err(BuildError::NotInLibrary(libc::c_name(&target, symbol).to_owned()));
        }
        if needed.is_empty() || !is_hosted {
            inputs.push(Input::object(library.into()));
            return Ok(inputs);
        }
    }
    if !is_hosted {
        return Ok(inputs);
    }
    let Some(system) = toolchain::system(&target) else { return Ok(inputs) };
    match needed.first() {
        _ if target.os != Os::Linux => {}
        None => {
            let source =
                SourceFile::new("<start>.s", if target.arch == Arch::Arm { START_ARM } else { START_A64 });
            let assembly =
                addend_assembler::assemble(source, &Options::for_target(target), &MemoryFiles::default());
            inputs.push(Input::object(assembly.object));
        }
        Some(symbol) => {
            let find = |name: &&str| toolchain::find(stated_folders(program), system, name);
            let [first, begin, end] = match program.spec.output {
                Output::Pie => ["rcrt1.o", "crtbeginS.o", "crtendS.o"],
                _ => ["crt1.o", "crtbeginT.o", "crtend.o"],
            };
            let missing = || BuildError::NeedsLibrary {
                name: program.spec.name.clone(),
                symbol: symbol.to_string(),
                system,
            };
            let before =
                [first, "crti.o"].iter().map(find).collect::<Option<Vec<_>>>().ok_or_else(missing)?;
            inputs.splice(0..0, before.into_iter().chain(find(&begin)));
            inputs.push(find(&"libc.a").ok_or_else(missing)?);
            inputs.extend(["libm.a", "libgcc.a", "libgcc_eh.a", end, "crtn.o"].iter().filter_map(find));
        }
    }
    Ok(inputs)
}

fn stated_folders(program: &Program) -> impl Iterator<Item = PathBuf> + Clone {
    program.members.iter().flat_map(|unit| unit.recipe.options.library_dirs.iter().cloned()).take(64)
}

/// The names that the program lacks and that our own list does not know, but that the system's library has.
fn only_in_installed_library<'a>(program: &'a Program, target: &Target) -> Vec<&'a str> {
    let exports = program.units().flat_map(|unit| &unit.interface().exports);
    let defined: FxHashSet<u64> = exports.map(|(name, _)| *name).collect();
    let mut lacking = Vec::new();
    for (unit, object) in program.members.iter().filter_map(|unit| Some((unit, unit.object()?))) {
        let unmet = unit.interface().imports.iter().filter(|(name, _)| !defined.contains(name));
        lacking
            .extend(unmet.map(|(_, id)| object.symbol(*id).name.as_str()).filter(|it| !libc::may_define(it)));
    }
    let Some(system) = toolchain::system(target).filter(|_| !lacking.is_empty()) else { return Vec::new() };
    let names = toolchain::names(stated_folders(program), system);
    lacking.retain(|name| names.contains(&name_hash(name)));
    lacking
}
