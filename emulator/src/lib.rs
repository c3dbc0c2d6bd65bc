//! Runs linked programs, forwards and backwards.
//!
//! A [`Machine`] lifts guest code to micro-operations and interprets or compiles those. Around the
//! processor stands a Linux process or a Cortex-M board, and outside those the host, which a guest reaches
//! only through a journal. With nothing else to depend on, a snapshot and a replay give any earlier state.

mod bare;
mod calls;
mod compiler;
mod config;
mod console;
mod cortex_m;
mod cpu;
mod custom;
mod floats;
mod host;
mod interpreter;
mod ir;
pub mod library;
mod linux;
mod load;
mod machine;
mod memory;
mod semihosting;
mod stop;
mod thread;
mod x86;

pub use addend_isa::lift::{Processor, Register, RegisterGroup};
pub use calls::Frame;
pub use config::{Checks, Config, Engine};
pub use console::{Console, Stdio, Stream};
pub use ir::{IrLocal, IrValue};
pub use load::LoadError;
pub use machine::{Machine, Watch, WatchId};
pub use memory::{Permissions, Region, RegionKind};
pub use stop::{Access, Fault, Stop, Suspect, WatchHit};
