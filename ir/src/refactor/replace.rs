//! Replaces every use of one value with another.

use addend_syntax::{Edit, Fix};

use super::{fix, keeps_valid};
use crate::model::*;

/// How many earlier values are offered, beside the operands and the constants.
const NEIGHBORS: usize = 3;

/// Offers the value's own operands, the nearest earlier values of its type, zero and poison.
pub(super) fn local(view: View<'_>, id: Id<Local>) -> Vec<Fix> {
    let Some(body) = view.body() else { return Vec::new() };
    let local = &body[id];
    let (operands, earlier) = match local.kind {
        LocalKind::Result(it) if local.ty != Type::TOKEN => {
            (body.operands(&body[it]), &body.instructions[..it.index()])
        }
        LocalKind::Parameter => (&[][..], &[][..]),
        _ => return Vec::new(),
    };
    let parameters = body.locals.iter().take_while(|other| other.kind == LocalKind::Parameter);
    let neighbors = earlier
        .iter()
        .rev()
        .filter_map(|it| Some(&body[it.result?]))
        .chain(parameters)
        .filter(|other| other.ty == local.ty);
    let own = operands
        .iter()
        .filter(|operand| operand.ty == local.ty && body.pool.constant(operand).is_none())
        .take(4);
    let own = own.map(|operand| String::from_utf8_lossy(view.text(operand.at)).into_owned());
    let zero = match local.ty.kind() {
        TypeKind::Int(1) => "false",
        TypeKind::Int(_) => "0",
        TypeKind::Pointer(_) => "null",
        _ => "zeroinitializer",
    };
    let name = format!("%{}", local.name);
    let mut seen = vec![name.clone()];
    let uses = body.pool.operands.iter().filter(|operand| operand.value == Value::Local(id));
    let offer = |text: String| {
        (!seen.contains(&text)).then(|| seen.push(text.clone()))?;
        let mut edits: Vec<_> =
            uses.clone().map(|operand| Edit { span: view.span(operand.at), text: text.clone() }).collect();
        (!edits.is_empty() && keeps_valid(view, &mut edits))
            .then(|| fix(format!("Replace all uses of `{name}` with `{text}`"), edits))?
    };
    let neighbors = neighbors.take(NEIGHBORS).map(|other| format!("%{}", other.name));
    own.chain(neighbors).chain([zero, "poison"].map(String::from)).filter_map(offer).collect()
}

/// Offers to use what an alias stands for in its place, in every function.
pub(super) fn alias(module: &Module, id: Id<Global>) -> Option<Fix> {
    let GlobalKind::Alias(aliasee) = module[id].kind else { return None };
    let text = String::from_utf8_lossy(module.top_view().text(module.pool[aliasee].at));
    let edits = module.views().flat_map(|view| {
        let uses = view.pool().operands.iter().filter(|operand| operand.value == Value::Global(id));
        let mut edits: Vec<_> =
            uses.map(|operand| Edit { span: view.span(operand.at), text: text.to_string() }).collect();
        if !edits.is_empty() && keeps_valid(view, &mut edits) { edits } else { Vec::new() }
    });
    fix(format!("Replace uses of `@{}` in functions with `{text}`", module[id].name), edits.collect())
}
