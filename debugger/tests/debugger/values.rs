//! Expressions, and how registers, the stack and data are shown and set.

use addend_debugger::{Event, Group, Motion};
use expect_test::expect;

use crate::fixture::*;

const PROGRAM: &str = r#"
.equ LIMIT, 12
count .req x19
.global _start
_start:
    mov count, #5
    mov w1, #-2
    adr x2, greeting
    adr x3, primes
    ld1 {v0.4s}, [x3]
    fmov v1.4s, #1.5
    fmov d2, #-0.25
    stp x19, x1, [sp, #-16]!
    cmp count, #5
    ldr w0, [x3, #4]
    mov x8, #93
    svc #0
.data
greeting: .asciz "hi\tthere"
.balign 8
primes: .word 2, 3, 5
        .word 7
big: .quad -1
ratio: .double 0.5
letter: .byte 'A'
.bss
room: .space 3
"#;

fn stopped() -> Debuggee {
    let mut it = debug(A64, PROGRAM);
    it.run_to("cmp count");
    it.go(OVER);
    it
}

fn listed(it: &Debuggee, group: &Group, count: u64) -> String {
    let variables = it.session.variables(0, group, 0..count).unwrap();
    it.without_addresses(
        &variables.iter().map(|it| format!("{} = {}\n", it.name, it.value)).collect::<String>(),
    )
}

#[test]
fn expressions() {
    let it = stopped();
    let expressions = "count @ x1 @ w1 @ w1 == -2 @ w1 < 0 @ count * LIMIT + 1 @ x2 @ primes @ [primes] @ [x3, #8] @ \
        u8[x3, count, lsl #2] @ i32[x3 + 4; 2] @ string[x2] @ *ratio @ u8(300) @ v0.4s @ v0.s[3] @ v1.f32 @ d2 @ nzcv @ \
        nzcv.z && !nzcv.n @ [sp] @ 'A' @ 1.5 * 2 @ [0] @ 1 / 0 @ x31 @ v0.s[4] @ v0.4s + 1 @ (1 @ 09 @ %n";
    let shown = expressions.split(" @ ").map(|text| format!("{text} => {}\n", it.value(text)));
    expect![[r#"
        count => 5
        x1 => 0xfffffffe (4294967294)
        w1 => -2 (0xfffffffe)
        w1 == -2 => 1
        w1 < 0 => 1
        count * LIMIT + 1 => 61 (0x3d)
        x2 => ADDRESS <greeting> → "hi\tthere"
        primes => ADDRESS <primes> → {2, 3, 5, 7}
        [primes] => 2
        [x3, #8] => 0x700000005 (30064771077)
        u8[x3, count, lsl #2] => 255 (0xff)
        i32[x3 + 4; 2] => {3, 5}
        string[x2] => "hi\tthere"
        *ratio => 0.5 (0x3fe0000000000000)
        u8(300) => 44 (0x2c ',')
        v0.4s => {2, 3, 5, 7}
        v0.s[3] => 7
        v1.f32 => {1.5, 1.5, 1.5, 1.5}
        d2 => -0.25 (0xbfd0000000000000)
        nzcv => 0x60000000 [Z C]
        nzcv.z && !nzcv.n => 1
        [sp] => 5
        'A' => 65 (0x41)
        1.5 * 2 => 3.0 (0x4008000000000000)
        [0] => error: there is no memory at 0x0
        1 / 0 => error: division by zero
        x31 => error: `x31` is not a register, a label or a constant
        v0.s[4] => error: `v0.s` has lanes 0 to 3
        v0.4s + 1 => error: one number is needed here: pick a lane or an element, as in `v0.s[1]`
        (1 => error: expected `)` at the end
        09 => error: `09` is not a number
        %n => error: `%n` is an IR value, and this code is not IR
    "#]]
    .assert_eq(&it.without_addresses(&shown.collect::<String>()));
}

#[test]
fn data_is_shown_as_its_directives_wrote_it() {
    expect![[r#"
        greeting = "hi\tthere"
        primes = {2, 3, 5, 7}
        big = -1 (0xffffffffffffffff)
        ratio = 0.5 (0x3fe0000000000000)
        letter = 65 (0x41 'A')
        room = {0, 0, 0}
    "#]]
    .assert_eq(&listed(&stopped(), &Group::DATA, 100));
}

#[test]
fn registers_have_their_req_names_and_changes() {
    let it = stopped();
    assert!(listed(&it, &Group::REGISTERS, 100).contains("\nx19 (count) = 5\n"));
    assert_eq!(listed(&it, &Group::CHANGED, 100), "nzcv = 0x60000000 [Z C], was 0x00000000\n");
    assert_eq!(listed(&it, &Group::STACK, 2), "sp+0 = 5\nsp+8 = 0xfffffffe (4294967294)\n");
}

#[test]
fn a_vector_register_has_every_arrangement() {
    let it = stopped();
    let arrangements = it.session.evaluate(0, "v0").unwrap().parts.unwrap();
    expect![[r#"
        u8x16 = {2, 0, 0, 0, 3, 0, 0, 0, 5, 0, 0, 0, 7, 0, 0, 0}
        i8x16 = {2, 0, 0, 0, 3, 0, 0, 0, 5, 0, 0, 0, 7, 0, 0, 0}
        u16x8 = {2, 0, 3, 0, 5, 0, 7, 0}
        i16x8 = {2, 0, 3, 0, 5, 0, 7, 0}
        f16x8 = {1.1920929e-7, 0.0, 1.7881393e-7, 0.0, 2.9802322e-7, 0.0, 4.172325e-7, 0.0}
        u32x4 = {2, 3, 5, 7}
        i32x4 = {2, 3, 5, 7}
        f32x4 = {3e-45, 4e-45, 7e-45, 1e-44}
        u64x2 = {0x300000002, 0x700000005}
        i64x2 = {0x300000002, 0x700000005}
        f64x2 = {6.365987374e-314, 1.4853970539e-313}
    "#]]
    .assert_eq(&listed(&it, &arrangements, 100));
}

#[test]
fn values_can_be_set() {
    let mut it = stopped();
    let changes = [
        ("count", "count + 1", "x19", "6"),
        ("v0.s[1]", "9", "v0.4s", "{2, 9, 5, 7}"),
        ("v1.f32[0]", "0.1", "v1.f32", "{0.1, 1.5, 1.5, 1.5}"),
        ("nzcv.z", "0", "nzcv", "0x20000000 [C]"),
        ("w1", "77 (0x4d)", "x1", "77 (0x4d)"),
        ("x1", "1 << 3", "x1", "8"),
        ("[primes + 4]", "42", "i32[primes; 2]", "{2, 42}"),
    ];
    for (target, value, expression, wanted) in changes {
        it.session.assign(0, target, value).unwrap();
        assert_eq!(it.value(expression), wanted);
    }
    assert_eq!(it.session.assign(0, "[letter]", "256").unwrap_err().0, "256 does not fit in 8 bits");
    assert!(it.session.assign(0, "primes", "1").is_err());
    assert_eq!(it.go(Motion::Continue), Event::Exited(42));
}

#[test]
fn names_are_completed() {
    let it = stopped();
    assert_eq!(it.session.complete(0, "1 + co").unwrap(), ("co", vec!["count".to_owned()]));
    assert_eq!(it.session.complete(0, "[pr").unwrap().1, ["primes"]);
}

#[test]
fn any_text_gives_a_value_or_an_error() {
    let it = stopped();
    let pieces: Vec<_> = "x0 v0 .4s .u128 .q [ ] ( ) , ; - ~ * / % << >> == 0 1 -1 127 128 0xffffffffffffffffffffffffffffffff \
        0x80000000000000000000000000000000 4294967295 1e308 primes u8 i128 f16 string lsl é ' \" \\ $ & = sp nzcv.z".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(9);
    let mut values = 0;
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..8)).map(|_| *random.choice(&pieces).unwrap()).collect();
        values += usize::from(it.session.evaluate(0, &text).is_ok());
    }
    assert!(values > 500, "only {values} were valid");
    assert_eq!(it.value(&"(".repeat(100_000)), "error: the expression has more than 200 operators");
}

#[test]
fn a_constant_is_a_number_and_no_label() {
    let text = ".global _start\n.equ DOWN, -4\n.equ INSIDE, 0x500004\n_start: adr x0, table + 4\n nop\n.data\ntable: .word 1, 2\n\
        //- at.ld\nSECTIONS { .text 0x4f0000 : { *(.text) } .data 0x500000 : { *(.data) } }\n";
    let mut it = debug(A64, text);
    it.go(OVER);
    assert_eq!([it.value("DOWN < 0"), it.value("x0")], ["1", "0x500004 <table+4>"]);
    assert_eq!(listed(&it, &Group::DATA, 9), "table = {1, 2}\n");
}
