//! The flags that decide how one file is assembled, in clang's spellings.
//!
//! The command line, `addend.toml` and `compile_commands.json` all pass through [`Options::parse`].

use std::path::{Path, PathBuf};

use addend_syntax::preprocess::Define;
use smol_str::SmolStr;

use crate::{Arch, Mode, Os, Target, UnknownTarget};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// The default is `aarch64-linux-gnu`.
    pub target: Target,
    /// From `--target cpu.isa`. [`Options::with_description`] reads it into `target`.
    pub description: Option<PathBuf>,
    /// Whether `--target` was given. If not, a caller may infer a better target from the text.
    pub explicit_target: bool,
    /// As typed, extensions included: `armv8.2-a+crc`.
    pub march: Option<SmolStr>,
    pub mcpu: Option<SmolStr>,
    pub mfpu: Option<SmolStr>,
    pub float_abi: Option<FloatAbi>,
    /// From `-mthumb` or `-marm`. [`Options::start_mode`] gives the one that a file starts in.
    pub mode: Option<Mode>,
    /// Whether the mode came through `-Wa,`, so that it holds for a preprocessed file too.
    pub mode_is_for_assembler: bool,
    /// `-mimplicit-it=always` or `thumb`: a conditional Thumb instruction gets the `it` that it lacks.
    pub implicit_it: bool,
    /// Every extension assembles, whatever the flags and directives say. For inline assembly, where each function
    /// has features of its own.
    pub any_extension: bool,
    pub branch_protection: BranchProtection,
    /// From `-fpic`, `-fPIE`, `-fno-pic` and the like. `None` is the target's default.
    pub position_independence: Option<PositionIndependence>,
    /// `-g`: write line tables for the assembly source.
    pub debug: bool,
    /// `-x assembler-with-cpp`: preprocess whatever the file's name.
    pub force_preprocess: bool,
    /// `-I`, in the order given.
    pub include_dirs: Vec<PathBuf>,
    /// `-iquote`: searched first, for `#include "file"` only.
    pub quote_dirs: Vec<PathBuf>,
    /// `-isystem` and `-idirafter`: searched after `-I`.
    pub system_dirs: Vec<PathBuf>,
    /// `--sysroot`: holds the target's `usr/include`.
    pub sysroot: Option<PathBuf>,
    /// `-nostdinc`.
    pub no_standard_includes: bool,
    /// `-D` and `-U`, in the order given.
    pub defines: Vec<Define>,
    /// `--defsym NAME=NUMBER`: symbols that have a value before the first line.
    pub symbols: Vec<(SmolStr, i64)>,
    pub forced_includes: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub script: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatAbi {
    Soft,
    SoftFp,
    Hard,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BranchProtection {
    pub bti: bool,
    pub pac_ret: bool,
    pub leaf: bool,
    pub b_key: bool,
    pub pc: bool,
    pub gcs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PositionIndependence {
    /// 0 for fixed addresses, 1 for `-fpic` and `-fpie`, 2 for `-fPIC` and `-fPIE`.
    pub level: u8,
    pub executable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("`{0}` needs a value")]
    MissingValue(String),
    #[error("`{value}` is not a value of `{flag}`: use {expected}")]
    BadValue { flag: &'static str, value: String, expected: &'static str },
    #[error("`{0}` asks for big-endian code, which is not supported")]
    BigEndian(String),
    #[error(transparent)]
    Target(#[from] UnknownTarget),
}

/// The flags whose value is either joined to them or the next argument. A prefix comes after what it begins.
const WITH_VALUE: &[&str] = &[
    "--target",
    "--sysroot",
    "--defsym",
    "-defsym",
    "-target",
    "-include",
    "-iquote",
    "-isystem",
    "-idirafter",
    "-I",
    "-D",
    "-U",
    "-L",
    "-T",
    "-x",
];

impl Options {
    pub fn for_target(target: Target) -> Options {
        Options { target, explicit_target: true, ..Options::default() }
    }

    /// Takes the flags that it knows from `args`, and returns the other arguments in their order.
    /// `--` and all that follows it are among those.
    pub fn parse<S: AsRef<str>>(
        args: impl IntoIterator<Item = S>,
    ) -> Result<(Options, Vec<String>), OptionError> {
        let mut options = Options::default();
        let rest = options.apply(args)?;
        Ok((options, rest))
    }

    /// As [`Options::parse`], on top of these options.
    pub fn apply<S: AsRef<str>>(
        &mut self,
        args: impl IntoIterator<Item = S>,
    ) -> Result<Vec<String>, OptionError> {
        let mut args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        let mut rest = Vec::new();
        while let Some(arg) = args.next() {
            if arg == "--" {
                rest.push(arg);
                rest.extend(args.by_ref());
            } else if let Some((flag, joined)) = split_flag(&arg) {
                let value = if joined.is_empty() { args.next() } else { Some(joined.to_owned()) };
                self.set(flag, &value.ok_or_else(|| OptionError::MissingValue(arg.clone()))?)?;
            } else if let Some(passed) = arg.strip_prefix("-Wa,").or_else(|| arg.strip_prefix("-Wp,")) {
                self.mode_is_for_assembler |= passed.split(',').any(|flag| flag == "-mthumb");
                let unknown = self.apply(passed.split(',').collect::<Vec<_>>())?;
                if !unknown.is_empty() {
                    rest.push(format!("{}{}", &arg[..4], unknown.join(",")));
                }
            } else if !self.switch(&arg)? {
                rest.push(arg);
            }
        }
        Ok(rest)
    }

    /// Makes the relative paths relative to `folder`. A forced include and a script are left alone where
    /// `folder` lacks them, since they are also looked for in the search paths.
    pub fn resolve_paths(&mut self, folder: &Path) {
        let lists =
            [&mut self.include_dirs, &mut self.quote_dirs, &mut self.system_dirs, &mut self.library_dirs];
        for path in lists.into_iter().flatten().chain(&mut self.sysroot).chain(&mut self.description) {
            *path = folder.join(&path);
        }
        for path in self.forced_includes.iter_mut().chain(&mut self.script) {
            if folder.join(&path).exists() {
                *path = folder.join(&path);
            }
        }
    }

    /// Whether `file` goes through the C preprocessor first. Apple's compilers send `.s` files there too.
    pub fn preprocesses(&self, file: &Path) -> bool {
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("S" | "sx") => true,
            Some("s") if self.target.os == Os::Apple => true,
            _ => self.force_preprocess,
        }
    }

    /// Whether the CPU, or else the architecture, or else the triple, is a Cortex-M one.
    pub fn is_m_profile(&self) -> bool {
        let base = |name: &SmolStr| name.split('+').next().unwrap_or_default().to_ascii_lowercase();
        match (self.mcpu.as_ref().map(base), self.march.as_ref().map(base)) {
            _ if self.target.arch != Arch::Arm => false,
            (Some(cpu), _) if cpu != "generic" => {
                ["cortex-m", "sc000", "sc300", "star-mc"].iter().any(|family| cpu.starts_with(family))
            }
            (_, Some(arch)) => arch.split_once('v').is_some_and(|(_, version)| version.contains('m')),
            _ => self.target.is_m_profile(),
        }
    }

    /// The instruction set that a file starts in.
    pub fn start_mode(&self) -> Mode {
        match self.target.arch {
            Arch::AArch64 | Arch::Custom(_) => self.target.mode(),
            Arch::Arm if self.is_m_profile() => Mode::T32,
            Arch::Arm => self.mode.unwrap_or(self.target.mode()),
        }
    }

    fn set(&mut self, flag: &'static str, value: &str) -> Result<(), OptionError> {
        match flag {
            "--target" | "-target" if crate::custom::is_description(Path::new(value)) => {
                (self.description, self.explicit_target) = (Some(value.into()), true)
            }
            "--target" | "-target" => {
                (self.target, self.description, self.explicit_target) = (value.parse()?, None, true)
            }
            "-include" => self.forced_includes.push(value.into()),
            "-D" => self.defines.push(Define::from_flag(value)),
            "-U" => self.defines.push(Define::undefine(value)),
            "--defsym" | "-defsym" => {
                let symbol =
                    value.split_once('=').and_then(|(name, text)| Some((name.into(), number(text)?)));
                self.symbols.push(symbol.ok_or_else(|| bad_value(flag, value, "`NAME=NUMBER`"))?)
            }
            "-L" => self.library_dirs.push(value.into()),
            "-T" => self.script = Some(value.into()),
            "-x" => {
                self.force_preprocess = match value {
                    "assembler-with-cpp" => true,
                    "assembler" | "ir" | "none" => false,
                    _ => return Err(bad_value(flag, value, "`assembler` or `assembler-with-cpp`")),
                }
            }
            "--sysroot" => self.sysroot = Some(value.into()),
            "-iquote" => self.quote_dirs.push(value.into()),
            "-isystem" | "-idirafter" => self.system_dirs.push(value.into()),
            _ => self.include_dirs.push(value.into()),
        }
        Ok(())
    }

    /// Applies a flag that is one whole argument, and says whether it was one.
    fn switch(&mut self, arg: &str) -> Result<bool, OptionError> {
        let independence = |level, executable| Some(PositionIndependence { level, executable });
        match arg.split_once('=').map_or((arg, None), |(flag, value)| (flag, Some(value))) {
            ("-march" | "-mcpu" | "-mfpu" | "-mfloat-abi" | "-mbranch-protection", None | Some("")) => {
                return Err(OptionError::MissingValue(format!("{}=", arg.trim_end_matches('='))));
            }
            // The machine that `native` means need not be this one, so it rules nothing out.
            ("-march", Some("native" | "all")) => self.march = None,
            ("-mcpu", Some("native" | "all")) => self.mcpu = None,
            ("-march", Some(value)) => self.march = Some(value.into()),
            ("-mcpu", Some(value)) => self.mcpu = Some(value.into()),
            ("-mfpu", Some(value)) => self.mfpu = Some(value.into()),
            ("-mfloat-abi", Some(value)) => self.float_abi = Some(FloatAbi::parse(value)?),
            ("-mbranch-protection", Some(value)) => self.branch_protection = BranchProtection::parse(value)?,
            ("-mimplicit-it", Some("always" | "thumb")) => self.implicit_it = true,
            ("-mimplicit-it", Some("never" | "arm")) => self.implicit_it = false,
            ("-mimplicit-it", Some(value)) => {
                return Err(bad_value("-mimplicit-it", value, "always, never, arm or thumb"));
            }
            ("-mthumb", None) => self.mode = Some(Mode::T32),
            ("-marm" | "-mno-thumb", None) => self.mode = Some(Mode::A32),
            ("-mlittle-endian" | "-EL" | "-mthumb-interwork", None) | ("-meabi", Some("5")) => {}
            ("-mbig-endian" | "-EB", None) => return Err(OptionError::BigEndian(arg.to_owned())),
            ("-fpic", None) => self.position_independence = independence(1, false),
            ("-fPIC", None) => self.position_independence = independence(2, false),
            ("-fpie", None) => self.position_independence = independence(1, true),
            ("-fPIE", None) => self.position_independence = independence(2, true),
            ("-fno-pic" | "-fno-PIC" | "-fno-pie" | "-fno-PIE", None) => {
                self.position_independence = independence(0, false);
            }
            ("-nostdinc", None) => self.no_standard_includes = true,
            ("-g0", None) => self.debug = false,
            ("-g" | "-g1" | "-g2" | "-g3" | "-ggdb" | "-ggdb1" | "-ggdb2" | "-ggdb3", None) => {
                self.debug = true
            }
            (flag, None) if flag.starts_with("-gdwarf") => self.debug = true,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// The flag that `arg` starts with, and the value joined to it.
fn split_flag(arg: &str) -> Option<(&'static str, &str)> {
    let (flag, joined) = WITH_VALUE.iter().find_map(|flag| Some((*flag, arg.strip_prefix(flag)?)))?;
    match flag {
        "--target" | "--sysroot" | "--defsym" | "-defsym" => {
            Some((flag, if joined.is_empty() { joined } else { joined.strip_prefix('=')? }))
        }
        // `-target-cpu`, `-include-pch` and `-Ttext=` are other flags.
        "-target" | "-include" if joined.starts_with('-') => None,
        "-T" if joined.contains('=') => None,
        _ => Some((flag, joined)),
    }
}

/// An integer as C writes one.
fn number(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|magnitude| (magnitude as i64).wrapping_mul(sign))
}

fn bad_value(flag: &'static str, value: &str, expected: &'static str) -> OptionError {
    OptionError::BadValue { flag, value: value.to_owned(), expected }
}

impl FloatAbi {
    fn parse(value: &str) -> Result<FloatAbi, OptionError> {
        match value {
            "soft" => Ok(FloatAbi::Soft),
            "softfp" => Ok(FloatAbi::SoftFp),
            "hard" => Ok(FloatAbi::Hard),
            _ => Err(bad_value("-mfloat-abi", value, "`soft`, `softfp` or `hard`")),
        }
    }
}

impl BranchProtection {
    fn parse(value: &str) -> Result<BranchProtection, OptionError> {
        let mut protection = BranchProtection::default();
        for part in value.split('+') {
            match part {
                "none" if part == value => {}
                "standard" if part == value => {
                    (protection.bti, protection.pac_ret, protection.gcs) = (true, true, true);
                }
                "bti" => protection.bti = true,
                "gcs" => protection.gcs = true,
                "pac-ret" => protection.pac_ret = true,
                "leaf" if protection.pac_ret => protection.leaf = true,
                "b-key" if protection.pac_ret => protection.b_key = true,
                "pc" if protection.pac_ret => protection.pc = true,
                _ => {
                    let expected =
                        "`none`, `standard`, or `bti`, `gcs` and `pac-ret[+leaf+pc+b-key]` joined by `+`";
                    return Err(bad_value("-mbranch-protection", value, expected));
                }
            }
        }
        Ok(protection)
    }
}
