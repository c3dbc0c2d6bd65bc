//! The types of an IR function, which decide how its arguments are passed and its result is read.

use crate::expression::{Type, Value, number_type};
use crate::{Program, Result, error};

pub(super) struct Signature {
    pub result: addend_ir::Type,
    parameters: &'static [addend_ir::Type],
    is_variadic: bool,
}

impl Signature {
    /// `None` for a function that no IR defines.
    pub fn of(name: &str, program: &Program) -> Option<Signature> {
        let mut defined = program
            .modules
            .iter()
            .flat_map(|module| module.definitions.iter().map(|(id, _)| &module.globals[id.index()]));
        let function = defined.find(|function| function.name.text() == Some(name))?;
        let (result, parameters, is_variadic) = function.ty.signature();
        Some(Signature { result, parameters, is_variadic })
    }

    /// Gives each argument its parameter's type.
    pub fn convert(&self, values: &mut [Value], word: Type) -> Result<()> {
        let count = self.parameters.len();
        if values.len() < count || values.len() > count && !self.is_variadic {
            return Err(error!("it takes {count} argument{}", if count == 1 { "" } else { "s" }));
        }
        for (value, &parameter) in values.iter_mut().zip(self.parameters) {
            let own = number_type(parameter, word).filter(|own| own.bits <= 64 && *own != Type::float(16));
            let own = own.ok_or_else(|| error!("an argument of the type `{parameter}` cannot be given"))?;
            *value = own.decode(own.store(*value)?);
        }
        Ok(())
    }
}
