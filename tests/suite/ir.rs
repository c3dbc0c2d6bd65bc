//! Programs that have LLVM IR, through the binary.

use std::process::Output;

use addend_tests::{Project, binary};

const MAIN: &str = r#"@format = private constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @twice(i32)
define i32 @main() {
  %n = call i32 @twice(i32 21)
  call i32 (ptr, ...) @printf(ptr @format, i32 %n)
  ret i32 3
}
"#;
const TWICE: &str = ".global twice\ntwice:\n    add w0, w0, w0\n    ret\n";

fn outcome(output: Output) -> (Option<i32>, String) {
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[test]
fn a_module_runs_with_assembly_and_the_built_in_library() {
    let project = Project::new(&[("main.ll", MAIN), ("twice.s", TWICE)]);
    assert_eq!(outcome(project.addend(&["run"])), (Some(3), "42\n".to_owned()));
}

#[test]
fn undefined_behavior_stops_with_its_cause_unless_that_is_turned_off() {
    let text = "define i32 @main() {\n  %sum = add nsw i8 127, 1\n  %c = icmp slt i8 %sum, 0\n  br i1 %c, label %a, label %a\na:\n  ret i32 7\n}\n";
    let project = Project::new(&[("main.ll", text)]);
    let (_, message) = outcome(project.addend(&["run"]));
    assert!(message.contains("a branch on poison from `%sum`") && message.contains("main.ll:4"), "{message}");
    assert_eq!(outcome(project.addend(&["run", "--no-ub-checks"])), (Some(7), String::new()));
}

#[test]
fn ir_for_other_triples_runs_on_the_built_in_library_alone() {
    let text = MAIN.replace("call i32 @twice(i32 21)", "add i32 21, 21");
    for triple in ["x86_64-pc-linux-gnu", "wasm32", "aarch64-pc-windows-msvc", "arm64-apple-macosx14.0.0"] {
        let project = Project::new(&[("main.ll", &format!("target triple = \"{triple}\"\n{text}"))]);
        assert_eq!(outcome(project.addend(&["run"])), (Some(3), "42\n".to_owned()), "{triple}");
    }
    let text = format!("target triple = \"x86_64-pc-linux-gnu\"\n{}", MAIN.replace("twice", "pthread_join"));
    let (_, message) = outcome(Project::new(&[("main.ll", &text)]).addend(&["run"]));
    assert!(message.contains("the built-in C library has no `pthread_join`"), "{message}");
}

#[test]
fn building_without_llc_says_what_is_missing() {
    let project = Project::new(&[("main.ll", MAIN), ("twice.s", TWICE)]);
    let (status, message) = outcome(project.command(binary()).arg("build").env("PATH", "").output().unwrap());
    assert!(status == Some(1) && message.contains("needs `llc`"), "{message}");
}

#[test]
#[ignore = "needs llc-22, qemu-aarch64 and a static C library for AArch64"]
fn a_module_is_built_through_llc() {
    let project = Project::new(&[("main.ll", MAIN), ("twice.s", TWICE)]);
    assert_eq!(outcome(project.addend(&["build", "-o", "program"])).0, Some(0));
    assert_eq!(
        outcome(project.command("qemu-aarch64").arg("program").output().unwrap()),
        (Some(3), "42\n".to_owned())
    );
}

/// Checks that the IR of a source for each triple, optimized or not, prints what the host's program does.
fn check_against_the_host(compiler: &str, (name, source): (&str, &str), triples: &[&str]) {
    let project = Project::new(&[(name, source)]);
    project.tool(compiler, &[name, "-lm", "-o", "native"]);
    let expected = project.tool(&project.root().join("native").to_string_lossy(), &[]);
    for (triple, level) in triples.iter().flat_map(|triple| [(triple, "-O0"), (triple, "-O2")]) {
        project.tool(compiler, &["-target", triple, level, "-S", "-emit-llvm", name, "-o", "program.ll"]);
        assert_eq!(
            outcome(project.addend(&["run", "program.ll"])),
            (Some(0), expected.clone()),
            "{triple} {level}"
        );
    }
}

#[test]
#[ignore = "needs clang-22 and the C headers for Arm"]
fn clangs_ir_for_c_runs_as_its_machine_code_does() {
    let triples = ["aarch64-linux-gnu", "armv7a-linux-gnueabihf", "x86_64-linux-gnu"];
    check_against_the_host("clang-22", ("features.c", include_str!("ir/features.c")), &triples);
}

#[test]
#[ignore = "needs clang++-22"]
fn clangs_ir_for_cpp_runs_as_its_machine_code_does() {
    check_against_the_host(
        "clang++-22",
        ("features.cpp", include_str!("ir/features.cpp")),
        &["x86_64-linux-gnu"],
    );
}

#[test]
#[ignore = "needs clang-22"]
fn clangs_ir_for_each_system_of_x86_64_calls_the_library_in_its_own_way() {
    let triples =
        ["x86_64-linux-gnu", "x86_64-apple-macos14", "x86_64-pc-windows-msvc", "x86_64-w64-mingw32"];
    check_against_the_host("clang-22", ("conventions.c", include_str!("ir/conventions.c")), &triples);
}

#[test]
fn ir_for_cygwin_is_refused() {
    let text = "target triple = \"x86_64-pc-windows-cygnus\"\ndefine i32 @main() {\n  ret i32 0\n}\n";
    let (status, message) = outcome(Project::new(&[("main.ll", text)]).addend(&["run"]));
    assert!(status != Some(0) && message.contains("Cygwin"), "{message}");
}

#[test]
fn ir_for_an_intel_mac_has_apples_names() {
    let text = r#"target triple = "x86_64-apple-macosx14.0.0"
@text = private constant [3 x i8] c"hi\00"
@__stdoutp = external global ptr
declare i32 @"\01_fputs"(ptr, ptr)
declare i32 @twice(i32)
define i32 @main() {
  %stream = load ptr, ptr @__stdoutp
  call i32 @"\01_fputs"(ptr @text, ptr %stream)
  %n = call i32 @twice(i32 21)
  ret i32 %n
}
"#;
    let twice = format!(".section __TEXT,__text\n{}", TWICE.replace("twice", "_twice"));
    let project = Project::new(&[("main.ll", text), ("twice.s", &twice)]);
    assert_eq!(outcome(project.addend(&["run"])), (Some(42), "hi".to_owned()));
}
