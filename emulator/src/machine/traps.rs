//! What the machine does for an instruction that the processor alone cannot finish.

use addend_isa::custom::Service;
use addend_isa::lift::{COUNTER_PAIR, Context, MODE_CONTROL, Processor, slots, system_register};
use addend_isa::uop::{Slot, Trap};
use addend_isa::{Disassembler, Os};

use super::Machine;
use crate::calls::ReturnChecks;
use crate::interpreter::Place;
use crate::linux::Kernel;
use crate::{Fault, Stop, WatchHit, bare, custom};

/// Of the counters: an instruction takes a nanosecond.
const FREQUENCY: u64 = 1_000_000_000;
/// RNDR and RNDRRS.
const RANDOM: [u32; 2] = [system_register(3, 3, 2, 4, 0), system_register(3, 3, 2, 4, 1)];

/// What any AArch64 program may read: Linux answers for the identification registers.
fn fixed_register(register: u32, time: u64) -> Option<u64> {
    let values = [
        // MIDR_EL1: no real processor's number. MPIDR_EL1: the only one.
        (system_register(3, 0, 0, 0, 0), 0x000f_0000),
        (system_register(3, 0, 0, 0, 5), 0x8000_0000),
        // ID_AA64PFR0_EL1, ID_AA64ISAR0_EL1 and ID_AA64ISAR1_EL1.
        (system_register(3, 0, 0, 4, 0), 0x0011_0011),
        (system_register(3, 0, 0, 6, 0), 0x0021_1111_1021_2120),
        (system_register(3, 0, 0, 6, 1), 0x0010_1001_0021_1000),
        // CTR_EL0 and DCZID_EL0: lines of 64 bytes, and caches that need no cleaning.
        (system_register(3, 3, 0, 0, 1), 0xb444_c004),
        (system_register(3, 3, 0, 0, 7), 4),
        // CNTFRQ_EL0, CNTPCT_EL0 and CNTVCT_EL0.
        (system_register(3, 3, 14, 0, 0), FREQUENCY),
        (system_register(3, 3, 14, 0, 1), time),
        (system_register(3, 3, 14, 0, 2), time),
        // The same two counters, for a reader that needs no barrier.
        (system_register(3, 3, 14, 0, 5), time),
        (system_register(3, 3, 14, 0, 6), time),
        // GCSPR_EL0: there is no guarded stack.
        (system_register(3, 3, 2, 5, 1), 0),
    ];
    let is_identification = register >> 6 == system_register(3, 0, 0, 0, 0) >> 6;
    values
        .iter()
        .find(|(own, _)| *own == register)
        .map(|(_, value)| *value)
        .or(is_identification.then_some(0))
}

impl Machine {
    /// Carries out the trap of the next instruction, which is followed by `next`.
    pub(super) fn trap(&mut self, next: Place) -> Result<(), Stop> {
        let place = self.cpu.place();
        let watched = &self.code.probes().watched_slots;
        let before: Vec<u64> = watched.iter().map(|&(slot, _)| self.cpu[slot]).collect();
        self.cpu.set_place(next);
        let outcome = self.serve(self.cpu.trap, place);
        match outcome {
            Ok(()) => {}
            Err(Stop::Exited(status)) => {
                self.world.exit_status = Some(status);
                self.cpu.set_place(place);
            }
            Err(_) => {
                self.cpu.set_place(place);
                return outcome;
            }
        }
        self.cpu.time += 1;
        outcome?;
        let mut watched = self.code.probes().watched_slots.iter().zip(before);
        let changed = watched.find(|&(&(slot, _), before)| self.cpu[slot] != before);
        changed.map_or(Ok(()), |(&(_, id), _)| Err(Stop::Watch(WatchHit { id, pc: place.address })))
    }

    fn serve(&mut self, trap: Trap, place: Place) -> Result<(), Stop> {
        let (pc, next) = (place.address, self.cpu.place());
        if let Some(ir) = self.code.probes().ir.as_ref().filter(|ir| ir.owns(trap, pc)) {
            return Ok(ir.serve(&mut self.cpu, trap, pc, self.checks.undefined_behavior)?);
        }
        let (processor, is_thumb) = (self.cpu.processor, self.context().is_thumb());
        let is_semihosting = match (processor, trap) {
            (
                Processor::Custom(_),
                Trap::ReadSystem { register, to: slot } | Trap::WriteSystem { register, from: slot },
            ) => {
                return custom::serve(&mut self.cpu, &mut self.host, Service::numbered(register), slot);
            }
            (Processor::AArch64, _) => trap == Trap::Halt(0xf000),
            (Processor::CortexM, _) => trap == Trap::Breakpoint(0xab),
            (_, Trap::Halt(number)) => number == if is_thumb { 0x3c } else { 0xf000 },
            (_, _) => trap == Trap::SystemCall(if is_thumb { 0xab } else { 0x12_3456 }),
        };
        let mut kernel =
            Kernel { cpu: &mut self.cpu, host: &mut self.host, process: &mut self.world.process, place };
        let fault = match trap {
            _ if is_semihosting => return self.world.semihosting.call(&mut kernel),
            Trap::Breakpoint(_)
                if let Some(library) = self.library.as_ref().filter(|library| library.has_stub_at(pc)) =>
            {
                // A real function would fault as it saved its registers.
                if self.code.probes().stack_alignment && !kernel.cpu.sp().is_multiple_of(16) {
                    return Err(Fault::MisalignedStack { sp: self.cpu.sp() }.into());
                }
                return library.call(pc, kernel, &mut self.world.library, &mut self.world.calls);
            }
            Trap::SystemCall(_) if processor == Processor::CortexM => {
                return Ok(self.cpu.supervisor_call()?);
            }
            Trap::SystemCall(_) if kernel.is_trampoline(pc) => return kernel.linux_call(0),
            Trap::SystemCall(_) if self.os == Os::Apple => return kernel.apple_call(),
            Trap::SystemCall(_) if self.os == Os::Windows => {
                Fault::Unsupported("the system calls of Windows".to_owned())
            }
            Trap::SystemCall(number)
                if self.os == Os::None && self.world.system.supervisor_call(kernel.cpu, number).is_some() =>
            {
                self.world.calls.call(&self.cpu, pc, next.address);
                return Ok(());
            }
            Trap::SystemCall(immediate) => return kernel.linux_call(immediate),
            Trap::Wait if self.os == Os::None => return Ok(self.cpu.wait(self.pc() == pc)?),
            Trap::Wait => return Ok(()),
            Trap::ReadSystem { register, to } => {
                self.read_system(register, to)?;
                let (ir, value) = (self.code.probes().ir.as_ref(), self.cpu[to]);
                return Ok(ir.map_or(Ok(()), |ir| ir.deliver(&mut self.cpu, pc, value))?);
            }
            Trap::WriteSystem { register, from } => return Ok(self.write_system(register, self.cpu[from])?),
            Trap::Breakpoint(number) | Trap::Halt(number) => Fault::Trap(number),
            Trap::Misaligned { address, alignment } => {
                Fault::Misaligned { address: self.cpu[address], alignment }
            }
            Trap::Undefined => Fault::Undefined,
            Trap::Privileged if processor == Processor::CortexM => Fault::Undefined,
            Trap::Privileged if !bare::is_unprivileged(&self.cpu) => return self.run_privileged(place),
            Trap::Privileged => Fault::Privileged,
            Trap::FloatDisabled => Fault::FloatDisabled,
            Trap::StackLimit => Fault::StackLimit { limit: self.cpu.stack_limit() },
            Trap::DivideByZero => Fault::DivideByZero,
        };
        Err(fault.into())
    }

    fn run_privileged(&mut self, place: Place) -> Result<(), Stop> {
        /// PSCI's SYSTEM_OFF, with which a program under firmware ends.
        const POWER_OFF: u32 = 0x8400_0008;
        let (isa, request) =
            (self.cpu.processor.mode(place.context).isa(), place.context.request(place.address));
        let mut bytes = [0; 4];
        self.cpu.memory.peek(place.address, &mut bytes);
        let instruction = isa.decode(&bytes, &request).ok_or(Fault::Undefined)?;
        if matches!(instruction.mnemonic(), "hvc" | "smc") && self.cpu.general(0) as u32 == POWER_OFF {
            return Err(Stop::Exited(0));
        }
        let Some(outcome) = self.world.system.run(&mut self.cpu, &instruction) else {
            let text = Disassembler::new(isa).disassemble(&bytes, &request).ok_or(Fault::Undefined)?.text;
            return Err(Fault::Unsupported(format!("`{text}`")).into());
        };
        if outcome? {
            self.world.calls.leave(
                &self.cpu,
                place.address,
                ReturnChecks { address: false, registers: false },
            );
        }
        Ok(())
    }

    fn read_system(&mut self, register: u32, to: Slot) -> Result<(), Fault> {
        const ARM_FREQUENCY: u32 = system_register(0, 0, 14, 0, 0);
        let time = self.world.process.elapsed(&self.cpu);
        self.cpu[to] = match (self.cpu.processor, fixed_register(register, time)) {
            (Processor::CortexM, _) => self.cpu.read_special(register)?,
            (Processor::AArch64, Some(value)) => value,
            (Processor::AArch64, _) if RANDOM.contains(&register) => {
                // Clear flags say that the number is good.
                self.cpu[slots::FLAGS] = 0;
                self.host.random_number()
            }
            (Processor::Arm, _) if register == ARM_FREQUENCY => FREQUENCY,
            (Processor::Arm, _) if register & !15 == COUNTER_PAIR => {
                self.cpu.set_general(register & 15, time >> 32);
                time & 0xffff_ffff
            }
            _ if bare::is_unprivileged(&self.cpu) => return Err(Fault::Privileged),
            _ => self.world.system.read(&self.cpu, register),
        };
        Ok(())
    }

    fn write_system(&mut self, register: u32, value: u64) -> Result<(), Fault> {
        let is_status = self.cpu.processor == Processor::Arm && register == MODE_CONTROL;
        if is_status {
            let order = u64::from(Context::BIG_ENDIAN);
            self.cpu[Slot::CONTEXT] = self.cpu[Slot::CONTEXT] & !order | ((value >> 9 & 1) * order);
        }
        if self.cpu.processor == Processor::CortexM {
            return self.cpu.write_special(register, value);
        } else if bare::is_unprivileged(&self.cpu) {
            return is_status.then_some(()).ok_or(Fault::Privileged);
        } else if bare::enables_translation(register, value) {
            self.host
                .note_once("the MMU is not emulated: addresses are not translated or checked".to_owned());
        }
        self.world.system.write(&mut self.cpu, register, value)
    }

    /// Lets a process take what is due after a burst: a signal, or the fault that the burst ended with.
    pub(super) fn serve_signals(&mut self, stop: Option<Stop>) -> Option<Stop> {
        // A handler for faults can look at every register, and go on somewhere else with them. Code that
        // is patched can come to read any.
        if self.code.probes().drops_dead_values
            && (self.world.process.signals.catches_faults() || self.cpu.memory.has_writable_code)
        {
            self.code.probes_mut().drops_dead_values = false;
        }
        let (pc, place) = (self.pc(), self.cpu.place());
        let mut kernel =
            Kernel { cpu: &mut self.cpu, host: &mut self.host, process: &mut self.world.process, place };
        let stop = match stop {
            Some(Stop::Fault(fault)) if !self.checks.hard_fault && kernel.catch(&fault).is_some() => {
                self.cpu.time += 1;
                self.host.note_once(format!("signal {} at {pc:#x}: {fault}", fault.signal()));
                None
            }
            Some(Stop::Fault(_) | Stop::NeedsInput | Stop::Exited(_)) => return stop,
            _ => match kernel.poll_signals() {
                Ok(true) => stop,
                Ok(false) => return stop,
                Err(fault) => return Some(fault.into()),
            },
        };
        self.world.calls.call(&self.cpu, pc, self.cpu[self.cpu.processor.link_register()] & !1);
        stop
    }

    /// Lets a Cortex-M take what is due after a burst: an exception, or the fault that the burst ended with.
    pub(super) fn serve_board(&mut self, stop: Option<Stop>) -> Option<Stop> {
        if let Some(lack) = self.cpu.board.as_mut().and_then(|board| board.lack.take()) {
            self.host.note_once(lack.to_owned());
        }
        let fault = match stop {
            Some(Stop::Fault(fault)) => fault,
            Some(Stop::NeedsInput | Stop::Exited(_)) => return stop,
            _ => match self.cpu.poll(&mut self.world.calls) {
                Ok(()) => return stop,
                Err(fault) => fault,
            },
        };
        let pc = self.pc();
        let Some(handler) =
            (!self.checks.hard_fault).then(|| self.cpu.raise(&fault, &mut self.world.calls)).flatten()
        else {
            return Some(fault.into());
        };
        self.cpu.time += 1;
        self.host.note(&format!("{handler} at {pc:#x}: {fault}"));
        None
    }
}
