//! A row's syntax, compiled to a short program with choices.
//!
//! One program serves every direction: matching text gathers bits, and printing does the same while
//! taking each value from the instruction. Neither can then disagree with the other.

use std::sync::Arc;

use smol_str::SmolStr;

use super::bits::{Bits, Slot};
use super::features::Need;
use super::formula::Formula;
use super::names::Names;
use super::word::Key;
use crate::RelocKind;

#[derive(Clone, Debug)]
pub enum Op {
    /// A word or a punctuation mark.
    Text(Key, SmolStr),
    /// Printed, and never required.
    Space,
    Name(Arc<Names>, Slot),
    /// One word with numbers in it, such as `s3_0_c15_c2_0`. Each `#` of the pattern has a slot.
    Numbered(SmolStr, Vec<Slot>),
    Number(Box<Number>),
    /// An 8-bit float.
    Float(Slot),
    /// A floating-point number that must have this value.
    ExactFloat(f64),
    /// A value left to the linker.
    Symbol(Relocations),
    List(Box<List>),
    /// Registers in braces, each of which sets the bit of its number.
    Set(Arc<Names>, Slot),
    /// Any number of items, with commas between them.
    Each(Vec<Op>),
    Assign(Bits),
    Let(Slot, Formula),
    Where(Box<Condition>),
    Needs(Need),
    /// Goes on, and if that fails, goes on from `to`. Printing tries `to` first if it is `omission`.
    Fork {
        to: usize,
        omission: bool,
    },
    Jump(usize),
    Fail,
    /// The end of the line.
    End,
}

impl Op {
    /// Calls `visit` with each step of a program, those of its lists included.
    pub fn visit(ops: &[Op], visit: &mut dyn FnMut(&Op)) {
        for op in ops {
            visit(op);
            match op {
                Op::Each(item) => Op::visit(item, visit),
                Op::List(list) => Op::visit(&list.suffix, visit),
                _ => {}
            }
        }
    }

    /// The first bytes that a line can have if it is to match a program, as by [`Key::initial`].
    pub fn initials(ops: &[Op]) -> u64 {
        // Steps only lead forward, so one pass meets all that can come before the first token.
        let (mut initials, mut reached) = (0, vec![false; ops.len() + 1]);
        reached[0] = true;
        for (step, op) in ops.iter().enumerate() {
            match op {
                _ if !reached[step] => {}
                Op::Text(key, _) => initials |= key.initial(),
                Op::Name(names, _) if names.unspoken().is_none() => initials |= names.initials,
                Op::List(_) | Op::Set(..) => initials |= Key::punctuation(b'{').initial(),
                Op::Space | Op::Assign(_) | Op::Let(..) | Op::Where(_) | Op::Needs(_) => {
                    reached[step + 1] = true
                }
                Op::Fork { to, .. } => (reached[step + 1], reached[*to]) = (true, true),
                Op::Jump(to) => reached[*to] = true,
                Op::Fail => {}
                _ => return u64::MAX,
            }
        }
        initials
    }

    /// The bits that this step sets.
    pub fn mask(&self) -> u128 {
        match self {
            Op::Name(_, slot) | Op::Float(slot) | Op::Set(_, slot) | Op::Let(slot, _) => slot.mask,
            Op::Numbered(_, slots) => slots.iter().fold(0, |mask, slot| mask | slot.mask),
            Op::Number(number) => number.mask(),
            Op::List(list) => list.first.mask | list.count.mask(),
            Op::Assign(bits) => bits.known,
            _ => 0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Number {
    pub formula: Formula,
    pub style: Style,
    /// The lowest and highest value allowed, where the fields could hold more.
    pub bounds: Option<[Formula; 2]>,
    /// A field that is 1 to add and 0 to subtract. The formula then gives the magnitude.
    pub sign: Option<Slot>,
    /// Whether a name that has no value yet is refused, being more likely a misspelled keyword.
    pub is_known: bool,
    pub relocations: Relocations,
    /// What a `does` line calls its value.
    pub name: Option<SmolStr>,
}

impl Number {
    pub fn new(formula: Formula, style: Style) -> Number {
        Number {
            formula,
            style,
            bounds: None,
            sign: None,
            is_known: false,
            relocations: Relocations::default(),
            name: None,
        }
    }

    pub fn mask(&self) -> u128 {
        self.formula.mask() | self.sign.as_ref().map_or(0, |sign| sign.mask)
    }

    /// `None` where the bits are reserved or out of bounds.
    pub fn value(&self, word: u128) -> Option<i64> {
        let magnitude = self.formula.evaluate(word)?;
        let subtracts = self.sign.as_ref().is_some_and(|sign| sign.read(word) == 0);
        Some(if subtracts { magnitude.wrapping_neg() } else { magnitude })
            .filter(|value| self.is_within(*value, word))
    }

    /// `minus` says that the number was written with one, which matters for zero alone.
    #[inline]
    pub fn solve(&self, value: i64, minus: bool, bits: Bits) -> Option<Bits> {
        let solved = match &self.sign {
            Some(sign) => self
                .formula
                .solve(value.checked_abs()?, sign.put((value > 0 || value == 0 && !minus).into(), bits)?),
            None => self.formula.solve(value, bits),
        };
        solved.filter(|bits| self.is_within(value, bits.value))
    }

    fn is_within(&self, value: i64, word: u128) -> bool {
        self.bounds.as_ref().is_none_or(|[low, high]| {
            low.evaluate(word)
                .zip(high.evaluate(word))
                .is_some_and(|(low, high)| (low..=high).contains(&value))
        })
    }
}

#[derive(Clone, Debug)]
pub enum Style {
    /// Printed after `#`.
    Immediate,
    /// Printed bare, as an index is.
    Plain,
    /// An absolute address.
    Address,
    Label(Label),
}

/// A distance from the program counter.
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// How far past the instruction the program counter reads.
    pub ahead: i64,
    /// The program counter is first rounded down to this many bytes, if not 0.
    pub rounded: u64,
    /// Whether a symbol may be spelled like a register, which holds where no form takes a register.
    pub any_name: bool,
}

impl Label {
    /// The distance from an instruction at `address` to the place that the label counts from.
    pub fn origin(&self, address: u64) -> i64 {
        self.ahead.wrapping_sub(
            address.wrapping_add_signed(self.ahead).checked_rem(self.rounded).unwrap_or(0) as i64,
        )
    }
}

/// The relocation for each modifier, such as `lo12`. The empty modifier is a bare symbol.
#[derive(Clone, Debug, Default)]
pub struct Relocations(pub Option<Arc<Names>>);

impl Relocations {
    pub fn find(&self, modifier: &str) -> Option<RelocKind> {
        let name = self.0.as_ref()?.find(Key::new(modifier.as_bytes()), modifier.as_bytes())?;
        Some(RelocKind(name.value as u32))
    }
}

/// Evenly spaced registers in braces, each followed by the same suffix.
#[derive(Clone, Debug)]
pub struct List {
    pub names: Arc<Names>,
    pub first: Slot,
    pub count: Formula,
    pub stride: u64,
    /// Whether the first register follows the last.
    pub wraps: bool,
    /// A word that follows the registers, inside the braces.
    pub last: Option<SmolStr>,
    pub suffix: Vec<Op>,
}

impl List {
    pub fn member(&self, first: u64, index: u64) -> u64 {
        let number = first.wrapping_add(index.wrapping_mul(self.stride));
        if self.wraps { number % self.names.period() } else { number }
    }
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub formula: Formula,
    /// The formula marks what decodes but is unpredictable, which only the assembler refuses.
    /// Otherwise it is what must hold, in both directions.
    pub refuses: bool,
    pub message: Option<SmolStr>,
}
