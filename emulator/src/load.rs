//! Puts an image into memory, as an operating system or a flash programmer would.

use std::ops::Range;

use addend_isa::Os;
use addend_isa::lift::Processor;
use addend_linker_core::image::{Image, Segment};

use crate::cpu::Cpu;
use crate::linux::{Process, start};
use crate::memory::{PAGE_SIZE, Permissions, RegionKind, page_of, round_up_to_page};
use crate::{Config, Fault, bare, cortex_m, custom};

/// How much memory a bare-metal program with no memory map finds after its image.
const BARE_MEMORY: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(
        "the program is linked dynamically, and the emulator has no dynamic loader: link it with `-static`"
    )]
    Dynamic,
    #[error("the segment at {0:#x} does not fit in the address space")]
    Segment(u64),
    #[error("the IR in {file} cannot be run: {why}")]
    Module { file: String, why: &'static str },
    #[error("the program has constructors or destructors, which are only called if it starts at `_main`")]
    Constructors,
    #[error("cannot load the program: {0}")]
    Memory(#[from] Fault),
    #[error("the host has no room for the program's memory: {0}")]
    Space(std::io::Error),
    #[error("cannot open the folder {0}")]
    Folder(#[from] std::io::Error),
}

pub(crate) fn load(cpu: &mut Cpu, image: &Image, os: Os, config: &Config) -> Result<Process, LoadError> {
    if image.interpreter.is_some() {
        return Err(LoadError::Dynamic);
    }
    let top = 1 << cpu.processor.bits().min(48);
    let fits = |segment: &&Segment| {
        let size = segment.size.max(segment.data.len() as u64);
        segment.address.max(segment.load_address).checked_add(size).is_some_and(|end| end <= top)
    };
    if let Some(segment) = image.segments.iter().find(|segment| !fits(segment)) {
        return Err(LoadError::Segment(segment.address));
    }
    if let Processor::Custom(custom) = cpu.processor {
        return Ok(custom::load(cpu, custom, image, config).map(|()| Process::default())?);
    }
    if cpu.processor == Processor::CortexM {
        return Ok(cortex_m::load(cpu, image, config)?);
    }
    if os == Os::None {
        load_bare(cpu, image, &config.regions)?;
        bare::reset(cpu);
    } else {
        load_pages(cpu, image)?;
    }
    Ok(start::start(cpu, image, config)?)
}

pub(crate) fn extent(segment: &Segment) -> Range<u64> {
    segment.address..segment.address + segment.size
}

fn load_pages(cpu: &mut Cpu, image: &Image) -> Result<(), Fault> {
    for segment in image.segments.iter().filter(|segment| segment.size != 0) {
        let mut permissions = Permissions::READ;
        permissions.set(Permissions::WRITE, segment.write);
        permissions.set(Permissions::EXECUTE, segment.execute);
        // A page that two segments share may be used as either allows.
        let first = page_of(segment.address);
        let shared = cpu.memory.region(first).map_or(permissions, |region| region.permissions | permissions);
        cpu.memory.set_region(first..round_up_to_page(extent(segment).end), permissions, RegionKind::Plain);
        cpu.memory.set_region(first..first + PAGE_SIZE, shared, RegionKind::Plain);
        cpu.memory.poke(segment.address, &segment.data)?;
    }
    Ok(())
}

/// With no operating system nothing is protected, and data is where it is stored, for the program to copy.
fn load_bare(cpu: &mut Cpu, image: &Image, regions: &[Range<u64>]) -> Result<(), Fault> {
    let spare = if regions.is_empty() { BARE_MEMORY } else { 0 };
    let own = image
        .segments
        .iter()
        .flat_map(|segment| [segment.address, segment.load_address].map(|at| (at, segment.size)));
    for range in
        own.map(|(at, size)| page_of(at)..round_up_to_page(at + size + spare)).chain(regions.iter().cloned())
    {
        cpu.memory.set_region(range, Permissions::all(), RegionKind::Plain);
    }
    image.segments.iter().try_for_each(|segment| cpu.memory.poke(segment.load_address, &segment.data))
}
