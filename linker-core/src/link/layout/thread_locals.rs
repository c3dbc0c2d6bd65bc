//! The template of thread-local variables: one run of addresses, of which each thread gets a copy.

use addend_syntax::Diagnostic;

use super::Section;
use crate::codes;
use crate::link::Link;
use crate::link::tables::Table;
use crate::options::OutputKind;

impl Link {
    /// What a section has to be aligned to if it starts the template, which the ABI advises to align as a whole.
    pub(super) fn template_align(&self, section: &Section) -> u64 {
        let is_first = section.is_thread_local()
            && !section.is_void
            && !self.layout.written().any(Section::is_thread_local);
        if is_first { self.layout.thread_locals.align } else { 1 }
    }

    /// What even a fixed address is rounded up to, given the section's [`Link::template_align`]. The start-up code of
    /// a static glibc puts every variable in the wrong place unless the template is aligned.
    pub(super) fn forced_align(&self, template_align: u64) -> u64 {
        if self.is_hosted() && !self.has_loader() { template_align } else { 1 }
    }

    fn has_loader(&self) -> bool {
        self.options.output == OutputKind::Shared || self.has_table(Table::Interpreter)
    }

    pub(super) fn check_thread_locals(&self) -> Option<Diagnostic> {
        let loaded: Vec<&Section> = self.layout.written().filter(|section| section.is_loaded()).collect();
        let first = loaded.iter().position(|section| section.is_thread_local())?;
        loaded[first..].windows(2).filter(|pair| pair[1].is_thread_local()).find_map(|pair| {
            let (before, section) = (pair[0], pair[1]);
            let message = if !before.is_thread_local() {
                format!(
                    "`{}` is thread-local, so it must come straight after the other thread-local sections",
                    section.name
                )
            } else if section.address < before.end() {
                format!(
                    "`{}` starts before the end of `{}`; thread-local sections must ascend, with zero fill last",
                    section.name, before.name
                )
            } else {
                return None;
            };
            Some(Diagnostic::error(codes::SCRIPT_LAYOUT, self.section_span(section), message))
        })
    }

    /// A loader pads an unaligned template as the ABI says. Firmware's start-up code may not.
    pub(super) fn check_thread_alignment(&self) -> Option<Diagnostic> {
        let first = self.layout.written().find(|section| section.is_thread_local())?;
        let align = self.layout.thread_locals.align;
        (!self.has_loader() && !first.address.is_multiple_of(align)).then(|| {
            let message = format!(
                "`{}` is at {:#x}, but the thread-local variables need a multiple of {align}; \
                 start-up code that assumes one puts them in the wrong place",
                first.name, first.address
            );
            Diagnostic::warning(codes::SCRIPT_LAYOUT, self.section_span(first), message)
        })
    }
}
