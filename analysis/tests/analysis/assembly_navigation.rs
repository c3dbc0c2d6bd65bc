use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::{Fixture, check};

#[test]
fn a_global_is_followed_within_its_own_program() {
    check(
        References,
        r"
//- one/main.s
.global _start
_start: bl hel<|>per
//- one/helper.s
.global helper
helper: ret
//- two/main.s
.global _start
_start: bl helper
//- two/helper.s
.global helper
helper: ret
//- private.s
helper: b helper
",
        expect![[r#"
            one/helper.s:1 `helper` Declaration
            one/helper.s:2 `helper` Definition
            one/main.s:2 `helper` Call
        "#]],
    );
}

#[test]
fn a_library_is_followed_without_a_program() {
    check(
        Definition,
        r"
//- a.s
f: b g<|>
//- b.s
.global g
g: ret
",
        expect![[r#"
            b.s:2 `g`
        "#]],
    );
}

#[test]
fn a_numeric_label_leads_to_the_right_one() {
    check(
        Highlights,
        r"
1:  b 1f
1:  b 1b<|>
    b 1b
1:  b 1b
",
        expect![[r#"
            a.s:1 `1` Use
            a.s:2 `1` Definition
            a.s:2 `1` Use
            a.s:3 `1` Use
        "#]],
    );
}

#[test]
fn constants_aliases_and_sections_are_names() {
    check(
        References,
        r".equ SIZE, 8
    add x0, x0, #SI<|>ZE * 2
",
        expect![[r#"
            a.s:1 `SIZE` Definition
            a.s:2 `SIZE` Use
        "#]],
    );
    check(
        Definition,
        r"count .req x3
    mov co<|>unt, #0
",
        expect![[r#"
            a.s:1 `count`
        "#]],
    );
    check(
        References,
        r#".section .fa<|>st, "ax"
.text
.section .fast
"#,
        expect![[r#"
            a.s:1 `.fast` Definition
            a.s:3 `.fast` Use
        "#]],
    );
}

#[test]
fn both_kinds_of_macro_and_their_parameters_are_names() {
    check(
        References,
        r".macro clear reg
    mov \re<|>g, #0
.endm
    clear x0
    clear x1
",
        expect![[r#"
            a.s:1 `reg` Definition
            a.s:2 `reg` Use
        "#]],
    );
    check(
        References,
        r".macro never_called re<|>g
    mov \reg, #0
.endm
",
        expect![[r#"
            a.s:1 `reg` Definition
            a.s:2 `reg` Use
        "#]],
    );
    check(
        References,
        r#"
//- a.S
#include "shared.h"
    mov x0, LIM<|>IT
//- b.S
#include "shared.h"
    mov x1, LIMIT
//- shared.h
#define LIMIT 4
"#,
        expect![[r#"
            a.S:2 `LIMIT` Use
            b.S:2 `LIMIT` Use
            shared.h:1 `LIMIT` Definition
        "#]],
    );
    check(
        Highlights,
        r"//- a.S
#define ZERO(r<|>eg) movi reg.4s, #0 // not region
    ZERO(v0)
",
        expect![[r#"
            a.S:1 `reg` Definition
            a.S:1 `reg` Use
        "#]],
    );
}

#[test]
fn a_generated_name_leads_to_its_argument() {
    check(
        Definition,
        r"
//- a.s
    bl lib_co<|>py
//- b.s
.macro function name
.global lib_\name
lib_\name:
.endm
function copy
    ret
",
        expect![[r#"
            b.s:5 `copy`
        "#]],
    );
    check(
        Rename("lib_move"),
        r"
.macro function name
.global lib_\name
lib_\name:
.endm
function copy
    b lib_co<|>py
",
        expect![[r#"
            `lib_copy` is put together by a macro in a.s, so renaming it has to be done by hand
        "#]],
    );
}

#[test]
fn an_include_leads_to_its_file() {
    check(
        Definition,
        r#"//- a.s
.include "inc/m<|>acros.inc"
//- inc/macros.inc
"#,
        expect![[r#"
            inc/macros.inc:1 ``
        "#]],
    );
    check(
        Links,
        r#"//- src/a.S
#include "../b.h"
.incbin "c.bin"
//- b.h
//- src/c.bin
"#,
        expect![[r#"
            src/a.S:1 `"../b.h"` b.h
            src/a.S:2 `c.bin` src/c.bin
        "#]],
    );
}

#[test]
fn c_is_followed_in_both_directions() {
    check(
        Definition,
        r"//- start.s
.global _start
_start: bl ma<|>in
//- main.c
int main(void);
int main(void) { return 0; }
",
        expect![[r#"
            main.c:2 `main`
        "#]],
    );
    check(
        References,
        r"
//- fast.s
.global checksum
check<|>sum: ret
//- user.c
extern int checksum(void); // checksum
int verify(void) { return checksum(); }
//- unrelated.c
static int checksum(void) { return 0; }
",
        expect![[r#"
            fast.s:1 `checksum` Declaration
            fast.s:2 `checksum` Definition
            user.c:1 `checksum` Declaration
            user.c:2 `checksum` Call
        "#]],
    );
}

#[test]
fn rename_reaches_scripts_and_code_that_is_not_assembled() {
    check(
        Rename("begin"),
        r"
//- a.S
.global start
st<|>art: b start // start
#ifdef OTHER
    b start
#endif
.macro unused
    b start
.endm
//- link.ld
ENTRY(start)
SECTIONS { .text : { *(.text) } }
",
        expect![[r#"
            //- a.S
            .global begin
            begin: b begin // start
            #ifdef OTHER
                b begin
            #endif
            .macro unused
                b begin
            .endm
            //- link.ld
            ENTRY(begin)
            SECTIONS { .text : { *(.text) } }
        "#]],
    );
}

#[test]
fn rename_refuses_what_would_break() {
    check(
        Rename("x0"),
        r"f<|>: b f
",
        expect![[r#"
            `x0` is already a register
        "#]],
    );
    check(
        Rename("g"),
        r"f<|>: b f
g: ret
",
        expect![[r#"
            `g` is already defined in a.s
        "#]],
    );
    check(
        Rename("a b"),
        r"f<|>: b f
",
        expect![[r#"
            `a b` is not a valid name here
        "#]],
    );
    check(
        Rename("g"),
        r"    bl pri<|>ntf
",
        expect![[r#"
            `printf` is not defined in the workspace
        "#]],
    );
    check(
        Rename("g"),
        r#"//- a.s
.global f
f<|>: ret
//- lib.rs
extern "C" { fn f(); }
"#,
        expect![[r#"
            `f` also occurs in lib.rs, which addend cannot rename in
        "#]],
    );
}

#[test]
fn rename_refuses_a_name_that_would_mean_something_else() {
    let macros = ".macro pau<|>se\nnop\n.endm\n.macro other\n.endm\nadd x0, x0, #1\npause\n";
    let define = |name: &str, first: &str| {
        format!("//- a.S\n#define {name}({first}, b) \\\n mov a, x9\nCOPY(x0, x1)\n")
    };
    for (new, text, refusal) in [
        ("add", macros, "already an instruction"),
        ("ADD", macros, "already an instruction"),
        (".word", macros, "already a directive"),
        ("OTHER", macros, "already another macro's name"),
        ("cbz", ".arm\n.macro m<|>\n.endm\nmov r0, r1\n.thumb\nm\n", "already an instruction"),
        ("b", ".macro m a<|>, b\nmov \\a, \\b\n.endm\nm x0, x1\n", "already in use in this macro"),
        ("mov", &define("CO<|>PY", "a"), "already an instruction"),
        ("my.copy", &define("CO<|>PY", "a"), "not a valid name here"),
        ("x9", &define("COPY", "a<|>"), "already in use in this macro"),
    ] {
        assert_eq!(Fixture::new(text).answer(Rename(new)), format!("`{new}` is {refusal}\n"));
    }
    assert!(Fixture::new("f<|>: b f\n").answer(Rename("add")).contains("add: b add"));
    assert!(Fixture::new(&define("COPY", "a<|>")).answer(Rename("to")).contains("mov to, x9"));
}

#[test]
fn the_outline_nests_labels_in_functions() {
    check(
        Outline,
        r"
.equ LIMIT, 4
.macro pause
wait: nop
.endm

// Sums.
.global sum
sum:
    mov x1, #0
again:
    bl helper
.Lhidden:
    b again

.balign 4
helper:
    ret

.data
table:
    .quad 1
    .quad 2
",
        expect![[r#"
            Constant LIMIT 1
            Macro pause 2-4
            Function sum 8-13
              Label again 10
            Function helper 16-17
            Variable table 20-22
        "#]],
    );
}

#[test]
fn workspace_symbols_put_the_closest_first() {
    check(
        WorkspaceSymbols("sum"),
        r"//- a.s
set_up_memory: ret
//- b.s
.macro checksum
.endm
.global sum
sum: ret
other: ret
",
        expect![[r#"
            b.s:4 `sum`
            b.s:1 `checksum`
            a.s:1 `set_up_memory`
        "#]],
    );
}

#[test]
fn the_call_hierarchy_crosses_files_and_languages() {
    check(
        Callers,
        r"
//- a.s
.global leaf
le<|>af: ret
//- b.s
.global outer
outer: bl leaf
    adr x0, leaf
    b leaf
//- c.c
void from_c(void) { leaf(); }
",
        expect![[r#"
            outer: b.s:2, b.s:4
            from_c: c.c:1
        "#]],
    );
    check(
        Callees,
        r".global outer
ou<|>ter: bl inner
1:  b 1b
    bl inner
inner: ret
",
        expect![[r#"
            inner: a.s:2, a.s:4
        "#]],
    );
}

#[test]
fn the_outline_keeps_a_function_that_is_renamed_or_has_a_macro_inside() {
    check(
        Outline,
        r#"
//- a.S
#include "prefix.h"
.global sum, other
sum:
.macro inside
    nop
.endm
    ret
.macro between
    nop
.endm
other:
    ret
//- prefix.h
#define sum library_sum
"#,
        expect![[r#"
            Function library_sum 3-7
              Macro inside 4-6
            Macro between 8-10
            Function other 11-12
        "#]],
    );
}
