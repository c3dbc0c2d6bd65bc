//! What `inspect` tells of a file or an archive's member.

use std::io::{self, Write};
use std::ops::Range;

use addend_linker_core::graph::{self, BlockId, Content, Definition, SymbolFlags, SymbolKind, Visibility};
use addend_linker_core::inspect::{Part, quoted, units};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Shown;
use crate::cli::print::{Record, printable, table};

#[derive(serde::Serialize)]
pub struct Report<'p> {
    name: &'p str,
    format: &'static str,
    target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sections: Option<Vec<Section<'p>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbols: Option<Vec<Symbol<'p>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relocations: Option<Vec<Relocation<'p>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disassembly: Option<Vec<Code<'p>>>,
}

impl<'p> Report<'p> {
    /// With `only`, the report keeps to the symbols of that name and to their bytes.
    pub fn new(part: &'p Part, shown: Shown, only: Option<&str>) -> Report<'p> {
        let symbols = || part.symbols().filter(|symbol| only.is_none_or(|name| symbol.name == name));
        let ranges =
            |blocks: &mut dyn Iterator<Item = (BlockId, &graph::Block)>| -> Vec<(BlockId, Range<u64>)> {
                match only {
                    Some(_) => symbols().filter_map(|symbol| part.extent(symbol)).collect(),
                    None => blocks.map(|(id, block)| (id, 0..block.content.size())).collect(),
                }
            };
        let relocations = |(block, range): (BlockId, Range<u64>)| {
            let edges = part.edges(block).iter().filter(move |edge| range.contains(&edge.offset.into()));
            edges.map(move |edge| Relocation::new(part, block, edge))
        };
        let code = |(block, range)| Code { part, block, range };
        Report {
            name: &part.object.name,
            format: part.format,
            target: part.object.target.to_string(),
            entry: part.entry,
            sections: shown.sections.then(|| part.blocks().map(|(id, _)| Section::new(part, id)).collect()),
            symbols: shown.symbols.then(|| symbols().map(|symbol| Symbol::new(part, symbol)).collect()),
            relocations: shown
                .relocations
                .then(|| ranges(&mut part.blocks()).into_iter().flat_map(relocations).collect()),
            disassembly: shown.disassemble.then(|| ranges(&mut part.code()).into_iter().map(code).collect()),
        }
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let entry = self.entry.filter(|entry| *entry != 0).map(|entry| format!(", entry {entry:#x}"));
        writeln!(
            out,
            "{}: {} for {}{}",
            printable(self.name),
            self.format,
            self.target,
            entry.unwrap_or_default()
        )?;
        table(out, "Sections", self.sections.as_deref().unwrap_or_default())?;
        table(out, "Symbols", self.symbols.as_deref().unwrap_or_default())?;
        table(out, "Relocations", self.relocations.as_deref().unwrap_or_default())?;
        for Code { part, block, range } in self.disassembly.iter().flatten() {
            writeln!(out, "\nDisassembly of {}", quoted(&part.object.block(*block).name))?;
            part.text(*block, range.clone()).iter().try_for_each(|piece| out.write_all(piece.as_bytes()))?;
        }
        Ok(())
    }
}

#[derive(serde::Serialize)]
struct Section<'p> {
    name: &'p str,
    address: u64,
    size: u64,
    align: u64,
    flags: Vec<String>,
}

impl<'p> Section<'p> {
    fn new(part: &'p Part, id: BlockId) -> Section<'p> {
        let block = part.object.block(id);
        let mut flags = flag_names(block.flags.iter_names());
        flags.extend(matches!(block.content, Content::Zero(_)).then(|| "zero-fill".to_owned()));
        flags.extend(block.group.map(|_| "group".to_owned()));
        Section {
            name: &block.name,
            address: part.address(id, 0),
            size: block.content.size(),
            align: block.align.max(1),
            flags,
        }
    }
}

fn flag_names<F>(flags: impl Iterator<Item = (&'static str, F)>) -> Vec<String> {
    flags.map(|(name, _)| name.to_lowercase().replace('_', "-")).collect()
}

impl Record for Section<'_> {
    const HEADINGS: &'static [&'static str] = &[">address", ">size", ">align", "name", "flags"];

    fn cells(&self) -> Vec<String> {
        let Section { name, address, size, align, flags } = self;
        vec![format!("{address:#x}"), size.to_string(), align.to_string(), name.to_string(), flags.join(" ")]
    }
}

#[derive(serde::Serialize)]
struct Symbol<'p> {
    name: &'p str,
    /// Without the Thumb bit. An undefined or common symbol has none.
    address: Option<u64>,
    size: u64,
    section: Option<&'p str>,
    binding: String,
    kind: &'static str,
    flags: Vec<String>,
}

impl<'p> Symbol<'p> {
    fn new(part: &'p Part, symbol: &'p graph::Symbol) -> Symbol<'p> {
        let (address, section, state) = match symbol.definition {
            Definition::InBlock { block, offset } => {
                (Some(part.address(block, offset)), Some(&*part.object.block(block).name), None)
            }
            Definition::Absolute(value) => (Some(value), None, Some("absolute")),
            Definition::Undefined => (None, None, Some("undefined")),
            Definition::Common { .. } => (None, None, Some("common")),
        };
        let mut flags: Vec<String> = state.into_iter().map(str::to_owned).collect();
        flags.extend(flag_names(symbol.flags.difference(SymbolFlags::TEMPORARY).iter_names()));
        flags.extend(
            (symbol.visibility != Visibility::Default)
                .then(|| format!("{:?}", symbol.visibility).to_lowercase()),
        );
        let kind = match symbol.kind {
            SymbolKind::Function => "function",
            SymbolKind::Data => "data",
            SymbolKind::ThreadLocal => "thread-local",
            SymbolKind::Indirect => "indirect",
            SymbolKind::Untyped | SymbolKind::Section | SymbolKind::File => "untyped",
        };
        let binding = format!("{:?}", symbol.binding).to_lowercase();
        Symbol { name: &symbol.name, address, size: symbol.size, section, binding, kind, flags }
    }
}

impl Record for Symbol<'_> {
    const HEADINGS: &'static [&'static str] =
        &[">address", ">size", "section", "binding", "kind", "flags", "name"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.address.map(|address| format!("{address:#x}")).unwrap_or_default(),
            self.size.to_string(),
            self.section.unwrap_or_default().to_owned(),
            self.binding.clone(),
            self.kind.to_owned(),
            self.flags.join(" "),
            self.name.to_owned(),
        ]
    }
}

#[derive(serde::Serialize)]
struct Relocation<'p> {
    section: &'p str,
    address: u64,
    r#type: String,
    symbol: &'p str,
    /// In bytes, wherever the format keeps it.
    addend: i64,
    target: String,
}

impl<'p> Relocation<'p> {
    fn new(part: &'p Part, block: BlockId, edge: &graph::Edge) -> Relocation<'p> {
        Relocation {
            section: &part.object.block(block).name,
            address: part.address(block, edge.offset.into()),
            r#type: part.relocation_name(edge),
            symbol: &part.object.symbol(edge.symbol).name,
            addend: edge.addend,
            target: part.edge_target(edge),
        }
    }
}

impl Record for Relocation<'_> {
    const HEADINGS: &'static [&'static str] = &[">address", "section", "type", "symbol", ">addend", "target"];

    fn cells(&self) -> Vec<String> {
        let Relocation { section, address, r#type, symbol, addend, target } = self;
        vec![
            format!("{address:#x}"),
            section.to_string(),
            r#type.clone(),
            symbol.to_string(),
            addend.to_string(),
            target.clone(),
        ]
    }
}

struct Code<'p> {
    part: &'p Part,
    block: BlockId,
    range: Range<u64>,
}

#[derive(serde::Serialize)]
struct JsonRow<'p> {
    address: u64,
    bytes: String,
    labels: Vec<&'p str>,
    text: &'p str,
    note: &'p str,
}

impl Serialize for Code<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = &self.part.object;
        let rows = self.part.rows(self.block, self.range.clone());
        let rows = rows.iter().map(|row| JsonRow {
            address: row.address,
            bytes: units(row.bytes, None).replace(' ', ""),
            labels: row.labels.iter().map(|label| &*object.symbol(label.symbol).name).collect(),
            text: &row.text,
            note: &row.note,
        });
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("section", &*object.block(self.block).name)?;
        map.serialize_entry("rows", &rows.collect::<Vec<_>>())?;
        map.end()
    }
}
