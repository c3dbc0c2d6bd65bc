//! `addend as`.

use addend_tests::Project;

const EXIT: &str =
    "#define CODE (BASE + 2)\n.global _start\n_start:\n  mov x0, #CODE\n  mov x8, #93\n  svc #0\n";

#[test]
fn its_object_links_and_runs() {
    let project = Project::new(&[("src/exit.S", EXIT)]);
    assert_eq!(project.addend(&["as", "-DBASE=40", "src/exit.S"]).status.code(), Some(0));
    assert_eq!(project.addend(&["link", "exit.o", "-o", "exit"]).status.code(), Some(0));
    assert_eq!(project.addend(&["run", "exit"]).status.code(), Some(42));
}

#[test]
fn a_signed_pointer_assembles_but_does_not_link() {
    let project = Project::new(&[("a.s", ".global _start\n_start: ret\n.data\n.quad _start@AUTH(ia, 1)\n")]);
    assert_eq!(project.addend(&["as", "a.s"]).status.code(), Some(0));
    let said = String::from_utf8(project.addend(&["link", "a.o"]).stderr).unwrap();
    assert!(said.contains("needs R_AARCH64_AUTH_ABS64, which the linker does not support"), "{said}");
}

#[test]
fn an_error_leaves_no_object() {
    let project = Project::new(&[("a.s", "nop\n  mov x0\n")]);
    let output = project.addend(&["as", "a.s", "--format", "json", "-o", "a.o"]);
    let diagnostic: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &diagnostic["line"], &diagnostic["column"]),
        (Some(1), &2.into(), &3.into())
    );
    assert!(!project.root().join("a.o").exists());
}

#[test]
fn a_hard_link_to_the_old_object_is_left_alone() {
    let project = Project::new(&[("main.s", "ret"), ("cached.o", "old")]);
    std::fs::hard_link(project.root().join("cached.o"), project.root().join("main.o")).unwrap();
    assert!(project.addend(&["as", "main.s"]).status.success());
    assert!(project.read("main.o").starts_with(b"\x7fELF"));
    assert_eq!(project.read("cached.o"), b"old");
}

#[test]
fn wrong_usage_is_refused() {
    let project = Project::new(&[("a.s", "nop\n")]);
    let cases: [(&[&str], &str); 4] = [
        (&["--target", "arm64-apple-macos"], "Mach-O"),
        (&["-o", "./a.s"], "would be overwritten"),
        (&["--target", "x86_64-linux-gnu"], "not a supported target"),
        (&["--no-such-flag"], "--no-such-flag"),
    ];
    for (flags, reason) in cases {
        let output = project.addend(&[&["as", "a.s"], flags].concat());
        assert_eq!(output.status.code(), Some(2), "{flags:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
    }
}

#[test]
#[ignore = "needs gdb-multiarch and ld.lld-22"]
fn gdb_finds_the_lines() {
    let project = Project::new(&[("exit.S", EXIT)]);
    assert!(project.addend(&["as", "-g", "-DBASE=0", "exit.S"]).status.success());
    project.tool("ld.lld-22", &["exit.o", "-o", "exit"]);
    let answer = project.tool("gdb-multiarch", &["-batch", "-nx", "-ex", "info line *_start+4", "exit"]);
    assert!(answer.contains("Line 5 of \"exit.S\""), "{answer}");
}
