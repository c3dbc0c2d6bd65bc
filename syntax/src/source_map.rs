//! Leads from any text that was assembled back, through macros and includes, to what the user wrote.
//!
//! All the text of one unit, files and expansions alike, lies end to end in one space of offsets, and a
//! [`Loc`] is a range in it. Recording a location therefore costs eight bytes and no work; the walk back
//! happens only when somebody asks. The unit's own file comes first, so there a `Loc` equals the offset.

use std::ops::Range;

use smol_str::SmolStr;

use crate::{Code, Diagnostic, FileId, SourceFile, Span};

/// How many links of a chain of expansions a diagnostic shows.
const MAX_RELATED: usize = 12;

/// A range in a [`SourceMap`]. The default is the start of the unit's own file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loc {
    pub start: u32,
    pub end: u32,
}

impl Loc {
    /// `range` within the text that starts at `base`.
    pub fn at(base: u32, range: Range<usize>) -> Loc {
        Loc { start: base + range.start as u32, end: base + range.end as u32 }
    }

    pub fn len(self) -> u32 {
        self.end - self.start
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// One run of generated text. It lasts until the next piece.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// Offset in the generated text.
    pub at: u32,
    /// What the run stands for. Where the lengths are equal it is a copy, and maps byte for byte.
    pub from: Loc,
    /// Where `from` is a macro parameter: the argument that replaced it.
    pub argument: Option<Loc>,
}

/// What brought text into the unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Via {
    Include,
    /// A `.macro` or a `#define`, by name.
    Macro(SmolStr),
    /// `.rept`, `.irp` or `.irpc`.
    Repeat,
}

/// One level of the chain that led to a location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub span: Span,
    /// How the next frame out reached this one. `None` for the outermost.
    pub via: Option<Via>,
}

#[derive(Clone, Debug)]
enum Text {
    File(Box<SourceFile>),
    Generated(Range<u32>),
}

#[derive(Clone, Debug)]
struct Region {
    base: u32,
    len: u32,
    text: Text,
    call: Option<(Via, Loc)>,
}

#[derive(Clone, Debug)]
pub struct SourceMap {
    regions: Vec<Region>,
    pieces: Vec<Piece>,
}

impl SourceMap {
    pub fn new(root: SourceFile) -> SourceMap {
        let region =
            Region { base: 0, len: root.text.len() as u32, text: Text::File(Box::new(root)), call: None };
        SourceMap { regions: vec![region], pieces: Vec::new() }
    }

    /// A map for a file with no text, such as a binary input.
    pub fn without_text(file: FileId) -> SourceMap {
        SourceMap::new(SourceFile { id: file, text: Default::default() })
    }

    pub fn root(&self) -> &SourceFile {
        self.files().next().expect("the first region is a file")
    }

    /// The unit's own file, then each inclusion in order.
    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.regions.iter().filter_map(|region| match &region.text {
            Text::File(file) => Some(&**file),
            Text::Generated(_) => None,
        })
    }

    pub fn file(&self, id: FileId) -> Option<&SourceFile> {
        self.files().find(|file| file.id == id)
    }

    /// The bytes of a span, if it is in one of these files.
    pub fn text(&self, span: Span) -> Option<&[u8]> {
        self.file(span.file)?.text.get(span.range())
    }

    /// How much text the map covers. Callers keep it within their own limit, well under 4 GiB.
    pub fn size(&self) -> u32 {
        self.regions.last().map_or(0, |last| last.base + last.len + 1)
    }

    /// Adds an included file and returns its base.
    pub fn include(&mut self, file: SourceFile, directive: Loc) -> u32 {
        self.push(file.text.len(), Text::File(Box::new(file)), Some((Via::Include, directive)))
    }

    /// Adds `len` bytes of generated text and returns their base. `pieces` ascend from 0 and point at
    /// earlier text. With no `call` the text is a rearrangement, such as the preprocessor's output.
    pub fn generate(&mut self, len: usize, pieces: &[Piece], call: Option<(Via, Loc)>) -> u32 {
        let first = self.pieces.len() as u32;
        self.pieces.extend_from_slice(pieces);
        self.push(len, Text::Generated(first..self.pieces.len() as u32), call)
    }

    /// Appends the texts of `old` that start within `bases`. `moved` gives the new place of an old one.
    pub fn adopt(&mut self, old: &SourceMap, bases: Range<u32>, moved: impl Fn(Loc) -> Loc) {
        let first_from = |offset: u32| old.regions.partition_point(|region| region.base < offset);
        for region in &old.regions[first_from(bases.start)..first_from(bases.end)] {
            let text = match &region.text {
                Text::File(file) => Text::File(file.clone()),
                Text::Generated(range) => {
                    let first = self.pieces.len() as u32;
                    let copy = |it: &Piece| Piece {
                        at: it.at,
                        from: moved(it.from),
                        argument: it.argument.map(&moved),
                    };
                    self.pieces.extend(old.pieces[range.start as usize..range.end as usize].iter().map(copy));
                    Text::Generated(first..self.pieces.len() as u32)
                }
            };
            self.push(region.len as usize, text, region.call.clone().map(|(via, call)| (via, moved(call))));
        }
    }

    fn push(&mut self, len: usize, text: Text, call: Option<(Via, Loc)>) -> u32 {
        let base = self.size();
        self.regions.push(Region { base, len: len as u32, text, call });
        base
    }

    /// Where the characters were typed: in a macro's body, or in the argument that supplied them.
    pub fn spelling(&self, loc: Loc) -> Span {
        self.descend(loc, true).0
    }

    /// The chain that led to `loc`, innermost first: the line of each macro body and included file,
    /// and last the line of the unit's own file.
    pub fn frames(&self, loc: Loc) -> Vec<Frame> {
        self.chain(loc, false)
    }

    /// The place in the unit's own file that gave rise to `loc`.
    pub fn site(&self, loc: Loc) -> Span {
        self.shown_chain(loc).0
    }

    /// An error at [`SourceMap::site`], with the chain that led there as related information.
    pub fn error(&self, code: Code, loc: Loc, message: impl Into<String>) -> Diagnostic {
        let (site, inner) = self.shown_chain(loc);
        let skipped = inner.len().saturating_sub(MAX_RELATED);
        let related = inner.into_iter().rev().skip(skipped).map(|frame| {
            let message = match frame.via {
                Some(Via::Macro(name)) => format!("in the expansion of `{name}`"),
                _ => "in this included file".to_owned(),
            };
            (frame.span, message)
        });
        Diagnostic { related: related.collect(), ..Diagnostic::error(code, site, message) }
    }

    /// The outermost place and the frames within it. A repeat's body is its own best place, so the
    /// directive that repeats it is left out.
    fn shown_chain(&self, loc: Loc) -> (Span, Vec<Frame>) {
        let mut shown: Vec<Frame> = Vec::new();
        for frame in self.chain(loc, true) {
            match shown.last_mut() {
                Some(last) if last.via == Some(Via::Repeat) => last.via = frame.via,
                _ => shown.push(frame),
            }
        }
        let outermost = shown.pop().expect("a chain is never empty");
        (outermost.span, shown)
    }

    fn chain(&self, mut loc: Loc, through_arguments: bool) -> Vec<Frame> {
        let mut frames = Vec::new();
        loop {
            let (span, call) = self.descend(loc, through_arguments);
            frames.push(Frame { span, via: call.map(|(via, _)| via.clone()) });
            match call {
                Some((_, site)) => loc = *site,
                None => return frames,
            }
        }
    }

    /// Follows pieces down to a file. Also gives the first call met, which is the one that was running.
    fn descend(&self, mut loc: Loc, through_arguments: bool) -> (Span, Option<&(Via, Loc)>) {
        let mut call = None;
        loop {
            let region = self.region(loc.start);
            let start = (loc.start - region.base).min(region.len);
            let end = loc.end.saturating_sub(region.base).clamp(start, region.len);
            let pieces = match &region.text {
                Text::File(file) => {
                    return (Span { file: file.id, start, end }, call.or(region.call.as_ref()));
                }
                Text::Generated(range) => &self.pieces[range.start as usize..range.end as usize],
            };
            let (Some(first), Some(last)) = (
                Run::at(pieces, start, region.len),
                Run::at(pieces, end.saturating_sub(1).max(start), region.len),
            ) else {
                loc = region.call.as_ref().map_or_else(Loc::default, |(_, site)| *site);
                continue;
            };
            loc = match first.piece.argument {
                Some(argument) if through_arguments && end <= first.end => {
                    first.project(argument, start, end)
                }
                _ => {
                    call = call.or(region.call.as_ref());
                    let head = first.project(first.piece.from, start, end);
                    let tail = last.project(last.piece.from, start, end);
                    self.join(head, tail)
                }
            };
        }
    }

    /// The range from `first` to `last`. An end that lies in a deeper expansion is taken at its call.
    fn join(&self, first: Loc, last: Loc) -> Loc {
        let (mut head, mut tail) = (first, last);
        while !self.same_text(head.start, tail.start) {
            let deeper = if head.start > tail.start { &mut head } else { &mut tail };
            match &self.region(deeper.start).call {
                Some((_, site)) => *deeper = *site,
                None => return first,
            }
        }
        if tail.end >= head.end { Loc { start: head.start, end: tail.end } } else { head }
    }

    /// Whether two offsets lie in one file or expansion.
    pub(crate) fn same_text(&self, a: u32, b: u32) -> bool {
        let region = self.region(a);
        (region.base..=region.base + region.len).contains(&b)
    }

    fn region(&self, offset: u32) -> &Region {
        // While text is being generated, the questions are nearly all about the file or the latest regions.
        if offset <= self.regions[0].len {
            return &self.regions[0];
        }
        let latest = &self.regions[self.regions.len().saturating_sub(16)..];
        let regions = if latest[0].base <= offset { latest } else { &self.regions };
        &regions[regions.partition_point(|region| region.base <= offset) - 1]
    }
}

/// A piece with its end.
struct Run {
    piece: Piece,
    end: u32,
}

impl Run {
    fn at(pieces: &[Piece], offset: u32, len: u32) -> Option<Run> {
        let next = pieces.partition_point(|piece| piece.at <= offset);
        let piece = *pieces.get(next.checked_sub(1)?)?;
        Some(Run { piece, end: pieces.get(next).map_or(len, |next| next.at) })
    }

    /// The part of `source` that the bytes `start..end` of this run stand for.
    fn project(&self, source: Loc, start: u32, end: u32) -> Loc {
        if source.len() != self.end - self.piece.at {
            return source;
        }
        let shift = |offset: u32| source.start + offset.clamp(self.piece.at, self.end) - self.piece.at;
        Loc { start: shift(start), end: shift(end) }
    }
}
