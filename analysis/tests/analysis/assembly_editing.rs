use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::{Fixture, check};

#[test]
fn only_instructions_that_the_core_has_are_offered() {
    check(
        Completions(3),
        r"    crc32<|>
    mov x0, x0
",
        expect!["crc32b crc32h crc32w"],
    );
    check(
        Completions(3),
        r".arch armv8-a
    crc32<|>
    mov x0, x0
",
        expect![""],
    );
    check(
        Completions(2),
        r".macro loadpair
.endm
    mov x0, x0
label: loa<|>
",
        expect!["loadpair ldeora"],
    );
    check(
        Completions(2),
        r"    mov x0, x0
    LD<|>
",
        expect!["LD1 LD2"],
    );
}

#[test]
fn only_operands_that_fit_are_offered() {
    check(
        Completions(3),
        r"    add w0, <|>
",
        expect!["w0 w1 w2"],
    );
    check(
        Completions(3),
        r"sum .req x3
narrow .req w3
    ldr w0, [<|>
",
        expect!["sum x0 x1"],
    );
    check(
        Completions(20),
        r"    csel x0, x1, x2, l<|>
",
        expect!["lo ls lt le last"],
    );
    check(
        Completions(20),
        r"    add v0.4s, v1.<|>
",
        expect![".4s"],
    );
    check(
        Completions(9),
        r"//- a.s
.equ NUMBER, 1
near: bl n<|>
//- b.s
.global next
next: ret x30
not_global: ret
",
        expect!["near NUMBER next"],
    );
}

#[test]
fn directives_and_parameters_are_offered() {
    check(
        Completions(2),
        r"    .bali<|>
",
        expect![".balign .balignl"],
    );
    check(
        Completions(9),
        r".macro m first, second
    mov \<|>
.endm
",
        expect!["first second"],
    );
    check(
        Completions(9),
        r"    ret // re<|>
",
        expect![],
    );
}

#[test]
fn signature_help_follows_the_operand() {
    check(
        Signature,
        r"    madd x0, x1, <|>
",
        expect![[r#"
            madd Rd, Rn, Rm, Ra at `Rm`
        "#]],
    );
    check(
        Signature,
        r".macro copy to, from, count=1
.endm
    copy x0, <|>
",
        expect![[r#"
            copy to, from, count=1 at `from`
        "#]],
    );
}

#[test]
fn the_formatter_follows_the_files_own_style() {
    check(
        Format,
        r"  f:
    mov   x0,x1   
  add x0 , x0,#1     // sum
    ldr   x0,[x1,#8]
      .word 1,2
    ret",
        expect![[r#"
            f:
                mov   x0, x1
                add   x0, x0, #1 // sum
                ldr   x0, [x1, #8]
                .word 1,2
                ret
        "#]],
    );
    check(
        Format,
        r"f:
	mov	x0, x1
	add	x0,  x0, x1
  sub x0, x0, x1
",
        expect![[r#"
            f:
            	mov	x0, x1
            	add	x0,  x0, x1
            	sub	x0, x0, x1
        "#]],
    );
}

#[test]
fn part_of_a_large_file_is_formatted_as_the_whole_would_be() {
    let block = "\tadd\tx0, x0, x1\n\tsub\tx0, x0, x1\n/* mov  x0,x1\n   mov  x0,x1 */\n  mov  x0,x1  \n";
    let fixture = Fixture::new(&block.repeat(8_000));
    let snapshot = fixture.workspace.snapshot();
    let file = snapshot.source_files()[0];
    let whole = snapshot.format(file, "    ").unwrap();
    for at in [0, 3_000, 7_999] {
        let within = addend_syntax::Span::new(file, at * block.len()..(at + 1) * block.len());
        assert_eq!(snapshot.format_within(within, "    ").unwrap(), whole[4 * at..4 * at + 4]);
    }
}

#[test]
fn the_formatter_leaves_blanks_that_matter() {
    check(
        Format,
        r#"
//- a.S
#define NAME(a,b) .ascii #a , #b
.macro text words:vararg
        .ascii "\words"
.endm
    text a ,b
    NAME(x,y)
    .ascii "a,b  "
"#,
        expect![[r##"
            #define NAME(a,b) .ascii #a , #b
            .macro text words:vararg
                    .ascii "\words"
            .endm
                text a ,b
                NAME(x,y)
                .ascii "a,b  "
        "##]],
    );
}

#[test]
fn a_fix_mends_the_error() {
    check(
        Fix("global"),
        r"//- a.s
.global _start
_start: b hel<|>per
//- b.s
helper: ret
",
        expect![[r#"
            //- b.s
                .global helper
            helper: ret
        "#]],
    );
    check(
        Fix("finish"),
        r".global _start
_start: b fini<|>hs
finish: svc #0
",
        expect![[r#"
            //- a.s
            .global _start
            _start: b finish
            finish: svc #0
        "#]],
    );
    check(
        Fix("align"),
        r"//- a.s
.global _start
_start: ldr x0, [x1, :lo12:to<|>tal]
    b .
//- b.s
.data
.balign 8
.byte 1
.global total
total: .quad 0
",
        expect![[r#"
            //- b.s
            .data
            .balign 8
            .byte 1
            .global total
                .balign 8
            total: .quad 0
        "#]],
    );
    check(
        Fix("Allow"),
        r".global f
f:  mov x19<|>, #1
    ret
",
        expect![[r#"
            //- a.s
            .global f
            /* addend: allow callee-saved-lost */
            f:  mov x19, #1
                ret
        "#]],
    );
}

#[test]
fn thumb_is_completed_for_its_core() {
    check(Completions(6), ".cpu cortex-m0\n.syntax unified\n.thumb\n    ud<|>\n", expect!["udf udfal"]);
    check(
        Completions(6),
        ".cpu cortex-m4\n.syntax unified\n.thumb\n    ud<|>\n",
        expect!["udf udiv udfal udival uadd8 usad8"],
    );
    check(
        Completions(20),
        ".cpu cortex-m0\n.syntax unified\n.thumb\n    ands r0, <|>\n",
        expect!["r0 r1 r2 r3 r4 r5 r6 r7 a1 a2 a3 a4 v1 v2 v3 v4 wr"],
    );
    check(
        Signature,
        ".syntax unified\n.thumb\n    ubfx r0, r1, <|>\n",
        expect![[r#"
            ubfx Rd, Rn, #imm, #imm at `#imm`
        "#]],
    );
}

#[test]
fn a_fix_mends_thumb_code() {
    let start = ".syntax unified\n.thumb\n.global _start\n.thumb_func\n_start:\n";
    check(
        Fix("handler"),
        &format!("{start}    b .\nhandler: bx lr\n.data\n.word hand<|>ler\n"),
        expect![[r#"
        //- a.s
        .syntax unified
        .thumb
        .global _start
        .thumb_func
        _start:
            b .
            .type handler, %function
        handler: bx lr
        .data
        .word handler
    "#]],
    );
}

#[test]
fn signatures_are_spelled_as_in_a_manual() {
    let statements = [
        "add x0, <|>",
        "ldr x0, [x1<|>",
        "ldp x0, x1, <|>",
        "fmla v0.4s, <|>",
        "ld1 {v0.4s}, <|>",
        "ubfx x0, <|>",
        "csel x0, <|>",
        "fadd d0, <|>",
        "add z0.s, p0/m, <|>",
        "add r0, <|>",
        "ldr r0, [r1<|>",
        "ldm r0, <|>",
        "vadd.f32 s0, <|>",
        "bx lr; vld1.8 <|>",
    ];
    let shown = statements.map(|statement| Fixture::new(&format!("    {statement}\n")).answer(Signature));
    expect![[r#"
        add Rd, Rn, #imm{, lsl #0} at `Rn`
        ldr Xt|Wt|Dt, [Xn{, #imm}] at `[Xn{, #imm}]`
        ldp Rt, Rt2, [Xn{, #imm}] at `[Xn{, #imm}]`
        fmla Vd.T, Vn.T, Vm.T at `Vn.T`
        ld1 {Vt.T, ...}, [Xn]{, #imm} at `[Xn]`
        ubfx Rd, Rn, #imm, #extracted_width at `Rn`
        csel Rd, Rn, Rm, cond at `Rn`
        fadd Dd|Sd|Hd, Dn|Sn|Hn, Dm|Sm|Hm at `Dn|Sn|Hn`
        add Zd.T, Pg/m, Zd.T, Zm.T at `Zd.T`
        add Rd, Rn, Rm{, lsl #imm} at `Rn`
        ldr Rt, [Rn{, #imm}]{!} at `[Rn{, #imm}]{!}`
        ldm Rn{!}, {registers}{^} at `{registers}{^}`
        vadd.f32 Sd|Dd, Sn|Dn, Sm|Dm at `Sn|Dn`
        vld1.8 {Dd, ...}, [Rn{,}:n]{!} at `{Dd, ...}`
    "#]]
    .assert_eq(&shown.concat());
}

#[test]
fn a_fix_mends_an_instruction() {
    check(
        Fix("16 bits"),
        "    mov x0, #0x12<|>345678\n    ret\n",
        expect![[r#"
        //- a.s
            movz x0, #0x5678
            movk x0, #0x1234, lsl #16
            ret
    "#]],
    );
    check(
        Fix("crc"),
        ".arch armv8-a\n    crc32b<|> w0, w1, w2\n    ret\n",
        expect![[r#"
        //- a.s
        .arch armv8-a
            .arch_extension crc
            crc32b w0, w1, w2
            ret
    "#]],
    );
    check(
        Fix("ltorg"),
        ".syntax unified\n.thumb\n    ldr r0, <|>=0x12345678\n    b .\n.space 5000\n",
        expect![[r#"
        //- a.s
        .syntax unified
        .thumb
            ldr r0, =0x12345678
            b .Lafter_pool_35
            .ltorg
            .Lafter_pool_35:
            b .
        .space 5000
    "#]],
    );
    check(
        Fix("add"),
        "    ad<|>dd x0, x0, #1\n    ret\n",
        expect![[r#"
        //- a.s
            add x0, x0, #1
            ret
    "#]],
    );
    check(
        Fix(""),
        "    mov\u{a0}x0, <|>x1\n    ret\n",
        expect![[r#"
        //- a.s
            mov x0, x1
            ret
    "#]],
    );
}

#[test]
fn the_path_of_an_include_is_completed() {
    let files = |line: &str| format!("//- a.S\n{line}\n//- b.h\n//- inc/c.h\n");
    check(Completions(9), &files("#include \"<|>"), expect!["b.h inc/"]);
    check(Completions(9), &files(".include \"inc/<|>\""), expect!["c.h"]);
}

#[test]
fn operators_and_the_preprocessors_directives_have_hovers() {
    check(
        Hover,
        "mov x0, #4 <|><< 2\n",
        expect![[r#"
        `4 << 2` is `16` = `0x10` = `0b10000`
    "#]],
    );
    check(
        Hover,
        "//- a.S\n#if<|>ndef A\n#endif\n",
        expect![[r#"
        ```asm
        #ifndef name
        ```

        Keeps what follows unless the name is a macro.
    "#]],
    );
}
