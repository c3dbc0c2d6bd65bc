//! The assembler, the verifier, the linker and the disassembler, as whole processes.

use crate::inputs::{A64, ARM, Inputs, SQLITE_ASSEMBLY, SQLITE_IR, THUMB};
use crate::race::{race, race_heading};

pub const RV32: &str = "own/examples/rv32/rv32im.isa";

pub fn assembling(inputs: &Inputs) {
    race_heading();
    // GNU as does not know clang's `.addrsig`.
    inputs.write("lapi.s", &inputs.read("corpus/gen/lua-a64/lapi.s").replace("\t.addrsig", "// .addrsig"));
    let plain = [
        ("SQLite, A64", &A64, SQLITE_ASSEMBLY.to_owned()),
        ("SQLite, Arm", &ARM, inputs.sqlite_assembly(&ARM)),
        ("SQLite, Thumb", &THUMB, inputs.sqlite_assembly(&THUMB)),
        ("Lua's `lapi.s`, A64", &A64, "lapi.s".to_owned()),
    ];
    for (work, system, file) in plain {
        let triple = system.clang.trim_start_matches("--target=").split(' ').next().unwrap_or_default();
        let gnu = format!("{}-as {file} -o b.o", system.debian);
        let llvm = format!("llvm-mc-22 -triple={triple} -filetype=obj {file} -o c.o");
        race(
            &inputs.folder,
            work,
            &format!("addend as {} {file} -o a.o", system.clang),
            &[("GNU as", &gnu), ("llvm-mc", &llvm)],
        );
    }

    let with_macros = |name| {
        let file = format!("-Icorpus/src/rav1e corpus/src/rav1e/src/arm/64/{name}");
        let gnu = format!("cpp -undef -D__aarch64__ -D__ELF__ {file} | {}-as -o b.o", A64.debian);
        let clang = format!("clang-22 {} -c {file} -o c.o", A64.clang);
        let ours = format!("addend as {} {file} -o a.o", A64.clang);
        let work = format!("rav1e's `{name}`, full of macros");
        race(&inputs.folder, &work, &ours, &[("cpp and GNU as", &gnu), ("clang", &clang)]);
    };
    ["mc.S", "itx.S", "looprestoration.S"].into_iter().for_each(with_macros);

    let function = |n| {
        format!(
            "function{n}: addi sp, sp, -16\nsw ra, 12(sp)\nlui a0, %hi(table)\nlw a1, %lo(table)(a0)\nmul a0, a1, a2\nbltu a0, a1, function{n}\nsrai a0, a0, {}\nlw ra, 12(sp)\naddi sp, sp, 16\nret\n",
            n % 32
        )
    };
    inputs.write("rv32.s", &(0..30_000).map(function).collect::<String>());
    let llvm = "llvm-mc-22 -triple=riscv32 -mattr=+m -filetype=obj rv32.s -o c.o";
    race(
        &inputs.folder,
        "300,000 lines for the described RV32IM",
        &format!("addend as --target {RV32} rv32.s -o a.o"),
        &[("llvm-mc", llvm)],
    );
}

pub fn verifying(inputs: &Inputs) {
    race_heading();
    for (work, file) in [("SQLite's IR", SQLITE_IR), ("Lua's `lapi.ll`", "corpus/gen/lua-ir-O2/lapi.ll")] {
        let opt = format!("opt-22 -passes=verify -disable-output {file}");
        race(&inputs.folder, work, &format!("addend check {file}"), &[("opt", &opt)]);
    }
}

pub fn linking(inputs: &Inputs) {
    race_heading();
    let lua = inputs.lua_objects(&A64);
    let sqlite = inputs.object(&A64, SQLITE_ASSEMBLY);
    let copies = (0..12).map(|copy| {
        let name = format!("sqlite-{copy}.o");
        crate::race::run(&inputs.folder, &format!("llvm-objcopy-22 --weaken {sqlite} {name}"));
        name
    });
    let large: Vec<String> = lua.iter().cloned().chain(copies).collect();
    for (work, objects) in [("Lua with static glibc", &lua), ("The same and 12 copies of SQLite", &large)] {
        let arguments = format!("-m aarch64linux {}", A64.link_arguments(objects));
        let (lld, mold) = (format!("ld.lld-22 {arguments} -o b"), format!("mold --no-fork {arguments} -o c"));
        race(
            &inputs.folder,
            work,
            &format!("addend link {arguments} -o a"),
            &[("lld", &lld), ("mold", &mold)],
        );
    }
}

pub fn disassembling(inputs: &Inputs) {
    race_heading();
    for system in [&A64, &THUMB] {
        let lua = inputs.program(system, "lua", &inputs.lua_objects(system));
        let (llvm, gnu) =
            (format!("llvm-objdump-22 -d {lua}"), format!("{}-objdump -d {lua}", system.debian));
        let work = format!("Lua with static glibc, {}", system.name);
        race(
            &inputs.folder,
            &work,
            &format!("addend inspect -d {lua}"),
            &[("llvm-objdump", &llvm), ("GNU objdump", &gnu)],
        );
    }
}
