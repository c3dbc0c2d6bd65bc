//! Flags are seldom read, and then mostly by one branch. So we keep the operands that they come from, and turn
//! a condition on them into one comparison of those.

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{self, IntOp, mask};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::int::int_type;
use super::state::Held;
use super::{Emitter, in_link, slot_offset};
use crate::compiler::link::{PENDING, read_flags};
use crate::compiler::liveness::{ALL_FLAGS, CARRY, NEGATIVE, OVERFLOW, ZERO, flags_in, flags_set_by};

/// Where all four flags last came from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Source {
    /// Only the processor's state says.
    #[default]
    Unknown,
    Plain(Held),
    Operation(IntOp, u8, [Held; 2]),
    /// An index into the emitter's choices.
    Choice(usize),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Flags {
    source: Source,
    /// A later result that N and Z come from, with its width.
    result: Option<(Held, u8)>,
    /// Later values for C and V, in their lowest bits.
    carry: Option<Held>,
    overflow: Option<Held>,
    /// Whether the source has yet to be stored, and which of the later flags have.
    source_changed: bool,
    later_changed: u8,
}

impl Flags {
    fn from(source: Source) -> Flags {
        Flags { source, source_changed: true, ..Flags::default() }
    }

    pub fn plain(held: Held) -> Flags {
        Flags::from(Source::Plain(held))
    }

    /// The flags that do not come from the source.
    fn later(&self) -> u8 {
        let parts = [
            (self.result.is_some(), NEGATIVE | ZERO),
            (self.carry.is_some(), CARRY),
            (self.overflow.is_some(), OVERFLOW),
        ];
        parts.into_iter().filter_map(|(is_later, flags)| is_later.then_some(flags)).sum()
    }

    /// The flags that have yet to be stored.
    fn changed(&self) -> u8 {
        self.later_changed | if self.source_changed { ALL_FLAGS & !self.later() } else { 0 }
    }

    /// Lets the other flags be anything, so that they are neither computed nor stored.
    pub fn keep_only(&mut self, live: u8) {
        if live == 0 {
            *self = Flags::default();
        } else if live & !self.later() == 0 {
            (self.source, self.source_changed) = (Source::Plain(Held::Const(0)), false);
        }
        self.result = self.result.filter(|_| live & (NEGATIVE | ZERO) != 0);
        self.carry = self.carry.filter(|_| live & CARRY != 0);
        self.overflow = self.overflow.filter(|_| live & OVERFLOW != 0);
        self.later_changed &= self.later();
    }
}

/// The truth table of one flag.
fn table_of(flag: u8) -> u64 {
    (0..16).map(|flags| u64::from(flags & flag != 0) << flags).sum()
}

/// A truth table, given that one flag is set or clear.
fn given(table: u64, flag: u8, is_set: bool) -> u64 {
    (0..16).map(|flags| (table >> if is_set { flags | flag } else { flags & !flag } & 1) << flags).sum()
}

/// What a comparison can be made of: the two operands, their sum or difference, and zero.
const A: usize = 0;
const B: usize = 1;
const RESULT: usize = 2;
const NOTHING: usize = 3;

/// The comparison that holds just when the bit of `table` that the flags number is set.
fn comparison(op: IntOp, table: u64) -> Option<(usize, IntCC, usize)> {
    // Each comparison below depends on the flags alone, and these bytes give every combination of those.
    const SAMPLES: [u64; 8] = [0, 1, 2, 3, 0x7f, 0x80, 0x81, 0xff];
    let (arithmetic, sides): (_, &[_]) = match op {
        IntOp::SubFlags => (IntOp::Sub, &[(A, B), (RESULT, NOTHING)]),
        IntOp::AddFlags => (IntOp::Add, &[(RESULT, NOTHING), (RESULT, A)]),
        _ => (IntOp::Add, &[(A, NOTHING)]),
    };
    let agrees = |&(left, test, right): &(usize, IntCC, usize)| {
        SAMPLES.iter().flat_map(|&a| SAMPLES.map(|b| [a, b, arithmetic.apply(8, a, b), 0])).all(|terms| {
            holds(test, terms[left] as u8, terms[right] as u8)
                == (table >> op.apply(8, terms[A], terms[B]) & 1 != 0)
        })
    };
    sides
        .iter()
        .flat_map(|&(left, right)| IntCC::all().iter().map(move |&test| (left, test, right)))
        .find(agrees)
}

fn holds(test: IntCC, a: u8, b: u8) -> bool {
    let order = if test == test.unsigned() { a.cmp(&b) } else { (a as i8).cmp(&(b as i8)) };
    match test.unsigned() {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
    }
}

impl Emitter<'_> {
    /// Notes an operation that sets the flags, if it is one that can wait.
    pub(super) fn defer_flags(&mut self, op: IntOp, bits: u8, a: uop::Value, b: uop::Value) -> Option<()> {
        if bits != 32 && bits != 64 {
            return None;
        }
        self.move_windows(FLAGS, None);
        if let (Some(replaced), uop::Value::Slot(FLAGS)) = (flags_set_by(op), b) {
            let value = self.get(a);
            let flags = &mut self.state.flags;
            match replaced {
                CARRY => flags.carry = Some(value),
                OVERFLOW => flags.overflow = Some(value),
                _ => flags.result = Some((value, bits)),
            }
            flags.later_changed |= replaced;
            return Some(());
        }
        let op = match (op, b) {
            (IntOp::ResultFlags, uop::Value::ZERO) => IntOp::AddFlags,
            (IntOp::AddFlags | IntOp::SubFlags, _) => op,
            _ => return None,
        };
        self.state.flags = operation(op, bits, self.get(a), self.get(b));
        Some(())
    }

    /// Sets the flags to one of two values, as a conditional comparison does.
    pub(super) fn choose_flags(&mut self, condition: uop::Value, values: [uop::Value; 2]) {
        let options = values.map(|value| match value {
            uop::Value::Slot(FLAGS) => self.state.flags,
            _ => match self.get(value) {
                Held::Value(value) if let Some(&flags) = self.flag_values.get(&value) => flags,
                held => Flags::plain(held),
            },
        });
        // A long chain of choices would be tested over and over.
        let options = options.map(|flags| match flags.source {
            Source::Choice(_) => Flags::plain(self.combine(flags)),
            _ => flags,
        });
        let condition = self.get(condition);
        let condition = self.truth(condition);
        self.choices.push((condition, options));
        self.move_windows(FLAGS, None);
        self.state.flags = Flags::from(Source::Choice(self.choices.len() - 1));
    }

    /// Whether the bit of `table` that the flags number is set.
    pub(super) fn test_flags(&mut self, table: u64) -> Value {
        if self.state.flags.source == Source::Unknown && flags_in(table) & !self.state.flags.later() != 0 {
            self.state.flags.source = Source::Plain(self.load_flags());
        }
        self.test_of(self.state.flags, table)
    }

    fn test_of(&mut self, flags: Flags, table: u64) -> Value {
        let needed = flags_in(table);
        let direct = match (needed, flags.result, flags.source) {
            (0, ..) => Some(self.constant(I8, table & 1)),
            (CARRY, ..) if let Some(carry) = flags.carry => Some(self.test_bit(carry, table)),
            (OVERFLOW, ..) if let Some(overflow) = flags.overflow => Some(self.test_bit(overflow, table)),
            (_, Some((result, bits)), _) if needed & (CARRY | OVERFLOW) == 0 => {
                self.compare(IntOp::ResultFlags, bits, [result, Held::Const(0)], table)
            }
            _ if needed & flags.later() != 0 => None,
            (.., Source::Operation(op, bits, operands)) => self.compare(op, bits, operands, table),
            (.., Source::Choice(index)) => Some(self.test_choice(index, table)),
            _ => {
                let whole = self.combine(Flags::from(flags.source));
                let outcome =
                    self.apply(IntOp::BitSet, 32, Held::Const(table), whole).expect("a test is compiled");
                Some(self.test_bit(outcome, table_of(OVERFLOW)))
            }
        };
        direct.unwrap_or_else(|| {
            let flag = 1 << needed.trailing_zeros();
            let (is_set, [if_set, if_clear]) =
                (self.test_of(flags, table_of(flag)), [true, false].map(|it| given(table, flag, it)));
            let otherwise = self.test_of(flags, if_clear);
            if if_set == if_clear ^ 0xffff {
                return self.ins().bxor(is_set, otherwise);
            }
            let outcome = self.test_of(flags, if_set);
            self.either(is_set, [(outcome, if_set), (otherwise, if_clear)])
        })
    }

    /// Tests a flag that is the lowest bit of a value, by a table that depends on nothing else.
    fn test_bit(&mut self, value: Held, table: u64) -> Value {
        let is_set = match value {
            Held::Truth(truth, _) => truth,
            _ => {
                let word = self.integer(value, I32);
                let bit = self.ins().band_imm_u(word, 1);
                self.ins().icmp_imm_u(IntCC::NotEqual, bit, 0)
            }
        };
        if table & 1 == 0 { is_set } else { self.negate(is_set) }
    }

    fn test_choice(&mut self, index: usize, table: u64) -> Value {
        let (condition, options) = self.choices[index];
        let outcomes = options.map(|flags| match flags.source {
            Source::Plain(Held::Const(fixed)) if flags.later() == 0 => {
                let outcome = table >> (fixed % 32) & 1;
                (self.constant(I8, outcome), outcome * 0xffff)
            }
            _ => (self.test_of(flags, table), table),
        });
        let fails = self.negate(condition);
        self.either(fails, [outcomes[1], outcomes[0]])
    }

    /// The first outcome if a comparison holds, and else the second. Each comes with its table.
    fn either(
        &mut self,
        holds: Value,
        [(first, first_table), (second, second_table)]: [(Value, u64); 2],
    ) -> Value {
        let fails = self.negate(holds);
        match (first_table, second_table) {
            (0, _) => self.ins().band(fails, second),
            (0xffff, _) => self.ins().bor(holds, second),
            (_, 0) => self.ins().band(holds, first),
            (_, 0xffff) => self.ins().bor(fails, first),
            _ => self.ins().select(holds, first, second),
        }
    }

    /// Tests the flags of an operation, if one comparison tells.
    fn compare(&mut self, op: IntOp, bits: u8, [a, b]: [Held; 2], table: u64) -> Option<Value> {
        let (ty, subtracts) = (int_type(bits), op == IntOp::SubFlags);
        let result = self.apply(if subtracts { IntOp::Sub } else { IntOp::Add }, bits, a, b)?;
        if flags_in(table) == OVERFLOW {
            let [a, b, result] = [a, b, result].map(|term| self.integer(term, ty));
            let (first, second) =
                (self.ins().bxor(a, result), self.ins().bxor(b, if subtracts { a } else { result }));
            let both = self.ins().band(first, second);
            let test = if table & 1 == 0 { IntCC::SignedLessThan } else { IntCC::SignedGreaterThanOrEqual };
            return Some(self.ins().icmp_imm_s(test, both, 0));
        }
        let (left, test, right) = comparison(op, table)?;
        let [left, right] = [left, right].map(|term| self.integer([a, b, result, Held::Const(0)][term], ty));
        Some(self.ins().icmp(test, left, right))
    }

    pub(super) fn read_flags(&mut self) -> Held {
        if self.state.flags.source == Source::Unknown && self.state.flags.later() != ALL_FLAGS {
            self.state.flags.source = Source::Plain(self.load_flags());
        }
        self.combine(self.state.flags)
    }

    fn load_flags(&mut self) -> Held {
        let (pending, stored) =
            (self.read_cpu(I32, in_link!(pending_flags)), self.read_cpu(I64, slot_offset(FLAGS)));
        let is_settled = self.ins().icmp_imm_u(IntCC::Equal, pending, 0);
        Held::Value(self.unless_rare(&[is_settled], stored, |this| {
            this.call(read_flags, None);
            this.read_cpu(I64, slot_offset(FLAGS))
        }))
    }

    /// The four flags as one number.
    fn combine(&mut self, flags: Flags) -> Held {
        let mut whole = match flags.source {
            _ if flags.later() == ALL_FLAGS => Held::Const(0),
            Source::Unknown => self.load_flags(),
            Source::Plain(held) => held,
            Source::Operation(op, bits, [a, b]) => self.flags_of(op, bits, a, b),
            Source::Choice(index) => {
                let (condition, options) = self.choices[index];
                let [first, second] = options.map(|option| self.combine(option));
                self.select(Held::Value(condition), first, second)
            }
        };
        let later = [
            (IntOp::OverflowFlag, flags.overflow.map(|overflow| (overflow, 32))),
            (IntOp::CarryFlag, flags.carry.map(|carry| (carry, 32))),
            (IntOp::ResultFlags, flags.result),
        ];
        for (op, (value, bits)) in later.into_iter().filter_map(|(op, value)| Some((op, value?))) {
            whole = self.replace_flags(op, bits, value, whole);
        }
        whole
    }

    /// The four flags of an addition or a subtraction.
    pub(super) fn flags_of(&mut self, op: IntOp, bits: u8, a: Held, b: Held) -> Held {
        let flags = operation(op, bits, a, b);
        let whole = self.pack(flags, ALL_FLAGS);
        self.flag_values.insert(whole, flags);
        Held::Value(whole)
    }

    /// Does one of the operations that replace some flags and keep the others.
    pub(super) fn replace_flags(&mut self, op: IntOp, bits: u8, value: Held, old: Held) -> Held {
        let replaced = flags_set_by(op).unwrap_or_default();
        let flags = Flags {
            result: Some((value, bits)),
            carry: Some(value),
            overflow: Some(value),
            ..Flags::default()
        };
        let (new, old) = (self.pack(flags, replaced), self.integer(old, I32));
        let kept = self.ins().band_imm_u(old, i64::from(ALL_FLAGS & !replaced));
        Held::Value(self.ins().bor(new, kept))
    }

    /// Some of the flags, each at its bit.
    fn pack(&mut self, flags: Flags, wanted: u8) -> Value {
        let none = self.constant(I32, 0);
        (0..4).filter(|bit| wanted >> bit & 1 != 0).fold(none, |packed, bit| {
            let truth = self.test_of(flags, table_of(1 << bit));
            let word = self.ins().uextend(I32, truth);
            let moved = if bit == 0 { word } else { self.ins().ishl_imm_u(word, bit) };
            if packed == none { moved } else { self.ins().iadd(packed, moved) }
        })
    }

    /// Stores at least the `wanted` ones, if they have changed.
    pub(super) fn store_flags(&mut self, wanted: u8) {
        let mut flags = self.state.flags;
        if flags.changed() & wanted == 0 {
            return;
        }
        // Storing the source cancels the later flags in the link, so it always goes first.
        flags.later_changed &=
            if wanted & (NEGATIVE | ZERO) != 0 { wanted | NEGATIVE | ZERO } else { wanted };
        self.state.flags.source_changed = false;
        self.state.flags.later_changed &= !flags.later_changed;
        if flags.source_changed && matches!(flags.source, Source::Choice(_)) {
            flags.source = Source::Plain(self.combine(Flags::from(flags.source)));
        }
        let index = match flags.source {
            Source::Plain(held) if flags.source_changed => {
                self.store_slot(FLAGS, held);
                Some(0)
            }
            Source::Operation(op, bits, operands) if flags.source_changed => {
                for (offset, operand) in [0, 8].into_iter().zip(operands) {
                    let operand = self.integer(operand, int_type(bits));
                    self.write_cpu(in_link!(flag_operands) + offset, operand);
                }
                PENDING.iter().position(|&pending| pending == (op, bits))
            }
            _ => None,
        };
        if let Some(index) = index {
            let pending = self.constant(I32, u64::from(flags.later_changed & ZERO != 0) << 8 | index as u64);
            self.write_cpu(in_link!(pending_flags), pending);
        }
        if let Some((result, bits)) = flags.result.filter(|_| flags.later_changed & ZERO != 0) {
            let (result, set) = (self.extended(result, bits, true, I64), self.constant(I8, 1));
            self.write_cpu(in_link!(flag_result), result);
            if index.is_none() {
                self.write_cpu(in_link!(pending_flags) + 1, set);
            }
        }
        for (flag, value, byte) in [(CARRY, flags.carry, 2), (OVERFLOW, flags.overflow, 3)] {
            if let Some(value) = value.filter(|_| flags.later_changed & flag != 0) {
                let value = self.integer(
                    if let Held::Truth(truth, _) = value { Held::Truth(truth, 1) } else { value },
                    I8,
                );
                let marked = self.ins().bor_imm_u(value, 2);
                self.write_cpu(in_link!(pending_flags) + byte, marked);
            }
        }
    }
}

fn operation(op: IntOp, bits: u8, a: Held, b: Held) -> Flags {
    Flags::from(match (op, b) {
        // Adding a constant is subtracting its negation, which more conditions have a comparison for.
        (IntOp::AddFlags, Held::Const(b)) if b & mask(u32::from(bits) - 1) != 0 => {
            Source::Operation(IntOp::SubFlags, bits, [a, Held::Const(b.wrapping_neg())])
        }
        _ => Source::Operation(op, bits, [a, b]),
    })
}
