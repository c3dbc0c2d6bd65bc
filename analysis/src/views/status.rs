//! Which program and target a file has, and why.

use addend_isa::{Arch, Format};
use addend_syntax::{FileId, Span};

use crate::model::program::{Origin, Program};
use crate::model::unit::Unit;
use crate::{Language, Snapshot};

/// The usual triples, one for each dialect and system. Any other can be typed.
pub const TARGETS: [&str; 10] = [
    "aarch64-linux-gnu",
    "aarch64-none-elf",
    "aarch64-pc-windows-msvc",
    "arm64-apple-macos",
    "armv7a-linux-gnueabihf",
    "armv7a-none-eabi",
    "thumbv6m-none-eabi",
    "thumbv7m-none-eabi",
    "thumbv7em-none-eabihf",
    "thumbv8m.main-none-eabihf",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub program: Option<String>,
    pub program_reason: String,
    pub target: String,
    pub target_reason: String,
    /// What starts a comment in the target's assembly.
    pub line_comment: String,
    /// The settings that decide the above, if there are any.
    pub configuration: Option<Span>,
    /// The programs that the file could be moved to.
    pub programs: Vec<String>,
    pub targets: &'static [&'static str],
}

impl Snapshot {
    pub fn status(&self, file: FileId) -> Option<Status> {
        let model = self.model();
        let (unit, program) = self.home(file)?;
        let config = model.plan.config_of(file);
        let target = match (program, unit.object()) {
            (_, Some(object)) => object.target.clone(),
            (Some(program), None) => program.link_options().target,
            (None, None) => unit.recipe.options.target.clone(),
        };
        let declared = program.and_then(|program| match program.spec.origin {
            Origin::Configured { place, .. } => Some(place),
            _ => None,
        });
        let target_reason = match () {
            _ if unit.ir().is_some_and(|ir| ir.modules.iter().any(|module| module.triple().is_some())) => {
                "its `target triple` says so"
            }
            _ if unit.recipe.foreign.is_some() => {
                "that is the default, though this file is for another assembler"
            }
            _ if !unit.recipe.options.explicit_target && unit.recipe.language == Language::Script => {
                "the sources that it lays out are for that"
            }
            _ if !unit.recipe.options.explicit_target => {
                "that best fits the instructions, directives and flags of this file and its neighbours"
            }
            _ if declared.is_none() && model.plan.has_compile_command(unit.file()) => {
                "compile_commands.json says so"
            }
            _ => "addend.toml says so",
        };
        let mut program_reason = program_reason(unit, program);
        if unit.file() != file {
            program_reason = format!("{} includes this file. {program_reason}", unit.file().name());
        }
        Some(Status {
            program: program.map(|program| program.spec.name.clone()),
            program_reason,
            target_reason: format!("The target is {target}, because {target_reason}."),
            line_comment: match (target.arch, target.format()) {
                (Arch::Custom(custom), _) => custom.settings.comment.to_string(),
                (Arch::Arm, _) => "@".into(),
                (_, Format::MachO) => ";".into(),
                _ => "//".into(),
            },
            target: target.to_string(),
            configuration: declared.or(config.map(|config| Span::new(config.file, 0..0))),
            programs: match config.filter(|config| !config.infers_programs) {
                Some(config) => config.programs.iter().map(|program| program.name.clone()).collect(),
                None => model.whole_programs().map(|program| program.spec.name.clone()).collect(),
            },
            targets: &TARGETS,
        })
    }

    /// The unit that a file is read as part of, and the first whole program that has the unit.
    pub(super) fn home(&self, file: FileId) -> Option<(&Unit, Option<&Program>)> {
        let unit = self.model().units_of(file).next()?;
        let program = self.model().programs_of(unit).find(|program| program.spec.origin != Origin::Fragment);
        Some((unit, program.map(AsRef::as_ref)))
    }
}

fn program_reason(unit: &Unit, program: Option<&Program>) -> String {
    let name = unit.file().name();
    let Some(program) = program else {
        return format!("{name} is in no program, so the names that it leaves undefined are not errors.");
    };
    let entry = program.entry();
    let root = program.root().unwrap_or(unit.file());
    let cause = match program.spec.origin {
        Origin::Configured { .. } => "addend.toml lists it there".to_owned(),
        _ if root == unit.file() => format!("it defines the entry point `{entry}`"),
        _ if unit.script().is_some() => format!("it is the script that best fits {}", root.name()),
        _ => format!("{} defines the entry point `{entry}` and needs it", root.name()),
    };
    format!("{name} is in the program `{}`, because {cause}.", program.spec.name)
}
