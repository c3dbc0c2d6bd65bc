use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::{Fixture, check};

const PROJECT: &str = r#"
//- cpu.isa
processor cpu
unit 16
registers R "a register" r{0..6} sp
state R:16 carry:1
calls
  stack sp
fields d:3
operand small = <int signed(n) as value>
define result(value)
  R[d] = value; carry = value[16]
form add
  bits 0001 op d n:8
  syntax <R d>, <small>
    add op=0 "Adds {2} to {1}."
      does result(R[d] + value)
    sub op=1
pseudo clear register "Sets it to nearly nothing."
  sub \register, 1
//- main.s
.global _start
_start: add r1, 5
    clear sp
//- addend.toml
[[program]]
name = "a"
target = "cpu.isa"
sources = ["main.s"]
"#;

/// The project with the cursor at the start of the first `text`.
fn at(text: &str) -> String {
    PROJECT.replacen(text, &format!("<|>{text}"), 1)
}

#[test]
fn names_in_a_description_are_followed() {
    check(
        Definition,
        &at("small>"),
        expect![[r#"
        cpu.isa:8 `small`
    "#]],
    );
    check(
        Definition,
        &at("value)\n    sub"),
        expect![[r#"
        cpu.isa:8 `value`
    "#]],
    );
    check(
        References,
        &at("value[16]"),
        expect![[r#"
        cpu.isa:9 `value` Definition
        cpu.isa:10 `value` Use
        cpu.isa:10 `value` Use
    "#]],
    );
    check(
        References,
        &at("R d>"),
        expect![[r#"
        cpu.isa:3 `R` Definition
        cpu.isa:4 `R` Declaration
        cpu.isa:10 `R` Use
        cpu.isa:13 `R` Use
        cpu.isa:15 `R` Use
    "#]],
    );
    check(
        Outline,
        &at("processor"),
        expect![[r#"
        Section cpu 1
        Register R 3
        Type small 8
        Function result 9-10
        Section add 11-16
          Instruction add 14
          Instruction sub 16
        Macro clear 17-18
    "#]],
    );
}

#[test]
fn a_description_has_hover_and_completion() {
    check(
        Hover,
        &at("result(R"),
        expect![[r#"
        ```isa
        define result(value)
          R[d] = value; carry = value[16]
        ```
    "#]],
    );
    check(
        Hover,
        &at("state"),
        expect![[r#"
        ```isa
        state NAME:BITS
        ```

        The width of each register of a table, or of a single register.
    "#]],
    );
    check(Completions(3), &PROJECT.replace("value[16]", "car<|>"), expect!["carry"]);
    check(
        Tokens,
        "//- a.isa\nprocessor p # why\nform f\n  bits op:8\n  syntax <int op>\n    go \"op\"\n",
        expect![[r#"
        Keyword "processor"
        Section "p"
        Keyword "form"
        Section "f"
        Keyword "bits"
        Variable "op"
        Keyword "syntax"
        Keyword "int"
        Variable "op"
        Instruction "go"
    "#]],
    );
}

#[test]
fn its_assembly_has_hover_and_completion() {
    check(
        Hover,
        &at("add r1"),
        expect![[r#"
            ```asm
            add Rn, n
            ```

            Adds 5 to r1.

            Reads `r1`. Writes `r1`.

            ```text
                 op d   n
            0001 0  001 00000101  0x1105
            ```
        "#]],
    );
    check(
        Hover,
        &PROJECT.replace("r1, 5", "<|>sp, 5"),
        expect![[r#"
        ```asm
        sp
        ```

        16 bits. The stack pointer.
    "#]],
    );
    check(
        Definition,
        &at("clear sp"),
        expect![[r#"
        cpu.isa:17 `clear`
    "#]],
    );
    check(Completions(4), &PROJECT.replace("r1, 5", "<|>"), expect!["r0 r1 r2 r3"]);
}

#[test]
fn editing_a_description_checks_its_programs_again() {
    let mut fixture = Fixture::new(&at("processor"));
    let (file, text) = (fixture.cursor.file, std::fs::read_to_string(fixture.cursor.file.path()).unwrap());
    let mut after = |edited: String| {
        fixture.workspace.open(file, None, &edited);
        fixture.answer(Diagnostics)
    };
    let clean = after(text.clone());
    expect![[r#"
        main.s:2 error[bad-operand]
    "#]]
    .assert_eq(&after(text.replace("r{0..6}", "r0 - r{2..6}")));
    expect![[r#"
        cpu.isa:16 error[bad-description]
    "#]]
    .assert_eq(&after(text.replace("op=1", "op=0")));
    assert_eq!(after(text), clean);
    expect![[r#""#]].assert_eq(&clean);
}

#[test]
fn the_files_of_other_tools_are_left_alone() {
    check(Diagnostics, "//- decoder.isa\ndecode OPCODE {\n    format Integer {\n", expect![[r#""#]]);
}
