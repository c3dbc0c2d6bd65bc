//! "Did you mean" for the globals and types that a file lacks.

use addend_syntax::nearest_name;
use rustc_hash::FxHashMap;

use crate::model::{Missing, Module, Problem};

/// Each search goes through all of a module's names, so only the first few get one.
const MAX_SEARCHES: usize = 20;

/// By where the module starts, since a file may have several.
#[derive(Default)]
pub(crate) struct Suggestions<'a>(FxHashMap<(u32, Missing), Option<&'a str>>);

impl<'a> Suggestions<'a> {
    pub fn add_to(&mut self, problem: &Problem, module: &'a Module) -> Problem {
        let Some(missing) = problem.missing.as_deref() else { return problem.clone() };
        let key = (module.range.start, missing.clone());
        let nearest = match self.0.len() < MAX_SEARCHES {
            true => *self.0.entry(key).or_insert_with(|| search(missing, module)),
            false => self.0.get(&key).copied().flatten(),
        };
        problem.clone().with_suggestion(if let Missing::Global(_) = missing { "@" } else { "%" }, nearest)
    }
}

fn search<'a>(missing: &Missing, module: &'a Module) -> Option<&'a str> {
    match missing {
        Missing::Global(name) => {
            nearest_name(name.text()?, module.globals.iter().filter_map(|it| it.name.text()))
        }
        Missing::Type(name) => {
            nearest_name(name.text()?, module.types.iter().filter_map(|it| it.name.text()))
        }
    }
}
