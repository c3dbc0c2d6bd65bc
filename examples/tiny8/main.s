; Prints the Fibonacci numbers that fit in a byte.

    .equ CONSOLE, 0xff00

    .global _start
_start:
    ld a, #1
    ld b, #0
next:
    call print
    ld x, a
    add b
    ld b, x
    jnc next
    ld a, #0
    halt

; Prints a as three digits and a newline.
print:
    push a
    push b
    ld x, #0
digit:
    ld b, powers, x
    push x
    ld x, #'0' - 1
1:  inc x
    sub b
    jnc 1b
    add b
    st x, CONSOLE
    pop x
    inc x
    dec b
    jnz digit
    ld a, #'\n'
    st a, CONSOLE
    pop b
    pop a
    ret

    .section .rodata
powers:
    .byte 100, 10, 1
