//! `addend run`: runs a program in the emulator, and exits with its status.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use addend_debugger::{Call, Launch, LaunchError, Program, Report};
use addend_emulator::{Config, Console, Engine, Machine, Stdio, Stop, Stream};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::report::{Format, report};

/// As `timeout` exits.
const LIMIT_REACHED: u8 = 124;
const INTERRUPTED: u8 = 130;
const MOST_FRAMES: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// A program's name, its source files, or a linked ELF file. With none, the one program in this folder
    programs: Vec<String>,
    /// Run one function and print its results, as in `sum(i32{1, 2, 3}, 3)`
    #[arg(long, value_name = "CALL")]
    call: Option<String>,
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
    /// Let LLVM IR go on after a branch on poison or a division by zero, as a processor would
    #[arg(long)]
    no_ub_checks: bool,
    /// Interpret every instruction, and compile none
    #[arg(long)]
    interpret: bool,
    /// Print how many instructions ran
    #[arg(long)]
    count: bool,
    /// The program's arguments
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub fn run(args: Args, flags: &[String]) -> anyhow::Result<ExitCode> {
    let launch = Launch {
        folder: std::env::current_dir()?,
        what: args.programs.clone(),
        flags: flags.to_vec(),
        needs_no_entry: args.call.is_some(),
        needs_names: args.call.is_some(),
        ..Launch::default()
    };
    let show = |it: &Report| {
        let status = report(&it.diagnostics, &*it.files, Format::Text);
        it.advice.iter().for_each(|advice| eprintln!("help: {advice}"));
        status
    };
    match launch.load() {
        Ok((program, warnings)) => {
            show(&warnings);
            execute(program, args)
        }
        Err(LaunchError::Errors(errors)) => Ok(show(&errors)),
        Err(LaunchError::NotFound(error)) => super::build::failure(error, Format::Text),
        Err(error) => Err(error.into()),
    }
}

/// This process's streams. The flag is set while a read waits, which the machine cannot be stopped in.
struct Terminal(Arc<AtomicBool>);

impl Terminal {
    /// Ctrl-C then stops the machine, so that we can say where it was, or else ends the process at once.
    fn new(interrupt: &Arc<AtomicBool>) -> io::Result<Terminal> {
        let is_reading = Arc::default();
        for condition in [&is_reading, interrupt] {
            flag::register_conditional_shutdown(SIGINT, INTERRUPTED.into(), Arc::clone(condition))?;
        }
        flag::register(SIGINT, Arc::clone(interrupt))?;
        Ok(Terminal(is_reading))
    }

    fn reading<T>(&self, read: impl FnOnce() -> T) -> T {
        self.0.store(true, Ordering::Relaxed);
        let outcome = read();
        self.0.store(false, Ordering::Relaxed);
        outcome
    }
}

impl Console for Terminal {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reading(|| Stdio.read(buffer))
    }

    fn wait(&mut self, longest: Duration) -> bool {
        self.reading(|| Stdio.wait(longest))
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        Stdio.write(stream, bytes)
    }

    fn terminals(&self) -> [bool; 3] {
        Stdio.terminals()
    }

    fn input_file(&self) -> Option<std::fs::File> {
        Stdio.input_file()
    }
}

fn execute(mut program: Program, args: Args) -> anyhow::Result<ExitCode> {
    let mut config = Config {
        environment: args.env,
        memory_limit: args.max_memory << 20,
        trace_peripherals: args.trace_peripherals,
        engine: if args.interpret { Engine::Interpreter } else { Engine::Adaptive },
        drops_dead_values: true,
        ..program.config()
    };
    config.checks.undefined_behavior = !args.no_ub_checks;
    config.arguments.extend(args.arguments);
    config.folders.extend(args.allow);
    config.console = Box::new(Terminal::new(&config.interrupt)?);
    // The process ends next, and freeing a large program's translated code takes milliseconds.
    let mut machine = std::mem::ManuallyDrop::new(Machine::new(&program.image, config)?);
    let call = args.call.map(|text| Call::start(&text, &mut program, &mut machine)).transpose()?;
    let stop = machine.run(args.max_instructions.unwrap_or(u64::MAX));
    if let Some(call) = call.filter(|call| call.has_returned(&machine)) {
        writeln!(io::stdout(), "{}", call.results(&program, &machine).join("\n"))?;
    }
    if args.count {
        eprintln!("{} instructions", machine.time());
    }
    let (status, cause) = match stop {
        Stop::Exited(status) => return Ok(ExitCode::from(status as u8)),
        Stop::Fault(fault) => (128 + fault.signal(), program.explain(&fault, &mut machine).to_string()),
        Stop::Interrupted => (INTERRUPTED, format!("interrupted after {} instructions", machine.time())),
        _ => (LIMIT_REACHED, format!("the program was stopped after {} instructions", machine.time())),
    };
    eprintln!("error: {cause}");
    for frame in program.backtrace(&machine).take(MOST_FRAMES) {
        let place = frame.place.map_or_else(|| format!("{:#x}", frame.address), |place| place.to_string());
        eprintln!("  at {place} in {}", frame.name);
    }
    Ok(ExitCode::from(status))
}
