//! A Cortex-M microcontroller: its memory map, reset, exceptions, NVIC and SysTick.
//!
//! One instruction takes one clock cycle. The model is ARMv7-M's, which also runs ARMv6-M and ARMv8-M
//! firmware that uses neither the MPU nor TrustZone. Peripherals are memory: they read back what was written.

mod bit_band;
mod control;
mod cores;
mod exceptions;
mod special;

use std::ops::Range;

use addend_isa::lift::{Context, Processor, slots};
use addend_isa::uop::Slot;
use addend_linker_core::graph::BlockFlags;
use addend_linker_core::image::{Image, ImageSection};

pub(crate) use control::Board;
use control::Model;
use cores::Core;

use crate::cpu::Cpu;
use crate::linux::{Process, start};
use crate::load::extent;
use crate::memory::{Permissions, RegionKind};
use crate::{Config, Fault};

const SRAM: Range<u64> = 0x2000_0000..0x4000_0000;
pub(crate) const PERIPHERALS: Range<u64> = 0x4000_0000..0x6000_0000;
const PRIVATE_PERIPHERALS: Range<u64> = 0xe000_0000..0xe010_0000;

pub(crate) fn load(cpu: &mut Cpu, image: &Image, config: &Config) -> Result<Process, Fault> {
    let memory = &mut cpu.memory;
    let kind = if config.trace_peripherals { RegionKind::Device } else { RegionKind::Plain };
    memory.set_region(PERIPHERALS, Permissions::DATA, kind);
    memory.set_region(PRIVATE_PERIPHERALS, Permissions::DATA, RegionKind::Device);
    for region in config.regions.iter().chain(config.regions.is_empty().then_some(&(0..SRAM.end))) {
        memory.set_region(
            region.start..region.end.min(PRIVATE_PERIPHERALS.start),
            Permissions::all(),
            RegionKind::Plain,
        );
    }
    for segment in &image.segments {
        let stored = segment.load_address..segment.load_address + segment.data.len() as u64;
        memory.set_region(extent(segment), Permissions::all(), RegionKind::Plain);
        let in_flash =
            stored.end <= SRAM.start && (!segment.write || segment.address != segment.load_address);
        let permissions =
            if in_flash { Permissions::READ | Permissions::EXECUTE } else { Permissions::all() };
        memory.set_region(stored, permissions, RegionKind::Plain);
        memory.poke(segment.load_address, &segment.data)?;
    }
    let table = vector_table(cpu, image);
    let model = Model { first_table: table.unwrap_or(0) as u32, core: Core::of(image) };
    cpu[Slot::CONTEXT] = model.fixed_traps().into();
    if model.core.has_bit_bands() {
        let own: Vec<_> = config.regions.iter().cloned().chain(image.segments.iter().map(extent)).collect();
        bit_band::unmap_aliases(&mut cpu.memory, &own);
    }
    cpu.board = Some(Box::new(Board::new(model)));
    if table.is_none() {
        // A program with no start-up code: it gets a stack and a working FPU.
        return start::start(cpu, image, config);
    }
    cpu.reset()?;
    let mut process = Process::default();
    // Where a board would have external memory, for the built-in `malloc`.
    process.mappings.ceiling = 0xa000_0000;
    Ok(process)
}

/// Where the vector table is: in the section that is named so, or else first in the image, if its second word
/// points to code.
fn vector_table(cpu: &mut Cpu, image: &Image) -> Option<u64> {
    let segment_at = |address| image.segments.iter().find(|segment| extent(segment).contains(&address));
    let stored = |section: &ImageSection| {
        segment_at(section.address).map(|segment| section.address - segment.address + segment.load_address)
    };
    let loaded = image
        .sections
        .iter()
        .filter(|section| section.flags.contains(BlockFlags::ALLOC) && section.data.len() >= 8);
    loaded.clone().find(|section| section.name.contains("vector")).and_then(stored).or_else(|| {
        let first = loaded.filter_map(stored).min()?;
        let reset = cpu.memory.load(first + 4, 4).ok()?;
        segment_at(reset & !1).is_some_and(|segment| segment.execute).then_some(first)
    })
}

impl Cpu {
    fn reset(&mut self) -> Result<(), Fault> {
        let Some(board) = &mut self.board else { return Ok(()) };
        let (model, thread) = (board.model, board.thread.take());
        **board = Board::new(model);
        board.thread = thread.clone();
        let (table, context) = (u64::from(model.first_table), Context::FLOAT_DISABLED | model.fixed_traps());
        let (sp, entry) = (self.memory.load(table, 4)?, self.memory.load(table + 4, 4)?);
        self.slots = [0; 256];
        self[Processor::CortexM.link_register()] = u32::MAX.into();
        self[Slot::CONTEXT] = context.into();
        self.set_sp(sp & !3);
        self.enter(entry);
        self.bank_stack_pointer();
        thread.map_or(Ok(()), |thread| thread.restart(self))
    }

    /// The bank of the stack pointer that is in use.
    pub fn stack_bank(&self) -> Slot {
        if self[slots::CONTROL] & 2 != 0 { slots::PROCESS_STACK } else { slots::MAIN_STACK }
    }

    pub fn stack_limit(&self) -> u64 {
        self[if self.stack_bank() == slots::MAIN_STACK {
            slots::MAIN_STACK_LIMIT
        } else {
            slots::PROCESS_STACK_LIMIT
        }]
    }

    pub fn bank_stack_pointer(&mut self) {
        let bank = self.stack_bank();
        self[bank] = self.sp();
    }

    fn select_stack(&mut self, process: bool) {
        self.bank_stack_pointer();
        self[slots::CONTROL] = self[slots::CONTROL] & 1 | u64::from(process) << 1;
        self.set_sp(self[self.stack_bank()]);
    }
}
