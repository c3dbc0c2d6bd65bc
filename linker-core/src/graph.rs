//! The link graph: blocks of bytes, the symbols that name places in them, and the edges between them.
//!
//! The assembler, the IR reader and the readers of binary files all make an [`Object`]. It never changes
//! afterwards, so one object serves any number of links. Addends are always in bytes, and a symbol's
//! offset is always its real one: what a format folds into instructions or low bits is undone on reading.

use addend_isa::{Mode, RelocKind, Target};
use addend_syntax::{Loc, SourceMap};
use bitflags::bitflags;
use bytes::Bytes;
use smol_str::SmolStr;

/// The largest alignment that a block may ask for.
pub const MAX_ALIGN: u64 = 1 << 32;

/// An index into [`Object::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

/// An index into [`Object::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(pub u32);

/// An index into [`Object::groups`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupId(pub u32);

/// One source file, object file or archive member.
#[derive(Clone, Debug)]
pub struct Object {
    /// For messages and script patterns: a path, or `libc.a(puts.o)`.
    pub name: String,
    pub target: Target,
    pub blocks: Vec<Block>,
    pub symbols: Vec<Symbol>,
    pub groups: Vec<Group>,
    /// COFF's weak aliases: an undefined symbol, and another that stands in for it if nothing defines it.
    pub fallbacks: Vec<(SymbolId, SymbolId)>,
    /// Gives meaning to every [`Loc`] in the object. It has no text for a binary input.
    pub sources: SourceMap,
}

impl Object {
    pub fn new(name: String, target: Target, sources: SourceMap) -> Object {
        let (blocks, symbols, groups, fallbacks) = Default::default();
        Object { name, target, blocks, symbols, groups, fallbacks, sources }
    }

    #[inline]
    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }

    #[inline]
    pub fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0 as usize]
    }
}

/// An input section: bytes that move as one.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub name: SmolStr,
    pub kind: BlockKind,
    pub flags: BlockFlags,
    /// A power of two; 0 counts as 1.
    pub align: u64,
    /// The size of each record, where the block has [`BlockFlags::MERGE`].
    pub entry_size: u64,
    pub content: Content,
    pub edges: Vec<Edge>,
    pub group: Option<GroupId>,
    /// The block that this one describes: it is kept, dropped and ordered with that one.
    pub linked_to: Option<BlockId>,
    /// Where code and data begin, by ascending offset. `None` is data.
    pub modes: Vec<(u32, Option<Mode>)>,
    /// The statement behind each run of bytes, by ascending offset. Empty for a binary input.
    pub statements: Vec<Statement>,
    /// The directive that first opened the section.
    pub loc: Loc,
}

impl Block {
    /// Its bytes, of which zero fill has none.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Bytes(bytes) => bytes,
            Content::Zero(_) => &[],
        }
    }

    /// What the byte at `offset` is: code of some instruction set, or data.
    pub fn mode_at(&self, offset: u64) -> Option<Mode> {
        let next = self.modes.partition_point(|(start, _)| u64::from(*start) <= offset);
        self.modes[next.checked_sub(1)?].1
    }

    /// Whether other objects may hold a copy, of which a link keeps one.
    pub(crate) fn is_shared(&self) -> bool {
        self.group.is_some() || self.name.starts_with(".gnu.linkonce.")
    }
}

/// The bytes from `offset` up to the next statement's came from the text at `loc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement {
    pub offset: u32,
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BlockKind {
    #[default]
    Plain,
    Note,
    InitArray,
    FiniArray,
    PreinitArray,
    /// Any other ELF section type, such as `SHT_ARM_EXIDX`.
    Other(u32),
}

bitflags! {
    /// The values are ELF's, where ELF has one.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct BlockFlags: u64 {
        const WRITE = 1;
        const ALLOC = 2;
        const EXECUTE = 4;
        const MERGE = 0x10;
        const STRINGS = 0x20;
        const TLS = 0x400;
        const RETAIN = 0x20_0000;
        const EXECUTE_ONLY = 0x2000_0000;
        const EXCLUDE = 0x8000_0000;
        const COFF_DISCARDABLE = 1 << 32;
        const COFF_SHARED = 1 << 33;
        const COFF_INFO = 1 << 34;
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Bytes(Bytes),
    /// Zero fill, which takes no room in a file or in our memory.
    Zero(u64),
}

impl Default for Content {
    fn default() -> Content {
        Content::Bytes(Bytes::new())
    }
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Content::Bytes(bytes) => bytes.len() as u64,
            Content::Zero(size) => *size,
        }
    }
}

/// A reference from a block's bytes to `symbol + addend`: a relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub offset: u32,
    pub kind: RelocKind,
    pub symbol: SymbolId,
    /// The ABI's `A`, which on 32-bit Arm takes in the PC's lead: see `Reloc::bias`.
    pub addend: i64,
    /// The operand.
    pub loc: Loc,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    pub name: SmolStr,
    pub definition: Definition,
    pub size: u64,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub flags: SymbolFlags,
    /// The name where it is defined or, if it is not, where it is first used.
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    #[default]
    Undefined,
    InBlock {
        block: BlockId,
        offset: u64,
    },
    Absolute(u64),
    /// Zero fill of the symbol's size, shared with others of its name.
    Common {
        align: u64,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Local,
    Global,
    Weak,
}

/// From the least restricted to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    #[default]
    Default,
    Protected,
    Hidden,
    Internal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Untyped,
    Function,
    Data,
    ThreadLocal,
    /// `STT_GNU_IFUNC`: a function that returns the address to use.
    Indirect,
    /// Stands for the start of its block.
    Section,
    /// Names the source file.
    File,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SymbolFlags: u8 {
        /// A Thumb function: bit 0 is set wherever the ABI hands its address out.
        const THUMB = 1;
        /// A `.L` or numeric label. Edges keep it for messages; files get its section and an offset.
        const TEMPORARY = 2;
        /// `STO_AARCH64_VARIANT_PCS`.
        const VARIANT_PCS = 4;
        /// `STB_GNU_UNIQUE`: a global that may be defined more than once.
        const UNIQUE = 8;
    }
}

/// Blocks that are kept or dropped together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub signature: SymbolId,
    /// How to choose among groups with the same signature. `None` keeps them all.
    pub selection: Option<Selection>,
}

/// ELF has only `Any`; the rest are COFF's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    Any,
    NoDuplicates,
    SameSize,
    ExactMatch,
    Largest,
}
