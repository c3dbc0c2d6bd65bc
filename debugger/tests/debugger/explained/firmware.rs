//! Mistakes that only firmware can make.

use addend_debugger::{Event, Filter, Motion};
use expect_test::expect;

use super::{FIRMWARE, check};
use crate::fixture::*;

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
