//! The built-in tables, through the encoder and the disassembler.

use std::process::Command;

use addend_isa::{Disassembler, Encoder, Mode, NoSymbols, Options, Request};

fn word(text: &str) -> u32 {
    let encoded = Encoder::new(Mode::A64.isa()).encode(text.as_bytes(), &Request::default(), &mut NoSymbols);
    u32::from_le_bytes(
        encoded.unwrap_or_else(|why| panic!("{text}: {}", why.message)).bytes[..].try_into().unwrap(),
    )
}

fn rejection(text: &str, flags: &str) -> String {
    let isa = Mode::A64.isa();
    let features = isa.features(&Options::parse(flags.split_whitespace()).unwrap().0).unwrap();
    let request = Request { features, ..Request::default() };
    let why = Encoder::new(isa).encode(text.as_bytes(), &request, &mut NoSymbols).expect_err(text);
    format!("[{}] {}", &text[why.range], why.message)
}

/// Random instructions of every A64 row, with their disassembly.
fn samples(per_row: usize) -> Vec<([u8; 4], String)> {
    let (isa, mut random) = (Mode::A64.isa(), fastrand::Rng::with_seed(7));
    let mut disassembler = Disassembler::new(isa);
    let patterns = isa.patterns().flat_map(|pattern| std::iter::repeat_n(pattern, per_row));
    let words =
        patterns.map(|pattern| ((pattern.value | random.u64(..) & !pattern.mask) as u32).to_le_bytes());
    words
        .filter_map(|bytes| Some((bytes, disassembler.disassemble(&bytes, &Request::default())?.text)))
        .collect()
}

#[test]
fn the_built_in_tables_have_no_faults() {
    for mode in [Mode::A64, Mode::A32, Mode::T32] {
        assert_eq!(mode.isa().check(), []);
    }
}

#[test]
fn hard_cases_go_both_ways() {
    let cases = [
        ("add v0.4s, v1.4s, v2.4s", 0x4ea2_8420),
        ("ld4 {v30.h, v31.h, v0.h, v1.h}[5], [x2], #8", 0x4dff_685e),
        ("ld1d {z1.d}, p2/z, [x3, z4.d, lsl #3]", 0xc5e4_c861),
        ("lsl x0, x1, #3", 0xd37d_f020),
        ("ubfx w0, w1, #4, #8", 0x5304_2c20),
        ("and x0, x1, #0xff00ff00ff00ff00", 0x9208_9c20),
        ("mrs x0, tpidr_el0", 0xd53b_d040),
        ("zero {za0.h}", 0xc008_0055),
    ];
    for (text, expected) in cases {
        assert_eq!(word(text), expected, "{text}");
        let printed =
            Disassembler::new(Mode::A64.isa()).disassemble(&expected.to_le_bytes(), &Request::default());
        assert_eq!(printed.unwrap().text, text);
    }
}

#[test]
fn spellings_of_one_instruction_agree() {
    assert_eq!(word("ADD X0,X1,0x10"), word("add x0, x1, #16"));
    assert_eq!(word("add x0, x1, #-16"), word("sub x0, x1, #16"));
    assert_eq!(word("add.4s v0, v1, v2"), word("add v0.4s, v1.4s, v2.4s"));
    assert_eq!(word("ld1 {v0.16b-v2.16b}, [x0]"), word("ld1 {v0.16b, v1.16b, v2.16b}, [x0]"));
}

#[test]
fn errors_say_what_would_fit() {
    let cases = [
        ("ldr x0, [x1, #257]", ""),
        ("add x0, w1, x2", ""),
        ("addd x0, x1, x2", ""),
        ("and x0, x1, #5", ""),
        ("ldp x0, x0, [x1]", ""),
        ("add x0, x1", ""),
        ("aese v0.16b, v1.16b", "-march=armv8-a"),
    ];
    let found: String = cases.iter().map(|(text, flags)| rejection(text, flags) + "\n").collect();
    expect_test::expect![[r#"
        [#257] 257 cannot be encoded: here `ldr` takes a multiple of 8 from 0 to 32760 or -256 to 255; the nearest values that fit are 256 and 264
        [w1] in operand 2, `add` takes a 64-bit register or `sp`, not `w1`
        [addd] `addd` is not an instruction or a macro; did you mean `add`?
        [#5] 5 cannot be encoded in `and`; the nearest values that fit are 4 and 6
        [ldp x0, x0, [x1]] loading both halves of a pair into one register is unpredictable
        [add x0, x1] `add` needs another operand
        [aese] `aese` with these operands needs the `aes` extension
    "#]].assert_eq(&found);
}

#[test]
fn disassembly_assembles_back_to_the_same_text() {
    let isa = Mode::A64.isa();
    let (mut encoder, mut disassembler, request) =
        (Encoder::new(isa), Disassembler::new(isa), Request::default());
    for (_, text) in samples(3) {
        match encoder.encode(text.as_bytes(), &request, &mut NoSymbols) {
            // Bits that the processor ignores may differ, so the texts are compared.
            Ok(again) => assert_eq!(disassembler.disassemble(&again.bytes, &request).unwrap().text, text),
            Err(why) => {
                assert_eq!(why.kind, addend_isa::RejectionKind::Unpredictable, "{text}: {}", why.message)
            }
        }
    }
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn every_row_encodes_as_llvm_does() {
    let mut encoder = Encoder::new(Mode::A64.isa());
    let ours = samples(4).into_iter().filter_map(|(_, text)| {
        let bytes = encoder.encode(text.as_bytes(), &Request::default(), &mut NoSymbols).ok()?.bytes;
        Some((text, bytes))
    });
    // LLVM 22 has dropped transactional memory.
    let ours: Vec<_> = ours
        .filter(|(text, _)| {
            !["tstart", "ttest", "tcommit", "tcancel"].iter().any(|tme| text.starts_with(tme))
        })
        .collect();
    let source = tempfile::NamedTempFile::new().unwrap();
    // The `brk` ends what a `movprfx` demands of the next instruction.
    let lines = ours.iter().map(|(text, _)| format!("{text}\nbrk #0\n"));
    std::fs::write(&source, lines.collect::<String>()).unwrap();
    let mut llvm = Command::new("llvm-mc-22");
    let output =
        llvm.args(["-triple=aarch64", "-mattr=+all", "-show-encoding"]).arg(source.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout).unwrap();
    let theirs: Vec<_> =
        listing.lines().filter_map(|line| Some(line.split_once("encoding: ")?.1)).step_by(2).collect();
    assert_eq!(theirs.len(), ours.len());
    for ((text, bytes), expected) in ours.iter().zip(theirs) {
        let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
        assert_eq!(format!("[{}]", bytes.join(",")), expected, "{text}");
    }
}
