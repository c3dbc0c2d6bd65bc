//! The state that instructions work on.

use std::ops::{Index, IndexMut};

use addend_isa::lift::{Context, Processor, slots};
use addend_isa::uop::{FloatEnv, Slot, Trap, mask};

use crate::compiler::Link;
use crate::cortex_m::{Board, PERIPHERALS};
use crate::custom::Ports;
use crate::interpreter::{Ending, Place};
use crate::memory::{Memory, RegionKind};
use crate::{Access, Fault};

pub(crate) struct Cpu {
    pub slots: [u64; 256],
    pub memory: Memory,
    pub processor: Processor,
    /// The system control space of a Cortex-M.
    pub board: Option<Box<Board>>,
    /// How many instructions have run. Up to date between blocks.
    pub time: u64,
    /// Whether the instruction is running in a block of its own, so that the machine sees just what it does.
    pub alone: bool,
    /// The address of the last instruction that ran alone or trapped.
    pub last: u64,
    pub trap: Trap,
    pub fault: Option<Fault>,
    pub ports: Ports,
    pub link: Link,
}

impl Index<Slot> for Cpu {
    type Output = u64;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &u64 {
        &self.slots[usize::from(slot.0)]
    }
}

impl IndexMut<Slot> for Cpu {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self.slots[usize::from(slot.0)]
    }
}

impl Cpu {
    /// Slots that no lifter uses: one that stays zero, and two for constants.
    pub const ZERO: Slot = Slot(123);
    pub const SCRATCH: [Slot; 2] = [Slot(121), Slot(122)];

    pub fn new(processor: Processor, memory_limit: u64) -> std::io::Result<Cpu> {
        // AArch64 ignores the top byte of a data address.
        let memory = Memory::new(mask(processor.bits().min(56).into()), memory_limit)?;
        Ok(Cpu {
            slots: [0; 256],
            memory,
            processor,
            board: None,
            time: 0,
            alone: false,
            last: 0,
            trap: Trap::Undefined,
            fault: None,
            ports: Ports::default(),
            link: Link::default(),
        })
    }

    #[inline(always)]
    pub fn place(&self) -> Place {
        Place { address: self[Slot::PC], context: Context(self[Slot::CONTEXT] as u32) }
    }

    pub fn set_place(&mut self, place: Place) {
        (self[Slot::PC], self[Slot::CONTEXT]) = (place.address, place.context.0.into());
    }

    /// Goes to an address whose lowest bit, on 32-bit Arm, picks Thumb. Data is little-endian there.
    pub fn enter(&mut self, address: u64) {
        let thumb = address & u64::from(matches!(self.processor, Processor::Arm | Processor::CortexM));
        self[Slot::PC] = address - thumb;
        self[Slot::CONTEXT] =
            self[Slot::CONTEXT] & u64::from(Context::CONTROLS & !Context::BIG_ENDIAN) | thumb;
    }

    /// Makes the function that is being entered return to `address`, in the same instruction set.
    pub fn set_link(&mut self, address: u64) {
        let link = self.processor.link_register();
        self[link] = address | u64::from(self.place().context.is_thumb());
    }

    #[inline(always)]
    pub fn float_env(&self) -> FloatEnv {
        FloatEnv { control: self[Slot::FLOAT_CONTROL], status: self[Slot::FLOAT_STATUS] }
    }

    /// The size of an address in bytes.
    pub fn word_size(&self) -> usize {
        usize::from(self.processor.bits() / 8)
    }

    pub fn general(&self, number: u32) -> u64 {
        self[slots::general(number)]
    }

    pub fn set_general(&mut self, number: u32, value: u64) {
        self[slots::general(number)] = value & mask(self.processor.bits().into());
    }

    #[inline(always)]
    pub fn sp(&self) -> u64 {
        self[self.processor.stack_pointer()]
    }

    pub fn set_sp(&mut self, value: u64) {
        let sp = self.processor.stack_pointer();
        self[sp] = value & mask(self.processor.bits().into());
    }

    /// An instruction's load that missed the cache of pages.
    pub fn load(&mut self, address: u64, size: u8) -> Result<u64, Ending> {
        if let Some(bit) = self.banded_bit(address) {
            return self.load_bit(bit);
        }
        self.admit(Access::Read, address, size)?;
        let value = self.memory.load(address, size.into()).map_err(|fault| self.fail(fault))?;
        Ok(self
            .ports
            .read(address, size, self.time)?
            .or_else(|| self.read_device(address, size))
            .unwrap_or(value))
    }

    /// An instruction's store that missed the cache of pages.
    pub fn store(&mut self, address: u64, size: u8, value: u64) -> Result<(), Ending> {
        if let Some(bit) = self.banded_bit(address) {
            return self.store_bit(bit, value);
        }
        self.admit(Access::Write, address, size)?;
        self.memory.store(address, size.into(), value).map_err(|fault| self.fail(fault))?;
        if self.alone && self.memory.region(address).is_some_and(|region| region.kind == RegionKind::Device) {
            if self.ports.is_device(address) || PERIPHERALS.contains(&address) {
                self.ports.written.push((address, size, value));
            }
            self.write_device(address, size, value);
        }
        Ok(())
    }

    fn admit(&mut self, access: Access, address: u64, size: u8) -> Result<(), Ending> {
        if !self.alone && self.memory.needs_attention(access, address, size.into()) {
            Err(Ending::Retry)
        } else if self.is_barred_from(address) {
            Err(self.fail(Fault::Unprivileged { access, address }))
        } else {
            Ok(())
        }
    }

    fn fail(&mut self, fault: Fault) -> Ending {
        self.fault = Some(fault);
        Ending::Fault
    }
}
