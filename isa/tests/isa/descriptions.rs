//! Descriptions of processors: what is wrong with faulty ones, and that none can hang or crash the reader.

use addend_isa::custom::read;
use addend_isa::lift::{Context, Processor, lift};
use addend_isa::{Disassembler, Encoder, NoSymbols, Request};
use addend_syntax::SourceFile;
use expect_test::{Expect, expect};

const EXAMPLES: [&str; 3] = [
    include_str!("../../../examples/toy32/toy32.isa"),
    include_str!("../../../examples/tiny8/tiny8.isa"),
    include_str!("../../../examples/rv32/rv32im.isa"),
];

const START: &str = "processor test\nunit 16\nregisters R r{0..7}\nstate R:16 C:1\nfields d:3 s:3\n";

fn problems(text: &str) -> String {
    let found = read(&SourceFile::new("test.isa", text.to_owned())).diagnostics;
    found
        .iter()
        .map(|it| format!("{} [{}]: {}\n", it.severity.name(), &text[it.span.range()], it.message))
        .collect()
}

fn check(rest: &str, expected: Expect) {
    expected.assert_eq(&problems(&format!("{START}{rest}")));
}

fn check_meaning(does: &[&str], expected: Expect) {
    let form = |does| {
        format!("{START}form f\n  bits 0000000000 d s\n  syntax <R d>, <R s>\n    op\n      does {does}\n")
    };
    expected.assert_eq(&does.iter().map(|does| problems(&form(does))).collect::<String>());
}

#[test]
fn the_examples_are_clean_however_they_are_saved() {
    for text in EXAMPLES {
        let saved = [
            text.to_owned(),
            text.replace('\n', "\r\n"),
            format!("\u{feff}{}", text.trim_end()),
            text.replace("  ", "\t"),
        ];
        saved.iter().for_each(|text| assert_eq!(problems(text), ""));
    }
}

#[test]
fn comments_stand_anywhere() {
    let rows = "form f # why\n  bits 0000000000 d s\n# at the margin\n  syntax <R d>, #<int s> # here\n    op \"a # b\"\n";
    let cpu = read(&SourceFile::new("test.isa", format!("{START}comment #\n{rows}"))).processor.unwrap();
    let encoded = Encoder::new(&cpu.isa).encode(b"op r1, #2", &Request::default(), &mut NoSymbols).unwrap();
    assert_eq!(encoded.bytes[..], [0b001_010, 0]);
    assert!(Encoder::new(&cpu.isa).encode(b"op r1, 2", &Request::default(), &mut NoSymbols).is_err());
}

#[test]
fn rows_may_not_overlap() {
    let rows = "form f\n  bits op:10 d s\n  syntax <R d>, <R s>\n    add op=0000000000\n    sub op=0000000000
form g\n  bits 1111111111 d s\n  syntax\n    nop d=000 s=000\n  syntax <R d>, <R s>\n    mov\n  syntax\n    late d=001 s=001
form long\n  bits 1111111111 111 111 imm16\n  syntax <int imm16>\n    big\n";
    check(
        rows,
        expect![[r#"
        error [sub]: 0x0 is both this and `add` on line 9: tell them apart by a bit, or put the special case first
        error [late]: 0xffc9 is both this and `mov` on line 16: tell them apart by a bit, or put the special case first
        error [big]: 0xffff0000 is both this and `mov` on line 16: tell them apart by a bit, or put the special case first
    "#]],
    );
}

#[test]
fn fields_are_covered_and_large_enough() {
    check(
        "form f\n  bits 00000000 mode:2 d s\n  syntax <R d>, <R s>\n    add\n",
        expect![[r#"
        warning [add]: nothing sets all the bits of `mode` here, so they are always 0
    "#]],
    );
    check(
        "form f\n  bits 00000000000 d n:2\n  syntax <R d>, <R n>\n    add\n",
        expect![[r#"
        error [n]: `n` has 2 bits, too few for `r4`; to allow only the names that fit, write `0:n`
    "#]],
    );
    check("form f\n  bits 00000000000 d n:2\n  syntax <R d>, <R 0:n>\n    add\n", expect![""]);
    check(
        "form f\n  bits 0000 d s\n  syntax <R d>, <R s>\n    add\n",
        expect![[r#"
        error [0000 d s]: these are 10 bits, not whole units of 16
    "#]],
    );
}

#[test]
fn relocations_agree_with_their_operands() {
    let with = |relocation| {
        let form = "form f\n  bits 00000000 n:8\n  syntax <label signed(n) * 2 with R_B>\n    b\n";
        problems(&format!("{START}relocation R_B 1 {relocation}\n{form}"))
    };
    assert_eq!(with("relative\n  bits _:8 [8:1]"), "");
    let faulty = [
        "relative\n  bits _:9 [7:1]",
        "relative\n  bits _:8 [7:0]",
        "\n  bits _:8 [8:1]",
        "relative\n  bits _:4 [8:1] _:4",
        "relative\n  bits _:8 [9:6] [4:1]",
    ];
    expect![[r#"
        error [<label signed(n) * 2 with R_B>]: `R_B` patches 7 bits, and this operand has 8
        error [<label signed(n) * 2 with R_B>]: `R_B` and this operand's formula give different bits for 2
        error [<label signed(n) * 2 with R_B>]: `R_B` does not suit this operand: a `label` takes a `relative` relocation, and no other operand does
        error [<label signed(n) * 2 with R_B>]: `R_B` patches other bits than those of this operand
        error [_:8 [9:6] [4:1]]: bit 5 of the value is missing
    "#]].assert_eq(&faulty.map(with).concat());
}

#[test]
fn meanings_are_checked_for_names_and_widths() {
    let faulty = [
        "R[d] = mem32[R[s]]",
        "C = R[s]",
        "R[d] = R[s][16]",
        "R[d] = signed(R[s] + 1)",
        "R[R[s]] = 0",
        "R[8] = 0",
        "R[d] = t",
        "pc = R[s]",
        "if C { mem16[R[d]] = 0 }; C = 0",
        "flags(1)",
        "R[d] = (1",
    ];
    check_meaning(
        &faulty,
        expect![[r#"
        error [mem32[R[s]]]: this has 32 bits, and `R[d]` holds 16: choose the bits with a slice, such as `[15:0]`
        error [R[s]]: this has 16 bits, and `C` holds 1: choose the bits with a slice, such as `[0:0]`
        error [16]: `R[s]` has only 16 bits
        error [R[s] + 1]: the width of this is not known: give it one with a slice, as in `[15:0]`
        error [R[s]]: a register's number has to come from the instruction's own bits
        error [8]: `R` has only 8 registers
        error [t]: `t` is no field, operand, register or local value of this row
        error [pc]: the program counter is set by `goto`, `call` or `return`
        error [mem16[R[d]]]: an `if` on registers or memory can hold a store only if it comes last, with no `else` and no jump above it
        error [flags]: there is no `define flags`
        error []: `)` is missing here
    "#]],
    );
    check_meaning(
        &["C = 0; if C { mem16[R[d]] = 0 }", "if d == 0 { mem16[0] = 0 } else { C = 1 }; C = 0"],
        expect![""],
    );
}

#[test]
fn formats_are_checked() {
    let faulty = ["u32 address", "u32 main", "contents", "u12 0", "bytes \"a\\0\""];
    expect![[r#"
        error [address]: `address` has a value only inside `for segment { ... }`
        error [main]: `main` is no value or label here; for a symbol, write `symbol(main)`
        error [contents]: `contents` stands inside `for segment { ... }`
        error [u12 0]: an item of a format is `bytes`, `u8` to `u64`, `align`, `pad`, `image`, `for segment`, a byte order or a label
        error [a\0"]: text is closed by `"` and has no escapes: write other bytes as numbers
    "#]].assert_eq(&faulty.map(|item| problems(&format!("format x\n  {item}\n"))).concat());
}

#[test]
fn a_description_cannot_grow_without_end() {
    let form = |syntax: &str| format!("form f\n  bits a:8 b:8\n  syntax {syntax}\n    op\n");
    let doubling = |line: fn(usize) -> String| (1..24).map(line).collect::<String>();
    let hostile = [
        format!("operand loop = <loop>\n{}", form("<loop>")),
        format!(
            "operand o0 =\n{}{}",
            doubling(|n| format!("operand o{n} = {}\n", format!("<o{}>", n - 1).repeat(9))),
            form("<o23>")
        ),
        format!(
            "operand o0 x = <int x>\n{}{}",
            doubling(|n| format!("operand o{n} x = <o{} x+x+x+x>\n", n - 1)),
            form("<o23 a>")
        ),
        form(&"<? x>".repeat(60)),
        form(&format!("{}x{}", "<|".repeat(5000), ">".repeat(5000))),
        form("<int a << b << b << b << b << b << b>"),
        format!("names N {}\n", "n{0..4000} ".repeat(1000)),
        format!("names N n{{0..255}}\n{}", form("").replace("op", "op<N a><N b>")),
        format!("form f\n  bits a:16\n{}{}", "  syntax\n".repeat(3000), "    op\n".repeat(3000)),
        format!("define f()\n  {}\n{}      does f()\n", "f(); ".repeat(100), form("")),
        format!("{}      does C = {}1\n", form(""), "(".repeat(50_000)),
        format!("{}      does C = 1{}\n", form(""), " + 1".repeat(50_000)),
        "#".repeat(2 << 20),
    ];
    for text in hostile {
        let found = problems(&format!("{START}{text}"));
        let names_a_limit = ["more than", "past", "passes", "too involved", "at most"]
            .iter()
            .any(|words| found.contains(words));
        assert!(names_a_limit, "{:.200} gave {:.200}", text, found);
    }
}

/// Whatever survives a slip of the hand must also decode, print and lift without a panic.
#[test]
fn damaged_descriptions_give_errors_or_work() {
    let mut random = fastrand::Rng::with_seed(11);
    let mut working = 0;
    for round in 0..300 {
        let mut text = EXAMPLES[round % 3].as_bytes().to_vec();
        let (at, from) = (random.usize(..text.len() - 8), random.usize(..text.len() - 8));
        let borrowed = text[from..from + random.usize(..6)].to_vec();
        text.splice(at..at + random.usize(..4), borrowed);
        let described = read(&SourceFile::new("test.isa", text));
        assert_eq!(described.processor.is_none(), described.diagnostics.iter().any(|it| it.is_error()));
        let Some(cpu) = described.processor else { continue };
        working += 1;
        for pattern in cpu.isa.patterns() {
            let bytes = cpu.isa.order().store(pattern.value | random.u64(..) & !pattern.mask, pattern.size);
            let printed = Disassembler::new(&cpu.isa).disassemble(&bytes, &Request::default());
            let lifted = lift(Processor::Custom(cpu), &bytes, 0x1000, Context::default());
            assert!(printed.is_some() || lifted.is_err());
        }
    }
    assert!(working > 50);
}
