//! The offload images that a program carries: those that its sources embed, and those that `addend.toml` adds.

use std::path::Path;
use std::sync::Arc;

use addend_ir::{Constant, GlobalKind, Value};
use addend_isa::Target;
use addend_linker_core::offload::{self, Container, Embedded, ImageKind, OffloadImage, OffloadKind, Version};
use addend_linker_core::options::NameFilter;
use addend_linker_core::{Input, Linked, codes, write_object};
use addend_syntax::{Diagnostic, Span};

use crate::infer::libc;
use crate::model::Model;
use crate::model::plan::Configured;
use crate::model::program::{Certainty, Origin, Program};
use crate::model::unit::Unit;
use crate::workspace::Scope;
use crate::{Cursor, Hover, Language, Snapshot, Workspace, describe, markdown, paths};

const MAX_ROWS: usize = 64;

/// An entry of a program's `offload` list.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub program: String,
    pub span: Span,
    pub kind: OffloadKind,
    pub arch: Option<String>,
}

/// A request, with the sources of the program that it names.
pub(crate) struct Device {
    pub request: Request,
    pub members: Vec<Arc<Unit>>,
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        self.request == other.request
            && self.members.iter().map(Arc::as_ptr).eq(other.members.iter().map(Arc::as_ptr))
    }
}

pub(crate) fn devices(model: &Model, host: &Configured) -> Vec<Device> {
    let programs = &model.plan.configs[host.config].programs;
    let device = |request: &Request| {
        let is_named =
            |it: &&Configured| it.config == host.config && programs[it.program].name == request.program;
        let members = model.plan.configured.iter().find(is_named)?.members.iter();
        Some(Device {
            request: request.clone(),
            members: members.map(|unit| Arc::clone(&model.units[*unit])).collect(),
        })
    };
    programs[host.program].offload.iter().filter_map(device).collect()
}

impl Device {
    /// One for each source, or why there are none.
    fn containers(&self) -> Result<Vec<u8>, String> {
        let images: Vec<_> = self.members.iter().map(|unit| self.image(unit)).collect::<Result<_, _>>()?;
        Ok(offload::write(&images, Version::One))
    }

    fn image(&self, unit: &Unit) -> Result<OffloadImage, String> {
        let cannot = |reason: &str| {
            format!("`{}` cannot be embedded: {} {reason}", self.request.program, unit.file().name())
        };
        if unit.has_errors() || unit.is_incomplete {
            return Err(cannot("has errors"));
        }
        let object = unit
            .object()
            .filter(|_| unit.ir().is_none())
            .ok_or_else(|| cannot("is neither assembly nor an object"))?;
        let mut strings = vec![("triple".to_owned(), unit.recipe.options.target.to_string())];
        strings.extend(self.request.arch.clone().map(|arch| ("arch".to_owned(), arch)));
        let data = write_object(object)
            .map_err(|error| cannot(&format!("has no object file, since {error}")))?
            .into();
        Ok(OffloadImage { kind: ImageKind::OBJECT, offload_kind: self.request.kind, flags: 0, strings, data })
    }

    pub fn input(&self, host: Target) -> Input {
        let containers = self.containers().unwrap_or_default();
        let Request { program, span, .. } = &self.request;
        Input::object(Arc::new(offload::carrier(program, containers, host, *span))).with_origin(*span)
    }
}

fn of_unit(unit: &Unit, origin: Span) -> Vec<Embedded> {
    let Some(analysis) = unit.ir() else {
        return unit.object().map(|object| offload::embedded(object, origin)).unwrap_or_default();
    };
    let globals =
        analysis.modules.iter().flat_map(|module| module.globals.iter().map(move |global| (module, global)));
    let embedded = globals.filter(|(_, global)| global.section.as_deref() == Some(offload::SECTION));
    let read = embedded.filter_map(|(module, global)| {
        let GlobalKind::Variable { initializer, .. } = global.kind else { return None };
        let Value::Constant(constant) = module.pool[initializer?].value else { return None };
        let Constant::Bytes(bytes) = &module.pool[constant] else { return None };
        Some(Embedded::read(&bytes.to_vec().into(), module.span(global.name_at)))
    });
    read.collect()
}

/// What a program carries, and the entries of its `offload` list that give nothing.
fn of_program(program: &Program, linked: Option<&Linked>) -> (Vec<Embedded>, Vec<Diagnostic>) {
    let origin = |index: usize, unit: &Unit| match &program.spec.origin {
        Origin::Configured { inputs, .. } => inputs[index],
        _ => Span::new(unit.file(), 0..0),
    };
    let mut embedded: Vec<_> = program
        .members
        .iter()
        .enumerate()
        .flat_map(|(index, unit)| of_unit(unit, origin(index, unit)))
        .collect();
    let pulled = linked.into_iter().flat_map(|it| it.objects().filter(|(id, _)| it.pulled_by(*id).is_some()));
    for (_, member) in pulled.filter(|(_, member)| member.blocks.iter().any(|it| it.name == offload::SECTION))
    {
        let archive =
            program.members.iter().enumerate().find(|(_, unit)| unit.file() == member.sources.root().id);
        embedded.extend(
            archive.into_iter().flat_map(|(index, unit)| offload::embedded(member, origin(index, unit))),
        );
    }
    let mut faults = Vec::new();
    for device in &program.devices {
        match device.containers() {
            Ok(containers) => embedded.push(Embedded::read(&containers.into(), device.request.span)),
            Err(reason) => faults.push(Diagnostic::error(codes::BAD_INPUT, device.request.span, reason)),
        }
    }
    (embedded, faults)
}

/// `linked` tells which members of archives are in the program.
pub(crate) fn check(program: &Program, linked: Option<&Linked>) -> Vec<Diagnostic> {
    const RUNTIMES: [&str; 5] = ["__kmpc_", "__tgt_", "__llvm_omp_", "omp_", "ompx_"];
    let (embedded, mut diagnostics) = of_program(program, linked);
    if embedded.is_empty() {
        return diagnostics;
    }
    // Further images may be in an input that we lack.
    let inputs: Vec<&Input> = program.members.iter().filter_map(|unit| unit.input()).collect();
    let is_open = program.spec.certainty != Certainty::Whole
        || inputs.len() < program.members.len()
        || !diagnostics.is_empty();
    let provided: NameFilter = Arc::new(move |name| {
        is_open || libc::may_define(name) || RUNTIMES.iter().any(|prefix| name.starts_with(prefix))
    });
    diagnostics.extend(offload::check(&embedded, &inputs, &provided));
    diagnostics
}

/// The containers in an assembly or IR file, or why they are not known.
pub fn offload_containers(path: &Path) -> Result<Vec<Container>, String> {
    let file = paths::file_id(path);
    let snapshot =
        Workspace::of_scope(Scope { files: vec![file], is_batch: true, ..Scope::default() }).snapshot();
    let unit =
        snapshot.model().units_of(file).next().filter(|unit| !unit.has_errors() && !unit.is_incomplete);
    let embedded = of_unit(unit.ok_or("it has errors, which `addend check` shows")?, Span::new(file, 0..0));
    let containers: Result<Vec<_>, _> = embedded.into_iter().map(|it| it.containers).collect();
    Ok(containers.map_err(|error| error.to_string())?.concat())
}

impl Snapshot {
    /// The table of the images that the cursor's line embeds.
    pub(crate) fn offload_hover(&self, cursor: Cursor) -> Option<Hover> {
        let mut embedded: Vec<Embedded> = match self.language(cursor.file) {
            Some(Language::Configuration) => {
                self.model().whole_programs().flat_map(|it| of_program(it, Some(it.linked())).0).collect()
            }
            _ => of_unit(self.model().units_of(cursor.file).next()?, Span::new(cursor.file, 0..0)),
        };
        embedded
            .retain(|it| it.span.file == cursor.file && it.span.end > 0 && it.span.touches(cursor.offset));
        let cell = |text: &str| markdown::text(&text.replace(char::is_control, " "));
        let rows = embedded.iter().flat_map(Embedded::images).take(MAX_ROWS).map(|image| {
            let (triple, arch, size) =
                (cell(image.get("triple")), cell(image.get("arch")), describe::size(image.data.len() as u64));
            format!("| {} | {} | {triple} | {arch} | {size} |\n", image.kind, image.offload_kind)
        });
        let rows: String = rows.collect();
        let markdown =
            format!("| Offload image | Kind | Triple | Arch | Size |\n|---|---|---|---|--:|\n{rows}");
        Some(Hover { span: embedded.first().filter(|_| !rows.is_empty())?.span, markdown })
    }
}
