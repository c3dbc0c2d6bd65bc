//! `addend link` as a stand-in for ld.

use addend_tests::Project;
use expect_test::expect;

use super::{A64, archive, start, succeed, with_objects};

fn project() -> Project {
    let project = with_objects(
        A64,
        &[
            ("main.s", &start("bl first")),
            ("first.s", ".global first\nfirst: b second"),
            ("second.s", ".global second\nsecond: mov x0, #9\nret"),
            ("unused.s", ".global unused\nunused: bl nowhere"),
        ],
    );
    project.write("lib/libparts.a", archive(&project, &["second.o", "unused.o", "first.o"]));
    project
}

fn status(project: &Project, program: &str) -> Option<i32> {
    project.addend(&["run", program]).status.code()
}

/// The status and the first line that it prints.
fn failure(project: &Project, arguments: &str) -> String {
    let output = project.addend(&arguments.split(' ').collect::<Vec<_>>());
    format!(
        "{} {}\n",
        output.status.code().unwrap(),
        String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()
    )
}

#[test]
fn every_way_of_naming_a_library_finds_its_members() {
    let project = project();
    project.write("with space.rsp", "-o 'a.out' \"main.o\"\r\n@inner");
    project.write("inner", "-L lib -l parts");
    project.write("lib/libscript.so", "/* a script */ GROUP(libparts.a)");
    for arguments in [
        "main.o -Llib -lparts",
        "-L lib -l:libparts.a main.o",
        "--sysroot=. main.o --library-path==/lib -( -lscript -)",
    ] {
        succeed(&project, &format!("link {arguments} -oout"));
        assert_eq!(status(&project, "out"), Some(9), "{arguments}");
    }
    assert!(project.addend(&["link", "@with space.rsp"]).status.success());
    assert_eq!(project.read("a.out"), project.read("out"));
}

#[test]
fn wrong_usage_and_wrong_inputs_say_what_is_wrong() {
    let project = project();
    project.write("loop", "@loop");
    project.write("thumb.s", "nop");
    succeed(&project, "as --target thumbv7m-none-eabi thumb.s -o thumb.o");
    project.write("short.o", &project.read("main.o")[..100]);
    let cases = [
        "-r main.o",
        "-emit-relocs main.o",
        "--icf=all main.o",
        "-z retpolineplt main.o",
        "-EB main.o",
        "main.o -o",
        "@loop",
        "main.o -lmissing",
        "main.s",
        "short.o",
        "first.o second.o thumb.o",
        "main.o --whole-archive lib/libparts.a",
        "main.o lib/libparts.a -o main.o",
        "second.o --fatal-warnings",
    ];
    expect![[r#"
        2 error: the option `-r` is not supported
        2 error: the option `-emit-relocs` is not supported
        2 error: `--icf=all` is not supported
        2 error: `-z retpolineplt` is not supported
        2 error: the option `-EB` is not supported
        2 error: `-o` needs a value
        2 error: `@loop` is past the limit of 1000 response files; does it name itself?
        1 error[missing-input]: cannot find `-lmissing` in any folder given by -L
        1 error[bad-input]: cannot link main.s: it is source text; `addend build` assembles and links in one step
        1 error[bad-input]: cannot link short.o: it is truncated or corrupt (Invalid ELF section header offset/size/alignment)
        1 error[bad-input]: cannot link thumb.o: it is Arm code in ELF format, and the program is for aarch64-linux-gnu
        1 error[undefined-symbol]: libparts.a(unused.o): `nowhere` is not defined (at .text+0x0)
        1 error: cannot write `main.o`: it is one of the inputs
        1 error[missing-entry]: the entry point `_start` is not defined
    "#]].assert_eq(&cases.map(|case| failure(&project, &format!("link {case}"))).concat());
    assert!(!project.root().join("a.out").exists());
}

#[test]
fn definitions_and_raw_files_become_symbols() {
    let body = "adrp x1, _binary_blob_bin_start\nldrb w0, [x1, :lo12:_binary_blob_bin_start]\nldr x1, =_binary_blob_bin_size\nldr x2, =extra\nmadd x0, x1, x2, x0";
    let project = with_objects(A64, &[("main.s", &start(body)), ("blob.bin", "\x05abc")]);
    succeed(&project, "link main.o -b binary blob.bin --defsym extra=2*5");
    assert_eq!(status(&project, "a.out"), Some(45));
}

#[test]
#[cfg(target_os = "linux")]
fn the_output_can_be_a_redirected_stream() {
    let project = project();
    let file = std::fs::File::create(project.root().join("stream")).unwrap();
    let arguments = ["link", "main.o", "lib/libparts.a", "-o", "/dev/fd/1"];
    assert!(project.command(addend_tests::binary()).args(arguments).stdout(file).status().unwrap().success());
    assert_eq!(status(&project, "stream"), Some(9));
}

#[test]
fn a_failed_link_still_reports_its_memory_and_keeps_the_old_output() {
    let project = project();
    project.write(
        "small.ld",
        "MEMORY { ROM (rx) : ORIGIN = 0, LENGTH = 16 }\nSECTIONS { .text : { *(.text) } }",
    );
    project.write("a.out", "old");
    let output = project.addend(&[
        "link",
        "main.o",
        "lib/libparts.a",
        "-Tsmall.ld",
        "--print-memory-usage",
        "-Map=map",
    ]);
    expect![[r#"
        Memory region         Used Size  Region Size  %age Used
                     ROM:         24  B        16  B    150.00%
    "#]]
    .assert_eq(&String::from_utf8_lossy(&output.stdout));
    assert!(
        String::from_utf8(project.read("map"))
            .unwrap()
            .replace('\\', "/")
            .contains("lib/libparts.a(second.o) for `second` in libparts.a(first.o)")
    );
    assert_eq!((output.status.code(), project.read("a.out")), (Some(1), b"old".to_vec()));
}

#[cfg(unix)]
#[test]
fn it_is_the_linker_under_the_names_that_compilers_call() {
    let project = project();
    for name in ["ld", "ld.addend", "arm-none-eabi-ld"] {
        std::os::unix::fs::symlink(addend_tests::binary(), project.root().join(name)).unwrap();
        let version = addend_tests::succeed(project.command(project.root().join(name)).arg("--version"));
        assert!(version.contains("compatible with GNU linkers"), "{version}");
    }
}

#[test]
fn a_script_links_the_files_that_it_names() {
    let project = project();
    project.write(
        "link.ld",
        "SECTIONS { .text 0x10000 : { second.o(.text) first.o *(.text) } /DISCARD/ : { unused.o(*) } }",
    );
    succeed(&project, "link -T link.ld main.o ./first.o");
    assert_eq!(status(&project, "a.out"), Some(9));
}

#[test]
fn another_program_lends_its_addresses() {
    let project = with_objects(
        super::CORTEX_M,
        &[("rom.s", ".global service\n.thumb_func\nservice: bx lr"), ("user.s", ".word service")],
    );
    succeed(&project, "link rom.o -Ttext=0x1000 -e service -o rom.elf");
    succeed(&project, "link user.o --just-symbols=rom.elf -e 0 --oformat=binary");
    assert_eq!(project.read("a.out"), [1, 0x10, 0, 0]);
}

#[test]
fn a_thin_archive_leads_to_its_members() {
    let project = project();
    let header = |name: &str| format!("{:<48}{:<10}`\n", format!("{name}/"), project.read(name).len());
    project.write("thin.a", format!("!<thin>\n{}{}", header("first.o"), header("second.o")));
    succeed(&project, "link main.o thin.a");
    assert_eq!(status(&project, "a.out"), Some(9));
}

#[test]
fn a_fault_in_a_library_is_shown_on_the_line_that_pulled_it_in() {
    let project = project();
    project.write("main.s", start("nop\nbl unused"));
    project.write(
        "addend.toml",
        format!("[[program]]\nname = 'p'\ntarget = '{A64}'\nsources = ['main.s', 'lib/libparts.a']"),
    );
    let found: serde_json::Value =
        serde_json::from_slice(&project.addend(&["check", "--format", "json"]).stdout).unwrap();
    assert_eq!((found["file"].as_str(), found["line"].as_u64()), (Some("main.s"), Some(4)));
    assert_eq!(found["message"], "libparts.a(unused.o): `nowhere` is not defined (at .text+0x0)");
}
