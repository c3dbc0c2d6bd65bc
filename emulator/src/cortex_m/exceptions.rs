//! Taking exceptions and returning from them. See "Exception entry behavior" in the ARMv7-M manual.

use std::sync::LazyLock;

use addend_isa::lift::{Processor, Register, slots};
use addend_isa::uop::Slot;

use super::Board;
use crate::calls::CallStack;
use crate::cpu::Cpu;
use crate::{Access, Fault, Frame};

pub(super) const NMI: u16 = 2;
const HARD_FAULT: u16 = 3;
const MEMORY_FAULT: u16 = 4;
const BUS_FAULT: u16 = 5;
const USAGE_FAULT: u16 = 6;
const SV_CALL: u16 = 11;
pub(super) const PEND_SV: u16 = 14;
pub(super) const SYS_TICK: u16 = 15;

/// The registers that an exception saves, before the return address and xPSR.
const STACKED: [u32; 6] = [0, 1, 2, 3, 12, 14];
/// In a stacked xPSR: a word of padding aligns the frame.
const PADDED: u32 = 1 << 9;

fn register(name: &str) -> Register {
    Processor::CortexM.register(name).expect("a Cortex-M has this register")
}

pub(super) static XPSR: LazyLock<Register> = LazyLock::new(|| register("xpsr"));
static FPSCR: LazyLock<Register> = LazyLock::new(|| register("fpscr"));

/// The exception that a fault raises, and its bit in CFSR.
fn classify(fault: &Fault) -> Option<(u16, u32)> {
    Some(match fault {
        Fault::Protected { access: Access::Execute, .. } => (MEMORY_FAULT, 1),
        Fault::Unmapped { access: Access::Execute, .. } => (BUS_FAULT, 1 << 8),
        Fault::Unmapped { .. }
        | Fault::Protected { .. }
        | Fault::StackOverflow { .. }
        | Fault::Unprivileged { .. } => (BUS_FAULT, 1 << 9 | 1 << 15),
        Fault::Undefined => (USAGE_FAULT, 1 << 16),
        Fault::NotThumb { .. } => (USAGE_FAULT, 1 << 17),
        Fault::BadExceptionReturn(_) => (USAGE_FAULT, 1 << 18),
        Fault::FloatDisabled => (USAGE_FAULT, 1 << 19),
        Fault::StackLimit { .. } => (USAGE_FAULT, 1 << 20),
        Fault::Misaligned { .. } => (USAGE_FAULT, 1 << 24),
        Fault::DivideByZero => (USAGE_FAULT, 1 << 25),
        Fault::MaskedSystemCall => (HARD_FAULT, 0),
        _ => return None,
    })
}

impl Cpu {
    /// The priority that an exception must beat to be taken now. Lower numbers are more urgent.
    fn priority(&self, board: &Board, heed_primask: bool) -> i32 {
        let active = board.active.iter().map(|&number| board.group(board.priority(number)));
        let masks = [
            (self[slots::BASEPRI] != 0, board.group(self[slots::BASEPRI] as i32)),
            (self[slots::PRIMASK] != 0 && heed_primask, 0),
            (self[slots::FAULTMASK] != 0, -1),
        ];
        active
            .chain(masks.into_iter().filter_map(|(set, priority)| set.then_some(priority)))
            .min()
            .unwrap_or(256)
    }

    fn may_take(&self, exception: u16, heed_primask: bool) -> bool {
        self.board.as_ref().is_some_and(|board| {
            board.is_enabled(exception)
                && board.group(board.priority(exception)) < self.priority(board, heed_primask)
        })
    }

    /// Does what is due between two instructions: a reset, a return from an exception, a tick, a new exception.
    pub fn poll(&mut self, calls: &mut CallStack) -> Result<(), Fault> {
        if self.board.as_ref().is_some_and(|board| board.wants_reset) {
            calls.truncate(0);
            self.reset()?;
        }
        if self[slots::EXCEPTION] != 0 && self[Slot::PC] >= 0xf000_0000 {
            self.return_from_exception(calls)?;
        }
        self.board.iter_mut().for_each(|board| board.keep_time(self.time));
        let urgent = self.board.as_ref().and_then(|board| board.most_urgent());
        if let Some(exception) = urgent.filter(|&exception| self.may_take(exception, true)) {
            self.take(exception, calls)?;
        }
        self.bank_stack_pointer();
        Ok(())
    }

    pub fn supervisor_call(&mut self) -> Result<(), Fault> {
        if !self.may_take(SV_CALL, true) {
            return Err(Fault::MaskedSystemCall);
        }
        self.board.iter_mut().for_each(|board| _ = board.pending.insert(SV_CALL));
        Ok(())
    }

    /// `wfi`, or a loop of one instruction. It ends for an interrupt even while PRIMASK holds that back.
    pub fn wait(&mut self, spins: bool) -> Result<(), Fault> {
        let urgent = self.board.as_ref().and_then(|board| board.most_urgent());
        let awake = urgent.is_some_and(|exception| self.may_take(exception, spins));
        let time = self.time;
        let ticks = !awake
            && self.may_take(SYS_TICK, spins)
            && self.board.as_mut().is_some_and(|board| board.sleep(time));
        if awake || ticks { Ok(()) } else { Err(Fault::Stuck) }
    }

    /// Hands a fault to the firmware's handler, and gives the handler's name. With none to take it, the real
    /// processor would lock up.
    pub fn raise(&mut self, fault: &Fault, calls: &mut CallStack) -> Option<&'static str> {
        let (own, status) = classify(fault)?;
        let exception = [own, HARD_FAULT].into_iter().find(|&exception| self.may_take(exception, true))?;
        let handler = self.handler(exception).ok().filter(|handler| handler & 1 != 0)?;
        self.memory.check(Access::Execute, handler - 1, 2).ok()?;
        self.take(exception, calls).ok()?;
        let board = self.board.as_mut()?;
        board.fault_status |= status;
        board.hard_fault_status |= u32::from(exception == HARD_FAULT) << 30;
        if let Fault::Unmapped { address, .. }
        | Fault::Protected { address, .. }
        | Fault::Unprivileged { address, .. } = fault
        {
            board.fault_address = *address as u32;
        }
        Some(["HardFault", "MemManage", "BusFault", "UsageFault"][usize::from(exception - HARD_FAULT)])
    }

    fn handler(&mut self, exception: u16) -> Result<u64, Fault> {
        let table = self.board.as_ref().map_or(0, |board| board.table);
        self.memory.load(u64::from(table) + u64::from(exception) * 4, 4)
    }

    fn take(&mut self, exception: u16, calls: &mut CallStack) -> Result<(), Fault> {
        let (pc, handler) = (self[Slot::PC], self.handler(exception)?);
        let saves_floats = self.board.as_ref().is_some_and(|board| board.float_control >> 31 != 0);
        let floats = self[slots::FLOAT_ACTIVE] != 0 && saves_floats;
        let padding = self.sp() & 4;
        let mut words: Vec<u32> = STACKED.iter().map(|&number| self.general(number) as u32).collect();
        words.extend([pc as u32, XPSR.read(&self.slots) as u32 | if padding != 0 { PADDED } else { 0 }]);
        if floats {
            words.extend((0..16).map(|number| (self[slots::double(number / 2)] >> (number % 2 * 32)) as u32));
            words.extend([FPSCR.read(&self.slots) as u32, 0]);
        }
        let frame = self.sp().wrapping_sub(padding + words.len() as u64 * 4);
        let limit = self.stack_limit();
        if frame >= limit {
            self.memory
                .write(frame, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())?;
        } else if !(HARD_FAULT..=USAGE_FAULT).contains(&exception) {
            return Err(Fault::StackLimit { limit });
        }
        // A fault is taken even with no room for its frame.
        let frame = frame.max(limit);
        self.set_sp(frame);

        let from_thread = self[slots::EXCEPTION] == 0;
        let link = 0xffff_ffe1
            | u64::from(!floats) << 4
            | u64::from(from_thread) << 3
            | (self[slots::CONTROL] & 2) << 1;
        self.select_stack(false);
        self.set_general(14, link);
        (self[slots::EXCEPTION], self[slots::FLOAT_ACTIVE], self[slots::EXCLUSIVE]) =
            (exception.into(), 0, 0);
        self.enter(handler);
        if let Some(board) = &mut self.board {
            board.pending.remove(&exception);
            board.active.insert(exception);
            board.thread_frame = if from_thread { frame } else { board.thread_frame };
        }
        let (function, sp, time) = (self[Slot::PC], self.sp(), self.time);
        calls.push(self, Frame { call_site: pc, return_address: link - 1, function, sp, time, exception });
        Ok(())
    }

    fn return_from_exception(&mut self, calls: &mut CallStack) -> Result<(), Fault> {
        let link = self[Slot::PC] | 1;
        let (floats, to_thread, process) = (link & 0x10 == 0, link & 8 != 0, link & 4 != 0);
        // ARMv8-M gives bits 5 and 6 to TrustZone.
        if link >> 7 != 0x1ff_ffff || link & 2 != 0 || process && !to_thread {
            return Err(Fault::BadExceptionReturn(link as u32));
        }
        self.bank_stack_pointer();
        let frame = self[if process { slots::PROCESS_STACK } else { slots::MAIN_STACK }];
        let bytes = self.memory.read_vec(frame, if floats { 104 } else { 32 })?;
        let words: Vec<u64> =
            bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect();
        let exception = self[slots::EXCEPTION] as u16;
        if (words[7] & 0x1ff == 0) != to_thread {
            return Err(Fault::BadExceptionReturn(link as u32));
        }
        self.select_stack(process);
        self.set_sp(frame + bytes.len() as u64 + u64::from(words[7] as u32 & PADDED != 0) * 4);
        STACKED.iter().zip(&words).for_each(|(&number, &word)| self.set_general(number, word));
        self[Slot::PC] = words[6] & !1;
        XPSR.write(&mut self.slots, words[7].into());
        if floats {
            (0..8).for_each(|n| self[slots::double(n as u32)] = words[9 + 2 * n] << 32 | words[8 + 2 * n]);
            FPSCR.write(&mut self.slots, words[24].into());
        }
        (self[slots::FLOAT_ACTIVE], self[slots::EXCLUSIVE]) = (floats.into(), 0);
        if exception != NMI {
            self[slots::FAULTMASK] = 0;
        }
        calls.leave_exception(exception);
        if let Some(board) = &mut self.board {
            board.active.remove(&exception);
            if to_thread && frame != board.thread_frame {
                board.switch_task(frame, calls);
            }
        }
        Ok(())
    }
}

impl Board {
    /// Each task has a call stack of its own.
    fn switch_task(&mut self, frame: u64, calls: &mut CallStack) {
        const MOST_TASKS: usize = 256;
        if self.parked.len() >= MOST_TASKS {
            self.parked.clear();
        }
        let next = self.parked.remove(&frame).unwrap_or_else(|| calls.emptied());
        self.parked.insert(self.thread_frame, std::mem::replace(calls, next));
    }
}
