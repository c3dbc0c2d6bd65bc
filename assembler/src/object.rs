//! Makes the link-graph object, once every address is known.

use addend_isa::{Format, Mode};
use addend_linker_core::graph::{
    self, Binding, Block, BlockFlags, BlockId, Content, Definition, Group, GroupId, Object, SymbolFlags,
    SymbolId, SymbolKind, Visibility,
};
use addend_syntax::SourceMap;
use rustc_hash::FxHashMap;

use crate::assembler::Assembler;
use crate::directives::section::STRUCTURE;
use crate::emit::instruction_alignment;
use crate::expression::Expr;
use crate::problem::{Problem, Result};
use crate::sections::SectionId;
use crate::symbols::{Meaning, Sym, Symbol};
use crate::{OutsideAlias, codes};

/// Each section's block. Those of `.struct` have none.
type BlockIds = [Option<BlockId>];

impl Assembler<'_> {
    /// Makes a section's name, where the file uses it as a symbol, stand for the section's start.
    pub fn name_sections(&mut self) {
        for section in 0..self.sections.all.len() {
            let Some(symbol) = self.symbols.find(self.sections.all[section].key.name.as_bytes()) else {
                continue;
            };
            let entry = &mut self.symbols[symbol];
            if !entry.is_defined() && entry.is_local() {
                entry.loc = self.sections.all[section].loc;
                (entry.meaning, entry.kind) =
                    (Meaning::Label(self.sections.start_of(section)), SymbolKind::Section);
            }
        }
    }

    fn is_kept(&self, section: &str) -> bool {
        section != STRUCTURE && !(self.coff.omits_code_view && section.starts_with(".debug$"))
    }

    /// The object, still without its source map.
    pub fn build_object(&mut self) -> Object {
        let root = self.sources.root().id;
        let mut object = Object::new(
            root.path().display().to_string(),
            self.target.clone(),
            SourceMap::without_text(root),
        );
        self.name_symbols();
        self.symbols.ids().for_each(|symbol| self.list_symbol(symbol));
        let ids = self.block_ids();
        for section in self.kept_sections() {
            object.blocks.push(self.build_block(section));
        }
        self.relate_blocks(&mut object, &ids);
        if self.format == Format::Coff {
            object.fallbacks = self.list_fallbacks();
        }
        object.symbols = self.build_symbols(&object.blocks, &ids);
        object
    }

    /// The sections that become blocks, in order. COFF wants a section after the one that it goes with.
    fn kept_sections(&self) -> Vec<SectionId> {
        let key = |section: &SectionId| &self.sections.all[*section].key;
        let mut kept: Vec<_> =
            (0..self.sections.all.len()).filter(|section| self.is_kept(&key(section).name)).collect();
        kept.sort_by_key(|section| self.format == Format::Coff && key(section).linked_to.is_some());
        kept
    }

    pub fn block_ids(&self) -> Vec<Option<BlockId>> {
        let mut ids = vec![None; self.sections.all.len()];
        (0..).zip(self.kept_sections()).for_each(|(id, section)| ids[section] = Some(BlockId(id)));
        ids
    }

    #[inline]
    pub fn list_symbol(&mut self, symbol: Sym) {
        if self.symbols[symbol].in_object.is_none() && self.is_listed(&self.symbols[symbol]) {
            self.symbol_in_object(symbol);
        }
    }

    /// Whether a symbol is in the object even if no edge leads to it.
    fn is_listed(&self, symbol: &Symbol) -> bool {
        match symbol.meaning {
            _ if symbol.is_transparent || symbol.is_temporary() || symbol.kind == SymbolKind::Section => {
                false
            }
            Meaning::Undefined => {
                !symbol.is_local()
                    || symbol.visibility != Visibility::Default
                    || symbol.kind != SymbolKind::Untyped
            }
            Meaning::Formula(_) => false,
            Meaning::Value(expr @ (Expr::Symbol(..) | Expr::Node(_))) => {
                // Another name for an outside symbol, or for a distance to one, only stands for its value.
                let is_own = |value: crate::expression::Value| {
                    value.as_number().is_some() || value.as_address().is_some_and(|term| term.place.is_some())
                };
                self.evaluate(expr, symbol.loc).map_or(true, is_own)
            }
            _ => true,
        }
    }

    #[inline]
    pub fn symbol_in_object(&mut self, symbol: Sym) -> SymbolId {
        self.symbols[symbol].in_object.unwrap_or_else(|| {
            let id = SymbolId(self.symbols.in_object.len() as u32);
            self.symbols.in_object.push(symbol);
            self.symbols[symbol].in_object = Some(id);
            id
        })
    }

    fn build_block(&mut self, id: SectionId) -> Block {
        let (mut bytes, statements) = self.flatten(id);
        let (mut edges, mut modes) = (Vec::new(), Vec::new());
        for index in 0..self.sections.all[id].streams.len() {
            let stream = self.sections.all[id].streams[index].1 as usize;
            let fixups = std::mem::take(&mut self.sections.streams[stream].fixups);
            edges.reserve(fixups.len());
            for fixup in &fixups {
                let applied = self.apply_fixup(fixup, &mut bytes, &mut edges);
                self.report_any(applied);
            }
            for &(position, mode) in &self.sections.streams[stream].modes {
                push_mode(&mut modes, self.sections.address(position) as u32, mode);
            }
        }
        edges.sort_by_key(|edge| edge.offset);
        edges.shrink_to_fit();
        let section = &self.sections.all[id];
        let attributes = section.attributes;
        modes.pop_if(|last| last.0 as usize >= bytes.len());
        if !attributes.flags.contains(BlockFlags::EXECUTE) && modes.iter().all(|(_, mode)| mode.is_none()) {
            modes.clear();
        }
        let size = self.sections.size(id);
        let block = Block {
            name: section.key.name.clone(),
            kind: attributes.kind,
            flags: attributes.flags,
            align: section.align,
            entry_size: attributes.entry_size,
            content: if attributes.is_zero_fill { Content::Zero(size) } else { Content::Bytes(bytes.into()) },
            edges,
            modes,
            statements,
            loc: section.loc,
            ..Block::default()
        };
        self.check_code_alignment(&block);
        block
    }

    /// Code that follows an odd amount of data cannot run. The rest of the section is then out of step too.
    fn check_code_alignment(&mut self, block: &Block) {
        let misaligned = block.modes.iter().find_map(|&(offset, mode)| {
            let align = instruction_alignment(mode?);
            (!u64::from(offset).is_multiple_of(align)).then_some((offset, align))
        });
        let Some((offset, align)) = misaligned else { return };
        let Some(statement) = block.statements.iter().rfind(|it| it.offset == offset) else { return };
        let is_here = |symbol: &&Symbol| {
            matches!(symbol.meaning, Meaning::Label(position) if self.sections.address(position) == offset.into()
                && self.sections.all[self.sections.section_of(position)].key.name == block.name)
        };
        let labels =
            || self.symbols.ids().map(|id| &self.symbols[id]).filter(is_here).map(|symbol| symbol.loc);
        let message =
            format!("this instruction is at offset {offset}, but can only run at a multiple of {align}");
        let mut problem = Problem::warning(codes::MISALIGNED, statement.loc, message);
        if self.has_time_for_advice() {
            problem =
                problem.with_line_before(labels().max().unwrap_or(statement.loc), format!(".balign {align}"));
        }
        self.report(problem);
    }

    /// Puts blocks in their groups, and links each to the one that it describes.
    fn relate_blocks(&mut self, object: &mut Object, ids: &BlockIds) {
        let mut groups: FxHashMap<Sym, GroupId> = FxHashMap::default();
        for (section, id) in ids.iter().enumerate().filter_map(|(section, id)| Some((section, (*id)?))) {
            let own = &self.sections.all[section];
            let (group, linked_to, selection, loc) =
                (own.key.group, own.key.linked_to, own.attributes.selection, own.loc);
            let block = &mut object.blocks[id.0 as usize];
            block.group = group.map(|signature| {
                let group = *groups.entry(signature).or_insert_with(|| {
                    // A signature is only a name, and no other file has to define it.
                    if !self.symbols[signature].is_defined() && self.symbols[signature].in_object.is_none() {
                        self.symbols[signature].meaning = Meaning::Label(self.sections.start_of(section));
                    }
                    object.groups.push(Group { signature: self.symbol_in_object(signature), selection });
                    GroupId(object.groups.len() as u32 - 1)
                });
                let shared = &mut object.groups[group.0 as usize].selection;
                *shared = shared.or(selection);
                group
            });
            let Some(symbol) = linked_to else { continue };
            match self.evaluate(Expr::Symbol(symbol, 0), loc).ok().and_then(|value| value.as_address()?.place)
            {
                Some(place) => block.linked_to = ids[place.section()],
                None => {
                    let message = format!(
                        "this section goes with {}, which is no label of this file",
                        self.symbols[symbol].shown()
                    );
                    self.report(Problem::error(codes::BAD_SECTION, loc, message));
                }
            }
        }
    }

    fn build_symbols(&mut self, blocks: &[Block], ids: &BlockIds) -> Vec<graph::Symbol> {
        let mut symbols = Vec::with_capacity(self.symbols.in_object.len() + self.source_names.len());
        let mut aliases = Vec::new();
        for index in 0..self.symbols.in_object.len() {
            let symbol = self.symbols.in_object[index];
            let definition = self.definition(symbol, ids).unwrap_or_else(|problem| {
                self.report(problem);
                Definition::Absolute(0)
            });
            let entry = &self.symbols[symbol];
            if let Meaning::Value(Expr::Symbol(..)) = entry.meaning {
                aliases.push(index);
            }
            symbols.push(self.describe(entry, definition, blocks));
        }
        for (symbol, size, loc) in std::mem::take(&mut self.sizes) {
            match (self.evaluate_number(size, loc), self.symbols[symbol].in_object) {
                (Ok(size), Some(id)) => symbols[id.0 as usize].size = size as u64,
                (Ok(_), None) => {}
                (Err(problem), _) => self.report(problem),
            }
        }
        aliases.into_iter().for_each(|alias| self.inherit(alias, &mut symbols));
        let file = |name| graph::Symbol {
            name,
            kind: SymbolKind::File,
            definition: Definition::Absolute(0),
            ..Default::default()
        };
        symbols.extend(self.source_names.drain(..).map(file));
        symbols
    }

    #[inline]
    fn definition(&self, symbol: Sym, ids: &BlockIds) -> Result<Definition> {
        let entry = &self.symbols[symbol];
        let place = match entry.meaning {
            Meaning::Undefined | Meaning::Formula(_) => return Ok(Definition::Undefined),
            Meaning::Common { align } => return Ok(Definition::Common { align }),
            Meaning::Label(position) => self.sections.place(position),
            Meaning::Value(expr) => {
                let value = self.evaluate(expr, entry.loc)?;
                match value.as_address().and_then(|term| term.place) {
                    Some(place) => place.plus(value.number),
                    None => return Ok(Definition::Absolute(self.evaluate_number(expr, entry.loc)? as u64)),
                }
            }
        };
        let offset = place.offset as u64;
        Ok(ids[place.section()]
            .map_or(Definition::Absolute(offset), |block| Definition::InBlock { block, offset }))
    }

    #[inline]
    fn describe(&self, symbol: &Symbol, definition: Definition, blocks: &[Block]) -> graph::Symbol {
        let is_thread_local = match definition {
            Definition::InBlock { block, .. } => blocks[block.0 as usize].flags.contains(BlockFlags::TLS),
            _ => false,
        };
        let binding = match symbol.binding {
            None | Some(Binding::Local) if definition == Definition::Undefined => Binding::Global,
            binding => binding.unwrap_or_default(),
        };
        let mut flags = symbol.flags;
        flags.set(SymbolFlags::TEMPORARY, symbol.is_temporary());
        let is_plain = self.format == Format::Elf && symbol.kind != SymbolKind::Section;
        let kind = if is_thread_local && is_plain { SymbolKind::ThreadLocal } else { symbol.kind };
        let (name, visibility, loc) = (symbol.name.clone(), symbol.visibility, symbol.loc);
        graph::Symbol { name, definition, size: 0, binding, visibility, kind, flags, loc }
    }

    pub fn outside_aliases(&self) -> Vec<OutsideAlias> {
        let alias = |entry: &Symbol| {
            let Meaning::Value(expr @ (Expr::Symbol(..) | Expr::Node(_))) = entry.meaning else {
                return None;
            };
            let value = self.evaluate(expr, entry.loc).ok()?;
            let base = value.as_address().filter(|term| term.place.is_none())?.symbol;
            let binding = entry.binding.unwrap_or_default();
            let symbol = graph::Symbol { binding, ..self.describe(entry, Definition::Undefined, &[]) };
            Some(OutsideAlias { symbol, base: self.symbols[base].name.clone(), offset: value.number })
        };
        self.symbols.ids().filter_map(|symbol| alias(&self.symbols[symbol])).collect()
    }

    /// Gives an alias the type and size that it lacks, from the symbols that it stands for.
    fn inherit(&self, alias: usize, symbols: &mut [graph::Symbol]) {
        let mut symbol = &self.symbols[self.symbols.in_object[alias]];
        for _ in 0..crate::limits::EXPRESSION_DEPTH {
            let Meaning::Value(Expr::Symbol(base, _)) = symbol.meaning else { break };
            symbol = &self.symbols[base];
            if symbols[alias].size == 0 {
                symbols[alias].size = symbol.in_object.map_or(0, |id| symbols[id.0 as usize].size);
            }
            let alias = &mut symbols[alias];
            if alias.kind == SymbolKind::Untyped
                && symbol.kind != SymbolKind::Section
                && self.format == Format::Elf
            {
                alias.kind = symbol.kind;
            }
            alias.flags |= symbol.flags & SymbolFlags::THUMB;
        }
    }
}

/// Keeps only the changes that some byte is under.
fn push_mode(modes: &mut Vec<(u32, Option<Mode>)>, offset: u32, mode: Option<Mode>) {
    modes.pop_if(|last| last.0 == offset);
    if modes.last().is_none_or(|last| last.1 != mode) {
        modes.push((offset, mode));
    }
}
