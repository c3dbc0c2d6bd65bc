//! Turns a finished link into files.

mod contents;
mod elf;
mod firmware;
mod map;
mod pe;
mod runs;
mod symbols;
mod tables;

use std::fs::File;
use std::io::{self, Write};

use crate::byte_count;
use crate::link::Link;

/// The largest file that is written.
const MAX_SIZE: u64 = u32::MAX as u64;
/// Below this many bytes, waking threads costs more than it saves.
const PARALLEL_SIZE: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    /// ELF, or PE for Windows.
    #[default]
    Native,
    /// The loaded bytes from the lowest load address on, with zeros in the gaps.
    Binary,
    IntelHex,
    SRecord,
    Uf2,
    /// Text that says where everything went.
    Map,
}

/// Why a link cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OutputError(pub String);

impl From<io::Error> for OutputError {
    fn from(error: io::Error) -> OutputError {
        OutputError(error.to_string())
    }
}

pub(crate) use elf::write as write_elf;

pub(crate) fn write(link: &Link, format: OutputFormat) -> Result<Vec<u8>, OutputError> {
    match format {
        OutputFormat::Native if link.options.is_windows() => pe::write(link),
        OutputFormat::Native => elf::write(link),
        OutputFormat::Binary => firmware::Loaded::new(link)?.binary(),
        OutputFormat::IntelHex => firmware::Loaded::new(link)?.intel_hex(),
        OutputFormat::SRecord => firmware::Loaded::new(link)?.s_records(),
        OutputFormat::Uf2 => firmware::Loaded::new(link)?.uf2(link.options.contents.uf2_family),
        OutputFormat::Map => Ok(map::write(link).into_bytes()),
    }
}

/// As [`write`], to a file that is empty.
pub(crate) fn write_to(link: &Link, format: OutputFormat, mut file: &File) -> Result<(), OutputError> {
    let is_elf = format == OutputFormat::Native && !link.options.is_windows();
    // Bytes are swapped in a whole file, and a pipe takes them only in order.
    if is_elf && !link.options.target.is_big_endian() && file.metadata()?.is_file() {
        return elf::write_little_endian(link, file);
    }
    Ok(file.write_all(&write(link, format)?)?)
}

fn within_limit(size: u64) -> Result<u64, OutputError> {
    let refuse = || OutputError(format!("the file would take {}, past the limit of 4 GiB", byte_count(size)));
    (size <= MAX_SIZE).then_some(size).ok_or_else(refuse)
}

/// An empty buffer with room for `size` bytes. One that grew past the memory there is would abort.
fn room(size: u64) -> Result<Vec<u8>, OutputError> {
    let refuse = |_| OutputError(format!("there is no memory for {} of output", byte_count(size)));
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(within_limit(size)? as usize).map_err(refuse)?;
    Ok(buffer)
}

fn zeros(size: u64) -> Result<Vec<u8>, OutputError> {
    // Memory that comes zeroed costs nothing until it is written, but there is no way to ask for it that can fail.
    drop(std::hint::black_box(room(size)?));
    Ok(vec![0; size as usize])
}
