//! Finds the programs of a workspace that does not list them.
//!
//! A file with an entry point roots a program, and pulls in the files that it needs as a linker pulls members
//! from an archive, the nearest first. Whatever stays undefined is then judged: see [`Certainty`].

use std::path::Path;
use std::sync::Arc;

use addend_isa::Os;
use addend_linker_core::graph::{Binding, Definition};
use addend_syntax::{FileId, nearest_name};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::libc;
use crate::model::Model;
use crate::model::program::{self, Certainty, Origin, Program, Spec};
use crate::model::unit::{Unit, name_hash};
use crate::{Language, Snapshot, paths};

const RESET_HANDLERS: &[&str] = &["Reset_Handler", "reset_handler", "ResetISR"];

const MAX_NEAR_MISSES: usize = 16;

/// A unit with its index in the model.
type Indexed = (usize, Arc<Unit>);

/// Who defines each name.
#[derive(Default)]
pub(crate) struct Exports {
    units: Vec<Indexed>,
    definers: Arc<FxHashMap<u64, SmallVec<[Definer; 2]>>>,
    by_folder: Arc<FxHashMap<&'static Path, Vec<usize>>>,
}

#[derive(Clone, Copy)]
struct Definer {
    unit: u32,
    is_weak: bool,
}

impl Exports {
    /// Most edits leave every file's exports as they were, and the table with them.
    pub fn update(previous: &Exports, units: &[Arc<Unit>], pool: &[usize]) -> Arc<Exports> {
        let units: Vec<_> = pool
            .iter()
            .map(|&at| (at, Arc::clone(&units[at])))
            .filter(|(_, unit)| unit.script().is_none())
            .collect();
        let is_same = |((at, unit), (was_at, was)): (&Indexed, &Indexed)| {
            at == was_at
                && (Arc::ptr_eq(unit, was)
                    || unit.file() == was.file() && unit.interface().exports == was.interface().exports)
        };
        if units.len() == previous.units.len() && units.iter().zip(&previous.units).all(is_same) {
            return Arc::new(Exports {
                units,
                definers: Arc::clone(&previous.definers),
                by_folder: Arc::clone(&previous.by_folder),
            });
        }
        let mut definers: FxHashMap<_, SmallVec<_>> = FxHashMap::default();
        definers.reserve(previous.definers.len());
        let mut by_folder: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (at, unit) in &units {
            by_folder.entry(paths::folder(unit.file())).or_default().push(*at);
            for &(name, is_weak) in &unit.interface().exports {
                definers.entry(name).or_default().push(Definer { unit: *at as u32, is_weak });
            }
        }
        Arc::new(Exports { units, definers: Arc::new(definers), by_folder: Arc::new(by_folder) })
    }

    fn of(&self, name: u64) -> &[Definer] {
        self.definers.get(&name).map_or(&[], |definers| definers)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = usize> {
        self.of(name_hash(name)).iter().map(|definer| definer.unit as usize)
    }
}

pub(crate) fn infer(snapshot: &Snapshot, model: &Model, exports: &Exports, pool: &[usize]) -> Vec<Program> {
    let scripts =
        pool.iter().map(|unit| &model.units[*unit]).filter(|unit| unit.script().is_some()).collect();
    let inference = Inference { snapshot, model, exports, scripts };
    let mut roots: Vec<(usize, SmolStr)> = Vec::new();
    let named_by_scripts = inference.scripts.iter().filter_map(|unit| unit.script_entry()).map(SmolStr::new);
    let firmware =
        RESET_HANDLERS.iter().map(SmolStr::new).chain(named_by_scripts).filter(|name| name != "_start");
    roots.extend(
        firmware.flat_map(|name| exports.named(&name).map(|unit| (unit, name.clone())).collect::<Vec<_>>()),
    );
    roots.extend(
        pool.iter()
            .filter(|unit| model.units[**unit].interface().has_start)
            .map(|unit| (*unit, "_start".into())),
    );
    roots.extend(exports.named("main").map(|unit| (unit, "main".into())));
    let forced = pool.iter().filter(|unit| Some(model.units[**unit].file()) == snapshot.inputs().scope.root);
    roots.extend(forced.map(|unit| (*unit, "_start".into())));
    if snapshot.inputs().scope.is_program {
        let members = exports.units.iter().map(|(unit, _)| *unit).collect();
        return vec![inference.program(members, roots.first().map_or("_start", |(_, entry)| entry))];
    }
    let mut taken = FxHashSet::default();
    let mut programs = Vec::new();
    for (root, entry) in roots {
        if !taken.contains(&root) {
            let members = inference.gather(root, &entry);
            taken.extend(members.iter().copied());
            programs.push(inference.program(members, &entry));
        }
    }
    // A name is also that of the output file, and many a root is called `main.s`.
    let mut counts: FxHashMap<String, usize> = FxHashMap::default();
    programs.iter().for_each(|program| *counts.entry(program.spec.name.clone()).or_default() += 1);
    let mut names = FxHashSet::default();
    for program in &mut programs {
        let folder = program
            .root()
            .and_then(|root| paths::folder(root).file_name())
            .unwrap_or_default()
            .to_string_lossy();
        let name = &mut program.spec.name;
        let base = if counts[name] > 1 { format!("{folder}-{name}") } else { name.clone() };
        let mut numbered =
            std::iter::once(base.clone()).chain((2..).map(|number| format!("{base}-{number}")));
        *name = numbered.find(|name| names.insert(name.clone())).unwrap_or_default();
    }
    programs
}

struct Inference<'a> {
    snapshot: &'a Snapshot,
    model: &'a Model,
    exports: &'a Exports,
    scripts: Vec<&'a Arc<Unit>>,
}

struct Members {
    order: Vec<usize>,
    has: Vec<bool>,
}

impl Members {
    fn new(units: Vec<usize>, count: usize) -> Members {
        let mut members = Members { order: Vec::new(), has: vec![false; count] };
        units.into_iter().for_each(|unit| members.add(unit));
        members
    }

    fn add(&mut self, unit: usize) {
        if !std::mem::replace(&mut self.has[unit], true) {
            self.order.push(unit);
        }
    }

    fn define(&self, definers: &[Definer]) -> bool {
        definers.iter().any(|definer| self.has[definer.unit as usize])
    }
}

impl Inference<'_> {
    fn unit(&self, index: usize) -> &Arc<Unit> {
        &self.model.units[index]
    }

    fn gather(&self, root: usize, entry: &str) -> Vec<usize> {
        let mut members = Members::new(vec![root], self.model.units.len());
        let mut missing = Vec::new();
        let mut next = 0;
        while let Some(&user) = members.order.get(next) {
            let unit = self.unit(user);
            for &(name, symbol) in &unit.interface().imports {
                let definers = self.exports.of(name);
                if !members.define(definers) {
                    match self.choose(user, definers, &members, entry) {
                        Some(chosen) => members.add(chosen),
                        None => {
                            missing.extend(unit.object().map(|object| (user, &object.symbol(symbol).name)))
                        }
                    }
                }
            }
            // A default handler gives way to a real one beside it.
            for (name, _) in unit.interface().exports.iter().filter(|(_, is_weak)| *is_weak) {
                let mut strong = self.exports.of(*name).iter().filter(|definer| !definer.is_weak);
                if let (Some(only), None) = (strong.next(), strong.next())
                    && !self.clashes(only.unit as usize, &members)
                    && !self.unit(only.unit as usize).exports(name_hash("main"))
                    && let Some(chosen) = self.choose(user, &[*only], &members, entry)
                    && paths::distance(unit.file(), self.unit(chosen).file()).0 <= 1
                {
                    members.add(chosen);
                }
            }
            next += 1;
            // Past a few, what is missing is a library and not a slip.
            missing.truncate(MAX_NEAR_MISSES);
            while next == members.order.len()
                && let Some((user, name)) = missing.pop()
            {
                self.near_miss(user, name, &members, entry).into_iter().for_each(|unit| members.add(unit));
            }
        }
        members.order
    }

    fn is_compatible(&self, a: usize, b: usize) -> bool {
        let kind = |unit| self.unit(unit).object().map(|object| (object.target.arch, object.target.format()));
        kind(a).zip(kind(b)).is_none_or(|(a, b)| a == b)
    }

    /// Whether a unit is the root of another program of the same kind.
    fn is_rival(&self, unit: usize, entry: &str) -> bool {
        let has_start = self.unit(unit).interface().has_start;
        has_start && (entry == "_start" || entry == "main")
            || self.exports.named(entry).any(|other| other == unit)
    }

    fn clashes(&self, unit: usize, members: &Members) -> bool {
        let strong = self.unit(unit).interface().exports.iter().filter(|(_, is_weak)| !is_weak);
        strong
            .flat_map(|(name, _)| self.exports.of(*name))
            .any(|it| !it.is_weak && members.has[it.unit as usize])
    }

    fn choose(&self, user: usize, definers: &[Definer], members: &Members, entry: &str) -> Option<usize> {
        let fits = |it: &&Definer| {
            self.is_compatible(user, it.unit as usize) && !self.is_rival(it.unit as usize, entry)
        };
        let candidates: SmallVec<[&Definer; 2]> = definers.iter().filter(fits).collect();
        if let [only] = candidates[..] {
            return Some(only.unit as usize);
        }
        let rank = |definer: &&Definer| {
            let unit = definer.unit as usize;
            (
                self.clashes(unit, members),
                paths::distance(self.unit(user).file(), self.unit(unit).file()),
                definer.is_weak,
            )
        };
        candidates.into_iter().min_by_key(rank).map(|definer| definer.unit as usize)
    }

    /// A file beside `user` that has the label but does not export it, or else exports a name that is spelled
    /// nearly so. With that file in the link, the linker can say what is wrong.
    fn near_miss(&self, user: usize, name: &str, members: &Members, entry: &str) -> Option<usize> {
        if libc::may_define(name) || self.model.plan.may_define(self.snapshot, name) {
            return None;
        }
        let folder = paths::folder(self.unit(user).file());
        let siblings = self.exports.by_folder.get(folder)?.iter().copied();
        let siblings: Vec<usize> = siblings
            .filter(|at| !members.has[*at] && self.is_compatible(user, *at) && !self.is_rival(*at, entry))
            .collect();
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

    fn program(&self, members: Vec<usize>, entry: &str) -> Program {
        let members = Members::new(members, self.model.units.len());
        let units: Vec<Arc<Unit>> = members.order.iter().map(|unit| Arc::clone(self.unit(*unit))).collect();
        let Some(root) = units.first() else { return Program::new(Spec::default(), units, None) };
        // Each with whether a source uses it: what a compiled object needs is none of our business.
        let mut undefined: Vec<(&SmolStr, bool)> = Vec::new();
        for (unit, object) in units.iter().filter_map(|unit| Some((unit, unit.object()?))) {
            let unmet =
                unit.interface().imports.iter().filter(|(name, _)| !members.define(self.exports.of(*name)));
            undefined.extend(
                unmet.map(|(_, symbol)| (&object.symbol(*symbol).name, unit.recipe.language.is_source())),
            );
        }
        let script = self.script(root, entry, &undefined);
        let is_hosted = entry == "main" && script.is_none() && program::is_hosted(&units);
        let defines = |script: &Arc<Unit>, name: &str| script.exports(name_hash(name));
        undefined.retain(|(name, _)| !script.is_some_and(|script| defines(script, name)));
        let is_excused = |(name, is_ours): &&(&SmolStr, bool)| {
            !is_ours
                || libc::may_define(name)
                || script.is_none() && self.scripts.iter().any(|script| defines(script, name))
                || self.model.plan.may_define(self.snapshot, name)
        };
        let mut excused: Vec<SmolStr> =
            undefined.iter().filter(is_excused).map(|(name, _)| (*name).clone()).collect();
        excused.sort_unstable();
        excused.dedup();
        let lacks_script = script.is_none()
            && (root.recipe.options.target.os == Os::None || RESET_HANDLERS.contains(&entry));
        let is_doubtful = !undefined.is_empty()
            && (entry == "main"
                || lacks_script
                || !excused.is_empty()
                || self.has_unseen_neighbours(root.file()));
        let script_entry = script.and_then(|script| script.script_entry());
        let spec = Spec {
            name: root.file().path().file_prefix().unwrap_or_default().to_string_lossy().into_owned(),
            origin: Origin::Inferred,
            entry: (entry != "_start" && !is_hosted && script_entry.is_none()).then(|| entry.to_owned()),
            is_hosted,
            certainty: if is_doubtful { Certainty::Doubtful } else { Certainty::Whole },
            excused,
            ..Spec::default()
        };
        let script = script.cloned();
        Program::new(spec, units, script)
    }

    /// Whether code that we cannot link is close enough to be part of the program.
    fn has_unseen_neighbours(&self, root: FileId) -> bool {
        let plan = &self.model.plan;
        let is_code = |file: FileId, language| match language {
            Language::Binary => !plan.is_build_product(file),
            _ => file
                .path()
                .extension()
                .is_some_and(|it| !["h", "mk", "txt", "s", "S", "asm"].iter().any(|plain| it == *plain)),
        };
        let outside =
            plan.outside.iter().filter(|(file, language)| is_code(*file, *language)).map(|(file, _)| *file);
        let unread =
            self.exports.units.iter().filter(|(_, unit)| unit.is_incomplete && unit.assembly().is_some());
        outside
            .chain(unread.map(|(_, unit)| unit.file()))
            .any(|file| matches!(paths::distance(root, file), (0, _) | (1, 0..=1)))
    }

    /// The one script that is plainly meant for this root.
    fn script(&self, root: &Unit, entry: &str, undefined: &[(&SmolStr, bool)]) -> Option<&Arc<Unit>> {
        let scope = &self.snapshot.inputs().scope;
        let given = root.recipe.options.script.as_deref().map(paths::file_id);
        if given.is_some() || scope.is_program {
            return self.scripts.iter().copied().find(|unit| given.is_none_or(|given| unit.file() == given));
        }
        let fits = |unit: &&Arc<Unit>| {
            unit.script().is_some_and(|script| {
                let supplies = undefined.iter().any(|(name, _)| unit.exports(name_hash(name.as_bytes())));
                let (up, down) = paths::distance(root.file(), unit.file());
                let is_near = (up, down) == (0, 0) && entry != "main"
                    || up <= 1 && unit.script_entry() == Some(entry) && entry != "_start";
                script.lays_out()
                    && unit.script_entry().is_none_or(|name| name == entry)
                    && (supplies || is_near)
            })
        };
        let candidates: Vec<&Arc<Unit>> = self.scripts.iter().copied().filter(fits).collect();
        let nearest = paths::plainly_nearest(root.file(), candidates.iter().map(|unit| unit.file()))?;
        candidates.into_iter().find(|unit| unit.file() == nearest)
    }
}
