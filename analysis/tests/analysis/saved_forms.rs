//! Files as people save them give the answers that clean ones do.

use crate::fixture::{Fixture, Query};

const FILES: &[(&str, &str)] = &[
    (
        "main.S",
        "#include \"limit.h\"\n.global _start\n_start:\n    mov x0, #LIMIT\n    bl hel<|>per\n    bl gone\n    b .\n",
    ),
    ("limit.h", "#define LIMIT \\\n    4\n"),
    ("helper.s", ".global helper\n// Loses a register.\nhelper:\n    mov x19, #1\n    ret\n"),
    (
        "link.ld",
        "MEMORY { ROM : ORIGIN = 0x1000, LENGTH = 8 }\nSECTIONS {\n    .text : { *(.text) } > ROM\n}\n",
    ),
    (
        "addend.toml",
        "[[program]]\nname = \"a\"\nsources = [\"*.S\", \"*.s\"]\nscript = \"link.ld\"\nflags = [\"-odd\"]\n",
    ),
];

fn answers(save: impl Fn(&str) -> String) -> String {
    let saved = FILES.iter().map(|(name, text)| (*name, save(text)));
    let mut fixture = Fixture::of_files(saved);
    let queries =
        [Query::Diagnostics, Query::References, Query::Hover, Query::Outline, Query::Callers, Query::Hints];
    queries.map(|query| fixture.answer(query)).concat()
}

#[test]
fn line_endings_marks_and_blanks_change_no_answer() {
    let clean = answers(|text| text.to_owned());
    for code in ["ignored-flag", "callee-saved-lost", "region-overflow", "undefined-symbol"] {
        assert!(clean.contains(code), "{clean}");
    }
    assert_eq!(answers(|text| text.replace('\n', "\r\n")), clean);
    assert_eq!(answers(|text| format!("\u{feff}{text}")), clean);
    assert_eq!(answers(|text| text.trim_end().to_owned()), clean);
    assert_eq!(answers(|text| text.replace("    ", "\t")), clean);
    assert_eq!(answers(|text| text.replace("    ret", "\x0c    ret /* é😀 */")), clean);
    let shouted =
        |text: &str| text.replace("mov x", "MOV X").replace("bl ", "BL ").replace(".global", ".GLOBAL");
    assert_eq!(answers(|text| shouted(text)), clean);
}
