//! Replaces every use of one value with another.

use addend_syntax::{Edit, Fix};

use super::{fix, keeps_valid, orders_uses};
use crate::model::*;

/// How many earlier values are offered, beside the operands and the constants.
const NEIGHBORS: usize = 3;
/// The longest operand that is offered, since it has to fit in a menu.
const LONGEST_OPERAND: usize = 80;

/// How the names begin of the intrinsics that need particular values as their arguments, by rules that the verifier
/// does not know.
const EXACTING: [&str; 9] = [
    "amdgcn.init.exec",
    "call.preallocated",
    "coro.",
    "experimental.gc.",
    "gcroot",
    "icall.",
    "init.trampoline",
    "local",
    "stackprotector",
];

fn user<'a>(view: View<'a>, operand: &Operand) -> Option<&'a Instruction> {
    view.body().and_then(|body| Some(&body[body.instruction_at(operand.at)?]))
}

/// Whether a use has to stay as it is, though the verifier would not object to a change in its function.
fn is_pinned(view: View<'_>, operand: &Operand) -> bool {
    let pool = view.pool();
    let is_addressed =
        |it: &Constant| matches!(it, Constant::BlockAddress { function, .. } if pool[*function] == *operand);
    let intrinsic = user(view, operand).and_then(|it| view.intrinsic(it));
    intrinsic.is_some_and(|name| EXACTING.iter().any(|start| name.starts_with(start)))
        || matches!(operand.value, Value::Global(_)) && pool.constants.iter().any(is_addressed)
}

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
        .filter(|operand| operand.ty == local.ty && view.text(operand.at).len() <= LONGEST_OPERAND)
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
    if uses.clone().any(|operand| is_pinned(view, operand)) {
        return Vec::new();
    }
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

/// Offers what an alias stands for. With `has_others`, also the nearest globals of the same type, `null` and poison.
pub(super) fn global(module: &Module, id: Id<Global>, has_others: bool) -> Vec<Fix> {
    let global = &module[id];
    let aliasee = match global.kind {
        GlobalKind::Alias(aliasee) => Some(module.top_view().text(module.pool[aliasee].at)),
        _ => None,
    };
    let is_alike = |other: &&Global| {
        (other.ty, other.address_space, other.thread_local.is_some())
            == (global.ty, global.address_space, global.thread_local.is_some())
            && !other.name.is_intrinsic()
            && !module.pool[other.attributes].iter().any(is_binding)
    };
    let (before, after) = (&module.globals[..id.index()], &module.globals[id.index() + 1..]);
    let neighbors = [before.iter().rfind(is_alike), after.iter().find(is_alike)];
    let neighbors = neighbors.into_iter().flatten().map(|other| format!("@{}", other.name));
    let others = neighbors
        .chain(["null", "poison"].map(String::from))
        .filter(|_| has_others && !global.name.is_intrinsic());
    let mut texts: Vec<_> =
        aliasee.map(|text| String::from_utf8_lossy(text).into_owned()).into_iter().chain(others).collect();
    texts.dedup();
    if texts.is_empty() {
        return Vec::new();
    }
    let total = module.views().flat_map(|view| uses(view, id)).count();
    let offer = |text: &String| {
        let edits: Vec<_> = module.views().flat_map(|view| replaced(view, id, text)).collect();
        let which = if edits.len() == total {
            "all uses".to_owned()
        } else {
            format!("{} of the {total} uses", edits.len())
        };
        fix(format!("Replace {which} of `@{}` with `{text}`", global.name), edits)
    };
    texts.iter().filter_map(offer).collect()
}

/// Whether an attribute is one that a call and its function have to agree on.
fn is_binding(attribute: &Attribute) -> bool {
    matches!(attribute.key.name(), "speculatable" | "swifterror" | "inalloca" | "preallocated")
}

fn uses(view: View<'_>, id: Id<Global>) -> impl Iterator<Item = &Operand> {
    let pool = view.pool();
    pool.global_uses.iter().filter(move |found| found.global == id).map(|found| &pool[found.operand])
}

/// The edits to one body, or to the initializers at the top level, as far as they leave it valid.
fn replaced(view: View<'_>, id: Id<Global>, text: &str) -> Vec<Edit> {
    let (module, pool) = (view.module, view.pool());
    let edit = |operand: &Operand| Edit { span: view.span(operand.at), text: text.to_owned() };
    let Some(body) = view.body() else {
        let mut edits = Vec::new();
        for global in module.globals.iter().filter(|global| !global.name.is_intrinsic() && !orders_uses(view))
        {
            if let GlobalKind::Variable { initializer: Some(value), .. } = global.kind {
                visit_addresses(pool, &pool[value], &mut |part| {
                    edits.extend((part.value == Value::Global(id)).then(|| edit(part)))
                });
            }
        }
        return edits;
    };
    // Any pointer will do for an ordinary instruction, which spares verifying most functions again.
    let has_locations = view.function().is_some_and(|id| !module[id].attachments.is_empty());
    let takes_any = |operand: &Operand| {
        user(view, operand).is_some_and(|user| {
            let is_plain = |call: &Call| {
                call.bundles.is_empty()
                    && !module.attributes(pool, call.attributes).any(is_binding)
                    && (!has_locations || module.attached(pool, user.attachments, "dbg").is_some())
            };
            view.intrinsic(user).is_none()
                && body.call(user).is_none_or(|(call, ..)| is_plain(call))
                && body.operands(user).contains(operand)
        })
    };
    let mut edits: Vec<_> = uses(view, id).filter(|operand| !is_pinned(view, operand)).map(edit).collect();
    let is_valid = !orders_uses(view) && uses(view, id).all(takes_any)
        || !edits.is_empty() && keeps_valid(view, &mut edits);
    if is_valid { edits } else { Vec::new() }
}

/// Visits the parts of a constant in whose place any address can stand.
fn visit_addresses(pool: &Pool, operand: &Operand, visit: &mut impl FnMut(&Operand)) {
    match pool.constant(operand) {
        Some(Constant::Aggregate(_) | Constant::Splat(_) | Constant::Expression(_)) => {
            pool.parts(operand).iter().for_each(|part| visit_addresses(pool, part, visit))
        }
        _ => visit(operand),
    }
}
