//! How the editor's time and memory grow with a file, with a tree of files, and over a long session.

use addend_tests::Project;
use addend_tests::client::Editor;
use serde_json::json;

use crate::editing::{functions, type_and_undo};
use crate::inputs::Inputs;
use crate::race::{Times, heading, run, show, timed};

const ROUNDS: u32 = 15;
/// The lines of each of [`functions`], and those of its `mov` and its call.
const LENGTH: u32 = 21;
const PLAIN: u32 = 3;
const CALL: u32 = 15;

pub fn table(_: &Inputs) {
    let columns =
        ["`addend check`", "Opening", "An edit", "Hover", "References", "Workspace symbols", "Memory"];
    heading(&[&["Workspace"], &columns[..]].concat());
    for (lines, count) in [("42,000", 2_000), ("420,000", 20_000), ("4,200,000", 200_000)] {
        let project = Project::new(&[("f0.s", &functions(0, 1, count))]);
        row(&format!("One file of {lines} lines"), &project, "f0.s", count as u32);
    }
    for (files, programs) in [("500", 10), ("5,000", 100), ("50,000", 1_000)] {
        row(&format!("{files} files, 50 to a program"), &tree(programs), "p0/f0.s", 5);
    }
    println!();
    long_session();
}

fn tree(programs: usize) -> Project {
    let project = Project::new(&[]);
    for program in 0..programs {
        (0..50).for_each(|file| project.write(&format!("p{program}/f{file}.s"), functions(file, 50, 5)));
    }
    project
}

/// `file` has `count` functions.
fn row(work: &str, project: &Project, file: &str, count: u32) {
    let mut cells = vec![show(timed(|| run(project.root(), "addend check")))];
    let mut editor = Editor::start(project.root());
    cells.push(show(timed(|| {
        editor.open(file);
        editor.published(file, <[_]>::is_empty);
    })));
    let mut median = |time: &dyn Fn(&mut Editor, u32) -> std::time::Duration| {
        let times: Times =
            (0..ROUNDS).map(|round| time(&mut editor, round * 7919 % count * LENGTH)).collect();
        cells.push(show(times.median()));
    };
    median(&|editor, start| type_and_undo(editor, (file, start + PLAIN), "bl NAME", "absent", file));
    for method in ["hover", "references"] {
        median(&|editor, start| timed(|| assert!(!editor.at(method, file, start + CALL, 8).is_null())));
    }
    median(&|editor, _| timed(|| drop(editor.ask("workspace/symbol", json!({ "query": "f0_4" })))));
    println!("| {work} | {} | {} MB |", cells.join(" | "), editor.connection.peak_kilobytes() / 1024);
}

/// Every edit has a new name in it, and a request after it.
fn long_session() {
    heading(&["Edits to 42,000 lines", "Peak memory"]);
    let project = Project::new(&[("f0.s", &functions(0, 1, 2_000))]);
    let mut editor = Editor::start(project.root());
    editor.open("f0.s");
    let lines = ["bl NAME", "at_NAME: bl NAME", "bl NAME", ".p2align 3; bl NAME", "bl NAME"];
    for (round, line) in (1..=5_000).zip(lines.iter().cycle()) {
        let start = round * 7919 % 2_000 * LENGTH;
        type_and_undo(&mut editor, ("f0.s", start + PLAIN), line, &format!("absent_{round}_"), "f0.s");
        editor.at("hover", "f0.s", start + CALL, 8);
        if [50, 500, 5_000].contains(&round) {
            println!("| {} | {} MB |", 2 * round, editor.connection.peak_kilobytes() / 1024);
        }
    }
}
