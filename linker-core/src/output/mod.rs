//! Turns a finished link into files.

mod contents;
mod elf;
mod firmware;
mod map;
mod pe;
mod symbols;
mod tables;

use crate::link::Link;

/// The largest file that is written. It is made in memory first.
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

fn zeros(size: u64) -> Result<Vec<u8>, OutputError> {
    if size > MAX_SIZE {
        return Err(OutputError(format!(
            "the file would take {}, past the limit of 4 GiB",
            crate::byte_count(size)
        )));
    }
    Ok(vec![0; size as usize])
}
