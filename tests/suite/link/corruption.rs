//! Damaged inputs give errors, never a panic.

use std::sync::Arc;

use addend_isa::Options;
use addend_linker_core::command::Command;
use addend_linker_core::script::Script;
use addend_linker_core::{Input, LinkOptions, OutputFormat};
use addend_syntax::{MemoryFiles, SourceFile};

use super::{A64, ARM, WINDOWS, archive, scripts, succeed, with_objects};

/// `ADDEND_ROUNDS` asks for a longer search.
fn rounds() -> u64 {
    std::env::var("ADDEND_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap())
}

const A64_SOURCE: &str = r#"
.global _start, v
_start: .cfi_startproc
    bl f
    adrp x0, :got:d
    ldr x0, [x0, :got_lo12:d]
    adrp x0, :gottprel:v
    adrp x0, .Ltext
    bl pick
    .cfi_endproc
.type pick, %gnu_indirect_function
pick: ret
.section .text.f,"axG",%progbits,f,comdat
.weak f
f: ret
.section .rodata.str,"aMS",%progbits,1
.Ltext: .asciz "text"
.section .tdata,"awT"
v: .word 1
.data
d: .quad f, c
.comm c, 8, 8
"#;
const ARM_SOURCE: &str = ".global _start, f\n.fnstart\n_start: b f\nldr r0, =g\nbx r0\n.cantunwind\n.fnend\n.section .text.f,\"ax\"\n.thumb\n.fnstart\n.thumb_func\nf: bl _start\n.thumb_func\ng: bx lr\n.fnend";
const WINDOWS_SOURCE: &str = ".global mainCRTStartup\nmainCRTStartup: adrp x0, d\nb.eq f\n.section .text$f,\"xr\",discard,f\n.global f\nf: ret\n.data\nd: .quad f\n.comm c, 8";

/// Returns whether the link succeeded.
fn link_and_write(inputs: &[Input], options: &LinkOptions) -> bool {
    let linked = addend_linker_core::link(inputs, options);
    // A valid but enormous program is not what this looks for.
    let is_small = linked.sections().iter().all(|section| section.size < 1 << 20);
    for format in [OutputFormat::Map, OutputFormat::IntelHex].into_iter().filter(|_| is_small) {
        let _ = linked.write(format);
    }
    is_small && linked.write(OutputFormat::Native).is_ok()
}

#[test]
fn damaged_binaries() {
    let mut samples = Vec::new();
    for (target, source) in [(A64, A64_SOURCE), (ARM, ARM_SOURCE), (WINDOWS, WINDOWS_SOURCE)] {
        let project = with_objects(target, &[("a.s", source)]);
        samples.extend([(target, project.read("a.o")), (target, archive(&project, &["a.o"]))]);
        if target == A64 {
            succeed(&project, "link -shared a.o -o a.so");
            samples.push((target, project.read("a.so")));
        }
    }
    let (mut linked, mut refused) = (0, 0);
    for (seed, (target, original)) in (0..rounds() * 5).zip(samples.iter().cycle()) {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), original.clone());
        for _ in 0..random.usize(1..4) {
            let (at, any) = (random.usize(..bytes.len()), random.u8(..));
            match random.u8(..10) {
                0 => bytes.truncate(at + 1),
                1 => bytes[at / 8 * 8..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
                2..6 => bytes[at / 4 * 4] = any % 16,
                _ => bytes[at] = any,
            }
        }
        let flags = ["--eh-frame-hdr", "--gc-sections", "-pie", "-shared"][random.usize(..4)];
        let options = LinkOptions {
            target: target.parse().unwrap(),
            ..Command::parse(vec![flags.into()]).unwrap().options
        };
        let attempt = || {
            Input::read(&SourceFile::new("damaged", bytes))
                .is_ok_and(|input| link_and_write(&[input], &options))
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt));
        *if outcome.unwrap_or_else(|_| panic!("seed {seed}")) { &mut linked } else { &mut refused } += 1;
    }
    assert!(linked > rounds() && refused > rounds(), "{linked} linked and {refused} were refused");
}

#[test]
fn damaged_scripts() {
    const WORDS: [&str; 16] = [
        "0",
        "-1",
        "0xffffffffffffffff",
        "0x8000000000000000",
        "3",
        ".",
        "f",
        "ALIGN(0)",
        "SIZEOF(.text)",
        "(",
        "}",
        ";",
        "RAM",
        "> ROM",
        "(COPY)",
        "SIZEOF_HEADERS",
    ];
    let (settings, files) = (Options::default(), MemoryFiles::default());
    let assemble = |text: &'static str| {
        Input::object(addend_assembler::assemble(SourceFile::new("a.s", text), &settings, &files).object)
    };
    let inputs = [scripts::FIRST, scripts::SECOND].map(assemble);
    let mut linked = 0;
    for (seed, original) in (0..rounds()).zip(scripts::AGREED.iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words: Vec<&str> = original.split_inclusive([' ', '(', ')', ';']).collect();
        let numbers: Vec<usize> = (0..words.len())
            .filter(|at| words[*at].starts_with(|first: char| first.is_ascii_digit()))
            .collect();
        let at = if random.u8(..3) == 0 {
            random.usize(..words.len())
        } else {
            numbers[random.usize(..numbers.len())]
        };
        let replacement =
            format!("{} {}", WORDS[random.usize(..WORDS.len())], &words[at][words[at].len() - 1..]);
        words[at] = &replacement;
        let script = Script::parse(SourceFile::new("damaged.ld", words.concat()), &settings, &files);
        let options = LinkOptions { scripts: vec![Arc::new(script)], ..LinkOptions::default() };
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| link_and_write(&inputs, &options)));
        linked += u64::from(outcome.unwrap_or_else(|_| panic!("{}", words.concat())));
    }
    assert!((rounds() / 10..rounds()).contains(&linked), "{linked} linked");
}
