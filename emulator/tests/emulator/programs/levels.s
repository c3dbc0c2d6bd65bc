// Goes down the exception levels and back, and exits with the number of the first check that fails.

    .set checks, 0
    .macro expect register, value
    .set checks, checks + 1
    ldr     x9, =\value
    cmp     \register, x9
    mov     x10, #checks
    b.ne    exit
    .endm

    .global _start
_start:
    mrs     x0, currentel
    expect  x0, 4
    msr     daifclr, #2
    mrs     x0, daif
    expect  x0, 0x340
    adr     x0, vectors
    msr     vbar_el1, x0
    mov     x0, #0x100
    mov     sp, x0
    msr     spsel, #0
    mov     x0, #0x200
    mov     sp, x0
    msr     spsel, #1
    expect  sp, 0x100
    svc     #3
    expect  x0, 0x56000003
    ldr     x0, =0x800003c0
    msr     spsr_el1, x0
    adr     x0, user
    msr     elr_el1, x0
    eret
user:
    mrs     x0, nzcv
    expect  x0, 0x80000000
    expect  sp, 0x200
    svc     #0
back:
    udf     #0

    .balign 0x800
vectors:
    .org    vectors + 0x200
    mrs     x0, esr_el1
    eret
    .org    vectors + 0x400
    expect  sp, 0x100
    mrs     x0, elr_el1
    expect  x0, back
    mrs     x0, spsr_el1
    expect  x0, 0x600003c0
    mov     x10, #0
exit:
    ldr     x1, =block
    str     x10, [x1, #8]
    mov     w0, #0x18
    hlt     #0xf000

    .data
    .balign 8
block:
    .quad   0x20026, 0
