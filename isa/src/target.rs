//! What a triple such as `thumbv7em-none-eabihf` says about a program.

use std::fmt;
use std::str::FromStr;

use smol_str::SmolStr;

use crate::{Custom, FloatAbi};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    AArch64,
    /// 32-bit Arm, in both its Arm and Thumb states.
    Arm,
    /// A processor that the user has described.
    Custom(Custom),
}

/// An instruction set. One program may use several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    A64,
    A32,
    T32,
    Custom(Custom),
}

/// The object format, which also picks the dialect of assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Elf,
    Coff,
    MachO,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Os {
    Linux,
    Windows,
    Apple,
    /// Bare metal, or an ELF system that we know nothing about.
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub arch: Arch,
    pub os: Os,
    triple: SmolStr,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a supported target: use a little-endian aarch64, arm64, arm or thumb triple, or a `.isa` file"
)]
pub struct UnknownTarget(pub String);

impl Target {
    /// A described processor, which has no operating system. It is shown by the name of its file.
    pub fn described(custom: Custom) -> Target {
        Target { arch: Arch::Custom(custom), os: Os::None, triple: custom.source.id.name().into() }
    }

    pub fn custom(&self) -> Option<Custom> {
        if let Arch::Custom(custom) = self.arch { Some(custom) } else { None }
    }

    pub fn is_big_endian(&self) -> bool {
        self.custom().is_some_and(|custom| custom.settings.big_endian)
    }

    /// The triple's first part, such as `thumbv7em`.
    pub fn arch_name(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    /// The architecture version in a 32-bit triple, such as `v7em`. Empty where there is none.
    pub fn version(&self) -> &str {
        let name = self.arch_name();
        let version = name.strip_prefix("thumb").or_else(|| name.strip_prefix("arm"));
        version.filter(|version| version.starts_with('v')).unwrap_or_default()
    }

    pub fn format(&self) -> Format {
        match self.os {
            Os::Windows => Format::Coff,
            Os::Apple => Format::MachO,
            Os::Linux | Os::None => Format::Elf,
        }
    }

    /// Whether this is a Cortex-M architecture, which has no Arm state.
    pub fn is_m_profile(&self) -> bool {
        self.arch == Arch::Arm && self.version().contains('m')
    }

    pub fn is_hard_float(&self) -> bool {
        self.arch == Arch::AArch64 || self.triple.ends_with("hf")
    }

    /// This target as `-mfloat-abi` leaves it: the flag decides how floats are passed, whatever the triple says.
    pub fn with_float_abi(self, abi: Option<FloatAbi>) -> Target {
        let soft = self.triple.strip_suffix("hf").unwrap_or(&self.triple);
        let triple = match abi.filter(|_| self.arch == Arch::Arm && soft.ends_with("eabi")) {
            Some(FloatAbi::Hard) => format!("{soft}hf").into(),
            Some(_) => soft.into(),
            None => return self,
        };
        Target { triple, ..self }
    }

    /// The instruction set that a file starts in, unless a flag says otherwise.
    pub fn mode(&self) -> Mode {
        match self.arch {
            Arch::AArch64 => Mode::A64,
            Arch::Arm if self.is_m_profile() || self.triple.starts_with("thumb") => Mode::T32,
            Arch::Arm => Mode::A32,
            Arch::Custom(custom) => Mode::Custom(custom),
        }
    }

    /// The size of an address in bytes.
    pub fn pointer_size(&self) -> u8 {
        self.arch.pointer_size()
    }
}

impl Arch {
    /// The size of an address in bytes.
    pub fn pointer_size(self) -> u8 {
        match self {
            Arch::AArch64 => 8,
            Arch::Arm => 4,
            Arch::Custom(custom) => custom.settings.pointer_size(),
        }
    }
}

impl Default for Target {
    fn default() -> Target {
        Target { arch: Arch::AArch64, os: Os::Linux, triple: SmolStr::new_static("aarch64-linux-gnu") }
    }
}

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(triple: &str) -> Result<Target, UnknownTarget> {
        let name = triple.split('-').next().unwrap_or_default();
        let version = name.strip_prefix("thumb").or_else(|| name.strip_prefix("arm"));
        let arch = match (name, version) {
            ("aarch64" | "arm64" | "arm64e", _) if !triple.ends_with("ilp32") => Arch::AArch64,
            (_, Some(version))
                if version.is_empty() || version.starts_with('v') && !version.ends_with("eb") =>
            {
                Arch::Arm
            }
            _ => return Err(UnknownTarget(triple.to_owned())),
        };
        let mentions =
            |names: &[&str]| triple.split('-').any(|part| names.iter().any(|name| part.starts_with(name)));
        let os = if mentions(&["linux", "android"]) {
            Os::Linux
        } else if mentions(&["windows", "mingw", "uefi"]) {
            Os::Windows
        } else if mentions(&["apple", "darwin", "macos", "ios"]) {
            Os::Apple
        } else {
            Os::None
        };
        Ok(Target { arch, os, triple: triple.into() })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.triple)
    }
}
