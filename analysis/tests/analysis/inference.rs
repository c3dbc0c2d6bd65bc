use expect_test::expect;

use crate::fixture::Query::*;
use crate::fixture::{Fixture, check};

#[test]
fn exercises_that_each_define_start_are_separate_programs() {
    check(
        Programs,
        r"
//- one.s
.global _start
_start: bl print
//- two.s
.global _start
_start: mov x0, #2
    b _start
//- print.s
.global print
print: ret
//- far/print.s
.global print
print: ret
",
        expect![[r#"
            [[program]]
            name = "one"
            target = "aarch64-linux-gnu"
            sources = ["one.s", "print.s"]

            [[program]]
            name = "two"
            target = "aarch64-linux-gnu"
            sources = ["two.s"]
        "#]],
    );
}

#[test]
fn a_name_that_nothing_can_define_is_an_error() {
    check(
        Diagnostics,
        r"
//- main.s
.global _start
_start: bl nowhere
    bl private
//- helper.s
private: ret
",
        expect![[r#"
            main.s:2 error[undefined-symbol]
            main.s:3 error[undefined-symbol]
        "#]],
    );
}

#[test]
fn a_library_with_no_entry_point_is_fragments() {
    check(
        Diagnostics,
        r"
//- a.s
.global f
f: b outside
//- b.s
.global f
f: ret
",
        expect![],
    );
}

#[test]
fn the_c_library_and_c_files_may_define_names() {
    check(
        Diagnostics,
        r"
//- main.s
.global main
main: bl printf
    bl in_c
    bl by_macro
    bl only_declared
    bl is_static
//- other.c
void only_declared(void);
static void is_static(void) {}
void in_c(void) { only_declared(); }
HANDLER(by_macro) {}
",
        expect![[r#"
            main.s:5 warning[undefined-symbol]
            main.s:6 warning[undefined-symbol]
        "#]],
    );
}

#[test]
fn a_stale_object_of_a_source_excuses_nothing() {
    check(
        Diagnostics,
        r"
//- main.s
.global _start
_start: bl gone
//- main.o
gone
",
        expect![[r#"
            main.s:2 error[undefined-symbol]
        "#]],
    );
}

#[test]
fn firmware_gets_its_script_and_its_c_files() {
    check(
        Programs,
        r#"
//- src/startup.s
.syntax unified
.cpu cortex-m3
.section .isr_vector, "a"
.word _stack, Reset_Handler, SysTick_Handler
.text
.weak SysTick_Handler
.thumb_func
SysTick_Handler: b .
.global Reset_Handler
.thumb_func
Reset_Handler: bl main
//- src/tick.s
.thumb
.global SysTick_Handler
.thumb_func
SysTick_Handler: bx lr
//- src/main.c
int main(void) { return 0; }
//- board.ld
ENTRY(Reset_Handler)
SECTIONS { .text : { *(.isr_vector) *(.text) } _stack = 0x20001000; }
"#,
        expect![[r#"
            [[program]]
            name = "startup"
            target = "thumbv7m-none-eabi"
            sources = ["src/startup.s", "src/tick.s", "src/main.c"]
            script = "board.ld"
        "#]],
    );
}

#[test]
fn two_equal_scripts_are_no_reason_for_an_error() {
    check(
        Diagnostics,
        r"
//- start.s
.global _start
_start: ldr x0, =stack_top
    b .
//- small.ld
MEMORY { ROM : ORIGIN = 0, LENGTH = 4 }
SECTIONS { .text : { *(.text) } > ROM stack_top = 16; }
//- large.ld
SECTIONS { .text : { *(.text) } stack_top = 32; }
",
        expect![],
    );
}

#[test]
fn another_dialect_gets_one_note_and_keeps_its_outline() {
    check(
        Diagnostics,
        r"
//- x86.s
f:  movq %rdi, %rax
    ret
//- closed.s
g:  addi a0, a0, 1
    jalr ra
",
        expect![[r#"
            x86.s:1 info[unknown-dialect]: this looks like assembly for x86, which addend does not check
        "#]],
    );
    check(
        Diagnostics,
        r"
    AREA text, CODE
    EXPORT f
f   PROC
    MOV r0, r1
    ENDP
",
        expect![[r#"
            a.s:1 info[unknown-dialect]: this looks like assembly for armasm, which addend does not check
        "#]],
    );
    check(
        Outline,
        r"
    AREA text, CODE
    EXPORT f
f   PROC
    MOV r0, r1
    ENDP
",
        expect![[r#"
            Function f 3-5
        "#]],
    );
}

#[test]
fn the_target_comes_from_the_text_or_the_neighbours() {
    check(
        Programs,
        r"
//- arm/a.s
.global _start
_start: ldr r0, =table
    bx lr
//- arm/table.s
.global table
table: .word 1
//- windows/b.s
.def _start; .scl 2; .type 32; .endef
.global _start
_start: ret x30
",
        expect![[r#"
            [[program]]
            name = "a"
            target = "armv7a-linux-gnueabihf"
            sources = ["arm/a.s", "arm/table.s"]

            [[program]]
            name = "b"
            target = "aarch64-pc-windows-msvc"
            sources = ["windows/b.s"]
        "#]],
    );
}

#[test]
fn an_include_is_found_where_there_is_one_plain_candidate() {
    check(
        Programs,
        r#"
//- src/main.s
#include "project/macros.h"
.global _start
_start: mov x8, EXIT
    svc #0
//- include/project/macros.h
#define EXIT 93
"#,
        expect![[r#"
            [[program]]
            name = "main"
            target = "aarch64-linux-gnu"
            sources = ["src/main.s"]
            flags = ["-Iinclude", "-xassembler-with-cpp"]
        "#]],
    );
}

#[test]
fn a_missing_header_is_one_warning() {
    check(
        Diagnostics,
        r#"
//- a.S
#include "generated.h"
#include "also_generated.h"
FUNCTION(f)
    mov x0, SIZE
"#,
        expect![[r#"
            a.S:1 warning[missing-header]
        "#]],
    );
}

#[test]
fn an_included_file_is_checked_only_as_part_of_its_includer() {
    check(
        Diagnostics,
        r#"
//- template.S
    add REGISTER, REGISTER, #1
    ret
//- wide.S
#define REGISTER x0
#include "template.S"
"#,
        expect![],
    );
}

#[test]
fn a_compiler_test_is_a_fragment() {
    check(
        Diagnostics,
        r"
// RUN: llvm-mc %s
.global _start
_start: bl undefined
",
        expect![],
    );
}

#[test]
fn ignored_files_are_not_read() {
    check(
        Diagnostics,
        r"
//- a.s
    ret
//- .gitignore
out/
//- out/broken.s
    mov x0, x1, x2, x3
",
        expect![],
    );
}

#[test]
fn compile_commands_give_the_flags() {
    check(
        Diagnostics,
        r#"
//- a.S
#ifndef STATED
#error no flags
#endif
    mov r0, STATED
//- .gitignore
build
//- build/compile_commands.json
[{ "directory": ".", "file": "../a.S", "command": "arm-none-eabi-gcc -mcpu=cortex-m4 '-DSTATED=r1' -c ../a.S" }]
"#,
        expect![""],
    );
}

#[test]
fn entry_points_can_be_run() {
    check(
        Runnables,
        r".global _start
_start: svc #0
",
        expect![[r#"
            a.s:2 `_start` a.s
        "#]],
    );
    check(
        Runnables,
        r".global f
f: ret
",
        expect![],
    );
}

#[test]
fn a_reset_handler_may_call_the_start_up_code_of_a_c_library() {
    check(
        Diagnostics,
        r"//- startup.S
#define NEXT next
.syntax unified
.thumb
.global Reset_Handler
.thumb_func
Reset_Handler:
    bl NEXT
    bl _start
",
        expect![[r#"
            startup.S:7 warning[undefined-symbol]
        "#]],
    );
}

#[test]
fn apples_modifiers_outweigh_a_system_call_in_linuxs_style() {
    check(Diagnostics, "f: adrp x1, f@PAGE\n    mov x8, #93\n    svc #0\n", expect![""]);
}

#[test]
fn apples_dialect_is_told_by_its_habits_and_its_neighbours() {
    let files = r"
//- main.s
.global _main
_main: stp x29, x30, [sp, #-16]! ; a comment
    bl helper
    bl _printf
    bl _gone
    ldp x29, x30, [sp], #16
    ret
//- helper.s
.global helper
helper: mov x0, #1 ; another
    ret
//- portable/a.S
#ifdef __APPLE__
    adrp x0, f@PAGE
#else
    adrp x0, :got:f
#endif
    ret
";
    check(
        Programs,
        files,
        expect![[r#"
        [[program]]
        name = "main"
        target = "arm64-apple-macos"
        sources = ["main.s", "helper.s"]
    "#]],
    );
    check(
        Diagnostics,
        files,
        expect![[r#"
        main.s:5 warning[undefined-symbol]
    "#]],
    );
}

#[test]
fn a_language_that_is_not_recognised_gets_one_note_unless_it_has_an_entry_point() {
    let body =
        "    psrclr ie\n    lrw r2, top\n    ld.w r2, (r2)\n    addu r2, r3\n    mtcr r0, epc\n    rte\n";
    check(
        Diagnostics,
        body,
        expect![[r#"
        a.s:1 info[unknown-dialect]: this file seems to be for another assembler, so it is not checked: `psrclr` is not an instruction or a macro
    "#]],
    );
    let attempt = Fixture::new(&format!(".global _start\n_start:\n{body}")).answer(Diagnostics);
    assert_eq!(attempt.matches("error[unknown-mnemonic]").count(), 6, "{attempt}");
}

#[test]
fn the_register_of_a_system_call_tells_the_system() {
    for (register, target) in [("x16", "arm64-apple-macos"), ("x8", "aarch64-linux-gnu")] {
        let text = format!(".global _start\n_start:\n    mov {register}, #1\n    svc #0\n");
        assert!(Fixture::new(&text).answer(Programs).contains(target), "{register}");
    }
}

#[test]
fn a_plain_helper_takes_the_system_of_the_code_beside_it() {
    let module = |triple| {
        format!(
            "target triple = \"{triple}\"\ndeclare i32 @f()\ndefine i32 @main() {{\n%1 = call i32 @f()\nret i32 %1\n}}\n"
        )
    };
    let helper = |name| format!(".global {name}\n{name}: mov w0, #1\nret\n");
    let files = [
        ("a/apple.ll", module("arm64-apple-macosx14.0.0")),
        ("a/f.s", helper("_f")),
        ("intel/mac.ll", module("x86_64-apple-macosx14.0.0")),
        ("intel/f.s", helper("_f")),
        ("b/module.ll", module("aarch64-pc-windows-msvc")),
        ("b/f.s", helper("f")),
        ("c/coff.s", ".def main; .scl 2; .endef\n.global main\nmain: mov w0, #0\nb f\n".to_owned()),
        ("c/f.s", helper("f")),
        ("c/linux.s", ".global _start\n_start: mov x8, #93\nsvc #0\n".to_owned()),
        ("c/only-elf.s", "adrp x0, :gottprel:t\n".to_owned()),
    ];
    let files: String = files.map(|(name, text)| format!("//- {name}\n{text}")).concat();
    check(
        Programs,
        &files,
        expect![[r#"
            [[program]]
            name = "linux"
            target = "aarch64-linux-gnu"
            sources = ["c/linux.s"]

            [[program]]
            name = "module"
            target = "aarch64-pc-windows-msvc"
            sources = ["b/module.ll", "b/f.s"]

            [[program]]
            name = "coff"
            target = "aarch64-pc-windows-msvc"
            sources = ["c/coff.s", "c/f.s"]

            [[program]]
            name = "apple"
            target = "arm64-apple-macosx14.0.0"
            sources = ["a/apple.ll", "a/f.s"]

            [[program]]
            name = "mac"
            target = "arm64-apple-macos"
            sources = ["intel/mac.ll", "intel/f.s"]
        "#]],
    );
    check(Diagnostics, &files, expect![""]);
}

#[test]
fn of_assembly_and_ir_for_one_source_a_root_takes_its_own_kind() {
    let files = r"
//- a.s
.global main
main: b f
//- a.ll
declare i32 @f()
define i32 @main() {
  %1 = call i32 @f()
  ret i32 %1
}
//- b.s
.global f
f: ret
//- b.ll
define i32 @f() { ret i32 0 }
";
    check(
        Programs,
        files,
        expect![[r#"
        [[program]]
        name = "project-a"
        target = "aarch64-linux-gnu"
        sources = ["a.ll", "b.ll"]

        [[program]]
        name = "project-a-2"
        target = "aarch64-linux-gnu"
        sources = ["a.s", "b.s"]
    "#]],
    );
}
