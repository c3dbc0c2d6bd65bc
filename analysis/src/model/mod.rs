//! The units and programs of one snapshot, made from those of the one before.

pub(crate) mod plan;
pub(crate) mod program;
pub(crate) mod reads;
mod symbols;
pub(crate) mod unit;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use addend_syntax::FileId;
use rustc_hash::FxHashMap;

use self::plan::{Plan, Slot};
use self::program::{Origin, Program};
use self::unit::Unit;
use crate::infer::programs::{self, Memo};
use crate::{Snapshot, workers};

#[derive(Default)]
pub(crate) struct Model {
    pub plan: Arc<Plan>,
    /// One for each slot of the plan.
    pub units: Vec<Arc<Unit>>,
    /// For each file that other files include, their units.
    includers: FxHashMap<FileId, Vec<usize>>,
    pub memo: Memo,
    /// Every unit with an object is in at least one, if only as a fragment.
    pub programs: Vec<Arc<Program>>,
    /// The programs that each unit is in, by its address.
    memberships: OnceLock<FxHashMap<usize, Vec<usize>>>,
}

/// What snapshots share.
#[derive(Default)]
pub(crate) struct Cache {
    /// Locked while a model is made, so that no work is done twice.
    latest: Mutex<(Arc<Plan>, Arc<Model>)>,
    pub done: AtomicUsize,
    pub total: AtomicUsize,
}

/// A stale snapshot unwinds through these locks, and leaves what they guard whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    pub fn model(&self, snapshot: &Snapshot) -> Arc<Model> {
        let (plan, latest) = &mut *lock(&self.latest);
        snapshot.stop_if_stale();
        *plan = Plan::update(plan, snapshot);
        let units = self.units(plan, snapshot);
        let mut includers: FxHashMap<FileId, Vec<usize>> = FxHashMap::default();
        for (index, unit) in units.iter().enumerate() {
            unit.reads.files().skip(1).for_each(|file| includers.entry(file).or_default().push(index));
        }
        let mut model = Model { plan: Arc::clone(plan), units, includers, ..Model::default() };
        let pool: Vec<usize> = (0..model.units.len())
            .filter(|&unit| plan.slots[unit].is_free && model.stands_alone(unit))
            .collect();
        let (inferred, memo) = programs::infer(snapshot, &model, pool, latest);
        model.memo = memo;
        let mut programs = program::configured(&model);
        programs.extend(inferred);
        programs.extend(program::fragments(&model, &programs));
        model.programs = program::reuse(programs, &latest.programs);

        let model = Arc::new(model);
        let retired = std::mem::replace(latest, Arc::clone(&model));
        if !retired.units.is_empty() {
            // Freeing a large unit takes milliseconds, which the diagnostics need not wait for.
            workers::discard(retired);
        }
        model
    }

    fn units(&self, plan: &Plan, snapshot: &Snapshot) -> Vec<Arc<Unit>> {
        let is_current = |slot: &Slot| {
            lock(&slot.latest).as_ref().is_some_and(|it| it.reads.still_hold(snapshot, it.file()))
        };
        let outdated: Vec<&Slot> = plan.slots.iter().filter(|slot| !is_current(slot)).collect();
        self.done.store(0, Ordering::Relaxed);
        self.total.store(outdated.len(), Ordering::Relaxed);
        snapshot.for_each(&outdated, |slot| {
            let previous = lock(&slot.latest).clone();
            if let Some(unit) = Unit::make(&slot.recipe, snapshot, previous.as_deref()) {
                *lock(&slot.latest) = Some(Arc::new(unit));
                self.done.fetch_add(1, Ordering::Relaxed);
            }
        });
        plan.slots.iter().filter_map(|slot| lock(&slot.latest).clone()).collect()
    }
}

impl Model {
    /// Whether a unit counts by itself. A file that others include is checked as part of them instead.
    pub fn stands_alone(&self, index: usize) -> bool {
        let unit = &self.units[index];
        let Some(includers) = self.includers.get(&unit.file()) else { return true };
        // Files that include each other would otherwise all go unchecked.
        let is_mutual = |other: &usize| unit.reads.files().any(|file| file == self.units[*other].file());
        includers.iter().all(is_mutual)
            || self.plan.configured.iter().any(|it| it.members.contains(&index) || it.script == Some(index))
    }

    /// The units that a file's text is part of, its own first.
    pub fn units_of(&self, file: FileId) -> impl Iterator<Item = &Arc<Unit>> {
        let own = self.plan.by_file.get(&file).into_iter().flatten().filter(|unit| self.stands_alone(**unit));
        own.chain(self.includers.get(&file).into_iter().flatten()).map(|unit| &self.units[*unit])
    }

    pub fn programs_of(&self, unit: &Arc<Unit>) -> impl Iterator<Item = &Arc<Program>> + use<'_> {
        let memberships = self.memberships.get_or_init(|| {
            let mut memberships: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (index, program) in self.programs.iter().enumerate() {
                program
                    .units()
                    .for_each(|unit| memberships.entry(Arc::as_ptr(unit).addr()).or_default().push(index));
            }
            memberships
        });
        memberships.get(&Arc::as_ptr(unit).addr()).into_iter().flatten().map(|index| &self.programs[*index])
    }

    pub fn whole_programs(&self) -> impl Iterator<Item = &Arc<Program>> {
        self.programs.iter().filter(|program| program.spec.origin != Origin::Fragment)
    }
}
