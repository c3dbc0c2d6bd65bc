//! Changes a file's program or target by editing `addend.toml`, and keeps the rest of that file as it is.

use addend_syntax::{FileId, Span};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use crate::config::FILE_NAME;
use crate::{Language, Snapshot, paths};

/// With neither, what was inferred is only written down.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub program: Option<String>,
    pub target: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewConfiguration {
    pub file: FileId,
    /// All the text that the file has now. `None` if it has to be created.
    pub replaces: Option<Span>,
    pub text: String,
}

impl Snapshot {
    /// The `addend.toml` that gives `file` what was chosen, or why there is none.
    pub fn configure(&self, file: FileId, choice: &Choice) -> Result<NewConfiguration, String> {
        let (unit, program) = self.home(file).ok_or("this is not a source file")?;
        let config = self.model().plan.config_of(unit.file());
        let workspace =
            self.inputs().scope.folders.iter().find(|folder| unit.file().path().starts_with(folder));
        let folder =
            config.map_or(workspace.map_or(paths::folder(unit.file()), |folder| folder), |it| it.folder());
        let existing = config.and_then(|config| self.document(config.file));

        let mut text = existing
            .as_ref()
            .map(|it| it.text(it.source().start()..it.bytes().len()).into_owned())
            .unwrap_or_default();
        // Once one program is listed no more are inferred, so they all have to be.
        let is_about_programs = program.is_some() || choice.program.is_some() || existing.is_none();
        if is_about_programs && config.is_none_or(|config| config.infers_programs) {
            text = format!("{text}\n{}", self.configuration(folder).0).trim_start().to_owned();
        }
        let mut toml: DocumentMut =
            text.parse().map_err(|_| format!("{FILE_NAME} has an error to mend first"))?;
        let current = program.map(|program| program.spec.name.as_str());
        if let Some(chosen) = choice.program.as_deref().filter(|chosen| Some(*chosen) != current) {
            let path = unit.file().path().strip_prefix(folder).unwrap_or(unit.file().path());
            let path = path.to_string_lossy().replace('\\', "/");
            let is_script = unit.recipe.language == Language::Script;
            if let Some(current) = current {
                leave(&mut toml, current, &path, is_script)?;
            }
            let table = program_named(&mut toml, chosen)?;
            match table.get_mut("sources").and_then(Item::as_array_mut) {
                Some(sources) if !is_script => sources.push(path),
                _ => table["script"] = value(path),
            }
            if !table.contains_key("target") && unit.recipe.options.explicit_target {
                table["target"] = value(unit.recipe.options.target.to_string());
            }
        }
        if let Some(target) = &choice.target {
            target.parse::<addend_isa::Target>().map_err(|error| error.to_string())?;
            match choice.program.as_deref().or(current) {
                Some(name) => program_named(&mut toml, name)?["target"] = value(target),
                None => toml["target"] = value(target),
            }
        }
        Ok(NewConfiguration {
            file: paths::file_id(folder.join(FILE_NAME)),
            replaces: existing.map(|it| Span::new(it.id, it.source().start()..it.bytes().len())),
            text: toml.to_string(),
        })
    }
}

fn programs(toml: &mut DocumentMut) -> Result<&mut ArrayOfTables, String> {
    let programs = toml.entry("program").or_insert(ArrayOfTables::new().into()).as_array_of_tables_mut();
    programs
        .ok_or_else(|| format!("{FILE_NAME} does not list its programs as `[[program]]`, so edit it by hand"))
}

fn is_named(program: &Table, name: &str) -> bool {
    program.get("name").and_then(Item::as_str) == Some(name)
}

/// Adds the program if it is not there.
fn program_named<'t>(toml: &'t mut DocumentMut, name: &str) -> Result<&'t mut Table, String> {
    let programs = programs(toml)?;
    if !programs.iter().any(|program| is_named(program, name)) {
        programs.push(Table::from_iter([("name", value(name)), ("sources", value(Array::new()))]));
    }
    Ok(programs.iter_mut().find(|program| is_named(program, name)).expect("it was just added"))
}

/// Takes a file out of a program, and drops the program if that was its last source.
fn leave(toml: &mut DocumentMut, name: &str, path: &str, is_script: bool) -> Result<(), String> {
    let program = program_named(toml, name)?;
    if is_script {
        program.remove("script");
        return Ok(());
    }
    let sources = program.get_mut("sources").and_then(Item::as_array_mut);
    let is_it =
        |source: &toml_edit::Value| source.as_str().is_some_and(|it| it.trim_start_matches("./") == path);
    let Some((index, sources)) = sources.and_then(|it| {
        let index = it.iter().position(is_it)?;
        Some((index, it))
    }) else {
        return Err(format!("`{name}` takes {path} by a pattern, so edit {FILE_NAME} by hand"));
    };
    sources.remove(index);
    if sources.is_empty() {
        programs(toml)?.retain(|program| !is_named(program, name));
    } else if index == 0 && !sources.to_string().contains('\n') {
        sources.fmt();
    }
    Ok(())
}
