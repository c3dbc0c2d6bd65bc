//! 32-bit Arm's processor modes. The slot for the mode holds CPSR's low bits, but for the Thumb bit.

use addend_isa::Instruction;
use addend_isa::lift::{Processor, Register, slots, system_register};
use addend_isa::uop::Slot;

use super::System;
use crate::Fault;
use crate::cpu::Cpu;

const USER: u64 = 0x10;
const FAST_INTERRUPT: u64 = 0x11;
const SUPERVISOR: u64 = 0x13;
const SYSTEM: u64 = 0x1f;
const MODES: [u64; 8] = [USER, FAST_INTERRUPT, 0x12, SUPERVISOR, 0x16, 0x17, 0x1b, SYSTEM];
const MODE: u64 = 0x1f;
const MASKS: u64 = 0x1c0;
const INTERRUPT_MASK: u64 = 0x80;
const THUMB: u64 = 0x20;
pub(super) const AT_RESET: u64 = MASKS | SUPERVISOR;

const SP: u32 = 13;
const LR: u32 = 14;
const PC: u32 = 15;
/// Stands among the registers of a bank.
const SPSR: u32 = 16;
const SCTLR: u32 = system_register(0, 0, 1, 0, 0);
const VBAR: u32 = system_register(0, 0, 12, 0, 0);

/// Where a mode's register is kept while it is not in use: under a number that no system register has.
fn banked(mode: u64, register: u32) -> u32 {
    let has_own = mode == FAST_INTERRUPT || mode != SYSTEM && register >= SP;
    (if has_own { mode } else { USER } as u32) << 16 | register
}

fn mode(cpu: &Cpu) -> u64 {
    cpu[slots::MODE] & MODE
}

fn cpsr() -> Register {
    Processor::Arm.register("cpsr").expect("32-bit Arm has this register")
}

impl System {
    pub(super) fn set_mode(&mut self, cpu: &mut Cpu, status: u64) -> Result<(), Fault> {
        if !MODES.contains(&(status & MODE)) {
            return Err(Fault::Unsupported(format!("the processor mode {:#x}", status & MODE)));
        }
        for register in 8..PC {
            self.set(banked(mode(cpu), register), cpu.general(register));
            cpu.set_general(register, self.get(banked(status & MODE, register)));
        }
        cpu[slots::MODE] = status & (MASKS | MODE);
        Ok(())
    }

    /// Does something with the registers of another mode.
    fn in_mode<T>(
        &mut self,
        cpu: &mut Cpu,
        mode: u64,
        work: impl FnOnce(&mut Cpu) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let own = cpu[slots::MODE];
        self.set_mode(cpu, mode)?;
        let outcome = work(cpu);
        self.set_mode(cpu, own).and(outcome)
    }

    pub(super) fn call_mode(&mut self, cpu: &mut Cpu) -> Option<()> {
        let vector = (self.get(VBAR) & !0x1f) + 8;
        let first = cpu.memory.load(vector, 4).ok()?;
        // A table at address zero is known by its `b` or `ldr pc`.
        (self.0.contains_key(&VBAR) || first >> 24 == 0xea || first & 0xff7f_f000 == 0xe51f_f000)
            .then_some(())?;
        let state = cpu[slots::MODE];
        self.set(banked(SUPERVISOR, SPSR), cpsr().read(&cpu.slots) as u64 | state);
        self.set_mode(cpu, state & MASKS | INTERRUPT_MASK | SUPERVISOR).ok()?;
        cpu.set_general(LR, cpu[Slot::PC]);
        cpu.enter(vector | self.get(SCTLR) >> 30 & 1);
        Some(())
    }

    fn leave_mode(&mut self, cpu: &mut Cpu, target: u64, status: u64) -> Result<bool, Fault> {
        self.set_mode(cpu, status).map_err(|_| Fault::BadExceptionReturn(status as u32))?;
        cpsr().write(&mut cpu.slots, status.into());
        cpu[Slot::PC] = target & if status & THUMB != 0 { 0xffff_fffe } else { 0xffff_fffc };
        cpu[slots::EXCLUSIVE] = 0;
        Ok(true)
    }

    pub(super) fn run_in_mode(&mut self, cpu: &mut Cpu, it: &Instruction) -> Option<Result<bool, Fault>> {
        let field = |name| it.field(name).unwrap_or(0);
        let (saved, source) = (banked(mode(cpu), SPSR), cpu.general(field("Rn") as u32));
        let target = match (it.form(), it.mnemonic()) {
            ("read_status", _) => {
                cpu.set_general(field("Rd") as u32, self.get(saved));
                return Some(Ok(false));
            }
            ("write_status" | "write_status_immediate", _) => {
                let constant = (field("imm8") as u32).rotate_right(2 * field("rotation") as u32);
                let value = if it.form() == "write_status" { source } else { constant.into() };
                let bytes: u64 = (0..4).map(|byte| (field("mask") >> byte & 1) * (0xff << (8 * byte))).sum();
                self.set(saved, self.get(saved) & !bytes | value & bytes);
                return Some(Ok(false));
            }
            ("load_store_multiple" | "store_return_state" | "return_from_exception", _) => {
                return Some(self.transfer(cpu, it));
            }
            ("exception_return", _) => cpu.general(LR).wrapping_sub(field("imm8")),
            ("data_immediate", "sub") if field("rotation") == 0 => source.wrapping_sub(field("imm8")),
            ("data_register", "mov") if field("imm5") | field("type") == 0 => cpu.general(field("Rm") as u32),
            _ => return None,
        };
        Some(self.leave_mode(cpu, target, self.get(saved)))
    }

    /// `srs`, `rfe`, and `ldm` and `stm` with `^`.
    fn transfer(&mut self, cpu: &mut Cpu, it: &Instruction) -> Result<bool, Fault> {
        let field = |name| it.field(name).unwrap_or(0);
        let list: Vec<u32> = (0..16).filter(|register| field("register_list") >> register & 1 != 0).collect();
        let size = 4 * if list.is_empty() { 2 } else { list.len() as u64 };
        // Thumb only increments after or decrements before.
        let (up, before) = it.field("op").map_or((field("U") != 0, field("P") != 0), |op| (op != 0, op == 0));
        let number = it.field("Rn").map_or(SP, |number| number as u32);
        let places = |base: u64| {
            let end = if up { base + size } else { base.wrapping_sub(size) };
            let lowest = if up { base } else { end }.wrapping_add(4 * u64::from(up == before));
            (
                (0..size).step_by(4).map(move |offset| lowest.wrapping_add(offset)),
                if field("W") != 0 { end } else { base },
            )
        };
        let load = |cpu: &mut Cpu| {
            let (addresses, end) = places(cpu.general(number));
            let words =
                addresses.map(|address| cpu.memory.load(address, 4)).collect::<Result<Vec<_>, _>>()?;
            cpu.set_general(number, end);
            Ok::<_, Fault>(words)
        };
        let store = |cpu: &mut Cpu, words: &[u64]| {
            let (addresses, end) = places(cpu.general(number));
            addresses.zip(words).try_for_each(|(address, word)| cpu.memory.store(address, 4, *word))?;
            cpu.set_general(number, end);
            Ok(false)
        };
        let set = |cpu: &mut Cpu, words: &[u64]| {
            list.iter()
                .zip(words)
                .filter(|it| *it.0 != PC)
                .for_each(|(to, word)| cpu.set_general(*to, *word));
            Ok(false)
        };
        let saved = self.get(banked(mode(cpu), SPSR));
        match it.form() {
            "store_return_state" => {
                let words = [cpu.general(LR), saved];
                self.in_mode(cpu, field("mode"), |cpu| store(cpu, &words))
            }
            "return_from_exception" => load(cpu).and_then(|words| self.leave_mode(cpu, words[0], words[1])),
            _ if field("L") == 0 => {
                let read =
                    |cpu: &Cpu, from: u32| if from == PC { cpu[Slot::PC] + 4 } else { cpu.general(from) };
                let words: Vec<_> =
                    self.in_mode(cpu, USER, |cpu| Ok(list.iter().map(|from| read(cpu, *from)).collect()))?;
                store(cpu, &words)
            }
            _ if list.contains(&PC) => {
                let words = load(cpu)?;
                set(cpu, &words).and_then(|_| self.leave_mode(cpu, words[words.len() - 1], saved))
            }
            _ => load(cpu).and_then(|words| self.in_mode(cpu, USER, |cpu| set(cpu, &words))),
        }
    }
}
