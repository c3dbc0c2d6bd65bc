//! The RV32IM example, held against LLVM and qemu: it shows that the description format fits a real design.

use std::fmt::Write;

use addend_tests::{Project, repository};
use fastrand::Rng;

const LLVM: [&str; 2] = ["-triple=riscv32", "-mattr=+m"];

fn project() -> Project {
    let project = Project::new(&[]);
    project.write("rv.isa", std::fs::read(repository().join("examples/rv32/rv32im.isa")).unwrap());
    project
}

fn addend(project: &Project, arguments: &str) -> Vec<u8> {
    let (verb, rest) = arguments.split_once(' ').unwrap();
    let output =
        project.addend(&[&[verb, "--target", "rv.isa"], &rest.split(' ').collect::<Vec<_>>()[..]].concat());
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn llvm_assemble(project: &Project, source: &str, object: &str) {
    project.tool("llvm-mc-22", &[&LLVM[..], &["-filetype=obj", source, "-o", object]].concat());
}

fn code(project: &Project, object: &str) -> Vec<u32> {
    project.tool("llvm-objcopy-22", &["-O", "binary", "-j", ".text", object, "code.bin"]);
    project.read("code.bin").as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

/// A word with one of the major opcodes, and fields that are often 0 or 1 so that aliases come up.
fn random_word(random: &mut Rng) -> u32 {
    let opcode = random.choice([0x03, 0x13, 0x17, 0x23, 0x33, 0x37, 0x63, 0x67, 0x6f]).unwrap();
    let mut word = random.u32(..) & !0x7f | opcode;
    for (shift, width) in [(7, 5), (15, 5), (20, 5), (25, 7)] {
        if random.u8(..3) == 0 || opcode == 0x33 && shift == 25 {
            word = word & !(((1 << width) - 1) << shift)
                | (random.choice([0, 0, 1, 32]).unwrap() % (1 << width)) << shift;
        }
    }
    word
}

#[test]
#[ignore = "needs llvm-22"]
fn random_encodings_agree_with_llvm() {
    let (project, mut random) = (project(), Rng::with_seed(3));
    let words: Vec<u32> = (0..6000).map(|_| random_word(&mut random)).collect();
    let bytes = |word: &u32| format!("[{}]\n", word.to_le_bytes().map(|byte| format!("{byte:#x}")).join(" "));
    project.write("words.txt", words.iter().map(bytes).collect::<String>());
    let theirs =
        project.command("llvm-mc-22").args(LLVM).args(["--disassemble", "words.txt"]).output().unwrap();
    project.write("theirs.s", theirs.stdout);
    addend(&project, "as theirs.s -o ours.o");
    llvm_assemble(&project, "theirs.s", "theirs.o");
    let valid = code(&project, "theirs.o");
    assert!(valid.len() > 4000);
    assert_eq!(code(&project, "ours.o"), valid);

    // We decode the words that LLVM does, and no others.
    project.write("all.s", words.iter().map(|word| format!(".insn 4, {word:#x}\n")).collect::<String>());
    llvm_assemble(&project, "all.s", "all.o");
    let listing = String::from_utf8(addend(&project, "inspect --disassemble all.o")).unwrap();
    assert_eq!(listing.lines().filter(|line| line.contains(" .long ")).count(), words.len() - valid.len());
}

fn random_program(random: &mut Rng) -> String {
    let edges = [0, 1, -1, 2, 31, 32, 0x800, 0xfff, 0x1000, i32::MIN, i32::MAX];
    let mut text = String::from(".global _start\n_start:\nla x31, state\n");
    for register in 1..31 {
        let value = if random.bool() { random.choice(edges).unwrap() } else { random.i32(..) };
        writeln!(text, "li x{register}, {value}").unwrap();
    }
    for _ in 0..400 {
        let [d, a, b] = [0; 3].map(|_| format!("x{}", random.u8(..31)));
        let (small, shift, offset, upper) =
            (random.i32(-2048..2048), random.u8(..32), random.u8(..128) & !3, random.u32(..1 << 20));
        let kind = random.u8(..12);
        let mut one_of = |names: &'static str| random.choice(names.split(' ').collect::<Vec<_>>()).unwrap();
        let line = match kind {
            0..4 => {
                let name =
                    one_of("add sub sll slt sltu xor srl sra or and mul mulh mulhsu mulhu div divu rem remu");
                format!("{name} {d}, {a}, {b}")
            }
            4 => format!("{} {d}, {a}, {small}", one_of("addi slti sltiu xori ori andi")),
            5 => format!("{} {d}, {a}, {shift}", one_of("slli srli srai")),
            6 => format!("{} {d}, {upper}", one_of("lui auipc")),
            7 => format!("{} {d}, {offset}(x31)", one_of("lb lh lw lbu lhu")),
            8 => format!("{} {a}, {offset}(x31)", one_of("sb sh sw")),
            9 => format!("{} {a}, {b}, 1f\naddi {d}, {d}, 1\n1:", one_of("beq bne blt bge bltu bgeu")),
            10 => format!("jal {d}, 1f\nebreak\n1:"),
            _ => format!("auipc x5, 0\njalr {d}, 13(x5)\nebreak"),
        };
        // Every result is folded into the output, and not only those that survive to the end.
        writeln!(text, "{line}\nlw x30, 252(x31)\nslli x29, x30, 5\nadd x30, x30, x29\nxor x30, x30, {d}\nsw x30, 252(x31)").unwrap();
    }
    (0..31).for_each(|register| writeln!(text, "sw x{register}, {}(x31)", 128 + 4 * register).unwrap());
    text + "li a0, 1\nmv a1, x31\nli a2, 256\nli a7, 64\necall\nli a0, 0\nli a7, 93\necall\n.data\nstate: .zero 256\n"
}

#[test]
#[ignore = "needs llvm-22, lld-22 and qemu-user"]
fn random_programs_agree_with_qemu() {
    let (project, mut random) = (project(), Rng::with_seed(5));
    project.write("pages.ld", "SECTIONS { .text 0x10000 : { *(.text) } .data 0x20000 : { *(.data) } }");
    for _ in 0..8 {
        project.write("main.s", random_program(&mut random));
        addend(&project, "as main.s -o main.o");
        project.tool("ld.lld-22", &["-T", "pages.ld", "main.o", "-o", "theirs"]);
        let expected = project.command("qemu-riscv32").arg("theirs").output().unwrap().stdout;
        assert_eq!(expected.len(), 256);
        addend(&project, "link -T pages.ld main.o -o ours");
        assert_eq!(code(&project, "ours"), code(&project, "theirs"));
        assert_eq!(addend(&project, "run ours"), expected);
    }
}

#[test]
#[ignore = "needs clang-22"]
fn objects_from_a_compiler_link_and_run() {
    let project = project();
    let program = "int table[10]; static int (*volatile pick)(int);
        int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        int main(void) { pick = fib; int sum = 0; for (int i = 0; i < 10; i++) sum += table[i] = pick(i); return sum; }";
    project.write("main.c", program);
    project.write("start.s", ".global _start\n_start: call main\nli a7, 93\necall\n");
    project.tool(
        "clang-22",
        &["--target=riscv32-none-elf", "-march=rv32im", "-mno-relax", "-O2", "-c", "main.c"],
    );
    assert_eq!(
        project
            .addend(&["run", "--max-instructions=1000000", "--target", "rv.isa", "start.s", "main.o"])
            .status
            .code(),
        Some(88)
    );
}
