//! Writes down what was inferred, as the text of an `addend.toml`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use toml::Value;

use crate::model::plan::CUSTOMARY_MACROS;
use crate::model::program::{Origin, Program};
use crate::model::unit::Unit;
use crate::{Snapshot, paths};

impl Snapshot {
    /// An `addend.toml` for `folder` that states its programs, and how many there are.
    pub fn configuration(&self, folder: &Path) -> (String, usize) {
        let folder = paths::normalize(folder);
        let relative = |path: &Path| match path
            .strip_prefix(&folder)
            .unwrap_or(path)
            .to_string_lossy()
            .replace('\\', "/")
        {
            path if path.is_empty() => ".".to_owned(),
            path => path,
        };
        let flags = |units: &mut dyn Iterator<Item = &Arc<Unit>>| {
            let flags: IndexSet<String> = units.flat_map(|unit| flags(unit, &relative)).collect();
            Vec::from_iter(flags)
        };
        let model = self.model();
        let mut text = String::new();
        let fragments = model.programs.iter().filter(|program| program.spec.origin == Origin::Fragment);
        let shared = flags(&mut fragments.flat_map(|program| &program.members));
        // The inferred flags of files in no program are a suggestion: two of them may need different folders.
        if !shared.is_empty() {
            let _ = writeln!(
                text,
                "# For the files that are in no program:\n# flags = {}\n",
                Value::from(shared)
            );
        }
        // A folder below may have a configuration of its own.
        let is_ours = |program: &&Arc<Program>| match program.spec.origin {
            Origin::Configured { place, .. } => paths::folder(place.file) == folder,
            _ => true,
        };
        let count = model.whole_programs().filter(is_ours).count();
        for program in model.whole_programs().filter(is_ours) {
            let mut sources: IndexSet<String> =
                program.members.iter().map(|unit| relative(unit.file().path())).collect();
            let definers = program.spec.excused.iter().flat_map(|name| self.c_definers(name));
            let definers = definers.filter(|file| file.path().extension().is_some_and(|it| it == "c"));
            sources.extend(definers.map(|file| relative(file.path())));
            let flags = flags(&mut program.units());
            let keys = [
                ("name", Some(Value::from(program.spec.name.as_str()))),
                ("target", Some(program.link_options().target.to_string().into())),
                ("sources", Some(Vec::from_iter(sources).into())),
                ("flags", (!flags.is_empty()).then(|| flags.into())),
                ("script", program.script.as_ref().map(|unit| relative(unit.file().path()).into())),
                ("entry", program.spec.entry.clone().map(Value::from)),
            ];
            text += "[[program]]\n";
            for (key, value) in keys.into_iter().filter_map(|(key, value)| Some((key, value?))) {
                let _ = writeln!(text, "{key} = {value}");
            }
            text += "\n";
        }
        if count == 0 {
            text += "# No file has an entry point. A program looks like this:\n#\n# [[program]]\n# name = \"hello\"\n";
            text += "# target = \"aarch64-linux-gnu\"\n# sources = [\"src/*.s\"]\n";
        }
        (text.trim_end().to_owned() + "\n", count)
    }
}

fn flags(unit: &Unit, relative: &dyn Fn(&Path) -> String) -> Vec<String> {
    let options = &unit.recipe.options;
    let is_real = |folder: &&PathBuf| folder.as_os_str() != crate::model::reads::WORKSPACE_FOLDER;
    let (flag, stated) =
        if unit.script().is_some() { ("-L", &options.library_dirs) } else { ("-I", &options.include_dirs) };
    let folders = stated
        .iter()
        .filter(is_real)
        .map(PathBuf::as_path)
        .chain(unit.reads.inferred_folders().map(|it| it as &Path));
    let mut flags: Vec<String> =
        folders.map(|folder| format!("{flag}{}", relative(&paths::normalize(folder)))).collect();
    let named = [("-march=", &options.march), ("-mcpu=", &options.mcpu), ("-mfpu=", &options.mfpu)];
    flags.extend(named.into_iter().filter_map(|(flag, value)| Some(format!("{flag}{}", value.as_ref()?))));
    flags.extend((options.mode == Some(addend_isa::Mode::T32)).then(|| "-mthumb".to_owned()));
    let is_tested = |name: &str| {
        let preprocessed = unit.assembly().and_then(|assembly| assembly.preprocessed.as_ref());
        preprocessed
            .is_some_and(|it| it.uses.iter().any(|used| it.macros[used.definition as usize].name == name))
    };
    let is_needed =
        |name: &str| unit.recipe.is_stated || !CUSTOMARY_MACROS.contains(&name) || is_tested(name);
    flags.extend(options.defines.iter().filter(|define| is_needed(&define.name)).map(|define| {
        match &define.value {
            Some(value) => format!("-D{}={value}", define.name),
            None => format!("-U{}", define.name),
        }
    }));
    if options.force_preprocess && unit.file().path().extension().is_some_and(|extension| extension != "S") {
        flags.push("-xassembler-with-cpp".to_owned());
    }
    flags
}
