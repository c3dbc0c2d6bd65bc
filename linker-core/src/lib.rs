//! The link graph, the linker and the binary formats of addend.

pub mod graph;
