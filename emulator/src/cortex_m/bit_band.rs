//! Bit-banding, as on a Cortex-M3 or M4: each word of an alias stands for one bit of RAM or of a peripheral.

use std::ops::Range;

use crate::cpu::Cpu;
use crate::interpreter::Ending;
use crate::memory::Memory;

/// Each covers the first MiB from the start of its sixteenth of the address space.
const ALIASES: [Range<u64>; 2] = [0x2200_0000..0x2400_0000, 0x4200_0000..0x4400_0000];

/// Takes the aliases out of the map, so that each access to one comes here. The program's own memory stays.
pub(super) fn unmap_aliases(memory: &mut Memory, own: &[Range<u64>]) {
    for alias in ALIASES {
        if !own.iter().any(|range| range.start < alias.end && alias.start < range.end) {
            memory.unmap(alias);
        }
    }
}

impl Cpu {
    /// The address of the byte that a word of an alias stands for, and the number of the bit.
    pub fn banded_bit(&self, address: u64) -> Option<(u64, u64)> {
        self.board.as_ref().filter(|board| board.model.core.has_bit_bands())?;
        let alias = ALIASES.iter().find(|alias| alias.contains(&address))?;
        let bit = (address - alias.start) / 4;
        self.memory.region(address).is_none().then_some(((address & 0xf000_0000) + bit / 8, bit % 8))
    }

    pub fn load_bit(&mut self, (address, bit): (u64, u64)) -> Result<u64, Ending> {
        Ok(self.load(address, 1)? >> bit & 1)
    }

    pub fn store_bit(&mut self, (address, bit): (u64, u64), value: u64) -> Result<(), Ending> {
        let byte = self.load(address, 1)?;
        self.store(address, 1, byte & !(1 << bit) | (value & 1) << bit)
    }
}
