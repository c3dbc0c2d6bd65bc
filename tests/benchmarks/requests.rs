//! Each request of the language server, on files of three sizes. No peer answers them all.

use addend_tests::client::{Editor, position, range};
use serde_json::{Value, json};

use crate::inputs::Inputs;
use crate::race::{Times, show, timed};
use crate::sizes::{self, ASSEMBLY, Column, IR, Program, defined_names, first_name};

const ROUNDS: usize = 3;

const METHODS: [&str; 32] = [
    "textDocument/hover",
    "textDocument/definition",
    "textDocument/references",
    "textDocument/documentHighlight",
    "textDocument/prepareRename",
    "textDocument/rename",
    "textDocument/prepareCallHierarchy",
    "callHierarchy/incomingCalls",
    "callHierarchy/outgoingCalls",
    "textDocument/completion",
    "textDocument/signatureHelp",
    "textDocument/selectionRange",
    "textDocument/codeAction",
    "textDocument/codeLens",
    "textDocument/inlayHint",
    "textDocument/inlineValue",
    "textDocument/semanticTokens/range",
    "textDocument/semanticTokens/full",
    "textDocument/documentSymbol",
    "textDocument/documentLink",
    "textDocument/foldingRange",
    "textDocument/rangeFormatting",
    "textDocument/formatting",
    "textDocument/diagnostic",
    "workspace/symbol",
    "addend/status",
    "addend/configure",
    "addend/expandMacro",
    "addend/listing",
    "addend/controlFlow",
    "addend/memoryMap",
    "addend/disassembly",
];

pub fn table(inputs: &Inputs) {
    sizes::table(inputs, &[ASSEMBLY, IR], column);
}

/// Asks where the file uses its own names, all over it. An edit comes before each round, so no answer is cached.
fn column(Program { project, file, text, .. }: &Program) -> Column {
    let defined = defined_names(text);
    let after_use = |(line, text): (u32, &str)| {
        let start = text
            .find("\tbl\t")
            .map(|at| at + 4)
            .or(text.find('@').filter(|_| text.starts_with(' ') && text.contains(" call ")))?;
        (defined.contains(first_name(&text[start..])) || defined.len() < 100)
            .then_some((line, start as u32 + 1))
    };
    let places: Vec<(u32, u32)> = (0..).zip(text.lines()).filter_map(after_use).collect();
    let mut editor = Editor::start(project.root());
    let opening = timed(|| {
        editor.open(file);
        editor.about("hover", file, parameters(places[0]));
    });
    let mut times = METHODS.map(|_| Vec::new());
    for round in 0..ROUNDS {
        let (line, column) = places[round * 7919 % places.len()];
        editor.edit(file, (line, 0), (line, 1), "\t");
        editor.about("diagnostic", file, json!({}));
        let mut given = parameters((line, column));
        given["textDocument"] = json!({ "uri": editor.uri(file) });
        given["uri"] = json!("addend-disassembly:///usr/aarch64-linux-gnu/lib/libc.a/puts.disassembly");
        given["item"] = editor.ask("textDocument/prepareCallHierarchy", given.clone())[0].clone();
        for (method, times) in METHODS.iter().zip(&mut times) {
            times.push(timed(|| drop(editor.request(method, given.clone()))));
        }
    }
    let medians = METHODS.iter().zip(times).map(|(method, times)| {
        (method.trim_start_matches("textDocument/").to_owned(), show(Times::from_iter(times).median()))
    });
    let memory = format!("{} MB", editor.connection.peak_kilobytes() / 1024);
    let opening = ("Opening, to the first answer".to_owned(), show(opening));
    [opening].into_iter().chain(medians).chain([("Peak memory".to_owned(), memory)]).collect()
}

/// What any of the methods needs. A range is one screen.
fn parameters((line, column): (u32, u32)) -> Value {
    let screen = range((line, 0), (line + 60, 0));
    json!({
        "position": position(line, column),
        "positions": [position(line, column)],
        "range": screen,
        "newName": "renamed",
        "query": "main",
        "program": "p",
        "options": { "tabSize": 4, "insertSpaces": true },
        "context": {
            "includeDeclaration": true, "triggerKind": 1, "isRetrigger": false, "diagnostics": [],
            "frameId": 1, "stoppedLocation": screen,
        },
    })
}
