use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::check;

#[test]
fn an_instruction_shows_its_own_form() {
    check(
        Hover,
        r"    ad<|>ds x0, x1, #4
",
        expect![[r#"
            ```asm
            adds Rd, Rn, #imm{, lsl #0}
            ```

            Sets x0 to x1 plus 4, and sets the flags.

            Reads `x1`. Writes `x0`, the flags.

            ```text
            sf op S        sh imm12        Rn    Rd
            1  0  1 100010 0  000000000100 00001 00000  0xb1001020
            ```
        "#]],
    );
    check(
        Hover,
        r"1:  b.<|>ge 1b
",
        expect![[r#"
            ```asm
            b.ge label
            ```

            Branches to 1b if the flags meet the condition.

            Condition: signed greater or equal (N equals V). Reads the flags.

            ```text
                     imm19               o0 cond
            01010100 0000000000000000000 0  1010  0x5400000a
            ```
        "#]],
    );
    check(
        Hover,
        r".macro bump reg
    a<|>dd \reg, \reg, #1
.endm
    bump x9
",
        expect![[r#"
            ```asm
            add Rd, Rn, #imm{, lsl #0}
            ```

            Sets x9 to x9 plus 1.

            Assembles to `add x9, x9, #1`. Reads `x9`. Writes `x9`.

            ```text
            sf op S        sh imm12        Rn    Rd
            1  0  0 100010 0  000000000001 01001 01001  0x91000529
            ```
        "#]],
    );
    check(
        Hover,
        r"    cr<|>c32b w0, w1, w2
",
        expect![[r#"
            ```asm
            crc32b Wd, Wn, Rm
            ```

            Sets w0 to the CRC\-32 w1, updated with the low byte of w2.

            Reads `x1`, `x2`. Writes `x0`. Needs `crc`.

            ```text
            sf   S          Rm    opcode Rn    Rd
            0  0 0 11010110 00010 010000 00001 00000  0x1ac24020
            ```
        "#]],
    );
}

#[test]
fn a_register_shows_its_role() {
    check(
        Hover,
        r"    mov w1<|>9, w0
",
        expect![[r#"
            ```asm
            w19
            ```

            The low 32 bits of `x19`; writing it clears the rest. A function that changes it has to restore it before it returns.
        "#]],
    );
    check(
        Hover,
        r"count .req x1
    mov cou<|>nt, #0
",
        expect![[r#"
            ```asm
            count .req x1
            ```

            Argument 2. Scratch: any call may change it.
        "#]],
    );
}

#[test]
fn a_symbol_shows_its_place_and_its_comment() {
    check(
        Hover,
        r"
//- main.s
.global _start
_start: bl tri<|>ple
//- library.s
// Multiplies by three. ![x](http://example.com/) <b>
.global triple
.type triple, %function
triple:
    add x0, x0, x0, lsl #1
    ret
.size triple, . - triple
",
        expect![[r#"
            ```asm
            triple:
            ```

            Multiplies by three. \!\[x\]\(http\://example.com/\) \<b\>

            A global function of 8 bytes, at offset 0x0 of `.text`. At `0x4000b4` in `.text`.

            Defined at `library.s:4`.

            `R_AARCH64_CALL26`: `bl`. `S + A - P` = `0x4000b4 + 0 - 0x4000b0` = `0x4`. Of a reach of 128 MiB, 128 MiB is left.
        "#]],
    );
}

#[test]
fn an_expression_shows_its_value() {
    check(
        Hover,
        r"//- a.S
#define SHIFT 4
.equ BASE, 3
    ldr x0, [x1, #(BA<|>SE << SHIFT)]
",
        expect![[r#"
            ```asm
            BASE
            ```

            `3` = `0x3` = `0b11`

            `(BASE << SHIFT)` is `48` = `0x30` = `0b110000` = `'0'`
        "#]],
    );
    check(
        Hover,
        r"    mov x0, #0x4<|>1
",
        expect![[r#"
            `65` = `0x41` = `0b1000001` = `'A'`
        "#]],
    );
    check(
        Hover,
        r#"a: .ascii "four"
b: .word b - a<|> + 1
"#,
        expect![[r#"
            ```asm
            a:
            ```

            A local symbol, at offset 0x0 of `.text`.

            `b - a + 1` is `5` = `0x5` = `0b101`
        "#]],
    );
}

#[test]
fn a_relocated_operand_shows_its_formula_and_reach() {
    check(
        Hover,
        r"//- a.s
.global _start
_start: cbz x0, oth<|>er
    b .
//- b.s
.global other
other: ret
",
        expect![[r#"
            ```asm
            other:
            ```

            A global symbol, at offset 0x0 of `.text`. At `0x4000b8` in `.text`.

            Defined at `b.s:2`.

            `R_AARCH64_CONDBR19`: conditional branch. `S + A - P` = `0x4000b8 + 0 - 0x4000b0` = `0x8`. Of a reach of 1024 KiB, 1024 KiB is left.
        "#]],
    );
}

#[test]
fn a_directive_has_a_line_of_help() {
    check(
        Hover,
        r"    .bal<|>ign 8
",
        expect![[r#"
            ```asm
            .balign bytes[, fill[, most]]
            ```

            Pads to a multiple of so many bytes.
        "#]],
    );
}

#[test]
fn a_comment_has_no_hover() {
    check(
        Hover,
        r"/*
    a<|>dd x0, x0, x0
*/
",
        expect![],
    );
}

#[test]
fn functions_blocks_and_comments_fold() {
    check(
        Folds,
        r"
// One,
// two.
.global f
f:
.if 1
    nop
.else
    yield
.endif
    ret
.macro m
    nop
.endm
",
        expect![[r#"
            1-2
            4-10
            5-6
            7-8
            11-13
        "#]],
    );
}

#[test]
fn a_selection_grows_from_the_token_to_the_function() {
    check(
        Selections,
        r".global f
f:
    ldr x0, [x<|>1, #8]
    ret
",
        expect![[r#"
            "x1"
            "[x1, #8]"
            "x0, [x1, #8]"
            "ldr x0, [x1, #8]"
            "f:\n    ldr x0, [x1, #8]\n    ret"
            ".global f\nf:\n    ldr x0, [x1, #8]\n    ret\n"
        "#]],
    );
}

#[test]
fn tokens_tell_names_apart_and_dim_inactive_code() {
    check(
        Tokens,
        r"//- a.S
.equ N, 1
f:  add x0, x0, N
#if 0
    b f
#endif
    bl f
",
        expect![[r#"
            Constant "N"
            Function "f"
            Register "x0"
            Register "x0"
            Constant "N"
            Inactive "    b f\n"
            Function "f"
        "#]],
    );
}

#[test]
fn hints_show_bytes_sizes_and_veneers() {
    check(
        Hints,
        r#"
//- a.s
.global _start
_start:
    bl far
    b _start
.section .far, "ax"
.type far, %function
far: ret
//- link.ld
SECTIONS { .text 0x1000 : { *(.text) } .far 0x20000000 : { *(.far) } }
"#,
        expect![[r#"
            2 8 bytes
            3 0x1000: 02 00 00 94
            3 through a veneer at 0x1008
            4 0x1004: ff ff ff 17
            7 0x20000000: c0 03 5f d6
            7 4 bytes
        "#]],
    );
}

#[test]
fn a_macro_call_expands_all_the_way() {
    check(
        Expansion,
        r"
.macro inner reg
    mov \reg, #0
.endm
.macro outer a, b
    inner \a
    nop
    inner \b
.endm
    out<|>er x0, x1
",
        expect![[r#"
            outer:
                mov x0, #0
                nop
                mov x1, #0
        "#]],
    );
    check(
        Expansion,
        r"//- a.S
#define TWICE(x) (x + x)
    mov x0, #TWI<|>CE(3)
",
        expect![[r#"
            TWICE:
            (3 + 3)
        "#]],
    );
}

#[test]
fn a_thumb_function_shows_its_address_and_the_one_that_is_handed_out() {
    let program = ".syntax unified\n.thumb\n.global _start\n.thumb_func\n_start: b plain\nplain: b _start\n";
    check(
        Hover,
        &program.replace("b _start", "b _st<|>art"),
        expect![[r#"
        ```asm
        _start:
        ```

        A global Thumb function, at offset 0x0 of `.text`. At `0x10074` in `.text`. A pointer to it holds `0x10075`: bit 0 is no part of the address, and tells `bx`, `blx` and the vector table to run it as Thumb.

        `R_ARM_THM_JUMP24`: 32-bit Thumb branch. `S + A - P` = `0x10074 - 4 - 0x10076` = `-0x6`. Of a reach of 16 MiB, 16 MiB is left.
    "#]],
    );
    check(
        Hover,
        &program.replace("b plain", "b pl<|>ain"),
        expect![[r#"
        ```asm
        plain:
        ```

        A local symbol, at offset 0x2 of `.text`. At `0x10076` in `.text`. It labels Thumb code but is not marked `.thumb_func`, so a pointer to it has bit 0 clear and cannot be called.
    "#]],
    );
}

#[test]
fn arm_and_thumb_instructions_and_registers_are_described() {
    check(
        Hover,
        "    ad<|>dne r0, r1, r2, lsl #2\n",
        expect![[r#"
            ```asm
            addne Rd, Rn, Rm{, lsl #imm}
            ```

            Sets r0 to the sum of its sources. With \`s\`, sets the flags.

            Condition: not equal (Z is clear). Reads `r1`, `r2`, the flags. Writes `r0`.

            ```text
            cond     op   S Rn   Rd   imm5  type   Rm
            0001 000 0100 0 0001 0000 00010 00   0 0010  0x10810102
            ```
        "#]],
    );
    check(
        Hover,
        ".syntax unified\n.thumb\n    it eq\n    ad<|>deq r0, r1, r2\n",
        expect![[r#"
            ```asm
            addeq Rd, Rn, Rm
            ```

            Sets r0 to the sum of its sources. With \`s\`, sets the flags.

            Condition: equal (Z is set).

            ```text
                   op Rm  Rn  Rd
            000110 0  010 001 000  0x1888
            ```
        "#]],
    );
    check(
        Hover,
        ".syntax unified\n.thumb\n    ad<|>ds r0, r1, r2\n",
        expect![[r#"
            ```asm
            adds Rd, Rn, Rm
            ```

            Sets r0 to the sum of its sources. With \`s\`, sets the flags.

            Reads `r1`, `r2`. Writes `r0`, the flags.

            ```text
                   op Rm  Rn  Rd
            000110 0  010 001 000  0x1888
            ```
        "#]],
    );
    check(
        Hover,
        "    ld<|>r r0, =0x12345678\n    bx lr\n",
        expect![[r#"
            ```asm
            ldr Rt, [Rn{, #imm}]{!}
            ```

            Loads r0 from \[pc\].

            Assembles to `ldr r0, [pc]`. Writes `r0`.

            ```text
            cond     P U B W L Rn   Rt   imm12
            1110 010 1 1 0 0 1 1111 0000 000000000000  0xe59f0000
            ```
        "#]],
    );
    check(
        Hover,
        "    push {r<|>4, lr}\n",
        expect![[r#"
        ```asm
        r4
        ```

        A function that changes it has to restore it before it returns.
    "#]],
    );
}
