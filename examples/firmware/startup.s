    .syntax unified
    .thumb

    .section .isr_vector, "a"
    .word _stack_top
    .word Reset_Handler

    .text
// Copies the initial values of `.data` from flash, and calls `main`.
    .global Reset_Handler
    .type Reset_Handler, %function
Reset_Handler:
    ldr r0, =_data_start
    ldr r1, =_data_end
    ldr r2, =_data_load
1:  cmp r0, r1
    bhs 2f
    ldr r3, [r2], #4
    str r3, [r0], #4
    b 1b
2:  bl main
    b .
