//! The server and the adapter exit when their client goes, whatever they are doing.

use std::io::{BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use addend_tests::client::{PATIENCE, framed, read_message};
use addend_tests::{Project, binary};
use serde_json::{Value, json};

const ENDLESS: &str = ".global _start\n_start: b .\n.bss\nzeros: .zero 1 << 20\n";

/// Starts `addend VERB` and sends it the messages. Nothing reads what it answers.
fn start(project: &Project, verb: &str, messages: &[Value]) -> Child {
    let mut command = project.command(binary());
    let mut process = command.arg(verb).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let bytes: Vec<u8> = messages.iter().flat_map(|it| framed(it.to_string().as_bytes())).collect();
    process.stdin.as_mut().unwrap().write_all(&bytes).unwrap();
    process
}

/// Closes the input, and gives the exit status.
fn leave(mut process: Child) -> Option<i32> {
    drop(process.stdin.take());
    status(process)
}

fn status(mut process: Child) -> Option<i32> {
    let since = Instant::now();
    while process.try_wait().unwrap().is_none() && since.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(20));
    }
    let _ = process.kill();
    process.wait().unwrap().code()
}

fn request(command: &str, arguments: Value) -> Value {
    json!({ "seq": 1, "type": "request", "command": command, "arguments": arguments })
}

fn launch() -> Vec<Value> {
    ["initialize", "launch", "configurationDone"].map(|command| request(command, json!({}))).into()
}

#[test]
fn before_the_first_message_and_in_the_middle_of_one() {
    let project = Project::new(&[]);
    for (verb, status) in [("lsp", 1), ("dap", 0)] {
        for sent in ["", "Content-Le", "Content-Length: 99999999999\r\n\r\n{"] {
            let mut process = start(&project, verb, &[]);
            process.stdin.as_mut().unwrap().write_all(sent.as_bytes()).unwrap();
            assert_eq!(leave(process), Some(status), "{verb} after {sent:?}");
        }
    }
}

#[test]
fn while_a_program_runs_for_ever() {
    let project = Project::new(&[("a.s", ENDLESS)]);
    let mut adapter = start(&project, "dap", &launch());
    let mut output = BufReader::new(adapter.stdout.take().unwrap());
    let started =
        std::iter::from_fn(|| read_message(&mut output)).find(|it| it["command"] == "configurationDone");
    assert_eq!(started.unwrap()["success"], true);
    assert_eq!(leave(adapter), Some(0));
}

/// An answer that is larger than a pipe, and that nobody reads, keeps its request from ever ending.
#[test]
fn in_the_middle_of_a_request() {
    let project = Project::new(&[("a.s", ENDLESS)]);
    let read = request("readMemory", json!({ "memoryReference": "zeros", "count": 1 << 20 }));
    let adapter = start(&project, "dap", &[launch(), vec![read]].concat());

    let call =
        |method: &str, params| json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
    let server =
        start(&project, "lsp", &[call("initialize", json!({})), call(&"long".repeat(100_000), json!({}))]);
    assert_eq!([adapter, server].map(leave), [Some(0), Some(1)]);
}

#[test]
fn when_the_process_that_the_editor_named_ends() {
    let project = Project::new(&[]);
    let editor = start(&project, "dap", &[]);
    let initialize =
        |id| json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "processId": id } });
    let mut server = start(&project, "lsp", &[initialize(editor.id())]);
    read_message(&mut BufReader::new(server.stdout.as_mut().unwrap())).unwrap();
    leave(editor);
    assert_eq!(status(server), Some(1));

    // As from inside a container, where the editor's process cannot be seen.
    let mut server = addend_tests::client::Connection::start("lsp", project.root());
    server.send(&initialize(1 << 30));
    server.send(&json!({ "jsonrpc": "2.0", "id": 2, "method": "shutdown" }));
    server.send(&json!({ "jsonrpc": "2.0", "method": "exit" }));
    assert_eq!(server.exit_status().code(), Some(0));
}
