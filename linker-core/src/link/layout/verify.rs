//! Checks the finished layout: regions that overflow, and sections that overlap.

use addend_isa::Arch;
use addend_syntax::{Diagnostic, Span};

use super::{Program, Region, Section};
use crate::link::{BlockIndex, Link};
use crate::{byte_count, codes};

const CONTRIBUTORS: usize = 3;

impl Link {
    pub(in crate::link) fn check_layout(&mut self, program: &Program<'_>) {
        let mut found: Vec<Diagnostic> =
            (0..self.layout.regions.len()).filter_map(|region| self.check_region(region)).collect();
        let past_the_end = self.layout.written().find_map(|section| self.check_address_space(section));
        if past_the_end.is_some() {
            // The addresses are not real ones.
            self.diagnostics.retain(|it| {
                ![codes::RELOCATION_MISALIGNED, codes::RELOCATION_OUT_OF_RANGE].contains(&it.code)
            });
        }
        found.extend(past_the_end.filter(|_| found.is_empty()));
        // A section that overflows its region usually runs into the next, which says nothing new.
        if found.is_empty() && !self.options.layout.allow_overlap {
            found.extend(self.overlaps(false));
            if found.is_empty() {
                found.extend(self.overlaps(true));
            }
            found.extend(self.check_thread_locals().or_else(|| self.check_thread_alignment()));
        }
        found.extend(self.check_static_bases());
        found.extend(self.check_architecture(program));
        self.diagnostics.extend(found);
    }

    /// The section's name in the script, or else the line that opens its first block.
    pub fn section_span(&self, section: &Section) -> Span {
        let first_block = || {
            section.blocks().next().map(|index| self.span_in(self.placed(index).file, self.block(index).loc))
        };
        section.span.or_else(first_block).unwrap_or_else(|| self.program_span())
    }

    fn check_region(&self, index: usize) -> Option<Diagnostic> {
        let region = &self.layout.regions[index];
        let limit = u128::from(region.origin) + u128::from(region.length);
        let start_in = |section: &Section| match () {
            _ if section.region == Some(index) && section.takes_memory() => Some(section.address),
            _ if section.load_region == Some(index) && section.is_stored() => Some(section.load_address),
            _ => None,
        };
        let members: Vec<(&Section, u64)> =
            self.layout.written().filter_map(|section| Some((section, start_in(section)?))).collect();
        let end_of = |(section, start): &(&Section, u64)| u128::from(*start) + u128::from(section.size);
        let &(section, start) =
            members.iter().find(|member| member.1 < region.origin || end_of(member) > limit)?;
        let (name, home) = (&section.name, &region.name);
        let what = if section.region == Some(index) {
            format!("`{name}`")
        } else {
            format!("the load image of `{name}`")
        };
        let is_outside = start < region.origin || u128::from(start) > limit + u128::from(section.align);
        let message = if is_outside {
            format!("{what} is at {start:#x}, outside {home} ({:#x} to {limit:#x})", region.origin)
        } else {
            let excess = u64::try_from(members.iter().map(end_of).max()? - limit).unwrap_or(u64::MAX);
            let at_least = if self.options.lower_bounds { "at least " } else { "" };
            format!("{what} does not fit in {home}, which is {at_least}{} too small", byte_count(excess))
        };
        let error = Diagnostic::error(codes::REGION_OVERFLOW, self.section_span(section), message);
        let error = error.with_related(region.span, describe_region(region));
        Some(if is_outside {
            error
        } else {
            self.with_contributors(error, members.iter().flat_map(|(section, _)| section.blocks()).collect())
        })
    }

    fn with_contributors(&self, mut error: Diagnostic, mut blocks: Vec<BlockIndex>) -> Diagnostic {
        blocks.retain(|index| self.placed(*index).size > 0);
        blocks.sort_by_key(|index| std::cmp::Reverse(self.placed(*index).size));
        for (rank, &index) in blocks.iter().take(CONTRIBUTORS).enumerate() {
            let (placed, block) = (self.placed(index), self.block(index));
            let lead = if rank == 0 { "; the largest parts are" } else { "," };
            error.message += &format!(
                "{lead} `{}` of {} ({})",
                block.name,
                self.file_name(placed.file),
                byte_count(placed.size)
            );
            if self.has_text(placed.file) {
                error = error.with_related(
                    self.span_in(placed.file, block.loc),
                    format!("this takes {}", byte_count(placed.size)),
                );
            }
        }
        error
    }

    fn check_address_space(&self, section: &Section) -> Option<Diagnostic> {
        let start =
            if section.is_stored() { section.address.max(section.load_address) } else { section.address };
        // The location counter stops at the highest address, so reaching that counts as passing it.
        let fits = start
            .checked_add(section.size)
            .is_some_and(|end| end < u64::MAX && end - 1 <= self.address_mask());
        (!fits).then(|| {
            let message = format!(
                "`{}` at {start:#x} runs past the end of the {}-bit address space",
                section.name,
                8 * self.word_size()
            );
            Diagnostic::error(codes::REGION_OVERFLOW, self.section_span(section), message)
        })
    }

    fn overlaps(&self, as_stored: bool) -> Vec<Diagnostic> {
        let start = |section: &Section| if as_stored { section.load_address } else { section.address };
        let mut sections: Vec<&Section> = self
            .layout
            .written()
            .filter(|section| if as_stored { section.is_stored() } else { section.takes_memory() })
            .collect();
        sections.sort_by_key(|section| start(section));
        let end = |section: &Section| start(section).saturating_add(section.size);
        let (mut found, mut highest) = (Vec::new(), None::<&Section>);
        for section in sections {
            // Sections that start together and are stored apart are an overlay, with or without the command.
            let is_overlay = |other: &Section| {
                !as_stored
                    && other.address == section.address
                    && (section.overlay.is_some() && section.overlay == other.overlay
                        || other.is_stored()
                            && section.is_stored()
                            && other.load_address != section.load_address)
            };
            if let Some(other) = highest.filter(|other| start(section) < end(other) && !is_overlay(other)) {
                let (earlier, later) =
                    if other.number < section.number { (other, section) } else { (section, other) };
                let range = |section: &Section| {
                    format!("`{}` ({:#x} to {:#x})", section.name, start(section), end(section))
                };
                let amount = byte_count(end(other).min(end(section)) - start(section));
                let message = format!(
                    "{} overlaps {} by {amount}{}",
                    range(later),
                    range(earlier),
                    if as_stored { " in the load image" } else { "" }
                );
                let error = Diagnostic::error(codes::SECTION_OVERLAP, self.section_span(later), message);
                found.push(error.with_related(self.section_span(earlier), "the other section"));
            }
            highest = highest.filter(|other| end(other) > end(section)).or(Some(section));
        }
        found
    }

    fn check_architecture(&self, program: &Program<'_>) -> Option<Diagnostic> {
        let target = &self.options.target;
        let own = match target.arch {
            Arch::AArch64 => "aarch64",
            Arch::Arm => "arm",
            Arch::Custom(_) => return None,
        };
        let mut named = program.scripts.iter().filter_map(|script| script.commands.architecture.as_ref());
        let other = named.find(|name| !name.text.to_ascii_lowercase().starts_with(own))?;
        Some(Diagnostic::warning(
            codes::SCRIPT_LAYOUT,
            other.span,
            format!("the script is for `{}`, and the program for {target}", other.text),
        ))
    }
}

fn describe_region(region: &Region) -> String {
    format!("{} has {} from {:#x}", region.name, byte_count(region.length), region.origin)
}
