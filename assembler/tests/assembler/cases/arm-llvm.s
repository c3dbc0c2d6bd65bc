// Arm and Thumb code where we follow LLVM and not GNU as. Each case starts in the unified syntax.

//- calls that may change state are left to the linker
.type arm_function, %function
arm_function: bl arm_function
bleq arm_function
b arm_function
b arm_function(PLT)
blx thumb_function
b thumb_function
.thumb
.thumb_func
thumb_function: bl thumb_function
bl arm_function
blx arm_function
b arm_function
b thumb_function

//- padding
.byte 1
.balign 8
.thumb
nop
.balign 8
.arch armv6-m
nop
.balign 8

//- equal encodings
.thumb
mov r0, #512
add r0, r1, #-1
adds r0, r0, #1
it eq
addeq r0, r1
ldr r0, 1f + 4
ldmia r8!, {r1}
.balign 4
1: .word 1, 2

//- the distance to a Thumb function
.thumb
.thumb_func
f: nop
nop
.word f - ., g - f
.thumb_func
g: nop

//- global labels keep their relocations
.global g
ldr r0, g
adr r0, g
.thumb
ldr r0, g
adr r0, g
g: b g

//- VPT blocks and loops
.arch armv8.1-m.main
.arch_extension mve.fp
.thumb
wlstp.32 lr, r0, 2f
1: vptete.s32 ge, q0, r1
vaddt.i32 q0, q1, q2
vldrwe.u32 q1, [r0], #16
vmovltt.s8 q0, q1
vcmpe.f32 eq, q0, q1
vpsttee
vmovt.i32 q0, #1
vorrt q0, q1, q2
vmule.f16 q0, q1, r2
vcvtte.f16.f32 q0, q1
letp lr, 1b
2: le 1b

//- an authentication code among the saved registers
.arch armv8.1-m.main
.thumb
.fnstart
.save {r4, r7, ra_auth_code, lr}
.vsave {d8, d9, d10}
nop
.fnend

//- unwinding in the index
.fnstart
.save {r4-r7, lr}
.pad #16
nop
.fnend
.fnstart
.cantunwind
nop
.fnend
.fnstart
nop
.fnend

//- unwinding in the table
.section .text.f, "ax"
.fnstart
.save {r0, r4, r6, r11, lr}
.setfp r11, sp, #12
.vsave {d8-d11}
.pad #4096
nop
.fnend
.fnstart
.personality routine
.save {r4, lr}
.pad #0x180
nop
.handlerdata
.word 1, 2
.fnend
.fnstart
.personalityindex 1
.movsp r4
.pad #8
.unwind_raw 4, 0xb1, 0x01
nop
.fnend

//- a half-precision literal
.arch armv8.2-a
.fpu fp-armv8
.arch_extension fp16
vldr.16 s0, 1f
nop
1: .hword 0x3c00, 0

//- a comment after a version
.global old
old: nop
.symver old, f@V1 @ a comment

//- a list of only `pc`
.thumb
ldmfd sp!, {pc}

//- negation with one register
.thumb
rsbs r2, #0
//- a modifier on a literal
ldr r0, =x(GOT_PREL)
