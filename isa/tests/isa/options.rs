use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use addend_isa::{Mode, Options};
use addend_syntax::preprocess::Define;

fn parse(line: &str) -> (Options, Vec<String>) {
    Options::parse(line.split_whitespace()).unwrap()
}

/// The macros in force, by name.
fn predefines(line: &str) -> BTreeMap<String, String> {
    let defines = parse(line).0.predefines().into_iter();
    defines.map(|define| (define.name.into(), define.value.unwrap().into())).collect()
}

#[test]
fn values_are_joined_or_separate() {
    let (joined, rest) =
        parse("--target=armv7-none-eabi -Ia -DA=1 -UB -includeh -Lb -Tc -xassembler-with-cpp f.s");
    let separate =
        parse("--target armv7-none-eabi -I a -D A -U B -include h -L b -T c f.s -x assembler-with-cpp");
    assert_eq!((&joined, &rest), (&separate.0, &separate.1));
    assert_eq!(joined.defines, [Define::new("A", "1"), Define::undefine("B")]);
    assert!(joined.preprocesses(Path::new("f.s")) && rest == ["f.s"]);
}

#[test]
fn other_arguments_are_left_in_order() {
    let (options, rest) = parse("-o a.o -Wa,-mthumb,--fatal-warnings -Ttext=0 -- -g");
    assert_eq!(rest, ["-o", "a.o", "-Wa,--fatal-warnings", "-Ttext=0", "--", "-g"]);
    assert_eq!((options.mode, options.debug), (Some(Mode::T32), false));
}

#[test]
fn bad_flags_say_what_is_wanted() {
    let message = |line: &str| Options::parse(line.split(' ')).unwrap_err().to_string();
    assert_eq!(message("-I"), "`-I` needs a value");
    assert_eq!(
        message("-mfloat-abi=x"),
        "`x` is not a value of `-mfloat-abi`: use `soft`, `softfp` or `hard`"
    );
    assert_eq!(message("-EB"), "`-EB` asks for big-endian code, which is not supported");
}

#[test]
fn a_cortex_m_core_starts_in_thumb() {
    assert_eq!(parse("--target=arm-none-eabi -mcpu=cortex-m4").0.start_mode(), Mode::T32);
    assert_eq!(parse("--target=arm-none-eabi -march=armv8-m.main").0.start_mode(), Mode::T32);
    assert_eq!(parse("--target=thumbv7a-none-eabi -marm").0.start_mode(), Mode::A32);
}

#[test]
fn macros_follow_the_flags_and_not_what_the_assembler_accepts() {
    assert!(!predefines("").contains_key("__ARM_FEATURE_CRC32"));
    assert_eq!(predefines("-march=armv8.1-a")["__ARM_FEATURE_CRC32"], "1");
    assert_eq!(predefines("-mbranch-protection=pac-ret+b-key+leaf")["__ARM_FEATURE_PAC_DEFAULT"], "6");
    assert_eq!(predefines("--target=thumbv8m.main-none-eabi")["__ARM_ARCH_8M_MAIN__"], "1");
}

/// Macros of clang's that we leave out on purpose, since only C code could use them.
const ONLY_FOR_C: &[&str] = &[
    "__ARM_ACLE_V",
    "__ARM_BF16_",
    "__ARM_FEATURE_COPROC",
    "__ARM_NEON_SVE",
    "__ARM_PREFETCH",
    "__ARM_SIZEOF",
    "__ARM_STATE",
];

/// Checks that each macro of ours is clang's, and that we have each of clang's that describes the processor.
fn compare_with_clang(lines: impl IntoIterator<Item = String>) {
    let mut differences = Vec::new();
    for line in lines {
        let flags = ["-E", "-dM", "-xassembler-with-cpp", "-"].into_iter().chain(line.split_whitespace());
        let output = Command::new("clang-22").args(flags).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        let theirs: BTreeMap<_, _> =
            text.lines().filter_map(|line| line["#define ".len()..].split_once(' ')).collect();
        let ours = predefines(&line);
        let is_needed = |name: &&str| {
            (name.starts_with("__ARM_") || name.starts_with("__thumb") || *name == "__SOFTFP__")
                && !ONLY_FOR_C.iter().any(|prefix| name.starts_with(prefix))
        };
        let lacking = theirs.keys().copied().filter(is_needed).filter(|name| !ours.contains_key(*name));
        let wrong = ours.iter().filter(|(name, value)| theirs.get(name.as_str()) != Some(&value.as_str()));
        let faults: Vec<_> = lacking
            .map(|name| format!("-{name}"))
            .chain(wrong.map(|(name, value)| format!("{name}={value}")))
            .collect();
        if !faults.is_empty() {
            differences.push(format!("{line}: {}", faults.join(" ")));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// `prefix` before each word of `list`.
fn each(prefix: &str, list: &str) -> Vec<String> {
    list.split_whitespace().map(|word| format!("{prefix}{word}")).collect()
}

#[test]
#[ignore = "needs clang-22"]
fn aarch64_macros_are_clangs() {
    let triples = "aarch64-linux-gnu aarch64-none-elf aarch64-linux-android aarch64-pc-windows-msvc \
                   aarch64-w64-mingw32 arm64-apple-macos arm64e-apple-ios arm64-apple-ios aarch64-unknown-freebsd";
    let architectures = "8.1-a 8.2-a+fp16+dotprod 8.3-a 8.4-a+crypto 8.5-a+memtag 8.6-a 8.8-a 8.9-a+rcpc3 9-a+sve2-aes \
                         9.2-a+sme2 9.4-a+gcs 9.5-a+fp8dot2 8-a+nofp 8-a+nosimd 8-a+crc+crypto 8-a+sve+f64mm";
    let cpus = "cortex-a53 cortex-a55 cortex-a72 cortex-a76 cortex-a710 neoverse-n1 neoverse-n2 neoverse-v1 neoverse-v2 \
                apple-m2 apple-m4 a64fx";
    let flags = "-mbranch-protection=standard -mbranch-protection=pac-ret+leaf+b-key -fPIC -fno-pic";
    let linux = "--target=aarch64-linux-gnu ";
    let lists = [
        each("--target=", triples),
        each(&format!("{linux}-march=armv"), architectures),
        each(&format!("{linux}-mcpu="), cpus),
        each(linux, flags),
    ];
    compare_with_clang(lists.concat());
}
