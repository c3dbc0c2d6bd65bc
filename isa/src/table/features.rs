//! Extensions, architecture versions and cores, and what a row needs of them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

/// The most features and architectures that a description may declare.
pub const MAX_FEATURES: usize = 256;

/// A set of one instruction set's features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features([u64; MAX_FEATURES / 64]);

impl Features {
    pub const ALL: Features = Features([u64::MAX; MAX_FEATURES / 64]);

    fn only(bit: usize) -> Features {
        Features(std::array::from_fn(|word| u64::from(word == bit / 64) << (bit % 64)))
    }

    #[must_use]
    pub fn with(self, other: Features) -> Features {
        Features(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[must_use]
    pub fn without(self, other: Features) -> Features {
        Features(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    #[inline]
    pub fn meets(self, other: Features) -> bool {
        self.0.iter().zip(other.0).fold(0, |common, (mine, theirs)| common | mine & theirs) != 0
    }

    fn includes(self, other: Features) -> bool {
        other.without(self) == Features::default()
    }
}

/// What a row asks for: every clause, and of each clause any one feature.
#[derive(Clone, Debug, Default)]
pub struct Need(pub SmallVec<[Clause; 1]>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clause {
    pub any_of: Features,
    /// The clause holds when none of the features is there, or when nothing is restricted.
    pub negated: bool,
}

impl Need {
    #[inline]
    pub fn unmet(&self, features: Features) -> Option<Clause> {
        self.0
            .iter()
            .find(|clause| features.meets(clause.any_of) == clause.negated && features != Features::ALL)
            .copied()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FeatureKind {
    Extension,
    Architecture,
    Cpu,
    Fpu,
}

/// A name that no description declares, with the nearest one that it does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` is not a known {}{}", kind.noun(), nearest.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default())]
pub struct UnknownFeature {
    pub kind: FeatureKind,
    pub name: String,
    pub nearest: Option<String>,
}

impl FeatureKind {
    fn noun(self) -> &'static str {
        match self {
            FeatureKind::Extension => "extension",
            FeatureKind::Architecture => "architecture",
            FeatureKind::Cpu => "processor",
            FeatureKind::Fpu => "floating-point unit",
        }
    }
}

#[derive(Debug)]
struct Entry {
    name: SmolStr,
    kind: FeatureKind,
    /// Empty for a core or a floating-point unit, which no row can ask for.
    own: Features,
    relations: Relations,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Relations {
    /// What it cannot do without: turning one of these off turns it off.
    pub implies: Features,
    /// What comes and goes with it, but can be turned off alone.
    pub has: Features,
    /// It comes on by itself once all of these are on.
    pub given: Features,
    /// What a processor that has it may have besides.
    pub allows: Features,
}

/// All that a description declares with `feature`, `architecture`, `cpu` and `fpu`.
#[derive(Debug, Default)]
pub struct FeatureTable {
    entries: Vec<Entry>,
    by_name: FxHashMap<(FeatureKind, SmolStr), usize>,
    bits_used: usize,
}

impl FeatureTable {
    /// Declares one thing under several names. Fails past [`MAX_FEATURES`].
    pub(super) fn declare(&mut self, kind: FeatureKind, names: &[&str], relations: Relations) -> Option<()> {
        let mut own = Features::default();
        if matches!(kind, FeatureKind::Extension | FeatureKind::Architecture) {
            own = Features::only((self.bits_used < MAX_FEATURES).then_some(self.bits_used)?);
            self.bits_used += 1;
        }
        self.by_name.extend(names.iter().map(|name| ((kind, SmolStr::new(name)), self.entries.len())));
        self.entries.push(Entry { name: SmolStr::new(names.first()?), kind, own, relations });
        Some(())
    }

    /// The one bit of an extension or architecture.
    pub fn bit(&self, name: &str) -> Option<Features> {
        let entry = |kind| self.entry(kind, name);
        entry(FeatureKind::Extension).or_else(|| entry(FeatureKind::Architecture)).map(|entry| entry.own)
    }

    /// Whether `features` has the extension or architecture of this name.
    pub fn has(&self, features: Features, name: &str) -> bool {
        self.bit(name).is_some_and(|bit| features.meets(bit))
    }

    /// The features of an architecture, core or floating-point unit, as in `armv8.2-a+crc+nofp`.
    pub fn named(&self, kind: FeatureKind, text: &str) -> Result<Features, UnknownFeature> {
        let mut parts = text.split('+').map(str::trim);
        let base = self.turn_on(Features::default(), self.known(kind, parts.next().unwrap_or_default())?);
        parts.try_fold(base, |features, change| self.extend(features, change))
    }

    /// Turns an extension on, or with `no` before its name, off.
    pub fn extend(&self, features: Features, change: &str) -> Result<Features, UnknownFeature> {
        let removed = change.get(..2).filter(|no| no.eq_ignore_ascii_case("no"));
        match removed.and_then(|_| self.entry(FeatureKind::Extension, &change[2..])) {
            Some(entry) => Ok(self.turn_off(features, entry)),
            None => Ok(self.turn_on(features, self.known(FeatureKind::Extension, change)?)),
        }
    }

    /// All that a processor with these features may have besides.
    pub fn allowed_beside(&self, features: Features) -> Features {
        let members = |features: Features| self.entries.iter().filter(move |entry| features.meets(entry.own));
        let allowed =
            members(features).map(|entry| entry.relations.allows).fold(Features::default(), Features::with);
        members(allowed).fold(Features::default(), |all, entry| self.turn_on(all, entry))
    }

    /// Every name of one kind, in no order.
    pub fn names(&self, kind: FeatureKind) -> impl Iterator<Item = &str> {
        self.by_name.keys().filter(move |(found, _)| *found == kind).map(|(_, name)| name.as_str())
    }

    /// The extensions and architectures in a set, in the order of the description.
    pub fn members(&self, features: Features) -> impl Iterator<Item = (FeatureKind, &str)> {
        let members = self.entries.iter().filter(move |entry| features.meets(entry.own));
        members.map(|entry| (entry.kind, entry.name.as_str()))
    }

    fn entry(&self, kind: FeatureKind, name: &str) -> Option<&Entry> {
        self.by_name.get(&(kind, name.to_ascii_lowercase().into())).map(|&index| &self.entries[index])
    }

    fn known(&self, kind: FeatureKind, name: &str) -> Result<&Entry, UnknownFeature> {
        self.entry(kind, name).ok_or_else(|| {
            let nearest = addend_syntax::nearest_name(name, self.names(kind)).map(str::to_owned);
            UnknownFeature { kind, name: name.to_owned(), nearest }
        })
    }

    /// Follows only what is newly on, so that an earlier `+nofp` is not undone by its architecture.
    fn turn_on(&self, features: Features, entry: &Entry) -> Features {
        let brought = |entry: &Entry| entry.own.with(entry.relations.implies).with(entry.relations.has);
        let mut added = brought(entry);
        loop {
            let due = |other: &&Entry| {
                let given = other.relations.given;
                added.meets(other.own) || added.meets(given) && features.with(added).includes(given)
            };
            let next = self.entries.iter().filter(due).map(brought).fold(added, Features::with);
            if next == added {
                return features.with(added);
            }
            added = next;
        }
    }

    /// An entry implies only earlier ones, so one pass finds all that lose their footing.
    fn turn_off(&self, features: Features, entry: &Entry) -> Features {
        let mut removed = entry.own.with(entry.relations.has);
        for other in self.entries.iter().filter(|other| other.kind == FeatureKind::Extension) {
            if other.relations.implies.meets(removed) {
                removed = removed.with(other.own);
            }
        }
        features.without(removed)
    }
}
