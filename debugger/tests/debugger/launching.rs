//! What can be launched, and what is said of a program that cannot.

use addend_debugger::{Event, Motion, Settings};
use addend_syntax::SourceFile;

use crate::fixture::*;

const EXIT: &str = ".global _start\n_start:\n mov x0, #1\n mov x8, #93\n svc #0\n";

#[test]
fn unsaved_text_is_what_runs() {
    let mut files = Files::new(A64, EXIT);
    files
        .launch
        .documents
        .push(SourceFile::new(files.folder.path().join("main.s"), EXIT.replace("#1", "#2")));
    assert_eq!(files.debug(&Settings::default()).go(Motion::Start), Event::Exited(2));
}

#[test]
fn a_program_that_does_not_link_gives_its_errors() {
    let error = Files::new(A64, &format!("{EXIT} bl missing\n")).launch.load().err().unwrap().to_string();
    assert!(error.contains("main.s:6:5: ") && error.contains("`missing`"), "{error}");
}

#[test]
fn c_files_that_are_not_built_are_named() {
    let text = format!("{EXIT} bl helper\n//- helper.c\nint helper(void) {{ return 1; }}\n");
    let error = Files::new(A64, &text).launch.load().err().unwrap().to_string();
    assert!(error.contains("helper.c") && error.contains("helper.o"), "{error}");
}

#[test]
fn a_file_with_no_entry_point_suggests_a_call() {
    let (_, report) = Files::new(A64, ".global f\nf: ret\n").launch.load().ok().unwrap();
    assert!(report.advice.unwrap().contains("`call`"));
}
