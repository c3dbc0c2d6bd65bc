//! A body, cut into the runs that are copied and the places where something is put in.

use std::io::Write;
use std::ops::Range;

use addend_syntax::{Loc, Piece};

use super::Body;
use super::arguments::Argument;
use crate::text::{Cursor, Dialect, Reader, is_name_byte, is_space, name_end};

/// What each part of an expansion costs against the limit, for its record in the source map.
const PART_COST: u64 = 24;

pub struct Template {
    parts: Vec<(Range<usize>, Part)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Copy,
    Argument(usize),
    /// `\@`
    AllCalls,
    /// `\+`
    OwnCalls,
    /// Apple's `$n`.
    ArgumentCount,
    /// A name from `LOCAL`, which is new in each expansion.
    Local(usize),
}

#[derive(Clone, Copy)]
pub struct Counters {
    pub all: u64,
    pub own: u64,
}

impl Body {
    pub fn template(&self, is_alternate: bool, dialect: Dialect) -> &Template {
        self.templates[usize::from(is_alternate)].get_or_init(|| Template::new(self, is_alternate, dialect))
    }

    /// Apple's macros may declare no parameters, and number their arguments from `$0`.
    pub fn has_numbered_arguments(&self, dialect: Dialect) -> bool {
        dialect == Dialect::Apple && self.parameters.is_empty()
    }
}

impl Template {
    fn new(body: &Body, is_alternate: bool, dialect: Dialect) -> Template {
        let text = &*body.text;
        let locals = if is_alternate { local_names(text, dialect) } else { Vec::new() };
        let named = |range: Range<usize>| {
            let name = &text[range.clone()];
            let parameter = body.parameters.iter().position(|it| it.name.as_bytes() == name);
            parameter
                .map(Part::Argument)
                .or_else(|| locals.iter().position(|it| it.0 == name && it.1 <= range.start).map(Part::Local))
        };
        let is_numbered = body.has_numbered_arguments(dialect);
        let (mut parts, mut copied, mut at) = (Vec::new(), 0, 0);
        while at < text.len() {
            let (mut start, mut end, part) = match text[at..] {
                [b'\\', b'(', b')', ..] => (at, at + 3, None),
                [b'\\', b'@', ..] => (at, at + 2, Some(Part::AllCalls)),
                [b'\\', b'+', ..] => (at, at + 2, Some(Part::OwnCalls)),
                [b'\\', ..] if let Some(part) = named(at + 1..parameter_end(text, at + 1)) => {
                    (at, parameter_end(text, at + 1), Some(part))
                }
                [b'$', b'n', ..] if is_numbered => (at, at + 2, Some(Part::ArgumentCount)),
                [b'$', b'$', ..] if is_numbered => (at + 1, at + 2, None),
                [b'$', digit @ b'0'..=b'9', ..] if is_numbered => {
                    (at, at + 2, Some(Part::Argument(usize::from(digit - b'0'))))
                }
                [b'&', ..]
                    if starts_operand(&text[..at])
                        && let Some(part) = named(at + 1..parameter_end(text, at + 1)) =>
                {
                    let end = parameter_end(text, at + 1);
                    (at, end + usize::from(text.get(end) == Some(&b'&')), Some(part))
                }
                [first, ..] if is_alternate && is_name_byte(first) => {
                    let end = name_end(text, at);
                    let Some(part) = named(at..end) else {
                        at = end;
                        continue;
                    };
                    (at, end, Some(part))
                }
                _ if is_alternate => {
                    at += 1;
                    continue;
                }
                _ => {
                    at += 1;
                    at = memchr::memchr3(b'\\', b'$', b'&', &text[at..]).map_or(text.len(), |next| at + next);
                    continue;
                }
            };
            if is_alternate && text[start] != b'&' && matches!(part, Some(Part::Argument(_) | Part::Local(_)))
            {
                // `&` joins a parameter to the name on either side of it.
                let joins = |ampersand: usize, beyond: Option<&u8>| {
                    text.get(ampersand) == Some(&b'&')
                        && beyond.is_some_and(|&byte| byte != b'&' && byte != b' ')
                };
                start -= usize::from(
                    start > copied + 1 && text[start] != b'\\' && joins(start - 1, text.get(start - 2)),
                );
                end += usize::from(joins(end, text.get(end + 1)));
            }
            parts.extend((copied < start).then_some((copied..start, Part::Copy)));
            parts.extend(part.map(|part| (start..end, part)));
            (copied, at) = (end, end);
        }
        parts.extend((copied < text.len()).then_some((copied..text.len(), Part::Copy)));
        Template { parts }
    }

    pub fn counts_rounds(&self) -> bool {
        self.parts.iter().any(|(_, part)| *part == Part::OwnCalls)
    }

    /// Each use of a parameter, by its index.
    pub fn uses(&self, body: &Body) -> impl Iterator<Item = (usize, Loc)> {
        self.parts.iter().filter_map(|(range, part)| {
            let Part::Argument(index) = *part else { return None };
            let start = range.start + usize::from(!is_name_byte(body.text[range.start]));
            Some((index, Loc::at(body.base, start..parameter_end(&body.text, start))))
        })
    }

    /// About how much memory an expansion takes.
    pub fn cost(&self, body: &Body, arguments: &[Argument]) -> u64 {
        let inserted = self.parts.iter().map(|(_, part)| match *part {
            Part::Argument(index) => PART_COST + arguments.get(index).map_or(0, |it| it.text.len() as u64),
            _ => PART_COST,
        });
        4 * PART_COST + body.text.len() as u64 + inserted.sum::<u64>()
    }

    /// Replaces `text` with an expansion, and `pieces` with the way back from it.
    pub fn fill(
        &self,
        body: &Body,
        arguments: &[Argument],
        counters: Counters,
        text: &mut Vec<u8>,
        pieces: &mut Vec<Piece>,
    ) {
        text.clear();
        pieces.clear();
        for (range, part) in &self.parts {
            let mut piece =
                Piece { at: text.len() as u32, from: Loc::at(body.base, range.clone()), argument: None };
            match *part {
                Part::Copy => text.extend_from_slice(&body.text[range.clone()]),
                Part::Argument(index) => {
                    let Some(argument) = arguments.get(index).filter(|it| !it.text.is_empty()) else {
                        continue;
                    };
                    piece.argument = Some(argument.loc);
                    text.extend_from_slice(&argument.text);
                }
                // Writing to a vector cannot fail.
                Part::AllCalls => _ = write!(text, "{}", counters.all),
                Part::OwnCalls => _ = write!(text, "{}", counters.own),
                Part::ArgumentCount => _ = write!(text, "{}", arguments.len()),
                Part::Local(index) => _ = write!(text, ".LL{}_{index}", counters.all),
            }
            pieces.push(piece);
        }
    }
}

/// A symbol may have a `?` in its name, but `\name?` is a parameter and a question mark.
fn parameter_end(text: &[u8], start: usize) -> usize {
    start + text[start..].iter().take_while(|&&byte| is_name_byte(byte) && byte != b'?').count()
}

/// Whether an `&` after this text cannot be an operator, so that `&name&` is GNU's way to write `\name\()`.
fn starts_operand(before: &[u8]) -> bool {
    let trimmed = before.trim_ascii_end();
    let word = trimmed.iter().rev().take_while(|byte| is_name_byte(**byte)).count();
    let is_after_mnemonic = trimmed.len() < before.len()
        && word > 0
        && matches!(
            trimmed[..trimmed.len() - word].iter().rfind(|byte| !is_space(**byte)),
            None | Some(b'\n' | b';')
        );
    is_after_mnemonic || matches!(trimmed.last(), Some(b',' | b'[' | b'{' | b'(' | b'#' | b'-'))
}

/// The names in a body's `LOCAL` statements, each with where it starts to hold.
fn local_names(text: &[u8], dialect: Dialect) -> Vec<(&[u8], usize)> {
    let (mut reader, mut names) = (Reader::new(text, 0, dialect), Vec::new());
    while let Some(statement) = reader.next_statement() {
        if statement.is_label || !reader.word(&statement).eq_ignore_ascii_case(b"local") {
            continue;
        }
        let mut cursor = Cursor::new(&text[statement.word_end..statement.end], 0);
        while let name @ [_, ..] = cursor.word().0 {
            names.push((name, statement.start));
            cursor.eat(b',');
        }
    }
    names
}
