//! The formats that programmers and boot loaders take: the stored bytes, each at its load address.

use std::collections::BTreeMap;

use super::{OutputError, zeros};
use crate::formats::Put;
use crate::link::Link;

/// A flat file larger than this comes from sections in far-apart memories, which is never what was meant.
const MAX_GAP: u64 = 256 << 20;
const LINE: usize = 16;
const UF2_PAGE: usize = 256;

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
    fn runs(&self, size: usize, boundary: usize, format: &str) -> Result<Vec<(u32, &[u8])>, OutputError> {
        let mut runs = Vec::new();
        for (name, address, range) in &self.sections {
            if address + range.len() as u64 > 1 << 32 {
                return Err(OutputError(format!(
                    "`{name}` is stored at {address:#x}, and {format} has 32-bit addresses"
                )));
            }
            let (mut at, mut rest) = (*address as usize, &self.bytes[range.clone()]);
            while let Some(run) = rest
                .split_off(..rest.len().min(size).min(boundary - at % boundary))
                .filter(|run| !run.is_empty())
            {
                runs.push((at as u32, run));
                at += run.len();
            }
        }
        Ok(runs)
    }

    pub fn intel_hex(&self) -> Result<Vec<u8>, OutputError> {
        let mut out = String::new();
        let mut record = |kind: u8, address: u16, data: &[u8]| {
            let fields = [&[data.len() as u8][..], &address.to_be_bytes(), &[kind], data].concat();
            hex_line(&mut out, ":", &fields, sum(&fields).wrapping_neg());
        };
        let mut upper = 0;
        for (address, data) in self.runs(LINE, 1 << 16, "Intel HEX")? {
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
        Ok(out.into_bytes())
    }

    pub fn s_records(&self) -> Result<Vec<u8>, OutputError> {
        let mut out = String::new();
        let mut record = |kind: &str, address: &[u8], data: &[u8]| {
            let fields = [&[(address.len() + data.len() + 1) as u8][..], address, data].concat();
            hex_line(&mut out, kind, &fields, !sum(&fields));
        };
        record("S0", &[0, 0], &[]);
        for (address, data) in self.runs(LINE, usize::MAX, "an S-record")? {
            record("S3", &address.to_be_bytes(), data);
        }
        record("S7", &(self.entry as u32).to_be_bytes(), &[]);
        Ok(out.into_bytes())
    }

    pub fn uf2(&self, family: Option<u32>) -> Result<Vec<u8>, OutputError> {
        const MAGIC: [u32; 3] = [0x0a32_4655, 0x9e5d_5157, 0x0ab1_6f30];
        const HAS_FAMILY: u32 = 0x2000;
        const RP2040: u32 = 0xe48b_ff56;
        // That chip's boot loader ignores a file with no family, and its images are easy to tell.
        let is_rp2040 = matches!(self.sections.first(), Some((".boot2", 0x1000_0000, _)));
        let family = family.or(is_rp2040.then_some(RP2040));
        let mut pages = BTreeMap::<u32, [u8; UF2_PAGE]>::new();
        for (address, data) in self.runs(UF2_PAGE, UF2_PAGE, "UF2")? {
            let within = address as usize % UF2_PAGE;
            pages.entry(address - within as u32).or_insert([0; UF2_PAGE])[within..][..data.len()]
                .copy_from_slice(data);
        }
        let mut out = Vec::new();
        for (number, (address, data)) in (0..).zip(&pages) {
            let flags = family.map_or(0, |_| HAS_FAMILY);
            [
                MAGIC[0],
                MAGIC[1],
                flags,
                *address,
                UF2_PAGE as u32,
                number,
                pages.len() as u32,
                family.unwrap_or(0),
            ]
            .into_iter()
            .for_each(|word| out.put32(word));
            out.extend_from_slice(data);
            out.resize(512 * number as usize + 508, 0);
            out.put32(MAGIC[2]);
        }
        Ok(out)
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

fn hex_line(out: &mut String, start: &str, fields: &[u8], checksum: u8) {
    out.push_str(start);
    let digits = fields.iter().chain([&checksum]).flat_map(|byte| [byte >> 4, byte & 15]);
    out.extend(digits.map(|digit| char::from(b"0123456789ABCDEF"[usize::from(digit)])));
    out.push_str("\r\n");
}
