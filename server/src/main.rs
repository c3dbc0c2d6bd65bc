//! The `addend` binary: thin translation between the product and its three protocols.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
