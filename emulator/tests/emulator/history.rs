//! Going backwards, breakpoints and watchpoints, on each engine.

use addend_emulator::{Config, Engine, Machine, Stop, Watch, WatchHit, WatchId};
use fastrand::Rng;

use crate::engines::state;
use crate::random::setting;
use crate::support::{A64, Printed, Source, load};

const ENGINES: [Engine; 3] = [Engine::Interpreter, Engine::Compiler, Engine::Adaptive];
const TABLE: u64 = 0x7000_0000;
const TABLE_SIZE: usize = 0x8000;

/// Stirs a table with integers and vectors, from a recursive function. Each round takes in random bytes from
/// the host, maps and unmaps memory, and prints a dot.
const STIR: &str = "
    .global main
main:
    stp x19, x30, [sp, #-16]!
    mov x0, #0x70000000; mov x1, #0x8000; mov x2, #3; mov x3, #0x32; mov x8, #222; svc #0
    mov x19, #12
1:  mov x0, #0x70000000; mov x1, #16; mov x8, #278; svc #0
    mov x0, #0; mov x1, #0x1000; mov x2, #3; mov x3, #0x22; mov x8, #222; svc #0
    str x19, [x0]; mov x8, #215; svc #0
    mov x0, #11; bl stir
    mov x0, #'.'; bl putchar
    subs x19, x19, #1; b.ne 1b
    ldp x19, x30, [sp], #16
    mov x0, #0; ret
stir:
    stp x0, x30, [sp, #-16]!
    mov x1, #0x70000000
    ldr x2, [x1]; mov x3, #12345; madd x2, x2, x3, x3; ror x2, x2, #7; str x2, [x1]
    and x2, x2, #0x3ff8; add x2, x1, x2
    ldr q0, [x2, #16]; add v1.4s, v1.4s, v0.4s; ucvtf d2, x2; fadd d3, d3, d2; str q1, [x2, #32]; str d3, [x2, #48]
    cbz x0, 2f
    sub x0, x0, #1; bl stir
    ldr x0, [sp]; sub x0, x0, #1; bl stir
2:  ldp x0, x30, [sp], #16
    ret";

fn start(text: &str, engine: Engine) -> (Machine, Printed) {
    let printed = Printed::default();
    let config = Config {
        engine,
        history_limit: Some(1 << 26),
        console: Box::new(printed.clone()),
        ..Config::default()
    };
    (load(A64, &[Source::Assembly(text)], config), printed)
}

fn everything(machine: &Machine) -> impl PartialEq + use<> {
    let mut table = vec![0; TABLE_SIZE];
    machine.read_memory(TABLE, &mut table).unwrap();
    (state(machine), machine.frames().to_vec(), table, machine.regions().count())
}

#[test]
fn any_moment_comes_back_exactly_and_nothing_is_done_twice() {
    for engine in [Engine::Interpreter, Engine::Compiler] {
        let ((mut machine, printed), mut rng) = (start(STIR, engine), Rng::with_seed(setting("SEED", 1)));
        let mut moments = Vec::new();
        while machine.run(rng.u64(100..200_000)) == Stop::Limit {
            moments.push((machine.time(), everything(&machine)));
        }
        assert!(moments.len() > 4);
        rng.shuffle(&mut moments);
        for (time, expected) in moments.iter().take(5) {
            assert_eq!((machine.travel_to(time + 1), machine.step_back()), (Stop::Limit, Stop::Limit));
            assert!(everything(&machine) == *expected, "at {time} on {engine:?}");
        }
        assert_eq!((machine.run(u64::MAX), printed.text()), (Stop::Exited(0), ".".repeat(12)));
    }
}

/// Counts to 3000 in `x0`. It stores each count, the last but one to the word after the others.
const COUNT: &str = "
    .global main
main:
    sub sp, sp, #16
    mov x0, #0
1:  add x0, x0, #1
    cmp x0, #2999
    cset x1, eq
    str x0, [sp, x1, lsl #3]
    cmp x0, #3000
    b.lo 1b
    mov x9, #1
    add sp, sp, #16
    ret";

/// The machine in the middle of the loop, with the address of the loop's start.
fn counting(engine: Engine) -> (Machine, u64) {
    let (mut machine, _) = start(COUNT, engine);
    while machine.slots()[0] != 5 {
        machine.step();
    }
    let top = machine.pc() - 4;
    assert_eq!(machine.run(6000), Stop::Limit);
    (machine, top)
}

#[test]
fn a_breakpoint_in_a_hot_loop_stops_each_turn_in_both_directions() {
    for engine in ENGINES {
        let (mut machine, top) = counting(engine);
        machine.set_breakpoints([top + 8]);
        for count in 1005..1010 {
            assert_eq!((machine.run(u64::MAX), machine.slots()[0]), (Stop::Breakpoint, count));
        }
        assert_eq!(machine.run_back(|machine, _| machine.slots()[0] % 500 == 0), Stop::Breakpoint);
        assert_eq!((machine.pc(), machine.slots()[0]), (top + 8, 1000));
    }
}

#[test]
fn watchpoints_stop_at_the_one_write_in_both_directions() {
    for engine in ENGINES {
        let (mut machine, top) = counting(engine);
        let (range, x9) = (machine.sp() + 8..machine.sp() + 16, machine.processor().register("x9").unwrap());
        machine.set_watches(&[Watch::Memory { range, reads: false, writes: true }, Watch::Register(x9)]);
        let hit = |id, offset| Stop::Watch(WatchHit { id: WatchId(id), pc: top + offset });
        assert_eq!((machine.run(u64::MAX), machine.slots()[0]), (hit(0, 12), 2999));
        assert_eq!(machine.run(u64::MAX), hit(1, 24));
        assert_eq!(machine.run_back(|_, _| true), hit(1, 24));
        assert_eq!(
            (machine.run_back(|_, _| true), machine.pc(), machine.slots()[0]),
            (hit(0, 12), top + 12, 2999)
        );
        assert_eq!(machine.run_back(|_, _| true), Stop::StartOfHistory);
    }
}

#[test]
fn a_change_is_replayed_and_drops_the_future() {
    for engine in ENGINES {
        let (mut machine, _) = counting(engine);
        let (time, x0) = (machine.time(), machine.processor().register("x0").unwrap());
        machine.set_register(&x0, 4100);
        assert_eq!((machine.travel_to(time - 600), machine.slots()[0]), (Stop::Limit, 905));
        assert_eq!(machine.run(u64::MAX), Stop::Exited(4));
    }
}

#[test]
fn a_program_that_scatters_over_much_memory_comes_back() {
    let text = ".global main\nmain: ldr x0, =table; mov x1, #1; ldr x2, =6364136223846793005
        1: madd x1, x1, x2, x2; lsr x3, x1, #41; ldr x4, [x0, x3, lsl #3]; add x5, x5, x4; str x1, [x0, x3, lsl #3]
        b 1b\n.bss\ntable: .space 1 << 26";
    let config = Config { history_limit: Some(100 << 20), ..Config::default() };
    let mut machine = load(A64, &[Source::Assembly(text)], config);
    let moments = [10, 1000, 1_199_999, 1_200_000].map(|time| {
        machine.travel_to(time);
        (time, machine.slots()[..6].to_vec())
    });
    for (time, registers) in moments.into_iter().rev() {
        assert_eq!((machine.travel_to(time), &machine.slots()[..6]), (Stop::Limit, &registers[..]));
    }
}
