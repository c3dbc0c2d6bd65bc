MEMORY {
    FLASH (rx) : ORIGIN = 0, LENGTH = 64K
    RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 64K
}
ENTRY(reset)
SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > FLASH
    .text : { *(.text) } > FLASH
    .bss : { *(.bss) } > RAM
}
