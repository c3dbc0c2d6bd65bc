//! Fills in the editor's [`Index`]. On the command line there is none, and these do nothing.

use addend_syntax::Loc;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::index::{Expansion, Index, Name, NameId, NameKind, Occurrence, Role, State};
use crate::sections::SectionId;
use crate::symbols::{Meaning, Sym, to_name};

/// Until [`Assembler::name_symbols`], a [`NameId`] with this bit is the first [`Sym`] that had the name.
const SYMBOL: u32 = 1 << 31;

impl Index {
    #[inline]
    fn add_name(&mut self, text: SmolStr, kind: NameKind) -> NameId {
        self.names.push(Name { text, kind, definition: None, symbol: None, place: None });
        NameId(self.names.len() as u32 - 1)
    }

    /// The symbols of the occurrences from the `first` on, while the file is being read.
    pub(crate) fn symbols_from(&self, first: usize) -> impl Iterator<Item = Sym> {
        self.occurrences[first..].iter().filter_map(|it| it.name.0.checked_sub(SYMBOL)).map(Sym)
    }
}

impl Assembler<'_> {
    #[inline]
    pub fn record(&mut self, name: Option<NameId>, loc: Loc, role: Role) {
        let (Some(index), Some(name)) = (&mut self.index, name) else { return };
        index.occurrences.push(Occurrence { loc, name, role });
        if role == Role::Definition {
            index.names[name.0 as usize].definition.get_or_insert(loc);
        }
    }

    /// Notes the definition of something that is not a symbol.
    pub fn record_name(&mut self, text: &[u8], loc: Loc, kind: impl FnOnce() -> NameKind) -> Option<NameId> {
        let name = self.index.as_mut().map(|index| index.add_name(to_name(text), kind()));
        self.record(name, loc, Role::Definition);
        name
    }

    #[inline]
    pub fn record_symbol(&mut self, symbol: Sym, loc: Loc, role: Role) {
        let Some(index) = &mut self.index else { return };
        let name = *self.symbols[symbol].in_index.get_or_insert(NameId(SYMBOL | symbol.0));
        index.occurrences.push(Occurrence { loc, name, role });
    }

    pub fn record_section(&mut self, section: SectionId, loc: Loc) {
        let Some(index) = &mut self.index else { return };
        let section = &mut self.sections.all[section];
        let role = if section.in_index.is_some() { Role::Use } else { Role::Definition };
        let name = *section
            .in_index
            .get_or_insert_with(|| index.add_name(section.key.name.clone(), NameKind::Section));
        self.record(Some(name), loc, role);
    }

    pub fn record_expansion(&mut self, call: Loc, base: u32, text: &[u8]) {
        if let Some(index) = &mut self.index {
            index.expansions.push(Expansion { call, base, text: text.into() });
        }
    }

    /// Notes that the statement at `loc` has changed the mode or the features.
    pub fn record_state(&mut self, loc: Loc) {
        if let Some(index) = &mut self.index {
            index.states.push(State {
                loc,
                mode: self.environment.mode,
                features: self.environment.features,
            });
        }
    }

    /// Notes what may be a use of a symbol. An instruction's keyword can be tried as one.
    #[inline]
    pub fn mention(&mut self, symbol: Sym, loc: Loc) {
        if self.index.is_some() {
            self.mentions.push((symbol, loc));
        }
    }

    #[inline]
    pub fn commit_mentions(&mut self) {
        for at in 0..self.mentions.len() {
            let (symbol, loc) = self.mentions[at];
            self.record_symbol(symbol, loc, Role::Use);
        }
        self.mentions.clear();
    }

    /// Gives the index and the object their symbols in the order of their first mention. The order in which they
    /// were made would depend on the edits that led to this text.
    pub fn name_symbols(&mut self) {
        let Some(mut index) = self.index.take() else { return };
        let mut names = vec![None; self.symbols.len()];
        index.names.reserve(names.len());
        let mut occurrences = std::mem::take(&mut index.occurrences);
        for Occurrence { loc, name, role } in occurrences.iter_mut().filter(|it| it.name.0 >= SYMBOL) {
            let symbol = Sym(name.0 - SYMBOL);
            *name = *names[symbol.0 as usize].get_or_insert_with(|| {
                if !self.symbols[symbol].is_defined() {
                    self.symbols[symbol].loc = *loc;
                }
                self.list_symbol(symbol);
                index.add_name(self.symbols[symbol].name.clone(), NameKind::External)
            });
            if *role == Role::Definition {
                index.names[name.0 as usize].definition.get_or_insert(*loc);
            }
        }
        for symbol in self.symbols.iter_mut() {
            symbol.in_index = symbol.in_index.and_then(|first| names[(first.0 - SYMBOL) as usize]);
        }
        self.index = Some(Index { occurrences, ..index });
    }

    /// Says what each symbol turned out to be. Of those that shared a name in turn, the last counts.
    pub fn finish_index(&mut self) -> Index {
        let Some(mut index) = self.index.take() else { return Index::default() };
        let blocks = self.block_ids();
        for symbol in self.symbols.ids().map(|symbol| &self.symbols[symbol]) {
            let Some(name) = symbol.in_index.map(|name| &mut index.names[name.0 as usize]) else { continue };
            name.symbol = symbol.in_object;
            if let Meaning::Label(position) = symbol.meaning {
                name.place =
                    blocks[self.sections.section_of(position)].zip(Some(self.sections.address(position)));
            }
            name.kind = match symbol.meaning {
                _ if symbol.is_numeric() => NameKind::NumericLabel,
                Meaning::Undefined => NameKind::External,
                Meaning::Label(_) | Meaning::Common { .. } => NameKind::Label,
                Meaning::Value(expr) => {
                    NameKind::Constant(self.evaluate(expr, symbol.loc).ok().and_then(|it| it.as_number()))
                }
                Meaning::Formula(_) => NameKind::Constant(None),
            };
        }
        index
    }
}
