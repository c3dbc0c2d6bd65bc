//! Analyzes text, and asks LLVM's own tools about it.

use std::process::{Command, Output};

use addend_ir::{Analysis, Module, analyze};
use addend_syntax::{Edit, SourceFile};

/// A valid module with a little of everything.
pub const TOUR: &str = include_str!("tour.ll");

pub fn file(text: &str) -> SourceFile {
    SourceFile::new("test.ll", text.to_owned())
}

pub fn module(text: &str) -> Module {
    let mut analysis = analyze(file(text));
    assert_eq!(problems(&analysis), [""; 0], "{text}");
    analysis.modules.remove(0)
}

/// Each diagnostic as its code and the text that it underlines.
pub fn problems(analysis: &Analysis) -> Vec<String> {
    let text = |span: addend_syntax::Span| {
        String::from_utf8_lossy(&analysis.modules[0].file.text[span.range()]).into_owned()
    };
    analysis.diagnostics.iter().map(|it| format!("{} {}", it.code.name, text(it.span))).collect()
}

pub fn edited(text: &str, edits: &[Edit]) -> String {
    edits.iter().rfold(text.to_owned(), |mut text, edit| {
        text.replace_range(edit.span.range(), &edit.text);
        text
    })
}

/// Runs a reference tool on a module.
pub fn tool(program: &str, arguments: &[&str], text: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.ll");
    std::fs::write(&path, text).unwrap();
    Command::new(program)
        .args(arguments)
        .arg(path)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {program}: {error}"))
}

/// What `opt` finds wrong with a module, if anything.
pub fn opt_refusal(text: &str) -> Option<String> {
    let output = tool("opt-22", &["-passes=verify", "-disable-output"], text);
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}
