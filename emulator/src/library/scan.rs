//! The conversions of `scanf`.
//!
//! Nothing is taken from a stream until the whole call is done, so a call that has to wait for the console
//! can simply be made again.

use super::Returned::Int;
use super::format::{take, take_number, unknown_conversion};
use super::numbers::{float, integer, is_space};
use super::{Call, Returned};
use crate::floats::Format;
use crate::host::Outcome;

pub(super) enum Source {
    Text(Vec<u8>),
    Stream(usize),
}

struct Scanner<'a, 'b> {
    call: &'a mut Call<'b>,
    source: Source,
    position: usize,
    /// Whether the last look at the input found its end.
    at_end: bool,
}

impl Call<'_> {
    pub(super) fn scan(&mut self, source: Source, mut format: &[u8]) -> Outcome<Returned> {
        let mut scanner = Scanner { call: self, source, position: 0, at_end: false };
        let mut assigned = 0;
        while let Some(count) = scanner.directive(&mut format)? {
            assigned += count;
            if format.is_empty() {
                scanner.at_end = false;
                break;
            }
        }
        if let Source::Stream(stream) = scanner.source {
            scanner.call.consume(stream, scanner.position)?;
        }
        Ok(Int(if assigned == 0 && scanner.at_end { -1 } else { assigned }))
    }
}

impl Scanner<'_, '_> {
    /// Takes up to `most` bytes that pass a test.
    fn read(&mut self, most: usize, test: impl Fn(u8) -> bool) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < most {
            let next = match &self.source {
                Source::Text(text) => text.get(self.position).copied(),
                Source::Stream(stream) => self.call.peek(*stream, self.position)?,
            };
            self.at_end = next.is_none() && bytes.is_empty();
            let Some(byte) = next.filter(|&byte| test(byte)) else { break };
            bytes.push(byte);
            self.position += 1;
        }
        Ok(bytes)
    }

    /// Follows one part of the format. Gives how many values it assigned, or `None` if the input does not match.
    fn directive(&mut self, format: &mut &[u8]) -> Outcome<Option<i32>> {
        let literal = match format.split_off_first() {
            None => return Ok(None),
            Some(&byte) if is_space(byte) => return self.read(usize::MAX, is_space).map(|_| Some(0)),
            Some(b'%') if !format.starts_with(b"%") => return self.conversion(format),
            Some(b'%') => {
                self.read(usize::MAX, is_space)?;
                *format = &format[1..];
                b'%'
            }
            Some(&byte) => byte,
        };
        Ok(self.read(1, |byte| byte == literal)?.first().map(|_| 0))
    }

    fn conversion(&mut self, format: &mut &[u8]) -> Outcome<Option<i32>> {
        let assigns = take(format, |&byte| byte == b'*').is_empty();
        let width = Some(take_number(format)).filter(|&width| width != 0);
        let allocates = !take(format, |&byte| byte == b'm').is_empty();
        let (length, size, letter) = self.call.take_letter(format)?;
        if !b"c[n".contains(&letter) {
            self.read(usize::MAX, is_space)?;
        }
        let most = width.unwrap_or(usize::MAX);
        let terminated = |bytes: Vec<u8>| if bytes.is_empty() { bytes } else { [bytes, vec![0]].concat() };
        let bytes = match letter.to_ascii_lowercase() {
            b'c' if length.is_empty() => self.read(width.unwrap_or(1), |_| true)?,
            b's' if length.is_empty() => terminated(self.read(most, |byte| !is_space(byte))?),
            b'[' if length.is_empty() => terminated(self.read(most, character_set(format))?),
            b'n' => (self.position as u64).to_le_bytes()[..size].to_vec(),
            b'a' | b'e' | b'f' | b'g' => {
                let format = match length {
                    [] => Format::Single,
                    b"l" => Format::Double,
                    _ => self.call.library.long_double,
                };
                let round = self.call.round();
                let number = self.number(most, |text| float(text, format, round))?;
                number.map_or(Vec::new(), |bits| bits.value.to_le_bytes()[..format.bytes()].to_vec())
            }
            letter @ (b'd' | b'u' | b'i' | b'o' | b'x' | b'p') => {
                let base = [(b'i', 0), (b'o', 8), (b'x', 16), (b'p', 16)]
                    .iter()
                    .find(|row| row.0 == letter)
                    .map_or(10, |row| row.1);
                let size = if letter == b'p' { self.call.word_size() } else { size };
                self.number(most, |text| integer(text, base))?
                    .map_or(Vec::new(), |value| value.to_le_bytes()[..size].to_vec())
            }
            _ => return Err(unknown_conversion(length, letter)),
        };
        if assigns && !bytes.is_empty() {
            let mut address = self.call.word()?;
            if allocates {
                let (block, word) = (self.call.allocate(bytes.len() as u64, 1)?, self.call.word_size());
                self.call.memory().store(std::mem::replace(&mut address, block), word, block)?;
            }
            self.call.memory().write(address, &bytes)?;
        }
        Ok((!bytes.is_empty()).then_some(i32::from(assigns && letter != b'n')))
    }

    /// Looks at all that could be part of a number, and keeps what is.
    fn number<T>(&mut self, most: usize, parse: impl Fn(&[u8]) -> (T, usize)) -> Outcome<Option<T>> {
        let text =
            self.read(most.min(2048), |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))?;
        let (value, length) = parse(&text);
        self.position -= text.len() - length;
        Ok((length != 0).then_some(value))
    }
}

/// Takes the rest of a conversion such as `%[^a-z]`, and gives its test.
fn character_set(format: &mut &[u8]) -> impl Fn(u8) -> bool + use<> {
    let inverted = format.starts_with(b"^");
    let rest = &format[usize::from(inverted)..];
    let end = rest.iter().skip(1).position(|&byte| byte == b']').map_or(rest.len(), |index| index + 1);
    let (mut set, mut members) = (&rest[..end], [inverted; 256]);
    *format = rest.get(end + 1..).unwrap_or_default();
    while let [first, b'-', last, rest @ ..] | [first @ last, rest @ ..] = set {
        (*first..=*last).for_each(|byte| members[usize::from(byte)] = !inverted);
        set = rest;
    }
    move |byte| members[usize::from(byte)]
}
