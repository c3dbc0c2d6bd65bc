//! Checks a module by the rules of LLVM 22, and reports every breach on the operand at fault.
//!
//! A body is checked against the top level alone, so its problems stay true while other bodies change.
//! Whatever the reader could not make out has [`Type::ERROR`], which passes every check.

/// Reports an error unless the condition holds, and gives the condition.
macro_rules! require {
    ($verifier:expr, $condition:expr, $code:ident, $at:expr, $($message:tt)+) => {
        $condition || {
            $verifier.error(crate::codes::$code, $at, format_args!($($message)+));
            false
        }
    };
}

/// Reports an error unless the condition holds.
macro_rules! check {
    ($($arguments:tt)+) => {{
        let _ = require!($($arguments)+);
    }};
}

mod across;
mod attributes;
mod calls;
mod debug_info;
mod exceptions;
mod flow;
mod funclets;
mod globals;
mod instructions;
mod intrinsics;
mod metadata;
mod operands;

use std::fmt;
use std::sync::LazyLock;

pub(crate) use across::across_bodies;
use addend_syntax::Code;

use crate::model::*;

struct Verifier<'a> {
    top: &'a TopLevel,
    pool: &'a Pool,
    /// Empty at the top level.
    body: &'a Body,
    /// The function that the body belongs to.
    owner: Option<&'a Global>,
    problems: Vec<Problem>,
}

pub(crate) fn top_level(top: &TopLevel) -> Vec<Problem> {
    static NO_BODY: LazyLock<Body> = LazyLock::new(Body::default);
    let mut verifier = Verifier { top, pool: &top.pool, body: &NO_BODY, owner: None, problems: Vec::new() };
    verifier.uses();
    verifier.globals();
    verifier.named_metadata();
    verifier.debug_nodes();
    verifier.problems
}

pub(crate) fn body(top: &TopLevel, global: &Global, function: &Function, body: &Body) -> Vec<Problem> {
    let mut verifier = Verifier { top, pool: &body.pool, body, owner: Some(global), problems: Vec::new() };
    verifier.uses();
    for (index, instruction) in body.instructions.iter().enumerate() {
        if instruction.detail != Detail::Unreadable {
            verifier.instruction(instruction);
            match instruction.detail {
                Detail::Call(_) => verifier.call(Id::new(index)),
                _ => body.operands(instruction).iter().for_each(|operand| verifier.no_intrinsic_in(operand)),
            }
            verifier.attachments(instruction);
        }
    }
    if let Some(flow) = verifier.flow() {
        verifier.exceptions(function, &flow);
    }
    verifier.use_orders();
    verifier.naked_parameters(global);
    verifier.error_slots(global);
    verifier.debug_locations(global);
    verifier.problems
}

impl<'a> Verifier<'a> {
    #[cold]
    fn error(&mut self, code: Code, at: Extent, message: fmt::Arguments<'_>) {
        self.problems.push(Problem::error(code, at, message.to_string()));
    }

    /// Adds a second place to the latest problem.
    fn see(&mut self, at: Extent, what: &'static str) {
        self.problems.last_mut().into_iter().for_each(|problem| problem.related = Some((at, what)));
    }

    fn global(&self, operand: &Operand) -> Option<&'a Global> {
        match operand.value {
            Value::Global(id) => Some(&self.top[id]),
            _ => None,
        }
    }

    /// The name of the intrinsic that an operand stands for, declared or not.
    fn intrinsic_name(&self, operand: &Operand) -> Option<&'a str> {
        let name = match (self.global(operand), self.pool.constant(operand)) {
            (Some(global), _) if global.function().is_some() => &global.name,
            (_, Some(Constant::Undeclared(name))) => name,
            _ => return None,
        };
        name.text().filter(|_| name.is_intrinsic())
    }
}
