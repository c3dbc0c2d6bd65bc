//! The macros of Arm's C Language Extensions for AArch64.

use super::{Implied, Macros};
use crate::{FeatureKind, Mode, Options, Os};

const ALWAYS: &str = "__aarch64__ __AARCH64EL__ __AARCH64_CMODEL_SMALL__ __ARM_64BIT_STATE __ARM_ARCH_ISA_A64 \
    __ARM_ACLE=202420 __ARM_PCS_AAPCS64 __ARM_ALIGN_MAX_STACK_PWR=4 __ARM_FP16_ARGS __ARM_FP16_FORMAT_IEEE";

const EXTENSIONS: &[Implied] = &[
    ("", "CLZ DIV IDIV FMA LDREX=0xF UNALIGNED NUMERIC_MAXMIN DIRECTED_ROUNDING"),
    ("armv8.1-a", "QRDMX"),
    ("armv8.3-a", "COMPLEX JCVT"),
    ("armv8.5-a", "FRINT"),
    ("aes", "AES"),
    ("sha2", "SHA2"),
    ("aes sha2", "CRYPTO"),
    ("sha3", "SHA3 SHA512"),
    ("sm4", "SM3 SM4"),
    ("crc", "CRC32"),
    ("lse", "ATOMICS"),
    ("rcpc", "RCPC"),
    ("rcpc3", "RCPC=3"),
    ("pauth", "PAUTH"),
    ("pauth-lr", "PAUTH PAUTH_LR"),
    ("bti", "BTI"),
    ("gcs", "GCS"),
    ("rng", "RNG"),
    ("memtag", "MEMORY_TAGGING"),
    ("ls64", "LS64"),
    ("mops", "MOPS"),
    ("cssc", "CSSC"),
    ("d128", "SYSREG128"),
    ("dotprod", "DOTPROD"),
    ("i8mm", "MATMUL_INT8"),
    ("fp16", "FP16_SCALAR_ARITHMETIC"),
    ("fp16 simd", "FP16_VECTOR_ARITHMETIC"),
    ("fp16fml", "FP16_FML"),
    ("bf16", "BF16 BF16_SCALAR_ARITHMETIC BF16_VECTOR_ARITHMETIC"),
    ("sve", "SVE SVE_VECTOR_OPERATORS=2"),
    ("sve bf16", "SVE_BF16"),
    ("sve i8mm", "SVE_MATMUL_INT8"),
    ("f32mm", "SVE_MATMUL_FP32"),
    ("f64mm", "SVE_MATMUL_FP64"),
    ("sve2p1", "SVE2p1"),
    ("sve2p2", "SVE2p2"),
    ("sve2 sve-aes", "SVE2_AES"),
    ("sve2 sve-bitperm", "SVE2_BITPERM"),
    ("sve2 sve-sha3", "SVE2_SHA3"),
    ("sve2 sve-sm4", "SVE2_SM4"),
    ("sme", "SME LOCALLY_STREAMING"),
    ("sme2p1", "SME2p1"),
    ("sme2p2", "SME2p2"),
];

/// The extensions whose macro is their own name in capitals.
const SELF_NAMED: &str = "fprcvt fp8 fp8fma fp8dot2 fp8dot4 f8f16mm f8f32mm sve2 sve-aes2 sve-b16b16 sve-bfscale \
    sve-f16f32mm sme2 sme-b16b16 sme-f16f16 sme-f8f16 sme-f8f32 ssve-aes ssve-fp8fma ssve-fp8dot2 ssve-fp8dot4";

pub fn define(macros: &mut Macros, options: &Options) {
    let table = Mode::A64.isa().feature_table();
    // Unlike the assembler, which takes every extension by default, the macros follow the triple's core.
    let (kind, name) = match (&options.march, &options.mcpu) {
        (Some(architecture), _) => (FeatureKind::Architecture, architecture.as_str()),
        (None, Some(cpu)) => (FeatureKind::Cpu, cpu.as_str()),
        (None, None) => (FeatureKind::Architecture, default_architecture(options)),
    };
    // The assembler reports a name that is not known.
    let features = table.named(kind, name).unwrap_or_default();
    // GNU as, and so the table, gives Armv9 the widening multiplies. Clang waits to be asked.
    let lacks_fml = name.starts_with("armv9") && !name.contains("+fp16fml");
    let has = |name: &str| table.has(features, name) && !(lacks_fml && name == "fp16fml");

    macros.add(ALWAYS);
    macros.set("__ARM_ARCH", if has("armv9-a") { 9 } else { 8 });
    macros.set("__ARM_ARCH_PROFILE", if has("armv8-r") { "'R'" } else { "'A'" });
    macros.add_if(has("fp"), "__ARM_FP=0xE");
    macros.add_if(has("simd"), "__ARM_NEON __ARM_NEON_FP=0xE");
    macros.add_extensions(EXTENSIONS, has);
    for name in SELF_NAMED.split_ascii_whitespace().filter(|name| has(name)) {
        macros.add_features(&name.to_ascii_uppercase().replace('-', "_"));
    }
}

fn default_architecture(options: &Options) -> &'static str {
    match options.target.os {
        Os::Apple if !options.target.to_string().contains("ios") => "armv8.4-a+aes+sha3+fp16",
        Os::Apple if options.target.arch_name() == "arm64e" => "armv8.3-a+crypto+fp16",
        Os::Apple => "armv8-a+crypto",
        _ => "armv8-a",
    }
}
