//! Writes an image in a described format.

use addend_isa::custom::codes::EXECUTABLE_FORMAT;
use addend_isa::custom::executable::{ExecutableFormat, Item, ItemKind, Variable};
use addend_syntax::Diagnostic;

use super::{Context, Field, Layout, Unknown, padded};
use crate::image::{Image, Segment};

const MAX_SIZE: u64 = 256 << 20;

struct Writer<'f> {
    segments: &'f [Segment],
    layout: Layout<'f>,
    bytes: Vec<u8>,
}

/// An error stands on the item of the format that the program does not suit.
pub fn write_executable(format: &ExecutableFormat, image: &Image) -> Result<Vec<u8>, Box<Diagnostic>> {
    let word_size = u64::from(format.word_size);
    let mut writer =
        Writer { segments: &image.segments, layout: variables(image, word_size), bytes: Vec::new() };
    writer.items(&format.items, 0)?;
    let Writer { layout, mut bytes, .. } = writer;
    for field in layout.plain_then_checksums() {
        let context = Context { bytes: &bytes, image: Some(image), segment: field.segment, word_size };
        let message = match layout.evaluate(field.value, &context) {
            Ok(value) if field.holds(value) => {
                field.store(&mut bytes, value);
                continue;
            }
            Ok(value) => format!("{value:#x} does not fit in {} bits", field.size * 8),
            Err(Unknown::Lacks(what)) => what,
            Err(Unknown::Invalid(why)) => why.to_owned(),
        };
        return Err(Diagnostic::error(EXECUTABLE_FORMAT, field.span, message).into());
    }
    Ok(bytes)
}

/// Where the loaded bytes start and end.
fn extent(segments: &[Segment]) -> (u64, u64) {
    let stored = || segments.iter().filter(|segment| !segment.data.is_empty());
    let end = stored().map(|segment| segment.load_address.saturating_add(segment.data.len() as u64)).max();
    (stored().map(|segment| segment.load_address).min().unwrap_or(0), end.unwrap_or(0))
}

fn variables<'f>(image: &Image, word_size: u64) -> Layout<'f> {
    let mut layout = Layout::default();
    let (start, end) = extent(&image.segments);
    layout.set(Variable::Entry, 0, image.entry / word_size);
    layout.set(Variable::Segments, 0, image.segments.len() as u64);
    layout.set(Variable::Base, 0, start / word_size);
    layout.set(Variable::ImageSize, 0, end - start);
    for (index, segment) in image.segments.iter().enumerate() {
        let flags = u64::from(segment.read) << 2 | u64::from(segment.write) << 1 | u64::from(segment.execute);
        layout.set(Variable::Index, index, index as u64);
        layout.set(Variable::Address, index, segment.address / word_size);
        layout.set(Variable::LoadAddress, index, segment.load_address / word_size);
        layout.set(Variable::Size, index, segment.size.div_ceil(word_size));
        layout.set(Variable::FileSize, index, segment.data.len() as u64);
        layout.set(Variable::Flags, index, flags);
    }
    layout
}

impl<'f> Writer<'f> {
    fn items(&mut self, items: &'f [Item], segment: usize) -> Result<(), Box<Diagnostic>> {
        for item in items {
            if let ItemKind::Segments(each) = &item.kind {
                (0..self.segments.len()).try_for_each(|segment| self.items(each, segment))?;
            }
            self.item(item, segment)
                .map_err(|message| Diagnostic::error(EXECUTABLE_FORMAT, item.span, message))?;
        }
        Ok(())
    }

    fn item(&mut self, item: &'f Item, segment: usize) -> Result<(), String> {
        let offset = self.bytes.len();
        match item.kind {
            ItemKind::Bytes(ref bytes) => self.grow(bytes.len() as u64, 0)?.copy_from_slice(bytes),
            ItemKind::Integer { size, big_endian, ref value } => {
                self.layout.fields.push(Field { offset, size, big_endian, value, segment, span: item.span });
                self.grow(size.into(), 0)?;
            }
            ItemKind::Label(ref name) => _ = self.layout.labels.insert(name, offset as u64),
            ItemKind::Pad { to, exact, fill } => {
                let end = padded(offset, to, exact);
                let end = end.ok_or_else(|| {
                    format!("the file is {} bytes past this offset already", offset as u64 - to)
                })?;
                self.grow((end - offset) as u64, fill)?;
            }
            ItemKind::Contents => {
                self.layout.set(Variable::Offset, segment, offset as u64);
                let data = &self.segments[segment].data;
                self.grow(data.len() as u64, 0)?.copy_from_slice(data);
            }
            ItemKind::Image { fill } => {
                let (segments, (start, end)) = (self.segments, extent(self.segments));
                let run = self.grow(end - start, fill)?;
                for segment in segments.iter().filter(|segment| !segment.data.is_empty()) {
                    run[(segment.load_address - start) as usize..][..segment.data.len()]
                        .copy_from_slice(&segment.data);
                }
            }
            ItemKind::Segments(_) => {}
        }
        Ok(())
    }

    fn grow(&mut self, size: u64, fill: u8) -> Result<&mut [u8], String> {
        let start = self.bytes.len();
        if size > MAX_SIZE - start as u64 {
            return Err(format!("these {size} bytes take the file past the limit of {} MiB", MAX_SIZE >> 20));
        }
        self.bytes.resize(start + size as usize, fill);
        Ok(&mut self.bytes[start..])
    }
}
