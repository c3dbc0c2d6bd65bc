//! Files as people save them, and the files that they name.

use addend_isa::Options;
use addend_syntax::{Disk, SourceFile};

use crate::support::{assemble, assemble_files, bytes, problems};

const CLEAN: &str =
    ".macro twice r\n  add \\r, \\r, \\r\n.endm\nf: twice x0 // note\n  b f\n.ascii \"ab c\"\n";

#[test]
fn the_headers_of_a_compiler_are_built_in() {
    let text = b"#include <limits.h>\n#include <stdbool.h>\n.word INT_MIN\n.byte UCHAR_MAX, true";
    assert_eq!(bytes(&assemble_files("-nostdinc", &[("test.S", text)])), "00000080 ff01");
}

#[test]
fn every_way_of_saving_gives_the_same_bytes() {
    let saved = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace("  ", "\t").replace("f:", "\u{c}\nf:"),
        CLEAN.replace("note", "n\u{f6}te \u{1f600} it's"),
        CLEAN.replace("add", "ADD").replace("x0", "X0").replace(".macro", ".MACRO").replace(".endm", ".ENDM"),
        format!("{CLEAN}\u{1a}"),
    ];
    for flags in ["", "-x assembler-with-cpp"] {
        for text in &saved {
            assert_eq!(bytes(&assemble(flags, text)), "0000008b ffffff17 61622063", "{flags} {text:?}");
        }
    }
}

#[test]
fn a_string_keeps_bytes_that_are_not_utf8() {
    for path in ["test.s", "test.S"] {
        assert_eq!(bytes(&assemble_files("", &[(path, b".ascii \"\xe9\xff\" // \xfe\n")])), "e9ff");
    }
}

#[test]
fn includes_are_found_beside_the_file_and_in_folders() {
    let files: [(&str, &[u8]); 4] = [
        ("src/test.s", b".include \"near.s\"\n.include \"far.s\"\n.incbin \"caf\xc3\xa9 1.bin\", 1, 2"),
        ("src/near.s", b"\xef\xbb\xbf.byte 1\r\n"),
        ("include/far.s", b".byte 2"),
        ("src/caf\u{e9} 1.bin", b"\0\x03\x04\x05"),
    ];
    assert_eq!(bytes(&assemble_files("-I include", &files)), "01020304");
}

#[test]
fn only_a_regular_file_is_included() {
    let folder = tempfile::tempdir().unwrap();
    let mut paths = vec![folder.path().to_owned()];
    if cfg!(unix) {
        paths.push(folder.path().join("pipe"));
        assert!(std::process::Command::new("mkfifo").arg(&paths[1]).status().unwrap().success());
    }
    for path in paths {
        let source = SourceFile::new("test.s", format!(".incbin {path:?}"));
        let shown = problems(&addend_assembler::assemble(source, &Options::default(), &Disk));
        assert!(shown.contains("it is not a regular file"), "{shown}");
    }
}

#[test]
fn flags_define_symbols() {
    let flags = "-Wa,--defsym,BOARD=0x12 --defsym=STEP=-1 -mcpu=native";
    let text = ".if BOARD == 18\n.byte BOARD, STEP\n.endif\nSTEP = 3\n.byte STEP";
    assert_eq!(bytes(&assemble_files(flags, &[("test.s", text.as_bytes())])), "12ff03");
}
