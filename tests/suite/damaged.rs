//! Damaged inputs go through the fuzzers' targets: seeded changes to good ones, and what the fuzzers have found.
//!
//! `ADDEND_ROUNDS` asks for a longer search.

use std::fs;

use addend_linker_core::offload::{self, OffloadImage, Version};
use addend_tests::{Project, exercise, repository};
use fastrand::Rng;

const WORDS: [&str; 12] =
    ["0", "-1", "4294967296", "0x7fffffffffffffff", "(", ")", "\"", "\\", ",", "\n", "é", "\u{a0}"];

fn file(path: &str) -> Vec<u8> {
    fs::read(repository().join(path)).unwrap()
}

fn damage(good: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = good.to_vec();
    let at = random.usize(..bytes.len());
    let word = at..at + bytes[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    match random.u8(..6) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.u8(..),
        2 => drop(bytes.drain(word)),
        3 => drop(bytes.splice(word, good[random.usize(..good.len())..].iter().take(12).copied())),
        _ => drop(bytes.splice(word, random.choice(WORDS).unwrap().bytes())),
    }
    bytes
}

/// The good input has to get through to the end, and some of its damaged copies have to be refused.
fn survives(target: fn(&[u8]) -> bool, good: &[u8]) {
    let rounds = std::env::var("ADDEND_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    assert!(target(good));
    let is_refused = |seed: &u64| {
        let bytes = damage(good, &mut Rng::with_seed(*seed));
        !std::panic::catch_unwind(|| target(&bytes)).unwrap_or_else(|_| panic!("{}", bytes.escape_ascii()))
    };
    assert_ne!((0..rounds).filter(is_refused).count(), 0);
}

#[test]
fn assembly() {
    for flags in ["\n", "-g\n"] {
        let hello = [flags.into(), file("examples/hello/print.s"), file("examples/hello/main.s")];
        survives(exercise::assembly, &hello.concat());
    }
}

#[test]
fn preprocessor() {
    let text = "#define CAT(a, ...) a ## __VA_ARGS__ #a\n#if defined(CAT) && (1 << 2) > 'a' ? 0 : 1\nCAT(n, op)\n#elif 1\n#else\n#error no\n#endif\n";
    survives(exercise::preprocessor, text.as_bytes());
}

#[test]
fn ir() {
    survives(exercise::ir, &file("tests/benchmarks/programs/collatz.ll"));
}

#[test]
fn script() {
    survives(exercise::script, &file("examples/firmware/board.ld"));
}

#[test]
fn description() {
    survives(
        exercise::description,
        &[file("examples/tiny8/tiny8.isa"), file("examples/tiny8/main.s")].join(&0),
    );
}

#[test]
fn object_and_machine_code() {
    let text = ".global _start\n_start: adr x1, _start\n1: ldr x2, [x1], #8\nstr x2, [sp, #-16]!\ncbnz x2, 1b\nsvc #0\n";
    let project = Project::new(&[("a.s", text)]);
    project.addend(&["as", "a.s"]);
    project.addend(&["link", "a.o", "--oformat", "binary", "-o", "a.bin"]);
    survives(exercise::object, &[vec![0], project.read("a.o")].concat());
    survives(exercise::machine_code, &[vec![0], project.read("a.bin")].concat());
}

#[test]
fn containers() {
    let strings = vec![("triple".to_owned(), "nvptx64".to_owned())];
    let image = OffloadImage { strings, data: vec![7; 9].into(), ..OffloadImage::default() };
    survives(exercise::containers, &offload::write(&[image.clone(), image], Version::Two));
}

#[test]
fn what_fuzzing_found() {
    type Target = fn(&[u8]) -> bool;
    let findings: &[(Target, &[u8])] = &[
        (exercise::ir, b"@a = global i8 0\nl = "),
        (exercise::ir, b"@a = constant [5 x %missing] c\"text\\00\""),
        (exercise::ir, b" \ndef\0\0\0\0to\xd2\xd2\xd2\xd2\xd2\xd2\xd2e "),
        (exercise::ir, b"\ndefine v@v = oi"),
        (exercise::script, b"\nI"),
        (exercise::script, b"\"\" = 1; SECTIONS { .text : { LONG(missing) } }"),
    ];
    for (target, bytes) in findings {
        assert!(!target(bytes), "{}", bytes.escape_ascii());
    }
    // Compiled code that leaves after a join has counted more instructions than have run.
    assert!(exercise::machine_code(
        b"\xf4\x24\x01\0\0\0\0\0\0\0\xb1\xb1\xb1\xb1\xb1\xb1\xb1\xb1\x03\x76\x01\x11\x39\xea\x04"
    ));
}
