//! Small clients that drive the binary over its pipes, as an editor does.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

/// Only a hang lasts this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A server on the framing that LSP and DAP share. It is killed when dropped.
pub struct Connection {
    process: Child,
    inbox: Receiver<Value>,
    /// What has arrived and nobody has waited for yet, in order.
    pub backlog: Vec<Value>,
}

impl Connection {
    /// Runs `addend VERB` in `folder`.
    pub fn start(verb: &str, folder: &Path) -> Connection {
        let mut command = Command::new(crate::binary());
        command.arg(verb).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().expect("addend starts");
        let mut output = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, inbox) = mpsc::channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|it| sender.send(it))
        });
        Connection { process, inbox, backlog: Vec::new() }
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    pub fn send(&mut self, message: &Value) {
        self.send_bytes(message.to_string().as_bytes());
    }

    /// Frames a body that need not be JSON.
    pub fn send_bytes(&mut self, body: &[u8]) {
        self.process
            .stdin
            .as_mut()
            .expect("it is piped")
            .write_all(&framed(body))
            .expect("the server is running");
    }

    /// Takes the first message that is wanted. An LSP request to the editor is answered with `null`.
    pub fn wait(&mut self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.backlog.iter().position(&is_wanted) {
            return self.backlog.remove(index);
        }
        loop {
            let message = self.inbox.recv_timeout(PATIENCE);
            let message =
                message.unwrap_or_else(|error| panic!("no {what}: {error}, after {:#?}", self.backlog));
            if message.get("method").is_some() && message.get("id").is_some() {
                self.send(&json!({ "jsonrpc": "2.0", "id": message["id"], "result": null }));
            }
            if is_wanted(&message) {
                return message;
            }
            self.backlog.push(message);
        }
    }

    /// The most memory that the server has held. Only Linux tells.
    pub fn peak_kilobytes(&self) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).expect("it is running");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        peak.and_then(|peak| peak.parse().ok()).expect("the kernel reports it")
    }

    /// Waits for the server to end by itself, with its input still open.
    pub fn exit_status(&mut self) -> ExitStatus {
        while self.inbox.recv_timeout(PATIENCE).is_ok() {}
        assert!(self.inbox.try_recv() == Err(mpsc::TryRecvError::Disconnected), "the server did not exit");
        self.process.wait().expect("it was started")
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn framed(body: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

pub fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let mut headers = output.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers.by_ref().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())?;
    headers.for_each(drop);
    serde_json::from_reader(output.take(length)).ok()
}

/// An editor with `addend lsp` running on one folder. Files are named relative to that.
pub struct Editor {
    pub connection: Connection,
    /// The server's answer to `initialize`.
    pub initialized: Value,
    root: PathBuf,
    sequence: u64,
}

impl Editor {
    /// With no optional capability, so that diagnostics are pushed and columns are in UTF-16.
    pub fn start(root: &Path) -> Editor {
        Editor::with_capabilities(root, json!({}))
    }

    pub fn with_capabilities(root: &Path, capabilities: Value) -> Editor {
        let connection = Connection::start("lsp", root);
        let mut editor = Editor { connection, initialized: Value::Null, root: root.to_owned(), sequence: 0 };
        editor.initialized =
            editor.ask("initialize", json!({ "rootUri": editor.uri(""), "capabilities": capabilities }));
        editor.tell("initialized", json!({}));
        editor
    }

    pub fn uri(&self, file: &str) -> String {
        uri(&self.root.join(file))
    }

    pub fn tell(&mut self, method: &str, params: Value) {
        self.connection.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// The whole response, which may be an error.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.sequence += 1;
        let id = self.sequence;
        self.connection.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        self.connection.wait(method, |message| message["id"] == id && message.get("method").is_none())
    }

    /// The result of a request that has to succeed.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params);
        assert!(response.get("error").is_none(), "{method} failed: {response}");
        response["result"].take()
    }

    /// Asks `textDocument/METHOD` about a file, with `more` among the parameters.
    pub fn about(&mut self, method: &str, file: &str, mut more: Value) -> Value {
        more["textDocument"] = json!({ "uri": self.uri(file) });
        self.ask(&format!("textDocument/{method}"), more)
    }

    /// Asks `textDocument/METHOD` at a line and a column, both from 0.
    pub fn at(&mut self, method: &str, file: &str, line: u32, column: u32) -> Value {
        self.about(method, file, json!({ "position": position(line, column), "context": { "includeDeclaration": true, "triggerKind": 1, "isRetrigger": false } }))
    }

    /// Opens a file with the text that it has on the disk.
    pub fn open(&mut self, file: &str) {
        let text = std::fs::read_to_string(self.root.join(file)).expect("the file is text");
        let document = json!({ "uri": self.uri(file), "languageId": "asm", "version": 0, "text": text });
        self.tell("textDocument/didOpen", json!({ "textDocument": document }));
    }

    /// Replaces the text between two places, each a line and a column, and forgets what has arrived so far.
    pub fn edit(&mut self, file: &str, start: (u32, u32), end: (u32, u32), text: &str) {
        self.connection.backlog.clear();
        self.sequence += 1;
        let change = json!({ "range": range(start, end), "text": text });
        let document = json!({ "uri": self.uri(file), "version": self.sequence });
        self.tell("textDocument/didChange", json!({ "textDocument": document, "contentChanges": [change] }));
    }

    /// Waits until diagnostics that are wanted are published for a file, and returns them.
    pub fn published(&mut self, file: &str, is_wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let uri = self.uri(file);
        let list = |message: &Value| message["params"]["diagnostics"].as_array().cloned();
        let fits = |message: &Value| {
            message["params"]["uri"] == uri && list(message).is_some_and(|it| is_wanted(&it))
        };
        list(&self.connection.wait(&format!("such diagnostics for {file}"), fits)).unwrap_or_default()
    }

    /// Waits until a file's diagnostics have exactly these codes.
    pub fn expect_codes(&mut self, file: &str, codes: &[&str]) -> Vec<Value> {
        self.published(file, |diagnostics| diagnostics.iter().map(|it| &it["code"]).eq(codes))
    }
}

pub fn uri(path: &Path) -> String {
    let path = path.display().to_string().replace('\\', "/").replace(' ', "%20").replace('é', "%C3%A9");
    format!("file:///{}", path.trim_start_matches('/'))
}

pub fn position(line: u32, column: u32) -> Value {
    json!({ "line": line, "character": column })
}

pub fn range(start: (u32, u32), end: (u32, u32)) -> Value {
    json!({ "start": position(start.0, start.1), "end": position(end.0, end.1) })
}
