//! The command line. Each verb is a module with its clap `Args` and a `run`.
//!
//! A verb exits with 0 for no error, 1 for errors in the input, and 2 for wrong usage.

mod assemble;
mod convert;
mod explain;
mod inspect;
mod link;
mod offload;
#[allow(dead_code)]
mod report;
mod run;

use std::process::ExitCode;

use addend_isa::custom::LoadError;
use addend_syntax::Disk;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "addend", version, about, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Assemble one file to an object
    As(assemble::Args),
    /// Link objects and libraries, with the arguments of GNU ld
    #[command(disable_help_flag = true)]
    Link {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// Run a program in the emulator
    Run(run::Args),
    /// Look inside a binary file or a program
    Inspect(inspect::Args),
    /// List, extract or pack the images of LLVM's offload containers
    #[command(subcommand)]
    Offload(offload::Verb),
    /// Write a linked ELF file in an executable format of your own
    Convert(convert::Args),
    /// Explain a diagnostic code, or list them all
    Explain(explain::Args),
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
    match Cli::parse().verb {
        Verb::As(args) => assemble::run(args),
        Verb::Link { arguments } => link::run(arguments),
        Verb::Run(args) => run::run(args),
        Verb::Inspect(args) => inspect::run(args),
        Verb::Offload(verb) => offload::run(verb),
        Verb::Convert(args) => convert::run(args),
        Verb::Explain(args) => explain::run(args),
        Verb::Dap { relay } => relay.map_or_else(crate::dap::serve, crate::dap::relay),
    }
}
