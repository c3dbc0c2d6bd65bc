//! Between addresses and lines.
//!
//! An instruction that a macro made is on several lines at once: the call, and a line of each body down to the
//! instruction itself. We call those its levels, and treat them as a compiler's inlined functions are treated.
//! Nothing is worked out until it is asked for, so a launch costs the same however large the program is.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use addend_linker_core::graph::Block;
use addend_syntax::{FileId, LineIndex, SourceFile, SourceMap, Via};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{PlacedBlock, Program, dwarf};

/// Lines and columns count from 0, and columns count UTF-16 units, as editors do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

impl Place {
    pub(super) fn in_text(file: FileId, text: &[u8], lines: &LineIndex, offset: u32) -> Place {
        let line = lines.position(offset).line;
        let lead = text.get(lines.line(line).start..offset as usize).unwrap_or_default();
        let column = match lead.is_ascii() {
            true => lead.len(),
            false => String::from_utf8_lossy(lead).trim_start_matches('\u{feff}').encode_utf16().count(),
        };
        Place { file, line, column: column as u32 }
    }

    pub(crate) fn is_on_line_of(self, other: Place) -> bool {
        (self.file, self.line) == (other.file, other.line)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name(), self.line + 1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    pub place: Place,
    /// The macro whose body the line is in.
    pub within: Option<SmolStr>,
}

type Levels = SmallVec<[Level; 1]>;

/// The bytes that one statement made.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub range: Range<u64>,
    /// From the outermost to the innermost. Never empty.
    pub levels: Levels,
    /// The outermost level whose line begins here. Past the innermost for the second statement of a line.
    pub begins: usize,
}

impl Statement {
    pub fn innermost(&self) -> usize {
        self.levels.len() - 1
    }

    pub fn place(&self) -> Place {
        self.levels[self.innermost()].place
    }

    pub fn begins_line(&self, address: u64, level: usize) -> bool {
        address == self.range.start && self.begins <= level
    }

    /// The level to show on arriving: a macro's call, until some of its body has run.
    pub fn level_at(&self, address: u64) -> usize {
        if address == self.range.start { self.begins.min(self.innermost()) } else { self.innermost() }
    }

    /// How many levels, from the outermost, are on the same lines.
    pub fn shared_levels(&self, other: &Statement) -> usize {
        self.levels.iter().zip(&other.levels).take_while(|(a, b)| a.place.is_on_line_of(b.place)).count()
    }
}

/// A place where a line begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LineStart {
    pub line: u32,
    pub address: u64,
    pub level: usize,
}

#[derive(Default)]
pub(super) struct Caches {
    statements: RefCell<FxHashMap<u64, Option<Rc<Statement>>>>,
    texts: RefCell<FxHashMap<FileId, (SourceFile, LineIndex)>>,
    starts: RefCell<FxHashMap<FileId, Rc<[LineStart]>>>,
    dwarf: OnceCell<Vec<Statement>>,
}

impl Program {
    /// The statement that made the byte at an address, where its text is to be had.
    pub(crate) fn statement(&self, address: u64) -> Option<Rc<Statement>> {
        let mut cache = self.caches.statements.borrow_mut();
        cache.entry(address).or_insert_with(|| self.find_statement(address).map(Rc::new)).clone()
    }

    /// The innermost line at an address.
    pub fn place(&self, address: u64) -> Option<Place> {
        self.statement(address).map(|statement| statement.place())
    }

    fn find_statement(&self, address: u64) -> Option<Statement> {
        let Some(placed) = self.block_at(address) else {
            let rows = self.dwarf();
            let row = rows[..rows.partition_point(|row| row.range.start <= address)].last()?;
            return row.range.contains(&address).then(|| row.clone());
        };
        let (block, index) = (self.block(placed), self.statement_index(placed, address)?);
        let levels = self.levels(placed, index);
        let previous = index.checked_sub(1).map(|index| self.levels(placed, index));
        let begins = previous.map_or(0, |previous| first_new_level(&previous, &levels));
        Some(Statement { range: statement_range(placed, block, index), levels, begins })
    }

    pub(super) fn statement_index(&self, placed: &PlacedBlock, address: u64) -> Option<usize> {
        let offset = address - placed.range.start;
        self.block(placed).statements.partition_point(|it| u64::from(it.offset) <= offset).checked_sub(1)
    }

    /// An `.include` or a `.rept` adds no level: the line within it stands for it.
    fn levels(&self, placed: &PlacedBlock, index: usize) -> Levels {
        let sources = &self.units[placed.unit].object.sources;
        let mut levels = Levels::new();
        for frame in sources.frames(self.block(placed).statements[index].loc).into_iter().rev() {
            let place = self.place_of(sources, frame.span.file, frame.span.start);
            match (frame.via, levels.last_mut()) {
                (Some(Via::Macro(name)), _) if frame.span.file.path().is_absolute() => {
                    levels.push(Level { place, within: Some(name) });
                }
                // A macro from the command line has no text to show.
                (Some(Via::Macro(_)), Some(_)) => {}
                (_, Some(last)) => last.place = place,
                (_, None) => levels.push(Level { place, within: None }),
            }
        }
        levels
    }

    fn place_of(&self, sources: &SourceMap, file: FileId, offset: u32) -> Place {
        let mut texts = self.caches.texts.borrow_mut();
        let (source, lines) = texts.entry(file).or_insert_with(|| {
            let source = sources.file(file).unwrap_or(sources.root());
            (source.clone(), LineIndex::new(&source.text))
        });
        Place::in_text(file, &source.text, lines, offset)
    }

    fn dwarf(&self) -> &[Statement] {
        self.caches.dwarf.get_or_init(|| dwarf::statements(&self.image, &self.folder))
    }

    pub(crate) fn has_lines(&self) -> bool {
        !self.blocks.is_empty() || !self.dwarf().is_empty()
    }

    /// Every place where the first line with code from `line` on begins.
    pub(crate) fn line_starts(&self, file: FileId, line: u32) -> Vec<LineStart> {
        let starts =
            Rc::clone(self.caches.starts.borrow_mut().entry(file).or_insert_with(|| self.index_file(file)));
        let rest = &starts[starts.partition_point(|start| start.line < line)..];
        rest.chunk_by(|a, b| a.line == b.line).next().unwrap_or_default().to_vec()
    }

    fn index_file(&self, file: FileId) -> Rc<[LineStart]> {
        let mut starts = Vec::new();
        let mut add = |address, levels: &Levels, begins| {
            let own = levels.iter().enumerate().skip(begins).filter(|(_, own)| own.place.file == file);
            starts.extend(own.map(|(level, own)| LineStart { line: own.place.line, address, level }));
        };
        let uses_file =
            |placed: &&PlacedBlock| self.units[placed.unit].object.sources.files().any(|it| it.id == file);
        for placed in self.blocks.iter().filter(uses_file) {
            let (block, mut previous) = (self.block(placed), Levels::new());
            for index in 0..block.statements.len() {
                let range = statement_range(placed, block, index);
                if !range.is_empty() && placed.is_code(block, range.start) {
                    let levels = self.levels(placed, index);
                    add(range.start, &levels, first_new_level(&previous, &levels));
                    previous = levels;
                }
            }
        }
        if starts.is_empty() {
            let rows = self.dwarf().iter().filter(|row| row.begins == 0 && row.place().file == file);
            starts.extend(rows.map(|row| LineStart {
                line: row.place().line,
                address: row.range.start,
                level: 0,
            }));
            starts.sort();
            // A compiler scatters a line. As in other debuggers, its first piece in each function is the one.
            starts.dedup_by_key(|start| {
                (start.line, self.function_at(start.address, None).map(|it| it.address))
            });
        }
        starts.sort();
        starts.into()
    }

    /// The program's own name for a file, which an editor may know through a symbolic link.
    pub(crate) fn same_file(&self, file: FileId) -> Option<FileId> {
        let assembled =
            self.units.iter().flat_map(|unit| unit.object.sources.files()).map(|source| source.id);
        let mut files: Vec<FileId> = assembled.collect();
        if !files.contains(&file) {
            files.extend(self.dwarf().iter().map(|row| row.place().file));
        }
        files.sort();
        files.dedup();
        let real = |file: FileId| file.path().canonicalize().ok();
        let linked =
            || files.iter().copied().find(|&own| real(own).is_some_and(|own| Some(own) == real(file)));
        files.contains(&file).then_some(file).or_else(linked)
    }
}

fn statement_range(placed: &PlacedBlock, block: &Block, index: usize) -> Range<u64> {
    let start = |index: usize| Some(placed.range.start + u64::from(block.statements.get(index)?.offset));
    start(index).unwrap_or(placed.range.end)..start(index + 1).unwrap_or(placed.range.end)
}

/// The outermost level at which a statement is on a new line, or on a new round of a repeated one.
fn first_new_level(previous: &[Level], levels: &[Level]) -> usize {
    let differing = previous.iter().zip(levels).enumerate().find(|(_, (a, b))| a.place != b.place);
    match differing {
        Some((level, (a, b))) if a.place.is_on_line_of(b.place) && a.place.column < b.place.column => {
            level + 1
        }
        Some((level, _)) => level,
        None => previous.len().min(levels.len() - 1),
    }
}
