//! Finds a place for the blocks that the script does not mention: each follows the sections most like it.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::matching::{Item, Plan, Planned, Step};
use crate::graph::{Block, BlockFlags, BlockKind, Content};
use crate::link::{BlockIndex, Fate, Link};
use crate::script::ast::Statement;

/// In the order that they usually come in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Note,
    Code,
    ReadOnly,
    ThreadData,
    ThreadZero,
    Data,
    Zero,
    Unloaded,
}

const USUAL_NAMES: [(Class, &str); 7] = [
    (Class::Note, ".note.gnu.build-id"),
    (Class::Code, ".text"),
    (Class::ReadOnly, ".rodata"),
    (Class::ThreadData, ".tdata"),
    (Class::ThreadZero, ".tbss"),
    (Class::Data, ".data"),
    (Class::Zero, ".bss"),
];

fn class_of(block: &Block) -> Class {
    let (has, zero) = (|flag| block.flags.contains(flag), matches!(block.content, Content::Zero(_)));
    match () {
        _ if !has(BlockFlags::ALLOC) => Class::Unloaded,
        _ if has(BlockFlags::TLS) && zero => Class::ThreadZero,
        _ if has(BlockFlags::TLS) => Class::ThreadData,
        _ if zero => Class::Zero,
        _ if has(BlockFlags::WRITE) => Class::Data,
        _ if has(BlockFlags::EXECUTE) => Class::Code,
        _ if block.kind == BlockKind::Note => Class::Note,
        _ => Class::ReadOnly,
    }
}

impl Link {
    /// Takes the blocks that were dropped out of the plan, and puts the orphans in.
    pub(in crate::link) fn complete_plan(&mut self, plan: &mut Plan<'_>) {
        for item in plan.sections.iter_mut().flat_map(|section| &mut section.items) {
            if let Item::Blocks(blocks) = item {
                blocks.retain(|index| self.placed(*index).fate == Fate::Live);
            }
        }
        let mut places = Places::new(self, plan);
        for (name, blocks) in self.group_orphans(std::mem::take(&mut plan.orphans)) {
            let class =
                blocks.iter().map(|index| class_of(self.block(*index))).min().unwrap_or(Class::Unloaded);
            let section = places.named.get(&name).copied().unwrap_or_else(|| places.add(plan, name, class));
            plan.sections[section as usize].items.push(Item::Blocks(blocks));
        }
        places.insert_steps(plan);
        for (section, planned) in (0..).zip(&plan.sections) {
            planned.blocks().for_each(|index| self.placed_mut(index).section = section);
        }
        self.follow_leaders(plan);
    }

    pub(in crate::link) fn report_orphans(&mut self, plan: &Plan<'_>) {
        let Some(severity) = self.options.layout.orphans else { return };
        for &index in &plan.orphans {
            let (placed, block) = (self.placed(index), self.block(index));
            if placed.fate == Fate::Live && placed.size > 0 {
                let message = format!("the script does not mention `{}`", block.name);
                let found = self.error_in(placed.file, block.loc, crate::codes::SCRIPT_LAYOUT, message);
                self.diagnostics.push(found.with_severity(severity));
            }
        }
    }

    fn group_orphans(
        &self,
        mut orphans: Vec<BlockIndex>,
    ) -> indexmap::IndexMap<SmolStr, Vec<BlockIndex>, rustc_hash::FxBuildHasher> {
        orphans.retain(|index| self.placed(*index).fate == Fate::Live);
        let mut groups = indexmap::IndexMap::<_, Vec<_>, _>::default();
        for index in orphans {
            let name = match &self.block(index).name {
                name if self.options.is_windows() => name.split('$').next().unwrap_or_default().into(),
                name if name == "COMMON" || name == ".dynbss" => ".bss".into(),
                name if name == ".tcommon" => ".tbss".into(),
                name => name.clone(),
            };
            groups.entry(name).or_default().push(index);
        }
        if self.options.is_windows() {
            groups.values_mut().for_each(|blocks| blocks.sort_by_key(|index| &self.block(*index).name));
        }
        groups
    }
}

struct Places {
    named: FxHashMap<SmolStr, u32>,
    /// The class of each of the script's sections, where it can be told.
    classes: Vec<Option<Class>>,
    added: Vec<Added>,
}

/// The script's section that a new one follows, and the class and index of the new one.
type Added = (Option<u32>, Class, u32);

/// Where an orphan goes that has nothing to follow: before the first section, and before any second move of `.`.
fn start_of(plan: &Plan<'_>) -> usize {
    let first = plan.steps.iter().position(|step| matches!(step, Step::Section(_)));
    let moves_dot = |at: &usize| match plan.steps[*at] {
        Step::Statement(Statement::Assign(assignment)) => assignment.moves_dot(),
        _ => false,
    };
    first.map_or(plan.steps.len(), |first| (0..first).filter(moves_dot).nth(1).unwrap_or(first))
}

impl Places {
    fn new(link: &Link, plan: &Plan<'_>) -> Places {
        let class = |section: &Planned<'_>| {
            let usual = USUAL_NAMES.iter().find(|(_, name)| section.name == *name).map(|(class, _)| *class);
            let placement = &section.source?.placement;
            let blocks = section
                .blocks()
                .filter(|index| link.placed(*index).size > 0)
                .map(|index| class_of(link.block(index)));
            let classes: Vec<Class> = blocks.filter(|class| *class != Class::Unloaded).collect();
            let own =
                classes.iter().copied().find(|class| *class == Class::Data).or(classes.iter().copied().min());
            let is_apart = placement.no_alloc || section.source?.overlay.is_some();
            usual.or(if placement.no_load { Some(Class::Zero) } else { own }).filter(|_| !is_apart)
        };
        let named = plan
            .sections
            .iter()
            .enumerate()
            .rev()
            .map(|(index, section)| (section.name.clone(), index as u32))
            .collect();
        Places { named, classes: plan.sections.iter().map(class).collect(), added: Vec::new() }
    }

    fn last_of(&self, class: Class) -> Option<u32> {
        let usual = USUAL_NAMES
            .iter()
            .find(|(own, _)| *own == class)
            .and_then(|(_, name)| self.named.get(*name).copied());
        let usual = usual.filter(|index| self.classes.get(*index as usize) == Some(&Some(class)));
        usual.or(self.classes.iter().rposition(|own| *own == Some(class)).map(|index| index as u32))
    }

    fn add(&mut self, plan: &mut Plan<'_>, name: SmolStr, mut class: Class) -> u32 {
        use Class::*;
        // At the start of firmware, a note would displace the vector table.
        if class == Note && self.last_of(Note).is_none() {
            class = ReadOnly;
        }
        let neighbours: &[Class] = match class {
            Note | Code | ReadOnly => &[class, ReadOnly, Code],
            ThreadData => &[ThreadData, Data, ReadOnly, Code],
            ThreadZero => &[ThreadZero, ThreadData, Data, ReadOnly, Code],
            Data => &[Data, ReadOnly, Code],
            Zero => &[Zero, Data, ReadOnly, Code],
            Unloaded => &[],
        };
        let anchor = neighbours.iter().find_map(|neighbour| {
            Some((self.last_of(*neighbour)?, (*neighbour >= ThreadData) == (class >= ThreadData)))
        });
        let index = plan.sections.len() as u32;
        self.added.push((anchor.map(|(anchor, _)| anchor), class, index));
        plan.sections.push(Planned { name, anchor, ..Planned::default() });
        index
    }

    /// An orphan goes after the symbols that mark its anchor's end, and before the next move of `.`. After the
    /// script's last section, it goes after any such move too, which usually makes room for a stack.
    fn insert_steps(mut self, plan: &mut Plan<'_>) {
        let last = plan.section_order().last();
        let is_leading = |(anchor, class, _): &Added| anchor.is_none() && *class != Class::Unloaded;
        self.added.sort_by_key(|it| (!is_leading(it), it.0.is_none(), it.0, it.1));
        let (leading, rest) = self.added.split_at(self.added.partition_point(is_leading));
        let at = start_of(plan);
        plan.steps.splice(at..at, leading.iter().map(|(.., index)| Step::Section(*index)));
        for run in rest.chunk_by(|left, right| left.0 == right.0) {
            let is_anchor =
                |step: &Step<'_>| matches!(step, Step::Section(index) if Some(*index) == run[0].0);
            let is_symbol = |step: &&Step<'_>| match step {
                Step::Statement(Statement::Assign(assignment)) => !assignment.moves_dot(),
                _ => false,
            };
            let at = match plan.steps.iter().position(is_anchor).filter(|_| run[0].0 != last) {
                Some(at) => at + 1 + plan.steps[at + 1..].iter().take_while(is_symbol).count(),
                None => plan.steps.len(),
            };
            plan.steps.splice(at..at, run.iter().map(|(.., index)| Step::Section(*index)));
        }
    }
}
