//! AArch64's exception levels. The slot for the mode holds the low ten bits of an SPSR.

use addend_isa::lift::{Processor, slots, system_register};
use addend_isa::uop::Slot;

use super::System;
use crate::Fault;
use crate::cpu::Cpu;

const MASKS: u64 = 0x3c0;
/// The level is above this bit, which says whether the stack pointer is the level's own.
const OWN_STACK: u64 = 1;
const LEVEL: u64 = 0xc;
pub(super) const AT_RESET: u64 = MASKS | 1 << 2 | OWN_STACK;

const STACK_SELECT: u32 = system_register(3, 0, 4, 2, 0);
const CURRENT_LEVEL: u32 = system_register(3, 0, 4, 2, 2);
const DAIF: u32 = system_register(3, 3, 4, 2, 1);
// What `msr` with an immediate writes to.
const SELECT_STACK: u32 = system_register(0, 0, 4, 0, 5);
const SET_MASKS: u32 = system_register(0, 3, 4, 0, 6);
const CLEAR_MASKS: u32 = system_register(0, 3, 4, 0, 7);

// The registers that each level has, as CRn, CRm and op2.
const SPSR: [u32; 3] = [4, 0, 0];
const ELR: [u32; 3] = [4, 0, 1];
/// The stack pointer of the level below.
const LOWER_SP: [u32; 3] = [4, 1, 0];
const ESR: [u32; 3] = [5, 2, 0];
const VBAR: [u32; 3] = [12, 0, 0];

fn level(state: u64) -> usize {
    (state & LEVEL) as usize >> 2
}

/// A level past the last stands in for the one that would name EL3's stack pointer.
fn of_level(level: usize, [crn, crm, op2]: [u32; 3]) -> u32 {
    system_register(3, [0, 0, 4, 6, 7][level], crn, crm, op2)
}

pub(super) fn read_state(cpu: &Cpu, register: u32) -> Option<u64> {
    let bits = match register {
        _ if cpu.processor != Processor::AArch64 => return None,
        STACK_SELECT => OWN_STACK,
        CURRENT_LEVEL => LEVEL,
        DAIF => MASKS,
        _ => return None,
    };
    Some(cpu[slots::MODE] & bits)
}

impl System {
    fn set_state(&mut self, cpu: &mut Cpu, state: u64) {
        let stack = |state: u64| of_level(1 + level(state) * (state & OWN_STACK) as usize, LOWER_SP);
        self.set(stack(cpu[slots::MODE]), cpu.sp());
        cpu[slots::MODE] = state & (MASKS | LEVEL | OWN_STACK);
        cpu.set_sp(self.get(stack(state)));
    }

    pub(super) fn write_a64(&mut self, cpu: &mut Cpu, register: u32, value: u64) {
        let state = cpu[slots::MODE];
        match register {
            STACK_SELECT | SELECT_STACK => self.set_state(cpu, state & !OWN_STACK | value & OWN_STACK),
            DAIF => cpu[slots::MODE] = state & !MASKS | value & MASKS,
            SET_MASKS => cpu[slots::MODE] |= value << 6,
            CLEAR_MASKS => cpu[slots::MODE] &= !(value << 6),
            _ => self.set(register, value),
        }
        // Boards differ in where they start, and code that prepares a return from a level takes it for its own.
        if let Some(higher) = (level(state) + 1..4).find(|&higher| register == of_level(higher, ELR)) {
            cpu[slots::MODE] = state & !LEVEL | (higher as u64) << 2;
        }
    }

    pub(super) fn call_level(&mut self, cpu: &mut Cpu, number: u32) -> Option<()> {
        /// The class of `svc`, and the bit for an instruction of 32 bits.
        const SYNDROME: u64 = 0x15 << 26 | 1 << 25;
        let state = cpu[slots::MODE];
        let to = level(state).max(1);
        let table = *self.0.get(&of_level(to, VBAR))?;
        self.set(of_level(to, SPSR), cpu[slots::FLAGS] << 28 | state);
        self.set(of_level(to, ELR), cpu[Slot::PC]);
        self.set(of_level(to, ESR), SYNDROME | u64::from(number));
        self.set_state(cpu, MASKS | (to as u64) << 2 | OWN_STACK);
        cpu[Slot::PC] =
            (table & !0x7ff) + if to > level(state) { 0x400 } else { (state & OWN_STACK) * 0x200 };
        Some(())
    }

    pub(super) fn leave_level(&mut self, cpu: &mut Cpu) -> Result<(), Fault> {
        let from = level(cpu[slots::MODE]);
        let saved = self.get(of_level(from, SPSR));
        if saved & 0x10 != 0 {
            return Err(Fault::Unsupported("a return from AArch64 to 32-bit code".to_owned()));
        } else if level(saved) > from || saved & 2 != 0 || saved & 15 == OWN_STACK {
            return Err(Fault::BadExceptionReturn(saved as u32));
        }
        self.set_state(cpu, saved);
        (cpu[slots::FLAGS], cpu[slots::EXCLUSIVE]) = (saved >> 28 & 15, 0);
        cpu[Slot::PC] = self.get(of_level(from, ELR));
        Ok(())
    }
}
