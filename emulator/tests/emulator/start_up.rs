//! What the built-in start-up code does before `main`, and after it.

use addend_emulator::{Config, LoadError, Machine, Stop};

use crate::support::{A64, Source, link_sources, run};

const CORTEX_M: [&str; 2] = ["thumbv7em-none-eabihf", "thumbv6m-none-eabi"];

/// What a program prints whose tables name functions that each print their own letter. `main` prints a dash.
fn order(triple: &str, tables: &[(&str, &str)]) -> String {
    let prefix = if triple.contains("apple") { "_" } else { "" };
    let mut text = format!(
        ".global {prefix}main\n{prefix}main: mov w0, #'-'\n\
         print: str x30, [sp, #-16]!\nbl {prefix}putchar\nmov w0, #0\nldr x30, [sp], #16\nret\n"
    );
    text.extend(('A'..='H').map(|name| format!("{name}: mov w0, #'{name}'\nb print\n")));
    text.extend(
        tables.iter().map(|(section, names)| format!(".section {section}\n.p2align 3\n.quad {names}\n")),
    );
    let (stop, printed) = run(triple, &[Source::Assembly(&text)]);
    assert_eq!(stop, Stop::Exited(0), "{triple}");
    printed
}

#[test]
fn apples_tables_are_called() {
    let tables = [
        ("__DATA,__mod_init_func,mod_init_funcs", "A, B"),
        ("__DATA,__mod_term_func,mod_term_funcs", "D, C"),
    ];
    assert_eq!(order("arm64-apple-macos14", &tables), "AB-CD");
}

#[test]
fn apples_tables_are_refused_with_another_entry_point() {
    let text = ".global _start\n_start: ret\n.mod_init_func\n.quad _start";
    let image = link_sources("arm64-apple-macos14", &[Source::Assembly(text)], None).0.image().unwrap();
    assert!(matches!(Machine::new(&image, Config::default()), Err(LoadError::Constructors)));
}

#[test]
fn microsofts_tables_are_called_in_the_order_of_their_names() {
    let tables = [
        (".CRT$XTX, \"dr\"", "F, G"),
        (".CRT$XCU, \"dr\"", "C, 0, D"),
        (".CRT$XLB, \"dr\"", "H"),
        (".CRT$XCA00101, \"dr\"", "B"),
        (".CRT$XPU, \"dr\"", "E"),
        (".CRT$XIU, \"dr\"", "A"),
        (".rdata, \"dr\"", "H\n.byte 1"),
    ];
    assert_eq!(order("aarch64-pc-windows-msvc", &tables), "ABCD-EFG");
}

#[test]
fn the_older_tables_are_called_by_priority() {
    for (triple, flags) in [("aarch64-w64-mingw32", "dw"), (A64, "aw")] {
        let names = [".ctors.65434", ".ctors", ".ctors.65335", ".dtors.65434", ".dtors", ".dtors.65335"];
        let sections = names.map(|name| format!("{name}, \"{flags}\""));
        let tables = sections.iter().map(String::as_str).zip(["A", "-1, D, C", "B", "H", "E, F, 0", "G"]);
        assert_eq!(order(triple, &tables.collect::<Vec<_>>()), "ABCD-EFGH", "{triple}");
    }
}

#[test]
fn irs_constructors_keep_their_priorities_on_every_system() {
    let list = |name, [first, second, third]: [char; 3]| {
        let entries = [(65535, third), (1000, second), (200, first)].map(|(priority, name)| {
            format!("{{ i32, ptr, ptr }} {{ i32 {priority}, ptr @{name}, ptr null }}")
        });
        format!("@llvm.global_{name} = appending global [3 x {{ i32, ptr, ptr }}] [{}]\n", entries.join(", "))
    };
    let mut text = list("ctors", ['a', 'b', 'c']) + &list("dtors", ['f', 'e', 'd']);
    text += "declare i32 @putchar(i32)\ndefine i32 @main() {\nret i32 0\n}\n";
    text.extend(('a'..='f').map(|name| {
        format!("define void @{name}() {{\ncall i32 @putchar(i32 {})\nret void\n}}\n", name as u8)
    }));
    for triple in [A64, "arm64-apple-macos14", "aarch64-pc-windows-msvc"] {
        assert_eq!(run(triple, &[Source::Ir(&text)]), (Stop::Exited(0), "abcdef".to_owned()), "{triple}");
    }
}

const THREAD_LOCAL: &str =
    "@t = thread_local global i32 4\ndefine i32 @main() {\n%t = load i32, ptr @t\nret i32 %t\n}";

#[test]
fn thread_locals_start_with_their_values_on_a_cortex_m() {
    let assembly = ".syntax unified\n.global main\n.thumb_func
main: push {r4, lr}; bl __aeabi_read_tp; ldr r1, =t(tpoff); ldr r0, [r0, r1]; pop {r4, pc}
.section .tdata, \"awT\"\n.p2align 2\nt: .word 4";
    for triple in CORTEX_M {
        assert_eq!(run(triple, &[Source::Assembly(assembly)]).0, Stop::Exited(4), "{triple}");
        assert_eq!(run(triple, &[Source::Ir(THREAD_LOCAL)]).0, Stop::Exited(4), "{triple}");
    }
}

#[test]
fn a_reset_gives_thread_locals_their_values_again() {
    // The first run spoils both variables, and notes in a peripheral that it has been.
    let assembly =
        ".syntax unified\n.section .vectors, \"a\"\n.word 0x20001000, main\n.text\n.global main\n.thumb_func
main: bl __aeabi_read_tp; ldr r1, =t(tpoff); add r1, r0; ldr r2, =0x40000000; ldr r3, [r2]; cbnz r3, again
str r2, [r2]; movs r2, #9; strd r2, r2, [r1]; ldr r0, =0xe000ed0c; ldr r1, =0x05fa0004; str r1, [r0]; b .
again: ldrd r0, r2, [r1]; add r0, r2; bl _exit
.section .tdata, \"awT\"\n.p2align 2\nt: .word 4\n.section .tbss, \"awT\", %nobits\n.space 4";
    assert_eq!(run(CORTEX_M[0], &[Source::Assembly(assembly)]).0, Stop::Exited(4));
}

#[test]
fn ir_does_not_guess_where_firmware_keeps_its_thread_locals() {
    let own = ".global __aeabi_read_tp\n.thumb_func\n__aeabi_read_tp: bx lr";
    let (stop, _) = run(CORTEX_M[0], &[Source::Ir(THREAD_LOCAL), Source::Assembly(own)]);
    assert!(
        matches!(&stop, Stop::Fault(fault) if fault.to_string().contains("`__aeabi_read_tp`")),
        "{stop:?}"
    );
}
