//! The static base: the address that 32-bit Arm's position-independent data is counted from, and that `r9` holds.
//!
//! The ABI leaves the choice to the linker, so long as it is word-aligned. Code has only the one register for it,
//! so `.data` and `.bss` share a base even where they are loaded by different segments.

use addend_syntax::Diagnostic;
use object::elf;

use super::{Layout, Section};
use crate::codes;
use crate::graph::BlockFlags;
use crate::link::Link;

pub(super) const BASE_ALIGN: u64 = 4;

impl Layout {
    /// Whether a section holds variables, and not constants or tables that are only written at start-up.
    fn holds_variables(&self, section: &Section) -> bool {
        section.flags.contains(BlockFlags::WRITE | BlockFlags::ALLOC)
            && !section.is_thread_local()
            && [elf::SHT_PROGBITS.0, elf::SHT_NOBITS.0].contains(&section.elf_type)
            && ![".got", ".igot", ".data.rel.ro"].iter().any(|prefix| section.name.starts_with(prefix))
            && !self.relro.is_some_and(|(start, end)| (start..end).contains(&section.address))
    }

    /// The first of these sections of variables, passing over a stack or the like that is not loaded with the data.
    fn first_of(&self, sections: &[u32]) -> Option<u32> {
        let section = |index: &u32| &self.sections[*index as usize];
        let shift = |index: &u32| section(index).load_address.wrapping_sub(section(index).address);
        let data = sections.iter().min_by_key(|index| (section(index).zero_fill, section(index).address))?;
        sections
            .iter()
            .copied()
            .filter(|index| shift(index) == shift(data))
            .min_by_key(|index| section(index).address)
    }

    /// Gives each section of variables its base. `listed` has the sections of each segment that `PHDRS` loads.
    pub(super) fn choose_static_bases<'a>(&mut self, listed: impl Iterator<Item = &'a [u32]>) {
        let variables = |sections: &[u32]| -> Vec<u32> {
            sections
                .iter()
                .copied()
                .filter(|index| self.holds_variables(&self.sections[*index as usize]))
                .collect()
        };
        let region = |index: &u32| self.sections[*index as usize].region;
        let mut all = variables(&self.order);
        all.sort_by_key(region);
        let by_region = all.chunk_by(|one, other| region(one) == region(other)).map(<[u32]>::to_vec);
        let has_data =
            |group: &Vec<u32>| group.iter().any(|index| self.sections[*index as usize].is_stored());
        let groups: Vec<Vec<u32>> = by_region.chain(listed.map(variables).filter(has_data)).collect();
        for group in groups {
            let first = self.first_of(&group);
            group.iter().for_each(|index| self.sections[*index as usize].static_base = first);
        }
    }

    /// The base for an address, which is in this section if it is in any.
    pub fn static_base(&self, section: Option<u32>, address: u64) -> u64 {
        let own = section.and_then(|index| self.sections.get(index as usize)).filter(|it| it.size > 0);
        let before = || {
            self.written().filter(|it| it.takes_memory() && it.address <= address).max_by_key(|it| it.address)
        };
        let Some(section) = own.or_else(before) else { return 0 };
        let start = section.static_base.map(|first| self.sections[first as usize].address);
        start.unwrap_or_else(|| self.segment_start(section.address)) & !(BASE_ALIGN - 1)
    }

    fn segment_start(&self, address: u64) -> u64 {
        let loads = self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD);
        loads.map(|segment| segment.address).filter(|start| *start <= address).max().unwrap_or(0)
    }
}

impl Link {
    /// Start-up code takes a section's address for the base, which is wrong if a script has fixed it between words.
    pub(super) fn check_static_bases(&self) -> Option<Diagnostic> {
        let layout = Some(&self.layout).filter(|layout| layout.uses_static_base)?;
        let mut firsts = layout.written().filter_map(|it| Some(&layout.sections[it.static_base? as usize]));
        let first = firsts.find(|first| !first.address.is_multiple_of(BASE_ALIGN))?;
        let message = format!(
            "`{}` is at {:#x}, but the static base has to be word-aligned, so it is {:#x}",
            first.name,
            first.address,
            first.address & !(BASE_ALIGN - 1)
        );
        Some(Diagnostic::warning(codes::SCRIPT_LAYOUT, self.section_span(first), message))
    }
}
