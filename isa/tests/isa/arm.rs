//! The tables of 32-bit Arm, through the encoder and the disassembler.

use std::process::Command;

use addend_isa::{
    Disassembler, Encoder, Mode, NoSymbols, Options, Predicate, RejectionKind, Request, ThumbContext,
};

/// Each mode with a triple, and the extensions that make llvm-mc accept as much.
const PROFILES: [(Mode, &str, &str); 5] = [
    (Mode::A32, "armv8.9a-none-eabi", "+crypto,+fp16fml,+dotprod,+bf16,+i8mm"),
    (Mode::T32, "thumbv8.9a-none-eabi", "+crypto,+fp16fml,+dotprod,+bf16,+i8mm"),
    (Mode::A32, "armv7a-none-eabi", "+neon,+vfp4,+virtualization,+trustzone,+mp"),
    (Mode::T32, "thumbv8.1m.main-none-eabi", "+mve.fp,+fp64,+8msecext,+pacbti"),
    (Mode::T32, "thumbv6m-none-eabi", ""),
];

fn request(mode: Mode, triple: &str) -> Request {
    let features = mode.isa().features(&Options::for_target(triple.parse().unwrap())).unwrap();
    Request { features, ..Request::default() }
}

/// Random instructions of every row that are not unpredictable: their bytes, text, and the bytes of that text.
fn samples(mode: Mode, request: &Request) -> Vec<(Vec<u8>, String, Vec<u8>)> {
    let (isa, mut random) = (mode.isa(), fastrand::Rng::with_seed(11));
    let (mut disassembler, mut encoder) = (Disassembler::new(isa), Encoder::new(isa));
    let patterns = isa.patterns().flat_map(|pattern| std::iter::repeat_n(pattern, 6));
    let sample = |pattern: addend_isa::Pattern| {
        let word = (pattern.value | random.u64(..) & random.u64(..) & !pattern.mask) as u32;
        let word = match (mode, pattern.size) {
            (Mode::T32, 4) => word.rotate_left(16),
            // Many rows are unpredictable with any condition but "always".
            (Mode::A32, _) if pattern.mask >> 28 == 0 && random.u8(..8) != 0 => {
                word & 0x0fff_ffff | 0xe000_0000
            }
            _ => word,
        };
        let bytes = word.to_le_bytes()[..pattern.size].to_vec();
        let text = disassembler.disassemble(&bytes, request)?.text;
        match encoder.encode(text.as_bytes(), request, &mut NoSymbols) {
            Ok(again) => Some((bytes, text, again.bytes.to_vec())),
            Err(why) if why.kind == RejectionKind::Unpredictable => None,
            Err(why) => panic!("{text}: {}", why.message),
        }
    };
    patterns.filter_map(sample).collect()
}

#[test]
fn disassembly_assembles_back_to_the_same_bytes() {
    for (mode, triple, _) in PROFILES {
        let samples = samples(mode, &request(mode, triple));
        assert!(samples.len() > 300, "{triple}");
        let differing: Vec<_> = samples.iter().filter(|(bytes, _, again)| bytes != again).collect();
        assert!(differing.is_empty(), "{triple}: {differing:02x?}");
    }
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn every_row_that_llvm_takes_encodes_as_it_does() {
    for (mode, triple, extensions) in PROFILES {
        let mut samples = samples(mode, &request(mode, triple));
        samples.retain(|(_, text, _)| !["it", "vpt", "vpst"].iter().any(|block| text.starts_with(block)));
        let source = tempfile::NamedTempFile::new().unwrap();
        let lines = samples.iter().enumerate().map(|(index, (_, text, _))| format!("i{index}: {text}\n"));
        std::fs::write(&source, lines.collect::<String>()).unwrap();
        let mut llvm = Command::new("llvm-mc-22");
        llvm.args(["-show-encoding", "-triple", triple, &format!("-mattr={extensions}")]);
        let output = llvm.arg(source.path()).output().unwrap();
        let listing = String::from_utf8_lossy(&output.stdout);
        let theirs = listing.split("\ni").filter_map(|entry| {
            let (index, rest) = entry.trim_start_matches('i').split_once(':')?;
            Some((index.parse::<usize>().ok()?, rest.split_once("encoding: ")?.1.lines().next()?))
        });
        let mut compared = 0;
        for (index, expected) in theirs {
            let (bytes, text, _) = &samples[index];
            let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
            assert_eq!(format!("[{}]", bytes.join(",")), expected, "{triple}: {text}");
            compared += 1;
        }
        // LLVM refuses some more of what is unpredictable.
        assert!(compared * 100 > samples.len() * 95, "{triple}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn every_mnemonic_has_a_sentence() {
    for isa in [Mode::A32.isa(), Mode::T32.isa()] {
        let silent =
            isa.patterns().map(|pattern| isa.describe(pattern.row, "", &[])).find(|it| it.summary.is_empty());
        assert_eq!(silent, None);
    }
}

#[test]
fn the_context_follows_blocks() {
    let mut encoder = Encoder::new(Mode::T32.isa());
    let mut predicates = |opener: &str| {
        let mut context = ThumbContext::default();
        context
            .advance(&encoder.encode(opener.as_bytes(), &Request::default(), &mut NoSymbols).unwrap().bytes);
        std::iter::from_fn(|| context.predicate().inspect(|_| context.advance(&[0, 0]))).collect::<Vec<_>>()
    };
    assert_eq!(predicates("itete gt"), [12, 13, 12, 13].map(Predicate::Condition));
    assert_eq!(predicates("itte ne"), [1, 1, 0].map(Predicate::Condition));
    assert_eq!(predicates("vpsteet"), [Predicate::Then, Predicate::Else, Predicate::Else, Predicate::Then]);
    assert_eq!(predicates("vpt.f32 eq, q0, r1"), [Predicate::Then]);
    assert_eq!(predicates("vpsel q7, q0, q1"), []);
    assert_eq!(predicates("nop"), []);
}
