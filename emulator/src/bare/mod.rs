//! The privileged side of an A- or R-profile processor, for a program with no operating system: system registers,
//! modes or levels with their stacks, and the exception of `svc`. There is no MMU, and no device to interrupt.

mod levels;
mod modes;

use std::collections::BTreeMap;

use addend_isa::lift::{Processor, slots, system_register};
use addend_isa::{Instruction, Os};
use addend_linker_core::Image;

use crate::cpu::Cpu;
use crate::{Fault, semihosting};

/// SCTLR, and AArch64's three.
const CONTROLS: [u32; 4] = [
    system_register(0, 0, 1, 0, 0),
    system_register(3, 0, 1, 0, 0),
    system_register(3, 4, 1, 0, 0),
    system_register(3, 6, 1, 0, 0),
];

/// The system registers, and the banked registers that are not in use. It is part of each snapshot.
#[derive(Clone, Default)]
pub(crate) struct System(BTreeMap<u32, u64>);

/// The system that a program runs under. An ELF file does not say, and a target may be a guess, so semihosting in a
/// program that has no C library for Linux counts for none.
pub(crate) fn system_of(image: &Image) -> Os {
    let is_guess = image.target.os == Os::Linux && image.section(".note.ABI-tag").is_none();
    let is_bare = image.target.is_m_profile() || is_guess && semihosting::is_used_by(image);
    if is_bare { Os::None } else { image.target.os }
}

/// Puts the processor in the state that it has after a reset.
pub(crate) fn reset(cpu: &mut Cpu) {
    cpu[slots::MODE] = if cpu.processor == Processor::AArch64 { levels::AT_RESET } else { modes::AT_RESET };
}

pub(crate) fn enables_translation(register: u32, value: u64) -> bool {
    CONTROLS.contains(&register) && value & 1 != 0
}

/// Whether the processor is in user mode or at EL0, as it always is under an operating system.
pub(crate) fn is_unprivileged(cpu: &Cpu) -> bool {
    cpu[slots::MODE] & 15 == 0
}

impl System {
    fn get(&self, register: u32) -> u64 {
        self.0.get(&register).copied().unwrap_or(0)
    }

    fn set(&mut self, register: u32, value: u64) {
        self.0.insert(register, value);
    }

    pub fn read(&self, cpu: &Cpu, register: u32) -> u64 {
        levels::read_state(cpu, register).unwrap_or_else(|| self.get(register))
    }

    pub fn write(&mut self, cpu: &mut Cpu, register: u32, value: u64) -> Result<(), Fault> {
        match cpu.processor {
            Processor::AArch64 => self.write_a64(cpu, register, value),
            _ if register == addend_isa::lift::MODE_CONTROL => self.set_mode(cpu, value)?,
            _ => self.set(register, value),
        }
        Ok(())
    }

    /// Takes the exception of the `svc` that has just run, unless the program has no vector for it.
    pub fn supervisor_call(&mut self, cpu: &mut Cpu, number: u32) -> Option<()> {
        if cpu.processor == Processor::AArch64 { self.call_level(cpu, number) } else { self.call_mode(cpu) }
    }

    /// Runs a privileged instruction, and says whether it returned from an exception. `None` if we lack it.
    pub fn run(&mut self, cpu: &mut Cpu, instruction: &Instruction) -> Option<Result<bool, Fault>> {
        match cpu.processor {
            Processor::AArch64 if instruction.mnemonic().starts_with("eret") => {
                Some(self.leave_level(cpu).map(|()| true))
            }
            Processor::AArch64 => None,
            _ => self.run_in_mode(cpu, instruction),
        }
    }
}
