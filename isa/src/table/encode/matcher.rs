//! Runs one row's program over a line, backing up at each choice.
//!
//! With a [`Trace`] it is lenient: an operand of the right kind but the wrong value is noted as a fault
//! and the match goes on. A row that then reaches the end is what the user most likely meant.

use std::ops::Range;

use smallvec::SmallVec;

use super::line::{Expression, Line};
use super::spell::Candidate;
use super::{Request, Value};
use crate::table::bits::{Bits, CONTEXT_SHIFT, Slot};
use crate::table::codec::small_float;
use crate::table::features::{Clause, Need};
use crate::table::formula::Formula;
use crate::table::names::Names;
use crate::table::program::{Condition, Number, Op, Relocations, Style};
use crate::table::word::Key;
use crate::table::{Head, Isa, RowId};
use crate::{Arch, RelocKind};

/// How many faults a lenient match may pass over.
const MAX_FAULTS: usize = 3;

#[derive(Clone, Copy)]
pub struct Progress {
    pub bits: Bits,
    pub token: usize,
    /// The token of a symbolic operand, and its relocation.
    pub symbolic: Option<(usize, Option<RelocKind>)>,
    /// The latest fault, in the trace.
    pub fault: Option<u32>,
}

impl Progress {
    /// Whether a value is missing that no relocation will supply.
    pub fn is_postponed(&self) -> bool {
        matches!(self.symbolic, Some((_, None)))
    }

    pub fn at(self, token: usize) -> Progress {
        Progress { token, ..self }
    }

    fn with_symbol(self, kind: Option<RelocKind>, next: usize) -> Progress {
        let symbolic = match self.symbolic {
            Some((_, None)) => self.symbolic,
            Some(_) => Some((self.token, None)),
            None => Some((self.token, kind)),
        };
        Progress { symbolic, token: next, ..self }
    }
}

pub enum Problem<'i> {
    Name(&'i Names, &'i Slot),
    /// With the value, and whether it was the distance to a label.
    Number(&'i Number, i64, bool),
    Float(Option<f64>),
    Modifier(Option<&'i Relocations>),
    /// A list with the wrong number of registers.
    Count(&'i Formula),
    /// A list whose registers should be this far apart.
    Spacing(u64),
    Backwards,
    Set(&'i Names, &'i Slot),
    Condition(Option<&'i Condition>),
    Feature(Clause),
    Context(u64),
}

pub struct Fault<'i> {
    pub problem: Problem<'i>,
    pub tokens: Range<usize>,
    /// What was settled before it.
    pub bits: Bits,
    pub head: &'i Head,
    pub previous: Option<u32>,
}

/// A place where a row wanted something else.
pub struct Miss<'i> {
    pub op: &'i Op,
    pub at: Progress,
    pub row: RowId,
    pub head: &'i Head,
}

#[derive(Default)]
pub struct Trace<'i> {
    faults: Vec<Fault<'i>>,
    /// The last fault of each way of reaching the end.
    near_misses: Vec<u32>,
    /// Those that got furthest.
    pub misses: Vec<Miss<'i>>,
}

impl<'i> Trace<'i> {
    pub fn of(isa: &'i Isa, candidates: &[Candidate<'i>], line: &mut Line, request: &Request) -> Trace<'i> {
        let mut trace = Trace::default();
        for candidate in candidates {
            Matcher::new(isa, candidate, line, request, Some(&mut trace)).run();
        }
        trace
    }

    /// A fault and those before it, latest first.
    fn chain(&self, last: Option<u32>) -> impl Iterator<Item = &Fault<'i>> {
        let fault = |index: Option<u32>| index.map(|index| &self.faults[index as usize]);
        std::iter::successors(fault(last), move |later| fault(later.previous))
    }

    /// The faults of each way of reaching the end, latest first.
    pub fn near_misses(&self) -> impl Iterator<Item = Vec<&Fault<'i>>> {
        self.near_misses.iter().map(|last| self.chain(Some(*last)).collect())
    }
}

pub struct Matcher<'m, 'a, 'i> {
    pub isa: &'i Isa,
    candidate: &'m Candidate<'i>,
    pub line: &'m mut Line<'a>,
    request: &'m Request,
    trace: Option<&'m mut Trace<'i>>,
}

impl<'m, 'a, 'i> Matcher<'m, 'a, 'i> {
    #[inline]
    pub fn new(
        isa: &'i Isa,
        candidate: &'m Candidate<'i>,
        line: &'m mut Line<'a>,
        request: &'m Request,
        trace: Option<&'m mut Trace<'i>>,
    ) -> Self {
        Matcher { isa, candidate, line, request, trace }
    }

    #[inline]
    pub fn run(mut self) -> Option<Progress> {
        let Candidate { row, head, bits, need, .. } = self.candidate;
        if head.size < self.request.min_size {
            return None;
        }
        let mut at = Progress { bits: *bits, token: 0, symbolic: None, fault: None };
        let context = self.request.context_bits();
        if !bits.agrees(context) {
            let wanted = (context.value & !bits.known | bits.value) >> CONTEXT_SHIFT;
            at = self.fault(at, 0, || Problem::Context(wanted as u64))?;
        }
        at.bits = Bits { value: bits.value | context.value & !bits.known, known: bits.known | context.known };
        let at = self.needs(need, at)?;
        self.steps(self.isa.operand_ops(self.isa.row(*row)).ok()?, 0, at, true)
    }

    /// `whole` is false for the program of one item of a list.
    pub fn steps(
        &mut self,
        ops: &'i [Op],
        mut step: usize,
        mut at: Progress,
        whole: bool,
    ) -> Option<Progress> {
        while let Some(op) = ops.get(step) {
            step += 1;
            match op {
                Op::Space => {}
                Op::Text(key, text) => {
                    let same =
                        || key.is_exact() || text.as_bytes().eq_ignore_ascii_case(self.line.word(at.token));
                    if self.line.token(at.token).key != *key || !same() {
                        return self.miss(op, at);
                    }
                    at.token += 1;
                }
                Op::Name(names, slot) => self.name(op, names, slot, &mut at)?,
                Op::Assign(more) if whole => at.bits = at.bits.merge(*more)?,
                // An item's choices are not taken back later, so what the row excludes counts at once.
                Op::Assign(more) => at.bits = self.allowed(at.bits.merge(*more))?,
                Op::Fork { to, .. } => {
                    if !self.fails_at_once(&ops[step], &at)
                        && let Some(done) = self.steps(ops, step, at, whole)
                    {
                        return Some(done);
                    }
                    step = *to;
                }
                Op::Jump(to) => step = *to,
                Op::Number(number) => at = self.number(op, number, at)?,
                Op::End if self.line.token(at.token).key == Key::END => {}
                Op::End => return self.miss(op, at),
                _ => at = self.rare_step(op, at)?,
            }
        }
        if whole { self.finish(at) } else { Some(at) }
    }

    /// Most wrong choices show in their first step, and are not worth a call.
    #[inline]
    fn fails_at_once(&self, first: &Op, at: &Progress) -> bool {
        match first {
            Op::Assign(more) => !at.bits.agrees(*more),
            Op::Text(key, _) => self.trace.is_none() && self.line.token(at.token).key != *key,
            _ => false,
        }
    }

    #[inline(never)]
    fn rare_step(&mut self, op: &'i Op, at: Progress) -> Option<Progress> {
        let unsure = at.is_postponed() || self.has_wrong_operand(at);
        match op {
            Op::Symbol(relocations) => self.symbol(relocations, at),
            Op::Float(slot) => self.small_float(op, slot, at),
            Op::ExactFloat(wanted) => match self.line.float(at.token) {
                Some((value, next)) if value.to_bits() == wanted.to_bits() => Some(at.at(next)),
                Some((_, next)) => self.fault(at, next, || Problem::Float(Some(*wanted))),
                None => self.miss(op, at),
            },
            Op::Numbered(pattern, slots) => self.numbered(op, pattern, slots, at),
            Op::List(list) => self.list(op, list, at),
            Op::Set(names, slot) => self.set(op, names, slot, at),
            Op::Each(item) => self.each(item, at),
            Op::Needs(need) => self.needs(need, at),
            Op::Let(..) | Op::Where(_) if unsure => Some(at),
            Op::Let(slot, formula) => {
                let bits = formula.evaluate(at.bits.value).and_then(|value| slot.put(value as u64, at.bits));
                bits.map(|bits| Progress { bits, ..at })
                    .or_else(|| self.fault(at, at.token, || Problem::Condition(None)))
            }
            Op::Where(condition) if condition.formula.holds(at.bits.value) != condition.refuses => Some(at),
            Op::Where(condition) => self.fault(at, at.token, || Problem::Condition(Some(condition))),
            _ => None,
        }
    }

    fn finish(&mut self, mut at: Progress) -> Option<Progress> {
        let settled = Bits { known: u128::MAX, ..at.bits };
        if !self.candidate.head.allows(settled) && !at.is_postponed() && !self.has_wrong_operand(at) {
            at = self.fault(at, at.token, || Problem::Condition(None))?;
        }
        let Some(trace) = &mut self.trace else { return Some(at) };
        trace.near_misses.extend(at.fault);
        None
    }

    /// Whether a fault has left some field unset, so that conditions on the fields would mislead.
    fn has_wrong_operand(&self, at: Progress) -> bool {
        let is_operand = |fault: &Fault| !matches!(fault.problem, Problem::Feature(_) | Problem::Context(_));
        self.trace.as_ref().is_some_and(|trace| trace.chain(at.fault).any(is_operand))
    }

    #[inline]
    fn name(&mut self, op: &'i Op, names: &'i Names, slot: &'i Slot, at: &mut Progress) -> Option<()> {
        let (name, next) = match self.line.find(at.token, names) {
            Some(name) => (name, at.token + 1),
            None => {
                self.miss(op, *at);
                (names.unspoken()?, at.token)
            }
        };
        let Some(bits) = self.allowed(name.put(slot, at.bits)) else {
            *at = self.fault(*at, next, || Problem::Name(names, slot))?;
            return Some(());
        };
        (at.bits, at.token) = (bits, next);
        if let Some(need) = &name.need {
            *at = self.needs(need, *at)?;
        }
        Some(())
    }

    #[inline(never)]
    fn number(&mut self, op: &'i Op, number: &'i Number, at: Progress) -> Option<Progress> {
        let label = if let Style::Label(label) = &number.style { Some(label) } else { None };
        let Some(found) = self.line.expression(at.token, label.is_some_and(|label| label.any_name)) else {
            return self.miss(op, at);
        };
        let (value, is_distance) = match (found.value, label) {
            // To GNU as for 32-bit Arm, an offset of 0xfffffffc is -4.
            (Value::Number(value @ 0x8000_0000..=0xffff_ffff), _)
                if number.sign.is_some() && self.isa.arch == Some(Arch::Arm) =>
            {
                ((value as i32).into(), false)
            }
            (Value::Number(value), _) => (value, false),
            // A label's page is not known until the link.
            (Value::Distance(distance), Some(label)) if label.rounded <= 4 => {
                (distance.wrapping_sub(label.origin(self.request.address)), true)
            }
            (Value::Distance(_), _) => return self.miss(op, at),
            (Value::Symbolic { .. }, _) if number.is_known => return self.miss(op, at),
            (Value::Symbolic { modifier, .. }, _) => {
                let relocations = Some(&number.relocations).filter(|own| own.0.is_some());
                return match relocations.and_then(|relocations| relocations.find(&modifier)) {
                    None if !modifier.is_empty() => {
                        self.fault(at, found.next, || Problem::Modifier(relocations))
                    }
                    kind => Some(at.with_symbol(kind, found.next)),
                };
            }
        };
        match self.allowed(number.solve(value, found.minus && !is_distance, at.bits)) {
            Some(bits) => Some(Progress { bits, token: found.next, ..at }),
            None => self.fault(at, found.next, || Problem::Number(number, value, is_distance)),
        }
    }

    fn symbol(&mut self, relocations: &'i Relocations, at: Progress) -> Option<Progress> {
        let found = self.line.expression(at.token, false)?;
        let Value::Symbolic { modifier, .. } = found.value else { return None };
        match relocations.find(&modifier) {
            Some(kind) => Some(at.with_symbol(Some(kind), found.next)),
            None => self.fault(at, found.next, || Problem::Modifier(Some(relocations))),
        }
    }

    /// A hexadecimal operand is the field itself or, if it is too large for that, the bits of a float or a double.
    fn small_float(&mut self, op: &'i Op, slot: &'i Slot, at: Progress) -> Option<Progress> {
        let field_of = |value: f64| (0..256).find(|field| small_float(*field) == value);
        let (field, next) = match (self.line.float(at.token), self.line.is_hexadecimal(at.token)) {
            (Some((value, next)), false) => (field_of(value), next),
            (_, true) => match self.line.expression(at.token, false) {
                Some(Expression { value: Value::Number(bits @ 256..=0xffff_ffff), next, .. }) => {
                    (field_of(f32::from_bits(bits as u32).into()), next)
                }
                Some(Expression { value: Value::Number(field @ 0..256), next, .. }) => {
                    (Some(field as u64), next)
                }
                Some(Expression { value: Value::Number(bits), next, .. }) => {
                    (field_of(f64::from_bits(bits as u64)), next)
                }
                _ => return self.miss(op, at),
            },
            _ => return self.miss(op, at),
        };
        match field.and_then(|field| slot.put(field, at.bits)) {
            Some(bits) => Some(Progress { bits, token: next, ..at }),
            None => self.fault(at, next, || Problem::Float(None)),
        }
    }

    fn numbered(&mut self, op: &'i Op, pattern: &str, slots: &[Slot], at: Progress) -> Option<Progress> {
        // The key of a name from `.req` is that of its register.
        let token = self.line.token(at.token);
        let register: SmallVec<[u8; 8]> = token.key.spelling().collect();
        let mut word = if token.is_register { &register } else { self.line.word(at.token) };
        let mut slots = slots.iter();
        let bits = pattern.bytes().try_fold(at.bits, |bits, wanted| {
            let length =
                if wanted == b'#' { word.iter().take_while(|byte| byte.is_ascii_digit()).count() } else { 1 };
            let part = word.split_off(..length)?;
            match wanted {
                b'#' => slots.next()?.put(std::str::from_utf8(part).ok()?.parse().ok()?, bits),
                _ => part.eq_ignore_ascii_case(&[wanted]).then_some(bits),
            }
        });
        match bits.filter(|_| word.is_empty()) {
            Some(bits) => Some(Progress { bits, token: at.token + 1, ..at }),
            None => self.miss(op, at),
        }
    }

    #[inline]
    pub fn needs(&mut self, need: &Need, at: Progress) -> Option<Progress> {
        match need.unmet(self.request.features) {
            Some(clause) => self.fault(at, at.token, || Problem::Feature(clause)),
            None => Some(at),
        }
    }

    #[inline]
    pub fn allowed(&self, bits: Option<Bits>) -> Option<Bits> {
        bits.filter(|bits| self.candidate.head.allows(*bits))
    }

    /// Fails, or in a lenient match, notes the problem and goes on from the token `next`.
    #[inline]
    pub fn fault(
        &mut self,
        at: Progress,
        next: usize,
        problem: impl FnOnce() -> Problem<'i>,
    ) -> Option<Progress> {
        let trace = self.trace.as_mut().filter(|trace| trace.chain(at.fault).count() < MAX_FAULTS)?;
        let (tokens, head) = (at.token..next, self.candidate.head);
        trace.faults.push(Fault { problem: problem(), tokens, bits: at.bits, head, previous: at.fault });
        Some(Progress { token: next, fault: Some(trace.faults.len() as u32 - 1), ..at })
    }

    /// Fails, noting what would have fitted.
    #[inline]
    pub fn miss(&mut self, op: &'i Op, at: Progress) -> Option<Progress> {
        let misses = &mut self.trace.as_mut()?.misses;
        let furthest = misses.first().map_or(0, |miss| miss.at.token);
        if at.token > furthest {
            misses.clear();
        }
        if at.token >= furthest {
            misses.push(Miss { op, at, row: self.candidate.row, head: self.candidate.head });
        }
        None
    }
}
