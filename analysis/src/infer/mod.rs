//! What nobody has configured: each file's target, and which files make a program.
//!
//! The rule throughout is that a guess may cost a diagnostic but must never make an error.

pub(crate) mod doubt;
pub(crate) mod evidence;
mod exports;
pub(crate) mod foreign;
mod gather;
mod judge;
pub(crate) mod libc;
pub(crate) mod outside;
pub(crate) mod programs;
pub(crate) mod target;
