// What GNU as and LLVM assemble alike.

//- numbers
.data
.byte 1, -1, 255, 0x7f, 0b101, 017, 'a', '\n', '\\'
.hword 0xffff, -32768
.word 1U, 2UL, 0X10
.quad 0xffffffffffffffff, -9223372036854775808
.octa 0x0123456789abcdef0011223344556677
.2byte 1 ; .4byte 2 ; .8byte 3 ; .xword 4 ; .short 5 ; .int 6 ; .long 7
.uleb128 0, 127, 128, 624485
.sleb128 -1, 63, 64, -65

//- precedence
.data
.quad 1 + 2 * 3, 1 << 2 + 3, 1 | 2 + 1, 6 & 3 + 1, 7 - 2 - 1, -7 / 2, -7 % 3, ~5, !0, !3, 2 ^ 3 * 2
.quad 1 == 1, 1 != 1, 1 < 2, 2 <= 1, -1 > 0, 1 <> 2, 1 && 2, 0 || 0, -16 >> 2, (1 + 2) * 3, 5 ! 2

//- floats
.data
.float 1.5, -0.1, 1e10, 3, .5, 1.e-3, inf, -inf
.double 3.141592653589793, 2.2250738585072014e-308, 5e-324, 1E+300, -0.0

//- strings
.data
.ascii "a\tb\n\0\101\x41\"\\", "two"
.asciz "x;y//z/*w*/", ""
.string "caf\303\251 é"

//- filling
.data
.space 3
.skip 2, 0xaa
.zero 1
.fill 2, 2, 0x1234
.fill 3
.fill 1, 8, 0x11223344
.balign 8, 0xee
.byte 1
.p2align 4, 0, 3
.p2align 2, 0x55
.hword 2
.balignw 8, 0x1234
.org 64, 7
.byte 3
. = . + 3
.byte 4

//- code is padded with nops
nop
.p2align 4
ret
.balign 8
.align 5,,8
ret

//- forward references
.data
a: .word b - a, n * 2, (c - b) / 4
.space n
.uleb128 c - a
b: .fill n, 4, 1
.space 200
c: .byte . - b
.set n, 5
.text
mov x0, #n
mov x1, #(c - b)
add x2, x2, #n + 1
ldr x3, [x4, #n * 8]

//- variables keep the value that they had
.data
i = 1
.word i
i = i + 1
.word i
.set i, i * 10
.word i
.equ j, i
.equiv k, 7
.word j, k

//- numeric labels
1: b 1f
1: b 1b
2: cbz x0, 10f
   b 2b
10: adr x0, 1b
0: tbz w0, #3, 0b

//- branches to local and global symbols
.global g
.weak w
.global h
.hidden h
l: nop
g: nop
w: nop
h: bl l
bl g
bl w
b h
b.eq ext
cbz x0, ext + 8
tbnz x0, #40, g
adr x0, l
ldr x1, l
adrp x2, l
b .
b . + 8

//- modifiers
adrp x0, s + 4096
add x0, x0, :lo12:s + 8
add x0, x0, #:lo12:s
ldrb w1, [x0, :lo12:s]
ldr q1, [x0, #:lo12:s + 16]
adrp x0, :got:s
ldr x0, [x0, :got_lo12:s]
movz x0, #:abs_g3:s
movk x0, #:abs_g0_nc:s
movz x0, #:abs_g1:0x12345678
movk x0, #:abs_g0_nc:0x12345678

//- thread-local storage
adrp x0, :tlsdesc:v
ldr x1, [x0, :tlsdesc_lo12:v]
add x0, x0, :tlsdesc_lo12:v
.tlsdesccall v
blr x1
add x0, x0, :tprel_hi12:t
add x0, x0, :tprel_lo12_nc:t
adrp x0, :gottprel:v
.section .tbss,"awT",@nobits
.global t
t: .zero 8

//- data relocations
.data
here: .quad ext, ext + 8, here, .text
.word ext - ., ext - here, code - .
.hword ext
.text
nop
code: ret

//- symbols
.global f, alias, constant, o
.type f, %function
f: ret
.size f, . - f
.set alias, f
constant = 0x1234
.protected f
.data
.type o, @object
o: .word 1
.size o, 4
.comm shared, 16, 8
.local own
.comm own, 3, 4
.weak maybe
.quad maybe, own

//- sections
.section .a,"aw"
.byte 1
.pushsection .b,"ax",%progbits
.word 2
.popsection
.byte 3
.section .rodata.str1.1,"aMS",@progbits,1
s: .asciz "s"
.previous
.byte 4
.quad s, s + 1
.section .init_array,"aw",%init_array
.quad 0
.section .text.f,"axG",@progbits,f,comdat
.weak f
f: ret
.section .bss.x,"aw",@nobits
.skip 100
.section .note.x,"a",@note
.word 1

//- subsections
.data 2
c: .byte 3
.data 1
.byte 2
.subsection 0
a: .byte 1, c - a

//- macro parameters
.macro m a, b=7, c:req, rest:vararg
.byte \a, \b, \c
.ifnb \rest
.byte \rest
.endif
.endm
.data
m 1, 2, 3
m 1,,3, 4, 5
m c=9, a=8
m 1 2 3
m 1 + 1, (2 + 2), 3

//- macro joins and counters
.macro load r, n
l\n\()_\@: ldr \r\()\n, [sp, #\n * 8]
b l\n\()_\@
.endm
load x, 1
load w, 1
.macro vec op, t
\op v0.\t, v1.\t, v2.\t
.endm
vec add, 4s
vec sub 16b

//- recursion and exitm
.macro down n
.if \n == 0
.exitm
.endif
.byte \n
down (\n-1)
.endm
.data
down 4
.purgem down
.macro down
.byte 0xff
.endm
down

//- macros that define macros
.macro outer name, v
.macro \name x
.byte \v, \x
.endm
.endm
.data
outer one, 1
outer two, 2
one 5
two 6

//- quoted arguments
.macro say s
.ascii "\s"
.endm
.macro run i
\i
.endm
run "add x0, x1, x2"
.data
say "a, b"
say word

//- repeats
.data
.rept 2
.irp v, 1, 2
.irpc c, 34
.byte \v * 16 + \c
.endr
.endr
.endr
.rept 0
.byte 9
.endr
n = 0
.rept 3
.byte n
n = n + 1
.endr

//- conditionals
.data
x = 2
.if x == 1
.byte 1
.elseif x == 2
.byte 2
.if 0
.bogus
.if 1
.else
.endif
.else
.byte 3
.endif
.else
.byte 4
.endif
.ifdef x ; .byte 5 ; .endif
.ifndef y ; .byte 6 ; .endif
.ifc a,a ; .byte 7 ; .endif
.ifnc a , b ; .byte 8 ; .endif
.ifeqs "a", "a" ; .byte 9 ; .endif
.ifb ; .byte 10 ; .endif
.ifeq 0 ; .byte 11 ; .endif
.ifgt -1 ; .byte 12 ; .endif
.ifle -1 ; .byte 13 ; .endif

//- alternate macros
.altmacro
.macro put v
.byte \v
.endm
.macro text t
.ascii "\t"
.endm
.data
put %(2 + 3)
text <a,b>
n = 3
.macro table i
e\i: .byte \i
.endm
table %n

//- register aliases
count .req x3
acc .req v5
other .req count
add count, other, #1
add acc.4s, acc.4s, v0.4s
mov count, #later
.unreq count
count .req w4
mov count, #0
later = 16

//- literal pools
ldr x0, =0x1122334455667788
ldr x1, =ext
ldr x2, =ext
b 1f
nop
nop
.ltorg
1: ldr w3, =0x12345678

//- upper case
.data
.WORD 1
.text
Start: MOV X0, #0X10
ADD W1, W2, W3, LSL #2
B.NE Start
LDR X0, [SP, :LO12:Start]

//- comments
# a line
nop /* within */ ; nop // after
add x0, /* over
lines */ x1, x2
/* before */ l: /* between */ ret

//- raw instructions
.inst 0xd503201f, 0xd65f03c0
low = 0x03201f
.inst (0xd5 << 24) | low

//- extensions
.arch armv8-a+crc
crc32b w0, w1, w2
.arch_extension lse
ldadd w0, w1, [x2]
.cpu cortex-a55
sdot v0.4s, v1.16b, v2.16b

//- symbols that are named like registers or keywords
b lsl
eq: b.eq eq
.set ne, 4
add x0, x0, ne

//- weak references and versions
.weakref alias, real
bl alias
.global old
old: ret
.symver old, api@V1

//- explicit relocations
.data
.reloc ., R_AARCH64_ABS64, ext + 4
.quad 0
.reloc 0, R_AARCH64_NONE, other

//- quoted names
.global "a b"
"a b": b "c-d"

//- end
nop
.end
this is not read

//- a bit field that starts at bit 0
bfi w0, w1, #0, #2
sbfiz w9, w10, #0, #1
ubfiz w4, w14, #0, #32
bfi x0, x1, #0, #64

//- a `w` register with a 64-bit extension
adds x1, x2, w3, uxtx
subs x3, sp, w3, lsl #2
//- a string of several lines
.ascii "one

two", "three"
.byte 4
//- a section is a symbol
.section .mine, "a"
.ifdef .mine
.byte 1
.endif
.ifdef .other
.byte 2
.endif
//- a far subsection
.subsection 10000
.byte 2
.subsection 3
.byte 1
//- a pointer that is stepped many times
.data
table:
.set p, table
.rept 512
.quad p
.set p, p + 4096
.endr
//- a question mark after a parameter
.macro ask what
.ascii "\what?"
.endm
.data
ask why
//- quotes count in a comparison of texts
.data
.ifc 'a',a
.byte 1
.endif
.ifc 'a','a'
.byte 2
.endif
//- a space before the sign of a keyword
.macro two a, b
.byte \a, \b
.endm
.data
two 1, b =2
//- many records that are padded to a size
.data
.rept 300
1: .byte 1
.balign 4
.byte 2
2: .space 16 - (2b - 1b)
.endr
//- a labelled else that is left out
.data
.byte 0
.if 0
.byte 1
x: .else
.byte 2
.endif
