//! Splits text into C's preprocessing tokens. Lines were already joined, by `splice`.

use memchr::{memchr2, memchr3, memmem};

use crate::Loc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    String,
    Character,
    Hash,
    Paste,
    /// Any other punctuation, a stray byte, or the rest of a line after an unclosed quote.
    Other,
    Comment,
    Newline,
    End,
    /// In a macro's body: the parameter with this index.
    Parameter(u16),
    /// Among pending tokens: the end of the expansion of the macro whose index is in `at`.
    EndOfMacro,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a [u8],
    /// Where it starts in the source map.
    pub at: u32,
    pub kind: Kind,
    /// Whether white space or a comment comes before it.
    pub space: bool,
    /// It named a macro within that macro's own expansion, so it never expands.
    pub frozen: bool,
    /// It was typed in running text, and not in a macro's body.
    pub typed: bool,
}

impl<'a> Token<'a> {
    pub const END: Token<'static> = Token::new(Kind::End, b"", 0);

    pub const fn new(kind: Kind, text: &'a [u8], at: u32) -> Token<'a> {
        Token { text, at, kind, space: false, frozen: false, typed: false }
    }

    pub fn loc(&self) -> Loc {
        Loc::at(self.at, 0..self.text.len())
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn ends_line(&self) -> bool {
        matches!(self.kind, Kind::Newline | Kind::End)
    }

    pub fn is_unclosed_comment(&self) -> bool {
        self.kind == Kind::Comment && self.text[1] == b'*' && !self.text[2..].ends_with(b"*/")
    }

    pub fn show(&self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.text)
    }
}

/// The tokens' text, with one space wherever there was any between them.
pub fn spell(tokens: &[Token]) -> String {
    let mut text = Vec::new();
    for token in tokens {
        if token.space && !text.is_empty() {
            text.push(b' ');
        }
        text.extend_from_slice(token.text);
    }
    String::from_utf8_lossy(&text).into_owned()
}

pub fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0;
        while byte < 128 {
            table[byte] = (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_';
            byte += 1;
        }
        table
    };
    TABLE[byte as usize]
}

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0b | 0x0c)
}

/// Whether a quote straight after `name` makes one literal with it.
pub fn is_literal_prefix(name: &[u8], quote: u8) -> bool {
    matches!((name, quote), (b"L" | b"u" | b"U", b'"' | b'\'') | (b"u8", b'"'))
}

#[derive(Clone, Copy, Default)]
pub struct Lexer<'a> {
    pub text: &'a [u8],
    /// Where `text` starts in the source map.
    pub base: u32,
    pub position: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], base: u32) -> Lexer<'a> {
        Lexer { text, base, position: 0 }
    }

    /// The next token, which may be a comment or a line's end.
    #[inline(always)]
    pub fn next_raw(&mut self) -> Token<'a> {
        let start = self.skip(self.position, is_blank);
        let (kind, end) = match self.text.get(start) {
            None => (Kind::End, start),
            Some(b'0'..=b'9') => (Kind::Number, self.number_end(start)),
            Some(&byte) if is_name_byte(byte) => self.name(start),
            Some(b'\n' | b'\r') => (Kind::Newline, start + 1),
            Some(b',' | b'(' | b')' | b'[' | b']' | b'\\') => (Kind::Other, start + 1),
            Some(b'"' | b'\'') => self.literal(start),
            Some(0x80..) if self.foreign_letter(start).is_some() => self.name(start),
            Some(_) => self.punctuation(start),
        };
        let space = start > self.position;
        self.position = end;
        Token { space, typed: true, ..Token::new(kind, &self.text[start..end], self.base + start as u32) }
    }

    /// The next token that is not a closed comment.
    pub fn next(&mut self) -> Token<'a> {
        let mut space = false;
        loop {
            let mut token = self.next_raw();
            token.space |= space;
            if token.kind != Kind::Comment || token.is_unclosed_comment() {
                return token;
            }
            space = true;
        }
    }

    /// Where `token`, which this lexer made, starts in its text.
    pub fn offset(&self, token: &Token) -> usize {
        (token.at - self.base) as usize
    }

    #[inline(always)]
    fn skip(&self, mut at: usize, test: impl Fn(u8) -> bool) -> usize {
        while self.text.get(at).is_some_and(|&byte| test(byte)) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn name(&self, start: usize) -> (Kind, usize) {
        let end = self.skip(start, is_name_byte);
        match self.text.get(end) {
            Some(0x80..) => (Kind::Name, self.foreign_name_end(end)),
            Some(&quote @ (b'"' | b'\'')) if is_literal_prefix(&self.text[start..end], quote) => {
                self.literal(end)
            }
            _ => (Kind::Name, end),
        }
    }

    /// The length of the letter outside ASCII that is at `at`.
    #[cold]
    fn foreign_letter(&self, at: usize) -> Option<usize> {
        let start = &self.text[at..self.text.len().min(at + 4)];
        let letter = start.utf8_chunks().next()?.valid().chars().next()?;
        letter.is_alphanumeric().then_some(letter.len_utf8())
    }

    #[cold]
    fn foreign_name_end(&self, mut end: usize) -> usize {
        while let Some(len) = self.foreign_letter(end) {
            end = self.skip(end + len, is_name_byte);
        }
        end
    }

    /// Takes `<...>` whole if that comes next, since a `//` in a header's name starts no comment.
    pub fn angled_name(&mut self) -> Option<Token<'a>> {
        let start = self.skip(self.position, is_blank);
        let rest = self.text[start..].strip_prefix(b"<")?;
        self.position = start + 2 + memchr3(b'>', b'\n', b'\r', rest).filter(|end| rest[*end] == b'>')?;
        Some(Token::new(Kind::Other, &self.text[start..self.position], self.base + start as u32))
    }

    fn number_end(&self, start: usize) -> usize {
        let mut end = start + 1;
        loop {
            end = self.skip(end, |byte| is_name_byte(byte) || byte == b'.');
            match self.text[end - 1..] {
                [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => end += 1,
                _ => return end,
            }
        }
    }

    fn literal(&self, start: usize) -> (Kind, usize) {
        let quote = self.text[start];
        let mut at = start + 1;
        loop {
            match self.text[at..] {
                [] | [b'\n' | b'\r', ..] => return (Kind::Other, at),
                [b'\\', next, ..] if next != b'\n' && next != b'\r' => at += 2,
                [b'"', ..] if quote == b'"' => return (Kind::String, at + 1),
                [b'\'', ..] if quote == b'\'' => {
                    return (if at == start + 1 { Kind::Other } else { Kind::Character }, at + 1);
                }
                _ => at += 1,
            }
        }
    }

    fn punctuation(&self, start: usize) -> (Kind, usize) {
        let rest = &self.text[start..];
        let (kind, len) = match *rest {
            [b'/', b'/', ..] => (Kind::Comment, memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
            [b'/', b'*', ..] => {
                (Kind::Comment, memmem::find(&rest[2..], b"*/").map_or(rest.len(), |at| at + 4))
            }
            [b'.', b'0'..=b'9', ..] => return (Kind::Number, self.number_end(start)),
            [b'#', b'#', ..] => (Kind::Paste, 2),
            [b'#', ..] => (Kind::Hash, 1),
            [b'%', b':', b'%', b':', ..] => (Kind::Paste, 4),
            [b'%', b':', ..] => (Kind::Hash, 2),
            [b'.', b'.', b'.', ..] | [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => (Kind::Other, 3),
            [b'<', b':' | b'%', ..] | [b':' | b'%' | b'-', b'>', ..] => (Kind::Other, 2),
            [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..] => {
                (Kind::Other, 2)
            }
            [first @ (b'<' | b'>' | b'+' | b'-' | b'&' | b'|' | b':'), second, ..] if first == second => {
                (Kind::Other, 2)
            }
            _ => (Kind::Other, 1),
        };
        (kind, start + len)
    }
}
