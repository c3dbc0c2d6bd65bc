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

/// A file that is checked for this target.
fn for_target(target: &str, text: &str) -> String {
    format!(
        "//- a.s\n{text}//- addend.toml\n[[program]]\nname = \"a\"\ntarget = \"{target}\"\nsources = [\"a.s\", \"main.c\"]\n//- main.c\n"
    )
}

#[test]
fn each_word_of_a_callee_saved_vector_register_has_to_be_restored() {
    check(
        Diagnostics,
        r".global single, wrong_half, double, all_quads, loaded, cleared, lane, and_general
single:
    vmov.f32 s17, s0
    bx lr
wrong_half:
    vpush {s16}
    vadd.f32 s16, s0, s1
    vadd.f32 s17, s0, s1
    vpop {s16}
    bx lr
double:
    vldr d0, [r0]
    vmul.f64 d15, d0, d0
    bx lr
all_quads:
    vmov.i32 q4, #0
    vmov.i32 q5, #0
    vmov.i32 q6, #0
    vmov.i32 q7, #0
    bx lr
loaded:
    vld1.8 {q4}, [r1]
    vst1.8 {q4}, [r0]
    bx lr
cleared:
    veor q6, q6, q6
    bx lr
lane:
    vld1.8 {d9[0]}, [r0]
    vdup.8 d0, d9[0]
    bx lr
and_general:
    vmov s31, r0
    mov r4, #1
    bx lr
",
        expect![[r#"
            a.s:3 warning[callee-saved-lost]: `s17` belongs to the caller, and `single` returns without restoring it
            a.s:8 warning[callee-saved-lost]: `s17` belongs to the caller, and `wrong_half` returns without restoring it
            a.s:13 warning[callee-saved-lost]: `d15` belongs to the caller, and `double` returns without restoring it
            a.s:16 warning[callee-saved-lost]: `d8` belongs to the caller, and `all_quads` returns without restoring it
            a.s:17 warning[callee-saved-lost]: `d10` belongs to the caller, and `all_quads` returns without restoring it
            a.s:18 warning[callee-saved-lost]: `d12` belongs to the caller, and `all_quads` returns without restoring it
            a.s:19 warning[callee-saved-lost]: `d14` belongs to the caller, and `all_quads` returns without restoring it
            a.s:22 warning[callee-saved-lost]: `d8` belongs to the caller, and `loaded` returns without restoring it
            a.s:26 warning[callee-saved-lost]: `d12` belongs to the caller, and `cleared` returns without restoring it
            a.s:29 warning[callee-saved-lost]: `s18` belongs to the caller, and `lane` returns without restoring it
            a.s:33 warning[callee-saved-lost]: `s31` belongs to the caller, and `and_general` returns without restoring it
            a.s:34 warning[callee-saved-lost]: `r4` belongs to the caller, and `and_general` returns without restoring it
        "#]],
    );
}

#[test]
fn a_vector_register_may_be_saved_in_any_way() {
    check(
        Diagnostics,
        r".global singles, mixed, in_core, in_quad, as_structure, realigned, restores_context
singles:
    vpush {s16-s18}
    vadd.f32 s16, s0, s1
    vmov s17, s18, r0, r1
    vpop {s16-s18}
    bx lr
mixed:
    vpush {d8}
    vmov.f32 s16, #1.0
    vmov.f32 s17, #1.0
    vpop {s16-s17}
    bx lr
in_core:
    vmov r2, r3, d8
    vmov r1, s19
    vmov.i8 d8, #1
    vmov s19, r0
    vmov d8, r2, r3
    vmov s19, r1
    bx lr
in_quad:
    vmov q8, q4
    vadd.i8 q4, q0, q1
    vswp q4, q8
    bx lr
as_structure:
    vst1.64 {d8-d11}, [r0]
    vadd.i8 q4, q0, q1
    vld1.64 {d8-d11}, [r0]
    bx lr
realigned:
    vpush {q4-q7}
    mov r3, sp
    bic sp, sp, #31
    vld1.8 {q4}, [r0]
    vadd.i8 q7, q4, q4
    mov sp, r3
    vpop {q4-q7}
    bx lr
restores_context:
    vldm r0!, {s16-s23}
    vldm r0!, {d12-d14}
    ldrd r2, r3, [r0]
    vmov d15, r2, r3
    bx lr
",
        expect![],
    );
}

#[test]
fn only_the_low_half_of_a_v_register_is_the_callers() {
    check(
        Diagnostics,
        r".global argument, loaded, lane, upper_half, restores_context
argument:
    mov v8.16b, v0.16b
    ret
loaded:
    ld1 {v9.4s}, [x0]
    fadd v0.4s, v0.4s, v9.4s
    ret
lane:
    mov v10.s[1], w0
    fadd v0.2s, v0.2s, v10.2s
    ret
upper_half:
    mov v8.d[1], x0
    mov v9.s[3], w0
    mov x0, v8.d[1]
    ret
restores_context:
    ldp d8, d9, [x0]
    ret
",
        expect![[r#"
            a.s:3 warning[callee-saved-lost]: `d8` belongs to the caller, and `argument` returns without restoring it
            a.s:6 warning[callee-saved-lost]: `d9` belongs to the caller, and `loaded` returns without restoring it
            a.s:10 warning[callee-saved-lost]: `d10` belongs to the caller, and `lane` returns without restoring it
        "#]],
    );
}

#[test]
fn windows_and_apple_keep_x18_for_themselves() {
    let text = r".global computes, saves, loads, reads, restores_context
computes:
    add x18, x0, #1
    add x18, x18, #1
    ret
saves:
    stp x18, x30, [sp, #-16]!
    mov w18, #1
    ldp x18, x30, [sp], #16
    ret
loads:
    ldr x18, [x0]
    add x0, x18, #1
    ret
reads:
    ldr x0, [x18, #8]
    stp x18, x30, [sp, #-16]!
    bl reads
    ldp x18, x30, [sp], #16
    ldr x1, [x18, #8]
    ret
restores_context:
    ldp x18, x19, [x0]
    ret
";
    check(
        Diagnostics,
        &for_target("aarch64-pc-windows-msvc", text),
        expect![[r#"
        a.s:3 warning[reserved-register]: `x18` is reserved: Windows keeps the address of the thread's own data there
        a.s:8 warning[reserved-register]: `x18` is reserved: Windows keeps the address of the thread's own data there
        a.s:12 warning[reserved-register]: `x18` is reserved: Windows keeps the address of the thread's own data there
    "#]],
    );
    check(
        Diagnostics,
        &for_target("arm64-apple-macos", text),
        expect![[r#"
        a.s:3 warning[reserved-register]: `x18` is reserved: Apple's systems may change it at any moment
        a.s:8 warning[reserved-register]: `x18` is reserved: Apple's systems may change it at any moment
        a.s:12 warning[reserved-register]: `x18` is reserved: Apple's systems may change it at any moment
    "#]],
    );
    check(Diagnostics, &for_target("aarch64-linux-gnu", text), expect![""]);
}

#[test]
fn a_scratch_register_is_lost_whatever_was_put_in_it() {
    let text = r".global f
f:  stp x29, x30, [sp, #-16]!
    mov x9, x0
    ldr x10, [x0]
    mov x11, #1
1:  bl puts
    cmp x0, x11
    b.eq 1b
    ldr x0, [x9]
    adr x1, f
    str x10, [x1]
    eor x12, x12, x12
    bfi x13, x12, #0, #8
    stp x13, x14, [sp, #-16]!
    add sp, sp, #16
    ldp x29, x30, [sp], #16
    ret
";
    check(
        Diagnostics,
        text,
        expect![[r#"
        a.s:7 warning[scratch-after-call]: `x11` is read here, but the call before may have changed it
        a.s:9 warning[scratch-after-call]: `x9` is read here, but the call before may have changed it
        a.s:11 warning[scratch-after-call]: `x10` is read here, but the call before may have changed it
    "#]],
    );
    check(
        Diagnostics,
        &for_target("arm64-apple-macos", &text.replace("puts", "_puts")),
        expect![[r#"
        a.s:7 warning[scratch-after-call]: `x11` is read here, but the call before may have changed it
        a.s:9 warning[scratch-after-call]: `x9` is read here, but the call before may have changed it
        a.s:11 warning[scratch-after-call]: `x10` is read here, but the call before may have changed it
    "#]],
    );
}

#[test]
fn a_vector_register_does_not_survive_the_c_library() {
    check(
        Diagnostics,
        r".global loses, keeps
loses:
    str d8, [sp, #-16]!
    str x30, [sp, #8]
    fmov d16, d0
    ldr q8, [x0]
    bl sin
    fmul d0, d0, d16
    fadd d0, d0, d1
    mov v2.16b, v17.16b
    fadd v0.2d, v0.2d, v8.2d
    ldr x30, [sp, #8]
    ldr d8, [sp], #16
    ret
keeps:
    str d8, [sp, #-16]!
    str x30, [sp, #8]
    mov v8.16b, v0.16b
    bl sin
    mov v1.16b, v8.16b
    fmul v0.2d, v0.2d, v8.d[0]
    uaddl v0.8h, v8.8b, v8.8b
    mov v16.s[0], w0
    ld1 {v17.b}[9], [x0]
    add v0.4s, v16.4s, v17.4s
    eor v18.16b, v18.16b, v18.16b
    cmeq v19.4s, v19.4s, v19.4s
    add v0.4s, v18.4s, v19.4s
    bl our_own
    fadd d0, d0, d20
    ldr x30, [sp, #8]
    ldr d8, [sp], #16
    ret
",
        expect![[r#"
            a.s:8 warning[scratch-after-call]: `v16` is read here, but the call before may have changed it
            a.s:9 warning[scratch-after-call]: `v1` is read here, but the call before may have changed it
            a.s:10 warning[scratch-after-call]: `v17` is read here, but the call before may have changed it
            a.s:11 warning[scratch-after-call]: all of `v8` is read here, but the call before keeps only its low 64 bits
        "#]],
    );
    check(
        Diagnostics,
        r".global f
f:  push {r4, lr}
    vmov.f32 s4, s0
    bl sinf
    vmul.f32 s0, s0, s4
    vadd.f64 d0, d0, d16
    vmov s6, r0
    vadd.f32 s0, s0, s6
    vmov.8 d17[0], r0
    vadd.i8 d0, d0, d17
    pop {r4, pc}
",
        expect![[r#"
            a.s:5 warning[scratch-after-call]: `s4` is read here, but the call before may have changed it
            a.s:6 warning[scratch-after-call]: `d16` is read here, but the call before may have changed it
        "#]],
    );
}
