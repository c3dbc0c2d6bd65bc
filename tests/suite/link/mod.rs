//! The linker: in process where spans and addresses matter, and through `addend link` where files do.

mod bases;
mod command;
mod corruption;
mod diagnostics;
mod interworking;
mod outputs;
mod references;
mod resolution;
mod scripts;
mod veneers;

use std::sync::Arc;

use addend_isa::Options;
use addend_linker_core::command::Command;
use addend_linker_core::script::Script;
use addend_linker_core::{Image, Input, LinkOptions, Linked};
use addend_syntax::{Diagnostic, MemoryFiles, SourceFile, Span};
use addend_tests::Project;

const A64: &str = "aarch64-linux-gnu";
const ARM: &str = "armv7a-linux-gnueabihf";
const CORTEX_M: &str = "thumbv7m-none-eabi";
const WINDOWS: &str = "aarch64-pc-windows-msvc";

/// Sources and scripts, linked in memory.
struct Program {
    linked: Linked,
    diagnostics: Vec<Diagnostic>,
    files: Vec<SourceFile>,
}

/// `flags` are ld's. A file whose name ends in `.ld` is a script, and one that ends in `.inc` is only included.
fn link(target: &str, flags: &str, files: &[(&str, &str)]) -> Program {
    let options = Command::parse(flags.split_whitespace().map(String::from).collect()).unwrap().options;
    link_with(LinkOptions { target: target.parse().unwrap(), ..options }, files)
}

fn link_with(mut options: LinkOptions, files: &[(&str, &str)]) -> Program {
    let files: Vec<SourceFile> =
        files.iter().map(|(name, text)| SourceFile::new(name, text.to_string())).collect();
    let (disk, settings) =
        (MemoryFiles::from_iter(files.clone()), Options::for_target(options.target.clone()));
    let (mut inputs, mut diagnostics) = (Vec::new(), Vec::new());
    for file in &files {
        if file.id.name().contains(".ld") {
            let script = Script::parse(file.clone(), &settings, &disk);
            diagnostics.extend(script.diagnostics.clone());
            options.scripts.push(Arc::new(script));
        } else if file.id.name().ends_with(".s") {
            let assembly = addend_assembler::assemble(file.clone(), &settings, &disk);
            assert!(!assembly.diagnostics.iter().any(Diagnostic::is_error), "{:?}", assembly.diagnostics);
            inputs.push(Input::object(assembly.object));
        }
    }
    let linked = addend_linker_core::link(&inputs, &options);
    diagnostics.extend(linked.diagnostics.clone());
    Program { linked, diagnostics, files }
}

impl Program {
    /// Each diagnostic with the text that it is on, its related places and its fixes.
    fn report(&self) -> String {
        let place = |span: Span| {
            let text =
                &self.files.iter().find(|file| file.id == span.file).expect("a span is in an input").text;
            let line = text[..span.start as usize].iter().filter(|byte| **byte == b'\n').count() + 1;
            format!("{}:{line} `{}`", span.file.name(), String::from_utf8_lossy(&text[span.range()]))
        };
        let mut out = String::new();
        for found in &self.diagnostics {
            out += &format!(
                "{} {}[{}]: {}\n",
                place(found.span),
                found.severity.name(),
                found.code.name,
                found.message
            );
            out.extend(
                found.related.iter().map(|(span, message)| format!("  {}: {message}\n", place(*span))),
            );
            out.extend(
                found
                    .fixes
                    .iter()
                    .map(|fix| format!("  fix at {}: {:?}\n", place(fix.edits[0].span), fix.edits[0].text)),
            );
        }
        out
    }

    fn image(&self) -> Image {
        assert_eq!(self.report(), "");
        self.linked.image().unwrap()
    }

    fn address(&self, name: &str) -> u64 {
        self.linked
            .lookup(name)
            .and_then(|symbol| symbol.address)
            .unwrap_or_else(|| panic!("`{name}` has no address"))
    }

    /// Each of these names with its value.
    fn values(&self, names: &str) -> String {
        assert_eq!(self.report(), "");
        names.split(' ').map(|name| format!("{name}={:#x}", self.address(name))).collect::<Vec<_>>().join(" ")
    }

    fn sections(&self) -> String {
        assert_eq!(self.report(), "");
        let row = |section: addend_linker_core::LinkedSection| {
            format!(
                "{} {:#x} at {:#x}, {}\n",
                section.name, section.address, section.load_address, section.size
            )
        };
        self.linked
            .sections()
            .into_iter()
            .filter(|section| section.size > 0 && section.name != ".ARM.attributes")
            .map(row)
            .collect()
    }

    fn word_at(&self, address: u64) -> u32 {
        u32::from_le_bytes(*self.image().bytes_at(address).unwrap().first_chunk().unwrap())
    }

    /// The status that it exits with in the emulator.
    fn run(&self) -> i32 {
        assert_eq!(self.report(), "");
        let project = Project::new(&[]);
        project.write("program", self.linked.write(Default::default()).unwrap());
        let output = project.addend(&["run", "program"]);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        output.status.code().unwrap()
    }
}

/// A folder where each `NAME.s` has been assembled to `NAME.o`.
fn with_objects(target: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    for stem in files.iter().filter_map(|(name, _)| name.strip_suffix(".s")) {
        succeed(&project, &format!("as --target {target} {stem}.s -o {stem}.o"));
    }
    project
}

fn succeed(project: &Project, arguments: &str) -> String {
    addend_tests::succeed(project.command(addend_tests::binary()).args(arguments.split_whitespace()))
}

/// An archive with no index, of these files.
pub fn archive(project: &Project, members: &[&str]) -> Vec<u8> {
    let mut out = b"!<arch>\n".to_vec();
    for name in members {
        let bytes = project.read(name);
        out.extend(
            format!("{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", format!("{name}/"), 0, 0, 0, 644, bytes.len())
                .bytes()
                .chain(bytes),
        );
        out.resize(out.len().next_multiple_of(2), b'\n');
    }
    out
}

const EXIT: &str = "\nmov x8, #93\nsvc #0\n";

/// An AArch64 program that exits with what `body` leaves in x0.
fn start(body: &str) -> String {
    format!(".global _start\n_start:\n{body}{EXIT}")
}
