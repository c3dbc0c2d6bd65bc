//! What a debugger asks about LLVM IR. A `frame` is an index into [`Machine::frames`], for the function that
//! made that call, or `None` for the function that is running.

use super::Machine;
use crate::{IrLocal, IrValue};

impl Machine {
    /// Whether the code at an address is IR.
    pub fn is_ir(&self, address: u64) -> bool {
        self.code.probes().ir.as_ref().is_some_and(|ir| ir.contains(address))
    }

    /// The values that exist just before the IR at an address runs, in the order of the text.
    pub fn ir_locals(&self, address: u64) -> Vec<IrLocal> {
        self.code.probes().ir.as_ref().and_then(|ir| ir.locals(address)).unwrap_or_default()
    }

    /// Reads a value of a frame's function. Only a machine that keeps history has them all.
    pub fn ir_value(&self, local: &IrLocal, frame: Option<usize>) -> Option<IrValue> {
        let ir = self.code.probes().ir.as_ref()?;
        let (pc, frame_pointer) = match frame {
            None => (self.pc(), self.cpu[ir.frame_pointer()]),
            Some(index) => {
                let saved = self.saved_registers(index).find(|(slot, _)| *slot == ir.frame_pointer());
                (self.frames().get(index)?.call_site, saved?.1)
            }
        };
        ir.value(&self.cpu, pc, frame_pointer, local)
    }

    /// Sets a value, or the member of it that `path` leads to, to the number that `text` spells.
    pub fn set_ir_value(
        &mut self,
        local: &IrLocal,
        frame: Option<usize>,
        path: &[usize],
        text: &str,
    ) -> Result<IrValue, String> {
        if frame.is_none() && self.code.probes().ir.as_ref().is_some_and(|ir| ir.is_entry(self.pc())) {
            self.step();
        }
        let find = |machine: &Machine| {
            let member = |value: IrValue, index: &usize| value.members.into_iter().nth(*index);
            let value = machine.ir_value(local, frame).and_then(|value| path.iter().try_fold(value, member));
            value.ok_or_else(|| format!("`{}` has no value here", local.name))
        };
        let value = find(self)?;
        let address = value
            .address
            .ok_or("only a number or a pointer can be set, and not the result of an `alloca`")?;
        let bytes = value
            .encode(text)
            .ok_or_else(|| format!("`{text}` is not a value of the type `{}`", value.ty))?;
        let cleared = value.poison_address.map(|address| (address, vec![0; bytes.len()]));
        for (address, bytes) in [(address, bytes)].into_iter().chain(cleared) {
            self.write_memory(address, &bytes).map_err(|fault| fault.to_string())?;
        }
        find(self)
    }
}
