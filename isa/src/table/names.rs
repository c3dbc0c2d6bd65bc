//! Tables of names with numbers: registers, conditions, arrangements, system registers.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::bits::{Bits, Slot};
use super::features::Need;
use super::word::Key;

#[derive(Debug)]
pub struct Name {
    /// Empty for the value that goes without saying.
    pub text: SmolStr,
    pub value: u64,
    /// The bits of the value that the name settles.
    pub care: u64,
    pub need: Option<Box<Need>>,
}

impl Name {
    #[inline]
    pub fn put(&self, slot: &Slot, bits: Bits) -> Option<Bits> {
        slot.put_some(self.value, self.care, bits)
    }
}

#[derive(Debug)]
pub struct Names {
    /// Such as "a 64-bit register". Without one, messages list the names.
    pub description: Option<SmolStr>,
    /// Where a value has several names, the first is the one that is printed.
    pub all: Vec<Name>,
    by_key: FxHashMap<Key, u32>,
    unspoken: Option<usize>,
    /// Those of all the names, as by [`Key::initial`].
    pub initials: u64,
}

impl Names {
    pub fn new(description: Option<SmolStr>, all: Vec<Name>) -> Names {
        let keyed = all.iter().zip(0..all.len() as u32).rev();
        let by_key: FxHashMap<Key, u32> =
            keyed.map(|(name, index)| (Key::new(name.text.as_bytes()), index)).collect();
        let unspoken = all.iter().position(|name| name.text.is_empty());
        let initials = by_key.keys().fold(0, |all, key| all | key.initial());
        Names { description, all, by_key, unspoken, initials }
    }

    #[inline(always)]
    pub fn find(&self, key: Key, word: &[u8]) -> Option<&Name> {
        let name = &self.all[*self.by_key.get(&key)? as usize];
        (key.is_exact() || name.text.as_bytes().eq_ignore_ascii_case(word)).then_some(name)
    }

    pub fn unspoken(&self) -> Option<&Name> {
        self.all.get(self.unspoken?)
    }

    pub fn of_value(&self, value: u64) -> impl Iterator<Item = &Name> {
        self.all.iter().filter(move |name| name.value == value & name.care)
    }

    pub fn texts(&self) -> impl Iterator<Item = &SmolStr> {
        self.all.iter().map(|name| &name.text)
    }

    /// How many values there are, for lists that wrap round.
    pub fn period(&self) -> u64 {
        self.all.iter().map(|name| name.value.saturating_add(1)).max().unwrap_or(1)
    }
}
