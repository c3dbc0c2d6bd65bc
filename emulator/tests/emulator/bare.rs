//! Programs for A-profile processors that have no operating system.

use std::process::Command;

use addend_emulator::{Config, Fault, Machine, Stop};
use addend_linker_core::{Linked, OutputFormat};

use crate::support::{Printed, Source, link_sources, succeed};

const A64: &str = "aarch64-none-elf";
/// Each with its triple, and the qemu and the processor that run it.
const PROGRAMS: [(&str, &str, &str, &str); 2] = [
    (include_str!("programs/modes.s"), "armv7a-none-eabi", "qemu-system-arm", "cortex-a15"),
    (include_str!("programs/levels.s"), A64, "qemu-system-aarch64", "cortex-a57"),
];

fn link(triple: &str, text: &str) -> Linked {
    let script = "ENTRY(_start) SECTIONS { . = 0x40200000; .text : { *(.text) } .data : { *(.data) } }";
    link_sources(triple, &[Source::Assembly(text)], Some(script)).0
}

fn run(triple: &str, text: &str) -> (Stop, Vec<String>) {
    let printed = Printed::default();
    let config = Config { console: Box::new(printed.clone()), ..Config::default() };
    (Machine::new(&link(triple, text).image().unwrap(), config).unwrap().run(10_000), printed.notes())
}

#[test]
fn modes_and_levels_have_their_own_stacks_and_take_calls() {
    for (text, triple, ..) in PROGRAMS {
        assert_eq!(run(triple, text).0, Stop::Exited(0), "{triple}");
        // As it is guessed for a source with no configuration, and for any ELF file.
        let guess = if triple == A64 { "aarch64-linux-gnu" } else { "armv7a-linux-gnueabihf" };
        assert_eq!(run(guess, text).0, Stop::Exited(0), "{guess}");
    }
}

#[test]
#[ignore = "needs qemu-system-arm"]
fn the_same_checks_hold_under_qemu() {
    let folder = tempfile::tempdir().unwrap();
    for (text, triple, qemu, processor) in PROGRAMS {
        std::fs::write(folder.path().join("kernel"), link(triple, text).write(OutputFormat::Native).unwrap())
            .unwrap();
        let arguments =
            "-M virt -display none -serial none -monitor none -nic none -semihosting -kernel kernel -cpu";
        succeed(Command::new(qemu).args(arguments.split(' ')).arg(processor).current_dir(&folder));
    }
}

#[test]
fn start_up_code_for_a_higher_level_comes_down_from_it() {
    let start = ".global _start\n_start: mov x0, #1; msr sctlr_el1, x0; adr x0, next; msr elr_el3, x0";
    let end = "msr spsr_el3, x0; eret\nnext: mrs x1, currentel; ldr x0, =0x84000008; hvc #0";
    let (stop, notes) = run(A64, &format!("{start}; mov x0, #5; {end}"));
    assert_eq!(stop, Stop::Exited(0));
    assert_eq!(notes, ["the MMU is not emulated: addresses are not translated or checked"]);
    assert_eq!(run(A64, &format!("{start}; mov x0, #0; {end}")).0, Stop::Fault(Fault::Privileged));
}
