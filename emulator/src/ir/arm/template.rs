//! Reads the tables of intrinsics, and fills in their instructions. `aarch64.txt` starts with the notation.

use std::sync::LazyLock;

use addend_ir::{AttributeValue, Filling, Instruction, Type};
use addend_isa::lift::Processor;
use addend_isa::uop::{Value, sign_extend};
use rustc_hash::FxHashMap;

use crate::ir::emit::Emitter;
use crate::ir::parts::lanes;

/// The instructions of one intrinsic.
pub(super) struct Row {
    stem: &'static str,
    template: &'static str,
    /// Whether its values are all in vector registers, or else all in general ones.
    pub uses_vectors: bool,
}

/// One call, and the registers of its values.
pub(super) struct Site<'a, 's> {
    pub it: &'a Instruction,
    pub arguments: &'s [Option<Filling>],
    pub result: Option<&'s Filling>,
}

type Table = FxHashMap<String, Row>;

static AARCH64: LazyLock<Table> = LazyLock::new(|| read(include_str!("aarch64.txt")));
static ARM: LazyLock<Table> = LazyLock::new(|| read(include_str!("arm.txt")));

fn read(text: &'static str) -> Table {
    let (mut table, mut uses_vectors) = (Table::default(), false);
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            uses_vectors = line == "[vectors]";
        } else if let Some((names, template)) = line.split_once(" = ") {
            let (pattern, stems) = names.split_once(' ').unwrap_or((names, ""));
            let row = |stem| (pattern.replace('*', stem), Row { stem, template, uses_vectors });
            table.extend(stems.split(' ').map(row));
        }
    }
    table
}

impl Row {
    pub fn find(processor: Processor, name: &str) -> Option<&'static Row> {
        if processor == Processor::AArch64 { &AARCH64 } else { &ARM }.get(name)
    }

    pub fn is_immediate(&self, argument: usize) -> bool {
        ['=', '-'].iter().any(|sign| self.template.contains(&format!("<{sign}{argument}>")))
    }

    /// The ways to write it. The first that assembles is the one for the types at hand.
    pub fn choices(&self) -> impl Iterator<Item = String> {
        self.template.split('|').map(|choice| choice.replace('*', self.stem))
    }
}

/// What AArch64 calls a scalar or a lane of this many bits.
fn letter(bits: u64) -> Option<char> {
    [(8, 'b'), (16, 'h'), (32, 's'), (64, 'd')].into_iter().find(|it| it.0 == bits).map(|it| it.1)
}

impl<'a> Emitter<'a> {
    pub(super) fn fill_template(&mut self, template: &str, site: &Site<'a, '_>) -> Option<String> {
        let mut pieces = template.split('<');
        let mut text = pieces.next()?.to_owned();
        for piece in pieces {
            let (placeholder, rest) = piece.split_once('>')?;
            text += &self.spell(placeholder, site)?;
            text += rest;
        }
        Some(text)
    }

    fn spell(&mut self, placeholder: &str, site: &Site<'a, '_>) -> Option<String> {
        let (kind, which) = placeholder.split_at_checked(placeholder.len().checked_sub(1)?)?;
        let (argument, place) = match which.parse::<usize>() {
            Ok(index) => (Some(self.inputs(site.it).get(index)?), site.arguments[index].as_ref()),
            Err(_) => (None, site.result),
        };
        let ty = argument.map_or(site.it.ty, |argument| argument.ty);
        let bits = self.width(ty);
        Some(match (kind, place) {
            ("", Some(&Filling::Vector(number, size))) => match size {
                _ if self.word() == 64 && lanes(ty) == 1 => format!("{}{number}", letter(size)?),
                _ if self.word() == 64 => format!("v{number}.{}{}", lanes(ty), letter(bits.into())?),
                ..=32 => format!("s{number}"),
                33..=64 => format!("d{number}"),
                _ => format!("q{number}"),
            },
            ("=", _) if ty == Type::METADATA => {
                let is_word =
                    |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                self.register_name(argument?).filter(is_word)?.to_owned()
            }
            ("=" | "-", _) if bits > 0 => {
                let Value::Const(number) = self.scalar(argument?) else { return None };
                let number = sign_extend(number, bits.into());
                if kind == "-" { number.checked_neg()? } else { number }.to_string()
            }
            ("e", _) if self.word() == 64 => letter(bits.into())?.into(),
            ("e", _) => bits.to_string(),
            ("s" | "u" | "i", _) => format!("{}{bits}", if ty.scalar().is_float() { "f" } else { kind }),
            ("z", _) => {
                letter(self.pointee_bits(site.it)?).filter(|it| "bh".contains(*it)).into_iter().collect()
            }
            ("w", _) => if self.pointee_bits(site.it)? == 64 { "x" } else { "w" }.to_owned(),
            _ => return None,
        })
    }

    /// The size that a call's `elementtype` gives.
    fn pointee_bits(&self, it: &Instruction) -> Option<u64> {
        let body = self.routine.body;
        let mut attributes = self.routine.view.module.attributes(&body.pool, body.call(it)?.0.attributes);
        attributes.find_map(|attribute| match attribute.value {
            AttributeValue::Type(ty) if attribute.is("elementtype") => Some(self.routine.layout.bits(ty)),
            _ => None,
        })
    }
}
