//! Works out what does not depend on addresses: each section's type, flags, alignment and regions.

use addend_syntax::Diagnostic;
use object::elf::SHT_NOBITS;

use super::matching::{Item, Plan, Planned};
use super::{Program, Region, Section};
use crate::formats::elf::section_type;
use crate::graph::{BlockFlags, BlockKind, Content};
use crate::link::{Fate, Link};
use crate::script::Word;
use crate::script::ast::Statement;
use crate::{codes, suggest};

/// What a section has if any block does, and what it has only if all do.
const ANY: BlockFlags = BlockFlags::WRITE
    .union(BlockFlags::ALLOC)
    .union(BlockFlags::EXECUTE)
    .union(BlockFlags::TLS)
    .union(BlockFlags::COFF_SHARED);
const ALL: BlockFlags = BlockFlags::MERGE
    .union(BlockFlags::STRINGS)
    .union(BlockFlags::EXECUTE_ONLY)
    .union(BlockFlags::COFF_DISCARDABLE);

impl Link {
    pub(super) fn describe_sections(
        &mut self,
        program: &Program<'_>,
        plan: &Plan<'_>,
        found: &mut Vec<Diagnostic>,
    ) {
        self.declare_regions(program, found);
        self.layout.sections.clear();
        for planned in &plan.sections {
            let mut section = self.describe_section(planned);
            self.choose_regions(planned, &mut section, found);
            self.layout.sections.push(section);
        }
    }

    fn declare_regions(&mut self, program: &Program<'_>, found: &mut Vec<Diagnostic>) {
        self.layout.regions.clear();
        let taken = |name: &Word, other: &Region| {
            Diagnostic::error(
                codes::SCRIPT_LAYOUT,
                name.span,
                format!("there is already a region `{}`", name.text),
            )
            .with_related(other.span, "the other one")
        };
        for statement in &program.statements {
            let Statement::Region(region) = statement else { continue };
            if let Some(other) = self.layout.find_region(&region.name.text) {
                found.push(taken(&region.name, &self.layout.regions[other]));
                continue;
            }
            let (name, span) = (region.name.text.clone(), region.name.span);
            let (accepts, refuses) = (region.accepts.clone(), region.refuses.clone());
            self.layout.regions.push(Region {
                name,
                aliases: Vec::new(),
                span,
                accepts,
                refuses,
                origin: 0,
                length: 0,
                next: 0,
                top: 0,
            });
        }
        for (new, old) in program.scripts.iter().flat_map(|script| &script.commands.aliases) {
            if let Some(other) = self.layout.find_region(&new.text) {
                found.push(taken(new, &self.layout.regions[other]));
            } else if let Some(region) = self.region_named(old, found) {
                self.layout.regions[region].aliases.push(new.text.clone());
            }
        }
    }

    pub(super) fn region_named(&self, name: &Word, found: &mut Vec<Diagnostic>) -> Option<usize> {
        let region = self.layout.find_region(&name.text);
        if region.is_none() {
            let error = Diagnostic::error(
                codes::SCRIPT_LAYOUT,
                name.span,
                format!("there is no memory region `{}`", name.text),
            );
            let known =
                self.layout.regions.iter().flat_map(|region| region.aliases.iter().chain([&region.name]));
            found.push(suggest(error, name, known.map(|name| name.as_str())));
        }
        region
    }

    fn describe_section(&self, planned: &Planned<'_>) -> Section {
        let span = planned.source.map(|source| source.name.span).filter(|span| self.is_users(*span));
        let mut section = Section {
            name: planned.name.clone(),
            span,
            zero_fill: true,
            is_void: true,
            block_align: 1,
            ..Section::default()
        };
        let (mut shared, mut kind, mut entry_size) = (ALL, None, None);
        for index in planned.blocks().filter(|index| self.placed(*index).fate == Fate::Live) {
            let block = self.block(index);
            section.flags |= block.flags & ANY;
            section.block_align = section.block_align.max(self.placed(index).align());
            section.is_void = false;
            if self.placed(index).size > 0 {
                shared &= block.flags;
                section.zero_fill &= matches!(block.content, Content::Zero(_));
                kind = Some(if kind.is_none_or(|kind| kind == block.kind) {
                    block.kind
                } else {
                    BlockKind::Plain
                });
                entry_size = Some(if entry_size.is_none_or(|size| size == block.entry_size) {
                    block.entry_size
                } else {
                    0
                });
            }
        }
        section.entry_size = entry_size.unwrap_or(0);
        shared.remove(if section.entry_size == 0 {
            BlockFlags::MERGE | BlockFlags::STRINGS
        } else {
            BlockFlags::empty()
        });
        section.flags |= if kind.is_some() { shared } else { BlockFlags::empty() };
        let has_blocks = !section.is_void;
        for item in &planned.items {
            let is_data = matches!(item, Item::Statement(Statement::Data { .. } | Statement::Text(_)));
            if is_data
                || matches!(item, Item::Statement(Statement::Assign(assignment)) if assignment.moves_dot())
            {
                section.flags.remove(BlockFlags::MERGE | BlockFlags::STRINGS);
                section.flags |= if has_blocks { BlockFlags::empty() } else { BlockFlags::ALLOC };
                section.flags.remove(if is_data { BlockFlags::EXECUTE_ONLY } else { BlockFlags::empty() });
                section.zero_fill &= !is_data;
                section.is_void = false;
            }
        }
        if !has_blocks && !section.is_void && section.zero_fill {
            section.flags |= BlockFlags::WRITE;
        }
        if self.options.layout.writable_text && section.is_loaded() {
            section.flags |= BlockFlags::WRITE;
        } else if section.name == ".text"
            && planned
                .blocks()
                .all(|index| !self.block(index).flags.contains(BlockFlags::WRITE | BlockFlags::EXECUTE))
        {
            // Firmware keeps its constructor tables here, which compilers mark writable.
            section.flags.remove(BlockFlags::WRITE);
        }
        let placement = planned.source.map(|source| &source.placement);
        if let Some(placement) = placement {
            section.zero_fill = placement.no_load
                || placement.elf_type.map_or(section.zero_fill, |kind| kind == SHT_NOBITS.0);
            section
                .flags
                .set(BlockFlags::ALLOC, !placement.no_alloc && (placement.no_load || section.is_loaded()));
            section.flags.remove(if placement.read_only { BlockFlags::WRITE } else { BlockFlags::empty() });
        }
        let own_type = section_type(kind.unwrap_or_default(), section.zero_fill);
        section.elf_type = placement.and_then(|placement| placement.elf_type).unwrap_or(own_type);
        section
    }

    fn choose_regions(&self, planned: &Planned<'_>, section: &mut Section, found: &mut Vec<Diagnostic>) {
        let by_attributes =
            self.layout.regions.iter().position(|region| section.is_loaded() && region.suits(section));
        if let Some(source) = planned.source {
            let placement = &source.placement;
            // Scripts name regions that they lack for sections that they never fill.
            let mut ignored = Vec::new();
            let found = if section.is_void && self.options.lower_bounds { &mut ignored } else { found };
            section.load_region =
                placement.load_region.as_ref().and_then(|name| self.region_named(name, found));
            section.region = match &placement.region {
                Some(name) => self.region_named(name, found),
                None if placement.address.is_some() => None,
                None => section.load_region.or(by_attributes),
            };
        } else if let Some((anchor, is_alike)) = planned.anchor {
            let anchor = &self.layout.sections[anchor as usize];
            section.region = if is_alike { anchor.region } else { by_attributes.or(anchor.region) };
            section.load_region = anchor.load_region.filter(|_| section.region == anchor.region);
        } else {
            section.region = by_attributes;
        }
        // Padding alone does not make read-only memory writable.
        let is_read_only = |region: &Region| !region.accepts.is_empty() && !region.accepts.contains('w');
        if planned.blocks().next().is_none()
            && section.region.is_some_and(|region| is_read_only(&self.layout.regions[region]))
        {
            section.flags.remove(BlockFlags::WRITE);
        }
    }
}
