//! The workspace: programs, caches and editor queries. It knows no protocol.
//!
//! A [`Workspace`] takes changes and computes nothing. Its [`Snapshot`] answers questions, in three steps
//! that each reuse whatever an edit left alone:
//!
//! 1. The plan says which files there are and what options each gets (`model::plan`, `config`, `infer`).
//! 2. Each file becomes a unit: assembled, verified or parsed (`model::unit`).
//! 3. Units are grouped into programs, and each is linked when somebody asks (`model::program`).
//!
//! `query` holds the questions, and `assembly`, `ir`, `script`, `description` and `c` answer them for their languages.

mod assembly;
mod build;
mod c;
pub mod catalog;
pub mod codes;
mod config;
mod describe;
mod description;
mod diagnostics;
mod document;
mod infer;
mod ir;
mod language;
mod markdown;
mod model;
mod offload;
pub mod paths;
mod query;
mod script;
mod snapshot;
mod toolchain;
pub mod views;
mod workers;
mod workspace;

pub use build::{BuildError, BuildRequest, Built};
pub use config::FILE_NAME as CONFIGURATION_FILE;
pub use diagnostics::Diagnostics;
pub use document::Document;
pub use language::Language;
pub use offload::offload_containers;
pub use query::*;
pub use snapshot::{Snapshot, Stale};
pub use workers::STACK_SIZE;
pub use workspace::Workspace;
