//! The values of an IR function, as operands.

use addend_emulator::{IrLocal, IrValue, Machine};
use addend_ir::{FloatKind, TypeKind};
use addend_syntax::nearest_name;

use super::{State, Type, Value};
use crate::{Result, error};

/// A value such as `%pair`, or a member of one such as `%pair[1]`.
#[derive(Clone, Debug)]
pub(crate) struct IrOperand {
    local: IrLocal,
    path: Vec<usize>,
    pub ty: addend_ir::Type,
}

impl IrOperand {
    /// The value with this name, `%` included, just before the instruction at `address`.
    pub fn find(name: &str, machine: &Machine, address: u64) -> Result<IrOperand> {
        let locals = machine.ir_locals(address);
        match locals.iter().find(|local| local.name == name) {
            Some(local) => Ok(IrOperand { local: local.clone(), path: Vec::new(), ty: local.ty }),
            None if !machine.is_ir(address) => {
                Err(error!("`{name}` is an IR value, and this code is not IR"))
            }
            None => {
                let nearest = nearest_name(name, locals.iter().map(|local| local.name.as_str()));
                let hint = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
                Err(error!("`{name}` has no value here{hint}"))
            }
        }
    }

    pub fn member(mut self, index: u64) -> Result<IrOperand> {
        self.ty = self.ty.member(index).ok_or_else(|| error!("`{}` has no member {index}", self.ty))?;
        self.path.push(index as usize);
        Ok(self)
    }

    pub fn read(&self, state: State) -> Result<IrValue> {
        let member =
            |value: IrValue, index: &usize| value.members.into_iter().find(|it| it.name == index.to_string());
        let value = state
            .machine
            .ir_value(&self.local, state.frame)
            .and_then(|it| self.path.iter().try_fold(it, member));
        value.ok_or_else(|| error!("`{}` has no value here", self.local.name))
    }

    pub fn number(&self, state: State, shown: Type) -> Result<Value> {
        let value = self.read(state)?;
        let bits = value.bits.filter(|_| value.poison.is_none());
        bits.map(|bits| shown.decode(bits)).ok_or_else(|| error!("`{}` is {}", self.local.name, value.text))
    }

    /// `text` is a constant as IR spells it.
    pub fn set(&self, machine: &mut Machine, frame: Option<usize>, text: &str) -> Result<()> {
        machine.set_ir_value(&self.local, frame, &self.path, text).map(drop).map_err(crate::Error)
    }
}

/// The type that a value of an IR type has in arithmetic, if it is a number that expressions can hold.
pub(crate) fn number_type(ty: addend_ir::Type, pointer: Type) -> Option<Type> {
    match ty.kind() {
        TypeKind::Int(1) => Some(Type::unsigned(1)),
        TypeKind::Int(bits @ ..=128) => Some(Type::signed(bits)),
        TypeKind::Pointer(_) => Some(pointer),
        TypeKind::Float(kind @ (FloatKind::Half | FloatKind::Single | FloatKind::Double)) => {
            Some(Type::float(kind.bits()))
        }
        _ => None,
    }
}
