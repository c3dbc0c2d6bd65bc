//! `addend as`: assembles one file to an object, with no link.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use addend_assembler::{assemble, codes};
use addend_isa::{Format, Options};
use addend_linker_core::write_object;
use addend_syntax::{Disk, MAX_FILE_SIZE};
use anyhow::Context;

use super::{Usage, report};

#[derive(clap::Args)]
pub struct Args {
    /// The source file
    file: PathBuf,
    /// The object file. The default is the source's name with `.o`, in the working folder
    #[arg(short)]
    output: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: report::Format,
    /// Has no effect, as there is never a link
    #[arg(short = 'c')]
    _compile_only: bool,
}

pub fn run(args: Args, flags: &[String]) -> anyhow::Result<ExitCode> {
    let (options, _) = Options::parse(flags).map_err(|error| Usage(error.to_string()))?;
    if options.target.format() == Format::MachO {
        let message =
            "writing Mach-O objects is not supported; `addend check` and `addend run` take Apple's dialect";
        return Err(Usage(message.to_owned()).into());
    }
    let default = || Path::new(args.file.file_name().unwrap_or_default()).with_extension("o");
    let output = args.output.clone().unwrap_or_else(default);
    let source = super::mapped::read(&args.file, MAX_FILE_SIZE)
        .with_context(|| format!("cannot read {}", args.file.display()))?;
    super::keep_input(&args.file, &output)?;
    let mut assembly = assemble(source, &options, &Disk);
    if !assembly.diagnostics.iter().any(|it| it.is_error()) {
        match write_object(&assembly.object) {
            Ok(bytes) => {
                write(&output, &bytes).with_context(|| format!("cannot write {}", output.display()))?
            }
            Err(error) => {
                assembly.diagnostics.push(assembly.object.sources.error(
                    codes::UNSUPPORTED,
                    error.loc,
                    error.message,
                ));
            }
        }
    }
    let status = report::report(&assembly.diagnostics, &Disk, args.format);
    // The process is about to end, which frees it faster.
    std::mem::forget(assembly);
    Ok(status)
}

/// Writing over a file makes ext4 go to the disk at once, and changes its hard links, as in a compiler cache.
fn write(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        // A file that cannot be removed may still be writable.
        let _ = std::fs::remove_file(path);
    }
    std::fs::write(path, bytes)
}
