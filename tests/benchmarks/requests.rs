//! Each request of the language server, on a small and a large file. No peer answers them all.

use std::collections::HashSet;

use addend_tests::Project;
use addend_tests::client::{Editor, position, range};
use serde_json::{Value, json};

use crate::inputs::{Inputs, SQLITE_ASSEMBLY, SQLITE_IR};
use crate::race::{Times, heading, show, timed};

const ROUNDS: usize = 15;

const METHODS: [&str; 14] = [
    "hover",
    "definition",
    "references",
    "documentHighlight",
    "prepareRename",
    "prepareCallHierarchy",
    "completion",
    "signatureHelp",
    "selectionRange",
    "codeAction",
    "inlayHint",
    "semanticTokens/range",
    "documentSymbol",
    "foldingRange",
];

pub fn table(inputs: &Inputs) {
    let files = [
        ("corpus/gen/lua-a64/lparser.s", "\tbl\t"),
        (SQLITE_ASSEMBLY, "\tbl\t"),
        ("corpus/gen/lua-ir-O2/lparser.ll", " void @"),
        (SQLITE_IR, " void @"),
    ];
    heading(&["Request", "`lparser.s`", "`sqlite3.s`", "`lparser.ll`", "`sqlite3.ll`"]);
    let columns = files.map(|(path, call)| column(inputs, path, call));
    for (row, name) in
        ["Opening, to the first answer"].iter().chain(&METHODS).chain(&["Peak memory"]).enumerate()
    {
        println!("| {name} | {} |", columns.each_ref().map(|column| column[row].as_str()).join(" | "));
    }
}

/// Asks at the calls of the file's own functions, all over it.
fn column(inputs: &Inputs, path: &str, call: &str) -> Vec<String> {
    let (file, text) = (path.rsplit('/').next().unwrap_or(path), inputs.read(path));
    let project = Project::new(&[(file, &text)]);
    let definitions = text.lines().filter_map(|line| match line.strip_prefix("define ") {
        Some(rest) => Some(name(rest.split_once('@')?.1)),
        None => Some(name(line)).filter(|name| line[name.len()..].starts_with(':')),
    });
    let defined: HashSet<&str> = definitions.collect();
    let after_call = |(line, text): (u32, &str)| {
        let start = text.find(call)? + call.len();
        defined.contains(name(&text[start..])).then_some((line, start as u32 + 1))
    };
    let places: Vec<(u32, u32)> = (0..).zip(text.lines()).filter_map(after_call).collect();
    let mut editor = Editor::start(project.root());
    let opening = timed(|| {
        editor.open(file);
        editor.about("hover", file, parameters(places[0]));
    });
    let mut median = |method: &&str| {
        let time = |round| {
            timed(|| drop(editor.about(method, file, parameters(places[round * 7919 % places.len()]))))
        };
        show((0..ROUNDS).map(time).collect::<Times>().median())
    };
    let mut cells: Vec<String> = [show(opening)].into_iter().chain(METHODS.iter().map(&mut median)).collect();
    cells.push(format!("{} MB", editor.connection.peak_kilobytes() / 1024));
    cells
}

fn name(text: &str) -> &str {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').next().unwrap_or(text)
}

/// What any of the methods needs. A range is one screen.
fn parameters((line, column): (u32, u32)) -> Value {
    json!({
        "position": position(line, column),
        "positions": [position(line, column)],
        "range": range((line, 0), (line + 60, 0)),
        "context": { "includeDeclaration": true, "triggerKind": 1, "isRetrigger": false, "diagnostics": [] },
    })
}
