/* The layout of a described processor's program that has no script of its own: one run, from the origin. */
SECTIONS
{
  . = SEGMENT_START("text-segment", 0);
  .text : { *(.text .text.*) }
  .rodata : { *(.rodata .rodata.*) }
  .data : { *(.data .data.*) }
  .bss : { PROVIDE(__bss_start = .); *(.bss .bss.*) *(COMMON) }
  . = .;
  PROVIDE(_end = .); PROVIDE(end = .);
}
