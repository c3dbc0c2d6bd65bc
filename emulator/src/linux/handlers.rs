//! Entering a signal's handler and returning from it, through the `siginfo_t` and `ucontext_t` that Linux stacks.

use std::sync::LazyLock;

use addend_isa::lift::{Processor, Register, slots};
use addend_isa::uop::Slot;

use super::Kernel;
use super::signals::{Action, Cause};
use crate::Fault;
use crate::memory::{PAGE_SIZE, Permissions};

const INFORMATION_SIZE: usize = 128;
/// Apple's convention lets a function use this much below the stack pointer.
const RED_ZONE: u64 = 128;

/// A `ucontext_t`, by its offsets.
struct Layout {
    size: usize,
    mask: usize,
    fault_address: usize,
    /// The record of floating-point state starts with a magic number and its size.
    float_header: (usize, [u32; 2]),
    registers: Vec<(usize, usize, Register)>,
    /// The code that asks for `rt_sigreturn`, and after it for the plain `sigreturn` of 32-bit Arm.
    trampoline: [u32; 4],
}

/// The offset and the size of each register, for runs of names that lie one after the other.
fn registers(processor: Processor, runs: &[(usize, usize, &[String])]) -> Vec<(usize, usize, Register)> {
    let find = |name| processor.register(name).expect("the processor has this register");
    let placed = runs.iter().flat_map(|&(start, size, names)| {
        (start..).step_by(size).zip(names).map(move |(offset, name)| (offset, size, find(name)))
    });
    placed.collect()
}

fn names(prefix: char, count: u32, others: &str) -> Vec<String> {
    let numbered = (0..count).map(|number| format!("{prefix}{number}"));
    numbered.chain(others.split_whitespace().map(str::to_owned)).collect()
}

static A64: LazyLock<Layout> = LazyLock::new(|| Layout {
    size: 4560,
    mask: 40,
    fault_address: 176,
    float_header: (464, [0x4650_8001, 528]),
    registers: registers(
        Processor::AArch64,
        &[
            (184, 8, &names('x', 31, "sp pc nzcv")),
            (472, 4, &names('v', 0, "fpsr fpcr")),
            (480, 16, &names('v', 32, "")),
        ],
    ),
    // mov x8, #139; svc #0
    trampoline: [0xd280_1168, 0xd400_0001, 0, 0],
});

static A32: LazyLock<Layout> = LazyLock::new(|| Layout {
    size: 752,
    mask: 104,
    fault_address: 100,
    float_header: (232, [0x5646_5001, 288]),
    registers: registers(
        Processor::Arm,
        &[(32, 4, &names('r', 15, "pc cpsr")), (240, 8, &names('d', 32, "fpscr"))],
    ),
    // mov r7, #173; svc #0; mov r7, #119; svc #0
    trampoline: [0xe3a0_70ad, 0xef00_0000, 0xe3a0_7077, 0xef00_0000],
});

impl Kernel<'_> {
    fn layout(&self) -> &'static Layout {
        if self.cpu.processor == Processor::AArch64 { &A64 } else { &A32 }
    }

    fn trampoline(&mut self) -> Result<u64, Fault> {
        if let Some(page) = self.process.signals.trampoline {
            return Ok(page);
        }
        let (code, memory) = (self.layout().trampoline.map(u32::to_le_bytes), &mut self.cpu.memory);
        let page =
            self.process.mappings.allocate(memory, PAGE_SIZE, Permissions::READ | Permissions::EXECUTE);
        let page = page.ok_or(Fault::OutOfMemory { limit: memory.limit() })?;
        memory.poke(page, code.as_flattened())?;
        Ok(*self.process.signals.trampoline.insert(page))
    }

    /// Whether a handler has returned to the code at this address, whatever system the program is for.
    pub fn is_trampoline(&self, address: u64) -> bool {
        self.process.signals.trampoline == Some(crate::memory::page_of(address))
    }

    /// The `siginfo_t` of a signal.
    pub(super) fn information(&self, cause: Cause) -> Vec<u8> {
        let head = [cause.signal.into(), 0, cause.code, 0].map(i32::to_le_bytes);
        let details = cause.details.map(u64::to_le_bytes);
        let mut bytes = [&head.as_flattened()[..8 + self.cpu.word_size()], details.as_flattened()].concat();
        bytes.resize(INFORMATION_SIZE, 0);
        bytes
    }

    /// The handler's return puts `mask` back.
    pub(super) fn enter_handler(&mut self, cause: Cause, action: Action, mask: u64) -> Result<(), Fault> {
        let (layout, word) = (self.layout(), self.cpu.word_size());
        let informs = word == 8 || action.flags & Action::WITH_INFORMATION != 0;
        let context = if informs { INFORMATION_SIZE } else { 0 };
        let mut bytes = if informs { self.information(cause) } else { Vec::new() };
        bytes.resize(context + layout.size, 0);
        let mut put = |offset: usize, size: usize, value: u128| {
            bytes[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
        };
        let address = if cause.code == Cause::KERNEL || cause.code <= 0 { 0 } else { cause.details[0] };
        let (header, [magic, size]) = layout.float_header;
        put(context + header, 8, u128::from(size) << 32 | u128::from(magic));
        put(context + layout.mask, 8, mask.into());
        put(context + layout.fault_address, word, address.into());
        for (offset, size, register) in &layout.registers {
            put(context + offset, *size, register.read(&self.cpu.slots));
        }
        // A call may have been marked and not yet begun. The end of the context is spare.
        if word == 8 {
            put(context + layout.size - 8, 8, self.cpu[crate::x86::CALLER].into());
        }

        let restorer = match action.flags & Action::HAS_RESTORER {
            0 => self.trampoline()? + if informs { 0 } else { 8 },
            _ => action.restorer,
        };
        let (sp, stack) = (self.cpu.sp(), &self.process.signals.stack);
        let switches = action.flags & Action::ON_OWN_STACK != 0 && !stack.is_empty() && !stack.contains(&sp);
        let top = if switches { stack.end } else { sp.wrapping_sub(RED_ZONE) };
        let frame = top.wrapping_sub(bytes.len() as u64) & !15;
        let cpu = &mut *self.cpu;
        cpu.memory.write(frame, &bytes)?;
        (0..)
            .zip([cause.signal.into(), frame, frame + context as u64])
            .for_each(|(n, it)| cpu.set_general(n, it));
        cpu.set_sp(frame);
        let link = cpu.processor.link_register();
        (cpu[link], cpu[slots::EXCLUSIVE]) = (restorer, 0);
        cpu.enter(action.handler);
        Ok(())
    }

    /// Gives what the first register held, since that is where a system call's result goes.
    pub(super) fn return_from_handler(&mut self, informed: bool) -> Result<u64, Fault> {
        let (layout, context) = (self.layout(), if informed { INFORMATION_SIZE as u64 } else { 0 });
        let bytes = self.cpu.memory.read_vec(self.cpu.sp().wrapping_add(context), layout.size as u64)?;
        let get = |offset: usize, size: usize| {
            bytes[offset..offset + size].iter().rfold(0, |value, &byte| value << 8 | u128::from(byte))
        };
        self.cpu[Slot::CONTEXT] = 0;
        for (offset, size, register) in &layout.registers {
            register.write(&mut self.cpu.slots, get(*offset, *size));
        }
        if self.cpu.word_size() == 8 {
            self.cpu[crate::x86::CALLER] = get(layout.size - 8, 8) as u64;
        }
        self.process.signals.set_blocked(get(layout.mask, 8) as u64);
        Ok(self.cpu.general(0))
    }
}
