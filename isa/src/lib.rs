//! Processors as data: instruction tables, relocations and micro-operations.

mod arm;
pub mod custom;
pub mod lift;
mod options;
mod order;
mod predefines;
pub mod reloc;
mod table;
mod target;
pub mod uop;

pub use arm::{ArmCore, Predicate, ThumbContext};
pub use custom::Custom;
pub use options::{BranchProtection, FloatAbi, OptionError, Options, PositionIndependence};
pub use order::Order;
pub use table::{
    Completions, Description, Disassembler, Disassembly, Effort, Encoder, Encoding, FeatureKind,
    FeatureTable, Features, Field, Fixup, Instruction, Isa, NoSymbols, Operands, Pattern, Rejection,
    RejectionKind, Request, RowId, Suggestion, TableError, UnknownFeature, Value, codec,
};
pub use target::{Arch, Format, Mode, Os, Target, UnknownTarget};

/// A relocation type of one architecture: its ELF number, or from `0x10000` up one that ELF lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RelocKind(pub u32);
