//! Processors that a user describes.

use std::path::Path;

use addend_debugger::{Event, Motion};

use crate::fixture::*;

fn description(name: &str) -> String {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples");
    examples.join(name).join(format!("{name}.isa")).display().to_string()
}

#[test]
fn a_big_endian_processor_whose_calls_push() {
    let text = "
.global _start, double
_start:
    ld a, #21
    call double
    halt
double:
    ld b, a
    add b
    ret
.data
pair: .byte 1, 2
";
    let mut it = debug(&description("tiny8"), text);
    it.walk(&[(IN, "call double"), (IN, "ld b, a"), (Motion::Out, "halt"), (BACK, "ret")]);
    assert_eq!((it.number("a"), it.number("u16[pair]")), (42, 0x102));
    assert_eq!(it.number("[sp]"), it.number("double - 1"));
    let titles: Vec<_> = it.session.groups(0).unwrap().into_iter().map(|(title, _)| title).collect();
    assert!(!titles.contains(&"Vector registers"), "{titles:?}");
    let code: Vec<_> =
        it.session.disassemble(it.session.machine().pc(), -3, 4).into_iter().map(|it| it.text).collect();
    assert_eq!(code, ["halt", "ld b, a", "add b", "ret"]);
    assert_eq!(it.go(Motion::Continue), Event::Exited(42));
}

#[test]
fn the_calling_convention_comes_from_the_description() {
    let text = ".global _start, work\n_start:\n call work\nwork:\n li s1, 5\n ret\n";
    let Event::Explained(explanation) =
        debug(&description("rv32").replace("rv32.isa", "rv32im.isa"), text).go(Motion::Start)
    else {
        panic!("it did not stop")
    };
    assert_eq!(explanation.summary, "`work` returns with s1 changed from 0x0 to 0x5");
}
