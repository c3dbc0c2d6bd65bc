//! Files as people save and paste them, in every language, through the command line and both protocols.

use std::fs;

use addend_tests::client::{Editor, range};
use addend_tests::debugger::Debugger;
use addend_tests::{Project, binary, repository};
use serde_json::{Value, json};

const FOLDER: &str = "mes cours/été";
const MAIN: &str = "#include \"a.h\"\n.global _start\n_start:\n#if N > -1\n  mov x0, #N\n#endif\n  bl twice\n  mov x8, #93\n  svc #0\n.data\n.ascii \"text\"\n";
const FILES: [(&str, &str); 5] = [
    ("main.S", MAIN),
    ("a.h", "#define N \\\n  21\n"),
    (
        "twice.ll",
        "; Doubles.\nsource_filename = \"a\"\ndefine i64 @twice(i64 %n) {\n  %r = add i64 %n, %n\n  ret i64 %r\n}\n",
    ),
    ("a.ld", "ENTRY(\"_start\")\nSECTIONS {\n  . = 0x10000;\n  .text : { *(.text .text.*) }\n}\n"),
    ("addend.toml", "[[program]]\nname = \"a\"\nsources = [\"main.S\", \"twice.ll\"]\nscript = \"a.ld\"\n"),
];

fn arm_files() -> Vec<(&'static str, String)> {
    FILES.map(|(name, text)| (name, text.to_owned())).into()
}

fn described_files() -> Vec<(&'static str, String)> {
    let read = |name| (name, fs::read_to_string(repository().join("examples/toy32").join(name)).unwrap());
    ["toy32.isa", "main.s", "addend.toml"].map(read).into()
}

fn saved(files: &[(&str, String)], save: impl Fn(&str, &str) -> Vec<u8>) -> Project {
    let project = Project::new(&[]);
    files.iter().for_each(|(name, text)| project.write(&format!("{FOLDER}/{name}"), save(name, text)));
    project
}

fn outcome(project: &Project, verb: &str) -> (Option<i32>, String) {
    let output =
        project.command(binary()).current_dir(project.root().join(FOLDER)).arg(verb).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn comment(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("ll") => "; é “😀”\n",
        Some("toml" | "isa") => "# é “😀”\n",
        _ => "/* é “😀” */\n",
    }
}

#[test]
fn every_way_of_saving_runs_the_same() {
    let ways: [fn(&str, &str) -> String; 7] = [
        |_, text| text.replace('\n', "\r\n"),
        |name, text| text.replace('\n', if name == "addend.toml" { "\n" } else { "\r" }),
        |_, text| format!("\u{feff}{text}"),
        |_, text| text.trim_end().to_owned(),
        |_, text| text.replace("  ", "\t"),
        |_, text| format!("\x0c\n{text}\x0c\n"),
        |name, text| format!("{}{text}", comment(name)),
    ];
    for (files, status, printed) in [(arm_files(), 42, ""), (described_files(), 12, "Hello, toy!\n")] {
        for (index, way) in ways.iter().enumerate() {
            let project = saved(&files, |name, text| way(name, text).into());
            assert_eq!(outcome(&project, "run"), (Some(status), printed.to_owned()), "way {index}");
        }
    }
}

#[test]
fn a_pasted_character_is_named_and_its_fix_restores_the_file() {
    let cases = [
        ("main.S", "\"a.h\"", "“a.h”", "U+201C is a curly quote"),
        ("main.S", "> -1", "> –1", "U+2013 is a typographic dash"),
        ("main.S", "mov x8", "mov\u{a0}x8", "U+00A0 is a non-breaking space"),
        ("main.S", "\"text\"", "“text”", "U+201C is a curly quote"),
        ("a.h", "define N", "define\u{a0}N", "U+00A0"),
        ("twice.ll", "\"a\"", "“a”", "U+201C"),
        ("twice.ll", "add i64", "add\u{a0}i64", "U+00A0"),
        ("twice.ll", "ret i64", "ret \u{200b}i64", "U+200B is an invisible character"),
        ("a.ld", ". = 0x", ". =\u{a0}0x", "U+00A0"),
        ("a.ld", "\"_start\"", "“_start”", "U+201C"),
        ("a.ld", ".text .text", ".text\u{a0}.text", "U+00A0"),
        ("addend.toml", "\"a.ld\"", "“a.ld”", "U+201C"),
        ("addend.toml", "name =", "name\u{a0}=", "U+00A0"),
        ("toy32.isa", "unit 32", "unit\u{a0}32", "U+00A0"),
    ];
    for (file, clean, pasted, words) in cases {
        let files = if file == "toy32.isa" { described_files() } else { arm_files() };
        let change =
            |name: &str, text: &str| text.replacen(clean, if name == file { pasted } else { clean }, 1);
        let project = saved(&files, |name, text| change(name, text).into());
        let (status, printed) = outcome(&project, "check");
        assert!(status == Some(1) && printed.contains(words), "{pasted} in {file}: {printed}");

        let mut editor = Editor::start(&project.root().join(FOLDER));
        editor.open(file);
        let is_named = |it: &&Value| it["message"].to_string().contains(words);
        let found = editor.published(file, |all| all.iter().any(|it| is_named(&it)));
        let place = &found.iter().find(is_named).unwrap()["range"];
        let actions =
            editor.about("codeAction", file, json!({ "range": place, "context": { "diagnostics": [] } }));
        let action = actions.as_array().unwrap().iter().find(|it| is_named(&&it["diagnostics"][0])).unwrap();
        let edit = &action["edit"]["changes"][editor.uri(file)][0];
        let [start, end] = ["start", "end"].map(|side| &edit["range"][side]);
        let [line, start, end] =
            [&start["line"], &start["character"], &end["character"]].map(|it| it.as_u64().unwrap() as usize);
        let original = &files.iter().find(|(name, _)| *name == file).unwrap().1;
        let mut mended: Vec<char> = change(file, original).lines().nth(line).unwrap().chars().collect();
        mended.splice(start..end, edit["newText"].as_str().unwrap().chars());
        assert_eq!(String::from_iter(mended), original.lines().nth(line).unwrap());
    }
}

#[test]
fn utf_16_is_named() {
    for files in [arm_files(), described_files()] {
        for (file, _) in &files {
            let wide = |text: &str| {
                [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
            };
            let project = saved(&files, |name, text| if name == *file { wide(text) } else { text.into() });
            let (status, printed) = outcome(&project, "check");
            assert!(status == Some(1) && printed.contains("saved as UTF-16"), "{file}: {printed}");
        }
    }
}

#[test]
fn the_server_and_the_adapter_agree_on_places_in_such_a_file() {
    let shout = |text: &str| {
        text.replace("  bl", "/*😀*/ BL").replace("mov x", "MOV X").replace(".global", ".GLOBAL")
    };
    let project =
        saved(&arm_files(), |_, text| format!("\u{feff}{}", shout(text).replace('\n', "\r\n")).into());
    let folder = project.root().join(FOLDER);

    let mut editor = Editor::start(&folder);
    let definition = editor.at("definition", "main.S", 6, 11)[0].take();
    assert_eq!(definition, json!({ "uri": editor.uri("twice.ll"), "range": range((2, 12), (2, 17)) }));
    assert_eq!(editor.at("hover", "main.S", 6, 11)["range"], range((6, 10), (6, 15)));

    let mut debugger = Debugger::launch(&folder, json!({ "program": "a" }));
    debugger.break_at("main.S", json!([{ "line": 7 }]));
    debugger.go("configurationDone");
    let frame = debugger.ask("stackTrace", json!({ "threadId": 1 }))["stackFrames"][0].take();
    assert_eq!((&frame["line"], &frame["column"]), (&json!(7), &json!(8)));
    assert_eq!(frame["source"]["path"], debugger.source("main.S")["path"]);
    debugger.go("stepIn");
    assert_eq!(debugger.place(), "twice.ll:4");
    assert_eq!(debugger.finish("continue"), 42);
}

/// Other systems refuse a file's name that is not UTF-8.
#[cfg(target_os = "linux")]
#[test]
fn a_link_a_latin_1_name_and_a_latin_1_string_survive_formatting() {
    use std::os::unix::ffi::OsStrExt;

    let project = Project::new(&[]);
    project.write("real.txt", b"\xef\xbb\xbf  mov x0,#1 \r\n.ascii \"\xe9  \"\r\n");
    let link = project.root().join(std::ffi::OsStr::from_bytes(b"\xe9t\xe9.s"));
    std::os::unix::fs::symlink("real.txt", &link).unwrap();
    assert!(project.addend(&["fmt"]).status.success() && link.is_symlink());
    assert_eq!(project.read("real.txt"), b"\xef\xbb\xbf  mov x0, #1\r\n.ascii \"\xe9  \"\r\n");
}
