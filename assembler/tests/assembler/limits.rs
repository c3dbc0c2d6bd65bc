//! Runaway input gets an error that names the limit, and no input gets a panic.

use std::sync::atomic::AtomicBool;

use addend_syntax::{MemoryFiles, SourceFile};
use fastrand::Rng;

use crate::support::{assemble, assemble_files, options, problems};

#[test]
fn each_limit_is_named() {
    let deep = format!(".word {}1", "(".repeat(100_000));
    let cases = [
        (".macro m\nm\nm\n.endm\nm", "limit of 128 levels"),
        (".rept 1 << 40\nnop\n.endr", "limit of 128 MiB"),
        (".rept 1 << 40\n.byte \\+\n.endr", "limit of 128 MiB"),
        (".macro m a\nm \\a\\a\n.endm\nm x", "limit of 1 MiB"),
        (".include \"test.s\"\n.include \"test.s\"", "includes itself"),
        (".space 1 << 40", "limit of 256 MiB"),
        (".space n\nn = 1 << 40", "limit of 256 MiB"),
        (".org 1 << 40", "limit of 256 MiB"),
        ("nop\n.p2align 31", "limit of 256 MiB"),
        (".bss\n.space 1 << 60", "limit of 256 TiB"),
        (&deep, "limit of 256 levels"),
        ("a = b\nb = a\n.word a", "depends on itself"),
        ("a: .space b - a + 1\nb:", "depends on itself"),
    ];
    for (text, limit) in cases {
        let shown = problems(&assemble_files("", &[("test.s", text.as_bytes())]));
        assert!(shown.contains(limit), "{:.60}: {shown:.300}", text);
    }
}

#[test]
fn zero_fill_takes_no_memory() {
    let assembly = assemble("", ".bss\n.space 1 << 40\n.balign 4096\n.space 1");
    assert_eq!(assembly.object.blocks[1].content.size(), (1 << 40) + 1);
}

#[test]
fn a_cancelled_assembly_gives_nothing() {
    let source = SourceFile::new("test.s", "nop");
    let cancelled = AtomicBool::new(true);
    assert!(
        addend_assembler::reassemble(source, &options(""), &MemoryFiles::default(), None, &cancelled)
            .is_none()
    );
}

/// The reference cases, with words swapped for others.
#[test]
fn damaged_input_never_panics() {
    const ODD: &[&str] = &[
        "-1",
        "0",
        "1<<63",
        "0x7fffffffffffffff",
        "4294967296",
        ".",
        "\"",
        "'",
        "\\",
        ",",
        "(",
        "=",
        ":",
        "\u{201c}",
        "\n.bss\n",
        "",
    ];
    let triples = ["aarch64-linux-gnu", "aarch64-pc-windows-msvc", "arm64-apple-macos", "thumbv7a-none-eabi"];
    let cases: Vec<&str> = crate::references::SUITES.iter().flat_map(|suite| suite.1.split("//- ")).collect();
    let words: Vec<&str> = cases.iter().flat_map(|case| case.split_whitespace()).collect();
    for seed in 0..crate::support::seeds(20) * 50 {
        let mut random = Rng::with_seed(seed);
        let damage = |word| match random.usize(..24) {
            0 => format!("{} ", random.choice(ODD).unwrap()),
            1 => format!("{} ", random.choice(&words).unwrap()),
            2 => format!("{}\n", random.choice(ODD).unwrap()),
            _ => String::from(word),
        };
        let text: String =
            cases[seed as usize % cases.len()].split_inclusive([' ', '\n']).map(damage).collect();
        let options = options(&format!("-g --target {}", random.choice(triples).unwrap()));
        let source = SourceFile::new("test.s", text.clone());
        let run = || {
            let assembly = match seed % 3 {
                0 => addend_assembler::reassemble(
                    source,
                    &options,
                    &MemoryFiles::default(),
                    None,
                    &AtomicBool::new(false),
                )
                .unwrap(),
                _ => addend_assembler::assemble(source, &options, &MemoryFiles::default()),
            };
            assert!(
                assembly
                    .diagnostics
                    .iter()
                    .all(|it| it.span.start <= it.span.end && it.span.end as usize <= text.len())
            );
            _ = addend_linker_core::write_object(&assembly.object);
        };
        assert!(
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_ok(),
            "seed {seed}, {}:\n{text}",
            options.target
        );
    }
}
