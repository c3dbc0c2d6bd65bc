//! The declarations that hold one fact each about the processor and the machine around it.

use std::ops::Range;

use smol_str::SmolStr;

use super::expression::number;
use crate::Isa;
use crate::table::{Faults, Read, fault, first_word, split_sentence};

/// Addresses here are in bytes, whatever the processor's own unit is.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Empty where the description has no processor.
    pub name: SmolStr,
    pub summary: String,
    pub elf_machine: u16,
    pub elf_flags: u32,
    /// The width of the addresses that the program sees.
    pub address_bits: u8,
    /// How many bytes each of those addresses names.
    pub word_size: u8,
    pub big_endian: bool,
    /// What starts a comment in its assembly.
    pub comment: SmolStr,
    /// Whether its objects keep addends in the patched bits.
    pub implicit_addends: bool,
    pub memory: Vec<Range<u64>>,
    /// Where a link with no script puts the program.
    pub origin: u64,
    pub devices: Vec<Device>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    pub kind: DeviceKind,
    pub range: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// A store prints its low byte. A load takes a byte of input, or gives all ones at its end.
    Console,
    /// A store ends the program with that status.
    Exit,
    /// A load gives the number of instructions that have run.
    Counter,
    /// Reads back what was written, and can be traced.
    Latch,
}

const DEVICE_KINDS: [(&str, DeviceKind); 4] = [
    ("console", DeviceKind::Console),
    ("exit", DeviceKind::Exit),
    ("counter", DeviceKind::Counter),
    ("latch", DeviceKind::Latch),
];

/// The memory of a description that declares none, where addresses reach that far.
const DEFAULT_MEMORY: u64 = 16 << 20;

impl Settings {
    pub(super) fn read<'t>(isa: &'t Isa, faults: &mut Faults<'t>) -> Settings {
        let mut settings = Settings {
            name: SmolStr::default(),
            summary: String::new(),
            elf_machine: 0,
            elf_flags: 0,
            address_bits: 32,
            word_size: isa.word_size(),
            big_endian: isa.order().big_endian,
            comment: "//".into(),
            implicit_addends: false,
            memory: Vec::new(),
            origin: 0,
            devices: Vec::new(),
        };
        // The width of an address comes first, since the others are checked against it.
        for keyword in
            ["address-bits", "processor", "elf-machine", "elf-flags", "comment", "addends", "origin"]
        {
            for (index, text) in isa.declarations(keyword).enumerate() {
                faults.keep(match index {
                    0 => settings.set(keyword, text),
                    _ => fault(text, format!("`{keyword}` is declared twice")),
                });
            }
        }
        settings.memory =
            isa.declarations("memory").filter_map(|text| faults.keep(settings.range(text))).collect();
        if settings.memory.is_empty() {
            let end = settings.origin.saturating_add(DEFAULT_MEMORY).min(settings.end_of_addresses());
            settings.memory.push(if settings.origin < DEFAULT_MEMORY { 0 } else { settings.origin }..end);
        }
        if isa.declarations("origin").next().is_none() {
            settings.origin = settings.memory[0].start;
        }
        for text in isa.declarations("device") {
            let device = faults.keep(settings.device(text));
            settings.devices.extend(device);
        }
        settings.widen_devices();
        settings
    }

    /// Lets an access of any size reach a device that has one address, as far as nothing else is in the way.
    fn widen_devices(&mut self) {
        let ranges: Vec<_> =
            self.devices.iter().map(|device| &device.range).chain(&self.memory).cloned().collect();
        let is_single =
            |device: &&mut Device| device.range.end - device.range.start == u64::from(self.word_size);
        for Device { range, .. } in self.devices.iter_mut().filter(is_single) {
            let obstacles =
                ranges.iter().filter(|other| other.end > range.end).map(|other| other.start.max(range.end));
            range.end = obstacles.fold(range.start.saturating_add(8), u64::min);
        }
    }

    /// The size of an address in an ELF file, in bytes.
    pub fn pointer_size(&self) -> u8 {
        if self.end_of_addresses() > 1 << 32 { 8 } else { 4 }
    }

    pub fn end_of_addresses(&self) -> u64 {
        1u64.checked_shl(self.address_bits.into())
            .map_or(u64::MAX, |count| count.saturating_mul(self.word_size.into()))
    }

    fn set<'t>(&mut self, keyword: &str, text: &'t str) -> Read<'t, ()> {
        match keyword {
            "processor" => {
                let (name, summary) = split_sentence(text);
                if name.is_empty()
                    || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
                {
                    return fault(text, "a processor's name is one word");
                }
                (self.name, self.summary) = (name.into(), summary.unwrap_or_default().into());
            }
            "elf-machine" => self.elf_machine = within(text, 0, 0xffff)? as u16,
            "elf-flags" => self.elf_flags = within(text, 0, u32::MAX.into())? as u32,
            "address-bits" => self.address_bits = within(text, 4, 64)? as u8,
            "origin" => self.origin = self.address(text)?,
            "comment" if ["//", ";", "#", "@"].contains(&text) => self.comment = text.into(),
            "comment" => return fault(text, "a comment starts with `//`, `;`, `#` or `@`"),
            _ if ["implicit", "explicit"].contains(&text) => self.implicit_addends = text == "implicit",
            _ => return fault(text, "addends are `implicit` or `explicit`"),
        }
        Ok(())
    }

    fn address<'t>(&self, text: &'t str) -> Read<'t, u64> {
        match number(text)?.checked_mul(self.word_size.into()) {
            Some(address) if address <= self.end_of_addresses() => Ok(address),
            _ => fault(text, format!("this is past what {} bits of address reach", self.address_bits)),
        }
    }

    fn range<'t>(&self, text: &'t str) -> Read<'t, Range<u64>> {
        let Some((start, end)) = text.split_once("..") else {
            return fault(text, "a range of addresses is written `0x1000..0x2000`");
        };
        let range = self.address(start.trim_ascii())?..self.address(end.trim_ascii())?;
        if range.is_empty() {
            fault(text, "this range is empty: its end is not a part of it")
        } else {
            Ok(range)
        }
    }

    fn device<'t>(&self, text: &'t str) -> Read<'t, Device> {
        let (kind, place) = first_word(text);
        let Some(&(_, kind)) = DEVICE_KINDS.iter().find(|(name, _)| *name == kind) else {
            return fault(kind, "a device is a `console`, an `exit`, a `counter` or a `latch`");
        };
        let range = match place.contains("..") {
            true => self.range(place)?,
            false => self.address(place).map(|start| start..start.saturating_add(self.word_size.into()))?,
        };
        if self.devices.iter().any(|other| other.range.start < range.end && range.start < other.range.end) {
            return fault(place, "another device has this address");
        }
        Ok(Device { kind, range })
    }
}

pub(super) fn within(text: &str, low: u64, high: u64) -> Read<'_, u64> {
    match number(text)? {
        value if (low..=high).contains(&value) => Ok(value),
        _ => fault(text, format!("this should be from {low} to {high}")),
    }
}
