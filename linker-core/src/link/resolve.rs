//! Chooses the files of the link, and one definition for each name.
//!
//! Inputs are taken in order. An archive or a shared library makes an offer for each name that it
//! defines, and the first offer stands for the rest of the link, so all archives act as one group. A
//! member is loaded, depth first, as soon as a name that it offers is both wanted and undefined.

use std::sync::Arc;

use addend_isa::Format;
use addend_syntax::Span;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::layout::Program;
use super::symbols::{GlobalIndex, Place};
use super::{Fate, Library, Link, NONE, SymbolRef};
use crate::formats::archive::Archive;
use crate::graph::{
    Binding, Block, Content, Definition, GroupId, Selection, SymbolFlags, SymbolId, SymbolKind,
};
use crate::input::{Export, Input, InputKind, SharedLibrary, Unit};
use crate::name::Name;
use crate::{codes, display_name};

/// How many members an archive must be asked for before threads are worth waking.
const PARALLEL_MEMBERS: usize = 8;

#[derive(Clone, Copy, Default)]
enum Offer {
    #[default]
    None,
    Member {
        archive: u32,
        member: u32,
    },
    Shared {
        library: u32,
        symbol: u32,
    },
}

struct OpenArchive<'a> {
    archive: &'a Archive,
    origin: Option<Span>,
    loaded: Vec<bool>,
}

struct Resolver<'a> {
    link: &'a mut Link,
    /// By name.
    offers: Vec<Offer>,
    archives: Vec<OpenArchive<'a>>,
    /// The group that is kept for each signature.
    groups: FxHashMap<Name, (u32, GroupId)>,
    /// What `--wrap` turns a reference into.
    renames: FxHashMap<Name, Name>,
    /// The files whose references are being followed, with the next one of each.
    pending: Vec<(u32, usize)>,
}

impl Link {
    pub(super) fn resolve(&mut self, inputs: &[Input], program: &Program<'_>) {
        let exports = |input: &Input| {
            if let InputKind::Object(unit) = &input.kind { unit.definitions.len() } else { 1000 }
        };
        self.symbols.reserve(inputs.iter().map(exports).sum::<usize>() + 64);
        let rename = |name: &String| {
            [(name.clone(), format!("__wrap_{name}")), (format!("__real_{name}"), name.clone())]
        };
        let renames = self
            .options
            .wrap
            .iter()
            .flat_map(rename)
            .map(|(from, to)| (Name::new(&from), Name::new(&to)))
            .collect();
        let roots = self.root_names(program);
        let (offers, archives, groups, pending) = Default::default();
        let mut resolver = Resolver { link: self, offers, archives, groups, renames, pending };
        roots.iter().for_each(|name| resolver.want(Name::new(name)));
        for input in inputs {
            match &input.kind {
                InputKind::Object(unit) => resolver.add_object(unit, input.origin, None),
                InputKind::Archive(archive) if input.whole_archive => {
                    resolver.add_whole_archive(archive, input.origin)
                }
                InputKind::Archive(archive) => resolver.add_archive(archive, input.origin),
                InputKind::Shared(library) => resolver.add_library(library, input),
            }
            resolver.follow_references();
        }
        if resolver.link.options.is_windows() {
            resolver.follow_directives();
        }
        // A script's expressions come last, so that they load nothing that the script defines itself.
        for name in resolver.link.script_references(program) {
            let index = resolver.link.symbols.intern(name);
            let weak = resolver.link.symbols[index].weak;
            resolver.want(name);
            // A script may ask whether a weak name is defined, which must not make it a strong one.
            let global = &mut resolver.link.symbols[index];
            global.weak |= weak && !global.is_defined_here();
        }
        self.bind_default_versions();
        for (&index, &(library, _)) in &self.symbols.imports {
            self.libraries[library as usize].needed |=
                !self.symbols[index].weak && self.symbols[index].source.is_some();
        }
    }

    /// The names that are used even if no input refers to them.
    pub(super) fn root_names(&self, program: &Program<'_>) -> Vec<String> {
        let externs = program
            .scripts
            .iter()
            .flat_map(|script| &script.commands.externs)
            .map(|word| word.text.to_string());
        let named = self.options.undefined.iter().chain(&self.options.required).cloned();
        self.entry_name(program).map(str::to_owned).into_iter().chain(named).chain(externs).collect()
    }
}

impl<'a> Resolver<'a> {
    fn add_object(&mut self, unit: &Arc<Unit>, origin: Option<Span>, pulled_by: Option<SymbolRef>) {
        let (have, want) = (&unit.object.target, &self.link.options.target);
        let is_coff = |target: &addend_isa::Target| target.format() == Format::Coff;
        if have.arch != want.arch || is_coff(have) != is_coff(want) {
            let reason = format!(
                "it is {:?} code in {} format, and the program is for {want}",
                have.arch,
                if is_coff(have) { "COFF" } else { "ELF" }
            );
            return self.link.reject(
                unit.object.sources.root().id,
                &unit.object.name,
                origin,
                pulled_by,
                &reason,
            );
        }
        let unit = self.wrapped(unit);
        let file = self.link.add_file(unit.clone(), origin, pulled_by);
        if unit.has_shared_blocks {
            self.choose_groups(file, &unit);
        }
        let first_block = self.link.files[file as usize].first_block;
        for export in &unit.definitions {
            self.define(file, first_block, export);
        }
        self.pending.push((file, 0));
    }

    fn wrapped(&self, unit: &Arc<Unit>) -> Arc<Unit> {
        if self.renames.is_empty()
            || !unit.references.iter().any(|export| self.renames.contains_key(&export.name))
        {
            return unit.clone();
        }
        let mut unit = Unit::clone(unit);
        for export in &mut unit.references {
            export.name = self.renames.get(&export.name).copied().unwrap_or(export.name);
            unit.names[export.symbol.0 as usize] = export.name;
        }
        Arc::new(unit)
    }

    fn choose_groups(&mut self, file: u32, unit: &Unit) {
        let mut lost = vec![false; unit.signatures.len()];
        for ((id, group), signature) in (0..).map(GroupId).zip(&unit.object.groups).zip(&unit.signatures) {
            let Some(selection) = group.selection else { continue };
            let kept = *self.groups.entry(*signature).or_insert((file, id));
            let link = &*self.link;
            let leader = |(file, id): (u32, GroupId)| {
                link.object(file)
                    .blocks
                    .iter()
                    .find(|block| block.group == Some(id))
                    .map(|block| &block.content)
            };
            let size = |group| leader(group).map(Content::size);
            // Where both are kept, their symbols clash and are reported.
            lost[id.0 as usize] = kept != (file, id)
                && match selection {
                    Selection::Any => true,
                    Selection::NoDuplicates => false,
                    Selection::SameSize => size(kept) == size((file, id)),
                    Selection::ExactMatch => leader(kept) == leader((file, id)),
                    Selection::Largest if size(kept) >= size((file, id)) => true,
                    Selection::Largest => {
                        self.drop_blocks(kept.0, |block| block.group == Some(kept.1));
                        self.groups.insert(*signature, (file, id));
                        false
                    }
                };
        }
        // Before there were groups, a section's name was its signature.
        let once = unit.object.blocks.iter().filter(|block| block.name.starts_with(".gnu.linkonce."));
        let repeated: Vec<&str> = once
            .map(|block| block.name.as_str())
            .filter(|name| self.groups.entry(Name::new(name)).or_insert((file, GroupId(0))).0 != file)
            .collect();
        self.drop_blocks(file, |block| {
            block.group.is_some_and(|group| lost[group.0 as usize]) || repeated.contains(&block.name.as_str())
        });
    }

    fn drop_blocks(&mut self, file: u32, is_duplicate: impl Fn(&Block) -> bool) {
        let (unit, first) =
            (self.link.files[file as usize].unit.clone(), self.link.files[file as usize].first_block);
        for (index, block) in (first..).zip(&unit.object.blocks) {
            if is_duplicate(block)
                || block.linked_to.is_some_and(|leader| is_duplicate(unit.object.block(leader)))
            {
                self.link.placed_mut(index).fate = Fate::Duplicate;
            }
        }
    }

    #[inline]
    fn define(&mut self, file: u32, first_block: u32, export: &Export) {
        let link = &mut *self.link;
        let index = link.symbols.intern(export.name);
        let source = SymbolRef { file, symbol: export.symbol };
        let place = match export.definition {
            Definition::InBlock { block, offset } => Place::InBlock(first_block + block.0, offset),
            Definition::Absolute(value) => Place::Absolute(value),
            Definition::Common { align } => Place::Common {
                size: link.symbol(source).size,
                align_shift: align.max(1).trailing_zeros() as u8,
            },
            Definition::Undefined => return,
        };
        let visibility = link.symbols[index].visibility.max(export.visibility);
        link.symbols[index].visibility = visibility;
        if link.symbols[index].place != Place::Undefined && !link.prevails(index, source, place) {
            return;
        }
        link.symbols.has_indirect |= export.kind == SymbolKind::Indirect;
        link.symbols.has_common |= matches!(place, Place::Common { .. });
        let global = &mut link.symbols[index];
        global.place = match (global.place, place) {
            (Place::Common { align_shift: old, .. }, Place::Common { size, align_shift }) => {
                Place::Common { size, align_shift: align_shift.max(old) }
            }
            _ => place,
        };
        (global.source, global.kind, global.weak) =
            (Some(source), export.kind, export.binding == Binding::Weak);
        global.thumb = export.flags.contains(SymbolFlags::THUMB);
    }

    fn follow_references(&mut self) {
        while let Some((file, start)) = self.pending.pop() {
            let unit = self.link.files[file as usize].unit.clone();
            for (at, export) in unit.references.iter().enumerate().skip(start) {
                let source = SymbolRef { file, symbol: export.symbol };
                let index = self.link.symbols.intern(export.name);
                let global = &mut self.link.symbols[index];
                global.visibility = global.visibility.max(export.visibility);
                if global.is_defined_here() {
                    continue;
                }
                if global.source.is_none() || global.weak && export.binding != Binding::Weak {
                    global.source = Some(source);
                }
                global.weak &= export.binding == Binding::Weak;
                if let Some(member) = self.take_offer(index) {
                    self.pending.push((file, at + 1));
                    self.load(member, Some(source));
                    break;
                }
            }
        }
    }

    /// Directives can load members, which have directives of their own.
    fn follow_directives(&mut self) {
        let mut read = 0;
        while read < self.link.files.len() {
            (read..self.link.files.len()).for_each(|file| self.link.read_directives(file as u32));
            read = self.link.files.len();
            self.link.options.required.clone().iter().for_each(|name| self.want(Name::new(name)));
            for (name, fallback) in self.link.directives.fallbacks.clone() {
                if self.link.missing(name).is_some() {
                    self.want(fallback);
                }
            }
        }
        self.link.align_commons();
        for unit in self.link.local_imports() {
            self.add_object(&Arc::new(unit), None, None);
            self.follow_references();
        }
    }

    fn want(&mut self, name: Name) {
        let index = self.link.symbols.intern(name);
        if !self.link.symbols[index].is_defined_here() {
            self.link.symbols[index].weak = false;
            self.accept_offer(index);
        }
    }

    fn accept_offer(&mut self, index: GlobalIndex) {
        if let Some(member) = self.take_offer(index) {
            self.load(member, self.link.symbols[index].source);
            self.follow_references();
        }
    }

    /// Binds an undefined symbol to a shared library, or returns the member to load for it.
    fn take_offer(&mut self, index: GlobalIndex) -> Option<(u32, u32)> {
        let global = &mut self.link.symbols[index];
        match *self.offers.get(global.name.index()).filter(|_| global.place == Place::Undefined)? {
            Offer::Member { archive, member } if !global.weak => Some((archive, member)),
            Offer::Shared { library, symbol } => {
                let shared = &self.link.libraries[library as usize].contents.symbols[symbol as usize];
                (global.place, global.kind) = (Place::Imported, shared.symbol.kind);
                self.link.symbols.imports.insert(index, (library, symbol));
                None
            }
            _ => None,
        }
    }

    fn offer(&mut self, name: Name, offer: Offer) {
        if self.offers.len() <= name.index() {
            self.offers.resize(Name::count(), Offer::None);
        }
        if let slot @ Offer::None = &mut self.offers[name.index()] {
            *slot = offer;
        }
        if let Some(index) = self.link.symbols.index(name) {
            self.accept_offer(index);
        }
    }

    fn load(&mut self, (archive, member): (u32, u32), pulled_by: Option<SymbolRef>) {
        let open = &mut self.archives[archive as usize];
        let (archive, origin) = (open.archive, open.origin);
        if !std::mem::replace(&mut open.loaded[member as usize], true) {
            match archive.member(member) {
                Ok(unit) => self.add_object(unit, origin, pulled_by),
                Err(error) => {
                    self.link.reject(archive.file, &archive.file.name(), origin, pulled_by, &error.0)
                }
            }
        }
    }

    fn add_archive(&mut self, archive: &'a Archive, origin: Option<Span>) {
        let index = self.archives.len() as u32;
        self.archives.push(OpenArchive { archive, origin, loaded: vec![false; archive.member_count()] });
        self.read_ahead(archive);
        for &(name, member) in &archive.index {
            self.offer(name, Offer::Member { archive: index, member });
        }
    }

    /// Parses, in parallel, the members that are about to be loaded one by one. A wrong guess only wastes time.
    fn read_ahead(&self, archive: &Archive) {
        let symbols = &self.link.symbols;
        let global = |name: Name| symbols.index(name).map(|index| &symbols[index]);
        let is_wanted =
            |name: Name| global(name).is_some_and(|global| global.place == Place::Undefined && !global.weak);
        let mut wave: Vec<u32> = archive
            .index
            .iter()
            .filter(|(name, member)| is_wanted(*name) && !archive.has_read(*member))
            .map(|(_, member)| *member)
            .collect();
        if wave.len() < PARALLEL_MEMBERS {
            return;
        }
        let mut owners = vec![NONE; Name::count()];
        archive.index.iter().rev().for_each(|(name, member)| owners[name.index()] = *member);
        while !wave.is_empty() {
            wave.sort_unstable();
            wave.dedup();
            let units: Vec<&Arc<Unit>> =
                wave.par_iter().filter_map(|member| archive.member(*member).ok()).collect();
            let needs = units.iter().flat_map(|unit| &unit.references).filter(|export| {
                export.binding != Binding::Weak
                    && !global(export.name).is_some_and(|global| global.is_defined_here())
            });
            wave = needs
                .filter_map(|export| owners.get(export.name.index()).copied())
                .filter(|member| *member != NONE && !archive.has_read(*member))
                .collect();
        }
    }

    fn add_whole_archive(&mut self, archive: &Archive, origin: Option<Span>) {
        match archive.all_members() {
            Ok(units) => units.iter().for_each(|unit| self.add_object(unit, origin, None)),
            Err(error) => self.link.reject(archive.file, &archive.file.name(), origin, None, &error.0),
        }
    }

    fn add_library(&mut self, contents: &Arc<SharedLibrary>, input: &Input) {
        let target = &self.link.options.target;
        if contents.arch != target.arch || self.link.options.is_windows() {
            let reason =
                format!("it is an ELF library for {:?}, and the program is for {target}", contents.arch);
            return self.link.reject(
                addend_syntax::FileId::new(&contents.name),
                &contents.name,
                input.origin,
                None,
                &reason,
            );
        }
        if let Some(known) =
            self.link.libraries.iter_mut().find(|known| known.contents.soname == contents.soname)
        {
            known.needed |= !input.as_needed;
            return;
        }
        let library = self.link.libraries.len() as u32;
        self.link.libraries.push(Library { contents: contents.clone(), needed: !input.as_needed });
        for (symbol, shared) in (0..).zip(&contents.symbols) {
            self.offer(shared.name, Offer::Shared { library, symbol });
        }
        for &(name, binding) in &contents.imports {
            let offered = matches!(self.offers.get(name.index()), Some(Offer::Member { .. }));
            if binding != Binding::Weak && offered {
                self.want(name);
            }
        }
    }
}

impl Link {
    /// Whether a new definition replaces the one that a symbol has. Two strong ones are an error.
    fn prevails(&mut self, index: GlobalIndex, source: SymbolRef, place: Place) -> bool {
        let is_dropped = |place| matches!(place, Place::InBlock(block, _) if !self.placed(block).is_kept());
        let (old, new) = (self.symbols[index], self.symbol(source));
        match (old.place, place) {
            (Place::Imported, _) => self.symbols.imports.remove(&index).is_some(),
            _ if is_dropped(place) => false,
            _ if is_dropped(old.place) => true,
            _ if new.binding == Binding::Weak || new.flags.contains(SymbolFlags::UNIQUE) && !old.weak => {
                false
            }
            _ if old.weak => true,
            (Place::Common { size, align_shift }, Place::Common { size: wanted, align_shift: other }) => {
                self.symbols[index].place = Place::Common { size, align_shift: align_shift.max(other) };
                wanted > size
            }
            (Place::Common { .. }, _) => true,
            (_, Place::Common { .. }) => false,
            (Place::Absolute(first), Place::Absolute(second)) if first == second => false,
            _ => {
                if let Some(first) = old.source.filter(|_| !self.options.allow_multiple_definition) {
                    self.report_duplicate(first, source);
                }
                false
            }
        }
    }

    fn report_duplicate(&mut self, first: SymbolRef, second: SymbolRef) {
        // A line of source is a better place for the error than an archive member.
        let (here, there) = if self.has_text(first.file) && !self.has_text(second.file) {
            (first, second)
        } else {
            (second, first)
        };
        let symbol: SymbolId = here.symbol;
        let defined = self.object(here.file).symbol(symbol);
        let message =
            format!("`{}` is also defined in {}", display_name(&defined.name), self.file_name(there.file));
        let error = self.error_in(here.file, defined.loc, codes::DUPLICATE_SYMBOL, message);
        self.diagnostics.push(self.with_symbol(error, there, "the other definition"));
    }
}
