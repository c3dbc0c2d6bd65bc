//! Processors and executable formats that users describe, through the binary.

use std::process::Output;

use addend_tests::{Project, repository};

/// A copy of an example.
fn example(name: &str) -> Project {
    let project = Project::new(&[]);
    for entry in repository().join("examples").join(name).read_dir().unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            project.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
        }
    }
    project
}

fn addend(project: &Project, line: &str) -> Output {
    project.addend(&line.split(' ').collect::<Vec<_>>())
}

/// The status, and all that was printed.
fn outcome(project: &Project, line: &str) -> (i32, String) {
    let output = addend(project, line);
    (
        output.status.code().unwrap(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    )
}

fn succeeds(project: &Project, line: &str) -> String {
    let (status, printed) = outcome(project, line);
    assert_eq!(status, 0, "{line}: {printed}");
    printed
}

fn fails_with(project: &Project, line: &str, words: &str) {
    let (status, printed) = outcome(project, line);
    assert!(status == 1 && printed.contains(words), "{line} gave {status}: {printed}");
}

#[test]
fn the_examples_run() {
    assert_eq!(outcome(&example("toy32"), "run hello"), (12, "Hello, toy!\n".into()));
    assert_eq!(succeeds(&example("rv32"), "run primes"), "9592\n");
    let numbers = succeeds(&example("tiny8"), "run fibonacci");
    assert_eq!(numbers.replace('\n', " "), "001 001 002 003 005 008 013 021 034 055 089 144 233 ");
}

#[test]
fn link_errors_use_the_described_relocations() {
    let project = example("tiny8");
    project.write("main.s", ".global _start\n_start: jz far\nld a, #%hi(far)\n");
    project.write("far.s", ".zero 200\n.global far\nfar: halt\n");
    fails_with(&project, "check --target tiny8.isa main.s far.s", "relocation-out-of-range");
}

#[test]
fn a_big_endian_machine_goes_through_objects_and_archives() {
    let project = example("tiny8");
    let main = ".global _start\n_start: ld a, #%lo(table + 1)\nld b, table + 2\nadd b\nld b, table + 1\nadd b\nhalt\n";
    project.write("main.s", main);
    project.write("table.s", ".data\n.global table\ntable: .word table, 0x2000\n");
    project.write(
        "data.ld",
        "SECTIONS { .text 0x200 : { *(.text) } .data 0x1203 : { *(.data) SHORT(0x0102) } }",
    );
    succeeds(&project, "as --target tiny8.isa main.s");
    succeeds(&project, "as --target tiny8.isa table.s");
    assert_eq!(project.read("main.o")[5], 2, "ELFDATA2MSB");
    succeeds(&project, "link --target tiny8.isa -T data.ld main.o table.o -o program");
    assert_eq!(outcome(&project, "run --target tiny8.isa program").0, 0x04 + 0x20 + 0x03);
    succeeds(&project, "link --target tiny8.isa -T data.ld main.o table.o --oformat binary -o raw");
    assert!(project.read("raw").ends_with(&[0x12, 0x03, 0x20, 0x00, 0x01, 0x02]));
}

const WORDS: &str = r#"
processor words
unit 16
addressing 16
address-bits 12
origin 0x100
state A:16 P:12
relocation R_W_12 1 unsigned
  bits _:4 [11:0]
relocation R_W_16 2
  data 16
form short
  bits 1111 op:4 near:8
  syntax <label signed(near) ahead 1 as target>
    jump op=0000
      does goto target
  syntax <near=00000000>
    get op=0001
      does A = input()
    next op=0010
      does A = mem16[A + 1]
    stop op=0011
      does exit(A)
form long
  bits 1110 000000000000 far:16
  syntax <address far with R_W_16>
    jump
      does goto far
form memory
  bits 0 op:3 at:12
  syntax <address at with R_W_12>
    load op=000
      does A = mem16[at]
    keep op=001
      does if A != 0 { mem16[at] = A }
"#;

#[test]
fn a_word_addressed_machine_counts_in_words() {
    let main = ".global _start\n_start: load pointer\nnext\nkeep 0x20\nload zero\nkeep 0x20\njump end\nstop\nend: load 0x20\nstop
        .data\npointer: .word pair\nzero: .word 0\npair: .word 5, 77\n";
    let project = Project::new(&[("words.isa", WORDS), ("main.s", main)]);
    assert_eq!(outcome(&project, "run --target words.isa main.s"), (77, String::new()));
    project.write("main.s", ".global _start\n_start: get\nstop\n");
    assert_eq!(outcome(&project, "run --target words.isa main.s").0, 255, "the end of the input");
}

#[test]
fn the_shortest_row_that_reaches_is_taken() {
    let description = "processor two\naddress-bits 16\nrelocation SHORT 1 relative\n  bits _:8 [7:0]
relocation LONG 2 relative\n  bits _:8 [15:0]
form short\n  bits 00000001 n:8\n  syntax <label signed(n) with SHORT>\n    b
form long\n  bits 00000010 n:16\n  syntax <label signed(n) with LONG>\n    b\n";
    let project = Project::new(&[
        ("two.isa", description),
        ("main.s", "_start: b near\nnear: b far\n.zero 200\nfar: b elsewhere\n"),
    ]);
    succeeds(&project, "as --target two.isa main.s");
    succeeds(&project, "link --target two.isa main.o --defsym elsewhere=0 -e 0 --oformat binary -o raw");
    let raw = project.read("raw");
    assert_eq!((&raw[..5], &raw[205..]), (&[1, 2, 2, 0, 203][..], &[2, 0xff, 0x33][..]));
}

#[test]
fn a_faulty_description_is_blamed_on_its_own_line() {
    let project = example("toy32");
    let text = String::from_utf8(project.read("toy32.isa")).unwrap();
    project.write("toy32.isa", text.replace("sub op=0001", "sub op=0000"));
    let found = outcome(&project, "check --format json").1;
    assert!(
        found.lines().count() == 1 && found.contains("toy32.isa") && found.contains("bad-description"),
        "{found}"
    );
    for line in [
        "run hello",
        "build",
        "as --target toy32.isa main.s",
        "link --target toy32.isa main.s",
        "check toy32.isa",
    ] {
        fails_with(&project, line, "is both this and `add`");
    }
    fails_with(&project, "check --target absent.isa main.s", "absent.isa");
}

#[test]
fn an_executable_is_written_loaded_and_verified() {
    let project = example("toy32");
    succeeds(&project, "build");
    let file = project.read("build/hello.toy");
    assert_eq!(file[..12], *b"TOY1\x00\x10\x00\x00\x02\x00\x00\x00");
    assert_eq!(outcome(&project, "run --target toy32.isa build/hello.toy"), (12, "Hello, toy!\n".into()));
    for (damaged, words) in [
        ([b"TOY2", &file[4..]].concat(), "not a `toy` file"),
        (file[..file.len() - 1].to_vec(), "cut short"),
        ([&file[..file.len() - 1], b"?"].concat(), "the checksum at offset 12"),
        ([&file[..8], &[0xff; 4], &file[12..]].concat(), "past the limit"),
    ] {
        project.write("damaged.toy", damaged);
        fails_with(&project, "run --target toy32.isa damaged.toy", words);
    }
}

#[test]
fn an_arm_program_is_converted() {
    let format = "format boot\n  big-endian\n  bytes \"B\" 0\n  u16 size(.text)\n  u32 symbol(_start)\n  u8 -sum8(start, end) & 0xff
  start: image fill 0xff\n  pad 20 fill 0xee\n  end:\n";
    let project = Project::new(&[
        ("boot.isa", format),
        ("main.s", ".global _start\n.thumb_func\n_start: b _start\n.data\n.byte 7\n"),
        ("flash.ld", "SECTIONS { .text 0x8000 : { *(.text) } .data 0x8006 : { *(.data) } }"),
        (
            "addend.toml",
            "[[program]]\nname = 'a'\ntarget = 'thumbv6m-none-eabi'\nsources = ['main.s']\nscript = 'flash.ld'\nformat = 'boot.isa'\n",
        ),
    ]);
    succeeds(&project, "build");
    succeeds(&project, "convert --to boot.isa build/a.elf -o again");
    let body = [0xfe, 0xe7, 0xff, 0xff, 0xff, 0xff, 7, 0xee, 0xee, 0xee, 0xee];
    let sum = body.iter().fold(0u8, |sum, byte| sum.wrapping_sub(*byte));
    let expected = [&[b'B', 0, 0, 2, 0, 0, 0x80, 1, sum][..], &body].concat();
    assert_eq!((project.read("build/a.boot"), project.read("again")), (expected.clone(), expected));
    for (item, words) in [
        ("u8 entry", "0x8001 does not fit in 8 bits"),
        ("u8 symbol(main)", "no symbol `main`"),
        ("image; pad 4", "3 bytes past"),
    ] {
        project.write("boot.isa", format!("format boot\n  {item}\n"));
        fails_with(&project, "convert --to boot.isa build/a.elf -o again", words);
    }
}

#[test]
#[ignore = "needs llvm-22"]
fn objects_made_elsewhere_link_with_either_kind_of_addend() {
    let project = example("toy32");
    project.write("main.s", ".global _start, values\n_start: li r0, pointer\nld r0, [r0]\nld r0, [r0]\nli r1, 0xffff0004\nst r0, [r1]
        .data\nvalues: .word 11, 22, 33\n");
    succeeds(&project, "as --target toy32.isa main.s");
    let listing = project.tool("llvm-readelf-22", &["-h", "-r", "main.o"]);
    assert!(listing.contains("7032") && listing.contains("pointer + 0"), "{listing}");
    for (kind, content, addend, status) in
        [("RELA", "00000000", ", Addend: 4", 22), ("REL", "08000000", "", 33)]
    {
        project.write("other.yaml", format!("--- !ELF
FileHeader: {{ Class: ELFCLASS32, Data: ELFDATA2LSB, Type: ET_REL, Machine: 0x7032 }}
Sections:
  - {{ Name: .data, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_WRITE], AddressAlign: 4, Content: '{content}' }}
  - Name: .relocations
    Type: SHT_{kind}
    Info: .data
    Relocations: [{{ Offset: 0, Type: 0 }}, {{ Offset: 0, Symbol: values, Type: 1{addend} }}]
Symbols: [{{ Name: pointer, Section: .data, Binding: STB_GLOBAL }}, {{ Name: values, Binding: STB_GLOBAL }}]
"));
        project.tool("yaml2obj-22", &["other.yaml", "-o", "other.o"]);
        project.tool("llvm-ar-22", &["rcs", "libother.a", "other.o"]);
        succeeds(&project, "link --target toy32.isa main.o libother.a -o program");
        assert_eq!(outcome(&project, "run --target toy32.isa program").0, status);
        assert_eq!(outcome(&project, "run --target toy32.isa main.s other.o").0, status);
    }
}
