//! The symbol table of one file.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use addend_linker_core::graph::{Binding, SymbolFlags, SymbolId, SymbolKind, Visibility};
use addend_syntax::Loc;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smol_str::SmolStr;

use crate::expression::Expr;
use crate::index::NameId;
use crate::sections::Position;

/// A symbol while its file is read. Only some become symbols of the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sym(pub u32);

#[derive(Clone, Debug, Default)]
pub enum Meaning {
    #[default]
    Undefined,
    Label(Position),
    /// From `.set` and its kin.
    Value(Expr),
    /// From `.eqv`: text that is evaluated again at each use.
    Formula(Arc<Formula>),
    Common {
        align: u64,
    },
}

#[derive(Debug)]
pub struct Formula {
    pub text: Box<[u8]>,
    pub base: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// Empty for a label that the assembler made, such as the value of `.`.
    pub name: SmolStr,
    pub meaning: Meaning,
    /// The name where it is defined or, until then, where it was first met.
    pub loc: Loc,
    /// `None` until a directive says.
    pub binding: Option<Binding>,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub flags: SymbolFlags,
    /// Whether an expression holds on to it, so that a new value needs a new symbol.
    pub is_captured: bool,
    /// Whether it only stands for its value, and never appears in the object.
    pub is_transparent: bool,
    /// Whether `.equiv` gave it its value, which then cannot change.
    pub is_fixed: bool,
    /// Whether its value was written as a mask, such as `~0x80`.
    pub is_mask: bool,
    /// Whether it labels an entry of a literal pool.
    pub is_literal: bool,
    /// Whether it is a label that was defined in Thumb state.
    pub is_in_thumb: bool,
    /// The moment of the history before which a use would have been read in another way.
    pub assigned: u32,
    pub in_object: Option<SymbolId>,
    pub in_index: Option<NameId>,
}

impl Symbol {
    #[inline]
    pub fn is_defined(&self) -> bool {
        !matches!(self.meaning, Meaning::Undefined)
    }

    #[inline]
    pub fn is_weak(&self) -> bool {
        self.binding == Some(Binding::Weak)
    }

    #[inline]
    pub fn is_local(&self) -> bool {
        matches!(self.binding, None | Some(Binding::Local))
    }

    #[inline]
    pub fn is_temporary(&self) -> bool {
        self.flags.contains(SymbolFlags::TEMPORARY) && self.is_local()
    }

    #[inline]
    pub fn is_numeric(&self) -> bool {
        self.is_temporary() && self.name.starts_with(|first: char| first.is_ascii_digit())
    }

    /// The name for a message.
    pub fn shown(&self) -> String {
        match self.name.as_str() {
            "" if self.is_literal => "the literal".to_owned(),
            "" => "`.`".to_owned(),
            name => format!("`{name}`"),
        }
    }
}

#[derive(Clone)]
pub struct Symbols {
    all: Vec<Symbol>,
    /// Each name's hash and current symbol. With the hash at hand, growing the table reads no names.
    by_name: HashTable<(u32, Sym)>,
    /// What the names of temporary labels start with.
    temporary_prefix: &'static [u8],
    /// The symbols of the object, in its order.
    pub in_object: Vec<Sym>,
}

impl Symbols {
    pub fn new(temporary_prefix: &'static [u8], expected: usize) -> Symbols {
        let (all, by_name) = (Vec::with_capacity(expected), HashTable::with_capacity(expected));
        Symbols { all, by_name, temporary_prefix, in_object: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Symbol> {
        self.all.iter_mut()
    }

    pub fn ids(&self) -> impl Iterator<Item = Sym> + use<> {
        (0..self.all.len() as u32).map(Sym)
    }

    pub fn find(&self, name: &[u8]) -> Option<Sym> {
        self.find_hashed(name, hash(name))
    }

    /// The symbol of this name, which is made if `loc` is its first mention.
    #[inline]
    pub fn named(&mut self, name: &[u8], loc: Loc) -> Sym {
        let hash = hash(name);
        if let Some(symbol) = self.find_hashed(name, hash) {
            return symbol;
        }
        let mut flags = SymbolFlags::empty();
        flags.set(SymbolFlags::TEMPORARY, name.starts_with(self.temporary_prefix));
        let symbol = self.push(Symbol { name: to_name(name), loc, flags, ..Symbol::default() });
        self.by_name.insert_unique(spread(hash), (hash, symbol), |entry| spread(entry.0));
        symbol
    }

    /// A temporary symbol that no name leads to.
    pub fn temporary(&mut self, name: SmolStr, loc: Loc) -> Sym {
        self.push(Symbol { name, loc, flags: SymbolFlags::TEMPORARY, ..Symbol::default() })
    }

    /// Gives the name of `old` to a new symbol. The expressions that hold `old` keep its value.
    pub fn supersede(&mut self, old: Sym) -> Sym {
        let new = self.push(Symbol { is_captured: false, ..self[old].clone() });
        self[old].is_transparent = true;
        let hash = spread(hash(self[old].name.as_bytes()));
        if let Some(entry) = self.by_name.find_mut(hash, |entry| entry.1 == old) {
            entry.1 = new;
        }
        new
    }

    #[inline]
    fn find_hashed(&self, name: &[u8], hash: u32) -> Option<Sym> {
        let matches = |entry: &(u32, Sym)| entry.0 == hash && self[entry.1].name.as_bytes() == name;
        self.by_name.find(spread(hash), matches).map(|entry| entry.1)
    }

    #[inline]
    fn push(&mut self, symbol: Symbol) -> Sym {
        self.all.push(symbol);
        Sym(self.all.len() as u32 - 1)
    }
}

#[inline]
pub fn to_name(bytes: &[u8]) -> SmolStr {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), SmolStr::new)
}

#[inline]
fn hash(name: &[u8]) -> u32 {
    FxBuildHasher.hash_one(name) as u32
}

/// The table takes its bucket from the low bits, and its tag from the high ones.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Index<Sym> for Symbols {
    type Output = Symbol;

    #[inline]
    fn index(&self, symbol: Sym) -> &Symbol {
        &self.all[symbol.0 as usize]
    }
}

impl IndexMut<Sym> for Symbols {
    #[inline]
    fn index_mut(&mut self, symbol: Sym) -> &mut Symbol {
        &mut self.all[symbol.0 as usize]
    }
}
