//! The `va_list` of each convention: starting one, and taking an argument from it.

use addend_ir::{FloatKind, Operand, Type};
use addend_isa::uop::Value;

use super::Routine;
use super::abi::Convention;
use super::emit::Emitter;
use crate::Fault;
use crate::memory::Memory;

impl Convention {
    fn list_size(self) -> u64 {
        match self {
            Convention::AArch64 => 32,
            Convention::SystemV => 24,
            _ => self.word_size(),
        }
    }
}

impl<'a> Emitter<'a> {
    pub fn start_list(&mut self, list: &'a Operand) {
        let (routine, area) = (self.routine, self.frame.variadic_area);
        let (module, convention) = (routine.view.module, routine.convention);
        if let Some(triple) =
            module.triple().filter(|_| module.target().is_none() && convention != Convention::SystemV)
        {
            self.refuse(format!("defining a variadic function for `{triple}`"));
        }
        let Some(used) = routine.signature().map(|signature| signature.used) else { return };
        let (word, generals, vectors) =
            (convention.word_size(), u64::from(used.generals), u64::from(used.vectors()));
        let spilled_left = routine.spilled_registers().saturating_sub(generals * word);
        let above = self.frame.above + used.stack.next_multiple_of(word) - spilled_left;
        let stack = self.frame_address(above.wrapping_neg());
        let fields: Vec<(u8, Value)> = match convention {
            Convention::AArch64 => vec![
                (8, stack),
                (8, self.frame_address(area - 64)),
                (8, self.frame_address(area - 64 - 128)),
                (4, (generals * 8).wrapping_sub(64).into()),
                (4, (vectors * 16).wrapping_sub(128).into()),
            ],
            Convention::SystemV => {
                vec![
                    (4, (generals * 8).into()),
                    (4, (48 + vectors * 16).into()),
                    (8, stack),
                    (8, self.frame_address(area)),
                ]
            }
            _ => vec![(word as u8, stack)],
        };
        let (list, mut offset) = (self.scalar(list), 0);
        for (size, value) in fields {
            self.b.store(size, value, list, offset);
            offset += u64::from(size);
        }
    }

    pub fn copy_list(&mut self, to: &'a Operand, from: &'a Operand) {
        let (to, from) = (self.scalar(to), self.scalar(from));
        for offset in (0..self.routine.convention.list_size()).step_by(4) {
            let value = self.b.load(4, false, from, offset);
            self.b.store(4, value, to, offset);
        }
    }
}

/// Moves a list past its next argument, and gives that argument's address.
pub(super) fn next_argument(
    routine: Routine<'_>,
    memory: &mut Memory,
    list: u64,
    ty: Type,
) -> Result<u64, Fault> {
    let (convention, word) = (routine.convention, routine.convention.word_size());
    let size = routine.layout.store_size(ty).next_multiple_of(word);
    let align = if size > word && !ty.is_aggregate() { 2 * word } else { word };
    let is_float = ty.is_float() || ty.is_vector();
    let field = |offset: u64| list.wrapping_add(offset);
    // Where the list has the offset of the next saved register and what that counts from, and its limit.
    let (registers, stack_field) = match (convention, is_float) {
        (Convention::AArch64, false) => (Some((24, 8, 0)), 0),
        (Convention::AArch64, true) => (Some((28, 16, 0)), 0),
        (Convention::SystemV, _) if ty == Type::float(FloatKind::X87) => (None, 8),
        (Convention::SystemV, _) => (Some(if is_float { (4, 16, 176) } else { (0, 16, 48) }), 8),
        _ => (None, 0),
    };
    if let Some((offset_field, base_field, limit)) = registers {
        let mut offset = i64::from(memory.load(field(offset_field), 4)? as i32);
        if convention == Convention::AArch64 {
            offset = (offset + align as i64 - 1) & -(align as i64);
        }
        let end = offset + if is_float { size.next_multiple_of(16) } else { size } as i64;
        let address = memory.load(field(base_field), 8)?.wrapping_add_signed(offset);
        if end <= limit || convention == Convention::AArch64 {
            memory.store(field(offset_field), 4, end.min(limit) as u64)?;
        }
        if end <= limit {
            return Ok(address);
        }
    }
    let address = memory.load(field(stack_field), word as usize)?.wrapping_add(align - 1) & !(align - 1);
    memory.store(field(stack_field), word as usize, address.wrapping_add(size))?;
    Ok(address)
}
