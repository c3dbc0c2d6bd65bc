//! The `addend/*` requests of the language server, which the editors draw their views from.

use addend_tests::Project;
use addend_tests::client::Editor;
use expect_test::expect;
use serde_json::{Value, json};

fn ask(editor: &mut Editor, view: &str, file: &str, line: u32) -> Value {
    let position = json!({ "line": line, "character": 4 });
    editor.ask(
        &format!("addend/{view}"),
        json!({ "textDocument": { "uri": editor.uri(file) }, "position": position }),
    )
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().expect("a list").iter()
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

/// Each line, after the number of the source line that it leads to.
fn lines(lines: &Value) -> String {
    let number =
        |line: &Value| line["location"]["range"]["start"]["line"].as_u64().map(|it| (it + 1).to_string());
    each(lines)
        .map(|line| {
            format!("{:>2}| {}", number(line).unwrap_or_default(), text(&line["text"])).trim_end().to_owned()
                + "\n"
        })
        .collect()
}

fn flow(file: &str, source: &str, line: u32) -> String {
    let project = Project::new(&[(file, source)]);
    let flow = ask(&mut Editor::start(project.root()), "controlFlow", file, line);
    let block = |(index, block): (usize, &Value)| {
        let edges = each(&flow["edges"]).filter(|edge| edge["from"] == index);
        let edges =
            edges.map(|edge| format!(" {} {}->{}", text(&edge["kind"]), text(&edge["label"]), edge["to"]));
        format!(
            "[{index}] {}{}\n{}",
            text(&block["label"]),
            edges.collect::<String>(),
            lines(&block["lines"])
        )
    };
    format!("{}\n{}", text(&flow["title"]), each(&flow["blocks"]).enumerate().map(block).collect::<String>())
}

const START: &str = ".macro load register, name
    adrp \\register, \\name
    ldr \\register, [\\register, :lo12:\\name]
.endm
    .global _start
_start:
    load x0, count
1:  bl step
    cbnz x0, 1b
    .data
    .balign 8
count: .quad 3, step
";
const STEP: &str = "    .global step\nstep:\n    sub x0, x0, #1\n    ret\n";

#[test]
fn the_listing_has_linked_bytes_and_expanded_text() {
    let project = Project::new(&[("start.s", START), ("step.s", STEP)]);
    expect![[r#"
         1| section .text
         6| _start:
         7| 004000e8  90000080       adrp x0, count
         7| 004000ec  f9408000       ldr x0, [x0, :lo12:count]
         8| 1:
         8| 004000f0  94000002       bl step
         9| 004000f4  b5ffffe0       cbnz x0, 1b
          |
        10| section .data
        12| count:
        12| 00410100  03 00 00 00 …  .quad 3, step
    "#]]
    .assert_eq(&lines(&ask(&mut Editor::start(project.root()), "listing", "start.s", 0)["lines"]));
}

#[test]
fn a_long_listing_keeps_to_the_cursor() {
    let source: String = (0..9000).map(|number| format!("mov x0, #{number}\n")).collect();
    let project = Project::new(&[("long.s", &source)]);
    let mut editor = Editor::start(project.root());
    for line in [0, 4500, 8999] {
        let listing = lines(&ask(&mut editor, "listing", "long.s", line)["lines"]);
        assert!(listing.contains(&format!("mov x0, #{line}\n")) && listing.contains("more statements"));
        assert_eq!(listing.matches("mov").count(), 4000);
    }
}

#[test]
fn branches_are_found_through_macros_and_data_is_left_out() {
    let source = ".macro until_zero to
    cbnz x0, \\to
.endm
    .global f
f:  ldr x1, =0x123456789abc
1:  sub x0, x0, #1
    until_zero 1b
    tbz x1, #0, f
    b.eq elsewhere
    ret
    .ltorg
    .global g
g:  ret
";
    expect![[r#"
        f
        [0] f always ->1
         5| ldr x1, =0x123456789abc
        [1] 1 taken ->1 otherwise ->2
         6| sub x0, x0, #1
         7| cbnz x0, 1b
        [2]  taken ->0 otherwise ->3
         8| tbz x1, #0, f
        [3]  otherwise ->4
         9| b.eq elsewhere
        [4] 
        10| ret
    "#]]
    .assert_eq(&flow("a.s", source, 5));
}

#[test]
fn a_conditional_return_and_a_jump_table_are_drawn() {
    let source = "    .syntax unified
    .cpu cortex-m4
    .thumb_func
f:  cmp r0, #1
    it hi
    bxhi lr
    tbb [pc, r0]
.Ltable: .byte (.Lzero - .Ltable) / 2, (.Lone - .Ltable) / 2
.Lzero: movs r0, #5
    bx lr
.Lone: bx lr
";
    expect![[r#"
        f
        [0] f otherwise ->1
         4| cmp r0, #1
         5| it hi
         6| bxhi lr
        [1]  always ?->2 always ?->3
         7| tbb [pc, r0]
        [2] .Lzero
         9| movs r0, #5
        10| bx lr
        [3] .Lone
        11| bx lr
    "#]]
    .assert_eq(&flow("a.s", source, 4));
}

#[test]
fn an_ir_function_has_its_cases_on_its_edges() {
    let source = "define i32 @f(i32 %x, i1 %c) {
  switch i32 %x, label %other [i32 1, label %small i32 2, label %small]
small:
  br i1 %c, label %other, label %small, !note !{}
other:
  ret i32 0
}
";
    expect![[r#"
        @f
        [0] 0 otherwise default->2 taken 1, 2->1
         2| switch i32 %x, label %other [i32 1, label %small i32 2, label %small]
        [1] small taken true->2 otherwise false->1
         4| br i1 %c, label %other, label %small
        [2] other
         6| ret i32 0
    "#]]
    .assert_eq(&flow("a.ll", source, 0));
}

#[test]
fn the_memory_map_follows_an_edit_into_overflow() {
    let script = "MEMORY { ROM : ORIGIN = 0x1000, LENGTH = 1K\n  RAM : ORIGIN = 0x8000, LENGTH = 64 }
SECTIONS {\n  .text : { *(.text) } > ROM\n  .data : { *(.data) } > RAM AT > ROM\n}";
    let project = Project::new(&[("start.s", START), ("step.s", STEP), ("map.ld", script)]);
    let mut editor = Editor::start(project.root());
    editor.open("start.s");
    editor.edit("start.s", (12, 0), (12, 0), "buffer: .space 100\n");
    let map = ask(&mut editor, "memoryMap", "map.ld", 0);
    expect![[r#"
          | start (aarch64-linux-gnu)
          |
         1| ROM at 0x00001000: 140 bytes of 1 KiB, 884 bytes free
         4|   0x00001000    24 bytes  .text
         6|   0x00001000    16 bytes    _start
         2|   0x00001010     8 bytes    step
         5|   0x00001018   116 bytes  .data  runs at 0x00008000
          |
         2| RAM at 0x00008000: 116 bytes of 64 bytes, 52 bytes too small
         5|   0x00008000   116 bytes  .data  stored at 0x00001018
        13|   0x00008010   100 bytes    buffer
        12|   0x00008000    16 bytes    count
    "#]]
    .assert_eq(&lines(&map["lines"]));
    let (stored, running) = (&map["regions"][0]["sections"][1], &map["regions"][1]["sections"][0]);
    assert_eq!((&stored["kind"], &stored["overflows"]), (&json!("load"), &json!(false)));
    assert_eq!((&running["kind"], &running["overflows"]), (&json!("data"), &json!(true)));
}

#[test]
fn the_status_gives_its_reasons() {
    let project =
        Project::new(&[("start.s", START), ("step.s", STEP), ("m0/alone.s", ".cpu cortex-m0\nbx lr\n")]);
    let mut editor = Editor::start(project.root());
    let mut status = |file| {
        let status = ask(&mut editor, "status", file, 0);
        ["programReason", "targetReason", "lineComment"]
            .map(|key| text(&status[key]).to_owned() + "\n")
            .concat()
    };
    expect![[r#"
        start.s is in the program `start`, because it defines the entry point `_start`.
        The target is aarch64-linux-gnu, because that best fits the instructions, directives and flags of this file and its neighbours.
        //
        step.s is in the program `start`, because start.s defines the entry point `_start` and needs it.
        The target is aarch64-linux-gnu, because that best fits the instructions, directives and flags of this file and its neighbours.
        //
        alone.s is in no program, so the names that it leaves undefined are not errors.
        The target is thumbv6m-none-eabi, because that best fits the instructions, directives and flags of this file and its neighbours.
        @
    "#]].assert_eq(&["start.s", "step.s", "m0/alone.s"].map(&mut status).concat());
    assert_eq!(ask(&mut editor, "memoryMap", "m0/alone.s", 0), Value::Null);
}

/// The new text of `addend.toml`, or why there is none.
fn configure(project: &Project, file: &str, mut choice: Value) -> String {
    let mut editor = Editor::start(project.root());
    choice["textDocument"] = json!({ "uri": editor.uri(file) });
    let answer = editor.request("addend/configure", choice);
    let edit = answer["result"]["documentChanges"].as_array().and_then(|changes| changes.last());
    text(edit.map_or(&answer["error"]["message"], |edit| &edit["edits"][0]["newText"])).to_owned()
}

#[test]
fn a_choice_is_written_into_the_configuration_and_the_rest_is_kept() {
    let project = Project::new(&[("start.s", START), ("step.s", STEP)]);
    expect![[r#"
        [[program]]
        name = "start"
        target = "aarch64-none-elf"
        sources = ["start.s", "step.s"]
    "#]]
    .assert_eq(&configure(&project, "step.s", json!({ "target": "aarch64-none-elf" })));
    project
        .write("addend.toml", "# Mine.\n[[program]]\nname = 'a'  # Kept.\nsources = ['step.s', 'sta*.s']\n");
    expect![[r##"
        # Mine.
        [[program]]
        name = 'a'  # Kept.
        sources = ['sta*.s']

        [[program]]
        name = "b"
        sources = ["step.s"]
    "##]]
    .assert_eq(&configure(&project, "step.s", json!({ "program": "b" })));
    expect!["`a` takes start.s by a pattern, so edit addend.toml by hand"].assert_eq(&configure(
        &project,
        "start.s",
        json!({ "program": "b" }),
    ));
    assert!(configure(&project, "step.s", json!({ "target": "z80" })).contains("not a supported target"));
}

#[test]
fn a_definition_in_a_binary_input_is_its_disassembly() {
    let config = "[[program]]\nname = 'a'\nsources = ['start.s', 'my lib/step.o']\n";
    let project = Project::new(&[("start.s", START), ("my lib/step.txt", STEP), ("addend.toml", config)]);
    assert!(project.addend(&["as", "my lib/step.txt", "-o", "my lib/step.o"]).status.success());
    let capabilities = json!({ "experimental": { "addendDisassembly": true } });
    let mut editor = Editor::with_capabilities(project.root(), capabilities);
    let found = editor.at("definition", "start.s", 7, 8)[0].take();
    let answer = editor.ask("addend/disassembly", json!({ "uri": found["uri"] }));
    expect![[r#"
        // step.o: ELF object for aarch64-linux-gnu

        step:
                 0  d1000400   sub x0, x0, #1
                 4  d65f03c0   ret
    "#]]
    .assert_eq(text(&answer["text"]));
    let line = found["range"]["start"]["line"].as_u64().unwrap() as usize;
    assert_eq!(text(&answer["text"]).lines().nth(line), Some("step:"));
    assert_eq!(Editor::start(project.root()).at("definition", "start.s", 7, 8), json!([]));
}

#[test]
fn hover_on_an_incbin_shows_its_offload_images() {
    let source = "    .section .llvm.offloading, \"e\"\n    .balign 8\n    .incbin \"k.bin\"\n";
    let project = Project::new(&[("a.s", source), ("k.ptx", "hello")]);
    let image = "file=k.ptx,kind=cuda,triple=nvptx64,arch=[a](b)|c";
    assert!(project.addend(&["offload", "pack", "--image", image, "-o", "k.bin"]).status.success());
    expect![[r#"
        | Offload image | Kind | Triple | Arch | Size |
        |---|---|---|---|--:|
        | ptx | cuda | nvptx64 | \[a\]\(b\)\|c | 5 bytes |
    "#]]
    .assert_eq(text(&Editor::start(project.root()).at("hover", "a.s", 2, 6)["contents"]["value"]));
}

#[test]
fn the_line_of_a_stop_has_inline_values() {
    let ir = "define i32 @f(i32 %a) {\n  %b = add i32 %a, %a\n  ret i32 %b\n}\n";
    let project = Project::new(&[("a.s", "mov x5, x6\nldr x0, [x1, x0]\n"), ("b.ll", ir)]);
    let mut editor = Editor::start(project.root());
    let line = json!({ "start": { "line": 1, "character": 0 }, "end": { "line": 1, "character": 0 } });
    let stop = json!({ "range": line, "context": { "frameId": 0, "stoppedLocation": line } });
    for (file, expected) in [("a.s", &["x0", "x1"][..]), ("b.ll", &["%a"])] {
        let values = editor.about("inlineValue", file, stop.clone());
        assert_eq!(each(&values).map(|value| text(&value["expression"])).collect::<Vec<_>>(), expected);
    }
    let above = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 0, "character": 1 } });
    let elsewhere = json!({ "range": above, "context": stop["context"] });
    assert!(editor.about("inlineValue", "a.s", elsewhere).is_null());
}

#[test]
fn a_macro_that_is_defined_within_a_function_does_not_end_it() {
    let source = ".global f\nf: cbz x0, 1f\n.macro unused\n.endm\n    bl helper\n1:  ret\nhelper: ret\n";
    let graph = flow("a.s", source, 4);
    assert!(graph.starts_with("f\n[0] f taken ->2 otherwise ->1\n") && !graph.contains("[3]"), "{graph}");
    assert!(flow("a.s", source, 6).starts_with("helper\n"));
}
