//! Each limit of docs/limits.md is met under a cap on memory and on processor time, and is named.
#![cfg(unix)]

use addend_tests::{Project, binary};

const START: &str = ".global _start\n_start: ret\n";

/// Runs a command with 2 GB of data and a minute of processor time, and checks that it prints `words`.
#[track_caller]
fn says(project: &Project, command: &str, words: &str) {
    let script = format!("ulimit -d 2000000; ulimit -t 60; exec \"$0\" {command} 2>&1");
    let output = project.command("sh").args(["-c", &script]).arg(binary()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let start: String = printed.chars().take(1000).collect();
    assert!(matches!(output.status.code(), Some(0..=2)), "`{command}` gave {}: {start}", output.status);
    assert!(printed.contains(words), "`{command}` did not say `{words}`: {start}");
}

#[track_caller]
fn refused(name: &str, text: &str, words: &str) {
    says(&Project::new(&[(name, text)]), &format!("check {name}"), words);
}

fn nested(open: &str, inner: &str, close: &str) -> String {
    [&open.repeat(5000), inner, &close.repeat(5000)].concat()
}

#[test]
fn file_size() {
    let project = Project::new(&[("a.isa", &"#\n".repeat(600_000)), ("main.s", START)]);
    for name in ["a.s", "a.ll", "a.ld"] {
        std::fs::File::create(project.root().join(name)).unwrap().set_len(3 << 30).unwrap();
        says(&project, &format!("check {name}"), "past the limit of 1024 MiB");
    }
    says(&project, "as --target a.isa main.s", "at most 1 MiB");
}

#[test]
fn nesting() {
    refused("a.s", &format!(".quad {}", nested("(", "1", ")")), "limit of 256");
    refused("a.s", ".macro m\nm\nm\n.endm\nm", "limit of 128 levels");
    refused("a.S", &format!("#if {}\n#endif", nested("(", "1", ")")), "limit of 200");
    refused("a.ll", &format!("%t = type {}", nested("{", "i8", "}")), "limit of 200");
    refused("a.ld", &format!("a = {};", nested("(", "1", ")")), "more than 200 deep");
    says(&Project::new(&[("addend.toml", &format!("a = {}", nested("[", "", "]")))]), "check", "recursion");
}

#[test]
fn expansion() {
    refused("a.s", ".rept 1000000000\nnop\n.endr", "limit of 128 MiB");
    let doubling: String = (0..60).map(|n| format!("#define a{n} a{0} a{0}\n", n + 1)).collect();
    refused("a.S", &(doubling + "a0"), "limit of 4 MiB");
}

#[test]
fn includes() {
    refused("a.s", ".include \"a.s\"\n.include \"a.s\"", "limit of 16 times");
    refused("a.S", "#include \"a.S\"\n#include \"a.S\"", "limit of 200");
    let project = Project::new(&[("a.ld", "INCLUDE i0"), ("i9", "a = 1;"), ("more", "@more @more")]);
    (0..9).for_each(|n| project.write(&format!("i{n}"), format!("INCLUDE i{}\n", n + 1).repeat(9)));
    says(&project, "check a.ld", "limit of 1000 includes");
    says(&project, "link @more", "limit of 1000 response files");
}

#[test]
fn section_and_output_size() {
    refused("a.s", ".space 1 << 40", "limit of 256 MiB");
    refused("a.s", ".bss\n.space 1 << 60", "limit");
    let script = "SECTIONS { .text : { *(.text) . += 0x200000000; BYTE(1) } }";
    says(&Project::new(&[("a.s", START), ("a.ld", script)]), "build -T a.ld a.s", "limit of 4 GiB");
}

#[test]
fn output_within_the_limit_but_past_the_memory() {
    let with_gap = |size: &str| {
        let script = format!("SECTIONS {{ .text 0x1000 : {{ *(.text) . += {size}; BYTE(1) }} }}");
        Project::new(&[("a.s", START), ("a.ld", &script)])
    };
    let (huge, large) = (with_gap("0xf0000000"), with_gap("0x30000000"));
    says(&huge, "build -T a.ld a.s", "there is no memory for");
    says(&huge, "run -T a.ld a.s", "there is no memory for");
    large.addend(&["as", "a.s"]);
    for format in ["ihex", "srec", "uf2"] {
        says(&large, &format!("link -T a.ld a.o --oformat {format}"), "there is no memory for");
    }
}

#[test]
fn data_in_ir() {
    let variable = |n| format!("@v{n} = constant [200000000 x i8] zeroinitializer\n");
    let module = (0..50).map(variable).collect::<String>() + "define i32 @main() {\n  ret i32 0\n}\n";
    says(&Project::new(&[("a.ll", &module)]), "run a.ll", "limit of 256 MiB");
}

#[test]
fn diagnostics_shown() {
    refused("a.s", &"add x0\n".repeat(1200), "200 more are past the limit of 1000");
    refused("a.s", &"add x0; ".repeat(900), "a.s:1:7193\n");
}

#[test]
fn a_pipe_or_a_device_is_never_read() {
    let project = Project::new(&[("sub/main.s", START)]);
    project.tool("mkfifo", &["pipe", "pipe.s", ".gitignore", "sub/.ignore"]);
    for path in ["pipe", "/dev/zero"] {
        for line in [".incbin", ".include", "#include"] {
            project.write("a.S", format!("{line} \"{path}\"\n"));
            says(&project, "as a.S", "not a regular file");
        }
    }
    for command in ["check pipe.s", "as pipe.s", "link pipe", "link @pipe", "offload list pipe"] {
        says(&project, command, "not a regular file");
    }
    says(&project, "check", "not a regular file");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_is_read_only_up_to_the_size_that_it_states() {
    let text = "start: .incbin \"/proc/self/pagemap\"\n.if . == start\n.error \"it is empty\"\n.endif\n";
    says(&Project::new(&[("a.s", text)]), "as a.s", "it is empty");
}

/// Each of these would pass the cap if its time grew with the square of its length.
#[test]
fn long_runs_of_one_thing_are_read_once() {
    refused("a.ld", &"/* ".repeat(200_000), "this comment is never closed");
    refused("a.ld", &"a = 1; /* b\n".repeat(50_000), "this comment is never closed");
    refused("a.ld", &format!("/*\n{}*/ a b", "{NAME}\n".repeat(300_000)), "a.ld:300002");
    let caller = |n| format!("define void @caller{n}() {{\n  call void @callee{n}()\n  ret void\n}}\n");
    refused("a.ll", &(0..10_000).map(caller).collect::<String>(), "did you mean `@caller0`?");
    let long = "a".repeat(300_000);
    refused("a.s", &format!("mov x0, x1\n.L{long}1: b .L{long}2"), "undefined-label");
    let aliases: String = (0..40_000).map(|n| format!("@a{n} = alias i8, ptr @a{}\n", n + 1)).collect();
    let main = "@a40000 = global i8 0\ndefine i32 @main() {\n  ret i32 0\n}\n";
    says(&Project::new(&[("a.ll", &(aliases + main))]), "run --count a.ll", " instructions");
}
