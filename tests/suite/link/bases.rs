//! Variables that are reached from a register: the thread pointer, or 32-bit Arm's static base.

use addend_tests::Project;
use expect_test::expect;

use super::{A64, CORTEX_M, Program, link};

/// It returns 7 if `first` has its value and `aligned` its alignment.
const THREAD_LOCALS: &str = ".global main\nmain: mrs x1, tpidr_el0\nadd x2, x1, :tprel_lo12:first\nldr w0, [x2]\n\
    add x2, x1, :tprel_lo12:aligned\nand x2, x2, #63\nadd x0, x0, x2\nret\n\
    .section .tdata,\"awT\"\n.balign 4\nfirst: .word 7\n.section .tbss,\"awT\",%nobits\n.balign 64\naligned: .space 4";

const BARE: &str = "aarch64-none-elf";

fn with_thread_locals(target: &str, sections: &str) -> Program {
    let script = format!("SECTIONS {{ .text 0x400000 : {{ *(.text) }} . = 0x500008; {sections} }}");
    link(target, "-e main", &[("a.s", THREAD_LOCALS), ("link.ld", &script)])
}

#[test]
fn the_template_starts_at_the_alignment_of_any_part_of_it() {
    for (sections, align) in [
        (".tdata : { *(.tdata) } .tbss : { *(.tbss) }", 64),
        (".tdata : { *(.tdata) } .tbss : ALIGN(256) { *(.tbss) }", 256),
        (".tdata ALIGN(8) : { *(.tdata) } .tbss : { *(.tbss) }", 64),
        (".tdata : SUBALIGN(4) { *(.tdata) } .tbss : { *(.tbss) }", 64),
    ] {
        let program = with_thread_locals(A64, sections);
        let template = program.image().thread_locals.unwrap();
        assert_eq!((template.address, template.align), (0x50_0000 + align, align), "{sections}");
    }
}

#[test]
fn a_firmwares_template_that_is_fixed_off_its_alignment_is_padded_as_the_abi_says() {
    for sections in [".tdata . : { *(.tdata) } .tbss : { *(.tbss) }", ".tdata . : { *(.tdata .tbss) }"] {
        let mut program = with_thread_locals(BARE, sections);
        expect![[r#"
            link.ld:1 `.tdata` warning[script-layout]: `.tdata` is at 0x500008, but the thread-local variables need a multiple of 64; start-up code that assumes one puts them in the wrong place
        "#]].assert_eq(&program.report());
        program.diagnostics.clear();
        // The header's 16 bytes and 56 of padding put `first` 8 past a multiple of 64.
        let offsets = [4, 12].map(|at| program.word_at(0x40_0000 + at) >> 10 & 0xfff);
        assert_eq!(offsets, [72, 128], "{sections}");
    }
}

#[test]
fn the_built_in_library_pads_a_template_as_the_link_does() {
    for (target, address) in [(A64, "0x500008"), (BARE, "0x500008"), (BARE, "0x500034")] {
        let flags = format!("flags = [\"-Wl,--section-start=.tdata={address}\"]");
        let program =
            format!("[[program]]\nname = \"a\"\ntarget = \"{target}\"\nsources = [\"a.s\"]\n{flags}");
        let project = Project::new(&[("a.s", THREAD_LOCALS), ("addend.toml", &program)]);
        assert_eq!(project.addend(&["run"]).status.code(), Some(7), "{target} {address}");
    }
}

#[test]
fn thread_local_variables_cannot_share_an_offset() {
    expect![[r#"
        link.ld:1 `.tdata` error[script-layout]: `.tdata` starts before the end of `.tbss`; thread-local sections must ascend, with zero fill last
    "#]].assert_eq(&with_thread_locals(A64, ".tbss : { *(.tbss) } .tdata : { *(.tdata) }").report());
}

const FROM_BASE: &str = ".global _start, table\n.thumb_func\n_start: nop\n.balign 4\ntable: .word byte(sbrel), word(sbrel)\n\
    .section .rodata\n.byte 1\n.section .init_array, \"aw\"\n.byte 0\n.data\n.byte 1\nbyte: .byte 2\n.bss\n.balign 32\nword: .space 4";

#[test]
fn data_and_zero_fill_share_one_word_aligned_static_base() {
    let memory =
        "MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = 4K  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4K }";
    let (text, data) =
        (".text : { *(.text .rodata .init_array) } > FLASH", ".data : { *(.data) } > RAM AT> FLASH");
    let scripts = [
        None,
        Some(
            "SECTIONS { .text : { *(.text .rodata .init_array) } .data : { *(.data) } .bss : { *(.bss) } }"
                .to_owned(),
        ),
        Some(format!("{memory} SECTIONS {{ {text} {data} .bss : {{ *(.bss) }} > RAM }}")),
        Some(format!(
            "{memory} SECTIONS {{ {text} .stack (NOLOAD) : {{ . += 257; }} > RAM {data} .bss : {{ *(.bss) }} > RAM }}"
        )),
        Some(format!(
            "{memory} PHDRS {{ a PT_LOAD; b PT_LOAD; c PT_LOAD; }} SECTIONS {{ {text} :a {data} :b .bss : {{ *(.bss) }} > RAM :c }}"
        )),
    ];
    for script in scripts {
        let files: Vec<_> =
            [("a.s", FROM_BASE)].into_iter().chain(script.as_deref().map(|it| ("link.ld", it))).collect();
        let program = link(CORTEX_M, "", &files);
        let [base, zeros] =
            [".data", ".bss"].map(|name| program.image().section(name).unwrap().address as u32);
        let offsets = [0, 4].map(|at| program.word_at(program.address("table") + at));
        assert_eq!((base % 4, offsets), (0, [1, zeros - base]), "{script:?}");
    }
}

#[test]
fn a_static_base_that_is_fixed_between_words_is_rounded_down() {
    let script = "SECTIONS { .text : { *(.text .rodata .init_array) } .data 0x20000002 : { *(.data) } }";
    let mut program = link(CORTEX_M, "", &[("a.s", FROM_BASE), ("link.ld", script)]);
    expect![[r#"
        link.ld:1 `.data` warning[script-layout]: `.data` is at 0x20000002, but the static base has to be word-aligned, so it is 0x20000000
    "#]].assert_eq(&program.report());
    program.diagnostics.clear();
    assert_eq!([0, 4].map(|at| program.word_at(program.address("table") + at)), [3, 32]);
}
