//! An instruction's operands as tokens, split once for all the rows that try them.

use std::borrow::Cow;
use std::ops::Range;

use super::{Fixup, Operands, Value};
use crate::table::Isa;
use crate::table::names::{Name, Names};
use crate::table::word::{Key, is_word_byte};
use crate::{Arch, RelocKind};

#[derive(Clone, Copy)]
pub struct Token {
    pub key: Key,
    pub start: usize,
    pub end: usize,
    pub is_register: bool,
}

#[derive(Clone)]
pub struct Expression {
    pub value: Value,
    /// Tells `-0` from `0`.
    pub minus: bool,
    /// The token after it.
    pub next: usize,
}

/// Storage that outlives one line, so that a line allocates nothing.
#[derive(Default)]
pub struct Scratch {
    tokens: Vec<Token>,
    /// What the assembler said of the expression at each token that it was asked about.
    asked: Vec<(usize, Option<Expression>)>,
}

pub struct Line<'a> {
    pub text: &'a [u8],
    pub mnemonic_length: usize,
    optional_hash: bool,
    operands: &'a mut dyn Operands,
    scratch: &'a mut Scratch,
}

impl<'a> Line<'a> {
    pub fn new(
        isa: &Isa,
        text: &'a [u8],
        start: usize,
        operands: &'a mut dyn Operands,
        scratch: &'a mut Scratch,
    ) -> Self {
        scratch.tokens.clear();
        scratch.asked.clear();
        let (registers, mut at) = (isa.register_keys(), start);
        while let Some(&first) = text.get(at) {
            if first.is_ascii_whitespace() {
                at += 1;
                continue;
            }
            let (key, length) = Key::of_token(&text[at..]);
            let end = at + length;
            let mut token = Token { key, start: at, end, is_register: false };
            if first.is_ascii_alphabetic() || first == b'_' {
                token.is_register = registers.contains(&token.key);
                if !token.is_register
                    && let Some(register) = operands.register_alias(&text[at..end])
                {
                    (token.key, token.is_register) = (Key::new(register.as_bytes()), true);
                }
                // GNU as takes `%r0` for `r0`.
                let is_sign = |last: &mut Token| last.key == Key::punctuation(b'%') && last.end == at;
                if token.is_register && isa.arch == Some(Arch::Arm) {
                    token.start = scratch.tokens.pop_if(is_sign).map_or(at, |sign| sign.start);
                }
            }
            scratch.tokens.push(token);
            at = end;
        }
        let end = scratch.tokens.last().map_or(start, |last| last.end);
        scratch.tokens.push(Token { key: Key::END, start: end, end, is_register: false });
        Line { text, mnemonic_length: start, optional_hash: isa.has_optional_hash(), operands, scratch }
    }

    /// Gives each register of the description's `shared-suffix` table this suffix, or for one lane, its
    /// last letter. Says whether there was any.
    pub fn share_suffix(&mut self, isa: &Isa, suffix: Range<usize>) -> bool {
        let Some(names) = isa.shared_suffix_table(0) else { return false };
        let (whole, lane) =
            (Key::new(&self.text[suffix.clone()]), Key::new(&[b'.', self.text[suffix.end - 1]]));
        let old = std::mem::take(&mut self.scratch.tokens);
        for (index, token) in old.iter().enumerate() {
            self.scratch.tokens.push(*token);
            if token.is_register && names.find(token.key, b"").is_some() {
                let key = if old[index + 1].key == Key::punctuation(b'[') { lane } else { whole };
                self.scratch.tokens.push(Token { key, start: token.end, is_register: false, ..*token });
            }
        }
        self.scratch.tokens.len() > old.len()
    }

    /// Lets each register that is also a symbol be read as that. Says whether there was any.
    pub fn admit_symbols(&mut self) -> bool {
        let mut any = false;
        for token in self.scratch.tokens.iter_mut().filter(|token| token.is_register) {
            if self.operands.is_symbol(token.start..token.end) {
                (token.is_register, any) = (false, true);
            }
        }
        any
    }

    /// The tokens that [`Line::share_suffix`] has added, which take up no text.
    pub fn shared_suffixes(&self) -> Vec<usize> {
        (0..self.last()).filter(|&index| self.token(index).start == self.token(index).end).collect()
    }

    /// Changes an added suffix to `arrangement`, or for one lane, to its last letter.
    pub fn change_suffix(&mut self, index: usize, arrangement: &[u8]) {
        let lane = [b'.', arrangement[arrangement.len() - 1]];
        let key = Key::new(if self.is(index + 1, b'[') { &lane } else { arrangement });
        self.set_key(index, key);
    }

    pub fn set_key(&mut self, index: usize, key: Key) {
        self.scratch.tokens[index].key = key;
    }

    #[inline]
    pub fn token(&self, index: usize) -> Token {
        self.scratch.tokens[index]
    }

    /// The entry of `names` that a token spells.
    #[inline(always)]
    pub fn find<'n>(&self, index: usize, names: &'n Names) -> Option<&'n Name> {
        let key = self.token(index).key;
        names.find(key, if key.is_exact() { b"" } else { self.word(index) })
    }

    /// The index of the token that stands for the end.
    pub fn last(&self) -> usize {
        self.scratch.tokens.len() - 1
    }

    #[inline]
    pub fn is(&self, index: usize, punctuation: u8) -> bool {
        self.token(index).key == Key::punctuation(punctuation)
    }

    #[inline]
    pub fn word(&self, index: usize) -> &'a [u8] {
        &self.text[self.token(index).start..self.token(index).end]
    }

    pub fn range(&self, tokens: Range<usize>) -> Range<usize> {
        let start = self.token(tokens.start).start;
        start..self.token(tokens.end.saturating_sub(1)).end.max(start)
    }

    pub fn quote(&self, range: Range<usize>) -> Cow<'a, str> {
        String::from_utf8_lossy(&self.text[range])
    }

    /// The expression at a token, after any `#`. With `any_name`, a register's name is read as a symbol.
    #[inline]
    pub fn expression(&mut self, index: usize, any_name: bool) -> Option<Expression> {
        let first = self.after_hash(index);
        if self.token(first).is_register && first == index && !any_name {
            return None;
        }
        self.plain_number(first).or_else(|| self.ask(first))
    }

    #[inline]
    fn after_hash(&self, index: usize) -> usize {
        let dollar = || {
            self.is(index, b'$')
                && self.word(index + 1).first().is_some_and(|byte| !byte.is_ascii_alphabetic())
        };
        index + usize::from(self.optional_hash && (self.is(index, b'#') || dollar()))
    }

    /// Most operands are one decimal or hexadecimal number, which needs no help from the assembler.
    #[inline]
    fn plain_number(&self, index: usize) -> Option<Expression> {
        let minus = self.is(index, b'-');
        let (digits, radix) = match self.word(index + usize::from(minus)) {
            [b'0', b'x', digits @ ..] if !digits.is_empty() => (digits, 16),
            digits @ ([b'0'] | [b'1'..=b'9', ..]) => (digits, 10),
            _ => return None,
        };
        let next = index + usize::from(minus) + 1;
        let magnitude = digits.iter().try_fold(0u64, |number, &digit| {
            number.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
        })? as i64;
        let value = Value::Number(if minus { magnitude.wrapping_neg() } else { magnitude });
        matches!(self.word(next), b"" | b"," | b"]" | b"}" | b":" | b"(").then_some(Expression {
            value,
            minus,
            next,
        })
    }

    fn ask(&mut self, index: usize) -> Option<Expression> {
        if matches!(self.word(index), b"" | b"," | b"[" | b"]" | b"{" | b"}" | b"=" | b"#") {
            return None;
        }
        if let Some((_, answer)) = self.scratch.asked.iter().find(|(asked, _)| *asked == index) {
            return answer.clone();
        }
        let answer = self.operands.expression(self.token(index).start).and_then(|(value, end)| {
            Some(Expression { value, minus: self.is(index, b'-'), next: self.token_after(index, end)? })
        });
        self.scratch.asked.push((index, answer.clone()));
        answer
    }

    /// The token after one that ends at `end`, unless `end` is inside a token.
    fn token_after(&self, from: usize, end: usize) -> Option<usize> {
        (from + 1..=self.last())
            .find(|&index| self.token(index).start >= end || index == self.last())
            .filter(|next| self.token(next - 1).end <= end)
    }

    /// A decimal number with or without a point, after any `#`, and the token after it.
    pub fn float(&self, index: usize) -> Option<(f64, usize)> {
        let first = self.after_hash(index);
        let rest = &self.text[self.token(first).start..];
        let length = rest.iter().take_while(|&&byte| is_word_byte(byte) || b".+-".contains(&byte)).count();
        let literal = std::str::from_utf8(&rest[..length]).ok()?;
        let literal = if literal == "0x0" { "0" } else { literal };
        let literal = ["0f", "0d"].iter().find_map(|prefix| literal.strip_prefix(prefix)).unwrap_or(literal);
        let value = literal.parse::<f64>().ok().filter(|value| value.is_finite())?;
        Some((value, self.token_after(first, self.token(first).start + length)?))
    }

    /// Whether the operand at a token is written in hexadecimal.
    pub fn is_hexadecimal(&self, index: usize) -> bool {
        self.word(self.after_hash(index)).starts_with(b"0x")
    }

    /// For the symbolic expression that was read at a token.
    pub fn fixup(&mut self, index: usize, kind: Option<RelocKind>) -> Option<Fixup> {
        let first = self.after_hash(index);
        match self.ask(first)? {
            Expression { value: Value::Symbolic { id, .. }, next, .. } => {
                Some(Fixup { id, range: self.range(first..next), kind })
            }
            _ => None,
        }
    }

    /// The tokens of the operand that a token is in, and its number from 1.
    pub fn operand_around(&self, index: usize) -> (Range<usize>, usize) {
        let (mut start, mut number, mut depth) = (0, 1, 0i32);
        for at in 0..self.last() {
            match self.word(at) {
                b"[" | b"{" | b"(" => depth += 1,
                b"]" | b"}" | b")" => depth -= 1,
                b"," if depth <= 0 && at >= index => return (start..at, number),
                b"," if depth <= 0 => (start, number) = (at + 1, number + 1),
                _ => {}
            }
        }
        (start..self.last(), number)
    }
}
