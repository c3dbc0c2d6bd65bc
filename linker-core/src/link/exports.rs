//! Decides which symbols other modules see, and which of them the loader may bind elsewhere.

use rustc_hash::FxHashMap;

use super::Link;
use super::layout::Program;
use super::symbols::{GlobalIndex, Place};
use crate::display_name;
use crate::graph::{SymbolKind, Visibility};
use crate::input::SharedSymbol;
use crate::options::OutputKind;
use crate::script::ast::{Version, VersionPattern};
use crate::script::glob::Glob;

/// The index of the first version that a file defines, after "local" and the file's own name.
pub(crate) const FIRST_VERSION: u16 = 2;

impl Link {
    pub(super) fn choose_exports(&mut self, program: &Program<'_>) {
        if !self.is_dynamic() {
            return;
        }
        let versions: Vec<Version> =
            program.scripts.iter().flat_map(|script| script.commands.versions.clone()).collect();
        let scopes = Scopes::new(&versions);
        let named: Vec<Glob> =
            self.options.dynamic.exports.iter().map(|pattern| Glob::new(pattern)).collect();
        let mut seen_outside = vec![false; self.symbols.globals.len()];
        for library in self.libraries.iter().map(|library| &library.contents) {
            let names = library
                .imports
                .iter()
                .map(|(name, _)| *name)
                .chain(library.symbols.iter().map(|symbol| symbol.name));
            names
                .filter_map(|name| self.symbols.index(name))
                .for_each(|index| seen_outside[index as usize] = true);
        }
        let shared = self.options.output == OutputKind::Shared;
        let has_loader = shared || !self.libraries.is_empty();
        for index in self.symbols.indices() {
            let mut global = self.symbols[index];
            let options = &self.options.dynamic;
            if !global.is_defined_here() {
                let left_to_loader = global.weak && has_loader
                    || shared && !options.no_undefined
                    || self.options.ignore_undefined;
                global.preemptible = global.visibility == Visibility::Default
                    && (global.place == Place::Imported || left_to_loader);
                if !global.preemptible {
                    global.place = Place::Undefined;
                    self.symbols.imports.remove(&index);
                }
            } else if global.visibility <= Visibility::Protected && !self.is_from_hidden_archive(index) {
                let name = global.name.as_str();
                let scope = scopes.find(name);
                let is_named = named.iter().any(|glob| glob.matches(name));
                let symbolic = options.symbolic
                    || options.only_listed_are_preemptible
                    || options.symbolic_functions && global.kind == SymbolKind::Function;
                global.exported = (shared || options.export_all || is_named || seen_outside[index as usize])
                    && scope.is_none_or(|(_, global)| global);
                global.preemptible = global.exported
                    && shared
                    && global.visibility == Visibility::Default
                    && (is_named || !symbolic);
                if let Some((version, true)) = scope.filter(|(version, _)| versions[*version].name.is_some())
                {
                    self.dynamic.version_of.insert(index, FIRST_VERSION + version as u16);
                }
            }
            self.symbols[index] = global;
        }
        self.dynamic.versions = versions.into_iter().filter(|version| version.name.is_some()).collect();
    }

    /// A library offers its default versions under their plain names, but `.symver` may spell one out.
    pub(super) fn bind_default_versions(&mut self) {
        for index in self.symbols.indices().filter(|_| !self.libraries.is_empty()) {
            let global = self.symbols[index];
            let wanted = (global.place == Place::Undefined).then(|| global.name.as_str().split_once('@'));
            let Some((name, version)) = wanted.flatten() else { continue };
            let is_it = |shared: &SharedSymbol| {
                shared.symbol.name == name && shared.version.as_deref() == Some(version)
            };
            for (library, known) in (0..).zip(&self.libraries) {
                if let Some(at) = known.contents.symbols.iter().position(is_it) {
                    (self.symbols[index].place, self.symbols[index].kind) =
                        (Place::Imported, known.contents.symbols[at].symbol.kind);
                    self.symbols.imports.insert(index, (library, at as u32));
                    break;
                }
            }
        }
    }

    fn is_from_hidden_archive(&self, index: GlobalIndex) -> bool {
        self.options.dynamic.hidden_archives.iter().any(|hidden| {
            let name = self.definition(index).map(|symbol| self.file_name(symbol.file)).unwrap_or_default();
            name.split_once('(').is_some_and(|(archive, _)| hidden == "ALL" || hidden == archive)
        })
    }
}

/// A version script: an exact name beats a pattern, and `*` comes last.
struct Scopes<'a> {
    exact: FxHashMap<&'a str, (usize, bool)>,
    patterns: Vec<(usize, &'a VersionPattern)>,
}

impl<'a> Scopes<'a> {
    fn new(versions: &'a [Version]) -> Scopes<'a> {
        let all = versions
            .iter()
            .enumerate()
            .flat_map(|(index, version)| version.patterns.iter().map(move |pattern| (index, pattern)));
        let (exact, mut patterns): (Vec<_>, Vec<_>) =
            all.partition(|(_, pattern)| pattern.glob.is_exact() && !pattern.demangled);
        patterns.sort_by_key(|(index, pattern)| {
            (!pattern.glob.is_exact(), pattern.glob.matches_all(), !pattern.global, usize::MAX - index)
        });
        Scopes {
            exact: exact
                .iter()
                .rev()
                .map(|(index, pattern)| (pattern.glob.text.as_str(), (*index, pattern.global)))
                .collect(),
            patterns,
        }
    }

    /// The version that lists a name, and whether as global.
    fn find(&self, name: &str) -> Option<(usize, bool)> {
        let matches = |pattern: &VersionPattern| {
            if pattern.demangled {
                pattern.glob.matches(&display_name(name))
            } else {
                pattern.glob.matches(name)
            }
        };
        let by_pattern = || {
            self.patterns
                .iter()
                .find(|(_, pattern)| matches(pattern))
                .map(|(index, pattern)| (*index, pattern.global))
        };
        self.exact.get(name).copied().or_else(by_pattern)
    }
}
