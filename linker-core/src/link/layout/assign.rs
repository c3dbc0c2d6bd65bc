//! Carries out the plan: one pass moves the location counter through it, and passes repeat until they agree.

use addend_isa::Arch;
use addend_syntax::Diagnostic;

use super::matching::{Item, Plan, Planned, Step};
use super::static_base::BASE_ALIGN;
use super::{Part, Program, Section};
use crate::graph::BlockFlags;
use crate::link::symbols::{Place, Rule};
use crate::link::veneers::Spot;
use crate::link::{BlockIndex, Fate, Link, align_up};
use crate::script::ast::{Assignment, Expr, Fill, Placement, Statement};
use crate::{byte_count, codes};

const MAX_PASSES: usize = 30;
const WINDOWS_PAGE: u64 = 0x1000;

pub(super) struct Pass<'a> {
    pub link: &'a mut Link,
    pub found: Vec<Diagnostic>,
    pub dot: u64,
    /// The output section that is open, and the latest that is loaded.
    pub inside: Option<u32>,
    pub latest: u32,
    /// Whether each computed symbol has had a value in this pass.
    pub assigned: Vec<bool>,
    /// How many values could not be had.
    pub unknowns: u32,
    pub data_start: Option<u64>,
    pub sane: bool,
    /// A region's bounds are worked out as if after every assignment.
    pub in_region: bool,
    pub is_default: bool,
    /// The latest section in each region, and then the latest in none.
    latest_in: Vec<Option<u32>>,
    thread_zero_end: u64,
    /// The first section of the open overlay, and where its longest and its latest sections end.
    overlay: Option<(u32, u64, u64)>,
    fill: Vec<u8>,
    parts: Vec<Part>,
}

impl Link {
    /// Returns what was wrong in the last pass.
    pub(in crate::link) fn assign_addresses(
        &mut self,
        program: &Program<'_>,
        plan: &Plan<'_>,
    ) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        self.describe_sections(program, plan, &mut found);
        let mut previous = Vec::new();
        for _ in 0..MAX_PASSES {
            let mut pass = Pass::new(self, program);
            pass.run(plan);
            pass.build_segments(program, plan);
            let in_pass = pass.found;
            self.arrange_unwind_index();
            self.arrange_imports();
            self.update_markers();
            let state = self.settled_state();
            if state == previous {
                found.extend(in_pass);
                return found;
            }
            previous = state;
        }
        let span = self.layout.written().find_map(|section| section.span);
        let span = self
            .symbols
            .computed
            .iter()
            .rev()
            .find_map(|computed| match computed.rule {
                Rule::Script { span, .. } if computed.changed && self.is_users(span) => Some(span),
                _ => None,
            })
            .or(span);
        let message = "the addresses never settle: something depends on its own value or size";
        found.push(Diagnostic::error(
            codes::SCRIPT_LAYOUT,
            span.unwrap_or_else(|| self.program_span()),
            message,
        ));
        found
    }

    fn settled_state(&self) -> Vec<u64> {
        let layout = &self.layout;
        let sections =
            layout.sections.iter().flat_map(|section| [section.address, section.load_address, section.size]);
        let regions = layout.regions.iter().flat_map(|region| [region.origin, region.length]);
        let symbols = self.symbols.computed.iter().map(|computed| computed.value.get());
        let blocks =
            self.blocks.iter().fold(0u64, |sum, placed| sum.rotate_left(1).wrapping_add(placed.end()));
        sections.chain(regions).chain(symbols).chain([layout.headers_size, blocks]).collect()
    }
}

impl<'a> Pass<'a> {
    fn new(link: &'a mut Link, program: &Program<'_>) -> Pass<'a> {
        link.layout
            .regions
            .iter_mut()
            .for_each(|region| (region.next, region.top) = (region.origin, region.origin));
        link.layout.relro = None;
        Pass {
            found: Vec::new(),
            dot: 0,
            inside: None,
            latest: link.layout.first_loaded(),
            assigned: vec![false; link.symbols.computed.len()],
            unknowns: 0,
            data_start: None,
            in_region: false,
            sane: program.scripts.iter().any(|script| script.commands.sane_expressions),
            is_default: program.is_default,
            latest_in: vec![None; link.layout.regions.len() + 1],
            thread_zero_end: 0,
            overlay: None,
            fill: Vec::new(),
            parts: Vec::new(),
            link,
        }
    }

    fn run(&mut self, plan: &Plan<'_>) {
        self.link.layout.order.clear();
        for step in &plan.steps {
            match *step {
                Step::Statement(statement) => self.statement(statement),
                Step::Section(index) => self.output_section(index, &plan.sections[index as usize]),
            }
        }
    }

    fn section(&mut self, index: u32) -> &mut Section {
        &mut self.link.layout.sections[index as usize]
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(assignment) if assignment.moves_dot() => self.move_dot(assignment),
            Statement::Assign(assignment) => self.assign(assignment),
            Statement::Evaluate(expression) => drop(self.amount(expression)),
            Statement::Region(declared) => {
                self.in_region = true;
                let (origin, length) = (self.amount(&declared.origin), self.amount(&declared.length));
                self.in_region = false;
                if let Some(region) = self
                    .link
                    .layout
                    .regions
                    .iter_mut()
                    .find(|region| region.span == declared.name.span && region.name == declared.name.text)
                {
                    if region.origin != origin {
                        (region.next, region.top) = (origin, origin);
                    }
                    (region.origin, region.length) = (origin, length);
                }
            }
            Statement::Data { size, value } => {
                // A function's name alone is a pointer to it, as it would be in `.word`.
                let is_thumb = self.aliased(value).is_some_and(|index| self.link.symbols[index].thumb);
                let amount = self.amount(value) | u64::from(is_thumb);
                let order =
                    addend_isa::Order { unit: *size, big_endian: self.link.options.target.is_big_endian() };
                self.data(order.store(amount, (*size).into()).to_vec());
            }
            Statement::Text(bytes) => self.data(bytes.clone()),
            Statement::Fill(fill) => self.fill = self.pattern(fill),
            Statement::Section(_) | Statement::Input(_) => {}
        }
    }

    fn pattern(&mut self, fill: &Fill) -> Vec<u8> {
        match fill {
            Fill::Pattern(bytes) => bytes.clone(),
            Fill::Word(value) => (self.amount(value) as u32).to_be_bytes().to_vec(),
        }
    }

    fn data(&mut self, pattern: Vec<u8>) {
        let (address, size) = (self.dot, pattern.len() as u64);
        self.parts.push(Part::Bytes { address, size, pattern, is_padding: false });
        self.dot = address.saturating_add(size);
    }

    fn pad_to(&mut self, address: u64) {
        if address > self.dot && self.fill.iter().any(|byte| *byte != 0) {
            self.parts.push(Part::Bytes {
                address: self.dot,
                size: address - self.dot,
                pattern: self.fill.clone(),
                is_padding: true,
            });
        }
        self.dot = address.max(self.dot);
    }

    fn move_dot(&mut self, assignment: &Assignment) {
        let unknowns = self.unknowns;
        let address = self.assigned_value(&assignment.value).get();
        let Some(section) = self.inside else {
            self.dot = address;
            return;
        };
        if address < self.dot && self.unknowns == unknowns {
            let (dot, name) = (self.dot, self.section(section).name.clone());
            let message = format!(
                "this moves `.` back by {}, from {dot:#x} to {address:#x}, inside `{name}`",
                byte_count(dot - address)
            );
            self.found.push(Diagnostic::error(codes::LOCATION_COUNTER_BACKWARD, assignment.span, message));
        }
        self.pad_to(address);
    }

    /// The symbol that an expression is nothing more than.
    fn aliased(&mut self, value: &Expr) -> Option<u32> {
        match value {
            Expr::Symbol(name) => self.link.symbols.find(&name.text),
            Expr::Conditional(operands) => {
                let known = self.found.len();
                let chosen = if self.amount(&operands[0]) != 0 { 1 } else { 2 };
                self.found.truncate(known);
                self.aliased(&operands[chosen])
            }
            _ => None,
        }
    }

    fn assign(&mut self, assignment: &Assignment) {
        let Some(index) = self.link.symbols.find(&assignment.name.text) else { return };
        let Place::Computed(at) = self.link.symbols[index].place else { return };
        let at = at as usize;
        let is_offered = matches!(self.link.symbols.computed[at].rule, Rule::Script { provided: true, .. });
        if assignment.provide && (!is_offered || self.assigned[at]) {
            return;
        }
        let (value, other) = (self.assigned_value(&assignment.value), self.aliased(&assignment.value));
        let symbols = &mut self.link.symbols;
        let (kind, thumb) =
            other.map(|other| (symbols[other].kind, symbols[other].thumb)).unwrap_or_default();
        (symbols[index].kind, symbols[index].thumb) = (kind, thumb);
        let alias = other.and_then(|other| match symbols[other].place {
            Place::Computed(at) => symbols.computed[at as usize].alias,
            _ => Some(other),
        });
        let computed = &mut symbols.computed[at];
        (computed.changed, computed.value, computed.alias) = (computed.value != value, value, alias);
        self.assigned[at] = true;
    }

    fn output_section(&mut self, index: u32, planned: &Planned<'_>) {
        let unplaced = Placement::default();
        let placement = planned.source.map_or(&unplaced, |source| &source.placement);
        let before = self.dot;
        let role = planned.source.and_then(|source| source.overlay);
        let input_align = placement.input_align.as_ref().map(|align| self.amount(align).max(1));
        self.place_section(index, planned, placement, input_align);

        let section = self.section(index);
        let (start, is_code) = (section.address, section.flags.contains(BlockFlags::EXECUTE));
        self.parts = std::mem::take(&mut section.parts);
        self.parts.clear();
        self.fill = match &placement.fill {
            Some(fill) => self.pattern(fill),
            // As lld pads Arm code, so that images compare equal.
            None if is_code && self.link.options.target.arch == Arch::Arm => vec![0xd4],
            None => Vec::new(),
        };
        (self.dot, self.inside) = (start, Some(index));
        for item in &planned.items {
            match item {
                Item::Statement(statement) => self.statement(statement),
                Item::Blocks(blocks) => blocks.iter().for_each(|block| self.block(*block, input_align)),
            }
        }
        self.inside = None;
        let (size, parts) = (self.dot - start, std::mem::take(&mut self.parts));
        let section = self.section(index);
        (section.size, section.parts) = (size, parts);
        // An empty section is passed over, unless it defines a symbol.
        let is_assignment =
            |item: &Item<'_>| matches!(item, Item::Statement(Statement::Assign(it)) if !it.provide);
        let holds_place = self.section(index).is_void && planned.items.iter().any(is_assignment);
        self.leave_section(index, before, placement.no_alloc || holds_place);
        if holds_place && !placement.no_alloc {
            let region = self.section(index).region;
            self.advance(region, start);
        }

        if let Some(role) = role {
            let section = self.section(index);
            let (end, load_end, region) =
                (section.end(), section.load_address.wrapping_add(size), section.region);
            let (first, longest) =
                self.overlay.map_or((index, end), |(first, longest, _)| (first, longest.max(end)));
            self.section(index).overlay = Some(first);
            self.overlay = (!role.last).then_some((first, longest, load_end));
            self.dot = longest;
            self.advance(region, longest);
        }
    }

    /// Chooses a section's addresses.
    fn place_section(
        &mut self,
        index: u32,
        planned: &Planned<'_>,
        placement: &Placement,
        input_align: Option<u64>,
    ) {
        let asked = placement.align.as_ref().map_or(1, |align| self.amount(align));
        let starts = &self.link.options.layout.section_starts;
        let fixed = starts.iter().rev().find(|(name, _)| *name == planned.name).map(|(_, address)| *address);
        let fixed = fixed.or_else(|| placement.address.as_ref().map(|address| self.start_at(index, address)));
        let load_address = placement.load_address.as_ref().map(|address| self.amount(address));

        let layout = &self.link.layout;
        let section = &layout.sections[index as usize];
        let template_align = self.link.template_align(section);
        let may_be_base = layout.uses_static_base && section.flags.contains(BlockFlags::WRITE);
        let wanted = input_align.unwrap_or(section.block_align).max(asked).max(1);
        let mut align = wanted.max(template_align).max(if may_be_base { BASE_ALIGN } else { 1 });
        let free = match section.region {
            _ if section.is_loaded() && !section.takes_memory() && self.thread_zero_end > self.dot => {
                self.thread_zero_end
            }
            Some(region) => layout.regions[region].next,
            None => self.dot,
        };
        let is_metadata = !section.is_loaded()
            && !section.is_void
            && (planned.source.is_none() || section.name.starts_with(".debug"));
        let previous = self.latest_in[section.region.unwrap_or(layout.regions.len())]
            .map(|latest| &layout.sections[latest as usize]);
        let page = self.page_break(section, previous);
        let address = match (self.overlay, fixed) {
            (Some((first, ..)), _) => layout.sections[first as usize].address,
            (_, Some(address)) => align_up(align_up(address, asked), self.link.forced_align(template_align)),
            _ if is_metadata => 0,
            _ => align_up(align_up(free, page), align),
        };
        if fixed.is_some() && address != 0 {
            align = align.min(1 << address.trailing_zeros());
        }
        let follows = previous.filter(|_| fixed.is_none() && load_address.is_none() && section.is_loaded());
        let load_region = section.load_region.or(follows.and_then(|previous| previous.load_region));
        let load_address = match (self.overlay, load_address, load_region) {
            (Some((.., load_end)), ..) => load_end,
            (_, Some(address), _) => address,
            (.., Some(region)) if Some(region) == section.region => address,
            (.., Some(region)) if placement.align_with_input => {
                layout.regions[region].next.wrapping_add(address.wrapping_sub(free))
            }
            (.., Some(region)) => {
                // With no `LOADADDR`, start-up code takes the end of the section before for this one's
                // start, which holds only if there is no padding. GNU ld adds none.
                let mut named =
                    self.link.options.scripts.iter().flat_map(|script| &script.commands.load_addresses);
                align_up(
                    layout.regions[region].next,
                    if named.any(|name| *name == section.name) { align } else { asked },
                )
            }
            _ => match follows {
                Some(previous) if address >= previous.address => {
                    let in_step = address.wrapping_add(previous.load_address.wrapping_sub(previous.address));
                    align_up(in_step, if previous.overlay.is_some() { align } else { 1 })
                }
                _ => address,
            },
        };
        let section = self.section(index);
        section.wanted_align = wanted;
        (section.address, section.load_address, section.align, section.load_region) =
            (address, load_address, align, load_region);
    }

    /// The address that a section asks for. If that is outside its region, `.` may mean the region's next one.
    fn start_at(&mut self, index: u32, address: &Expr) -> u64 {
        let plain = self.amount(address);
        let Some(region) = self.section(index).region else { return plain };
        let region = &self.link.layout.regions[region];
        let (next, origin, length) = (region.next, region.origin, region.length);
        let is_inside = |address: u64| address.wrapping_sub(origin) <= length;
        if is_inside(plain) {
            return plain;
        }
        let (dot, known) = (std::mem::replace(&mut self.dot, next), self.found.len());
        let within = self.amount(address);
        self.dot = dot;
        self.found.truncate(known);
        if is_inside(within) { within } else { plain }
    }

    /// The alignment that keeps a section off the pages of the one before it.
    fn page_break(&self, section: &Section, previous: Option<&Section>) -> u64 {
        let options = &self.link.options;
        let is_code = |section: &Section| section.flags.contains(BlockFlags::EXECUTE);
        match () {
            _ if section.is_void => 1,
            _ if options.is_windows() => WINDOWS_PAGE,
            _ if self.is_default
                && options.layout.separate_code
                && previous.is_some_and(is_code) != is_code(section) =>
            {
                options.max_page_size()
            }
            _ => 1,
        }
    }

    fn leave_section(&mut self, index: u32, before: u64, keeps_dot: bool) {
        let layout = &mut self.link.layout;
        let section = &layout.sections[index as usize];
        if section.size > 0 {
            layout.order.push(index);
        }
        if !section.takes_memory() {
            if section.is_loaded() {
                self.thread_zero_end = section.end();
            }
            if !keeps_dot && (section.is_loaded() || section.region.is_none()) {
                self.dot = before;
            }
            return;
        }
        let (region, load_region) =
            (section.region, section.load_region.filter(|_| section.is_stored() && section.size > 0));
        let (end, load_end) = (self.dot, section.load_address.saturating_add(section.size));
        (self.latest, self.latest_in[region.unwrap_or(layout.regions.len())], self.thread_zero_end) =
            (index, Some(index), 0);
        self.advance(load_region, load_end);
        self.advance(region, end);
    }

    fn advance(&mut self, region: Option<usize>, to: u64) {
        if let Some(region) = region.map(|region| &mut self.link.layout.regions[region]) {
            (region.next, region.top) = (to, region.top.max(to));
        }
    }

    #[inline]
    fn block(&mut self, index: BlockIndex, input_align: Option<u64>) {
        let placed = *self.link.placed(index);
        if placed.fate != Fate::Live {
            return;
        }
        self.pool(Spot::Before(index));
        self.pad_to(align_up(self.dot, input_align.unwrap_or(placed.align())));
        self.link.placed_mut(index).address = self.dot;
        self.dot = self.dot.saturating_add(placed.size);
        self.parts.push(Part::Block(index));
        self.pool(Spot::After(index));
    }

    #[inline]
    fn pool(&mut self, spot: Spot) {
        let Some(index) = self.link.veneers.pool_at(spot) else { return };
        self.pad_to(align_up(self.dot, self.link.word_size()));
        let pool = &mut self.link.veneers.pools[index as usize];
        (pool.address, self.dot) = (self.dot, self.dot.saturating_add(pool.size));
        self.parts.push(Part::Pool(index));
    }
}
