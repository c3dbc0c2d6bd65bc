//! Calls, and the two ends of a function.

use addend_ir::{self as ir, Cells, Id, Instruction, Operand};
use addend_isa::lift::{Context, Processor, slots};
use addend_isa::uop::{Slot, Transfer, Value};

use super::abi::{Passed, Signature, Spot};
use super::emit::Emitter;
use super::frame::{Home, Layer, Storage};
use super::{host, poison};

/// These would look for unwind tables, find none, and end the program with a misleading message.
const THROWERS: [&str; 4] = ["__cxa_throw", "__cxa_rethrow", "_Unwind_RaiseException", "_Unwind_Resume"];

impl<'a> Emitter<'a> {
    fn own_signature(&mut self) -> Signature {
        self.routine.signature().unwrap_or_else(|| {
            self.refuse(format!("a function of the type `{}`", self.routine.global.ty));
            Signature::default()
        })
    }

    pub fn entry(&mut self) {
        if self.routine.attributes(ir::Slot::Function).any(|attribute| attribute.is("naked")) {
            return;
        }
        let (frame, sp, fp) = (self.frame, self.sp(), self.base.0);
        let signature = self.own_signature();
        self.base = (sp, frame.above.wrapping_neg());
        let size = self.word() / 8;
        self.b.store(size, fp, sp, self.base.1);
        self.b.store(size, self.processor().link_register(), sp, self.base.1 + u64::from(size));
        for (slot, below) in
            frame.saved.iter().copied().chain(signature.buffer.map(|(slot, _)| (slot, frame.result_pointer)))
        {
            self.store_home(Some(Home::Frame(below)), slot.into());
        }
        self.save_argument_registers(&signature);
        let mut poisoned = Vec::new();
        for (index, passed) in signature.arguments.iter().enumerate() {
            self.flush();
            let storage = frame.values[index];
            match passed.copy {
                Some(offset) => {
                    self.fill(storage, Layer::Bits, |this, _| this.b.add(this.word(), sp, offset as u64))
                }
                None => self.receive(storage, self.routine.body.locals[index].ty, passed, 0),
            }
            if let Some(slot) = self.routine.poison_parameter(index) {
                self.fill(storage, Layer::Poison, |_, _| slot.into());
                poisoned.push(slot);
            }
        }
        poisoned.into_iter().for_each(|slot| self.b.set(slot, 0));
        let (pointer, bottom) = (self.frame_address(0), self.frame_address(frame.below));
        self.b.set(fp, pointer);
        self.b.set(sp, bottom);
    }

    /// Reads a value from where a call put it. `stack` is what to add to an offset from the stack pointer.
    pub fn receive(&mut self, storage: Option<Storage>, ty: ir::Type, passed: &Passed, stack: u64) {
        let (parts, pieces): (_, Vec<_>) =
            (self.parts(ty), passed.pieces.iter().map(|piece| piece.0).collect());
        self.fill(storage, Layer::Bits, |this, index| {
            this.gather(&pieces, parts[index], |this, piece| {
                let value = match passed.pieces[piece].1 {
                    Spot::General(slot) => slot.into(),
                    Spot::Float(slot, low) => this.b.shr(64, slot, u64::from(low)),
                    Spot::Stack(offset, size) => this.b.load(size, false, this.sp(), stack + offset),
                };
                this.b.truncate(pieces[piece].bits, value)
            })
        });
    }

    /// Puts a value where a call wants it. `stack` gives the base and the offset for the pieces in memory.
    pub fn send(
        &mut self,
        value: &'a Operand,
        passed: &Passed,
        mut stack: impl FnMut(&mut Self) -> (Value, u64),
    ) {
        for &(piece, spot) in &passed.pieces {
            if matches!(spot, Spot::Float(slot, _) if slot.0 >= slots::double(0).0) {
                self.use_floats();
            }
            let mut bits = match passed.copy {
                Some(_) => {
                    let pointer = self.scalar(value);
                    self.load_bits((pointer, 0), piece)
                }
                None => self.bits_of(value, piece),
            };
            if passed.signed {
                bits = self.b.extend(piece.bits, true, bits);
                bits = self.b.truncate(self.word(), bits);
            }
            match spot {
                // Lanes share a slot, from the lowest up, and so do two `float`s on 32-bit Arm.
                Spot::Float(slot, low) if low > 0 || self.word() == 32 && piece.bits <= 32 => {
                    let both = self.b.insert(slot, bits, low, 32 - low % 32);
                    self.b.set(slot, both);
                }
                Spot::General(slot) | Spot::Float(slot, _) => self.b.set(slot, bits),
                Spot::Stack(offset, size) => {
                    let (base, start) = stack(self);
                    self.b.store(size, bits, base, start + offset);
                }
            }
            self.flush();
        }
    }

    /// Goes to an address whose lowest bit, on 32-bit Arm, picks Thumb.
    fn exchange(&mut self, mut target: Value, transfer: Transfer) {
        if self.processor() != Processor::AArch64 {
            let thumb = self.b.and(32, target, 1);
            target = self.b.and(32, target, !1);
            let context = self.b.or(32, thumb, u64::from(self.place.context.0 & Context::CONTROLS));
            self.b.set(Slot::CONTEXT, context);
        }
        self.b.jump(target, transfer);
    }

    /// Restores the caller's registers.
    fn leave(&mut self) {
        for &(slot, below) in &self.frame.saved {
            let value = self.load_home(Home::Frame(below));
            self.b.set(slot, value);
        }
        let (size, fp) = (self.word() / 8, self.base.0);
        let (link, outer) = (self.b.load(size, false, fp, u64::from(size)), self.b.load(size, false, fp, 0));
        let sp = self.b.add(self.word(), fp, self.frame.above);
        self.b.set(self.processor().link_register(), link);
        self.b.set(self.sp(), sp);
        self.b.set(fp, outer);
    }

    pub fn ret(&mut self, it: &'a Instruction) {
        if let [value] = self.inputs(it) {
            let (signature, buffer) = (self.own_signature(), Home::Frame(self.frame.result_pointer));
            self.send(value, &signature.result, |this| (this.load_home(buffer), 0));
            if self.routine.gives_poison() {
                let origin = self.read(value, Layer::Poison, 0);
                self.b.set(poison::RESULT, origin);
            }
        }
        self.leave();
        self.exchange(self.processor().link_register().into(), Transfer::Return);
    }

    /// The base and the offset of a call's arguments on the stack. A tail call's take the place of the function's
    /// own, which have been copied to its frame unless they are `byval`.
    fn argument_area(&self, id: Id<Instruction>) -> (Value, u64) {
        if self.routine.is_tail_call(id) {
            (self.base.0.into(), self.frame.above)
        } else {
            (self.sp().into(), 0)
        }
    }

    /// Has the host copy the part of a `byval` argument that goes on the stack.
    pub fn copy_argument(&mut self, id: Id<Instruction>, index: usize) {
        let it = &self.routine.body[id];
        let Some(signature) = self.routine.call_signature(it) else { return };
        let mut on_stack = signature.arguments[index].pieces.iter().filter_map(|(part, spot)| match spot {
            Spot::Stack(offset, _) => Some((*part, *offset)),
            _ => None,
        });
        let Some((first, offset)) = on_stack.next() else { return };
        let last = on_stack.next_back().map_or(first, |(part, _)| part);
        let ((base, start), pointer) = (self.argument_area(id), self.scalar(&self.inputs(it)[index]));
        let to = self.b.add(self.word(), base, start + offset);
        let from = self.b.add(self.word(), pointer, first.offset / 8);
        self.ask_for_block(
            host::COPY,
            [to, from, ((last.offset + u64::from(last.bits) - first.offset) / 8).into()],
        );
    }

    pub fn call(&mut self, id: Id<Instruction>) {
        let it = &self.routine.body[id];
        let (Some((_, callee, arguments)), Some(signature)) =
            (self.routine.body.call(it), self.routine.call_signature(it))
        else {
            return;
        };
        if let ir::Value::Global(id) = callee.value
            && self.routine.view.module[id].name.text().is_some_and(|name| THROWERS.contains(&name))
        {
            return self.unsupported_unwinding();
        }
        if signature.is_overaligned {
            self.refuse("a variadic argument that is aligned to more than 16 bytes");
        }
        let is_tail = self.routine.is_tail_call(id);
        if is_tail
            && (self.routine.global.ty.signature().2
                || signature.used.stack > self.own_signature().used.stack)
        {
            self.refuse(
                "a `musttail` call that passes on variadic arguments, or more than its caller was given",
            );
        }
        if is_tail && self.moves_own_copy(arguments, &signature) {
            self.refuse("a tail call that moves one of its function's `byval` parameters");
        }
        let (stack, known) = (self.argument_area(id), self.routine.callee(it));
        let copied: Vec<_> = self.routine.view.long_copies(it).collect();
        for (index, (argument, mut passed)) in arguments.iter().zip(signature.arguments.clone()).enumerate() {
            if copied.contains(&(index as u32)) {
                passed.pieces.retain(|(_, spot)| !matches!(spot, Spot::Stack(..)));
            }
            self.send(argument, &passed, |_| stack);
            if let Some(slot) = known
                .and_then(|callee| callee.poison_parameter(index))
                .filter(|_| self.count(argument.ty) > 0)
            {
                let origin = self.read(argument, Layer::Poison, 0);
                self.b.set(slot, origin);
            }
        }
        if let Some((slot, _)) = signature.buffer {
            let buffer = match is_tail {
                true => self.load_home(Home::Frame(self.frame.result_pointer)),
                false => self.b.add(self.word(), self.sp(), signature.buffer_offset()),
            };
            self.b.set(slot, buffer);
        }
        let target = self.scalar(callee);
        self.mark_foreign_call(it, &signature, target);
        if is_tail {
            self.leave();
            return self.exchange(target, Transfer::Jump);
        }
        let link = (self.place.address + Cells::SIZE) | u64::from(self.place.context.is_thumb());
        self.b.set(self.processor().link_register(), link);
        self.exchange(target, Transfer::Call);
    }

    /// Whether a `byval` argument may come from the place that a tail call puts another in.
    fn moves_own_copy(&mut self, arguments: &[Operand], signature: &Signature) -> bool {
        let (body, own) = (self.routine.body, self.own_signature());
        let is_safe = |(argument, passed): (&Operand, &Passed)| match argument.value {
            ir::Value::Local(id) if passed.copy.is_some() => match body[id].kind {
                ir::LocalKind::Result(source) => body[source].opcode == ir::Opcode::Alloca,
                _ => own
                    .arguments
                    .get(id.index())
                    .is_some_and(|own| own.copy.is_none_or(|_| own.copy == passed.copy)),
            },
            _ => true,
        };
        own.arguments.iter().any(|own| own.copy.is_some())
            && !arguments.iter().zip(&signature.arguments).all(is_safe)
    }

    /// To be done before the floating-point unit's state is changed.
    pub fn use_floats(&mut self) {
        if self.processor() == Processor::CortexM {
            slots::activate_floats(&mut self.b);
        }
    }

    /// Takes the result of a call that has come back.
    pub fn call_result(&mut self, id: Id<Instruction>) {
        let it = &self.routine.body[id];
        if self.routine.view.inline_assembly(it).is_some() {
            self.leave_assembly(it);
        } else if let Some(signature) = self.routine.call_signature(it) {
            self.receive(self.storage(it), it.ty, &signature.result, signature.buffer_offset());
            self.fill(self.storage(it), Layer::Poison, |_, _| poison::RESULT.into());
        }
        if it.opcode.is_terminator() {
            self.go_on(id);
        }
    }

    /// Saves the registers that variadic arguments, or the start of a `byval` one, may have come in.
    fn save_argument_registers(&mut self, signature: &Signature) {
        let (convention, spilled) = (self.routine.convention, self.routine.spilled_registers());
        let (size, generals) = (convention.word_size(), (0..convention.generals()).map(slots::general));
        if spilled > 0 {
            for (slot, offset) in generals.zip((0..).step_by(size as usize)) {
                self.b.store(size as u8, slot, self.sp(), spilled.wrapping_neg().wrapping_add(offset));
            }
        } else if let Some(x86) = self.routine.x86.filter(|_| self.routine.global.ty.signature().2) {
            self.save_for_x86_list(x86, signature.used);
        } else if self.routine.global.ty.signature().2 {
            for (slot, offset) in generals.chain((0..16).map(slots::double)).zip((0..).step_by(8)) {
                self.store_home(Some(Home::Frame(self.frame.variadic_area - offset)), slot.into());
            }
        }
    }
}
