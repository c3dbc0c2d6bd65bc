//! Questions about a stopped program: its frames, its values, and its code.

mod disassembly;
mod frames;
mod groups;
mod values;

use addend_emulator::{Machine, Watch};

pub use self::disassembly::DisassembledInstruction;
pub use self::frames::StackFrame;
pub use self::groups::Group;
pub use self::values::Variable;
pub(crate) use self::values::brief;
use crate::expression::{Expression, Scope, State, Term, is_in_name};
use crate::{Program, Result, Session, error};

const MOST_COMPLETIONS: usize = 1000;

/// A machine as one of its frames sees it.
pub(crate) struct Viewer<'a> {
    pub scope: Scope<'a>,
    machine: &'a Machine,
    /// For a caller's frame, the index of its call among the machine's.
    frame: Option<usize>,
    slots: Box<[u64; 256]>,
    /// Where the frame's part of the stack ends.
    stack_end: Option<u64>,
}

impl<'a> Viewer<'a> {
    /// From the innermost frame.
    pub fn of(program: &'a Program, machine: &'a Machine) -> Viewer<'a> {
        let stack_end = machine.frames().last().map(|frame| frame.sp);
        Viewer {
            scope: Scope::at(program, machine, machine.pc()),
            machine,
            frame: None,
            slots: Box::new(*machine.slots()),
            stack_end,
        }
    }

    pub fn state(&self) -> State<'_> {
        State { machine: self.machine, slots: &self.slots, frame: self.frame }
    }

    pub fn address(&self, expression: &str) -> Result<u64> {
        match self.scope.term(expression)? {
            Term::Number(address) | Term::Array { address, .. } | Term::Text { address, .. } => {
                Ok(address.evaluate(self.state())?.address())
            }
            Term::Lanes { .. } | Term::Ir(_) => Err(error!("`{expression}` is not an address")),
        }
    }

    /// What an assignment to `expression` changes, with any address in it worked out in this frame.
    pub fn target(&self, expression: &str) -> Result<Expression> {
        match self.scope.number(expression)? {
            Expression::Register { .. } if self.scope.known.is_some() => {
                Err(error!("a register can be set only in the innermost frame"))
            }
            Expression::Load(address, element) => {
                Ok(Expression::Load(Box::new(Expression::Constant(address.evaluate(self.state())?)), element))
            }
            other => Ok(other),
        }
    }

    /// The register or the bytes that an expression names. An address names the data that is there.
    pub fn watch(&self, expression: &str, reads: bool, writes: bool) -> Result<Watch> {
        let (address, size) = match self.scope.term(expression)? {
            Term::Number(Expression::Register { .. }) | Term::Lanes { .. } if reads => {
                return Err(error!("only writes to a register can be watched"));
            }
            Term::Number(Expression::Register { register, .. }) | Term::Lanes { register, .. } => {
                return Ok(Watch::Register(register));
            }
            Term::Number(Expression::Ir(operand, shown)) => {
                let address = operand.read(self.state())?.address;
                let address =
                    address.ok_or_else(|| error!("nothing in this function writes `{expression}`"))?;
                (Expression::literal(address.into()), Some(shown.size().next_power_of_two()))
            }
            Term::Ir(_) => {
                return Err(error!("only one number can be watched: pick a member, as in `%v[0]`"));
            }
            Term::Number(Expression::Load(address, element)) => (*address, Some(element.size())),
            Term::Array { address, element, count } => (address, Some(element.size() * count)),
            Term::Text { address, length } => (address, length),
            Term::Number(address) => (address, None),
        };
        let start = address.evaluate(self.state())?.address();
        self.state().read(start, &mut [0])?;
        let declared = || self.scope.program.data_at(start).map(|data| data.size);
        let size = size.or_else(declared).unwrap_or(self.scope.word().size());
        Ok(Watch::Memory { range: start..start.saturating_add(size.max(1)), reads, writes })
    }
}

impl Session {
    /// The value of an expression in a frame of [`Session::stack`].
    pub fn evaluate(&self, frame: usize, expression: &str) -> Result<Variable> {
        self.viewer(frame)?.evaluate(expression, expression)
    }

    /// The last word of `text`, and the names that could take its place.
    pub fn complete<'t>(&self, frame: usize, text: &'t str) -> Result<(&'t str, Vec<String>)> {
        let stem = text.rsplit(|letter| !is_in_name(letter)).next().unwrap_or_default();
        let address = self.viewer(frame)?.scope.address;
        let aliases = self.program.aliases(address);
        let registers = self.machine.processor().registers();
        let locals = self.machine.ir_locals(address);
        let names = aliases.iter().map(|(name, _)| *name).chain(registers.iter().map(|it| it.name.as_str()));
        let names = locals.iter().map(|local| &local.name[1..]).chain(names);
        let names = names.chain(self.program.labels()).filter(|name| name.starts_with(stem));
        Ok((stem, names.take(MOST_COMPLETIONS).map(str::to_owned).collect()))
    }

    /// The address that an expression comes to, or at which its array or string starts.
    pub fn address(&self, frame: usize, expression: &str) -> Result<u64> {
        self.viewer(frame)?.address(expression)
    }
}
