@ Goes through a Cortex-M's exceptions, then switches between two tasks. It prints what it sees, by semihosting.

    .syntax unified
    .thumb
    .cpu cortex-m4
    .fpu fpv4-sp-d16

    .equ SYSTICK, 0xe000e010
    .equ ENABLE, 0xe000e100
    .equ PEND, 0xe000e200
    .equ PRIORITY, 0xe000e400
    .equ ICSR, 0xe000ed04
    .equ CCR, 0xe000ed14
    .equ SHPR3, 0xe000ed20
    .equ SHCSR, 0xe000ed24
    .equ CFSR, 0xe000ed28
    .equ CPACR, 0xe000ed88

    .macro put address, value
    ldr r0, =\address
    ldr r1, =\value
    str r1, [r0]
    dsb
    isb
    .endm

    .macro show value
    mov r0, \value
    bl print
    .endm

    .macro function name
    .ltorg
    .thumb_func
\name:
    .endm

    .section .vectors, "a"
    .word 0x20010000, reset, 0, fault, fault, fault, fault, 0, 0, 0, 0, call, 0, 0, switch, tick, low, high

    .bss
    .balign 8
    .space 512
stack_a: .space 512
stack_b:
waiting: .space 4               @ The stack pointer of the task that is switched out.
finished: .space 4

    .text
    .global reset
function reset
    @ With the unit off this escalates to a HardFault. Then UsageFault gets its own handler.
    vmov s0, r0
    put CPACR, 0xf00000
    put SHCSR, 0x40000
    udf.w #1
    put CCR, 0x218
    movs r2, #0
    udiv r2, r2, r2
    ldr r2, =0x20000001
    ldr.w r2, [r2]
    put CCR, 0x200

    @ The second interrupt is the more urgent.
    put PRIORITY, 0x4080
    put ENABLE, 3
    put PEND, 1
    cpsid i
    put PEND, 2
    show #0xa
    cpsie i
    isb
    movs r0, #0x80
    msr basepri, r0
    put PEND, 3
    show #0xb
    movs r0, #0
    msr basepri, r0
    isb

    @ Task B starts from a made-up frame: the nine words that `switch` saves, and the processor's eight.
    put SHPR3, 0xf0f00000
    put stack_b - 4, 0x01000000
    put stack_b - 8, start_b
    put stack_b - 36, 0xfffffffd
    put waiting, stack_b - 68
    ldr r0, =stack_a
    msr psp, r0
    movs r0, #2
    msr control, r0
    isb
    movs r4, #0x10
    b task
start_b:
    movs r4, #0x20
task:
    @ First the tasks take turns. Then SysTick interrupts them while they count in both kinds of register.
    vmov s16, r4
    movs r5, #2
1:  show r4
    svc #0
    vmov r4, s16
    adds r4, #1
    vmov s16, r4
    subs r5, #1
    bne 1b
    put SYSTICK + 4, 997
    put SYSTICK, 7
    vmov.f32 s0, #1.0
    vmov.f32 s1, #1.0
    ldr r6, =20000
2:  vadd.f32 s0, s0, s1
    adds r5, #3
    subs r6, #1
    bne 2b
    vcvt.u32.f32 s0, s0
    vmov r4, s0
    add r4, r5
    cpsid i
    show r4
    ldr r0, =finished
    ldr r1, [r0]
    str r0, [r0]
    cbnz r1, 4f
    cpsie i
3:  wfi
    b 3b
4:  movs r0, #0x18
    ldr r1, =0x20026
    bkpt #0xab

@ Shows the exception's number, its return value and its cause, and skips the instruction.
function fault
    push {r4, lr}
    mrs r4, ipsr
    show r4
    ldr r4, [sp, #4]
    show r4
    ldr r0, =CFSR
    ldr r4, [r0]
    str r4, [r0]
    show r4
    ldr r0, [sp, #32]
    adds r0, #4
    str r0, [sp, #32]
    pop {r4, pc}

function low
    push {r4, lr}
    show #0xc
    put PEND, 2
    show #0xd
    pop {r4, pc}

function high
    push {r4, lr}
    show lr
    pop {r4, pc}

function call
    push {r4, lr}
    show lr
    pop {r4, lr}
function tick
    put ICSR, 0x10000000
    bx lr

function switch
    mrs r0, psp
    tst lr, #0x10
    it eq
    vstmdbeq r0!, {s16-s31}
    stmdb r0!, {r4-r11, lr}
    ldr r1, =waiting
    ldr r2, [r1]
    str r0, [r1]
    ldmia r2!, {r4-r11, lr}
    tst lr, #0x10
    it eq
    vldmiaeq r2!, {s16-s31}
    msr psp, r2
    bx lr

@ Prints r0 in hexadecimal, and a space.
function print
    sub sp, #16
    add r1, sp, #12
    movs r2, #' '
    strh r2, [r1]
1:  and r2, r0, #15
    cmp r2, #10
    ite lo
    addlo r2, #'0'
    addhs r2, #'a' - 10
    strb r2, [r1, #-1]!
    lsrs r0, #4
    bne 1b
    movs r0, #4
    bkpt #0xab
    add sp, #16
    bx lr
    .ltorg
