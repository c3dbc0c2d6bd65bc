//! The tables that the link makes itself. Each is a block of one last file, so scripts place them like any other.

use std::sync::Arc;

use addend_isa::reloc::{Slot, aarch64, arm};
use addend_isa::{Arch, RelocKind};
use addend_syntax::{Diagnostic, FileId, SourceMap};
use indexmap::{IndexMap, IndexSet};
use object::elf;
use rustc_hash::{FxBuildHasher, FxHashSet};
use strum::VariantArray;

use super::reference::Key;
use super::scan::{LoaderEdge, Supplied};
use super::symbols::GlobalIndex;
use super::{BlockIndex, Fate, Link, stubs};
use crate::codes;
use crate::formats::elf::ARM_EXIDX;
use crate::formats::elf::records::Records;
use crate::graph::{Block, BlockFlags, BlockKind, Content, Object};
use crate::input::Unit;
use crate::options;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
pub(crate) enum Table {
    Interpreter,
    Properties,
    BuildId,
    Hash,
    GnuHash,
    DynamicSymbols,
    DynamicNames,
    SymbolVersions,
    VersionsDefined,
    VersionsNeeded,
    Relocations,
    IndirectRelocations,
    PltRelocations,
    Plt,
    IndirectPlt,
    EhFrameHeader,
    UnwindIndex,
    Dynamic,
    Got,
    PltSlots,
    IndirectSlots,
    /// A shared library's variables that the program has moved into itself.
    Copies,
    /// What a Windows program takes from DLLs.
    Imports,
}

use Table::*;

const ALL: &[Table] = Table::VARIANTS;

/// The slots at the start of `.got.plt`, which the loader uses to bind a function when it is first called.
pub(crate) const RESERVED_PLT_SLOTS: u64 = 3;
pub(crate) const NOTE_HEADER_SIZE: u64 = 16;

#[derive(Default)]
pub(crate) struct Tables {
    pub file: u32,
    pub uses_got: bool,
    /// Each slot's offset in the global offset table.
    pub slots: IndexMap<SlotKey, u64, FxBuildHasher>,
    got_size: u64,
    pub plt: IndexSet<GlobalIndex, FxBuildHasher>,
    /// The functions whose stub stands as their address, in every module.
    pub canonical: FxHashSet<GlobalIndex>,
    pub indirect: IndexSet<Key, FxBuildHasher>,
    pub loader_edges: Vec<LoaderEdge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SlotKey {
    pub slot: Slot,
    pub target: Key,
    pub addend: i64,
}

/// The relocation types that a loader understands.
pub(crate) struct LoaderKinds {
    pub address: RelocKind,
    pub rebase: RelocKind,
    pub got_slot: RelocKind,
    pub plt_slot: RelocKind,
    pub indirect: RelocKind,
    pub copy: RelocKind,
    pub thread_offset: RelocKind,
    pub module: RelocKind,
    pub module_offset: RelocKind,
    pub descriptor: RelocKind,
}

impl Tables {
    /// Returns the offset of a slot that is new. In a dynamic link, the first word holds `_DYNAMIC`.
    pub fn add_slot(&mut self, key: SlotKey, word: u64, is_dynamic: bool) -> Option<u64> {
        let indexmap::map::Entry::Vacant(entry) = self.slots.entry(key) else { return None };
        let offset = *entry.insert(self.got_size.max(if is_dynamic { word } else { 0 }));
        self.got_size =
            offset + word * if matches!(key.slot, Slot::Address | Slot::ThreadOffset) { 1 } else { 2 };
        Some(offset)
    }
}

impl Link {
    pub fn is_dynamic(&self) -> bool {
        self.options.is_position_independent() || !self.libraries.is_empty()
    }

    pub fn records(&self) -> Records {
        Records(self.options.target.arch)
    }

    #[inline]
    pub fn table(&self, table: Table) -> BlockIndex {
        self.files[self.tables.file as usize].first_block + table as u32
    }

    pub fn table_of(&self, index: BlockIndex) -> Option<Table> {
        ALL.get(index.checked_sub(self.table(ALL[0]))? as usize).copied()
    }

    pub fn table_address(&self, table: Table) -> u64 {
        self.placed(self.table(table)).address
    }

    pub fn has_table(&self, table: Table) -> bool {
        self.placed(self.table(table)).is_kept()
    }

    pub fn slot_address(&self, key: SlotKey) -> u64 {
        self.table_address(Got).wrapping_add(self.tables.slots.get(&key).copied().unwrap_or(0))
    }

    pub fn stub_address(&self, table: Table, at: usize) -> u64 {
        let header = if table == Plt { stubs::plt_header(self).size() } else { 0 };
        self.table_address(table).wrapping_add(header + stubs::plt_entry(self).size() * at as u64)
    }

    pub fn loader_kinds(&self) -> LoaderKinds {
        let [
            address,
            rebase,
            got_slot,
            plt_slot,
            indirect,
            copy,
            thread_offset,
            module,
            module_offset,
            descriptor,
        ] = match self.options.target.arch {
            Arch::AArch64 => {
                use aarch64::*;
                [
                    ABS64,
                    RELATIVE,
                    GLOB_DAT,
                    JUMP_SLOT,
                    IRELATIVE,
                    COPY,
                    TLS_TPREL64,
                    TLS_DTPMOD64,
                    TLS_DTPREL64,
                    TLSDESC,
                ]
            }
            Arch::Custom(_) => [RelocKind(0); 10],
            Arch::Arm => {
                use arm::*;
                [
                    ABS32,
                    RELATIVE,
                    GLOB_DAT,
                    JUMP_SLOT,
                    IRELATIVE,
                    COPY,
                    TLS_TPOFF32,
                    TLS_DTPMOD32,
                    TLS_DTPOFF32,
                    TLS_DESC,
                ]
            }
        };
        LoaderKinds {
            address,
            rebase,
            got_slot,
            plt_slot,
            indirect,
            copy,
            thread_offset,
            module,
            module_offset,
            descriptor,
        }
    }

    fn table_block(&self, table: Table) -> Block {
        let (records, word) = (self.records(), self.word_size());
        let (read, write, code) = (
            BlockFlags::ALLOC,
            BlockFlags::ALLOC | BlockFlags::WRITE,
            BlockFlags::ALLOC | BlockFlags::EXECUTE,
        );
        let (plain, of) = (BlockKind::Plain, |kind: elf::SectionType| BlockKind::Other(kind.0));
        let (relocations, prefix) = records.relocation_section();
        let (name, kind, flags, align, entry_size) = match table {
            Interpreter => (".interp", plain, read, 1, 0),
            Properties => (".note.gnu.property", BlockKind::Note, read, word, 0),
            BuildId => (".note.gnu.build-id", BlockKind::Note, read, 4, 0),
            Hash => (".hash", of(elf::SHT_HASH), read, 4, 4),
            GnuHash => (".gnu.hash", of(elf::SHT_GNU_HASH), read, word, 0),
            DynamicSymbols => (".dynsym", of(elf::SHT_DYNSYM), read, word, records.symbol_size()),
            DynamicNames => (".dynstr", of(elf::SHT_STRTAB), read, 1, 0),
            SymbolVersions => (".gnu.version", of(elf::SHT_GNU_VERSYM), read, 2, 2),
            VersionsDefined => (".gnu.version_d", of(elf::SHT_GNU_VERDEF), read, 4, 0),
            VersionsNeeded => (".gnu.version_r", of(elf::SHT_GNU_VERNEED), read, 4, 0),
            Relocations | IndirectRelocations | PltRelocations => {
                let suffix = if table == Relocations {
                    "dyn"
                } else if table == PltRelocations {
                    "plt"
                } else {
                    "iplt"
                };
                (
                    &*format!("{prefix}.{suffix}"),
                    BlockKind::Other(relocations),
                    read,
                    word,
                    records.relocation_size(),
                )
            }
            Plt => (".plt", plain, code, 16, 0),
            IndirectPlt => (".iplt", plain, code, 16, 0),
            EhFrameHeader => (".eh_frame_hdr", plain, read, 4, 0),
            UnwindIndex => (".ARM.exidx", ARM_EXIDX, read, 4, 0),
            Dynamic => (".dynamic", of(elf::SHT_DYNAMIC), write, word, 2 * word),
            Got => (".got", plain, write, word, 0),
            // Slots that are all bound at the start can be made read-only with the rest.
            PltSlots => {
                (if self.options.dynamic.bind_now { ".got" } else { ".got.plt" }, plain, write, word, 0)
            }
            IndirectSlots => (".igot.plt", plain, write, word, 0),
            Copies => (".dynbss", plain, write, 1, 0),
            Imports => (".idata", plain, read, 8, 0),
        };
        let content = if table == Copies { Content::Zero(0) } else { Content::default() };
        Block { name: name.into(), kind, flags, align, entry_size, content, ..Block::default() }
    }

    /// Whether a table may turn out to be needed.
    fn may_need(&self, table: Table) -> bool {
        match table {
            Imports => self.options.is_windows(),
            _ if self.options.is_windows() => false,
            Properties => self.platform.features != 0,
            BuildId => self.options.contents.build_id.is_some(),
            EhFrameHeader => self.options.contents.eh_frame_header,
            UnwindIndex => self.options.target.arch == Arch::Arm,
            Got | IndirectPlt | IndirectSlots | IndirectRelocations => true,
            _ => self.is_dynamic(),
        }
    }

    pub(super) fn add_tables(&mut self) {
        const NAME: &str = "<internal>";
        let mut object = Object::new(
            NAME.to_owned(),
            self.options.target.clone(),
            SourceMap::without_text(FileId::new(NAME)),
        );
        object.blocks.extend(ALL.iter().map(|table| self.table_block(*table)));
        self.tables.file = self.add_file(Arc::new(Unit::new(Arc::new(object))), self.options.origin, None);
        for &table in ALL {
            if !self.may_need(table) {
                self.placed_mut(self.table(table)).fate = Fate::Dropped;
            }
        }
    }

    /// Sizes each table, and drops those that are empty.
    pub(super) fn size_tables(&mut self) {
        let (word, kinds) = (self.word_size(), self.loader_kinds());
        // A resolver may use anything else that the loader patches, so these come last.
        let block = self.table(IndirectSlots);
        let resolvers = (0..).zip(&self.tables.indirect).map(|(at, &target)| LoaderEdge {
            block,
            offset: at * word,
            kind: kinds.indirect,
            target,
            addend: 0,
            by: Supplied::Resolver,
        });
        self.tables.loader_edges.sort_by_key(|edge| edge.kind != kinds.rebase);
        self.tables.loader_edges.extend(resolvers);
        self.plan_dynamic();
        // The dynamic section lists the others, so it has to know which of them are there.
        for table in ALL.iter().copied().filter(|table| *table != Dynamic).chain([Dynamic]) {
            let (size, index) =
                (if self.may_need(table) { self.table_size(table) } else { 0 }, self.table(table));
            let placed = self.placed_mut(index);
            placed.size = size;
            if size == 0 {
                placed.fate = Fate::Dropped;
            } else if !placed.is_kept()
                && matches!(table, Got | Plt | PltSlots | IndirectPlt | IndirectSlots | Relocations | Copies)
            {
                let message =
                    format!("the program needs `{}`, which the script discards", self.block(index).name);
                self.diagnostics.push(Diagnostic::error(
                    codes::DISCARDED_SECTION,
                    self.program_span(),
                    message,
                ));
            }
        }
        let is_described = self.options.target.custom().is_some();
        let has_stubs = self.has_table(Plt) || self.has_table(IndirectPlt);
        if (self.platform.m_profile || is_described) && has_stubs || is_described && self.is_dynamic() {
            let message = "dynamic linking and indirect functions are not supported on this processor";
            self.diagnostics.push(Diagnostic::error(codes::UNSUPPORTED_LINK, self.program_span(), message));
        }
    }

    fn table_size(&self, table: Table) -> u64 {
        let (tables, records, word) = (&self.tables, self.records(), self.word_size());
        let (calls, indirect, edges) =
            (tables.plt.len() as u64, tables.indirect.len() as u64, tables.loader_edges.len() as u64);
        let with_header =
            |header: u64, count: u64, each: u64| if count == 0 { 0 } else { header + count * each };
        match table {
            Properties => NOTE_HEADER_SIZE + 16,
            BuildId => match &self.options.contents.build_id {
                Some(options::BuildId::Hash(size)) => NOTE_HEADER_SIZE + size.next_multiple_of(4) as u64,
                Some(options::BuildId::Fixed(bytes)) => {
                    NOTE_HEADER_SIZE + bytes.len().next_multiple_of(4) as u64
                }
                None => 0,
            },
            Interpreter | Hash | GnuHash | DynamicNames | SymbolVersions | VersionsDefined
            | VersionsNeeded => self.dynamic.contents.get(&table).map_or(0, |bytes| bytes.len() as u64),
            DynamicSymbols => records.symbol_size() * (self.dynamic.symbols.len() as u64 + 1),
            Dynamic => 2 * word * self.dynamic_entries().len() as u64,
            Relocations | IndirectRelocations if (table == Relocations) == self.is_dynamic() => {
                edges * records.relocation_size()
            }
            Relocations | IndirectRelocations => 0,
            PltRelocations => calls * records.relocation_size(),
            Plt => with_header(stubs::plt_header(self).size(), calls, stubs::plt_entry(self).size()),
            PltSlots => with_header(RESERVED_PLT_SLOTS * word, calls, word),
            IndirectPlt => indirect * stubs::plt_entry(self).size(),
            IndirectSlots => indirect * word,
            EhFrameHeader => with_header(12, self.unwind.frames.len() as u64, 8),
            Got => tables.got_size.max(if tables.uses_got { word } else { 0 }),
            UnwindIndex | Copies | Imports => self.placed(self.table(table)).size,
        }
    }
}
