//! The places from which a program can be run.

use addend_linker_core::graph::{Definition, Symbol};
use addend_syntax::FileId;

use crate::config::Output;
use crate::infer::libc;
use crate::model::program::Origin;
use crate::{Runnable, Snapshot, paths};

impl Snapshot {
    /// The entry points that are defined in a file.
    pub fn runnables(&self, file: FileId) -> Vec<Runnable> {
        let model = self.model();
        let mut runnables = Vec::new();
        for unit in model.units_of(file).filter(|unit| unit.file() == file) {
            for program in model.programs_of(unit).filter(|it| it.spec.output != Output::Shared) {
                let entry = program.entry();
                let is_entry = |it: &&Symbol| {
                    (it.name == entry || it.name == libc::main_symbol(unit.target()))
                        && it.definition != Definition::Undefined
                };
                let Some(object) = unit.object() else { continue };
                let Some(symbol) = object.symbols.iter().find(is_entry) else { continue };
                let (program, folder) = match &program.spec.origin {
                    Origin::Configured { place, .. } => {
                        (program.spec.name.clone(), paths::folder(place.file))
                    }
                    _ => {
                        let root =
                            self.inputs().scope.folders.iter().find(|folder| file.path().starts_with(folder));
                        (file.path().display().to_string(), root.map_or(paths::folder(file), |root| root))
                    }
                };
                runnables.push(Runnable {
                    span: object.sources.site(symbol.loc),
                    program,
                    folder: folder.to_owned(),
                });
            }
        }
        runnables
    }
}
