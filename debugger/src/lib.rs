//! Debugging in source terms: stepping, frames and values. It knows no protocol.
//!
//! A [`Program`] is a linked image with the way back from its addresses to lines and names. A [`Session`] runs
//! one in the emulator: it is given a [`Motion`], and is then asked to [`Session::proceed`] a slice at a time
//! until it has an [`Event`], so its caller stays free to answer questions. `inspect` holds those questions,
//! `expression` the language that they are asked in, and `explain` says why a program broke.

mod call;
mod console;
mod explain;
mod expression;
mod inspect;
mod program;
mod session;

pub use call::{Call, StartedCall};
pub use console::{Channel, Output};
pub use explain::{Explanation, Filter};
pub use inspect::{DisassembledInstruction, Group, StackFrame, Variable};
pub use program::{Launch, LaunchError, Place, Program, Report};
pub use session::{
    Breakpoint, BreakpointId, BreakpointSet, Event, Granularity, Motion, Placed, Session, Settings, Site,
};

/// Why a request cannot be met, in the user's terms.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! error {
    ($($message:tt)*) => { $crate::Error(format!($($message)*)) };
}
use error;
