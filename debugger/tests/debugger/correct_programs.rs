//! Programs that bend the calling convention on purpose, and must trip no default check.

use addend_debugger::{Event, Motion};

use crate::fixture::*;

#[track_caller]
fn exits_with(target: &str, text: &str, status: i32) {
    assert_eq!(debug(target, text).go(Motion::Start), Event::Exited(status));
}

#[test]
fn the_librarys_longjmp() {
    let text = "
.global main, thrower
main:
    stp x19, x30, [sp, #-16]!
    adr x0, place
    bl setjmp
    cbnz w0, 1f
    bl thrower
1:  ldp x19, x30, [sp], #16
    ret
thrower:
    stp x19, x30, [sp, #-16]!
    mov x19, #1
    adr x0, place
    mov w1, #7
    bl longjmp
.bss
.balign 16
place: .space 512
";
    exits_with(A64, text, 7);
}

#[test]
fn coroutines_that_switch_stacks() {
    let text = "
.global _start, switch, worker, yield
_start:
    adr x0, theirs
    adr x1, worker
    adr x2, stack_top
    stp x1, x2, [x0]
    mov x19, #0
1:  adr x0, ours
    adr x1, theirs
    bl switch
    add x19, x19, #1
    cmp x19, #3
    b.ne 1b
    ldr x0, theirs + 16
    mov x8, #93
    svc #0
worker:
    mov x19, #10
2:  add x19, x19, #10
    bl yield
    b 2b
yield:
    str x30, [sp, #-16]!
    adr x0, theirs
    adr x1, ours
    bl switch
    ldr x30, [sp], #16
    ret
switch:
    mov x9, sp
    stp x30, x9, [x0]
    str x19, [x0, #16]
    ldp x30, x9, [x1]
    ldr x19, [x1, #16]
    mov sp, x9
    ret
.bss
.balign 16
ours: .space 32
theirs: .space 32
    .space 256
stack_top:
";
    exits_with(A64, text, 40);
    exits_with(A64, &text.replace("mov sp, x9\n    ret", "mov sp, x9\n    br x30"), 40);
}

#[test]
fn helpers_with_conventions_of_their_own() {
    let text = "
.global _start
_start:
    mov x9, #1
    add x21, x9, #1
    bl into_x9_and_x19
    cbz x9, 1f
    bl skip_argument
    .word 40
    adr x30, 1f
    b by_hand
1:  bfi x11, x21, #0, #8
    and x11, x11, #255
    eor x12, x12, x12
    add x0, x0, x12
    add x0, x0, x11
    mov x8, #93
    svc #0
into_x9_and_x19:
    mov x9, #5
    mov x19, #6
by_hand:
    ret
skip_argument:
    ldr w0, [x30], #4
    ret
";
    exits_with(A64, text, 42);
}

#[test]
fn registers_that_are_saved_without_being_set() {
    let text = "
.syntax unified
.global _start, work
_start:
    bl work
    mov r7, #1
    svc #0
.type work, %function
work:
    push {r4-r11, lr}
    sub sp, #12
    mov r0, sp
    bl fill
    ldr r4, [sp, #4]
    cmp r4, #3
    moveq r0, r4
    add sp, #12
    pop {r4-r11, pc}
fill:
    mov r1, #3
    str r1, [r0, #4]
    mov pc, lr
";
    exits_with(ARM, text, 3);
}

#[test]
fn a_scheduler_that_switches_tasks_in_pendsv() {
    let text = "
.syntax unified
.global main, pending, yield, task
.thumb_func
main:
    bl zero_bss
    ldr r0, =second_stack - 64
    ldr r1, =task
    bic r1, #1
    mov r2, #0x1000000
    strd r1, r2, [r0, #56]
    ldr r1, =parked
    str r0, [r1]
    ldr r0, =first_stack
    msr psp, r0
    movs r0, #2
    msr control, r0
    isb
    movs r4, #3
1:  bl yield
    subs r4, #1
    bne 1b
    ldr r0, =turns
    ldr r0, [r0]
    b quit
.thumb_func
task:
    movs r4, #0
2:  adds r4, #2
    ldr r0, =turns
    str r4, [r0]
    bl yield
    b 2b
.thumb_func
yield:
    ldr r0, =0xe000ed04
    mov r1, #0x10000000
    str r1, [r0]
    isb
    bx lr
.thumb_func
pending:
    mrs r0, psp
    stmdb r0!, {r4-r11}
    ldr r1, =parked
    ldr r2, [r1]
    str r0, [r1]
    ldmia r2!, {r4-r11}
    msr psp, r2
    bx lr
.bss
.balign 8
parked: .space 4
turns: .space 4
    .space 256
first_stack:
    .space 256
second_stack:
";
    exits_with(CORTEX_M, &format!("{text}{BOARD}"), 6);
}
