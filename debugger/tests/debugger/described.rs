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

#[test]
fn a_word_addressed_processor_is_debugged_in_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("words.isa");
    let words = "processor words\nunit 16\naddressing 16\naddress-bits 12\norigin 0x100\nstate A:16
relocation R_W_12 1 unsigned\n  bits _:4 [11:0]
form plain\n  bits 1111000000000000\n  syntax\n    stop\n      does exit(A)
form memory\n  bits 0 op:3 at:12\n  syntax <address at with R_W_12>
    load op=000\n      does A = mem16[at]
    keep op=001\n      does mem16[at] = A
    jump op=010\n      does goto at
";
    std::fs::write(&path, words).unwrap();
    let text = ".global _start\n_start: load first\njump last\nload second\nlast: keep second\nstop
.data\nfirst: .word 5\nsecond: .word 77\n";
    let mut it = debug(&path.display().to_string(), text);
    it.walk(&[(IN, "jump last"), (IN, "last: keep second")]);
    assert_eq!(["A", "[first]", "second - first", "last"].map(|name| it.number(name)), [5, 5, 2, 0x206]);
    let code = it.session.disassemble(it.session.machine().pc(), -1, 3);
    assert_eq!(code.iter().map(|it| it.address).collect::<Vec<_>>(), [0x204, 0x206, 0x208]);
    assert_eq!(it.session.disassemble(0x202, 0, 1)[0].text, "jump 0x206 <last>");
    it.run_to("stop");
    assert_eq!(it.number("[second]"), 5);
    assert_eq!(
        it.session.go_to_last_write(0, "[second]").unwrap(),
        "main.s:5 changed [second] from 77 (0x4d) to 5"
    );
    it.session.jump(0x204).unwrap();
    assert_eq!(it.here(), "load second");
    assert_eq!(it.go(Motion::Continue), Event::Exited(77));
}
