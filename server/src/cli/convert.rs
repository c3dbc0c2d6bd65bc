//! `addend convert`: writes a linked ELF file in an executable format that the user has described.

use std::path::PathBuf;
use std::process::ExitCode;

use addend_isa::custom::{self, LoadError};
use addend_linker_core::{Image, write_executable};
use addend_syntax::{Disk, Files};
use anyhow::Context;

use super::link::write_file;
use super::report::{Format, report};

#[derive(clap::Args)]
pub struct Args {
    /// A linked ELF file, for Arm or for the description's own processor
    file: PathBuf,
    /// A description that has a `format`
    #[arg(long, value_name = "FILE.isa")]
    to: PathBuf,
    #[arg(short, long)]
    output: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    [&args.file, &args.to].iter().try_for_each(|input| super::keep_input(input, &args.output))?;
    let described = custom::load(&args.to, &Disk)?;
    let format = described.format.ok_or(LoadError::Lacks { path: args.to, missing: "format" })?;
    let cannot_read = || format!("cannot read {}", args.file.display());
    let file = Disk.read(&args.file).with_context(cannot_read)?;
    let image = Image::read_for(&file.text, described.processor).with_context(cannot_read)?;
    match write_executable(&format, &image) {
        Ok(bytes) => write_file(&args.output, &bytes, false)
            .map(|()| ExitCode::SUCCESS)
            .with_context(|| format!("cannot write {}", args.output.display())),
        Err(diagnostic) => Ok(report(&[*diagnostic], &Disk, Format::default())),
    }
}
