//! Calls and returns that break the procedure call standard.

use addend_debugger::Filter;
use expect_test::expect;

use super::check;
use crate::fixture::*;

#[test]
fn misaligned_sp() {
    let text = "
-   sub sp, sp, #8
+   sub sp, sp, #16
    str x0, [sp]
    add sp, sp, #16
    ret
";
    check(
        A64,
        text,
        Filter::MisalignedStack,
        expect![[r#"
        at `str x0, [sp]`: sp is ADDRESS, but it must be a multiple of 16 when it is used as an address
          sp was last written at main.s:2
          push registers in pairs, or round the size of the frame up to 16
    "#]],
    );
}

#[test]
fn link_register_not_saved() {
    let text = "
+   str x30, [sp, #-16]!
    bl helper
+   ldr x30, [sp], #16
    ret
helper: ret
";
    check(
        A64,
        text,
        Filter::WrongReturn,
        expect![[r#"
        at `ret`: `run` returns to main.s:3, and not to its caller at start.s:2
          the call at main.s:2 replaced the return address in x30: save x30 before it, and restore it after
    "#]],
    );
}

#[test]
fn unbalanced_pop() {
    let text = "
    push {r4, lr}
    push {r0, r1}
+   pop {r0, r1}
    pop {r4, pc}
";
    check(
        ARM,
        text,
        Filter::WrongReturn,
        expect![[r#"
        at `pop {r4, pc}`: `run` returns to 0x0, and not to its caller at start.s:2
          the return address was loaded from memory here
          sp is 8 bytes lower than at the call: more was pushed than popped
    "#]],
    );
}

#[test]
fn callee_saved_register() {
    let text = "
-   mov x19, #7
+   mov x9, #7
    ret
";
    check(
        A64,
        text,
        Filter::CalleeSaved,
        expect![[r#"
        at `ret`: `run` returns with x19 changed from 0x0 to 0x7
          it was changed at main.s:2
          a caller may count on x19: save it at the start of `run`, and restore it at the end
    "#]],
    );
}

#[test]
fn callee_saved_vector_register() {
    let text = "
+   str d8, [sp, #-16]!
    movi v8.16b, #1
+   ldr d8, [sp], #16
    ret
";
    check(
        A64,
        text,
        Filter::CalleeSaved,
        expect![[r#"
        at `ret`: `run` returns with d8 changed from 0x0 to 0x101010101010101
          it was changed at main.s:2
          a caller may count on d8: save it at the start of `run`, and restore it at the end
    "#]],
    );
}

#[test]
fn stack_not_given_back() {
    let text = "
    sub sp, sp, #8
+   add sp, sp, #8
    bx lr
";
    check(
        ARM,
        text,
        Filter::CalleeSaved,
        expect![[r#"
        at `bx lr`: `run` returns with sp changed from ADDRESS to ADDRESS
          sp is 8 bytes lower than at the call: more was pushed than popped
    "#]],
    );
}

#[test]
fn endless_recursion() {
    let text = "
    mov x0, #100
down:
    str x30, [sp, #-256]!
+   sub x0, x0, #1
    cbz x0, 1f
    bl down
1:  ldr x30, [sp]
    add sp, sp, #256
    ret
";
    check(
        A64,
        text,
        Filter::StackOverflow,
        expect![[r#"
        at `str x30, [sp, #-256]!`: stack overflow: sp is ADDRESS, at the end of the stack
          `down` has been called 32750 times without returning, last from main.s:6
    "#]],
    );
}
