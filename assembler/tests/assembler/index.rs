//! What the editor is told of a file's names.

use std::fmt::Write;
use std::sync::atomic::AtomicBool;

use addend_assembler::index::NameKind;
use addend_syntax::{Loc, MemoryFiles, SourceFile};
use expect_test::expect;

use crate::support::options;

#[test]
fn names_with_their_occurrences() {
    let text = "\
.global f
n = 2
.macro bump r
  add \\r, \\r, #n
.endm
count .req x1
f: bump count
1: b 1b
1: add x0, x0, x0, lsl #n
.if 0
  nop
.endif
n = 3
  bl ext
.data";
    let source = SourceFile::new("test.s", text);
    let cancel = AtomicBool::new(false);
    let assembly =
        addend_assembler::reassemble(source, &options(""), &MemoryFiles::default(), None, &cancel).unwrap();
    let (index, sources) = (&assembly.index, &assembly.object.sources);
    let line = |loc: Loc| text[..sources.spelling(loc).start as usize].matches('\n').count() + 1;
    let mut shown = String::new();
    for (id, name) in (0..).zip(&index.names) {
        let uses = index
            .occurrences
            .iter()
            .filter(|it| it.name.0 == id)
            .map(|it| format!("{:?} {}", it.role, line(it.loc)));
        let kind = match &name.kind {
            NameKind::Macro(signature) => format!("Macro{:?}", signature.parameters),
            other => format!("{other:?}"),
        };
        writeln!(shown, "{} {kind}: {}", name.text, uses.collect::<Vec<_>>().join(", ")).unwrap();
    }
    expect![[r#"
        bump Macro["r"]: Definition 3, Use 7
        r Parameter: Definition 3, Use 4, Use 4
        count RegisterAlias("x1"): Definition 6, Use 7, Use 7
        .data Section: Definition 15
        f Label: Declaration 1, Definition 7
        n Constant(Some(3)): Definition 2, Use 4, Use 9, Definition 13
        1 NumericLabel: Definition 8, Use 8
        1 NumericLabel: Definition 9
        ext External: Use 14
    "#]]
    .assert_eq(&shown);
    assert_eq!(index.inactive.iter().map(|loc| line(*loc)).collect::<Vec<_>>(), [11]);
    assert_eq!(&*index.expansions[0].text, b"\n  add count, count, #n\n");
}
