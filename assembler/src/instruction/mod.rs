//! Takes an instruction through its table, and stores what comes out.
//!
//! Most instructions are finished at once. One that names a symbol leaves a fixup where a relocation can
//! fill its field. Any other is kept as text, and encoded again when addresses are known.

mod advice;
mod deferred;
mod memo;
mod operands;
mod repairs;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use addend_isa::{Effort, Encoder, Encoding, Features, Fixup, Mode, Operands, Rejection, Request, Value};
use addend_syntax::Loc;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use smol_str::SmolStr;

pub use self::deferred::Deferred;
pub use self::memo::Memo;
use self::operands::Reading;
pub use self::operands::words;
pub use self::repairs::offer_pool;
use crate::assembler::Assembler;
use crate::expression::Expr;
use crate::fixup::FixupKind;
use crate::problem::{Problem, Result};
use crate::sections::GapKind;
use crate::text::Cursor;

#[derive(Clone)]
pub struct Instruction<'t> {
    pub text: Cow<'t, [u8]>,
    /// The statement. Where `text` is not what was written, every part of it stands for the whole.
    pub loc: Loc,
    pub is_rewritten: bool,
    pub mode: Mode,
    pub request: Request,
    /// The expressions that have been read so far.
    pub operands: SmallVec<[Operand; 2]>,
}

#[derive(Clone)]
pub struct Operand {
    pub range: Range<usize>,
    pub expr: Expr,
    /// Such as `lo12`, or empty.
    pub modifier: SmolStr,
}

/// Why an instruction has no encoding.
pub struct Refusal {
    pub rejection: Box<Rejection>,
    /// The fault in an expression that led to it.
    cause: Option<Problem>,
}

/// A file has one instruction set, or else Arm and Thumb.
#[derive(Default)]
pub struct Encoders {
    by_mode: [Option<Box<Encoder<'static>>>; 2],
    /// Whether nobody will read a rejection.
    is_trying: bool,
    register_labels: OnceCell<FxHashSet<Box<[u8]>>>,
    /// Whether a described processor's instructions can change size in layout.
    pub can_grow: bool,
}

impl Instruction<'_> {
    #[inline]
    pub fn loc_of(&self, range: Range<usize>) -> Loc {
        if self.is_rewritten { self.loc } else { Loc::at(self.loc.start, range) }
    }
}

impl Assembler<'_> {
    /// The statement as an instruction of the current set.
    #[inline]
    pub fn instruction_at<'t>(&self, cursor: &Cursor<'t>) -> Instruction<'t> {
        let features = if self.options.any_extension { Features::ALL } else { self.environment.features };
        let request = Request { features, ..Request::default() };
        let (text, loc, mode) = (cursor.text.into(), cursor.statement(), self.environment.mode);
        Instruction { text, loc, is_rewritten: false, mode, request, operands: SmallVec::new() }
    }

    /// An instruction that takes the statement's place.
    pub fn rewritten_instruction<'t>(&self, cursor: &Cursor<'t>, text: &'t [u8]) -> Instruction<'t> {
        Instruction { text: text.into(), is_rewritten: true, ..self.instruction_at(cursor) }
    }

    /// Encodes and stores an instruction. See [`Self::emit_instruction`] for `may_grow`.
    #[inline]
    pub fn assemble_instruction(&mut self, mut instruction: Instruction, may_grow: bool) -> Result {
        match self.encode(&mut instruction) {
            Ok(encoding) => {
                self.emit_instruction(&instruction, &encoding, may_grow);
                Ok(())
            }
            Err(refusal) => Err(self.refuse(&instruction, refusal)),
        }
    }

    /// Stores nothing, so it can be tried again with another request. Each expression is read only once.
    #[inline]
    pub fn encode(&mut self, instruction: &mut Instruction) -> std::result::Result<Encoding, Refusal> {
        let vacancy = match self.memo.find(&instruction.text, instruction.mode, &instruction.request) {
            Ok(encoding) if encoding.fixup.as_ref().is_none_or(|it| self.is_symbolic(instruction, it)) => {
                return Ok(encoding);
            }
            Ok(_) => None,
            Err(vacancy) => vacancy,
        };
        self.with_encoder(instruction.mode, |this, encoder| {
            let Instruction { text, loc, request, operands, is_rewritten, .. } = instruction;
            let mut reading = Reading { assembler: this, text, base: loc.start, operands, problem: None };
            let outcome = encoder.encode(text, request, &mut reading);
            if let (Ok(encoding), Some(vacancy), None) = (&outcome, vacancy, &reading.problem) {
                reading.assembler.memo.keep(vacancy, text, encoding, reading.operands.len());
            }
            outcome
                .map_err(|rejection| Refusal { rejection, cause: reading.problem.filter(|_| !*is_rewritten) })
        })
    }

    /// Reads the operand of a remembered `fixup`, and tells whether it needs that fixup here too.
    #[inline]
    fn is_symbolic(&mut self, instruction: &mut Instruction, fixup: &Fixup) -> bool {
        let Instruction { text, loc, operands, .. } = instruction;
        let mut reading = Reading { assembler: self, text, base: loc.start, operands, problem: None };
        matches!(reading.expression(fixup.range.start), Some((Value::Symbolic { id: 0, .. }, _)))
    }

    /// As [`Self::encode`], with no time spent on saying why not.
    pub fn try_encode(&mut self, instruction: &mut Instruction) -> Option<Encoding> {
        self.trying(|this| this.encode(instruction).ok())
    }

    fn trying<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.encoders.is_trying = true;
        let result = work(self);
        self.encoders.is_trying = false;
        result
    }

    pub fn is_mnemonic(&mut self, word: &[u8]) -> bool {
        self.with_encoder(self.environment.mode, |_, encoder| encoder.is_mnemonic(word))
    }

    #[inline]
    fn with_encoder<T>(&mut self, mode: Mode, work: impl FnOnce(&mut Self, &mut Encoder<'static>) -> T) -> T {
        let index = usize::from(mode == Mode::T32);
        let mut encoder =
            self.encoders.by_mode[index].take().unwrap_or_else(|| Box::new(Encoder::new(mode.isa())));
        encoder.effort = match self.encoders.is_trying {
            true => Effort::None,
            false if self.has_time_for_advice() => Effort::Full,
            false => Effort::Brief,
        };
        let result = work(self, &mut encoder);
        self.encoders.by_mode[index] = Some(encoder);
        result
    }

    /// With `may_grow`, an instruction that names a symbol gets its size from layout, starting from this one.
    #[inline]
    pub fn emit_instruction(&mut self, instruction: &Instruction, encoding: &Encoding, may_grow: bool) {
        self.begin_encoded(instruction, encoding);
        let Some(fixup) = &encoding.fixup else { return self.emit(&encoding.bytes) };
        let (expr, loc) =
            (instruction.operands[fixup.id as usize].expr, instruction.loc_of(fixup.range.clone()));
        match fixup.kind {
            _ if may_grow && !self.sections.stream().is_zero_fill => {
                let deferred = self.defer(instruction, encoding);
                return self.emit_gap(GapKind::Instruction(deferred), encoding.bytes.len() as u64, loc);
            }
            Some(kind) => self.add_fixup(FixupKind::Relocation(kind), expr, loc),
            None => self.encode_later(instruction, encoding, expr, loc),
        }
        self.emit(&encoding.bytes);
    }

    /// Has the bytes that come next encoded again, once `expr` has its value.
    pub fn encode_later(&mut self, instruction: &Instruction, encoding: &Encoding, expr: Expr, loc: Loc) {
        let deferred = self.defer(instruction, encoding);
        self.add_fixup(FixupKind::Instruction { deferred, size: encoding.bytes.len() as u8 }, expr, loc);
    }

    /// All that comes before an instruction's bytes.
    #[inline]
    pub fn begin_encoded(&mut self, instruction: &Instruction, encoding: &Encoding) {
        self.begin_instruction(instruction.loc);
        if self.index.is_some() {
            self.record_operands(instruction, encoding.fixup.as_ref().map(|fixup| fixup.range.clone()));
        }
    }

    /// Notes that code from the statement at `loc` comes next.
    #[inline]
    pub fn begin_instruction(&mut self, loc: Loc) {
        self.begin(Some(self.environment.mode), loc);
        self.place_pending_row();
        self.note_own_line(loc);
    }

    /// The error for an instruction that has no encoding. It keeps its likely room.
    #[cold]
    pub fn refuse(&mut self, instruction: &Instruction, refusal: Refusal) -> Problem {
        self.skip_instruction(instruction.loc, refusal.rejection.size);
        self.record_operands(instruction, Some(0..instruction.text.len()));
        self.explain_refusal(instruction, refusal)
    }

    /// Leaves room for an instruction that has an error, so that later labels stay where they would be.
    pub fn skip_instruction(&mut self, loc: Loc, size: usize) {
        self.begin_instruction(loc);
        self.emit_integer(0, size.min(8) as u8);
    }
}
