//! The protocol layer. What each query answers is tested in the analysis crate.

use addend_tests::Project;
use addend_tests::client::{Editor, position, range};
use serde_json::{Value, json};

const MAIN: &str = ".global _start\n_start:\n    bl triple\n    mov x8, #93\n    svc #0\n";
const LIBRARY: &str = ".global triple\ntriple:\n    add x0, x0, x0, lsl #1\n    ret\n";

fn two_files() -> Project {
    Project::new(&[("main.s", MAIN), ("library.s", LIBRARY)])
}

#[test]
fn an_unsaved_edit_raises_and_clears_an_error_in_a_closed_file() {
    let project = two_files();
    let mut editor = Editor::start(project.root());
    editor.open("library.s");
    editor.edit("library.s", (0, 0), (1, 0), "");
    let diagnostics = editor.expect_codes("main.s", &["undefined-symbol"]);
    assert_eq!(diagnostics[0]["range"], range((2, 7), (2, 13)));
    editor.tell("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri("library.s") } }));
    editor.expect_codes("main.s", &[]);
}

#[test]
fn a_burst_of_edits_is_applied_in_order() {
    let project = Project::new(&[("a.s", ":\n    ret\n")]);
    let mut editor = Editor::start(project.root());
    editor.open("a.s");
    let name: String = (0..300).map(|index| char::from(b'a' + (index % 26) as u8)).collect();
    for (column, letter) in (0..).zip(name.chars()) {
        editor.edit("a.s", (0, column), (0, column), &letter.to_string());
    }
    assert_eq!(editor.about("documentSymbol", "a.s", json!({}))[0]["name"], name);
}

#[test]
fn columns_count_what_was_agreed() {
    let project = Project::new(&[("a.s", "/* é😀 */ here: b here\r\n\x0c b here\r\n")]);
    for (capabilities, column) in
        [(json!({}), 10), (json!({ "general": { "positionEncodings": ["utf-8"] } }), 13)]
    {
        let mut editor = Editor::with_capabilities(project.root(), capabilities);
        editor.open("a.s");
        assert_eq!(editor.at("definition", "a.s", 1, 5)[0]["range"], range((0, column), (0, column + 4)));
        editor.edit("a.s", (0, column), (0, column), "other: ");
        assert_eq!(
            editor.at("definition", "a.s", 1, 5)[0]["range"],
            range((0, column + 7), (0, column + 11))
        );
    }
}

#[test]
fn bad_messages_do_not_end_the_server() {
    let project = two_files();
    let mut editor = Editor::start(project.root());
    for (body, code) in [("{not json", -32700), ("[]", -32600), ("{\"id\":1}", -32600)] {
        editor.connection.send_bytes(body.as_bytes());
        editor.connection.wait("an error", |message| message["error"]["code"] == code);
    }
    assert_eq!(editor.request("no/such", json!({}))["error"]["code"], -32601);
    assert_eq!(editor.request("textDocument/hover", json!({ "position": 1 }))["error"]["code"], -32602);
    assert_eq!(editor.at("hover", "absent.s", 0, 0), Value::Null);
    editor.edit("absent.s", (0, 0), (0, 0), "x");

    let open = json!({ "jsonrpc": "2.0", "method": "textDocument/didOpen", "params": { "textDocument":
        { "uri": editor.uri("b.s"), "languageId": "asm", "version": 1, "text": "/*HALF*/ x: b x\n" } } });
    editor.connection.send_bytes(open.to_string().replace("HALF", "\\ud800").as_bytes());
    editor.edit("b.s", (99, 99), (7, 0), "\n");
    assert_eq!(editor.at("definition", "b.s", 0, 11)[0]["range"], range((0, 6), (0, 7)));
}

#[test]
fn exit_ends_the_process_with_a_status_that_says_whether_it_was_shut_down() {
    let project = two_files();
    for (shuts_down, status) in [(true, 0), (false, 1)] {
        let mut editor = Editor::start(project.root());
        if shuts_down {
            editor.ask("shutdown", Value::Null);
        }
        editor.tell("exit", Value::Null);
        assert_eq!(editor.connection.exit_status().code(), Some(status));
    }
}

#[test]
fn an_editor_that_pulls_is_told_when_another_file_is_affected() {
    let project = two_files();
    let capabilities = json!({ "textDocument": { "diagnostic": {} }, "workspace": { "diagnostics": { "refreshSupport": true } } });
    let mut editor = Editor::with_capabilities(project.root(), capabilities);
    editor.open("main.s");
    editor.open("library.s");
    assert_eq!(editor.about("diagnostic", "main.s", json!({}))["items"], json!([]));
    editor.edit("library.s", (0, 0), (1, 0), "");
    editor.connection.wait("a refresh", |message| message["method"] == "workspace/diagnostic/refresh");
    assert_eq!(editor.about("diagnostic", "main.s", json!({}))["items"][0]["code"], "undefined-symbol");
    assert!(
        editor
            .connection
            .backlog
            .iter()
            .all(|message| message["method"] != "textDocument/publishDiagnostics")
    );
}

#[test]
fn changes_on_the_disk_are_followed() {
    let project = Project::new(&[("main.s", MAIN)]);
    let capabilities = json!({ "workspace": { "didChangeWatchedFiles": { "dynamicRegistration": true } } });
    let mut editor = Editor::with_capabilities(project.root(), capabilities);
    editor.connection.wait("a watcher", |message| message["method"] == "client/registerCapability");
    editor.expect_codes("main.s", &["undefined-symbol"]);
    let report = |editor: &mut Editor, files: &[&str]| {
        let changes: Vec<_> =
            files.iter().map(|file| json!({ "uri": editor.uri(file), "type": 2 })).collect();
        editor.tell("workspace/didChangeWatchedFiles", json!({ "changes": changes }));
    };
    project.write("new/library.s", LIBRARY);
    report(&mut editor, &["new"]);
    editor.expect_codes("main.s", &[]);

    std::fs::rename(project.root().join("new"), project.root().join("moved")).unwrap();
    report(&mut editor, &["new", "moved"]);
    assert_eq!(editor.at("definition", "main.s", 2, 8)[0]["uri"], editor.uri("moved/library.s"));

    project.write("addend.toml", "[[program]]\nname = \"a\"\nsources = [\"main.s\"]\n");
    report(&mut editor, &["addend.toml"]);
    editor.expect_codes("main.s", &["undefined-symbol"]);
}

#[test]
fn a_save_makes_up_for_an_editor_that_does_not_watch() {
    let project = Project::new(&[("main.s", MAIN)]);
    let mut editor = Editor::start(project.root());
    editor.expect_codes("main.s", &["undefined-symbol"]);
    project.write("library.s", LIBRARY);
    editor.tell("textDocument/didSave", json!({ "textDocument": { "uri": editor.uri("library.s") } }));
    editor.expect_codes("main.s", &[]);
}

#[test]
fn folders_come_and_go_and_an_unsaved_buffer_is_served() {
    let (project, other) = (Project::new(&[]), Project::new(&[("main.s", MAIN)]));
    let mut editor = Editor::start(project.root());
    let file = other.root().join("main.s").display().to_string();
    let folders = json!([{ "uri": editor.uri(other.root().to_str().unwrap()), "name": "other" }]);
    editor
        .tell("workspace/didChangeWorkspaceFolders", json!({ "event": { "added": folders, "removed": [] } }));
    editor.expect_codes(&file, &["undefined-symbol"]);
    editor
        .tell("workspace/didChangeWorkspaceFolders", json!({ "event": { "added": [], "removed": folders } }));
    editor.expect_codes(&file, &[]);

    let document =
        json!({ "uri": "untitled:Untitled-1", "languageId": "asm", "version": 1, "text": "add x0, x1\n" });
    editor.tell("textDocument/didOpen", json!({ "textDocument": document }));
    let published = editor.connection.wait("diagnostics", |it| it["params"]["uri"] == "untitled:Untitled-1");
    assert_eq!(published["params"]["diagnostics"][0]["severity"], 1);
}

#[test]
fn each_request_is_translated() {
    let project = two_files();
    project.write("library.s", format!("{LIBRARY}.include \"more.inc\"\n  twice nop\n"));
    project.write("more.inc", ".macro twice what\n\\what\n\\what\n.endm\n");
    let mut editor = Editor::start(project.root());
    editor.open("main.s");
    let everything = json!({ "range": range((0, 0), (99, 0)) });

    assert_eq!(editor.at("references", "main.s", 2, 8).as_array().unwrap().len(), 3);
    assert_eq!(editor.at("documentHighlight", "main.s", 1, 0).as_array().unwrap().len(), 2);
    assert!(editor.at("hover", "main.s", 2, 8)["contents"]["value"].as_str().unwrap().contains("triple"));
    assert_eq!(editor.ask("workspace/symbol", json!({ "query": "trp" }))[0]["name"], "triple");
    assert_eq!(editor.at("completion", "main.s", 2, 9)["items"][0]["textEdit"]["newText"], "triple");
    assert_eq!(editor.at("signatureHelp", "main.s", 3, 12)["activeParameter"], 1);
    assert_eq!(editor.about("foldingRange", "main.s", json!({})), json!([{ "startLine": 1, "endLine": 4 }]));
    assert_eq!(
        editor.about("selectionRange", "main.s", json!({ "positions": [position(2, 8)] }))[0]["range"],
        range((2, 7), (2, 13))
    );
    assert_eq!(
        editor.about("semanticTokens/range", "main.s", everything.clone())["data"].as_array().unwrap()[..5],
        [0, 8, 6, 0, 0]
    );
    assert_eq!(editor.about("documentLink", "library.s", json!({}))[0]["target"], editor.uri("more.inc"));
    assert_eq!(editor.about("codeLens", "main.s", json!({}))[1]["command"]["command"], "addend.debug");
    assert_eq!(
        editor.about("formatting", "library.s", json!({ "options": { "tabSize": 4, "insertSpaces": true } }))
            [0]["newText"],
        "    "
    );

    let at_call = json!({ "textDocument": { "uri": editor.uri("library.s") }, "position": position(5, 3) });
    assert_eq!(
        editor.ask("addend/expandMacro", at_call),
        json!({ "name": "twice", "expansion": "nop\nnop" })
    );

    let item = editor.at("prepareCallHierarchy", "main.s", 2, 8)[0].take();
    let caller = editor.ask("callHierarchy/incomingCalls", json!({ "item": item }))[0]["from"].take();
    assert_eq!(editor.ask("callHierarchy/outgoingCalls", json!({ "item": caller }))[0]["to"], item);

    let renamed =
        editor.about("rename", "main.s", json!({ "position": position(2, 8), "newName": "thrice" }));
    assert_eq!(renamed["changes"][editor.uri("library.s")].as_array().unwrap().len(), 2);

    assert_eq!(editor.about("inlayHint", "main.s", everything.clone()), json!([]));
    editor.tell(
        "workspace/didChangeConfiguration",
        json!({ "settings": { "addend": { "hints": { "sizes": true } } } }),
    );
    assert_eq!(editor.about("inlayHint", "main.s", everything)[0]["label"], "12 bytes");

    editor.edit("main.s", (2, 7), (2, 13), "tripel");
    let actions = editor.about(
        "codeAction",
        "main.s",
        json!({ "range": range((2, 0), (2, 0)), "context": { "diagnostics": [] } }),
    );
    assert_eq!(actions[0]["edit"]["changes"][editor.uri("main.s")][0]["newText"], "triple");
}

#[test]
fn a_storm_of_edits_requests_and_cancellations_gets_one_answer_each() {
    let project = two_files();
    let mut editor = Editor::start(project.root());
    editor.open("main.s");
    let place = json!({ "textDocument": { "uri": editor.uri("main.s") }, "position": position(2, 8) });
    let ids = 1_000_000..1_000_200;
    for id in ids.clone() {
        editor.edit("main.s", (4, 0), (4, 0), "    nop\n");
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": "textDocument/hover", "params": place });
        editor.connection.send(&request);
        editor.tell("$/cancelRequest", json!({ "id": id - id % 3 }));
    }
    for id in ids {
        let answer = editor.connection.wait("an answer", |message| message["id"] == id);
        let was_given_up = [-32800, -32801].iter().any(|code| answer["error"]["code"] == *code);
        assert!(was_given_up || answer["result"].to_string().contains("triple"), "{answer}");
    }
    assert_eq!(editor.about("foldingRange", "main.s", json!({}))[0]["endLine"], 204);
}

#[test]
fn a_version_that_goes_back_is_still_the_editors_text() {
    let project = two_files();
    let mut editor = Editor::start(project.root());
    editor.open("main.s");
    let document = json!({ "uri": editor.uri("main.s"), "version": -5 });
    let changes = json!([{ "text": MAIN.replace("triple", "gone") }]);
    editor.tell("textDocument/didChange", json!({ "textDocument": document, "contentChanges": changes }));
    editor.expect_codes("main.s", &["undefined-symbol"]);
}

/// Windows lets nobody remove a process's working folder.
#[cfg(unix)]
#[test]
fn files_and_folders_may_vanish() {
    let project = two_files();
    let mut editor = Editor::start(project.root());
    editor.open("main.s");
    editor.expect_codes("main.s", &[]);
    std::fs::remove_dir_all(project.root()).unwrap();
    assert_eq!(editor.at("definition", "main.s", 2, 8)[0]["uri"], editor.uri("library.s"));
    editor.tell("textDocument/didSave", json!({ "textDocument": { "uri": editor.uri("main.s") } }));
    editor.expect_codes("main.s", &["undefined-symbol"]);
    editor.tell("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri("main.s") } }));
    editor.expect_codes("main.s", &[]);
}

#[test]
fn a_file_is_answered_in_the_spelling_that_it_was_opened_with() {
    let project = Project::new(&[("mes cours/été.s", "")]);
    let mut editor = Editor::start(project.root());
    let accented = editor.uri("mes cours/%c3%a9t%c3%a9.s");
    for uri in
        [&accented, "file:///c%3A/Users/a%20b/main.s", "file:///D:/main.s", "file://server/share/main.s"]
    {
        let document = json!({ "uri": uri, "languageId": "asm", "version": 1, "text": "x: b x\n add x0\n" });
        editor.tell("textDocument/didOpen", json!({ "textDocument": document }));
        editor.connection.wait("an error", |it| {
            it["params"]["uri"] == uri && it["params"]["diagnostics"][0]["severity"] == 1
        });
        let place = json!({ "textDocument": { "uri": uri }, "position": position(0, 5) });
        assert_eq!(editor.ask("textDocument/definition", place)[0]["uri"], uri);
    }
}

#[cfg(unix)]
#[test]
fn symbolic_links_lead_to_the_same_files() {
    let project = Project::new(&[("real/main.s", MAIN), ("common/library.s", LIBRARY)]);
    for (target, link) in
        [("real", "link"), ("../common", "real/library"), ("..", "real/up"), (".", "real/again")]
    {
        std::os::unix::fs::symlink(target, project.root().join(link)).unwrap();
    }
    let mut editor = Editor::start(&project.root().join("link"));
    let main = project.root().join("real/main.s").display().to_string();
    editor.open(&main);
    editor.expect_codes(&main, &[]);
    let definitions = editor.at("definition", &main, 2, 8);
    assert_eq!(
        (&definitions[0]["uri"], &definitions[1]),
        (&json!(editor.uri("library/library.s")), &Value::Null)
    );
    editor.edit(&main, (2, 7), (2, 13), "gone");
    editor.expect_codes(&main, &["undefined-symbol"]);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_flat_over_many_edits() {
    let project = two_files();
    project.write("main.s", format!("{MAIN}/* {} */\n", "padding ".repeat(4000)));
    let mut editor = Editor::start(project.root());
    editor.open("main.s");
    let mut peak_after = |edits: std::ops::Range<u32>| {
        for edit in edits {
            let name = format!("missing{edit}_");
            editor.edit("main.s", (2, 7), (2, 99), &name);
            editor.published("main.s", |found| {
                found.iter().any(|it| it["message"].to_string().contains(&name))
            });
            editor.at("hover", "main.s", 2, 8);
        }
        editor.connection.peak_kilobytes()
    };
    let (early, late) = (peak_after(0..100), peak_after(100..600));
    // Keeping just the text of each version would add 16 MB.
    assert!(late < early + 6000, "{early} kB grew to {late} kB");
}
