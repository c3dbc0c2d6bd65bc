use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::check;

#[test]
fn a_program_overrides_inference() {
    check(
        Diagnostics,
        r#"
//- addend.toml
[[program]]
name = "both"
target = "aarch64-linux-gnu"
sources = ["src/*.s"]
//- src/a.s
.global _start
_start: b _start
//- src/b.s
.global _start
_start: b _start
//- unlisted.s
.global _start
_start: b nowhere
"#,
        expect![[r#"
            src/b.s:2 error[duplicate-symbol]
        "#]],
    );
}

#[test]
fn each_fault_is_shown_where_it_was_typed() {
    check(
        Diagnostics,
        r#"
//- addend.toml
silence = ["undefined-symbl"]
[[program]]
name = "../up"
target = "x86_64-linux-gnu"
flags = ["-O2", "-mfloat-abi=firm", "--frobnicate", "-I", "include"]
sources = [
    "a.s",
    "absent.s",
    "none/*.s",
    "link.ld",
]
//- a.s
.global _start
_start: b defined_by_absent
"#,
        expect![[r#"
            addend.toml:1 error[invalid-configuration]: `undefined-symbl` is not a diagnostic code; did you mean `undefined-symbol`?
            addend.toml:3 error[invalid-configuration]: a program's name has to be a plain file name, with no folder
            addend.toml:4 error[invalid-configuration]: `x86_64-linux-gnu` is not a supported target: use a little-endian aarch64, arm64, arm or thumb triple, or a `.isa` file
            addend.toml:5 error[invalid-configuration]: `firm` is not a value of `-mfloat-abi`: use `soft`, `softfp` or `hard`
            addend.toml:5 warning[ignored-flag]: `--frobnicate` is not a flag that addend knows, so it has no effect
            addend.toml:8 error[missing-input]
            addend.toml:9 error[missing-input]
            addend.toml:10 error[invalid-configuration]: `link.ld` is a linker script: name it with `script`
        "#]],
    );
    check(
        Diagnostics,
        r#"
//- addend.toml
[[program]]
name = "a"
source = ["a.s"]
//- a.s
.global _start
_start: b nowhere
"#,
        expect![[r#"
            addend.toml:3 error[invalid-configuration]: unknown field `source`, expected one of `name`, `target`, `sources`, `flags`, `script`, `entry`, `format`, `output`, `offload`
        "#]],
    );
}

#[test]
fn a_code_is_silenced_by_line_or_by_folder() {
    check(
        Diagnostics,
        r#"
//- a.s
.global _start
_start:
    bl one // addend: allow undefined-symbol
    bl two
    /* addend: allow duplicate-symbol, undefined-symbol */
    bl three
    bl four
//- quiet/addend.toml
silence = ["undefined-symbol"]
//- quiet/b.s
.global _start
_start: bl five
"#,
        expect![[r#"
            a.s:4 error[undefined-symbol]
            a.s:7 error[undefined-symbol]
        "#]],
    );
}

#[test]
fn excluded_files_are_not_checked() {
    check(
        Diagnostics,
        r#"
//- addend.toml
exclude = ["vendor", "**/*_old.s"]
//- vendor/deep/a.s
    mov x0, x1, x2, x3
//- src/b_old.s
    mov x0, x1, x2, x3
"#,
        expect![],
    );
}

#[test]
fn a_source_in_c_leaves_the_link_open() {
    check(
        Diagnostics,
        r#"
//- addend.toml
[[program]]
name = "mixed"
sources = ["a.s", "b.c"]
//- a.s
.global _start
_start: bl main
//- b.c
int main(void) { return 0; }
"#,
        expect![],
    );
}

#[test]
fn flags_reach_the_linker() {
    let with = |flags: &str| {
        format!(
            "//- addend.toml\n[[program]]\nname = \"a\"\nsources = [\"a.s\"]\nflags = [{flags}]\n\
             //- a.s\n.global begin\nbegin: ldr x0, =limit\n    b .\n.section .text.unused\n    b gone\n"
        )
    };
    check(Diagnostics, &with(r#""-Wl,-e,begin,--gc-sections", "-Wl,--defsym=limit=4", "-lm""#), expect![""]);
    check(
        Diagnostics,
        &with(r#""-Wl,-e,begin,--defsym=limit=other""#),
        expect![[r#"
        a.s:5 error[undefined-symbol]
        addend.toml:4 error[undefined-symbol]
    "#]],
    );
    check(
        Diagnostics,
        &with(r#""-Wl,--frobnicate""#),
        expect![[r#"
        addend.toml:4 error[invalid-configuration]: the option `--frobnicate` is not supported
    "#]],
    );
    check(
        Diagnostics,
        &with(r#""-lfrob", "-Wl,-Map=a.map""#),
        expect![[r#"
        addend.toml:4 warning[ignored-flag]: the linker's output flags have no effect here: `addend build` takes `-o` and `--emit`
        addend.toml:4 error[missing-input]
    "#]],
    );
    check(
        Diagnostics,
        &with(r#""-Wl,-e""#),
        expect![[r#"
        addend.toml:4 error[invalid-configuration]: the last of the linker's flags needs a value
    "#]],
    );
}

#[test]
fn keys_and_values_are_completed_from_the_schema() {
    for (text, wanted) in [
        ("ex<|>", "exclude"),
        ("[[<|>", "program"),
        ("[[program]]\nname = \"a\" # [x]\nsou<|>", "sources"),
        ("[[program]]\noutput = <|>", "\"executable\" \"pie\" \"shared\""),
        ("target = \"thumbv6<|>\"", "thumbv6m-none-eabi"),
        ("silence = [\n  \"syntax\",\n  \"stack-unb<|>\"\n]", "stack-unbalanced"),
        ("[[program]]\noffload = [{ program = \"b\", kind = \"cu<|>\" }]", "cuda"),
        ("[[program]]\noffload = [{ program = \"b\" }]\nent<|>", "entry"),
        ("# ex<|>", ""),
    ] {
        let mut fixture = crate::fixture::Fixture::new(&format!("//- addend.toml\n{text}"));
        assert_eq!(fixture.answer(Completions(9)), wanted, "{text}");
    }
}

#[test]
fn keys_and_silenced_codes_have_hovers() {
    check(
        Hover,
        "//- addend.toml\n[[program]]\nscr<|>ipt = \"a.ld\"\n",
        expect![[r#"
        `script`

        The linker script.
    "#]],
    );
    check(
        Hover,
        "//- addend.toml\nsilence = [\"ignored<|>-flag\"]\n",
        expect![[r#"
        `ignored-flag`

        A flag in `addend.toml` is not one that addend knows, so it has no effect.

    "#]],
    );
}
