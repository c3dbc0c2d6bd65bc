//! The intrinsics of Arm and AArch64. Each stands for a few instructions, which a table spells: they are assembled
//! and lifted like any others, so no meaning is written a second time.

mod structures;
mod template;

use addend_ir::{Filling, Instruction, Type, TypeKind};
use addend_isa::lift::{Context, Processor, lift};
use addend_isa::uop::Op;
use addend_isa::{Encoder, NoSymbols};

use self::template::{Row, Site};
use super::abi::Passed;
use super::emit::Emitter;

/// Whether an intrinsic belongs to one of our processors, or names one of its registers.
pub(super) fn is_particular(name: &str) -> bool {
    ["aarch64.", "arm.", "read_register", "read_volatile_register", "write_register"]
        .iter()
        .any(|start| name.starts_with(start))
}

impl<'a> Emitter<'a> {
    pub fn target_intrinsic(&mut self, it: &'a Instruction, name: &str) {
        let plain = addend_ir::intrinsics::without_types(name);
        let done = match Row::find(self.processor(), plain) {
            Some(row) => self.by_instructions(it, row),
            None => self.structure_access(it, plain),
        };
        if done.is_none() {
            self.refuse(format!("`@llvm.{name}`"));
        }
    }

    fn by_instructions(&mut self, it: &'a Instruction, row: &Row) -> Option<()> {
        let arguments = self.inputs(it);
        let mut next = 0;
        let mut places = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let is_passed = !row.is_immediate(index);
            places.push(if is_passed {
                Some(self.take_register(row, argument.ty, &mut next)?)
            } else {
                None
            });
        }
        let members = match it.ty.kind() {
            TypeKind::Void => Vec::new(),
            TypeKind::Struct { fields, .. } => {
                fields.iter().copied().zip(self.routine.layout.struct_layout(it.ty).offsets.clone()).collect()
            }
            _ => vec![(it.ty, 0)],
        };
        let (mut next, mut result, mut first) = (0, Passed::default(), None);
        for (ty, offset) in members {
            let place = self.take_register(row, ty, &mut next)?;
            result.pieces.extend(self.registers(&place, offset * 8).pieces);
            first.get_or_insert(place);
        }

        let site = Site { it, arguments: &places, result: first.as_ref() };
        let ops = row.choices().find_map(|choice| {
            let text = self.fill_template(&choice, &site)?;
            text.split(';').map(|line| self.meaning(line.trim())).collect::<Option<Vec<_>>>()
        })?;
        for (argument, place) in arguments.iter().zip(&places) {
            let passed = place.as_ref().map(|place| self.registers(place, 0)).unwrap_or_default();
            self.send(argument, &passed, |this| (this.sp().into(), 0));
        }
        self.append(ops.concat());
        self.receive(self.storage(it), it.ty, &result, 0);
        Some(())
    }

    /// The next free register for a value. Only those are used that any call may change, and that hold no value.
    fn take_register(&self, row: &Row, ty: Type, next: &mut u32) -> Option<Filling> {
        let bits = Some(self.routine.layout.bits(ty))
            .filter(|bits| (1..=128).contains(bits) && !ty.is_aggregate())?;
        let (is_wide, mut take) = (self.word() == 64, |count: u32, limit: u32| {
            *next = next.next_multiple_of(count) + count;
            (*next <= limit).then(|| *next - count)
        });
        Some(match bits {
            _ if !row.uses_vectors => {
                Filling::General(take(bits.div_ceil(self.word().into()) as u32, 4)?, bits)
            }
            _ if is_wide => Filling::Vector(take(1, 8)?, bits),
            // 32-bit Arm numbers each size of register by itself, and we count `d` registers.
            ..=32 => Filling::Vector(take(1, 8)? * 2, bits),
            33..=64 => Filling::Vector(take(1, 8)?, bits),
            _ => Filling::Vector(take(2, 8)? / 2, bits),
        })
    }

    /// The operations of one instruction, or `None` if there is no such instruction.
    fn meaning(&self, text: &str) -> Option<Vec<Op>> {
        let (processor, address) = (self.processor(), self.place.address);
        let thumb = if processor == Processor::CortexM { Context::THUMB } else { 0 };
        let context = Context(self.place.context.0 & Context::CONTROLS | thumb);
        let mut encoder = Encoder::new(processor.mode(context).isa());
        let encoding = encoder.encode(text.as_bytes(), &context.request(address), &mut NoSymbols).ok()?;
        Some(lift(processor, &encoding.bytes, address, context).ok()?.ops)
    }
}
