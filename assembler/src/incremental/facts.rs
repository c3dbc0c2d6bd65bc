//! What plain statements say about symbols, in a form that can be taken back.
//!
//! A label or a `.global` is plain if it is the only statement of the file that settles what it does. Taking it
//! back then leaves the symbol as if the statement had never been there, unless something has looked at the symbol
//! in the meantime. That is a [`Tie`].

use addend_linker_core::graph::{Binding, SymbolFlags, SymbolKind, Visibility};
use addend_syntax::Loc;

use super::History;
use crate::assembler::Assembler;
use crate::sections::Position;
use crate::symbols::{Meaning, Sym, Symbol};

/// What is settled about a symbol or, in a [`Fact`], what one statement has added to that.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Traits {
    is_defined: bool,
    binding: Option<Binding>,
    visibility: Visibility,
    kind: SymbolKind,
    flags: SymbolFlags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fact {
    symbol: Sym,
    traits: Traits,
}

/// How far the rest of the file depends on what was said about a symbol.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tie {
    #[default]
    None,
    /// It may move, but all else has to stay.
    Traits,
    /// A problem may point at its definition, or come of moving that.
    Place,
}

impl Traits {
    fn of(symbol: &Symbol) -> Traits {
        let Symbol { binding, visibility, kind, flags, .. } = *symbol;
        Traits { is_defined: symbol.is_defined(), binding, visibility, kind, flags }
    }

    /// What `self` has that `before` lacked. `None` if it overrules something.
    fn added_to(self, before: Traits) -> Option<Traits> {
        fn added<T: Default + PartialEq>(new: T, old: T) -> Option<T> {
            if new == old { Some(T::default()) } else { (old == T::default()).then_some(new) }
        }
        Some(Traits {
            is_defined: added(self.is_defined, before.is_defined)?,
            binding: added(self.binding, before.binding)?,
            visibility: added(self.visibility, before.visibility)?,
            kind: added(self.kind, before.kind)?,
            flags: self.flags - before.flags,
        })
    }

    fn take_from(self, symbol: &mut Symbol) {
        fn clear<T: Default + PartialEq>(added: T, own: &mut T) {
            if added != T::default() {
                *own = T::default();
            }
        }
        if self.is_defined {
            symbol.meaning = Meaning::Undefined;
        }
        clear(self.binding, &mut symbol.binding);
        clear(self.visibility, &mut symbol.visibility);
        clear(self.kind, &mut symbol.kind);
        symbol.flags -= self.flags;
    }
}

impl History {
    fn tie(&self, symbol: Sym) -> Tie {
        self.ties.get(symbol.0 as usize).copied().unwrap_or_default()
    }
}

/// The symbols of a run as they were before it was read again.
pub(super) struct Retracted(Vec<(Fact, Traits, Option<Position>)>);

fn position(symbol: &Symbol) -> Option<Position> {
    if let Meaning::Label(position) = symbol.meaning { Some(position) } else { None }
}

impl Assembler<'_> {
    /// Notes that the statement being read is about to say something of `symbol`.
    #[inline]
    pub fn note_subject(&mut self, symbol: Sym) {
        if let Some(history) = &mut self.history {
            history.facts.push(Fact { symbol, traits: Traits::of(&self.symbols[symbol]) });
        }
    }

    /// Works out what the statement that has just been read added to its subjects, from the `first` on. Says whether
    /// that can be taken back. Only a size is worth giving without adding anything.
    #[inline]
    pub(super) fn settle_facts(&mut self, first: usize, is_size: bool) -> bool {
        let Some(history) = &mut self.history else { return true };
        history.facts[first..].iter_mut().all(|fact| {
            let added = Traits::of(&self.symbols[fact.symbol]).added_to(fact.traits);
            fact.traits = added.unwrap_or_default();
            added.is_some_and(|added| is_size || added != Traits::default())
        })
    }

    /// Ties the symbols that have been mentioned since the occurrence `first`.
    pub(super) fn tie_mentions(&mut self, first: usize, tie: Tie) {
        let (Some(history), Some(index)) = (&mut self.history, &self.index) else { return };
        for symbol in index.symbols_from(first) {
            let at = symbol.0 as usize;
            if history.ties.len() <= at {
                history.ties.resize(at + 1, Tie::None);
            }
            history.ties[at] = history.ties[at].max(tie);
        }
    }

    pub(super) fn retract(&mut self, facts: &[Fact]) -> Retracted {
        let before = |fact: &Fact| {
            let symbol = &self.symbols[fact.symbol];
            (*fact, Traits::of(symbol), position(symbol))
        };
        let retracted = Retracted(facts.iter().map(before).collect());
        facts.iter().for_each(|fact| fact.traits.take_from(&mut self.symbols[fact.symbol]));
        retracted
    }

    /// Whether the rest of the file reads the same with the `new` facts as with the `old`.
    pub(super) fn is_unnoticed(&self, history: &History, old: &Retracted, new: &[Fact]) -> bool {
        let is_tied = |fact: &&Fact| history.tie(fact.symbol) != Tie::None;
        let defined = |fact: &Fact| fact.traits.is_defined.then_some(fact.symbol);
        let old_facts = || old.0.iter().map(|(fact, ..)| fact);
        old_facts().filter(is_tied).eq(new.iter().filter(is_tied))
            && old.0.iter().filter(|(fact, ..)| is_tied(&fact)).all(|(fact, traits, _)| {
                !(fact.traits.is_defined && history.tie(fact.symbol) == Tie::Place)
                    && Traits::of(&self.symbols[fact.symbol]) == *traits
            })
            && (!history.needs_same_labels
                || old_facts().filter_map(defined).eq(new.iter().filter_map(defined)))
    }

    pub(super) fn has_moved_label(&self, old: &Retracted) -> bool {
        old.0.iter().any(|(fact, _, before)| position(&self.symbols[fact.symbol]) != *before)
    }

    /// The labels among `facts`, each with its places.
    pub(super) fn labels_of(&self, facts: &[Fact]) -> Vec<(Sym, Loc, Meaning)> {
        let labels = facts.iter().filter(|fact| fact.traits.is_defined).map(|fact| fact.symbol);
        labels.map(|label| (label, self.symbols[label].loc, self.symbols[label].meaning.clone())).collect()
    }
}
