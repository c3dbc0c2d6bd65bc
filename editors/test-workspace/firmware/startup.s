    .syntax unified
    .cpu cortex-m4
    .thumb

    .section .vectors, "a"
vectors:
    .word stack_top, reset
    .space 392

    .text
    .global reset
    .type reset, %function
reset:
    wfi
    b    reset

    .section .rodata
font:
    .space 6144
sine_table:
    .space 2048

    .data
settings:
    .space 1280, 1

    .bss
frame_buffer:
    .space 4096
receive_queue:
    .space 1024
"</script><b>":
    .space 64
