//! How a machine is set up.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::{Console, Stdio};

/// Mistakes that stop the machine. They can be changed at any time, and do not change what the program does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    /// [`Fault::MisalignedStack`](crate::Fault::MisalignedStack), on AArch64.
    pub stack_alignment: bool,
    /// [`Suspect::WrongReturn`](crate::Suspect::WrongReturn).
    pub return_address: bool,
    /// [`Suspect::Clobbered`](crate::Suspect::Clobbered). Needs history, which records the registers.
    pub callee_saved: bool,
    /// Stop at a fault, and not in the program's handler for the exception or the signal. This one does change what
    /// the program does, since it cannot go on while the check is set.
    pub hard_fault: bool,
    /// [`Fault::UndefinedBehavior`](crate::Fault::UndefinedBehavior) for poison and for division. Without it,
    /// IR goes on with the value that a processor would give.
    pub undefined_behavior: bool,
}

/// How guest code is run. A program does exactly the same with each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Interprets, and has other threads compile what runs often, if the host is one that can be compiled for.
    #[default]
    Adaptive,
    Interpreter,
    /// Compiles everything before it runs. That is slow, and is for checking the compiler.
    Compiler,
}

pub struct Config {
    /// The command line, from the program's name on.
    pub arguments: Vec<String>,
    /// Each is `NAME=value`. The host's own are never passed on.
    pub environment: Vec<String>,
    /// The folders that the guest may use. The first is its working folder.
    pub folders: Vec<PathBuf>,
    pub console: Box<dyn Console>,
    /// The most memory that the guest may write to, in bytes.
    pub memory_limit: u64,
    /// About how many bytes history may take, or `None` to keep none.
    pub history_limit: Option<usize>,
    /// The memory of a bare-metal target, from its script. Without any it is guessed from the image.
    pub regions: Vec<Range<u64>>,
    /// Reports each write to a Cortex-M peripheral as a note on the console.
    pub trace_peripherals: bool,
    /// The LLVM IR that was linked into the image.
    pub modules: Vec<addend_ir::Module>,
    pub checks: Checks,
    pub engine: Engine,
    /// Lets compiled code leave out results that the program will never read. That is faster, but a register or a
    /// flag that is about to be replaced can then be out of date when the machine stops.
    pub drops_dead_values: bool,
    /// Set it from any thread to stop the machine soon.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            arguments: vec!["program".to_owned()],
            environment: Vec::new(),
            folders: Vec::new(),
            console: Box::new(Stdio),
            memory_limit: 2 << 30,
            history_limit: None,
            regions: Vec::new(),
            trace_peripherals: false,
            modules: Vec::new(),
            checks: Checks { stack_alignment: true, undefined_behavior: true, ..Checks::default() },
            engine: Engine::default(),
            drops_dead_values: false,
            interrupt: Arc::default(),
        }
    }
}
