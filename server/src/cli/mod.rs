//! The command line. Each verb is a module with its clap `Args` and a `run`.
//!
//! A verb exits with 0 for no error, 1 for errors in the input, and 2 for wrong usage.

mod assemble;
mod build;
mod check;
mod convert;
mod explain;
mod fmt;
mod help;
mod init;
mod inspect;
mod link;
mod mapped;
mod offload;
mod print;
mod report;
mod run;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use addend_isa::Options;
use addend_isa::custom::LoadError;
use addend_syntax::Disk;
use clap::{Command, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::help::CLANG_FLAGS;

#[derive(Parser)]
#[command(name = "addend", version, about, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    /// Run a program in the emulator
    #[command(after_help = CLANG_FLAGS)]
    Run(run::Args),
    /// Show the diagnostics that the editor would
    #[command(after_help = CLANG_FLAGS)]
    Check(check::Args),
    /// Link programs and write them to files
    #[command(after_help = CLANG_FLAGS)]
    Build(build::Args),
    /// Assemble one file to an object
    #[command(after_help = CLANG_FLAGS)]
    As(assemble::Args),
    /// Link objects and libraries, with the arguments of GNU ld
    #[command(disable_help_flag = true)]
    Link {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// Look inside a binary file or a program
    Inspect(inspect::Args),
    /// List, extract or pack the images of LLVM's offload containers
    #[command(subcommand)]
    Offload(offload::Verb),
    /// Write a linked ELF file in an executable format of your own
    Convert(convert::Args),
    /// Format assembly, LLVM IR and linker scripts in place
    #[command(after_help = CLANG_FLAGS)]
    Fmt(fmt::Args),
    /// Write the programs that are inferred in this folder to addend.toml
    #[command(after_help = CLANG_FLAGS)]
    Init(init::Args),
    /// Explain a diagnostic code, or list them all
    Explain(explain::Args),
    /// Print the script that completes this command in a shell
    Completions(help::CompletionsArgs),
    /// Run the language server, on the standard input and output
    Lsp {
        /// Some editors pass this, and it changes nothing
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Run the debug adapter, on the standard input and output
    Dap {
        /// Be the program's terminal for the adapter on this port
        #[arg(long, hide = true)]
        relay: Option<u16>,
    },
}

/// An error in how the command was called. Any other error that a verb returns is one in its input.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn main() -> ExitCode {
    dispatch().unwrap_or_else(|error| {
        if error.downcast_ref().is_some_and(|it: &std::io::Error| it.kind() == std::io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        if let Some(LoadError::Faulty { diagnostics, .. }) = error.downcast_ref() {
            report::report(diagnostics, &Disk, report::Format::default());
        }
        eprintln!("error: {error:#}");
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}

fn dispatch() -> anyhow::Result<ExitCode> {
    if let Some(arguments) = link::arguments() {
        return link::run(arguments);
    }
    let command = help::with_examples(Cli::command());
    let (words, flags) = take_clang_flags(&command, std::env::args_os().collect())?;
    match Cli::from_arg_matches(&command.get_matches_from(words))?.verb {
        Verb::Check(args) => check::run(args, &flags),
        Verb::Run(args) => run::run(args, &flags),
        Verb::Build(args) => build::run(args, &flags),
        Verb::As(args) => assemble::run(args, &flags),
        Verb::Link { arguments } => link::run(arguments),
        Verb::Inspect(args) => inspect::run(args),
        Verb::Offload(verb) => offload::run(verb),
        Verb::Convert(args) => convert::run(args),
        Verb::Fmt(args) => fmt::run(args, &flags),
        Verb::Init(args) => init::run(args, &flags),
        Verb::Explain(args) => explain::run(args),
        Verb::Completions(args) => help::completions(args, Cli::command()),
        Verb::Lsp { .. } => crate::lsp::serve(),
        Verb::Dap { relay } => relay.map_or_else(crate::dap::serve, crate::dap::relay),
    }
}

/// Gives what is left for clap, and the arguments as typed, for applying clang's flags among them
/// on top of a program's own.
fn take_clang_flags(
    command: &Command,
    mut words: Vec<OsString>,
) -> Result<(Vec<OsString>, Vec<String>), Usage> {
    let verb = words.get(1).and_then(|name| command.find_subcommand(name));
    if !verb.is_some_and(help::takes_clang_flags) {
        return Ok((words, Vec::new()));
    }
    let arguments = words.split_off(2).into_iter().map(OsString::into_string).collect::<Result<Vec<_>, _>>();
    let arguments = arguments.map_err(|word| Usage(format!("the argument {word:?} is not UTF-8")))?;
    let (_, rest) = Options::parse(&arguments).map_err(|error| Usage(error.to_string()))?;
    words.extend(rest.into_iter().map(OsString::from));
    Ok((words, arguments))
}

/// The paths that a verb was given, or else this folder.
fn existing_paths(paths: Vec<PathBuf>) -> anyhow::Result<Vec<PathBuf>> {
    for path in &paths {
        path.metadata().map_err(|error| Usage(format!("cannot read `{}`: {error}", path.display())))?;
    }
    Ok(if paths.is_empty() { vec![std::env::current_dir()?] } else { paths })
}

/// Refuses an output that is the input by any name.
fn keep_input(input: &Path, output: &Path) -> Result<(), Usage> {
    match output.canonicalize().is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output)) {
        true => Err(Usage(format!("{} is an input, and would be overwritten", output.display()))),
        false => Ok(()),
    }
}
