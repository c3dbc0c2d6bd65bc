//! Breakpoints of each kind, forwards and backwards.

use addend_debugger::{Breakpoint, Event, Motion, Site};

use crate::fixture::*;

const LOOP: &str = "
.global _start
_start:
    mov x19, #0
    adr x20, total
1:  add x19, x19, #1
    // a comment
    bl accumulate
    cmp x19, #10
    b.ne 1b
    ldr w0, [x20]
    mov x8, #93
    svc #0
accumulate:
    ldr w1, [x20] // so far
    add w1, w1, w19
    str w1, [x20]
    ret
.data
total: .word 0
other: .word 0
";

/// The value of `x19` at each stop, until the run ends.
fn stops(it: &mut Debuggee, motion: Motion) -> Vec<i128> {
    let stop =
        || matches!(it.go(motion), Event::Breakpoint(_) | Event::Watched(..)).then(|| it.number("x19"));
    std::iter::from_fn(stop).collect()
}

fn data(expression: &str, reads: bool) -> Breakpoint {
    plain(Site::Data { expression: expression.into(), reads, writes: !reads })
}

#[test]
fn a_line_with_no_code_stands_for_the_next() {
    let mut it = debug(A64, LOOP);
    let place = it.set(it.breakpoint("a comment")).place.unwrap().unwrap();
    assert_eq!((place.file, place.line), it.line("bl accumulate"));
    let error = it.set(it.breakpoint("total: .word")).place.unwrap_err();
    assert_eq!(error.0, "there is no instruction on or after this line");
}

#[test]
fn the_first_instruction_can_have_a_breakpoint() {
    let mut it = debug(A64, LOOP);
    it.set(it.breakpoint("_start:"));
    it.walk(&[(Motion::Start, "mov x19, #0")]);
    assert_eq!(it.go(Motion::Continue), Event::Exited(55));
}

#[test]
fn conditions_and_hit_counts_pick_the_same_stops_in_both_directions() {
    let cases: [(_, _, &[i128]); 5] = [
        (Some("x19 % 4 == 0"), None, &[4, 8]),
        (Some("[total] > 30"), None, &[8, 9, 10]),
        (None, Some("3"), &[3]),
        (None, Some(">= 9"), &[9, 10]),
        (Some("x19 > 4"), Some("% 2"), &[6, 8, 10]),
    ];
    for (condition, hit_count, wanted) in cases {
        let mut it = debug(A64, LOOP);
        let (condition, hit_count) = (condition.map(Into::into), hit_count.map(Into::into));
        it.set(Breakpoint { condition, hit_count, ..it.breakpoint("cmp x19") });
        it.set(plain(Site::Function("accumulate - 4".into())));
        let forwards: Vec<_> =
            (0..=wanted.len()).map(|_| (it.go(Motion::Continue), it.number("x19")).1).collect();
        assert_eq!((&forwards[..wanted.len()], it.here().as_str()), (wanted, "svc #0"));
        assert!(stops(&mut it, Motion::Reverse).iter().rev().eq(wanted));
        assert_eq!(stops(&mut it, Motion::Continue), forwards);
    }
}

#[test]
fn a_bad_condition_is_refused_with_its_reason() {
    let mut it = debug(A64, LOOP);
    let mut refusal = |condition: &str| {
        it.set(Breakpoint { condition: Some(condition.into()), ..it.breakpoint("cmp x19") })
            .place
            .unwrap_err()
            .0
    };
    assert_eq!(refusal("x19 = 3"), "to compare two values, write `==`");
    assert_eq!(refusal("[totl]"), "`totl` is not a register, a label or a constant; did you mean `total`?");
}

#[test]
fn a_log_point_prints_once_however_often_it_is_replayed() {
    let mut it = debug(A64, LOOP);
    let (condition, message) = (Some("x19 < 3".into()), Some("{x19}: {[total]}".into()));
    it.set(Breakpoint { condition, message, ..it.breakpoint("cmp x19") });
    it.set(plain(Site::Instruction("accumulate - 4".into())));
    for motion in [Motion::Continue, Motion::Reverse, Motion::Continue] {
        it.go(motion);
    }
    assert_eq!((it.here().as_str(), it.output()), ("svc #0", "1: 1\n2: 3\n"));
}

#[test]
fn a_function_breakpoint_stops_at_each_call() {
    let mut it = debug(A64, LOOP);
    assert!(it.set(plain(Site::Function("total".into()))).place.is_err());
    it.set(plain(Site::Function("accumulate".into())));
    assert_eq!(stops(&mut it, Motion::Continue), (1..=10).collect::<Vec<_>>());
}

#[test]
fn data_breakpoints_watch_memory_and_registers() {
    let mut it = debug(A64, LOOP);
    it.set(Breakpoint { condition: Some("[total] == 6".into()), ..data("total", false) });
    let text = |event| if let Event::Watched(_, text) = event { text } else { panic!("{event:?}") };
    assert_eq!(text(it.go(Motion::Continue)), "main.s:16 wrote total, which is now 6");
    it.set(data("total", true));
    assert_eq!(text(it.go(Motion::Reverse)), "main.s:14 is about to use total, which is 3");
    it.set(data("x19", false));
    assert_eq!(text(it.go(Motion::Continue)), "main.s:5 wrote x19, which is now 4");
    it.set(data("other", false));
    assert_eq!(it.go(Motion::Continue), Event::Exited(55));
}

#[test]
fn goes_to_the_last_write() {
    let mut it = debug(A64, LOOP);
    it.run_to("svc #0");
    let mut ask = |expression| it.session.go_to_last_write(0, expression).unwrap_or_else(|error| error.0);
    assert_eq!(ask("other"), "nothing has written other since the program started");
    assert_eq!(ask("total"), "main.s:16 changed total from 45 (0x2d) to 55 (0x37)");
    assert_eq!(ask("w19"), "main.s:5 changed w19 from 9 to 10 (0xa)");
    assert_eq!(it.here(), "1: add x19, x19, #1");
}

#[test]
fn a_change_in_the_past_takes_back_the_hits_after_it() {
    let mut it = debug(A64, LOOP);
    it.set(Breakpoint { hit_count: Some("5".into()), ..it.breakpoint("cmp x19") });
    it.go(Motion::Start);
    it.session.go_to_last_write(0, "x19").unwrap();
    it.session.assign(0, "x19", "7").unwrap();
    it.walk(&[(Motion::Continue, "cmp x19, #10")]);
    assert_eq!(it.number("x19"), 8);
}
