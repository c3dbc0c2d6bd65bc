//! Turns a checked meaning into the micro-operations of one instruction.
//!
//! What the instruction's own bits settle is folded away. Writes to registers are held back until all its
//! loads and stores are done, so that an instruction that faults has changed nothing; control leaves last.

use super::{Meaning, Place, Service, Statement, Value};
use crate::Instruction;
use crate::custom::{Design, Storage};
use crate::lift::{Context, Lifted};
use crate::uop::{self, Builder, IntOp, Op, Slot, Transfer, Trap};

/// A comparison that has not been made yet, so that a branch can make it itself.
#[derive(Clone, Copy, PartialEq)]
struct Guard(IntOp, uop::Value, uop::Value);

impl Guard {
    const ALWAYS: Guard = Guard(IntOp::Equal, uop::Value::ZERO, uop::Value::ZERO);

    fn not_zero(value: uop::Value) -> Guard {
        Guard(IntOp::NotEqual, value, uop::Value::ZERO)
    }

    fn inverse(self) -> Guard {
        match self {
            Guard(IntOp::Less(signed), a, b) => Guard(IntOp::LessOrEqual(signed), b, a),
            Guard(IntOp::LessOrEqual(signed), a, b) => Guard(IntOp::Less(signed), b, a),
            Guard(IntOp::Equal, a, b) => Guard(IntOp::NotEqual, a, b),
            Guard(_, a, b) => Guard(IntOp::Equal, a, b),
        }
    }

    fn settled(self) -> Option<bool> {
        let Guard(op, uop::Value::Const(a), uop::Value::Const(b)) = self else { return None };
        Some(op.apply(64, a, b) != 0)
    }
}

struct Lifter<'d> {
    b: Builder,
    design: &'d Design,
    word: u64,
    address: u64,
    next: u64,
    locals: Vec<uop::Value>,
    writes: Vec<(Slot, uop::Value)>,
    traps: Vec<(uop::Value, Trap)>,
    jump: Option<(Guard, uop::Value, Transfer)>,
}

pub fn lift(design: &Design, meaning: &Meaning, instruction: Instruction, address: u64) -> Option<Lifted> {
    let (writes, traps, jump) = Default::default();
    let (word, next) = (instruction.word, address.wrapping_add(instruction.size as u64));
    let locals = vec![uop::Value::ZERO; meaning.locals];
    let mut lifter =
        Lifter { b: Builder::default(), design, word, address, next, locals, writes, traps, jump };
    lifter.run(&meaning.statements, Guard::ALWAYS)?;
    lifter.leave();
    Some(Lifted { size: instruction.size as u8, ops: lifter.b.finish()?, next_context: Context::default() })
}

impl<'d> Lifter<'d> {
    fn run(&mut self, statements: &[Statement], guard: Guard) -> Option<()> {
        statements.iter().try_for_each(|statement| self.statement(statement, guard))
    }

    fn statement(&mut self, statement: &Statement, guard: Guard) -> Option<()> {
        match statement {
            Statement::Assign(place, value) => self.assign(place, value, guard)?,
            Statement::If { condition, then, otherwise } => {
                let condition = self.guard(condition, guard)?;
                for (statements, condition) in [(then, condition), (otherwise, condition.inverse())] {
                    if !statements.is_empty() && condition.settled() != Some(false) {
                        let both = self.both(guard, condition);
                        self.run(statements, both)?;
                    }
                }
            }
            Statement::Require(condition) => {
                let condition = self.guard(condition, guard)?;
                // Locals may still name registers, which are about to change.
                self.locals =
                    std::mem::take(&mut self.locals).into_iter().map(|value| self.kept(value)).collect();
                let condition = self.kept_guard(condition);
                self.commit();
                self.branch(condition.inverse(), self.next);
            }
            Statement::Jump(target, transfer) => {
                let target = self.byte_address(target, guard)?;
                self.jump = Some(match self.jump {
                    Some((earlier, other, _)) if guard.settled().is_none() => {
                        let (first, second) = (self.test(earlier), self.test(guard));
                        (
                            Guard::not_zero(self.b.or(64, first, second)),
                            self.b.select(second, target, other),
                            *transfer,
                        )
                    }
                    _ => (guard, target, *transfer),
                });
            }
            Statement::Serve(service, values) => {
                let value = match values.get(1) {
                    Some(length) => {
                        let length = self.byte_address(length, guard)?;
                        self.write(Service::LENGTH, length, guard);
                        self.byte_address(&values[0], guard)?
                    }
                    None => self.value(&values[0], 64, guard)?,
                };
                let trap = Trap::WriteSystem { register: service.number(), from: self.b.copy(value) };
                self.trap(guard, trap);
            }
            Statement::Input(place) => {
                // It comes before any write, since the instruction runs again if it has to wait.
                let register = self.register(place)?;
                let to = if register.is_zero { Service::LENGTH } else { register.slot };
                let trap = Trap::ReadSystem { register: Service::Input(register.bits).number(), to };
                let when = self.test(guard);
                self.b.push(Op::Trap { when, trap });
            }
            Statement::Stop(trap) => self.trap(guard, *trap),
        }
        Some(())
    }

    fn assign(&mut self, place: &Place, value: &Value, guard: Guard) -> Option<()> {
        match place {
            Place::Local(number) => self.locals[*number] = self.value(value, 64, guard)?,
            Place::Register { .. } => {
                let register = self.register(place)?;
                let value = self.exactly(value, register.bits, guard)?;
                if !register.is_zero {
                    self.write(register.slot, value, guard);
                }
            }
            Place::Memory { bytes, address } => {
                let (address, value) =
                    (self.byte_address(address, guard)?, self.value(value, bytes * 8, guard)?);
                let value = self.in_byte_order(*bytes, value);
                self.b.store(*bytes, value, address, 0);
            }
        }
        Some(())
    }

    /// A value of which only the low `bits` have to be right.
    fn value(&mut self, value: &Value, bits: u8, guard: Guard) -> Option<uop::Value> {
        let word_size = u64::from(self.design.settings.word_size);
        Some(match value {
            Value::Number(number) => (*number).into(),
            Value::Operand(operand) => operand.of(self.word, self.address, word_size)?.into(),
            Value::Address { next } => (if *next { self.next } else { self.address } / word_size).into(),
            Value::Place(Place::Local(number)) => self.locals[*number],
            Value::Place(place @ Place::Register { .. }) => match self.register(place)? {
                register if register.is_zero => uop::Value::ZERO,
                register => self.read(register.slot),
            },
            Value::Place(Place::Memory { bytes, address }) => {
                // A load that is skipped reads the instruction itself, which is always there.
                let (address, when) = (self.byte_address(address, guard)?, self.test(guard));
                let address = self.b.select(when, address, self.address);
                let loaded = self.b.load(*bytes, false, address, 0);
                self.in_byte_order(*bytes, loaded)
            }
            Value::Int(op, sides) => {
                use IntOp::{Add, And, Mul, Or, Sub, Xor};
                let bits = if matches!(op, Add | Sub | Mul | And | Or | Xor) { bits } else { 64 };
                let (a, b) = (self.value(&sides[0], bits, guard)?, self.value(&sides[1], bits, guard)?);
                self.b.int(*op, bits, a, b)
            }
            Value::Extend { of, bits: own, .. } if *own >= bits => self.value(of, bits, guard)?,
            Value::Extend { of, bits, signed: false } => self.exactly(of, *bits, guard)?,
            Value::Extend { of, bits, signed: true } => {
                let of = self.value(of, *bits, guard)?;
                self.b.extend(*bits, true, of)
            }
            Value::Test(..) => {
                let test = self.guard(value, guard)?;
                let all = self.test(test);
                self.b.and(64, all, 1)
            }
            Value::Remainder { signed, sides } => {
                let (a, b) = (self.value(&sides[0], 64, guard)?, self.value(&sides[1], 64, guard)?);
                let quotient = self.b.int(IntOp::Div(*signed), 64, a, b);
                let product = self.b.mul(64, quotient, b);
                self.b.sub(64, a, product)
            }
        })
    }

    /// The low `bits` of a value, and zeros above them.
    fn exactly(&mut self, value: &Value, bits: u8, guard: Guard) -> Option<uop::Value> {
        let value = self.value(value, bits, guard)?;
        let register = |slot: Slot| self.design.state.registers.get(usize::from(slot.0));
        match value {
            uop::Value::Slot(slot) if register(slot).is_some_and(|register| register.bits <= bits) => {
                Some(value)
            }
            _ => Some(self.b.truncate(bits, value)),
        }
    }

    fn byte_address(&mut self, address: &Value, guard: Guard) -> Option<uop::Value> {
        let address = self.exactly(address, self.design.settings.address_bits, guard)?;
        Some(self.b.shl(64, address, u64::from(self.design.settings.word_size.trailing_zeros())))
    }

    fn in_byte_order(&mut self, bytes: u8, value: uop::Value) -> uop::Value {
        let reversed = self.design.settings.big_endian && bytes > 1;
        if reversed { self.b.int(IntOp::ReverseBytes, bytes * 8, value, 0) } else { value }
    }

    /// `None` where the instruction's bits name a register that the processor lacks.
    fn register(&mut self, place: &Place) -> Option<&'d Storage> {
        let Place::Register { first, count, index } = place else { return None };
        let uop::Value::Const(index) = self.value(index, 64, Guard::ALWAYS)? else { return None };
        self.design.state.registers[usize::from(first.0)..][..*count].get(usize::try_from(index).ok()?)
    }

    fn guard(&mut self, condition: &Value, guard: Guard) -> Option<Guard> {
        let Value::Test(op, sides) = condition else { return None };
        Some(Guard(*op, self.value(&sides[0], 64, guard)?, self.value(&sides[1], 64, guard)?))
    }

    /// All ones or zero.
    fn test(&mut self, Guard(op, a, b): Guard) -> uop::Value {
        self.b.int(op, 64, a, b)
    }

    fn both(&mut self, outer: Guard, inner: Guard) -> Guard {
        match (outer.settled(), inner.settled()) {
            (_, Some(true)) => outer,
            (Some(true), _) => inner,
            _ => {
                let (outer, inner) = (self.test(outer), self.test(inner));
                Guard::not_zero(self.b.and(64, outer, inner))
            }
        }
    }

    fn read(&self, slot: Slot) -> uop::Value {
        self.writes.iter().find(|(own, _)| *own == slot).map_or(slot.into(), |(_, value)| *value)
    }

    fn write(&mut self, slot: Slot, value: uop::Value, guard: Guard) {
        let (when, old) = (self.test(guard), self.read(slot));
        let value = self.b.select(when, value, old);
        self.writes.retain(|(own, _)| *own != slot);
        self.writes.push((slot, value));
    }

    fn trap(&mut self, guard: Guard, trap: Trap) {
        let when = if guard.settled().is_some() { 1.into() } else { self.test(guard) };
        self.traps.push((when, trap));
    }

    /// The same value, in a place that the writes leave alone.
    fn kept(&mut self, value: uop::Value) -> uop::Value {
        if self.writes.iter().any(|(slot, _)| value == (*slot).into()) {
            self.b.copy(value).into()
        } else {
            value
        }
    }

    fn kept_guard(&mut self, Guard(op, a, b): Guard) -> Guard {
        Guard(op, self.kept(a), self.kept(b))
    }

    fn commit(&mut self) {
        let writes: Vec<_> =
            self.writes.clone().into_iter().map(|(slot, value)| (slot, self.kept(value))).collect();
        self.writes.clear();
        writes.into_iter().for_each(|(slot, value)| self.b.set(slot, value));
    }

    fn branch(&mut self, Guard(op, a, b): Guard, target: u64) {
        self.b.branch(op, 64, a, b, target);
    }

    fn leave(&mut self) {
        let jump =
            self.jump.map(|(guard, target, transfer)| (self.kept_guard(guard), self.kept(target), transfer));
        self.commit();
        for (when, trap) in std::mem::take(&mut self.traps) {
            self.b.push(Op::Trap { when, trap });
            if when == 1.into() {
                return;
            }
        }
        match jump {
            None => {}
            Some((guard, target, transfer)) if guard.settled().is_some() => self.b.jump(target, transfer),
            Some((guard, uop::Value::Const(target), Transfer::Jump)) => self.branch(guard, target),
            Some((guard, target, transfer)) => {
                self.branch(guard.inverse(), self.next);
                self.b.jump(target, transfer);
            }
        }
    }
}
