//! Builds small programs and runs them.

use std::process::Command;

use addend_linker_core::image::{Image, Segment};

pub fn segment(address: u64, data: Vec<u8>, execute: bool) -> Segment {
    let size = data.len() as u64;
    Segment { address, load_address: address, size, data: data.into(), read: true, write: !execute, execute }
}

pub fn image(triple: &str, entry: u64, segments: Vec<Segment>) -> Image {
    Image { segments, ..Image::new(triple.parse().unwrap(), entry) }
}

/// Runs a reference tool that has to succeed, and gives what it printed.
pub fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
