//! Takes an Arm or Thumb instruction to its table with the right context, and explains a refusal.

use addend_isa::{Encoder, Encoding, Features, Mode, Predicate, RejectionKind};

use crate::assembler::Assembler;
use crate::assembler::Stop;
use crate::codes;
use crate::directives::{Directive, directive, for_each};
use crate::instruction::{Instruction, Refusal};
use crate::pool::literal_sign;
use crate::problem::{Problem, Result};
use crate::text::{Cursor, lowercase, show};

/// The bit of the tables' context that allows the spellings from before the unified syntax.
const DIVIDED: u64 = 1;

pub const DIRECTIVES: &[Directive] = &[
    directive(".inst", "value, ...", "Stores each value as an instruction.", |a, c| a.raw_arm(c, None)),
    directive(".inst.n", "value, ...", "Stores each value as a 16-bit Thumb instruction.", |a, c| {
        a.raw_arm(c, Some(2))
    }),
    directive(".inst.w", "value, ...", "Stores each value as a 32-bit Thumb instruction.", |a, c| {
        a.raw_arm(c, Some(4))
    }),
];

/// The first word of an instruction, with its suffixes.
pub fn mnemonic(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'.').count()]
}

/// Whether this is 16-bit arithmetic with an `s`, which GNU as refuses in the divided syntax.
fn is_unified(text: &[u8], encoding: &Encoding) -> bool {
    let name = lowercase(mnemonic(text));
    matches!(*encoding.bytes, [_, ..0x44])
        && name.ends_with(b"s")
        && !matches!(&name[..], b"movs" | b"cmps" | b"cmns" | b"tsts")
}

impl Assembler<'_> {
    #[inline]
    pub fn arm_instruction(&mut self, cursor: &mut Cursor) -> Result {
        let letter = |at: usize| cursor.text.get(at).map_or(0, u8::to_ascii_lowercase);
        let mut instruction = self.instruction_at(cursor);
        match [letter(0), letter(1), letter(2)] {
            [b'l', b'd', b'r'] | [b'v' | b'f', b'l', b'd'] if let Some(sign) = literal_sign(cursor.text) => {
                return self.arm_literal_load(cursor, sign);
            }
            [b'v', ..] if let Some(text) = self.without_quad_suffix(cursor.text) => {
                return self.arm_instruction(&mut Cursor { text: &text, ..*cursor });
            }
            [b'v', ..] if self.may_have_typed_operands(cursor) => return self.assemble_typed(cursor),
            [b'b', b'k', b'p'] => {}
            [b'b', ..] if self.may_branch_to_number(cursor) => return self.branch_to_expression(cursor),
            [b'a', b'd', b'r'] if self.is_long_address(cursor) => return self.long_address(cursor),
            [b'i', b't', _] if instruction.mode == Mode::A32 && self.is_if_then(cursor) => return Ok(()),
            // The hint is for a processor that is known to have it.
            [b'n', b'o', b'p']
                if instruction.request.features == Features::ALL && !cursor.text.contains(&b'.') =>
            {
                instruction.request.features = self.core().declared();
            }
            _ => {}
        }
        self.assemble_arm(instruction)
    }

    /// `vaddq.i8` is `vadd.i8`. A space takes the place of the letter, so that the operands stay where they are.
    #[inline]
    fn without_quad_suffix(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let last = text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count() - 1;
        if !text[last].eq_ignore_ascii_case(&b'q') || self.is_mnemonic(mnemonic(text)) {
            return None;
        }
        let (name, operands) = text.split_at(mnemonic(text).len());
        let plain = [&name[..last], &name[last + 1..], b" ", operands].concat();
        self.is_mnemonic(mnemonic(&plain)).then_some(plain)
    }

    #[inline]
    pub(super) fn assemble_arm(&mut self, mut instruction: Instruction) -> Result {
        if instruction.mode == Mode::T32 {
            return self.assemble_thumb(instruction);
        }
        // No Arm instruction means one thing in the divided syntax and another in the unified one.
        instruction.request.context = DIVIDED;
        let encoding =
            self.encode(&mut instruction).map_err(|refusal| self.refuse_arm(&instruction, refusal))?;
        self.emit_arm(&instruction, &encoding);
        Ok(())
    }

    #[inline]
    fn assemble_thumb(&mut self, mut instruction: Instruction) -> Result {
        instruction.request.context =
            self.arm.blocks.context.bits() | u64::from(self.arm.is_divided == Some(true));
        let encoded = match self.extend_implicit_block(&mut instruction) {
            Some(encoding) => Ok(encoding),
            None => {
                self.encode(&mut instruction).or_else(|refusal| self.reconsider(&mut instruction, refusal))
            }
        };
        let mut encoding = encoded.map_err(|refusal| self.refuse_arm(&instruction, refusal))?;
        if encoding.fixup.is_some() {
            encoding = self.emit_thumb_reference(&mut instruction, encoding);
        } else {
            self.emit_instruction(&instruction, &encoding, false);
        }
        if let Some(problem) = self.arm.unless_divided.take_if(|_| is_unified(&instruction.text, &encoding)) {
            self.report(problem.with_related(instruction.loc, "this is in the unified syntax"));
        }
        self.step_block(&encoding.bytes, instruction.loc)
    }

    /// Looks for another way to read a Thumb instruction that has no encoding as it stands.
    #[cold]
    fn reconsider(
        &mut self,
        instruction: &mut Instruction,
        refusal: Refusal,
    ) -> std::result::Result<Encoding, Refusal> {
        if let Some(encoding) = self.open_implicit_block(instruction, &refusal) {
            return Ok(encoding);
        }
        if self.arm.is_divided.is_none() && self.encode_in(instruction, DIVIDED).is_some() {
            // The lines above were read with the wrong meaning, if only in what they do to the flags.
            (self.arm.must_restart_divided, self.stop) = (true, Some(Stop::Abandon));
        }
        Err(refusal)
    }

    /// Encodes with more bits of context, which the instruction keeps if they help.
    pub(super) fn encode_in(&mut self, instruction: &mut Instruction, more: u64) -> Option<Encoding> {
        let old = instruction.request.context;
        instruction.request.context |= more;
        let encoding = self.try_encode(instruction);
        if encoding.is_none() {
            instruction.request.context = old;
        }
        encoding
    }

    #[cold]
    fn refuse_arm(&mut self, instruction: &Instruction, mut refusal: Refusal) -> Problem {
        let (rejection, predicate) = (&mut *refusal.rejection, self.arm.blocks.context.predicate());
        self.arm.blocks.context.advance(&[]);
        let name = show(mnemonic(&instruction.text));
        match &rejection.kind {
            RejectionKind::Feature(feature) => {
                rejection.message += &format!(", which {} lacks", self.core().describe(feature));
            }
            RejectionKind::Context(wanted)
                if predicate.is_none() && Predicate::from_bits(*wanted).is_none() =>
            {
                let (stem, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
                let spelling = format!("{stem}s{suffix}");
                rejection.message = match suffix.is_empty() {
                    true => format!("{} has no `{name}` that leaves the flags alone", self.core().name()),
                    false => format!("`{name}` has no 16-bit form that leaves the flags alone"),
                };
                if self.is_mnemonic(spelling.as_bytes()) {
                    rejection.message += &format!(": write `{spelling}`");
                    rejection.replacement = Some(spelling);
                }
            }
            RejectionKind::Context(wanted) => {
                let wanted = Predicate::from_bits(*wanted);
                return self.refuse_predicate(instruction, refusal, predicate, wanted);
            }
            RejectionKind::Immediate if name.starts_with("mov") && !name.starts_with("movt") => {
                rejection.message += "; `ldr r, =value` loads any value";
            }
            RejectionKind::UnknownMnemonic if self.has_time_for_advice() => {
                if let Some(message) = self.explain_mnemonic(&name) {
                    (rejection.message, rejection.replacement) = (message, None);
                }
            }
            _ => {}
        }
        self.refuse(instruction, refusal)
    }

    /// What is wrong with a mnemonic that is not misspelled.
    fn explain_mnemonic(&mut self, name: &str) -> Option<String> {
        let typed =
            |kind: &&str| !name.contains('.') && self.is_mnemonic(format!("{name}.{kind}").as_bytes());
        if let Some(kind) = ["f32", "i32", "s32", "s16", "8", "f32.s32"].into_iter().find(typed) {
            return Some(format!("`{name}` needs a type, as in `{name}.{kind}`"));
        }
        let (other, state) = match self.environment.mode {
            Mode::A32 => (Mode::T32, "Thumb code, after `.thumb`"),
            _ => (Mode::A32, "Arm code, after `.arm`"),
        };
        let is_other = Encoder::new(other.isa()).is_mnemonic(name.as_bytes());
        is_other.then(|| format!("`{name}` exists only in {state}"))
    }

    fn raw_arm(&mut self, cursor: &mut Cursor, size: Option<u8>) -> Result {
        if self.environment.mode == Mode::A32 {
            let message = "only a Thumb instruction has a width: write `.inst`";
            return match size {
                Some(2) => Err(Problem::error(codes::BAD_OPERAND, cursor.statement(), message)),
                _ => self.raw_instructions(cursor, 4),
            };
        }
        self.begin_instruction(cursor.statement());
        for_each(cursor, |cursor| {
            let most = if size == Some(2) { u16::MAX.into() } else { u32::MAX.into() };
            let value = self.number_in(cursor, "the instruction", 0..=most)? as u32;
            let is_wide = size.map_or(value > u16::MAX.into(), |size| size == 4);
            let (value, size) = if is_wide { (value.rotate_left(16), 4) } else { (value, 2) };
            self.emit_integer(value.into(), size);
            self.arm.blocks.context.advance(&value.to_le_bytes()[..size.into()]);
            Ok(())
        })
    }
}
