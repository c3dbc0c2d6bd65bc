// Prints through semihosting, which a debug probe or the emulator serves.

    .syntax unified
    .thumb

    .equ SYS_WRITE0, 0x04
    .equ SYS_EXIT, 0x18
    .equ APPLICATION_EXIT, 0x20026

    .global main
    .type main, %function
main:
    movs r0, #SYS_WRITE0
    ldr r1, =greeting
    bkpt 0xab
    movs r0, #SYS_EXIT
    ldr r1, =APPLICATION_EXIT
    bkpt 0xab
    bx lr

    .data
greeting:
    .asciz "Hello from a Cortex-M4!\n"
