//! Calls from IR for a processor that is not Arm: see [`crate::x86`].

use addend_ir::{FloatKind, Instruction, Type};
use addend_isa::uop::Value;

use super::Routine;
use super::abi::{Signature, Spot};
use super::emit::Emitter;
use super::parts::leaves;
use crate::floats::Format;
use crate::x86::{self, X86};

/// What a call reaches, as far as the link tells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Callee {
    /// IR for the caller's own target.
    Alike,
    Library,
    /// Machine code, or IR for another target.
    Other,
    Unknown,
}

impl Routine<'_> {
    fn callee_kind(self, it: &Instruction) -> Callee {
        let Some(address) = self.callee_address(it) else { return Callee::Unknown };
        match self.program.routine(address) {
            Some(callee) if callee.x86 == self.x86 => Callee::Alike,
            _ if self.program.library.as_ref().is_some_and(|it| it.has_stub_at(address)) => Callee::Library,
            _ => Callee::Other,
        }
    }

    /// The system whose `va_list` a call lays its variadic arguments out for, if not the program's.
    pub fn list_of_callee(self, it: &Instruction) -> Option<X86> {
        self.x86.filter(|_| self.callee_kind(it) != Callee::Other)
    }

    /// A type in a call that is wider than `double`, and that the callee would take for another.
    fn misread_float(self, it: &Instruction, callee: Callee) -> Option<Type> {
        let is_misread = |ty: Type| match (callee, &self.program.library) {
            (Callee::Other, _) => ty == Type::float(FloatKind::X87),
            (Callee::Library, Some(library)) if self.x86.is_none() => {
                let is_own = library.long_double() == Format::Quad && self.layout.bits(ty) == 128;
                ty.is_float() && self.layout.bits(ty) > 64 && !is_own
            }
            _ => false,
        };
        let mut found = None;
        for ty in self.body.call(it)?.2.iter().map(|argument| argument.ty).chain([it.ty]) {
            leaves(self.layout, ty, 0, &mut |leaf, _| found = found.or(is_misread(leaf).then_some(leaf)));
        }
        found
    }
}

impl Emitter<'_> {
    /// Tells the callee that the call is from x86-64's IR, or refuses a call that it could misread.
    pub fn mark_foreign_call(&mut self, it: &Instruction, signature: &Signature, target: Value) {
        let routine = self.routine;
        let Some(triple) = routine.view.module.foreign_triple() else { return };
        let callee = routine.callee_kind(it);
        if let Some(ty) = routine.misread_float(it, callee) {
            self.refuse(format!("passing `{ty}` between IR for `{triple}` and code for Arm"));
        }
        let Some(x86) = routine.list_of_callee(it) else { return };
        let spots = |signature: &Signature| -> Vec<Spot> {
            signature.arguments.iter().flat_map(|passed| &passed.pieces).map(|piece| piece.1).collect()
        };
        if callee == Callee::Unknown
            && routine.program.is_mixed
            && routine.signature_for_list(it, None).is_some_and(|native| spots(&native) != spots(signature))
        {
            self.refuse(format!(
                "these variadic arguments in a call through a pointer, in a program that mixes IR for `{triple}` with other code"
            ));
        }
        if callee != Callee::Alike || routine.body.call(it).is_some_and(|(call, ..)| call.ty.signature().2) {
            let mark = self.b.xor(64, target, x86.mark(0));
            self.b.set(x86::CALLER, mark);
        }
    }
}
