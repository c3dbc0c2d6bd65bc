//! `mrs` and `msr` on a Cortex-M. A register is its SYSm number, with `msr`'s two mask bits above it.
//! A bit above those makes a write to FAULTMASK go to PRIMASK too, for `cpsid if`.

use addend_isa::lift::{Context, slots};
use addend_isa::uop::Slot;

use super::exceptions::XPSR;
use crate::Fault;
use crate::cpu::Cpu;

const FLAGS: u64 = 0xf800_0000;
const GREATER_OR_EQUAL: u64 = 0x000f_0000;

fn unknown(register: u32) -> Fault {
    Fault::Unsupported(format!("the special register with the number {:#x}", register & 0xff))
}

impl Cpu {
    pub(super) fn is_privileged(&self) -> bool {
        self[slots::EXCEPTION] != 0 || self[slots::CONTROL] & 1 == 0
    }

    pub fn read_special(&mut self, register: u32) -> Result<u64, Fault> {
        self.bank_stack_pointer();
        Ok(match register {
            0..8 => {
                let parts = if register & 4 == 0 { FLAGS | GREATER_OR_EQUAL } else { 0 }
                    | (u64::from(register & 1) * 0x1ff);
                XPSR.read(&self.slots) as u64 & parts
            }
            20 => self[slots::CONTROL] | self[slots::FLOAT_ACTIVE] << 2,
            8..20 if !self.is_privileged() => 0,
            8 => self[slots::MAIN_STACK],
            9 => self[slots::PROCESS_STACK],
            10 => self[slots::MAIN_STACK_LIMIT],
            11 => self[slots::PROCESS_STACK_LIMIT],
            16 => self[slots::PRIMASK],
            17 | 18 => self[slots::BASEPRI],
            19 => self[slots::FAULTMASK],
            _ => return Err(unknown(register)),
        })
    }

    pub fn write_special(&mut self, register: u32, value: u64) -> Result<(), Fault> {
        let in_handler = self[slots::EXCEPTION] != 0;
        match register & 0xff {
            0..4 => {
                let parts = (u64::from(register >> 9 & 1) * FLAGS)
                    | (u64::from(register >> 8 & 1) * GREATER_OR_EQUAL);
                let status = XPSR.read(&self.slots) as u64 & !parts | value & parts;
                XPSR.write(&mut self.slots, status.into());
            }
            4..8 => {}
            8..21 if !self.is_privileged() => {}
            number @ (8 | 9) => {
                self.bank_stack_pointer();
                self[if number == 8 { slots::MAIN_STACK } else { slots::PROCESS_STACK }] = value & !3;
                self.set_sp(self[self.stack_bank()]);
            }
            number @ (10 | 11) => {
                self[if number == 10 { slots::MAIN_STACK_LIMIT } else { slots::PROCESS_STACK_LIMIT }] =
                    value & !7;
                self[Slot::CONTEXT] |= u64::from(Context::LIMITS_STACK);
            }
            16 => self[slots::PRIMASK] = value & 1,
            17 => self[slots::BASEPRI] = value & 0xff,
            18 if value & 0xff != 0 && (self[slots::BASEPRI] == 0 || value & 0xff < self[slots::BASEPRI]) => {
                self[slots::BASEPRI] = value & 0xff;
            }
            18 => {}
            19 if register >> 10 != 0 => {
                (self[slots::PRIMASK], self[slots::FAULTMASK]) = (value & 1, value & 1)
            }
            19 => self[slots::FAULTMASK] = value & 1,
            20 => {
                self.select_stack(value & 2 != 0 && !in_handler);
                self[slots::CONTROL] = self[slots::CONTROL] & 2 | value & 1;
                self[slots::FLOAT_ACTIVE] = value >> 2 & 1;
            }
            _ => return Err(unknown(register)),
        }
        Ok(())
    }
}
