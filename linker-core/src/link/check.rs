//! Checks every edge against the addresses that the layout gave.

use addend_isa::Arch;
use addend_isa::reloc::{Base, Misfit, Operand, Reloc, Slot};
use addend_syntax::{Diagnostic, Severity};
use rayon::prelude::*;

use super::layout::Program;
use super::reference::{Reference, Route, State, Target};
use super::undefined::Undefined;
use super::{BlockIndex, Fate, Link, SymbolRef};
use crate::graph::{Block, BlockFlags, Edge, SymbolKind};
use crate::{byte_count, codes};

/// More than anybody reads. It keeps a badly broken link quick.
const MAX_FINDINGS: usize = 2000;
/// Below this, waking threads costs more than it saves.
const PARALLEL_EDGES: usize = 20_000;
/// A large block is checked in runs of this many edges, so that threads can share it.
const RUN: usize = 2048;

#[derive(Default)]
pub(super) struct Findings {
    pub diagnostics: Vec<Diagnostic>,
    /// The branches that need a veneer.
    pub far: Vec<(BlockIndex, Edge)>,
    pub excused: Option<smol_str::SmolStr>,
}

struct Checker<'a> {
    link: &'a Link,
    findings: Findings,
    undefined: Undefined<'a>,
    /// The pairs of output sections where the first must not refer to the second.
    banned: &'a [(u32, u32)],
    is_default: bool,
    /// No more veneers can be added, so a branch that needs one is an error.
    is_final: bool,
}

impl Link {
    pub(super) fn check_edges(&self, program: &Program<'_>, is_final: bool) -> Findings {
        let mut banned = Vec::new();
        for ban in program.scripts.iter().flat_map(|script| &script.commands.cross_references) {
            let sections: Vec<Option<u32>> =
                ban.sections.iter().map(|name| self.layout.find(&name.text)).collect();
            let guarded = sections.iter().take(if ban.only_to_first { 1 } else { usize::MAX }).flatten();
            banned.extend(guarded.flat_map(|to| {
                sections.iter().flatten().filter(move |from| *from != to).map(|from| (*from, *to))
            }));
        }
        let new_checker = || Checker {
            link: self,
            findings: Findings::default(),
            undefined: Undefined::default(),
            banned: &banned,
            is_default: program.is_default,
            is_final,
        };
        // Debug sections may point at anything, and are large.
        let is_checked = |block: &Block| {
            !block.edges.is_empty()
                && (block.flags.contains(BlockFlags::ALLOC) || !block.name.starts_with(".debug"))
        };
        let mut samples: Vec<(BlockIndex, &Block, &[Edge])> = Vec::new();
        for file in &self.files {
            let witnesses = file.unit.witnesses.get(&file.unit.object);
            for (at, block) in
                file.unit.object.blocks.iter().enumerate().filter(|(_, block)| is_checked(block))
            {
                let edges = witnesses.map_or(&block.edges, |witnesses| &witnesses[at]);
                samples.extend(edges.chunks(RUN).map(|run| (file.first_block + at as u32, block, run)));
            }
        }
        // The blocks with nothing to report are cleared first, and the rest are then reported in order.
        let is_suspect = |(index, block, edges): &(BlockIndex, &Block, &[Edge])| {
            self.placed(*index).is_kept() && !new_checker().is_clean(*index, block, edges)
        };
        if samples.iter().map(|(.., edges)| edges.len()).sum::<usize>() > PARALLEL_EDGES {
            samples = samples.into_par_iter().filter(is_suspect).collect();
        } else {
            samples.retain(is_suspect);
        }
        samples.dedup_by_key(|(index, ..)| *index);
        let mut checker = new_checker();
        for (index, block, _) in samples {
            block.edges.iter().for_each(|edge| checker.edge(index, block, edge));
        }
        Findings { excused: checker.undefined.excused.map(Into::into), ..checker.findings }
    }
}

impl Checker<'_> {
    fn is_clean(&mut self, index: BlockIndex, block: &Block, edges: &[Edge]) -> bool {
        self.undefined.is_hasty = true;
        let (link, placed, has_bans) = (self.link, self.link.placed(index), !self.banned.is_empty());
        let is_settled = |edge: &Edge| {
            link.output_offset(index, edge.offset).is_none_or(|offset| {
                link.direct_value(placed.file, edge, placed.address.wrapping_add(offset.into())).is_some()
            })
        };
        edges.iter().filter(|edge| has_bans || !is_settled(edge)).all(|edge| {
            self.edge(index, block, edge);
            self.findings.diagnostics.is_empty()
                && self.findings.far.is_empty()
                && self.undefined.excused.is_none()
        })
    }

    fn edge(&mut self, index: BlockIndex, block: &Block, edge: &Edge) {
        let link = self.link;
        let placed = link.placed(index);
        let (Some(row), Some(offset)) = (link.relocs.get(edge.kind), link.output_offset(index, edge.offset))
        else {
            return;
        };
        // A function of IR has no code yet, only an edge that patches nothing for each symbol that it needs.
        let is_need = row.formula.operand == Operand::None
            && block.flags.contains(BlockFlags::EXECUTE)
            && !link.object(placed.file).sources.root().text.is_empty();
        if matches!(row.formula.operand, Operand::None | Operand::Dynamic) && !is_need
            || self.findings.diagnostics.len() >= MAX_FINDINGS
        {
            return;
        }
        let target = link.target(SymbolRef { file: placed.file, symbol: edge.symbol }, edge.addend);
        let is_loaded = block.flags.contains(BlockFlags::ALLOC);
        let finding = match target.state {
            State::Undefined => self.undefined.report(link, index, edge, &target),
            _ if is_need => None,
            State::Dropped if is_loaded && !is_unwind_data(block) => {
                Some(link.discarded(index, edge, &target))
            }
            State::Dropped => None,
            _ if is_loaded && link.mismatches_thread_local(row, &target) => {
                Some(link.thread_local_mismatch(index, edge, row, &target))
            }
            _ => {
                let reference =
                    link.reference(index, edge, row, &target, placed.address.wrapping_add(offset.into()));
                match link.fits(&reference) {
                    Ok(()) if !reference.wrong_state => {
                        self.doubt(index, edge, &reference, &target).filter(|_| is_loaded)
                    }
                    // A Thumb function need not be aligned as the Arm branch that cannot enter it is.
                    fit if (reference.wrong_state || matches!(fit, Err(Misfit::OutOfRange { .. })))
                        && !self.is_final
                        && link.may_use_veneer(index, row, &target) =>
                    {
                        self.findings.far.push((index, *edge));
                        None
                    }
                    Ok(()) => Some(link.wrong_state(index, edge, &target)),
                    Err(misfit) => self
                        .is_certain(index, misfit, &target)
                        .then(|| link.misfit(index, edge, &reference, &target, misfit)),
                }
            }
        };
        if let Some(finding) = finding {
            self.findings.diagnostics.push(finding);
        }
    }

    /// Whether a misfit would still be one with the inputs that the link lacks.
    fn is_certain(&self, index: BlockIndex, misfit: Misfit, target: &Target) -> bool {
        let link = self.link;
        !link.options.lower_bounds
            || match (misfit, target.block()) {
                (Misfit::Misaligned { align, .. }, Some(home)) => {
                    home == index || link.placed(home).align() >= align
                }
                (_, Some(home)) => home == index || !self.is_default,
                (_, None) => false,
            }
    }

    /// What is wrong with a reference that fits.
    #[inline]
    fn doubt(
        &self,
        index: BlockIndex,
        edge: &Edge,
        reference: &Reference,
        target: &Target,
    ) -> Option<Diagnostic> {
        let link = self.link;
        if !self.banned.is_empty()
            && let Some(to) = link.section_of(target)
            && self.banned.contains(&(link.placed(index).section, to))
        {
            let name = |section: u32| &link.layout.sections[section as usize].name;
            let message = format!(
                "{} is in `{}`, which `NOCROSSREFS` keeps apart from `{}`",
                link.target_name(target),
                name(to),
                name(link.placed(index).section)
            );
            return Some(
                link.with_definition(link.error_at(index, edge, codes::CROSS_REFERENCE, message), target),
            );
        }
        let is_branch = reference.row.branch.is_some();
        if !(is_branch || reference.row.formula.thumb) || reference.route == Route::Plt {
            return None;
        }
        let home = target.block()?;
        if is_branch && !link.placed(home).is_code {
            return link.not_executable(index, edge, target);
        }
        if link.options.target.arch == Arch::Arm {
            link.check_state(index, edge, reference, target)
        } else {
            None
        }
    }
}

/// Tables that still describe a function after another file's copy has taken its place.
fn is_unwind_data(block: &Block) -> bool {
    [".eh_frame", ".gcc_except_table", ".ARM.extab"].iter().any(|prefix| block.name.starts_with(prefix))
}

impl Link {
    #[inline]
    fn mismatches_thread_local(&self, row: &Reloc, target: &Target) -> bool {
        let wanted = row.formula.is_thread_local();
        let is_thread_local = match target.block() {
            Some(home) => self.placed(home).thread_local,
            None if target.state == State::Imported && target.kind != SymbolKind::Untyped => {
                target.kind == SymbolKind::ThreadLocal
            }
            None => return false,
        };
        wanted != is_thread_local
            && row.formula.operand != Operand::Slot(Slot::Module)
            && !self.options.is_windows()
    }

    #[cold]
    fn thread_local_mismatch(
        &self,
        index: BlockIndex,
        edge: &Edge,
        row: &Reloc,
        target: &Target,
    ) -> Diagnostic {
        let name = self.target_name(target);
        let message = match row.formula.is_thread_local() {
            true => format!("{name} is not thread-local, but this reaches it as if it were"),
            false => {
                format!("{name} is thread-local, so it has no one address; reach it from the thread pointer")
            }
        };
        self.with_definition(self.error_at(index, edge, codes::TLS_MISMATCH, message), target)
    }

    #[cold]
    fn discarded(&self, index: BlockIndex, edge: &Edge, target: &Target) -> Diagnostic {
        let home = target.block().unwrap_or(index);
        let why = match self.placed(home).fate {
            Fate::Discarded => "which the script discards",
            Fate::Duplicate => "which gives way to another file's copy of its group",
            _ => "which is left out of the program",
        };
        let message = format!(
            "{} is in `{}` of {}, {why}",
            self.target_name(target),
            self.block(home).name,
            self.file_name(self.placed(home).file)
        );
        self.with_definition(self.error_at(index, edge, codes::DISCARDED_SECTION, message), target)
    }

    #[cold]
    fn wrong_state(&self, index: BlockIndex, edge: &Edge, target: &Target) -> Diagnostic {
        let name = self.target_name(target);
        let message = format!("this branch cannot change state to reach {name}; use `bl` or `bx`");
        self.error_at(index, edge, codes::RELOCATION_OUT_OF_RANGE, message)
    }

    fn not_executable(&self, index: BlockIndex, edge: &Edge, target: &Target) -> Option<Diagnostic> {
        let section = &self.layout.sections[self.section_of(target)? as usize];
        // With no operating system, any memory that holds the code will run it.
        let runs =
            section.flags.contains(BlockFlags::EXECUTE) || !self.is_hosted() || self.options.lower_bounds;
        if section.is_loaded() && runs
            || !section.is_loaded() && self.options.lower_bounds && !self.is_hosted()
        {
            return None;
        }
        let name = &self.block(target.block()?).name;
        let advice = match name.as_str() {
            ".data" | ".rodata" | ".bss" => "put `.text` before it".to_owned(),
            _ => format!("open it with `.section {name}, \"ax\"`"),
        };
        let fault = if section.is_loaded() { "is not executable" } else { "is not loaded" };
        let message = format!("{} is in `{name}`, which {fault}; {advice}", self.target_name(target));
        Some(
            self.with_definition(self.error_at(index, edge, codes::SECTION_NOT_EXECUTABLE, message), target)
                .with_severity(Severity::Warning),
        )
    }

    #[cold]
    pub fn misfit(
        &self,
        index: BlockIndex,
        edge: &Edge,
        reference: &Reference,
        target: &Target,
        misfit: Misfit,
    ) -> Diagnostic {
        let row = reference.row;
        let extra = edge.addend.wrapping_add(row.bias.into());
        let name = self.target_name(target)
            + &if extra != 0 && target.kind != SymbolKind::Section {
                format!("{extra:+}")
            } else {
                String::new()
            };
        let (code, message) = match misfit {
            Misfit::OutOfRange { value, min, max } if row.formula.is_pc_relative() => {
                let (side, limit) = if value < 0 { ("behind", min) } else { ("ahead", max) };
                let (distance, reach) = (byte_count(value.unsigned_abs()), byte_count(limit.unsigned_abs()));
                let message = match limit {
                    0 => {
                        format!("{name} is {distance} behind, and this {} only reaches forward", row.summary)
                    }
                    _ => format!("{name} is {distance} {side}, and this {} reaches {reach}", row.summary),
                };
                (codes::RELOCATION_OUT_OF_RANGE, message)
            }
            Misfit::OutOfRange { value, min, max } => {
                let signed =
                    |value: i64| format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs());
                (
                    codes::RELOCATION_OUT_OF_RANGE,
                    format!(
                        "{name} comes to {}, and this field ({}) holds {} to {}",
                        signed(value),
                        row.summary,
                        signed(min),
                        signed(max)
                    ),
                )
            }
            Misfit::Misaligned { value, align } => {
                let past = byte_count(value as u64 & (align - 1));
                let article = if align == 8 { "an" } else { "a" };
                let address =
                    if row.formula.base == Base::Zero { format!(" (at {value:#x})") } else { String::new() };
                (
                    codes::RELOCATION_MISALIGNED,
                    format!(
                        "{name}{address} is {past} past {article} {align}-byte boundary, which this {} cannot express",
                        row.summary
                    ),
                )
            }
            Misfit::Unencodable { .. } | Misfit::Truncated => (
                codes::RELOCATION_OUT_OF_RANGE,
                format!("this {} cannot reach {name}: {misfit}", row.summary),
            ),
        };
        let error = self.with_definition(self.error_at(index, edge, code, message), target);
        match (misfit, self.defining_symbol(target)) {
            (Misfit::Misaligned { align, .. }, Some(symbol)) if (extra as u64).is_multiple_of(align) => {
                self.with_directive_fix(error, symbol, &format!(".balign {align}"))
            }
            _ => error,
        }
    }
}
