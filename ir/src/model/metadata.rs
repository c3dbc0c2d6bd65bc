//! Metadata: tuples, the `!DI...` records of debug information, and their attachments.

use smol_str::SmolStr;

use super::{Extent, Id, List, Operand};

#[derive(Clone, Debug, PartialEq)]
pub enum Metadata {
    Null,
    /// `!7`: a node of the top level.
    Numbered(u32),
    /// A node written in place.
    Node(Id<Node>),
    String(SmolStr),
    Value(Id<Operand>),
    /// A plain number in a record. One from 2^63 on wraps around.
    Number(i64),
    /// `true`, `DW_TAG_member`, `DIFlagPrototyped | DIFlagArtificial` or the like.
    Words(SmolStr),
}

/// An element of a tuple, whose name is empty, or a named field of a record.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: &'static str,
    pub value: Metadata,
    /// The value alone.
    pub at: Extent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// `DILocation` or the like. Empty for a tuple.
    pub kind: &'static str,
    pub distinct: bool,
    pub fields: List<Field>,
    pub at: Extent,
}

/// `!dbg !7` on an instruction or a global.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub kind: SmolStr,
    pub node: Metadata,
    pub at: Extent,
}

/// `!7 = ...`.
#[derive(Clone, Debug, PartialEq)]
pub struct NumberedNode {
    /// `None` if it could not be read.
    pub node: Option<Id<Node>>,
    pub name_at: Extent,
}

/// `!llvm.ident = !{...}`.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedMetadata {
    pub name: SmolStr,
    pub name_at: Extent,
    pub nodes: List<Field>,
}
