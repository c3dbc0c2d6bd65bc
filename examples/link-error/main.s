// Each file assembles by itself. Only the link shows that the load cannot reach `total`.

    .global _start
_start:
    adrp x1, total
    ldr x0, [x1, :lo12:total]
    mov x8, #93             // exit
    svc #0
