//! After any series of edits, `reassemble` gives what it gives with no previous version.

use std::sync::atomic::AtomicBool;

use addend_assembler::{Assembly, reassemble};
use addend_syntax::{MemoryFiles, SourceFile};
use fastrand::Rng;

use crate::support::{options, summary};

const DATA: &[&str] = &[
    ".word 1, 2",
    ".word a - b",
    ".word ext",
    ".word k",
    ".word v",
    ".word . - a",
    ".ascii \"abcd\"",
    ".byte 1",
    ".word 1f",
    ".word .text",
    ".word alias",
    ".word e",
    ".wor 1",
    "",
    "// note",
    "/* note */",
    "?",
];

const STRUCTURE: &[&str] = &[
    "a:",
    "b:",
    "c:",
    "1:",
    "1:",
    "2:",
    ".Lt:",
    ".global a",
    ".weak c",
    ".size a, . - a",
    ".type b, %function",
    ".data",
    ".text",
    ".text",
    ".text 1",
    ".p2align 4",
    ".balign 8",
    ".space 12",
    ".set k, 8",
    "v = 1",
    "v = 2",
    ".set alias, b + 4",
    "n = . - a",
    ".eqv e, k + 1",
    ".macro m x=4\n.word \\x\n.endm",
    ".purgem m",
    "m 8",
    ".rept 2\nnop\n.endr",
    ".if 0\nnop\n.endif",
    ".cfi_startproc",
    ".cfi_def_cfa_offset 16",
    ".cfi_endproc",
    ".file 1 \"f.c\"\n.loc 1 3",
    ".ltorg",
    ".unreq t",
    ".bss",
    "/*",
    "*/",
    ".include \"part.s\"",
    ".org 400",
    ".uleb128 b - a",
    ".error \"e\"",
    "#define W nop",
    "W",
    ".ifdef d\nnop\n.endif",
    ".comm d, 4",
    "1$:",
    "x3:",
    ".pushsection .debug_loc\n.uleb128 b - a, f - a\n.popsection",
    ".altmacro",
    ".macro counted\nl\\@: nop\n.endm",
    ".macro open name\n.global \\name\n\\name: nop\n.endm",
    ".macro twice what:vararg\n\\what\n\\what\n.endm",
];

/// Statements that are about symbols or that call macros, and can be read again by themselves.
const WORDS: &[&str] = &[
    "a:",
    "d:",
    "f:",
    "g:",
    ".Lu:",
    ".global d",
    ".global f, g",
    ".weak f",
    ".hidden g",
    ".type f, %function",
    ".size f, . - f",
    ".space 4",
    "b f",
    "b .Lu",
    "b 1$",
    "open g",
    "open h",
    "twice nop",
    "twice b d",
    "twice twice nop",
    "counted",
    "m",
];

const A64: &[&str] = &[
    "nop",
    "add x0, x1, #4",
    "add t, t, t",
    "b a",
    "bl ext",
    "bl other",
    "cbz x0, 1f",
    "b 1b",
    "b 2f",
    "adr x0, .",
    "adrp x0, c",
    "ldr x0, [x0, :lo12:.Lt]",
    "mov x0, #k",
    "mov x0, #v",
    "mov x0, #(b - a)",
    "ldr x0, =ext",
    "movk x0, #1, lsl #8",
    "ad x0",
    "add x0, x1",
    "mm",
    "nop; nop",
    "crc32b w0, w0, w0",
    "t .req x3",
    ".arch armv8-a",
    ".arch_extension crc",
    "b alias",
    "b x3",
];

const ARM: &[&str] = &[
    "nop",
    "adds r0, r1, #4",
    "add r0, r1",
    "add t, t, t",
    "b a",
    "bl ext",
    "bl b",
    "beq 1b",
    "cbz r0, f",
    "movw r0, #:lower16:c",
    "ldr r0, =ext",
    "ldr.w r0, a",
    "it eq",
    "moveq r0, #1",
    "movs r0, #k",
    "ad r0",
    "t .req r3",
    ".thumb",
    ".arm",
    ".thumb_func",
    ".syntax unified",
    ".fnstart",
    ".fnend",
];

const WINDOWS: &[&str] =
    &["nop", "nop", "bl ext", "b a", ".seh_proc a\n.seh_stackalloc 16\n.seh_endprologue", ".seh_endproc"];

fn everything(assembly: &Assembly) -> String {
    let Assembly { object, diagnostics, index, .. } = assembly;
    format!("{diagnostics:?} {index:?} {object:?}").replace("}, ", "},\n")
}

/// Returns how many edits were spliced in.
fn edit_at_random(flags: &str, path: &str, instructions: &[&str], seed: u64) -> usize {
    let (mut random, options, cancel) = (Rng::with_seed(seed), options(flags), AtomicBool::new(false));
    let files = MemoryFiles::from_iter([SourceFile::new("part.s", ".word 7, a\n")]);
    let line = |random: &mut Rng, structure: usize| {
        let kind = match random.usize(..100) {
            roll if roll < structure => STRUCTURE,
            roll if roll < structure + 15 => DATA,
            roll if roll < structure + 35 => WORDS,
            _ => instructions,
        };
        format!(
            "{}{}",
            random.choice(kind).unwrap(),
            random.choice(["\n", "\n", "\n", "\r\n", " ; "]).unwrap()
        )
    };
    // Few edits can be spliced into a file that is full of errors, so some start with little structure.
    let structure = if seed.is_multiple_of(2) { 30 } else { 5 };
    let macros = STRUCTURE.iter().filter(|it| it.starts_with(".macro") && !seed.is_multiple_of(4));
    let mut lines: Vec<String> = macros.map(|text| format!("{text}\n")).collect();
    lines.extend((0..random.usize(8..40)).map(|_| line(&mut random, structure)));
    let (mut previous, mut spliced) = (None, 0);
    for _ in 0..25 {
        let at = random.usize(..lines.len());
        match random.usize(..6) {
            0 if lines.len() > 1 => drop(lines.remove(at)),
            1 => lines[at] = line(&mut random, 5),
            2 => lines[at].insert(0, random.choice([' ', 'x', '1', ':', '"', '/']).unwrap()),
            _ => lines.insert(at, line(&mut random, 5)),
        }
        let text = lines.concat();
        let source = SourceFile::new(path, text.clone());
        let fresh = reassemble(source.clone(), &options, &files, None, &cancel).unwrap();
        let edited = reassemble(source.clone(), &options, &files, previous.as_ref(), &cancel).unwrap();
        if edited.was_spliced {
            let (got, wanted) = (everything(&edited), everything(&fresh));
            let differs = got.lines().zip(wanted.lines()).position(|(got, wanted)| got != wanted);
            let around = |text: &str| {
                text.lines()
                    .skip(differs.unwrap_or(0).saturating_sub(12))
                    .take(16)
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            assert!(
                got == wanted,
                "seed {seed}, line {at} of\n{text}\n{}\nshould be\n{}",
                around(&got),
                around(&wanted)
            );
            spliced += 1;
        }
        let once = addend_assembler::assemble(source, &options, &files);
        assert_eq!(summary(&edited.object), summary(&once.object), "seed {seed}:\n{text}");
        previous = Some(edited);
    }
    spliced
}

fn check(flags: &str, path: &str, instructions: &[&str]) {
    let seeds = crate::support::seeds(12);
    let spliced: usize = (0..seeds).map(|seed| edit_at_random(flags, path, instructions, seed)).sum();
    assert!(spliced > seeds as usize, "only {spliced} edits were spliced in");
}

#[test]
fn aarch64() {
    check("", "test.s", A64);
}

#[test]
fn preprocessed() {
    check("", "test.S", A64);
}

#[test]
fn windows() {
    check("--target aarch64-pc-windows-msvc", "test.s", WINDOWS);
}

#[test]
fn thumb() {
    check("--target thumbv7a-none-eabi", "test.s", ARM);
}

#[test]
fn labels_declarations_and_macro_calls_are_spliced_in_and_out() {
    let (options, files, cancel) = (options(""), MemoryFiles::default(), AtomicBool::new(false));
    let read = |line: &str, previous: Option<&Assembly>| {
        let text = format!(".macro go to\nb \\to\n.endm\nnop\nf: go g\n{line}\nret\n.p2align 3\ngo f\n");
        reassemble(SourceFile::new("test.s", text), &options, &files, previous, &cancel).unwrap()
    };
    let mut previous = read("", Some(&read("", None)));
    for line in ["g:", "go:", ".global f", ".type f, %function", ".size f, . - f", "go f", "go g; go h", ""] {
        previous = read(line, Some(&previous));
        assert!(previous.was_spliced, "{line}");
        assert_eq!(everything(&previous), everything(&read(line, None)), "{line}");
    }
}

#[test]
fn an_edit_between_two_runs_leaves_both_fit_for_the_next() {
    let (options, files, cancel) = (options(""), MemoryFiles::default(), AtomicBool::new(false));
    let read = |middle: &str, previous: Option<&Assembly>| {
        let text = format!("nop\nnop\nnop{middle}\n.word 2\n");
        reassemble(SourceFile::new("test.s", text), &options, &files, previous, &cancel).unwrap()
    };
    let mut previous = read("\n.word 1", Some(&read("\n.word 1", None)));
    for middle in [" ; ret\n.word 1", " ; ret\n .word 0, 1", " ; ret ; nop\n .word 0, 1"] {
        previous = read(middle, Some(&previous));
        assert!(previous.was_spliced, "{middle}");
        assert_eq!(everything(&previous), everything(&read(middle, None)), "{middle}");
    }
}

#[test]
fn code_that_debug_information_measures_is_spliced() {
    let (options, files, cancel) = (options(""), MemoryFiles::default(), AtomicBool::new(false));
    let source = |count: usize| {
        let code = "nop\n".repeat(count);
        SourceFile::new("test.s", format!("nop\na: {code}b: ret\n.section .debug_loclists\n.uleb128 b - a\n"))
    };
    let read = |count, previous: Option<&Assembly>| {
        reassemble(source(count), &options, &files, previous, &cancel).unwrap()
    };
    let edited = read(32, Some(&read(31, Some(&read(31, None)))));
    assert_eq!((edited.was_spliced, edited.object.blocks[1].bytes()), (true, &[0x80, 1][..]));
}

#[test]
fn a_changed_include_is_read_again() {
    let (options, cancel) = (options(""), AtomicBool::new(false));
    let version = |text: &'static str, part: &'static str, previous: Option<&Assembly>| {
        let files = MemoryFiles::from_iter([SourceFile::new("part.s", part)]);
        reassemble(SourceFile::new("test.s", text), &options, &files, previous, &cancel).unwrap()
    };
    let first = version(".include \"part.s\"\n.byte 1\n", ".byte 8", None);
    let second = version(".include \"part.s\"\n.byte 2\n", ".byte 8", Some(&first));
    let third = version(".include \"part.s\"\n.byte 3\n", ".byte 8", Some(&second));
    let fourth = version(".include \"part.s\"\n.byte 4\n", ".byte 9", Some(&third));
    assert_eq!((third.was_spliced, third.object.blocks[0].bytes()), (true, &[8, 3][..]));
    assert_eq!((fourth.was_spliced, fourth.object.blocks[0].bytes()), (false, &[9, 4][..]));
}

#[test]
fn closing_a_comment_takes_its_warning_away() {
    let (options, files, cancel) = (options(""), MemoryFiles::default(), AtomicBool::new(false));
    let last = ["nop\n", "nop\n/* a", "nop\n/* a */"].into_iter().fold(None, |previous, text| {
        reassemble(SourceFile::new("test.s", text), &options, &files, previous.as_ref(), &cancel)
    });
    assert_eq!(last.unwrap().diagnostics, []);
}
