//! How a value is shown. Its text starts with the number; what the number means follows.

use super::{Group, Viewer};
use crate::Result;
use crate::expression::{Class, Expression, IrOperand, State, Term, Type, Value, describe_fields, fields};

/// How many elements or characters are shown on one line.
const PREVIEW: u64 = 16;
const TEXT_PREVIEW: u64 = 200;
/// How many are printed where nothing can be expanded.
const IN_FULL: u64 = 4096;
/// A smaller number is more likely a count than an address, though firmware has code there.
const LOWEST_POINTER: u64 = 0x1_0000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub type_name: Option<String>,
    /// What gives this value again, and sets it.
    pub expression: String,
    /// The memory that it points to, or else that it is in.
    pub address: Option<u64>,
    pub parts: Option<Group>,
    /// How many parts an array has.
    pub count: Option<u64>,
}

/// A value with no remarks, for a log.
pub(crate) fn brief(term: &Term, state: State) -> Result<String> {
    render(term, state, PREVIEW)
}

fn render(term: &Term, state: State, most: u64) -> Result<String> {
    let list = |count: u64, element: &dyn Fn(u64) -> Result<Value>| {
        let shown = (0..count.min(most)).map(|index| Ok(element(index)?.to_string()));
        let rest = if count > most { ", …" } else { "" };
        Ok(format!("{{{}{rest}}}", shown.collect::<Result<Vec<_>>>()?.join(", ")))
    };
    match term {
        Term::Ir(operand) => Ok(operand.read(state)?.text),
        Term::Number(Expression::Ir(operand, _)) => Ok(operand.read(state)?.text),
        Term::Number(expression) => Ok(expression.evaluate(state)?.to_string()),
        Term::Lanes { register, element, count } => list(*count, &|lane| {
            Ok(element.decode(register.read(state.slots) >> (lane as u32 * element.bits)))
        }),
        Term::Array { address, element, count } => {
            let start = address.evaluate(state)?.address();
            list(*count, &|index| state.load(start.wrapping_add(index * element.size()), *element))
        }
        Term::Text { address, length } => {
            let start = address.evaluate(state)?.address();
            state.read(start, &mut [0])?;
            let limit = most.max(TEXT_PREVIEW);
            let text = state.text(start, length.unwrap_or(u64::MAX).min(limit + 1));
            let (shown, rest) = text.split_at(text.len().min(limit as usize));
            Ok(quote(shown) + if rest.is_empty() { "" } else { "…" })
        }
    }
}

fn quote(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| format!("\"{}\"", bytes.escape_ascii()), |text| format!("{text:?}"))
}

impl Viewer<'_> {
    /// Like [`Viewer::evaluate`], with any error in place of the value.
    pub fn variable(&self, name: &str, expression: &str) -> Variable {
        self.evaluate(name, expression).unwrap_or_else(|error| Variable {
            name: name.to_owned(),
            value: format!("<{error}>"),
            expression: expression.to_owned(),
            ..Variable::default()
        })
    }

    pub fn in_full(&self, expression: &str) -> String {
        let text = self.scope.term(expression).and_then(|term| render(&term, self.state(), IN_FULL));
        text.unwrap_or_else(|error| format!("<{error}>"))
    }

    /// What a register or memory holds. For a label, that is its data.
    pub fn contents(&self, expression: &str) -> String {
        let data =
            self.scope.program.symbol(expression, 0).and_then(|address| self.scope.program.data_at(address));
        self.variable("", &data.map_or_else(|| expression.to_owned(), |data| data.expression())).value
    }

    pub(super) fn evaluate(&self, name: &str, expression: &str) -> Result<Variable> {
        let (term, state) = (self.scope.term(expression)?, self.state());
        let plain = Variable {
            name: name.to_owned(),
            value: brief(&term, state)?,
            expression: expression.to_owned(),
            ..Variable::default()
        };
        let array = |address: u64, element: Type, count: u64| Variable {
            type_name: Some(format!("{element}[{count}]")),
            address: Some(address),
            parts: Some(Group::array(address, element, count)),
            count: Some(count),
            ..plain.clone()
        };
        Ok(match &term {
            Term::Ir(operand) => self.ir_value(operand, plain)?,
            Term::Number(Expression::Ir(operand, _)) => self.ir_value(operand, plain)?,
            Term::Number(number) => self.number(number, plain)?,
            Term::Lanes { register, element, count } => Variable {
                type_name: Some(format!("{element}[{count}]")),
                parts: Some(Group::lanes(&register.name, *element, *count)),
                ..plain
            },
            Term::Array { address, element, count } => {
                array(address.evaluate(state)?.address(), *element, *count)
            }
            Term::Text { address, length } => {
                let address = address.evaluate(state)?.address();
                array(
                    address,
                    Type::BYTE,
                    length.unwrap_or_else(|| state.text(address, IN_FULL).len() as u64),
                )
            }
        })
    }

    fn ir_value(&self, operand: &IrOperand, mut variable: Variable) -> Result<Variable> {
        let value = operand.read(self.state())?;
        variable.type_name = Some(value.ty.to_string());
        variable.parts = (!value.members.is_empty()).then(|| Group::members(&variable.expression));
        if let Some(origin) = value.poison {
            variable.value += &format!(", at {}", self.scope.program.describe_code(origin));
        } else if let Some(address) = value.bits.filter(|_| value.ty.is_pointer()) {
            variable.address = Some(address as u64);
            variable.value = self.pointer(address as u64, true).unwrap_or(variable.value);
        }
        Ok(variable)
    }

    fn number(&self, expression: &Expression, mut variable: Variable) -> Result<Variable> {
        let value = expression.evaluate(self.state())?;
        let own = value.value_type();
        variable.type_name = Some(own.to_string());
        if let Expression::Load(address, _) = expression {
            variable.address = Some(address.evaluate(self.state())?.address());
        }
        if let Expression::Register { register, shown, .. } = expression
            && shown.bits == register.bits
        {
            if fields(&register.name).next().is_some() {
                let flags = describe_fields(&register.name, value.bits()).unwrap_or_default();
                let parts = Some(Group::fields(&register.name));
                return Ok(Variable { value: format!("{:#010x} {flags}", value.bits()), parts, ..variable });
            }
            if register.group == addend_emulator::RegisterGroup::Vector && register.bits >= 32 {
                variable.parts = Some(Group::arrangements(&register.name, register.bits));
            }
        }
        let is_label = matches!(expression, Expression::Constant(Value::Int(_, Some(_))));
        let is_word = own.class != Class::Float
            && [self.scope.word().bits, self.machine.processor().bits().into()].contains(&own.bits);
        let address = value.address();
        if is_word && self.state().read(address, &mut [0]).is_ok() {
            variable.address = Some(address);
            let is_pointer =
                is_label || own.class == Class::Unsigned && matches!(expression, Expression::Register { .. });
            if let Some(text) =
                self.pointer(address, is_pointer).filter(|_| is_pointer || address >= LOWEST_POINTER)
            {
                let data = self.scope.program.data_at(address).filter(|_| is_label);
                let contents = data.map(|data| self.variable("", &data.expression())).unwrap_or_default();
                return Ok(Variable {
                    value: text,
                    parts: contents.parts,
                    count: contents.count,
                    ..variable
                });
            }
        }
        match value {
            Value::Int(0..=9, _) | Value::Int(_, Some(Type { bits: 128, .. })) => {}
            Value::Int(number, _) if variable.value.starts_with("0x") => {
                variable.value += &format!(" ({number})")
            }
            Value::Int(letter @ 0x20..0x7f, Some(Type { bits: 8, .. })) => {
                variable.value += &format!(" ({letter:#x} {:?})", char::from(letter as u8));
            }
            _ => variable.value += &format!(" ({:#x})", value.bits()),
        }
        Ok(variable)
    }

    /// An address with its name and what is there. `None` if nothing suggests that the number is an address.
    fn pointer(&self, address: u64, is_certain: bool) -> Option<String> {
        let program = self.scope.program;
        let above_sp =
            address.wrapping_sub(self.slots[usize::from(self.machine.processor().stack_pointer().0)]);
        let name = program
            .name_of(address)
            .or_else(|| (1..4096).contains(&above_sp).then(|| format!("sp+{above_sp}")));
        let text = self.state().text(address, TEXT_PREVIEW);
        let is_text =
            text.len() >= 3 && text.iter().all(|byte| byte.is_ascii_graphic() || b" \t\r\n".contains(byte));
        let contents = match program.data_at(address).filter(|data| data.size > 0) {
            Some(data) => {
                self.scope.term(&data.expression()).and_then(|term| brief(&term, self.state())).ok()
            }
            None => (is_text && program.mode_at(address).is_none()).then(|| quote(&text)),
        };
        (is_certain || name.is_some() || contents.is_some()).then(|| {
            let name = name.map(|name| format!(" <{name}>")).unwrap_or_default();
            format!("{address:#x}{name}{}", contents.map(|text| format!(" → {text}")).unwrap_or_default())
        })
    }
}
