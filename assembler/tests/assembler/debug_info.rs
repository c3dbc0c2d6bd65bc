//! Line tables, as LLVM's tools read them.

use std::process::Command;

use expect_test::expect;

use crate::support::{assemble, problems};

/// The rows of the object's line table, once the whole of its DWARF has been verified.
fn rows(flags: &str, text: &str) -> String {
    let assembly = assemble(flags, text);
    assert_eq!(problems(&assembly), "");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, addend_linker_core::write_object(&assembly.object).unwrap()).unwrap();
    let dump = |option| {
        let output =
            Command::new("llvm-dwarfdump-22").arg(option).arg(file.path()).output().expect("the tool runs");
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    dump("--verify");
    let table = dump("--debug-line");
    let wanted =
        table.lines().map(str::trim).filter(|line| line.starts_with("0x") || line.starts_with("name:"));
    wanted
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ").replace("000000000000", "") + "\n")
        .collect()
}

#[test]
#[ignore = "needs llvm-dwarfdump-22"]
fn the_assembly_describes_itself_under_g() {
    let text = ".macro two\nnop\nnop\n.endm\nf: two\n.rept 2\nnop\n.endr\n.section .init,\"ax\"\nret";
    for triple in ["aarch64-linux-gnu", "aarch64-pc-windows-msvc"] {
        expect![[r#"
            name: "test.s"
            0x0000 5 0 1 0 0 0 is_stmt
            0x0008 7 0 1 0 0 0 is_stmt
            0x0010 7 0 1 0 0 0 is_stmt end_sequence
            0x0000 10 0 1 0 0 0 is_stmt
            0x0004 10 0 1 0 0 0 is_stmt end_sequence
        "#]]
        .assert_eq(&rows(&format!("-g --target {triple}"), &text.replace("\"ax\"", "\"x\"")));
    }
}

#[test]
#[ignore = "needs llvm-dwarfdump-22"]
fn loc_gives_the_rows() {
    let text = ".file 0 \"/src\" \"a.c\"\n.file 1 \"b.h\"\n.loc 0 10 2 prologue_end\nnop\n.space 400\n.loc 1 300 0 is_stmt 0 discriminator 3\nret";
    expect![[r#"
        name: "a.c"
        name: "b.h"
        0x0000 10 2 0 0 0 0 is_stmt prologue_end
        0x0194 300 0 1 0 3 0
        0x0198 300 0 1 0 0 0 end_sequence
    "#]]
    .assert_eq(&rows("", text));
}
