//! `addend build`: links programs and writes them to files.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use addend_analysis::{BuildError, BuildRequest, Built, paths};
use addend_linker_core::{OutputError, OutputFormat};
use addend_syntax::Disk;
use anyhow::Context;

use super::Usage;
use super::report::{Format, report, shown_path};

#[derive(clap::Args)]
pub struct Args {
    /// A program's name, or its source files. With none, every program
    programs: Vec<String>,
    /// Where to write the program, in place of build/NAME
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Further files to write beside it
    #[arg(long, value_enum, value_delimiter = ',')]
    emit: Vec<Extra>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Extra {
    Bin,
    Hex,
    Srec,
    Uf2,
    Map,
}

impl Extra {
    fn file(self) -> (&'static str, OutputFormat) {
        match self {
            Extra::Bin => ("bin", OutputFormat::Binary),
            Extra::Hex => ("hex", OutputFormat::IntelHex),
            Extra::Srec => ("srec", OutputFormat::SRecord),
            Extra::Uf2 => ("uf2", OutputFormat::Uf2),
            Extra::Map => ("map", OutputFormat::Map),
        }
    }
}

pub fn run(args: Args, flags: &[String]) -> anyhow::Result<ExitCode> {
    let folder = std::env::current_dir()?;
    let request = BuildRequest {
        folder: folder.clone(),
        what: args.programs.clone(),
        flags: flags.to_vec(),
        ..Default::default()
    };
    let built =
        if args.output.is_some() { request.build().map(|built| vec![built]) } else { request.build_all() };
    let programs = match built {
        Ok(programs) => programs,
        Err(error) => return failure(error, args.format),
    };
    let mut status = ExitCode::SUCCESS;
    for built in &programs {
        report(&built.diagnostics, &built.files, args.format);
        if built.has_errors() {
            status = ExitCode::FAILURE;
            continue;
        }
        let path = args.output.clone().unwrap_or_else(|| built.folder.join("build").join(built.file_name()));
        let extras = args
            .emit
            .iter()
            .map(|extra| extra.file())
            .map(|(extension, format)| (path.with_extension(extension), format));
        for (path, format) in [(path.clone(), OutputFormat::Native)].into_iter().chain(extras) {
            write(built, &path, &folder, built.linked.write(format), format == OutputFormat::Native)?;
        }
        match built.executable() {
            Ok(None) => {}
            Ok(Some((extension, _))) if path.with_extension(&extension) == path => {
                return Err(Usage(format!(
                    "`-o` names the ELF file, and the `.{extension}` one is written beside it"
                ))
                .into());
            }
            Ok(Some((extension, bytes))) => {
                write(built, &path.with_extension(extension), &folder, Ok(bytes), false)?
            }
            Err(diagnostics) => status = report(&diagnostics, &built.files, args.format),
        }
    }
    Ok(status)
}

/// The end of a verb that found no program to build.
pub fn failure(error: BuildError, format: Format) -> anyhow::Result<ExitCode> {
    match error {
        BuildError::Configuration(diagnostics) => Ok(report(&diagnostics, &Disk, format)),
        BuildError::Ambiguous(_) | BuildError::Unknown(..) => Err(Usage(error.to_string()).into()),
        error => Err(error.into()),
    }
}

fn write(
    built: &Built,
    path: &Path,
    folder: &Path,
    bytes: Result<Vec<u8>, OutputError>,
    is_executable: bool,
) -> anyhow::Result<()> {
    let name = shown_path(path, folder);
    let write = || {
        anyhow::ensure!(!built.was_read(paths::file_id(path)), "it is one of the program's own inputs");
        let bytes = bytes?;
        std::fs::create_dir_all(paths::normalize(path).parent().unwrap_or(path))?;
        Ok(super::link::write_file(path, &bytes, is_executable)?)
    };
    write().with_context(|| format!("cannot write `{name}`"))?;
    eprintln!("wrote {name}");
    Ok(())
}
