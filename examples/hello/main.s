// Prints a greeting. `print` is in another file, and nothing has to say so.

    .global _start
_start:
    adrp x0, greeting
    add x0, x0, :lo12:greeting
    bl print

    mov x0, #0
    mov x8, #93             // exit
    svc #0

    .section .rodata
greeting:
    .asciz "Hello from Arm assembly!\n"
