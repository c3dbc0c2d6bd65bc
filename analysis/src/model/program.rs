//! A program: the units that are linked together, and the link.

use std::sync::{Arc, OnceLock};

use addend_linker_core::{Input, LinkOptions, Linked, OutputKind};
use addend_syntax::{Diagnostic, FileId, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::Model;
use super::unit::{Unit, name_hash};
use crate::config::Output;
use crate::config::linking::{self, Linking};
use crate::infer::libc;
use crate::offload::Device;

pub(crate) struct Program {
    pub spec: Spec,
    /// In link order. An inferred program's root is first.
    pub members: Vec<Arc<Unit>>,
    pub script: Option<Arc<Unit>>,
    /// The programs that it embeds as offload images.
    pub devices: Vec<Device>,
    linked: OnceLock<Linked>,
    pub diagnostics: OnceLock<Vec<Diagnostic>>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Spec {
    pub name: String,
    pub origin: Origin,
    pub entry: Option<String>,
    pub output: Output,
    pub format: Option<(FileId, Span)>,
    pub linking: Option<Arc<Linking>>,
    /// Whether it starts at `main`, and so is linked with the C library.
    pub is_hosted: bool,
    pub certainty: Certainty,
    /// The undefined names that something which we do not link may define.
    pub excused: Vec<SmolStr>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Origin {
    /// With the spans in `addend.toml` of its name or entry, and of each input.
    Configured {
        place: Span,
        inputs: Vec<Span>,
    },
    Inferred,
    /// A file in no program, linked by itself to find what is wrong wherever it goes.
    #[default]
    Fragment,
}

/// What a name that is undefined, and not excused, amounts to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Certainty {
    /// We have every input: an error.
    Whole,
    /// There is likely to be a library or a script that we have not seen: a warning.
    Doubtful,
    /// An input is known to be missing: nothing.
    #[default]
    Partial,
}

impl Program {
    pub fn new(mut spec: Spec, members: Vec<Arc<Unit>>, script: Option<Arc<Unit>>) -> Program {
        let lacks_input = |unit: &Arc<Unit>| {
            unit.is_incomplete
                || unit.named_inputs.iter().any(Option::is_none)
                || unit.ir().is_some() && unit.has_errors()
        };
        if members.iter().chain(&script).any(lacks_input) || script.as_ref().is_some_and(|it| it.has_errors())
        {
            spec.certainty = Certainty::Partial;
        }
        Program {
            spec,
            members,
            script,
            devices: Vec::new(),
            linked: OnceLock::new(),
            diagnostics: OnceLock::new(),
        }
    }

    pub fn units(&self) -> impl Iterator<Item = &Arc<Unit>> {
        self.members.iter().chain(&self.script)
    }

    pub fn root(&self) -> Option<FileId> {
        self.members.first().map(|unit| unit.file())
    }

    /// The symbol that it starts at.
    pub fn entry(&self) -> &str {
        let named = self.spec.entry.as_deref().or_else(|| self.script.as_ref()?.script_entry());
        named.unwrap_or(if self.spec.is_hosted { "main" } else { "_start" })
    }

    /// The link as the editor shows it, with whatever is missing left open.
    pub fn linked(&self) -> &Linked {
        self.linked.get_or_init(|| {
            let mut options = self.link_options();
            // Only a compiler knows how large a function of IR is.
            options.lower_bounds = self.is_open() || self.members.iter().any(|unit| unit.ir().is_some());
            options.contents.merge_debug_strings = false;
            let excused: FxHashSet<SmolStr> = self.spec.excused.iter().cloned().collect();
            let is_partial = self.spec.certainty == Certainty::Partial;
            if self.is_open() {
                options.may_be_undefined = Some(Arc::new(move |name| is_partial || excused.contains(name)));
            }
            if self.spec.is_hosted {
                options.entry = Some(libc::main_symbol(&options.target).to_owned());
            }
            addend_linker_core::link(&self.inputs(), &options)
        })
    }

    /// One of its link's diagnostics, at a place that the user can see.
    pub fn placed(&self, diagnostic: &Diagnostic) -> Diagnostic {
        match self.spec.origin {
            Origin::Configured { place, .. } => linking::shown_at(place, diagnostic),
            _ => diagnostic.clone(),
        }
    }

    /// Whether the real link has inputs that this one lacks.
    pub fn is_open(&self) -> bool {
        self.spec.certainty == Certainty::Partial || !self.spec.excused.is_empty()
    }

    pub fn inputs(&self) -> Vec<Input> {
        self.inputs_with(|_| None)
    }

    /// The inputs, with whatever `other` gives for a member's index in place of that member's own.
    pub fn inputs_with(&self, mut other: impl FnMut(usize) -> Option<Input>) -> Vec<Input> {
        let origin = |index: usize| match &self.spec.origin {
            Origin::Configured { inputs, .. } => inputs.get(index).copied(),
            _ => None,
        };
        let inputs = self.members.iter().enumerate().filter_map(|(index, unit)| {
            let mut input = other(index).or_else(|| unit.input().cloned())?;
            input.whole_archive = self.spec.linking.iter().any(|it| it.whole_archives.contains(&unit.file()));
            Some(origin(index).into_iter().fold(input, Input::with_origin))
        });
        inputs
            .chain(self.script.iter().flat_map(|script| script.named_inputs.iter().flatten().cloned()))
            .chain(self.devices.iter().map(|device| device.input(self.link_options().target)))
            .collect()
    }

    pub fn link_options(&self) -> LinkOptions {
        let sources = self.members.iter().filter(|unit| unit.recipe.language.is_source());
        let is_configured = matches!(self.spec.origin, Origin::Configured { .. });
        let target = match self.members.first() {
            Some(first) if is_configured && first.recipe.options.explicit_target => {
                Some(first.target().clone())
            }
            _ => sources.chain(&self.members).find_map(|unit| Some(unit.object()?.target.clone())),
        };
        let float_abi = self.members.iter().find_map(|unit| unit.recipe.options.float_abi);
        // A script with errors would give a layout that is not the one meant.
        let script = self.script.iter().filter(|unit| !unit.has_errors() && !unit.is_incomplete);
        let flagged = self.spec.linking.as_ref().map(|it| it.options.clone()).unwrap_or_default();
        LinkOptions {
            target: target.unwrap_or_default().with_float_abi(float_abi),
            output: match self.spec.output {
                Output::Executable => OutputKind::Executable,
                Output::Pie => OutputKind::Pie,
                Output::Shared => OutputKind::Shared,
            },
            entry: self.spec.entry.clone(),
            scripts: flagged.scripts.iter().chain(script.filter_map(|unit| unit.script())).cloned().collect(),
            origin: if let Origin::Configured { place, .. } = self.spec.origin { Some(place) } else { None },
            ..flagged
        }
    }
}

/// Whether the C library is left to us: any library among the members may be one, and a described processor has none.
fn names_no_library(members: &[Arc<Unit>]) -> bool {
    let is_own = |unit: &Unit| unit.recipe.language.is_source() || unit.object().is_some();
    members.iter().all(|unit| is_own(unit) && unit.recipe.options.description.is_none())
}

/// Whether these sources and objects have a `main` and nothing to call it.
pub(crate) fn is_hosted(members: &[Arc<Unit>]) -> bool {
    names_no_library(members)
        && members.iter().all(|unit| !unit.interface().has_start)
        && members.iter().any(|unit| unit.has_main())
}

pub(super) fn configured(model: &Model) -> Vec<Program> {
    let program = |configured: &super::plan::Configured| {
        let config = &model.plan.configs[configured.config].programs[configured.program];
        let members: Vec<_> = configured.members.iter().map(|unit| Arc::clone(&model.units[*unit])).collect();
        let script = configured.script.map(|unit| Arc::clone(&model.units[unit]));
        let place = config.entry.as_ref().map_or(config.name_span, |(_, span)| *span);
        let takes_library = script.is_none() && config.output != Output::Shared && names_no_library(&members);
        let is_hosted = takes_library && config.entry.is_none() && is_hosted(&members);
        let imports = members.iter().filter(|_| takes_library).filter_map(|unit| {
            let object = unit.object()?;
            Some(unit.interface().imports.iter().map(|(_, symbol)| &object.symbol(*symbol).name))
        });
        let spec = Spec {
            name: config.name.clone(),
            origin: Origin::Configured {
                place,
                inputs: config.sources.iter().chain(&config.script).map(|(_, span)| *span).collect(),
            },
            entry: config.entry.as_ref().map(|(name, _)| name.clone()),
            output: config.output,
            format: config.format,
            linking: Some(Arc::clone(&config.linking)),
            is_hosted,
            certainty: if config.lacks_sources { Certainty::Partial } else { Certainty::Whole },
            excused: imports
                .flatten()
                .filter(|name| {
                    let target = members[0].target();
                    libc::may_define(libc::c_name(target, name))
                        || is_hosted
                            && !members.iter().any(|unit| unit.exports(name_hash(name.as_bytes())))
                            && crate::toolchain::has_installed(target, name)
                })
                .cloned()
                .collect(),
        };
        Program { devices: crate::offload::devices(model, configured), ..Program::new(spec, members, script) }
    };
    model.plan.configured.iter().map(program).collect()
}

/// A program for each source that is in none.
pub(super) fn fragments(model: &Model, programs: &[Program]) -> Vec<Program> {
    let taken: FxHashSet<*const Unit> =
        programs.iter().flat_map(|program| &program.members).map(Arc::as_ptr).collect();
    let units = model.units.iter().enumerate().filter(|(index, unit)| {
        (unit.assembly().is_some() || unit.ir().is_some())
            && !taken.contains(&Arc::as_ptr(unit))
            && model.stands_alone(*index)
    });
    units.map(|(_, unit)| Program::new(Spec::default(), vec![Arc::clone(unit)], None)).collect()
}

/// Puts the earlier program, with its link, in place of each one that has not changed.
pub(super) fn reuse(programs: Vec<Program>, earlier: &[Arc<Program>]) -> Vec<Arc<Program>> {
    let units = |program: &Program| program.units().map(Arc::as_ptr).collect::<Vec<_>>();
    let earlier: FxHashMap<_, _> = earlier.iter().map(|program| (units(program), program)).collect();
    let reuse = |program: Program| match earlier.get(&units(&program)) {
        Some(earlier) if earlier.spec == program.spec && earlier.devices == program.devices => {
            Arc::clone(earlier)
        }
        _ => Arc::new(program),
    };
    programs.into_iter().map(reuse).collect()
}
