//! `addend explain`: what a diagnostic code means.

use std::io::{self, Write};
use std::process::ExitCode;

use addend_analysis::catalog;

use super::Usage;

#[derive(clap::Args)]
pub struct Args {
    /// A code such as `undefined-symbol`
    code: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let text = match args.code {
        None => catalog::all().map(|code| format!("{}\n", code.name)).collect(),
        Some(name) => catalog::explain(&name).ok_or_else(|| Usage(catalog::unknown(&name)))?,
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
