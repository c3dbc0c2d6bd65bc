//! Characters that slides, word processors and other encodings put where a language wants plain ASCII.
//!
//! They are hard to see, so every reader names them in place of its own error.

use std::ops::Range;

use memchr::{memchr, memchr2, memrchr2};

use crate::{Code, Diagnostic, Span};

/// How far from an error its line is searched, so that many errors on one huge line stay cheap.
const REACH: usize = 1000;

pub struct Lookalike {
    pub range: Range<usize>,
    pub message: String,
    /// A title, and the text to put in a range.
    pub fix: Option<(String, Range<usize>, String)>,
}

impl Lookalike {
    /// The first one in `range`. Its fix also takes in its like in the rest of `text`, since quotes come in pairs.
    #[cold]
    pub fn first(text: &[u8], range: Range<usize>) -> Option<Lookalike> {
        let chunk = text[range.clone()].utf8_chunks().next()?;
        let mut characters = chunk.valid().char_indices();
        let Some((at, character, kind)) = characters.find_map(|(at, it)| Some((at, it, describe(it)?)))
        else {
            let (at, byte) = (range.start + chunk.valid().len(), chunk.invalid().first()?);
            let message = match text[at..] {
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                    "this file is saved as UTF-16: save it as UTF-8".to_owned()
                }
                _ => format!("the byte {byte:#04x} is not UTF-8: save the file in that encoding"),
            };
            return Some(Lookalike { range: at..at + 1, message, fix: None });
        };
        let (start, (what, plain)) = (range.start + at, kind);
        let advice = match plain {
            "" => "remove it".to_owned(),
            " " => "use a plain one".to_owned(),
            _ => format!("use `{plain}`"),
        };
        let is_alike = |other| describe(other) == Some(kind);
        let rest = text[start..].utf8_chunks().next()?.valid();
        let end = rest.rmatch_indices(is_alike).next().map_or(0, |(at, last)| at + last.len());
        let title = advice[..1].to_uppercase() + &advice[1..].replace("one", "space");
        Some(Lookalike {
            range: start..start + character.len_utf8(),
            message: format!("U+{:04X} is {what}: {advice}", character as u32),
            fix: Some((title, start..start + end, rest[..end].replace(is_alike, plain))),
        })
    }

    /// The first one on the line of `at` that stands outside its strings, and before any of `comments`.
    #[cold]
    pub fn on_line(text: &[u8], at: usize, comments: &[&str]) -> Option<Lookalike> {
        let at = at.min(text.len());
        let (before, after) = (at.saturating_sub(REACH), text.len().min(at + REACH));
        let start = match memrchr2(b'\n', b'\r', &text[before..at]) {
            Some(ending) => before + ending + 1,
            None if before > 0 => return None,
            None if text.starts_with("\u{feff}".as_bytes()) => 3,
            None => 0,
        };
        let end = memchr2(b'\n', b'\r', &text[at..after]).map_or(after, |end| at + end);
        outside_strings(&text[..end], start, comments)
    }

    pub fn diagnostic(self, code: Code, span: impl Fn(Range<usize>) -> Span) -> Diagnostic {
        let error = Diagnostic::error(code, span(self.range), self.message);
        match self.fix {
            Some((title, range, text)) => error.with_fix(title, span(range), text),
            None => error,
        }
    }
}

impl Diagnostic {
    /// Blames the lookalike that [`Lookalike::on_line`] finds in `text`, which is this diagnostic's file.
    pub fn blame_lookalike(&mut self, text: &[u8], comments: &[&str]) {
        if let Some(found) = Lookalike::on_line(text, self.span.start as usize, comments) {
            *self = found.diagnostic(self.code, |range| Span::new(self.span.file, range));
        }
    }
}

fn outside_strings(line: &[u8], mut at: usize, comments: &[&str]) -> Option<Lookalike> {
    while let Some(rest) = line.get(at..).filter(|rest| !rest.is_empty()) {
        let run = rest.iter().take_while(|byte| !byte.is_ascii()).count();
        match rest[0] {
            _ if comments.iter().any(|marker| rest.starts_with(marker.as_bytes())) => break,
            // A string that a curly quote closes seems to have no end.
            b'"' => at += memchr(b'"', &rest[1..]).map_or(1, |length| length + 2),
            _ if let Some(found) = Lookalike::first(line, at..at + run) => return Some(found),
            _ => at += run.max(1),
        }
    }
    None
}

/// What to call a character that only looks like ASCII, and the text that it looks like.
fn describe(character: char) -> Option<(&'static str, &'static str)> {
    Some(match character {
        '\u{201c}' | '\u{201d}' | '\u{201e}' => ("a curly quote", "\""),
        '\u{2018}' | '\u{2019}' => ("a curly quote", "'"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "-"),
        '\u{ff0c}' => ("a full-width comma", ","),
        '\u{ff1a}' => ("a full-width colon", ":"),
        '\u{ff1b}' => ("a full-width semicolon", ";"),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character", ""),
        '\u{a0}' | '\u{202f}' => ("a non-breaking space", " "),
        _ if !character.is_ascii() && character.is_whitespace() => ("a special space", " "),
        _ => return None,
    })
}
