//! Stepping by line and by instruction, through calls, macros and exceptions.

use addend_debugger::{Event, Granularity, Motion};

use crate::fixture::*;

const CALLS: &str = "
.global _start
_start:
    mov x0, #3
    bl factorial
    mov x8, #93
    svc #0
//- factorial.s
.global factorial
factorial:
    stp x19, x30, [sp, #-16]!
    mov x19, x0
    subs x0, x0, #1
    b.eq 1f
    bl factorial
    mul x19, x19, x0
1:  mov x0, x19
    ldp x19, x30, [sp], #16
    ret
";

const MACROS: &str = r#"
.include "double.inc"
.macro quadruple r
    double \r
    double \r // again
.endm
.global _start
_start:
    mov x0, #1
    quadruple x0
    quadruple x0 // second
    .rept 2
    add x0, x0, #1
    .endr
    mov x1, #1; mov x2, #2
    mov x8, #93
    svc #0
//- double.inc
.macro double r
    mov x9, \r
    add \r, \r, x9
.endm
"#;

#[test]
fn steps_in_over_and_out_of_a_recursive_function() {
    let mut it = debug(A64, CALLS);
    it.walk(&[(OVER, "bl factorial"), (IN, "stp x19, x30, [sp, #-16]!")]);
    it.run_to("b.eq");
    it.walk(&[(OVER, "bl factorial"), (OVER, "mul x19, x19, x0")]);
    assert_eq!((it.number("x0"), it.frames()), (2, vec!["factorial".into(), "_start".into()]));
    it.walk(&[(Motion::Out, "mov x8, #93")]);
    assert_eq!(it.go(Motion::Continue), Event::Exited(6));
}

#[test]
fn step_back_undoes_the_last_line_wherever_it_was() {
    let mut it = debug(A64, CALLS);
    it.run_to("mov x8");
    it.walk(&[(BACK, "ret"), (BACK, "ldp x19, x30, [sp], #16"), (Motion::Out, "mov x8, #93")]);
    assert_eq!(it.go(Motion::Reverse), Event::StartOfHistory);
    assert_eq!((it.go(BACK), it.here()), (Event::StartOfHistory, "mov x0, #3".into()));
}

#[test]
fn a_callers_frame_has_the_registers_that_it_kept() {
    let mut it = debug(A64, CALLS);
    it.run_to("1:  mov");
    assert_eq!(it.frames(), ["factorial", "factorial", "factorial", "_start"]);
    let kept: Vec<_> = (0..3).map(|frame| it.session.evaluate(frame, "x19").unwrap().value).collect();
    assert_eq!(kept, ["1", "2", "3"]);
    assert!(it.session.evaluate(1, "x0").unwrap_err().0.contains("not kept across a call"));
    it.session.go_to_start_of(1).unwrap();
    assert_eq!((it.here().as_str(), it.number("x0")), ("stp x19, x30, [sp, #-16]!", 2));
}

#[test]
fn a_macro_is_stepped_like_an_inlined_function() {
    let mut it = debug(A64, MACROS);
    it.walk(&[(OVER, "quadruple x0"), (OVER, "quadruple x0 // second")]);
    assert_eq!(it.number("x0"), 4);
    it.walk(&[(IN, "double \\r"), (IN, "mov x9, \\r"), (OVER, "add \\r, \\r, x9")]);
    assert_eq!(it.frames(), ["double (macro)", "quadruple (macro)", "_start"]);
    it.walk(&[(OVER, "double \\r // again"), (Motion::Out, "add x0, x0, #1")]);
    assert_eq!(it.number("x0"), 16);
    it.walk(&[(OVER, "add x0, x0, #1"), (OVER, "mov x1, #1; mov x2, #2"), (OVER, "mov x8, #93")]);
    it.walk(&[(BACK, "mov x1, #1; mov x2, #2")]);
    assert_eq!(it.number("x1"), 0);
}

#[test]
fn a_breakpoint_in_an_included_macro_stops_at_each_expansion() {
    let mut it = debug(A64, MACROS);
    it.set(it.breakpoint("add \\r"));
    for value in [1, 2, 4, 8] {
        it.walk(&[(Motion::Continue, "add \\r, \\r, x9")]);
        assert_eq!(it.number("x0"), value);
    }
    assert_eq!(it.go(Motion::Continue), Event::Exited(18));
}

#[test]
fn a_preprocessor_macro_has_its_own_lines() {
    let text = "//- main.S\n#define LEAVE(code) \\\n mov x0, code; \\\n mov x8, 93; \\\n svc 0\n.global _start\n_start:\n nop\n LEAVE(4)\n";
    let mut it = debug(A64, text);
    it.walk(&[(OVER, "LEAVE(4)"), (IN, "mov x0, code; \\"), (OVER, "mov x8, 93; \\")]);
    assert_eq!(it.frames(), ["LEAVE (macro)", "_start"]);
}

#[test]
fn a_library_call_is_one_step() {
    let text = "
.global main
main:
    stp x29, x30, [sp, #-16]!
    adr x0, text
    bl puts
    ldp x29, x30, [sp], #16
    mov w0, #0
    ret
text: .asciz \"hello\"
";
    let mut it = debug(A64, text);
    it.walk(&[(Motion::Enter, "stp x29, x30, [sp, #-16]!"), (IN, "adr x0, text"), (IN, "bl puts")]);
    it.walk(&[(IN, "ldp x29, x30, [sp], #16"), (BACK, "bl puts")]);
    assert_eq!((it.go(Motion::Continue), it.output()), (Event::Exited(0), "hello\n"));
}

#[test]
fn the_next_statement_can_be_chosen() {
    let mut it = debug(A64, CALLS);
    it.go(OVER);
    let (file, line) = it.line("mov x8");
    it.session.jump(it.session.jump_targets(file, line)[0].0).unwrap();
    assert_eq!(it.go(Motion::Continue), Event::Exited(3));
}

#[test]
fn an_endless_loop_can_be_paused() {
    let mut it = debug(A64, ".global _start\n_start: mov x0, #0\n1: add x0, x0, #1\n b 1b\n");
    it.session.start(Motion::Continue).unwrap();
    assert_eq!(it.session.proceed(), None);
    it.session.pause();
    let count = it.number("x0");
    it.session.proceed();
    assert!(count > 1000 && it.number("x0") == count);
}

#[test]
fn steps_between_arm_and_thumb() {
    let text = "
.syntax unified
.global _start
_start:
    mov r0, #5
    bl halve
    mov r7, #1
    svc #0
.thumb
.thumb_func
halve:
    cmp r0, #0
    ite eq
    moveq r0, #9
    lsrne r0, r0, #1
    bx lr
";
    let mut it = debug(ARM, text);
    it.walk(&[
        (IN, "bl halve"),
        (IN, "cmp r0, #0"),
        (IN, "ite eq"),
        (IN, "moveq r0, #9"),
        (IN, "lsrne r0, r0, #1"),
    ]);
    assert_eq!(it.value("cpsr.t"), "1");
    let listing: Vec<_> =
        it.session.disassemble(it.session.machine().pc(), -4, 6).into_iter().map(|it| it.text).collect();
    assert_eq!(listing, ["svc #0", "cmp r0, #0", "ite eq", "moveq r0, #9", "lsrne r0, r0, #1", "bx lr"]);
    let alone = it.session.disassemble(it.session.machine().pc(), 0, 1);
    assert_eq!(alone[0].text, "lsrne r0, r0, #1");
    it.walk(&[(Motion::Out, "mov r7, #1"), (Motion::Back(Granularity::Instruction), "bx lr")]);
    assert_eq!(it.go(Motion::Continue), Event::Exited(2));
}

#[test]
fn steps_into_and_back_out_of_an_exception() {
    let text = "
.syntax unified
.global main, supervisor
.thumb_func
main:
    movs r0, #1
    svc #0
    adds r0, #2
    bx lr
.thumb_func
supervisor:
    movs r1, #40
    str r1, [sp]
    bx lr // from the handler
";
    let mut it = debug(CORTEX_M, &format!("{text}{BOARD}"));
    it.run_to("svc #0");
    it.walk(&[(IN, "movs r1, #40")]);
    assert_eq!(it.frames(), ["supervisor (SVCall)", "main", "reset"]);
    it.walk(&[(Motion::Out, "adds r0, #2"), (BACK, "bx lr // from the handler")]);
    it.walk(&[(BACK, "str r1, [sp]"), (BACK, "movs r1, #40"), (BACK, "svc #0"), (OVER, "adds r0, #2")]);
    assert_eq!(it.go(Motion::Continue), Event::Exited(42));
}

#[test]
fn a_jump_leaves_an_it_block() {
    let text = ".syntax unified\n.global _start\n.thumb_func\n_start: movs r0, #1\n it eq\n moveq r0, #2\n\
        mov r0, #3\n movs r7, #1\n svc #0\n";
    let mut it = debug(ARM, text);
    it.run_to("moveq");
    let (file, line) = it.line("#3");
    it.session.jump(it.session.jump_targets(file, line)[0].0).unwrap();
    assert_eq!(it.go(Motion::Continue), Event::Exited(3));
}

#[test]
fn a_step_over_ends_where_a_long_jump_lands() {
    let text = "
.global _start
_start:
    mov x19, sp
    adr x20, 1f
    bl outer
    nop
1:  mov x8, #93
    svc #0
outer:
    str x30, [sp, #-16]!
    bl inner
inner:
    mov sp, x19
    br x20
";
    let mut it = debug(A64, text);
    it.run_to("bl outer");
    it.walk(&[(OVER, "1: mov x8, #93")]);
    assert_eq!(it.frames(), ["_start"]);
}
