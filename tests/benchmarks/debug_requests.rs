//! Each request of the debug adapter, on programs of three sizes.

use addend_tests::debugger::Debugger;
use serde_json::{Value, json};

use crate::inputs::Inputs;
use crate::race::{show, timed};
use crate::sizes::{self, ASSEMBLY, Column, IR, Program};

pub fn table(inputs: &Inputs) {
    sizes::table(inputs, &[ASSEMBLY, IR], column);
}

/// Times the first request of each kind, which has to make whatever the next would find made.
struct Session {
    debugger: Debugger,
    cells: Column,
}

impl Session {
    fn time<T: Default>(&mut self, name: &str, work: impl FnOnce(&mut Debugger) -> T) -> T {
        let mut result = T::default();
        let time = timed(|| result = work(&mut self.debugger));
        self.cells.push((name.to_owned(), show(time)));
        result
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Value {
        self.time(command, |debugger| debugger.ask(command, arguments))
    }

    fn go(&mut self, command: &str, arguments: Value) {
        self.time(command, |debugger| {
            debugger.ask(command, arguments);
            debugger.event("stopped");
        });
    }
}

fn column(Program { project, file, function, .. }: &Program) -> Column {
    let mut session = Session { debugger: Debugger::start(project.root(), json!({})), cells: Vec::new() };
    let (source, thread) = (session.debugger.source(file), || json!({ "threadId": 1 }));
    session.ask("launch", json!({ "program": "p", "cwd": project.root() }));
    session.ask("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": function }] }));
    session.go("configurationDone", json!({}));
    let frame = session.ask("stackTrace", thread())["stackFrames"][0].take();
    let scopes = session.ask("scopes", json!({ "frameId": frame["id"] }))["scopes"].take();
    session.time("variables, of every scope", |debugger| {
        for scope in scopes.as_array().expect("there are scopes") {
            debugger.ask("variables", json!({ "variablesReference": scope["variablesReference"] }));
        }
    });
    session.ask("evaluate", json!({ "expression": format!("{function} + 4") }));
    session.ask("completions", json!({ "text": "sq", "column": 3 }));
    let code = &frame["instructionPointerReference"];
    session.ask(
        "disassemble",
        json!({ "memoryReference": code, "instructionOffset": -200, "instructionCount": 400 }),
    );
    session.ask("readMemory", json!({ "memoryReference": code, "count": 4096 }));
    session.ask("addend/view", json!({ "kind": "disassembly" }));
    session.ask("setInstructionBreakpoints", json!({ "breakpoints": [{ "instructionReference": code }] }));
    session.ask("setBreakpoints", json!({ "source": source, "breakpoints": [{ "line": frame["line"] }] }));
    session.ask("gotoTargets", json!({ "source": source, "line": frame["line"] }));
    let data = session.ask("dataBreakpointInfo", json!({ "name": "environ" }));
    session.ask("setDataBreakpoints", json!({ "breakpoints": [data] }));
    for command in ["next", "stepIn", "stepBack"] {
        session.go(command, thread());
    }
    session.go("restartFrame", json!({ "frameId": 1 }));
    session.go("addend/lastWrite", json!({ "expression": "environ" }));
    session.go("continue", thread());
    session.go("reverseContinue", thread());
    session.ask("setExpression", json!({ "expression": "x9", "value": "1" }));
    session.ask("writeMemory", json!({ "memoryReference": "environ", "data": "AA==" }));
    session.go("restart", json!({}));
    let memory = format!("{} MB", session.debugger.connection.peak_kilobytes() / 1024);
    session.cells.into_iter().chain([("Peak memory".to_owned(), memory)]).collect()
}
