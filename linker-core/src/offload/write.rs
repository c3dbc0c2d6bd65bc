//! Writes containers.

use super::{ALIGN, ENTRY_SIZE, HEADER_SIZE, MAGIC, OffloadImage, Version};
use crate::formats::{Put, Strings};

/// Version 1 takes a container for each image, and version 2 one for them all.
pub fn write(images: &[OffloadImage], version: Version) -> Vec<u8> {
    let in_each = if version == Version::One { 1 } else { images.len().max(1) };
    images.chunks(in_each).map(|images| container(images, version)).collect::<Vec<_>>().concat()
}

fn container(images: &[OffloadImage], version: Version) -> Vec<u8> {
    let all_strings = || images.iter().flat_map(|image| &image.strings);
    let string_entries = HEADER_SIZE + ENTRY_SIZE * images.len() as u64;
    let string_table = string_entries + version.string_entry_size() * all_strings().count() as u64;

    let (mut strings, mut text) = (Vec::new(), Strings::default());
    for (key, value) in all_strings() {
        strings.put64(string_table + u64::from(text.add(key)));
        strings.put64(string_table + u64::from(text.add(value)));
        if version == Version::Two {
            strings.put64(value.len() as u64);
        }
    }
    strings.extend(text.0);
    strings.pad(ALIGN);

    let (mut entries, mut next_string) = (Vec::new(), string_entries);
    let mut next_image = string_entries + strings.len() as u64;
    for image in images {
        entries.put16(image.kind.0);
        entries.put16(image.offload_kind.0);
        entries.put32(image.flags);
        for field in [next_string, image.strings.len() as u64, next_image, image.data.len() as u64] {
            entries.put64(field);
        }
        next_string += version.string_entry_size() * image.strings.len() as u64;
        next_image += image.data.len() as u64;
    }

    let mut out = MAGIC.to_vec();
    out.put32(version as u32);
    out.put64(next_image.next_multiple_of(ALIGN));
    out.put64(HEADER_SIZE);
    out.put64(if version == Version::One { ENTRY_SIZE } else { images.len() as u64 });
    out.extend(entries);
    out.extend(strings);
    images.iter().for_each(|image| out.extend_from_slice(&image.data));
    out.pad(ALIGN);
    out
}
