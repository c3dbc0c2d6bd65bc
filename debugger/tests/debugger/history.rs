//! Going backwards is exact, and repeats nothing that the outside can see.

use std::collections::BTreeMap;

use addend_debugger::{Event, Granularity, Motion, Settings};

use crate::fixture::*;

/// Integers, vectors, the stack, memory in several pages, and system calls whose results differ each time.
const A64_PROGRAM: &str = "
.global _start
_start:
    adr x20, area
    mov x19, #1
1:  and x0, x19, #0x1ff8
    add x0, x20, x0
    mov x1, #8
    mov x2, #0
    mov x8, #278
    svc #0
    bl churn
    b 1b
churn:
    stp x29, x30, [sp, #-16]!
    mov x3, #20
2:  and x4, x19, #0x1ff0
    ldr q0, [x20, x4]
    dup v1.2d, x19
    add v0.4s, v0.4s, v1.4s
    str q0, [x20, x4]
    ucvtf d2, x19
    fadd d3, d3, d2
    umov x5, v0.d[1]
    eor x19, x5, x19, ror #7
    subs x3, x3, #1
    b.ne 2b
    ldp x29, x30, [sp], #16
    ret
.bss
.balign 16
area: .space 8192
";

/// A timer's interrupts, which fall anywhere, even inside an IT block.
const FIRMWARE: &str = "
.syntax unified
.global main, tick
.thumb_func
main:
    bl zero_bss
    ldr r0, =0xe000e010
    movs r1, #46
    str r1, [r0, #4]
    movs r1, #7
    str r1, [r0]
    ldr r4, =area
    movs r5, #1
1:  ldr r0, [r4]
    adds r5, r0, r5, ror #3
    ite mi
    strmi r5, [r4, #4]
    eorpl r5, r5, #0x55
    b 1b
.thumb_func
tick:
    ldr r0, [sp, #24]
    ldr r1, [r4]
    add r1, r0
    str r1, [r4]
    bx lr
.bss
area: .space 64
";

fn state(it: &Debuggee) -> (Vec<u128>, Vec<u8>, Vec<u8>, Vec<String>) {
    let (session, machine) = (&it.session, it.session.machine());
    let registers =
        machine.processor().registers().iter().map(|register| machine.register(register)).collect();
    let area = session.read_memory(session.address(0, "area").unwrap(), 8192);
    (registers, area, session.read_memory(machine.sp() - 32, 64), it.frames())
}

/// Wanders back and forth. Whenever it comes to a moment again, everything is as it was.
fn wander(mut it: Debuggee, seed: u64) {
    let (mut random, mut seen, mut checked) = (fastrand::Rng::with_seed(seed), BTreeMap::new(), 0);
    for round in 0..12 {
        if round % 4 == 3 {
            // Far enough that snapshots lie between.
            let breakpoint = it.breakpoint("b 1b");
            it.set(addend_debugger::Breakpoint {
                hit_count: Some(format!("{}", 1500 + round)),
                ..breakpoint
            });
            assert!(matches!(it.go(Motion::Continue), Event::Breakpoint(_)));
        }
        let (start, forward) = (it.session.machine().time(), random.u64(1..120));
        let back = random.u64(1..=forward.min(12));
        let motions = (0..forward)
            .map(|_| INSTRUCTION)
            .chain((0..back).map(|_| Motion::Back(Granularity::Instruction)));
        for motion in motions {
            it.go(motion);
            let (time, now) = (it.session.machine().time(), state(&it));
            if let Some(before) = seen.insert(time, now.clone()) {
                assert!(before == now, "seed {seed}: the state at {time} differs");
                checked += 1;
            }
        }
        assert_eq!(it.session.machine().time(), start + forward - back);
    }
    it.session.go_to_start_of(it.frames().len() - 1).unwrap();
    for _ in 0..20 {
        it.go(INSTRUCTION);
        assert!(seen.get(&it.session.machine().time()).is_none_or(|before| *before == state(&it)));
    }
    assert!(checked > 12);
}

#[test]
fn forward_n_and_back_m_is_the_state_at_n_minus_m() {
    wander(debug(A64, A64_PROGRAM), 1);
}

#[test]
fn so_it_is_with_interrupts() {
    for seed in 1..=3 {
        wander(debug(CORTEX_M, &format!("{FIRMWARE}{BOARD}")), seed);
    }
}

const ECHO: &str = "
.global _start
_start:
    mov x0, #0
    adr x1, buffer
    mov x2, #16
    mov x8, #63
    svc #0 // read
    mov x2, x0
    mov x0, #1
    mov x8, #64
    svc #0 // write
    mov x8, #93
    svc #0
.bss
buffer: .space 16
";

#[test]
fn input_is_asked_for_and_output_is_shown_only_once() {
    let mut it = debug(A64, ECHO);
    it.set(it.breakpoint("mov x8, #93"));
    assert_eq!(it.go(Motion::Start), Event::NeedsInput);
    it.session.type_in(b"abc\n");
    it.walk(&[(Motion::Continue, "mov x8, #93"), (Motion::Reverse, "mov x0, #0")]);
    assert_eq!(it.value("string[buffer]"), "\"\"");
    it.walk(&[(Motion::Continue, "mov x8, #93")]);
    assert!(it.session.go_to_last_write(0, "buffer").unwrap().starts_with("main.s:7 changed buffer"));
    it.go(Motion::Continue);
    assert_eq!((it.go(Motion::Continue), it.output()), (Event::Exited(4), "abc\n"));
}

#[test]
fn a_change_in_the_past_drops_the_old_future() {
    let files = Files::new(A64, &format!("{ECHO}//- input.txt\nabc\n"));
    let mut it = files.debug(&Settings { input: Some("input.txt".into()), ..Settings::default() });
    it.run_to("mov x8, #93");
    it.walk(&[(BACK, "svc #0 // write"), (BACK, "mov x8, #64")]);
    it.session.assign(0, "x2", "2").unwrap();
    it.walk(&[(OVER, "svc #0 // write"), (Motion::Reverse, "mov x0, #0")]);
    assert_eq!((it.go(Motion::Continue), it.output()), (Event::Exited(2), "abc\nab"));
}
