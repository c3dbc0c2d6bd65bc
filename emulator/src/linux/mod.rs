//! Linux as one single-threaded process sees it: its start, and its system calls.

pub(crate) mod apple;
mod calls;
mod files;
mod handlers;
mod mappings;
mod signals;
pub(crate) mod start;
mod status;
mod timers;
mod waits;

use std::time::Duration;

use addend_isa::lift::{Processor, slots};

use crate::cpu::Cpu;
use crate::host::{Descriptors, Errno, Failure, Host, Outcome};
use crate::interpreter::Place;
use crate::{Fault, Stop};
pub(crate) use calls::{Call, FileCall, PathCall};

pub(crate) use mappings::Mappings;
use signals::Cause;
pub(crate) use signals::{Action, Signals};
pub(crate) use status::StatusLayout;
use timers::Timers;

pub(crate) const PROCESS_ID: u64 = 1000;
const USER_ID: u64 = 1000;

/// What the system remembers about a program. It is part of each snapshot.
#[derive(Clone, Default)]
pub(crate) struct Process {
    pub descriptors: Descriptors,
    pub mappings: Mappings,
    /// Sleeping takes no real time: it moves the guest's clock on by this much.
    pub slept: Duration,
    /// The real time that it has waited for the console while a limit or a timer ran.
    waited: Duration,
    /// Whether the console is known to have input. A read that stops the machine must not ask the host twice.
    has_input: bool,
    pub signals: Signals,
    timers: Timers,
    /// The folder that the program has changed to, as an absolute path.
    folder: Option<Vec<u8>>,
}

/// What a request to the system works with.
pub(crate) struct Kernel<'a> {
    pub cpu: &'a mut Cpu,
    pub host: &'a mut Host,
    pub process: &'a mut Process,
    /// The instruction that makes the request.
    pub place: Place,
}

impl Kernel<'_> {
    /// `immediate` is the operand of `svc`, in which 32-bit Arm's old convention has the call's number.
    pub fn linux_call(&mut self, immediate: u32) -> Result<(), Stop> {
        const OLD_BASE: u32 = 0x90_0000;
        let number = match self.cpu.processor {
            Processor::AArch64 => self.cpu.general(8),
            _ => immediate.checked_sub(OLD_BASE).map_or(self.cpu.general(7), u64::from),
        };
        let result = match Call::find(self.cpu.processor, number) {
            Some(call) => settle(self.call(call, self.arguments()))?,
            None => self.lack(number),
        };
        match result {
            Err(Errno::RESTART) => self.restart(),
            _ => self.cpu.set_general(0, result.unwrap_or_else(|errno| u64::from(errno.0).wrapping_neg())),
        }
        Ok(())
    }

    /// Has the request made again, after the handler of the signal that is pending.
    pub fn restart(&mut self) {
        self.cpu.set_place(self.place);
    }

    fn arguments(&self) -> [u64; 6] {
        std::array::from_fn(|index| self.cpu.general(index as u32))
    }

    pub fn lack(&mut self, number: u64) -> Result<u64, Errno> {
        self.host.note_once(format!("system call {number} is not supported, and fails with ENOSYS"));
        Err(Errno::NO_CALL)
    }

    pub fn call(&mut self, call: Call, args: [u64; 6]) -> Outcome<u64> {
        let [a, b, c, d, e, f] = args;
        let word = self.cpu.word_size();
        let time_size = |wide| if wide { 8 } else { word };
        match call {
            Call::File(call) => return self.file_call(call, args),
            Call::Exit => return Err(Failure::Stop(Stop::Exited(i32::from(a as u8)))),
            Call::Break => return Ok(self.process.mappings.set_break(&mut self.cpu.memory, a)),
            Call::Map => return self.map(args),
            Call::Remap => return self.remap(a, b, c, d),
            Call::Unmap => self.cpu.memory.unmap(mappings::pages(self.cpu, a, b)?),
            Call::Protect => self.protect(a, b, c)?,
            // MADV_DONTNEED is the only advice that a program can see the effect of.
            Call::Advise if c == 4 && b != 0 => self.cpu.memory.clear(mappings::pages(self.cpu, a, b)?),
            Call::Advise => {}
            Call::ProcessId => return Ok(PROCESS_ID),
            Call::UserId => return Ok(USER_ID),
            Call::AllUserIds => {
                [a, b, c].into_iter().try_for_each(|to| self.write_numbers(to, 4, &[USER_ID]))?
            }
            Call::WaitForChild => return Err(Errno::NO_CHILD.into()),
            Call::Affinity => return Ok(self.write_numbers(c, word, &[1]).map(|()| word as u64)?),
            Call::Kill => self.kill(a, b, Cause::PROCESS)?,
            Call::KillThread { in_group } => self.kill(a, if in_group { c } else { b }, Cause::THREAD)?,
            Call::QueueSignal { to_thread: false } => self.queue_signal(a, b, c)?,
            Call::QueueSignal { to_thread: true } => self.queue_signal(a, c, d)?,
            Call::TakeSignal { wide } => {
                let length = self.read_timeout(c, time_size(wide), 1)?;
                return self.take_signal(a, b, length);
            }
            Call::Name => self.write_name(a)?,
            Call::Clock { wide } => {
                let now = self.clock(a);
                self.write_numbers(b, time_size(wide), &[now.as_secs(), now.subsec_nanos().into()])?;
            }
            Call::TimeOfDay => {
                let now = self.clock(0);
                self.write_optional(a, word, &[now.as_secs(), now.subsec_micros().into()])?;
            }
            Call::Times => {
                self.write_optional(a, word, &[self.processor_time().as_millis() as u64 / 10, 0, 0, 0])?;
                return Ok(self.clock(0).as_millis() as u64 / 10 % (1 << 31));
            }
            Call::Usage => {
                let (used, mut fields) = (self.processor_time(), [0; 18]);
                fields[..2].copy_from_slice(&[used.as_secs(), used.subsec_micros().into()]);
                self.write_numbers(b, word, &fields)?;
            }
            Call::Sleep { clock: false, .. } => self.sleep([a, b], word, false)?,
            Call::Sleep { wide, .. } => self.sleep([c, d], time_size(wide), b & 1 != 0)?,
            Call::Random => {
                let bytes = self.host.random(b.min(1 << 20) as usize)?;
                self.cpu.memory.write(a, &bytes)?;
                return Ok(bytes.len() as u64);
            }
            Call::Limit => self.write_optional(d, 8, &limits(b))?,
            Call::Limit32 => self.write_numbers(b, 4, &limits(a))?,
            Call::SignalAction => self.signal_action(a, b, c)?,
            Call::SignalMask => self.signal_mask(a, [b, c], 8)?,
            Call::SignalStack => self.signal_stack(a, b)?,
            Call::SignalsPending => self.pending_signals(a)?,
            Call::SignalReturn { informed } => return Ok(self.return_from_handler(informed)?),
            Call::Suspend => return self.pause(a),
            Call::Pause => return self.pause(0),
            Call::SetInterval | Call::GetInterval if a > 2 => return Err(Errno::INVALID.into()),
            Call::SetInterval => self.exchange_timer([a, b, c], word, 1000, false)?,
            Call::GetInterval => self.exchange_timer([a, 0, b], word, 1000, false)?,
            Call::CreateTimer => self.create_timer(a, b, c)?,
            Call::DeleteTimer => self.delete_timer(a)?,
            Call::SetTimer { wide } => self.exchange_timer([a, c, d], time_size(wide), 1, b & 1 != 0)?,
            Call::GetTimer { wide } => self.exchange_timer([a, 0, b], time_size(wide), 1, false)?,
            Call::Poll => {
                return self.poll(a, b, u64::try_from(c as i32).map_or(Duration::MAX, Duration::from_millis));
            }
            Call::MaskedPoll { wide } => {
                let length = self.read_timeout(c, time_size(wide), 1)?;
                return self.with_mask(d, |this| this.poll(a, b, length));
            }
            Call::Select => {
                let length = self.read_timeout(e, word, 1000)?;
                return self.select(a, [b, c, d], length);
            }
            Call::MaskedSelect { wide } => {
                let length = self.read_timeout(e, time_size(wide), 1)?;
                let mask = if f == 0 { 0 } else { self.cpu.memory.load(f, word)? };
                return self.with_mask(mask, |this| this.select(a, [b, c, d], length));
            }
            Call::Resolution { wide } => self.write_optional(b, time_size(wide), &[0, 1])?,
            Call::Priority => return Ok(20),
            Call::Futex { wide } => self.futex(args, time_size(wide))?,
            Call::SetThreadPointer => self.cpu[slots::READ_ONLY_THREAD_POINTER] = a,
            Call::Succeed => {}
            Call::Absent => return Err(Errno::NO_CALL.into()),
            Call::Forbidden(name) => {
                self.host.note_once(format!(
                    "`{name}` fails with ENOSYS: a guest gets no network, threads or processes"
                ));
                return Err(Errno::NO_CALL.into());
            }
        }
        Ok(0)
    }

    /// Writes a structure whose fields all have `size` bytes.
    pub fn write_numbers(&mut self, address: u64, size: usize, numbers: &[u64]) -> Result<(), Fault> {
        let bytes: Vec<u8> =
            numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(size)).collect();
        self.cpu.memory.write(address, &bytes)
    }

    pub fn read_numbers<const N: usize>(&mut self, address: u64, size: usize) -> Result<[u64; N], Fault> {
        let mut numbers = [0; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = self.cpu.memory.load(address.wrapping_add((index * size) as u64), size)?;
        }
        Ok(numbers)
    }

    pub fn write_optional(&mut self, address: u64, size: usize, numbers: &[u64]) -> Result<(), Fault> {
        if address == 0 { Ok(()) } else { self.write_numbers(address, size, numbers) }
    }

    /// Processor time counts a nanosecond for each instruction, so it is the same in every run.
    pub fn processor_time(&self) -> Duration {
        Duration::from_nanos(self.cpu.time)
    }

    pub fn clock(&mut self, id: u64) -> Duration {
        if matches!(id, 2 | 3) {
            self.processor_time()
        } else {
            self.host.clock().saturating_add(self.process.slept)
        }
    }

    fn write_name(&mut self, address: u64) -> Result<(), Fault> {
        let machine = if self.cpu.processor == Processor::AArch64 { "aarch64" } else { "armv7l" };
        let fields =
            ["Linux", "addend", "6.1.0", "#1", machine, "(none)"].map(|field| format!("{field:\0<65}"));
        self.cpu.memory.write(address, fields.concat().as_bytes())
    }
}

/// Sorts the result of a system call into what the guest is told and what stops the machine.
pub(crate) fn settle(outcome: Outcome<u64>) -> Result<Result<u64, Errno>, Stop> {
    match outcome {
        Ok(result) => Ok(Ok(result)),
        Err(Failure::Errno(errno)) => Ok(Err(errno)),
        Err(Failure::Stop(Stop::Fault(
            Fault::Unmapped { .. } | Fault::Protected { .. } | Fault::StackOverflow { .. },
        ))) => Ok(Err(Errno::BAD_ADDRESS)),
        Err(Failure::Stop(stop)) => Err(stop),
    }
}

/// The soft and hard limits of a resource.
fn limits(resource: u64) -> [u64; 2] {
    match resource {
        3 => [start::STACK_SIZE, u64::MAX],
        7 => [256; 2],
        _ => [u64::MAX; 2],
    }
}
