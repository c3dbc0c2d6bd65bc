//! Binary formats. Readers turn a file into the link graph, and writers turn it back.

pub(crate) mod archive;
pub(crate) mod coff;
pub(crate) mod described;
pub(crate) mod elf;

use std::fmt;

use addend_isa::reloc::Reloc;
use addend_isa::{Format, Target};
use addend_syntax::{FileId, Loc, SourceMap};

use crate::graph::{Block, BlockFlags, BlockId, Content, Edge, Object};
use crate::image::Image;

/// Why a binary file cannot be used. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(pub String);

impl From<object::Error> for ReadError {
    fn from(error: object::Error) -> ReadError {
        ReadError::corrupt(error)
    }
}

impl ReadError {
    pub(crate) fn corrupt(reason: impl fmt::Display) -> ReadError {
        ReadError(format!("it is truncated or corrupt ({reason})"))
    }
}

/// A linked file as a graph.
pub(crate) struct Contents {
    pub object: Object,
    /// By block.
    pub addresses: Vec<u64>,
    pub entry: u64,
}

impl Contents {
    /// For a file that has nothing but segments.
    pub fn of_image(image: Image, file: FileId) -> Contents {
        let mut object =
            Object::new(file.path().display().to_string(), image.target, SourceMap::without_text(file));
        for (index, segment) in image.segments.iter().enumerate() {
            let mut flags = BlockFlags::ALLOC;
            flags.set(BlockFlags::WRITE, segment.write);
            flags.set(BlockFlags::EXECUTE, segment.execute);
            let content = if segment.data.is_empty() {
                Content::Zero(segment.size)
            } else {
                Content::Bytes(segment.data.clone())
            };
            object.blocks.push(Block {
                name: format!("segment{index}").into(),
                flags,
                align: 1,
                content,
                ..Block::default()
            });
        }
        Contents {
            object,
            addresses: image.segments.iter().map(|segment| segment.address).collect(),
            entry: image.entry,
        }
    }

    fn locate(&self, address: u64) -> Option<(BlockId, u64)> {
        locate(&self.object, &self.addresses, address)
    }
}

/// The loaded block that holds an address, and the offset in it.
pub(crate) fn locate(object: &Object, addresses: &[u64], address: u64) -> Option<(BlockId, u64)> {
    (0..).zip(object.blocks.iter().zip(addresses)).find_map(|(index, (block, start))| {
        // Thread-local zero fill shares its addresses with what follows it.
        let size = if block.flags.contains(BlockFlags::TLS) {
            block.bytes().len() as u64
        } else {
            block.content.size()
        };
        let offset = address.checked_sub(*start).filter(|offset| *offset < size)?;
        block.flags.contains(BlockFlags::ALLOC).then_some((BlockId(index), offset))
    })
}

/// Something that the object format cannot express.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct WriteError {
    pub message: String,
    /// The operand or directive at fault.
    pub loc: Loc,
}

/// Writes a relocatable object file in the format of the object's target.
pub fn write_object(object: &Object) -> Result<Vec<u8>, WriteError> {
    match object.target.format() {
        Format::Elf => Ok(elf::in_byte_order(elf::write_object(object)?, &object.target)),
        Format::Coff => coff::write_object(object),
        Format::MachO => {
            Err(WriteError { message: "writing Mach-O objects is not supported".into(), loc: Loc::default() })
        }
    }
}

fn row_of(target: &Target, edge: &Edge) -> Result<&'static Reloc, WriteError> {
    let unknown =
        || WriteError { message: format!("{target} has no relocation {}", edge.kind.0), loc: edge.loc };
    target.arch.reloc(edge.kind).ok_or_else(unknown)
}

/// Keeps an addend in the patched bits, for a format whose records have no room for one.
fn store_addend(bytes: &mut [u8], edge: &Edge, row: &Reloc, addend: i64) -> Result<(), WriteError> {
    let place = bytes.get_mut(edge.offset as usize..).unwrap_or_default();
    row.set_implicit_addend(place, addend).map_err(|misfit| WriteError {
        message: format!("the offset does not fit in this {}: {misfit}", row.summary),
        loc: edge.loc,
    })
}

/// Appends little-endian numbers.
pub(crate) trait Put {
    fn put16(&mut self, value: u16);
    fn put32(&mut self, value: u32);
    fn put64(&mut self, value: u64);
    /// Appends zeros up to a multiple of `align`.
    fn pad(&mut self, align: u64);
}

impl Put for Vec<u8> {
    fn put16(&mut self, value: u16) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn put32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn put64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn pad(&mut self, align: u64) {
        self.resize(self.len().next_multiple_of(align.max(1) as usize), 0);
    }
}

/// A table of names that end in NUL, each known by its offset.
#[derive(Clone, Debug)]
pub(crate) struct Strings(pub Vec<u8>);

impl Default for Strings {
    fn default() -> Strings {
        Strings(vec![0])
    }
}

impl Strings {
    pub fn add(&mut self, name: &str) -> u32 {
        if name.is_empty() {
            return 0;
        }
        let offset = self.0.len() as u32;
        self.0.extend_from_slice(name.as_bytes());
        self.0.push(0);
        offset
    }
}

/// A name from a file.
fn text(name: &[u8]) -> smol_str::SmolStr {
    str::from_utf8(name).map_or_else(|_| String::from_utf8_lossy(name).into(), Into::into)
}
