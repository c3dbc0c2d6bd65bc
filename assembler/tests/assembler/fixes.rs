//! Each quick fix gives text that assembles.

use expect_test::{Expect, expect};

use crate::support::{assemble, problems};

/// Shows the text after each fix of the first problem.
fn check(flags: &str, text: &str, expected: Expect) {
    let mut shown = String::new();
    for fix in &assemble(flags, text).diagnostics[0].fixes {
        let mut fixed = text.to_owned();
        fix.edits.iter().rev().for_each(|edit| fixed.replace_range(edit.span.range(), &edit.text));
        assert_eq!(problems(&assemble(flags, &fixed)), "", "{fixed}");
        shown += &format!("{}:\n{}\n", fix.title, fixed.replace('\r', "<CR>"));
    }
    expected.assert_eq(&shown);
}

#[test]
fn immediates() {
    check(
        "",
        "  mov x0, #0x1234000056",
        expect![[r#"
        Build the value 16 bits at a time:
          movz x0, #0x56
          movk x0, #0x3400, lsl #16
          movk x0, #0x12, lsl #32
        Load the value from a literal pool:
          ldr x0, =0x1234000056
    "#]],
    );
    check(
        "",
        "  n = 4097\n  sub sp, sp, #n // room",
        expect![[r#"
        Do it in two steps:
          n = 4097
          sub sp, sp, #1, lsl #12
          sub sp, sp, #1 // room
        Put the value in `x16` first:
          n = 4097
          movz x16, #0x1001
          sub sp, sp, x16 // room
    "#]],
    );
    check(
        "",
        "  and w0, w1, 0x12345\r\n",
        expect![[r#"
        Put the value in `w16` first:
          movz w16, #0x2345<CR>
          movk w16, #0x1, lsl #16<CR>
          and w0, w1, w16<CR>

    "#]],
    );
    check(
        "--target armv7a-none-eabi",
        "  mov r0, #0x12345",
        expect![[r#"
        Load the value from a literal pool:
          ldr r0, =0x12345
    "#]],
    );
}

#[test]
fn names() {
    check(
        "",
        "  sbu x0, x0, x1",
        expect![[r#"
            Change to `sub`:
              sub x0, x0, x1
        "#]],
    );
    check(
        "",
        "  .globa f",
        expect![[r#"
            Change to `.global`:
              .global f
        "#]],
    );
    check(
        "",
        ".Ldone: b .Ldoen",
        expect![[r#"
        Change to `.Ldone`:
        .Ldone: b .Ldone
    "#]],
    );
    check(
        "",
        "text: mov x0, #text",
        expect![[r#"
        Change to `ldr x0, =text`:
        text: ldr x0, =text
    "#]],
    );
}

#[test]
fn habits_from_other_dialects() {
    check(
        "",
        "  nop ; wait here",
        expect![[r#"
        Start the comment with `//`:
          nop // wait here
    "#]],
    );
    check(
        "",
        "  add x0, x0, #1 @ next",
        expect![[r#"
        Start the comment with `//`:
          add x0, x0, #1 // next
    "#]],
    );
    check(
        "",
        "again\n  b again",
        expect![[r#"
        Change to `again:`:
        again:
          b again
    "#]],
    );
}

#[test]
fn extensions() {
    check(
        "-march=armv8-a",
        "f:\n  crc32b w0, w0, w0",
        expect![[r#"
        Add `.arch_extension crc`:
        f:
          .arch_extension crc
          crc32b w0, w0, w0
    "#]],
    );
}

#[test]
fn alignment() {
    check(
        "",
        "  .ascii \"abc\"\nstart:\n  nop",
        expect![[r#"
            Add `.balign 4`:
              .ascii "abc"
              .balign 4
            start:
              nop
        "#]],
    );
    check(
        "",
        "  ldr w0, n\n  .byte 0\nn: .word 1",
        expect![[r#"
            Add `.balign 4`:
              ldr w0, n
              .byte 0
              .balign 4
            n: .word 1
        "#]],
    );
}

#[test]
fn literal_pools() {
    check(
        "",
        "  ldr x0, =ext\n  .space 0x100000",
        expect![[r#"
        Add `.ltorg` here, and a branch over it:
          ldr x0, =ext
          b .Lafter_pool_10
          .ltorg
          .Lafter_pool_10:
          .space 0x100000
    "#]],
    );
    check(
        "--target thumbv6m-none-eabi",
        "  ldr r0, =ext\n  .space 2000",
        expect![[r#"
        Add `.ltorg` here, and a branch over it:
          ldr r0, =ext
          b .Lafter_pool_10
          .ltorg
          .Lafter_pool_10:
          .space 2000
    "#]],
    );
}

#[test]
fn pasted_characters() {
    check(
        "",
        "  mov\u{a0}x0, #1",
        expect![[r#"
            Use a plain space:
              mov x0, #1
        "#]],
    );
    check(
        "",
        "  mov x0, #\u{2212}1",
        expect![[r#"
            Use `-`:
              mov x0, #-1
        "#]],
    );
    check(
        "",
        "  .ascii \u{201c}hello\u{201d}",
        expect![[r#"
        Use `"`:
          .ascii "hello"
    "#]],
    );
    check(
        "",
        "  mov w0, #\u{2018}a\u{2019}",
        expect![[r#"
        Use `'`:
          mov w0, #'a'
    "#]],
    );
}
