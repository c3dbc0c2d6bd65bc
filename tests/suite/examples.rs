//! The programs in `examples/` do what their comments say.

use std::process::{Command, Output};

use addend_tests::{Project, binary, repository};

fn addend(verb: &str, example: &str) -> Output {
    Command::new(binary())
        .arg(verb)
        .current_dir(repository().join("examples").join(example))
        .output()
        .unwrap()
}

#[test]
fn the_working_examples_are_clean_and_run() {
    for (example, printed) in
        [("hello", "Hello from Arm assembly!\n"), ("firmware", "Hello from a Cortex-M4!\n")]
    {
        let checked = addend("check", example);
        assert_eq!((checked.status.code(), String::from_utf8_lossy(&checked.stderr)), (Some(0), "".into()));
        let ran = addend("run", example);
        assert_eq!(
            (ran.status.code(), String::from_utf8_lossy(&ran.stdout)),
            (Some(0), printed.into()),
            "{ran:?}"
        );
    }
}

#[test]
fn the_link_error_is_shown_and_its_comment_mends_it() {
    let checked = addend("check", "link-error");
    let shown = String::from_utf8_lossy(&checked.stderr);
    assert!(shown.contains("error[relocation-misaligned]") && shown.contains("main.s:6"), "{shown}");
    assert_eq!(checked.status.code(), Some(1));

    let read = |name| std::fs::read_to_string(repository().join("examples/link-error").join(name)).unwrap();
    let mended = read("data.s").replace("    .global total", "    .balign 8\n    .global total");
    assert_eq!(
        Project::new(&[("main.s", &read("main.s")), ("data.s", &mended)]).addend(&["run"]).status.code(),
        Some(42)
    );
}

#[test]
fn the_examples_are_formatted() {
    let output = Command::new(binary())
        .args(["fmt", "--check", "examples"])
        .current_dir(repository())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}
