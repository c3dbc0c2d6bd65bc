//! LLVM's OffloadBinary: a container that carries code for another device inside a host's object.
//!
//! A container is a header, an entry for each image, the entries' strings, and the images. Numbers are
//! little-endian, and offsets count from the container's own magic. Version 1 holds one image. Version 2
//! holds several, and gives each string's value a length. Containers may follow each other, 8-aligned.

mod find;
mod kinds;
mod link;
mod read;
mod write;

use bytes::Bytes;

pub use find::{Found, find};
pub use kinds::{ImageKind, OffloadKind};
pub use link::{Embedded, carrier, check, embedded};
pub use read::{OffloadError, read};
pub use write::write;

pub const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];
/// The section of a host's object that holds containers.
pub const SECTION: &str = ".llvm.offloading";

const ALIGN: u64 = 8;
const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// The only one that LLVM 22 reads.
    #[default]
    One = 1,
    Two = 2,
}

impl Version {
    fn string_entry_size(self) -> u64 {
        match self {
            Version::One => 16,
            Version::Two => 24,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container {
    pub version: Version,
    /// Where it starts among the bytes that were read.
    pub offset: u64,
    pub images: Vec<OffloadImage>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OffloadImage {
    pub kind: ImageKind,
    pub offload_kind: OffloadKind,
    pub flags: u32,
    /// Keys and values. The usual keys are `triple` and `arch`.
    pub strings: Vec<(String, String)>,
    pub data: Bytes,
}

impl OffloadImage {
    /// The value of a key, which is empty if the image has no such key.
    pub fn get(&self, key: &str) -> &str {
        self.strings.iter().find(|(known, _)| known == key).map_or("", |(_, value)| value)
    }

    /// Whether it has this value for a key. As for LLVM's tools, `kind` is the offload kind.
    pub fn matches(&self, key: &str, value: &str) -> bool {
        match key {
            "kind" => value.parse() == Ok(self.offload_kind),
            "image" => value.parse() == Ok(self.kind),
            _ => self.get(key) == value,
        }
    }
}
