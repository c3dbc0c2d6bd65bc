//! Chooses a target for a file that has none: from its own evidence, and for the gaps from its neighbours'.

use std::path::Path;

use addend_assembler::{Assembly, codes};
use addend_isa::{Arch, Format, Target};
use addend_syntax::{Diagnostic, FileId, Severity};
use rustc_hash::{FxHashMap, FxHashSet};

use super::evidence::{Dialect, Evidence};
use crate::model::unit::is_export;
use crate::paths;

/// For each folder, what the files in and under it say.
#[derive(Default)]
pub(crate) struct Neighbours(FxHashMap<&'static Path, Summary>);

#[derive(Default)]
struct Summary {
    dialects: Vec<(Dialect, usize)>,
    m_profile: Option<&'static str>,
    /// Among the folder's own files.
    has_apples: bool,
    has_others: bool,
}

impl Neighbours {
    pub fn new(files: impl Iterator<Item = (FileId, Evidence)>) -> Neighbours {
        let mut neighbours = Neighbours::default();
        for (file, evidence) in files.filter(|(_, evidence)| !evidence.is_compiler_test) {
            let Some(dialect) = evidence.dialect else { continue };
            for (height, folder) in paths::folder(file).ancestors().enumerate() {
                let summary = neighbours.0.entry(folder).or_default();
                match summary.dialects.iter_mut().find(|(known, _)| *known == dialect) {
                    Some((_, count)) => *count += 1,
                    None => summary.dialects.push((dialect, 1)),
                }
                if height == 0 {
                    summary.m_profile = summary.m_profile.or(evidence.m_profile);
                    summary.has_apples |= evidence.format == Some(Format::MachO);
                    summary.has_others |=
                        evidence.is_not_for_apple || evidence.format.is_some_and(|it| it != Format::MachO);
                }
            }
        }
        neighbours
    }

    /// The target, or what a foreign file looks like assembly for.
    pub fn target(&self, file: FileId, evidence: Evidence) -> Result<Target, &'static str> {
        let folder = paths::folder(file);
        let hinted = evidence.m_profile.map(|_| Dialect::Arm(Arch::Arm));
        let dialect = evidence.dialect.or(hinted).or_else(|| named_dialect(file)).or_else(|| {
            let nearest = folder.ancestors().find_map(|folder| self.0.get(folder))?;
            // Beside files for several processors, a file with no instructions is checked as Arm.
            let rank = |(dialect, count): &&(Dialect, usize)| (matches!(dialect, Dialect::Arm(_)), *count);
            nearest.dialects.iter().max_by_key(rank).map(|(dialect, _)| *dialect)
        });
        let beside =
            self.0.get(folder).and_then(|summary| summary.m_profile).filter(|_| !evidence.has_arm_state);
        let dialect = dialect.unwrap_or(Dialect::Arm(Arch::AArch64));
        let is_among_apples = dialect == Dialect::Arm(Arch::AArch64)
            && self.0.get(folder).is_some_and(|summary| summary.has_apples && !summary.has_others);
        let triple = match (dialect, evidence.format.or(is_among_apples.then_some(Format::MachO))) {
            (Dialect::Foreign(name), _) => return Err(name),
            (Dialect::Arm(Arch::AArch64), Some(Format::Coff)) => "aarch64-pc-windows-msvc".to_owned(),
            (Dialect::Arm(Arch::AArch64), Some(Format::MachO)) => "arm64-apple-macos".to_owned(),
            (Dialect::Arm(Arch::AArch64), _) => return Ok(Target::default()),
            (Dialect::Arm(Arch::Arm), Some(Format::Coff | Format::MachO)) => {
                return Err("32-bit Windows or iOS");
            }
            (Dialect::Arm(_), _) => match evidence.m_profile.or(beside) {
                Some(profile) => format!("{profile}-none-eabi"),
                None => "armv7a-linux-gnueabihf".to_owned(),
            },
        };
        Ok(triple.parse().unwrap_or_default())
    }
}

/// What the name of the file or of its folder says.
fn named_dialect(file: FileId) -> Option<Dialect> {
    let names = file.path().iter().rev().take(2).filter_map(|name| name.to_str());
    names.flat_map(|name| name.split(['-', '_', '.'])).find_map(|word| match word {
        "aarch64" | "arm64" => Some(Dialect::Arm(Arch::AArch64)),
        "aarch32" | "arm32" | "armv7" | "thumb" => Some(Dialect::Arm(Arch::Arm)),
        "x86" | "i386" | "amd64" => Some(Dialect::Foreign("x86")),
        "riscv" | "riscv32" | "riscv64" => Some(Dialect::Foreign("RISC-V")),
        _ => None,
    })
}

/// The note for a file of which the assembler understood so little that it must be in another assembler's
/// language. No list of words can know them all. One with an entry point is somebody's attempt at ours.
pub(crate) fn unrecognised(assembly: &Assembly) -> Option<Diagnostic> {
    const LEAST_KINDS: usize = 6;
    let errors = || assembly.diagnostics.iter().filter(|it| it.is_error());
    let unknown = [codes::UNKNOWN_MNEMONIC, codes::UNKNOWN_DIRECTIVE, codes::SYNTAX];
    // One macro that is missing, however often it is called, is one kind.
    let kinds: FxHashSet<&str> =
        errors().filter(|it| unknown.contains(&it.code)).map(|it| &*it.message).collect();
    let statements = || assembly.object.blocks.iter().map(|block| block.statements.len()).sum::<usize>();
    let has_entry = || {
        assembly.object.symbols.iter().any(|it| is_export(it) && (it.name == "_start" || it.name == "main"))
    };
    let first = errors()
        .next()
        .filter(|_| kinds.len() >= LEAST_KINDS && errors().count() * 3 >= statements() && !has_entry())?;
    let message =
        format!("this file seems to be for another assembler, so it is not checked: {}", first.message);
    Some(Diagnostic::error(crate::codes::UNKNOWN_DIALECT, first.span, message).with_severity(Severity::Info))
}
