use addend_tests::Project;

#[test]
fn wrong_usage_exits_with_2() {
    assert_eq!(Project::new(&[]).addend(&["--no-such-flag"]).status.code(), Some(2));
}

#[test]
fn the_examples_in_each_verbs_help_work() {
    let start = ".global _start\n_start:\n    mov x0, #0\n    mov x8, #93\n    svc #0\n";
    let config = "[[program]]\nname = \"firmware\"\nsources = [\"start.S\"]\n";
    let prepared = |verb: &str| {
        let project =
            Project::new(&[("print.s", ""), ("boot.S", "bx lr\n"), ("boot.isa", "format boot\n  image\n")]);
        ["hello.s", "main.s", "start.S", "src/a.s"].iter().for_each(|name| project.write(name, start));
        project.addend(&["build", "main.s", "-o", "app.elf"]);
        project.addend(&["offload", "pack", "--image", "file=app.elf,triple=aarch64", "-o", "host.o"]);
        if verb == "build" {
            project.write("addend.toml", config);
        }
        project
    };
    for verb in "help run check build as inspect offload convert fmt init explain completions".split(' ') {
        let project = prepared(verb);
        let arguments = ["help", verb];
        let help = project.addend(&arguments[usize::from(verb == "help")..]).stdout;
        let help = String::from_utf8(help).unwrap();
        let examples = help.split_once("Examples:").unwrap_or_else(|| panic!("{help}")).1;
        for line in examples.lines().filter_map(|line| line.strip_prefix("  addend ")) {
            let output = project.addend(&line.split(' ').collect::<Vec<_>>());
            assert!(output.status.success(), "{line}: {output:?}");
        }
    }
}

#[test]
fn completions_know_the_verbs_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = String::from_utf8(Project::new(&[]).addend(&["completions", shell]).stdout).unwrap();
        assert!(["explain", "emit", "target"].iter().all(|word| script.contains(word)), "{shell}: {script}");
    }
}

const COUNT_DOWN: &str =
    ".global _start\n_start: ldr x0, =300000\n1: subs x0, x0, #1\nb.ne 1b\nmov x8, #93\nsvc #0\n";

#[test]
fn both_engines_run_the_same_number_of_instructions() {
    let project = Project::new(&[("main.s", COUNT_DOWN)]);
    for arguments in [&["run", "--count"][..], &["run", "--count", "--interpret"]] {
        assert_eq!(String::from_utf8_lossy(&project.addend(arguments).stderr), "600003 instructions\n");
    }
}

#[test]
#[cfg(unix)]
fn an_interrupt_stops_a_program_and_says_where() {
    use std::io::Read;
    use std::process::Stdio;

    let text =
        ".global _start\n_start: mov x0, #1\nadr x1, _start\nmov x2, #1\nmov x8, #64\nsvc #0\n1: b 1b\n";
    let project = Project::new(&[("main.s", text)]);
    let mut command = project.command(addend_tests::binary());
    let mut running = command.arg("run").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    running.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    project.tool("sh", &["-c", &format!("kill -INT {}", running.id())]);
    let output = running.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("main.s:"), "{output:?}");
}

#[test]
fn a_reader_that_has_gone_away_changes_no_outcome() {
    let project = Project::new(&[("a.s", COUNT_DOWN), ("b.s", COUNT_DOWN)]);
    for (verb, status) in [("explain", 0), ("completions zsh", 0), ("build", 0), ("run", 2), ("init", 0)] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = project.command(addend_tests::binary());
        command.args(verb.split(' ')).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{verb}");
    }
    assert!(project.root().join("build/b").exists());
}

#[test]
fn patched_code_reads_a_result_that_the_old_code_ignored() {
    let source = r#".section .wx, "awx"
        .global _start
        _start: ldr x11, =2000000; adr x1, place; sub x2, sp, #16; ldr w3, patch; mov x0, #0
        again: add x5, x11, #41
            cmp x11, #1; csel x4, x1, x2, eq
            str w3, [x4]
            ic ivau, x4; isb
        place: nop
            mov x5, #0
            subs x11, x11, #1; b.ne again
            mov x8, #93; svc 0
        patch: mov x0, x5"#;
    assert_eq!(Project::new(&[("a.s", source)]).addend(&["run", "a.s"]).status.code(), Some(42));
}

#[test]
fn a_program_can_seek_in_a_file_that_is_its_input() {
    let size = ".global _start\n_start: mov x0, #0; mov x1, #0; mov x2, #2; mov x8, #62; svc #0; mov x8, #93; svc #0\n";
    let project = Project::new(&[("main.s", size), ("input", "sixteen bytes...")]);
    let input = std::fs::File::open(project.root().join("input")).unwrap();
    let status =
        project.command(addend_tests::binary()).args(["run", "main.s"]).stdin(input).status().unwrap();
    assert_eq!(status.code(), Some(16));
}
