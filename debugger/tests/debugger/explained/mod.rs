//! Each explained stop, on a faulty program and on its repaired twin.
//!
//! The two are one text: a line that starts with `-` is only in the faulty one, and with `+` only in the other.

mod calls;
mod faults;
mod firmware;
mod values;

use addend_debugger::{Event, Filter, Motion};
use expect_test::Expect;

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
