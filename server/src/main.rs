//! The `addend` binary: thin translation between the product and its three protocols.

mod cli;
mod dap;
mod framing;
mod lsp;

/// It asks for huge pages. With the system's allocator, a third of a short run goes on page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
