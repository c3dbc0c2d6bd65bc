//! GNU as's other way to write NEON: types on the operands, as in `vadd d0.i32, d1.i32, d2.i32`, and names
//! from `.dn` and `.qn`, which may carry a type and a lane. Such an instruction is rewritten to the usual one.

use smol_str::{SmolStr, format_smolstr};

use super::instruction::mnemonic;
use crate::assembler::Assembler;
use crate::instruction::words;
use crate::problem::Result;
use crate::text::{Cursor, lowercase, name_end, show};

/// The length of the `.i32` that `text` starts with, or 0.
fn type_length(text: &[u8]) -> usize {
    let [b'.', rest @ ..] = text else { return 0 };
    let name = lowercase(&rest[..name_end(rest, 0)]);
    let (kind, size) = name.split_at(name.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let is_kind = matches!(kind, b"" | b"i" | b"s" | b"u" | b"p" | b"f" | b"bf");
    if is_kind && matches!(size, b"8" | b"16" | b"32" | b"64") || *name == *b"f" { 1 + name.len() } else { 0 }
}

/// The length of the `s`, `d` or `q` register that `text` starts with, or 0.
fn register_length(text: &[u8]) -> usize {
    let length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    match &text[..length] {
        [b's' | b'd' | b'q' | b'S' | b'D' | b'Q', digits @ ..]
            if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) =>
        {
            length
        }
        _ => 0,
    }
}

/// The suffix of the mnemonic, from the type of each vector operand.
fn suffix(name: &[u8], types: &[&[u8]], ends_with_vector: bool) -> Vec<u8> {
    let is = |stems: &[&str]| stems.iter().any(|stem| name.starts_with(stem.as_bytes()));
    match types {
        _ if name.contains(&b'.') => Vec::new(),
        [to, from] if is(&["vcvt"]) => [*to, *from].concat(),
        // A shift's amounts are signed whatever is shifted.
        [.., shifted, _] if ends_with_vector && is(&["vshl", "vqshl", "vrshl", "vqrshl"]) => shifted.to_vec(),
        _ => types.last().copied().unwrap_or_default().to_vec(),
    }
}

impl Assembler<'_> {
    /// Reads what follows `name .dn` or `name .qn`: a register of `bank` or its number, a type and a lane.
    pub fn vector_alias(&mut self, cursor: &mut Cursor, bank: char) -> Result<SmolStr> {
        let start = cursor.token_start();
        let rest = &cursor.text[start..];
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        let written = &rest[..length];
        let mut register = match self.aliases.get(written) {
            Some(alias) => alias.register.clone(),
            None if written.iter().all(u8::is_ascii_digit) => format_smolstr!("{bank}{}", show(written)),
            None => show(&lowercase(written)).into(),
        };
        let name = &register.as_bytes()[..register_length(register.as_bytes())];
        if !register.starts_with(bank) || !self.environment.mode.isa().is_register(name) {
            return Err(cursor.expected(&format!("a `{bank}` register")));
        }
        self.record_alias_use(written, cursor.loc(start..start + length));
        let kind = &rest[length..][..type_length(&rest[length..])];
        cursor.at += length + kind.len();
        register = format_smolstr!("{register}{}", show(&lowercase(kind)));
        if cursor.eat(b'[') {
            let lane = match cursor.peek() {
                b']' => String::new(),
                _ => self.number_in(cursor, "the lane", 0..=7)?.to_string(),
            };
            cursor.expect(b']')?;
            register = format_smolstr!("{register}[{lane}]");
        }
        self.arm.has_vector_aliases = true;
        Ok(register)
    }

    /// Whether the instruction could have a type on an operand, or a name that stands for more than a register.
    #[inline]
    pub(super) fn may_have_typed_operands(&self, cursor: &Cursor) -> bool {
        self.arm.has_vector_aliases
            || cursor.text[cursor.at..]
                .windows(2)
                .any(|pair| pair[1] == b'.' && pair[0].is_ascii_alphanumeric())
    }

    pub(super) fn assemble_typed(&mut self, cursor: &Cursor) -> Result {
        let Some(text) = self.usual_spelling(cursor.text) else {
            return self.assemble_arm(self.instruction_at(cursor));
        };
        for range in words(cursor.text).skip(1) {
            self.record_alias_use(&cursor.text[range.clone()], cursor.loc(range));
        }
        self.assemble_arm(self.rewritten_instruction(cursor, &text))
    }

    /// `None` if `text` has it already.
    fn usual_spelling(&self, text: &[u8]) -> Option<Vec<u8>> {
        let name = lowercase(mnemonic(text));
        let (mut operands, mut types, mut copied, mut is_changed) =
            (Vec::new(), Vec::new(), name.len(), false);
        for range in words(text).skip(1) {
            let word = &text[range.clone()];
            let meaning = self.aliases.get(word).map_or(word, |alias| alias.register.as_bytes());
            let (register, more) = meaning.split_at(register_length(meaning));
            if register.is_empty() {
                continue;
            }
            let (own, lane) = more.split_at(type_length(more));
            let written = &text[range.end..][..type_length(&text[range.end..])];
            types.push(if written.is_empty() { own } else { written });
            operands.extend([&text[copied..range.start], register, lane].concat());
            copied = range.end + written.len();
            is_changed |= !more.is_empty() || !written.is_empty();
        }
        let rest = &text[copied..];
        is_changed.then(|| [&name, &suffix(&name, &types, rest.is_empty())[..], &operands, rest].concat())
    }
}
