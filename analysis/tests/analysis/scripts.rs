use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::check;

const FIRMWARE: &str = r"
//- link.ld
MEMORY
{
    /* Where code lives. */
    FLASH (rx) : ORIGIN = 0x1000, LENGTH = 64K
    RAM (rw) : ORIGIN = 0x20000, LENGTH = 4K
}
SECTIONS
{
    .text : { *(.text) } > FLASH
    .data :
    {
        data_start = .;
        *(.data)
    } > RAM AT> FLASH
}
stack_top = ORIGIN(RAM) + LENGTH(RAM);
//- start.s
.global _start
_start: ldr x0, =stack_top
    b _start
.space 42000
.data
.quad 1
";

/// The firmware with the cursor in the first `word`.
fn at(word: &str) -> String {
    FIRMWARE.replacen(word, &format!("<|>{word}"), 1)
}

#[test]
fn regions_and_symbols_are_followed() {
    check(
        References,
        &at("RAM"),
        expect![[r#"
        link.ld:5 `RAM` Definition
        link.ld:14 `RAM` Use
        link.ld:16 `RAM` Use
        link.ld:16 `RAM` Use
    "#]],
    );
    check(
        References,
        &at("stack_top"),
        expect![[r#"
        link.ld:16 `stack_top` Definition
        start.s:2 `stack_top` Use
    "#]],
    );
    check(
        Definition,
        &at("stack_top\n"),
        expect![[r#"
        link.ld:16 `stack_top`
    "#]],
    );
}

#[test]
fn the_outline_has_regions_sections_and_symbols() {
    check(
        Outline,
        &at("MEMORY"),
        expect![[r#"
        Region FLASH 4
        Region RAM 5
        Section .text 9
        Section .data 10-14
          Variable data_start 12
        Variable stack_top 16
    "#]],
    );
    check(
        Folds,
        &at("MEMORY"),
        expect![[r#"
        1-6
        7-15
        10-14
    "#]],
    );
}

#[test]
fn hover_shows_the_layout() {
    check(
        Hover,
        &at("FLASH"),
        expect![[r#"
        ```ld
        FLASH (rx) : ORIGIN = 0x1000, LENGTH = 64K
        ```

        Where code lives.

        From `0x1000` up to `0x11000`. It holds 41 KiB of 64 KiB (64.1%).
    "#]],
    );
    check(
        Hover,
        &at(".data"),
        expect![[r#"
        ```ld
        .data :
        ```

        It has 8 bytes at `0x20000`, stored at `0xb420`.
    "#]],
    );
    check(
        Hover,
        &at("stack_top"),
        expect![[r#"
        ```ld
        stack_top = ORIGIN(RAM) + LENGTH(RAM);
        ```

        At `0x21000`.
    "#]],
    );
    check(
        Hover,
        &at("64K"),
        expect![[r#"
        `65536` = `0x10000` = `0b10000000000000000`
    "#]],
    );
    check(
        Hover,
        &at("LENGTH("),
        expect![[r#"
        ```ld
        LENGTH(region)
        ```

        The size of a memory region.
    "#]],
    );
}

#[test]
fn hints_show_how_full_each_region_is() {
    check(
        Hints,
        &at("MEMORY"),
        expect![[r#"
        4 FLASH 41 of 64 KiB
        5 RAM 8 bytes of 4 KiB
        9 41 KiB
        10 8 bytes
        12 = 0x20000
        16 = 0x21000
    "#]],
    );
}

#[test]
fn completion_depends_on_the_place() {
    check(Completions(9), &FIRMWARE.replace("> RAM", "> <|>"), expect!["FLASH RAM"]);
    check(Completions(9), &FIRMWARE.replace("*(.data)", "*(.d<|>"), expect![".data"]);
    check(Completions(9), &FIRMWARE.replace("*(.data)", "KE<|>"), expect!["KEEP"]);
    check(Completions(9), &FIRMWARE.replace("LENGTH(RAM);", "SIZEOF(<|>);"), expect![".text .data"]);
    check(
        Signature,
        &FIRMWARE.replace("LENGTH(RAM);", "MAX(1, <|>"),
        expect![[r#"
        MAX(a, b) at `b`
    "#]],
    );
}

#[test]
fn an_included_part_is_read_with_its_script() {
    check(
        References,
        r"//- memory.x
MEMORY { RO<|>M : ORIGIN = 0, LENGTH = 1K }
//- link.ld
INCLUDE memory.x
SECTIONS { .text : { *(.text) } > ROM }
",
        expect![[r#"
            link.ld:2 `ROM` Use
            memory.x:1 `ROM` Definition
        "#]],
    );
    check(
        Links,
        r"//- link.ld
INCLUDE memory.x
//- boards/memory.x
",
        expect![[r#"
            link.ld:1 `memory.x` boards/memory.x
        "#]],
    );
}

#[test]
fn the_formatter_indents_by_braces() {
    check(
        Format,
        r"//- a.ld
 SECTIONS
{
  .text : {  
*(.text)
      x = 1 +
          2;
      }
/* end */
}",
        expect![[r#"
            SECTIONS
            {
              .text : {
                *(.text)
                x = 1 +
                      2;
              }
              /* end */
            }
        "#]],
    );
}

#[test]
fn an_input_section_is_followed_between_assembly_and_the_script() {
    let files = |in_source: &str, in_script: &str| {
        format!(
            "//- a.s\n.global _start\n_start: b .\n.section {in_source}.vectors, \"a\"\n.section .vectors.more, \"a\"\n\
            //- a.ld\nSECTIONS {{ .vectors : {{ KEEP(*(SORT({in_script}.vectors*))) }} }}\n"
        )
    };
    check(
        Definition,
        &files("", "<|>"),
        expect![[r#"
        a.s:3 `.vectors`
        a.s:4 `.vectors.more`
    "#]],
    );
    check(
        Hover,
        &files("", "<|>"),
        expect![[r#"
        A pattern for input sections: `.vectors` of a.s, `.vectors.more` of a.s.
    "#]],
    );
    check(
        References,
        &files("<|>", ""),
        expect![[r#"
        a.ld:1 `.vectors` Use
        a.s:3 `.vectors` Definition
    "#]],
    );
    check(
        Rename(".table"),
        &files("<|>", ""),
        expect![[r#"
        //- a.ld
        SECTIONS { .vectors : { KEEP(*(SORT(.table*))) } }
        //- a.s
        .global _start
        _start: b .
        .section .table, "a"
        .section .vectors.more, "a"
    "#]],
    );
    check(
        Rename(".code"),
        "<|>.text\n",
        expect![[r#"
        `.text` is a standard section, which the tools know by that name
    "#]],
    );
}
