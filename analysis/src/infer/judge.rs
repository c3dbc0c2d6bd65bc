//! Settles what kind of program some files make: its script, its entry, and how sure we can be that a name
//! which none of them defines is an error. See [`Certainty`].

use std::sync::Arc;

use addend_isa::Os;
use addend_syntax::FileId;
use smol_str::SmolStr;

use super::gather::Members;
use super::libc;
use super::programs::{Inference, RESET_HANDLERS};
use crate::model::program::{self, Certainty, Origin, Spec};
use crate::model::unit::{Import, Unit, name_hash};
use crate::{Language, paths, toolchain};

impl Inference<'_> {
    /// Whether something that inference does not pull in may define a name.
    pub(super) fn may_be_elsewhere(&self, user: &Unit, name: &str) -> bool {
        self.scripts.iter().any(|script| script.exports(name_hash(name))) || self.may_be_compiled(user, name)
    }

    fn may_be_compiled(&self, user: &Unit, name: &str) -> bool {
        let in_c = libc::c_name(user.target(), name);
        libc::may_define(in_c)
            || [name, in_c].iter().any(|name| self.model.plan.may_define(self.snapshot, name))
    }

    /// The program that these members make, and its script.
    pub(super) fn judge(&self, members: &Members, entry: &str) -> (Spec, Option<Arc<Unit>>) {
        let units: Vec<Arc<Unit>> = members.0.iter().map(|unit| Arc::clone(self.unit(*unit))).collect();
        let Some(root) = units.first() else { return (Spec::default(), None) };
        // Each with whether a source uses it: what a compiled object needs is none of our business.
        let mut undefined: Vec<(&SmolStr, bool)> = Vec::new();
        let is_unmet = |(name, _): &&Import| !members.define(self.exports.of(*name));
        let lacking = members.0.iter().filter(|at| self.needs[**at].iter().any(|it| is_unmet(&it)));
        for (unit, object) in lacking.filter_map(|at| Some((self.unit(*at), self.unit(*at).object()?))) {
            let unmet = unit.interface().imports.iter().filter(is_unmet);
            undefined.extend(
                unmet.map(|(_, symbol)| (&object.symbol(*symbol).name, unit.recipe.language.is_source())),
            );
        }
        let script = self.script(root, entry, &undefined);
        let is_hosted = entry == "main" && script.is_none() && program::is_hosted(&units);
        let defines = |script: &Arc<Unit>, name: &str| script.exports(name_hash(name));
        undefined.retain(|(name, _)| !script.is_some_and(|script| defines(script, name)));
        let lacks_script = script.is_none()
            && (root.recipe.options.target.os == Os::None || RESET_HANDLERS.contains(&entry));
        let is_excused = |(name, is_ours): &&(&SmolStr, bool)| {
            !is_ours
                // What a vendor's start-up file leaves to the script and the application, and armlink's regions.
                || lacks_script && (name.starts_with('_') || ["SystemInit", "main"].contains(&name.as_str()))
                || script.is_none() && name.starts_with("__") && name.ends_with("__")
                || name.contains("$$")
                || script.is_none() && self.scripts.iter().any(|script| defines(script, name))
                || self.may_be_compiled(root, name)
                || is_hosted && toolchain::has_installed(root.target(), name)
        };
        let mut excused: Vec<SmolStr> =
            undefined.iter().filter(is_excused).map(|(name, _)| (*name).clone()).collect();
        excused.sort_unstable();
        excused.dedup();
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
        (spec, script.cloned())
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
        let unread = self
            .exports
            .units
            .iter()
            .map(|at| self.unit(*at))
            .filter(|unit| unit.is_incomplete && unit.assembly().is_some());
        outside
            .chain(unread.map(|unit| unit.file()))
            .any(|file| matches!(paths::distance(root, file), (0, _) | (1, 0..=1)))
    }

    /// Whether a script is half of a pair, as in `-T memory.ld -T sections.ld`, so that it has no layout by itself.
    fn leans_on_a_neighbour(&self, unit: &Unit) -> bool {
        let has_memory = |unit: &Unit| {
            let document = self.snapshot.document(unit.file());
            document.is_some_and(|it| memchr::memmem::find(it.bytes(), b"MEMORY").is_some())
        };
        let is_other_half = |other: &&Arc<Unit>| {
            paths::distance(unit.file(), other.file()) == (0, 0)
                && other.script().is_some_and(|script| !script.lays_out())
                && has_memory(other)
        };
        unit.script().is_some_and(|script| script.includes.is_empty())
            && !has_memory(unit)
            && self.scripts.iter().any(is_other_half)
    }

    /// Whether a script uses a name that a makefile or a shell script gives its value.
    fn leans_on_a_flag(&self, unit: &Unit) -> bool {
        let passed = self.model.plan.passed_names(self.snapshot, unit.file());
        passed.iter().map(|(name, _)| name_hash(name)).any(|name| unit.imports(name) && !unit.exports(name))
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
                    && !self.leans_on_a_neighbour(unit)
                    && !self.leans_on_a_flag(unit)
            })
        };
        let candidates: Vec<&Arc<Unit>> = self.scripts.iter().copied().filter(fits).collect();
        let nearest = paths::plainly_nearest(root.file(), candidates.iter().map(|unit| unit.file()))?;
        candidates.into_iter().find(|unit| unit.file() == nearest)
    }
}
