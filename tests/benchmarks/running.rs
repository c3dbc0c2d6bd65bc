//! The emulator, as a whole process.

use crate::inputs::{A64, Inputs, SQLITE, System, THUMB, stem};
use crate::race::{command, race, race_heading, run};
use crate::tools::RV32;

const PROGRAMS: &str = "own/tests/benchmarks/programs";

pub fn table(inputs: &Inputs) {
    race_heading();
    let mut ratios = Vec::new();
    for system in [&A64, &THUMB] {
        let lua = inputs.program(system, "lua", &inputs.lua_objects(system));
        inputs.write("words.lua", &inputs.read(&format!("{PROGRAMS}/words.lua")));
        ratios.push(beside_qemu(inputs, system, "Lua", &lua, "words.lua"));
        for source in inputs.files(PROGRAMS, ".c") {
            let library = (stem(&source) == "sqlite").then(|| format!("{SQLITE}/sqlite3.c"));
            let objects: Vec<_> =
                library.iter().chain([&source]).map(|source| inputs.object(system, source)).collect();
            let program = inputs.program(system, stem(&source), &objects);
            ratios.push(beside_qemu(inputs, system, &format!("`{}.c`", stem(&source)), &program, ""));
        }
    }
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("| Geometric mean of those | | | {mean:.1}x |");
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

fn beside_qemu(inputs: &Inputs, system: &System, work: &str, program: &str, arguments: &str) -> f64 {
    let (ours, qemu) =
        (format!("addend run {program} -- {arguments}"), format!("{} {program} {arguments}", system.qemu));
    let [printed, expected] =
        [&ours, &qemu].map(|line| addend_tests::succeed(&mut command(&inputs.folder, line)));
    assert_eq!(printed, expected, "{ours}");
    race(&inputs.folder, &format!("{work}, {}", system.name), &ours, &[("qemu", &qemu)])
}
