// COFF objects.

//- symbols and implicit addends
.def f; .scl 2; .type 32; .endef
.globl f
f: adrp x0, value + 4100
add x0, x0, :lo12:value + 4100
ldr x1, [x0, :lo12:value + 8]
ldr w1, [x0, :lo12:.Lown]
bl f
bl g
b plain
.globl plain
plain: add x0, x0, :secrel_hi12:tls
add x0, x0, :secrel_lo12:tls
.section .rdata,"dr"
.word 0
.Lown: .word value - ., value@IMGREL
.rva f
.secrel32 value + 4
.quad value + 16
.secidx value
.section .tls$,"dw"
tls: .word 1
.comm shared, 16, 3

//- copies
.section .text,"xr",discard,inline
.globl inline
inline: .seh_proc inline
sub sp, sp, #32
.seh_stackalloc 32
.seh_endprologue
ret
.seh_endproc
.section .rdata,"dr",associative,inline
.word 1

//- packed frames
.macro function name
\name: .seh_proc \name
.endm
function chained
pacibsp
.seh_pac_sign_lr
stp x19, x20, [sp, #-48]!
.seh_save_regp_x x19, 48
stp x21, x22, [sp, #16]
.seh_save_regp x21, 16
stp d8, d9, [sp, #32]
.seh_save_fregp d8, 32
stp x29, x30, [sp, #-32]!
.seh_save_fplr_x 32
mov x29, sp
.seh_set_fp
.seh_endprologue
.seh_startepilogue
ldp x29, x30, [sp], #32
.seh_save_fplr_x 32
ldp d8, d9, [sp, #32]
.seh_save_fregp d8, 32
ldp x21, x22, [sp, #16]
.seh_save_regp x21, 16
ldp x19, x20, [sp], #48
.seh_save_regp_x x19, 48
autibsp
.seh_pac_sign_lr
.seh_endepilogue
ret
.seh_endproc
function one_and_link
sub sp, sp, #16
.seh_stackalloc 16
stp x19, x30, [sp]
.seh_save_lrpair x19, 0
.seh_endprologue
.seh_startepilogue
ldp x19, x30, [sp]
.seh_save_lrpair x19, 0
add sp, sp, #16
.seh_stackalloc 16
.seh_endepilogue
ret
.seh_endproc
function leaf
.seh_endprologue
.seh_startepilogue
.seh_endepilogue
ret
.seh_endproc
function bare
ret
.seh_endproc

//- every code
f: .seh_proc f
.rept 24
nop
.endr
.seh_stackalloc 1024
.seh_stackalloc 0x100000
.seh_save_r19r20_x 32
.seh_save_next
.seh_save_reg x23, 8
.seh_save_reg_x lr, 16
.seh_save_regp_x x25, 512
.seh_save_fplr 504
.seh_save_freg d15, 8
.seh_save_freg_x d8, 256
.seh_save_fregp_x d10, 16
.seh_save_any_reg x0, 8
.seh_save_any_reg_p q6, 32
.seh_save_any_reg_x d31, 16
.seh_save_any_reg_px x2, 64
.seh_add_fp 16
.seh_nop
.seh_allocz 3
.seh_save_zreg z9, 70
.seh_save_preg p5, 200
.seh_trap_frame
.seh_pushframe
.seh_context
.seh_clear_unwound_to_call
.seh_endprologue
.rept 2
.seh_startepilogue
nop
.seh_stackalloc 16
.seh_endepilogue
ret
.endr
.seh_endproc

//- handlers
f: .seh_proc f
.seh_handler personality, @unwind, @except
str x30, [sp, #-16]!
.seh_save_reg_x x30, 16
.seh_endprologue
brk #1
.seh_endfunclet
.seh_handlerdata
.word 0x1234
.text
.seh_endproc
g: .seh_proc g
.seh_handler personality, @unwind
.seh_endprologue
ret
.seh_endproc

//- a frame that is not packed, for the sake of older systems
f:
.seh_proc f
sub sp, sp, #32
.seh_stackalloc 32
stp x19, lr, [sp]
.seh_save_lrpair x19, 0
stp d8, d9, [sp, #16]
.seh_save_fregp d8, 16
.seh_endprologue
nop
.seh_startepilogue
ldp d8, d9, [sp, #16]
.seh_save_fregp d8, 16
ldp x19, lr, [sp]
.seh_save_lrpair x19, 0
add sp, sp, #32
.seh_stackalloc 32
.seh_endepilogue
ret
.seh_endproc

//- options for the linker
nop
.section .drectve
.ascii " /EXPORT:f"
//- a function of more than 1 MiB
.seh_proc long
long: stp x29, x30, [sp, #-32]!
.seh_save_fplr_x 32
.seh_endprologue
.seh_handler handler, @except
.space 0xffff4
.seh_startepilogue
ldp x29, x30, [sp], #32
.seh_save_fplr_x 32
.seh_endepilogue
ret
.seh_endproc
//- a weak alias of another file's symbol
.weak alias
.set alias, elsewhere
bl alias
