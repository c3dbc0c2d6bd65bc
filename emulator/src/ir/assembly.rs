//! Inline assembly. Its machine code is in the image, with a register for each operand, and branches back to
//! the cell after the call.

use addend_ir::{AssemblyOperand, Filling, Id, Instruction, Linked, Role, Type, TypeKind};
use addend_isa::lift::slots;
use addend_isa::uop::Transfer;

use super::abi::{Passed, Spot};
use super::emit::Emitter;
use super::parts::split;

impl<'a> Emitter<'a> {
    fn assembly_operands(&mut self, it: &'a Instruction) -> Vec<AssemblyOperand<'a>> {
        let operands = self.routine.view.assembly_operands(&self.routine.program.target, it);
        operands.unwrap_or_else(|| {
            self.refuse("the constraints of this inline assembly");
            Vec::new()
        })
    }

    /// The registers that hold an operand, which lies at `offset` in the value that it is part of.
    pub fn registers(&mut self, filling: &Filling, offset: u64) -> Passed {
        let word = self.word();
        let pieces = match *filling {
            Filling::Memory(number) => return self.registers(&Filling::General(number, word.into()), offset),
            Filling::General(number, bits @ ..=128) => split(offset, bits, word)
                .zip(number..)
                .map(|(part, number)| (part, Spot::General(slots::general(number))))
                .collect(),
            Filling::Vector(number, bits @ ..=128) => {
                let singles = if word == 64 { 4 } else { bits.div_ceil(32) as u32 };
                let spot = |single: u32| Spot::Float(slots::double(single / 2), single as u8 % 2 * 32);
                split(offset, bits, 64).zip((number * singles..).step_by(2).map(spot)).collect()
            }
            Filling::Number(_) | Filling::Symbol(_) => Vec::new(),
            _ => {
                self.refuse("the constraints of this inline assembly");
                Vec::new()
            }
        };
        Passed { pieces, ..Passed::default() }
    }

    pub fn enter_assembly(&mut self, id: Id<Instruction>) {
        let (view, it) = (self.routine.view, &self.routine.body[id]);
        // An empty statement only hides values from the optimizer, and does so on any processor.
        let is_empty =
            view.inline_assembly(it).is_some_and(|assembly| assembly.template.bytes.trim_ascii().is_empty());
        if is_empty && it.ty == Type::VOID {
            return;
        } else if !is_empty && view.module.triple().is_some() && view.module.target().is_none() {
            return self.refuse("inline assembly for another processor");
        }
        for operand in self.assembly_operands(it) {
            if let Some(argument) = operand.argument {
                let passed = self.registers(&operand.filling, 0);
                self.send(argument, &passed, |this| (this.sp().into(), 0));
            }
        }
        match self.routine.address_of(Linked::Assembly(id)).map(|address| address & !1) {
            _ if is_empty => {}
            Some(address) => self.b.jump(address, Transfer::Jump),
            _ => self.refuse("the constraints of this inline assembly"),
        }
    }

    pub fn leave_assembly(&mut self, it: &'a Instruction) {
        if it.ty == Type::VOID {
            return;
        }
        let offsets = match it.ty.kind() {
            TypeKind::Struct { .. } => self.routine.layout.struct_layout(it.ty).offsets.clone(),
            _ => vec![0],
        };
        let operands = self.assembly_operands(it);
        let outputs =
            operands.iter().filter(|operand| operand.role == Role::Output && operand.argument.is_none());
        let pieces = outputs
            .zip(offsets)
            .flat_map(|(output, offset)| self.registers(&output.filling, offset * 8).pieces)
            .collect();
        self.receive(self.storage(it), it.ty, &Passed { pieces, ..Passed::default() }, 0);
    }
}
