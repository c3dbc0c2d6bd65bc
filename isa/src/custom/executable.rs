//! An executable format of the user's own: a list of what the file holds, in order.
//!
//! The linker writes a file by it after the link, and reads one back by it to run it.

use addend_syntax::{SourceFile, Span};
use smol_str::SmolStr;

use super::expression::{Cursor, Expression, Kind};
use crate::Isa;
use crate::table::Operator;
use crate::table::{Faults, Read, fault, split_sentence};

#[derive(Clone, Debug)]
pub struct ExecutableFormat {
    /// Also the extension of its files.
    pub name: SmolStr,
    pub span: Span,
    /// How many bytes each of its addresses names.
    pub word_size: u8,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub span: Span,
    pub kind: ItemKind,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Bytes(Vec<u8>),
    Integer {
        size: u8,
        big_endian: bool,
        value: Term,
    },
    /// Names this offset in the file.
    Label(SmolStr),
    /// Fills up to a multiple of `to`, or if `exact`, up to that offset.
    Pad {
        to: u64,
        exact: bool,
        fill: u8,
    },
    /// Its items once for each loaded segment.
    Segments(Vec<Item>),
    /// One segment's bytes.
    Contents,
    /// All of memory from the lowest loaded byte to the highest, with `fill` in the gaps.
    Image {
        fill: u8,
    },
}

#[derive(Clone, Debug)]
pub enum Term {
    Number(u64),
    Variable(Variable),
    Label(SmolStr),
    Symbol(SmolStr),
    SectionAddress(SmolStr),
    SectionSize(SmolStr),
    /// Of the file's bytes from one offset up to another.
    Checksum(Checksum, Box<[Term; 2]>),
    Binary(Operator, Box<[Term; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    Entry,
    Segments,
    Base,
    ImageSize,
    // The rest are those of one segment.
    Index,
    Address,
    LoadAddress,
    Size,
    FileSize,
    Offset,
    Flags,
}

impl Variable {
    pub const ALL: [(&str, Variable); 11] = [
        ("entry", Variable::Entry),
        ("segments", Variable::Segments),
        ("base", Variable::Base),
        ("image_size", Variable::ImageSize),
        ("index", Variable::Index),
        ("address", Variable::Address),
        ("load_address", Variable::LoadAddress),
        ("size", Variable::Size),
        ("file_size", Variable::FileSize),
        ("offset", Variable::Offset),
        ("flags", Variable::Flags),
    ];

    pub fn name(self) -> &'static str {
        Variable::ALL.iter().find(|(_, own)| *own == self).map_or("", |(name, _)| name)
    }

    pub fn is_of_segment(self) -> bool {
        !matches!(self, Variable::Entry | Variable::Segments | Variable::Base | Variable::ImageSize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    Crc32,
    /// The sum of units of `size` bytes, cut to that size.
    Sum {
        size: u8,
        big_endian: bool,
    },
    Xor8,
}

/// The furthest that padding may reach.
const MAX_PADDING: u64 = 1 << 28;

struct Reader<'t, 's> {
    isa: &'t Isa,
    source: &'s SourceFile,
    big_endian: bool,
    in_segment: bool,
    labels: Vec<&'t str>,
    /// Names that have to turn out to be labels.
    wanted: Vec<&'t str>,
}

impl ExecutableFormat {
    pub(super) fn read<'t>(
        isa: &'t Isa,
        source: &SourceFile,
        faults: &mut Faults<'t>,
    ) -> Option<ExecutableFormat> {
        let mut declarations = isa.declarations("format");
        let text = declarations.next()?;
        if let Some(second) = declarations.next() {
            faults.keep::<()>(fault(Cursor::new(second).line(), "a description has one format"));
        }
        let (labels, wanted) = Default::default();
        let mut reader =
            Reader { isa, source, big_endian: isa.order().big_endian, in_segment: false, labels, wanted };
        faults.keep(reader.format(text))
    }
}

impl<'t> Reader<'t, '_> {
    fn format(&mut self, text: &'t str) -> Read<'t, ExecutableFormat> {
        let (head, body) = text.split_at(Cursor::new(text).line().len());
        let name = split_sentence(head).0;
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return fault(head, "a format's name is the extension of its files, in letters and digits");
        }
        let mut cursor = Cursor::new(body);
        let items = self.items(&mut cursor)?;
        if !cursor.rest.is_empty() {
            return fault(cursor.line(), "this `}` closes nothing");
        }
        if let Some(name) = self.wanted.iter().find(|name| !self.labels.contains(name)) {
            return fault(
                name,
                format!("`{name}` is no value or label here; for a symbol, write `symbol({name})`"),
            );
        }
        let span = self.isa.span(self.source, name);
        Ok(ExecutableFormat { name: name.into(), span, word_size: self.isa.word_size(), items })
    }

    fn items(&mut self, cursor: &mut Cursor<'t>) -> Read<'t, Vec<Item>> {
        let mut items = Vec::new();
        loop {
            while cursor.take("\n") || cursor.take(";") {}
            if cursor.rest.is_empty() || cursor.rest.starts_with('}') {
                return Ok(items);
            }
            let start = cursor.rest;
            if let Some(kind) = self.item(cursor)? {
                let text = start[..start.len() - cursor.rest.len()].trim_ascii();
                items.push(Item { span: self.isa.span(self.source, text), kind });
            }
        }
    }

    fn item(&mut self, cursor: &mut Cursor<'t>) -> Read<'t, Option<ItemKind>> {
        let (line, word) = (cursor.line(), cursor.word());
        Ok(Some(match word {
            _ if !word.is_empty() && cursor.take(":") => {
                if self.in_segment || self.labels.contains(&word) {
                    return fault(word, "a label names one place in the file");
                }
                self.labels.push(word);
                ItemKind::Label(word.into())
            }
            "big" | "little" => {
                self.big_endian = word == "big";
                return cursor.expect("-endian").map(|()| None);
            }
            "u8" | "u16" | "u24" | "u32" | "u64" => {
                let size = word[1..].parse::<u8>().unwrap_or(8) / 8;
                ItemKind::Integer {
                    size,
                    big_endian: self.big_endian,
                    value: self.term(&cursor.expression()?)?,
                }
            }
            "bytes" => ItemKind::Bytes(bytes(cursor)?),
            "align" | "pad" => {
                let to = super::settings::within(cursor.word(), 1, MAX_PADDING)?;
                ItemKind::Pad { to, exact: word == "pad", fill: fill(cursor)? }
            }
            "for" if !self.in_segment && cursor.take_keyword("segment") => {
                cursor.expect("{")?;
                self.in_segment = true;
                let items = self.items(cursor)?;
                self.in_segment = false;
                cursor.expect("}").map(|()| ItemKind::Segments(items))?
            }
            "contents" if self.in_segment => ItemKind::Contents,
            "contents" => return fault(word, "`contents` stands inside `for segment { ... }`"),
            "image" if !self.in_segment => ItemKind::Image { fill: fill(cursor)? },
            _ => {
                let items =
                    "`bytes`, `u8` to `u64`, `align`, `pad`, `image`, `for segment`, a byte order or a label";
                return fault(line, format!("an item of a format is {items}"));
            }
        }))
    }

    fn term(&mut self, expression: &Expression<'t>) -> Read<'t, Term> {
        let pair = |a, b| Box::new([a, b]);
        Ok(match &expression.kind {
            Kind::Number(number) => Term::Number(*number),
            Kind::Name(name) => match Variable::ALL.iter().find(|(own, _)| own == name) {
                Some((_, variable)) if variable.is_of_segment() && !self.in_segment => {
                    return fault(name, format!("`{name}` has a value only inside `for segment {{ ... }}`"));
                }
                Some((_, variable)) => Term::Variable(*variable),
                None => {
                    self.wanted.push(name);
                    Term::Label((*name).into())
                }
            },
            Kind::Unary('-', of) => Term::Binary(Operator::Subtract, pair(Term::Number(0), self.term(of)?)),
            Kind::Unary('~', of) => Term::Binary(Operator::Xor, pair(Term::Number(u64::MAX), self.term(of)?)),
            Kind::Unary(_, of) => Term::Binary(Operator::Equal, pair(Term::Number(0), self.term(of)?)),
            Kind::Binary(operator, sides) => {
                Term::Binary(*operator, pair(self.term(&sides[0])?, self.term(&sides[1])?))
            }
            Kind::Index(_) => return fault(expression.text, "a format chooses bits with `>>` and `&`"),
            Kind::Call(name, arguments) => self.call(name, arguments)?,
        })
    }

    fn call(&mut self, name: &'t str, arguments: &[Expression<'t>]) -> Read<'t, Term> {
        let sum = |size| Checksum::Sum { size, big_endian: self.big_endian };
        let (checksum, from, to) = match (name, arguments) {
            ("symbol", [Expression { kind: Kind::Name(name), .. }]) => {
                return Ok(Term::Symbol((*name).into()));
            }
            ("address", [Expression { kind: Kind::Name(name), .. }]) => {
                return Ok(Term::SectionAddress((*name).into()));
            }
            ("size", [Expression { kind: Kind::Name(name), .. }]) => {
                return Ok(Term::SectionSize((*name).into()));
            }
            ("crc32", [from, to]) => (Checksum::Crc32, from, to),
            ("sum8", [from, to]) => (sum(1), from, to),
            ("sum16", [from, to]) => (sum(2), from, to),
            ("sum32", [from, to]) => (sum(4), from, to),
            ("xor8", [from, to]) => (Checksum::Xor8, from, to),
            _ => {
                let checksums = "`crc32`, `sum8`, `sum16`, `sum32` and `xor8` of two offsets";
                return fault(
                    name,
                    format!(
                        "the functions are `symbol(name)`, `address(section)`, `size(section)`, and {checksums}"
                    ),
                );
            }
        };
        Ok(Term::Checksum(checksum, Box::new([self.term(from)?, self.term(to)?])))
    }
}

fn fill<'t>(cursor: &mut Cursor<'t>) -> Read<'t, u8> {
    if cursor.take_keyword("fill") {
        super::settings::within(cursor.word(), 0, 255).map(|fill| fill as u8)
    } else {
        Ok(0)
    }
}

/// Reads `"TOY" 0x1a 0`.
fn bytes<'t>(cursor: &mut Cursor<'t>) -> Read<'t, Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        if cursor.take("\"") {
            let Some((text, _)) = cursor.line().split_once('"').filter(|(text, _)| !text.contains('\\'))
            else {
                return fault(
                    cursor.line(),
                    "text is closed by `\"` and has no escapes: write other bytes as numbers",
                );
            };
            bytes.extend(text.bytes());
            cursor.rest = &cursor.rest[text.len() + 1..];
        } else if cursor.rest.starts_with(|first: char| first.is_ascii_digit()) {
            bytes.push(super::settings::within(cursor.word(), 0, 255)? as u8);
        } else {
            return Ok(bytes);
        }
    }
}
