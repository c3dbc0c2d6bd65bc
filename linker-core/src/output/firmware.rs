//! The formats that programmers and boot loaders take: the stored bytes, each at its load address.

use super::{OutputError, room, zeros};
use crate::formats::Put;
use crate::link::Link;

/// A flat file larger than this comes from sections in far-apart memories, which is never what was meant.
const MAX_GAP: u64 = 256 << 20;
const LINE: usize = 16;
/// That many bytes as a line of text, with its address, its checksum and its ending.
const LONGEST_LINE: usize = 48;
const UF2_PAGE: usize = 256;
const UF2_BLOCK: usize = 512;

pub(super) struct Loaded<'a> {
    /// A name, a load address and a place in `bytes`, by ascending address.
    sections: Vec<(&'a str, u64, std::ops::Range<usize>)>,
    bytes: Vec<u8>,
    entry: u64,
}

impl<'a> Loaded<'a> {
    pub fn new(link: &'a Link) -> Result<Loaded<'a>, OutputError> {
        // A build ID is made from the ELF file, so the bytes are taken from that.
        let bytes = super::write_elf(link)?;
        let stored = link.layout.written().filter(|section| section.is_stored());
        let mut sections: Vec<_> = stored
            .map(|section| {
                (
                    section.name.as_str(),
                    section.load_address,
                    section.offset as usize..(section.offset + section.size) as usize,
                )
            })
            .collect();
        sections.sort_by_key(|(_, address, _)| *address);
        Ok(Loaded { sections, bytes, entry: link.entry })
    }

    pub fn binary(&self) -> Result<Vec<u8>, OutputError> {
        let end = |(_, address, range): &(&str, u64, std::ops::Range<usize>)| address + range.len() as u64;
        if let Some(pair) =
            self.sections.windows(2).find(|pair| pair[1].1.saturating_sub(end(&pair[0])) > MAX_GAP)
        {
            let ((first, from, _), (second, to, _)) = (&pair[0], &pair[1]);
            let message = format!(
                "`{first}` is stored at {from:#x} and `{second}` at {to:#x}, too far apart for a flat file: \
                 give `{second}` a load address with `AT>`, or write Intel HEX"
            );
            return Err(OutputError(message));
        }
        let start = self.sections.first().map_or(0, |(_, address, _)| *address);
        let mut out = zeros(self.sections.iter().map(end).max().unwrap_or(0) - start)?;
        for (_, address, range) in &self.sections {
            out[(address - start) as usize..][..range.len()].copy_from_slice(&self.bytes[range.clone()]);
        }
        Ok(out)
    }

    /// The bytes in runs of at most `size`, none of which crosses a multiple of `boundary`.
    fn runs(&self, size: usize, boundary: usize) -> impl Iterator<Item = (u32, &[u8])> {
        self.sections.iter().flat_map(move |(_, address, range)| {
            let (mut at, mut rest) = (*address as usize, &self.bytes[range.clone()]);
            std::iter::from_fn(move || {
                let length = rest.len().min(size).min(boundary - at % boundary);
                let run = rest.split_off(..length).filter(|run| !run.is_empty())?;
                at += length;
                Some(((at - length) as u32, run))
            })
        })
    }

    /// Room for a file with 32-bit addresses, in which each run of `size` bytes takes at most `record`.
    fn buffer(&self, format: &str, size: usize, record: usize) -> Result<Vec<u8>, OutputError> {
        // A file has records at its start and its end, and a section may start and end in the middle of a run.
        let mut records = 2;
        for (name, address, range) in &self.sections {
            if address + range.len() as u64 > 1 << 32 {
                return Err(OutputError(format!(
                    "`{name}` is stored at {address:#x}, and {format} has 32-bit addresses"
                )));
            }
            records += range.len() / size + 2;
        }
        room(records as u64 * record as u64)
    }

    pub fn intel_hex(&self) -> Result<Vec<u8>, OutputError> {
        let mut out = self.buffer("Intel HEX", LINE, LONGEST_LINE)?;
        let mut record = |kind: u8, address: u16, data: &[u8]| {
            let fields = [&[data.len() as u8][..], &address.to_be_bytes(), &[kind], data].concat();
            hex_line(&mut out, ":", &fields, sum(&fields).wrapping_neg());
        };
        let mut upper = 0;
        for (address, data) in self.runs(LINE, 1 << 16) {
            if address >> 16 != upper {
                upper = address >> 16;
                record(4, 0, &(upper as u16).to_be_bytes());
            }
            record(0, address as u16, data);
        }
        if let Ok(entry @ 1..) = u32::try_from(self.entry) {
            record(5, 0, &entry.to_be_bytes());
        }
        record(1, 0, &[]);
        Ok(out)
    }

    pub fn s_records(&self) -> Result<Vec<u8>, OutputError> {
        let mut out = self.buffer("an S-record", LINE, LONGEST_LINE)?;
        let mut record = |kind: &str, address: &[u8], data: &[u8]| {
            let fields = [&[(address.len() + data.len() + 1) as u8][..], address, data].concat();
            hex_line(&mut out, kind, &fields, !sum(&fields));
        };
        record("S0", &[0, 0], &[]);
        for (address, data) in self.runs(LINE, usize::MAX) {
            record("S3", &address.to_be_bytes(), data);
        }
        record("S7", &(self.entry as u32).to_be_bytes(), &[]);
        Ok(out)
    }

    pub fn uf2(&self, family: Option<u32>) -> Result<Vec<u8>, OutputError> {
        const MAGIC: [u32; 3] = [0x0a32_4655, 0x9e5d_5157, 0x0ab1_6f30];
        const HEADER: usize = 32;
        const HAS_FAMILY: u32 = 0x2000;
        const RP2040: u32 = 0xe48b_ff56;
        // That chip's boot loader ignores a file with no family, and its images are easy to tell.
        let is_rp2040 = matches!(self.sections.first(), Some((".boot2", 0x1000_0000, _)));
        let family = family.or(is_rp2040.then_some(RP2040));
        let mut out = self.buffer("UF2", UF2_PAGE, UF2_BLOCK)?;
        let (flags, mut last_page) = (family.map_or(0, |_| HAS_FAMILY), None);
        let pages = self.runs(UF2_PAGE, UF2_PAGE).map(|(address, _)| address / UF2_PAGE as u32);
        let count = pages.filter(|page| last_page.replace(*page) != Some(*page)).count() as u32;
        last_page = None;
        for (address, data) in self.runs(UF2_PAGE, UF2_PAGE) {
            let within = address % UF2_PAGE as u32;
            let (page, start) = (address - within, out.len());
            if last_page.replace(page) != Some(page) {
                let number = (start / UF2_BLOCK) as u32;
                let header =
                    [MAGIC[0], MAGIC[1], flags, page, UF2_PAGE as u32, number, count, family.unwrap_or(0)];
                header.into_iter().for_each(|word| out.put32(word));
                out.resize(start + UF2_BLOCK - 4, 0);
                out.put32(MAGIC[2]);
            }
            let at = out.len() - UF2_BLOCK + HEADER + within as usize;
            out[at..at + data.len()].copy_from_slice(data);
        }
        Ok(out)
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

fn hex_line(out: &mut Vec<u8>, start: &str, fields: &[u8], checksum: u8) {
    out.extend_from_slice(start.as_bytes());
    let digits = fields.iter().chain([&checksum]).flat_map(|byte| [byte >> 4, byte & 15]);
    out.extend(digits.map(|digit| b"0123456789ABCDEF"[usize::from(digit)]));
    out.extend_from_slice(b"\r\n");
}
