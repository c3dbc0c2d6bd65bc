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
