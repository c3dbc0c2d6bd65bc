//! The language server: LSP on one side, the plain values of `addend_analysis` on the other.
//!
//! One thread reads messages and applies edits in the order they came (`transport`). A request takes its
//! snapshot there too, and is then answered on a worker. One more thread keeps diagnostics up to date
//! (`publisher`). An edit makes earlier snapshots stale, and work on those stops.

mod backend;
mod capabilities;
mod convert;
mod display;
mod editing;
mod navigation;
mod progress;
mod publisher;
mod session;
mod transport;
mod views;

use std::process::ExitCode;

use tower_lsp::LspService;

use self::backend::Backend;

pub fn serve() -> anyhow::Result<ExitCode> {
    let (service, socket) = views::register(LspService::build(Backend::new)).finish();
    transport::run(service, socket)
}
