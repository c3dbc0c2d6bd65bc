//! Layouts by script. `references.rs` checks that GNU ld agrees on the scripts that are named here.

use expect_test::expect;

use super::{A64, CORTEX_M, Program, link};

pub const FIRST: &str = r#"
.global _start, early, late, ro, d, z, loose_code, loose_ro, loose_data, loose_zero
_start: bl f
    ret
.section .text.b, "ax"
.balign 16
late: nop
.section .text.a, "ax"
early: nop
.section .rodata
ro: .byte 1, 2, 3
.data
.balign 8
d: .quad 1
.bss
.balign 32
z: .space 40
.section .loose_code, "ax"
loose_code: nop
.section .loose_ro, "a"
loose_ro: .word 5
.section .loose_data, "aw"
loose_data: .word 6
.section .loose_zero, "aw", %nobits
loose_zero: .space 4
"#;
pub const SECOND: &str = ".global f, d2\nf: ret\n.data\nd2: .byte 9\n.section .bank0, \"a\"\n.word 1, 2, 3\n.section .bank1, \"a\"\n.word 4";

macro_rules! with_memory {
    ($rest:literal) => {
        concat!(
            "MEMORY { ROM (rx) : ORIGIN = 0x1000, LENGTH = 64K\n RAM (rw!x) : org = 0x80000, len = 1M }\n",
            $rest
        )
    };
}

const REGIONS: &str = with_memory!(
    r#"REGION_ALIAS("CODE", ROM);
    SECTIONS {
      .text : { *(.text*) } > CODE
      .rodata : { *(.rodata .bank*) . = ALIGN(8); }
      .data : ALIGN(8) { start = .; *(.data) end = .; } > RAM AT> ROM
      stored = LOADADDR(.data);
      .bss (NOLOAD) : { *(.bss) } > RAM
      .stack : { . = ALIGN(16); . += 1K; top = .; } > RAM
      limit = ORIGIN(RAM) + LENGTH(RAM);
    }"#
);
const EXPRESSIONS: &str = "SECTIONS {
      . = 0x100;
      .text : { *(.text) offset = 0x10; fixed = ABSOLUTE(0x10); . = 0x40; aligned = ALIGN(0x200); *(SORT(.text.*)) }
      distance = f - _start; ahead = later; later = ADDR(.text) + SIZEOF(.text) + ALIGNOF(.text);
      sum = LOG2CEIL(17) + (1 << 4 + 1) + 010 + 4K + (3 ? 4 : 5) + 7 % 4 + MAX(2, 3);
      PROVIDE(d2 = 5); PROVIDE(unused = 1); PROVIDE(needed = 9);
      chosen = DEFINED(chosen) ? chosen : 7; twice = needed; twice += 2; twice <<= 1;
    }";
const DATA: &str = "SECTIONS {
      .text 0x1000 : { *(.text*) }
      .table 0x2000 : { BYTE(1) SHORT(2) LONG(f) FILL(0xaabb) . += 3; QUAD(-1) }
      .data : ALIGN(0x100) SUBALIGN(16) { *(.data) } = 0x11223344
      /DISCARD/ : { *(.loose*) *(.bank*) *(.rodata) *(.bss) }
    }";
const OVERLAYS: &str = "SECTIONS {
      .text 0x1000 : { *(.text*) }
      OVERLAY 0x9000 : AT(0x4000) { .bank0 { *(.bank0) } .bank1 { *(.bank1) } }
      after = .; second = __load_start_bank1;
      /DISCARD/ : { *(.loose*) *(.data) *(.rodata) *(.bss) }
    }";
const AFTER_OVERLAYS: &str = "MEMORY { RAM : ORIGIN = 0x1000, LENGTH = 4K }
    SECTIONS {
      OVERLAY : { .bank0 { *(.bank0) } .bank1 { *(.bank1) } } > RAM
      .text : { *(.text*) } > RAM
      stored = LOADADDR(.text);
      /DISCARD/ : { *(.loose*) *(.data) *(.rodata) *(.bss) }
    }";
const STACK_LAST: &str = "SECTIONS {
      /DISCARD/ : { *(.loose_ro .loose_data .loose_zero) *(.bank*) *(.data) *(.rodata) *(.bss) }
      .text 0x1000 : { *(.text*) }
      . += 0x1000;
      stack = .;
    }";
pub const AGREED: [&str; 6] = [REGIONS, EXPRESSIONS, DATA, OVERLAYS, AFTER_OVERLAYS, STACK_LAST];

fn lay_out(script: &str) -> Program {
    link(A64, "", &[("a.s", FIRST), ("b.s", SECOND), ("link.ld", script)])
}

#[test]
fn sections_fill_regions_and_orphans_follow_their_like() {
    let program = lay_out(REGIONS);
    expect![[r#"
        .text 0x1000 at 0x1000, 28
        .loose_code 0x101c at 0x101c, 4
        .rodata 0x1020 at 0x1020, 24
        .loose_ro 0x1038 at 0x1038, 4
        .data 0x80000 at 0x1040, 9
        .loose_data 0x80009 at 0x1049, 4
        .bss 0x80020 at 0x104d, 40
        .loose_zero 0x80048 at 0x104d, 4
        .stack 0x8004c at 0x104d, 1028
    "#]]
    .assert_eq(&program.sections());
    expect!["start=0x80000 end=0x80009 stored=0x1040 top=0x80450 limit=0x180000"]
        .assert_eq(&program.values("start end stored top limit"));
}

#[test]
fn expressions_follow_the_manual() {
    let program = lay_out(EXPRESSIONS);
    expect!["offset=0x110 fixed=0x10 aligned=0x200 early=0x140 late=0x150 distance=0x8 ahead=0x164 sum=0x1037 d2=0x178 chosen=0x7 twice=0x16"].assert_eq(&program.values("offset fixed aligned early late distance ahead sum d2 chosen twice"));
    assert_eq!(program.linked.lookup("unused"), None);
}

#[test]
fn data_and_fill() {
    let image = lay_out(DATA).image();
    expect!["[01, 02, 00, 18, 10, 00, 00, aa, bb, aa, ff, ff, ff, ff, ff, ff, ff, ff]"]
        .assert_eq(&format!("{:02x?}", &image.section(".table").unwrap().data[..]));
    expect!["[11, 22, 33, 44, 11, 22, 33, 44, 09]"]
        .assert_eq(&format!("{:02x?}", &image.section(".data").unwrap().data[8..]));
}

#[test]
fn overlays_share_an_address_and_are_stored_in_turn() {
    let program = lay_out(OVERLAYS);
    expect![[r#"
        .text 0x1000 at 0x1000, 28
        .bank0 0x9000 at 0x4000, 12
        .bank1 0x9000 at 0x400c, 4
        after=0x900c second=0x400c"#]]
    .assert_eq(&(program.sections() + &program.values("after second")));
}

#[test]
fn what_follows_an_overlay_is_stored_after_it() {
    assert_eq!(lay_out(AFTER_OVERLAYS).values("_start stored"), "_start=0x1010 stored=0x1020");
}

#[test]
fn an_orphan_of_the_last_section_goes_past_the_room_after_it() {
    assert_eq!(lay_out(STACK_LAST).values("stack loose_code"), "stack=0x201c loose_code=0x201c");
}

#[test]
fn orphan_code_comes_before_a_script_that_places_only_data() {
    let program = lay_out("SECTIONS { . = 0x8000; . = ALIGN(0x10000); .data : { *(.data) } }");
    assert_eq!(program.values("_start d"), "_start=0x8000 d=0x10000");
}

#[test]
fn patterns_in_one_sort_are_sorted_together() {
    let program = lay_out("SECTIONS { . = 0x1000; .one : { *(SORT(.text.b .loose_code .text.a)) } }");
    assert_eq!(program.values("loose_code early late"), "loose_code=0x1000 early=0x1004 late=0x1010");
}

#[test]
fn patterns_choose_by_file_and_flags() {
    let program = lay_out(
        "SECTIONS { . = 0x1000; .one : { b.o(.text) *(EXCLUDE_FILE(*b.o) .data) } .two : { INPUT_SECTION_FLAGS(SHF_WRITE) *(.loose*) }
         .three : ONLY_IF_RO { *(.data) } .four : { *(SORT_BY_ALIGNMENT(.text*)) } }",
    );
    let homes = ["f", "d", "loose_data", "loose_ro", "late"]
        .map(|name| program.linked.lookup(name).unwrap().section.unwrap());
    assert_eq!(homes, [".one", ".one", ".two", ".loose_ro", ".four"]);
    assert!(program.address("late") < program.address("_start"));
}

#[test]
fn program_headers_are_as_listed() {
    let script = "PHDRS { code PT_LOAD FILEHDR PHDRS; data PT_LOAD FLAGS(7); }
        SECTIONS { . = 0x400000 + SIZEOF_HEADERS; .text : { *(.text*) } :code . = ALIGN(0x10000); .data : { *(.data) } :data }";
    let segments = lay_out(script).image().segments;
    let found: Vec<_> =
        segments.iter().map(|segment| (segment.address, segment.write, segment.execute)).collect();
    assert_eq!(found, [(0x40_0000, false, true), (0x41_0000, true, true)]);
}

#[test]
fn an_insertion_adds_to_the_default_layout() {
    let sections = lay_out("SECTIONS { .banks : { *(.bank*) } } INSERT BEFORE .text;").linked.sections();
    assert_eq!([&sections[0].name, &sections[1].name], [".banks", ".text"]);
}

#[test]
fn scripts_are_preprocessed_and_included() {
    let script = "#define BASE 0x8000\nSECTIONS { . = BASE; .text : { INCLUDE text.inc } }";
    let program = link(A64, "", &[("b.s", SECOND), ("text.inc", "LONG(0) *(.text)"), ("link.lds.S", script)]);
    assert_eq!(program.values("f"), "f=0x8004");
}

#[test]
fn a_load_address_is_padded_only_where_start_up_code_can_know() {
    let stored = |ask: &str| {
        let script =
            with_memory!("SECTIONS { .text : { *(.text) } > ROM .data : { *(.data) } > RAM AT> ROM }")
                .to_owned()
                + ask;
        link(A64, "", &[("a.s", "nop\n.data\n.balign 8\n.quad 1"), ("link.ld", &script)]).linked.sections()[1]
            .load_address
    };
    assert_eq!((stored(""), stored("from = LOADADDR(.data);")), (0x1004, 0x1008));
}

#[test]
fn an_alias_of_a_thumb_function_keeps_its_bit() {
    let source =
        ".section .vectors, \"a\"\n.word on_nmi\n.text\n.global fallback\n.thumb_func\nfallback: b .";
    let script = "PROVIDE(on_nmi = fallback); SECTIONS { .vectors 0 : { *(.vectors) LONG(fallback) LONG(fallback + 1) } .text : { *(.text) } }";
    let program = link(CORTEX_M, "", &[("a.s", source), ("link.ld", script)]);
    assert_eq!([0, 4, 8].map(|at| program.word_at(at)), [13; 3]);
    assert_eq!(program.address("on_nmi"), 12);
}

#[test]
fn an_include_may_end_its_last_assignment() {
    let program = link(
        A64,
        "-e f",
        &[("b.s", SECOND), ("size.inc", "size = 4 * 2\n"), ("link.ld", "INCLUDE size.inc;")],
    );
    assert_eq!(program.values("size"), "size=0x8");
}

#[test]
fn a_section_may_align_the_next_address_of_its_region() {
    let script = "MEMORY { ROM : ORIGIN = 0x1000, LENGTH = 4K  RAM : ORIGIN = 0x20000400, LENGTH = 8K }
        SECTIONS { .text : { *(.text) } > ROM  .data ALIGN(0x800) : { *(.data) } > RAM }";
    let program = link(A64, "", &[("a.s", "nop\n.data\n.global d\nd: .word 1"), ("a.ld", script)]);
    assert_eq!(program.values("d"), "d=0x20000800");
}

#[test]
fn a_section_in_link_order_follows_the_order_of_its_code() {
    let source = r#".section .text.b, "ax"
        b: nop
        .section .text.a, "ax"
        a: nop
        .section .table.b, "ao", %progbits, b
        .word 2
        .section .table.a, "ao", %progbits, a
        .word 1"#;
    let script = "SECTIONS { .text 0x1000 : { *(SORT(.text.*)) } .table 0x2000 : { *(.table.*) } }";
    let program = link(A64, "", &[("a.s", source), ("a.ld", script)]);
    assert_eq!([0x2000, 0x2004].map(|address| program.word_at(address)), [1, 2]);
}

#[test]
fn orphans_are_reported_on_request() {
    let files = [("a.s", "nop\n.data\n.word 1"), ("a.ld", "SECTIONS { .text : { *(.text) } }")];
    let report = link(A64, "--orphan-handling=warn", &files).report();
    assert!(report.contains("warning[script-layout]: the script does not mention `.data`"), "{report}");
}

#[test]
fn a_command_of_lld_alone_is_named() {
    let report = |script| link(A64, "", &[("a.s", "nop"), ("a.ld", script)]).report();
    assert!(report("SECTIONS { CLASS(a) { *(.a) } }").contains("lld's `CLASS` is not supported"));
    assert!(!report("/* no CLASS( here */ SECTIONS { x = 1 + ; }").contains("lld's"));
}
