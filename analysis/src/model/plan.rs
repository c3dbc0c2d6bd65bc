//! Decides which files are read, and with what options.
//!
//! The options come from a program in `addend.toml`, else `compile_commands.json`, else the top of
//! `addend.toml`, else inference. The command line goes on top. Typing seldom changes any of that, so a plan
//! lasts until the evidence in an open file changes, or something other than typing happens.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use addend_isa::{Options, Target};
use addend_syntax::preprocess::Define;
use addend_syntax::{Diagnostic, FileId};
use dashmap::DashMap;
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::reads::WORKSPACE_FOLDER;
use super::unit::Unit;
use crate::config::compile_commands::CompileCommands;
use crate::config::{self, Config};
use crate::infer::evidence::Evidence;
use crate::infer::outside::{MacroDefiners, PassedNames, Words};
use crate::infer::target::{Guess, Neighbours};
use crate::{Language, Snapshot, paths, workers};

/// How to make one unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub file: FileId,
    pub language: Language,
    pub options: Options,
    /// Whether somebody stated the flags. If not, a missing header may only mean that we lack one.
    pub is_stated: bool,
    /// What the file looks like assembly for, where that is not GNU-style Arm.
    pub foreign: Option<&'static str>,
    pub guess: Guess,
}

impl Recipe {
    fn new(file: FileId, language: Language, options: Options, is_stated: bool) -> Recipe {
        Recipe { file, language, options, is_stated, foreign: None, guess: Guess::default() }
    }

    /// Whether nobody has said what the file is for.
    pub fn is_guessed(&self) -> bool {
        !self.options.explicit_target && !self.is_stated
    }

    pub fn is_preprocessed(&self) -> bool {
        self.options.preprocesses(self.file.path())
    }
}

/// What kernels and boot loaders define for their assembly, to hide the C in their headers from it.
pub(crate) const CUSTOMARY_MACROS: [&str; 2] = ["__ASSEMBLY__", "_ASMLANGUAGE"];

pub(crate) struct Slot {
    pub recipe: Arc<Recipe>,
    /// Whether inference may put it in a program.
    pub is_free: bool,
    /// The unit that was last made from the recipe, for any snapshot.
    pub latest: Arc<Mutex<Option<Arc<Unit>>>>,
}

/// A program of `addend.toml`, by indices into the plan.
pub(crate) struct Configured {
    pub config: usize,
    pub program: usize,
    pub members: Vec<usize>,
    pub script: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Plan {
    epoch: u64,
    /// What each open file contributed: the evidence in a source that we read, and the version of anything else.
    open: Vec<(FileId, Result<Evidence, u64>)>,
    commands: (Vec<Option<u64>>, Arc<CompileCommands>),
    /// The deepest folder first.
    pub configs: Vec<Config>,
    pub configured: Vec<Configured>,
    pub slots: Vec<Slot>,
    pub by_file: FxHashMap<FileId, Vec<usize>>,
    /// The files that we do not link but that may define or use symbols.
    pub outside: Vec<(FileId, Language)>,
    pub words: OnceLock<Vec<Arc<Words>>>,
    /// Whether any of those may define a name.
    pub verdicts: DashMap<SmolStr, bool>,
    pub macro_definers: OnceLock<MacroDefiners>,
    /// What the makefiles and shell scripts pass, for each folder that has asked.
    pub passed_names: DashMap<&'static Path, PassedNames>,
    /// The sources that were too large for the scope.
    pub passed_over: Vec<FileId>,
}

impl Plan {
    pub fn update(previous: &Arc<Plan>, snapshot: &Snapshot) -> Arc<Plan> {
        let inputs = snapshot.inputs();
        let contribution = |(file, document): (&FileId, &Arc<crate::Document>)| match document.language {
            Some(Language::Assembly | Language::Ir | Language::Script) if !previous.is_foreign(*file) => {
                Some((*file, Ok(inputs.store.evidence(*file))))
            }
            language => language.map(|_| (*file, Err(document.version))),
        };
        let mut open: Vec<_> = inputs.store.open.iter().filter_map(contribution).collect();
        open.sort_unstable_by_key(|(file, _)| file.path());
        if previous.epoch == inputs.epoch + 1 && previous.open == open {
            return Arc::clone(previous);
        }
        let plan = Plan { epoch: inputs.epoch + 1, open, ..Plan::default() };
        Arc::new(Planner::new(snapshot, previous, plan).run())
    }

    fn is_foreign(&self, file: FileId) -> bool {
        self.by_file.get(&file).into_iter().flatten().any(|slot| self.slots[*slot].recipe.foreign.is_some())
    }

    pub fn has_compile_command(&self, file: FileId) -> bool {
        self.commands.1.options.contains_key(&file)
    }

    /// What is wrong with the files `compile_commands.json`.
    pub fn command_faults(&self) -> &[Diagnostic] {
        &self.commands.1.diagnostics
    }

    /// The nearest `addend.toml` at or above a file.
    pub fn config_of(&self, file: FileId) -> Option<&Config> {
        let path = file.path();
        self.configs.iter().find(|config| path.starts_with(config.folder()))
    }
}

struct Planner<'a> {
    snapshot: &'a Snapshot,
    previous: &'a Plan,
    plan: Plan,
    /// The files in scope, each with whether it was named or is in a folder, rather than merely open.
    files: IndexMap<FileId, (Language, bool)>,
    evidence: FxHashMap<FileId, Evidence>,
    neighbours: Neighbours,
}

impl<'a> Planner<'a> {
    fn new(snapshot: &'a Snapshot, previous: &'a Plan, plan: Plan) -> Planner<'a> {
        let inputs = snapshot.inputs();
        let scope = &inputs.scope;
        let listed = if scope.folders.is_empty() { &[][..] } else { &snapshot.listing().files };
        let mut files: IndexMap<_, _> =
            listed.iter().map(|(file, language)| (*file, (*language, true))).collect();
        for file in &scope.files {
            files.insert(*file, (Language::of(file.path()).unwrap_or(Language::Assembly), true));
        }
        for (file, _) in &plan.open {
            let is_inside = scope.files.contains(file)
                || scope.folders.iter().any(|folder| file.path().starts_with(folder));
            files.extend(inputs.store.language(*file).map(|language| (*file, (language, is_inside))));
        }
        let sources: Vec<FileId> =
            files.iter().filter(|(_, (it, _))| it.is_source()).map(|(file, _)| *file).collect();
        let evidence = workers::map(&sources, 64, |file| (*file, inputs.store.evidence(*file)));
        let neighbours = Neighbours::new(evidence.iter().copied(), snapshot.roots());
        Planner { snapshot, previous, plan, files, evidence: evidence.into_iter().collect(), neighbours }
    }

    fn run(mut self) -> Plan {
        let configs = self.read_configs();
        self.read_commands();
        let scope = &self.snapshot.inputs().scope;
        for (index, config) in configs.iter().enumerate() {
            // A configuration above the scope only lends its flags.
            if self.files.contains_key(&config.file) {
                self.add_programs(index, config);
            }
        }
        self.plan.configs = configs;
        for (file, (language, is_inside)) in std::mem::take(&mut self.files) {
            let is_asked_for =
                scope.files.contains(&file) || self.snapshot.inputs().store.open.contains_key(&file);
            let is_excluded = self.plan.config_of(file).is_some_and(|config| config.excludes(file));
            if !self.plan.by_file.contains_key(&file) && (is_asked_for || !is_excluded) {
                self.add_file(file, language, is_inside && !is_excluded, is_asked_for);
            }
        }
        self.add_compiled_objects();
        self.plan
    }

    fn read_configs(&self) -> Vec<Config> {
        let inputs = self.snapshot.inputs();
        let inside = self.files.iter().filter(|(_, (language, _))| *language == Language::Configuration);
        let loose =
            inputs.scope.files.iter().chain(inputs.store.open.keys()).map(|file| paths::folder(*file));
        let starts: FxHashSet<&Path> = inputs.scope.folders.iter().map(AsRef::as_ref).chain(loose).collect();
        let above = starts.into_iter().filter_map(|start| {
            start
                .ancestors()
                .map(|folder| folder.join(config::FILE_NAME))
                .find(|path| path.is_file())
                .map(FileId::new)
        });
        let mut files: Vec<FileId> = inside.map(|(file, _)| *file).chain(above).collect();
        files.sort_by_key(|file| (std::cmp::Reverse(file.path().components().count()), file.path()));
        files.dedup();
        files
            .into_iter()
            .filter_map(|file| Some(Config::read(&*self.snapshot.document(file)?, self.snapshot)))
            .collect()
    }

    fn read_commands(&mut self) {
        let inputs = self.snapshot.inputs();
        let databases =
            if inputs.scope.folders.is_empty() { &[][..] } else { &self.snapshot.listing().databases };
        let versions: Vec<_> = databases.iter().map(|file| inputs.store.version(*file)).collect();
        if versions == self.previous.commands.0 {
            self.plan.commands = self.previous.commands.clone();
            return;
        }
        let mut commands = CompileCommands::default();
        for document in databases.iter().filter_map(|file| self.snapshot.document(*file)) {
            commands.add(document.source());
        }
        self.plan.commands = (versions, Arc::new(commands));
    }

    fn add_programs(&mut self, index: usize, config: &Config) {
        let given = self.with_command_line(Options::default()).script.map(paths::file_id);
        for (number, program) in config.programs.iter().enumerate() {
            let mut options = self.with_command_line(program.options.clone());
            if !options.explicit_target {
                let mut targets = program.sources.iter().filter_map(|(file, _)| {
                    let evidence = self.evidence(*file);
                    evidence.dialect.and(self.neighbours.target(*file, evidence).ok())
                });
                options.target = targets.next().unwrap_or_default();
            }
            let mut add =
                |file, language| self.add(Recipe::new(file, language, options.clone(), true), false);
            let language = |file: FileId| Language::of(file.path()).unwrap_or(Language::Binary);
            let members = program.sources.iter().map(|(file, _)| add(*file, language(*file))).collect();
            let script =
                given.or(program.script.map(|(file, _)| file)).map(|file| add(file, Language::Script));
            self.plan.configured.push(Configured { config: index, program: number, members, script });
            let compiled = program.sources.iter().filter(|(file, _)| language(*file) == Language::C);
            self.plan.outside.extend(compiled.map(|(file, _)| (*file, Language::C)));
        }
    }

    fn add_file(&mut self, file: FileId, language: Language, is_inside: bool, is_asked_for: bool) {
        let scope = &self.snapshot.inputs().scope;
        if language == Language::Description {
            // Other tools have `.isa` files too.
            let is_ours =
                || self.snapshot.document(file).is_some_and(|it| crate::description::is_ours(it.bytes()));
            if scope.files.contains(&file) || is_ours() {
                self.add(Recipe::new(file, language, Options::default(), false), false);
            }
            return;
        }
        if !(language.is_source() || language == Language::Binary && is_asked_for) {
            if language != Language::Configuration {
                self.plan.outside.push((file, language));
            }
            return;
        }
        let evidence = self.evidence(file);
        if evidence.is_namesake || evidence.is_compiler_test && !is_asked_for {
            return;
        }
        if let Some((largest, wanted)) = scope.largest
            && file != wanted
            && !is_asked_for
            && file.path().metadata().is_ok_and(|it| it.len() > largest)
        {
            return self.plan.passed_over.push(file);
        }
        let recipe = self.recipe(file, language, evidence);
        if recipe.foreign.is_some() {
            self.plan.outside.push((file, Language::Other));
        }
        let is_alone = scope.folders.is_empty() && scope.files.len() == 1 && !scope.is_program;
        let infers = scope.files.contains(&file)
            || self.plan.config_of(file).is_none_or(|config| config.infers_programs);
        let is_others_script =
            language == Language::Script && evidence.foreign().is_some() && recipe.is_guessed();
        let is_fragment = is_alone
            || (evidence.is_compiler_test || is_others_script) && !scope.is_program
            || recipe.foreign.is_some();
        self.add(recipe, is_inside && infers && !is_fragment);
    }

    fn recipe(&self, file: FileId, language: Language, evidence: Evidence) -> Recipe {
        let config = self.plan.config_of(file);
        let programs = config.iter().flat_map(|config| &config.programs);
        let mut listing =
            programs.filter(|it| it.sources.iter().chain(&it.script).any(|(source, _)| *source == file));
        let exact =
            listing.next().map(|program| &program.options).or(self.plan.commands.1.options.get(&file));
        let stated = exact.or(config.and_then(|config| config.defaults.as_ref()));
        let mut options = self.with_command_line(stated.cloned().unwrap_or_default());
        let is_stated = exact.is_some() || !options.include_dirs.is_empty();
        let (mut foreign, mut guess) = (None, Guess::default());
        if !options.explicit_target {
            // Flags such as `-mthumb` or `-mcpu=cortex-m4` say more than the text does.
            let is_32_bit = options.mode.is_some() || options.mfpu.is_some();
            let core = options.mcpu.as_deref().or(options.march.as_deref());
            let evidence = evidence.with_flags(is_32_bit, core);
            match self.neighbours.target(file, evidence) {
                Ok(target) => {
                    guess = self.neighbours.guess(file, evidence, &target);
                    options.target = target;
                }
                Err(name) => foreign = Some(name).filter(|_| language == Language::Assembly),
            }
        } else if exact.is_none()
            && options.description.is_none()
            && !self.snapshot.inputs().scope.files.contains(&file)
        {
            foreign = evidence.foreign().filter(|_| language == Language::Assembly);
        }
        if !is_stated {
            options.force_preprocess |= evidence.needs_preprocessor;
            let customary =
                CUSTOMARY_MACROS.map(|name| Define { name: name.into(), value: Some("1".into()) });
            options.defines.splice(0..0, customary);
            options.include_dirs.push(WORKSPACE_FOLDER.into());
            options.library_dirs.push(WORKSPACE_FOLDER.into());
        }
        Recipe { file, language, options, is_stated, foreign, guess }
    }

    /// Objects that a build left for the C files stand in for them, as far as they are for Arm.
    fn add_compiled_objects(&mut self) {
        for (source, object) in self.plan.commands.1.clone().objects.iter().copied() {
            let infers = self
                .plan
                .config_of(source)
                .is_none_or(|config| config.infers_programs && !config.excludes(source));
            if infers && object.path().is_file() && !self.plan.by_file.contains_key(&object) {
                self.add(Recipe::new(object, Language::Binary, Options::default(), false), true);
            }
        }
    }

    fn evidence(&self, file: FileId) -> Evidence {
        self.evidence.get(&file).copied().unwrap_or_else(|| self.snapshot.inputs().store.evidence(file))
    }

    fn with_command_line(&self, mut options: Options) -> Options {
        // The command line was parsed before it came here, and its faults reported.
        let scope = &self.snapshot.inputs().scope;
        let _ = options.apply(&scope.flags);
        options.resolve_paths(&scope.working_folder);
        options
    }

    fn add(&mut self, mut recipe: Recipe, is_free: bool) -> usize {
        if let Some(path) = &mut recipe.options.description {
            *path = paths::file_id(&*path).path().into();
            // The assembler reads it again, and reports any fault.
            recipe.options.target = Target::load(path, self.snapshot).unwrap_or_default();
        }
        let find = |plan: &Plan| {
            plan.by_file.get(&recipe.file)?.iter().copied().find(|slot| *plan.slots[*slot].recipe == recipe)
        };
        find(&self.plan).unwrap_or_else(|| {
            let latest = find(self.previous).map(|slot| Arc::clone(&self.previous.slots[slot].latest));
            let index = self.plan.slots.len();
            self.plan.by_file.entry(recipe.file).or_default().push(index);
            self.plan.slots.push(Slot {
                recipe: Arc::new(recipe.clone()),
                is_free,
                latest: latest.unwrap_or_default(),
            });
            index
        })
    }
}
