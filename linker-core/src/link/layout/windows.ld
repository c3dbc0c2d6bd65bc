/* The layout of a Windows program. Each section starts a page, and the headers have the first. */
SECTIONS
{
  . = SEGMENT_START("text-segment", 0) + 0x1000;
  .text : { *(SORT(.text) SORT(.text$*)) }
  .rdata :
  {
    *(SORT(.rdata) SORT(.rdata$*))
    /* All of `.CRT` in the order of its names, with the bounds of the tables that start-up code calls. */
    *(SORT(.CRT$[A-W]*) SORT(.CRT$X[A-B]*))
    PROVIDE(__crt_xc_start__ = .); KEEP(*(SORT(.CRT$XC*))) PROVIDE(__crt_xc_end__ = .);
    *(SORT(.CRT$X[D-H]*))
    PROVIDE(__crt_xi_start__ = .); KEEP(*(SORT(.CRT$XI*))) PROVIDE(__crt_xi_end__ = .);
    *(SORT(.CRT$X[J-O]*))
    PROVIDE(__crt_xp_start__ = .); KEEP(*(SORT(.CRT$XP*))) PROVIDE(__crt_xp_end__ = .);
    *(SORT(.CRT$X[Q-S]*))
    PROVIDE(__crt_xt_start__ = .); KEEP(*(SORT(.CRT$XT*))) PROVIDE(__crt_xt_end__ = .);
    *(SORT(.CRT$*))
    *(.idata) *(.xdata .xdata$*)
  }
  .data : { *(SORT(.data) SORT(.data$*)) }
  .bss : { *(.bss .bss$*) *(COMMON) }
  .pdata : { *(.pdata .pdata$*) }
}
