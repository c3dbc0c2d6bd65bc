//! Accesses and jumps that go astray, and going on from one.

use addend_debugger::{Event, Filter, Motion};
use expect_test::expect;

use super::check;
use crate::fixture::*;

#[test]
fn write_to_read_only_memory() {
    let text = "
    adr x1, counter
    str wzr, [x1]
    ret
-.section .rodata
+.data
counter: .word 1
";
    check(
        A64,
        text,
        Filter::ReadOnly,
        expect![[r#"
        at `str wzr, [x1]`: write to ADDRESS <counter>, which is read-only
          it is in `.rodata`: data that changes belongs after `.data` or `.bss`
          the address comes from x1, which is ADDRESS; x1 was last written at main.s:2
    "#]],
    );
}

#[test]
fn running_into_data() {
    let text = "
    mov x0, #1
+   ret
text: .asciz \"not code\"
.balign 4
";
    check(
        A64,
        text,
        Filter::IntoData,
        expect![[r#"
        at `text: .asciz "not code"`: the program ran into data at ADDRESS <text>
          the last instruction was at main.s:2: a return, a branch or an exit may be missing after it
    "#]],
    );
}

#[test]
fn running_off_the_end() {
    let text = "
.global _start
_start:
    mov x0, #0
    mov x8, #93
+   svc #0
";
    check(
        A64,
        text,
        Filter::IntoData,
        expect![[r#"
            at `mov x8, #93`: the program ran past the end of its code, to ADDRESS
              the last instruction was at main.s:4: a return, a branch or an exit may be missing after it
        "#]],
    );
}

#[test]
fn even_thumb_address_from_arm_code() {
    let text = "
    ldr r1, =helper
    bx r1
.thumb
+.thumb_func
helper:
    movs r0, #0
    bx lr
";
    check(
        ARM,
        text,
        Filter::EvenThumb,
        expect![[r#"
        at `movs r0, #0`: jump to the even address ADDRESS <helper>: the address of Thumb code must have bit 0 set
          the jump was at main.s:3
          r1 was last written at main.s:2
          put `.thumb_func` before `helper`, and the linker sets the bit
    "#]],
    );
}

#[test]
fn value_used_as_an_address() {
    let text = "
-   ldr x1, answer
+   adr x1, answer
    ldr x0, [x1]
    ret
.balign 8
answer: .quad 42
";
    check(
        A64,
        text,
        Filter::Fault,
        expect![[r#"
        at `ldr x0, [x1]`: read from 0x2a, where there is no memory
          the address comes from x1, which is 0x2a; x1 was last written at main.s:2
    "#]],
    );
}

#[test]
fn a_fault_keeps_its_history_until_the_user_continues() {
    let mut it = debug(A64, ".global _start\n_start: mov x1, #0\n ldr x0, [x1]\n");
    for motion in [Motion::Start, OVER] {
        assert!(matches!(it.go(motion), Event::Explained(_)));
    }
    it.walk(&[(BACK, "_start: mov x1, #0")]);
    assert!(matches!(it.go(Motion::Continue), Event::Explained(_)));
    assert_eq!(it.go(Motion::Continue), Event::Exited(139));
}

#[test]
fn a_breakpoint_instruction_can_be_passed_and_an_exit_can_be_caught() {
    let mut it = debug(A64, ".global _start\n_start: brk #1\n mov x0, #3\n mov x8, #93\n svc #0\n");
    it.session.set_filters(Filter::ALL);
    assert!(matches!(it.go(Motion::Start), Event::Explained(it) if it.filter == Filter::Fault));
    assert!(matches!(it.go(Motion::Continue), Event::Explained(it) if it.filter == Filter::Exit));
    assert_eq!((it.here().as_str(), it.go(Motion::Continue)), ("svc #0", Event::Exited(3)));
}
