//! The debugger beside gdb-multiarch on qemu-aarch64. Run it with `cargo bench --bench debugging`.
//!
//! Each rate comes from the time between two stops, so starting up is not part of it.

use std::process::Stdio;
use std::time::{Duration, Instant};

use addend_tests::Project;
use addend_tests::debugger::Debugger;
use serde_json::{Value, json};

/// A loop of four instructions, of which one stores.
const PROGRAM: &str = "\
.global _start
_start:
    adr x21, count
    ldr x20, =ROUNDS
    mov x19, #0
first:
    nop
again:
    add x19, x19, #1
    str x19, [x21]
    cmp x19, x20
    b.ne again
last:
    mov x8, #93
    svc #0
.data
.balign 8
count: .quad 0
idle: .quad 0
";

fn project(rounds: u64) -> Project {
    Project::new(&[("loop.s", &PROGRAM.replace("ROUNDS", &rounds.to_string()))])
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// Builds the program, and runs these commands from its first breakpoint.
fn gdb(project: &Project, commands: &[&str]) -> Duration {
    timed(|| {
        let link = ["--target=aarch64-linux-gnu", "-g", "-nostdlib", "-static", "-fuse-ld=lld"];
        project.tool("clang-22", &[&link[..], &["loop.s", "-o", "loop"]].concat());
        let socket = project.root().join("socket");
        let _ = std::fs::remove_file(&socket);
        let mut qemu = project.command("qemu-aarch64");
        let mut qemu =
            qemu.args(["-g", "socket", "loop"]).stderr(Stdio::null()).spawn().expect("qemu starts");
        while !socket.exists() && qemu.try_wait().is_ok_and(|status| status.is_none()) {
            std::thread::sleep(Duration::from_micros(200));
        }
        let start =
            ["target remote socket", "set can-use-hw-watchpoints 0", "break first", "continue", "break last"];
        let script = start.iter().chain(commands).chain(&["kill"]).flat_map(|command| ["-ex", command]);
        project
            .tool("gdb-multiarch", &["-nx", "-batch", "loop"].into_iter().chain(script).collect::<Vec<_>>());
        qemu.wait().expect("qemu ends");
    })
}

/// The adapter, stopped at the first breakpoint.
fn addend(project: &Project, more: Value) -> Debugger {
    let mut debugger = Debugger::launch(project.root(), json!({ "program": "loop.s" }));
    let mut breakpoints = vec![json!({ "name": "first" }), json!({ "name": "last" })];
    breakpoints.extend(more.as_array().into_iter().flatten().cloned());
    debugger.ask("setFunctionBreakpoints", json!({ "breakpoints": breakpoints }));
    debugger.go("configurationDone");
    debugger
}

fn to_the_end(debugger: &mut Debugger, rounds: u64) -> Duration {
    let time = timed(|| drop(debugger.go("continue")));
    assert_eq!(debugger.value(&format!("x19 == {rounds} && pc == last")), "1");
    time
}

fn least(runs: usize, run: impl FnMut() -> Duration) -> Duration {
    std::iter::repeat_with(run).take(runs).min().unwrap_or_default()
}

fn main() {
    const FEW: u64 = 1000;
    const MANY: u64 = 25_000_000;
    let (short, long) = (project(FEW), project(MANY));
    addend_tests::binary();
    let ours = least(9, || timed(|| drop(addend(&short, Value::Null))));
    let start_up = least(5, || gdb(&short, &[]));
    println!("{:48} {:>12} {:>12} {:>8}", "", "addend", "gdb", "ratio");
    let title = "Launch to first breakpoint";
    println!("{title:48} {ours:12.1?} {start_up:12.1?} {:8.0}", start_up.div_duration_f64(ours));

    let compare = |title: &str, (count, time): (u64, Duration), their_count: u64, commands: &[&str]| {
        let theirs = their_count as f64 / (least(2, || gdb(&short, commands)) - start_up).as_secs_f64();
        let ours = count as f64 / time.as_secs_f64();
        println!("{title:48} {ours:12.0} {theirs:12.0} {:8.0}", ours / theirs);
    };
    let mut debugger = addend(&long, Value::Null);
    let steps = timed(|| (0..3 * FEW).for_each(|_| drop(debugger.go("stepIn"))));
    compare("Steps a second", (3 * FEW, steps), 3 * FEW, &[&format!("stepi {}", 3 * FEW)]);

    let conditional = json!([{ "name": "again", "condition": "x19 == -1" }]);
    let time = least(2, || to_the_end(&mut addend(&long, conditional.clone()), MANY));
    compare(
        "Conditional breakpoint hits a second",
        (MANY, time),
        FEW,
        &["break again if $x19 == -1", "continue"],
    );

    let watched = |data: Value| {
        let mut debugger = addend(&long, Value::Null);
        debugger.ask("setDataBreakpoints", json!({ "breakpoints": [data] }));
        (4 * MANY, to_the_end(&mut debugger, MANY))
    };
    let (idle, busy) = (json!({ "dataId": "idle" }), json!({ "dataId": "count", "condition": "x19 == -1" }));
    compare(
        "Instructions a second, watching a neighbour",
        watched(idle),
        4 * FEW,
        &["watch *(long*)&idle", "continue"],
    );
    let commands = ["watch *(long*)&count if $x19 == -1", "continue"];
    compare("Instructions a second, watching with a condition", watched(busy), 4 * FEW, &commands);

    let mut debugger = addend(&long, Value::Null);
    compare(
        "Instructions a second, recording",
        (4 * MANY, to_the_end(&mut debugger, MANY)),
        4 * FEW,
        &["record full", "continue"],
    );
    let back = (0..20).map(|_| timed(|| drop(debugger.go("stepBack")))).max().unwrap_or_default();
    println!("{:48} {back:12.1?}", "Slowest of 20 steps back, after 100 million");
}
