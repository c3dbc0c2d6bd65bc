//! What an image holds, and whose runtime it is for. A number that we have no name for is kept as it is.

use std::fmt;
use std::str::FromStr;

use crate::formats::{coff, elf};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageKind(pub u16);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OffloadKind(pub u16);

const IMAGE_KINDS: [(u16, &str); 7] =
    [(0, "none"), (1, "object"), (2, "bitcode"), (3, "cubin"), (4, "fatbinary"), (5, "ptx"), (6, "spirv")];
/// By image kind.
const EXTENSIONS: [&str; 7] = ["bin", "o", "bc", "cubin", "fatbin", "s", "spv"];

const OFFLOAD_KINDS: [(u16, &str); 6] =
    [(0, "none"), (1, "openmp"), (2, "cuda"), (4, "hip"), (8, "sycl"), (16, "openacc")];

impl ImageKind {
    pub const OBJECT: ImageKind = ImageKind(1);

    /// The kind of a file, by its extension or else by how it starts.
    pub fn of_file(extension: &str, data: &[u8]) -> ImageKind {
        ImageKind(match EXTENSIONS.iter().position(|known| *known == extension) {
            Some(kind @ 1..) => kind as u16,
            _ if extension == "ptx" => 5,
            _ if data.starts_with(elf::MAGIC) || coff::is_coff(data) => 1,
            _ => 0,
        })
    }

    pub fn extension(self) -> &'static str {
        EXTENSIONS.get(usize::from(self.0)).unwrap_or(&EXTENSIONS[0])
    }
}

impl OffloadKind {
    /// Older writers numbered HIP 3.
    pub(super) fn current(number: u16) -> OffloadKind {
        OffloadKind(if number == 3 { 4 } else { number })
    }
}

fn name(names: &[(u16, &str)], number: u16, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match names.iter().find(|(known, _)| *known == number) {
        Some((_, name)) => f.write_str(name),
        None => write!(f, "{number}"),
    }
}

fn number(names: &[(u16, &str)], text: &str) -> Result<u16, String> {
    let named = names.iter().find(|(_, name)| *name == text).map(|(number, _)| *number);
    named.or_else(|| text.parse().ok()).ok_or_else(|| {
        let names: Vec<&str> = names.iter().map(|(_, name)| *name).collect();
        format!("`{text}` is not a number or one of {}", names.join(", "))
    })
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        name(&IMAGE_KINDS, self.0, f)
    }
}

impl fmt::Display for OffloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        name(&OFFLOAD_KINDS, self.0, f)
    }
}

impl FromStr for ImageKind {
    type Err = String;

    fn from_str(text: &str) -> Result<ImageKind, String> {
        number(&IMAGE_KINDS, text).map(ImageKind)
    }
}

impl FromStr for OffloadKind {
    type Err = String;

    fn from_str(text: &str) -> Result<OffloadKind, String> {
        number(&OFFLOAD_KINDS, text).map(OffloadKind)
    }
}
