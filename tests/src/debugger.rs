//! A small client that drives `addend dap`, as an editor does.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::client::Connection;

/// An editor with `addend dap` running in one folder. Files are named relative to that.
pub struct Debugger {
    pub connection: Connection,
    root: PathBuf,
    sequence: u64,
}

impl Debugger {
    /// Starts the adapter, with these arguments to `initialize`.
    pub fn start(root: &Path, abilities: Value) -> Debugger {
        let mut debugger =
            Debugger { connection: Connection::start("dap", root), root: root.to_owned(), sequence: 0 };
        debugger.ask("initialize", abilities);
        debugger
    }

    /// Launches a program, which starts at `configurationDone`.
    pub fn launch(root: &Path, configuration: Value) -> Debugger {
        let mut debugger = Debugger::start(root, json!({ "adapterID": "addend" }));
        debugger.ask("launch", configuration);
        debugger.event("initialized");
        debugger
    }

    /// The whole response, which may be a failure.
    pub fn request(&mut self, command: &str, arguments: Value) -> Value {
        self.sequence += 1;
        let seq = self.sequence;
        self.connection
            .send(&json!({ "seq": seq, "type": "request", "command": command, "arguments": arguments }));
        self.connection.wait(command, |message| message["request_seq"] == seq)
    }

    /// The body of the response to a request that has to succeed.
    pub fn ask(&mut self, command: &str, arguments: Value) -> Value {
        let mut response = self.request(command, arguments);
        assert!(response["success"] == true, "{command} failed: {response}");
        response["body"].take()
    }

    /// The message of a request that has to fail.
    pub fn refusal(&mut self, command: &str, arguments: Value) -> String {
        let response = self.request(command, arguments);
        assert!(response["success"] == false, "{command} succeeded: {response}");
        response["message"].as_str().expect("a failure has a message").to_owned()
    }

    /// The body of the next event with this name.
    pub fn event(&mut self, name: &str) -> Value {
        self.connection.wait(name, |message| message["event"] == name)["body"].take()
    }

    fn run_until(&mut self, command: &str, wanted: &str) -> Value {
        self.ask(command, json!({ "threadId": 1 }));
        let mut rest = self.connection.wait(wanted, |it| it["event"] == "stopped" || it["event"] == "exited");
        assert!(rest["event"] == wanted, "after {command}: {rest}");
        rest["body"].take()
    }

    /// Sends a request that sets the program going, and gives the `stopped` event that follows.
    pub fn go(&mut self, command: &str) -> Value {
        self.run_until(command, "stopped")
    }

    /// Sends a request that lets the program run to its end, and gives its status.
    pub fn finish(&mut self, command: &str) -> i64 {
        self.run_until(command, "exited")["exitCode"].as_i64().expect("it is a number")
    }

    pub fn source(&self, file: &str) -> Value {
        json!({ "path": PathBuf::from_iter(&self.root.join(file)) })
    }

    /// Replaces a file's breakpoints, and gives what became of them.
    pub fn break_at(&mut self, file: &str, breakpoints: Value) -> Value {
        self.ask("setBreakpoints", json!({ "source": self.source(file), "breakpoints": breakpoints }))["breakpoints"].take()
    }

    /// The innermost frame, as `file:line`.
    pub fn place(&mut self) -> String {
        let frame = self.ask("stackTrace", json!({ "threadId": 1, "levels": 1 }))["stackFrames"][0].take();
        format!("{}:{}", frame["source"]["name"].as_str().unwrap_or_default(), frame["line"])
    }

    pub fn value(&mut self, expression: &str) -> String {
        let body = self.ask("evaluate", json!({ "expression": expression, "context": "watch" }));
        body["result"].as_str().expect("it is text").to_owned()
    }
}
