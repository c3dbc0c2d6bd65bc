//! The registers of the system control space. Those that are not named here read back what was written.

use std::collections::BTreeSet;

use addend_isa::lift::{Context, slots};
use addend_isa::uop::{Slot, mask};
use rustc_hash::FxHashMap;

use super::cores::Core;
use super::exceptions::{NMI, PEND_SV, SYS_TICK};
use crate::calls::CallStack;
use crate::cpu::Cpu;
use crate::thread::Thread;

/// Exceptions from this number up are interrupts.
const FIRST_INTERRUPT: u16 = 16;
const EXCEPTIONS: usize = 256;

const CYCLE_COUNT: u32 = 0xe000_1004;
const TICK_CONTROL: u32 = 0xe000_e010;
const TICK_RELOAD: u32 = 0xe000_e014;
const TICK_VALUE: u32 = 0xe000_e018;
const CPUID: u32 = 0xe000_ed00;
const ICSR: u32 = 0xe000_ed04;
const VTOR: u32 = 0xe000_ed08;
const AIRCR: u32 = 0xe000_ed0c;
const CCR: u32 = 0xe000_ed14;
const SHCSR: u32 = 0xe000_ed24;
const CFSR: u32 = 0xe000_ed28;
const HFSR: u32 = 0xe000_ed2c;
const BFAR: u32 = 0xe000_ed38;
const CPACR: u32 = 0xe000_ed88;
const MPU_CONTROL: u32 = 0xe000_ed94;
const STIR: u32 = 0xe000_ef00;
const FPCCR: u32 = 0xe000_ef34;

#[derive(Clone, Default)]
struct SysTick {
    /// ENABLE, TICKINT and CLKSOURCE.
    control: u32,
    counted: bool,
    reload: u32,
    /// While it runs, the cycle at which it next reaches zero. While it is stopped, its value.
    mark: u64,
}

impl SysTick {
    fn runs(&self) -> bool {
        self.control & 1 != 0
    }

    fn value(&self, now: u64) -> u64 {
        match self.mark.wrapping_sub(now) {
            _ if !self.runs() => self.mark,
            left if self.mark == u64::MAX || left == u64::from(self.reload) + 1 => 0,
            left => left,
        }
    }

    fn set_value(&mut self, now: u64, value: u64) {
        self.mark = match (self.runs(), value, self.reload) {
            (false, ..) => value,
            (true, 0, 0) => u64::MAX,
            (true, 0, reload) => now + u64::from(reload) + 1,
            (true, ..) => now + value,
        };
    }
}

/// What a reset does not change.
#[derive(Clone, Copy)]
pub(super) struct Model {
    pub first_table: u32,
    pub core: Core,
}

impl Model {
    /// The bits of CCR that cannot be cleared.
    pub fn fixed_traps(self) -> u32 {
        if self.core.is_baseline() { Context::TRAPS_UNALIGNED } else { 0 }
    }
}

#[derive(Clone)]
pub(crate) struct Board {
    pub(super) model: Model,
    pub(super) table: u32,
    pub(super) pending: BTreeSet<u16>,
    pub(super) active: BTreeSet<u16>,
    enabled: BTreeSet<u16>,
    priorities: [u8; EXCEPTIONS],
    priority_group: u32,
    tick: SysTick,
    /// The cycles that were slept, which count no instructions.
    pub slept: u64,
    cycle_count_origin: u64,
    configuration: u32,
    /// Says that the firmware has just switched on something that we do not have.
    pub lack: Option<&'static str>,
    /// The thread-local variables that the machine has made, for a reset to start again.
    pub thread: Option<Thread>,
    pub(super) float_control: u32,
    pub(super) fault_status: u32,
    pub(super) hard_fault_status: u32,
    pub(super) fault_address: u32,
    pub(super) wants_reset: bool,
    /// The call stack of each task that is switched out, by the address of its exception frame.
    pub(super) parked: FxHashMap<u64, CallStack>,
    /// Where the frame of the exception that interrupted thread mode is.
    pub(super) thread_frame: u64,
}

impl Board {
    pub(super) fn new(model: Model) -> Board {
        Board {
            model,
            table: model.first_table,
            pending: BTreeSet::new(),
            active: BTreeSet::new(),
            enabled: [2, 3, 11, 14, 15].into(),
            priorities: [0; EXCEPTIONS],
            priority_group: 0,
            tick: SysTick::default(),
            slept: 0,
            thread: None,
            cycle_count_origin: 0,
            configuration: 0x200 | model.fixed_traps(),
            lack: None,
            float_control: 0xc000_0000,
            fault_status: 0,
            hard_fault_status: 0,
            fault_address: 0,
            wants_reset: false,
            parked: FxHashMap::default(),
            thread_frame: 0,
        }
    }

    pub(super) fn is_enabled(&self, exception: u16) -> bool {
        self.enabled.contains(&exception)
    }

    pub(super) fn priority(&self, exception: u16) -> i32 {
        if exception < 4 {
            i32::from(exception) - 4
        } else {
            self.priorities[usize::from(exception) % EXCEPTIONS].into()
        }
    }

    /// The part of a priority that decides whether one exception interrupts another.
    pub(super) fn group(&self, priority: i32) -> i32 {
        if priority < 0 { priority } else { priority & !((2 << self.priority_group) - 1) }
    }

    /// The pending exception that would be taken first.
    pub(super) fn most_urgent(&self) -> Option<u16> {
        self.pending
            .iter()
            .copied()
            .filter(|&number| self.is_enabled(number))
            .min_by_key(|&number| self.priority(number))
    }

    /// The instruction count at which SysTick next reaches zero.
    pub fn next_event(&self) -> u64 {
        if self.tick.runs() { self.tick.mark.saturating_sub(self.slept) } else { u64::MAX }
    }

    pub(super) fn keep_time(&mut self, time: u64) {
        if time >= self.next_event() {
            self.tick.counted = true;
            self.tick.set_value(time + self.slept, 0);
            if self.tick.control & 2 != 0 {
                self.pending.insert(SYS_TICK);
            }
        }
    }

    /// Sleeps until SysTick's interrupt, if that will come.
    pub(super) fn sleep(&mut self, time: u64) -> bool {
        let wakes =
            self.tick.control & 3 == 3 && self.tick.mark != u64::MAX && !self.pending.contains(&SYS_TICK);
        if wakes {
            self.slept += self.next_event().saturating_sub(time + 1);
        }
        wakes
    }

    /// The exception whose priority is the byte at this address.
    fn priority_at(address: u32) -> Option<usize> {
        match address {
            0xe000_e400..0xe000_e4f0 => Some(address as usize - 0xe000_e400 + usize::from(FIRST_INTERRUPT)),
            0xe000_ed18..0xe000_ed24 => Some(address as usize - 0xe000_ed14),
            _ => None,
        }
    }

    /// For an address in the NVIC's rows of bits: the set, the first of 32 exceptions, and whether ones add to it.
    fn bit_row(&mut self, address: u32) -> Option<(&mut BTreeSet<u16>, u16, bool)> {
        let set = match address {
            0xe000_e100..0xe000_e200 => &mut self.enabled,
            0xe000_e200..0xe000_e300 => &mut self.pending,
            0xe000_e300..0xe000_e380 => &mut self.active,
            _ => return None,
        };
        Some((set, FIRST_INTERRUPT + (address & 0x7c) as u16 * 8, address & 0x80 == 0))
    }

    fn read(&mut self, address: u32, time: u64, exception: u32) -> Option<u32> {
        let now = time + self.slept;
        let bits = |set: &BTreeSet<u16>, places: &[(u16, u32)]| {
            places.iter().map(|(number, bit)| u32::from(set.contains(number)) << bit).sum::<u32>()
        };
        if let Some((set, first, _)) = self.bit_row(address) {
            return Some(set.range(first..first + 32).map(|number| 1 << (number - first)).sum());
        }
        if let Some(first) = Board::priority_at(address) {
            return Some(u32::from_le_bytes(std::array::from_fn(|index| self.priorities[first + index])));
        }
        Some(match address {
            CYCLE_COUNT => now.wrapping_sub(self.cycle_count_origin) as u32,
            TICK_CONTROL => self.tick.control | u32::from(std::mem::take(&mut self.tick.counted)) << 16,
            TICK_RELOAD => self.tick.reload,
            TICK_VALUE => self.tick.value(now) as u32,
            CPUID => self.model.core.identity(),
            ICSR => {
                let interrupt =
                    u32::from(self.pending.last().is_some_and(|&last| last >= FIRST_INTERRUPT)) << 22;
                let next = u32::from(self.most_urgent().unwrap_or(0)) << 12;
                let pending = bits(&self.pending, &[(NMI, 31), (PEND_SV, 28), (SYS_TICK, 26)]);
                pending | interrupt | next | u32::from(self.active.len() <= 1) << 11 | exception
            }
            VTOR => self.table,
            AIRCR => 0xfa05_0000 | self.priority_group << 8,
            CCR => self.configuration,
            SHCSR => {
                let active =
                    bits(&self.active, &[(4, 0), (5, 1), (6, 3), (11, 7), (PEND_SV, 10), (SYS_TICK, 11)]);
                active | bits(&self.enabled, &[(4, 16), (5, 17), (6, 18)])
            }
            CFSR => self.fault_status,
            HFSR => self.hard_fault_status,
            BFAR => self.fault_address,
            FPCCR => self.float_control,
            _ => return None,
        })
    }

    fn write(&mut self, address: u32, value: u32, time: u64) {
        let now = time + self.slept;
        let put = |set: &mut BTreeSet<u16>, number, present| {
            if present { set.insert(number) } else { set.remove(&number) }
        };
        let has = |bit: u16| value >> bit & 1 != 0;
        if let Some((set, first, adds)) = self.bit_row(address).filter(|_| address < 0xe000_e300) {
            for number in
                (first..first + 32).filter(|&number| has(number - first) && usize::from(number) < EXCEPTIONS)
            {
                put(set, number, adds);
            }
        }
        match address {
            CYCLE_COUNT => self.cycle_count_origin = now.wrapping_sub(value.into()),
            TICK_CONTROL | TICK_RELOAD => {
                let current = self.tick.value(now);
                match address {
                    TICK_CONTROL => self.tick.control = value & 7,
                    _ => self.tick.reload = value & 0xff_ffff,
                }
                self.tick.set_value(now, current);
            }
            TICK_VALUE => {
                self.tick.counted = false;
                self.tick.set_value(now, 0);
            }
            ICSR => {
                for (bit, number, adds) in [
                    (31, NMI, true),
                    (28, PEND_SV, true),
                    (27, PEND_SV, false),
                    (26, SYS_TICK, true),
                    (25, SYS_TICK, false),
                ] {
                    if has(bit) {
                        put(&mut self.pending, number, adds);
                    }
                }
            }
            VTOR => self.table = value & !0x7f,
            AIRCR if value >> 16 == 0x5fa => {
                (self.priority_group, self.wants_reset) = (value >> 8 & 7, has(2))
            }
            CCR => self.configuration = value | self.model.fixed_traps(),
            MPU_CONTROL if has(0) => self.lack = Some("the MPU is not emulated: every access is allowed"),
            SHCSR => (4..7).for_each(|number| _ = put(&mut self.enabled, number, has(number + 12))),
            CFSR => self.fault_status &= !value,
            HFSR => self.hard_fault_status &= !value,
            STIR if value < 240 => _ = self.pending.insert(FIRST_INTERRUPT + value as u16),
            FPCCR => self.float_control = value & 0xc000_0000,
            _ => {}
        }
    }
}

impl Cpu {
    /// Whether unprivileged code is reaching for the system control space.
    pub fn is_barred_from(&self, address: u64) -> bool {
        const USER_MAY_PEND: u32 = 2;
        let is_open = |board: &Board| address == STIR.into() && board.configuration & USER_MAY_PEND != 0;
        (0xe000_e000..0xe000_f000).contains(&address)
            && self.board.as_deref().is_some_and(|board| !self.is_privileged() && !is_open(board))
    }

    pub fn read_device(&mut self, address: u64, size: u8) -> Option<u64> {
        let exception = self[slots::EXCEPTION] as u32;
        let word = self.board.as_mut()?.read(address as u32 & !3, self.time, exception)?;
        Some(u64::from(word) >> (address % 4 * 8) & mask(u32::from(size) * 8))
    }

    pub fn write_device(&mut self, address: u64, size: u8, value: u64) {
        let Some(board) = &mut self.board else { return };
        let value = value & mask(u32::from(size) * 8);
        for (at, byte) in (address as u32..).zip(value.to_le_bytes()).take(size.into()) {
            if let Some(exception) = Board::priority_at(at) {
                board.priorities[exception] = if board.model.core.is_baseline() { byte & 0xc0 } else { byte };
            }
        }
        board.write(address as u32 & !3, (value << (address % 4 * 8)) as u32, self.time);
        let (bits, setting) = match address as u32 {
            CPACR => (Context::FLOAT_DISABLED, if value >> 20 & 1 == 0 { u64::MAX } else { 0 }),
            // These two bits are at the same places in the context.
            CCR => (Context::TRAPS_UNALIGNED | Context::TRAPS_DIVISION, board.configuration.into()),
            _ => return,
        };
        self[Slot::CONTEXT] = self[Slot::CONTEXT] & !u64::from(bits) | setting & u64::from(bits);
    }
}
