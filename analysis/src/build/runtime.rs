//! What a program gets besides its own files: something to call `main`, and the C library.
//!
//! A program that is only emulated gets the emulator's library if that has all it needs. Otherwise it gets the
//! system's static one, or if it needs none, a few instructions.

use std::path::{Path, PathBuf};

use addend_isa::{Arch, Options, Os, Target};
use addend_linker_core::Input;
use addend_linker_core::graph::Object;
use addend_syntax::{Disk, Files, MemoryFiles, SourceFile};

use super::BuildError;
use crate::infer::libc;
use crate::ir::Linkable;
use crate::model::program::Program;
use crate::model::unit::is_export;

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
        .collect();
    if let Some(library) =
        library.filter(|_| is_hosted || !needed.is_empty()).map(|make| make(&target, is_hosted))
    {
        needed.retain(|name| !library.symbols.iter().any(|symbol| symbol.name == *name && is_export(symbol)));
        if let Some(symbol) = needed.first().filter(|_| own.is_foreign) {
            return Err(BuildError::NotBuiltIn(addend_linker_core::display_name(symbol).into_owned()));
        }
        if needed.is_empty() || !is_hosted {
            inputs.push(Input::object(library.into()));
            return Ok(inputs);
        }
    }
    if !is_hosted {
        return Ok(inputs);
    }
    let (system, start) = match target.arch {
        Arch::AArch64 => ("aarch64-linux-gnu", START_A64),
        Arch::Arm if target.is_hard_float() => ("arm-linux-gnueabihf", START_ARM),
        Arch::Arm => ("arm-linux-gnueabi", START_ARM),
        Arch::Custom(_) => return Ok(inputs),
    };
    match needed.first() {
        _ if target.os != Os::Linux => {}
        None => {
            let source = SourceFile::new("<start>.s", start);
            let assembly =
                addend_assembler::assemble(source, &Options::for_target(target), &MemoryFiles::default());
            inputs.push(Input::object(assembly.object));
        }
        Some(symbol) => {
            let stated =
                program.members.iter().flat_map(|unit| unit.recipe.options.library_dirs.clone()).take(64);
            let folders: Vec<PathBuf> = stated.chain(system_folders(system)).collect();
            let find = |name: &&str| {
                folders.iter().find_map(|folder| Input::read(&Disk.read(&folder.join(name)).ok()?).ok())
            };
            let missing = || BuildError::NeedsLibrary {
                name: program.spec.name.clone(),
                symbol: symbol.to_string(),
                system,
            };
            let before =
                ["crt1.o", "crti.o"].iter().map(find).collect::<Option<Vec<_>>>().ok_or_else(missing)?;
            inputs.splice(0..0, before.into_iter().chain(find(&"crtbeginT.o")));
            inputs.push(find(&"libc.a").ok_or_else(missing)?);
            inputs
                .extend(["libm.a", "libgcc.a", "libgcc_eh.a", "crtend.o", "crtn.o"].iter().filter_map(find));
        }
    }
    Ok(inputs)
}

/// Where a cross or a native toolchain keeps the C library and the compiler's own.
fn system_folders(system: &str) -> Vec<PathBuf> {
    let usr = Path::new("/usr");
    let compilers = ["lib/gcc-cross", "lib/gcc"].map(|folder| usr.join(folder).join(system));
    let mut versions: Vec<_> =
        compilers.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|it| it.path()).collect();
    versions.sort();
    [usr.join(system).join("lib"), usr.join("lib").join(system)].into_iter().chain(versions).collect()
}
