// Arm and Thumb code that only GNU as assembles. Each case starts in the unified syntax.

//- divided Thumb
.syntax divided
.cpu cortex-m0
.thumb
mov r0, #1
mov r0, r1
mov r8, r1
add r0, r1
add r0, r0, #1
add r0, r1, #1
add r0, r8
sub r0, #200
and r0, r1
lsl r0, r1, #2
neg r0, r1
mul r0, r1
ldsb r0, [r1, r2]
.syntax unified
ldmia sp!, {r4}

//- divided Arm
.syntax divided
addeqs r0, r0, #1
ldrneb r0, [r1]
ldreqsh r0, [r1, r2]
stmnefd sp!, {r4, lr}
umulleqs r0, r1, r2, r3

//- old floating-point names
fldmiad r0!, {d0-d3}
fmacs s0, s1, s2
fmdrr d0, r0, r1
ftosizd s0, d0
fshtos s0, #8
fmstat

//- a coprocessor by its number
mrc 15, 0, r0, cr1, cr0, 0

//- registers after a percent sign
base .req r4
push {%r4-%r6, %lr}
ldr %r0, [base, %r1, lsl #2]
ldr %r2, =0x12345678

//- `al` in the divided syntax
.syntax divided
ldmalia r0!, {r1, r2}
ldralh r0, [r1], #2

//- types on operands
vmov q2.i8, #255
vadd d0.i32, d1.i32, d2.i32
vmull q0.s32, d2.s16, d3.s16
vmovn d0.i8, q1.i16
vshl q0.u8, q1.u8, q2.s8
vshl q0.u8, q1.u8, #3
vcvt q0.f32, q1.s32
vmov r0, d1.s16[2]

//- names for vectors and lanes
sum .qn q8.f32
part .dn d4.f32
scale .dn d0.f32[1]
plain .dn 6
vld1 {part}, [r0]!
vmla sum, sum, scale
vadd part, part, part
vmul.f32 plain, plain, d4[0]
vmov sum, q1
.unreq sum
sum .qn q9.s16
vneg sum, sum

//- a distance in groups
add r0, pc, #:pc_g0_nc:(far - 8)
add r0, r0, #:pc_g1_nc:(far - 4)
ldr r1, [r0, #:pc_g2:(far)]
ldrh r1, [r0, #:pc_g1:(far - 4)]

//- spaces in the name of a core
.cpu cortex -a9
nop

//- any size on a load of a `d` register
vldr.32 d3, [r4]
//- names for a coprocessor and its registers
system .req p15
control .req c1
mrc system, 0, r0, control, c0, 0
//- groups from the static base, and on a coprocessor's load
add r0, r0, #:sb_g0_nc:(x)
ldr r0, [r0, #:sb_g1:(x)]
ldc p1, c0, [r0, #:pc_g1:(x + 4)]
//- a call through a TLS descriptor
bl x(tlscall)
.thumb
bl x(tlscall)
//- literals that are masks
ldr r0, =~(1 << 31)
ldr r1, =~0x80001234
mask = ~0x80004321
ldr r2, =mask
ldr r3, =later
later = ~0x90004321
//- a symbol that is named like a register
.equ lr, 14
.equ r3, 3
blx lr
bx lr
blx r3
//- an empty skip, by its distance
.thumb
cbz r0, . + 2
nop
