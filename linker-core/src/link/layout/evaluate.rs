//! Evaluates a script's expressions, by the rules of "The Section of an Expression" in the ld manual.
//!
//! A value is a plain number, an absolute address, or an offset in a section. Outside output sections
//! numbers count as absolute addresses; inside one, absolute symbols count as numbers, and a number
//! that is assigned is an offset from that section's start.

use addend_syntax::{Diagnostic, Span};

use super::assign::Pass;
use crate::link::align_up;
use crate::link::reference::{Key, State};
use crate::link::symbols::{Place, Rule};
use crate::script::Word;
use crate::script::ast::{Binary, Expr, Function, Query, Unary};
use crate::{codes, suggest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    /// For an offset in a section, the address that it comes to.
    amount: u64,
    sort: Sort,
    /// The section that it moves with, when the image is loaded somewhere else.
    near: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sort {
    Number,
    Absolute,
    Within(u32),
}

impl Value {
    pub fn number(amount: u64) -> Value {
        Value { amount, sort: Sort::Number, near: None }
    }

    pub fn near(section: u32, address: u64) -> Value {
        Value { amount: address, sort: Sort::Within(section), near: Some(section) }
    }

    fn absolute(amount: u64) -> Value {
        Value { amount, sort: Sort::Absolute, near: None }
    }

    pub fn get(self) -> u64 {
        self.amount
    }

    pub fn section(self) -> Option<u32> {
        self.near
    }
}

impl Pass<'_> {
    fn start_of(&self, sort: Sort) -> u64 {
        if let Sort::Within(section) = sort { self.link.layout.sections[section as usize].address } else { 0 }
    }

    /// A number as it counts at this point of the script.
    fn plain(&self, amount: u64) -> Value {
        if self.inside.is_some() || self.sane { Value::number(amount) } else { Value::absolute(amount) }
    }

    /// An address as it counts at this point of the script.
    fn here(&self, address: u64) -> Value {
        self.inside.map_or(Value { near: Some(self.latest), ..Value::absolute(address) }, |section| {
            Value::near(section, address)
        })
    }

    /// What an assignment makes of a value.
    pub(super) fn assigned_value(&mut self, expression: &Expr) -> Value {
        let value = self.evaluate(expression);
        match (value.sort, self.inside) {
            (Sort::Number, Some(section)) => {
                Value::near(section, self.start_of(Sort::Within(section)).wrapping_add(value.amount))
            }
            (Sort::Number, None) => Value { sort: Sort::Absolute, ..value },
            _ => value,
        }
    }

    pub(super) fn amount(&mut self, expression: &Expr) -> u64 {
        self.evaluate(expression).amount
    }

    fn evaluate(&mut self, expression: &Expr) -> Value {
        match expression {
            Expr::Number(number) => self.plain(*number),
            Expr::Dot => self.here(self.dot),
            Expr::HeaderSize => Value::number(self.link.layout.headers_size),
            Expr::Symbol(name) => self.symbol(name),
            Expr::Unary(operator, operand) => {
                let value = self.evaluate(operand);
                let start = self.start_of(value.sort);
                let offset = value.amount.wrapping_sub(start);
                let result = match operator {
                    Unary::Negate => offset.wrapping_neg(),
                    Unary::Invert => !offset,
                    Unary::Not => u64::from(offset == 0),
                };
                Value { amount: start.wrapping_add(result), ..value }
            }
            Expr::Binary(operator, operands, span) => {
                let (left, right) = (self.evaluate(&operands[0]), self.evaluate(&operands[1]));
                self.binary(*operator, left, right, *span)
            }
            Expr::Conditional(operands) => {
                let chosen = if self.amount(&operands[0]) != 0 { 1 } else { 2 };
                self.evaluate(&operands[chosen])
            }
            Expr::Call(function, arguments) => self.call(*function, arguments),
            Expr::Query(query, name) => self.query(*query, name),
            Expr::SegmentStart(name, fallback) => {
                let options = &self.link.options;
                let section = options
                    .layout
                    .section_starts
                    .iter()
                    .rev()
                    .find(|(section, _)| section.strip_prefix('.') == Some(name));
                let base =
                    if self.is_default { Some(options.image_base()) } else { options.layout.image_base };
                match section.map(|(_, address)| *address).or(base.filter(|_| name == "text-segment")) {
                    Some(address) => self.here(address),
                    None => self.evaluate(fallback),
                }
            }
            Expr::Assert(condition, message, span) => {
                let unknowns = self.unknowns;
                let value = self.evaluate(condition);
                if value.amount == 0 && !self.link.options.lower_bounds && self.unknowns == unknowns {
                    let message = self.failed_assertion(condition, message);
                    self.found.push(Diagnostic::error(codes::SCRIPT_ASSERTION, *span, message));
                }
                value
            }
        }
    }

    fn failed_assertion(&mut self, condition: &Expr, message: &str) -> String {
        let message = message.trim();
        let Expr::Binary(operator, operands, _) = condition else { return message.to_owned() };
        let relation = match operator {
            Binary::Equal => "is not",
            Binary::Less => "is not below",
            Binary::LessOrEqual => "is above",
            Binary::Greater => "is not above",
            Binary::GreaterOrEqual => "is below",
            _ => return message.to_owned(),
        };
        let (left, right) = (self.amount(&operands[0]), self.amount(&operands[1]));
        format!("{message} ({left:#x} {relation} {right:#x})")
    }

    fn binary(&mut self, operator: Binary, mut left: Value, mut right: Value, span: Span) -> Value {
        if left.sort != right.sort && left.sort != Sort::Number && right.sort != Sort::Number {
            (left.sort, right.sort) = (Sort::Absolute, Sort::Absolute);
        }
        let offset = |value: Value| value.amount.wrapping_sub(self.start_of(value.sort));
        let (a, b) = (offset(left), offset(right));
        let truth = |holds: bool| self.plain(holds.into());
        let result = match operator {
            Binary::Equal => return truth(a == b),
            Binary::NotEqual => return truth(a != b),
            Binary::Less => return truth(a < b),
            Binary::LessOrEqual => return truth(a <= b),
            Binary::Greater => return truth(a > b),
            Binary::GreaterOrEqual => return truth(a >= b),
            Binary::BothTrue => return truth(a != 0 && b != 0),
            Binary::EitherTrue => return truth(a != 0 || b != 0),
            Binary::Divide | Binary::Remainder if b == 0 => {
                if self.unknowns == 0 && !self.link.options.lower_bounds {
                    self.found.push(Diagnostic::error(codes::SCRIPT_LAYOUT, span, "this divides by zero"));
                }
                0
            }
            Binary::Divide => (a as i64).wrapping_div(b as i64) as u64,
            Binary::Remainder => (a as i64).wrapping_rem(b as i64) as u64,
            Binary::Add => a.wrapping_add(b),
            Binary::Subtract => a.wrapping_sub(b),
            Binary::Multiply => a.wrapping_mul(b),
            Binary::ShiftLeft => a.wrapping_shl(b as u32),
            Binary::ShiftRight => a.wrapping_shr(b as u32),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Max => a.max(b),
            Binary::Min => a.min(b),
            Binary::Align => align_up(a, b),
        };
        let keeps_sort = matches!(operator, Binary::Max | Binary::Min | Binary::Align);
        let sort = match (left.sort, right.sort) {
            (one, other) if one == other && !keeps_sort => self.plain(0).sort,
            (Sort::Number, other) | (other, _) => other,
        };
        let near = match operator {
            Binary::Subtract => left.near.filter(|_| right.near.is_none()),
            Binary::Add | Binary::And | Binary::Or | Binary::Max | Binary::Min | Binary::Align => {
                left.near.or(right.near)
            }
            _ => None,
        };
        Value { amount: self.start_of(sort).wrapping_add(result), sort, near }
    }

    fn call(&mut self, function: Function, arguments: &[Expr]) -> Value {
        let amounts: Vec<u64> = arguments.iter().map(|argument| self.amount(argument)).collect();
        let first = amounts[0];
        match function {
            Function::Absolute => Value::absolute(first),
            Function::AlignDot => self.here(align_up(self.dot, first)),
            Function::Log2Ceil => self.plain((u64::BITS - first.saturating_sub(1).leading_zeros()).into()),
            Function::DataSegmentAlign => {
                // A new page in memory that goes on from the same place in the file.
                let address =
                    align_up(self.dot, first).wrapping_add(self.dot.checked_rem(first).unwrap_or(0));
                self.data_start = Some(address);
                self.here(address)
            }
            Function::DataSegmentRelroEnd => {
                let mut end = amounts[1];
                if let Some(start) =
                    self.data_start.filter(|start| end > *start && !self.link.options.layout.no_relro)
                {
                    end = align_up(end, self.link.options.common_page_size());
                    self.link.layout.relro = Some((start, end));
                }
                self.here(end)
            }
            Function::DataSegmentEnd => self.here(first),
        }
    }

    fn query(&mut self, query: Query, name: &Word) -> Value {
        let link = &*self.link;
        match query {
            Query::MaxPageSize => Value::number(link.options.max_page_size()),
            Query::CommonPageSize => Value::number(link.options.common_page_size()),
            Query::Defined => {
                let is_defined = |place| match place {
                    Place::Computed(at) => {
                        let computed = &link.symbols.computed[at as usize];
                        self.assigned[at as usize]
                            || computed.shadowed != Place::Undefined
                            || match computed.rule {
                                Rule::Marker(_) => true,
                                Rule::Script { provided, .. } => self.in_region && !provided,
                            }
                    }
                    place => place != Place::Undefined,
                };
                Value::number(
                    link.symbols
                        .find(&name.text)
                        .is_some_and(|index| is_defined(link.symbols[index].place))
                        .into(),
                )
            }
            Query::Origin | Query::Length => match link
                .region_named(name, &mut self.found)
                .map(|region| &link.layout.regions[region])
            {
                Some(region) if query == Query::Origin => Value { near: None, ..self.here(region.origin) },
                Some(region) => Value::number(region.length),
                None => self.unknown(),
            },
            Query::Address | Query::LoadAddress | Query::Size | Query::Alignment => {
                let Some(index) = link.layout.find(&name.text) else {
                    // An orphan may or may not be there, so its size is a fair question.
                    if matches!(query, Query::Address | Query::LoadAddress) && !link.options.lower_bounds {
                        let error = Diagnostic::error(
                            codes::SCRIPT_LAYOUT,
                            name.span,
                            format!("there is no output section `{}`", name.text),
                        );
                        self.found.push(suggest(
                            error,
                            name,
                            link.layout.sections.iter().map(|section| section.name.as_str()),
                        ));
                        return self.unknown();
                    }
                    return Value::number(0);
                };
                let section = &link.layout.sections[index as usize];
                match query {
                    Query::Address => Value::near(index, section.address),
                    Query::LoadAddress => Value::absolute(section.load_address),
                    Query::Size => Value::number(section.size),
                    _ => Value::number(section.align),
                }
            }
        }
    }

    /// Stands for a value that has been reported, so that nothing is concluded from it.
    fn unknown(&mut self) -> Value {
        self.unknowns += 1;
        Value::number(0)
    }

    fn symbol(&mut self, name: &Word) -> Value {
        let link = &*self.link;
        let Some(index) = link.symbols.find(&name.text) else { return self.undefined(name) };
        let global = &link.symbols[index];
        let mut place = global.place;
        if let Place::Computed(at) = place {
            let computed = &link.symbols.computed[at as usize];
            if self.assigned[at as usize] || matches!(computed.shadowed, Place::Undefined | Place::Imported) {
                let value = computed.value;
                return if value.sort == Sort::Absolute {
                    Value { near: value.near, ..self.plain(value.amount) }
                } else {
                    value
                };
            }
            place = computed.shadowed;
        }
        let target = link.locate(Key::Global(index), place, global.kind, false, 0);
        match (target.state, link.section_of(&target)) {
            (State::Image, Some(section)) => Value::near(section, target.address),
            (State::Undefined, _) if global.source.is_none() || !global.weak => self.undefined(name),
            (State::Dropped | State::Imported, _) => {
                let why = if target.state == State::Dropped {
                    "its section is discarded"
                } else {
                    "it is in a shared library"
                };
                self.found.push(Diagnostic::error(
                    codes::DISCARDED_SECTION,
                    name.span,
                    format!("`{}` has no address: {why}", name.text),
                ));
                self.unknown()
            }
            _ => self.plain(target.address),
        }
    }

    fn undefined(&mut self, name: &Word) -> Value {
        if self.link.may_be_undefined(&name.text) {
            self.link.left_undefined.get_or_insert_with(|| name.text.clone());
        } else {
            self.found.push(self.link.undefined_in_script(name));
        }
        self.unknown()
    }
}
