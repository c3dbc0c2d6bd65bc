//! Rules of the LSP 3.17 and DAP specifications that no editor of ours depends on.

use addend_tests::Project;
use addend_tests::client::{Connection, Editor, range};
use addend_tests::debugger::Debugger;
use serde_json::{Value, json};

const MAIN: &str =
    ".global _start\n_start:\n    bl work\n    mov x8, #93\n    svc #0\n// Does *a_lot*.\nwork:\n    ret\n";

fn project() -> Project {
    Project::new(&[("main.s", MAIN)])
}

fn request(connection: &mut Connection, method: &str, params: Value) -> Value {
    connection.send(&json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }));
    connection.wait(method, |message| message["id"] == method)
}

#[test]
fn requests_outside_the_servers_life_have_their_own_errors() {
    let (project, query) = (project(), json!({ "query": "work" }));
    let server = &mut Connection::start("lsp", project.root());
    assert_eq!(request(server, "workspace/symbol", query.clone())["error"]["code"], -32002);
    request(server, "initialize", json!({ "rootPath": project.root() }));
    assert_eq!(request(server, "workspace/symbol", query.clone())["result"][0]["name"], "work");
    assert_eq!(request(server, "initialize", json!({ "capabilities": {} }))["error"]["code"], -32600);
    assert_eq!(request(server, "$/unknown", json!({}))["error"]["code"], -32601);

    server.send(&json!({ "id": 99, "result": 1, "error": 2 }));
    server.send(&json!({ "jsonrpc": "2.0", "method": "$/unknown" }));
    assert_eq!(request(server, "shutdown", Value::Null).get("result"), Some(&Value::Null));
    assert_eq!(request(server, "workspace/symbol", query)["error"]["code"], -32600);
    assert!(server.backlog.iter().all(|message| message.get("error").is_none()), "{:?}", server.backlog);
}

#[test]
fn a_capability_from_a_later_version_is_ignored() {
    let project = project();
    let capabilities = json!({
        "textDocument": { "hover": { "contentFormat": ["hologram"] } },
        "general": { "positionEncodings": ["utf-8"] },
    });
    let editor = Editor::with_capabilities(project.root(), capabilities);
    assert_eq!(editor.initialized["capabilities"]["positionEncoding"], "utf-8");
}

#[test]
fn answers_have_the_forms_that_the_editor_takes() {
    let project = project();
    let answers = |features: Value| {
        let mut editor = Editor::with_capabilities(project.root(), json!({ "textDocument": features }));
        let label =
            editor.at("signatureHelp", "main.s", 3, 12)["signatures"][0]["parameters"][0]["label"].take();
        (editor.at("hover", "main.s", 2, 8)["contents"].take(), label)
    };
    let (hover, label) = answers(json!({ "hover": { "contentFormat": ["plaintext"] } }));
    let text = hover["value"].as_str().unwrap();
    assert!(
        hover["kind"] == "plaintext" && text.contains("Does *a_lot*.") && !text.contains("```"),
        "{hover}"
    );
    assert!(label.is_string(), "{label}");

    let offsets =
        json!({ "signatureInformation": { "parameterInformation": { "labelOffsetSupport": true } } });
    let (hover, label) = answers(json!({ "signatureHelp": offsets }));
    assert!(hover["kind"] == "markdown" && label.is_array(), "{hover} {label}");
}

#[test]
fn rename_has_options_only_for_an_editor_that_prepares() {
    let project = project();
    let offered = |rename: Value| {
        let editor =
            Editor::with_capabilities(project.root(), json!({ "textDocument": { "rename": rename } }));
        editor.initialized["capabilities"]["renameProvider"].clone()
    };
    assert_eq!(offered(json!({})), true);
    assert_eq!(offered(json!({ "prepareSupport": true })), json!({ "prepareProvider": true }));
}

#[test]
fn an_editor_that_cannot_take_them_gets_no_action_literals_or_related_places() {
    let project = Project::new(&[("main.s", "mvo x0, x1\ntwice: nop\ntwice: nop\n")]);
    let gets = |capabilities: Value| {
        let mut editor = Editor::with_capabilities(project.root(), json!({ "textDocument": capabilities }));
        editor.open("main.s");
        let params = json!({ "range": range((0, 1), (0, 1)), "context": { "diagnostics": [] } });
        let actions = editor.about("codeAction", "main.s", params);
        let report = editor.about("diagnostic", "main.s", json!({}));
        [!actions[0].is_null(), report.to_string().contains("relatedInformation")]
    };
    assert_eq!(gets(json!({})), [true, true]);
    assert_eq!(
        gets(json!({ "codeAction": {}, "publishDiagnostics": { "relatedInformation": false } })),
        [false, false]
    );
}

#[test]
fn only_the_kinds_of_action_that_are_asked_for_are_offered() {
    let project = Project::new(&[("main.s", &MAIN.replace("bl work", "bl wrok"))]);
    let mut editor = Editor::start(project.root());
    let mut count = |only: &[&str]| {
        let params =
            json!({ "range": range((2, 8), (2, 8)), "context": { "diagnostics": [], "only": only } });
        editor.about("codeAction", "main.s", params).as_array().unwrap().len()
    };
    assert_eq!([count(&["quickfix"]), count(&["source.organizeImports", "quick"])], [1, 0]);
}

#[test]
fn a_stop_says_which_kind_of_breakpoint_it_was() {
    let project = project();
    let mut it = Debugger::launch(project.root(), json!({ "program": "main.s" }));
    it.ask("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "work" }] }));
    it.ask(
        "setInstructionBreakpoints",
        json!({ "breakpoints": [{ "instructionReference": "_start", "offset": 8 }] }),
    );
    assert_eq!(it.go("configurationDone")["reason"], "function breakpoint");
    assert_eq!(it.go("continue")["reason"], "instruction breakpoint");
}

#[test]
fn the_paths_in_a_launchs_flags_are_relative_to_its_folder() {
    let main = "#include <status.h>\n.global _start\n_start: ldr x0, =STATUS + more\nmov x8, #93\nsvc #0\n";
    let project = Project::new(&[
        ("work/main.S", main),
        ("work/one/status.h", "#define STATUS 1\n"),
        ("work/two/status.h", "#define STATUS 2\n"),
        ("work/ld/a.ld", "more = 40;\nSECTIONS { .text 0x10000 : { *(.text) } }\n"),
    ]);
    let configuration = json!({ "program": "main.S", "cwd": "work", "flags": ["-Itwo", "-Tld/a.ld"] });
    assert_eq!(Debugger::launch(project.root(), configuration).finish("configurationDone"), 42);
}

#[test]
fn a_completion_replaces_what_has_been_typed() {
    let project = project();
    let mut it = Debugger::launch(project.root(), json!({ "program": "main.s" }));
    let targets =
        it.ask("completions", json!({ "text": "x0\n4 + wor", "line": 2, "column": 8 }))["targets"].take();
    assert_eq!(targets, json!([{ "label": "work", "start": 5, "length": 3 }]));
}

#[test]
fn an_error_marks_the_users_text_as_private() {
    let project = project();
    let mut it = Debugger::start(project.root(), json!({}));
    let error = it.request("launch", json!({ "program": "{mine}.s" }))["body"]["error"].take();
    assert_eq!(error["format"], "{text}");
    assert!(error["variables"]["text"].as_str().unwrap().contains("{mine}.s"), "{error}");
}

#[test]
fn the_adapter_takes_what_editors_really_send() {
    let project = project();
    let mut it = Debugger::start(project.root(), json!({}));
    let documents = json!([{ "path": "main.s", "text": format!("{MAIN}// HALF\n") }]);
    let arguments = json!({ "program": "main.s", "env": { "UNSET": null }, "documents": documents });
    let launch = json!({ "seq": 900, "type": "request", "command": "launch", "arguments": arguments });
    it.connection.send_bytes(launch.to_string().replace("HALF", "\\ud800").as_bytes());
    it.event("initialized");
    it.ask("restart", json!({ "arguments": { "program": "main.s", "args": null, "env": [] } }));
    assert_eq!(it.event("exited")["exitCode"], 0);
}

#[test]
fn a_request_outlives_edits_to_other_files() {
    let long = format!("{MAIN}{}", "    add x0,x0,#1\n".repeat(20_000));
    let project = Project::new(&[("main.s", &long), ("other.s", "nop\n")]);
    let mut editor = Editor::start(project.root());
    editor.open("main.s");
    let params = json!({ "textDocument": { "uri": editor.uri("main.s") }, "position": { "line": 2, "character": 8 }, "newName": "toil" });
    for method in ["textDocument/diagnostic", "textDocument/rename"] {
        editor.edit("main.s", (0, 0), (0, 0), " ");
        editor
            .connection
            .send(&json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }));
        editor.open("other.s");
        editor.edit("other.s", (0, 0), (0, 0), "nop\n");
        let answer = editor.connection.wait(method, |message| message["id"] == method);
        assert!(answer["result"].is_object(), "{answer}");
    }
}

#[test]
fn values_that_the_library_lacks_cost_an_editor_nothing() {
    let project = project();
    let server = &mut Connection::start("lsp", project.root());
    let capabilities = json!({ "textDocument": { "hover": { "contentFormat": ["hologram", "plaintext"] } } });
    request(
        server,
        "initialize",
        json!({ "rootPath": project.root(), "trace": "compact", "capabilities": capabilities }),
    );
    let uri = addend_tests::client::uri(&project.root().join("main.s"));
    let at = json!({ "textDocument": { "uri": uri }, "position": { "line": 2, "character": 8 } });
    assert_eq!(request(server, "textDocument/hover", at)["result"]["contents"]["kind"], "plaintext");
}

#[test]
fn a_shutdown_that_was_refused_does_not_count() {
    let project = project();
    let server = &mut Connection::start("lsp", project.root());
    assert_eq!(request(server, "shutdown", Value::Null)["error"]["code"], -32002);
    server.send(&json!({ "jsonrpc": "2.0", "method": "exit" }));
    assert_eq!(server.exit_status().code(), Some(1));
}

#[test]
fn a_token_that_a_range_starts_in_is_whole() {
    let project = project();
    let mut editor = Editor::start(project.root());
    let tokens = editor.about("semanticTokens/range", "main.s", json!({ "range": range((2, 9), (3, 0)) }));
    assert_eq!(tokens["data"].as_array().unwrap()[..3], [2, 7, 4]);
}

#[test]
fn a_handle_from_an_earlier_stop_is_refused() {
    let project = project();
    let mut it = Debugger::launch(project.root(), json!({ "program": "main.s", "stopOnEntry": true }));
    let handles = |it: &mut Debugger, motion: &str, line: u32| {
        it.go(motion);
        let targets = it.ask("gotoTargets", json!({ "source": it.source("main.s"), "line": line }));
        let scopes = it.ask("scopes", json!({ "frameId": 1 }));
        json!({ "variablesReference": scopes["scopes"][0]["variablesReference"], "targetId": targets["targets"][0]["id"] })
    };
    let (old, new) = (handles(&mut it, "configurationDone", 4), handles(&mut it, "next", 5));
    assert_eq!(it.refusal("variables", old.clone()), "these variables are from an earlier stop");
    assert_eq!(it.refusal("goto", old), "there is no such target");
    it.ask("variables", new.clone());
    it.ask("goto", new);
}

#[test]
fn a_change_is_announced_to_each_view_of_memory() {
    let project = Project::new(&[("main.s", &format!("{MAIN}.data\nbuffer: .skip 20000\n"))]);
    let mut it = Debugger::start(project.root(), json!({ "supportsMemoryEvent": true }));
    it.ask("launch", json!({ "program": "main.s", "stopOnEntry": true }));
    it.go("configurationDone");
    it.ask("writeMemory", json!({ "memoryReference": "buffer", "offset": 3, "data": "AQI=" }));
    assert_eq!(it.event("memory"), json!({ "memoryReference": "buffer", "offset": 3, "count": 2 }));

    it.ask("readMemory", json!({ "memoryReference": "buffer", "offset": 8, "count": 8 }));
    it.ask("readMemory", json!({ "memoryReference": "buffer + 4", "count": 64 }));
    it.ask("setExpression", json!({ "expression": "u8[buffer + 9]", "value": "7" }));
    assert_eq!(it.event("memory"), json!({ "memoryReference": "buffer + 4", "offset": 0, "count": 64 }));
    assert_eq!(it.event("memory"), json!({ "memoryReference": "buffer", "offset": 3, "count": 13 }));
}

#[test]
fn a_list_that_is_cut_short_says_so() {
    let project = Project::new(&[("main.s", &format!("{MAIN}.data\nbuffer: .skip 20000\n"))]);
    let mut it = Debugger::launch(project.root(), json!({ "program": "main.s", "stopOnEntry": true }));
    it.go("configurationDone");
    let array = it.ask("evaluate", json!({ "expression": "u8[buffer; 20000]" }));
    let listed = it.ask("variables", json!({ "variablesReference": array["variablesReference"] }));
    assert_eq!(listed["variables"][10_000]["value"], "only 10000 entries are shown at once");
}

#[test]
fn the_editors_indent_serves_a_file_that_has_none() {
    let script = "SECTIONS {\n.text : { *(.text) }\n}\n";
    let project = Project::new(&[("none.s", "nop\n"), ("own.s", " nop\nret\n"), ("none.ld", script)]);
    let mut editor = Editor::start(project.root());
    for (has_spaces, indent) in [(true, "   "), (false, "\t")] {
        let options = json!({ "options": { "tabSize": 3, "insertSpaces": has_spaces } });
        let indents = ["none.s", "own.s", "none.ld"]
            .map(|file| editor.about("formatting", file, options.clone())[0]["newText"].take());
        assert_eq!(indents, [indent, " ", indent]);
    }
}
