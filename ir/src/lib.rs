//! LLVM IR as typed values: reader, verifier and data layout.
//!
//! [`analyze`] reads a file and verifies it by the rules of LLVM 22, going on after each error. The result
//! holds each [`Module`]: a [`TopLevel`] and a [`Body`] for each function, in which every use of a value
//! is an [`Operand`] that knows its place in the text.

mod analysis;
pub mod codes;
mod compiler_test;
mod constraints;
mod flow;
pub mod intrinsics;
mod layout;
mod model;
mod names;
mod object;
mod read;
pub mod refactor;
mod suggestions;
mod verify;

pub use analysis::{Analysis, analyze};
pub use constraints::{Constraint, Role};
pub use flow::Flow;
pub use layout::{DataLayout, Offset, StructLayout};
pub use model::*;
pub use names::{Entity, Reference, Usage};
pub use object::{
    AssemblyOperand, Cell, Cells, Filling, Header, JumpTable, Linked, Member, Purpose, check_program,
};
pub use read::{MAX_DEPTH, is_type_word, lexer, schema};
