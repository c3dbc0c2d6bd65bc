//! Which files define and use a symbol that the linker sees, from the point of view of one file.

use std::sync::Arc;

use addend_isa::Target;
use addend_syntax::FileId;
use rustc_hash::FxHashSet;
use smol_str::{SmolStr, format_smolstr};

use super::Model;
use super::program::Program;
use super::unit::{Unit, name_hash};
use crate::infer::libc;
use crate::{Language, Snapshot, paths};

type Programs = FxHashSet<*const Program>;

fn could_link(one: &Unit, other: &Unit) -> bool {
    one.object().zip(other.object()).is_none_or(|(one, other)| one.target.arch == other.target.arch)
}

impl Model {
    /// The units that count by themselves.
    pub fn standing(&self) -> impl Iterator<Item = &Arc<Unit>> {
        self.units.iter().enumerate().filter(|(index, _)| self.stands_alone(*index)).map(|(_, unit)| unit)
    }

    fn programs_with<'a>(&self, units: impl IntoIterator<Item = &'a Arc<Unit>>) -> Programs {
        units.into_iter().flat_map(|unit| self.programs_of(unit)).map(Arc::as_ptr).collect()
    }

    fn is_in(&self, unit: &Arc<Unit>, programs: &Programs) -> bool {
        self.programs_of(unit).any(|program| programs.contains(&Arc::as_ptr(program)))
    }

    /// Of `definers`, those that `user` is linked with; or else all that it could be linked with.
    fn reached<'a>(&self, user: &Arc<Unit>, definers: &[&'a Arc<Unit>]) -> Vec<&'a Arc<Unit>> {
        if definers.len() <= 1 {
            return definers.to_vec();
        }
        let programs = self.programs_with([user]);
        let linked: Vec<_> = definers.iter().copied().filter(|unit| self.is_in(unit, &programs)).collect();
        if linked.is_empty() {
            definers.iter().copied().filter(|unit| could_link(unit, user)).collect()
        } else {
            linked
        }
    }

    /// All the units that define a name, and those of them that `file` means by it.
    fn definers(&self, file: FileId, name: u64) -> (Vec<&Arc<Unit>>, Vec<&Arc<Unit>>) {
        let all: Vec<_> = self.standing().filter(|unit| unit.exports(name)).collect();
        let mut users = self.units_of(file).peekable();
        let meant = if users.peek().is_none() {
            all.clone()
        } else {
            users.flat_map(|user| self.reached(user, &all)).collect()
        };
        (all, meant)
    }
}

impl Snapshot {
    /// The files whose definition of `name` a use in `file` can lead to.
    pub(crate) fn definers(&self, file: FileId, name: &str) -> Vec<FileId> {
        let (_, meant) = self.model().definers(file, name_hash(name));
        let is_settled = meant.iter().any(|unit| {
            unit.recipe.language.is_source() && unit.interface().exports.contains(&(name_hash(name), false))
        });
        let mut files: Vec<FileId> = meant.iter().map(|unit| unit.file()).collect();
        files.extend(if is_settled { Vec::new() } else { self.c_files(file, name) });
        files
    }

    /// The files that have the same symbol in mind by `name` as `file` does.
    pub(crate) fn users(&self, file: FileId, name: &str) -> Vec<FileId> {
        let (model, hash) = (self.model(), name_hash(name));
        let (all, meant) = model.definers(file, hash);
        // A thousand programs can each have a symbol of this name, so no user goes through all the definers.
        let (with_any, with_meant) =
            (model.programs_with(all.iter().copied()), model.programs_with(meant.iter().copied()));
        let reaches_meant = |unit: &Arc<Unit>| match all.len() {
            0 => true,
            1 => !meant.is_empty(),
            _ if model.is_in(unit, &with_any) => model.is_in(unit, &with_meant),
            _ => meant.iter().any(|definer| could_link(definer, unit)),
        };
        let meant_units: FxHashSet<*const Unit> = meant.iter().map(|unit| Arc::as_ptr(unit)).collect();
        let users = model.standing().filter(|unit| {
            meant_units.contains(&Arc::as_ptr(unit)) || unit.imports(hash) && reaches_meant(unit)
        });
        users.map(|unit| unit.file()).chain(self.c_files(file, name)).collect()
    }

    /// The targets of the units that define or use a symbol.
    fn targets_with(&self, symbol: &str) -> impl Iterator<Item = &Target> {
        let hash = name_hash(symbol);
        let units = self.model().standing().filter(move |unit| unit.exports(hash) || unit.imports(hash));
        units.filter_map(|unit| Some(&unit.object()?.target))
    }

    /// What C calls a symbol of the workspace.
    pub(crate) fn name_in_c<'a>(&self, symbol: &'a str) -> &'a str {
        let target = symbol.starts_with('_').then(|| self.targets_with(symbol).next()).flatten();
        target.map_or(symbol, |target| libc::c_name(target, symbol))
    }

    /// The symbol that a name in C stands for.
    pub(crate) fn symbol_of_c(&self, name: &str) -> SmolStr {
        let prefixed = format_smolstr!("_{name}");
        let is_prefixed = self.name_in_c(&prefixed) == name && self.targets_with(name).next().is_none();
        if is_prefixed { prefixed } else { name.into() }
    }

    /// The C files that mention `name`, the nearest to `file` first.
    fn c_files(&self, file: FileId, name: &str) -> Vec<FileId> {
        let mentions = self.model().plan.mentions(self, self.name_in_c(name)).into_iter();
        let mut files: Vec<_> =
            mentions.filter(|(_, language)| *language == Language::C).map(|(file, _)| file).collect();
        files.sort_by_cached_key(|other| paths::distance(file, *other));
        files
    }

    /// The C sources and headers that may define a symbol.
    pub(crate) fn c_definers(&self, symbol: &str) -> impl Iterator<Item = FileId> {
        let name = self.name_in_c(symbol);
        let defines = move |(file, language): &(FileId, Language)| {
            *language == Language::C && self.document(*file).is_some_and(|it| crate::c::may_define(&it, name))
        };
        self.model().plan.mentions(self, name).into_iter().filter(defines).map(|(file, _)| file)
    }

    /// A file that has `name` and that a rename could not change.
    pub(crate) fn unreadable_user(&self, file: FileId, name: &str) -> Option<FileId> {
        let plan = &self.model().plan;
        let is_code = |file: &FileId| file.path().extension().is_some_and(|it| it != "mk" && it != "txt");
        let outside = plan
            .mentions(self, self.name_in_c(name))
            .into_iter()
            .filter(|(_, language)| *language == Language::Other);
        let mut linked = self.users(file, name).into_iter();
        linked
            .find(|user| self.language(*user) == Some(Language::Binary))
            .or_else(|| outside.map(|(file, _)| file).find(is_code))
    }

    /// The other units whose names `file` can use: those of its programs, then any that starts none.
    pub(crate) fn visible_units(&self, file: FileId) -> Vec<&Arc<Unit>> {
        let model = self.model();
        let own: Vec<_> = model.units_of(file).take(1).collect();
        let linked = own.iter().flat_map(|unit| model.programs_of(unit)).flat_map(|program| program.units());
        let free =
            model.standing().filter(|unit| !unit.interface().has_start && unit.recipe.language.is_source());
        let mut seen: FxHashSet<_> = own.iter().map(|unit| unit.file()).collect();
        linked.chain(free).filter(|unit| seen.insert(unit.file())).collect()
    }

    /// The assembly, IR and script files that are checked, by path.
    pub fn source_files(&self) -> Vec<FileId> {
        let recipes = self.model().plan.slots.iter().map(|slot| &slot.recipe);
        let mut files: Vec<FileId> =
            recipes.filter(|it| it.language.is_source()).map(|recipe| recipe.file).collect();
        files.sort_by_key(|file| file.path());
        files.dedup();
        files
    }
}
