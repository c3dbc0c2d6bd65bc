//! End-to-end tests through the binary. Those that need reference tools or editors are `#[ignore]`d
//! with the reason, and `.ci/run` runs them.

mod assemble;
mod command_line;
mod confinement;
mod conformance;
mod damaged;
mod debug_adapter;
mod departures;
mod examples;
mod guides;
mod inspect;
mod ir;
mod language_server;
mod limits;
mod link;
mod manual;
mod offload;
mod processors;
mod riscv;
mod saved_forms;
mod views;
mod workspace_commands;
