//! Runs a row's program against an instruction's bits, writing its text.
//!
//! Printing gathers bits just as matching does. A row fits only if they come to the whole instruction,
//! which also decides whether an optional operand can be left out.

use std::fmt::{self, Write};
use std::ops::Range;

use super::bits::{Bits, Slot};
use super::codec::small_float;
use super::features::Need;
use super::names::Names;
use super::program::{List, Number, Op, Style};
use super::{Isa, Request, Row};

/// Where the text goes.
pub trait Text: Write {
    fn empty() -> Self;
    fn length(&self) -> usize;
    fn cut(&mut self, length: usize);

    fn add(&mut self, text: &str) {
        // Neither kind of text can fail.
        let _ = self.write_str(text);
    }
}

impl Text for String {
    fn empty() -> String {
        String::with_capacity(48)
    }

    fn length(&self) -> usize {
        self.len()
    }

    fn cut(&mut self, length: usize) {
        self.truncate(length);
    }
}

/// Keeps nothing, for a decoder that only has to know whether a row fits.
pub struct NoText;

impl Write for NoText {
    fn write_str(&mut self, _: &str) -> fmt::Result {
        Ok(())
    }

    fn write_fmt(&mut self, _: fmt::Arguments<'_>) -> fmt::Result {
        Ok(())
    }
}

impl Text for NoText {
    fn empty() -> NoText {
        NoText
    }

    fn length(&self) -> usize {
        0
    }

    fn cut(&mut self, _: usize) {}
}

pub struct Printer<'p, T> {
    /// The instruction and its context.
    word: u128,
    request: &'p Request,
    /// What stands before an immediate.
    hash: &'static str,
    word_size: u64,
    pub text: T,
    /// Where a label stands in the text, and its address.
    pub label: Option<(Range<usize>, u64)>,
}

/// What has to hold once a program has ended.
type Then<'t, 'p, T> = &'t mut dyn FnMut(&mut Printer<'p, T>, Bits) -> Option<Bits>;

impl<'p, T: Text> Printer<'p, T> {
    /// Prints `word` as `row`, if it is one.
    pub fn print(isa: &Isa, row: &Row, word: u64, request: &'p Request) -> Option<Self> {
        let (head, context) = (isa.head(row).ok()?, request.context_bits());
        let word = u128::from(word) | context.value;
        let (hash, word_size) = (if isa.has_optional_hash() { "#" } else { "" }, isa.word_size.into());
        let mut printer = Printer { word, request, hash, word_size, text: T::empty(), label: None };
        if !head.allows(Bits::part(word, u128::MAX)) || !printer.has(&head.need) {
            return None;
        }
        let operands = isa.operand_ops(row).ok()?;
        let start = printer.assign(head.fixed, context)?;
        printer.steps(isa.mnemonic(row).ok()?, 0, start, &mut |printer, bits| {
            printer.text.add(" ");
            printer.steps(operands, 0, bits, &mut |_, bits| (bits.value == word).then_some(bits))
        })?;
        Some(printer)
    }

    fn steps(&mut self, ops: &[Op], mut step: usize, mut bits: Bits, then: Then<'_, 'p, T>) -> Option<Bits> {
        while let Some(op) = ops.get(step) {
            step += 1;
            match op {
                Op::Fork { to, omission } => {
                    let (first, second) = if *omission { (*to, step) } else { (step, *to) };
                    let (length, label) = (self.text.length(), self.label.clone());
                    if let Some(done) = self.steps(ops, first, bits, then) {
                        return Some(done);
                    }
                    self.text.cut(length);
                    (step, self.label) = (second, label);
                }
                Op::Jump(to) => step = *to,
                _ => bits = self.step(op, bits)?,
            }
        }
        then(self, bits)
    }

    fn step(&mut self, op: &Op, bits: Bits) -> Option<Bits> {
        match op {
            Op::Text(_, text) => self.text.add(if text == "," { ", " } else { text }),
            Op::Space => self.text.add(" "),
            Op::ExactFloat(value) => write!(self.text, "#{value:?}").ok()?,
            Op::Name(names, slot) => {
                let value = slot.read(self.word);
                let name = names.of_value(value).find(|name| name.need.iter().all(|need| self.has(need)))?;
                self.text.add(&name.text);
                return name.put(slot, bits);
            }
            Op::Numbered(pattern, slots) => return self.numbered(pattern, slots, bits),
            Op::Number(number) => return self.number(number, bits),
            Op::Float(slot) => {
                write!(self.text, "#{:?}", small_float(slot.read(self.word))).ok()?;
                return self.take(slot.mask, bits);
            }
            Op::List(list) => return self.list(list, bits),
            Op::Set(names, slot) => return self.set(names, slot, bits),
            Op::Each(item) => return Some(self.each(item, bits)),
            Op::Assign(more) => return self.assign(*more, bits),
            Op::Let(slot, formula) => {
                return self.assign(slot.put(formula.evaluate(self.word)? as u64, bits)?, bits);
            }
            Op::Where(condition) => (condition.refuses || condition.formula.holds(self.word)).then_some(())?,
            Op::Needs(need) => self.has(need).then_some(())?,
            Op::Symbol(_) | Op::Fail => return None,
            Op::Fork { .. } | Op::Jump(_) | Op::End => {}
        }
        Some(bits)
    }

    fn has(&self, need: &Need) -> bool {
        need.unmet(self.request.features).is_none()
    }

    fn assign(&self, more: Bits, bits: Bits) -> Option<Bits> {
        bits.merge(more).filter(|_| self.word & more.known == more.value)
    }

    /// Accounts for the instruction's bits under `mask`.
    fn take(&self, mask: u128, bits: Bits) -> Option<Bits> {
        bits.merge(Bits::part(self.word, mask))
    }

    fn number(&mut self, number: &Number, bits: Bits) -> Option<Bits> {
        let (value, start) = (number.value(self.word)?, self.text.length());
        let minus = value < 0 || number.sign.as_ref().is_some_and(|sign| sign.read(self.word) == 0);
        let hash = if matches!(number.style, Style::Plain) { "" } else { self.hash };
        match value.unsigned_abs() {
            _ if matches!(number.style, Style::Address) => write!(self.text, "{value:#x}"),
            // A fixed number may be part of a mnemonic.
            magnitude if magnitude <= 0xffff || hash.is_empty() && number.mask() == 0 => {
                write!(self.text, "{hash}{}{magnitude}", if minus { "-" } else { "" })
            }
            magnitude @ ..0x1_0000_0001 if minus => write!(self.text, "{hash}-{magnitude:#x}"),
            _ => write!(self.text, "{hash}{value:#x}"),
        }
        .ok()?;
        let here = self.request.address;
        let address = match &number.style {
            Style::Label(label) => Some(here.wrapping_add_signed(label.origin(here).wrapping_add(value))),
            Style::Address => Some((value as u64).wrapping_mul(self.word_size)),
            Style::Immediate | Style::Plain => None,
        };
        self.label = address.map(|address| (start..self.text.length(), address)).or(self.label.take());
        self.take(number.mask(), bits)
    }

    fn numbered(&mut self, pattern: &str, slots: &[Slot], bits: Bits) -> Option<Bits> {
        for (index, part) in pattern.split('#').enumerate() {
            self.text.add(part);
            if let Some(slot) = slots.get(index) {
                write!(self.text, "{}", slot.read(self.word)).ok()?;
            }
        }
        self.take(slots.iter().fold(0, |mask, slot| mask | slot.mask), bits)
    }

    fn list(&mut self, list: &List, mut bits: Bits) -> Option<Bits> {
        let count = list.count.evaluate(self.word).filter(|count| (1..=64).contains(count))? as u64;
        let first = list.first.read(self.word);
        let is_range = count > 4 && list.stride == 1;
        for index in (0..count).filter(|index| !is_range || *index == 0 || *index == count - 1) {
            self.text.add(if index == 0 {
                "{"
            } else if is_range {
                "-"
            } else {
                ", "
            });
            let mut names = list.names.of_value(list.member(first, index));
            let name = names.find(|name| name.need.iter().all(|need| self.has(need)))?;
            self.text.add(&name.text);
            bits = self.steps(&list.suffix, 0, bits, &mut |_, bits| Some(bits))?;
        }
        if let Some(last) = &list.last {
            write!(self.text, ", {last}").ok()?;
        }
        self.text.add("}");
        self.take(list.first.mask | list.count.mask(), bits)
    }

    fn set(&mut self, names: &Names, slot: &Slot, bits: Bits) -> Option<Bits> {
        let mask = slot.read(self.word);
        let members = (0..64).filter(|number| (mask >> number) & 1 == 1);
        let members: Vec<&str> =
            members.map(|number| Some(&*names.of_value(number).next()?.text)).collect::<Option<_>>()?;
        write!(self.text, "{{{}}}", members.join(", ")).ok()?;
        self.take(slot.mask, bits).filter(|_| mask != 0)
    }

    /// Prints items for as long as one says something new.
    fn each(&mut self, item: &[Op], mut bits: Bits) -> Bits {
        let (start, mut end) = (self.text.length(), self.text.length());
        loop {
            self.text.add(if end == start { "" } else { ", " });
            let before = bits.known;
            let Some(more) = self.steps(item, 0, bits, &mut |_, bits| (bits.known != before).then_some(bits))
            else {
                self.text.cut(end);
                return bits;
            };
            (bits, end) = (more, self.text.length());
        }
    }
}
