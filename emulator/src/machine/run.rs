//! The loop that runs blocks.
//!
//! Whatever happens between instructions (an interrupt, a snapshot, a recorded change) happens at an exact
//! instruction count. So a program does the same whether it runs freely, is stepped, or is replayed.

use std::sync::atomic::Ordering;

use addend_isa::Os;

use super::Machine;
use crate::calls::{CallStack, ReturnChecks};
use crate::compiler::MOST_INSTRUCTIONS;
use crate::cpu::Cpu;
use crate::interpreter::{Block, Ending, Place};
use crate::linux::start::APPLE_LOADER;
use crate::{Stop, WatchHit, custom};

/// We look at the interrupt flag at least once in this many instructions.
const LONGEST_BURST: u64 = 1 << 19;

/// Why a run of blocks cannot simply go on to the next.
enum Pause {
    Stop(Stop),
    /// The next instruction is to be run on its own.
    Retry,
    /// The next instruction has trapped, and is followed by this place.
    Trap(Place),
}

/// What a return is checked for.
#[derive(Clone, Copy)]
struct Returns {
    checks: ReturnChecks,
    /// Stop below this depth.
    depth: usize,
}

impl Machine {
    pub(super) fn advance(&mut self, until: u64, depth: usize) -> Stop {
        let checks =
            ReturnChecks { address: self.checks.return_address, registers: self.checks.callee_saved };
        let returns = Returns { checks, depth };
        loop {
            if let Some(status) = self.world.exit_status {
                return Stop::Exited(status);
            }
            if self.cpu.time >= until {
                return Stop::Limit;
            }
            if let Some(stop) = self.burst(until, returns) {
                return stop;
            }
            if self.has_breakpoint(self.pc()) {
                return Stop::Breakpoint;
            }
            if self.interrupt.load(Ordering::Relaxed) && self.interrupt.swap(false, Ordering::Relaxed) {
                return Stop::Interrupted;
            }
        }
    }

    /// Runs at least one instruction, or says why it cannot.
    fn burst(&mut self, until: u64, returns: Returns) -> Option<Stop> {
        self.code.refresh(&mut self.cpu.memory);
        let tick = self
            .cpu
            .board
            .as_ref()
            .map_or_else(|| self.world.process.next_event(), |board| board.next_event());
        let start = self.cpu.time;
        let horizon =
            until.min(start + LONGEST_BURST).min(self.next_history_event()).min(tick).max(start + 1);
        let mut pause = self.run_blocks(horizon, returns);
        // Unless it came first, an instruction that needs attention may have a breakpoint or an interrupt before it.
        if self.cpu.time == start && !matches!(pause, Some(Pause::Stop(_) | Pause::Trap(_))) {
            pause = self.run_with_devices(returns);
        }
        let pc = self.cpu.last;
        let stop = match pause {
            Some(Pause::Stop(stop)) => Some(stop),
            Some(Pause::Trap(next)) => self.trap(next).err(),
            Some(Pause::Retry) | None => None,
        };
        let stop = if self.cpu.board.is_some() { self.serve_board(stop) } else { self.serve_signals(stop) };
        let hit = self.cpu.memory.watch_hit.take().map(|id| Stop::Watch(WatchHit { id, pc }));
        self.keep_history();
        match stop {
            Some(Stop::Returned) | None => hit.or(stop),
            _ => stop,
        }
    }

    fn run_blocks(&mut self, horizon: u64, returns: Returns) -> Option<Pause> {
        let (code, cpu, calls) = (&mut self.code, &mut *self.cpu, &mut self.world.calls);
        if horizon - cpu.time == 1 {
            return None;
        }
        code.prepare(cpu)?;
        // Compiled code has just left this place to the interpreter.
        let mut declined = false;
        while let Some(block) = code.blocks.get(cpu.place()).filter(|block| block.needs <= horizon - cpu.time)
        {
            let pause = match (block.entry.get(), &mut code.compiler) {
                (Some(entry), Some(compiler))
                    if !declined && horizon - cpu.time > MOST_INSTRUCTIONS as u64 =>
                {
                    let Some(exit) = compiler.runner.run(entry, cpu, calls, horizon, returns.depth) else {
                        continue;
                    };
                    cpu.time = cpu.time.wrapping_add_signed(exit.uncounted);
                    cpu.trap = exit.trap.unwrap_or(cpu.trap);
                    match exit.ending {
                        Some(ending) => conclude(ending, || [exit.place, exit.next], cpu, calls, returns),
                        None if exit.done > 0 => {
                            run_block(&code.remainder(exit.place, exit.done), cpu, calls, returns)
                        }
                        None => {
                            cpu.set_place(exit.place);
                            declined = true;
                            code.prepare(cpu)?;
                            continue;
                        }
                    }
                }
                (None, _) if block.heat.is_due() => {
                    code.consider(cpu);
                    continue;
                }
                _ => run_block(block, cpu, calls, returns),
            };
            if pause.is_some() {
                return pause;
            }
            declined = false;
        }
        None
    }

    fn run_with_devices(&mut self, returns: Returns) -> Option<Pause> {
        let mut pause = self.run_alone(returns);
        if std::mem::take(&mut self.cpu.ports.wants_input) {
            match custom::input(&mut self.host) {
                Ok(byte) => self.cpu.ports.input = Some(byte),
                Err(stop) => return Some(Pause::Stop(stop)),
            }
            pause = self.run_alone(returns);
            self.cpu.ports.input = None;
        }
        let Err(stop) = self.cpu.ports.serve(&mut self.host) else { return pause };
        if let Stop::Exited(status) = stop {
            self.world.exit_status = Some(status);
        }
        Some(Pause::Stop(stop))
    }

    fn run_alone(&mut self, returns: Returns) -> Option<Pause> {
        let (place, cpu) = (self.cpu.place(), &mut *self.cpu);
        cpu.last = place.address;
        let block = match self.code.block(&mut cpu.memory, place, true) {
            Ok(block) => block,
            Err(_) if place.address == Machine::CALLER => return Some(Pause::Stop(Stop::Exited(0))),
            Err(_) if place.address == APPLE_LOADER && self.os == Os::Apple => {
                return Some(Pause::Stop(Stop::Exited((cpu.general(0) as u8).into())));
            }
            Err(fault) => return Some(Pause::Stop(fault.into())),
        };
        cpu.alone = true;
        let pause = run_block(block, cpu, &mut self.world.calls, returns);
        cpu.alone = false;
        pause
    }
}

#[inline(always)]
fn run_block(block: &Block, cpu: &mut Cpu, calls: &mut CallStack, returns: Returns) -> Option<Pause> {
    let (ending, index) = block.run(cpu);
    cpu.time += u64::from(index) + 1;
    block.heat.note_run(index);
    let instruction = || &block.instructions[usize::from(index)];
    conclude(ending, || [instruction().place, instruction().next], cpu, calls, returns)
}

/// Deals with how an instruction ended. `places` gives its own place and the one after it.
#[inline(always)]
fn conclude(
    ending: Ending,
    places: impl Fn() -> [Place; 2],
    cpu: &mut Cpu,
    calls: &mut CallStack,
    returns: Returns,
) -> Option<Pause> {
    let place = |index: usize| places()[index];
    match ending {
        Ending::Jump => None,
        Ending::IndirectJump if !calls.is_back(cpu) => None,
        Ending::Call => {
            calls.call(cpu, place(0).address, place(1).address);
            None
        }
        Ending::Return | Ending::IndirectJump => match calls.leave(cpu, place(0).address, returns.checks) {
            Some(suspect) => Some(Pause::Stop(Stop::Suspect(suspect))),
            None => (calls.depth() < returns.depth).then_some(Pause::Stop(Stop::Returned)),
        },
        Ending::Trap | Ending::Fault | Ending::Retry => Some(abandon(cpu, ending, place(0), place(1))),
    }
}

/// Goes back to the start of an instruction that did not finish.
#[cold]
fn abandon(cpu: &mut Cpu, ending: Ending, place: Place, next: Place) -> Pause {
    cpu.time -= 1;
    cpu.last = place.address;
    cpu.set_place(place);
    match cpu.fault.take() {
        Some(fault) => Pause::Stop(fault.into()),
        None if ending == Ending::Trap => Pause::Trap(next),
        None => Pause::Retry,
    }
}
