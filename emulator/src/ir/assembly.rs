//! Inline assembly. Its machine code is in the image, with a register for each operand, and branches back to
//! the cell after the call.

use addend_ir::{AssemblyOperand, Filling, Id, Instruction, Linked, Role, Type, TypeKind};
use addend_isa::lift::slots;
use addend_isa::uop::Transfer;

use super::abi::{Passed, Spot};
use super::emit::{Emitter, WORK};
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
        } else if !is_empty && view.module.foreign_triple().is_some() {
            return self.refuse("inline assembly for another processor");
        }
        let mut inputs = Vec::new();
        for operand in self.assembly_operands(it) {
            let pieces = self.registers(&operand.filling, 0).pieces;
            inputs.extend(
                operand.argument.into_iter().flat_map(|value| pieces.iter().map(move |it| (value, *it))),
            );
        }
        if self.takes_frame_pointer(it) {
            self.b.store(self.word() / 8, self.base.0, self.sp(), 0);
            // The others are read through it.
            inputs.sort_by_key(|(_, (_, spot))| self.is_frame_pointer(*spot));
        }
        for (argument, piece) in inputs {
            let passed = Passed { pieces: vec![piece], ..Passed::default() };
            self.send(argument, &passed, |this| (this.sp().into(), 0));
        }
        match self.routine.address_of(Linked::Assembly(id)).map(|address| address & !1) {
            _ if is_empty => {}
            Some(address @ 1..) => self.b.jump(address, Transfer::Jump),
            _ => self.refuse("the constraints of this inline assembly"),
        }
    }

    fn is_frame_pointer(&self, spot: Spot) -> bool {
        matches!(spot, Spot::General(slot) if slot == self.routine.program.frame_pointer())
    }

    /// Whether a statement has the frame pointer as an operand or changes it. It is then kept at the stack pointer.
    fn takes_frame_pointer(&mut self, it: &'a Instruction) -> bool {
        let Some(assembly) = self.routine.view.inline_assembly(it) else { return false };
        if self.routine.attributes(addend_ir::Slot::Function).any(|attribute| attribute.is("naked"))
            || it.ty == Type::VOID && assembly.template.bytes.trim_ascii().is_empty()
        {
            return false;
        }
        let names: &[&[u8]] =
            if self.word() == 64 { &[b"~{x29}", b"~{w29}", b"~{fp}"] } else { &[b"~{r11}", b"~{fp}"] };
        let operands = self.assembly_operands(it);
        let pieces: Vec<_> = operands.iter().flat_map(|it| self.registers(&it.filling, 0).pieces).collect();
        assembly.constraints.bytes.split(|byte| *byte == b',').any(|name| names.contains(&name))
            || pieces.into_iter().any(|(_, spot)| self.is_frame_pointer(spot))
    }

    pub fn leave_assembly(&mut self, it: &'a Instruction) {
        if !self.takes_frame_pointer(it) {
            return self.take_outputs(it);
        }
        let (own, kept) = (self.base, self.b.load(self.word() / 8, false, self.sp(), 0));
        self.b.set(WORK[2], kept);
        self.flush();
        self.base = (WORK[2], 0);
        self.take_outputs(it);
        self.b.set(own.0, WORK[2]);
        self.flush();
        self.base = own;
    }

    fn take_outputs(&mut self, it: &'a Instruction) {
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
