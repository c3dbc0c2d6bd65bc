//! Writes the link's own tables.

use addend_isa::reloc::{Slot, arm};
use object::elf;

use super::OutputError;
use crate::formats::elf::records::{Home, SymbolTable};
use crate::formats::{Put, Strings};
use crate::link::platform::{BTI, FEATURE_PROPERTY};
use crate::link::reference::{Key, State};
use crate::link::scan::{LoaderEdge, Supplied};
use crate::link::tables::{RESERVED_PLT_SLOTS, Table};
use crate::link::unwind::{CANNOT_UNWIND, IndexEntry};
use crate::link::{Link, SymbolRef, stubs};
use crate::options::BuildId;

/// The program is always the first module with thread-local variables.
const PROGRAM_MODULE: u64 = 1;

fn note(kind: u32, contents: &[u8]) -> Vec<u8> {
    [4, contents.len() as u32, kind]
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .chain(*b"GNU\0")
        .chain(contents.iter().copied())
        .collect()
}

impl Link {
    pub(super) fn write_table(&self, table: Table, out: &mut [u8]) -> Result<(), OutputError> {
        let bytes = match table {
            Table::Plt | Table::IndirectPlt => return self.write_stubs(table, out),
            Table::UnwindIndex => return self.write_unwind_index(out),
            Table::Properties => {
                let features = self.platform.features & !if self.veneers.lacks_landing_pad { BTI } else { 0 };
                note(
                    elf::NT_GNU_PROPERTY_TYPE_0.0,
                    &[FEATURE_PROPERTY, 4, features, 0].map(u32::to_le_bytes).concat(),
                )
            }
            Table::BuildId => match &self.options.contents.build_id {
                Some(BuildId::Fixed(bytes)) => note(elf::NT_GNU_BUILD_ID.0, bytes),
                Some(BuildId::Hash(size)) => note(elf::NT_GNU_BUILD_ID.0, &vec![0; *size]),
                None => Vec::new(),
            },
            Table::DynamicSymbols => self.dynamic_symbols(),
            Table::Dynamic => {
                self.words(self.dynamic_entries().into_iter().flat_map(|(tag, value)| [tag.0 as u64, value]))
            }
            Table::Relocations | Table::IndirectRelocations => self.loader_records(),
            Table::PltRelocations => self.plt_records(),
            Table::Got => self.got(),
            Table::PltSlots => {
                let unbound = std::iter::repeat_n(self.table_address(Table::Plt), self.tables.plt.len());
                self.words([self.table_address(Table::Dynamic), 0, 0].into_iter().chain(unbound))
            }
            Table::IndirectSlots => self.words(self.tables.indirect.iter().map(|key| self.resolver(*key))),
            Table::EhFrameHeader => self.frame_index()?,
            Table::Imports => self.imports.bytes(self.table_address(table) - self.layout.start),
            _ => self.dynamic.contents.get(&table).cloned().unwrap_or_default(),
        };
        out[..bytes.len()].copy_from_slice(&bytes);
        Ok(())
    }

    fn words(&self, values: impl IntoIterator<Item = u64>) -> Vec<u8> {
        let mut out = Vec::new();
        values.into_iter().for_each(|value| self.records().word(&mut out, value));
        out
    }

    fn resolver(&self, key: Key) -> u64 {
        let target = self.key_target(key);
        target.address | u64::from(target.thumb)
    }

    fn plt_slot(&self, at: usize) -> u64 {
        self.table_address(Table::PltSlots) + (RESERVED_PLT_SLOTS + at as u64) * self.word_size()
    }

    fn write_stubs(&self, table: Table, out: &mut [u8]) -> Result<(), OutputError> {
        let (start, word) = (self.table_address(table), self.word_size());
        if table == Table::Plt {
            stubs::plt_header(self).write(self.relocs, out, start, self.plt_slot(0) - word)?;
        }
        for at in 0..if table == Table::Plt { self.tables.plt.len() } else { self.tables.indirect.len() } {
            let slot = if table == Table::Plt {
                self.plt_slot(at)
            } else {
                self.table_address(Table::IndirectSlots) + word * at as u64
            };
            let address = self.stub_address(table, at);
            stubs::plt_entry(self).write(
                self.relocs,
                &mut out[(address - start) as usize..],
                address,
                slot,
            )?;
        }
        Ok(())
    }

    fn got(&self) -> Vec<u8> {
        let (block, word) = (self.table(Table::Got), self.word_size());
        let mut words = vec![0; (self.placed(block).size / word) as usize];
        if self.has_table(Table::Dynamic) {
            words[0] = self.table_address(Table::Dynamic);
        }
        for (key, offset) in &self.tables.slots {
            let (target, at) = (self.key_target(key.target), (offset / word) as usize);
            match key.slot {
                Slot::Address => words[at] = self.pointer_with_addend(key.target, key.addend),
                Slot::ThreadOffset => words[at] = self.thread_offset(&target).wrapping_add_signed(key.addend),
                Slot::ModuleAndOffset => {
                    (words[at], words[at + 1]) =
                        (PROGRAM_MODULE, self.module_offset(&target).wrapping_add_signed(key.addend))
                }
                Slot::Module => words[at] = PROGRAM_MODULE,
                Slot::Descriptor => {}
            }
        }
        for edge in self.tables.loader_edges.iter().filter(|edge| edge.block == block) {
            words[(edge.offset / word) as usize] = self.loader_addend(edge);
        }
        self.words(words)
    }

    fn pointer_with_addend(&self, key: Key, addend: i64) -> u64 {
        let target = match key {
            Key::Global(index) => self.global_target(index, addend),
            Key::Local(symbol) => self.target(symbol, addend),
        };
        self.pointer_to(&target).wrapping_add_signed(addend)
    }

    fn loader_addend(&self, edge: &LoaderEdge) -> u64 {
        match edge.by {
            Supplied::Name => edge.addend as u64,
            Supplied::Pointer => self.pointer_with_addend(edge.target, edge.addend),
            Supplied::Resolver => self.resolver(edge.target),
            Supplied::ModuleOffset => {
                self.module_offset(&self.key_target(edge.target)).wrapping_add_signed(edge.addend)
            }
            Supplied::Nothing => 0,
        }
    }

    fn dynamic_index(&self, key: Key) -> u32 {
        let Key::Global(index) = key else { return 0 };
        self.dynamic.symbols.get_index_of(&index).map_or(0, |at| at as u32 + 1)
    }

    fn loader_records(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for edge in &self.tables.loader_edges {
            let symbol = if edge.by == Supplied::Name { self.dynamic_index(edge.target) } else { 0 };
            let place = self.placed(edge.block).address.wrapping_add(edge.offset);
            self.records().relocation(&mut out, place, edge.kind, symbol, self.loader_addend(edge) as i64);
        }
        out
    }

    fn plt_records(&self) -> Vec<u8> {
        let (mut out, kind) = (Vec::new(), self.loader_kinds().plt_slot);
        for (at, index) in self.tables.plt.iter().enumerate() {
            self.records().relocation(
                &mut out,
                self.plt_slot(at),
                kind,
                self.dynamic_index(Key::Global(*index)),
                0,
            );
        }
        out
    }

    fn dynamic_symbols(&self) -> Vec<u8> {
        let mut table = SymbolTable::new(self.records(), Strings::default());
        for (&index, &name) in &self.dynamic.symbols {
            let (symbol, target) = (self.global_symbol(index), self.global_target(index, 0));
            let (home, value) = match self.stub_for(&target, false) {
                Some(stub) if target.state == State::Imported => (Home::Undefined, stub),
                _ => self.home_of(&target),
            };
            table.add_named(name, &symbol, symbol.binding, home, value);
        }
        table.entries
    }

    /// `.eh_frame_hdr`: the descriptions by the address of their functions, as 32-bit distances from the table.
    fn frame_index(&self) -> Result<Vec<u8>, OutputError> {
        let start = self.table_address(Table::EhFrameHeader);
        let mut rows = Vec::new();
        for frame in &self.unwind.frames {
            let edge = frame.record.edges(self.block(frame.block))[0];
            let target = self
                .target(SymbolRef { file: self.placed(frame.block).file, symbol: edge.symbol }, edge.addend);
            rows.push((
                target.address.wrapping_add_signed(edge.addend),
                self.address_in(frame.block, frame.record.offset.into()),
            ));
        }
        rows.sort_by_key(|(function, _)| *function);
        let distance = |address: u64, from: u64| {
            let distance = address.wrapping_sub(from) as i64;
            let fits = self.word_size() == 4 || i32::try_from(distance).is_ok();
            fits.then_some(distance as u32)
                .ok_or_else(|| OutputError("`.eh_frame_hdr` is more than 2 GiB from some code".into()))
        };
        let first = self.unwind.frames.first().map_or(0, |frame| self.placed(frame.block).section);
        let mut out = vec![1, 0x1b, 0x03, 0x3b];
        out.put32(distance(self.layout.sections[first as usize].address, start + 4)?);
        out.put32(rows.len() as u32);
        for address in rows.into_iter().flat_map(|(function, frame)| [function, frame]) {
            out.put32(distance(address, start)?);
        }
        Ok(out)
    }

    fn write_unwind_index(&self, mut out: &mut [u8]) -> Result<(), OutputError> {
        let mut address = self.table_address(Table::UnwindIndex);
        for entry in &self.unwind.index {
            let size = if let IndexEntry::Input(index) = entry { self.placed(*index).size } else { 8 };
            let own = out
                .split_off_mut(..size as usize)
                .ok_or_else(|| OutputError("the unwind index does not settle".into()))?;
            match (*entry, self.relocs.get(arm::PREL31)) {
                (IndexEntry::Input(index), _) => self.write_block(index, own)?,
                (IndexEntry::Stop { code, end }, Some(row)) => {
                    let from = if end { self.placed(code).end() } else { self.placed(code).address };
                    row.apply(own, i64::from(from.wrapping_sub(address) as i32))?;
                    own[4..].copy_from_slice(&CANNOT_UNWIND.to_le_bytes());
                }
                _ => {}
            }
            address += size;
        }
        Ok(())
    }
}
