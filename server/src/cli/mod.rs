//! The command line. Each verb has its own module.

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(name = "addend", version, about, arg_required_else_help = true)]
struct Cli {}

pub fn main() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
