//! What a function has given back.

use addend_emulator::Machine;

use super::signature::Signature;
use crate::Program;
use crate::expression::{Class, Type, number_type};
use crate::inspect::Viewer;

/// A call that the machine is running.
pub struct StartedCall {
    name: String,
    signature: Option<Signature>,
    /// The registers at the start. Assembly does not say where its result is, so we look at what changed.
    before: Box<[u64; 256]>,
}

impl StartedCall {
    pub(super) fn new(name: String, signature: Option<Signature>, machine: &Machine) -> StartedCall {
        StartedCall { name, signature, before: Box::new(*machine.slots()) }
    }

    pub fn has_returned(&self, machine: &Machine) -> bool {
        machine.pc() == Machine::CALLER
    }

    /// What came back, and what each buffer now holds, a line for each.
    pub fn results(&self, program: &Program, machine: &Machine) -> Vec<String> {
        let (viewer, processor) = (Viewer::of(program, machine), machine.processor());
        let show = |expression: &str| viewer.variable("", expression).value;
        let results =
            processor.convention().results.into_iter().filter_map(|slot| processor.register_of(slot));
        let results: Vec<_> = results.map(|register| register.name).collect();
        let (result, others) = match &self.signature {
            Some(signature) => typed(signature, &results, program, viewer.scope.word()),
            None => self.guessed(results.first().map(|name| name.as_str()), machine),
        };
        let result = result.map(|expression| format!(" {}", show(&expression))).unwrap_or_default();
        let others =
            others.into_iter().map(|register| format!("{register} = {}", show(&format!("${register}"))));
        let buffers =
            program.buffers.iter().map(|it| format!("{} = {}", it.name, viewer.in_full(&it.expression())));
        [format!("{} returned{result}", self.name)].into_iter().chain(others).chain(buffers).collect()
    }

    /// The expression for the likely result, and other registers that may hold it.
    fn guessed(&self, integer: Option<&str>, machine: &Machine) -> (Option<String>, Vec<String>) {
        let register = |name: &str| machine.processor().register(name);
        let has_changed =
            |name: &str| register(name).is_some_and(|it| it.read(&self.before) != machine.register(&it));
        let is_negative_word =
            register("x0").is_some_and(|it| it.bits == 64 && machine.register(&it) >> 31 == 1);
        let others = [("w0", is_negative_word), ("s0", has_changed("d0")), ("d0", has_changed("d0"))];
        let others = others.into_iter().filter(|(name, is_shown)| *is_shown && register(name).is_some());
        let result = integer.filter(|name| has_changed(name) || !has_changed("d0"));
        (result.map(|name| format!("${name}")), others.map(|(name, _)| name.to_owned()).collect())
    }
}

/// The expression for a result of a known type. For any other than a plain number, the registers as they are.
fn typed(
    signature: &Signature,
    results: &[smol_str::SmolStr],
    program: &Program,
    word: Type,
) -> (Option<String>, Vec<String>) {
    let expression = match (number_type(signature.result, word), results) {
        _ if !signature.result.is_sized() => None,
        (Some(Type { class: Class::Float, bits: bits @ (32 | 64) }), _)
            if program.image.target.is_hard_float() =>
        {
            Some(if bits == 64 { "$d0" } else { "$s0" }.to_owned())
        }
        (Some(Type { bits: 1, .. }), [low, ..]) => Some(format!("${low} & 1")),
        (
            Some(own @ Type { class: Class::Signed | Class::Unsigned, bits: 8 | 16 | 32 | 64 }),
            [low, high, ..],
        ) => Some(match own.bits > word.bits {
            true => format!("{own}({word}(${low})) | {own}(${high}) << {}", word.bits),
            false => format!("{own}(${low})"),
        }),
        _ => {
            let floats = program.image.target.is_hard_float().then_some("q0");
            return (
                None,
                results.iter().map(|name| name.as_str()).chain(floats).map(str::to_owned).collect(),
            );
        }
    };
    (expression, Vec::new())
}
