//! The language of watches, hovers, conditions and log points: C's operators over registers, symbols and memory.
//!
//! Parsing settles every name, so a condition that is tried a million times looks nothing up.

mod fields;
mod ir;
mod lexer;
mod operator;
mod parser;
mod value;

use addend_emulator::{Machine, Processor, Register};

pub(crate) use self::fields::{describe_fields, fields};
pub(crate) use self::ir::{IrOperand, number_type};
pub(crate) use self::lexer::{Token, is_in_name};
use self::operator::{Operator, truth};
pub(crate) use self::parser::{Parser, Scope};
pub(crate) use self::value::{Class, Type, Value};
use crate::{Result, error};

/// What a whole expression stands for.
#[derive(Clone, Debug)]
pub(crate) enum Term {
    Number(Expression),
    /// A vector register, split into lanes.
    Lanes {
        register: Register,
        element: Type,
        count: u64,
    },
    Array {
        address: Expression,
        element: Type,
        count: u64,
    },
    /// An IR value that is not one number, or is too wide for arithmetic.
    Ir(IrOperand),
    /// Characters up to a zero, or as many as are given.
    Text {
        address: Expression,
        length: Option<u64>,
    },
}

impl Term {
    pub fn ir_operand(&self) -> Option<&IrOperand> {
        match self {
            Term::Ir(operand) => Some(operand),
            Term::Number(Expression::Ir(operand, _)) => Some(operand),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Expression {
    Constant(Value),
    /// A register, or a lane or a flag of one that starts at bit `from`.
    Register {
        register: Register,
        from: u32,
        shown: Type,
    },
    Ir(Box<IrOperand>, Type),
    Load(Box<Expression>, Type),
    Convert(Box<Expression>, Type),
    Binary(Operator, Box<[Expression; 2]>),
}

/// The memory of a machine, with the registers of one of its frames.
#[derive(Clone, Copy)]
pub(crate) struct State<'a> {
    pub machine: &'a Machine,
    pub slots: &'a [u64; 256],
    /// For a caller's frame, the index of its call among the machine's.
    pub frame: Option<usize>,
}

impl<'a> State<'a> {
    pub fn of(machine: &'a Machine) -> State<'a> {
        State { machine, slots: machine.slots(), frame: None }
    }

    pub fn read(self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.machine.read_memory(address, bytes).map_err(|_| error!("there is no memory at {address:#x}"))
    }

    pub fn load(self, address: u64, element: Type) -> Result<Value> {
        let mut bytes = [0; 16];
        let own = &mut bytes[..element.size() as usize];
        self.read(address, own)?;
        if self.is_big_endian() {
            own.reverse();
        }
        Ok(element.decode(u128::from_le_bytes(bytes)))
    }

    /// A value as memory would hold it.
    pub fn bytes_of(self, value: Value, element: Type) -> Result<Vec<u8>> {
        let mut bytes = element.store(value)?.to_le_bytes()[..element.size() as usize].to_vec();
        if self.is_big_endian() {
            bytes.reverse();
        }
        Ok(bytes)
    }

    #[inline]
    fn is_big_endian(self) -> bool {
        matches!(self.machine.processor(), Processor::Custom(custom) if custom.settings.big_endian)
    }

    /// The bytes before the first zero, or the end of memory, or the limit.
    pub fn text(self, address: u64, limit: u64) -> Vec<u8> {
        let byte = |offset| Some(self.load(address.checked_add(offset)?, Type::BYTE).ok()?.int() as u8);
        (0..limit).map_while(byte).take_while(|&byte| byte != 0).collect()
    }
}

impl Expression {
    pub fn literal(number: i128) -> Expression {
        Expression::Constant(Value::Int(number, None))
    }

    pub fn binary(self, operator: Operator, other: Expression) -> Expression {
        if let [Expression::Constant(a @ Value::Int(_, None)), Expression::Constant(b @ Value::Int(_, None))] =
            [&self, &other]
            && let Ok(value) = operator.apply(*a, *b)
        {
            return Expression::Constant(value);
        }
        Expression::Binary(operator, Box::new([self, other]))
    }

    /// Whether it is not zero. The usual condition, which compares a register with a number that it can hold,
    /// needs no conversions.
    #[inline]
    pub fn holds(&self, state: State) -> Result<bool> {
        if let Expression::Binary(operator, operands) = self
            && let [
                Expression::Register { register, from, shown },
                Expression::Constant(Value::Int(number, None)),
            ] = &**operands
            && shown.class != Class::Float
            && shown.bits <= 64
            && shown.decode(*number as u128).int() == *number
            && let Some(holds) =
                operator.test(shown.decode(register.read(state.slots) >> from).int(), *number)
        {
            return Ok(holds);
        }
        self.evaluate(state).map(Value::is_true)
    }

    pub fn evaluate(&self, state: State) -> Result<Value> {
        Ok(match self {
            Expression::Constant(value) => *value,
            Expression::Register { register, from, shown } => {
                shown.decode(register.read(state.slots) >> from)
            }
            Expression::Load(address, element) => state.load(address.evaluate(state)?.address(), *element)?,
            Expression::Ir(operand, shown) => operand.number(state, *shown)?,
            Expression::Convert(inner, to) => to.decode(to.encode(inner.evaluate(state)?)),
            Expression::Binary(operator, operands) => {
                let [left, right] = &**operands;
                match operator {
                    Operator::Both => truth(left.holds(state)? && right.holds(state)?),
                    Operator::Either => truth(left.holds(state)? || right.holds(state)?),
                    _ => operator.apply(left.evaluate(state)?, right.evaluate(state)?)?,
                }
            }
        })
    }

    /// Stores a value in the register or the memory that this expression names.
    pub fn assign(&self, machine: &mut Machine, value: Value) -> Result<()> {
        match self {
            Expression::Register { register, from, shown } => {
                let others = machine.register(register) & !(shown.mask() << from);
                machine.set_register(register, others | shown.store(value)? << from);
                Ok(())
            }
            Expression::Load(address, element) => {
                let address = address.evaluate(State::of(machine))?.address();
                let bytes = &State::of(machine).bytes_of(value, *element)?;
                machine.write_memory(address, bytes).map_err(|fault| error!("{fault}"))
            }
            _ => Err(error!(
                "only a register or memory can be set; for the memory at a label, write `[label]`"
            )),
        }
    }
}
