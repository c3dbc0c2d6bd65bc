//! Each explained stop, on a faulty program and on its repaired twin.
//!
//! The two are one text: a line that starts with `-` is only in the faulty one, and with `+` only in the other.

use addend_debugger::{Event, Filter, Motion};
use expect_test::{Expect, expect};

use crate::fixture::*;

const START: &str = "//- start.s\n.global _start\n_start: bl run\n mov x0, #0\n mov x8, #93\n svc #0\n";
const START_ARM: &str = "//- start.s\n.global _start\n_start: bl run\n mov r0, #0\n mov r7, #1\n svc #0\n";
const FIRMWARE: &str = ".syntax unified; .global main; .thumb_func; main:";

fn twin(text: &str, kept: char) -> String {
    let lines = text.lines().filter(|line| line.starts_with(kept) || !line.starts_with(['-', '+']));
    lines.map(|line| format!("{}\n", line.strip_prefix(kept).unwrap_or(line))).collect()
}

#[track_caller]
pub fn check(target: &str, text: &str, filter: Filter, wanted: Expect) {
    let text = match target {
        _ if text.contains("_start:") || text.contains("main") => text.to_owned(),
        A64 => format!(".global run; run:{text}{START}"),
        ARM => format!(".syntax unified; .global run; .type run, %function; run:{text}{START_ARM}"),
        _ => format!("{FIRMWARE}{text}{BOARD}"),
    };
    let mut faulty = debug(target, &twin(&text, '-'));
    let event = faulty.go(Motion::Start);
    let Event::Explained(explanation) = event else { panic!("the faulty program gave {event:?}") };
    let line = if faulty.session.stack(0, 1)[0].place.is_some() { faulty.here() } else { "no line".into() };
    wanted.assert_eq(&faulty.without_addresses(&format!("at `{line}`: {explanation}\n")));
    assert_eq!(explanation.filter, filter);

    assert_eq!(debug(target, &twin(&text, '+')).go(Motion::Start), Event::Exited(0), "the repaired program");

    let mut unchecked = debug(target, &twin(&text, '-'));
    unchecked.session.set_filters(Filter::ALL.into_iter().filter(|&it| it != filter && it.is_default()));
    unchecked.session.start(Motion::Start).unwrap();
    let event = unchecked.session.proceed();
    assert!(!matches!(&event, Some(Event::Explained(it)) if it.filter == filter), "switched off: {event:?}");
}

#[test]
fn misaligned_sp() {
    let text = "
-   sub sp, sp, #8
+   sub sp, sp, #16
    str x0, [sp]
    add sp, sp, #16
    ret
";
    check(
        A64,
        text,
        Filter::MisalignedStack,
        expect![[r#"
        at `str x0, [sp]`: sp is ADDRESS, but it must be a multiple of 16 when it is used as an address
          sp was last written at main.s:2
          push registers in pairs, or round the size of the frame up to 16
    "#]],
    );
}

#[test]
fn link_register_not_saved() {
    let text = "
+   str x30, [sp, #-16]!
    bl helper
+   ldr x30, [sp], #16
    ret
helper: ret
";
    check(
        A64,
        text,
        Filter::WrongReturn,
        expect![[r#"
        at `ret`: `run` returns to main.s:3, and not to its caller at start.s:2
          the call at main.s:2 replaced the return address in x30: save x30 before it, and restore it after
    "#]],
    );
}

#[test]
fn unbalanced_pop() {
    let text = "
    push {r4, lr}
    push {r0, r1}
+   pop {r0, r1}
    pop {r4, pc}
";
    check(
        ARM,
        text,
        Filter::WrongReturn,
        expect![[r#"
        at `pop {r4, pc}`: `run` returns to 0x0, and not to its caller at start.s:2
          the return address was loaded from memory here
          sp is 8 bytes lower than at the call: more was pushed than popped
    "#]],
    );
}

#[test]
fn callee_saved_register() {
    let text = "
-   mov x19, #7
+   mov x9, #7
    ret
";
    check(
        A64,
        text,
        Filter::CalleeSaved,
        expect![[r#"
        at `ret`: `run` returns with x19 changed from 0x0 to 0x7
          it was changed at main.s:2
          a caller may count on x19: save it at the start of `run`, and restore it at the end
    "#]],
    );
}

#[test]
fn callee_saved_vector_register() {
    let text = "
+   str d8, [sp, #-16]!
    movi v8.16b, #1
+   ldr d8, [sp], #16
    ret
";
    check(
        A64,
        text,
        Filter::CalleeSaved,
        expect![[r#"
        at `ret`: `run` returns with d8 changed from 0x0 to 0x101010101010101
          it was changed at main.s:2
          a caller may count on d8: save it at the start of `run`, and restore it at the end
    "#]],
    );
}

#[test]
fn stack_not_given_back() {
    let text = "
    sub sp, sp, #8
+   add sp, sp, #8
    bx lr
";
    check(
        ARM,
        text,
        Filter::CalleeSaved,
        expect![[r#"
        at `bx lr`: `run` returns with sp changed from ADDRESS to ADDRESS
          sp is 8 bytes lower than at the call: more was pushed than popped
    "#]],
    );
}

#[test]
fn branch_on_a_register_never_written() {
    let text = "
+   mov x10, #0
1:  add x10, x10, #1
    cmp x10, #5
    b.lt 1b
    ret
";
    check(
        A64,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `b.lt 1b`: this condition depends on x10, which was never written
    "#]],
    );
}

#[test]
fn a_register_never_written_is_remembered_across_a_long_loop() {
    let text = "
    ldr x9, =300000
1:  subs x9, x9, #1
    b.ne 1b
+   mov x10, #0
    cbz x10, 2f
2:  ret
";
    check(
        A64,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `cbz x10, 2f`: this condition depends on x10, which was never written
    "#]],
    );
}

#[test]
fn branch_on_a_stack_slot_never_written() {
    let text = "
    sub sp, sp, #16
-   str wzr, [sp, #8]
+   str wzr, [sp, #12]
    ldr w0, [sp, #12]
    cbnz w0, 1f
1:  add sp, sp, #16
    ret
";
    check(
        A64,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `cbnz w0, 1f`: this condition depends on a stack slot that was never written
          it was loaded from sp+12 at main.s:4
    "#]],
    );
}

#[test]
fn system_call_with_no_length() {
    let text = "
.global _start
_start:
    mov r0, #1
    adr r1, _start
+   mov r2, #0
    mov r7, #4
    svc #0
    mov r7, #1
    svc #0
";
    check(
        ARM,
        text,
        Filter::NeverWritten,
        expect![[r#"
        at `svc #0`: this system call depends on r2, which was never written
    "#]],
    );
}

#[test]
fn scratch_register_after_a_library_call() {
    let text = "
.global main
main:
    stp x19, x30, [sp, #-16]!
-   count .req x9
+   count .req x19
    mov count, #2
1:  mov w0, #'.'
    bl putchar
    subs count, count, #1
    b.ne 1b
    ldp x19, x30, [sp], #16
    mov w0, #0
    ret
";
    check(
        A64,
        text,
        Filter::Scratch,
        expect![[r#"
        at `b.ne 1b`: this condition depends on x9, which the call at main.s:7 was free to change
          across a call, keep a value on the stack or in a callee-saved register such as x19
    "#]],
    );
}

#[test]
fn scratch_register_that_the_callee_overwrote() {
    let text = "
    str x30, [sp, #-16]!
    mov x9, #3
1:  bl helper
    subs x9, x9, #1
    b.gt 1b
    ldr x30, [sp], #16
    ret
helper:
-   mov x9, #0
+   mov x10, #0
    ret
";
    check(
        A64,
        text,
        Filter::Scratch,
        expect![[r#"
        at `b.gt 1b`: this condition depends on x9, which a called function overwrote at main.s:10
          across a call, keep a value on the stack or in a callee-saved register such as x19
    "#]],
    );
}

#[test]
fn scratch_register_after_a_veneer() {
    let text = "
.global _start
_start:
-   flag .req x16
+   flag .req x2
    mov flag, #0
    b far
.section .far, \"ax\"
.type far, %function
.global far
far:
    mov x0, #1
    cbnz flag, 1f
    mov x0, #0
1:  mov x8, #93
    svc #0
//- far.ld
SECTIONS { .text 0x400000 : { *(.text) } .far 0x20000000 : { *(.far) } }
";
    check(
        A64,
        text,
        Filter::Scratch,
        expect![[r#"
        at `cbnz flag, 1f`: this condition depends on x16, which a veneer has changed
          the branch at main.s:5 cannot reach its target, so the linker added code that uses x16
    "#]],
    );
}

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
fn endless_recursion() {
    let text = "
    mov x0, #100
down:
    str x30, [sp, #-256]!
+   sub x0, x0, #1
    cbz x0, 1f
    bl down
1:  ldr x30, [sp]
    add sp, sp, #256
    ret
";
    check(
        A64,
        text,
        Filter::StackOverflow,
        expect![[r#"
        at `str x30, [sp, #-256]!`: stack overflow: sp is ADDRESS, at the end of the stack
          `down` has been called 32750 times without returning, last from main.s:6
    "#]],
    );
}

#[test]
fn stack_that_grows_into_variables() {
    let text = "
-   movw r0, #2000
+   movw r0, #200
.thumb_func
down:
    push {r4, lr}
    cbz r0, 1f
    subs r0, #1
    bl down
1:  pop {r4, pc}
.bss
table: .space 256
";
    check(
        CORTEX_M,
        text,
        Filter::StackOverflow,
        expect![[r#"
        at `push {r4, lr}`: stack overflow: sp is ADDRESS, at the end of the stack
          `down` has been called 992 times without returning, last from main.s:8
          this instruction moves sp down into the program's variables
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
fn even_thumb_address_on_a_cortex_m() {
    let text = "
    ldr r1, =helper
    bx r1
+.thumb_func
helper:
    movs r0, #0
    bx lr
";
    check(
        CORTEX_M,
        text,
        Filter::EvenThumb,
        expect![[r#"
        at `movs r0, #0`: HardFault: jump to the even address ADDRESS <helper>: the address of Thumb code must have bit 0 set
          the jump was at main.s:3
          r1 was last written at main.s:2
          put `.thumb_func` before `helper`, and the linker sets the bit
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
fn hard_fault() {
    let text = "
-   ldr r1, =0x30000000
+   ldr r1, =0x20000100
    movs r0, #0
    str r0, [r1]
    bx lr
";
    check(
        CORTEX_M,
        text,
        Filter::HardFault,
        expect![[r#"
            at `str r0, [r1]`: HardFault: write to 0x30000000, where there is no memory
              the address comes from r1, which is 0x30000000; r1 was last written at main.s:2
        "#]],
    );
}

#[test]
fn going_on_from_a_hard_fault_runs_its_handler() {
    let mut it = debug(CORTEX_M, &format!("{FIRMWARE} udf #0\n{BOARD}"));
    assert!(matches!(it.go(Motion::Start), Event::Explained(it) if it.filter == Filter::HardFault));
    assert_eq!(it.go(Motion::Continue), Event::Exited(99));
}

#[test]
fn data_not_copied() {
    let text = "
    push {r4, lr}
+   bl copy_data
    ldr r1, =speed
    ldr r0, [r1]
    subs r0, #9
    pop {r4, pc}
.data
speed: .word 9
";
    check(
        CORTEX_M,
        text,
        Filter::Startup,
        expect![[r#"
            at `ldr r0, [r1]`: ADDRESS <speed> is read, but `.data` has not been copied to RAM
              RAM holds anything at power-on: start-up code must copy `.data` from its load address before any use
        "#]],
    );
}

#[test]
fn bss_not_zeroed() {
    let text = "
    push {r4, lr}
+   bl zero_bss
    ldr r1, =ticks
    ldr r0, [r1]
    pop {r4, pc}
.bss
ticks: .space 4
";
    check(
        CORTEX_M,
        text,
        Filter::Startup,
        expect![[r#"
            at `ldr r0, [r1]`: ADDRESS <ticks> is read, but `.bss` has not been zeroed
              RAM holds anything at power-on: start-up code must fill `.bss` with zeros before any use
        "#]],
    );
}

#[test]
fn fpu_not_enabled() {
    let text = "
+   ldr r0, =0xe000ed88
+   mov r1, #0xf00000
+   str r1, [r0]
+   isb
    vmov.f32 s0, #1.0
    movs r0, #0
    bx lr
";
    check(
        CORTEX_M,
        text,
        Filter::FloatDisabled,
        expect![[r#"
        at `vmov.f32 s0, #1.0`: HardFault: a floating-point instruction ran before the FPU was enabled in CPACR
          at reset, set bits 20 to 23 of CPACR, at ADDRESS, before any such instruction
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
