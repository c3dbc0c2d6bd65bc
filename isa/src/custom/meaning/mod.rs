//! What a described instruction does: `does` lines, checked once and then lifted to micro-operations.
//!
//! Arithmetic is exact, in 64 bits, and a result is cut to size only where it is stored. So a carry is just
//! the next bit of a sum. A value can be negative only through `signed`, `-` or `~`, and that alone decides
//! whether a comparison, a division or a shift is a signed one.

mod lift;
mod statements;
mod values;

use rustc_hash::FxHashMap;

use super::{Design, Settings, State};
use crate::lift::Lifted;
use crate::table::{Faults, OperandValue};
use crate::uop::{IntOp, Slot, Transfer};
use crate::{Instruction, Isa, RowId};

/// What an instruction can ask of the machine, as the number of a system register in a
/// [`Trap`](crate::uop::Trap).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Prints the value's low byte.
    Put,
    /// Prints [`Service::LENGTH`] bytes from the value's address.
    Print,
    Exit,
    /// Reads a byte into a register of this many bits, or all ones at the end of the input.
    Input(u8),
}

impl Service {
    pub const LENGTH: Slot = Slot(120);

    fn number(self) -> u32 {
        match self {
            Service::Input(bits) => bits.into(),
            Service::Put => 0x100,
            Service::Print => 0x101,
            Service::Exit => 0x102,
        }
    }

    pub fn numbered(number: u32) -> Service {
        let others = [Service::Put, Service::Print, Service::Exit];
        others.into_iter().find(|service| service.number() == number).unwrap_or(Service::Input(number as u8))
    }
}

#[derive(Clone, Debug)]
enum Value {
    Number(u64),
    /// A field or an operand.
    Operand(OperandValue),
    Place(Place),
    /// The address of this instruction, or of the next.
    Address {
        next: bool,
    },
    Int(IntOp, Box<[Value; 2]>),
    /// The low bits, extended to 64 with or without their sign.
    Extend {
        of: Box<Value>,
        bits: u8,
        signed: bool,
    },
    /// 1 if the comparison holds, or else 0.
    Test(IntOp, Box<[Value; 2]>),
    Remainder {
        signed: bool,
        sides: Box<[Value; 2]>,
    },
}

#[derive(Clone, Debug)]
enum Place {
    Local(usize),
    /// One of `count` registers from `first` on. The index comes from the instruction alone.
    Register {
        first: Slot,
        count: usize,
        index: Box<Value>,
    },
    Memory {
        bytes: u8,
        address: Box<Value>,
    },
}

#[derive(Clone, Debug)]
enum Statement {
    Assign(Place, Value),
    If {
        condition: Value,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Ends the instruction here unless the condition holds.
    Require(Value),
    Jump(Value, Transfer),
    Serve(Service, Vec<Value>),
    Input(Place),
    Stop(crate::uop::Trap),
}

struct Meaning {
    statements: Vec<Statement>,
    locals: usize,
}

pub(super) struct Meanings(FxHashMap<RowId, Meaning>);

impl Meanings {
    pub fn read<'t>(isa: &'t Isa, state: &State, settings: &Settings, faults: &mut Faults<'t>) -> Meanings {
        let procedures = statements::procedures(isa, faults);
        let mut all = FxHashMap::default();
        let mut budget = statements::BUDGET;
        for (row, lines) in isa.effects() {
            let names = values::Names::new(isa, row, state, settings);
            let meaning = faults.keep(statements::read(&lines, names, &procedures, &mut budget));
            all.extend(meaning.map(|meaning| (row, meaning)));
            if budget == 0 {
                break;
            }
        }
        Meanings(all)
    }

    pub fn lift(&self, design: &Design, instruction: Instruction, address: u64) -> Option<Lifted> {
        lift::lift(design, self.0.get(&instruction.row)?, instruction, address)
    }
}
