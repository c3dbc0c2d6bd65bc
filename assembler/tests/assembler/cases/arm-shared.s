// Arm and Thumb code that GNU as and LLVM assemble alike. Each case starts in the unified syntax.

//- branches widen only when they have to
.thumb
start: beq near
b near
.space 250
near: bne start
bne far
b far
b outside
beq outside
cbz r0, far2
nop
far2: .space 2048
far: b start

//- one widening leads to another
.thumb
beq one
beq two
.space 254
one: .space 4
two: nop
.space 2

//- literal loads and addresses in Thumb
.thumb
.balign 4
back: .word 1
ldr r0, back
ldr r0, ahead
ldr r8, ahead
ldrb r0, ahead
adr r1, ahead
adr r1, back
ldrd r2, r3, ahead
vldr d0, ahead
.balign 4, 0
ahead: .word 2, 3

//- literal loads and addresses in Arm
back: .word 1
ldr r0, back
ldrh r0, ahead
ldrd r2, r3, ahead
vldr s0, back
adr r0, back
adr r0, ahead
pld ahead
.space 200
ahead: .word 2, 3

//- literal pools
ldr r0, =0x12345678
ldr r1, =0x12345678
ldreq r2, =outside
ldr r3, =255
ldr r3, =~255
.ltorg
.thumb
ldr r0, =0x12345678
ldr r1, =outside + 4
ldr r2, =1
it eq
ldreq r3, =0xffffff00
.ltorg

//- IT blocks
.thumb
itete ge
addge r0, r1, r2
addslt r0, r1, r2
movge r0, #1
bxlt lr
ittt ne
ldrne r0, [r1]
vmovne.f32 s0, s1
bne outside
.arm
ite eq
moveq r0, #1
movne r0, #0

//- Thumb functions have the Thumb bit
.thumb
.global marked, typed_before, typed_after, plain, alias, weak_alias
.thumb_func
marked: nop
.type typed_before, %function
typed_before: nop
typed_after: nop
.type typed_after, %function
plain: nop
.thumb_set alias, plain
.weak weak_alias
.thumb_set weak_alias, marked
.thumb_func
local: nop
nop
.word marked, plain, local

//- relocations of data
.word a(GOT), a(GOTOFF), a(GOT_PREL), a(target1), a(target2), a - .
.word t(tlsgd), t(tlsldm), t(tlsldo), t(gottpoff), t(tpoff)
1: .word _GLOBAL_OFFSET_TABLE_ - (1b + 8)

//- halves of an address
movw r0, #:lower16:a
movt r0, #:upper16:a + 4
movw r0, #:lower16:0x12345678
movt r0, #:upper16:0x12345678
.thumb
movw r0, #:lower16:a - (1f + 4)
movt r0, #:upper16:a - (1f + 4)
1: movs r0, #:upper8_15:a
adds r0, #:lower0_7:a

//- raw instructions
.inst 0xe1a00000
.thumb
.inst 0xbf00, 0xf3af8000
.inst.n 0x4770
.inst.w 0xf3bf8f4f
.inst.n 0
.inst.n 1

//- constants that are defined later
add r0, r1, #LATER
.thumb
add r0, r1, #LATER
cmp r0, #LATER
.set LATER, 0x3400

//- register aliases
count .req r4
sum .req d3
add count, count, #1
vadd.f64 sum, sum, sum
push {count, lr}
.unreq count

//- an empty skip
.thumb
cbz r0, 1f
1: nop
nop
cbnz r0, 2f
.p2align 2
2: nop
nop

//- a version, whose sign starts no comment
.global old, new
old: nop
new: nop
.symver old, f@V1
.symver new, f@@V2

//- minus one as the second of two operands
.thumb
subs r4, #-1
sub sp, #-1
//- a q at the end of a mnemonic
.syntax unified
.fpu neon
vaddq.i8 q0, q1, q2
vceqq.i8 q0, q1, q2
vmoveq s0, s1
//- a space before a modifier
bl f (PLT)
.word g (GOT)
