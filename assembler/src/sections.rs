//! Sections while they are being filled.
//!
//! Each subsection is a [`Stream`]: one buffer of the bytes that are known, and a list of [`Gap`]s where
//! something of unknown size goes between them. A [`Position`] counts the bytes and the gaps before it, so it stays true however
//! large the gaps turn out to be.

use addend_isa::Mode;
use addend_linker_core::graph::{BlockFlags, BlockKind, Selection, Statement};
use addend_syntax::Loc;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::expression::Expr;
use crate::fixup::Fixup;
use crate::index::NameId;
use crate::pool::Pool;
use crate::symbols::Sym;

/// An index into [`Sections::all`], and later into the object's blocks.
pub type SectionId = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub stream: u32,
    pub gaps: u32,
    pub offset: u32,
}

/// An offset from an anchor: before layout the end of a gap, and afterwards the start of a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    anchor: (u32, u32),
    pub offset: i64,
}

impl Place {
    #[inline]
    pub fn distance_to(self, other: Place) -> Option<i64> {
        (self.anchor == other.anchor).then(|| other.offset.wrapping_sub(self.offset))
    }

    pub fn plus(self, distance: i64) -> Place {
        Place { offset: self.offset.wrapping_add(distance), ..self }
    }

    /// Only has meaning after layout.
    #[inline]
    pub fn section(self) -> SectionId {
        self.anchor.0 as SectionId
    }
}

/// What tells one section from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SectionKey {
    pub name: SmolStr,
    /// The signature of its group.
    pub group: Option<Sym>,
    /// A symbol in the section that it describes.
    pub linked_to: Option<Sym>,
    pub unique: Option<i64>,
}

impl SectionKey {
    pub fn named(name: impl Into<SmolStr>) -> SectionKey {
        SectionKey { name: name.into(), ..SectionKey::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub kind: BlockKind,
    pub flags: BlockFlags,
    pub entry_size: u64,
    pub is_zero_fill: bool,
    pub selection: Option<Selection>,
}

impl Attributes {
    pub fn of(flags: BlockFlags) -> Attributes {
        Attributes { flags, ..Attributes::default() }
    }
}

#[derive(Clone, Default)]
pub struct Section {
    pub key: SectionKey,
    pub attributes: Attributes,
    pub align: u64,
    pub loc: Loc,
    /// Each subsection's number and stream, in order.
    pub streams: Vec<(u32, u32)>,
    pub pool: Pool,
    pub in_index: Option<NameId>,
}

#[derive(Clone, Default)]
pub struct Stream {
    pub section: SectionId,
    /// Stays empty in a section of zero fill.
    pub bytes: Vec<u8>,
    /// The number of bytes, not counting gaps.
    pub len: u32,
    pub gaps: Vec<Gap>,
    /// How many of the first gaps are padding whose size is already known.
    pub settled: u32,
    pub fixups: Vec<Fixup>,
    /// Offsets here do not count gaps.
    pub statements: Vec<Statement>,
    pub modes: Vec<(Position, Option<Mode>)>,
    /// The last of `modes`.
    pub mode: Option<Option<Mode>>,
    pub is_zero_fill: bool,
    /// Whether it is known to start its section.
    pub is_first: bool,
    /// Whether it comes from `.struct`, so that its labels are numbers.
    pub is_structure: bool,
    /// Its offset in the section, set by layout.
    pub start: u64,
}

#[derive(Clone)]
pub struct Gap {
    pub kind: GapKind,
    /// The number of known bytes before it.
    pub offset: u32,
    /// The number of statements before it, its own included.
    pub statements: u32,
    pub size: u64,
    /// The size of this gap and all those before it in the stream.
    pub total: u64,
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug)]
pub enum GapKind {
    /// Pads to a multiple of `align`, unless that takes more than `most` bytes.
    Align {
        align: u64,
        most: u64,
        fill: Fill,
    },
    /// Pads to an offset in the section.
    Origin {
        target: Expr,
        fill: Fill,
    },
    Repeat {
        count: Expr,
        fill: Fill,
    },
    Leb128 {
        value: Expr,
        is_signed: bool,
    },
    /// An index into the assembler's deferred instructions.
    Instruction(u32),
    /// An index into the Thumb instructions that may be narrow or wide.
    Thumb(u32),
    /// The record of a Windows function, by its index.
    Unwind(u32),
}

/// A pattern of up to eight bytes, to be repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    pub pattern: u64,
    pub size: u8,
    /// What makes up the length after the whole patterns. Without it, zeros go before them.
    pub tail: Option<[u8; 3]>,
}

impl Fill {
    pub const ZERO: Fill = Fill::new(0, 1);

    pub const fn new(pattern: u64, size: u8) -> Fill {
        Fill { pattern, size, tail: None }
    }

    pub fn write(self, bytes: &mut Vec<u8>, len: usize) {
        let (start, size) = (bytes.len(), usize::from(self.size));
        bytes.resize(start + len, 0);
        if self.pattern != 0 && size != 0 {
            let first = start + if self.tail.is_none() { len % size } else { 0 };
            for chunk in bytes[first..].chunks_exact_mut(size) {
                chunk.copy_from_slice(&self.pattern.to_le_bytes()[..size]);
            }
            let rest = &mut bytes[start + len - len % size..];
            rest.iter_mut().zip(self.tail.into_iter().flatten()).for_each(|(byte, new)| *byte = new);
        }
    }
}

#[derive(Clone, Default)]
pub struct Sections {
    pub all: Vec<Section>,
    pub streams: Vec<Stream>,
    by_key: FxHashMap<SectionKey, SectionId>,
    names: FxHashSet<SmolStr>,
    pub current: u32,
    /// What `.previous` goes back to.
    pub previous: Option<u32>,
    /// The current and previous streams at each `.pushsection`.
    pub stack: Vec<(u32, Option<u32>)>,
    pub is_laid_out: bool,
}

impl Sections {
    pub fn find(&self, key: &SectionKey) -> Option<SectionId> {
        self.by_key.get(key).copied()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// The section with this key. `attributes` and `loc` count only if it is new.
    pub fn open(&mut self, key: SectionKey, attributes: Attributes, loc: Loc) -> SectionId {
        self.find(&key).unwrap_or_else(|| {
            self.by_key.insert(key.clone(), self.all.len());
            self.names.insert(key.name.clone());
            self.all.push(Section { key, attributes, align: 1, loc, ..Section::default() });
            self.subsection(self.all.len() - 1, 0);
            self.all.len() - 1
        })
    }

    /// The stream of a subsection, which is made if it is new.
    pub fn subsection(&mut self, section: SectionId, number: u32) -> u32 {
        let Section { streams, attributes, .. } = &mut self.all[section];
        let index = streams.binary_search_by_key(&number, |entry| entry.0).unwrap_or_else(|index| {
            streams.insert(index, (number, self.streams.len() as u32));
            let (is_zero_fill, is_first) = (attributes.is_zero_fill, number == 0);
            self.streams.push(Stream { section, is_zero_fill, is_first, ..Stream::default() });
            index
        });
        streams[index].1
    }

    pub fn switch(&mut self, section: SectionId, subsection: u32) {
        let stream = self.subsection(section, subsection);
        self.previous = Some(std::mem::replace(&mut self.current, stream));
    }

    /// Makes the end of `section` current, after all its subsections.
    pub fn switch_to_end(&mut self, section: SectionId) {
        self.switch(section, self.all[section].streams.last().map_or(0, |last| last.0));
    }

    #[inline]
    pub fn stream(&mut self) -> &mut Stream {
        &mut self.streams[self.current as usize]
    }

    #[inline]
    pub fn section_of(&self, position: Position) -> SectionId {
        self.streams[position.stream as usize].section
    }

    #[inline]
    pub fn current_id(&self) -> SectionId {
        self.streams[self.current as usize].section
    }

    pub fn section(&mut self) -> &mut Section {
        let id = self.current_id();
        &mut self.all[id]
    }

    #[inline]
    pub fn here(&self) -> Position {
        let stream = &self.streams[self.current as usize];
        Position { stream: self.current, gaps: stream.gaps.len() as u32, offset: stream.len }
    }

    pub fn start_of(&self, section: SectionId) -> Position {
        Position { stream: self.all[section].streams[0].1, gaps: 0, offset: 0 }
    }

    /// By the latest round of layout, with whatever has been added since.
    pub fn size(&self, section: SectionId) -> u64 {
        let Some(&(_, stream)) = self.all[section].streams.last() else { return 0 };
        let last = &self.streams[stream as usize];
        self.address(Position { stream, gaps: last.gaps.len() as u32, offset: last.len })
    }

    /// The offset in its section, by the latest round of layout.
    #[inline]
    pub fn address(&self, position: Position) -> u64 {
        let stream = &self.streams[position.stream as usize];
        let gaps = stream.gaps.get((position.gaps as usize).wrapping_sub(1)).map_or(0, |last| last.total);
        stream.start + gaps + u64::from(position.offset)
    }

    /// The current offset in the section, unless it depends on a layout that is still to come.
    pub fn known_address(&self) -> Option<u64> {
        let stream = &self.streams[self.current as usize];
        (self.is_laid_out || stream.is_first && stream.gaps.len() as u32 == stream.settled)
            .then(|| self.address(self.here()))
    }

    #[inline]
    pub fn place(&self, position: Position) -> Place {
        if self.is_laid_out {
            Place { anchor: (self.section_of(position) as u32, 0), offset: self.address(position) as i64 }
        } else if position.gaps <= self.streams[position.stream as usize].settled {
            Place { anchor: (position.stream, 0), offset: self.address(position) as i64 }
        } else {
            Place { anchor: (position.stream, position.gaps), offset: position.offset.into() }
        }
    }
}
