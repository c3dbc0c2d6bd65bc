//! One run of a program under the debugger.

mod advance;
mod breakpoints;
mod conditions;
mod motion;
mod rewind;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use addend_emulator::{Checks, Config, Machine, Processor};
use addend_syntax::FileId;

use self::breakpoints::Breakpoints;
pub use self::breakpoints::{Breakpoint, BreakpointId, BreakpointSet, Placed, Site};
use self::motion::Goal;
pub use self::motion::{Granularity, Motion};
pub(crate) use self::rewind::{last_write, visit};
use crate::console::Terminal;
use crate::explain::{Returns, Tracker};
use crate::expression::{State, Value};
use crate::{Call, Explanation, Filter, Output, Place, Program, Result, StartedCall, error};

/// About how many bytes the history of a run may take.
const HISTORY_LIMIT: usize = 512 << 20;

/// Where a 32-bit Arm status register keeps the state of an IT block.
const IF_THEN_BITS: u32 = 0x0600_fc00;

/// How a program is run.
#[derive(Clone, Debug)]
pub struct Settings {
    pub arguments: Vec<String>,
    /// Each is `NAME=value`.
    pub environment: Vec<String>,
    /// Folders that the program may use besides its working folder.
    pub allowed_folders: Vec<PathBuf>,
    /// The file that standard input comes from. Without one it comes from [`Session::type_in`].
    pub input: Option<PathBuf>,
    /// A function to run in place of the whole program, as [`Call`] reads it.
    pub call: Option<String>,
    pub trace_peripherals: bool,
    /// How many instructions, at the most, are checked for values that were never written.
    pub checked_instructions: u64,
    /// Without it nothing stops the program, and no history is kept.
    pub is_debugged: bool,
    /// Set it from any thread to end the current slice of running early.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            arguments: Vec::new(),
            environment: Vec::new(),
            allowed_folders: Vec::new(),
            input: None,
            call: None,
            trace_peripherals: false,
            checked_instructions: 200_000,
            is_debugged: true,
            interrupt: Arc::default(),
        }
    }
}

/// Why a session has stopped running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The step is done.
    Stepped,
    Breakpoint(Vec<BreakpointId>),
    /// A data breakpoint, and what happened to the data.
    Watched(BreakpointId, String),
    Explained(Explanation),
    /// The function of [`Settings::call`] is about to return. Holds a summary of its result.
    Finished(String),
    StartOfHistory,
    /// The motion is not over: it goes on after [`Session::type_in`].
    NeedsInput,
    Exited(i32),
}

pub struct Session {
    pub(crate) program: Program,
    pub(crate) machine: Machine,
    /// How many macros deep the innermost frame is shown.
    pub(crate) level: usize,
    /// The registers as they were at the stop before this one.
    pub(crate) previous: Box<[u64; 256]>,
    terminal: Terminal,
    breakpoints: Breakpoints,
    filters: Vec<Filter>,
    is_debugged: bool,
    tracker: Tracker,
    returns: Returns,
    goal: Option<Goal>,
    call: Option<StartedCall>,
    /// A moment, and the kinds of stop that the user has seen there and so may pass. `None` is a call's end.
    seen: (u64, Vec<Option<Filter>>),
    /// The moment at which the user's part of the run starts.
    start: u64,
}

impl Session {
    /// Loads a program, and stops before its first instruction.
    pub fn new(mut program: Program, settings: &Settings) -> Result<Session> {
        let open = |path: &PathBuf| {
            let path = program.folder.join(path);
            // Opening or reading a pipe could wait for ever, with no way to pause.
            let file = if path.is_file() { std::fs::File::open(&path).ok() } else { None };
            file.ok_or_else(|| error!("cannot read the file {} as standard input", path.display()))
        };
        let terminal =
            Terminal::new(settings.input.as_ref().map(open).transpose()?, Arc::clone(&settings.interrupt));
        let mut config = Config {
            environment: settings.environment.clone(),
            console: Box::new(terminal.clone()),
            history_limit: settings.is_debugged.then_some(HISTORY_LIMIT),
            trace_peripherals: settings.trace_peripherals,
            interrupt: Arc::clone(&settings.interrupt),
            ..program.config()
        };
        config.arguments.extend_from_slice(&settings.arguments);
        config.folders.extend(settings.allowed_folders.iter().map(|folder| program.folder.join(folder)));
        let mut machine = Machine::new(&program.image, config).map_err(|error| error!("{error}"))?;
        let call =
            settings.call.as_ref().map(|call| Call::start(call, &mut program, &mut machine)).transpose()?;
        let mut session = Session {
            tracker: Tracker::new(&program, &machine, settings.checked_instructions),
            previous: Box::new(*machine.slots()),
            returns: Returns::new(machine.processor()),
            start: machine.time(),
            program,
            machine,
            level: 0,
            terminal,
            breakpoints: Breakpoints::default(),
            filters: Vec::new(),
            is_debugged: settings.is_debugged,
            goal: None,
            call,
            seen: (0, Vec::new()),
        };
        session.set_filters(Filter::ALL.into_iter().filter(|filter| filter.is_default()));
        session.arm();
        Ok(session)
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Chooses the explained stops.
    pub fn set_filters(&mut self, filters: impl IntoIterator<Item = Filter>) {
        self.filters = filters.into_iter().filter(|_| self.is_debugged).collect();
        self.machine.set_checks(self.checks());
    }

    fn checks(&self) -> Checks {
        Checks {
            stack_alignment: !self.is_debugged || self.filters.contains(&Filter::MisalignedStack),
            return_address: self.filters.contains(&Filter::WrongReturn),
            callee_saved: self.filters.contains(&Filter::CalleeSaved),
            hard_fault: self.is_debugged,
            undefined_behavior: !self.is_debugged || self.filters.contains(&Filter::UndefinedBehavior),
        }
    }

    /// What the program and the debugger have printed since this was last asked.
    pub fn take_output(&mut self) -> Vec<Output> {
        self.terminal.drain()
    }

    /// Adds to the program's standard input. No bytes is the end of the input.
    pub fn type_in(&mut self, bytes: &[u8]) {
        self.terminal.type_in(bytes);
    }

    /// Sets the register or the memory that `target` names, in a frame of [`Session::stack`].
    pub fn assign(&mut self, frame: usize, target: &str, value: &str) -> Result<()> {
        let viewer = self.viewer(frame)?;
        let (text, call, pc) = (strip_remarks(value), viewer.state().frame, self.machine.pc());
        let value = viewer.scope.number(text).and_then(|number| number.evaluate(viewer.state()));
        match viewer.scope.term(target)?.ir_operand() {
            Some(operand) => {
                // IR has constants that expressions lack, such as `null`.
                let text = match value {
                    Ok(Value::Int(number, _)) => number.to_string(),
                    Ok(Value::Float(number, _)) => format!("{number:?}"),
                    Err(_) => text.to_owned(),
                };
                operand.set(&mut self.machine, call, &text)?;
            }
            None => viewer.target(target)?.assign(&mut self.machine, value?)?,
        }
        self.forget_future();
        if self.machine.pc() != pc {
            self.show_natural_level();
        }
        Ok(())
    }

    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.machine.write_memory(address, bytes).map_err(|fault| error!("{fault}"))?;
        self.forget_future();
        Ok(())
    }

    /// As many of `count` bytes as there are before the first hole.
    pub fn read_memory(&self, address: u64, count: u64) -> Vec<u8> {
        let mut end = address;
        for region in self.machine.regions().filter(|region| !region.permissions.is_empty()) {
            end = if region.range.contains(&end) { region.range.end } else { end };
        }
        let mut bytes = vec![0; count.min(end - address) as usize];
        State::of(&self.machine).read(address, &mut bytes).map(|()| bytes).unwrap_or_default()
    }

    /// How many bytes from an address on cannot be read.
    pub fn hole_at(&self, address: u64) -> u64 {
        let mut readable = self.machine.regions().filter(|region| !region.permissions.is_empty());
        let next = readable.find(|region| region.range.end > address);
        next.map_or(u64::MAX, |region| region.range.start.saturating_sub(address))
    }

    /// Where running could go on from, for the first line with code from `line` on. The nearest comes first.
    pub fn jump_targets(&self, file: FileId, line: u32) -> Vec<(u64, Place)> {
        let file = self.program.same_file(file).unwrap_or(file);
        let mut starts = self.program.line_starts(file, line);
        starts.sort_by_key(|start| start.address.abs_diff(self.machine.pc()));
        starts.iter().map(|start| (start.address, Place { file, line: start.line, column: 0 })).collect()
    }

    /// Makes the instruction at an address the next to run.
    pub fn jump(&mut self, address: u64) -> Result<()> {
        let mode = self.machine.processor().mode(self.machine.context());
        match self.program.mode_at(address) {
            Some(other) if other != mode => {
                Err(error!("that line is in another instruction set than this one"))
            }
            _ if self.machine.context().if_then() != 0 => {
                // The rest of an IT block's conditions must not fall on other instructions.
                let status = if self.machine.processor() == Processor::CortexM { "$xpsr" } else { "$cpsr" };
                self.assign(0, status, &format!("{status} & ~{IF_THEN_BITS}"))?;
                self.jump(address)
            }
            _ => self.assign(0, "$pc", &address.to_string()),
        }
    }

    /// After a change by the user, what was known about later moments no longer holds.
    fn forget_future(&mut self) {
        self.tracker.forget(&self.machine);
        self.arm();
        self.breakpoints.forget_after(self.machine.time());
        self.seen.1.retain(|seen| !seen.is_some_and(Filter::is_fault));
    }

    fn show_natural_level(&mut self) {
        let pc = self.machine.pc();
        self.level = self.program.statement(pc).map_or(0, |statement| statement.level_at(pc));
    }
}

/// An editor offers a value's whole text for changing, and the user may leave `(0x7)` or `<label>` after it.
fn strip_remarks(text: &str) -> &str {
    match text.trim().split_once(' ') {
        Some((number, rest)) if rest.starts_with(['(', '[']) && number.ends_with(char::is_alphanumeric) => {
            number
        }
        Some((number, rest)) if rest.starts_with('<') && rest.contains('>') && !rest.contains(">>") => number,
        _ => text,
    }
}
