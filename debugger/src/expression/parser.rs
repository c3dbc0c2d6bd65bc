//! Reads an expression, and settles what its names mean at one place in the program.

use addend_emulator::{Machine, Processor, Register, RegisterGroup};
use addend_isa::lift::SlotSet;
use addend_syntax::nearest_name;

use super::lexer::tokens;
use super::{Expression, IrOperand, Operator, Term, Token, Type, Value, fields, number_type};
use crate::{Error, Program, Result, error};

/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[(&str, Operator)]; 10] = [
    &[("||", Operator::Either)],
    &[("&&", Operator::Both)],
    &[("|", Operator::Or)],
    &[("^", Operator::Xor)],
    &[("&", Operator::And)],
    &[("==", Operator::Equal), ("!=", Operator::NotEqual)],
    &[
        ("<", Operator::Less),
        ("<=", Operator::LessOrEqual),
        (">", Operator::Greater),
        (">=", Operator::GreaterOrEqual),
    ],
    &[("<<", Operator::ShiftLeft), (">>", Operator::ShiftRight)],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)],
];

/// Where an expression is asked.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub program: &'a Program,
    pub machine: &'a Machine,
    /// It decides which `.req` names and local labels are meant.
    pub address: u64,
    /// In a caller's frame, the registers whose values are known.
    pub known: Option<SlotSet>,
}

impl<'a> Scope<'a> {
    pub fn at(program: &'a Program, machine: &'a Machine, address: u64) -> Scope<'a> {
        Scope { program, machine, address, known: None }
    }

    pub fn term(self, text: &str) -> Result<Term> {
        let mut parser = Parser::new(self, text)?;
        let term = parser.term()?;
        parser.finish().map(|()| term)
    }

    pub fn number(self, text: &str) -> Result<Expression> {
        number(self.term(text)?)
    }

    pub fn knows(self, register: &Register) -> bool {
        self.known.is_none_or(|known| register.slots().all(|slot| known.contains(slot)))
    }

    fn register(self, name: &str) -> Option<Register> {
        let processor = self.program.processor();
        let name = name.strip_prefix('$').unwrap_or(name);
        processor.register(name).or_else(|| processor.register(self.program.alias(name, self.address)?))
    }

    /// The type of an address, and of what is on the stack.
    pub fn word(self) -> Type {
        Type::unsigned(match self.program.processor() {
            Processor::Custom(custom) => u32::from(custom.settings.address_bits).next_power_of_two().max(8),
            processor => processor.bits().into(),
        })
    }
}

fn number(term: Term) -> Result<Expression> {
    match term {
        Term::Number(expression) => Ok(expression),
        _ => Err(error!("one number is needed here: pick a lane or an element, as in `v0.s[1]`")),
    }
}

pub(crate) struct Parser<'a> {
    scope: Scope<'a>,
    /// Reversed, so that the next is last.
    tokens: Vec<(Token<'a>, &'a str)>,
}

impl<'a> Parser<'a> {
    pub fn new(scope: Scope<'a>, text: &'a str) -> Result<Parser<'a>> {
        Ok(Parser { scope, tokens: tokens(text)?.into_iter().rev().collect() })
    }

    /// The token that is `ahead` places after the next.
    pub fn peek(&self, ahead: usize) -> Option<&Token<'a>> {
        self.tokens.iter().rev().nth(ahead).map(|(token, _)| token)
    }

    pub fn skip(&mut self, count: usize) {
        self.tokens.truncate(self.tokens.len().saturating_sub(count));
    }

    pub fn eat(&mut self, mark: &'static str) -> bool {
        self.tokens.pop_if(|(token, _)| *token == Token::Mark(mark)).is_some()
    }

    pub fn expect(&mut self, mark: &'static str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`"))) }
    }

    pub fn finish(&self) -> Result<()> {
        match self.peek(0) {
            None => Ok(()),
            Some(Token::Mark("=")) => Err(error!("to compare two values, write `==`")),
            Some(_) => Err(self.unexpected("an operator")),
        }
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        match self.tokens.last() {
            Some((_, found)) => error!("expected {wanted}, and found `{found}`"),
            None => error!("expected {wanted} at the end"),
        }
    }

    pub fn term(&mut self) -> Result<Term> {
        self.binary(0)
    }

    pub fn number(&mut self) -> Result<Expression> {
        number(self.term()?)
    }

    /// A count or an index, which must be known without running.
    pub fn count(&mut self) -> Result<u64> {
        match self.number()? {
            Expression::Constant(Value::Int(count, _)) if u32::try_from(count).is_ok() => Ok(count as u64),
            _ => Err(error!("a count or an index must be a plain number")),
        }
    }

    fn binary(&mut self, loosest: usize) -> Result<Term> {
        let mut left = self.unary()?;
        loop {
            let operators = LEVELS.iter().enumerate().skip(loosest);
            let mut operators = operators.flat_map(|(level, own)| own.iter().map(move |own| (level, own)));
            let Some((level, &(_, operator))) = operators.find(|(_, (mark, _))| self.eat(mark)) else {
                return Ok(left);
            };
            left = Term::Number(number(left)?.binary(operator, number(self.binary(level + 1)?)?));
        }
    }

    fn unary(&mut self) -> Result<Term> {
        let Some(mark) = ["-", "~", "!", "*", "&", "="].into_iter().find(|mark| self.eat(mark)) else {
            return self.primary();
        };
        let operand = number(self.unary()?)?;
        Ok(Term::Number(match (mark, operand) {
            ("-", Expression::Constant(Value::Float(number, own))) => {
                Expression::Constant(Value::Float(-number, own))
            }
            ("-", operand) => Expression::literal(0).binary(Operator::Subtract, operand),
            ("~", operand) => operand.binary(Operator::Xor, Expression::literal(-1)),
            ("!", operand) => operand.binary(Operator::Equal, Expression::literal(0)),
            ("*", operand) => self.load(operand),
            ("&", Expression::Load(address, _)) => *address,
            // A label is its address already, with or without C's `&` or the assembler's `=`.
            (_, operand @ Expression::Constant(_)) => operand,
            _ => return Err(error!("only memory and labels have addresses")),
        }))
    }

    fn primary(&mut self) -> Result<Term> {
        let expression = match self.peek(0).cloned() {
            Some(Token::Number(value)) => {
                self.skip(1);
                Expression::Constant(value)
            }
            Some(Token::Name(name)) => {
                self.skip(1);
                return self.named(name);
            }
            _ if self.eat("(") => {
                let inner = self.term()?;
                return self.expect(")").map(|()| inner);
            }
            _ if self.eat("[") => {
                let address = self.address()?;
                self.expect("]")?;
                self.load(address)
            }
            _ => return Err(self.unexpected("a number, a register or a label")),
        };
        Ok(Term::Number(expression))
    }

    /// With no type given, a data label is read as its directive wrote it, and anything else as a word.
    fn load(&self, address: Expression) -> Expression {
        let mut base = &address;
        while let Expression::Binary(Operator::Add, operands) = base {
            base = &operands[0];
        }
        let declared = match base {
            Expression::Constant(value) => {
                self.scope.program.data_at(value.address()).and_then(|data| data.element)
            }
            _ => None,
        };
        Expression::Load(Box::new(address), declared.unwrap_or(Type::signed(self.scope.word().bits)))
    }

    /// What stands between the brackets of a load: `x0`, `x0, #8` or `x0, w1, sxtw #2`.
    fn address(&mut self) -> Result<Expression> {
        let base = self.number()?;
        if !self.eat(",") {
            return Ok(base);
        }
        let (mut offset, mut extended, mut shift) =
            (self.number()?, Type::signed(64), Expression::literal(0));
        if self.eat(",") {
            extended = match self.peek(0) {
                Some(Token::Name(name)) if name.eq_ignore_ascii_case("uxtw") => Type::unsigned(32),
                Some(Token::Name(name)) if ["lsl", "sxtw", "sxtx"].contains(&&*name.to_lowercase()) => {
                    extended
                }
                _ => return Err(self.unexpected("`lsl`, `sxtw` or `uxtw`")),
            };
            self.skip(1);
            if self.peek(0) != Some(&Token::Mark("]")) {
                shift = self.number()?;
            }
        }
        for to in [extended, self.scope.word()] {
            offset = Expression::Convert(Box::new(offset), to);
        }
        Ok(base.binary(Operator::Add, offset.binary(Operator::ShiftLeft, shift)))
    }

    fn ir_operand(&mut self, name: &str) -> Result<Term> {
        let mut operand = IrOperand::find(name, self.scope.machine, self.scope.address)?;
        while self.eat("[") {
            operand = operand.member(self.count()?)?;
            self.expect("]")?;
        }
        Ok(match number_type(operand.ty, self.scope.word()) {
            Some(shown) => Term::Number(Expression::Ir(Box::new(operand), shown)),
            None => Term::Ir(operand),
        })
    }

    fn named(&mut self, name: &str) -> Result<Term> {
        if name.starts_with('%') {
            return self.ir_operand(name);
        }
        let element = Type::named(name);
        if (element.is_some() || name == "string") && self.eat("[") {
            let address = self.address()?;
            let count = if self.eat(";") { Some(self.count()?) } else { None };
            self.expect("]")?;
            return Ok(match (element, count) {
                (None, length) => Term::Text { address, length },
                (Some(element), Some(count)) => Term::Array { address, element, count },
                (Some(element), None) => Term::Number(Expression::Load(Box::new(address), element)),
            });
        }
        if let Some(to) = element.filter(|_| self.eat("(")) {
            let inner = Box::new(self.number()?);
            return self.expect(")").map(|()| Term::Number(Expression::Convert(inner, to)));
        }
        let (stem, part) = name.split_once('.').map_or((name, None), |(stem, part)| (stem, Some(part)));
        let Scope { program, address, .. } = self.scope;
        let constant = |value| Ok(Term::Number(Expression::Constant(value)));
        // A label called `b1` or `s0` is likelier than the register, which `$` still reaches.
        let global = name.strip_prefix('@').map(|name| name.trim_matches('"'));
        // An `.equ` may be a symbol too, but it is a plain number, with a sign.
        let is_label = |symbol: &u64| {
            program.constant(name, address).is_none_or(|number| number as u32 != *symbol as u32)
        };
        if let Some(symbol) = program.symbol(global.unwrap_or(name), address).filter(is_label) {
            constant(Type::unsigned(program.processor().bits().into()).decode(symbol.into()))
        } else if let Some(register) = self.scope.register(stem) {
            match self.scope.knows(&register) {
                true => self.register(register, part),
                false => {
                    Err(error!("`{stem}` is not kept across a call, so its value in this frame is unknown"))
                }
            }
        } else if let Some(number) = program.constant(name, address) {
            constant(Value::Int(number.into(), None))
        } else if ["xzr", "wzr"].contains(&&*name.to_lowercase()) {
            constant(Value::Int(0, None))
        } else {
            let nearest = nearest_name(name, program.image.symbols.iter().map(|symbol| symbol.name.as_str()));
            let hint = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
            Err(error!("`{name}` is not a register, a label or a constant{hint}"))
        }
    }

    /// A register, or the flag or the lanes of it that the text after a dot names.
    fn register(&mut self, register: Register, part: Option<&str>) -> Result<Term> {
        let bits = |register, from, shown| Ok(Term::Number(Expression::Register { register, from, shown }));
        let Some(part) = part.map(str::to_lowercase) else {
            let shown = natural_type(&register);
            return bits(register, 0, shown);
        };
        if let Some((_, from, width)) = fields(&register.name).find(|(field, ..)| *field == part) {
            return bits(register, from, Type::unsigned(width));
        }
        let (element, count) = arrangement(&part, register.bits)
            .ok_or_else(|| error!("`{}` has no flag or lanes called `{part}`", register.name))?;
        if !self.eat("[") {
            return Ok(Term::Lanes { register, element, count });
        }
        let (lane, lanes) = (self.count()?, register.bits / element.bits);
        self.expect("]")?;
        match lane < lanes.into() {
            true => bits(register, lane as u32 * element.bits, element),
            false => Err(error!("`{}.{part}` has lanes 0 to {}", register.name, lanes - 1)),
        }
    }
}

fn natural_type(register: &Register) -> Type {
    let is_pointer = ["sp", "pc", "lr", "fp"].contains(&register.name.as_str());
    match (register.group, register.bits) {
        (RegisterGroup::Vector, bits @ (16 | 32 | 64)) => Type::float(bits),
        (RegisterGroup::General, bits) if !is_pointer => Type::signed(bits),
        (_, bits) => Type::unsigned(bits),
    }
}

/// Reads `4s`, `s` or `f32` as a type of lane, and how many of them are meant.
fn arrangement(text: &str, register_bits: u32) -> Option<(Type, u64)> {
    let (count, element) = match Type::named(text) {
        Some(element) => ("", element),
        None => {
            let (count, letter) = text.split_at_checked(text.len().checked_sub(1)?)?;
            (count, Type::unsigned(8 << "bhsdq".find(letter)?))
        }
    };
    let most = u64::from(register_bits / element.bits);
    let count = if count.is_empty() { most } else { count.parse().ok()? };
    (1..=most).contains(&count).then_some((element, count))
}
