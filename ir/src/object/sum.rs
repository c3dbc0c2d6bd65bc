//! What a constant comes to once the data layout is known: a number, or a distance from a global.

use num_bigint::{BigInt, Sign};

use super::bits::pack;
use crate::DataLayout;
use crate::model::*;

/// The longest vector that is worked out as one number.
const MAX_PACKED_BITS: u64 = 1 << 16;

/// `plus - minus + addend`: what a constant comes to before the link.
#[derive(Clone, Default)]
pub(super) struct Sum {
    pub plus: Option<Id<Global>>,
    pub minus: Option<Id<Global>>,
    pub addend: BigInt,
}

impl Sum {
    fn number(addend: impl Into<BigInt>) -> Sum {
        Sum { addend: addend.into(), ..Sum::default() }
    }

    pub fn is_number(&self) -> bool {
        self.plus.is_none() && self.minus.is_none()
    }

    fn add(self, other: Sum) -> Option<Sum> {
        let mut plus: Vec<_> = self.plus.into_iter().chain(other.plus).collect();
        let mut minus: Vec<_> = self.minus.into_iter().chain(other.minus).collect();
        minus.retain(|id| plus.iter().position(|same| same == id).map(|index| plus.remove(index)).is_none());
        (plus.len() < 2 && minus.len() < 2).then(|| Sum {
            plus: plus.pop(),
            minus: minus.pop(),
            addend: self.addend + other.addend,
        })
    }
}

/// Works out the constants of one view.
pub(super) struct Sums<'a> {
    pub view: View<'a>,
    pub layout: &'a DataLayout,
}

impl Sums<'_> {
    pub fn of(&self, operand: &Operand) -> Option<Sum> {
        let pool = self.view.pool();
        match (operand.value, pool.constant(operand)) {
            (Value::Global(id), _) => Some(Sum { plus: Some(id), ..Sum::default() }),
            (Value::Local(_), _) => None,
            (_, None | Some(Constant::Int(_) | Constant::Undeclared(_))) => {
                Some(Sum::number(pool.big_int(operand).unwrap_or_default()))
            }
            (_, Some(Constant::Float(bits))) => Some(Sum::number(*bits)),
            (_, Some(Constant::DsoLocalEquivalent(inner) | Constant::NoCfi(inner))) => self.of(&pool[*inner]),
            // A block has no address until code is generated, so its position stands in for one.
            (_, Some(Constant::BlockAddress { function, label, .. })) => {
                let body = self.view.module.body_view(pool.base_global(&pool[*function])?)?.body()?;
                let position = body.block_named(label)?.index();
                self.of(&pool[*function])?.add(Sum::number(position * 4))
            }
            (_, Some(Constant::Aggregate(_) | Constant::Splat(_))) => {
                let (len, bits) = (operand.ty.lanes()?.0, self.layout.bits(operand.ty.scalar()));
                let lanes = pool.parts(operand).iter().cycle().zip(0..u64::from(len));
                let lane = |(lane, index)| {
                    self.of(lane)
                        .filter(Sum::is_number)
                        .map(|lane| low_bits(lane.addend, bits) << (index * bits))
                };
                (u64::from(len) * bits <= MAX_PACKED_BITS)
                    .then(|| lanes.map(lane).sum::<Option<BigInt>>())?
                    .map(Sum::number)
            }
            (_, Some(Constant::Expression(expression))) => match pool.folded(operand).only() {
                Plain::Undef | Plain::Poison => Some(Sum::default()),
                _ if operand.ty.is_vector() => self.fold(expression).or_else(|| self.packed(operand)),
                Plain::Number(number) => Some(Sum::number(number.clone())),
                Plain::Address(name) => self.of(name),
                Plain::Unknown => self.fold(expression),
            },
            _ => None,
        }
    }

    /// A vector that folds to numbers, as one number.
    fn packed(&self, vector: &Operand) -> Option<Sum> {
        (self.layout.bits(vector.ty) <= MAX_PACKED_BITS).then_some(())?;
        let mut bytes = vec![0; self.layout.store_size(vector.ty) as usize];
        pack(&mut bytes, &self.view.pool().folded(vector), vector.ty, self.layout)?;
        Some(Sum::number(BigInt::from_bytes_le(Sign::Plus, &bytes)))
    }

    fn fold(&self, expression: &Instruction) -> Option<Sum> {
        use Opcode::*;
        let pool = self.view.pool();
        let operands = &pool[expression.operands];
        let (first, second) = (self.of(operands.first()?)?, || self.of(operands.get(1)?));
        match expression.opcode {
            BitCast => Some(first),
            _ if expression.ty.is_vector() => None,
            Trunc | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast if first.is_number() => {
                let kept = self.layout.bits(operands[0].ty).min(self.layout.bits(expression.ty));
                Some(Sum::number(low_bits(first.addend, kept)))
            }
            Trunc | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast => Some(first),
            GetElementPtr => first.add(Sum::number(
                self.layout.offset(pool, expression).filter(|offset| offset.scaled.is_empty())?.constant,
            )),
            Add => first.add(second()?),
            Sub => second().and_then(|Sum { plus, minus, addend }| {
                first.add(Sum { plus: minus, minus: plus, addend: -addend })
            }),
            Xor => second()
                .filter(|second| first.is_number() && second.is_number())
                .map(|second| Sum::number(first.addend ^ second.addend)),
            _ => None,
        }
    }
}

fn low_bits(value: BigInt, bits: u64) -> BigInt {
    value & ((BigInt::from(1) << bits) - 1)
}
