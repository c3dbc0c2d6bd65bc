// What only LLVM assembles, or where we follow it and not GNU as.

//- small literals become moves
ldr x0, =5
ldr w1, =0x10000
ldr x2, =0xabcd00000000
ldr x3, =-1
ldr w4, =-1
ldr x5, =0
ldr x6, =later
ldr x7, =ext + 4
ldr w8, =ext
ldr x9, =ext
ldr x10, =ext + 0
later = 3

//- frames
f: .cfi_startproc
.cfi_personality 0x9b, ref
.cfi_lsda 0x1b, table
paciasp
.cfi_negate_ra_state
stp x29, x30, [sp, #-32]!
.cfi_def_cfa_offset 32
.cfi_offset x29, -32
.cfi_rel_offset lr, 8
.cfi_offset d8, -8
mov x29, sp
.cfi_def_cfa_register x29
.cfi_remember_state
.space 300
.cfi_adjust_cfa_offset 16
.cfi_restore x29
.cfi_restore d8
.cfi_register x19, x20
.cfi_undefined 30
.cfi_same_value 21
.cfi_escape 0x10, 1, 2
.cfi_restore_state
ret
.cfi_endproc
g: .cfi_startproc
.cfi_b_key_frame
.cfi_signal_frame
ret
.cfi_endproc
.cfi_startproc simple
.cfi_def_cfa sp, 0
nop
.cfi_endproc
.section .gcc_except_table,"a"
table: .byte 0

//- modifiers in data
.data
.word f@PLT - .
.word g@GOTPCREL

//- counters of one macro
.macro m
.byte \+
.endm
.data
m
m
.rept 2
.byte \+
.endr

//- unique and linked sections
.section .text.a,"ax",@progbits,unique,1
a: nop
.section .meta,"ao",@progbits,a
.quad a
.section .kept,"aR"
.byte 1

//- hexadecimal floats
.data
.double 0x1.8p1, 0x1p-1074
.float 0x1.fffffep127

//- Apple's vector syntax
add.4s v0, v1, v2
xtn.4h v0, v1
xtn2.16b v0, v1
uaddl.8h v0, v1, v2
saddw2.4s v0, v1, v2
umull.4s v0, v1, v2[3]
ushll.2d v0, v1, #0
uaddlp.4s v0, v1
tbl.8b v0, {v1, v2}, v3
addv.4s s0, v1
ld1.16b {v0, v1}, [x0], #32

//- aliases with offsets
.data
.global base, middle
.type base, @object
base: .quad 0, 0
.size base, 16
middle = base + 8
far = ext + 4
.quad far, middle

//- branches to numbers
b 8
bl target
adrp x0, 0x2000
target = 0x1000

//- floating-point immediates
fmov d0, #1.0
fmov s0, -0.125
fmov v0.2d, #2.5e0
fcmp d0, #0.0

//- signed moves of a thread offset
movz x0, #:tprel_g2:counter
movz x0, #:dtprel_g0:counter

//- an extension of the low part of an `x` register
sxtw x2, x2
uxtw x3, x5

//- a lane with no suffix
mov s2, v2[3]
fcmeq d20, d21, #0x0
//- a comment before the colon of a label
a /* c */ : b a
//- dot products with no arrangement
sdot v0, v1, v2[1]
bfdot v0, v1, v2[3]
fmlal v0, v1, v2[5]
fdot v0, v1, v2[1]
//- signed pointers
.quad a@AUTH(ia, 42), (a + 8)@AUTH(db, 65535, addr), a@FUNCINIT
adrp x0, :got_auth:a
ldr x0, [x0, :got_auth_lo12:a]
add x0, x0, :got_auth_lo12:a
adrp x0, :tlsdesc_auth:t
//- no rounds for an empty list
.macro save registers:vararg
.irp register, \registers
str \register, [sp, #-16]!
.endr
.endm
save
save x0, x1
