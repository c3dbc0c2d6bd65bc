//! The guides of the manual work as they are written.
#![cfg(unix)]

use addend_tests::guide::follow;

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
