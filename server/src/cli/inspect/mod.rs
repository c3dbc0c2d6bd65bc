//! `addend inspect`: looks inside a binary file.

mod binary;
pub mod table;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use addend_linker_core::inspect;
use addend_syntax::{Disk, Files};
use anyhow::{Context, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// An ELF, COFF or PE file, or an archive
    file: PathBuf,
    /// The description of its processor, if that is not Arm
    #[arg(long, value_name = "FILE.isa")]
    target: Option<PathBuf>,
    #[command(flatten)]
    shown: Shown,
    /// Keep to the symbols with this name, and to their bytes
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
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

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One object a line
    Json,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cannot_read = || format!("cannot read {}", args.file.display());
    let target = args.target.as_deref().map(|path| addend_isa::Target::load(path, &Disk)).transpose()?;
    let file = Disk.read(&args.file).with_context(cannot_read)?;
    let mut parts = inspect::read_for(&file, target.and_then(|it| it.custom())).with_context(cannot_read)?;
    if let Some(name) = &args.symbol {
        parts.retain(|part| part.symbols().any(|symbol| symbol.name == name));
        ensure!(!parts.is_empty(), "{} has no symbol `{name}`", args.file.display());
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

pub fn json_line(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn to_stdout(print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<ExitCode> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match print(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the output")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
