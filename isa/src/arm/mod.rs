//! What 32-bit Arm needs beside its tables.

mod blocks;
mod core;

pub use self::blocks::{Predicate, ThumbContext};
pub use self::core::ArmCore;
