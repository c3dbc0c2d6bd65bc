//! Reduces an expression to a number plus multiples of symbols.
//!
//! Two labels cancel when the distance between them is known. Before layout that means that nothing of
//! variable size lies between them; afterwards, that they are in one section.

use addend_isa::Mode;
use addend_syntax::Loc;
use smallvec::SmallVec;

use super::{Expr, Operator};
use crate::assembler::Assembler;
use crate::problem::{Problem, Result};
use crate::sections::{Place, Position};
use crate::symbols::{Meaning, Sym};
use crate::{codes, limits};

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub terms: SmallVec<[Term; 2]>,
    pub number: i64,
}

/// `factor` times the address of `symbol`.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub symbol: Sym,
    /// `None` if this file does not give the symbol a place.
    pub place: Option<Place>,
    pub factor: i64,
}

/// Why an expression has no value.
enum Obstacle {
    NotANumber(Term),
    DivisionByZero,
    TooDeep,
}

impl Value {
    #[inline]
    pub fn as_number(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.number)
    }

    /// The symbol, where the value is one symbol plus a number.
    #[inline]
    pub fn as_address(&self) -> Option<Term> {
        match *self.terms {
            [term] if term.factor == 1 => Some(term),
            _ => None,
        }
    }

    fn of(number: i64) -> Value {
        Value { terms: SmallVec::new(), number }
    }

    fn add(mut self, other: Value, factor: i64) -> Value {
        self.number = self.number.wrapping_add(other.number.wrapping_mul(factor));
        for term in other.terms {
            let factor = term.factor.wrapping_mul(factor);
            let partner = self.terms.iter().enumerate().find_map(|(index, known)| {
                let distance = match (known.place, term.place) {
                    (Some(from), Some(to)) => from.distance_to(to),
                    _ => (known.symbol == term.symbol).then_some(0),
                };
                Some((index, distance?))
            });
            match partner {
                Some((index, distance)) => {
                    self.number = self.number.wrapping_add(distance.wrapping_mul(factor));
                    self.terms[index].factor = self.terms[index].factor.wrapping_add(factor);
                }
                None => self.terms.push(Term { factor, ..term }),
            }
            self.terms.retain(|term| term.factor != 0);
        }
        self
    }

    fn require_number(&self) -> std::result::Result<i64, Obstacle> {
        let culprit = self.terms.iter().find(|term| term.place.is_none()).or(self.terms.first());
        culprit.map_or(Ok(self.number), |term| Err(Obstacle::NotANumber(*term)))
    }
}

impl Assembler<'_> {
    #[inline]
    pub fn evaluate(&self, expr: Expr, loc: Loc) -> Result<Value> {
        // Nearly every fixup is this.
        if let Expr::Symbol(symbol, number) = expr
            && let Meaning::Label(position) = self.symbols[symbol].meaning
        {
            let term = Term { symbol, place: Some(self.sections.place(position)), factor: 1 };
            return Ok(Value { terms: SmallVec::from_buf_and_len([term; 2], 1), number });
        }
        self.reduce(expr, 0, &mut 0).map_err(|obstacle| self.explain(obstacle, loc))
    }

    pub fn evaluate_number(&self, expr: Expr, loc: Loc) -> Result<i64> {
        self.evaluate(expr, loc)?.require_number().map_err(|obstacle| self.explain(obstacle, loc))
    }

    /// The expression as a number, if it is one by now.
    #[inline]
    pub(super) fn simplify(&mut self, expr: Expr, can_wait: bool) -> Expr {
        match expr {
            Expr::Number(_) => expr,
            Expr::Symbol(symbol, _) if !matches!(self.symbols[symbol].meaning, Meaning::Value(_)) => expr,
            _ => self.fold(expr, can_wait).map_or(expr, Expr::Number),
        }
    }

    fn fold(&mut self, expr: Expr, can_wait: bool) -> Option<i64> {
        if let Some(history) = self.history.as_mut().filter(|_| !can_wait) {
            history.note_look();
        }
        let number = self.reduce(expr, 0, &mut 0).ok()?.as_number()?;
        if self.history.is_some() {
            // A distance that is taken now would keep the code within it from being edited in place.
            let labels = self.labels_in(expr);
            if can_wait && !labels.is_empty() {
                return None;
            }
            self.note_measured(&labels);
        }
        Some(number)
    }

    /// The labels that an expression depends on. It must have a value, and so no cycle.
    pub fn labels_in(&self, expr: Expr) -> Vec<Position> {
        let (mut labels, mut rest) = (Vec::new(), vec![expr]);
        while let Some(expr) = rest.pop() {
            match expr {
                Expr::Number(_) => {}
                Expr::Node(index) => {
                    rest.extend([self.nodes[index as usize].left, self.nodes[index as usize].right])
                }
                Expr::Symbol(symbol, _) => match self.symbols[symbol].meaning {
                    Meaning::Label(position) => labels.push(position),
                    Meaning::Value(value) => rest.push(value),
                    _ => {}
                },
            }
        }
        labels
    }

    fn reduce(&self, expr: Expr, depth: u32, steps: &mut u32) -> std::result::Result<Value, Obstacle> {
        *steps += 1;
        if depth > limits::EXPRESSION_DEPTH || *steps > limits::EXPRESSION_STEPS {
            return Err(Obstacle::TooDeep);
        }
        match expr {
            Expr::Number(number) => Ok(Value::of(number)),
            Expr::Symbol(symbol, offset) => {
                let mut value = self.reduce_symbol(symbol, depth, steps)?;
                value.number = value.number.wrapping_add(offset);
                Ok(value)
            }
            Expr::Node(index) => {
                let node = self.nodes[index as usize];
                let left = self.reduce(node.left, depth + 1, steps)?;
                let minuend = left.as_address().filter(|_| node.operator == Operator::Subtract);
                let mut value = apply(node.operator, left, self.reduce(node.right, depth + 1, steps)?)?;
                // As in LLVM, the distance to a Thumb function is a pointer to it, and has the Thumb bit.
                if value.terms.is_empty()
                    && minuend.is_some_and(|term| self.function_mode(term.symbol) == Some(Mode::T32))
                {
                    value.number |= 1;
                }
                Ok(value)
            }
        }
    }

    fn reduce_symbol(
        &self,
        symbol: Sym,
        depth: u32,
        steps: &mut u32,
    ) -> std::result::Result<Value, Obstacle> {
        let entry = &self.symbols[symbol];
        let place = match entry.meaning {
            Meaning::Label(position) => Some(self.sections.place(position)),
            Meaning::Value(expr) => {
                let value = self.reduce(expr, depth + 1, steps)?;
                match value.as_address().and_then(|term| term.place) {
                    // An alias is a symbol in its own right, with its own binding.
                    Some(place) if !entry.is_transparent => Some(place.plus(value.number)),
                    _ => return Ok(value),
                }
            }
            _ => None,
        };
        Ok(Value { terms: SmallVec::from_slice(&[Term { symbol, place, factor: 1 }]), number: 0 })
    }

    fn explain(&self, obstacle: Obstacle, loc: Loc) -> Problem {
        let message = match obstacle {
            Obstacle::DivisionByZero => "division by zero".to_owned(),
            Obstacle::TooDeep => {
                let (depth, steps) = (limits::EXPRESSION_DEPTH, limits::EXPRESSION_STEPS);
                format!(
                    "this value depends on itself, or is past the limit of {depth} levels or {steps} operators"
                )
            }
            Obstacle::NotANumber(term) => {
                let name = self.symbols[term.symbol].shown();
                match term.place {
                    None => return self.not_defined(term.symbol, loc),
                    Some(_) if self.sections.is_laid_out => {
                        format!("a number is needed here, but only the linker knows the address of {name}")
                    }
                    Some(_) => format!("a number is needed here, but the address of {name} is not known yet"),
                }
            }
        };
        Problem::error(codes::BAD_EXPRESSION, loc, message)
    }
}

fn apply(operator: Operator, left: Value, right: Value) -> std::result::Result<Value, Obstacle> {
    let (left, right) = match (operator, left.as_number(), right.as_number()) {
        (_, Some(left), Some(right)) => (left, right),
        (Operator::Add, ..) => return Ok(left.add(right, 1)),
        (Operator::Subtract, ..) => return Ok(left.add(right, -1)),
        (Operator::Multiply, Some(factor), _) => return Ok(Value::default().add(right, factor)),
        (Operator::Multiply, _, Some(factor)) => return Ok(Value::default().add(left, factor)),
        _ if operator.is_comparison() => (left.add(right, -1).require_number()?, 0),
        _ => (left.require_number()?, right.require_number()?),
    };
    operator.apply(left, right).map(Value::of).ok_or(Obstacle::DivisionByZero)
}
