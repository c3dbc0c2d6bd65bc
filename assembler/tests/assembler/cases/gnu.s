// What only GNU as assembles.

//- characters with no closing quote
.data
.byte 'a, 'b
.text
mov w0, #'x

//- formulas
.data
n = 1
.eqv twice, n * 2
.byte twice
n = 4
.byte twice

//- structures
.struct 0
first: .struct first + 4
second: .space 8
size:
.data
.byte first, second, size

//- local names in alternate macros
.altmacro
.macro spin r
LOCAL again
again: cbnz r, again
.endm
spin x0
spin x1
.macro name a, b
a&b: .word 0
.endm
name foo, bar
b foobar

//- macros ignore case
.macro Twice r
add \r, \r, \r
.endm
twice x0
TWICE x1

//- wide strings and small floats
.data
.string16 "ab"
.string32 "c"
.float16 1.5, -2
.bfloat16 1.0
.float 0f1.5
.dc.w 1
.dcb.l 2, 7
.ds.b 3

//- symbols that are named like registers
bl s1
adrp x0, d0

//- constants that come later
ldr x0, [x1, #later]
later = 16

//- storage is aligned by its size
.lcomm a, 1
.lcomm b, 8
.data
.quad a, b

//- literals in vector registers
ldr d0, =0x400921fb54442d18
ldr d1, =0x3ff0000000000000

//- spaces as separators
.macro m a b=2
.byte \a, \b
.endm
.data
m 1
.irp v 3 4
.byte \v
.endr
.ifnotdef q
.byte 5
.endif

//- a bare align does nothing
.data
.byte 1
.align
.byte 2

//- multiples of distances
a: nop
b: nop
.data
.word (b - a) * 3, (b - a) << 2, b > a
.if b - a == 4
.byte 1
.endif

//- shifts written without a space or a sign
add x0, x1, x2, lsl 3
add x0, x1, x2, lsl#3
movk x0, 0xffff, lsl 16
ldr x0, [x1, 8]!
mov x0, -1
mov w0, ~0xff
and w0, w1, ~7
ld1 {v0.16b-v3.16b}, [x0]
mov x0, ip0
bne .

//- literals of 128 bits
ldr q0, =0x000102030405060708090a0b0c0d0e0f
ldr q1, =0x8000000000000000

//- a fill that comes later
.data
.space 3, fill
fill = 5

//- registers compared as names
.macro copy to, from
.if \to != \from
mov \to, \from
.endif
.endm
copy x0, x1
copy x0, x0
.global x0, x1

//- parameters between ampersands
.macro widen to, from
ushll &to&.8h, &from&.8b, #7
.endm
widen v1, v2
.altmacro
widen v3, v4

//- symbols that are spelled like registers
s2 = 11
d1: .word 0
sub x0, x1, s2
ldr w0, d1
fmov s0, s2

//- the bits of a double
fmov d0, 0xc028000000000000
//- a value that is left out is zero
.long 1,
.byte , 2,, 3
.float 1.0,
.uleb128 1,
//- a space as a character at the end of a line
.byte 1, ' 
.byte 'a', ' ' 
//- a backslash at the end of a line in a string
.ascii "a\
b"
//- LEB128 numbers of more than 64 bits
.sleb128 0x10000000000000000, -0x10000000000000001
.uleb128 18446744073709551616
//- a name for a tile
tile .req za1
zero {tile.d}
//- the arrangement that ends a range does not count
ld4 {v8.s-v11.16b}[3], [x0], 16
//- a later label that is spelled like a register
adr x0, s1
ldr x1, d2
b b3
b3: nop
  s1: nop
d2: nop
//- a shift as one argument
.macro sum shift, to
add \to, x0, x1, \shift
.endm
sum lsl #2, x3
//- the version
.if .gasversion. > 23000
nop
.endif
//- extensions that GNU as takes for granted
.arch armv8-a+sve
fcmla v0.4s, v1.4s, v2.4s, #0
.arch armv8.4-a
fcmla v0.4h, v1.4h, v2.h[1], #0
.arch armv8-a+nofp
stp d8, d9, [sp]
//- masks with ones above their field
.data
.byte ~0x80, ~0xff
.hword ~0x8000
.word ~(1 << 31), ~later
later = 0xf0000000
//- names for masks
.data
.equ low, ~(1 << 31)
.eqv formula, ~0x8000
even = low & -2
.word low, even, ahead, further, ~0x80000000 | bit
.hword formula, formula - 1
ahead = ~0xc0000000
further = last | 1
last = ~0x80000001
bit = 1
flipped = 0x80 ^ -1
.byte flipped, 0xffffffffffffff7f
.space 2, ~0x80
.fill 4, 1, flipped
//- a formula that is used early or exported
.data
.word early
.globl exported
base = 4
.eqv early, base + 1
.eqv exported, base * 2
//- names that equal no number
.data
.globl missing
here:
.if missing == 3
.byte 1
.endif
.if 0 != here
.byte 2
.endif
//- a version of a hidden symbol
.globl one, two
one: nop
two: nop
.symver one, f@V1, local
.symver two, g@V1, hidden
//- spaces within the braces of an argument
.macro load list, base
ld1 \list, [\base]
.endm
load { v0.16b }, x0
//- a late LOCAL
.altmacro
.macro twice
.byte own
LOCAL own
own: .byte 1f - own
1:
.endm
.data
own = 7
twice
twice
.noaltmacro
