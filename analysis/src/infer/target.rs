//! Chooses a target for a file that has none: from its own evidence, and for the gaps from its neighbours'.

use std::path::{Path, PathBuf};

use addend_isa::{Arch, Format, Target};
use addend_syntax::FileId;
use rustc_hash::FxHashMap;

use super::evidence::{Dialect, Evidence};
use super::foreign::Named;
use crate::paths;

const ARM: &str = "armv7a-linux-gnueabihf";
const APPLE: &str = "arm64-apple-macos";

#[derive(Default)]
pub(crate) struct Neighbours {
    /// For each folder, what the files in and under it say.
    folders: FxHashMap<&'static Path, Summary>,
    /// The names of the folders above these say nothing about the code.
    roots: Vec<PathBuf>,
}

#[derive(Default)]
struct Summary {
    dialects: Vec<(Dialect, usize)>,
    m_profile: Option<&'static str>,
    /// Those that the folder's own files are plainly for.
    formats: Vec<Format>,
    is_not_for_apple: bool,
}

impl Summary {
    /// The format of a file here that shows none.
    fn format_for(&self, evidence: Evidence) -> Option<Format> {
        match self.formats[..] {
            [Format::MachO] if !self.is_not_for_apple => Some(Format::MachO),
            [Format::Coff] if !evidence.calls_linux => Some(Format::Coff),
            _ => None,
        }
    }
}

impl Neighbours {
    pub fn new(files: impl Iterator<Item = (FileId, Evidence)>, roots: Vec<PathBuf>) -> Neighbours {
        let mut neighbours = Neighbours { roots, ..Neighbours::default() };
        for (file, evidence) in files.filter(|(_, evidence)| !evidence.is_compiler_test) {
            let Some(dialect) = evidence.dialect else { continue };
            for (height, folder) in paths::folder(file).ancestors().enumerate() {
                let summary = neighbours.folders.entry(folder).or_default();
                match summary.dialects.iter_mut().find(|(known, _)| *known == dialect) {
                    Some((_, count)) => *count += 1,
                    None => summary.dialects.push((dialect, 1)),
                }
                if height == 0 {
                    summary.m_profile = summary.m_profile.or(evidence.m_profile);
                    summary.is_not_for_apple |= evidence.is_not_for_apple;
                    let new = evidence.format.filter(|it| !summary.formats.contains(it));
                    summary.formats.extend(new);
                }
            }
        }
        neighbours
    }

    /// The target, or what a foreign file looks like assembly for.
    pub fn target(&self, file: FileId, evidence: Evidence) -> Result<Target, &'static str> {
        let folder = paths::folder(file);
        let hinted = evidence.m_profile.map(|_| Dialect::Arm(Arch::Arm));
        let named = || if let Some(Named::Surely(dialect)) = self.named(file) { Some(dialect) } else { None };
        // Others have registers called `r0` too.
        let is_outweighed = !evidence.is_plainly_arm && matches!(named(), Some(Dialect::Foreign(_)));
        let own = evidence.dialect.filter(|it| !is_outweighed || matches!(it, Dialect::Foreign(_)));
        let dialect = own.or(hinted).or_else(named).or_else(|| {
            let nearest = folder.ancestors().find_map(|folder| self.folders.get(folder))?;
            let may_be = |(dialect, _): &&(Dialect, usize)| {
                matches!(dialect, Dialect::Arm(_)) || self.named(file) != Some(Named::Arm)
            };
            // Beside files for several processors, a file with no instructions is checked as Arm.
            let rank = |(dialect, count): &&(Dialect, usize)| (matches!(dialect, Dialect::Arm(_)), *count);
            nearest.dialects.iter().filter(may_be).max_by_key(rank).map(|(dialect, _)| *dialect)
        });
        let beside = self
            .folders
            .get(folder)
            .and_then(|summary| summary.m_profile)
            .filter(|_| !evidence.has_arm_state);
        let dialect = dialect.unwrap_or(Dialect::Arm(Arch::AArch64));
        let around = self.folders.get(folder).filter(|_| dialect == Dialect::Arm(Arch::AArch64));
        let triple = match (dialect, evidence.format.or_else(|| around?.format_for(evidence))) {
            (Dialect::Foreign(name), _) => return Err(name),
            (Dialect::Arm(Arch::AArch64), Some(Format::Coff)) => "aarch64-pc-windows-msvc".to_owned(),
            (Dialect::Arm(Arch::AArch64), Some(Format::MachO)) => APPLE.to_owned(),
            (Dialect::Arm(Arch::AArch64), _) => return Ok(Target::default()),
            (Dialect::Arm(Arch::Arm), Some(Format::Coff | Format::MachO)) => {
                return Err("32-bit Windows or iOS");
            }
            (Dialect::Arm(_), _) => match evidence.m_profile.or(beside) {
                Some(profile) => format!("{profile}-none-eabi"),
                None => ARM.to_owned(),
            },
        };
        Ok(triple.parse().unwrap_or_default())
    }

    /// What else a file may be, once `target` has been chosen for it.
    pub fn guess(&self, file: FileId, evidence: Evidence, target: &Target) -> Guess {
        let beside = self.folders.get(paths::folder(file)).into_iter().flat_map(|it| &it.dialects);
        let commonest =
            beside.max_by_key(|(dialect, count)| (*count, matches!(dialect, Dialect::Foreign(_))));
        let is_outnumbered = matches!(commonest, Some((Dialect::Foreign(_), _))) && !evidence.is_plainly_arm;
        let mut other_targets = Vec::new();
        if !evidence.has_votes || evidence.is_mixed {
            other_targets.extend(["aarch64-linux-gnu", ARM]);
            other_targets.extend((!evidence.has_votes).then_some(APPLE));
        }
        if evidence.format.is_none() && target.format() == Format::Coff {
            other_targets.push("aarch64-linux-gnu");
        } else if target.is_m_profile() {
            other_targets.extend(["thumbv8m.main-none-eabi", "thumbv8.1m.main-none-eabi", ARM]);
        } else if target.arch == Arch::Arm {
            other_targets.push("armv8a-linux-gnueabihf");
            other_targets.extend(evidence.is_thumb.then_some("thumbv8m.main-none-eabi"));
        }
        Guess {
            may_be_foreign: is_outnumbered
                || evidence.has_foreign_words
                || self.named(file).is_some_and(Named::is_foreign),
            is_plainly_arm: evidence.is_plainly_arm,
            other_targets,
        }
    }

    /// What the name of the file, or else of the nearest folder that tells, says.
    fn named(&self, file: FileId) -> Option<Named> {
        let within = self.roots.iter().find_map(|root| file.path().strip_prefix(root).ok());
        let depth = within.map_or(0, |path| path.iter().count()).max(2);
        file.path().iter().rev().take(depth).find_map(|name| Named::of(name.to_str()?))
    }
}

/// What a guess leaves open, for when the file turns out to have errors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Guess {
    /// Its path, its neighbours or some of its words are another processor's.
    pub may_be_foreign: bool,
    pub is_plainly_arm: bool,
    /// The other targets that it may be for, the likeliest first.
    pub other_targets: Vec<&'static str>,
}
