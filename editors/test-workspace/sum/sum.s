.macro next value, pointer
    ldr  \value, [\pointer], #8
.endm

    .text
    .global sum_positive
    .type sum_positive, %function
sum_positive:
    mov  x2, #0
    cbz  x1, .Ldone
.Lloop:
    next x3, x0
    tbnz x3, #63, .Lskip
    add  x2, x2, x3
.Lskip:
    subs x1, x1, #1
    b.ne .Lloop
.Ldone:
    mov  x0, x2
    ret
    .size sum_positive, . - sum_positive
