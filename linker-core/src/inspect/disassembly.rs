//! Reads a block as rows of instructions and data, with names in place of addresses.
//!
//! Decoding starts afresh at each symbol, so a run of data that nothing marks cannot derail what follows it,
//! and the stretches between symbols can be decoded in parallel.

use std::ops::Range;

use addend_isa::Mode;
use rayon::prelude::*;

use super::decoder::Decoder;
use super::names::Pages;
use super::{Label, Part, data, quoted};
use crate::graph::{BlockFlags, BlockId, Content, Edge, SymbolFlags, SymbolKind};

/// The fewest bytes that are worth a task of their own.
const SHORTEST_STRETCH: u64 = 16 << 10;

/// One instruction or directive.
#[derive(Clone, Debug)]
pub struct Row<'p> {
    pub address: u64,
    /// Empty for zero fill.
    pub bytes: &'p [u8],
    /// `None` for data.
    pub mode: Option<Mode>,
    /// The symbols that stand here.
    pub labels: &'p [Label],
    /// Assembly that gives these bytes.
    pub text: String,
    /// The relocations here, or the address that the instruction comes to.
    pub note: String,
}

impl Row<'_> {
    /// Appends the row as a line. This is much of the cost of a large disassembly, so it avoids `format!`.
    pub fn write(&self, out: &mut String) {
        const SPACES: &str = "                                    ";
        let pad_to = |out: &mut String, end: usize| out.push_str(&SPACES[..end.saturating_sub(out.len())]);
        let digits = self.address.max(1).ilog2() as usize / 4 + 1;
        pad_to(out, out.len() + 10usize.saturating_sub(digits));
        out.extend((0..digits).rev().map(|at| data::hex_digit((self.address >> (at * 4)) as u8)));
        out.push_str("  ");
        let end = out.len() + 9;
        self.mode.into_iter().for_each(|mode| data::write_units(out, self.bytes, Some(mode)));
        pad_to(out, end);
        out.push_str("  ");
        let end = out.len() + SPACES.len();
        out.push_str(&self.text);
        if !self.note.is_empty() {
            pad_to(out, end);
            out.extend([" // ", self.note.as_str()]);
        }
        out.push('\n');
    }
}

impl Part {
    /// The rows for a range of offsets in a block.
    pub fn rows(&self, block: BlockId, range: Range<u64>) -> Vec<Row<'_>> {
        self.read(block, range, Vec::push).into_iter().flatten().collect()
    }

    /// The same rows as text, under their labels, in pieces to be printed end to end.
    pub fn text(&self, block: BlockId, range: Range<u64>) -> Vec<String> {
        self.read(block, range, |out: &mut String, row| {
            out.push_str(if row.labels.is_empty() { "" } else { "\n" });
            for label in row.labels {
                out.extend([&*quoted(&self.object.symbol(label.symbol).name), ":\n"]);
            }
            row.write(out);
        })
    }

    /// Gathers the rows of each stretch with `add`.
    fn read<'p, T: Default + Send>(
        &'p self,
        block: BlockId,
        range: Range<u64>,
        add: impl Fn(&mut T, Row<'p>) + Sync,
    ) -> Vec<T> {
        let modes = self.modes(block);
        let mut starts = vec![range.start];
        // Long stretches repeat the most instructions.
        let stretch = match range.end.saturating_sub(range.start) {
            ..SHORTEST_STRETCH => SHORTEST_STRETCH,
            size => (size / rayon::current_num_threads() as u64).max(SHORTEST_STRETCH),
        };
        for label in &self.labels[block.0 as usize] {
            if label.offset < range.end && label.offset.saturating_sub(starts[starts.len() - 1]) >= stretch {
                starts.push(label.offset);
            }
        }
        starts.push(range.end);
        let gather = |ends: &[u64]| {
            let mut gathered = T::default();
            Reader::new(self, block, &modes).read(ends[0]..ends[1], &mut |row| add(&mut gathered, row));
            gathered
        };
        if starts.len() == 2 { vec![gather(&starts)] } else { starts.par_windows(2).map(gather).collect() }
    }

    /// Where code and data begin. A file with no mapping symbols has only its functions to go by.
    fn modes(&self, id: BlockId) -> Vec<(u64, Option<Mode>)> {
        let (block, usual) = (self.object.block(id), self.object.target.mode());
        if !block.flags.contains(BlockFlags::EXECUTE) && block.modes.is_empty() {
            return vec![(0, None)];
        }
        let mut modes = vec![(0, Some(usual))];
        modes.extend(block.modes.iter().map(|(offset, mode)| (u64::from(*offset), *mode)));
        if block.modes.is_empty() && matches!(usual, Mode::A32 | Mode::T32) {
            let symbols = self.labels[id.0 as usize]
                .iter()
                .map(|label| (label.offset, self.object.symbol(label.symbol)));
            for (offset, function) in symbols.filter(|(_, symbol)| symbol.kind == SymbolKind::Function) {
                modes.push((
                    offset,
                    Some(if function.flags.contains(SymbolFlags::THUMB) { Mode::T32 } else { Mode::A32 }),
                ));
            }
        }
        modes
    }
}

struct Reader<'p, 'm> {
    part: &'p Part,
    block: BlockId,
    modes: &'m [(u64, Option<Mode>)],
    decoder: Option<Decoder>,
    pages: Pages,
}

impl<'p, 'm> Reader<'p, 'm> {
    fn new(part: &'p Part, block: BlockId, modes: &'m [(u64, Option<Mode>)]) -> Reader<'p, 'm> {
        Reader { part, block, modes, decoder: None, pages: Pages::default() }
    }

    fn read(mut self, range: Range<u64>, add: &mut dyn FnMut(Row<'p>)) {
        let (part, index) = (self.part, self.block.0 as usize);
        let (mut labels, mut edges, mut modes) =
            (&part.labels[index][..], &part.edges[index][..], self.modes);
        let (mut at, mut mode) = (range.start, None);
        take(&mut labels, |label| label.offset < at);
        take(&mut edges, |edge| u64::from(edge.offset) < at);
        while at < range.end {
            let here = take(&mut labels, |label| label.offset <= at);
            let patches = take(&mut edges, |edge| u64::from(edge.offset) <= at);
            mode = take(&mut modes, |(start, _)| *start <= at).last().map_or(mode, |(_, mode)| *mode);
            let next_edge = edges.first().filter(|_| mode.is_none()).map(|edge| edge.offset.into());
            let ends =
                [labels.first().map(|label| label.offset), modes.first().map(|(start, _)| *start), next_edge];
            let end = ends.into_iter().flatten().fold(range.end, u64::min);

            let (text, note) = Default::default();
            let mut row =
                Row { address: part.address(self.block, at), bytes: &[], mode, labels: here, text, note };
            at = match &part.object.blocks[index].content {
                Content::Zero(_) => {
                    row.text = format!(".zero {}", end - at);
                    end
                }
                Content::Bytes(bytes) => {
                    row.bytes = &bytes[at as usize..end as usize];
                    self.spell(&mut row, patches);
                    at + row.bytes.len() as u64
                }
            };
            for edge in patches {
                row.note += if row.note.is_empty() { "" } else { ", " };
                row.note += &format!("{} {}", part.relocation_name(edge), part.edge_target(edge));
            }
            add(row);
        }
    }

    /// Gives a row its text, and cuts its bytes down to those that the text stands for.
    fn spell(&mut self, row: &mut Row<'p>, patches: &[Edge]) {
        let relocs = self.part.object.target.arch.relocs();
        let patched = patches.iter().filter_map(|edge| relocs.get(edge.kind)).map(|row| row.size()).max();
        let (text, size) = match (row.mode, patched.filter(|size| (1..=row.bytes.len()).contains(size))) {
            (Some(mode), _) => self.instruction(row, mode, patches),
            (None, Some(size)) => data::spell_number(&row.bytes[..size], self.part.object.target.custom()),
            (None, None) => data::spell(row.bytes, row.address, self.part.object.target.custom()),
        };
        (row.text, row.bytes) = (text, &row.bytes[..size]);
    }

    fn instruction(&mut self, row: &mut Row<'p>, mode: Mode, patches: &[Edge]) -> (String, usize) {
        let part = self.part;
        self.decoder.take_if(|decoder| decoder.mode != mode);
        let decoder = self.decoder.get_or_insert_with(|| Decoder::new(mode, &part.object.target));
        let Some(mut found) = decoder.next(row.bytes, row.address) else {
            return data::spell_unknown(row.bytes, row.address, mode);
        };
        let word =
            row.bytes.first_chunk().filter(|_| mode == Mode::A64).map(|word| u32::from_le_bytes(*word));
        if let (Some(word), Some(_)) = (word, part.entry) {
            let completed = self.pages.step(word, row.address);
            row.note = completed.and_then(|address| part.address_note(address)).unwrap_or_default();
        }
        // A name could not say that the distance is minus zero.
        if let Some((range, target)) = found.label.filter(|(range, _)| found.text[range.clone()] != *"#-0") {
            let is_page = word.is_some_and(Pages::is_adrp);
            let name = match (patches.first(), part.entry) {
                (Some(edge), _) => Some(part.edge_target(edge)),
                (None, Some(_)) => {
                    let place = part.locate(target).filter(|_| !is_page);
                    Some(place.map_or_else(
                        || format!("{target:#x}"),
                        |(block, offset)| part.place_name(block, offset),
                    ))
                }
                // In an object, only what lies in the same section has a known address.
                (None, None) => (!is_page && target <= part.object.block(self.block).content.size())
                    .then(|| part.place_name(self.block, target)),
            };
            name.into_iter().for_each(|name| found.text.replace_range(range.clone(), &name));
        }
        (found.text, found.size)
    }
}

/// Takes off the leading items that pass a test.
fn take<'a, T>(items: &mut &'a [T], passes: impl Fn(&T) -> bool) -> &'a [T] {
    let count = if items.first().is_some_and(&passes) { items.partition_point(passes) } else { 0 };
    items.split_off(..count).unwrap_or_default()
}
