//! A guest tries to leave its folder, through each interface that reaches files.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;

use addend_tests::{Project, binary};

/// Each attempt leaves its result in `x0`, with `path` as the way out and `own` as a file of the guest's.
fn attempts() -> Vec<(&'static str, String)> {
    let system = |number: u32, setup: &str| {
        let body = format!(
            "mov x0, #-100; adr x1, path; mov x2, #0; mov x3, #0; {setup}; mov x8, #{number}; svc #0"
        );
        ("aarch64-linux-gnu", format!("_start: {body}; lsr x0, x0, #63; mov x8, #93; svc #0"))
    };
    let library = |name: &str, second: &str, failure: i32| {
        let body =
            format!("str x30, [sp, #-16]!; adr x0, path; adr x1, {second}; bl {name}; cmp w0, #{failure}");
        ("aarch64-linux-gnu", format!("main: {body}; cset w0, eq; ldr x30, [sp], #16; ret"))
    };
    let semihosted = |operation: u32, block: &str| {
        let call = |operation, block| format!("mov x0, #{operation}; adr x1, {block}; hlt #0xf000");
        let body = format!(
            "{}; lsr x0, x0, #63; adr x1, 2f; str x0, [x1, #8]; {}",
            call(operation, "1f"),
            call(0x18, "2f")
        );
        (
            "aarch64-none-elf",
            format!("_start: {body}; b .\n.data\n.balign 8\n1: .quad {block}\n2: .quad 0x20026, 0"),
        )
    };
    vec![
        system(56, "nop"),
        system(56, "mov x2, #0x241; mov x3, #0x1a4"),
        system(79, "sub x2, sp, #256"),
        system(35, "nop"),
        system(38, "mov x2, #-100; adr x3, own"),
        library("fopen", "writing", 0),
        library("remove", "own", -1),
        library("rename", "own", -1),
        semihosted(0x01, "path, 4, end - path"),
        semihosted(0x0e, "path, end - path"),
        semihosted(0x0f, "path, end - path, own, 3"),
    ]
}

/// Whether an attempt was refused. A refusal must leave what is outside as it was.
fn is_refused((target, code): &(&str, String), path: &str) -> bool {
    let project = Project::new(&[("work/sub/inside", "x"), ("work-too/secret", "kept")]);
    let (work, outside) = (project.root().join("work"), project.root().join("work-too"));
    symlink("../work-too", work.join("relative")).unwrap();
    symlink(&outside, work.join("absolute")).unwrap();
    symlink("..", work.join("sub/up")).unwrap();
    let path = path.replace("ROOT", &project.root().canonicalize().unwrap().to_string_lossy());
    let entry = code.split(':').next().unwrap();
    let data =
        format!(".data\npath: .ascii {path:?}\nend: .byte 0\nown: .asciz \"own\"\nwriting: .asciz \"w\"");
    project.write("work/main.s", format!(".global {entry}\n{code}\n{data}\n"));
    let output =
        project.command(binary()).current_dir(work).args(["run", "--target", target, "main.s"]).output();
    let output = output.unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)) && output.stderr.is_empty(), "{code}: {output:?}");
    assert_eq!(
        (project.read("work-too/secret"), fs::read_dir(outside).unwrap().count()),
        (b"kept".into(), 1)
    );
    output.status.code() == Some(1)
}

#[test]
fn each_attempt_works_inside_the_folder() {
    attempts().iter().for_each(|attempt| assert!(!is_refused(attempt, "sub/up/sub/inside"), "{attempt:?}"));
}

#[test]
fn no_path_leads_out() {
    let paths = [
        "../work-too/secret",
        "sub/../../work-too/secret",
        "ROOT/work-too/secret",
        "ROOT/work/../work-too/secret",
        "relative/secret",
        "absolute/secret",
        "sub/up/../work-too/secret",
        "relative/new",
    ];
    for attempt in attempts() {
        paths.iter().for_each(|path| assert!(is_refused(&attempt, path), "{path} with {attempt:?}"));
    }
}
