//! A described processor's relocation types, as the same rows that the built-in targets have.
//!
//! A relocation is drawn apart from the operands that use it, since objects from other tools need it by
//! itself. Each use is then held against the operand's formula, so that the two cannot disagree.

use rustc_hash::FxHashMap;

use super::settings::within;
use crate::reloc::{Base, Bits, Check, Coding, Dropped, Field, Formula, Reloc, Unit};
use crate::table::{Fault, Faults, Read, RelocationUse, content_lines, fault, first_word, split_sentence};
use crate::{Isa, Order, RelocKind, RowId};

/// A row whose parts are not yet kept for good.
pub(super) struct Declared {
    name: String,
    summary: String,
    parts: Vec<Bits>,
    row: Reloc,
}

impl Declared {
    pub fn keep(self) -> Reloc {
        let field = Field { parts: self.parts.leak(), ..self.row.field };
        Reloc { name: self.name.leak(), summary: self.summary.leak(), field, ..self.row }
    }

    /// The bits of its unit that hold `value`.
    fn drawn(&self, value: i64) -> u64 {
        Bits::scatter(&self.parts, 0, self.row.field.stored(value))
    }
}

pub(super) fn is_data(row: &Reloc, size: usize) -> bool {
    row.size() == size
        && row.field.parts == [Bits::new(size as u8 * 8 - 1, 0)]
        && row.field.dropped == Dropped::Zero
}

/// Where each relocation starts in each row that uses it.
pub(super) type Offsets = FxHashMap<(RowId, RelocKind), u8>;

pub(super) fn read<'t>(isa: &'t Isa, faults: &mut Faults<'t>) -> (Vec<Declared>, Offsets) {
    let mut all: Vec<Declared> = Vec::new();
    for text in isa.declarations("relocation") {
        let declared = faults.keep(read_one(isa, text, &all));
        all.extend(declared);
    }
    let (mut offsets, mut biases) = (Offsets::default(), FxHashMap::default());
    for used in isa.relocation_uses() {
        let Some(declared) = all.iter_mut().find(|declared| declared.row.kind == used.kind) else { continue };
        let Some((offset, bias)) = faults.keep(check_use(declared, &used, isa.order())) else { continue };
        declared.row.bias = bias;
        let name = &declared.name;
        if *biases.entry(used.kind).or_insert(bias) != bias {
            faults.push(Fault::new(used.at, format!("`{name}` is used with another `ahead` above")));
        }
        if *offsets.entry((used.row, used.kind)).or_insert(offset) != offset {
            faults.push(Fault::new(used.at, format!("two operands here use `{name}`: declare one for each")));
        }
    }
    (all, offsets)
}

fn read_one<'t>(isa: &Isa, text: &'t str, above: &[Declared]) -> Read<'t, Declared> {
    let mut lines = content_lines(text);
    let (head, summary) = split_sentence(lines.next().unwrap_or(text));
    let (name, rest) = first_word(head);
    let (number, options) = first_word(rest);
    let kind = RelocKind(within(number, 0, 255)? as u32);
    if let Some(other) = above.iter().find(|other| other.row.kind == kind) {
        return fault(number, format!("`{}` has this number", other.name));
    }
    let (mut formula, mut check, mut dropped, mut coding) =
        (Formula::ABSOLUTE, None, Dropped::Zero, Coding::Plain);
    let mut words = options.split_ascii_whitespace();
    while let Some(word) = words.next() {
        match word {
            "relative" => formula = Formula::symbol(Base::Place),
            "signed" => check = Some(Check::Signed),
            "unsigned" => check = Some(Check::Unsigned),
            "unchecked" => check = Some(Check::None),
            "upper" => dropped = Dropped::Elsewhere,
            "carry" => {
                coding = Coding::Carry(within(words.next().unwrap_or(word), 1, 62)? as u8 + scale(isa))
            }
            _ => {
                return fault(
                    word,
                    "the options are `relative`, `signed`, `unsigned`, `unchecked`, `upper` and `carry`",
                );
            }
        }
    }
    let check = check.unwrap_or(if formula.is_pc_relative() { Check::Signed } else { Check::Either });
    let (parts, field) = match lines.next().map(first_word) {
        None => {
            formula = Formula::NONE;
            (Vec::new(), Field::NONE)
        }
        Some((shape, rest)) => {
            let (order, size, places) = match shape {
                "data" => data(isa, rest)?,
                "bits" => drawing(isa, rest)?,
                _ => return fault(shape, "a relocation's second line is `data` or `bits`"),
            };
            let (parts, low, top) = runs(places, rest)?;
            let (unit, low, top) = (Unit::Described { size, order }, low + scale(isa), top + scale(isa));
            (parts, Field { unit, low, top: top.min(64), check, dropped, coding, ..Field::NONE })
        }
    };
    if let Some(line) = lines.next() {
        return fault(line, "a relocation has at most two lines");
    }
    let row = Reloc::new(kind, "", formula, field, "");
    Ok(Declared { name: name.into(), summary: summary.unwrap_or_default().into(), parts, row })
}

/// The link counts in bytes, and a description in the processor's own addresses.
fn scale(isa: &Isa) -> u8 {
    isa.word_size().trailing_zeros() as u8
}

/// How a unit is stored, its size, and for each bit of the value that it holds, that bit and its place.
type Shape = (Order, u8, Vec<(u8, u8)>);

fn data<'t>(isa: &Isa, text: &'t str) -> Read<'t, Shape> {
    match within(text, 8, 64)? as u8 {
        bits if bits.is_multiple_of(8) => {
            Ok((Order { unit: bits / 8, ..isa.order() }, bits / 8, (0..bits).map(|bit| (bit, bit)).collect()))
        }
        _ => fault(text, "data is a whole number of bytes"),
    }
}

/// Reads `_:8 [11:5] [0] _:16`.
fn drawing<'t>(isa: &Isa, text: &'t str) -> Read<'t, Shape> {
    let (mut places, mut at) = (Vec::new(), 0u8);
    for part in text.split_ascii_whitespace().rev() {
        if let Some(width) = part.strip_prefix("_:") {
            at += within(width, 1, 64)? as u8;
        } else if let Some(slice) = part.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let (high, low) = slice.split_once(':').unwrap_or((slice, slice));
            let low = within(low, 0, 60)?;
            for bit in low..=within(high, low, 63)? {
                places.push((bit as u8, at));
                at += 1;
            }
        } else {
            return fault(
                part,
                "a part is `[11:5]` for bits of the value, or `_:8` for bits that are left alone",
            );
        }
        if at > 64 {
            return fault(text, "a relocation patches at most 64 bits");
        }
    }
    if at == 0 || !at.is_multiple_of(isa.order().unit * 8) {
        return fault(text, format!("these are {at} bits, not whole units of {}", isa.order().unit * 8));
    }
    Ok((isa.order(), at / 8, places))
}

/// The runs of places from the value's highest bit down, and the range of the value's bits.
fn runs(mut places: Vec<(u8, u8)>, text: &str) -> Read<'_, (Vec<Bits>, u8, u8)> {
    places.sort_unstable();
    let (Some(&(low, _)), Some(&(high, _))) = (places.first(), places.last()) else {
        return fault(text, "this holds no bit of the value");
    };
    if let Some(pair) = places.windows(2).find(|pair| pair[0].0 + 1 != pair[1].0) {
        let (bit, what) =
            if pair[0].0 == pair[1].0 { (pair[0].0, "drawn twice") } else { (pair[0].0 + 1, "missing") };
        return fault(text, format!("bit {bit} of the value is {what}"));
    }
    let runs = places.chunk_by(|lower, higher| lower.1 + 1 == higher.1);
    Ok((runs.rev().map(|run| Bits::new(run[run.len() - 1].1, run[0].1)).collect(), low, high + 1))
}

/// Gives the relocation's offset in the instruction, and its bias.
fn check_use<'t>(declared: &Declared, used: &RelocationUse<'t>, order: Order) -> Read<'t, (u8, u8)> {
    let (name, row) = (&declared.name, &declared.row);
    let Some(operand) = &used.operand else {
        return match row.size() == used.size {
            true => Ok((0, 0)),
            false => fault(
                used.at,
                format!("`symbol` needs a relocation as long as the instruction, and `{name}` is not"),
            ),
        };
    };
    let covered = Bits::scatter(&declared.parts, 0, u64::MAX);
    let (has, wanted) = (covered.count_ones(), operand.mask.count_ones());
    if has != wanted {
        return fault(used.at, format!("`{name}` patches {has} bits, and this operand has {wanted}"));
    }
    let seen_from = |offset: usize, word: u64| row.field.unit.load(&order.store(word, used.size)[offset..]);
    let Some(offset) = (0..used.size).find(|offset| seen_from(*offset, operand.mask) == Some(covered)) else {
        return fault(used.at, format!("`{name}` patches other bits than those of this operand"));
    };
    if !used.is_bare {
        return Ok((offset as u8, 0));
    }
    if operand.ahead.is_some() != row.formula.is_pc_relative() {
        let remedy = "a `label` takes a `relative` relocation, and no other operand does";
        return fault(used.at, format!("`{name}` does not suit this operand: {remedy}"));
    }
    let differs = |(value, word): &&(i64, u64)| seen_from(offset, *word) != Some(declared.drawn(*value));
    if let Some((value, _)) = operand.samples.iter().find(differs) {
        return fault(
            used.at,
            format!("`{name}` and this operand's formula give different bits for {value}"),
        );
    }
    match operand.ahead.map_or(Ok(0), |ahead| u8::try_from(ahead - offset as i64)) {
        Ok(bias) => Ok((offset as u8, bias)),
        Err(_) => fault(
            used.at,
            format!("draw `{name}` from the start of the instruction, where this label counts from"),
        ),
    }
}
