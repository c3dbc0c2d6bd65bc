//! Values that were never written, or that a call was free to change.

use addend_debugger::Filter;
use expect_test::expect;

use super::check;
use crate::fixture::*;

#[test]
fn branch_on_a_register_never_written() {
    let text = "
+   mov x10, #0
1:  add x10, x10, #1
    cmp x10, #5
    b.lt 1b
    ret
";
    check(
        A64,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `b.lt 1b`: this condition depends on x10, which was never written
    "#]],
    );
}

#[test]
fn a_register_never_written_is_remembered_across_a_long_loop() {
    let text = "
    ldr x9, =300000
1:  subs x9, x9, #1
    b.ne 1b
+   mov x10, #0
    cbz x10, 2f
2:  ret
";
    check(
        A64,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `cbz x10, 2f`: this condition depends on x10, which was never written
    "#]],
    );
}

#[test]
fn branch_on_a_stack_slot_never_written() {
    let text = "
    sub sp, sp, #16
-   str wzr, [sp, #8]
+   str wzr, [sp, #12]
    ldr w0, [sp, #12]
    cbnz w0, 1f
1:  add sp, sp, #16
    ret
";
    check(
        A64,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `cbnz w0, 1f`: this condition depends on a stack slot that was never written
          it was loaded from sp+12 at main.s:4
    "#]],
    );
}

#[test]
fn system_call_with_no_length() {
    let text = "
.global _start
_start:
    mov r0, #1
    adr r1, _start
+   mov r2, #0
    mov r7, #4
    svc #0
    mov r7, #1
    svc #0
";
    check(
        ARM,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `svc #0`: this system call depends on r2, which was never written
    "#]],
    );
}

#[test]
fn scratch_register_after_a_library_call() {
    let text = "
.global main
main:
    stp x19, x30, [sp, #-16]!
-   count .req x9
+   count .req x19
    mov count, #2
1:  mov w0, #'.'
    bl putchar
    subs count, count, #1
    b.ne 1b
    ldp x19, x30, [sp], #16
    mov w0, #0
    ret
";
    check(
        A64,
        text,
        Filter::Scratch,
        expect![[r#"
        at `b.ne 1b`: this condition depends on x9, which the call at main.s:7 was free to change
          across a call, keep a value on the stack or in a callee-saved register such as x19
    "#]],
    );
}

#[test]
fn scratch_register_that_the_callee_overwrote() {
    let text = "
    str x30, [sp, #-16]!
    mov x9, #3
1:  bl helper
    subs x9, x9, #1
    b.gt 1b
    ldr x30, [sp], #16
    ret
helper:
-   mov x9, #0
+   mov x10, #0
    ret
";
    check(
        A64,
        text,
        Filter::Scratch,
        expect![[r#"
        at `b.gt 1b`: this condition depends on x9, which a called function overwrote at main.s:10
          across a call, keep a value on the stack or in a callee-saved register such as x19
    "#]],
    );
}

#[test]
fn scratch_register_after_a_veneer() {
    let text = "
.global _start
_start:
-   flag .req x16
+   flag .req x2
    mov flag, #0
    b far
.section .far, \"ax\"
.type far, %function
.global far
far:
    mov x0, #1
    cbnz flag, 1f
    mov x0, #0
1:  mov x8, #93
    svc #0
//- far.ld
SECTIONS { .text 0x400000 : { *(.text) } .far 0x20000000 : { *(.far) } }
";
    check(
        A64,
        text,
        Filter::Scratch,
        expect![[r#"
        at `cbnz flag, 1f`: this condition depends on x16, which a veneer has changed
          the branch at main.s:5 cannot reach its target, so the linker added code that uses x16
    "#]],
    );
}
