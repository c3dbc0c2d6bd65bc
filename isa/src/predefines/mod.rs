//! The macros that clang defines before it reads a `.S` file, and the rest of the preprocessor's settings.
//!
//! We give those that assembly can use: the compiler, the system, the sizes of types, the architecture
//! and its extensions. Those that spell C types, formats or floating-point limits are left out.

mod aarch64;
mod arm;
mod platform;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use addend_syntax::preprocess::{Define, Settings};
use smol_str::{SmolStr, ToSmolStr};

use crate::{Arch, BranchProtection, Options, Os};

/// Extensions, and the `__ARM_FEATURE_` macros that they give when all are present.
type Implied = (&'static str, &'static str);

#[derive(Default)]
struct Macros(Vec<Define>);

impl Macros {
    /// Defines each of the words in `list`, which are written as for `-D`.
    fn add(&mut self, list: &str) {
        self.0.extend(list.split_ascii_whitespace().map(Define::from_flag));
    }

    fn add_if(&mut self, condition: bool, list: &str) {
        if condition {
            self.add(list);
        }
    }

    fn set(&mut self, name: &str, value: impl Display) {
        self.0.push(Define::new(name, value.to_smolstr()));
    }

    /// As `add`, with `__ARM_FEATURE_` before each word.
    fn add_features(&mut self, list: &str) {
        list.split_ascii_whitespace().for_each(|word| self.add(&format!("__ARM_FEATURE_{word}")));
    }

    fn add_extensions(&mut self, table: &[Implied], has: impl Fn(&str) -> bool) {
        for (_, list) in table.iter().filter(|(needed, _)| needed.split_ascii_whitespace().all(&has)) {
            self.add_features(list);
        }
    }

    fn add_branch_protection(&mut self, protection: BranchProtection) {
        self.add_if(protection.bti, "__ARM_FEATURE_BTI_DEFAULT");
        self.add_if(protection.gcs, "__ARM_FEATURE_GCS_DEFAULT");
        if protection.pac_ret {
            let key = if protection.b_key { 2 } else { 1 };
            let bits = key | u8::from(protection.leaf) << 2 | u8::from(protection.pc) << 3;
            self.set("__ARM_FEATURE_PAC_DEFAULT", bits);
        }
    }
}

impl Options {
    /// The macros that the target and these flags imply, without `-D` and `-U`.
    pub fn predefines(&self) -> Vec<Define> {
        let mut macros = Macros::default();
        if let Some(custom) = self.target.custom() {
            macros.add(&format!("__ASSEMBLER__ __ELF__ __{}__", custom.settings.name.replace('-', "_")));
            return macros.0;
        }
        platform::define(&mut macros, self);
        match self.target.arch {
            Arch::AArch64 => aarch64::define(&mut macros, self),
            _ => arm::define(&mut macros, self),
        }
        macros.add_branch_protection(self.branch_protection);
        macros.0
    }

    /// All that `addend_syntax::preprocess::preprocess` needs of these options.
    pub fn preprocessor_settings(&self) -> Settings {
        let given = self.include_dirs.iter().chain(&self.system_dirs).cloned();
        Settings {
            defines: self.predefines().into_iter().chain(self.defines.iter().cloned()).collect(),
            quote_dirs: self.quote_dirs.clone(),
            include_dirs: given.chain(self.standard_dirs()).collect(),
            forced_includes: self.forced_includes.clone(),
            facts: self.facts(),
        }
    }

    /// Where a Linux target's own headers are, such as `<asm/unistd.h>`, if they are installed.
    fn standard_dirs(&self) -> Vec<PathBuf> {
        let (triple, is_host) = match self.target.arch {
            _ if self.target.os != Os::Linux || self.no_standard_includes => return Vec::new(),
            Arch::AArch64 => ("aarch64-linux-gnu", cfg!(target_arch = "aarch64")),
            Arch::Arm if self.target.is_hard_float() => ("arm-linux-gnueabihf", cfg!(target_arch = "arm")),
            _ => ("arm-linux-gnueabi", cfg!(target_arch = "arm")),
        };
        let usr = self.sysroot.as_deref().unwrap_or(Path::new("/")).join("usr");
        let mut folders = vec![usr.join(triple).join("include"), usr.join("include").join(triple)];
        // Another processor's `/usr/include` would give the wrong system call numbers.
        if self.sysroot.is_some() || is_host && cfg!(target_os = "linux") {
            folders.push(usr.join("include"));
        }
        folders
    }

    /// The answers to `__is_target_os(linux)` and its kin.
    fn facts(&self) -> Vec<(&'static str, SmolStr)> {
        let triple = self.target.to_string();
        let arches: &[&str] =
            if self.target.arch == Arch::AArch64 { &["aarch64", "arm64"] } else { &["arm"] };
        let mut facts: Vec<_> = arches.iter().map(|&arch| ("__is_target_arch", arch.into())).collect();
        facts.push(("__is_target_arch", self.target.arch_name().into()));
        for part in triple.split('-').skip(1) {
            let part = part.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
            let question = match part {
                "apple" | "pc" | "unknown" => "__is_target_vendor",
                "linux" | "windows" | "darwin" | "macos" | "macosx" | "ios" | "none" => "__is_target_os",
                _ => "__is_target_environment",
            };
            facts.push((question, part.into()));
        }
        if self.target.os == Os::Apple {
            facts.push(("__is_target_os", "darwin".into()));
        }
        if self.target.arch_name() == "arm64e" {
            let features = ["ptrauth_calls", "ptrauth_returns", "ptrauth_intrinsics"];
            facts.extend(features.map(|feature| ("__has_feature", feature.into())));
        }
        facts
    }
}
