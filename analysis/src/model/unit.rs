//! One file, read with one set of options. A unit never changes, and lasts until something it read does.

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use addend_assembler::Assembly;
use addend_isa::{Options, Target};
use addend_linker_core::Input;
use addend_linker_core::graph::{Binding, Definition, Object, Symbol, SymbolId};
use addend_linker_core::script::{NameKind, Script, ScriptInput};
use addend_syntax::{Diagnostic, FileId, Files, SourceFile, Span, preprocess};
use rustc_hash::FxBuildHasher;

use super::plan::{CUSTOMARY_MACROS, Recipe};
use super::reads::{Reads, Recorder, WORKSPACE_FOLDER};
use crate::config::linking::library_names;
use crate::infer::{doubt, libc};
use crate::{Language, Snapshot, paths};

/// The most text, with its includes and expansions, that is assembled again for another target.
const MAX_RETRIED: u32 = 2 << 20;

pub(crate) struct Unit {
    pub recipe: Arc<Recipe>,
    pub reads: Reads,
    pub content: Content,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether part of it could not be read, so that it may define any name.
    pub is_incomplete: bool,
    /// What a script adds with `INPUT` and `GROUP`. `None` is one that cannot be read.
    pub named_inputs: Vec<Option<Input>>,
    input: OnceLock<Option<Input>>,
    interface: OnceLock<Interface>,
    pub lints: OnceLock<Vec<Diagnostic>>,
    /// Whether the lints found anything the last time that they ran on this file.
    pub had_lints: bool,
    pub lazy: crate::assembly::Lazy,
}

pub(crate) enum Content {
    Assembly(Box<Assembly>),
    Ir(Arc<addend_ir::Analysis>),
    Script(Arc<Script>),
    Description(Vec<Diagnostic>),
    Binary(Input),
    /// With the reason, where it is one that the user should hear.
    Unread(Option<String>),
}

/// A name's hash, and the symbol that has it.
pub(crate) type Import = (u64, SymbolId);

/// The names that a unit shares with others, as hashes.
#[derive(Default)]
pub(crate) struct Interface {
    /// Each with whether it gives way to another definition.
    pub exports: Vec<(u64, bool)>,
    pub imports: Vec<Import>,
    /// Whether it has a `_start`, global or not.
    pub has_start: bool,
}

pub(crate) fn name_hash(name: impl AsRef<[u8]>) -> u64 {
    FxBuildHasher.hash_one(name.as_ref())
}

pub(crate) fn is_export(symbol: &Symbol) -> bool {
    symbol.binding != Binding::Local && symbol.definition != Definition::Undefined
}

impl Unit {
    /// `None` if the snapshot went stale first.
    pub fn make(recipe: &Arc<Recipe>, snapshot: &Snapshot, previous: Option<&Unit>) -> Option<Unit> {
        let mut best = Unit::follow(recipe, snapshot, previous)?;
        let is_small = |it: &Assembly| it.object.sources.size() < MAX_RETRIED;
        if !recipe.is_guessed() || !best.assembly().is_some_and(is_small) {
            return Some(best);
        }
        // Where the target is a guess, it gives way to one on which the file has fewer errors.
        let errors = |unit: &Unit| unit.diagnostics.iter().filter(|it| it.is_error()).count();
        let targets = recipe.guess.other_targets.iter().filter_map(|triple| triple.parse().ok());
        for target in targets.filter(|target| *target != recipe.options.target) {
            if errors(&best) == 0 {
                break;
            }
            let other =
                Recipe { options: Options { target, ..recipe.options.clone() }, ..Recipe::clone(recipe) };
            let mut other = Unit::follow(&other.into(), snapshot, None)?;
            if !other.is_incomplete && errors(&other) < errors(&best) {
                std::mem::swap(&mut best, &mut other);
                best.had_lints = other.had_lints;
            }
            best.reads.add(other.reads);
        }
        Some(best)
    }

    fn follow(recipe: &Arc<Recipe>, snapshot: &Snapshot, previous: Option<&Unit>) -> Option<Unit> {
        let files = Recorder::new(snapshot, recipe.file, recipe.options.target.arch);
        let whole = Span::new(recipe.file, 0..0);
        let mut diagnostics = Vec::new();
        let lacks_processor =
            recipe.options.description.is_some() && recipe.options.target.custom().is_none();
        let content = match recipe.foreign {
            _ if lacks_processor && recipe.language == Language::Binary => Content::Unread(None),
            _ if recipe.language == Language::C => Content::Unread(None),
            Some(name) => {
                let message = format!("this looks like assembly for {name}, which addend does not check");
                diagnostics.push(doubt::note(whole, message));
                Content::Unread(None)
            }
            None => match files.read(recipe.file.path()) {
                Err(error) => Content::Unread(Some(error.to_string())),
                // A fault of ours in one file should not take the rest of the workspace with it.
                Ok(source) => {
                    catch_unwind(AssertUnwindSafe(|| read(recipe, source, &files, snapshot, previous)))
                        .unwrap_or_else(|_| {
                            diagnostics.push(crate::diagnostics::internal_error(recipe.file));
                            Some(Content::Unread(None))
                        })?
                }
            },
        };
        diagnostics.extend_from_slice(match &content {
            Content::Assembly(assembly) => &assembly.diagnostics,
            Content::Ir(analysis) => &analysis.diagnostics,
            Content::Script(script) => &script.diagnostics,
            Content::Description(diagnostics) => diagnostics,
            Content::Binary(_) | Content::Unread(_) => &[],
        });
        // A file may define one of them for itself.
        diagnostics.retain(|it| {
            it.code != preprocess::codes::MACRO_REDEFINED
                || recipe.is_stated
                || !CUSTOMARY_MACROS.iter().any(|name| it.message.contains(name))
        });
        let is_incomplete = doubt::weigh(&mut diagnostics, &content, recipe, snapshot)
            || lacks_processor
            || matches!(content, Content::Unread(_));
        let named_inputs = match &content {
            Content::Script(script) => {
                script.inputs.iter().map(|it| named_input(script, it, recipe, &files)).collect()
            }
            _ => Vec::new(),
        };
        let had_lints =
            previous.is_some_and(|it| it.lints.get().map_or(it.had_lints, |found| !found.is_empty()));
        let (input, interface, lints, lazy) = Default::default();
        let (recipe, reads) = (Arc::clone(recipe), files.finish());
        Some(Unit {
            recipe,
            reads,
            content,
            diagnostics,
            is_incomplete,
            named_inputs,
            input,
            interface,
            lints,
            had_lints,
            lazy,
        })
    }

    pub fn file(&self) -> FileId {
        self.recipe.file
    }

    pub fn assembly(&self) -> Option<&Assembly> {
        if let Content::Assembly(assembly) = &self.content { Some(assembly) } else { None }
    }

    pub fn ir(&self) -> Option<&Arc<addend_ir::Analysis>> {
        if let Content::Ir(analysis) = &self.content { Some(analysis) } else { None }
    }

    pub fn script(&self) -> Option<&Arc<Script>> {
        if let Content::Script(script) = &self.content { Some(script) } else { None }
    }

    /// The symbol that a script's `ENTRY` names.
    pub fn script_entry(&self) -> Option<&str> {
        Some(&self.script()?.entry()?.text)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn input(&self) -> Option<&Input> {
        let make = || match &self.content {
            Content::Assembly(assembly) => Some(Input::object(Arc::clone(&assembly.object))),
            Content::Ir(analysis) => crate::ir::object(analysis, &self.recipe.options).map(Input::object),
            Content::Binary(input) => Some(input.clone()),
            Content::Script(_) | Content::Description(_) | Content::Unread(_) => None,
        };
        self.input.get_or_init(make).as_ref()
    }

    pub fn object(&self) -> Option<&Arc<Object>> {
        self.assembly().map(|assembly| &assembly.object).or_else(|| self.input()?.as_object())
    }

    /// A module of IR may name its own, whatever the options say.
    pub fn target(&self) -> &Target {
        self.ir().and(self.object()).map_or(&self.recipe.options.target, |object| &object.target)
    }

    pub fn interface(&self) -> &Interface {
        self.interface.get_or_init(|| {
            let mut interface = Interface::default();
            if let Some(script) = self.script() {
                for found in script.occurrences.iter().filter(|found| found.kind == NameKind::Symbol) {
                    match found.is_definition {
                        true => interface.exports.push((name_hash(found.name.as_bytes()), true)),
                        false => interface.imports.push((name_hash(found.name.as_bytes()), SymbolId(0))),
                    }
                }
            } else if let Some(object) = self.object() {
                for (id, symbol) in object.symbols.iter().enumerate() {
                    let hash = || name_hash(symbol.name.as_bytes());
                    match (symbol.binding, symbol.definition) {
                        (Binding::Local, _) => {}
                        (_, Definition::Undefined) => interface.imports.push((hash(), SymbolId(id as u32))),
                        (Binding::Global, Definition::InBlock { block, .. }) => {
                            interface.exports.push((hash(), object.block(block).group.is_some()));
                        }
                        (binding, kind) => {
                            interface.exports.push((
                                hash(),
                                binding == Binding::Weak || !matches!(kind, Definition::Absolute(_)),
                            ));
                        }
                    }
                    interface.has_start |=
                        symbol.name == "_start" && symbol.definition != Definition::Undefined;
                }
            } else if let Some(input) = self.input() {
                interface
                    .exports
                    .extend(input.defined_names().into_iter().map(|name| (name_hash(name), true)));
            }
            interface
        })
    }

    pub fn exports(&self, hash: u64) -> bool {
        self.interface().exports.iter().any(|(export, _)| *export == hash)
    }

    pub fn has_main(&self) -> bool {
        self.exports(name_hash(libc::main_symbol(self.target())))
    }

    pub fn imports(&self, hash: u64) -> bool {
        self.interface().imports.iter().any(|(import, _)| *import == hash)
    }
}

fn read(
    recipe: &Recipe,
    source: SourceFile,
    files: &Recorder,
    snapshot: &Snapshot,
    previous: Option<&Unit>,
) -> Option<Content> {
    let options = &recipe.options;
    Some(match recipe.language {
        Language::Assembly if snapshot.inputs().scope.is_batch => {
            Content::Assembly(addend_assembler::assemble(source, options, files).into())
        }
        Language::Assembly => {
            let previous = previous.and_then(Unit::assembly);
            Content::Assembly(
                addend_assembler::reassemble(source, options, files, previous, snapshot.stale_flag())?.into(),
            )
        }
        Language::Ir if options.description.is_some() => {
            Content::Unread(Some("LLVM IR cannot be linked for a described processor".to_owned()))
        }
        Language::Ir => Content::Ir(Arc::new(match previous.and_then(Unit::ir) {
            Some(previous) => previous.update(source),
            None => addend_ir::analyze(source),
        })),
        Language::Script => {
            let script = Script::parse_fragment(source.clone(), options, files);
            // The file of `--version-script` often has a script's extension.
            let versions =
                (script.has_errors() && !recipe.is_stated).then(|| Script::parse_versions(source, files));
            Content::Script(Arc::new(versions.filter(|it| !it.has_errors()).unwrap_or(script)))
        }
        Language::Description => Content::Description(addend_isa::custom::read(&source).diagnostics),
        _ => Input::read_for(&source, options.target.custom())
            .map_or_else(|error| Content::Unread(Some(error.to_string())), Content::Binary),
    })
}

fn named_input(script: &Script, named: &ScriptInput, recipe: &Recipe, files: &Recorder) -> Option<Input> {
    let name = named.name.text.as_str();
    let names = name.strip_prefix("-l").map_or_else(|| vec![name.to_owned()], library_names);
    let stated = recipe.options.library_dirs.iter().filter(|folder| folder.as_os_str() != WORKSPACE_FOLDER);
    let beside = paths::folder(script.file);
    let folders =
        [beside.to_owned()].into_iter().chain(stated.chain(&script.search_dirs).map(|it| beside.join(it)));
    let mut paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    Input::read_for(&paths.find_map(|path| files.read(&path).ok())?, recipe.options.target.custom()).ok()
}
