//! `addend check`: the diagnostics that the editor would show.

use std::path::PathBuf;
use std::process::ExitCode;

use addend_analysis::Workspace;

use super::report::{Format, report};

#[derive(clap::Args)]
pub struct Args {
    /// Folders and files. With none, this folder. One file is checked by itself, and not linked
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args, flags: &[String]) -> anyhow::Result<ExitCode> {
    let paths = super::existing_paths(args.paths)?;
    let snapshot = Workspace::of_paths(&paths, flags).snapshot();
    let mut files: Vec<_> = snapshot.diagnostics().iter().collect();
    files.sort_by_key(|(file, _)| file.path());
    let diagnostics: Vec<_> =
        files.into_iter().flat_map(|(_, diagnostics)| diagnostics.iter().cloned()).collect();
    let status = report(&diagnostics, &snapshot, args.format);
    // Freeing a large workspace piece by piece would only delay the exit.
    std::mem::forget(snapshot);
    Ok(status)
}
