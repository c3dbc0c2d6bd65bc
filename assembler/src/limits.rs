//! The limits that turn a runaway input into a quick error. The manual lists them.

/// Macro calls, repeats and includes within one another.
pub const NESTING: usize = 128;

/// The text that all the macros, repeats and includes of a file may expand to.
pub const EXPANDED_BYTES: u64 = 128 << 20;

/// The text of one macro call, which doubles at each level of some runaway recursions.
pub const CALL_BYTES: usize = 1 << 20;

/// The bytes that `.space`, `.fill`, `.org`, `.incbin` and alignment may add to a file. Zero fill is free.
pub const FILLED_BYTES: u64 = 256 << 20;

/// The size of a section of zero fill.
pub const ZERO_FILL_BYTES: u64 = 1 << 48;

/// Operators within one another, and symbols that are defined by one another.
pub const EXPRESSION_DEPTH: u32 = 256;

/// The operators and symbols that the value of one expression may depend on.
pub const EXPRESSION_STEPS: u32 = 10_000;

/// Attempts to find sizes for the pieces whose size depends on addresses.
pub const LAYOUT_ROUNDS: usize = 200;

pub const PROBLEMS: usize = 20_000;

/// A search for what was meant is slow, and one missing include can make thousands of errors.
pub const ADVISED_PROBLEMS: usize = 50;
