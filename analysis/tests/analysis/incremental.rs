//! Whatever was edited on the way, a workspace answers as a fresh one does.

use std::collections::BTreeMap;
use std::path::Path;

use addend_analysis::{Cursor, HintSettings, Stale, Workspace};
use addend_syntax::FileId;

use crate::fixture::{Fixture, Query};

const FILES: &str = r#"
//- main.S
#include "shared.h"
.global _start
_start:
    bl helper
    adrp x1, total
    ldr x0, [x1, :lo12:total]
    twice nop
1:  b 1b
//- helper.s
.global helper, total
helper: ret
.data
.balign 8
total: .quad stack_top
//- other.s
.global _start
_start: bl private
    b .
//- spare.s
.global spare
spare:
privat: ret
//- shared.h
#define LIMIT 4
.macro twice what
    \what
    \what
.endm
//- link.ld
MEMORY { ROM : ORIGIN = 0x1000, LENGTH = 64 }
SECTIONS { .text : { *(.text) } > ROM .data : { *(.data) } > ROM stack_top = .; }
//- addend.toml
silence = []
"#;

const INSERTIONS: &[&str] = &[
    "\n",
    "\r\n",
    ";",
    "\"",
    "/*",
    "(",
    "\\",
    "é",
    "😀",
    " x19",
    "\n.byte 1\n",
    "\n.space 64\n",
    "\nhelper:\n",
    "\n.global _start\n_start:\n",
    "\n bl nowhere\n",
    "\n bl spare\n",
    "\nprivate:\n",
    "\n.global nowhere\nnowhere:\n",
    "\n.weak helper\n",
    "\n mov r0, r1\n",
    "\n.if 0\n",
    "\n.macro m a\n",
    "\n#define ret nop\n",
    "\n#include \"helper.s\"\n",
    "\n// RUN: x\n",
    "\n[[program]]\nname = \"p\"\nsources = [\"*.s\"]\n",
];

#[test]
fn random_edits_give_what_a_fresh_workspace_does_and_no_query_panics() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let Fixture { root, workspace, .. } = &mut Fixture::new(FILES);
        let files = ["main.S", "helper.s", "other.s", "spare.s", "shared.h", "link.ld", "addend.toml"]
            .map(|name| FileId::new(root.join(name)));
        let mut texts = files.map(|file| std::fs::read_to_string(file.path()).unwrap());
        files.iter().zip(&texts).for_each(|(file, text)| workspace.open(*file, None, text));
        for _ in 0..12 {
            let which = random.usize(..files.len());
            let text = &mut texts[which];
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..3) * random.usize(..12));
            let inserted = INSERTIONS[random.usize(..INSERTIONS.len())];
            text.replace_range(start..end, inserted);
            workspace.edit(files[which], start..end, inserted);

            let mut fresh = Workspace::default();
            fresh.change_folders(std::slice::from_ref(root), &[]);
            files.iter().zip(&texts).for_each(|(file, text)| fresh.open(*file, None, text));
            let offsets = [start, start + inserted.len(), random.usize(..=texts[which].len())];
            let cursors = offsets.map(|offset| Cursor {
                file: files[which],
                offset: texts[which].floor_char_boundary(offset) as u32,
            });
            assert_eq!(answers(workspace, &cursors), answers(&fresh, &cursors), "seed {seed}: {texts:#?}");
        }
    }
}

/// Whole lines, so that most versions still assemble and link.
const LINES: &[&str] = &[
    "bl helper",
    "bl nowhere",
    "bl spare",
    "bl in_c",
    "bl in_ir",
    "ret",
    "mov x19, #1",
    "mov x0, #LIMIT",
    "mov x0, #OTHER",
    "twice nop",
    "nowhere:",
    "private:",
    ".global nowhere",
    ".global private",
    ".weak spare",
    ".byte 1",
    ".space 64",
    ".data",
    "#include \"extra.h\"",
    ".include \"spare.s\"",
    "#define OTHER 1",
    "int in_c;",
    "define void @in_ir() { ret void }",
    "nowhere = 8;",
    "exclude = [\"spare.s\"]",
];

#[test]
fn any_series_of_edits_openings_and_changes_on_the_disk_leaves_the_diagnostics_of_a_fresh_start() {
    for seed in 0..std::env::var("ADDEND_SEEDS").map_or(10, |count| count.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let Fixture { root, workspace, cursor, .. } = &mut Fixture::new(FILES);
        let names =
            ["main.S", "main.S", "helper.s", "other.s", "spare.s", "shared.h", "link.ld", "addend.toml"];
        let names = [&names[..], &["new.s", "inc/extra.h", "more.c", "more.ll"]].concat();
        let saved = |file: FileId| std::fs::read_to_string(file.path()).unwrap_or_default();
        let mut open = BTreeMap::from([(cursor.file, saved(cursor.file))]);
        for step in 0..40 {
            let file = FileId::new(root.join(random.choice(&names).unwrap()));
            let mut text = open.get(&file).cloned().unwrap_or_else(|| saved(file));
            let starts: Vec<usize> =
                [0].into_iter().chain(text.match_indices('\n').map(|it| it.0 + 1)).collect();
            let line = random.usize(..starts.len());
            let (range, inserted) = match starts.get(line + 1).filter(|_| random.u8(..3) == 0) {
                Some(next) => (starts[line]..*next, String::new()),
                None => (starts[line]..starts[line], format!("{}\n", random.choice(LINES).unwrap())),
            };
            match (open.contains_key(&file), random.u8(..8)) {
                (true, 0) => {
                    open.remove(&file);
                    workspace.close(file);
                }
                (true, _) => {
                    text.replace_range(range.clone(), &inserted);
                    workspace.edit(file, range, &inserted);
                    open.insert(file, text);
                }
                (false, 0..=3) => workspace.open(file, None, open.entry(file).or_insert(text)),
                (false, roll) => {
                    text.replace_range(range, &inserted);
                    write(file.path(), &text);
                    (roll == 4).then(|| std::fs::remove_file(file.path()).unwrap());
                    workspace.files_changed(&[file.path().to_owned()]);
                }
            }
            // Several changes can come between two looks.
            if random.u8(..4) != 0 {
                let mut fresh = Workspace::default();
                fresh.change_folders(std::slice::from_ref(root), &[]);
                open.iter().for_each(|(file, text)| fresh.open(*file, None, text));
                let (edited, fresh) = (workspace.snapshot(), fresh.snapshot());
                assert_eq!(edited.diagnostics(), fresh.diagnostics(), "seed {seed}, step {step}: {open:#?}");
            }
        }
        // What was never saved counts as much as what was, once the file exists.
        for path in open.keys().map(|file| file.path()).filter(|path| !path.exists()) {
            write(path, "");
            workspace.files_changed(&[path.to_owned()]);
        }
        let unsaved = workspace.snapshot().diagnostics().clone();
        open.iter().for_each(|(file, text)| std::fs::write(file.path(), text).unwrap());
        let mut saved = Workspace::default();
        saved.change_folders(std::slice::from_ref(root), &[]);
        open.iter().for_each(|(file, text)| saved.open(*file, None, text));
        assert_eq!(unsaved, *saved.snapshot().diagnostics(), "seed {seed}: {open:#?}");
    }
}

fn write(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

#[test]
fn a_file_that_is_no_longer_included_stands_alone() {
    let include = ".include \"f.s\"\n";
    let files =
        format!("//- m.s\n{include}.global _start\n_start: mov x0, #1\nb f\n//- f.s\n.global f\nf: ret\n");
    let mut fixture = Fixture::new(&files);
    for (removed, typed) in [(0, "\n"), (1, ""), (include.len(), "")] {
        assert_eq!(fixture.answer(Query::Diagnostics), "");
        fixture.workspace.edit(fixture.cursor.file, 0..removed, typed);
    }
    assert_eq!(fixture.answer(Query::Diagnostics), "");
}

#[test]
fn a_header_in_a_new_folder_is_found_and_an_ignored_folder_is_walked_for_once() {
    let mut fixture = Fixture::new("//- m.S\n#include \"n.h\"\nmov x0, #N\n//- .gitignore\nout\n");
    assert_eq!(fixture.answer(Query::Diagnostics), "m.S:1 warning[missing-header]\n");
    for (name, matters) in [("new/inc/n.h", true), ("out/a.txt", true), ("out/b.txt", false)] {
        let path = fixture.root.join(name);
        write(&path, "#define N 1\n");
        assert_eq!(fixture.workspace.files_changed(&[path]), matters, "{name}");
        assert_eq!(fixture.answer(Query::Diagnostics), "");
    }
}

fn answers(workspace: &Workspace, cursors: &[Cursor]) -> Vec<String> {
    let (snapshot, file) = (workspace.snapshot(), cursors[0].file);
    let whole = snapshot.document(file).unwrap().whole();
    let settings = HintSettings { bytes: true, sizes: true, veneers: true, regions: true, types: true };
    let of_file = (
        snapshot.diagnostics(),
        snapshot.configuration(file.path()),
        snapshot.outline(file),
        snapshot.folds(file),
        snapshot.tokens(whole),
        snapshot.hints(whole, settings),
    );
    let mut answers = vec![
        format!("{of_file:?}"),
        format!("{:?}", (snapshot.format(file, "\t"), snapshot.fixes(whole), snapshot.runnables(file))),
    ];
    for &at in cursors {
        answers.push(format!(
            "{:?}",
            (
                snapshot.hover(at),
                snapshot.references(at),
                snapshot.rename(at, "other"),
                snapshot.expansion(at)
            )
        ));
        answers.push(format!(
            "{:?}",
            (
                snapshot.completions(at),
                snapshot.signature_help(at),
                snapshot.selections(at),
                snapshot.outgoing_calls(at)
            )
        ));
    }
    answers
}

#[test]
fn what_is_typed_in_a_file_that_is_not_linked_counts_before_it_is_saved() {
    let cases = [
        ("//- x86.s\nmovq %rax, %rbx\n//- a.s\n.global _start\n_start: mov x0, #1\nb gone\n", "gone: "),
        ("//- sizes.h\n\n//- a.S\n.global _start\n_start: mov x0, #LIMIT\n", "#define LIMIT 4"),
        ("//- macros.s\n\n//- a.S\n.global _start\n_start: mov x0, #1\ntwice\n", ".macro twice\n.endm"),
    ];
    for (files, typed) in cases {
        let mut fixture = Fixture::new(files);
        let before = fixture.answer(Query::Diagnostics);
        fixture.workspace.edit(fixture.cursor.file, 0..0, typed);
        let edited = fixture.answer(Query::Diagnostics);
        let saved = Fixture::new(&files.replacen('\n', &format!("\n{typed}"), 1)).answer(Query::Diagnostics);
        assert_eq!((&edited, edited == before), (&saved, false), "{files}");
        fixture.workspace.edit(fixture.cursor.file, 0..typed.len(), "");
        assert_eq!(fixture.answer(Query::Diagnostics), before, "{files}");
    }
}

#[test]
fn an_edit_stops_work_on_the_snapshot_before_it() {
    let mut fixture = Fixture::new(FILES);
    let old = fixture.workspace.snapshot();
    fixture.workspace.edit(fixture.cursor.file, 0..0, "\n");
    assert!(Stale::catch(std::panic::AssertUnwindSafe(|| old.diagnostics().len())).is_err());
    assert_eq!(fixture.answer(Query::Diagnostics), "other.s:2 error[undefined-symbol]\n");
}

#[test]
fn an_edit_in_a_tree_of_5000_files_reads_one_again() {
    let names: Vec<String> = (0..5000).map(|index| format!("part{}/f{index}.s", index / 50)).collect();
    let files = names.iter().enumerate().map(|(index, name)| {
        let text = match index % 50 {
            0 => format!(".global _start\n_start: b f{}\n", index + 1),
            49 => format!(".global f{index}\nf{index}: ret\n"),
            _ => format!(".global f{index}\nf{index}: b f{}\n", index + 1),
        };
        (name.as_str(), text)
    });
    let mut fixture = Fixture::of_files(files);
    assert_eq!(fixture.answer(Query::Diagnostics), "");
    assert_eq!(fixture.workspace.progress(), (5000, 5000));
    fixture.workspace.edit(fixture.cursor.file, 25..27, "gone");
    assert_eq!(fixture.answer(Query::Diagnostics), "part0/f0.s:2 error[undefined-symbol]\n");
    assert_eq!(fixture.workspace.progress(), (1, 1));
}
