//! The `addend` binary: thin translation between the product and its three protocols.

mod cli;
mod dap;
mod framing;
mod lsp;

fn main() -> std::process::ExitCode {
    cli::main()
}
