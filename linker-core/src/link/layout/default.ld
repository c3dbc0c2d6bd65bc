/* The layout of an ELF program that has no script of its own. */
SECTIONS
{
  . = SEGMENT_START("text-segment", 0) + SIZEOF_HEADERS;
  .interp : { *(.interp) }
  .note.gnu.property : { *(.note.gnu.property) }
  .note.gnu.build-id : { *(.note.gnu.build-id) }
  .hash : { *(.hash) }
  .gnu.hash : { *(.gnu.hash) }
  .dynsym : { *(.dynsym) }
  .dynstr : { *(.dynstr) }
  .gnu.version : { *(.gnu.version) }
  .gnu.version_d : { *(.gnu.version_d) }
  .gnu.version_r : { *(.gnu.version_r) }
  .rel.dyn : { *(.rel.dyn .rel.iplt) }
  .rela.dyn : { *(.rela.dyn .rela.iplt) }
  .rel.plt : { *(.rel.plt) }
  .rela.plt : { *(.rela.plt) }

  .init : { KEEP(*(SORT_NONE(.init))) }
  .plt : { *(.plt .iplt) }
  .text : { *(.text .text.* .gnu.linkonce.t.*) }
  .fini : { KEEP(*(SORT_NONE(.fini))) }
  . = .;
  PROVIDE(__etext = .); PROVIDE(_etext = .); PROVIDE(etext = .);

  .rodata : { *(.rodata .rodata.* .gnu.linkonce.r.*) }
  .ARM.extab : { *(.ARM.extab*) }
  .ARM.exidx : { *(.ARM.exidx*) }
  .eh_frame_hdr : { *(.eh_frame_hdr) }
  .eh_frame : { KEEP(*(.eh_frame)) }
  .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }

  . = DATA_SEGMENT_ALIGN(CONSTANT(MAXPAGESIZE), CONSTANT(COMMONPAGESIZE));
  .tdata : { PROVIDE_HIDDEN(__tdata_start = .); *(.tdata .tdata.*) }
  .tbss : { *(.tbss .tbss.* .tcommon) }
  .preinit_array : { KEEP(*(.preinit_array)) }
  .init_array : { KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array)) }
  .fini_array : { KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array)) }
  .ctors : { KEEP(*(EXCLUDE_FILE(*crtend*.o) .ctors)) KEEP(*(SORT(.ctors.*))) KEEP(*(.ctors)) }
  .dtors : { KEEP(*(EXCLUDE_FILE(*crtend*.o) .dtors)) KEEP(*(SORT(.dtors.*))) KEEP(*(.dtors)) }
  .data.rel.ro : { *(.data.rel.ro .data.rel.ro.*) }
  .dynamic : { *(.dynamic) }
  .got : { *(.got) }
  . = DATA_SEGMENT_RELRO_END(0, .);

  .got.plt : { *(.got.plt .igot.plt) }
  .data : { PROVIDE(__data_start = .); *(.data .data.* .gnu.linkonce.d.*) }
  . = .;
  PROVIDE(_edata = .); PROVIDE(edata = .);
  PROVIDE(__bss_start = .); PROVIDE(__bss_start__ = .);
  .bss : { *(.dynbss) *(.bss .bss.* .gnu.linkonce.b.*) *(COMMON) }
  . = ALIGN(8);
  PROVIDE(__bss_end__ = .); PROVIDE(_bss_end__ = .);
  PROVIDE(_end = .); PROVIDE(end = .); PROVIDE(__end__ = .);
}
