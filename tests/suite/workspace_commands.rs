//! `check`, `build`, `fmt`, `init` and `explain`.

use std::path::MAIN_SEPARATOR;
use std::process::Output;

use addend_tests::Project;
use serde_json::{Value, json};

const MAIN: &str = ".global _start\n_start:\n    bl seven\n    mov x8, #93\n    svc #0\n";
const SEVEN: &str = ".global seven\nseven:\n    mov x0, #7\n    ret\n";

fn status_and_errors(output: Output) -> (i32, String) {
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap().replace(MAIN_SEPARATOR, "/"))
}

#[test]
fn json_counts_characters_from_one_whatever_the_line_endings() {
    let project = Project::new(&[("main.s", "\u{feff}.global _start\r\n_start: /* é */ b gone")]);
    let output = project.addend(&["check", "--format", "json"]);
    let mut found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(found["message"].take().as_str().unwrap().contains("gone"));
    let expected = json!({ "file": "main.s", "line": 2, "column": 19, "end_line": 2, "end_column": 23,
        "severity": "error", "code": "undefined-symbol", "message": null, "related": [] });
    assert_eq!((found, output.status.code()), (expected, Some(1)));
}

#[test]
fn what_is_checked_depends_on_the_paths() {
    let project = Project::new(&[("main.s", MAIN), ("seven.s", SEVEN), ("other.s", "    nop\n")]);
    for (paths, status) in [
        (&[][..], 0),
        (&["."], 0),
        (&["main.s"], 0),
        (&["main.s", "seven.s"], 0),
        (&["main.s", "other.s"], 1),
        (&["absent.s"], 2),
    ] {
        assert_eq!(project.addend(&[&["check"], paths].concat()).status.code(), Some(status), "{paths:?}");
    }
}

#[test]
fn clangs_flags_are_taken_joined_or_apart() {
    let project = Project::new(&[
        ("a.s", "#include \"b.h\"\n    mov REGISTER, VALUE\n    ret\n"),
        ("inc/b.h", "#define VALUE 1\n"),
    ]);
    let check = |flags: &[&str]| {
        project.addend(&[&["check", "-x", "assembler-with-cpp", "a.s"], flags].concat()).status.code()
    };
    assert_eq!(check(&["-Iinc", "-D", "REGISTER=x0"]), Some(0));
    assert_eq!(check(&["-Ielsewhere", "-DREGISTER=x0"]), Some(1));
    assert_eq!(check(&["--target", "x86_64-linux-gnu"]), Some(2));
}

#[test]
fn text_output_survives_bytes_that_are_not_text() {
    let project = Project::new(&[]);
    project.write("a.s", b"    mov x0, x1\n\xff\x1b[2J /* \xe9 */ add x0,\n");
    let (status, shown) = status_and_errors(project.addend(&["check"]));
    assert!(status == 1 && shown.contains("a.s:2") && !shown.contains('\x1b'), "{shown}");
}

#[test]
fn build_writes_each_program_under_its_own_name() {
    let project = Project::new(&[("one/main.s", MAIN), ("two/main.s", MAIN), ("seven.s", SEVEN)]);
    assert_eq!(
        status_and_errors(project.addend(&["build"])),
        (0, "wrote build/one-main\nwrote build/two-main\n".into())
    );
    assert_eq!(project.addend(&["run", "build/one-main"]).status.code(), Some(7));
    assert_eq!(project.addend(&["build", "-o", "out"]).status.code(), Some(2));
    assert_eq!(project.addend(&["build", "two/main.s", "-o", "out", "--emit", "map"]).status.code(), Some(0));
    assert!(String::from_utf8_lossy(&project.read("out.map")).contains("seven"));
}

#[test]
fn build_writes_nothing_after_an_error_and_never_over_a_source() {
    let project = Project::new(&[("main.s", MAIN)]);
    assert_eq!(project.addend(&["build"]).status.code(), Some(1));
    assert!(!project.root().join("build").exists());
    project.write("seven.s", SEVEN);
    assert_eq!(project.addend(&["build", "-o", "seven.s"]).status.code(), Some(1));
    assert_eq!(project.read("seven.s"), SEVEN.as_bytes());
}

#[test]
fn a_program_may_start_at_main() {
    let project = Project::new(&[("a.s", &SEVEN.replace("seven", "main"))]);
    assert_eq!(project.addend(&["build"]).status.code(), Some(0));
    assert_eq!(project.addend(&["run", "build/a"]).status.code(), Some(7));
    assert_eq!(project.addend(&["run", "a.s"]).status.code(), Some(7));
}

#[test]
fn a_main_in_an_object_gets_the_built_in_library() {
    let main = ".global main\nmain:\n    neg x0, x0\n    b labs\n";
    let project = Project::new(&[("c/a.s", main)]);
    assert!(project.addend(&["as", "c/a.s", "-o", "a.o"]).status.success());
    assert_eq!(status_and_errors(project.addend(&["run", "a.o", "--", "x", "y"])), (3, String::new()));
}

#[test]
fn a_program_with_its_own_start_calls_the_library_after_init_too() {
    let project = Project::new(&[("a.s", ".global _start\n_start:\n    mov x0, #5\n    bl exit\n")]);
    assert_eq!(status_and_errors(project.addend(&["run"])), (5, String::new()));
    assert!(project.addend(&["init"]).status.success());
    assert_eq!(status_and_errors(project.addend(&["run"])), (5, String::new()));
}

#[test]
fn a_function_that_no_library_has_is_named_before_the_run() {
    let project = Project::new(&[("a.s", ".global _main\n_main:\n    mov x0, #0\n    b _fork\n")]);
    let (status, errors) = status_and_errors(project.addend(&["run"]));
    assert!(
        status != 0 && errors.contains("has no `fork`: define it, or add a static C library"),
        "{errors}"
    );
}

#[test]
fn init_writes_a_configuration_that_works_and_keeps_one_that_exists() {
    let project = Project::new(&[
        ("src/main.S", &format!("#include \"empty.h\"\n{MAIN}")),
        ("inc/empty.h", ""),
        ("seven.s", SEVEN),
    ]);
    assert_eq!(project.addend(&["init"]).status.code(), Some(0));
    assert_eq!(status_and_errors(project.addend(&["check"])), (0, String::new()));
    assert_eq!(project.addend(&["run", "main"]).status.code(), Some(7));
    project.write("addend.toml", "# mine\n");
    assert_eq!(project.addend(&["init"]).status.code(), Some(1));
    assert_eq!(project.read("addend.toml"), b"# mine\n");
}

#[test]
fn fmt_keeps_line_endings_and_bytes_that_are_not_text() {
    let (before, after) =
        (b"f:\r\n  mov x0,x1  \r\n  .ascii \"\xe9 \"", b"f:\r\n  mov x0, x1\r\n  .ascii \"\xe9 \"\r\n");
    let project = Project::new(&[]);
    project.write("a.s", before);
    assert_eq!(
        (project.addend(&["fmt", "--check"]).status.code(), project.read("a.s")),
        (Some(1), before.to_vec())
    );
    assert_eq!((project.addend(&["fmt"]).status.code(), project.read("a.s")), (Some(0), after.to_vec()));
    assert_eq!(project.addend(&["fmt", "--check"]).status.code(), Some(0));
}

#[test]
fn fmt_says_why_it_leaves_a_file_alone() {
    let project = Project::new(&[("a.s", "    nop\n.ascii \"one\n  ret   \nthree\"\n")]);
    let before = project.read("a.s");
    let warning = String::from_utf8(project.addend(&["fmt"]).stderr).unwrap();
    assert!(warning.starts_with("warning: `a.s` is left as it is, since its blanks matter"), "{warning}");
    assert_eq!(project.read("a.s"), before);
}

#[test]
fn explain_knows_each_code_and_suggests_one_for_a_slip() {
    let project = Project::new(&[]);
    assert!(
        String::from_utf8_lossy(&project.addend(&["explain", "stack-unbalanced"]).stdout)
            .contains("stack pointer")
    );
    let (status, shown) = status_and_errors(project.addend(&["explain", "undefined-symbl"]));
    assert!(status == 2 && shown.contains("`undefined-symbol`"), "{shown}");
}

#[test]
fn a_script_and_a_flag_can_each_add_an_object() {
    for setting in ["script = \"a.ld\"", "flags = [\"-Lobjects\", \"-l:seven.o\"]"] {
        let configuration = format!("[[program]]\nname = \"a\"\nsources = [\"main.s\"]\n{setting}\n");
        let script = "SEARCH_DIR(objects) INPUT(seven.o)\n";
        let project = Project::new(&[
            ("addend.toml", &configuration),
            ("main.s", MAIN),
            ("objects/seven.s", SEVEN),
            ("a.ld", script),
        ]);
        assert!(project.addend(&["as", "objects/seven.s", "-o", "objects/seven.o"]).status.success());
        assert_eq!(status_and_errors(project.addend(&["run"])), (7, String::new()));
    }
}

#[test]
#[ignore = "needs the static C library for aarch64-linux-gnu"]
fn a_program_may_call_anything_that_the_installed_c_library_has() {
    let main = ".global main\nmain:\n    mov x0, #64\n    b ffsll\n";
    assert_eq!(status_and_errors(Project::new(&[("a.s", main)]).addend(&["run"])), (7, String::new()));
}

#[test]
fn a_large_file_is_part_of_a_run_only_if_it_has_something_that_the_program_needs() {
    let large = |start: &str| format!("{start}{}", "    nop\n".repeat(40_000));
    let by_macro = ".macro f name\n.global se\\name\nse\\name:\n.endm\nf ven\nmov x0, #7\nret\n";
    for (beside, start) in [("", SEVEN), ("", by_macro), (SEVEN, ".global other\nother:\n")] {
        let project = Project::new(&[("main.s", MAIN), ("small.s", beside), ("large.s", &large(start))]);
        assert_eq!(project.addend(&["run", "main.s"]).status.code(), Some(7), "{start}");
    }
    let own_abs = large(".global abs\nabs:\n    mov x0, #7\n    ret\n");
    let project = Project::new(&[("main.s", ".global main\nmain: b abs\n"), ("large.s", &own_abs)]);
    assert_eq!(project.addend(&["run", "main.s"]).status.code(), Some(7));
}

#[test]
fn a_position_independent_program_may_start_at_main() {
    let project = Project::new(&[
        ("main.s", ".global main\nmain:\n    mov x0, #-7\n    b labs\n"),
        ("addend.toml", "[[program]]\nname = 'p'\nsources = ['main.s']\noutput = 'pie'\n"),
    ]);
    assert_eq!(status_and_errors(project.addend(&["check"])).0, 0);
    assert_eq!(status_and_errors(project.addend(&["run"])), (7, String::new()));
}

#[test]
fn a_file_that_another_includes_has_no_error_by_itself() {
    let project =
        Project::new(&[("all.s", ".set STEP, 8\n.include \"part.s\"\n"), ("part.s", "tst x0, #STEP\n")]);
    let (status, shown) = status_and_errors(project.addend(&["check", "part.s"]));
    assert!(status == 0 && shown.contains("all.s includes this file"), "{shown}");
}

#[test]
fn running_a_file_lets_one_beside_it_override_its_weak_definition() {
    let main = format!("{MAIN}.weak seven\nseven:\n    mov x0, #1\n    ret\n");
    for padding in [0, 40_000] {
        let strong = format!("{SEVEN}{}", "    nop\n".repeat(padding));
        let project = Project::new(&[("main.s", &main), ("strong.s", &strong)]);
        assert_eq!(project.addend(&["run", "main.s"]).status.code(), Some(7), "{padding}");
    }
}

#[test]
fn the_script_that_a_flag_names_is_used_or_else_missed() {
    let tiny = "MEMORY { ROM : ORIGIN = 0, LENGTH = 2 }\nSECTIONS { .text : { *(.text) } > ROM }\n";
    let project =
        Project::new(&[("src/a.s", ".global _start\n_start: b .\n"), ("src/b.s", ""), ("tiny.ld", tiny)]);
    for command in ["check src", "check src/a.s src/b.s", "build src/a.s", "run src/a.s"] {
        for (script, words) in [("tiny.ld", "region-overflow"), ("gone.ld", "gone.ld")] {
            let arguments: Vec<_> = command.split(' ').chain(["-T", script]).collect();
            let (status, errors) = status_and_errors(project.addend(&arguments));
            assert!(status == 1 && errors.contains(words), "{arguments:?}: {errors}");
        }
    }
}

#[test]
fn a_fault_in_a_script_is_all_that_a_build_reports() {
    let files = [("a.s", ".global begin\nbegin: ldr x0, =top\nb .\n"), ("a.ld", "ENTRY(begin)\ntop = ;\n")];
    let (_, errors) = status_and_errors(Project::new(&files).addend(&["build", "-T", "a.ld", "a.s"]));
    assert!(errors.contains("script-syntax") && errors.matches(" --> ").count() == 1, "{errors}");
}

#[test]
fn a_compilation_database_that_is_not_json_is_named() {
    let source = ".global _start\n_start: tst x0, #MASK\nb .\n";
    let project = Project::new(&[("a.S", source), ("compile_commands.json", "[{},]")]);
    for verb in ["check", "build"] {
        let (_, errors) = status_and_errors(project.addend(&[verb]));
        assert!(errors.contains("its flags are not used: trailing comma at line 1"), "{errors}");
    }
}

#[test]
fn no_verb_writes_over_its_input() {
    let project =
        Project::new(&[("a.s", ".global _start\n_start: b .\n"), ("b.isa", "format boot\n  image\n")]);
    project.addend(&["build", "-o", "a.elf"]);
    project.addend(&["offload", "pack", "--image", "file=a.elf,triple=aarch64", "-o", "a.bin"]);
    for (command, input) in [
        ("as a.s -o ./a.s", "a.s"),
        ("convert --to b.isa a.elf -o a.elf", "a.elf"),
        ("convert --to b.isa a.elf -o b.isa", "b.isa"),
        ("offload pack --image file=a.elf,triple=aarch64 -o a.elf", "a.elf"),
        ("offload extract a.bin -o a.bin", "a.bin"),
    ] {
        let before = project.read(input);
        let (status, errors) = status_and_errors(project.addend(&command.split(' ').collect::<Vec<_>>()));
        assert!(
            status == 2 && errors.contains("would be overwritten") && project.read(input) == before,
            "{command}"
        );
    }
}

#[test]
fn check_knows_every_name_that_the_built_in_library_has() {
    for triple in ["aarch64-linux-gnu", "arm64-apple-macos", "aarch64-pc-windows-msvc", "thumbv7m-none-eabi"]
    {
        let library = addend_emulator::library::object(&triple.parse().unwrap(), false);
        let exports =
            library.symbols.iter().filter(|it| it.binding != addend_linker_core::graph::Binding::Local);
        let exports = exports.filter(|it| !it.name.contains("__addend_"));
        let uses: String = exports.map(|symbol| format!(".dc.a \"{}\"\n", symbol.name)).collect();
        let main = if triple.contains("apple") { "_main" } else { "main" };
        let project = Project::new(&[
            ("a.s", &format!(".global {main}\n{main}: b .\n.data\n{uses}")),
            ("addend.toml", &format!("[[program]]\nname = 'a'\ntarget = '{triple}'\nsources = ['a.s']\n")),
        ]);
        let (status, messages) = status_and_errors(project.addend(&["check"]));
        assert!(status == 0 && !messages.contains("undefined"), "{triple}: {messages}");
    }
}

#[test]
fn a_program_for_apples_systems_is_inspected_but_not_written() {
    let project = Project::new(&[("a.s", ".global _main\n_main: b _puts\n")]);
    let (status, message) = status_and_errors(project.addend(&["build"]));
    assert!(status == 1 && message.contains("writing Mach-O files is not supported"), "{message}");
    let sizes = project.addend(&["inspect", "--sizes"]);
    assert!(sizes.status.success() && String::from_utf8_lossy(&sizes.stdout).contains("_main"), "{sizes:?}");
}

#[test]
fn a_long_choice_of_programs_is_cut_short_and_each_can_be_named() {
    let project = Project::new(&[]);
    for folder in 10..33 {
        project.write(&format!("{folder}/a.s"), format!(".global main\nmain: mov w0, #{folder}\nret\n"));
        project.write(&format!("{folder}/addend.toml"), "[[program]]\nname = 'same'\nsources = ['a.s']\n");
    }
    let (_, message) = status_and_errors(project.addend(&["run"]));
    assert!(message.contains("one: 10/a.s, 11/a.s") && message.ends_with(", or 3 more\n"), "{message}");
    assert_eq!(project.addend(&["run", "11/a.s"]).status.code(), Some(11));
}
