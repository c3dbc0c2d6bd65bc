//! The `addend` binary: thin translation between the product and its three protocols.

// Unlike the standard ones, these do not panic when their reader has gone away, as `head` does.
#[macro_use(eprintln, println)]
extern crate anstream;

mod cli;
mod dap;
mod framing;
mod lsp;
mod watchdog;

fn main() -> std::process::ExitCode {
    cli::main()
}
