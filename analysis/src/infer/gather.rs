//! Chooses the files of one program: its root pulls in those that it needs as a linker pulls members from an
//! archive, the nearest first.

use addend_linker_core::graph::{Binding, Definition};
use addend_syntax::nearest_name;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::exports::Definer;
use super::programs::Inference;
use crate::model::unit::name_hash;
use crate::paths;

/// Past this many, what is missing is a library and not a slip.
const MAX_NEAR_MISSES: usize = 16;

/// Units by their index, in link order.
pub(super) struct Members(pub IndexSet<usize, FxBuildHasher>);

impl Members {
    /// Those of `definers` that are members. Either list can have thousands.
    fn any(&self, definers: &[Definer], is_wanted: impl Fn(&Definer) -> bool) -> bool {
        if definers.len() <= self.0.len() {
            return definers.iter().any(|it| is_wanted(it) && self.0.contains(&(it.unit as usize)));
        }
        self.0.iter().any(|unit| find(definers, *unit).is_some_and(&is_wanted))
    }

    pub fn define(&self, definers: &[Definer]) -> bool {
        self.any(definers, |_| true)
    }
}

fn find(definers: &[Definer], unit: usize) -> Option<&Definer> {
    definers.binary_search_by_key(&unit, |it| it.unit as usize).ok().map(|at| &definers[at])
}

impl Inference<'_> {
    /// Also says whether the choice depended on no more of other files than what they export.
    pub(super) fn gather(&self, root: usize, entry: &str) -> (Members, bool) {
        let mut members = Members([root].into_iter().collect());
        let (mut missing, mut is_settled) = (Vec::new(), true);
        let mut next = 0;
        while let Some(&user) = members.0.get_index(next) {
            let unit = self.unit(user);
            for &(name, symbol) in self.needs[user].iter() {
                let definers = self.exports.of(name);
                if members.define(definers) {
                    continue;
                }
                if let Some(chosen) = self.choose(user, definers, &members, entry) {
                    // A portable system may define a name in C for one core, and in assembly for another.
                    let is_stranger = self.is_for_another_core(chosen, root);
                    let name = || unit.object().map(|object| &object.symbol(symbol).name);
                    if !is_stranger || !name().is_some_and(|name| self.may_be_elsewhere(unit, name)) {
                        members.0.insert(chosen);
                    }
                    is_settled &= !is_stranger;
                } else if let Some(object) = unit.object().filter(|_| missing.len() < MAX_NEAR_MISSES) {
                    let name = &object.symbol(symbol).name;
                    missing.extend((!self.may_be_elsewhere(unit, name)).then_some((user, name)));
                }
            }
            // A default handler gives way to a real one beside it.
            for (name, _) in unit.interface().exports.iter().filter(|(_, is_weak)| *is_weak) {
                let mut strong = self.exports.of(*name).iter().filter(|definer| !definer.is_weak);
                if let (Some(only), None) = (strong.next(), strong.next())
                    && !self.clashes(only.unit as usize, &members)
                    && !self.unit(only.unit as usize).has_main()
                    && let Some(chosen) = self.choose(user, &[*only], &members, entry)
                    && paths::distance(unit.file(), self.unit(chosen).file()).0 <= 1
                {
                    members.0.insert(chosen);
                }
            }
            next += 1;
            while next == members.0.len()
                && let Some((user, name)) = missing.pop()
            {
                is_settled = false;
                members.0.extend(self.near_miss(user, name, &members, entry));
            }
        }
        (members, is_settled)
    }

    /// Whether `unit` can join a program of `user`'s: it is for the same target, and roots no program of that kind.
    fn can_join(&self, unit: usize, user: usize, entry: &str) -> bool {
        let kind = |unit| self.unit(unit).object().map(|object| (object.target.arch, object.target.format()));
        let is_rival = self.unit(unit).interface().has_start && (entry == "_start" || entry == "main")
            || entry == "main" && self.unit(unit).has_main()
            // A reset handler may call a `_start`, but not that of some other board.
            || self.unit(unit).interface().has_start
                && paths::distance(self.unit(user).file(), self.unit(unit).file()).0 > 1
            || entry != "_start" && find(self.exports.of(name_hash(entry)), unit).is_some();
        !is_rival && kind(unit).zip(kind(user)).is_none_or(|(a, b)| a == b)
    }

    /// Whether `unit` is far from `root`, and only one of them is for a Cortex-M.
    fn is_for_another_core(&self, unit: usize, root: usize) -> bool {
        let [unit, root] = [unit, root].map(|it| self.unit(it));
        unit.recipe.options.is_m_profile() != root.recipe.options.is_m_profile()
            && paths::distance(root.file(), unit.file()).0 > 1
    }

    fn clashes(&self, unit: usize, members: &Members) -> bool {
        let mut strong = self.unit(unit).interface().exports.iter().filter(|(_, is_weak)| !is_weak);
        strong.any(|(name, _)| members.any(self.exports.of(*name), |it| !it.is_weak))
    }

    fn choose(&self, user: usize, definers: &[Definer], members: &Members, entry: &str) -> Option<usize> {
        let fits = |it: &&Definer| self.can_join(it.unit as usize, user, entry);
        if let [only] = definers {
            return fits(&only).then_some(only.unit as usize);
        }
        // A compiler's assembly and its IR for the same source often lie side by side.
        let is_unlike =
            |it: &&Definer| self.unit(it.unit as usize).recipe.language != self.unit(user).recipe.language;
        let rank = |definer: &&Definer| {
            let unit = definer.unit as usize;
            let distance = paths::distance(self.unit(user).file(), self.unit(unit).file());
            (self.clashes(unit, members), distance, definer.is_weak, is_unlike(definer))
        };
        // Where a thousand folders each have their own, this spares ranking them all.
        let beside = self.exports.beside(self.unit(user));
        let beside = beside.iter().take(definers.len()).filter_map(|unit| find(definers, *unit));
        let mut near =
            beside.filter(fits).filter(|it| !it.is_weak && !self.clashes(it.unit as usize, members));
        let near = near.clone().find(|it| !is_unlike(it)).or_else(|| near.next());
        near.or_else(|| definers.iter().filter(fits).min_by_key(rank)).map(|definer| definer.unit as usize)
    }

    /// A file beside `user` that has the label but does not export it, or else exports a name that is spelled
    /// nearly so. With that file in the link, the linker can say what is wrong.
    fn near_miss(&self, user: usize, name: &str, members: &Members, entry: &str) -> Option<usize> {
        let siblings = self.exports.beside(self.unit(user)).iter().copied();
        let siblings: Vec<usize> =
            siblings.filter(|at| !members.0.contains(at) && self.can_join(*at, user, entry)).collect();
        let symbols = || {
            siblings.iter().flat_map(|at| {
                let symbols = self.unit(*at).assembly().into_iter().flat_map(|it| &it.object.symbols);
                symbols.filter(|it| it.definition != Definition::Undefined).map(move |it| (*at, it))
            })
        };
        let find = |name: &str| symbols().find(|(at, it)| it.name == name && !self.clashes(*at, members));
        let exported =
            symbols().filter(|(_, it)| it.binding != Binding::Local).map(|(_, it)| it.name.as_str());
        find(name).or_else(|| find(nearest_name(name, exported)?)).map(|(at, _)| at)
    }
}
