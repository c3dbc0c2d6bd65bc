    .global _start
_start:
    mov  x0, #21
    bl   double
    mov  x8, #93
    svc  #0
