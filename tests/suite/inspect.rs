//! `addend inspect`, on files that LLVM's tools and our own have made.

use addend_tests::{Project, binary, succeed};
use expect_test::expect;
use serde_json::Value;

/// What a command that has to succeed prints as JSON.
pub fn records(project: &Project, args: &[&str]) -> Vec<Value> {
    let printed = succeed(project.command(binary()).args(args).args(["--format", "json"]));
    printed.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect()
}

/// The message of a command that has to refuse its input.
pub fn error_of(project: &Project, args: &[&str]) -> String {
    let output = project.addend(args);
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(1), "{args:?}: {message}");
    message
}

fn inspect(project: &Project, args: &str) -> String {
    succeed(project.command(binary()).arg("inspect").args(args.split(' ')))
}

const CALLER: &str = "
    .globl main
main:
    adrp x0, table+16
    ldr x1, [x0, :lo12:table+16]
1:  cbz x1, 1b
    b outside
    .data
    .balign 8
table: .quad 0, 0, main+4
";

#[test]
#[ignore = "needs llvm-mc-22, llvm-dlltool-22 and lld-link-22"]
fn coff_addends_are_in_bytes_and_a_pe_has_its_imports_and_exports() {
    let project = Project::new(&[("a.s", CALLER), ("b.def", "LIBRARY b.dll\nEXPORTS\noutside\n")]);
    project.tool("llvm-mc-22", &["-triple=aarch64-pc-windows-msvc", "-filetype=obj", "a.s", "-o", "a.obj"]);
    expect![[r#"
        a.obj: COFF object for aarch64-pc-windows-msvc

        Relocations
          address  section  type                            symbol   addend  target
              0x0  .text    IMAGE_REL_ARM64_PAGEBASE_REL21  table        16  table+0x10
              0x4  .text    IMAGE_REL_ARM64_PAGEOFFSET_12L  table        16  table+0x10
              0xc  .text    IMAGE_REL_ARM64_BRANCH26        outside       0  outside
             0x10  .data    IMAGE_REL_ARM64_ADDR64          main          4  main+0x4

        Disassembly of .text

        main:
                 0  90000080   adrp x0, table+0x10                  // IMAGE_REL_ARM64_PAGEBASE_REL21 table+0x10
                 4  f9400801   ldr x1, [x0, #16]                    // IMAGE_REL_ARM64_PAGEOFFSET_12L table+0x10
                 8  b4000001   cbz x1, main+0x8
                 c  14000000   b outside                            // IMAGE_REL_ARM64_BRANCH26 outside
    "#]].assert_eq(&inspect(&project, "a.obj --relocations -d"));
    project.tool("llvm-dlltool-22", &["-m", "arm64", "-d", "b.def", "-l", "b.lib"]);
    project.tool(
        "lld-link-22",
        &["a.obj", "b.lib", "/entry:main", "/export:main", "/subsystem:console", "/out:a.exe"],
    );
    expect![[r#"
        a.exe: PE image for aarch64-pc-windows-msvc, entry 0x140001000

        Symbols
              address  size  section  binding  kind      flags  name
          0x140001000     0  .text    global   function         main
          0x140002078     0  .rdata   global   data             __imp_outside

        Relocations
              address  section  type                   symbol      addend  target
          0x140003010  .data    IMAGE_REL_BASED_DIR64          5368713220  main+0x4

        Disassembly of .text

        main:
         140001000  d0000000   adrp x0, 0x140003000
         140001004  f9400801   ldr x1, [x0, #16]                    // .data+0x10
         140001008  b4000001   cbz x1, main+0x8
         14000100c  14000001   b main+0x10
         140001010  b0000010   adrp x16, 0x140002000
         140001014  f9403e10   ldr x16, [x16, #120]                 // __imp_outside
         140001018  d61f0200   br x16
    "#]]
    .assert_eq(&inspect(&project, "a.exe --symbols --relocations -d"));
    assert!(inspect(&project, "b.lib --symbol outside").contains("adrp x16, __imp_outside"));
}

#[test]
#[ignore = "needs llvm-mc-22 and ld.lld-22"]
fn a_stripped_shared_library_is_read_by_its_dynamic_tables() {
    let project = Project::new(&[("a.s", CALLER)]);
    project.tool("llvm-mc-22", &["-triple=aarch64", "-filetype=obj", "a.s", "-o", "a.o"]);
    project.tool("ld.lld-22", &["-shared", "-s", "a.o", "-o", "a.so"]);
    expect![[r#"
        a.so: ELF shared object for aarch64-linux-gnu

        Disassembly of .text

        main:
             102c8  90000100   adrp x0, 0x30000
             102cc  f9420001   ldr x1, [x0, #1024]                  // .data+0x10
             102d0  b4000001   cbz x1, main+0x8
             102d4  1400000b   b outside@plt
    "#]]
    .assert_eq(&inspect(&project, "a.so --relocations --symbol main -d"));
    assert!(inspect(&project, "a.so --relocations").contains("R_AARCH64_JUMP_SLOT  outside"));
}

fn assemble(project: &Project, args: &str) {
    succeed(project.command(binary()).arg("as").args(args.split(' ')));
}

#[test]
fn thumb_code_has_its_it_blocks_its_data_and_its_stored_addends() {
    let source = r#"
    .syntax unified
    .global f
    .thumb_func
f:  ite eq
    moveq r0, #1
    addne r0, r0, r1
    ldr r1, =table+8
    bl outside+4
    .inst.n 0xb8ff
    .ltorg
    .arm
    .type g, %function
g:  bx lr
    .data
table: .asciz "some text"
"#;
    let project = Project::new(&[("a.s", source)]);
    assemble(&project, "--target armv7a-none-eabi a.s -o a.o");
    expect![[r#"
        a.o: ELF object for arm-linux-gnueabi

        Symbols
          address  size  section  binding  kind      flags      name
              0x0     0  .data    local    untyped              table
             0x14     0  .text    local    function             g
              0x0     0  .text    global   function  thumb      f
                      0           global   untyped   undefined  outside

        Relocations
          address  section  type            symbol   addend  target
              0x8  .text    R_ARM_THM_CALL  outside       0  outside+0x4
             0x10  .text    R_ARM_ABS32     .data         8  table+0x8

        Disassembly of .text

        f:
                 0  bf0c       ite eq
                 2  2001       moveq r0, #1
                 4  1840       addne r0, r0, r1
                 6  4902       ldr r1, f+0x10
                 8  f000 f800  bl outside+0x4                       // R_ARM_THM_CALL outside+0x4
                 c  b8ff       .inst.n 0xb8ff
                 e             .short 0x0000
                10             .word 0x00000008                     // R_ARM_ABS32 table+0x8

        g:
                14  e12fff1e   bx lr
    "#]]
    .assert_eq(&inspect(&project, "a.o --symbols --relocations -d"));
    assert!(inspect(&project, "a.o --symbol table").contains(r#".asciz "some text""#));
}

#[test]
fn a_damaged_file_is_refused_or_read_but_never_a_crash() {
    let project = Project::new(&[("a.s", CALLER), ("text", "hello")]);
    assert!(error_of(&project, &["inspect", "text"]).contains("not an ELF or COFF object"));
    assemble(&project, "a.s -o a.o");
    assemble(&project, "--target aarch64-pc-windows-msvc a.s -o a.obj");
    succeed(project.command(binary()).args(["link", "-shared", "a.o", "-o", "a.so"]));
    let mut random = fastrand::Rng::with_seed(1);
    for file in ["a.o", "a.obj", "a.so"].repeat(25) {
        let mut bytes = project.read(file);
        let used: Vec<usize> = (0..bytes.len())
            .filter(|at| bytes[at.saturating_sub(7)..=*at].iter().any(|byte| *byte != 0))
            .collect();
        for _ in 0..4 {
            bytes[used[random.usize(..used.len())]] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        project.write("damaged", &bytes);
        let output = project.addend(&["inspect", "damaged", "--symbols", "--relocations", "-d"]);
        assert!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
#[ignore = "needs llvm-ar-22"]
fn a_program_has_sizes_a_graph_and_reasons() {
    let config = "[[program]]\nname = 'demo'\nsources = ['start.s', 'lib.a']\n";
    let project = Project::new(&[
        ("addend.toml", config),
        ("start.s", ".global _start\n_start:\n  nop\n  bl first\n"),
        ("first.txt", ".global first\nfirst: b second\n"),
        ("second.txt", ".global second\nsecond: ret\n.bss\nbuffer: .space 2048\n"),
        ("third.txt", ".global third\nthird: ret\n"),
    ]);
    for name in ["first", "second", "third"] {
        assemble(&project, &format!("{name}.txt -o {name}.o"));
    }
    project.tool("llvm-ar-22", &["rc", "lib.a", "first.o", "second.o", "third.o"]);
    expect![[r#"
        demo (aarch64-linux-gnu)

        Image at 0x004000e8: 2 KiB
          0x004000e8    16 bytes  .text
          0x004000e8     8 bytes    _start
          0x004000f0     4 bytes    first
          0x004000f4     4 bytes    second
          0x004100f8       2 KiB  .bss
          0x004100f8       2 KiB    buffer

        start.s (8 bytes)
          from lib.a(first.o): first
        lib.a(first.o) (4 bytes, for `first`)
          from lib.a(second.o): second
        lib.a(second.o) (2 KiB, for `second`)

        start.s:2: `_start` is the entry point
        start.s:4: `_start` refers to `first`
        lib.a(first.o): `first` refers to `second`
    "#]]
    .assert_eq(&inspect(&project, "demo --sizes --graph --why second.o"));
    expect![[r#"
        start.s: this is an input of the link, though the entry point does not lead here
        start.s:4: `first` brings in lib.a(first.o)
        lib.a(first.o): `second` brings in lib.a(second.o)
        lib.a(second.o): `buffer` is in this file's .bss, which is kept whole
    "#]]
    .assert_eq(&inspect(&project, "start.s --why buffer"));
    assert!(error_of(&project, &["inspect", "--why", "third"]).contains("no input of `demo`"));
    assert!(inspect(&project, "demo -d").contains("b second"));
    assert_eq!(records(&project, &["inspect", "--graph"])[0]["graph"][1]["pulled_by"], "first");
}

/// A seeded sample of every instruction set, as `.inst` lines.
fn random_code(target: &str) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(2);
    let line = |_| match (target.starts_with("thumb"), random.u32(..)) {
        // An IT block with random contents is seldom a legal one.
        (true, word) if word >> 24 == 0xbf => None,
        (true, word) if word < 0xe800_0000 && word & 1 == 0 => Some(format!(".inst.n {}", word >> 16)),
        (true, word) => Some(format!(".inst.w {}", word | 0xe800_0000)),
        (false, word) => Some(format!(".inst {word}")),
    };
    (0..2000).filter_map(line).collect()
}

#[test]
fn disassembly_assembles_to_the_same_bytes() {
    let project = Project::new(&[]);
    for target in ["aarch64-linux-gnu", "armv7a-none-eabi", "thumbv7a-none-eabi"] {
        let errors = |lines: &[String]| -> Vec<Value> {
            let syntax = if target.starts_with("aarch64") { "" } else { ".syntax unified" };
            project.write("a.s", format!("{syntax}\n{}\n", lines.join("\n")));
            let output = project.addend(&["as", "--target", target, "a.s", "-o", "a.o", "--format", "json"]);
            let printed = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
            printed.map(Result::unwrap).filter(|diagnostic| diagnostic["severity"] == "error").collect()
        };
        let rows = || -> Vec<(u64, String)> {
            let report = &records(&project, &["inspect", "--target", target, "-d", "a.o"])[0];
            let bits = |row: &Value| u64::from_str_radix(row["bytes"].as_str().unwrap(), 16).unwrap();
            let rows = report["disassembly"][0]["rows"].as_array().unwrap().iter();
            rows.map(|row| (bits(row), row["text"].as_str().unwrap().to_owned())).collect()
        };
        let code = random_code(target);
        assert!(errors(&code).is_empty());
        let before = rows();
        // A name gives the assembler a choice of sizes and relocations, so those rows go back as numbers.
        let spell = |((_, text), number): (&(u64, String), &String)| {
            if text.contains(".text") { number.clone() } else { text.clone() }
        };
        let mut lines: Vec<String> = before.iter().zip(&code).map(spell).collect();
        for error in errors(&lines) {
            assert!(
                error["code"] == "unpredictable" || error["code"] == "missing-extension",
                "{target}: {error}"
            );
            let index = error["line"].as_u64().unwrap() as usize - 2;
            lines[index] = code[index].clone();
        }
        assert!(lines.iter().filter(|line| !line.starts_with(".inst")).count() > 500);
        assert!(errors(&lines).is_empty());
        for ((bits, text), (again, text_again)) in before.iter().zip(rows()) {
            // A64 ignores some bits of a bit mask's rotation and of a lane's index, and no text can set those.
            let last_operand = |text: &str| text.rsplit(", ").next().map(str::to_owned);
            let has_ignored_bits = target.starts_with("aarch64")
                && bits & again == again
                && last_operand(text) == last_operand(&text_again);
            assert!(
                *bits == again || has_ignored_bits,
                "{target}: {text} is {bits:x}, and came back as {again:x}"
            );
        }
    }
}

/// The bytes of a test vector as `.inst` lines.
fn as_numbers(hex: &str, is_thumb: bool) -> String {
    let half = |at: usize| u16::from_str_radix(&hex[at..at + 4], 16).unwrap().swap_bytes();
    let (mut at, mut lines) = (0, String::new());
    while at < hex.len() {
        let is_narrow = is_thumb && half(at) < 0xe800;
        lines += &match (is_narrow, is_thumb) {
            (true, _) => format!(".inst.n {}\n", half(at)),
            (_, true) => format!(".inst.w 0x{:04x}{:04x}\n", half(at), half(at + 4)),
            _ => format!(".inst 0x{:04x}{:04x}\n", half(at + 4), half(at)),
        };
        at += if is_narrow { 4 } else { 8 };
    }
    lines
}

#[test]
#[ignore = "needs the instruction vectors in ../shared"]
fn the_disassembly_of_every_vector_assembles_to_its_bytes() {
    let project = Project::new(&[]);
    for (set, target) in [
        ("a64", "aarch64-linux-gnu"),
        ("a64-sve", "aarch64-linux-gnu"),
        ("a64-sme", "aarch64-linux-gnu"),
        ("a32", "armv8.6a-linux-gnueabihf"),
        ("t32", "thumbv8.6a-linux-gnueabihf"),
        ("t32-m", "thumbv8.1m.main-none-eabi"),
    ] {
        // Each vector has a section to itself, so that one such as `it` leaves the next alone.
        let disassemble = |vectors: &[String]| -> Vec<(String, String)> {
            let syntax = if set.starts_with("a64") { "" } else { ".syntax unified\n" };
            let sections =
                vectors.iter().enumerate().map(|(at, text)| format!(".section .t{at}, \"ax\"\n{text}"));
            project.write("a.s", syntax.to_owned() + &sections.collect::<String>());
            assemble(&project, &format!("--target {target} a.s -o a.o"));
            let report = &records(&project, &["inspect", "--target", target, "-d", "a.o"])[0];
            let column = |section: &Value, name: &str| -> String {
                section["rows"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| format!("{}\n", row[name].as_str().unwrap()))
                    .collect()
            };
            let sections = report["disassembly"].as_array().unwrap().iter();
            sections.map(|section| (column(section, "text"), column(section, "bytes"))).collect()
        };
        let table = addend_tests::repository().join(format!("../shared/vectors/{set}.tsv"));
        let table = std::fs::read_to_string(table).unwrap();
        let codes = table.lines().filter_map(|line| line.split_once('\t'));
        let numbers: Vec<String> = codes.map(|(hex, _)| as_numbers(hex, set.starts_with('t'))).collect();
        let before = disassemble(&numbers);
        let texts: Vec<String> = before.iter().map(|(text, _)| text.clone()).collect();
        assert_eq!((texts.len(), texts.iter().find(|text| text.contains(".inst"))), (numbers.len(), None));
        before.iter().zip(disassemble(&texts)).for_each(|(before, after)| assert_eq!(*before, after));
    }
}
