use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::check;

#[test]
fn a_callee_saved_register_has_to_be_restored() {
    check(
        Diagnostics,
        r".global lost, on_one_path, saved, moved
lost:
    mov x19, #1
    ret
on_one_path:
    cbz x0, 1f
    add x20, x0, #1
1:  ret
saved:
    stp x19, x20, [sp, #-16]!
    mov x19, #1
    ldp x19, x20, [sp], #16
    ret
moved:
    mov x9, x19
    mov x19, #1
    mov x19, x9
    ret
",
        expect![[r#"
            a.s:3 warning[callee-saved-lost]: `x19` belongs to the caller, and `lost` returns without restoring it
            a.s:7 warning[callee-saved-lost]: `x20` belongs to the caller, and `on_one_path` returns without restoring it
        "#]],
    );
}

#[test]
fn a_helper_may_have_its_own_convention() {
    check(
        Diagnostics,
        r".global takes_x19, hidden, restores_context
.hidden hidden
private:
    mov x19, #1
    sub sp, sp, #16
    ret
hidden:
    mov x19, #1
    ret
takes_x19:
    add x20, x19, #1
    ret
restores_context:
    ldp x19, x20, [x0]
    ldr x30, [x0, #16]
    ret
",
        expect![],
    );
}

#[test]
fn the_link_register_has_to_survive_a_call() {
    check(
        Diagnostics,
        r".global outer, saves
outer:
    stp x29, x30, [sp, #-16]!
    bl inner
    ldp x29, x30, [sp], #16
    ret
inner:
    bl leaf
    ret
saves:
    mov x9, x30
    bl leaf
    ret x9
leaf:
    ret
",
        expect![[r#"
            a.s:9 warning[return-address-lost]: this returns to just after the function's own call, which overwrote `x30`: save it first
        "#]],
    );
}

#[test]
fn a_call_that_may_not_return_proves_nothing() {
    check(
        Diagnostics,
        r#".global f, g
f:  cbnz x0, 1f
    bl abort
1:  ret
g:  bl exit
    .ascii "data"
"#,
        expect![],
    );
}

#[test]
fn the_stack_has_to_be_balanced_and_aligned() {
    check(
        Diagnostics,
        r".global unbalanced, misaligned, with_frame
unbalanced:
    sub sp, sp, #32
    add sp, sp, #16
    ret
misaligned:
    str x30, [sp, #-8]!
    ldr x30, [sp], #8
    ret
with_frame:
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    sub sp, sp, x0
    mov sp, x29
    ldp x29, x30, [sp], #16
    ret
",
        expect![[r#"
            a.s:5 warning[stack-unbalanced]: `unbalanced` returns with `sp` 16 bytes lower than when it was called
            a.s:8 warning[stack-misaligned]: `sp` is 8 bytes from a multiple of 16 here
        "#]],
    );
}

#[test]
fn a_scratch_register_does_not_survive_the_c_library() {
    check(
        Diagnostics,
        r".global f
f:  stp x29, x30, [sp, #-16]!
    mov x9, #3
1:  bl puts
    subs x9, x9, #1
    mov x10, #1
    bl our_own
    add x0, x0, x10
    ldp x29, x30, [sp], #16
    ret
",
        expect![[r#"
            a.s:5 warning[scratch-after-call]: `x9` is read here, but the call before may have changed it
        "#]],
    );
}

#[test]
fn execution_must_not_run_into_data() {
    check(
        Diagnostics,
        r#".global into_data, exits, by_number, off_the_end
into_data:
    mov x0, #1
    .ascii "text"
exits:
    svc #0
    .ascii "text"
by_number:
    mov x0, #1
    .word 0xd65f03c0
off_the_end:
    mov x0, #1
"#,
        expect![[r#"
            a.s:3 warning[runs-into-data]: execution runs into data after this instruction
            a.s:12 warning[runs-into-data]: execution runs past the end of `.text` after this instruction
        "#]],
    );
}

#[test]
fn thumb_code_is_followed_too() {
    check(
        Diagnostics,
        r".syntax unified
.thumb
.global good, bad
.thumb_func
good:
    push {r4, lr}
    movs r4, #1
    bl puts
    cmp r0, #0
    it eq
    popeq {r4, pc}
    pop {r4, pc}
.thumb_func
bad:
    push {lr}
    movs r5, #1
    bl puts
    pop {pc}
",
        expect![[r#"
            a.s:16 warning[callee-saved-lost]: `r5` belongs to the caller, and `bad` returns without restoring it
            a.s:17 warning[stack-misaligned]: `sp` is 4 bytes from a multiple of 8 here
        "#]],
    );
}

#[test]
fn what_follows_an_exit_is_not_part_of_the_function() {
    check(
        Diagnostics,
        r".global exits, dies, gives_up
exits:
    bl first
    mov x8, #93
    svc #0
first:
    mov x19, #1
    ret
dies:
    bl second
    bl panic
second:
    ret
gives_up:
    bl exit
    ret
",
        expect![""],
    );
}

#[test]
fn an_argument_that_is_left_in_a_callee_saved_register_loses_it() {
    check(
        Diagnostics,
        ".global f\nf: mov x19, x0\n ret\n",
        expect![[r#"
            a.s:2 warning[callee-saved-lost]: `x19` belongs to the caller, and `f` returns without restoring it
        "#]],
    );
}

#[test]
fn a_function_may_drop_a_frame_that_its_caller_made_for_it() {
    check(
        Diagnostics,
        r".global drops, pops_too_much, only_frees, calls_and_drops, frees_twice
drops:
    mov r10, #0
    cmp r0, #0
    beq 1f
    bx lr
1:  add sp, sp, #32
    bx lr
pops_too_much:
    cmp r0, #0
    beq 1f
    bx lr
1:  pop {r0, r1}
    bx lr
only_frees:
    add sp, sp, #8
    bx lr
calls_and_drops:
    mov r10, #0
    push {lr}
    bl hook
    pop {lr}
    cmp r0, #0
    bxeq lr
    add sp, sp, #32
    bx lr
frees_twice:
    sub sp, sp, #16
    cmp r0, #0
    add sp, sp, #16
    bxeq lr
    add sp, sp, #16
    bx lr
",
        expect![[r#"
            a.s:14 warning[stack-unbalanced]: `pops_too_much` returns with `sp` 8 bytes higher than when it was called
            a.s:17 warning[stack-unbalanced]: `only_frees` returns with `sp` 8 bytes higher than when it was called
            a.s:33 warning[stack-unbalanced]: `frees_twice` returns with `sp` 16 bytes higher than when it was called
        "#]],
    );
}
