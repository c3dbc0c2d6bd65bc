//! Works out which program a request means, reading no more of the disk than that takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use addend_syntax::{Disk, FileId, Files, SourceFile, nearest_name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{BuildError, BuildRequest};
use crate::infer::programs::RESET_HANDLERS;
use crate::model::program::Program;
use crate::model::unit::{Interface, name_hash};
use crate::workspace::Scope;
use crate::{CONFIGURATION_FILE, Language, Snapshot, Workspace, paths};

/// A source of this size is only assembled if it seems to have something that the program needs.
const LARGE: u64 = 256 << 10;

/// At least one program, and the snapshot that holds them.
type Found = (Snapshot, Vec<Arc<Program>>);

fn programs(snapshot: Snapshot, is_wanted: impl Fn(&Program) -> bool) -> Option<Found> {
    let found: Vec<_> =
        snapshot.model().whole_programs().filter(|program| is_wanted(program)).cloned().collect();
    (!found.is_empty()).then_some((snapshot, found))
}

/// The nearest folder, from `start` up, that has an `addend.toml`.
fn configured_folder(start: &Path) -> Option<PathBuf> {
    start.ancestors().find(|folder| folder.join(CONFIGURATION_FILE).is_file()).map(Path::to_owned)
}

impl BuildRequest {
    /// The file, if the request names a program that is linked already and so needs no build.
    pub fn linked_file(&self) -> Option<SourceFile> {
        let [name] = &self.what[..] else { return None };
        let path = self.folder.join(name);
        Disk.read(&path).ok().filter(|file| Language::of(&path).is_none() && file.text.contains(&0))
    }

    pub(super) fn find(&self) -> Result<Found, BuildError> {
        let files: Vec<FileId> =
            self.what.iter().map(|path| paths::file_id(self.folder.join(path))).collect();
        let exists = |file: &FileId| {
            file.path().is_file() || self.documents.iter().any(|it| paths::file_id(it.id.path()) == *file)
        };
        if let Some(script) = self.scope().script().filter(|script| !exists(script)) {
            return Err(BuildError::NoScript(script.path().to_owned()));
        }
        match files[..] {
            [] => return self.by_name(None),
            [file] if !exists(&file) || Language::of(file.path()).is_none() => {
                return self.by_name(self.what.first());
            }
            _ => {}
        }
        if let Some((name, _)) = self.what.iter().zip(&files).find(|(_, file)| !exists(file)) {
            return Err(BuildError::Unknown(name.clone(), None));
        }
        if let Some(file) = files.iter().find(|file| Language::of(file.path()) == Some(Language::C)) {
            return Err(BuildError::NeedsCompiler(file.name()));
        }
        let alone = self.snapshot(Scope { files: files.clone(), is_program: true, ..self.scope() });
        if let [file] = files[..]
            && let Some(found) = self.around(file, &alone)
        {
            return Ok(found);
        }
        if let Some((file, name)) =
            alone.model().units.iter().find_map(|unit| Some((unit.file(), unit.recipe.foreign?)))
        {
            return Err(BuildError::Foreign(file.name(), name));
        }
        programs(alone, |program| !program.members.is_empty())
            .ok_or_else(|| BuildError::NoProgram(files[0].path().to_owned()))
    }

    fn scope(&self) -> Scope {
        let (flags, working_folder) = (self.flags.clone(), paths::normalize(&self.folder));
        Scope { flags, working_folder, is_batch: !self.index, ..Scope::default() }
    }

    fn snapshot(&self, mut scope: Scope) -> Snapshot {
        scope.files.extend(scope.script());
        let mut workspace = Workspace::of_scope(scope);
        for document in &self.documents {
            workspace.open(
                paths::file_id(document.id.path()),
                None,
                &String::from_utf8_lossy(&document.text),
            );
        }
        workspace.snapshot()
    }

    fn by_name(&self, name: Option<&String>) -> Result<Found, BuildError> {
        let folder = paths::normalize(&self.folder);
        let folder = configured_folder(&folder).unwrap_or(folder);
        let snapshot = self.snapshot(Scope { folders: vec![folder.clone()], ..self.scope() });
        programs(snapshot.clone(), |program| name.is_none_or(|name| program.spec.name == *name)).ok_or_else(
            || {
                let faults = snapshot.model().plan.configs.iter().flat_map(|config| &config.diagnostics);
                let faults: Vec<_> = faults.filter(|fault| fault.is_error()).cloned().collect();
                let names = snapshot.model().whole_programs().map(|program| program.spec.name.as_str());
                match name {
                    _ if !faults.is_empty() => BuildError::Configuration(faults),
                    Some(name) => {
                        BuildError::Unknown(name.clone(), nearest_name(name, names).map(str::to_owned))
                    }
                    None => BuildError::NoProgram(folder),
                }
            },
        )
    }

    /// The programs of the surrounding folder that a file is in. `alone` has just that file.
    fn around(&self, file: FileId, alone: &Snapshot) -> Option<Found> {
        let (own, given) = (paths::folder(file), paths::normalize(&self.folder));
        let configured = configured_folder(own);
        let is_whole = || {
            let interface = alone.model().units_of(file).next().map(|unit| unit.interface());
            let mut siblings = std::fs::read_dir(own).into_iter().flatten().flatten();
            let is_closed =
                |it: &Interface| it.imports.is_empty() && it.exports.iter().all(|(_, is_weak)| !is_weak);
            interface.is_some_and(|it| (it.has_start || self.needs_no_entry) && is_closed(it))
                && !siblings.any(|entry| Language::of(&entry.path()) == Some(Language::Script))
        };
        if configured.is_none() && is_whole() {
            return None;
        }
        let folder = configured.as_deref().unwrap_or(if own.starts_with(&given) { &given } else { own });
        let quick = self.within(folder, file, Some(LARGE));
        match programs_with(quick.clone(), file) {
            found if quick.model().plan.passed_over.is_empty() => found,
            Some(found) if !found.1.iter().any(|program| may_need_more(&quick, program)) => Some(found),
            _ => programs_with(self.within(folder, file, None), file),
        }
    }

    fn within(&self, folder: &Path, file: FileId, largest: Option<u64>) -> Snapshot {
        let snapshot = self.snapshot(Scope {
            folders: vec![folder.to_owned()],
            root: Some(file).filter(|_| self.needs_no_entry),
            largest: largest.map(|size| (size, file)),
            ..self.scope()
        });
        // An ignore file may hide it from above.
        let is_hidden = folder != paths::folder(file) && !snapshot.model().plan.by_file.contains_key(&file);
        if is_hidden { self.within(paths::folder(file), file, largest) } else { snapshot }
    }
}

fn programs_with(snapshot: Snapshot, file: FileId) -> Option<Found> {
    let rooted = programs(snapshot.clone(), |program| program.root() == Some(file));
    rooted.or_else(|| programs(snapshot, |program| program.units().any(|unit| unit.file() == file)))
}

/// Whether a file that was passed over may belong to `program`, by a skim of the lines that export names.
fn may_need_more(snapshot: &Snapshot, program: &Program) -> bool {
    let interfaces = || program.units().map(|unit| unit.interface());
    let exports: FxHashMap<u64, bool> = interfaces().flat_map(|it| it.exports.iter().copied()).collect();
    let imports = || interfaces().flat_map(|it| &it.imports).map(|(name, _)| *name);
    // A macro can make a name that no skim finds.
    let unmet: FxHashSet<u64> = imports().filter(|name| !exports.contains_key(name)).collect();
    if unmet.len() > program.spec.excused.len() {
        return true;
    }
    let weak = exports.iter().filter(|(_, is_weak)| **is_weak).map(|(name, _)| *name);
    let callers = RESET_HANDLERS.iter().chain(&["_start"]).map(name_hash);
    let wanted: FxHashSet<u64> = imports().chain(weak).chain(callers).collect();
    let mut documents = snapshot.model().plan.passed_over.iter().filter_map(|file| snapshot.document(*file));
    documents.any(|document| {
        let starts = [&b".glob"[..], b".weak", b".comm", b"define", b"@"];
        let lines = document.bytes().split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_start);
        let lines = lines.filter(|line| starts.iter().any(|start| line.starts_with(start)));
        // What follows those in IR is a function's parameters or a variable's value.
        let heads = lines.filter_map(|line| line.split(|byte| b"(=".contains(byte)).next());
        let mut names = heads.flat_map(|head| head.split(|byte| b" \t\r,;@\"".contains(byte)));
        names.any(|name| wanted.contains(&name_hash(name)))
    })
}
