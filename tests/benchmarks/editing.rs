//! From a keystroke to the error that it causes, beside doing that file and the link again with LLVM.

use std::time::Duration;

use addend_tests::Project;
use addend_tests::client::Editor;

use crate::inputs::{A64, Inputs, SQLITE_ASSEMBLY, SQLITE_IR, stem};
use crate::race::{Times, heading, medians, ratio, run, show, timed};

const EDITS: usize = 40;
const ASSEMBLE: &str = "clang-22 --target=aarch64-linux-gnu -c";
const PLAIN: &str = "llvm-mc-22 -triple=aarch64-linux-gnu -filetype=obj";

struct Edit<'a> {
    work: &'a str,
    file: &'a str,
    /// A line is typed above one of those that start so.
    above: &'a str,
    /// `NAME` stands for a name that nothing defines.
    line: &'a str,
    /// The file in which the error shows.
    shown_in: &'a str,
    peer: &'a [&'a str],
}

pub fn table(inputs: &Inputs) {
    heading(&["Edit", "Median", "95th percentile", "Memory", "LLVM", "Ratio"]);
    many_files();
    with_libc(inputs);

    one_large_file();

    let project = Project::new(&[("sqlite3.ll", &inputs.read(SQLITE_IR))]);
    let (file, line, peer) =
        ("sqlite3.ll", "%typed = add i32 %NAME, 1", ["opt-22 -passes=verify -disable-output sqlite3.ll"]);
    measure(
        &project,
        Edit { work: "A function in SQLite's IR", file, above: "  ret ", line, shown_in: file, peer: &peer },
    );
}

/// Each line has a call beside what it is meant to time, so that there is an error to wait for.
fn one_large_file() {
    let text = format!(".macro call to\n    bl \\to\n.endm\n{}", functions(0, 1, 20_000));
    let project = Project::new(&[("big.s", &text)]);
    let peer = [&format!("{PLAIN} big.s -o big.o"), "ld.lld-22 big.o"];
    let peer = peer_time(&project, &peer);
    for (work, line) in [
        ("One file of 420,000 lines", "bl NAME"),
        ("A label there", "at_NAME: bl NAME"),
        ("A `.global` there", ".global NAME; bl NAME"),
        ("A macro call there", "call NAME"),
        ("A `.p2align` there, which reads the whole file", ".p2align 3; bl NAME"),
    ] {
        let (file, above) = ("big.s", "    mov x29");
        report(&project, Edit { work, file, above, line, shown_in: file, peer: &[] }, peer);
    }
}

/// Functions of 21 lines, each of which calls one in the next file.
pub fn functions(file: usize, files: usize, count: usize) -> String {
    let function = |index: usize| {
        let (name, callee) =
            (format!("f{file}_{index}"), format!("f{}_{}", (file + 1) % files, (index + 1) % count));
        let work: String = (0..9)
            .map(|n| format!("    eor x{n}, x{n}, x{}, ror #{}\n", n + 1, (index + file) % 64))
            .collect();
        format!(
            "    .global {name}\n{name}:\n    stp x29, x30, [sp, #-16]!\n    mov x29, sp\n{work}    adrp x9, .L{name}
    add x0, x9, :lo12:.L{name}\n    bl {callee}\n    ldp x29, x30, [sp], #16\n    ret\n    .data\n.L{name}: .quad {index}\n    .text\n"
        )
    };
    let start = if file == 0 { "    .global _start\n_start:\n    bl f0_0\n    b _start\n" } else { "" };
    (0..count).map(function).chain([start.to_owned()]).collect()
}

fn many_files() {
    const FILES: usize = 400;
    let project = Project::new(&[
        ("hook.h", "#define HOOK \\\n    nop\n"),
        ("link.ld", "SECTIONS {\n  .text 0x400000 : { *(.text) }\n  .data : { *(.data) }\n}\n"),
        (
            "hooked.S",
            "#include \"hook.h\"\n.macro leave\n    ret\n.endm\n.global hooked\nhooked: HOOK\n    leave\n",
        ),
        ("addend.toml", "[[program]]\nname = 'many'\nsources = ['*.s', 'hooked.S']\nscript = 'link.ld'\n"),
    ]);
    for file in 0..FILES {
        project.write(&format!("f{file}.s"), functions(file, FILES, 25));
        run(project.root(), &format!("addend as f{file}.s"));
    }
    let hooked = format!("{ASSEMBLE} hooked.S");
    run(project.root(), &hooked);
    let objects: String = (0..FILES).map(|file| format!(" f{file}.o")).collect();
    let (link, plain) = (format!("ld.lld-22 -T link.ld hooked.o{objects}"), format!("{PLAIN} f0.s -o f0.o"));
    for (work, file, above, line, shown_in, peer) in [
        ("One of 400 files", "f0.s", "    mov x29", "bl NAME", "f0.s", &[&*plain, &link][..]),
        ("A macro there", "hooked.S", "    ret", "bl NAME", "hooked.S", &[&hooked, &link]),
        ("A header there", "hook.h", "    nop", "b NAME; \\", "hooked.S", &[&hooked, &link]),
        ("Its linker script", "link.ld", "  .data", "typed = NAME;", "link.ld", &[&link]),
    ] {
        measure(&project, Edit { work, file, above, line, shown_in, peer });
    }
}

fn with_libc(inputs: &Inputs) {
    let lua = inputs.files("corpus/gen/lua-a64", ".s");
    let with_sqlite: Vec<String> = lua.iter().cloned().chain([SQLITE_ASSEMBLY.to_owned()]).collect();
    for (work, sources, name) in
        [("Lua, with libc.a", &lua, "lapi"), ("SQLite's 366,000 lines, with those", &with_sqlite, "sqlite3")]
    {
        let project = Project::new(&[]);
        let named = |extension| {
            sources.iter().map(|source| format!("{}.{extension}", stem(source))).collect::<Vec<_>>()
        };
        for (source, own) in sources.iter().zip(named("s")) {
            project.write(&own, inputs.read(source));
            run(project.root(), &format!("addend as {own}"));
        }
        let [before, after] = A64.runtime();
        project.write(
            "addend.toml",
            format!("[[program]]\nname = 'lua'\nsources = {:?}\n", [before, named("s"), after].concat()),
        );
        let (file, link) = (&format!("{name}.s"), format!("ld.lld-22 {}", A64.link_arguments(&named("o"))));
        let peer = [&*format!("{PLAIN} {file} -o {name}.o"), &link];
        measure(&project, Edit { work, file, above: "\tbl\t", line: "bl NAME", shown_in: file, peer: &peer });
    }
}

/// Types a line, waits for the error about `name`, and takes the line away again. Returns the time to the error.
pub fn type_and_undo(
    editor: &mut Editor,
    (file, at): (&str, u32),
    line: &str,
    name: &str,
    shown_in: &str,
) -> Duration {
    let has_error = |found: &[serde_json::Value]| {
        found.iter().any(|it| it["message"].as_str().is_some_and(|it| it.contains(name)))
    };
    let time = timed(|| {
        editor.edit(file, (at, 0), (at, 0), &(line.replace("NAME", name) + "\n"));
        editor.published(shown_in, has_error);
    });
    editor.edit(file, (at, 0), (at + 1, 0), "");
    editor.published(shown_in, |found| !has_error(found));
    time
}

fn peer_time(project: &Project, peer: &[&str]) -> Duration {
    medians(project.root(), peer).into_iter().sum()
}

fn measure(project: &Project, edit: Edit) {
    let peer = peer_time(project, edit.peer);
    report(project, edit, peer);
}

fn report(project: &Project, edit: Edit, peer: Duration) {
    let text = String::from_utf8_lossy(&project.read(edit.file)).into_owned();
    let places: Vec<u32> =
        (0..).zip(text.lines()).filter(|(_, line)| line.starts_with(edit.above)).map(|(at, _)| at).collect();
    let mut editor = Editor::start(project.root());
    editor.open(edit.file);
    let time = |round: usize| {
        let place = (edit.file, places[round * 7919 % places.len()]);
        type_and_undo(&mut editor, place, edit.line, &format!("absent_{round}_"), edit.shown_in)
    };
    // The first edit waits for the workspace to load.
    let times: Times = (0..=EDITS).map(time).collect::<Vec<_>>().into_iter().skip(1).collect();
    let megabytes = editor.connection.peak_kilobytes() / 1024;
    let (median, slow) = (times.median(), times.percentile(95));
    println!(
        "| {} | {} | {} | {megabytes} MB | {} | {} |",
        edit.work,
        show(median),
        show(slow),
        show(peer),
        ratio(median, peer)
    );
}
