//! Groups the sections into ELF's segments, and gives each its place in the file.

use addend_isa::Arch;
use addend_syntax::Diagnostic;
use object::elf::{self, ProgramType};

use super::assign::Pass;
use super::matching::Plan;
use super::{Program, Section};
use crate::formats::elf::records::{ProgramHeader, Records};
use crate::graph::BlockFlags;
use crate::image::ThreadLocals;
use crate::link::tables::Table;
use crate::link::{Link, align_up};
use crate::script::Word;
use crate::{codes, suggest};

const READ: u32 = elf::PF_R.0;
const WRITE: u32 = elf::PF_W.0;
const EXECUTE: u32 = elf::PF_X.0;
const ARM_EXIDX: ProgramType = ProgramType(0x7000_0001);

/// A segment before it has numbers.
#[derive(Default)]
struct Draft {
    kind: ProgramType,
    sections: Vec<u32>,
    /// It covers just this table, which a script may have put among other things.
    table: Option<Table>,
    has_headers: bool,
    flags: Option<u32>,
    load_address: Option<u64>,
}

impl Draft {
    fn new(kind: ProgramType, sections: Vec<u32>) -> Draft {
        Draft { kind, sections, ..Draft::default() }
    }
}

fn access(section: &Section) -> u32 {
    let bit = |flag, bit| if section.flags.contains(flag) { bit } else { 0 };
    (READ - bit(BlockFlags::EXECUTE_ONLY, READ))
        | bit(BlockFlags::WRITE, WRITE)
        | bit(BlockFlags::EXECUTE, EXECUTE)
}

/// How far a section is stored from where it runs. Zero fill is stored nowhere.
fn displacement(section: &Section) -> u64 {
    if section.zero_fill { 0 } else { section.load_address.wrapping_sub(section.address) }
}

impl Pass<'_> {
    pub(super) fn build_segments(&mut self, program: &Program<'_>, plan: &Plan<'_>) {
        let is_listed = program.scripts.iter().any(|script| !script.commands.segments.is_empty());
        let drafts =
            if is_listed { self.listed_segments(program, plan) } else { self.link.usual_segments(program) };
        let link = &mut *self.link;
        let records = Records(link.options.target.arch);
        let size = records.file_header_size() + records.program_header_size() * drafts.len() as u64;
        link.layout.headers_size = link.layout.headers_size.max(size);
        link.number_sections(plan);
        link.assign_offsets(&drafts);
        link.layout.segments = drafts.iter().map(|draft| link.program_header(draft, &drafts)).collect();
        let loads =
            link.layout.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD && segment.size > 0);
        link.layout.start = if link.options.is_windows() {
            link.options.image_base()
        } else {
            loads.map(|segment| segment.address).min().unwrap_or(0)
        };
        let template = link
            .program_header(&Draft::new(elf::PT_TLS, link.loaded_where(Section::is_thread_local)), &drafts);
        link.layout.thread_locals = ThreadLocals {
            address: template.address,
            file_size: template.file_size,
            size: template.size,
            align: template.align,
        };
        if link.options.target.arch == Arch::Arm {
            let listed = drafts.iter().filter(|draft| is_listed && draft.kind == elf::PT_LOAD);
            link.layout.choose_static_bases(listed.map(|draft| &draft.sections[..]));
        }
    }

    /// The segments of a `PHDRS` command. A section that names none goes where the one before it went.
    fn listed_segments(&mut self, program: &Program<'_>, plan: &Plan<'_>) -> Vec<Draft> {
        let listed: Vec<_> = program.scripts.iter().flat_map(|script| &script.commands.segments).collect();
        let mut drafts: Vec<Draft> = Vec::new();
        for segment in &listed {
            let flags = segment.flags.as_ref().map(|flags| self.amount(flags) as u32);
            let load_address = segment.load_address.as_ref().map(|address| self.amount(address));
            let has_headers = segment.has_file_header || segment.has_program_headers;
            drafts.push(Draft {
                kind: ProgramType(segment.kind),
                sections: Vec::new(),
                table: None,
                has_headers,
                flags,
                load_address,
            });
        }
        let mut current: Vec<usize> =
            drafts.iter().position(|draft| draft.kind == elf::PT_LOAD).into_iter().collect();
        for index in plan.section_order() {
            let names: &[Word] =
                plan.sections[index as usize].source.map_or(&[], |source| &source.placement.segments);
            if !names.is_empty() {
                current.clear();
            } else if plan.sections[index as usize].source.is_none() {
                // An orphan is loaded with its neighbour, but is no part of that one's note or dynamic section.
                let loads = current
                    .iter()
                    .filter(|at| drafts[**at].kind == elf::PT_LOAD)
                    .copied()
                    .collect::<Vec<_>>();
                self.link.join_segments(index, &loads, &mut drafts);
                continue;
            }
            for name in names.iter().filter(|name| name.text != "NONE") {
                match listed.iter().position(|segment| segment.name.text == name.text) {
                    Some(at) => current.push(at),
                    None => {
                        let error = Diagnostic::error(
                            codes::SCRIPT_LAYOUT,
                            name.span,
                            format!("`PHDRS` has no program header `{}`", name.text),
                        );
                        self.found.push(suggest(
                            error,
                            name,
                            listed.iter().map(|segment| segment.name.text.as_str()),
                        ));
                    }
                }
            }
            self.link.join_segments(index, &current, &mut drafts);
        }
        for (draft, segment) in drafts.iter().zip(&listed).filter(|(draft, _)| draft.kind == elf::PT_LOAD) {
            if let Some(problem) = self.link.unloadable(draft) {
                self.found.push(Diagnostic::error(codes::SCRIPT_LAYOUT, segment.name.span, problem));
            }
        }
        drafts
    }
}

impl Link {
    fn out(&self, index: u32) -> &Section {
        &self.layout.sections[index as usize]
    }

    fn loaded_where(&self, wanted: impl Fn(&Section) -> bool) -> Vec<u32> {
        self.layout
            .order
            .iter()
            .copied()
            .filter(|index| self.out(*index).is_loaded() && wanted(self.out(*index)))
            .collect()
    }

    fn join_segments(&self, index: u32, segments: &[usize], drafts: &mut [Draft]) {
        let section = self.out(index);
        for at in segments.iter().filter(|_| section.is_loaded() && section.size > 0) {
            if section.takes_memory() || drafts[*at].kind != elf::PT_LOAD {
                drafts[*at].sections.push(index);
            }
        }
    }

    /// Why one run of a file cannot load a script's segment.
    fn unloadable(&self, draft: &Draft) -> Option<String> {
        let first = self.out(*draft.sections.first()?);
        if draft.has_headers && first.address < self.layout.headers_size {
            return Some(format!(
                "there is no room for the file's headers before `{}`: add `SIZEOF_HEADERS` to `.`",
                first.name
            ));
        }
        draft.sections.windows(2).map(|pair| (self.out(pair[0]), self.out(pair[1]))).find_map(
            |(before, after)| {
                if after.address < before.address {
                    Some(format!(
                        "`{}` has a lower address than `{}`, which comes before it in this segment",
                        after.name, before.name
                    ))
                } else {
                    let is_apart = !after.zero_fill
                        && displacement(after) != displacement(first)
                        && draft.load_address.is_none();
                    is_apart.then(|| {
                        format!(
                            "`{}` is not stored in step with `{}`, so it needs a segment of its own",
                            after.name, first.name
                        )
                    })
                }
            },
        )
    }

    /// Whether `next` can be loaded by the segment that ends with `last`.
    fn continues(&self, last: &Section, next: &Section) -> bool {
        let page = self.options.max_page_size();
        let is_hosted = self.is_hosted();
        let shares_page = last.end().wrapping_sub(1) / page == next.address / page;
        let is_close = next.address >= last.end()
            && next.address - last.end() < page.max(next.align)
            && last.region == next.region;
        // An operating system maps whole pages, so sections that share one must share a segment.
        let is_alike = access(last) == access(next)
            && (next.zero_fill || !last.zero_fill)
            && next.address.wrapping_sub(last.end()) < next.align.max(if is_hosted { page } else { 16 });
        is_close
            && displacement(last) == displacement(next)
            && last.overlay.is_none()
            && (is_alike || shares_page && is_hosted)
    }

    fn usual_loads(&self, program: &Program<'_>) -> Vec<Draft> {
        let mut sections = self.loaded_where(Section::takes_memory);
        sections.sort_by_key(|index| self.out(*index).address);
        let runs = sections.chunk_by(|last, next| self.continues(self.out(*last), self.out(*next)));
        let mut loads: Vec<Draft> = runs.map(|run| Draft::new(elf::PT_LOAD, run.to_vec())).collect();
        if let Some(first) = loads.first_mut() {
            let section = self.out(first.sections[0]);
            let is_hosted = self.is_hosted();
            let is_asked = program.scripts.iter().any(|script| script.commands.uses_header_size);
            let is_usual = program.is_default
                && self.options.layout.section_starts.is_empty()
                && !self.options.is_windows()
                && self.options.target.custom().is_none();
            // Code that must have pages to itself leaves the headers a page of their own.
            let has_room = section.address % self.options.max_page_size() >= self.layout.headers_size.max(1)
                || is_usual
                    && !self.options.layout.unpaged
                    && section.address >= self.layout.headers_size.max(1);
            first.has_headers = (is_hosted || is_asked || is_usual) && has_room && displacement(section) == 0;
        }
        loads
    }

    fn usual_segments(&self, program: &Program<'_>) -> Vec<Draft> {
        let loads = self.usual_loads(program);
        let of_table = |kind, table| {
            let placed = self.placed(self.table(table));
            (placed.is_kept() && self.layout.order.contains(&placed.section))
                .then(|| Draft { table: Some(table), ..Draft::new(kind, vec![placed.section]) })
        };
        let mut drafts = Vec::new();
        if self.is_dynamic() && loads.first().is_some_and(|first| first.has_headers) {
            drafts.push(Draft::new(elf::PT_PHDR, Vec::new()));
        }
        drafts.extend(of_table(elf::PT_INTERP, Table::Interpreter));
        drafts.extend(loads);
        drafts.extend(of_table(elf::PT_DYNAMIC, Table::Dynamic));
        let notes = self.loaded_where(|section| section.elf_type == elf::SHT_NOTE.0);
        let adjoins = |last: &u32, next: &u32| {
            self.out(*last).end() == self.out(*next).address && self.out(*last).align == self.out(*next).align
        };
        drafts.extend(notes.chunk_by(adjoins).map(|run| Draft::new(elf::PT_NOTE, run.to_vec())));
        let if_any = |kind, sections: Vec<u32>| (!sections.is_empty()).then(|| Draft::new(kind, sections));
        drafts.extend(if_any(elf::PT_TLS, self.loaded_where(Section::is_thread_local)));
        drafts.extend(of_table(elf::PT_GNU_PROPERTY, Table::Properties));
        drafts.extend(of_table(elf::PT_GNU_EH_FRAME, Table::EhFrameHeader));
        drafts.extend(of_table(ARM_EXIDX, Table::UnwindIndex));
        let flags = READ | WRITE | if self.platform.executable_stack { EXECUTE } else { 0 };
        drafts.push(Draft { flags: Some(flags), ..Draft::new(elf::PT_GNU_STACK, Vec::new()) });
        if let Some((start, end)) = self.layout.relro {
            drafts.extend(if_any(
                elf::PT_GNU_RELRO,
                self.loaded_where(|section| {
                    section.takes_memory() && (start..end).contains(&section.address)
                }),
            ));
        }
        drafts
    }

    fn number_sections(&mut self, plan: &Plan<'_>) {
        let (mut count, mut latest_loaded) = (0, 1);
        for index in plan.section_order() {
            let section = &mut self.layout.sections[index as usize];
            count += u32::from(section.size > 0);
            if section.size > 0 && section.is_loaded() {
                latest_loaded = count;
            }
            section.number = if section.size > 0 { count } else { latest_loaded };
        }
    }

    fn load_align(&self, draft: &Draft) -> u64 {
        let largest = draft
            .sections
            .iter()
            .map(|index| self.out(*index).align)
            .filter(|align| align.is_power_of_two())
            .max()
            .unwrap_or(1);
        // Only an image that moves needs its loader to know of an alignment beyond a page.
        self.options.max_page_size().max(if self.options.is_position_independent() {
            largest
        } else {
            largest.min(16)
        })
    }

    /// Where the file's headers are loaded, in a segment that has them.
    fn headers_address(&self, draft: &Draft) -> u64 {
        let first = draft.sections.first().map_or(0, |index| self.out(*index).address);
        let align = self.load_align(draft);
        first.saturating_sub(self.layout.headers_size) / align * align
    }

    fn assign_offsets(&mut self, drafts: &[Draft]) {
        let mut end = self.layout.headers_size;
        let mut is_placed = vec![false; self.layout.sections.len()];
        for draft in drafts.iter().filter(|draft| draft.kind == elf::PT_LOAD) {
            let Some(first) = draft.sections.first().map(|index| self.out(*index).address) else { continue };
            let start = match draft.has_headers {
                true => first - self.headers_address(draft),
                false => end.saturating_add(first.wrapping_sub(end) % self.load_align(draft)),
            };
            for &index in &draft.sections {
                let section = &mut self.layout.sections[index as usize];
                if !std::mem::replace(&mut is_placed[index as usize], true) {
                    section.offset = start.saturating_add(section.address.saturating_sub(first));
                    end = end.max(if section.zero_fill {
                        0
                    } else {
                        section.offset.saturating_add(section.size)
                    });
                }
            }
        }
        // Thread-local zero fill is in no segment that is loaded, but keeps in step with its neighbours.
        for index in self.loaded_where(|section| !section.takes_memory()) {
            let distance = |other: &&Section| other.address.abs_diff(self.out(index).address);
            let neighbour = self.layout.written().filter(|other| other.takes_memory()).min_by_key(distance);
            if let Some(step) = neighbour.map(|other| other.offset.wrapping_sub(other.address)) {
                let section = &mut self.layout.sections[index as usize];
                (section.offset, is_placed[index as usize]) = (section.address.wrapping_add(step), true);
            }
        }
        for &index in self.layout.order.iter().filter(|index| !is_placed[**index as usize]) {
            let section = &mut self.layout.sections[index as usize];
            section.offset = align_up(end, section.align.min(64)).max(end);
            end = if section.zero_fill { end } else { section.offset.saturating_add(section.size) };
        }
        self.layout.file_size = end;
    }

    fn program_header(&self, draft: &Draft, all: &[Draft]) -> ProgramHeader {
        let sections = || draft.sections.iter().map(|index| self.out(*index));
        let mut header = ProgramHeader {
            kind: draft.kind,
            align: sections().map(|section| section.align).max().unwrap_or(1),
            ..ProgramHeader::default()
        };
        if let Some(first) = sections().next() {
            let lead = if draft.has_headers && draft.kind == elf::PT_LOAD {
                first.address - self.headers_address(draft)
            } else {
                0
            };
            header.address = first.address - lead;
            header.load_address = header.address.wrapping_add(displacement(first));
            header.offset = first.offset.saturating_sub(lead);
            let extent = |section: &Section| section.end().saturating_sub(header.address);
            header.size = sections().map(extent).max().unwrap_or(0);
            header.file_size =
                sections().filter(|section| !section.zero_fill).map(extent).max().unwrap_or(lead);
            header.flags =
                sections().fold(if lead > 0 { READ } else { 0 }, |flags, section| flags | access(section));
        }
        if let Some(placed) = draft.table.map(|table| self.placed(self.table(table))) {
            let skipped = placed.address.wrapping_sub(header.address);
            header.offset = header.offset.wrapping_add(skipped);
            header.load_address = header.load_address.wrapping_add(skipped);
            header.file_size = header.file_size.min(placed.size);
            (header.address, header.size, header.align) =
                (placed.address, placed.size, placed.align().min(header.align));
        }
        match draft.kind {
            elf::PT_LOAD => {
                header.align = self.load_align(draft);
                // The padding up to the end of the protected pages has to be mapped too.
                if let Some((_, end)) =
                    self.layout.relro.filter(|(start, end)| (*start..*end).contains(&header.address))
                {
                    header.size = header.size.max(end - header.address);
                }
            }
            elf::PT_PHDR => {
                let records = Records(self.options.target.arch);
                let holder = all.iter().find(|other| other.has_headers && other.kind == elf::PT_LOAD);
                header.offset = records.file_header_size();
                header.address =
                    holder.map_or(0, |holder| self.headers_address(holder)).wrapping_add(header.offset);
                header.size = records.program_header_size() * all.len() as u64;
                (header.load_address, header.file_size, header.flags, header.align) =
                    (header.address, header.size, READ, records.word_size());
            }
            elf::PT_GNU_STACK => {
                (header.size, header.flags, header.align) = (self.options.layout.stack_size, READ | WRITE, 16)
            }
            elf::PT_GNU_RELRO => {
                header.size =
                    self.layout.relro.map_or(header.size, |(_, end)| end.saturating_sub(header.address));
                (header.flags, header.align) = (READ, 1);
            }
            elf::PT_TLS => {
                // Each thread's copy is aligned by this, wherever the template itself has been put.
                let wanted = sections().map(|section| 1 << section.wanted_align.trailing_zeros());
                (header.flags, header.align) = (READ, wanted.max().unwrap_or(1));
            }
            _ => {}
        }
        header.flags = draft.flags.unwrap_or(header.flags);
        header.load_address = draft.load_address.unwrap_or(header.load_address);
        header
    }
}
