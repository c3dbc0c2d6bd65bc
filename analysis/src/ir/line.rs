//! A line that is half written. It is in no module yet, so what it needs next is read from its tokens.

use addend_ir::lexer::{self, TokenKind};
use addend_ir::{self as ir, AttributeKey, Module, Opcode, Type};

/// The tokens of a line before the word that is being typed.
pub(super) struct Line<'a> {
    pub start: usize,
    pub tokens: Vec<(TokenKind, &'a [u8])>,
}

impl<'a> Line<'a> {
    /// `None` inside a comment or a string.
    pub fn before(module: &'a Module, end: usize) -> Option<Line<'a>> {
        let text = &module.file.text[..end];
        let start = memchr::memrchr2(b'\n', b'\r', text).map_or(module.file.start().min(end), |at| at + 1);
        let tokens: Vec<_> = lexer::tokens(text, start).collect();
        let rest = &text[tokens.last().map_or(start, |last| last.end as usize)..];
        let tokens: Vec<_> = tokens.iter().map(|token| (token.kind, &text[token.range()])).collect();
        let is_open_string =
            |(kind, text): &(TokenKind, &[u8])| *kind == TokenKind::Invalid && text.starts_with(b"\"");
        (rest.trim_ascii().is_empty() && !tokens.iter().any(is_open_string)).then_some(Line { start, tokens })
    }

    /// The opcode, and the index of its token.
    pub fn opcode(&self) -> Option<(usize, Opcode)> {
        self.tokens.iter().enumerate().find_map(|(index, (_, text))| Some((index, Opcode::parse(text)?)))
    }

    /// The index of each bracket that is still open, the innermost last, with the commas since it.
    pub fn open_brackets(&self) -> Vec<(usize, usize)> {
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (index, (kind, _)) in self.tokens.iter().enumerate() {
            match kind {
                TokenKind::Mark(b'(' | b'[' | b'{' | b'<') => open.push((index, 0)),
                TokenKind::Mark(b')' | b']' | b'}' | b'>') => _ = open.pop(),
                TokenKind::Mark(b',') => open.last_mut().into_iter().for_each(|(_, commas)| *commas += 1),
                _ => {}
            }
        }
        open
    }

    /// The tokens that end with the type which the next value must have, if a value comes next.
    pub fn typed(&self) -> Option<&[(TokenKind, &'a [u8])]> {
        let (mut tokens, open) = (&self.tokens[..], self.open_brackets());
        match (self.opcode(), tokens.last()?.0, &open[..]) {
            (Some((_, Opcode::Phi)), TokenKind::Mark(b','), [_]) => {
                return Some(&[(TokenKind::Word, b"label")]);
            }
            (Some((start, Opcode::Phi)), TokenKind::Mark(b'['), [_]) => {
                let is_entry = |index: &usize| {
                    tokens[*index].0 == TokenKind::Mark(b'[')
                        && tokens.get(index + 2).is_none_or(|it| it.1 != b"x")
                };
                tokens = &tokens[..(start..tokens.len()).find(is_entry)?];
            }
            (Some((_, opcode)), TokenKind::Mark(b','), [])
                if opcode.is_binary() || matches!(opcode, Opcode::ICmp | Opcode::FCmp) =>
            {
                tokens = &tokens[..tokens.len().checked_sub(2)?];
            }
            _ => {}
        }
        // An argument's attributes come between its type and its value.
        while let Some(length) = attribute_length(tokens) {
            tokens = &tokens[..tokens.len() - length];
        }
        let is_definition = tokens.len() == 1 && tokens[0].0 == TokenKind::Local;
        let ends_type = match *tokens.last()? {
            (TokenKind::Word, word) => ir::is_type_word(word),
            (kind, _) => {
                matches!(kind, TokenKind::Local | TokenKind::Mark(b'*' | b'>' | b']' | b'}' | b')'))
                    && !is_definition
            }
        };
        ends_type.then_some(tokens)
    }
}

/// How many tokens at the end make one attribute.
fn attribute_length(tokens: &[(TokenKind, &[u8])]) -> Option<usize> {
    let length = match tokens.last()?.0 {
        TokenKind::Int => 2,
        TokenKind::Mark(b')') => {
            tokens.len() + 1 - tokens.iter().rposition(|token| token.0 == TokenKind::Mark(b'('))?
        }
        _ => 1,
    };
    AttributeKey::parse(tokens.get(tokens.len().checked_sub(length)?)?.1).map(|_| length)
}

pub(super) fn ends_with_type(tokens: &[(TokenKind, &[u8])], ty: Type) -> bool {
    if tokens.last().is_some_and(|last| last.0 == TokenKind::Mark(b'*')) {
        return ty.is_pointer();
    }
    let text = ty.to_string();
    let own: Vec<_> = lexer::tokens(text.as_bytes(), 0)
        .map(|token| (token.kind, &text.as_bytes()[token.range()]))
        .collect();
    tokens.ends_with(&own)
}
