//! The static C library that a cross or a native toolchain has installed on this machine.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use addend_isa::{Arch, Os, Target};
use addend_linker_core::Input;
use addend_syntax::{Disk, Files};
use rustc_hash::FxHashSet;

use crate::model::unit::name_hash;

/// Debian's names for them.
const SYSTEMS: [&str; 3] = ["aarch64-linux-gnu", "arm-linux-gnueabihf", "arm-linux-gnueabi"];

fn system_index(target: &Target) -> Option<usize> {
    match target.arch {
        Arch::AArch64 => Some(0),
        Arch::Arm => Some(if target.is_hard_float() { 1 } else { 2 }),
        Arch::Custom(_) => None,
    }
}

pub(crate) fn system(target: &Target) -> Option<&'static str> {
    system_index(target).map(|index| SYSTEMS[index])
}

/// An object or a library, from the `stated` folders or else from the system's.
pub(crate) fn find(stated: impl Iterator<Item = PathBuf>, system: &str, name: &str) -> Option<Input> {
    let mut folders = stated.chain(system_folders(system));
    folders.find_map(|folder| Input::read(&Disk.read(&folder.join(name)).ok()?).ok())
}

/// The hashes of the names that the C library defines.
pub(crate) fn names(stated: impl Iterator<Item = PathBuf> + Clone, system: &str) -> FxHashSet<u64> {
    let libraries = ["libc.a", "libm.a"].map(|name| find(stated.clone(), system, name));
    libraries.iter().flatten().flat_map(|library| library.defined_names()).map(name_hash).collect()
}

/// Whether the C library for `target` is installed, and defines `name`.
pub(crate) fn has_installed(target: &Target, name: &str) -> bool {
    static NAMES: [OnceLock<FxHashSet<u64>>; SYSTEMS.len()] = [const { OnceLock::new() }; SYSTEMS.len()];
    let Some(index) = system_index(target).filter(|_| target.os == Os::Linux) else { return false };
    NAMES[index].get_or_init(|| names(std::iter::empty(), SYSTEMS[index])).contains(&name_hash(name))
}

fn system_folders(system: &str) -> Vec<PathBuf> {
    let usr = Path::new("/usr");
    let compilers = ["lib/gcc-cross", "lib/gcc"].map(|folder| usr.join(folder).join(system));
    let mut versions: Vec<_> =
        compilers.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|it| it.path()).collect();
    versions.sort();
    [usr.join(system).join("lib"), usr.join("lib").join(system)].into_iter().chain(versions).collect()
}
