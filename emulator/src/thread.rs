//! The thread-local variables of a program's one thread, where no C library's start-up code makes them.

use std::ops::Range;
use std::sync::Arc;

use addend_isa::lift::slots;
use addend_linker_core::Image;

use crate::Fault;
use crate::cpu::Cpu;
use crate::memory::{PAGE_SIZE, Permissions, RegionKind, round_up_to_page};

#[derive(Clone)]
pub(crate) struct Thread {
    pointer: u64,
    variables: Range<u64>,
    /// What they start as, without the zeros at the end.
    template: Arc<[u8]>,
}

/// Gives the thread its variables.
pub(crate) fn start(cpu: &mut Cpu, image: &Image) -> Result<(), Fault> {
    let Some(template) = image.thread_locals else { return Ok(()) };
    let align = template.align.max(PAGE_SIZE);
    let offset = template.offset(cpu.word_size() as u64);
    let size = round_up_to_page(offset.saturating_add(template.size).saturating_add(align).min(1 << 40));
    let start = cpu
        .memory
        .map()
        .find_free(size, 0xa000_0000)
        .ok_or(Fault::OutOfMemory { limit: cpu.memory.limit() })?;
    cpu.memory.set_region(start..start + size, Permissions::DATA, RegionKind::Plain);
    let pointer = start.next_multiple_of(align);
    let bytes = image.bytes_at(template.address).and_then(|bytes| bytes.get(..template.file_size as usize));
    let variables = pointer + offset..pointer + offset + template.size;
    let thread = Thread { pointer, variables, template: bytes.unwrap_or_default().into() };
    if let Some(board) = &mut cpu.board {
        board.thread = Some(thread.clone());
    }
    thread.install(cpu)
}

impl Thread {
    fn install(&self, cpu: &mut Cpu) -> Result<(), Fault> {
        (cpu[slots::THREAD_POINTER], cpu[slots::READ_ONLY_THREAD_POINTER]) = (self.pointer, self.pointer);
        cpu.memory.poke(self.variables.start, &self.template)
    }

    /// Starts it again, after a reset.
    pub fn restart(&self, cpu: &mut Cpu) -> Result<(), Fault> {
        for page in self.variables.clone().step_by(PAGE_SIZE as usize) {
            cpu.memory.poke(
                page,
                &[0; PAGE_SIZE as usize][..(self.variables.end - page).min(PAGE_SIZE) as usize],
            )?;
        }
        self.install(cpu)
    }
}
