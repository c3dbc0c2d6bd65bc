//! The calls that change the address space.

use std::ops::Range;

use addend_isa::lift::Processor;

use super::Kernel;
use crate::cpu::Cpu;
use crate::host::{Errno, Outcome};
use crate::memory::{Memory, PAGE_SIZE, Permissions, RegionKind, round_up_to_page};

/// As Linux's `vm.max_map_count`, which also bounds our own memory.
const MOST_REGIONS: usize = 65_530;

#[derive(Clone, Default)]
pub(crate) struct Mappings {
    /// From the end of the program to the break.
    pub heap: Range<u64>,
    /// New mappings go below this address.
    pub ceiling: u64,
}

impl Mappings {
    /// Gives the break after the change, which is the old one if it cannot be made.
    pub fn set_break(&mut self, memory: &mut Memory, wanted: u64) -> u64 {
        let (old, new) = (round_up_to_page(self.heap.end), round_up_to_page(wanted));
        let fits =
            wanted >= self.heap.start && wanted - self.heap.start <= memory.limit() && wanted < self.ceiling;
        if fits && (new <= old || memory.map().is_free(&(old..new))) {
            if new < old {
                memory.unmap(new..old);
            } else if new > old {
                memory.set_region(old..new, Permissions::DATA, RegionKind::Plain);
            }
            self.heap.end = wanted;
        }
        self.heap.end
    }

    /// Maps fresh zeros wherever there is room.
    pub fn allocate(&self, memory: &mut Memory, size: u64, permissions: Permissions) -> Option<u64> {
        if permissions.contains(Permissions::WRITE) && size > memory.limit() {
            return None;
        }
        let size = round_up_to_page(size);
        let start = memory.map().find_free(size, self.ceiling)?;
        memory.set_region(start..start + size, permissions, RegionKind::Plain);
        Some(start)
    }
}

/// The whole pages that an aligned address and a size cover.
pub(super) fn pages(cpu: &Cpu, address: u64, size: u64) -> Outcome<Range<u64>> {
    let end =
        address.checked_add(round_up_to_page(size)).filter(|&end| end <= 1 << cpu.processor.bits().min(48));
    if cpu.memory.map().len() >= MOST_REGIONS {
        return Err(Errno::NO_MEMORY.into());
    }
    Ok(address..end.filter(|_| address.is_multiple_of(PAGE_SIZE) && size != 0).ok_or(Errno::INVALID)?)
}

fn permissions(protection: u64) -> Permissions {
    let permissions = Permissions::from_bits_truncate(protection as u8);
    if permissions.is_empty() { permissions } else { permissions | Permissions::READ }
}

impl Kernel<'_> {
    pub(super) fn map(
        &mut self,
        [address, size, protection, flags, descriptor, offset]: [u64; 6],
    ) -> Outcome<u64> {
        let (shared, fixed, anonymous) = (flags & 1 != 0, flags & 0x10 != 0, flags & 0x20 != 0);
        let range = pages(self.cpu, if fixed { address } else { 0 }, size)?;
        let contents = if anonymous {
            Vec::new()
        } else if shared && protection & 2 != 0 {
            self.host.note_once("writing to a file through a shared mapping is not supported".to_owned());
            return Err(Errno(19).into());
        } else {
            let offset = if self.cpu.processor == Processor::AArch64 { offset } else { offset * PAGE_SIZE };
            self.process.descriptors.read_at(
                self.host,
                descriptor as u32,
                offset,
                size.min(self.cpu.memory.limit()),
            )?
        };
        let memory = &mut self.cpu.memory;
        let start = if fixed {
            memory.unmap(range.clone());
            memory.set_region(range, permissions(protection), RegionKind::Plain);
            address
        } else {
            self.process.mappings.allocate(memory, size, permissions(protection)).ok_or(Errno::NO_MEMORY)?
        };
        memory.poke(start, &contents)?;
        Ok(start)
    }

    pub(super) fn protect(&mut self, address: u64, size: u64, protection: u64) -> Outcome<()> {
        if size == 0 {
            return Ok(());
        }
        let range = pages(self.cpu, address, size)?;
        let kind = self.cpu.memory.region(address).ok_or(Errno::NO_MEMORY)?.kind;
        self.cpu.memory.set_region(range, permissions(protection), kind);
        Ok(())
    }

    pub(super) fn remap(&mut self, address: u64, old_size: u64, new_size: u64, flags: u64) -> Outcome<u64> {
        let (old, new) = (pages(self.cpu, address, old_size)?, pages(self.cpu, address, new_size)?);
        let memory = &mut self.cpu.memory;
        let permissions = memory.region(address).ok_or(Errno::BAD_ADDRESS)?.permissions;
        if new.end <= old.end {
            memory.unmap(new.end..old.end);
            return Ok(address);
        }
        if flags != 1 {
            return Err(Errno::NO_MEMORY.into());
        }
        let start = self.process.mappings.allocate(memory, new_size, permissions).ok_or(Errno::NO_MEMORY)?;
        memory.move_pages(old, start)?;
        Ok(start)
    }
}
