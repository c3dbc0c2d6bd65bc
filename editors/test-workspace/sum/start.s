// Exits with the sum of the positive numbers in a table.

    .text
    .global _start
_start:
    adrp x0, numbers
    add  x0, x0, :lo12:numbers
    mov  x1, #4
    bl   sum_positive
    adrp x1, total
    str  x0, [x1, :lo12:total]
    mov  x8, #93
    svc  #0

    .data
    .p2align 3
numbers:
    .quad 7, -2, 30, 5
total:
    .quad 0
