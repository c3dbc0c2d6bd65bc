//! `addend init`: writes what was inferred about this folder to `addend.toml`.

use std::io::Write;
use std::process::ExitCode;

use addend_analysis::{CONFIGURATION_FILE, Workspace};
use anyhow::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, flags: &[String]) -> anyhow::Result<ExitCode> {
    let folder = std::env::current_dir()?;
    anyhow::ensure!(!folder.join(CONFIGURATION_FILE).exists(), "`{CONFIGURATION_FILE}` already exists");
    let (text, count) =
        Workspace::of_paths(std::slice::from_ref(&folder), flags).snapshot().configuration(&folder);
    let written =
        std::fs::File::create_new(CONFIGURATION_FILE).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write `{CONFIGURATION_FILE}`"))?;
    eprintln!("wrote {CONFIGURATION_FILE} with {count} program{}", if count == 1 { "" } else { "s" });
    Ok(ExitCode::SUCCESS)
}
