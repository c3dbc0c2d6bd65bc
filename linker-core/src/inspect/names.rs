//! Turns addresses and edges into the names that a reader would look for.

use std::borrow::Cow;

use addend_isa::{Arch, reloc::aarch64};
use rustc_hash::FxHashMap;
use smol_str::format_smolstr;

use super::{Part, data};
use crate::formats::Contents;
use crate::graph::{BlockFlags, BlockId, Definition, Edge, Symbol, SymbolKind};

/// A name as assembly would spell it. Quoting also keeps control characters away from the terminal.
pub fn quoted(name: &str) -> Cow<'_, str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$@".contains(&byte));
    if is_plain { name.into() } else { format!("{name:?}").into() }
}

fn with_offset(name: &str, offset: i64) -> String {
    match offset {
        0 => quoted(name).into_owned(),
        _ => format!("{}{}{:#x}", quoted(name), if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()),
    }
}

impl Part {
    /// A place, by the nearest symbol before it, unless that is known to end sooner.
    pub(super) fn place_name(&self, block: BlockId, offset: u64) -> String {
        let labels = &self.labels[block.0 as usize];
        let nearest = labels[..labels.partition_point(|label| label.offset <= offset)].last();
        match nearest.map(|label| (self.object.symbol(label.symbol), offset - label.offset)) {
            Some((symbol, within)) if symbol.size == 0 || within < symbol.size => {
                with_offset(&symbol.name, within as i64)
            }
            _ => with_offset(&self.object.block(block).name, offset as i64),
        }
    }

    /// What is at an address of a linked file. A slot of the GOT goes by what it holds.
    pub(super) fn address_note(&self, address: u64) -> Option<String> {
        let (id, offset) = self.locate(address)?;
        let (block, edges) = (self.object.block(id), self.edges(id));
        let bytes = block.bytes().get(offset as usize..).unwrap_or_default();
        let slot = || match edges.binary_search_by_key(&offset, |edge| edge.offset.into()) {
            Ok(index) => Some(self.edge_target(&edges[index])),
            Err(_) => {
                self.locate(u64::from_le_bytes(*bytes.first_chunk()?)).map(|(id, at)| self.place_name(id, at))
            }
        };
        if let Some(held) = block.name.starts_with(".got").then(slot).flatten() {
            return Some(format!("{held}@got"));
        }
        let string = data::quoted_string(bytes).filter(|_| !block.flags.contains(BlockFlags::EXECUTE));
        Some(self.place_name(id, offset) + &string.map(|text| format!(" {text}")).unwrap_or_default())
    }

    /// What an edge refers to, as the source would have written it.
    pub fn edge_target(&self, edge: &Edge) -> String {
        let symbol = self.object.symbol(edge.symbol);
        let bias = self.object.target.arch.reloc(edge.kind).map_or(0, |row| row.bias);
        let addend = edge.addend.wrapping_add(bias.into());
        match (symbol.kind, symbol.definition) {
            (SymbolKind::Section, Definition::InBlock { block, .. }) if addend >= 0 => {
                self.place_name(block, addend as u64)
            }
            _ if symbol.name.is_empty() => match self.locate(addend as u64) {
                Some((block, offset)) => self.place_name(block, offset),
                None => format!("{addend:#x}"),
            },
            _ => with_offset(&symbol.name, addend),
        }
    }
}

/// Follows the pages that A64's `adrp` puts in registers, to the `add`, load or store that completes an address.
#[derive(Default)]
pub(super) struct Pages([Option<u64>; 32]);

impl Pages {
    pub fn is_adrp(word: u32) -> bool {
        word & 0x9f00_0000 == 0x9000_0000
    }

    /// Takes the next instruction, and gives the address that it completes.
    pub fn step(&mut self, word: u32, address: u64) -> Option<u64> {
        let register = |shift: u32| (word >> shift & 31) as usize;
        let (base, low) = (self.0[register(5)], u64::from(word >> 10 & 0xfff));
        let offset = match word {
            _ if word & 0xffc0_0000 == 0x9100_0000 => Some(low),
            _ if word & 0x3f80_0000 == 0x3d80_0000 => Some(low << 4),
            _ if word & 0x3b00_0000 == 0x3900_0000 => Some(low << (word >> 30)),
            _ => None,
        };
        // Whatever the instruction could write is forgotten, and everything at a jump, call or return.
        self.0[register(0)] = None;
        if offset.is_none() && word & 0x0a00_0000 == 0x0800_0000 {
            [5, 10, 16].into_iter().for_each(|shift| self.0[register(shift)] = None);
        } else if word & 0x7c00_0000 == 0x1400_0000 || word & 0xfe00_0000 == 0xd600_0000 {
            *self = Pages::default();
        } else if Pages::is_adrp(word) {
            let pages = (word << 8) as i32 >> 13 << 2 | (word >> 29 & 3) as i32;
            self.0[register(0)] = Some((address & !0xfff).wrapping_add_signed(i64::from(pages) << 12));
        }
        Some(base?.wrapping_add(offset?))
    }
}

/// No symbol marks an entry of AArch64's PLT, so each is named after the slot that it jumps through.
pub(super) fn name_plt_entries(Contents { object, addresses, .. }: &mut Contents) {
    const BTI_C: u32 = 0xd503_245f;
    let plt = object.blocks.iter().position(|block| block.name == ".plt");
    let Some(plt) = plt.filter(|_| object.target.arch == Arch::AArch64) else { return };
    let mut slots = FxHashMap::default();
    for (block, address) in object.blocks.iter().zip(addresses.iter()) {
        let jumps = block.edges.iter().filter(|edge| edge.kind == aarch64::JUMP_SLOT);
        slots.extend(jumps.map(|edge| (address.wrapping_add(edge.offset.into()), edge.symbol)));
    }
    let (mut pages, mut start, mut previous) = (Pages::default(), 0, 0);
    for (offset, word) in (0..).step_by(4).zip(object.blocks[plt].bytes().as_chunks().0) {
        let word = u32::from_le_bytes(*word);
        if Pages::is_adrp(word) {
            start = if previous == BTI_C { offset - 4 } else { offset };
        }
        previous = word;
        if let Some(slot) =
            pages.step(word, addresses[plt].wrapping_add(offset)).and_then(|slot| slots.remove(&slot))
        {
            let name = format_smolstr!("{}@plt", object.symbols[slot.0 as usize].name);
            let definition = Definition::InBlock { block: BlockId(plt as u32), offset: start };
            object.symbols.push(Symbol { name, definition, kind: SymbolKind::Function, ..Symbol::default() });
        }
    }
}
