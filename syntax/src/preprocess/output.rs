//! Collects the result, with the pieces that map it back and the spaces that keep tokens apart.

use super::lexer::{Kind, Token, is_literal_prefix, is_name_byte};
use crate::{Loc, Piece};

pub struct Output<'a> {
    pub text: Vec<u8>,
    pub pieces: Vec<Piece>,
    /// The last token written.
    pub last: Token<'a>,
    /// Whether the token before the last one is a full stop.
    pub after_stop: bool,
}

impl<'a> Output<'a> {
    pub fn with_capacity(capacity: usize) -> Output<'a> {
        Output { text: Vec::with_capacity(capacity), pieces: Vec::new(), last: Token::END, after_stop: false }
    }

    /// Appends `text`, which stands at `at` in the source map.
    pub fn copy(&mut self, text: &[u8], at: u32) {
        if !text.is_empty() {
            self.append(text, Loc::at(at, 0..text.len()));
        }
    }

    pub fn token(&mut self, token: Token<'a>) {
        if (token.space || self.would_merge(&token)) && !self.ends_blank() {
            // The space stands for the byte before the token, so that the two share a piece. Every
            // expansion starts with a spare byte for this.
            self.copy(b" ", token.at - 1);
        }
        self.copy(token.text, token.at);
        (self.after_stop, self.last) = (self.last.is("."), token);
    }

    /// Makes sure that white space comes next.
    pub fn space(&mut self, at: u32) {
        if !self.ends_blank() {
            self.append(b" ", Loc::at(at, 0..0));
        }
    }

    /// Makes sure that a new line comes next.
    pub fn end_line(&mut self, at: u32) {
        if self.text.last().is_some_and(|&byte| byte != b'\n') {
            self.append(b"\n", Loc::at(at, 0..0));
        }
        self.last = Token::END;
    }

    /// Takes back the current line, so that a later phase does not report its fault a second time.
    pub fn discard_line(&mut self) {
        let start = memchr::memrchr2(b'\n', b'\r', &self.text).map_or(0, |newline| newline + 1);
        self.text.truncate(start);
        self.pieces.truncate(self.pieces.partition_point(|piece| (piece.at as usize) < start));
        if let Some(piece) = self.pieces.last_mut() {
            piece.from.end = piece.from.end.min(piece.from.start + start as u32 - piece.at);
        }
    }

    /// Whether `next`, written straight after the last token, could be read as part of it. The answer
    /// is clang's, which errs towards yes.
    pub fn would_merge(&self, next: &Token) -> bool {
        let (last, Some(&first)) = (&self.last, next.text.first()) else { return false };
        if last.text.as_ptr_range().end == next.text.as_ptr() {
            return false;
        }
        match (last.kind, last.text) {
            (
                _,
                [b'&' | b'+' | b'-' | b'/' | b'<' | b'>' | b'|' | b'%' | b'*' | b'!' | b'^' | b'=']
                | b"<<"
                | b">>",
            ) if next.is("=") || next.is("==") => true,
            (Kind::Name, name) => match next.kind {
                Kind::String | Kind::Character => is_name_byte(first) || is_literal_prefix(name, b'\''),
                kind => matches!(kind, Kind::Name | Kind::Number) && first != b'.',
            },
            (Kind::Number, _) => is_name_byte(first) || matches!(first, b'.' | b'+' | b'-'),
            (Kind::Hash, _) => matches!(first, b'#' | b'@' | b'%'),
            (_, b".") => first.is_ascii_digit() || first == b'.' && self.after_stop,
            (_, &[byte @ (b'&' | b'+' | b'>' | b'|')]) => first == byte,
            (_, b"-") => matches!(first, b'-' | b'>'),
            (_, b"/") => matches!(first, b'/' | b'*'),
            (_, b"<") => matches!(first, b'<' | b':' | b'%'),
            (_, b"%") => matches!(first, b'>' | b':'),
            (_, b":") => first == b'>',
            _ => false,
        }
    }

    fn ends_blank(&self) -> bool {
        self.text.last().is_none_or(u8::is_ascii_whitespace)
    }

    fn append(&mut self, text: &[u8], from: Loc) {
        let at = self.text.len() as u32;
        match self.pieces.last_mut() {
            Some(last)
                if last.from.end == from.start && last.from.len() == at - last.at && !from.is_empty() =>
            {
                last.from.end = from.end;
            }
            _ => self.pieces.push(Piece { at, from, argument: None }),
        }
        self.text.extend_from_slice(text);
    }
}
