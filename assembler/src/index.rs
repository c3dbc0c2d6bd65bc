//! What the editor asks about a file: which names it has, where they are used, and what its macros became.
//!
//! Every place is a [`Loc`] in the object's source map. A line of a macro's body therefore appears once for
//! each expansion, and `SourceMap::spelling` leads all of them back to the one place where it was typed.

use std::sync::Arc;

use addend_isa::{Features, Mode};
use addend_linker_core::graph::{BlockId, SymbolId};
use addend_syntax::{FileId, Loc};
use smol_str::SmolStr;

/// An index into [`Index::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameId(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    pub names: Vec<Name>,
    /// In the order that the assembler met them.
    pub occurrences: Vec<Occurrence>,
    /// The path in each `.include` and `.incbin`, and the file that it led to.
    pub includes: Vec<(Loc, FileId)>,
    /// The statements that a false `.if` skipped. In a macro, another expansion may have run them.
    pub inactive: Vec<Loc>,
    /// In the order that they began, so a call comes before the calls within it.
    pub expansions: Vec<Expansion>,
    /// The state at the start of the file, then each change in order.
    pub states: Vec<State>,
}

/// One thing that has a name. Each `1:`, and each `.macro` or `.req` of a reused name, is its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub text: SmolStr,
    pub kind: NameKind,
    /// The name in its first definition.
    pub definition: Option<Loc>,
    /// Its symbol in the object. Temporary labels that no edge needs have none.
    pub symbol: Option<SymbolId>,
    /// Where a label stands, temporary or not: its block and its offset there.
    pub place: Option<(BlockId, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NameKind {
    /// A label, or storage from `.comm` or `.lcomm`.
    Label,
    /// `1:`, with the `1f` and `1b` that lead to it.
    NumericLabel,
    /// From `.equ`, `.set` or `=`, with its last value where that is a number.
    Constant(Option<i64>),
    /// A symbol that this file does not define.
    External,
    /// From `.req`, with the register that it stands for.
    RegisterAlias(SmolStr),
    Macro(Arc<MacroSignature>),
    /// Of a `.macro`, `.irp` or `.irpc`. Its uses leave out the backslash.
    Parameter,
    Section,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacroSignature {
    /// Each as it is declared: `count`, `step=4`, `rest:vararg`.
    pub parameters: Vec<SmolStr>,
    /// The text between the `.macro` line and `.endm`.
    pub body: Loc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub loc: Loc,
    pub name: NameId,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Definition,
    /// In `.global`, `.type`, `.size` and the like.
    Declaration,
    Use,
}

/// The text that one macro call, or one round of `.irp`, turned into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expansion {
    /// The whole calling statement.
    pub call: Loc,
    /// Where `text` starts in the source map.
    pub base: u32,
    pub text: Box<[u8]>,
}

/// How instructions are read from `loc` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub loc: Loc,
    pub mode: Mode,
    pub features: Features,
}
