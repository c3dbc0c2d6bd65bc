//! `addend fmt`: formats assembly, LLVM IR and linker scripts in place.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use addend_analysis::{DEFAULT_INDENT, Workspace, apply_edits, paths};
use anyhow::Context;

use super::report::shown_path;

#[derive(clap::Args)]
pub struct Args {
    /// Folders and files. With none, this folder
    paths: Vec<PathBuf>,
    /// Change nothing: list the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args, flags: &[String]) -> anyhow::Result<ExitCode> {
    let paths = super::existing_paths(args.paths)?;
    let snapshot = Workspace::of_paths(&paths, flags).snapshot();
    let (folder, scope) =
        (std::env::current_dir()?, paths.iter().map(|path| paths::normalize(path)).collect::<Vec<_>>());
    let mut would_change = false;
    // A program's sources can lie anywhere, and only those that were asked for are touched.
    for file in snapshot
        .source_files()
        .into_iter()
        .filter(|file| scope.iter().any(|path| file.path().starts_with(path)))
    {
        let name = shown_path(file.path(), &folder);
        let edits = snapshot.format(file, DEFAULT_INDENT).unwrap_or_else(|error| {
            eprintln!("warning: `{name}` is left as it is, since {error}");
            Vec::new()
        });
        let Some(document) = snapshot.document(file).filter(|_| !edits.is_empty()) else { continue };
        if !args.check {
            replace(file.path(), &apply_edits(document.bytes(), &edits))
                .with_context(|| format!("cannot write `{name}`"))?;
        }
        let _ = writeln!(std::io::stdout(), "{name}");
        would_change = args.check;
    }
    Ok(ExitCode::from(u8::from(would_change)))
}

/// Leaves the old text whole if the new one cannot be written.
fn replace(path: &Path, text: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let permissions = std::fs::File::options().append(true).open(&path)?.metadata()?.permissions();
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text)?;
    new.as_file().set_permissions(permissions)?;
    new.persist(&path)?;
    Ok(())
}
