//! The workspace: programs, caches and editor queries.

pub mod catalog;
pub mod codes;
