//! What a guest cannot do, and how it is stopped.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use addend_emulator::{Access, Config, Engine, Fault, Stop};

use crate::support::{A64, Printed, Source, load};

fn run(body: &str, config: Config) -> Stop {
    load(A64, &[Source::Assembly(&format!(".global main\nmain:\n{body}\nret"))], config).run(3_000_000)
}

/// How a program ends, which has to be the same on each engine.
fn stop(body: &str) -> Stop {
    let [interpreted, compiled] = [Engine::Interpreter, Engine::Compiler].map(|engine| {
        run(
            body,
            Config {
                engine,
                memory_limit: 4 << 20,
                console: Box::new(Printed::default()),
                ..Config::default()
            },
        )
    });
    assert_eq!(interpreted, compiled);
    interpreted
}

#[test]
fn a_wild_access_is_a_fault() {
    for address in [0, 8, 1 << 28, 1 << 47, u64::MAX - 7, u64::MAX - 0x1fff] {
        let fault = |access| Stop::Fault(Fault::Unmapped { access, address });
        assert_eq!(stop(&format!("ldr x1, ={address}; ldr x0, [x1]")), fault(Access::Read));
        assert_eq!(stop(&format!("ldr x1, ={address}; str x0, [x1]")), fault(Access::Write));
        assert_eq!(stop(&format!("ldr x1, ={address}; br x1")), fault(Access::Execute));
    }
    assert!(matches!(
        stop("adr x1, main; str x0, [x1]"),
        Stop::Fault(Fault::Protected { access: Access::Write, .. })
    ));
}

#[test]
fn a_loop_faults_at_the_first_byte_past_its_memory() {
    let body = "mov x0, #0x70000000; mov x1, #0x3000; mov x2, #3; mov x3, #0x32; mov x8, #222; svc #0
        add x0, x0, #3; 1: stp x1, x1, [x0], #16; b 1b";
    assert_eq!(stop(body), Stop::Fault(Fault::Unmapped { access: Access::Write, address: 0x7000_3000 }));
}

#[test]
fn pages_whose_addresses_differ_only_far_up_stay_apart() {
    // Reads both while they are zeros, writes each in turn, and gives what it read as decimal digits.
    let body = "mov x1, #0x1000; mov x2, #3; mov x3, #0x32; mov x8, #222; mov x7, #10; mov x6, #0
        mov x0, #0x70000000; svc #0; mov x9, x0; ldr x0, =0x170000000; svc #0; mov x10, x0
        .macro read at; ldr x4, [\\at]; madd x6, x6, x7, x4; .endm
        read x9; read x10; mov x5, #1; str x5, [x9]; read x10; read x9
        mov x5, #2; str x5, [x10]; read x10; read x9; mov x0, x6";
    assert_eq!(stop(&body.replace("; ", "\n")), Stop::Exited(121));
}

#[test]
fn limits_stop_a_program_that_never_ends() {
    assert_eq!(stop("1: b 1b"), Stop::Limit);
    let fill = "1: mov x0, #0; mov x1, #0x10000; mov x2, #3; mov x3, #0x22; mov x8, #222; svc #0; str x0, [x0]; b 1b";
    assert_eq!(stop(fill), Stop::Fault(Fault::OutOfMemory { limit: 4 << 20 }));
    let recursion = run("stp x29, x30, [sp, #-256]!; bl main", Config::default());
    assert!(matches!(recursion, Stop::Fault(Fault::StackOverflow { .. })), "{recursion:?}");
}

#[test]
fn another_thread_can_interrupt_compiled_code() {
    let interrupt = Arc::new(AtomicBool::new(false));
    let config = Config { engine: Engine::Compiler, interrupt: Arc::clone(&interrupt), ..Config::default() };
    let mut machine = load(A64, &[Source::Assembly(".global main\nmain: b main")], config);
    assert_eq!(machine.run(10_000), Stop::Limit);
    let running = std::thread::spawn(move || machine.run(u64::MAX));
    interrupt.store(true, Ordering::Relaxed);
    assert_eq!(running.join().unwrap(), Stop::Interrupted);
}

#[test]
fn code_that_changes_itself_runs_as_changed() {
    // Each turn adds one more than the last.
    let body = "adrp x0, main; mov x1, #0x2000; mov x2, #7; mov x8, #226; svc #0
        mov x0, #0; adr x3, 1f; mov x4, #10
        1: add x0, x0, #1; ldr w5, [x3]; add w5, w5, #0x400; str w5, [x3]; subs x4, x4, #1; b.ne 1b";
    assert_eq!(stop(body), Stop::Exited(55));
}

#[test]
fn files_are_only_those_under_the_allowed_folders() {
    let root = tempfile::tempdir().unwrap();
    let [work, other] = ["work", "other"].map(|name| root.path().join(name));
    for folder in [&work, &other] {
        fs::create_dir(folder).unwrap();
        fs::write(folder.join("file"), "").unwrap();
    }
    let error = |path: &str, folders: &[&std::path::PathBuf]| {
        let body = format!(
            "mov x0, #-100; adr x1, 1f; mov x2, #0; mov x8, #56; svc #0; cmp x0, #0; csneg x0, xzr, x0, ge; ret; 1: .asciz {path:?}; .balign 4"
        );
        run(&body, Config { folders: folders.iter().copied().cloned().collect(), ..Config::default() })
    };
    let (opened, denied) = (Stop::Exited(0), Stop::Exited(13));
    assert_eq!(error("file", &[&work]), opened);
    assert_eq!(error("../work/file", &[&work]), opened);
    assert_eq!(error("../other/file", &[&work]), denied);
    assert_eq!(error(other.join("file").to_str().unwrap(), &[&work]), denied);
    assert_eq!(error("../other/file", &[&work, &other]), opened);
    assert_eq!(error("file", &[]), denied);
    fs::create_dir(work.join("inner")).unwrap();
    for path in ["./../other/file", "inner/../../other/file", work.join("../other/file").to_str().unwrap()] {
        assert_eq!(
            [error(path, &[&work]), error(path, &[&work, &other])],
            [denied.clone(), opened.clone()],
            "{path}"
        );
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../other/file", work.join("link")).unwrap();
        assert_eq!(error("link", &[&work]), denied);
        let alias = root.path().join("alias");
        std::os::unix::fs::symlink(&other, &alias).unwrap();
        assert_eq!(error(alias.join("file").to_str().unwrap(), &[&work, &alias]), opened);
        std::os::unix::fs::symlink("../other", work.join("out")).unwrap();
        assert_eq!(error("out/../work/file", &[&work]), denied);
    }
}

#[test]
fn a_call_that_is_missing_or_forbidden_fails_and_is_named_once() {
    let printed = Printed::default();
    let body = "mov x8, #1234; svc #0; svc #0; mov x8, #198; svc #0; neg x0, x0";
    assert_eq!(
        run(body, Config { console: Box::new(printed.clone()), ..Config::default() }),
        Stop::Exited(38)
    );
    let notes = printed.notes();
    assert!(notes.len() == 2 && notes[0].contains("1234") && notes[1].contains("socket"), "{notes:?}");
}

#[test]
fn a_scalable_vector_instruction_is_named() {
    assert_eq!(stop("ptrue p0.b"), Stop::Fault(Fault::Unsupported("`ptrue p0.b`".to_owned())));
}
