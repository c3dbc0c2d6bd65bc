//! One mistake is one error, on the text at fault, and says what to do.

use expect_test::{Expect, expect};

use crate::support::{assemble, assemble_files, problems};

fn check(text: &str, expected: Expect) {
    expected.assert_eq(&problems(&assemble("", text)));
}

#[test]
fn instructions() {
    check(
        "ad x0, x1, x2\nadd x0, w1, x2\nadd x0, x1, x32\nadd x0, x1, #4097\nldr x0, [x1, #257]\nldp x0, x0, [x1]\n\
         mov x0, #(1 +\nmov x0, #09\nadd x0, x0, :lo13:s\nadrp x0, s@PAGE\nmov x0, here\nhere: mov x0, #cuont\ncount = 1\n\
         loop\nldr x0, =\nb\nmov x0, x1,\nadd x0, x1, #1 @ note",
        expect![[r#"
            1 `ad` error[unknown-mnemonic]: `ad` is not an instruction or a macro; did you mean `add`?
            2 `w1` error[bad-operand]: in operand 2, `add` takes a 64-bit register or `sp`, not `w1`
            3 `x32` error[bad-operand]: `x32` is not a register, or a constant that this file defines
            4 `#4097` error[bad-immediate]: 4097 cannot be encoded: here `add` takes 0 to 4095, a multiple of 4096 from 0 to 0xfff000, -4095 to 0 or a multiple of 4096 from -0xfff000 to 0; the nearest values that fit are 4096 and 8192
            5 `#257` error[bad-immediate]: 257 cannot be encoded: here `ldr` takes a multiple of 8 from 0 to 32760 or -256 to 255; the nearest values that fit are 256 and 264
            6 `ldp x0, x0, [x1]` error[unpredictable]: loading both halves of a pair into one register is unpredictable
            7 `+` error[syntax]: expected an expression before the line ends
            8 `09` error[syntax]: `09` is not an octal number
            9 `:lo13:s` error[bad-operand]: `:lo13:s` does not fit: here `add` takes `:lo12:`, `:tprel_lo12:`, `:tprel_lo12_nc:`, `:dtprel_lo12:`, `:dtprel_lo12_nc:`, `:tlsdesc_lo12:`, `:tlsgd_lo12:`, `:tlsldm_lo12_nc:`, `:secrel_lo12:`, `:got_auth_lo12:` and others
            10 `PAGE` error[bad-operand]: this modifier is Apple's: use the bare name, or `--target arm64-apple-macos`
            11 `here` error[bad-expression]: a number is needed here, but only the linker knows the address of `here`
            12 `cuont` error[undefined-label]: `cuont` is not defined in this file, and a number is needed here; did you mean `count`?
            14 `loop` error[unknown-mnemonic]: `loop` is not an instruction or a macro, and a label needs a `:` after it
            15 `=` error[syntax]: expected an expression before the line ends
            16 `b` error[bad-operand]: `b` is cut short: it goes on with a label
            17 `mov x0, x1,` error[bad-operand]: `mov` is cut short: it goes on with `lsl`, `lsr`, `asr` or `ror`
            18 `@` error[syntax]: `@` starts a comment only on 32-bit Arm: use `//`
        "#]],
    );
}

#[test]
fn a_prefix_and_its_instruction() {
    check(
        "movprfx z0, z1\nadd z0.s, p0/m, z0.s, z2.s\nmovprfx z0, z1\nadd z2.s, p0/m, z2.s, z0.s\n\
         movprfx z0.s, p1/z, z1.s\nadd z0.s, p0/m, z0.s, z2.s\nmovprfx z0, z1\n.inst 0x04800040\nret",
        expect![[r#"
            4 `add z2.s, p0/m, z2.s, z0.s` warning[unpredictable]: this is unpredictable: after that `movprfx`, an instruction has to overwrite `z0`
              3 `movprfx z0, z1`: the prefix
            6 `add z0.s, p0/m, z0.s, z2.s` warning[unpredictable]: this is unpredictable: after that `movprfx`, an instruction has to have the predicate `p1/m`
              5 `movprfx z0.s, p1/z, z1.s`: the prefix
        "#]],
    );
}

#[test]
fn instructions_that_take_no_prefix() {
    check(
        "movprfx z0, z1\nadd z0.s, z0.s, z2.s\nmovprfx z0, z1\nfmla z0.s, p0/m, z0.s, z2.s\n\
         movprfx z0.d, p0/m, z1.d\nneg z0.s, p0/m, z2.s\nmovprfx z0, z1\nsdot z0.s, z1.b, z2.b",
        expect![[r#"
            2 `add z0.s, z0.s, z2.s` warning[unpredictable]: this is unpredictable: after that `movprfx`, an instruction has to read its own result, as this `add` does not
              1 `movprfx z0, z1`: the prefix
            4 `fmla z0.s, p0/m, z0.s, z2.s` warning[unpredictable]: this is unpredictable: after that `movprfx`, `z0` cannot be another source too
              3 `movprfx z0, z1`: the prefix
            6 `neg z0.s, p0/m, z2.s` warning[unpredictable]: this is unpredictable: after that `movprfx`, an instruction has to work on `.d` elements
              5 `movprfx z0.d, p0/m, z1.d`: the prefix
        "#]],
    );
}

#[test]
fn system_registers_and_operations_need_their_extensions() {
    check(
        ".arch armv8-a\nmrs x0, rndr\nmsr pan, #1\ntlbi vae1os, x0\ndc cvap, x0\nmrs x0, s3_3_c2_c4_0\n\
         .arch armv8.4-a+rng\nmrs x0, rndr\nmsr pan, #1\ntlbi vae1os, x0\ndc cvap, x0\ntlbi vae1osnxs, x0",
        expect![[r#"
            2 `mrs` error[missing-extension]: `mrs` with these operands needs the `rng` extension or the `rndr` extension
            3 `msr` error[missing-extension]: `msr` with these operands needs the `pan` extension
            4 `tlbi` error[missing-extension]: `tlbi` with these operands needs the `tlb-rmi` extension
            5 `dc` error[missing-extension]: `dc` with these operands needs the `ccpp` extension
            12 `tlbi` error[missing-extension]: `tlbi` with these operands needs the `xs` extension
        "#]],
    );
}

#[test]
fn a_forgotten_quote_costs_one_line() {
    check(
        ".ascii \"a\n.word 1f\n.ascii \"b\n.ascii \"c\"\n1: .ascii \"d\ne\"\n.word 1,",
        expect![[r#"
            1 `"a` error[syntax]: this string has no closing `"`
            3 `"b` error[syntax]: this string has no closing `"`
            5 `"d` warning[syntax]: this string goes on past its line: write `\n`, and close the string on each line
            7 `,` warning[syntax]: a value is missing beside this comma, so a zero is stored
        "#]],
    );
}

#[test]
fn labels_and_reach() {
    check(
        "b 1b\nb 2f\nb .Lexti\n.Lexit:\na: nop\na: tbz x0, #0, far\nldr x0, =ext\nadr x0, far\nb odd\n.space 0x100001\nodd: .balign 4\nfar: ret",
        expect![[r#"
            1 `1b` error[undefined-label]: there is no `1:` before this line
            2 `2f` error[undefined-label]: there is no `2:` after this line
            3 `.Lexti` error[undefined-label]: the local label `.Lexti` is not defined; did you mean `.Lexit`?
            6 `a` error[redefinition]: `a` is already defined
              5 `a`: first defined here
            6 `far` error[out-of-range]: `far` is 1048596 bytes away, but this test and branch reaches from -32768 to 32764
              12 `far`: defined here
            7 `=ext` error[literal-out-of-range]: the literal is 1048596 bytes away, but this literal load reaches from -1048576 to 1048572: put `.ltorg` nearer, after a branch or a return
            8 `far` error[out-of-range]: `far` is 1048588 bytes away, but this `adr` reaches from -1048576 to 1048575
              12 `far`: defined here
            9 `odd` error[misaligned]: `odd` is 1 byte past the 4-byte boundary that this `b` needs
              11 `odd`: defined here
        "#]],
    );
}

#[test]
fn directives() {
    check(
        ".wrod 1\n.thumb\n.seh_proc f\n.byte 256, 1\n.balign 3\n.word 1 2\n.ascii \"open\n.section .x, ax\n.type f, %fuction\n\
         .arch armv8-a+crcc\n.word 1 / 0\n.word a * 2\n.byte a\n.bss\n.word 1\n.text\n.org 1\n.popsection\n.cfi_endproc\n\
         .include \"none.s\"\n.equiv a, 1\n.error \"stop\"\n.mri 1\n.data\na: .word a + a",
        expect![[r#"
            1 `.wrod` error[unknown-directive]: `.wrod` is not a directive; did you mean `.word`?
            2 `.thumb` error[unknown-directive]: `.thumb` is for 32-bit Arm, such as `--target arm-none-eabi`, and the target is aarch64-linux-gnu
            3 `.seh_proc` error[unknown-directive]: `.seh_proc` is for Windows, such as `--target aarch64-windows-gnu`, and the target is aarch64-linux-gnu
            4 `256` error[out-of-range]: 256 does not fit in 1 byte: the range is -128 to 255
            5 `3` error[out-of-range]: an alignment is a power of two: the nearest to 3 are 2 and 4
            6 `2` error[syntax]: expected the end of the statement, found `2`
            7 `"open` error[syntax]: this string has no closing `"`
            8 `ax` error[syntax]: expected flags in quotes, such as `"ax"`, found `ax`
            9 `fuction` error[bad-operand]: `fuction` is not a type of symbol, such as `%function`; did you mean `function`?
            10 `crcc` error[bad-operand]: `crcc` is not a known extension; did you mean `crc`?
            11 `0` error[bad-expression]: division by zero
            15 `.word 1` error[bad-section]: `.bss` holds only zeros, so this cannot go in it: switch to `.data` or `.text`
            17 `1` error[out-of-range]: this moves back to offset 1, but the section already has 19 bytes
            18 `.popsection` error[unbalanced]: there is no `.pushsection` to undo
            19 `.cfi_endproc` error[unbalanced]: `.cfi_endproc` needs a `.cfi_startproc` before it, in this section
            20 `none.s` error[missing-file]: cannot read `none.s`: there is no such file beside this one, or in a folder given with `-I`
            22 `.error "stop"` error[user-message]: stop
            23 `.mri` error[unsupported]: `.mri` is not supported
            25 `a` error[redefinition]: `a` is already defined
              21 `a`: first defined here
        "#]],
    );
}

#[test]
fn macros() {
    check(
        ".macro m a:req, b=1\n  add x0, x0, #\\a\n.endm\n.macro outer v\n  m \\v\n.endm\nouter 5000\nm\nm 1, 2, 3\nm c=1\noutre 1\n\
         .macro twice\nl: nop\n.endm\ntwice\ntwice\n.endm\n.else\n.if missing\n.endif\n.rept 3\nadd x0\n.endr\n.if 1\n.macro open",
        expect![[r#"
            7 `outer 5000` error[bad-immediate]: 5000 cannot be encoded: here `add` takes 0 to 4095, a multiple of 4096 from 0 to 0xfff000, -4095 to 0 or a multiple of 4096 from -0xfff000 to 0; the nearest values that fit are 4096 and 8192
              5 `m \v`: in the expansion of `outer`
              2 `#\a`: in the expansion of `m`
            8 `m` error[bad-macro]: `m` needs a value for `a`
              1 `m`: the macro is defined here
            9 `3` error[bad-macro]: `m` takes 2 arguments, so `3` is too much
              1 `m`: the macro is defined here
            10 `c` error[bad-macro]: `m` has no parameter called `c`
              1 `m`: the macro is defined here
            11 `outre` error[unknown-mnemonic]: `outre` is not an instruction or a macro; did you mean `outer`?
            16 `twice` error[redefinition]: `l` is already defined: each expansion defines it again, so use a numeric label or add `\@` to its name
              13 `l`: in the expansion of `twice`
              15 `twice`: first defined here
            17 `.endm` error[unbalanced]: this `.endm` has no `.macro` before it
            18 `.else` error[unbalanced]: this `.else` has no `.if` before it
            19 `missing` error[undefined-label]: `missing` has no value yet, and a number is needed here
            22 `add x0` error[bad-operand]: `add` needs another operand
            24 `.if 1` error[unbalanced]: this conditional has no `.endif`
            25 `.macro open` error[unbalanced]: this `.macro` has no `.endm`
        "#]],
    );
}

#[test]
fn an_error_in_an_include_shows_on_the_directive() {
    let files: [(&str, &[u8]); 2] = [("test.s", b"nop\n.include \"part.s\""), ("part.s", b"\n\nmov x0")];
    expect![[r#"
        2 `.include "part.s"` error[bad-operand]: `mov` needs another operand
          3 `mov x0`: in this included file
    "#]]
    .assert_eq(&problems(&assemble_files("", &files)));
}

#[test]
fn a_file_that_needs_the_preprocessor_gets_one_message() {
    check(
        "#define N 4\n#define R x0\nmov R, #N\nadd R, R, #N",
        expect![[r#"
        1 `#define N 4` error[needs-preprocessor]: this line needs the C preprocessor: end the file's name in `.S`, or pass `-x assembler-with-cpp`
    "#]],
    );
    check("# define the stack\nnop", expect![""]);
}

#[test]
fn a_missing_header_hides_its_consequences() {
    let assembly = assemble("-x assembler-with-cpp", "#include \"none.h\"\nENTRY(f)\nret");
    expect![[r#"
        1 `"none.h"` error[missing-header]: cannot find `none.h`: add its folder with `-I`
    "#]]
    .assert_eq(&problems(&assembly));
}

#[test]
fn flags_gate_extensions() {
    expect![[r#"
        1 `crc32b` error[missing-extension]: `crc32b` with these operands needs the `crc` extension
        2 `retaa` error[missing-extension]: `retaa` with these operands needs the `pauth` extension
    "#]]
    .assert_eq(&problems(&assemble("-march=armv8-a", "crc32b w0, w0, w0\nretaa")));
    assert_eq!(problems(&assemble("-mcpu=cortex-a53", "crc32b w0, w0, w0")), "");
}

#[test]
fn windows() {
    let text = "ldr x0, ext\n.seh_stackalloc 16\n.seh_proc f\n.seh_stackalloc 8\n.seh_save_reg x3, 0\n.scl 2\nbl ext + 8\nb.eq ext + 8\n.cv_file 1 \"a.c\"\n.cv_loc 0 1 1";
    expect![[r#"
        1 `ext` error[bad-expression]: COFF has no relocation for this literal load
        2 `.seh_stackalloc 16` error[unbalanced]: `.seh_stackalloc` needs a `.seh_proc` before it
        3 `.seh_proc f` error[unbalanced]: this `.seh_proc` has no `.seh_endproc`
        4 `8` error[out-of-range]: 8 is not a multiple of 16
        5 `x3` error[bad-operand]: this code takes a register from `x19` to `x30`
        6 `.scl 2` error[unbalanced]: this needs a `.def` before it
        7 `ext + 8` error[addend-not-encodable]: COFF cannot add 8 to the target of a `bl`: give the place a label
        8 `ext + 8` warning[addend-not-encodable]: a COFF linker may not add this 8 to the target of a branch: give the place a label
        9 `.cv_file 1 "a.c"` warning[unsupported]: CodeView debugging information is not supported, and is left out of the object
    "#]]
    .assert_eq(&problems(&assemble("--target aarch64-pc-windows-msvc", text)));
}

#[test]
fn a_bad_line_keeps_its_room() {
    let assembly = assemble("", "ad x0\n.word 1, ), 3\n.byte 300, 1, 1, 1\nend:");
    let end = assembly.object.symbols.iter().find(|symbol| symbol.name == "end").unwrap();
    assert!(
        matches!(end.definition, addend_linker_core::graph::Definition::InBlock { offset: 20, .. }),
        "{end:?}"
    );
}

#[test]
fn a_number_that_loses_its_sign() {
    check(
        ".byte -128, -200, ~0x80\n.byte -257\n.hword later\nlater = -40000\n.hword later\n.byte ~0x100",
        expect![[r#"
            1 `-200` error[out-of-range]: -200 does not fit in 1 byte: the range is -128 to 255
            2 `-257` error[out-of-range]: -257 does not fit in 1 byte: the range is -128 to 255
            3 `later` error[out-of-range]: -40000 does not fit in 2 bytes: the range is -32768 to 65535
            5 `later` error[out-of-range]: -40000 does not fit in 2 bytes: the range is -32768 to 65535
            6 `~0x100` error[out-of-range]: -257 does not fit in 1 byte: the range is -128 to 255
        "#]],
    );
}

#[test]
fn unwind_codes_that_do_not_match_the_instructions() {
    let text = ".seh_proc f\nf: sub sp, sp, #16\n.seh_stackalloc 16\nnop\n.seh_endprologue\nret\n.seh_endproc\n\
                .seh_proc g\ng: .seh_endprologue\n.seh_startepilogue\n\
                .seh_stackalloc 16\n.seh_endepilogue\nret\n.seh_endproc";
    expect![[r#"
        1 `.seh_proc f` warning[unbalanced]: each instruction of the prologue needs one `.seh_` code, but the counts are 2 and 1; `.seh_nop` is for one that saves nothing
        8 `.seh_proc g` warning[unbalanced]: each instruction of an epilogue needs one `.seh_` code, but the counts are 0 and 1; `.seh_nop` is for one that saves nothing
    "#]].assert_eq(&problems(&assemble("--target aarch64-windows-gnu", text)));
}

#[test]
fn a_field_whose_size_comes_later() {
    check(
        ".struct 0\na: .space N\nb: .space 4\nN = 8",
        expect![[r#"
        2 `.space N` error[bad-expression]: the labels after `.struct` are numbers at once, so the size of this has to be known by now
    "#]],
    );
}

#[test]
fn a_literal_that_is_too_low_keeps_its_room() {
    let assembly = assemble(
        "--target armv7a-none-eabi",
        "start: ldr r0, =-0x80000001\n.if . - start != 4\n.err\n.endif",
    );
    expect![[r#"
        1 `-0x80000001` error[out-of-range]: -2147483649 does not fit in 4 bytes: the range is -2147483648 to 4294967295
    "#]].assert_eq(&problems(&assembly));
}
