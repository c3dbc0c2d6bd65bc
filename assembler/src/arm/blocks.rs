//! IT and VPT blocks: those that are written, and those that `-mimplicit-it` makes.

use addend_isa::{Encoding, Predicate, RejectionKind, ThumbContext};
use addend_syntax::Loc;

use super::instruction::mnemonic;
use crate::assembler::Assembler;
use crate::codes;
use crate::instruction::{Instruction, Refusal};
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::text::{Cursor, lowercase, show};

/// By their numbers, and then the other names of two.
const CONDITIONS: [&str; 17] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "cs", "cc"];

#[derive(Clone, Default)]
pub struct Blocks {
    pub context: ThumbContext,
    /// The instruction that opened the block.
    opener: Loc,
    implicit: Option<Implicit>,
}

/// An `it` that the assembler made, and that the next instruction may still join.
#[derive(Clone, Copy)]
struct Implicit {
    at: Position,
    /// Where its last instruction ends.
    end: Position,
    condition: u8,
    count: u8,
}

impl Blocks {
    /// Something can jump here, so no implicit block may go on.
    pub fn meet_label(&mut self) {
        self.implicit = None;
    }
}

pub fn is_condition(name: &[u8]) -> bool {
    CONDITIONS.iter().any(|condition| name.eq_ignore_ascii_case(condition.as_bytes()))
}

fn suffix(predicate: Predicate) -> &'static str {
    match predicate {
        Predicate::Condition(condition) => CONDITIONS[usize::from(condition.min(14))],
        Predicate::Then => "t",
        Predicate::Else => "e",
    }
}

/// Whether a Thumb instruction writes `pc`.
fn is_branch(bytes: &[u8]) -> bool {
    match *bytes {
        [low, 0x44 | 0x46] => low & 0x87 == 0x87,
        [_, 0x47 | 0xbd | 0xe0..=0xe7] => true,
        [0xde, 0xf3, _, 0x8f] => true,
        [_, 0xf0..=0xf7, low, high] => high & 0x90 == 0x90 || high & 0xd0 == 0xc0 && low & 1 == 0,
        [low, 0xf8, _, high] => low & 0x70 == 0x50 && high >> 4 == 15,
        [0xd0..=0xdf, 0xe8, low, 0xf0] => low >> 5 == 0,
        [0x9f, 0xe8, ..] => false,
        [low, 0xe8 | 0xe9, _, high] => low & 0x50 == 0x10 && high >> 7 == 1,
        _ => false,
    }
}

impl Assembler<'_> {
    /// Moves past an instruction that has been stored.
    #[inline]
    pub(super) fn step_block(&mut self, bytes: &[u8], loc: Loc) -> Result {
        let blocks = &mut self.arm.blocks;
        if let Some(implicit) = &mut blocks.implicit {
            (implicit.end, implicit.count) = (self.sections.here(), implicit.count + 1);
            blocks.implicit.take_if(|implicit| implicit.count == 4 || is_branch(bytes));
            return Ok(());
        }
        let remaining = blocks.context.remaining();
        blocks.context.advance(bytes);
        if remaining == 0 {
            blocks.opener = loc;
        } else if remaining > 1 && is_branch(bytes) {
            let message = "a branch has to be the last instruction of its IT block";
            return Err(
                Problem::error(codes::UNPREDICTABLE, loc, message).with_related(blocks.opener, "the block")
            );
        }
        Ok(())
    }

    /// Adds the instruction to the open implicit block, if it can go there. If not, that block ends.
    #[inline]
    pub(super) fn extend_implicit_block(&mut self, instruction: &mut Instruction) -> Option<Encoding> {
        let implicit = self.arm.blocks.implicit.take().filter(|it| it.end == self.sections.here())?;
        let (condition, encoding) =
            [implicit.condition, implicit.condition ^ 1].into_iter().find_map(|condition| {
                Some((condition, self.encode_in(instruction, Predicate::Condition(condition).bits())?))
            })?;
        // A `bkpt` fits any block, but runs whatever the condition.
        if matches!(*encoding.bytes, [_, 0xbe]) {
            return Some(encoding);
        }
        let (mask, last) =
            (self.sections.stream().bytes.get_mut(implicit.at.offset as usize)?, 4 - implicit.count);
        *mask = *mask & !(1 << last) | (condition & 1) << last | 1 << (last - 1);
        self.arm.blocks.implicit = Some(implicit);
        Some(encoding)
    }

    /// Puts an `it` before an instruction that lacks only that, if the flags allow.
    pub(super) fn open_implicit_block(
        &mut self,
        instruction: &mut Instruction,
        refusal: &Refusal,
    ) -> Option<Encoding> {
        let RejectionKind::Context(wanted) = refusal.rejection.kind else { return None };
        let predicate @ Predicate::Condition(condition) = Predicate::from_bits(wanted)? else { return None };
        if !self.options.implicit_it || self.arm.blocks.context.remaining() > 0 {
            return None;
        }
        let encoding = self.encode_in(instruction, predicate.bits())?;
        // Before Thumb-2 there is no `it`.
        self.core().accepts("thumb2").then_some(())?;
        self.begin_instruction(instruction.loc);
        let at = self.sections.here();
        self.emit(&[condition << 4 | 8, 0xbf]);
        self.arm.blocks.implicit = Some(Implicit { at, end: at, condition, count: 0 });
        Some(encoding)
    }

    /// The error for a suffix that is not the one that the block has `given`.
    #[cold]
    pub(super) fn refuse_predicate(
        &mut self,
        instruction: &Instruction,
        mut refusal: Refusal,
        given: Option<Predicate>,
        wanted: Option<Predicate>,
    ) -> Problem {
        let name = show(&lowercase(mnemonic(&instruction.text))).into_owned();
        let Some(given) = given else {
            let mut opener = None;
            refusal.rejection.message = match wanted {
                Some(Predicate::Condition(_)) if !self.core().accepts("thumb2") => {
                    format!("{} has no IT blocks, so only a branch can have a condition", self.core().name())
                }
                Some(wanted @ Predicate::Condition(_)) => {
                    let it = opener.insert(format!("it {}", suffix(wanted)));
                    format!(
                        "in Thumb code `{name}` needs `{it}` before it, or the flag `-mimplicit-it=always`"
                    )
                }
                _ => format!("`{name}` has to be in a block that `vpt` or `vpst` opens"),
            };
            let problem = self.refuse(instruction, refusal);
            return opener
                .into_iter()
                .fold(problem, |problem, it| problem.with_line_before(instruction.loc, it));
        };
        let block = if matches!(given, Predicate::Condition(_)) { "an IT" } else { "a VPT" };
        let spelling = self.spelling_with(instruction, &name, suffix(given));
        refusal.rejection.message = match &spelling {
            Some(spelling) => {
                format!("here {block} block gives the suffix `{}`: write `{spelling}`", suffix(given))
            }
            None => format!("`{name}` cannot be in {block} block"),
        };
        refusal.rejection.replacement = spelling;
        self.refuse(instruction, refusal).with_related(self.arm.blocks.opener, "the block")
    }

    /// The mnemonic with `suffix` added, or in the place of another, if the instruction then fits its block.
    fn spelling_with(&mut self, instruction: &Instruction, name: &str, suffix: &str) -> Option<String> {
        let (stem, types) = name.split_at(name.find('.').unwrap_or(name.len()));
        let stems = [Some(stem), stem.get(..stem.len().saturating_sub(suffix.len()))];
        stems.into_iter().flatten().map(|stem| format!("{stem}{suffix}{types}")).find(|spelling| {
            let text = [spelling.as_bytes(), &instruction.text[name.len()..]].concat().into();
            let mut changed =
                Instruction { text, is_rewritten: true, operands: Default::default(), ..*instruction };
            let mentions = self.mentions.len();
            let fits = self.encode(&mut changed).is_ok();
            self.mentions.truncate(mentions);
            fits
        })
    }

    /// Arm code may have `it`, for a source that serves Thumb too. It makes no bytes.
    pub(super) fn is_if_then(&self, cursor: &Cursor) -> bool {
        let name = mnemonic(cursor.text);
        name.len() <= 5
            && name[2..].iter().all(|letter| b"teTE".contains(letter))
            && is_condition(cursor.text[name.len()..].trim_ascii())
    }

    pub(super) fn check_block_is_closed(&mut self) {
        if let count @ 1.. = self.arm.blocks.context.remaining() {
            let message = format!("the file ends {count} short of this block's instructions");
            self.report(Problem::warning(codes::UNBALANCED, self.arm.blocks.opener, message));
        }
    }
}
