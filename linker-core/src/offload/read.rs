//! Reads containers. Every offset, size and count is checked before it is used, and images share the input.

use bytes::{Buf, Bytes};

use super::{
    ALIGN, Container, ENTRY_SIZE, HEADER_SIZE, ImageKind, MAGIC, OffloadImage, OffloadKind, Version,
};

/// Entries may share strings, so a small container could otherwise stand for a vast amount of text.
const MAX_TEXT_PER_BYTE: u64 = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the offload container at offset {offset:#x} {problem}")]
pub struct OffloadError {
    pub offset: u64,
    pub problem: String,
}

/// Reads a file or a section that holds containers, end to end.
pub fn read(data: &Bytes) -> Result<Vec<Container>, OffloadError> {
    let (mut containers, mut at) = (Vec::new(), 0);
    // A linker pads between the sections that it joins.
    while let Some(padding) = data[at..].iter().position(|byte| *byte != 0) {
        at += if data[at + padding..].starts_with(&MAGIC) { padding } else { 0 };
        let offset = at as u64;
        let (container, size) =
            read_container(data.slice(at..), offset).map_err(|problem| OffloadError { offset, problem })?;
        containers.push(container);
        at += size;
    }
    Ok(containers)
}

fn read_container(data: Bytes, offset: u64) -> Result<(Container, usize), String> {
    if !data.starts_with(&MAGIC) {
        return Err("has a wrong magic: it does not start with 10 ff 10 ad".into());
    }
    if !offset.is_multiple_of(ALIGN) {
        return Err(format!("is misaligned: it has to start at a multiple of {ALIGN}"));
    }
    let cut_short = || format!("has a header of {} bytes, where {HEADER_SIZE} are needed", data.len());
    let mut header = data.get(MAGIC.len()..HEADER_SIZE as usize).ok_or_else(cut_short)?;
    let version = match header.get_u32_le() {
        1 => Version::One,
        2 => Version::Two,
        other => return Err(format!("has the version {other}, and only 1 and 2 are known")),
    };
    let (size, entries, last_field) = (header.get_u64_le(), header.get_u64_le(), header.get_u64_le());
    if !(HEADER_SIZE..=data.len() as u64).contains(&size) {
        return Err(format!(
            "has the total size {size}, which is not from {HEADER_SIZE} to the {} bytes there are",
            data.len()
        ));
    }
    let mut reader =
        Reader { data: data.slice(..size as usize), version, text_left: size * MAX_TEXT_PER_BYTE };
    let entries = match version {
        Version::One if last_field < ENTRY_SIZE => {
            return Err(format!("has the entry size {last_field}, where {ENTRY_SIZE} is needed"));
        }
        Version::One => reader
            .table(("entry offset", entries), ("entry size", last_field), 1)?
            .slice(..ENTRY_SIZE as usize),
        Version::Two => reader.table(("entry offset", entries), ("entry count", last_field), ENTRY_SIZE)?,
    };
    let images =
        entries.chunks(ENTRY_SIZE as usize).map(|entry| reader.image(entry)).collect::<Result<_, _>>()?;
    Ok((Container { version, offset, images }, size as usize))
}

/// A field's name and value.
type Field = (&'static str, u64);

struct Reader {
    data: Bytes,
    version: Version,
    text_left: u64,
}

impl Reader {
    fn image(&mut self, mut entry: &[u8]) -> Result<OffloadImage, String> {
        let (kind, offload_kind) = (ImageKind(entry.get_u16_le()), OffloadKind::current(entry.get_u16_le()));
        let flags = entry.get_u32_le();
        let mut field = |name| (name, entry.get_u64_le());
        let size = self.version.string_entry_size();
        let strings = self.table(field("string offset"), field("string count"), size)?;
        let data = self.part(field("image offset"), field("image size"), 1)?;
        let strings =
            strings.chunks(size as usize).map(|entry| self.string(entry)).collect::<Result<_, _>>()?;
        Ok(OffloadImage { kind, offload_kind, flags, strings, data })
    }

    fn string(&mut self, mut entry: &[u8]) -> Result<(String, String), String> {
        let mut field = |name| (name, entry.get_u64_le());
        let key = self.terminated(field("key offset"))?;
        let value = match self.version {
            Version::One => self.terminated(field("value offset"))?,
            Version::Two => self.part(field("value offset"), field("value size"), 1)?,
        };
        let cost = (size_of::<(String, String)>() + key.len() + value.len()) as u64;
        let too_much = || format!("has a string count that comes to over {MAX_TEXT_PER_BYTE} times its size");
        self.text_left = self.text_left.checked_sub(cost).ok_or_else(too_much)?;
        Ok((String::from_utf8_lossy(&key).into_owned(), String::from_utf8_lossy(&value).into_owned()))
    }

    fn terminated(&self, offset: Field) -> Result<Bytes, String> {
        let rest = self.from(offset)?;
        let unended = || format!("has the {} {}, where a string starts that never ends", offset.0, offset.1);
        Ok(rest.slice(..memchr::memchr(0, &rest).ok_or_else(unended)?))
    }

    fn table(&self, offset: Field, count: Field, record_size: u64) -> Result<Bytes, String> {
        let table = self.part(offset, count, record_size)?;
        if !offset.1.is_multiple_of(ALIGN) && !table.is_empty() {
            return Err(format!(
                "has the {} {}, which is misaligned: it is no multiple of {ALIGN}",
                offset.0, offset.1
            ));
        }
        Ok(table)
    }

    fn part(&self, offset: Field, count: Field, unit: u64) -> Result<Bytes, String> {
        let rest = self.from(offset)?;
        let size = count.1.checked_mul(unit).filter(|size| *size <= rest.len() as u64);
        Ok(rest.slice(..size.ok_or_else(|| self.past_the_end(count))? as usize))
    }

    fn from(&self, offset: Field) -> Result<Bytes, String> {
        let is_inside = offset.1 <= self.data.len() as u64;
        is_inside.then(|| self.data.slice(offset.1 as usize..)).ok_or_else(|| self.past_the_end(offset))
    }

    fn past_the_end(&self, (name, value): Field) -> String {
        format!("has the {name} {value}, which reaches past its {} bytes", self.data.len())
    }
}
