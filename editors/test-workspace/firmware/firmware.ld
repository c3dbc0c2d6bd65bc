MEMORY
{
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 16K
    RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 8K
}

ENTRY(reset)

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text) } > FLASH
    .rodata : { *(.rodata) } > FLASH
    .data : { *(.data) } > RAM AT > FLASH
    .bss : { *(.bss) } > RAM
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
