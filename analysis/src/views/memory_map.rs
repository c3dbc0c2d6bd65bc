//! Where a program's bytes go: regions, their sections, and the largest symbols of each.

use std::cmp::Reverse;

use addend_linker_core::graph::{
    Binding, BlockFlags, BlockId, Definition, Object, Symbol, SymbolFlags, SymbolKind,
};
use addend_linker_core::script::NameKind;
use addend_linker_core::{Linked, LinkedSection, ObjectId, RegionUse, display_name};
use addend_syntax::{FileId, Loc, Span};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Line, size};
use crate::Snapshot;
use crate::model::program::Program;

/// How many of a section's symbols an editor shows.
const SYMBOLS_SHOWN: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MemoryMap {
    pub title: String,
    pub regions: Vec<MapRegion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MapRegion {
    pub name: String,
    pub address: u64,
    /// `None` for the sections that are in none of a script's regions. Those are shown end to end.
    pub length: Option<u64>,
    pub used: u64,
    pub summary: String,
    #[serde(skip)]
    pub span: Option<Span>,
    pub sections: Vec<MapSection>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MapSection {
    pub name: String,
    /// `code`, `constants`, `data`, `zero`, or `load` for the stored copy of one that runs elsewhere.
    pub kind: &'static str,
    pub address: u64,
    /// From the start of its region.
    pub offset: u64,
    pub size: u64,
    /// Its other address, where it is stored in one place and runs in another.
    pub note: String,
    pub overflows: bool,
    #[serde(skip)]
    pub span: Option<Span>,
    /// From the largest down.
    pub symbols: Vec<MapSymbol>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MapSymbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
    #[serde(skip)]
    pub span: Option<Span>,
}

impl Snapshot {
    /// The map of the program that a file is in.
    pub fn memory_map(&self, file: FileId) -> Option<MemoryMap> {
        let program = self.home(file)?.1?;
        let mut map = MemoryMap::new(program, program.linked(), SYMBOLS_SHOWN);
        if program.is_open() {
            map.title += ", without the inputs that addend lacks";
        }
        Some(map)
    }
}

impl MemoryMap {
    pub(crate) fn new(program: &Program, linked: &Linked, most_symbols: usize) -> MemoryMap {
        let target = program.link_options().target;
        let title = format!("{} ({target})", program.spec.name);
        let mut map = MemoryMap { title, regions: Vec::new() };
        let in_script = |kind: NameKind, name: &str| {
            let occurrences = &program.script.as_ref()?.script()?.occurrences;
            occurrences
                .iter()
                .find(|it| it.is_definition && it.kind == kind && it.name == name)
                .map(|it| it.span)
        };
        let (regions, sizes) = (linked.regions(), symbol_sizes(linked));
        let mut contents: Vec<Vec<MapSection>> = vec![Vec::new(); regions.len() + 1];
        for section in
            linked.sections().iter().filter(|it| it.size > 0 && it.flags.contains(BlockFlags::ALLOC))
        {
            let opened = || {
                section.blocks.iter().find_map(|it| {
                    source(linked.object(it.object), linked.object(it.object).block(it.block).loc)
                })
            };
            let mut running = MapSection {
                name: section.name.to_string(),
                kind: kind(section),
                address: section.address,
                offset: 0,
                size: section.size,
                note: String::new(),
                overflows: false,
                span: in_script(NameKind::Section, &section.name).or_else(opened),
                symbols: largest_symbols(linked, section, &sizes, most_symbols),
            };
            if section.load_address != section.address && !section.zero_fill {
                let (address, note) =
                    (section.load_address, format!("runs at {}", MemoryMap::address(section.address)));
                let stored =
                    MapSection { kind: "load", address, note, symbols: Vec::new(), ..running.clone() };
                contents[region_of(&regions, section.load_region.as_deref(), address)].push(stored);
                running.note = format!("stored at {}", MemoryMap::address(address));
            }
            contents[region_of(&regions, section.region.as_deref(), section.address)].push(running);
        }
        contents.iter_mut().for_each(|sections| sections.sort_by_key(|section| section.address));
        let rest = contents.pop().filter(|sections| !sections.is_empty());
        let bounded = regions
            .iter()
            .zip(contents)
            .map(|(it, sections)| bounded(it, sections, in_script(NameKind::Region, &it.name)));
        map.regions.extend(bounded);
        map.regions.extend(
            rest.map(|sections| unbounded(if regions.is_empty() { "Image" } else { "Elsewhere" }, sections)),
        );
        map
    }

    pub fn address(address: u64) -> String {
        format!("{address:#010x}")
    }

    /// The map as text.
    pub fn lines(&self) -> Vec<Line> {
        let mut lines = vec![Line::new(&self.title, None)];
        for region in &self.regions {
            lines.push(Line::new("", None));
            lines.push(Line::new(
                format!("{} at {}: {}", region.name, MemoryMap::address(region.address), region.summary),
                region.span,
            ));
            for it in &region.sections {
                let text = format!(
                    "  {}  {:>10}  {}  {}",
                    MemoryMap::address(it.address),
                    size(it.size),
                    it.name,
                    it.note
                );
                lines.push(Line::new(text.trim_end(), it.span));
                lines.extend(it.symbols.iter().map(|it| {
                    Line::new(
                        format!("  {}  {:>10}    {}", MemoryMap::address(it.address), size(it.size), it.name),
                        it.span,
                    )
                }));
            }
        }
        lines
    }
}

fn kind(section: &LinkedSection) -> &'static str {
    match () {
        _ if section.zero_fill => "zero",
        _ if section.flags.contains(BlockFlags::EXECUTE) => "code",
        _ if section.flags.contains(BlockFlags::WRITE) => "data",
        _ => "constants",
    }
}

/// The region that a section names, else the one that holds its address, else one past the last.
fn region_of(regions: &[RegionUse], name: Option<&str>, address: u64) -> usize {
    let named = regions.iter().position(|region| Some(&*region.name) == name);
    let holds = |region: &RegionUse| address.checked_sub(region.origin).is_some_and(|at| at < region.length);
    named.or_else(|| regions.iter().position(holds)).unwrap_or(regions.len())
}

fn bounded(region: &RegionUse, mut sections: Vec<MapSection>, span: Option<Span>) -> MapRegion {
    let (length, mut used) = (region.length, region.used);
    for section in &mut sections {
        section.offset = section.address.saturating_sub(region.origin);
        let end = section.offset.saturating_add(section.size);
        (section.overflows, used) = (end > length, used.max(end));
    }
    let verdict = match used.checked_sub(length) {
        Some(excess @ 1..) => format!("{} too small", size(excess)),
        _ => format!("{} free", size(length - used)),
    };
    let summary = format!("{} of {}, {verdict}", size(used), size(length));
    MapRegion {
        name: region.name.to_string(),
        address: region.origin,
        length: Some(length),
        used,
        summary,
        span,
        sections,
    }
}

fn unbounded(name: &str, mut sections: Vec<MapSection>) -> MapRegion {
    let mut used = 0u64;
    for section in &mut sections {
        (section.offset, used) = (used, used.saturating_add(section.size));
    }
    let address = sections.first().map_or(0, |section| section.address);
    MapRegion {
        name: name.to_owned(),
        address,
        length: None,
        used,
        summary: size(used),
        span: None,
        sections,
    }
}

/// A binary input has no text to lead to.
pub(super) fn source(object: &Object, loc: Loc) -> Option<Span> {
    Some(object.sources.site(loc)).filter(|span| span.end > 0)
}

/// Each block's symbols, with their offsets and sizes.
type Sizes<'a> = FxHashMap<(ObjectId, BlockId), Vec<(u64, u64, &'a Symbol)>>;

/// Assembly seldom states a size, so a symbol with none runs up to the next. Plain labels in code are skipped.
fn symbol_sizes(linked: &Linked) -> Sizes<'_> {
    let mut sizes = Sizes::default();
    for (id, object) in linked.objects() {
        for symbol in object.symbols.iter().filter(|it| !it.flags.contains(SymbolFlags::TEMPORARY)) {
            let Definition::InBlock { block, offset } = symbol.definition else { continue };
            let is_plain =
                symbol.kind == SymbolKind::Untyped && symbol.binding == Binding::Local && symbol.size == 0;
            let is_in_code = offset > 0 && object.block(block).flags.contains(BlockFlags::EXECUTE);
            if symbol.kind != SymbolKind::Section && !symbol.name.is_empty() && !(is_plain && is_in_code) {
                sizes.entry((id, block)).or_default().push((offset, symbol.size, symbol));
            }
        }
    }
    for (&(id, block), symbols) in &mut sizes {
        // Of several names for the same bytes, the first counts.
        symbols.sort_by_key(|(offset, size, symbol)| {
            (*offset, Reverse(*size), symbol.binding != Binding::Global)
        });
        symbols.dedup_by(|(offset, ..), (earlier, size, _)| *offset - *earlier < (*size).max(1));
        let mut next = linked.object(id).block(block).content.size();
        for (offset, size, _) in symbols.iter_mut().rev() {
            *size = if *size > 0 { *size } else { next.saturating_sub(*offset) };
            next = *offset;
        }
    }
    sizes
}

fn largest_symbols(linked: &Linked, section: &LinkedSection, sizes: &Sizes, most: usize) -> Vec<MapSymbol> {
    let of_blocks = section.blocks.iter().flat_map(|block| {
        sizes.get(&(block.object, block.block)).into_iter().flatten().map(move |sized| (block, *sized))
    });
    let mut symbols: Vec<_> = of_blocks.filter(|(_, (_, size, _))| *size > 0).collect();
    symbols.sort_by_key(|(_, (_, size, _))| Reverse(*size));
    let largest = symbols.into_iter().take(most).map(|(block, (offset, size, symbol))| MapSymbol {
        name: display_name(&symbol.name).into_owned(),
        address: linked.address_in(block.object, block.block, offset).unwrap_or(block.address),
        size,
        span: source(linked.object(block.object), symbol.loc),
    });
    largest.collect()
}
