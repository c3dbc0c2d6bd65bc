//! From the text of one instruction to its bytes.
//!
//! The rows for a mnemonic are tried in the order of the table, and the first that fits wins. Only when
//! none fits are they run again, with notes taken, to find out what to tell the user.

mod complete;
mod explain;
mod line;
mod lists;
mod matcher;
mod spell;
mod values;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

pub use self::complete::{Completions, Suggestion};
use self::line::{Line, Scratch};
use self::matcher::{Matcher, Progress, Trace};
use self::spell::Candidate;
use super::bits::{Bits, CONTEXT_SHIFT};
use super::word::{Key, is_word_byte};
use super::{Features, Isa, RowId};
use crate::RelocKind;

/// Where an instruction stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub features: Features,
    /// The description's `context` fields, the first in the lowest bits.
    pub context: u64,
    /// Rows of fewer bytes are passed over.
    pub min_size: usize,
    /// Only its low bits matter for encoding, so an offset in an aligned section will do.
    pub address: u64,
}

impl Default for Request {
    fn default() -> Request {
        Request { features: Features::ALL, context: 0, min_size: 0, address: 0 }
    }
}

impl Request {
    pub(super) fn context_bits(&self) -> Bits {
        Bits::part(u128::from(self.context) << CONTEXT_SHIFT, u128::MAX << CONTEXT_SHIFT)
    }
}

/// What only the assembler knows about an instruction's operands.
pub trait Operands {
    /// The register that `.req` gave this name to.
    fn register_alias(&self, name: &[u8]) -> Option<SmolStr>;

    /// Whether this part of the text, which is spelled like a register, also names a symbol.
    fn is_symbol(&mut self, _range: Range<usize>) -> bool {
        false
    }

    /// Reads the expression at this offset of the text, and says where it ends.
    ///
    /// This is asked at most once for an offset, but may be a guess: the word could turn out to be a
    /// keyword of another row. Only the [`Fixup`] shows that a symbolic value was used.
    fn expression(&mut self, at: usize) -> Option<(Value, usize)>;
}

/// For text with nothing but registers and plain numbers.
pub struct NoSymbols;

impl Operands for NoSymbols {
    fn register_alias(&self, _: &[u8]) -> Option<SmolStr> {
        None
    }

    fn expression(&mut self, _: usize) -> Option<(Value, usize)> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Number(i64),
    /// A label, this many bytes from the start of the instruction.
    Distance(i64),
    /// Not known yet. `modifier` is such as `lo12`, or empty; `id` comes back in the [`Fixup`].
    Symbolic {
        modifier: SmolStr,
        id: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub bytes: SmallVec<[u8; 8]>,
    pub fixup: Option<Fixup>,
    pub row: RowId,
}

/// A symbolic operand, whose field is left as 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fixup {
    pub id: u32,
    pub range: Range<usize>,
    /// `None` where no relocation can fill the field: the bytes only hold the place, and the text has to
    /// be encoded again once the value is known.
    pub kind: Option<RelocKind>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub kind: RejectionKind,
    pub range: Range<usize>,
    pub message: String,
    /// How many bytes the instruction would most likely take.
    pub size: usize,
    /// What was probably meant in place of `range`.
    pub replacement: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RejectionKind {
    UnknownMnemonic,
    /// An operand of the wrong kind, or one too many or too few.
    Operand,
    /// A number that the field cannot hold.
    Immediate,
    /// A label that is too far away, or not aligned.
    Reach,
    /// A relocation modifier that the instruction does not take.
    Modifier,
    Unpredictable,
    /// The instruction needs this extension or architecture.
    Feature(SmolStr),
    /// The instruction would be right in this context.
    Context(u64),
}

type Match<'c, 'i> = Option<(&'c Candidate<'i>, Progress)>;

#[inline]
fn first_match<'c, 'i>(
    isa: &'i Isa,
    candidates: &'c [Candidate<'i>],
    line: &mut Line,
    request: &Request,
) -> Match<'c, 'i> {
    let mut first: Match = None;
    let initial = line.token(0).key.initial();
    for candidate in candidates.iter().filter(|candidate| candidate.may_start_with(isa, initial)) {
        let Some(done) = Matcher::new(isa, candidate, line, request, None).run() else { continue };
        // A word taken for an unknown constant gives way to a later row that has it as a keyword.
        if first.is_none() || done.symbolic.is_none() {
            first = Some((candidate, done));
        }
        if !first.is_some_and(|(_, done)| done.is_postponed()) {
            break;
        }
    }
    first
}

/// Tries the rarer ways to read a line that fits no row.
#[cold]
fn second_match<'c, 'i>(
    isa: &'i Isa,
    candidates: &'c [Candidate<'i>],
    line: &mut Line,
    request: &Request,
) -> Match<'c, 'i> {
    if line.admit_symbols()
        && let Some(found) = first_match(isa, candidates, line, request)
    {
        return Some(found);
    }
    // A suffix on the mnemonic is that of the first vector. Where an instruction widens or narrows, as
    // `xtn.4h v0, v1` does, it leaves the others to be found: one for the last vector, and one for those between.
    let shared = line.shared_suffixes();
    let (&last, between) = shared.get(1..)?.split_last()?;
    let suffixes = isa.shared_suffix_table(1)?;
    let written: Vec<Key> = shared.iter().map(|&index| line.token(index).key).collect();
    for middle in suffixes.texts() {
        between.iter().for_each(|&index| line.change_suffix(index, middle.as_bytes()));
        for end in suffixes.texts() {
            line.change_suffix(last, end.as_bytes());
            if let Some(found) = first_match(isa, candidates, line, request) {
                return Some(found);
            }
        }
    }
    shared.into_iter().zip(written).for_each(|(index, key)| line.set_key(index, key));
    None
}

/// Keeps what it has learned about each mnemonic, so one should serve a whole file.
pub struct Encoder<'i> {
    isa: &'i Isa,
    mnemonics: FxHashMap<Key, (SmolStr, Rc<[Candidate<'i>]>)>,
    scratch: Scratch,
    pub effort: Effort,
}

/// How much work goes into a [`Rejection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Nobody will read it.
    None,
    /// It leaves out the advice that takes a search.
    Brief,
    Full,
}

impl<'i> Encoder<'i> {
    pub fn new(isa: &'i Isa) -> Encoder<'i> {
        Encoder { isa, mnemonics: FxHashMap::default(), scratch: Scratch::default(), effort: Effort::Full }
    }

    /// `text` starts with the mnemonic, and has no label or comment.
    pub fn encode(
        &mut self,
        text: &[u8],
        request: &Request,
        operands: &mut dyn Operands,
    ) -> Result<Encoding, Box<Rejection>> {
        let (isa, effort) = (self.isa, self.effort);
        let (candidates, mut line) = self.prepare(text, operands);
        let Some((candidate, done)) = first_match(isa, &candidates, &mut line, request)
            .or_else(|| second_match(isa, &candidates, &mut line, request))
        else {
            if effort == Effort::None {
                let (kind, message) = (RejectionKind::Operand, String::new());
                return Err(Box::new(Rejection {
                    kind,
                    range: 0..text.len(),
                    message,
                    size: 0,
                    replacement: None,
                }));
            }
            let trace = Trace::of(isa, &candidates, &mut line, request);
            let is_brief = effort == Effort::Brief;
            return Err(Box::new(explain::rejection(isa, &candidates, &trace, &line, request, is_brief)));
        };
        let fixup = done.symbolic.and_then(|(token, kind)| line.fixup(token, kind));
        Ok(Encoding {
            bytes: isa.order.store(done.bits.value as u64, candidate.head.size),
            fixup,
            row: candidate.row,
        })
    }

    /// Whether some row has this mnemonic, whatever the features.
    pub fn is_mnemonic(&mut self, name: &[u8]) -> bool {
        !self.candidates(name).is_empty()
    }

    fn prepare<'a>(
        &'a mut self,
        text: &'a [u8],
        operands: &'a mut dyn Operands,
    ) -> (Rc<[Candidate<'i>]>, Line<'a>) {
        let length = text.iter().take_while(|&&byte| is_word_byte(byte) || byte == b'.').count();
        let mut candidates = self.candidates(&text[..length]);
        // Apple's `add.4s v0, v1, v2` gives every vector's arrangement once, on the mnemonic.
        let dot = text[..length].iter().position(|byte| *byte == b'.');
        let shared = dot.filter(|_| candidates.is_empty() && self.isa.shared_suffix.is_some());
        if let Some(dot) = shared {
            candidates = self.candidates(&text[..dot]);
        }
        let mut line = Line::new(self.isa, text, length, operands, &mut self.scratch);
        if shared.is_some_and(|dot| !line.share_suffix(self.isa, dot..length)) {
            candidates = Rc::new([]);
        }
        (candidates, line)
    }

    fn candidates(&mut self, mnemonic: &[u8]) -> Rc<[Candidate<'i>]> {
        let key = Key::new(mnemonic);
        match self.mnemonics.get(&key) {
            Some((name, found)) if key.is_exact() || name.as_bytes().eq_ignore_ascii_case(mnemonic) => {
                found.clone()
            }
            _ => {
                let name = SmolStr::new(String::from_utf8_lossy(mnemonic).to_ascii_lowercase());
                let found: Rc<[Candidate]> = self.isa.candidates(&name).into();
                self.mnemonics.insert(key, (name, found.clone()));
                found
            }
        }
    }
}
