//! Firmware, and other programs with no operating system.

use std::process::Command;

use addend_emulator::{Access, Checks, Config, Engine, Fault, Machine, Stop};
use addend_linker_core::{Linked, OutputFormat};

use crate::engines::state;
use crate::support::{Printed, Source, link_sources, succeed};

const M4: &str = "thumbv7em-none-eabihf";
const SWITCHER: &str = "3 fffffff9 80000 6 fffffff9 10000 6 fffffff9 2000000 6 fffffff9 1000000 \
    c fffffff1 d a fffffff9 fffffff9 b c fffffff1 d \
    10 ffffffed 20 ffffffed 11 ffffffed 21 ffffffed 13881 13881 ";

fn firmware(triple: &str, text: &str) -> Linked {
    link_sources(triple, &[Source::Assembly(text)], Some(include_str!("programs/board.ld"))).0
}

fn start(linked: &Linked, config: Config) -> (Machine, Printed) {
    let printed = Printed::default();
    (
        Machine::new(&linked.image().unwrap(), Config { console: Box::new(printed.clone()), ..config })
            .unwrap(),
        printed,
    )
}

#[test]
fn two_tasks_switch_alike_on_each_engine_and_in_replay() {
    let linked = firmware(M4, include_str!("programs/switcher.s"));
    let ends = [Engine::Interpreter, Engine::Compiler].map(|engine| {
        let (mut machine, printed) =
            start(&linked, Config { engine, history_limit: Some(1 << 24), ..Config::default() });
        assert_eq!(machine.run(100_000), Stop::Limit);
        let middle = (state(&machine), machine.frames().to_vec());
        assert_eq!(machine.run(1_000_000), Stop::Exited(0));
        let end = machine.time();
        assert_eq!(machine.travel_to(100_000), Stop::Limit);
        assert_eq!((state(&machine), machine.frames().to_vec()), middle);
        assert_eq!(printed.text(), SWITCHER);
        (middle, end)
    });
    assert_eq!(ends[0], ends[1]);
}

#[test]
#[ignore = "needs qemu-system-arm"]
fn the_switcher_prints_the_same_under_qemu() {
    let folder = tempfile::tempdir().unwrap();
    let linked = firmware(M4, include_str!("programs/switcher.s"));
    std::fs::write(folder.path().join("firmware"), linked.write(OutputFormat::Native).unwrap()).unwrap();
    let arguments = "-M mps2-an386 -display none -serial none -monitor none -nic none -icount 5 -kernel firmware \
        -chardev stdio,id=console -semihosting-config enable=on,chardev=console";
    let printed =
        succeed(Command::new("qemu-system-arm").args(arguments.split_whitespace()).current_dir(&folder));
    assert_eq!(String::from_utf8_lossy(&printed), SWITCHER);
}

/// Runs a reset handler. Each fault's handler is a loop.
fn run_handler(triple: &str, body: &str, config: Config) -> (Stop, Printed) {
    let text = format!(
        ".syntax unified\n.section .vectors, \"a\"\n.word 0x20001000, reset, 0, spin\n\
         .text\n.global reset\n.thumb_func\nreset:\n{body}\n.thumb_func\nspin: b spin\n"
    );
    let (mut machine, printed) = start(&firmware(triple, &text), config);
    (machine.run(1000), printed)
}

#[test]
fn peripherals_read_back_and_can_be_traced() {
    let body = "ldr r0, =0x40021000; movs r1, #5; str r1, [r0]; ldr r2, [r0]; adds r2, #1; strb r2, [r0, #4]";
    let (stop, printed) = run_handler(M4, body, Config { trace_peripherals: true, ..Config::default() });
    assert_eq!(stop, Stop::Fault(Fault::Stuck));
    assert_eq!(printed.notes(), ["0x40021000 <- 0x00000005", "0x40021004 <- 0x06"]);
}

#[test]
fn only_the_baseline_architecture_faults_on_an_unaligned_word() {
    let stop = |triple| {
        let config = Config { checks: Checks { hard_fault: true, ..Checks::default() }, ..Config::default() };
        run_handler(triple, "ldr r0, =0x20000002; ldr r1, [r0]", config).0
    };
    assert_eq!(
        stop("thumbv6m-none-eabi"),
        Stop::Fault(Fault::Misaligned { address: 0x2000_0002, alignment: 4 })
    );
    assert_eq!(stop(M4), Stop::Fault(Fault::Stuck));
}

#[test]
fn what_the_model_lacks_is_named() {
    let (_, printed) = run_handler(M4, "ldr r0, =0xe000ed94; movs r1, #5; str r1, [r0]", Config::default());
    assert_eq!(printed.notes(), ["the MPU is not emulated: every access is allowed"]);
    let (stop, _) = run_handler(
        "thumbv8.1m.main-none-eabihf",
        "ldr r0, =0xe000ed88; mov r1, #0xf00000; str r1, [r0]; vctp.8 r1",
        Config::default(),
    );
    assert_eq!(stop, Stop::Fault(Fault::Unsupported("`vctp.8 r1`".to_owned())));
}

#[test]
fn the_loops_and_selections_of_armv8_1_m_run() {
    let body = "movs r2, #0; movs r0, #5; dls lr, r0; 1: adds r2, #3; le lr, 1b
        movs r0, #0; wls lr, r0, 3f; 2: adds r2, #100; le lr, 2b
        3: cmp r2, #15; csinc r3, r0, r2, ne; csneg r2, r0, r3, ne; csinv r2, r0, r2, ne; csel r2, r2, zr, eq";
    assert_eq!(
        run_handler("thumbv8.1m.main-none-eabi", &format!("{body}\n{EXIT}"), Config::default()).0,
        Stop::Exited(15)
    );
}

/// Exits with `r2`.
const EXIT: &str = "ldr r1, =0x20026; push {r1, r2}; movs r0, #0x20; mov r1, sp; bkpt #0xab";

#[test]
fn register_pairs_shift_as_one() {
    let body = format!(
        "ldr r0, =0x80000001; movs r1, #3; lsll r0, r1, #2; mvn r4, #0; lsll r0, r1, r4; clrm {{r0}}
        pacg r3, r0, r1; autg r3, r0, r1; lsrl r0, r1, #32; adds r2, r0, r1; {EXIT}"
    );
    let arch = ".arch armv8.1-m.main; .arch_extension mve; .arch_extension pacbti";
    let (stop, _) = run_handler("thumbv8.1m.main-none-eabi", &format!("{arch}\n{body}"), Config::default());
    assert_eq!(stop, Stop::Exited(7));
}

#[test]
fn a_word_of_a_bit_band_stands_for_one_bit() {
    for (byte, alias) in [("0x20000301", "0x22006020"), ("0x40021001", "0x42420020")] {
        let body = format!(
            "ldr r0, ={byte}; ldr r1, ={alias}; movs r2, #0x41; strb r2, [r0]; movs r3, #0
            str r2, [r1, #12]; str r3, [r1]; ldr r3, [r1, #24]; ldrb r2, [r0]; add r2, r3; {EXIT}"
        );
        assert_eq!(run_handler(M4, &body, Config::default()).0, Stop::Exited(0x49));
    }
}

#[test]
fn a_cortex_m7_has_its_own_number_and_no_bit_bands() {
    let body = "ldr r1, =0x42020000; movs r2, #0x50; str r2, [r1]; ldr r2, [r1]
        ldr r0, =0xe000ed00; ldr r0, [r0]; ubfx r0, r0, #4, #4; add r2, r0";
    for (processor, status) in [(".cpu cortex-m7", 0x57), (".fpu fpv5-d16", 0x57), (".cpu cortex-m4", 4)] {
        let (stop, _) = run_handler(M4, &format!("{processor}\n{body}; {EXIT}"), Config::default());
        assert_eq!(stop, Stop::Exited(status), "{processor}");
    }
}

#[test]
fn unprivileged_code_cannot_reach_the_system_registers() {
    let body = "movs r0, #1; msr control, r0; ldr r0, =0xe000e100; str r0, [r0]";
    let config = Config { checks: Checks { hard_fault: true, ..Checks::default() }, ..Config::default() };
    let fault = Fault::Unprivileged { access: Access::Write, address: 0xe000_e100 };
    assert_eq!(run_handler(M4, body, config).0, Stop::Fault(fault));
}

#[test]
fn a_stack_cannot_pass_its_limit() {
    let stop = |body: &str| {
        let config = Config { checks: Checks { hard_fault: true, ..Checks::default() }, ..Config::default() };
        let body = format!("ldr r0, =0x20000ff0; msr msplim, r0; {body}");
        run_handler("thumbv8m.main-none-eabi", &body, config).0
    };
    assert_eq!(stop("push {r0-r3}"), Stop::Fault(Fault::Stuck));
    for body in ["push {r0-r4}", "sub sp, #20", "subs r0, #4; mov sp, r0", "svc #0"] {
        assert_eq!(stop(body), Stop::Fault(Fault::StackLimit { limit: 0x2000_0ff0 }), "{body}");
    }
}

#[test]
fn bare_application_processors_have_semihosting() {
    let data = ".balign 8\nend: .dc.a 0x20026, 3\ntext: .asciz \"hello\"";
    for (triple, register, call) in
        [("aarch64-none-elf", 'x', "hlt #0xf000"), ("armv7a-none-eabi", 'r', "svc #0x123456")]
    {
        let text = format!(
            ".global reset\nreset: mov {register}0, #4; adr {register}1, text; {call}\n\
             mov {register}0, #0x20; adr {register}1, end; {call}\n{data}"
        );
        let (mut machine, printed) = start(&firmware(triple, &text), Config::default());
        assert_eq!((machine.run(100), printed.text().as_str()), (Stop::Exited(3), "hello"));
    }
}

#[test]
fn ir_that_passes_a_float_has_it_saved_by_exceptions() {
    let start_up =
        ".syntax unified\n.section .vectors, \"a\"\n.word 0x20001000, reset\n.text\n.global reset, report
        .thumb_func\nreset: bl work\n.thumb_func\nreport: mrs r2, control; movs r0, #0x20; ldr r1, =0x20026
        push {r1, r2}; mov r1, sp; bkpt 0xab";
    let module =
        "declare void @report(float)\ndefine void @work() {\n  call void @report(float 1.0)\n  ret void\n}";
    let sources = [Source::Assembly(start_up), Source::Ir(module)];
    let (linked, modules) = link_sources(M4, &sources, Some(include_str!("programs/board.ld")));
    // That is CONTROL.FPCA.
    assert_eq!(start(&linked, Config { modules, ..Config::default() }).0.run(1000), Stop::Exited(4));
}

#[test]
fn a_semihosting_write_that_fails_gives_its_whole_length() {
    let body = "movs r1, #99; movs r2, #0; movs r3, #5; push {r1-r3}; mov r1, sp; movs r0, #5; bkpt 0xab
        mov r2, r0; ldr r1, =0x20026; push {r1, r2}; mov r1, sp; movs r0, #0x20; bkpt 0xab";
    assert_eq!(run_handler(M4, body, Config::default()).0, Stop::Exited(5));
}
