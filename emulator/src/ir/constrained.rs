//! The constrained floating-point intrinsics, which compilers emit where the rounding mode may change.
//!
//! Plain instructions already follow the processor's rounding mode and raise its flags here, so each such call is
//! run as the instruction or the intrinsic that it constrains.

use addend_ir::{Body, Detail, Flags, Instruction, List, Metadata, Opcode, Predicate, Type, Value, View};

pub(super) const PREFIX: &str = "experimental.constrained.";

/// The body with each constrained call made plain, and everything at the same index. `None` if it has none.
pub(super) fn plain_body(view: View<'_>) -> Option<Body> {
    let operation = |it: &Instruction| view.intrinsic(it)?.strip_prefix(PREFIX)?.split('.').next();
    let body = view.body().filter(|body| body.instructions.iter().any(|it| operation(it).is_some()))?;
    let mut plain = body.clone();
    for it in &mut plain.instructions {
        let (Some(name), Some((_, _, arguments)), Detail::Call(call)) =
            (operation(it), body.call(it), it.detail)
        else {
            continue;
        };
        let values = arguments.iter().take_while(|argument| argument.ty != Type::METADATA).count();
        let predicate = arguments.get(values).and_then(|argument| match argument.value {
            Value::Metadata(id) if let Metadata::String(text) = &body.pool[id].value => {
                Predicate::parse(text.as_bytes())
            }
            _ => None,
        });
        let (from, to) = (arguments.first().map_or(Type::VOID, |first| first.ty), it.ty);
        let [takes_floats, gives_floats] = [from, to].map(|ty| ty.scalar().is_float());
        let opcode = if name == "fcmps" { Some(Opcode::FCmp) } else { Opcode::parse(name.as_bytes()) };
        // The verifier does not know these intrinsics' types, and an instruction relies on its own.
        let is_pair = values == 2 && arguments[1].ty == from && takes_floats;
        let suits = match opcode {
            Some(Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem) => {
                is_pair && to == from
            }
            Some(Opcode::FCmp) => is_pair && predicate.is_some() && to == from.with_scalar(Type::I1),
            _ if values != 1 || from.lanes() != to.lanes() => false,
            Some(Opcode::FpTrunc | Opcode::FpExt) => takes_floats && gives_floats,
            Some(Opcode::FpToSi | Opcode::FpToUi) => takes_floats && to.scalar().is_int(),
            Some(Opcode::SiToFp | Opcode::UiToFp) => from.scalar().is_int() && gives_floats,
            _ => false,
        };
        match opcode.filter(|_| suits && it.opcode == Opcode::Call) {
            Some(opcode) => {
                let first = it.operands.range().start + 1;
                (it.opcode, it.flags, it.operands) =
                    (opcode, Flags::empty(), List::new(first..first + values));
                it.detail =
                    predicate.filter(|_| opcode == Opcode::FCmp).map_or(Detail::None, Detail::Predicate);
            }
            None => plain.pool.calls[call.index()].arguments = values as u32,
        }
    }
    Some(plain)
}
