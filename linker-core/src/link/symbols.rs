//! The table of global symbols.

use addend_syntax::Span;
use rustc_hash::FxHashMap;

use super::builtins::Marker;
use super::layout::Value;
use super::{BlockIndex, Link, NONE, SymbolRef};
use crate::graph::{Binding, Symbol, SymbolFlags, SymbolKind, Visibility};
use crate::input::SharedSymbol;
use crate::name::Name;

/// An index into [`Symbols::globals`].
pub(crate) type GlobalIndex = u32;

#[derive(Default)]
pub(crate) struct Symbols {
    /// An index by name, plus one.
    slots: Vec<u32>,
    /// In the order of their first mention.
    pub globals: Vec<Global>,
    pub computed: Vec<Computed>,
    /// The library and the symbol in it, for each name that a shared library defines.
    pub imports: FxHashMap<GlobalIndex, (u32, u32)>,
    pub has_indirect: bool,
    pub has_common: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Global {
    pub name: Name,
    pub place: Place,
    /// Its definition in an object or, if it has none, its first reference.
    pub source: Option<SymbolRef>,
    pub kind: SymbolKind,
    pub visibility: Visibility,
    pub thumb: bool,
    /// Its definition is weak or, if it has none in the link, every reference is.
    pub weak: bool,
    /// It is in the dynamic symbol table, for other modules to use.
    pub exported: bool,
    /// The loader decides where it is.
    pub preemptible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Undefined,
    InBlock(BlockIndex, u64),
    Absolute(u64),
    /// A common symbol, until it gets a block.
    Common {
        size: u64,
        align_shift: u8,
    },
    /// An index into [`Symbols::computed`].
    Computed(u32),
    /// In a shared library.
    Imported,
}

/// A symbol whose value comes from the layout.
#[derive(Clone, Debug)]
pub(crate) struct Computed {
    pub value: Value,
    pub rule: Rule,
    /// What it was before a script took it over, which the script can read until it assigns it.
    pub shadowed: Place,
    /// The symbol that it is another name for.
    pub alias: Option<GlobalIndex>,
    /// Whether its latest assignment changed it.
    pub changed: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Rule {
    /// Assigned by a script, first at this name. With `provided`, only by `PROVIDE`.
    Script {
        span: Span,
        provided: bool,
    },
    Marker(Marker),
}

impl Global {
    pub fn is_defined_here(&self) -> bool {
        !matches!(self.place, Place::Undefined | Place::Imported)
    }
}

impl Symbols {
    pub fn reserve(&mut self, count: usize) {
        self.slots = vec![0; Name::count()];
        self.globals.reserve(count);
    }

    #[inline]
    pub fn index(&self, name: Name) -> Option<GlobalIndex> {
        self.slots.get(name.index())?.checked_sub(1)
    }

    pub fn find(&self, name: &str) -> Option<GlobalIndex> {
        self.index(Name::find(name)?)
    }

    /// The symbol with this name. A new one is undefined, with no strong reference.
    #[inline]
    pub fn intern(&mut self, name: Name) -> GlobalIndex {
        self.index(name).unwrap_or_else(|| {
            if self.slots.len() <= name.index() {
                self.slots.resize(name.index() + 1024, 0);
            }
            let (source, kind, visibility, thumb, exported, preemptible) = Default::default();
            let place = Place::Undefined;
            self.globals.push(Global {
                name,
                place,
                source,
                kind,
                visibility,
                thumb,
                weak: true,
                exported,
                preemptible,
            });
            self.slots[name.index()] = self.globals.len() as u32;
            self.globals.len() as u32 - 1
        })
    }

    pub fn indices(&self) -> std::ops::Range<GlobalIndex> {
        0..self.globals.len() as u32
    }

    /// Hands a symbol over to the layout.
    pub fn compute(&mut self, index: GlobalIndex, rule: Rule, visibility: Visibility) {
        let global = &mut self.globals[index as usize];
        let shadowed = std::mem::replace(&mut global.place, Place::Computed(self.computed.len() as u32));
        (global.weak, global.visibility) = (false, global.visibility.max(visibility));
        if matches!(shadowed, Place::Undefined | Place::Imported) {
            (global.kind, global.thumb) = (SymbolKind::Untyped, false);
        }
        self.imports.remove(&index);
        self.computed.push(Computed { value: Value::number(0), rule, shadowed, alias: None, changed: false });
    }
}

impl std::ops::Index<GlobalIndex> for Symbols {
    type Output = Global;

    #[inline]
    fn index(&self, index: GlobalIndex) -> &Global {
        &self.globals[index as usize]
    }
}

impl std::ops::IndexMut<GlobalIndex> for Symbols {
    #[inline]
    fn index_mut(&mut self, index: GlobalIndex) -> &mut Global {
        &mut self.globals[index as usize]
    }
}

impl Link {
    pub fn symbol(&self, symbol: SymbolRef) -> &Symbol {
        self.object(symbol.file).symbol(symbol.symbol)
    }

    /// The global that a file's symbol stands for, or [`NONE`] for a local one.
    #[inline]
    pub fn global_of(&self, symbol: SymbolRef) -> GlobalIndex {
        self.symbols
            .index(self.files[symbol.file as usize].unit.names[symbol.symbol.0 as usize])
            .unwrap_or(NONE)
    }

    /// The symbol that defines a global in an object.
    pub fn definition(&self, index: GlobalIndex) -> Option<SymbolRef> {
        let global = &self.symbols[index];
        let in_object =
            matches!(global.place, Place::InBlock(..) | Place::Absolute(_)) && self.import(index).is_none();
        global.source.filter(|_| in_object)
    }

    /// A global as a symbol table lists it, but for its place.
    pub fn global_symbol(&self, index: GlobalIndex) -> Symbol {
        let global = &self.symbols[index];
        let own = self.definition(index).map(|symbol| self.symbol(symbol));
        let model = own
            .or_else(|| self.import(index).map(|shared| &shared.symbol))
            .or(global.source.map(|symbol| self.symbol(symbol)));
        let mut flags = model.map(|symbol| symbol.flags).unwrap_or_default();
        flags.set(SymbolFlags::THUMB, global.thumb);
        flags.remove(if own.is_none() { SymbolFlags::UNIQUE } else { SymbolFlags::empty() });
        Symbol {
            name: own.map_or_else(
                || smol_str::SmolStr::new_static(global.name.as_str()),
                |symbol| symbol.name.clone(),
            ),
            size: model
                .filter(|_| matches!(global.place, Place::InBlock(..) | Place::Absolute(_)))
                .map_or(0, |symbol| symbol.size),
            binding: if global.weak { Binding::Weak } else { Binding::Global },
            visibility: global.visibility,
            kind: global.kind,
            flags,
            ..Symbol::default()
        }
    }

    pub fn import(&self, index: GlobalIndex) -> Option<&SharedSymbol> {
        let (library, symbol) = *self.symbols.imports.get(&index)?;
        Some(&self.libraries[library as usize].contents.symbols[symbol as usize])
    }
}
