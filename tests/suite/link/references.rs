//! Against the reference tools, and with real C libraries.

use addend_tests::Project;
use object::{Object, ObjectSection, ObjectSymbol};

use super::{A64, ARM, CORTEX_M, Program, WINDOWS, scripts, succeed, veneers, with_objects};

fn tool(project: &Project, command: &str) -> String {
    let words: Vec<&str> = command.split_whitespace().collect();
    project.tool(words[0], &words[1..])
}

#[test]
#[ignore = "needs aarch64-linux-gnu-ld and llvm-objcopy-22"]
fn gnu_ld_gives_the_same_symbols_and_bytes() {
    let project = with_objects(A64, &[("a.s", scripts::FIRST), ("b.s", scripts::SECOND)]);
    let describe = |name: &str| {
        let bytes = project.read(name);
        let file = object::File::parse(&bytes[..]).unwrap();
        let mut symbols: Vec<_> = file
            .symbols()
            .filter(|it| it.is_global())
            .map(|it| (it.name().unwrap().to_owned(), it.address()))
            .collect();
        symbols.sort();
        tool(&project, &format!("llvm-objcopy-22 -O binary {name} flat"));
        (symbols, project.read("flat"))
    };
    for script in scripts::AGREED {
        project.write("link.ld", script);
        succeed(&project, "link -T link.ld a.o b.o -o ours");
        tool(&project, "aarch64-linux-gnu-ld -T link.ld a.o b.o -o theirs");
        assert_eq!(describe("ours"), describe("theirs"), "{script}");
    }
}

const START_UP: &str = r#"
.syntax unified
.section .vectors, "a"
    .word stack_top, reset
.text
.global reset
.thumb_func
reset:
    ldr r0, =data_stored
    ldr r1, =data_start
    ldr r2, =data_end
1:  ldr r3, [r0], #4
    str r3, [r1], #4
    cmp r1, r2
    blo 1b
    bl greet
    movs r0, #0x18
    ldr r1, =0x20026
    bkpt 0xab
.section .in_ram, "ax"
.thumb_func
greet:
    movs r0, #4
    ldr r1, =text
    bkpt 0xab
    bx lr
.data
text: .asciz "booted\n"
"#;
const BOARD: &str = "ENTRY(reset)
MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = 64K  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 8K }
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) . = ALIGN(16); } > FLASH
  .data : { data_start = .; *(.in_ram .data*) . = ALIGN(4); data_end = .; } > RAM AT> FLASH
  data_stored = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}";

#[test]
#[ignore = "needs ld.lld-22, llvm-objcopy-22 and qemu-system-arm"]
fn firmware_has_the_bytes_that_lld_gives_and_boots() {
    let project = with_objects(CORTEX_M, &[("start.s", START_UP), ("board.ld", BOARD)]);
    tool(&project, "ld.lld-22 -T board.ld start.o --gc-sections -o theirs");
    tool(&project, "llvm-objcopy-22 -O binary theirs");
    for format in ["binary", "ihex", "elf"] {
        succeed(&project, &format!("link -T board.ld start.o --gc-sections --oformat={format} -o ours"));
        if format != "binary" {
            tool(
                &project,
                &format!(
                    "llvm-objcopy-22 {} -O binary ours flat",
                    if format == "ihex" { "-I ihex" } else { "" }
                ),
            );
        }
        assert_eq!(
            project.read(if format == "binary" { "ours" } else { "flat" }),
            project.read("theirs"),
            "{format}"
        );
    }
    let board = "-M mps2-an385 -display none -nic none -chardev stdio,id=out -semihosting-config enable=on,chardev=out";
    assert_eq!(tool(&project, &format!("timeout 20 qemu-system-arm {board} -kernel ours")), "booted\n");
}

const LIBRARY: &str = r#"
#include <stdio.h>
__thread int counter = 5;
static __thread int own = 7;
int shared = 11;
int callback(int);
static int nine(void) { return 9; }
static void *choose(void) { return nine; }
int chosen(void) __attribute__((ifunc("choose")));
__attribute__((constructor)) static void begin(void) { shared++; }
int sum(void) { return counter + ++own + shared + callback(2) + chosen(); }
void *address(void) { return sum; }
"#;
const PROGRAM: &str = r#"
#include <pthread.h>
#include <stdio.h>
extern __thread int counter;
extern int shared;
int sum(void), missing(void) __attribute__((weak));
void *address(void);
#ifdef VERSIONED
__asm__(".symver address, address@V1");
#endif
int callback(int x) { return 100 * x; }
static void unwound(int *value) { printf("%d ", *value); }
static void *thread(void *unused) {
    counter = 1;
    int result __attribute__((cleanup(unwound))) = sum();
    pthread_exit(0);
}
int main(void) {
    pthread_t id;
    pthread_create(&id, 0, thread, 0);
    pthread_join(id, 0);
    shared += 10;
    fprintf(stdout, "%d %d %d", sum(), address() == sum, !missing);
}
"#;

#[test]
#[ignore = "needs clang-22, the cross C libraries and qemu-user"]
fn clang_links_static_and_dynamic_programs_through_it() {
    let project = Project::new(&[
        ("library.c", LIBRARY),
        ("program.c", PROGRAM),
        ("versions", "V1 { global: counter; shared; sum; address; local: *; };"),
    ]);
    let linker = project.root().join("ld.addend");
    std::fs::copy(addend_tests::binary(), &linker).unwrap();
    for (target, system, qemu) in [(A64, A64, "qemu-aarch64"), (ARM, "arm-linux-gnueabihf", "qemu-arm")] {
        let clang = |arguments: &str| {
            tool(
                &project,
                &format!(
                    "clang-22 --target={system} --ld-path={} -O1 -g -fexceptions {arguments}",
                    linker.display()
                ),
            )
        };
        clang("-fPIC -DVERSIONED -c library.c program.c");
        clang("-fno-pic -c program.c -o fixed.o");
        clang("-shared library.o -o libsum.so -Wl,--version-script=versions");
        for way in [
            "-static fixed.o library.o -Wl,--gc-sections",
            "-pie program.o -L. -lsum",
            "-no-pie fixed.o -L. -lsum -Wl,-z,now",
        ] {
            clang(way);
            assert_eq!(
                tool(&project, &format!("{qemu} -L /usr/{system} -E LD_LIBRARY_PATH=. ./a.out")),
                "230 244 1 1",
                "{target} {way}"
            );
        }
    }
}

#[test]
#[ignore = "needs lld-link-22, llvm-dlltool-22 and llvm-readobj-22"]
fn lld_link_resolves_the_same_references() {
    let source = ".global mainCRTStartup\nmainCRTStartup: bl ExitProcess\nadrp x0, table+4100\nadd x0, x0, :lo12:table+4100\nldr w1, [x0, :lo12:table+4100]\nadr x2, table+1\n\
        add x3, x3, :secrel_lo12:table\nadrp x4, __imp_Beep\n.section .rdata,\"dr\"\n.word 0\n.data\n.balign 8\n.quad 1\ntable: .quad table+8\n.rva table+2\n.secrel32 table+3\n.secidx table\n.word mainCRTStartup-.";
    let project = with_objects(
        WINDOWS,
        &[("a.s", source), ("kernel.def", "LIBRARY kernel32.dll\nEXPORTS\nExitProcess\nBeep @7 NONAME")],
    );
    tool(&project, "llvm-dlltool-22 -m arm64 -d kernel.def -l kernel.lib");
    tool(&project, "lld-link-22 /entry:mainCRTStartup /subsystem:console a.o kernel.lib /out:theirs.exe");
    succeed(&project, "link a.o kernel.lib -o ours.exe");
    let describe = |name: &str| {
        let bytes = project.read(name);
        let file = object::File::parse(&bytes[..]).unwrap();
        let data = |name| file.section_by_name(name).unwrap().data().unwrap().to_vec();
        let imports = tool(&project, &format!("llvm-readobj-22 --coff-imports {name}"));
        let mut imports: Vec<String> = imports
            .lines()
            .filter(|line| line.contains("Name:") || line.contains("Symbol:"))
            .map(String::from)
            .collect();
        imports.sort();
        (data(".text")[..28].to_vec(), data(".data"), data(".reloc"), imports)
    };
    assert_eq!(describe("ours.exe"), describe("theirs.exe"));
}

#[test]
#[ignore = "needs qemu-user and qemu-system-arm"]
fn veneers_run_on_the_processors_that_they_are_for() {
    let status = |program: Program, qemu: &str| {
        let project = Project::new(&[]);
        project.write("program", program.linked.write(Default::default()).unwrap());
        tool(&project, "chmod +x program");
        let arguments = ["20"].into_iter().chain(qemu.split(' ')).chain(["program"]);
        project.command("timeout").args(arguments).output().unwrap().status.code()
    };
    for (target, flags, source) in veneers::execute_only_programs() {
        let qemu = match target {
            A64 => "qemu-aarch64",
            "armv4t-linux-gnueabi" => "qemu-arm -cpu ti925t",
            _ => "qemu-arm -cpu arm1176",
        };
        let program = super::link(target, &flags, &[("a.s", &source)]);
        assert_eq!(status(program, qemu), Some(42), "{target} {flags}");
    }
    for flags in ["", "--pic-veneer"] {
        let board = "qemu-system-arm -M microbit -display none -semihosting -kernel";
        assert_eq!(status(veneers::execute_only_firmware(flags), board), Some(0), "{flags}");
        assert_eq!(status(veneers::without_thumb("", flags, "mov pc, lr"), "qemu-arm -cpu sa1100"), Some(42));
        assert_eq!(status(veneers::guarded_program(flags), "qemu-aarch64 -cpu max"), Some(63), "{flags}");
    }
}
