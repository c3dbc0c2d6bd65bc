//! `addend inspect`, on files that LLVM's tools and our own have made.

use addend_tests::{Project, binary, succeed};
use expect_test::expect;
use serde_json::Value;

/// What a command that has to succeed prints as JSON.
pub fn records(project: &Project, args: &[&str]) -> Vec<Value> {
    let printed = succeed(project.command(binary()).args(args).args(["--format", "json"]));
    printed.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect()
}

/// The message of a command that has to refuse its input.
pub fn error_of(project: &Project, args: &[&str]) -> String {
    let output = project.addend(args);
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(1), "{args:?}: {message}");
    message
}

fn inspect(project: &Project, args: &str) -> String {
    succeed(project.command(binary()).arg("inspect").args(args.split(' ')))
}

const CALLER: &str = "
    .globl main
main:
    adrp x0, table+16
    ldr x1, [x0, :lo12:table+16]
1:  cbz x1, 1b
    b outside
    .data
    .balign 8
table: .quad 0, 0, main+4
";

#[test]
#[ignore = "needs llvm-mc-22, llvm-dlltool-22 and lld-link-22"]
fn coff_addends_are_in_bytes_and_a_pe_has_its_imports_and_exports() {
    let project = Project::new(&[("a.s", CALLER), ("b.def", "LIBRARY b.dll\nEXPORTS\noutside\n")]);
    project.tool("llvm-mc-22", &["-triple=aarch64-pc-windows-msvc", "-filetype=obj", "a.s", "-o", "a.obj"]);
    expect![[r#"
        a.obj: COFF object for aarch64-pc-windows-msvc

        Relocations
          address  section  type                            symbol   addend  target
              0x0  .text    IMAGE_REL_ARM64_PAGEBASE_REL21  table        16  table+0x10
              0x4  .text    IMAGE_REL_ARM64_PAGEOFFSET_12L  table        16  table+0x10
              0xc  .text    IMAGE_REL_ARM64_BRANCH26        outside       0  outside
             0x10  .data    IMAGE_REL_ARM64_ADDR64          main          4  main+0x4

        Disassembly of .text

        main:
                 0  90000080   adrp x0, table+0x10                  // IMAGE_REL_ARM64_PAGEBASE_REL21 table+0x10
                 4  f9400801   ldr x1, [x0, #16]                    // IMAGE_REL_ARM64_PAGEOFFSET_12L table+0x10
                 8  b4000001   cbz x1, main+0x8
                 c  14000000   b outside                            // IMAGE_REL_ARM64_BRANCH26 outside
    "#]].assert_eq(&inspect(&project, "a.obj --relocations -d"));
    project.tool("llvm-dlltool-22", &["-m", "arm64", "-d", "b.def", "-l", "b.lib"]);
    project.tool(
        "lld-link-22",
        &["a.obj", "b.lib", "/entry:main", "/export:main", "/subsystem:console", "/out:a.exe"],
    );
    expect![[r#"
        a.exe: PE image for aarch64-pc-windows-msvc, entry 0x140001000

        Symbols
              address  size  section  binding  kind      flags  name
          0x140001000     0  .text    global   function         main
          0x140002078     0  .rdata   global   data             __imp_outside

        Relocations
              address  section  type                   symbol      addend  target
          0x140003010  .data    IMAGE_REL_BASED_DIR64          5368713220  main+0x4

        Disassembly of .text

        main:
         140001000  d0000000   adrp x0, 0x140003000
         140001004  f9400801   ldr x1, [x0, #16]                    // .data+0x10
         140001008  b4000001   cbz x1, main+0x8
         14000100c  14000001   b main+0x10
         140001010  b0000010   adrp x16, 0x140002000
         140001014  f9403e10   ldr x16, [x16, #120]                 // __imp_outside
         140001018  d61f0200   br x16
    "#]]
    .assert_eq(&inspect(&project, "a.exe --symbols --relocations -d"));
    assert!(inspect(&project, "b.lib --symbol outside").contains("adrp x16, __imp_outside"));
}

#[test]
#[ignore = "needs llvm-mc-22 and ld.lld-22"]
fn a_stripped_shared_library_is_read_by_its_dynamic_tables() {
    let project = Project::new(&[("a.s", CALLER)]);
    project.tool("llvm-mc-22", &["-triple=aarch64", "-filetype=obj", "a.s", "-o", "a.o"]);
    project.tool("ld.lld-22", &["-shared", "-s", "a.o", "-o", "a.so"]);
    expect![[r#"
        a.so: ELF shared object for aarch64-linux-gnu

        Disassembly of .text

        main:
             102c8  90000100   adrp x0, 0x30000
             102cc  f9420001   ldr x1, [x0, #1024]                  // .data+0x10
             102d0  b4000001   cbz x1, main+0x8
             102d4  1400000b   b outside@plt
    "#]]
    .assert_eq(&inspect(&project, "a.so --relocations --symbol main -d"));
    assert!(inspect(&project, "a.so --relocations").contains("R_AARCH64_JUMP_SLOT  outside"));
}
