//! C programs, with the built-in library and with static glibc, against glibc under qemu-user.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use addend_emulator::{Config, Console, Engine, Fault, Machine, Stop, Stream};
use addend_linker_core::Image;

use crate::support::{A64, Printed, Source, load, run, succeed};

const INPUT: &str = "12,0x1f word -2.5e1 z and the rest\nabc1 ";
/// A triple, and its reference emulator.
const TARGETS: [(&str, &str); 3] =
    [(A64, "qemu-aarch64"), ("armv7-linux-gnueabihf", "qemu-arm"), ("thumbv7-linux-gnueabihf", "qemu-arm")];

fn compile(folder: &Path, triple: &str, name: &str, flags: &str) -> Vec<u8> {
    let source = format!("{}/tests/emulator/programs/{name}", env!("CARGO_MANIFEST_DIR"));
    let mut clang = Command::new("clang-22");
    succeed(
        clang
            .args(["-target", triple, "-O1", "-fno-builtin", "-o", "out", &source])
            .args(flags.split(' '))
            .current_dir(folder),
    );
    fs::read(folder.join("out")).unwrap()
}

/// Links a program with glibc, and gives it with how it ends and what it prints under qemu.
fn reference(folder: &Path, (triple, qemu): (&str, &str), name: &str) -> (Image, (Stop, String)) {
    let image = Image::read(&compile(folder, triple, name, "-static -fuse-ld=lld -lm").into()).unwrap();
    fs::write(folder.join("input"), INPUT).unwrap();
    let input = File::open(folder.join("input")).unwrap();
    let output =
        Command::new(qemu).args(["./out", "argument"]).current_dir(folder).stdin(input).output().unwrap();
    (image, (Stop::Exited(output.status.code().unwrap()), String::from_utf8(output.stdout).unwrap()))
}

#[track_caller]
fn check(folder: &Path, expected: &(Stop, String), start: impl FnOnce(Config) -> Machine) {
    let printed = Printed::with_input(INPUT);
    let (arguments, folders) = (vec!["out".to_owned(), "argument".to_owned()], vec![folder.to_owned()]);
    let stop = start(Config { arguments, folders, console: Box::new(printed.clone()), ..Config::default() })
        .run(50_000_000);
    let text = printed.text();
    let differing: Vec<_> =
        text.lines().zip(expected.1.lines()).filter(|(ours, theirs)| ours != theirs).collect();
    assert!(differing.is_empty(), "{differing:#?}");
    assert_eq!(&(stop, text), expected);
}

#[test]
#[ignore = "needs clang-22, glibc for Arm and qemu-user"]
fn the_built_in_library_does_what_glibc_does() {
    for target in TARGETS {
        let folder = tempfile::tempdir().unwrap();
        let (image, expected) = reference(folder.path(), target, "library.c");
        check(folder.path(), &expected, |config| Machine::new(&image, config).unwrap());
        let object = compile(folder.path(), target.0, "library.c", "-c");
        check(folder.path(), &expected, |config| load(target.0, &[Source::Object(&object)], config));
    }
}

#[test]
#[ignore = "needs clang-22, glibc for Arm and qemu-user"]
fn long_doubles_and_rounding_modes_are_as_in_glibc() {
    for target in &TARGETS[..2] {
        let folder = tempfile::tempdir().unwrap();
        let (_, expected) = reference(folder.path(), *target, "reals.c");
        let object = compile(folder.path(), target.0, "reals.c", "-c");
        check(folder.path(), &expected, |config| load(target.0, &[Source::Object(&object)], config));
    }
}

#[test]
#[ignore = "needs clang-22, glibc for Arm and qemu-user"]
fn system_calls_do_what_they_do_under_qemu() {
    for (target, engine) in TARGETS.into_iter().zip([Engine::Compiler, Engine::Interpreter, Engine::Compiler])
    {
        let folder = tempfile::tempdir().unwrap();
        let (image, expected) = reference(folder.path(), target, "system.c");
        check(folder.path(), &expected, |config| Machine::new(&image, Config { engine, ..config }).unwrap());
    }
}

#[test]
#[ignore = "needs clang-22, glibc for Arm and qemu-user"]
fn signal_handlers_run_as_they_do_under_qemu() {
    for (target, engine) in
        TARGETS.into_iter().zip([Engine::Interpreter, Engine::Interpreter, Engine::Compiler])
    {
        let folder = tempfile::tempdir().unwrap();
        let (image, expected) = reference(folder.path(), target, "signals.c");
        check(folder.path(), &expected, |config| Machine::new(&image, Config { engine, ..config }).unwrap());
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs clang-22, glibc for Arm and qemu-user"]
fn symbolic_links_and_inodes_are_seen_as_under_qemu() {
    for target in &TARGETS[..2] {
        let folder = tempfile::tempdir().unwrap();
        for name in ["tree/a", "kept"] {
            fs::create_dir_all(folder.path().join(name)).unwrap();
            fs::write(folder.path().join(name).join("file"), "").unwrap();
        }
        for (to, link) in [("../kept", "tree/out"), ("nothing", "tree/lost")] {
            std::os::unix::fs::symlink(to, folder.path().join(link)).unwrap();
        }
        let (image, mut expected) = reference(folder.path(), *target, "links.c");
        check(folder.path(), &expected, |config| Machine::new(&image, config).unwrap());
        expected.1 = expected.1.strip_suffix("1 2 2\n").expect("the walk stays in its tree").to_owned();
        let object = compile(folder.path(), target.0, "links.c", "-c -DBUILT_IN");
        check(folder.path(), &expected, |config| load(target.0, &[Source::Object(&object)], config));
    }
}

/// A console on which nothing is ever typed.
struct Idle;

impl Console for Idle {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::WouldBlock.into())
    }

    fn wait(&mut self, _: Duration) -> bool {
        false
    }

    fn write(&mut self, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn an_alarm_ends_a_wait_for_the_console() {
    let stop = |install: &str| {
        let text = format!(
            ".global main\nmain: str x30, [sp, #-16]!; mov w0, #14; adr x1, handler; bl {install}
            mov w0, #60; bl alarm; bl getchar; ldr x30, [sp], #16\nhandler: ret"
        );
        load(A64, &[Source::Assembly(&text)], Config { console: Box::new(Idle), ..Config::default() })
            .run(100)
    };
    assert_eq!(stop("__sysv_signal"), Stop::Exited(255));
    // This one asks for the read to start again.
    assert_eq!(stop("signal"), Stop::NeedsInput);
}

#[test]
fn abort_ends_the_program_when_its_handler_returns() {
    let text = r#".global main
        main: mov w0, #6; adr x1, handler; bl signal; bl abort
        handler: adr x0, text; b puts
        text: .asciz "handled""#;
    assert_eq!(run(A64, &[Source::Assembly(text)]), (Stop::Fault(Fault::Signal(6)), "handled\n".to_owned()));
}

#[test]
fn apple_passes_variadic_arguments_on_the_stack_and_has_its_own_system_calls() {
    let text = r#".global _main
        _main: sub sp, sp, #32
        mov x8, #42
        fmov d0, #1.5
        str x8, [sp]
        str d0, [sp, #8]
        adrp x0, text@PAGE
        add x0, x0, text@PAGEOFF
        bl _printf
        mov x0, #1
        adrp x1, text@PAGE
        add x1, x1, text@PAGEOFF
        mov x2, #2
        mov x16, #4
        svc #0x80
        mov x16, #1
        svc #0x80
        .data
        text: .asciz "%d %g\n""#;
    assert_eq!(
        run("arm64-apple-macos", &[Source::Assembly(text)]),
        (Stop::Exited(2), "42 1.5\n%d".to_owned())
    );
}

#[test]
fn apple_opens_files_and_maps_memory_with_its_own_flags() {
    let text = r#".global _main
        _main: mov x0, #-2; adr x1, name; mov x2, #0x602; mov x16, #463; svc #0x80; mov x19, x0
        adr x1, name; mov x2, #3; mov x16, #4; svc #0x80
        mov x0, x19; mov x1, #1; mov x2, #0; mov x16, #199; svc #0x80
        mov x0, #0; mov x1, #4096; mov x2, #3; mov x3, #0x1002; mov x4, #-1; mov x5, #0; mov x16, #197; svc #0x80
        mov x1, x0; mov x0, x19; mov x2, #1; mov x16, #3; svc #0x80
        ldrb w0, [x1]; ret
        name: .asciz "abc""#;
    let folder = tempfile::tempdir().unwrap();
    let config = Config { folders: vec![folder.path().to_owned()], ..Config::default() };
    // Here a semicolon would start a comment.
    let text = text.replace(';', "\n");
    assert_eq!(
        load("arm64-apple-macos", &[Source::Assembly(&text)], config).run(100),
        Stop::Exited(b'b'.into())
    );
    assert_eq!(fs::read(folder.path().join("abc")).unwrap(), b"abc");
}

#[test]
fn apple_calls_any_entry_point_as_it_would_main() {
    let text = ".global _start\n_start: ldr x1, [x1]\nldrb w1, [x1]\nadd w0, w0, w1\nret";
    let config = Config { arguments: vec!["a".to_owned(), "b".to_owned()], ..Config::default() };
    assert_eq!(load("arm64-apple-macos", &[Source::Assembly(text)], config).run(100), Stop::Exited(99));
}

#[test]
fn a_call_s_number_may_be_in_the_instruction_as_in_old_tutorials() {
    let text = ".global _start\n_start: mov r0, #3; swi #0x900001";
    assert_eq!(run("armv7a-linux-gnueabihf", &[Source::Assembly(text)]).0, Stop::Exited(3));
}

#[test]
fn a_sleep_to_the_end_of_time_stops_the_program() {
    let text = ".global _start\n_start: adr x0, length; mov x1, #0; mov x8, #101; svc #0; b _start
        .balign 8\nlength: .quad 0x7fffffffffffffff, 0";
    assert_eq!(load(A64, &[Source::Assembly(text)], Config::default()).run(100), Stop::Fault(Fault::Stuck));
}

#[test]
fn the_counter_runs_during_a_sleep() {
    let text = ".global main\nmain: mov w0, #3; bl sleep; mrs x0, cntvct_el0; mrs x1, cntfrq_el0; udiv x0, x0, x1; b exit";
    assert_eq!(run(A64, &[Source::Assembly(text)]).0, Stop::Exited(3));
}
