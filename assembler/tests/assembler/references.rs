//! Each case in `cases/` has to give the object that a reference assembler gives.

use std::process::Command;

use addend_linker_core::{Input, write_object};
use addend_syntax::SourceFile;

use crate::support::{LINUX, assemble, summary};

const WINDOWS: &str = "aarch64-pc-windows-msvc";
pub const SUITES: [(&str, &str); 4] = [(LINUX, SHARED), (LINUX, LLVM), (LINUX, GNU), (WINDOWS, COFF)];
const SHARED: &str = include_str!("cases/shared.s");
const LLVM: &str = include_str!("cases/llvm.s");
const GNU: &str = include_str!("cases/gnu.s");
const COFF: &str = include_str!("cases/windows.s");

/// A line that starts with `//-` names a case, which runs up to the next.
pub fn cases(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.split("//- ").skip(1).map(|case| case.split_once('\n').expect("a name and a body"))
}

fn summary_of_file(bytes: Vec<u8>) -> String {
    let input = Input::read(&SourceFile::new("test.o", bytes)).expect("a valid object");
    summary(input.as_object().expect("one object"))
}

fn ours(triple: &str, text: &str) -> String {
    let assembly = assemble(&format!("--target {triple}"), text);
    match assembly.diagnostics.iter().find(|it| it.is_error()) {
        Some(error) => format!("{} at `{}`", error.message, &text[error.span.range()]),
        None => summary_of_file(write_object(&assembly.object).expect("an object that can be written")),
    }
}

pub fn compare(triple: &str, files: &[&str], tool: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let mut failures = Vec::new();
    for (name, text) in files.iter().flat_map(|file| cases(file)) {
        std::fs::write(folder.path().join("test.s"), text).unwrap();
        let mut command = Command::new(tool[0]);
        let output = command
            .args(&tool[1..])
            .args(["test.s", "-o", "test.o"])
            .current_dir(&folder)
            .output()
            .expect("the tool runs");
        let wanted = match output.status.success() {
            true => summary_of_file(std::fs::read(folder.path().join("test.o")).unwrap()),
            false => String::from_utf8_lossy(&output.stderr).into_owned(),
        };
        let got = ours(triple, text);
        if got != wanted {
            let only = |one: &str, other: &str| {
                one.lines().filter(|line| !other.lines().any(|it| it == *line)).collect::<Vec<_>>().join("\n")
            };
            failures.push(format!(
                "=== {name}\n{}\n--- should be\n{}",
                only(&got, &wanted),
                only(&wanted, &got)
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_case_assembles_with_no_error() {
    for (triple, file) in SUITES {
        for (name, text) in cases(file) {
            let diagnostics = assemble(&format!("--target {triple}"), text).diagnostics;
            assert!(!diagnostics.iter().any(|it| it.is_error()), "{name}: {diagnostics:?}");
        }
    }
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn elf_objects_match_llvm() {
    compare(LINUX, &[SHARED, LLVM], &["llvm-mc-22", "-filetype=obj", "-mattr=+all", "-triple", LINUX]);
}

#[test]
#[ignore = "needs aarch64-linux-gnu-as"]
fn elf_objects_match_gnu_as() {
    compare(LINUX, &[SHARED, GNU], &["aarch64-linux-gnu-as", "-march=all"]);
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn coff_objects_match_llvm() {
    compare(WINDOWS, &[COFF], &["llvm-mc-22", "-filetype=obj", "-mattr=+all", "-triple", WINDOWS]);
}

#[test]
fn a_common_symbol_on_windows_asks_the_linker_for_a_large_alignment() {
    const MINGW: &str = "aarch64-w64-mingw32";
    let option = ".section .drectve\n.ascii \" -aligncomm:\\\"e\\\",7\"";
    assert_eq!(ours(MINGW, ".comm e, 128, 7"), ours(MINGW, &format!(".comm e, 128, 5\n{option}")));
}

#[test]
fn each_subsection_may_have_a_frame_open() {
    let (start, end) = (".cfi_startproc\nnop\n", "ret\n.cfi_endproc\n");
    let inner =
        ".subsection 1\n.cfi_startproc\nnop\n.cfi_def_cfa_offset 16\nret\n.cfi_endproc\n.subsection 0\n";
    let nested = ours(LINUX, &format!("{start}{inner}{end}"));
    assert!(nested.contains(".eh_frame"), "{nested}");
    assert_eq!(nested, ours(LINUX, &format!("{start}{end}{inner}")));
}
