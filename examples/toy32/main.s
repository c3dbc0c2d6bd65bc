// Prints a greeting, and exits with the number of bytes that it printed.

    .equ CONSOLE, 0xffff0000
    .equ EXIT, 0xffff0004

    .global _start
_start:
    li r0, greeting
    call print
    li r1, EXIT
    st r0, [r1]

// Prints the string at r0, and returns its length.
print:
    push r8
    mov r8, r0
    li r1, CONSOLE
    li r2, 0
1:  ldb r3, [r0]
    beq r3, r2, 2f
    stb r3, [r1]
    addi r0, r0, 1
    jmp 1b
2:  sub r0, r0, r8
    pop r8
    ret

    .data
greeting:
    .asciz "Hello, toy!\n"
