//! `addend run`: runs a program in the emulator, and exits with its status.

use std::path::PathBuf;
use std::process::ExitCode;

use addend_analysis::BuildRequest;
use addend_emulator::{Config, Machine, Stop};
use addend_linker_core::Image;
use anyhow::Context;

use super::report::{Format, report};

/// As `timeout` exits.
const LIMIT_REACHED: u8 = 124;

#[derive(clap::Args)]
pub struct Args {
    /// A program's name, its source files, or a linked ELF file. With none, the one program in this folder
    programs: Vec<String>,
    /// Let the program use the files in this folder, besides those in the working folder
    #[arg(long, value_name = "FOLDER")]
    allow: Vec<PathBuf>,
    /// Give the program an environment variable; it gets none of the host's
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Stop after this many instructions
    #[arg(long, value_name = "COUNT")]
    max_instructions: Option<u64>,
    /// The most memory that the program may use
    #[arg(long, value_name = "MIB", default_value_t = 2048, value_parser = clap::value_parser!(u64).range(1..4096))]
    max_memory: u64,
    /// Print each write to a Cortex-M peripheral
    #[arg(long)]
    trace_peripherals: bool,
    /// Print how many instructions ran
    #[arg(long)]
    count: bool,
    /// The program's arguments
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub fn run(args: Args, flags: &[String]) -> anyhow::Result<ExitCode> {
    let request = BuildRequest {
        folder: std::env::current_dir()?,
        what: args.programs.clone(),
        flags: flags.to_vec(),
        library: Some(addend_emulator::library::object),
        ..BuildRequest::default()
    };
    if let Some(file) = request.linked_file() {
        let name = args.programs[0].clone();
        let image = Image::read(&file.text).with_context(|| format!("cannot run `{name}`"))?;
        return execute(&image, name, args);
    }
    let built = match request.build() {
        Ok(built) => built,
        Err(error) => return super::build::failure(error, Format::Text),
    };
    let status = report(&built.diagnostics, &built.files, Format::Text);
    if built.has_errors() {
        return Ok(status);
    }
    let image = built.linked.image().with_context(|| format!("cannot run `{}`", built.name))?;
    execute(&image, built.name.clone(), args)
}

fn execute(image: &Image, name: String, args: Args) -> anyhow::Result<ExitCode> {
    let config = Config {
        arguments: [vec![name], args.arguments].concat(),
        environment: args.env,
        folders: [vec![std::env::current_dir()?], args.allow].concat(),
        memory_limit: args.max_memory << 20,
        trace_peripherals: args.trace_peripherals,
        ..Config::default()
    };
    let mut machine = Machine::new(image, config)?;
    let stop = machine.run(args.max_instructions.unwrap_or(u64::MAX));
    if args.count {
        eprintln!("{} instructions", machine.time());
    }
    let (status, cause) = match stop {
        Stop::Exited(status) => return Ok(ExitCode::from(status as u8)),
        Stop::Fault(fault) => (128 + fault.signal(), fault.to_string()),
        _ => (LIMIT_REACHED, format!("the program was stopped after {} instructions", machine.time())),
    };
    eprintln!("error: {cause}");
    for address in
        [machine.pc()].into_iter().chain(machine.frames().iter().rev().map(|frame| frame.call_site)).take(32)
    {
        let symbol = image.symbols.iter().rfind(|symbol| symbol.address <= address);
        eprintln!("  at {address:#x} in {}", symbol.map_or("?", |symbol| &symbol.name));
    }
    Ok(ExitCode::from(status))
}
