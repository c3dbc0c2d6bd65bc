@ Goes through the processor modes, and exits with the number of the first check that fails.

    .syntax unified
    .arch armv7-a
    .set checks, 0
    .macro expect register, value
    .set checks, checks + 1
    ldr     r12, =\value
    cmp     \register, r12
    ittt    ne
    movne   r0, #checks
    ldrne   r12, =exit
    bxne    r12
    .endm

    .arm
    .global _start
_start:
    mrs     r0, cpsr
    bic     r0, #0xf0000000
    expect  r0, 0x1d3
    ldr     r0, =vectors
    mcr     p15, 0, r0, c12, c0, 0
    ldr     sp, =supervisor_stack
    mov     r8, #8
    msr     cpsr_c, #0xd1
    mov     r8, #1
    mov     sp, #1
    cps     #0x1f
    expect  r8, 8
    ldr     sp, =user_stack
    cpsie   f, #0x13
    expect  sp, supervisor_stack

    ldr     r0, =0x40000030
    msr     spsr_cxsf, r0
    ldr     lr, =user + 4
    subs    pc, lr, #4

    .thumb
user:
    it      ne
    movne   r0, #99
    expect  r0, 0x40000030
    expect  sp, user_stack
    cpsid   i
    mrs     r0, cpsr
    and     r0, #0x1f
    expect  r0, 0x10
    movs    r1, #0
    svc     #5
back:
    expect  lr, 77
    movs    r1, #1
    svc     #6
    expect  r1, 2
    movs    r1, #2
    svc     #7

    .arm
    .balign 32
vectors:
    .word   0, 0
    b       called

called:
    cmp     r1, #1
    beq     second
    bhi     last
    push    {r0, lr}
    expect  lr, back
    mrs     r0, spsr
    expect  r0, 0x60000030
    sub     r0, sp, #8
    stm     r0, {sp, lr}^
    ldr     r2, [r0]
    expect  r2, user_stack
    mov     r2, #77
    str     r2, [r0]
    ldm     r0, {lr}^
    ldm     sp!, {r0, pc}^
second:
    expect  sp, supervisor_stack
    srsdb   sp!, #0x1f
    cps     #0x1f
    mov     r1, #2
    expect  sp, user_stack - 8
    rfeia   sp!
last:
    cps     #0x11
    expect  r8, 1
    mov     r0, #0

exit:
    ldr     r1, =block
    str     r0, [r1, #4]
    mov     r0, #0x20
    svc     #0x123456

    .data
block:
    .word   0x20026, 0
    .space  64
supervisor_stack:
    .space  64
user_stack:
