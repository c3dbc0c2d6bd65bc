/* The layout of a Windows program. Each section starts a page, and the headers have the first. */
SECTIONS
{
  . = SEGMENT_START("text-segment", 0) + 0x1000;
  .text : { *(SORT(.text) SORT(.text$*)) }
  .rdata : { *(SORT(.rdata) SORT(.rdata$*)) *(SORT(.CRT$*)) *(.idata) *(.xdata .xdata$*) }
  .data : { *(SORT(.data) SORT(.data$*)) }
  .bss : { *(.bss .bss$*) *(COMMON) }
  .pdata : { *(.pdata .pdata$*) }
}
