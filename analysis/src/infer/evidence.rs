//! What a file's own text says about the target that it is for.
//!
//! This runs at every keystroke, before the assembler, so it looks only at the words of the first few
//! hundred statements. Each one that names Arm's registers is a vote for an architecture, and each one
//! with another processor's registers or mnemonics is a vote against them all.

use addend_isa::{Arch, Format, Target};
use addend_syntax::preprocess::first_directive;
use memchr::memmem;
use smol_str::StrExt;

use super::foreign::{self, UNNAMED};
use super::libc;
use crate::Language;

const MAX_VOTES: u32 = 300;
const GO: &str = "Go's assembler";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Arm(Arch),
    /// With words that complete "this looks like assembly for".
    Foreign(&'static str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Evidence {
    pub dialect: Option<Dialect>,
    pub format: Option<Format>,
    /// Whatever its neighbours are for.
    pub is_not_for_apple: bool,
    pub calls_linux: bool,
    /// The first part of a triple, where the file is for a Cortex-M.
    pub m_profile: Option<&'static str>,
    /// It uses what a Cortex-M lacks, or does not say that it is Thumb.
    pub has_arm_state: bool,
    pub is_thumb: bool,
    /// It has statements for one of Arm's architectures, or for both.
    pub has_votes: bool,
    pub is_mixed: bool,
    /// It has what only Arm has, and not just registers whose names others share.
    pub is_plainly_arm: bool,
    /// It has some words of another processor, though too few to decide.
    pub has_foreign_words: bool,
    pub needs_preprocessor: bool,
    /// It only shares its extension with one of our languages, as the input of flex does with IR.
    pub is_namesake: bool,
    /// It has `RUN:` lines, as the tests of LLVM do.
    pub is_compiler_test: bool,
}

impl Evidence {
    pub const MAX_BYTES: usize = 64 << 10;

    pub fn of(language: Option<Language>, text: &[u8]) -> Evidence {
        let head = &text[..text.len().min(Evidence::MAX_BYTES)];
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
        let evidence = match language {
            Some(Language::Assembly) => Evidence::of_assembly(&String::from_utf8_lossy(head)),
            Some(Language::Script) => Evidence::of_script(&String::from_utf8_lossy(head)),
            Some(Language::Ir) => Evidence::of_ir(head),
            _ => Evidence::default(),
        };
        Evidence { is_compiler_test: has_run_lines(head), ..evidence }
    }

    /// With what the flags add: that the code is 32-bit, or the name of its core or architecture.
    pub fn with_flags(self, is_32_bit: bool, core: Option<&str>) -> Evidence {
        let m_profile = core.and_then(m_profile);
        let dialect = (is_32_bit || m_profile.is_some()).then_some(Dialect::Arm(Arch::Arm));
        let is_plainly_arm = self.is_plainly_arm || dialect.is_some();
        Evidence {
            dialect: dialect.or(self.dialect),
            is_plainly_arm,
            m_profile: m_profile.or(self.m_profile),
            ..self
        }
    }

    pub fn foreign(self) -> Option<&'static str> {
        match self.dialect {
            Some(Dialect::Foreign(name)) => Some(name),
            _ => None,
        }
    }

    /// A module for Apple's systems or Windows tells what the assembly beside it is for.
    fn of_ir(text: &[u8]) -> Evidence {
        let triple =
            memmem::find(text, b"target triple").and_then(|at| text[at..].split(|it| *it == b'"').nth(1));
        // One for an Intel Mac runs as an Arm Mac's program.
        let triple = triple.map(|it| String::from_utf8_lossy(it).replace("x86_64-apple", "arm64-apple"));
        let target = triple.and_then(|triple| triple.parse::<Target>().ok());
        let format = target.filter(|it| it.arch == Arch::AArch64).map(|it| it.format());
        let format = format.filter(|it| *it != Format::Elf);
        Evidence {
            dialect: format.map(|_| Dialect::Arm(Arch::AArch64)),
            format,
            is_namesake: [&b"\n%%"[..], b"\n%{"].iter().any(|it| memmem::find(text, it).is_some()),
            ..Evidence::default()
        }
    }

    fn of_script(text: &str) -> Evidence {
        let has_c_syntax = text.starts_with("// SPDX") || text.lines().any(|line| line.ends_with('\\'));
        Evidence {
            dialect: foreign::is_script_for_another(text).then_some(Dialect::Foreign(UNNAMED)),
            needs_preprocessor: has_c_syntax || first_directive(text.as_bytes()).is_some(),
            ..Evidence::default()
        }
    }

    fn of_assembly(text: &str) -> Evidence {
        let needs_preprocessor = first_directive(text.as_bytes()).is_some();
        let mut tally = Tally { has_includes: needs_preprocessor, ..Tally::default() };
        for line in text.split("/*").enumerate().flat_map(|(index, part)| code_lines(index, part)) {
            tally.line(line);
            if tally.a64 + tally.arm + tally.foreign >= MAX_VOTES {
                break;
            }
        }
        // Code that is portable to Apple's systems is checked as it is for the others.
        tally.is_not_for_apple |=
            needs_preprocessor && ["__APPLE__", "__MACH__"].iter().any(|name| text.contains(name));
        // A system call in the wrong style still assembles, which `@PAGE` does nowhere else.
        tally.is_not_for_apple |= tally.calls_linux && !tally.has_apples_modifier;
        if tally.is_not_for_apple {
            tally.formats.retain(|format| *format != Format::MachO);
        }
        // Start-up code that serves both of a chip's kinds of core.
        if needs_preprocessor && tally.is_plainly_arm && tally.arm > tally.a64 && text.contains("__riscv") {
            tally.declared.get_or_insert(Arch::Arm);
        }
        let is_for_cortex_m = tally.has_m_signs && !tally.has_a_signs;
        Evidence {
            dialect: tally.dialect(),
            format: [Format::Elf, Format::Coff, Format::MachO]
                .into_iter()
                .find(|it| tally.formats.contains(it)),
            m_profile: tally.named_profile.unwrap_or(is_for_cortex_m.then_some("thumbv7em")),
            has_arm_state: tally.named_profile == Some(None) || tally.arm > 0 && !tally.is_thumb,
            is_not_for_apple: tally.is_not_for_apple,
            calls_linux: tally.calls_linux,
            is_thumb: tally.is_thumb,
            has_votes: tally.a64 + tally.arm > 0,
            is_mixed: tally.a64 > 0 && tally.arm > 0,
            is_plainly_arm: tally.is_plainly_arm || tally.a64 > 0 || tally.declared.is_some(),
            has_foreign_words: tally.foreign >= 2,
            needs_preprocessor,
            ..Evidence::default()
        }
    }
}

/// The lines of the text after one `/*`, without the comment.
fn code_lines(index: usize, part: &str) -> std::str::Lines<'_> {
    if index == 0 { part } else { part.split_once("*/").map_or("", |(_, code)| code) }.lines()
}

fn has_run_lines(text: &[u8]) -> bool {
    memmem::find_iter(text, b"RUN:").any(|at| {
        let line = text[..at].rsplit(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
        !line.is_empty() && line.iter().all(|byte| b";#/@*".contains(byte))
    })
}

#[derive(Default)]
struct Tally<'a> {
    a64: u32,
    arm: u32,
    foreign: u32,
    foreign_name: &'static str,
    /// Statements that voted for nothing.
    unclear: u32,
    /// What a directive or a predefined macro names, which outweighs votes against Arm.
    declared: Option<Arch>,
    formats: Vec<Format>,
    /// From `.arch` or `.cpu`: `Some(None)` is a core that is not a Cortex-M.
    named_profile: Option<Option<&'static str>>,
    is_not_for_apple: bool,
    calls_linux: bool,
    has_apples_modifier: bool,
    numbers_call_in_x16: Option<bool>,
    has_m_signs: bool,
    /// What a Cortex-M lacks, whatever the labels are called.
    has_a_signs: bool,
    is_plainly_arm: bool,
    is_thumb: bool,
    has_includes: bool,
    macros: Vec<&'a str>,
}

impl<'a> Tally<'a> {
    fn dialect(&self) -> Option<Dialect> {
        let voted = match (self.a64, self.arm) {
            (0, 0) => None,
            (a64, arm) => Some(if a64 >= arm { Arch::AArch64 } else { Arch::Arm }),
        };
        let has_arms_registers =
            self.foreign_name == "armasm" && self.foreign >= 2 || self.foreign_name == GO;
        // One foreign word among Arm's own is a slip.
        let is_slip = self.foreign == 1 && (self.is_plainly_arm || self.a64 > 0);
        let is_outvoted = self.foreign * 4 > self.a64 + self.arm && !is_slip;
        if self.declared.is_none() && (has_arms_registers || is_outvoted) {
            return Some(Dialect::Foreign(self.foreign_name));
        }
        let is_strange = self.unclear >= 8 && !self.has_includes;
        voted.or(self.declared).map(Dialect::Arm).or(is_strange.then_some(Dialect::Foreign(UNNAMED)))
    }

    fn line(&mut self, line: &'a str) {
        let line = line.trim_start();
        if let Some(rest) = line.strip_prefix('#') {
            return self.preprocessor_line(rest);
        }
        if line.starts_with("TEXT") && line.contains("(SB)") {
            self.foreign_name = GO;
        }
        let line = line.split("//").next().unwrap_or_default().split([';', '"']).next().unwrap_or_default();
        let (mut word, mut rest) = split_word(line);
        while let Some((label, after)) = word.split_once(':') {
            self.has_m_signs |= label == "Reset_Handler" || label == "HardFault_Handler";
            (word, rest) = if after.is_empty() { split_word(rest) } else { (after, rest) };
        }
        if word.starts_with('.') {
            self.directive(word, rest);
        } else if word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '%') {
            self.instruction(
                word,
                rest.split(" @").next().unwrap_or_default().split("\t@").next().unwrap_or_default(),
            );
        }
    }

    fn preprocessor_line(&mut self, line: &'a str) {
        let (word, rest) = split_word(line);
        if word == "define" {
            self.macros.push(split_word(rest).0);
        } else if rest.contains("__aarch64__") {
            self.declared.get_or_insert(Arch::AArch64);
        } else if rest.contains("__arm__") {
            self.declared.get_or_insert(Arch::Arm);
        }
    }

    fn directive(&mut self, word: &'a str, rest: &'a str) {
        let mut format = |format| self.formats.push(format);
        match word {
            ".macro" => self.macros.push(split_word(rest).0),
            ".include" => self.has_includes = true,
            ".thumb" | ".thumb_func" | ".arm" | ".syntax" | ".fpu" | ".eabi_attribute" => {
                self.declared = Some(Arch::Arm);
                self.is_thumb = word != ".arm" && (self.is_thumb || word.starts_with(".thumb"));
            }
            ".code" if ["16", "32"].contains(&rest.trim()) => self.is_thumb = rest.trim() == "16",
            ".arch" | ".cpu" => self.core(&split_word(rest).0.to_ascii_lowercase()),
            ".global" | ".globl" if split_word(rest).0 == "_main" => format(Format::MachO),
            ".size" | ".hidden" => format(Format::Elf),
            ".type" if rest.contains(',') => format(Format::Elf),
            ".def" | ".scl" | ".endef" | ".seh_proc" | ".linkonce" => format(Format::Coff),
            ".subsections_via_symbols" | ".private_extern" | ".build_version" => format(Format::MachO),
            ".section" if rest.starts_with("__TEXT") || rest.starts_with("__DATA") => format(Format::MachO),
            ".section" => self.has_m_signs |= rest.starts_with(".isr_vector"),
            _ => drop(self.vote_if_foreign(word)),
        }
    }

    fn core(&mut self, name: &str) {
        let profile = m_profile(name);
        if profile.is_some() || ["armv4", "armv5", "armv6", "armv7"].iter().any(|old| name.starts_with(old)) {
            self.declared = Some(Arch::Arm);
        }
        self.named_profile.get_or_insert(profile);
    }

    /// A system call's number goes in `x16` on Apple's systems, and in `x8` on Linux.
    fn system_call(&mut self, mnemonic: &str, operands: &str) {
        let sets = |register: &str| {
            mnemonic.eq_ignore_ascii_case("mov") && split_word(operands).0.eq_ignore_ascii_case(register)
        };
        if sets("x16") || sets("x8") || sets("w8") {
            self.numbers_call_in_x16 = Some(sets("x16"));
        } else if mnemonic.eq_ignore_ascii_case("svc") {
            let is_apples = self.numbers_call_in_x16.take();
            self.formats.extend((is_apples == Some(true)).then_some(Format::MachO));
            self.calls_linux |= is_apples == Some(false);
        }
    }

    fn vote_if_foreign(&mut self, word: &str) -> bool {
        foreign::owner(word).map(|name| self.vote_foreign(name)).is_some()
    }

    fn vote_foreign(&mut self, name: &'static str) {
        self.foreign += 1;
        if ["", UNNAMED].contains(&self.foreign_name) {
            self.foreign_name = name;
        }
    }

    fn instruction(&mut self, mnemonic: &str, operands: &str) {
        const SURELY_ARM: &[&str] = &["ldr", "str", "ldp", "stp", "add", "sub", "mov", "cmp", "bl", "b"];
        if self.macros.contains(&mnemonic)
            || !SURELY_ARM.contains(&mnemonic) && self.vote_if_foreign(mnemonic)
        {
            return;
        }
        self.formats.extend(is_for_apple(mnemonic, operands.trim()).then_some(Format::MachO));
        self.has_apples_modifier |= has_apples_modifier(operands);
        self.is_not_for_apple |= operands.contains(":lo12:");
        self.system_call(mnemonic, operands);
        if mnemonic.eq_ignore_ascii_case("bx") || mnemonic.eq_ignore_ascii_case("swi") {
            // MicroBlaze has an `swi` too, with registers.
            self.is_plainly_arm |= !operands.contains(',');
            return self.arm += u32::from(!operands.contains(','));
        }
        let lower = mnemonic.to_ascii_lowercase_smolstr();
        let is_transfer = ["ldr", "str", "ldm", "stm"].iter().any(|start| lower.starts_with(start));
        let first = split_word(operands).0;
        let is_float = first.strip_prefix(['s', 'd', 'S', 'D']).is_some_and(|it| it.parse::<u8>().is_ok());
        self.is_plainly_arm |=
            is_transfer || first.starts_with('{') || register(first).is_some() && operands.contains('#');
        let words = operands.split(|c: char| !c.is_ascii_alphanumeric() && !"_%$.".contains(c));
        let mut vote = None;
        for word in words.filter(|word| !word.is_empty()) {
            let is_among = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(word));
            self.has_m_signs |= is_among(&["msp", "psp", "primask", "basepri", "faultmask", "xpsr", "ipsr"]);
            self.has_a_signs |= is_among(&["p15", "cpsr", "cpsr_c", "spsr"]);
            match register(word) {
                Some(Dialect::Foreign(name)) => return self.vote_foreign(name),
                found => vote = vote.or(found),
            }
        }
        match vote {
            Some(Dialect::Arm(Arch::AArch64)) => self.a64 += 1,
            Some(_) => self.arm += 1,
            None if mnemonic.starts_with(['v', 'V']) && mnemonic.contains('.') => self.arm += 1,
            None if is_float && mnemonic.starts_with(['v', 'V']) => self.arm += 1,
            None if is_float && mnemonic.starts_with(['f', 'F']) && !mnemonic.contains('.') => self.a64 += 1,
            None if is_transfer || operands.is_empty() || mnemonic.starts_with(['b', 'B']) => {}
            None => self.unclear += 1,
        }
    }
}

/// Whether an instruction has Apple's spelling, or its system's habits.
fn is_for_apple(mnemonic: &str, operands: &str) -> bool {
    let is = |name: &str| mnemonic.eq_ignore_ascii_case(name);
    has_apples_modifier(operands)
        || is("svc") && operands.trim_start_matches('#') == "0x80"
        || is("bl")
            && !libc::may_define(operands)
            && operands.strip_prefix('_').is_some_and(libc::is_standard)
}

fn has_apples_modifier(operands: &str) -> bool {
    let modifier = operands.rsplit_once('@').map_or("", |(_, modifier)| modifier);
    ["PAGE", "GOTPAGE", "TLVPPAGE", "page"].iter().any(|it| modifier.starts_with(it))
}

/// The first part of the triple for a Cortex-M core or architecture.
fn m_profile(name: &str) -> Option<&'static str> {
    const PROFILES: &[(&str, &[&str])] = &[
        ("thumbv8.1m.main", &["armv8.1-m", "cortex-m5", "cortex-m85"]),
        ("thumbv8m.base", &["armv8-m.base", "cortex-m23"]),
        ("thumbv8m.main", &["armv8-m", "cortex-m33", "cortex-m35"]),
        ("thumbv7em", &["armv7e-m", "armv7em", "cortex-m4", "cortex-m7"]),
        ("thumbv7m", &["armv7-m", "armv7m", "cortex-m3"]),
        ("thumbv6m", &["armv6-m", "armv6m", "armv6s-m", "cortex-m0", "cortex-m1"]),
    ];
    PROFILES
        .iter()
        .find(|(_, names)| names.iter().any(|start| name.starts_with(start)))
        .map(|(triple, _)| *triple)
}

/// Whose register `word` is, where its name alone tells.
fn register(word: &str) -> Option<Dialect> {
    let lower = word.to_ascii_lowercase_smolstr();
    let number = |text: &str, most: u8| text.parse().is_ok_and(|number: u8| number <= most);
    Some(match (lower.split_at_checked(1)?, lower.as_str()) {
        (("%", rest), _) if rest.starts_with(['r', 'e', 'x']) && rest.len() <= 5 => Dialect::Foreign("x86"),
        (("$", "sp" | "ra" | "zero" | "a0" | "t0" | "v0"), _) => Dialect::Foreign(UNNAMED),
        (
            _,
            "eax" | "ebx" | "ecx" | "edx" | "rax" | "rbx" | "rcx" | "rdx" | "rdi" | "rsi" | "rsp" | "rbp",
        ) => Dialect::Foreign("x86"),
        (("x" | "w", rest), _) if rest == "zr" || number(rest, 30) => Dialect::Arm(Arch::AArch64),
        (("v" | "z", rest), _) if rest.split_once('.').is_some_and(|(n, _)| number(n, 31)) => {
            Dialect::Arm(Arch::AArch64)
        }
        (("r", rest), _) if number(rest, 15) => Dialect::Arm(Arch::Arm),
        (("r", rest), _) if number(rest, 31) => Dialect::Foreign(UNNAMED),
        (_, "pc") => Dialect::Arm(Arch::Arm),
        _ => return None,
    })
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once([' ', '\t', ',', '(']).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
