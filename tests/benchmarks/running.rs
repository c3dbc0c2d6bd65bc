//! The emulator, as a whole process.

use crate::inputs::{A64, Inputs, SQLITE, System, THUMB, stem};
use crate::race::{command, race, race_heading, run};
use crate::tools::RV32;

const PROGRAMS: &str = "own/tests/benchmarks/programs";

/// Programs that the compiling engine was tuned on, each for the processor that it did worse on, and shortened.
const TUNED: [(&str, &System, &str); 4] =
    [("compress", &THUMB, "10"), ("hash", &A64, "130"), ("sqlite", &THUMB, "30"), ("vector", &THUMB, "40")];

/// Programs that nobody has profiled. To keep them so, tune on others.
pub fn held_out(inputs: &Inputs) {
    race_heading();
    let sources = inputs.files(&format!("{PROGRAMS}/held-out"), ".c");
    let each =
        [&A64, &THUMB].into_iter().flat_map(|system| sources.iter().map(move |source| (system, source)));
    let ratios: Vec<f64> = each.map(|(system, source)| c_program(inputs, system, source, "")).collect();
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("| Geometric mean | | | {mean:.1}x |");
}

pub fn table(inputs: &Inputs) {
    race_heading();
    inputs.write("words.lua", &inputs.read(&format!("{PROGRAMS}/words.lua")));
    for system in [&A64, &THUMB] {
        let lua = inputs.program(system, "lua", &inputs.lua_objects(system));
        beside_qemu(inputs, system, "Lua", &lua, "words.lua");
    }
    for (name, system, rounds) in TUNED {
        c_program(inputs, system, &format!("{PROGRAMS}/{name}.c"), rounds);
    }
    inputs.write("empty.lua", "");
    beside_qemu(inputs, &A64, "Starting and ending Lua", "lua-A64", "empty.lua");

    inputs.write("sieve.s", &inputs.read("own/examples/rv32/main.s").replace("100000", "50000000"));
    run(&inputs.folder, &format!("addend as --target {RV32} sieve.s -o sieve.o"));
    run(&inputs.folder, "ld.lld-22 sieve.o -o sieve");
    let ours = format!("addend run --target {RV32} sieve");
    race(&inputs.folder, "A sieve on the described RV32IM", &ours, &[("qemu", "qemu-riscv32 sieve")]);

    // In a folder of its own, since `run` looks through the files around a program's.
    let project = addend_tests::Project::new(&[("loop.ll", &inputs.read(&format!("{PROGRAMS}/collatz.ll")))]);
    let lli = [("lli's interpreter", "lli-22 -force-interpreter loop.ll")];
    race(project.root(), "A loop in LLVM IR", "addend run loop.ll", &lli);
    race(project.root(), "The same, only interpreted", "addend run --interpret loop.ll", &lli);
}

fn c_program(inputs: &Inputs, system: &System, source: &str, arguments: &str) -> f64 {
    let mut objects = vec![inputs.object(system, source)];
    if inputs.read(source).contains("sqlite3_open") {
        objects.push(inputs.object(system, &format!("{SQLITE}/sqlite3.c")));
    }
    let program = inputs.program(system, stem(source), &objects);
    beside_qemu(inputs, system, &format!("`{}.c`", stem(source)), &program, arguments)
}

fn beside_qemu(inputs: &Inputs, system: &System, work: &str, program: &str, arguments: &str) -> f64 {
    let (ours, qemu) =
        (format!("addend run {program} -- {arguments}"), format!("{} {program} {arguments}", system.qemu));
    let [printed, expected] =
        [&ours, &qemu].map(|line| addend_tests::succeed(&mut command(&inputs.folder, line)));
    assert_eq!(printed, expected, "{ours}");
    race(&inputs.folder, &format!("{work}, {}", system.name), &ours, &[("qemu", &qemu)])
}
