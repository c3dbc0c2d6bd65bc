//! With no configuration, what a wrong guess would make an error is none, and a slip still is one.

use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::{Fixture, check};

/// The severities and codes of a fixture's diagnostics.
fn codes(fixture: &str) -> Vec<String> {
    let shown = Fixture::new(fixture).answer(Diagnostics);
    shown.lines().filter_map(|line| Some(line.split_once(' ')?.1.split(':').next()?.to_owned())).collect()
}

#[test]
fn small_files_for_other_assemblers_get_one_note() {
    for fixture in [
        "//- a.s\n.global _init\n_init:\n l.addi r1,r1,-4\n l.sw 0(r1),r9\n",
        "//- a.s\n.global f\nf:\n add #-4, r15\n mov.l r14, @-r15\n",
        "//- src/s390x/vfork.s\n.global vfork\nvfork:\n svc 190\n jg __syscall_ret\n",
        "//- port/sh/start.s\n.global _start\n_start:\n mov r15, r4\n mov #0, r5\n",
        "//- risc-v64/board/entry.s\n.global _start\n_start:\n li x1, 0\n li x2, 0\n",
        "//- a.s\n#include \"textflag.h\"\nTEXT ·f(SB),NOSPLIT,$0\n MOVW R0, R1\n MOVW R1, R2\n",
        "//- a.s\n.text\n ;the first number\n MOV R0, #2\n SWI 0x11\n",
        "//- a.ld\n/* TI */\n--retain=\"*(.vectors)\"\nSECTIONS { .text : > FLASH }\n",
        "//- a.ld\n// Green Hills\nSECTIONS {\n .text : > ram\n .data : > .\n}\n",
        "//- a.ld\nLOAD 0 {\n CODE 0 { start.o(Start, +FIRST) *(+RO) }\n HEAP 8 EMPTY 8 {}\n}\n",
        "//- a.S\n SECTION `.text`:CODE\n CODE\n PUBLIC f\nf: MRS x0, MPIDR_EL1\n RET\n END\n",
        "//- a.s\nf:\n movei a2, 1\n retw.n\n",
    ] {
        assert_eq!(codes(fixture), ["info[unknown-dialect]"], "{fixture}");
    }
}

#[test]
fn a_slip_in_a_small_file_is_still_an_error() {
    for fixture in [
        ".global _start\n_start: mov x0, #1\n jmp _start\n",
        "f: mvo x0, #1\n rte\n",
        "f: ldr r0, [r1]\n mvo r0, r1\n",
        "//- a.S\n#define LIMIT 4\nf: mvo x0, #LIMIT\n//- other.h\nint mvo;\n",
        ".global _start\n_start: mov r0, #1 ; the status\n",
        "f: mov r0, #0x00ff00ff\n",
        ".arch armv7-a\nf: crc32b r0, r0, r1\n",
        "f: mov r0, r1\n psh {r4} @ saves {count}\n",
        "f: mov r0, r1\n push {cpsr}\n",
        "//- a.ld\n/*\n from ${PROJECT}\n*/\nSECTIONS {\n .stack : {}\n . = 5\n}\n",
        "//- power/a.s\n.global _start\n_start: mov x0, #1\n mvo x1, x2\n",
        "//- a.S\n.global _start\n_start: tst x2, #LENGTH\n//- b.S\n.equ LENGTH, 4\n.global _start\n_start: b .\n",
        "//- a.s\nf: tst x2, #SIZE\n//- Makefile\nSIZE = size\n",
    ] {
        assert!(codes(fixture).iter().any(|it| it.starts_with("error")), "{fixture}");
    }
}

#[test]
fn a_guessed_target_gives_way_to_one_that_the_file_fits() {
    for (body, target) in [
        ("ldr r0, [r1]\n vmaxnm.f32 q2, q0, q1", "armv8a-linux-gnueabihf"),
        (".syntax unified\n.thumb\n mrs r0, psp\n msr psplim, r0", "thumbv8m.main-none-eabi"),
        (
            "#if defined(NARROW)\n ldr r0, [r1]\n ldr r1, [r1]\n#else\n mov x0, x1\n#endif",
            "aarch64-linux-gnu",
        ),
        ("ldr s1, _start\n fsub s3, s0, s1", "aarch64-linux-gnu"),
    ] {
        let mut fixture = Fixture::new(&format!("//- a.S\n.global _start\n_start:\n{body}\n b .\n"));
        assert_eq!(fixture.answer(Diagnostics), "", "{body}");
        assert!(fixture.answer(Programs).contains(target), "{body}");
    }
}

#[test]
fn the_lines_of_a_template_that_a_build_fills_in_are_not_checked() {
    check(
        Diagnostics,
        "f: and x0, x0, {CORE_MASK}\n cmp x0, {LEVEL}\n mov x0\n",
        expect![[r#"
        a.s:1 info[unknown-dialect]: `{CORE_MASK}` is for a build to fill in, so such lines are not checked
        a.s:3 error[bad-operand]
    "#]],
    );
    assert_eq!(
        codes("//- a.ld\nMEMORY {\n A : ORIGIN = 0, LENGTH = @SIZE@\n B : ORIGIN = 8, LENGTH = 4\n}\n"),
        ["info[unknown-dialect]"]
    );
}

#[test]
fn a_name_that_a_flag_may_bring_is_one_warning() {
    for fixture in [
        "//- a.S\nENTRY(f)\n mov x0, #1\nEND(f)\n//- linkage.h\n#define ENTRY(name) name:\n",
        "//- a.S\n.incbin KEY_FILE\n//- Makefile\nFLAGS += -DKEY_FILE=x\n",
        "//- a.S\nf: tst x0, #CONFIG_MASK\n",
        "//- a.s\n.if DEBUG\n nop\n.endif\n//- Makefile\nASFLAGS = --defsym DEBUG=1\n",
        "//- a.S\nf: tst x0, #MASK\n//- build.sh\ncc -DMASK=1 -c a.S\n",
        "//- src/a.s\nf: tst x0, #MASK\n//- scripts/make.bat\nas --defsym MASK=1 src/a.s\n",
        "//- a.S\nSTART\n cbz r0, 1f\n orn r0, r1, r2\n nop\n1: bx lr\n//- mode.h\n#define START .thumb\n",
        "//- a.S\nALIASES\n mov x0, count\n adr_l x0, 1f\n1:\n//- a.h\n#define ALIASES count .req x1\n.macro adr_l a, b\n.endm\n",
        "//- a.S\n#ifdef WIDE\n#define STEP 8\n#endif\nf: tst x0, #STEP\n",
        "//- a.S\n.if KEY_SIZE != 32\n.error \"wrong size\"\n.endif\n//- Makefile\nKEY_SIZE = 32\n",
        "//- a.S\n#include \"state.h\"\nf: mov x0, #1\n//- state.h\n#ifndef ASM\nstruct state { int a; };\n#endif\n",
    ] {
        let found = codes(fixture);
        assert!(matches!(&found[..], [only] if only.starts_with("warning")), "{fixture}: {found:?}");
    }
}

#[test]
fn slips_are_shown_beside_a_missing_flag_and_a_simulators_comments() {
    check(
        Diagnostics,
        "//- a.S\nf: tst x0, #CONFIG_MASK\n mvo x0, x1\n tst x0, #OTHER\n1: add x0, w1, #2 // sum\n",
        expect![[r#"
            a.S:1 warning[undefined-label]
            a.S:2 error[unknown-mnemonic]
            a.S:4 error[bad-operand]
        "#]],
    );
    check(
        Diagnostics,
        " LDR R0, [R1] ; add R2 to it\n MVO R0, #2 ; the count\nloop ADD R0, R0, #1 ; add R1, R2, R3, R4\n END\n",
        expect![[r#"
            a.s:2 error[unknown-mnemonic]
            a.s:2 info[unknown-dialect]: this file seems to be for a simulator, so it is only partly checked: `;` only ends a statement, and this is no instruction: a comment starts with `//`
        "#]],
    );
}

#[test]
fn a_port_for_another_core_is_not_pulled_in_for_a_name_that_c_defines() {
    let files = "//- ports/a9/gnu/a.s\n.global _start\n_start: mrs r0, cpsr\n bl hook\n b .\n\
        //- ports/m4/gnu/b.s\n.cpu cortex-m4\n.thumb\n.global hook\nnop\nhook: bx lr\n\
        //- common/hook.c\nvoid hook(void) {}\n";
    assert_eq!(codes(files), [""; 0]);
    assert!(!Fixture::new(files).answer(Programs).contains("b.s"));
}

#[test]
fn headers_hide_their_c_from_assembly_by_the_customary_macros() {
    let files = "//- a.S\n#include \"a.h\"\n.global _start\n_start: b .\n//- a.h\n#ifndef __ASSEMBLY__\nint f(void);\n#endif\n";
    assert_eq!(codes(files), [""; 0]);
    assert!(Fixture::new(files).answer(Programs).contains("-D__ASSEMBLY__"));
    assert_eq!(codes("//- a.S\n#define __ASSEMBLY__\nret\n"), [""; 0]);
}

#[test]
fn of_two_headers_with_one_name_the_one_for_the_processor_is_taken() {
    let files = "//- src/a.S\n#include <arch.h>\nf: mov x0, FIRST\n\
        //- include/aarch32/arch.h\n#define FIRST r0\n//- include/aarch64/arch.h\n#define FIRST x0\n";
    assert_eq!(codes(files), [""; 0]);
}

#[test]
fn a_header_that_many_files_miss_is_reported_in_the_open_one_and_once_for_the_rest() {
    let files = ["a.S", "b.S", "c.S", "d.S"].map(|name| (name, "#include \"config.h\"\n"));
    let shown = Fixture::of_files(files.into_iter()).answer(Diagnostics);
    assert_eq!(shown, "a.S:1 warning[missing-header]\nb.S:1 warning[missing-header]\n");
}

#[test]
fn files_that_only_look_like_scripts_or_ir_have_no_errors() {
    for fixture in [
        "//- version.lds\nLIB_1.2 { global: f; local: *; };\n",
        "//- a.lds\nMEMORY { ram : ORIGIN = 0,\\\n LENGTH = 4 }\n",
        "//- a.lds\n#ifdef WIDE\nSECTIONS {\n#else\nSECTIONS {\n#endif\n}\n",
        "//- lexer.ll\n/* flex */\n%{\nint lines;\n%}\n%%\n",
        "//- a.s\n.global _start\n_start: ldr x0, =top\n b .\n//- a.ld\nOUTPUT_ARCH(riscv)\nSECTIONS { .text : { *(.text) } }\n//- a.c\nint top;\n",
    ] {
        assert_eq!(codes(fixture), [""; 0], "{fixture}");
    }
}

#[test]
fn a_script_whose_regions_are_in_its_neighbour_is_not_laid_out_alone() {
    let files = "//- a.s\n.global _start\n_start: b .\n//- sections.ld\nSECTIONS { .text : { *(.text) } > FLASH }\n\
        //- memory.ld\nMEMORY { FLASH : ORIGIN = 0, LENGTH = 4K }\n";
    assert_eq!(codes(files), [""; 0]);
}

#[test]
fn a_script_that_a_makefile_gives_a_value_is_not_laid_out_without_it() {
    let files = "//- a.s\n.global _start\n_start: b .\n//- Makefile\nLDFLAGS = --defsym=ROOM=4096\n\
        //- a.ld\nMEMORY { ROM : ORIGIN = 0, LENGTH = ROOM }\nSECTIONS { .text : { *(.text) } > ROM }\n";
    assert_eq!(codes(files), [""; 0]);
}

#[test]
fn a_flag_that_names_no_symbol_of_a_script_leaves_it_laid_out() {
    let files = "//- a.s\n.global _start\n_start: b .\n.space 8192\n//- Makefile\nCFLAGS = -DBOARD -DROM\n\
        //- a.ld\n/* For the BOARD */\nMEMORY { ROM : ORIGIN = 0, LENGTH = 4K }\n\
        SECTIONS { .text : { *(.text) } > ROM }\n";
    assert_eq!(codes(files), ["error[region-overflow]"]);
}

#[test]
fn start_up_code_with_no_script_may_use_a_scripts_symbols_and_return_after_main() {
    let text = ".syntax unified\n.thumb\n.global Reset_Handler\n.thumb_func\nReset_Handler:\n ldr r0, =_sidata\n bl main\n bx lr\n";
    assert_eq!(codes(&format!("//- a.s\n{text}//- main.c\nint main(void) {{}}\n")), [""; 0]);
}

#[test]
fn functions_that_plainly_keep_their_own_conventions_draw_no_lint() {
    for body in [
        "sub sp, sp, #32\n mrs x0, spsr_el1\n str x0, [sp]\n ret",
        "stp x0, x30, [sp, #-16]!\n str x0, [sp, #-16]!\n bl g\n ldp x0, x30, [sp], #16\n ret\n\
            .global g\ng: ldr x0, [sp]\n add sp, sp, #16\n ret",
        "stp x29, x30, [sp, #-16]!\n.global rest\nrest: ldp x29, x30, [sp], #16\n ret",
        "mov r7, #4\n svc #0\n bx lr",
    ] {
        assert_eq!(codes(&format!(".global f\nf: {body}\n")), [""; 0], "{body}");
    }
}

#[test]
fn apples_names_lead_into_c_and_back() {
    let files = |at_call: &str, at_definition: &str| {
        format!(
            "//- a.s\n.global _main\n_main: b {at_call}_work\n//- work.c\nint {at_definition}work(void) {{ return 0; }}\n"
        )
    };
    check(
        Definition,
        &files("<|>", ""),
        expect![[r#"
        work.c:1 `work`
    "#]],
    );
    check(
        References,
        &files("", "<|>"),
        expect![[r#"
        a.s:2 `_work` Call
        work.c:1 `work` Definition
    "#]],
    );
    check(
        Rename("_toil"),
        &files("<|>", ""),
        expect![[r#"
        //- a.s
        .global _main
        _main: b _toil
        //- work.c
        int toil(void) { return 0; }
    "#]],
    );
    check(
        Rename("toil"),
        &files("", "<|>"),
        expect![[r#"
        //- a.s
        .global _main
        _main: b _toil
        //- work.c
        int toil(void) { return 0; }
    "#]],
    );
}
