//! The debugger, beside gdb on qemu. gdb gets a much shorter loop, and times are per unit of work.

use std::process::Stdio;
use std::time::Duration;

use addend_tests::Project;
use addend_tests::debugger::Debugger;
use serde_json::{Value, json};

use crate::inputs::Inputs;
use crate::race::{Times, command, heading, ratio, run, show, timed};

const FIRST_LINE: u32 = 3;
const LOOP_LINE: u32 = 5;
const LAST_LINE: u32 = 10;
const LOOP_LENGTH: u32 = 4;

const OUR_TURNS: u32 = 25_000_000;
const GDB_TURNS: u32 = 1000;

fn program(turns: u32) -> Project {
    let text = format!(
        ".global _start\n_start:\n    mov x19, #0; ldr x20, ={turns}\n    ldr x21, =cells\nagain: add x19, x19, #1\n    str x19, [x21]
    cmp x19, x20\n    b.ne again\n    str x19, [x21, #8]\ndone: mov x8, #93\n    svc #0\n.data\ncells: .quad 0\nwatched: .quad 0\n"
    );
    Project::new(&[("main.s", &text)])
}

fn median(mut work: impl FnMut() -> Duration) -> Duration {
    (0..5).map(|_| work()).collect::<Times>().median()
}

fn stopped_at_start(project: &Project) -> Debugger {
    let mut debugger = Debugger::launch(project.root(), json!({ "program": project.root().join("main.s") }));
    debugger.break_at("main.s", json!([{ "line": FIRST_LINE }]));
    debugger.go("configurationDone");
    debugger
}

/// The time that `work` takes, from the first line.
fn ours(breakpoints: Value, work: impl Fn(&mut Debugger) -> Duration) -> Duration {
    let project = program(OUR_TURNS);
    median(|| {
        let mut debugger = stopped_at_start(&project);
        debugger.break_at("main.s", breakpoints.clone());
        work(&mut debugger)
    })
}

/// The time to build the program, start it and carry out the commands.
fn gdb(commands: &[&str]) -> Duration {
    let project = program(GDB_TURNS);
    let folder = project.root();
    project.write(
        "commands",
        ["target remote socket"]
            .iter()
            .chain(commands)
            .chain(&["kill"])
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
    let session = || {
        run(folder, "clang-22 --target=aarch64-linux-gnu -g -c main.s");
        run(folder, "ld.lld-22 main.o -o main");
        let _ = std::fs::remove_file(folder.join("socket"));
        let mut qemu = command(folder, "qemu-aarch64 -g socket main")
            .stderr(Stdio::null())
            .spawn()
            .expect("qemu starts");
        while !folder.join("socket").exists() {
            std::thread::yield_now();
        }
        run(folder, "gdb-multiarch -batch -nx -x commands main");
        qemu.wait().expect("qemu ends");
    };
    median(|| timed(session))
}

pub fn table(_: &Inputs) {
    heading(&["Work", "addend", "gdb and qemu", "Ratio"]);
    let row = |work, ours: Duration, theirs: Duration| {
        println!("| {work} | {} | {} | {} |", show(ours), show(theirs), ratio(ours, theirs))
    };
    let project = program(1);
    let start = gdb(&["break again", "continue"]);
    row(
        "From the source to the first breakpoint",
        median(|| timed(|| drop(stopped_at_start(&project)))),
        start,
    );
    let beyond_start = |commands: &[&str]| gdb(commands).saturating_sub(start);
    let go = |command| move |debugger: &mut Debugger| timed(|| drop(debugger.go(command)));
    let through_the_loop = |debugger: &mut Debugger| {
        let time = go("continue")(debugger);
        assert_eq!(debugger.value(&format!("x19 >= {}", OUR_TURNS - 1)), "1", "it stopped early");
        time
    };
    // Times this short are counted by the thousand, since a `Duration` ends at nanoseconds.
    let (our_thousands, gdb_thousands) = (OUR_TURNS / 1000, GDB_TURNS / 1000);

    let steps = ours(json!([]), |debugger| (0..1000).map(|_| go("next")(debugger)).sum());
    row("1,000 steps", steps, beyond_start(&["stepi 1000"]));

    let hits = ours(
        json!([{ "line": LOOP_LINE, "condition": format!("x19 == {}", OUR_TURNS - 1) }]),
        through_the_loop,
    );
    let theirs = beyond_start(&[&format!("break again if $x19 == {}", GDB_TURNS - 1), "continue"]);
    row("1,000 hits of a conditional breakpoint", hits / our_thousands, theirs / gdb_thousands);

    let last_turn = |turns: u32| format!("x19 == {}", turns - 1);
    for (work, data, watch) in [
        ("1,000 instructions beside a watchpoint", json!({ "dataId": "watched" }), "watched".to_owned()),
        (
            "1,000 instructions that hit one with a condition",
            json!({ "dataId": "cells", "condition": last_turn(OUR_TURNS) }),
            format!("cells if ${}", last_turn(GDB_TURNS)),
        ),
    ] {
        let watched = ours(json!([]), |debugger| {
            debugger.ask("setDataBreakpoints", json!({ "breakpoints": [data] }));
            through_the_loop(debugger)
        });
        let theirs =
            beyond_start(&["set can-use-hw-watchpoints 0", &format!("watch *(long *)&{watch}"), "continue"]);
        row(work, watched / our_thousands / LOOP_LENGTH, theirs / gdb_thousands / LOOP_LENGTH);
    }

    let to_the_end = json!([{ "line": LAST_LINE }]);
    let (recorded, theirs) = (
        ours(to_the_end.clone(), through_the_loop),
        beyond_start(&["break done", "record full", "continue"]),
    );
    row(
        "1,000 instructions, recorded",
        recorded / our_thousands / LOOP_LENGTH,
        theirs / gdb_thousands / LOOP_LENGTH,
    );

    let back = ours(to_the_end, |debugger| {
        through_the_loop(debugger);
        go("stepBack")(debugger)
    });
    println!("| One step back after 100 million instructions | {} | | |", show(back));
}
