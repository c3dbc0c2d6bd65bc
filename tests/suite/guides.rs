//! The guides of the manual work as they are written.
#![cfg(unix)]

use addend_tests::debugger::Debugger;
use addend_tests::guide::follow;
use serde_json::json;

#[test]
fn coursework() {
    follow("docs/coursework.md");
}

#[test]
fn firmware() {
    follow("docs/firmware.md");
}

#[test]
fn llvm_ir() {
    follow("docs/ir-guide.md");
}

#[test]
fn debugging() {
    follow("docs/debugging.md");
}

#[test]
fn new_processor() {
    let project = follow("docs/new-processor.md");
    let mut debugger = Debugger::launch(project.root(), json!({ "program": project.root().join("main.s") }));
    debugger.break_at("main.s", json!([{ "line": 6 }]));
    for (command, line, value) in [("configurationDone", 6, "6"), ("next", 7, "42"), ("stepBack", 6, "6")] {
        debugger.go(command);
        assert!(debugger.place().contains(&format!("main.s:{line}")));
        assert_eq!(debugger.value("r2").split(' ').next(), Some(value));
    }
}
