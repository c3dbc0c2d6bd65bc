    .data
    .balign 8
unit:
    .asciz "kg"

// A `.balign 8` here mends the program.
    .global total
total:
    .quad 42
