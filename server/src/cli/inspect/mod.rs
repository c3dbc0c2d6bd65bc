//! `addend inspect`: looks inside a binary file or a program.

mod binary;
mod program;

use std::path::Path;
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;

use addend_analysis::{BuildError, BuildRequest, Language};
use addend_isa::Target;
use addend_linker_core::{OutputFormat, inspect, offload};
use addend_syntax::{Disk, Files, SourceFile};
use anyhow::{Context, ensure};

use super::print::{Format, json_line, to_stdout};
use super::{Usage, report};

#[derive(clap::Args)]
pub struct Args {
    /// An ELF, COFF or PE file, or an archive; or a program's name or source files. With none, the only program
    #[arg(value_name = "FILE or PROGRAM")]
    what: Vec<String>,
    /// The description of its processor, if that is not Arm; or the triple, if an Arm file does not tell it
    #[arg(long, value_name = "FILE.isa or TRIPLE")]
    target: Option<String>,
    #[command(flatten)]
    shown: Shown,
    /// Keep to the symbols with this name, and to their bytes
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    of_program: program::Shown,
}

#[derive(Clone, Copy, Default, PartialEq, clap::Args)]
struct Shown {
    /// List the sections
    #[arg(long)]
    sections: bool,
    /// List the symbols
    #[arg(long)]
    symbols: bool,
    /// List the relocations, with their addends in bytes
    #[arg(long)]
    relocations: bool,
    /// Disassemble the code
    #[arg(short, long)]
    disassemble: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let is_source = |path: &Path| Language::of(path).is_some_and(|language| language != Language::Binary);
    match &args.what[..] {
        [path]
            if !is_source(path.as_ref())
                && (Path::new(path).is_file() || Language::of(path.as_ref()).is_some()) =>
        {
            ensure!(
                args.of_program == Default::default(),
                Usage(format!("--sizes, --graph and --why are for a program, and {path} is a file"))
            );
            let target = match args.target.as_deref() {
                Some(path) if path.ends_with(".isa") => Some(Target::load(path.as_ref(), &Disk)?),
                triple => {
                    triple.map(Target::from_str).transpose().map_err(|error| Usage(error.to_string()))?
                }
            };
            let file = Disk.read(path.as_ref()).with_context(|| format!("cannot read {path}"))?;
            print_file(&args, &file, target)
        }
        _ => print_program(&args),
    }
}

fn print_program(args: &Args) -> anyhow::Result<ExitCode> {
    let flags = args.target.iter().map(|target| format!("--target={target}")).collect();
    let request = BuildRequest {
        folder: std::env::current_dir()?,
        what: args.what.clone(),
        flags,
        ..Default::default()
    };
    // A program that cannot be written is shown as it is run.
    let built = request.build().or_else(|error| match error {
        BuildError::MachO(_) => {
            BuildRequest { library: Some(addend_emulator::library::object), ..request }.build()
        }
        error => Err(error),
    });
    let built = match built {
        Ok(built) => built,
        Err(error) => return super::build::failure(error, report::Format::Text),
    };
    let status = report::report(&built.diagnostics, &built.files, report::Format::Text);
    let is_about_file = args.shown != Shown::default() || args.symbol.is_some();
    let mut shown = args.of_program.clone();
    shown.sizes |= shown == Default::default() && !is_about_file;
    if shown != Default::default() {
        let report = program::Report::new(&built, &shown)?;
        to_stdout(
            |out| if args.format == Format::Json { json_line(out, &report) } else { report.print(out) },
        )?;
    }
    if is_about_file && !built.has_errors() {
        let file = SourceFile::new(built.file_name(), built.linked.write(OutputFormat::Native)?);
        print_file(args, &file, Some(built.target()))?;
    }
    Ok(status)
}

fn print_file(args: &Args, file: &SourceFile, target: Option<Target>) -> anyhow::Result<ExitCode> {
    let name = file.id.path().display();
    ensure!(
        !file.text.starts_with(&offload::MAGIC),
        "{name} is an offload container: use `addend offload list`"
    );
    let mut parts = inspect::read_for(file, target.as_ref().and_then(Target::custom))
        .with_context(|| format!("cannot read {name}"))?;
    for (part, target) in parts.iter_mut().zip(target.iter().cycle()) {
        let own = &part.object.target;
        ensure!(
            (own.arch, own.format()) == (target.arch, target.format()),
            "{name} is for {own}, not for {target}"
        );
        Arc::make_mut(&mut part.object).target = target.clone();
    }
    if let Some(symbol) = &args.symbol {
        parts.retain(|part| part.symbols().any(|it| it.name == symbol));
        ensure!(!parts.is_empty(), "{name} has no symbol `{symbol}`");
    }
    let shown = match args.symbol {
        _ if args.shown != Shown::default() => args.shown,
        Some(_) => Shown { symbols: true, disassemble: true, ..Shown::default() },
        None => Shown { sections: true, symbols: true, relocations: true, disassemble: false },
    };
    to_stdout(|out| {
        for (index, part) in parts.iter().enumerate() {
            let report = binary::Report::new(part, shown, args.symbol.as_deref());
            match args.format {
                Format::Text => {
                    write!(out, "{}", if index == 0 { "" } else { "\n" }).and_then(|()| report.print(out))?
                }
                Format::Json => json_line(out, &report)?,
            }
        }
        Ok(())
    })
}
