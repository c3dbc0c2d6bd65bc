//! What a constant expression comes to as LLVM reads it, which decides where it can stand for a plain constant.
//!
//! LLVM folds with no data layout, so an offset from `null`, or a `bitcast` that regroups lanes, stays an expression.

use std::collections::BTreeMap;

use num_bigint::BigInt;

use super::{Constant, FloatKind, Instruction, Opcode, Operand, Pool, Type, TypeKind, Value};

/// A scalar, or one lane of a vector.
#[derive(Clone, Debug, PartialEq)]
pub enum Plain<'a> {
    /// The bits of an integer, a float or `null`, as a signed number.
    Number(BigInt),
    /// The address of the global that this operand names.
    Address(&'a Operand),
    Undef,
    Poison,
    /// Not a constant, or one that stays an expression.
    Unknown,
}

/// A constant, lane by lane. It takes room in proportion to its text, however long its type is.
#[derive(Clone, Debug)]
pub struct Folded<'a> {
    len: u32,
    pub(crate) listed: BTreeMap<u32, Plain<'a>>,
    /// Every lane that is not listed.
    pub(crate) rest: Plain<'a>,
    /// For a cast that stays one, what it takes. A second cast of its kind starts from there, and may undo it.
    source: Option<Box<(Opcode, Type, Folded<'a>)>>,
}

impl<'a> Folded<'a> {
    fn uniform(ty: Type, rest: Plain<'a>) -> Folded<'a> {
        Folded { len: lane_count(ty), listed: BTreeMap::new(), rest, source: None }
    }

    /// A scalar is the same in every lane.
    pub fn lane(&self, index: u32) -> &Plain<'a> {
        self.listed.get(&index).unwrap_or(&self.rest)
    }

    /// Each value that some lane has, at least once.
    pub fn values(&self) -> impl Iterator<Item = &Plain<'a>> {
        self.listed.values().chain((self.listed.len() < self.len as usize).then_some(&self.rest))
    }

    /// The value of a scalar, or of a vector that has the same one in every lane.
    pub fn only(&self) -> &Plain<'a> {
        let first = self.lane(0);
        if self.values().all(|lane| lane == first) { first } else { &Plain::Unknown }
    }

    fn map(&self, change: impl Fn(&Plain<'a>) -> Plain<'a>) -> Folded<'a> {
        let listed = self.listed.iter().map(|(index, lane)| (*index, change(lane))).collect();
        Folded { len: self.len, listed, rest: change(&self.rest), source: None }
    }

    fn zip(&self, other: &Folded<'a>, join: impl Fn(&Plain<'a>, &Plain<'a>) -> Plain<'a>) -> Folded<'a> {
        let indices = self.listed.keys().chain(other.listed.keys());
        let listed = indices.map(|index| (*index, join(self.lane(*index), other.lane(*index)))).collect();
        Folded { len: self.len, listed, rest: join(&self.rest, &other.rest), source: None }
    }
}

impl Plain<'_> {
    pub fn number(&self) -> Option<&BigInt> {
        if let Plain::Number(number) = self { Some(number) } else { None }
    }

    pub fn is_zero(&self) -> bool {
        self.number() == Some(&BigInt::ZERO)
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Plain::Undef | Plain::Poison)
    }
}

impl Pool {
    /// The value of a scalar or a vector. This is also asked of expressions whose types are wrong.
    pub fn folded<'a>(&'a self, operand: &'a Operand) -> Folded<'a> {
        let ty = operand.ty;
        let plain = match (operand.value, self.constant(operand)) {
            (Value::Undef, _) => Plain::Undef,
            (Value::Poison, _) => Plain::Poison,
            _ if ty.is_aggregate() => Plain::Unknown,
            (Value::Int(value), _) => Plain::Number(value.into()),
            (Value::Null | Value::Zero, _) => Plain::Number(BigInt::ZERO),
            (Value::Global(_), _) | (_, Some(Constant::Undeclared(_))) => Plain::Address(operand),
            (_, Some(Constant::Int(value))) => Plain::Number(value.clone()),
            (_, Some(Constant::Float(bits))) => wrapped((*bits).into(), ty),
            (_, Some(Constant::Splat(lane))) => self.folded(&self[*lane]).only().clone(),
            (_, Some(Constant::Aggregate(lanes))) => {
                let listed = (0..).zip(self[*lanes].iter().map(|lane| self.folded(lane).only().clone()));
                return Folded { listed: listed.collect(), ..Folded::uniform(ty, Plain::Unknown) };
            }
            (_, Some(Constant::Expression(expression))) => return self.fold(expression),
            _ => Plain::Unknown,
        };
        Folded::uniform(ty, plain)
    }

    /// The name behind casts and offsets that change nothing, as typed pointers needed. Else the operand itself.
    #[inline]
    pub fn bare<'a>(&'a self, operand: &'a Operand) -> &'a Operand {
        match self.expression(operand).filter(|it| it.ty.is_pointer()).map(|it| self.fold(it).rest) {
            Some(Plain::Address(name)) => name,
            _ => operand,
        }
    }

    fn fold<'a>(&'a self, it: &'a Instruction) -> Folded<'a> {
        use Opcode::*;
        match (it.opcode, &self[it.operands]) {
            (Add | Sub | Xor, [a, b]) => match (self.folded(a), self.folded(b)) {
                (a, b) if b.only().is_zero() => a,
                (a, b) if a.only().is_zero() && it.opcode != Sub => b,
                (a, b) => a.zip(&b, |a, b| arithmetic(it, a, b)),
            },
            (opcode, [value]) if opcode.is_cast() => cast(opcode, value.ty, self.folded(value), it.ty),
            (GetElementPtr, [base, indices @ ..]) => {
                let (base, stays) = (self.folded(base), |lane: &Plain| lane.is_zero() || lane.is_undefined());
                let is_same =
                    base.only().is_undefined() || indices.iter().all(|it| stays(self.folded(it).only()));
                if is_same {
                    Folded { len: lane_count(it.ty), ..base }
                } else {
                    Folded::uniform(it.ty, Plain::Unknown)
                }
            }
            (ExtractElement, [vector, index]) => {
                let lanes = self.folded(vector);
                let lane = match self.lane_index(vector, index) {
                    Ok(index) => lanes.lane(index).clone(),
                    Err(Plain::Unknown) if lanes.only().is_undefined() => lanes.only().clone(),
                    Err(instead) => instead,
                };
                Folded::uniform(it.ty, lane)
            }
            (InsertElement, [vector, lane, index]) => {
                let (mut lanes, lane) = (self.folded(vector), self.folded(lane).only().clone());
                match self.lane_index(vector, index) {
                    _ if lane.is_zero()
                        && lanes.only().is_zero()
                        && !self.folded(index).only().is_undefined() => {}
                    Ok(index) => (_, lanes.source) = (lanes.listed.insert(index, lane), None),
                    Err(instead) => return Folded::uniform(it.ty, instead),
                }
                lanes
            }
            (ShuffleVector, [first, second, mask]) => {
                let (first, second) = (self.folded(first), self.folded(second));
                let mask = self.folded(mask);
                let is_open = mask.values().all(Plain::is_undefined);
                mask.map(|pick| match pick.number().and_then(|pick| u32::try_from(pick).ok()) {
                    Some(pick) if pick < first.len => first.lane(pick).clone(),
                    Some(pick) => second.lane(pick - first.len).clone(),
                    None if is_open => Plain::Poison,
                    None if pick.is_undefined() => Plain::Undef,
                    None => Plain::Unknown,
                })
            }
            _ => Folded::uniform(it.ty, Plain::Unknown),
        }
    }

    /// The lane that `index` picks, or else what using it gives.
    fn lane_index<'a>(&self, vector: &Operand, index: &Operand) -> Result<u32, Plain<'a>> {
        let number = match self.folded(index).only() {
            Plain::Number(number) => number.clone(),
            other => return Err(if other.is_undefined() { Plain::Poison } else { Plain::Unknown }),
        };
        let width = index.ty.width().unwrap_or(64).min(64);
        let number = if number < BigInt::ZERO { number + (BigInt::from(1) << width) } else { number };
        let outside = if vector.ty.is_scalable() { Plain::Unknown } else { Plain::Poison };
        u32::try_from(number).ok().filter(|number| *number < lane_count(vector.ty)).ok_or(outside)
    }
}

fn cast<'a>(opcode: Opcode, from: Type, mut lanes: Folded<'a>, to: Type) -> Folded<'a> {
    use Opcode::*;
    if from == to {
        return lanes;
    } else if let Some(source) = lanes.source.take().filter(|source| source.0 == opcode) {
        return cast(opcode, source.1, source.2, to);
    }
    // A number that is cast to a vector first becomes a vector of one.
    let from = match to.is_vector() && !from.is_vector() && lanes.rest.number().is_some() {
        true => Type::new(TypeKind::Vector { len: 1, element: from, scalable: false }),
        false => from,
    };
    let is_double_double = |ty: Type| ty.scalar() == Type::float(FloatKind::DoubleDouble);
    let keeps_lanes = from.lanes() == to.lanes();
    let keeps_bits = from == to || keeps_lanes && !is_double_double(from) && !is_double_double(to);
    let convert = |lane: &Plain<'a>| match (opcode, lane) {
        (_, Plain::Undef) => Plain::Undef,
        (_, Plain::Poison) => Plain::Poison,
        (Trunc, Plain::Number(number)) => wrapped(number.clone(), to),
        (AddrSpaceCast, _) => Plain::Unknown,
        (_, Plain::Number(number))
            if lane.is_zero() || opcode == BitCast && (keeps_bits || *number == BigInt::from(-1)) =>
        {
            Plain::Number(number.clone())
        }
        _ => Plain::Unknown,
    };
    let mut result =
        if keeps_lanes { lanes.map(convert) } else { Folded::uniform(to, convert(lanes.only())) };
    if matches!(opcode, BitCast | AddrSpaceCast) && result.values().all(|lane| *lane == Plain::Unknown) {
        result.source = Some(Box::new((opcode, from, lanes)));
    }
    result
}

fn arithmetic<'a>(it: &Instruction, a: &Plain<'a>, b: &Plain<'a>) -> Plain<'a> {
    match (it.opcode, a, b) {
        (Opcode::Add, Plain::Number(a), Plain::Number(b)) => wrapped(a + b, it.ty),
        (Opcode::Sub, Plain::Number(a), Plain::Number(b)) => wrapped(a - b, it.ty),
        (_, Plain::Number(a), Plain::Number(b)) => Plain::Number(a ^ b),
        (_, Plain::Poison, _) | (_, _, Plain::Poison) => Plain::Poison,
        (Opcode::Xor, Plain::Undef, Plain::Undef) => Plain::Number(BigInt::ZERO),
        (_, Plain::Undef, _) | (_, _, Plain::Undef) => Plain::Undef,
        _ => Plain::Unknown,
    }
}

fn lane_count(ty: Type) -> u32 {
    ty.lanes().map_or(1, |(len, _)| len)
}

/// `value` cut down to a lane of `ty`.
fn wrapped<'a>(value: BigInt, ty: Type) -> Plain<'a> {
    ty.scalar().primitive_bits().map_or(Plain::Unknown, |width| Plain::Number(wrap(value, width)))
}

/// The low `width` bits of `value`, as a signed number.
pub(crate) fn wrap(value: BigInt, width: u64) -> BigInt {
    if value.bits() < width {
        return value;
    }
    let modulus = BigInt::from(1) << width;
    let low: BigInt = value & (&modulus - 1);
    if low.bit(width - 1) { low - modulus } else { low }
}
