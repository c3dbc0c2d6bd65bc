//! Turns the records of an ELF file from one byte order to the other, for big-endian described processors.
//!
//! Every reader and writer can then assume little-endian records. The sections' own bytes are left alone.

use addend_isa::{Custom, Target};
use bytes::Bytes;
use object::elf;

use crate::formats::ReadError;

/// The sizes of a record's fields, in a 32-bit and in a 64-bit file.
type Record = [&'static [usize]; 2];

const FILE_HEADER: Record =
    [&[2, 2, 4, 4, 4, 4, 4, 2, 2, 2, 2, 2, 2], &[2, 2, 4, 8, 8, 8, 4, 2, 2, 2, 2, 2, 2]];
const PROGRAM_HEADER: Record = [&[4; 8], &[4, 4, 8, 8, 8, 8, 8, 8]];
const SECTION_HEADER: Record = [&[4; 10], &[4, 4, 8, 8, 8, 8, 4, 4, 8, 8]];
const SYMBOL: Record = [&[4, 4, 4, 1, 1, 2], &[4, 1, 1, 2, 8, 8]];
const ADDRESS: Record = [&[4], &[8]];
const WORD: Record = [&[4], &[4]];

const CLASS: usize = 4;
const DATA: usize = 5;
const IDENTIFICATION: u64 = 16;

struct Swapper<'f> {
    file: &'f mut [u8],
    is_wide: bool,
    was_big: bool,
}

/// A file as the readers take it.
pub(crate) fn to_little_endian(file: &Bytes, custom: Option<Custom>) -> Result<Bytes, ReadError> {
    let Some(custom) = custom.filter(|_| file.starts_with(super::MAGIC)) else { return Ok(file.clone()) };
    match (custom.settings.big_endian, is_big_endian(file)) {
        (false, _) => Ok(file.clone()),
        (true, false) => Err(ReadError(format!("it is little-endian, and {custom:?} is big-endian"))),
        (true, true) => {
            let mut copy = file.to_vec();
            swap(&mut copy).map(|()| copy.into())
        }
    }
}

/// A file that a writer has made, as it is stored.
pub(crate) fn in_byte_order(mut file: Vec<u8>, target: &Target) -> Vec<u8> {
    if target.is_big_endian() {
        swap(&mut file).expect("our own tables lie within the file");
    }
    file
}

fn is_big_endian(file: &[u8]) -> bool {
    file.get(DATA) == Some(&elf::ELFDATA2MSB.0)
}

fn swap(file: &mut [u8]) -> Result<(), ReadError> {
    let (is_wide, was_big) = (file.get(CLASS) == Some(&elf::ELFCLASS64.0), is_big_endian(file));
    Swapper { file, is_wide, was_big }
        .all()
        .ok_or_else(|| ReadError::corrupt("a table lies outside the file"))
}

impl Swapper<'_> {
    fn all(&mut self) -> Option<()> {
        let header = self.record(IDENTIFICATION, FILE_HEADER)?;
        self.file[DATA] = if self.was_big { elf::ELFDATA2LSB.0 } else { elf::ELFDATA2MSB.0 };
        let (segments, sections) = (header[4], header[5]);
        self.table(segments, header[9] * self.size(PROGRAM_HEADER), PROGRAM_HEADER)?;
        let (mut index, mut count, mut swapped) = (0, header[11].max(u64::from(sections != 0)), 0u64);
        while index < count {
            let section =
                self.record(sections.checked_add(index * self.size(SECTION_HEADER))?, SECTION_HEADER)?;
            let (kind, offset, size) = (elf::SectionType(section[1] as u32), section[4], section[5]);
            index += 1;
            let record = match kind {
                elf::SHT_NULL if index == 1 && header[11] == 0 => {
                    count = size;
                    continue;
                }
                elf::SHT_SYMTAB => SYMBOL,
                elf::SHT_REL | elf::SHT_RELA => ADDRESS,
                elf::SHT_GROUP | elf::SHT_SYMTAB_SHNDX => WORD,
                _ => continue,
            };
            // Tables that overlap could take far longer than the file is large.
            swapped = swapped.checked_add(size).filter(|swapped| *swapped <= self.file.len() as u64)?;
            self.table(offset, size, record)?;
        }
        Some(())
    }

    fn size(&self, record: Record) -> u64 {
        record[usize::from(self.is_wide)].iter().sum::<usize>() as u64
    }

    fn table(&mut self, offset: u64, size: u64, record: Record) -> Option<()> {
        let step = self.size(record);
        (0..size / step)
            .try_for_each(|index| self.record(offset.checked_add(index * step)?, record).map(drop))
    }

    /// Swaps one record, and gives its fields.
    fn record(&mut self, offset: u64, record: Record) -> Option<[u64; 13]> {
        let (mut rest, mut values) = (self.file.get_mut(offset as usize..)?, [0; 13]);
        for (size, value) in record[usize::from(self.is_wide)].iter().zip(&mut values) {
            let field = rest.split_off_mut(..*size)?;
            *value = addend_isa::Order { unit: *size as u8, big_endian: self.was_big }.load(field);
            field.reverse();
        }
        Some(values)
    }
}
