# Prints how many primes there are below 100,000.

    .equ LIMIT, 100000

    .global _start
_start:
    la a0, composite
    li a1, LIMIT
    call count_primes
    call print_number
    li a0, 0
    li a7, 93
    ecall

# Sieves the a1 zero bytes at a0, and returns the count.
count_primes:
    li t0, 1
    li t1, 0
    li t4, 1
1:  addi t0, t0, 1
    bgeu t0, a1, 3f
    add t2, a0, t0
    lbu t3, 0(t2)
    bnez t3, 1b
    addi t1, t1, 1
    add t5, a0, a1
2:  sb t4, 0(t2)
    add t2, t2, t0
    bltu t2, t5, 2b
    j 1b
3:  mv a0, t1
    ret

# Prints a0 in decimal.
print_number:
    addi sp, sp, -16
    addi a1, sp, 15
    li t0, '\n'
    li t1, 10
    sb t0, 0(a1)
1:  remu t0, a0, t1
    divu a0, a0, t1
    addi t0, t0, '0'
    addi a1, a1, -1
    sb t0, 0(a1)
    bnez a0, 1b
    addi sp, sp, 16
    sub a2, sp, a1
    li a0, 1
    li a7, 64
    ecall
    ret

    .bss
composite:
    .zero LIMIT
