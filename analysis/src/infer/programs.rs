//! Finds the programs of a workspace that does not list them.
//!
//! A file with an entry point roots a program (`gather`, then `judge`). Most edits leave every file's exports as
//! they were, and then only the programs that hold the edited file are worked out again.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::exports::Exports;
use super::gather::Members;
use crate::model::Model;
use crate::model::program::{Program, Spec};
use crate::model::unit::{Import, Unit};
use crate::{Snapshot, paths};

pub(crate) const RESET_HANDLERS: &[&str] = &["Reset_Handler", "reset_handler", "ResetISR"];

/// What one inference leaves for the next. Units are known by their index in the model.
#[derive(Default)]
pub(crate) struct Memo {
    pool: Vec<usize>,
    exports: Arc<Exports>,
    needs: Vec<Arc<[Import]>>,
    /// By root, each program that can only change if one of its members does.
    settled: FxHashMap<usize, Arc<Found>>,
}

struct Found {
    members: Members,
    spec: Spec,
    script: Option<Arc<Unit>>,
}

pub(super) struct Inference<'a> {
    pub snapshot: &'a Snapshot,
    pub model: &'a Model,
    pub exports: &'a Exports,
    /// For each unit, the result of [`Exports::needs`].
    pub needs: &'a [Arc<[Import]>],
    pub scripts: Vec<&'a Arc<Unit>>,
}

/// Whether an edit to a unit is nothing to the programs that it is not in.
fn looks_the_same(new: &Arc<Unit>, old: &Arc<Unit>) -> bool {
    Arc::ptr_eq(new, old)
        || new.assembly().is_some() == old.assembly().is_some()
            && new.is_incomplete == old.is_incomplete
            && new.object().map(|it| &it.target) == old.object().map(|it| &it.target)
            && new.interface().exports == old.interface().exports
            && new.interface().has_start == old.interface().has_start
}

/// The programs among the units of `pool`.
pub(crate) fn infer(
    snapshot: &Snapshot,
    model: &Model,
    pool: Vec<usize>,
    earlier: &Model,
) -> (Vec<Program>, Memo) {
    let (scripts, sources): (Vec<usize>, Vec<usize>) =
        pool.iter().partition(|at| model.units[**at].recipe.language == crate::Language::Script);
    let is_alike = Arc::ptr_eq(&model.plan, &earlier.plan)
        && pool == earlier.memo.pool
        && sources.iter().all(|at| looks_the_same(&model.units[*at], &earlier.units[*at]));
    let is_unchanged = |at: &usize| is_alike && Arc::ptr_eq(&model.units[*at], &earlier.units[*at]);
    let exports = if is_alike {
        Arc::clone(&earlier.memo.exports)
    } else {
        Arc::new(Exports::new(&model.units, sources))
    };
    let mut needs = vec![Arc::default(); model.units.len()];
    for at in &exports.units {
        needs[*at] = if is_unchanged(at) {
            Arc::clone(&earlier.memo.needs[*at])
        } else {
            exports.needs(&model.units[*at])
        };
    }
    let has_same_scripts = scripts.iter().all(is_unchanged);
    let scripts = scripts.iter().map(|at| &model.units[*at]).filter(|unit| unit.script().is_some()).collect();
    let inference = Inference { snapshot, model, exports: &exports, needs: &needs, scripts };

    let (mut programs, mut settled) = (Vec::new(), FxHashMap::default());
    let mut taken = FxHashSet::default();
    let roots = inference.roots();
    if snapshot.inputs().scope.is_program {
        let members = Members(exports.units.iter().copied().collect());
        programs.push(
            inference.program(&inference.found(members, roots.first().map_or("_start", |(_, entry)| entry))),
        );
    }
    for (root, entry) in roots.iter().filter(|_| !snapshot.inputs().scope.is_program) {
        if taken.contains(root) {
            continue;
        }
        let known = earlier
            .memo
            .settled
            .get(root)
            .filter(|it| has_same_scripts && it.members.0.iter().all(is_unchanged));
        let (found, is_settled) = known.map(|it| (Arc::clone(it), true)).unwrap_or_else(|| {
            snapshot.stop_if_stale();
            let (members, is_settled) = inference.gather(*root, entry);
            (Arc::new(inference.found(members, entry)), is_settled)
        });
        taken.extend(found.members.0.iter().copied());
        programs.push(inference.program(&found));
        settled.extend(is_settled.then_some((*root, found)));
    }
    make_names_unique(&mut programs);
    (programs, Memo { pool, exports, needs, settled })
}

impl Inference<'_> {
    pub fn unit(&self, index: usize) -> &Arc<Unit> {
        &self.model.units[index]
    }

    /// Each unit with an entry point, and the name of that. An earlier one can take in a later one.
    fn roots(&self) -> Vec<(usize, SmolStr)> {
        let defining = |name: &str| {
            let name = SmolStr::new(name);
            self.exports.named(&name).map(move |unit| (unit, name.clone()))
        };
        let starting = |is_root: &dyn Fn(&Unit) -> bool| {
            let units = self.exports.units.iter().filter(|at| is_root(self.unit(**at)));
            units.map(|at| (*at, SmolStr::new_inline("_start"))).collect::<Vec<_>>()
        };
        let named_by_scripts = self.scripts.iter().filter_map(|unit| unit.script_entry());
        let firmware: indexmap::IndexSet<&str> =
            RESET_HANDLERS.iter().copied().chain(named_by_scripts).filter(|name| *name != "_start").collect();
        let mut roots: Vec<_> = firmware.into_iter().flat_map(defining).collect();
        roots.extend(starting(&|unit| unit.interface().has_start));
        roots.extend(defining("main"));
        let apples = self.exports.named("_main").filter(|at| self.unit(*at).has_main());
        roots.extend(apples.map(|at| (at, SmolStr::new_inline("main"))));
        roots.extend(starting(&|unit| Some(unit.file()) == self.snapshot.inputs().scope.root));
        roots
    }

    fn found(&self, members: Members, entry: &str) -> Found {
        let (spec, script) = self.judge(&members, entry);
        Found { members, spec, script }
    }

    fn program(&self, found: &Found) -> Program {
        let units = found.members.0.iter().map(|at| Arc::clone(self.unit(*at))).collect();
        Program::new(found.spec.clone(), units, found.script.clone())
    }
}

/// A name is also that of the output file, and many a root is called `main.s`.
fn make_names_unique(programs: &mut [Program]) {
    let mut counts: FxHashMap<SmolStr, usize> = FxHashMap::default();
    programs.iter().for_each(|program| *counts.entry(program.spec.name.as_str().into()).or_default() += 1);
    let repeated: Vec<bool> = programs.iter().map(|program| counts[program.spec.name.as_str()] > 1).collect();
    for (program, _) in programs.iter_mut().zip(repeated).filter(|(_, is_repeated)| *is_repeated) {
        let folder = program.root().and_then(|root| paths::folder(root).file_name()).unwrap_or_default();
        let mut name = format!("{}-{}", folder.to_string_lossy(), program.spec.name);
        while let Some(count) = counts.get_mut(name.as_str()) {
            *count += 1;
            name = format!("{name}-{count}");
        }
        counts.insert(name.as_str().into(), 1);
        program.spec.name = name;
    }
}
