//! Writes a map: where each section, block and symbol went, and why the rest is there or not.

use rustc_hash::FxHashMap;

use crate::display_name;
use crate::link::layout::{Part, Section};
use crate::link::reference::State;
use crate::link::symbols::Place;
use crate::link::{BlockIndex, Fate, Link};

pub(super) fn write(link: &Link) -> String {
    let regions = link.layout.regions.iter().map(|region| {
        let share = 100.0 * region.used() as f64 / region.length.max(1) as f64;
        format!(
            "{:<16} {:#010x} {:>10} of {:>10} bytes used ({share:.1}%)",
            region.name,
            region.origin,
            region.used(),
            region.length
        )
    });
    let members = (0..).zip(&link.files).filter_map(|(file, entry)| {
        let by = entry.pulled_by?;
        Some(format!(
            "{} for `{}` in {}",
            link.object(file).name,
            display_name(&link.symbol(by).name),
            link.file_name(by.file)
        ))
    });
    let left_out = link.all_blocks().filter_map(|(index, block)| {
        let why = match link.placed(index).fate {
            Fate::Unused => "unused",
            Fate::Discarded => "discarded",
            Fate::Duplicate => "duplicate",
            _ => return None,
        };
        (block.content.size() > 0)
            .then(|| format!("{why:<10} {:>8x} {}", block.content.size(), block_name(link, index)))
    });

    let (mut within, mut computed) = (FxHashMap::<BlockIndex, Vec<_>>::default(), Vec::new());
    for index in link.symbols.indices() {
        let (target, name) = (link.global_target(index, 0), link.symbols[index].name.as_str());
        match link.symbols[index].place {
            Place::InBlock(block, _) if target.state == State::Image => {
                within.entry(block).or_default().push((target.address, name))
            }
            Place::Computed(_) | Place::Absolute(_) => computed.push((target.address, name)),
            _ => {}
        }
    }
    within.values_mut().chain([&mut computed]).for_each(|symbols| symbols.sort_unstable());
    let width = 2 * link.word_size() as usize;
    let mut sections = vec![format!("{:>width$} {:>width$} {:>8} Align Name", "Address", "Stored", "Size")];
    link.layout.written().for_each(|section| list_section(link, section, &within, &mut sections));
    let computed = computed.iter().map(|(value, name)| format!("{value:0width$x} {name}"));

    let chapters: [(&str, Vec<String>); 5] = [
        ("Memory regions", regions.collect()),
        ("Sections", sections),
        ("Symbols outside input sections", computed.collect()),
        ("Archive members", members.collect()),
        ("Left out", left_out.collect()),
    ];
    let chapters = chapters.iter().filter(|(_, lines)| !lines.is_empty());
    chapters.map(|(title, lines)| format!("{title}\n\n{}\n", lines.join("\n"))).collect::<Vec<_>>().join("\n")
}

fn block_name(link: &Link, index: BlockIndex) -> String {
    format!("{}:({})", link.object(link.placed(index).file).name, link.block(index).name)
}

fn list_section(
    link: &Link,
    section: &Section,
    symbols: &FxHashMap<BlockIndex, Vec<(u64, &str)>>,
    out: &mut Vec<String>,
) {
    let width = 2 * link.word_size() as usize;
    let mut row = |address: u64, size: Option<u64>, align: Option<u64>, depth: usize, name: &str| {
        let stored = section.load_address.wrapping_add(address.wrapping_sub(section.address));
        let (size, align) = (
            size.map(|size| format!("{size:x}")).unwrap_or_default(),
            align.map(|align| align.to_string()).unwrap_or_default(),
        );
        out.push(format!(
            "{address:0width$x} {stored:0width$x} {size:>8} {align:>5} {}{name}",
            "    ".repeat(depth)
        ));
    };
    row(section.address, Some(section.size), Some(section.align), 0, &section.name);
    for part in &section.parts {
        let (address, size) = link.part_range(part);
        match part {
            Part::Block(index) if size > 0 || symbols.contains_key(index) => {
                row(address, Some(size), Some(link.placed(*index).align()), 1, &block_name(link, *index));
                symbols
                    .get(index)
                    .into_iter()
                    .flatten()
                    .for_each(|(address, name)| row(*address, None, None, 2, &display_name(name)));
            }
            Part::Pool(index) => {
                for veneer in &link.veneers.pools[*index as usize].veneers {
                    row(
                        address + veneer.offset,
                        Some(veneer.stub.size()),
                        None,
                        1,
                        &link.veneer_symbol(veneer).name,
                    );
                }
            }
            Part::Bytes { is_padding: false, .. } => {
                row(address, Some(size), None, 1, "data from the script")
            }
            _ => {}
        }
    }
}
