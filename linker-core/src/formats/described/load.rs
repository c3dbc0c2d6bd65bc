//! Reads a file of a described format back into an image.

use addend_isa::Target;
use addend_isa::custom::executable::{ExecutableFormat, Item, ItemKind, Term, Variable};
use bytes::Bytes;

use super::{Context, Field, Layout, Unknown, has_checksum, padded};
use crate::formats::ReadError;
use crate::image::{Image, Segment};

const MAX_SEGMENTS: u64 = 4096;

struct Loader<'f> {
    format: &'f ExecutableFormat,
    data: &'f Bytes,
    at: usize,
    layout: Layout<'f>,
    /// Where `image` goes if no field says.
    origin: Option<u64>,
    segments: Vec<Segment>,
}

pub fn load_executable(format: &ExecutableFormat, data: &Bytes, target: &Target) -> Result<Image, ReadError> {
    let origin = target.custom().map(|custom| custom.settings.origin);
    let mut loader = Loader { format, data, at: 0, layout: Layout::default(), origin, segments: Vec::new() };
    loader.items(&format.items, 0)?;
    loader.verify()?;
    let entry = loader.address(Variable::Entry, 0).or(loader.segments.first().map(|first| first.address));
    let mut image =
        Image::new(target.clone(), entry.ok_or_else(|| ReadError("it holds nothing to run".into()))?);
    image.segments = loader.segments;
    Ok(image)
}

/// The bytes that items take whatever the program is.
fn fixed_size(items: &[Item]) -> usize {
    let size = |item: &Item| match &item.kind {
        ItemKind::Bytes(bytes) => bytes.len(),
        ItemKind::Integer { size, .. } => usize::from(*size),
        _ => 0,
    };
    items.iter().map(size).sum()
}

impl<'f> Loader<'f> {
    fn items(&mut self, items: &'f [Item], segment: usize) -> Result<(), ReadError> {
        for (index, item) in items.iter().enumerate() {
            let offset = self.at;
            match item.kind {
                ItemKind::Bytes(ref expected) if self.take(expected.len() as u64)? != expected => {
                    let name = &self.format.name;
                    return Err(ReadError(format!(
                        "it is not a `{name}` file: the bytes at offset {offset} differ"
                    )));
                }
                ItemKind::Bytes(_) => {}
                ItemKind::Integer { size, big_endian, ref value } => {
                    let field = Field { offset, size, big_endian, value, segment, span: item.span };
                    let stored = field.order().load(&self.take(size.into())?);
                    if let Term::Variable(variable) = value {
                        self.layout.set(*variable, segment, stored);
                    }
                    self.layout.fields.push(field);
                }
                ItemKind::Label(ref name) => _ = self.layout.labels.insert(name, offset as u64),
                ItemKind::Pad { to, exact, .. } => self.at = padded(offset, to, exact).unwrap_or(offset),
                ItemKind::Segments(ref each) => match self.needed(Variable::Segments, 0)? {
                    count @ ..=MAX_SEGMENTS => {
                        (0..count as usize).try_for_each(|segment| self.items(each, segment))?
                    }
                    count => {
                        return Err(ReadError(format!(
                            "`segments` is {count}, past the limit of {MAX_SEGMENTS}"
                        )));
                    }
                },
                ItemKind::Contents => self.contents(segment)?,
                ItemKind::Image { .. } => {
                    let rest = self.data.len().saturating_sub(offset + fixed_size(&items[index..])) as u64;
                    let data = self.take(self.layout.get(Variable::ImageSize, 0).unwrap_or(rest))?;
                    let address = self
                        .address(Variable::Base, 0)
                        .or(self.origin)
                        .ok_or_else(|| lacks(Variable::Base))?;
                    self.add(address, address, 0, data, 7);
                }
            }
        }
        Ok(())
    }

    fn contents(&mut self, segment: usize) -> Result<(), ReadError> {
        self.at = self.layout.get(Variable::Offset, segment).map_or(self.at, |offset| offset as usize);
        let data = self.take(self.needed(Variable::FileSize, segment)?)?;
        let (run, stored) =
            (self.address(Variable::Address, segment), self.address(Variable::LoadAddress, segment));
        let address = run.or(stored).ok_or_else(|| lacks(Variable::Address))?;
        let size = self.address(Variable::Size, segment).unwrap_or(0);
        self.add(
            address,
            stored.unwrap_or(address),
            size,
            data,
            self.layout.get(Variable::Flags, segment).unwrap_or(7),
        );
        Ok(())
    }

    fn add(&mut self, address: u64, load_address: u64, size: u64, data: Bytes, flags: u64) {
        let (read, write, execute) = (flags & 4 != 0, flags & 2 != 0, flags & 1 != 0);
        let size = size.max(data.len() as u64);
        self.segments.push(Segment { address, load_address, size, data, read, write, execute });
    }

    fn take(&mut self, size: u64) -> Result<Bytes, ReadError> {
        let bytes = self.data.get(self.at..).and_then(|rest| rest.get(..size as usize));
        let short = || ReadError(format!("it is cut short: {size} bytes should follow offset {}", self.at));
        let bytes = self.data.slice_ref(bytes.ok_or_else(short)?);
        self.at += bytes.len();
        Ok(bytes)
    }

    fn needed(&self, variable: Variable, segment: usize) -> Result<u64, ReadError> {
        self.layout.get(variable, segment).ok_or_else(|| lacks(variable))
    }

    /// In bytes.
    fn address(&self, variable: Variable, segment: usize) -> Option<u64> {
        Some(self.layout.get(variable, segment)?.saturating_mul(self.format.word_size.into()))
    }

    /// Fills in again each field whose value can be worked out, and compares.
    fn verify(&self) -> Result<(), ReadError> {
        let mut bytes = self.data.to_vec();
        self.layout
            .fields
            .iter()
            .filter(|field| has_checksum(field.value))
            .for_each(|field| field.store(&mut bytes, 0));
        for field in self.layout.plain_then_checksums() {
            let context = Context { bytes: &bytes, image: None, segment: field.segment, word_size: 1 };
            let stored = field.order().load(&self.data[field.range()]);
            let value = match self.layout.evaluate(field.value, &context) {
                Ok(value) => value,
                Err(Unknown::Lacks(_)) => stored,
                Err(Unknown::Invalid(why)) => {
                    return Err(ReadError(format!("at offset {}, {why}", field.offset)));
                }
            };
            field.store(&mut bytes, value);
            if bytes[field.range()] != self.data[field.range()] {
                let what = if has_checksum(field.value) { "checksum" } else { "field" };
                return Err(ReadError(format!(
                    "the {what} at offset {} is {stored:#x}, not {value:#x}",
                    field.offset
                )));
            }
        }
        Ok(())
    }
}

fn lacks(variable: Variable) -> ReadError {
    ReadError(format!("its format cannot be loaded: no field above its use holds just `{}`", variable.name()))
}
