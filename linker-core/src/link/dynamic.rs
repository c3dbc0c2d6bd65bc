//! What a dynamic loader reads: the symbols that it binds, their hash tables and versions, and the list of it all.

use indexmap::IndexMap;
use object::elf::{self, DynamicTag};
use rustc_hash::FxHashMap;

use super::Link;
use super::exports::FIRST_VERSION;
use super::reference::{Key, State};
use super::symbols::GlobalIndex;
use super::tables::Table;
use crate::formats::{Put, Strings};
use crate::graph::SymbolFlags;
use crate::options::OutputKind;
use crate::script::ast::Version;

const UNVERSIONED: u16 = 1;
const HIDDEN_VERSION: u16 = 0x8000;
const BLOOM_SHIFT: u32 = 26;
const BTI_PLT: DynamicTag = DynamicTag(0x7000_0001);
const VARIANT_PCS: DynamicTag = DynamicTag(0x7000_0005);

#[derive(Default)]
pub(crate) struct Dynamic {
    pub patches_text: bool,
    pub static_tls: bool,
    /// The versions that the output defines, and the one of each symbol that has one.
    pub versions: Vec<Version>,
    pub version_of: FxHashMap<GlobalIndex, u16>,
    /// In the table's order, each with the offset of its name.
    pub symbols: IndexMap<GlobalIndex, u32, rustc_hash::FxBuildHasher>,
    /// The tables that hold no addresses.
    pub contents: FxHashMap<Table, Vec<u8>>,
    /// The entries whose values are names or counts.
    entries: Vec<(DynamicTag, u64)>,
}

impl Link {
    /// A name without its `@VERSION`.
    fn dynamic_name(&self, index: GlobalIndex) -> &'static str {
        self.symbols[index].name.as_str().split('@').next().unwrap_or_default()
    }

    pub(super) fn plan_dynamic(&mut self) {
        if !self.is_dynamic() {
            return;
        }
        let mut names = Strings::default();
        let options = &self.options.dynamic;
        let mut entries = Vec::new();
        let sonames: Vec<u32> = self
            .libraries
            .iter()
            .map(|library| if library.needed { names.add(&library.contents.soname) } else { 0 })
            .collect();
        entries
            .extend(sonames.iter().filter(|name| **name != 0).map(|name| (elf::DT_NEEDED, u64::from(*name))));
        entries.extend(options.soname.as_ref().map(|name| (elf::DT_SONAME, u64::from(names.add(name)))));
        if !options.run_paths.is_empty() {
            entries.push((
                if options.old_run_path { elf::DT_RPATH } else { elf::DT_RUNPATH },
                names.add(&options.run_paths.join(":")).into(),
            ));
        }
        self.dynamic.entries = entries;
        if let Some(path) = self.interpreter() {
            self.dynamic.contents.insert(Table::Interpreter, [path.as_bytes(), &[0]].concat());
        }
        self.order_dynamic_symbols(&mut names);
        self.plan_versions(&sonames, &mut names);
        self.dynamic.contents.insert(Table::DynamicNames, names.0);
    }

    fn interpreter(&self) -> Option<String> {
        let usual = match (self.options.target.arch, self.platform.hard_float) {
            (addend_isa::Arch::AArch64, _) => "/lib/ld-linux-aarch64.so.1",
            (_, hard) if hard.unwrap_or(self.options.target.is_hard_float()) => "/lib/ld-linux-armhf.so.3",
            _ => "/lib/ld-linux.so.3",
        };
        let path =
            self.options.dynamic.interpreter.as_deref().or((!self.libraries.is_empty()).then_some(usual));
        path.filter(|path| !path.is_empty() && self.options.output != OutputKind::Shared).map(str::to_owned)
    }

    /// The symbols that others can find come last, in the order of their hash buckets.
    fn order_dynamic_symbols(&mut self, names: &mut Strings) {
        let patched = self
            .tables
            .loader_edges
            .iter()
            .filter_map(|edge| if let Key::Global(index) = edge.target { Some(index) } else { None });
        let used: rustc_hash::FxHashSet<GlobalIndex> =
            patched.chain(self.tables.plt.iter().copied()).collect();
        let is_exported = |index: GlobalIndex| {
            self.symbols[index].exported && self.global_target(index, 0).state != State::Dropped
        };
        let listed = self
            .symbols
            .indices()
            .filter(|index| is_exported(*index) || self.symbols[*index].preemptible && used.contains(index));
        let (found, sought): (Vec<_>, Vec<_>) =
            listed.partition(|index| is_exported(*index) || self.tables.canonical.contains(index));
        let mut found: Vec<(u32, GlobalIndex)> = found
            .into_iter()
            .map(|index| (elf::gnu_hash(self.dynamic_name(index).as_bytes()), index))
            .collect();
        let buckets = found.len() as u32 / 4 + 1;
        found.sort_by_key(|(hash, _)| hash % buckets);
        let all = sought.iter().copied().chain(found.iter().map(|(_, index)| *index));
        self.dynamic.symbols = all.map(|index| (index, names.add(self.dynamic_name(index)))).collect();
        let hashes: Vec<u32> = found.iter().map(|(hash, _)| *hash).collect();
        let table = self.gnu_hash_table(&hashes, buckets, sought.len() as u32 + 1);
        self.dynamic.contents.insert(Table::GnuHash, table);
        if self.options.dynamic.sysv_hash {
            let table = self.sysv_hash_table();
            self.dynamic.contents.insert(Table::Hash, table);
        }
    }

    fn gnu_hash_table(&self, hashes: &[u32], buckets: u32, first: u32) -> Vec<u8> {
        let bits = 8 * self.word_size() as u32;
        let mut bloom = vec![0u64; (hashes.len() * 12 / bits as usize).next_power_of_two()];
        let (mut heads, words) = (vec![0; buckets as usize], bloom.len());
        for (at, hash) in hashes.iter().enumerate().rev() {
            bloom[(hash / bits) as usize % words] |= 1 << (hash % bits) | 1 << ((hash >> BLOOM_SHIFT) % bits);
            heads[(hash % buckets) as usize] = first + at as u32;
        }
        let mut out = Vec::new();
        [buckets, first, words as u32, BLOOM_SHIFT].into_iter().for_each(|word| out.put32(word));
        bloom.into_iter().for_each(|word| self.records().word(&mut out, word));
        heads.into_iter().for_each(|head| out.put32(head));
        for (at, hash) in hashes.iter().enumerate() {
            let ends_chain = hashes.get(at + 1).is_none_or(|next| next % buckets != hash % buckets);
            out.put32(hash & !1 | u32::from(ends_chain));
        }
        out
    }

    fn sysv_hash_table(&self) -> Vec<u8> {
        let count = self.dynamic.symbols.len() + 1;
        let (mut heads, mut chains) = (vec![0; count], vec![0; count]);
        for (at, index) in (1..).zip(self.dynamic.symbols.keys()) {
            let head = &mut heads[elf::hash(self.dynamic_name(*index).as_bytes()) as usize % count];
            chains[at as usize] = std::mem::replace(head, at);
        }
        [count as u32; 2].into_iter().chain(heads).chain(chains).flat_map(u32::to_le_bytes).collect()
    }

    /// The version of a symbol that the output defines: from `.symver`, or else from the version script.
    fn own_version(&mut self, index: GlobalIndex) -> u16 {
        let scripted = self.dynamic.version_of.get(&index).copied().unwrap_or(UNVERSIONED);
        let Some(symbol) = self.definition(index) else { return scripted };
        let Some((name, version)) = self.symbol(symbol).name.split_once('@') else { return scripted };
        let (version, hidden) =
            version.strip_prefix('@').map_or((version, HIDDEN_VERSION), |version| (version, 0));
        match self.dynamic.versions.iter().position(|known| known.name.as_deref() == Some(version)) {
            Some(at) => (FIRST_VERSION + at as u16) | hidden,
            None if self.options.output != OutputKind::Shared => scripted,
            None => {
                let message =
                    format!("`{name}` has the version `{version}`, which no version script defines");
                self.diagnostics.push(self.error_in(
                    symbol.file,
                    self.symbol(symbol).loc,
                    crate::codes::UNDEFINED_SYMBOL,
                    message,
                ));
                scripted
            }
        }
    }

    fn plan_versions(&mut self, sonames: &[u32], names: &mut Strings) {
        let mut next = FIRST_VERSION + self.dynamic.versions.len() as u16;
        let mut needs = vec![IndexMap::<smol_str::SmolStr, u16>::new(); self.libraries.len()];
        let mut numbers = vec![0, 0];
        for index in self.dynamic.symbols.keys().copied().collect::<Vec<_>>() {
            let library = self.symbols.imports.get(&index).map(|(library, _)| *library as usize);
            let number = match (library, self.import(index).and_then(|symbol| symbol.version.clone())) {
                (Some(library), Some(version)) if self.libraries[library].needed => {
                    *needs[library].entry(version).or_insert_with(|| {
                        next += 1;
                        next - 1
                    })
                }
                _ => self.own_version(index),
            };
            numbers.put16(number);
        }
        if next == FIRST_VERSION {
            return;
        }
        let needs: Vec<_> = needs.iter().zip(sonames).filter(|(versions, _)| !versions.is_empty()).collect();
        let mut needed = Vec::new();
        for (at, (versions, soname)) in needs.iter().enumerate() {
            let size = 16 * (versions.len() as u32 + 1);
            [1, versions.len() as u16].into_iter().for_each(|half| needed.put16(half));
            [**soname, 16, if at + 1 < needs.len() { size } else { 0 }]
                .into_iter()
                .for_each(|word| needed.put32(word));
            for (at, (version, number)) in versions.iter().enumerate() {
                let link = if at + 1 < versions.len() { 16 } else { 0 };
                [elf::hash(version.as_bytes()), u32::from(*number) << 16, names.add(version), link]
                    .into_iter()
                    .for_each(|word| needed.put32(word));
            }
        }
        let defined = self.version_definitions(names);
        let dynamic = &mut self.dynamic;
        dynamic.entries.extend((!needs.is_empty()).then_some((elf::DT_VERNEEDNUM, needs.len() as u64)));
        dynamic
            .entries
            .extend((!defined.is_empty()).then_some((elf::DT_VERDEFNUM, dynamic.versions.len() as u64 + 1)));
        dynamic.contents.extend([
            (Table::SymbolVersions, numbers),
            (Table::VersionsNeeded, needed),
            (Table::VersionsDefined, defined),
        ]);
    }

    /// The first record names the file itself.
    fn version_definitions(&self, names: &mut Strings) -> Vec<u8> {
        let versions = &self.dynamic.versions;
        let own = Version {
            name: Some(self.options.dynamic.soname.as_deref().unwrap_or("base").into()),
            ..Version::default()
        };
        let mut out = Vec::new();
        for (at, version) in
            [&own].into_iter().filter(|_| !versions.is_empty()).chain(versions.iter()).enumerate()
        {
            let all: Vec<&str> =
                version.name.iter().chain(&version.parents).map(|name| name.as_str()).collect();
            [1, u16::from(at == 0), at as u16 + 1, all.len() as u16]
                .into_iter()
                .for_each(|half| out.put16(half));
            let link = if at < versions.len() { 20 + 8 * all.len() as u32 } else { 0 };
            [elf::hash(all[0].as_bytes()), 20, link].into_iter().for_each(|word| out.put32(word));
            for (at, name) in all.iter().enumerate() {
                out.put32(names.add(name));
                out.put32(if at + 1 < all.len() { 8 } else { 0 });
            }
        }
        out
    }

    /// How many records a table of versions has.
    pub fn version_count(&self, table: Table) -> u32 {
        let tag = if table == Table::VersionsNeeded { elf::DT_VERNEEDNUM } else { elf::DT_VERDEFNUM };
        self.dynamic.entries.iter().find(|(own, _)| *own == tag).map_or(0, |(_, count)| *count as u32)
    }

    pub fn dynamic_entries(&self) -> Vec<(DynamicTag, u64)> {
        let records = self.records();
        let mut entries = self.dynamic.entries.clone();
        let [relocations, relocations_size, each, rebases] = match records.has_addends() {
            true => [elf::DT_RELA, elf::DT_RELASZ, elf::DT_RELAENT, elf::DT_RELACOUNT],
            false => [elf::DT_REL, elf::DT_RELSZ, elf::DT_RELENT, elf::DT_RELCOUNT],
        };
        let rebase = self.loader_kinds().rebase;
        let rebase_count = self.tables.loader_edges.partition_point(|edge| edge.kind == rebase) as u64;
        let mut add = |table, tag, size: Option<DynamicTag>, more: &[(DynamicTag, u64)]| {
            let placed = self.placed(self.table(table));
            if placed.is_kept() {
                entries.extend(
                    [(tag, placed.address)]
                        .into_iter()
                        .chain(size.map(|tag| (tag, placed.size)))
                        .chain(more.iter().copied()),
                );
            }
        };
        add(Table::Hash, elf::DT_HASH, None, &[]);
        add(Table::GnuHash, elf::DT_GNU_HASH, None, &[]);
        add(Table::DynamicSymbols, elf::DT_SYMTAB, None, &[(elf::DT_SYMENT, records.symbol_size())]);
        add(Table::DynamicNames, elf::DT_STRTAB, Some(elf::DT_STRSZ), &[]);
        add(Table::SymbolVersions, elf::DT_VERSYM, None, &[]);
        add(Table::VersionsDefined, elf::DT_VERDEF, None, &[]);
        add(Table::VersionsNeeded, elf::DT_VERNEED, None, &[]);
        add(
            Table::Relocations,
            relocations,
            Some(relocations_size),
            &[(each, records.relocation_size()), (rebases, rebase_count)],
        );
        add(
            Table::PltRelocations,
            elf::DT_JMPREL,
            Some(elf::DT_PLTRELSZ),
            &[(elf::DT_PLTREL, relocations.0 as u64)],
        );
        add(Table::PltSlots, elf::DT_PLTGOT, None, &[]);
        entries.extend(self.start_up_entries());
        entries.extend(self.flag_entries());
        entries.push((elf::DT_NULL, 0));
        entries
    }

    fn start_up_entries(&self) -> Vec<(DynamicTag, u64)> {
        let mut entries = Vec::new();
        for (name, tag) in [("_init", elf::DT_INIT), ("_fini", elf::DT_FINI)] {
            let target = self.symbols.find(name).map(|index| self.global_target(index, 0));
            entries.extend(
                target
                    .filter(|target| target.state == State::Image)
                    .map(|target| (tag, target.address | u64::from(target.thumb))),
            );
        }
        let arrays = [
            (".preinit_array", elf::DT_PREINIT_ARRAY, elf::DT_PREINIT_ARRAYSZ),
            (".init_array", elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ),
            (".fini_array", elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ),
        ];
        for (name, start, size) in arrays {
            if let Some(section) = self
                .layout
                .find(name)
                .map(|index| &self.layout.sections[index as usize])
                .filter(|section| !section.is_void)
            {
                entries.extend([(start, section.address), (size, section.size)]);
            }
        }
        entries
    }

    fn flag_entries(&self) -> Vec<(DynamicTag, u64)> {
        const DF_SYMBOLIC: u64 = 2;
        const DF_TEXTREL: u64 = 4;
        const DF_BIND_NOW: u64 = 8;
        const DF_STATIC_TLS: u64 = 0x10;
        const DF_1_NOW: u64 = 1;
        const DF_1_PIE: u64 = 0x800_0000;
        let (options, dynamic) = (&self.options.dynamic, &self.dynamic);
        let bit = |is_set: bool, bit: u64| if is_set { bit } else { 0 };
        let flags = bit(options.symbolic, DF_SYMBOLIC)
            | bit(dynamic.patches_text, DF_TEXTREL)
            | bit(options.bind_now, DF_BIND_NOW)
            | bit(dynamic.static_tls, DF_STATIC_TLS);
        let more = options.flags
            | bit(options.bind_now, DF_1_NOW)
            | bit(self.options.output == OutputKind::Pie, DF_1_PIE);
        let keeps_registers = self
            .tables
            .plt
            .iter()
            .any(|index| self.global_symbol(*index).flags.contains(SymbolFlags::VARIANT_PCS));
        let all = [
            (elf::DT_FLAGS, flags, flags != 0),
            (elf::DT_FLAGS_1, more, more != 0),
            (elf::DT_TEXTREL, 0, dynamic.patches_text),
            (elf::DT_DEBUG, 0, self.options.output != OutputKind::Shared),
            (BTI_PLT, 0, self.platform.features & super::platform::BTI != 0 && !self.tables.plt.is_empty()),
            (VARIANT_PCS, 0, keeps_registers),
        ];
        all.into_iter().filter(|(.., is_there)| *is_there).map(|(tag, value, _)| (tag, value)).collect()
    }
}
