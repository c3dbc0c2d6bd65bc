//! Values, and the operands that use them.

use num_bigint::BigInt;

use super::{Extent, Field, Global, Id, Instruction, List, Local, Name, Pool, Type};

/// One use of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub value: Value,
    /// The type as written, or as the instruction implies.
    pub ty: Type,
    /// The value alone, without the type before it.
    pub at: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A parameter, an instruction's result or a block.
    Local(Id<Local>),
    Global(Id<Global>),
    /// An integer whose signed value fits here. `true` is -1.
    Int(i32),
    Constant(Id<Constant>),
    /// Metadata as an argument.
    Metadata(Id<Field>),
    Null,
    Undef,
    Poison,
    /// `zeroinitializer`.
    Zero,
    /// The token `none`.
    None,
    /// Stands in after an error.
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// The signed value of an integer too large for [`Value::Int`].
    Int(BigInt),
    /// The bits, in the operand's format.
    Float(u128),
    /// `c"..."`.
    Bytes(Box<[u8]>),
    /// The members of a struct, an array or a vector.
    Aggregate(List<Operand>),
    Splat(Id<Operand>),
    /// A cast, a `getelementptr` or the like, which has no result name.
    Expression(Box<Instruction>),
    BlockAddress {
        function: Id<Operand>,
        label: Name,
        label_at: Extent,
    },
    DsoLocalEquivalent(Id<Operand>),
    NoCfi(Id<Operand>),
    /// The pointer and the key, then any discriminators.
    PtrAuth(List<Operand>),
    Assembly(Box<InlineAssembly>),
    /// A global name that the module lacks. That is valid only for a call to an intrinsic.
    Undeclared(Name),
}

/// A string, with the extent of its text between the quotes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quoted {
    pub bytes: Box<[u8]>,
    pub at: Extent,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InlineAssembly {
    pub template: Quoted,
    pub constraints: Quoted,
}

impl Pool {
    pub fn constant(&self, operand: &Operand) -> Option<&Constant> {
        match operand.value {
            Value::Constant(id) => Some(&self[id]),
            _ => None,
        }
    }

    pub fn expression(&self, operand: &Operand) -> Option<&Instruction> {
        match self.constant(operand)? {
            Constant::Expression(expression) => Some(expression),
            _ => None,
        }
    }

    /// The signed value of an integer constant of any width, or of an expression that folds to one.
    pub fn big_int(&self, operand: &Operand) -> Option<BigInt> {
        match operand.value {
            Value::Int(value) => Some(value.into()),
            Value::Constant(_) | Value::Zero if operand.ty.is_int() => {
                self.folded(operand).only().number().cloned()
            }
            _ => None,
        }
    }

    /// As [`Pool::big_int`], if it fits.
    #[inline]
    pub fn int(&self, operand: &Operand) -> Option<i128> {
        match operand.value {
            Value::Int(value) => Some(value.into()),
            _ => self.big_int(operand)?.try_into().ok(),
        }
    }

    /// The unsigned value of an integer constant of at most 64 bits.
    pub fn unsigned(&self, operand: &Operand) -> Option<u64> {
        let unused = 64u32.checked_sub(operand.ty.width()?)?;
        Some((self.int(operand)? as u64) << unused >> unused)
    }

    /// The value of an integer constant, or of a vector that has the same one in every lane.
    pub fn uniform_int(&self, operand: &Operand) -> Option<i128> {
        match operand.ty.is_vector() && operand.ty.scalar().is_int() {
            true => self.folded(operand).only().number()?.try_into().ok(),
            false => self.int(operand),
        }
    }

    /// The operands directly inside a constant.
    pub fn parts(&self, operand: &Operand) -> &[Operand] {
        match self.constant(operand) {
            Some(Constant::Aggregate(parts) | Constant::PtrAuth(parts)) => &self[*parts],
            Some(Constant::Expression(expression)) => &self[expression.operands],
            Some(
                Constant::Splat(part)
                | Constant::DsoLocalEquivalent(part)
                | Constant::NoCfi(part)
                | Constant::BlockAddress { function: part, .. },
            ) => &self[Some(*part)],
            _ => &[],
        }
    }

    /// Calls `visit` for `operand` and for every operand nested in it.
    pub fn walk<'a>(&'a self, operand: &'a Operand, visit: &mut impl FnMut(&'a Operand)) {
        visit(operand);
        self.parts(operand).iter().for_each(|part| self.walk(part, visit));
    }

    /// Fills in `global_uses`, once all has been read.
    pub(crate) fn note_global_uses(&mut self) {
        let mut described = rustc_hash::FxHashSet::default();
        for field in &self.fields {
            if let super::Metadata::Value(id) = field.value {
                self.walk(&self[id], &mut |part| {
                    described.extend(matches!(part.value, Value::Global(_)).then_some(part.at))
                });
            }
        }
        let global_use = |operand: Id<Operand>| {
            let Operand { value: Value::Global(global), at, .. } = self[operand] else { return None };
            Some(super::GlobalUse { global, operand, is_described: described.contains(&at) })
        };
        self.global_uses = List::new(0..self.operands.len()).ids().filter_map(global_use).collect();
    }

    /// Whether every bit of a constant is zero.
    pub fn is_zero(&self, operand: &Operand) -> bool {
        match self.constant(operand) {
            Some(Constant::Float(bits)) => *bits == 0,
            Some(Constant::Bytes(bytes)) => bytes.iter().all(|byte| *byte == 0),
            Some(Constant::Aggregate(_) | Constant::Splat(_)) => {
                self.parts(operand).iter().all(|part| self.is_zero(part))
            }
            Some(Constant::Expression(_)) => self.folded(operand).only().is_zero(),
            _ => matches!(operand.value, Value::Int(0) | Value::Null | Value::Zero | Value::None),
        }
    }

    /// The global that a constant points into, through casts and offsets.
    pub fn base_global(&self, operand: &Operand) -> Option<Id<Global>> {
        match (operand.value, self.constant(operand)) {
            (Value::Global(id), _) => Some(id),
            (_, None | Some(Constant::Aggregate(_) | Constant::BlockAddress { .. })) => None,
            _ => self.parts(operand).iter().find_map(|part| self.base_global(part)),
        }
    }
}

impl Quoted {
    /// Where a range of the bytes is written. With escapes in the string, that is all of it.
    pub fn part(&self, range: std::ops::Range<usize>) -> Extent {
        match self.bytes.len() == (self.at.end - self.at.start) as usize && range.end <= self.bytes.len() {
            true => {
                Extent { start: self.at.start + range.start as u32, end: self.at.start + range.end as u32 }
            }
            false => self.at,
        }
    }
}
