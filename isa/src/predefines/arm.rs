//! The macros of Arm's C Language Extensions for 32-bit Arm.

use super::{Implied, Macros};
use crate::{FeatureKind, FeatureTable, Features, FloatAbi, Format, Mode, Options};

const ALWAYS: &str = "__arm __arm__ __ARMEL__ __ARM_32BIT_STATE __ARM_ACLE=200 __APCS_32__ __VFP_FP__ \
    __REGISTER_PREFIX__= __ARM_FP16_ARGS __ARM_FP16_FORMAT_IEEE";

const INTEGER_EXTENSIONS: &[Implied] = &[("dsp", "DSP QBIT"), ("crc", "CRC32"), ("pacbti", "BTI PAUTH")];

const FLOAT_EXTENSIONS: &[Implied] = &[
    ("vfp4", "FMA"),
    ("aes neon", "AES"),
    ("sha2 neon", "SHA2"),
    ("aes sha2 neon", "CRYPTO"),
    ("dotprod", "DOTPROD"),
    ("i8mm", "MATMUL_INT8"),
    ("bf16", "BF16 BF16_VECTOR_ARITHMETIC"),
    ("fp16", "FP16_SCALAR_ARITHMETIC"),
    ("fp16 neon", "FP16_VECTOR_ARITHMETIC"),
    ("fp16fml", "FP16_FML"),
    ("mve", "MVE"),
    ("mve.fp", "MVE=3"),
];

/// An architecture's name taken apart: `armv8.1-m.main` is 8, 1 and `m.main`.
struct Version {
    major: u8,
    minor: u8,
    suffix: String,
}

impl Version {
    fn parse(name: &str) -> Option<Version> {
        let name = name.split('+').next()?.to_ascii_lowercase().replace('-', "");
        let rest = name.split_once('v')?.1;
        let (number, suffix) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
        let (major, minor) = (major.parse().ok()?, minor.parse().ok()?);
        let suffix = match (major, suffix) {
            (7.., "" | "l" | "hl") => "a",
            (5, "") => "t",
            (5, "e") => "te",
            (6, "sm") => "m",
            (6, "j" | "l" | "hl") => "",
            (6, "z" | "zk") => "kz",
            _ => suffix,
        };
        Some(Version { major, minor, suffix: suffix.to_owned() })
    }

    fn profile(&self) -> Option<char> {
        match self.suffix.as_str() {
            suffix if suffix.contains('m') => Some('M'),
            "r" => Some('R'),
            _ => (self.major >= 7).then_some('A'),
        }
    }

    /// Armv6-M and Armv8-M Baseline, which have little more than the 16-bit instructions.
    fn is_baseline(&self) -> bool {
        matches!((self.major, self.suffix.as_str()), (6, "m") | (_, "m.base"))
    }

    fn has_thumb2(&self) -> bool {
        self.suffix == "t2" || self.major >= 7 && !self.is_baseline()
    }

    /// The unit that clang assumes where only the architecture is named.
    fn default_fpu(&self) -> &'static str {
        match (self.major, self.minor, self.suffix.as_str()) {
            (6, _, "" | "k" | "kz") => "vfpv2",
            (7, _, "a" | "ve") => "vfpv3-d16",
            (7, _, "em") => "fpv4-sp-d16",
            (8, 0, "m.main") => "fpv5-d16",
            (8, _, "m.main" | "r") => "fpv5-sp-d16",
            (8, _, "a") => "crypto-neon-fp-armv8",
            (9, _, "a") => "neon-fp-armv8",
            _ => "none",
        }
    }
}

pub fn define(macros: &mut Macros, options: &Options) {
    let mode = options.start_mode();
    let table = mode.isa().feature_table();
    let cpu = options.mcpu.as_ref().filter(|cpu| *cpu != "generic");
    let cpu = cpu.and_then(|cpu| table.named(FeatureKind::Cpu, cpu).ok());
    let name = architecture_name(options, table, cpu);
    let Some(version) = Version::parse(&name) else { return macros.add(ALWAYS) };
    let features = features(options, table, cpu, &name, &version);
    let has = |name: &str| table.has(features, name);

    macros.add(ALWAYS);
    macros.add_if(options.target.format() == Format::Elf, "__ARM_EABI__ __ARM_PCS");
    macros.add_if(mode == Mode::T32, "__thumb__ __THUMBEL__");
    macros.add_if(mode == Mode::T32 && version.has_thumb2(), "__thumb2__");
    macros.add_if(
        (5..=8).contains(&version.major) && options.target.format() != Format::Coff,
        "__THUMB_INTERWORK__",
    );
    architecture(macros, &version);
    macros.add_extensions(INTEGER_EXTENSIONS, has);
    if has("dsp") && version.major >= 6 {
        macros.add_features("SIMD32");
    }
    if has(if mode == Mode::T32 { "hwdiv" } else { "hwdiv-arm" }) {
        macros.add("__ARM_ARCH_EXT_IDIV__ __ARM_FEATURE_IDIV");
    }

    let is_hard = options.target.is_hard_float() || options.target.format() != Format::Elf;
    match options.float_abi.unwrap_or(if is_hard { FloatAbi::Hard } else { FloatAbi::Soft }) {
        FloatAbi::Soft => macros.add("__SOFTFP__"),
        abi => {
            macros.add_if(abi == FloatAbi::Hard, "__ARM_PCS_VFP");
            macros.add_if(abi == FloatAbi::SoftFp && !has("vfp2"), "__SOFTFP__");
            floating_point(macros, &version, has);
        }
    }
}

/// The core's architecture, or else that of `-march`, or else the triple's.
fn architecture_name(options: &Options, table: &FeatureTable, cpu: Option<Features>) -> String {
    let members = cpu.into_iter().flat_map(|cpu| table.members(cpu));
    let latest = members.filter(|(kind, _)| *kind == FeatureKind::Architecture).last().map(|(_, name)| name);
    match (latest.or(options.march.as_deref()), options.target.version()) {
        (Some(name), _) => name.to_owned(),
        (None, "") if options.target.is_hard_float() => "armv7-a".to_owned(),
        (None, "") => "armv5te".to_owned(),
        (None, version) => format!("arm{version}"),
    }
}

fn features(
    options: &Options,
    table: &FeatureTable,
    cpu: Option<Features>,
    name: &str,
    version: &Version,
) -> Features {
    let named = |kind, name: &str| table.named(kind, name).unwrap_or_default();
    let extend = |features, name: &str| {
        name.split('+').skip(1).try_fold(features, |all, change| table.extend(all, change))
    };
    let base = cpu.unwrap_or_else(|| {
        let plain = named(FeatureKind::Architecture, name.split('+').next().unwrap_or(name));
        let plain = plain.with(named(FeatureKind::Fpu, version.default_fpu()));
        extend(plain, name).unwrap_or(plain)
    });
    match options.mfpu.as_deref().filter(|fpu| *fpu != "auto") {
        Some(fpu) => table.extend(base, "novfp2").unwrap_or(base).with(named(FeatureKind::Fpu, fpu)),
        None => base,
    }
}

fn architecture(macros: &mut Macros, version: &Version) {
    let Version { major, minor, ref suffix } = *version;
    let (is_m_profile, is_baseline) = (version.profile() == Some('M'), version.is_baseline());
    let minor_part = if minor > 0 { format!("_{minor}") } else { String::new() };
    macros.set(
        &format!("__ARM_ARCH_{major}{minor_part}{}__", suffix.to_ascii_uppercase().replace('.', "_")),
        1,
    );
    macros.set("__ARM_ARCH", major);
    if let Some(profile) = version.profile() {
        macros.set("__ARM_ARCH_PROFILE", format_args!("'{profile}'"));
    }
    macros.add_if(!is_m_profile, "__ARM_ARCH_ISA_ARM");
    if major >= 6 || suffix.contains('t') {
        macros.set("__ARM_ARCH_ISA_THUMB", 1 + u8::from(version.has_thumb2()));
    }
    let is_v6m = major == 6 && is_m_profile;
    let exclusive_sizes = match (major, suffix.as_str()) {
        _ if major < 6 || is_v6m => "",
        _ if is_m_profile => "LDREX=0x7",
        (6, "" | "t2") => "LDREX=0x4",
        _ => "LDREX=0xf",
    };
    let implied = [
        (true, exclusive_sizes),
        (major >= 5 && !is_v6m, "CLZ"),
        (major >= 6 && !is_v6m, "SAT QBIT"),
        (major >= 7 && !is_baseline, "UNALIGNED"),
        (major >= 8, "NUMERIC_MAXMIN DIRECTED_ROUNDING"),
        (major == 8 && is_m_profile, "CMSE"),
        (!is_m_profile && (major, minor) >= (8, 1), "QRDMX"),
        (!is_m_profile && (major, minor) >= (8, 3), "COMPLEX"),
    ];
    implied.iter().filter(|(holds, _)| *holds).for_each(|(_, list)| macros.add_features(list));
}

fn floating_point(macros: &mut Macros, version: &Version, has: impl Fn(&str) -> bool) {
    let (half, double) = (u8::from(has("fp16conv")) << 1, u8::from(has("fp64")) << 3);
    if has("vfp2") {
        macros.set("__ARM_FP", format_args!("{:#x}", half | 4 | double));
    }
    if has("neon") && version.major >= 7 {
        macros.add("__ARM_NEON __ARM_NEON__");
        macros.set("__ARM_NEON_FP", format_args!("{:#x}", half | 4));
    }
    let levels = [
        ("vfp2", "__ARM_VFPV2__"),
        ("vfp3", "__ARM_VFPV3__"),
        ("vfp4", "__ARM_VFPV4__"),
        ("fp-armv8", "__ARM_FPV5__"),
    ];
    levels.iter().for_each(|(level, name)| macros.add_if(has(level), name));
    macros.add_extensions(FLOAT_EXTENSIONS, has);
}
