//! The checks that look from one body into others, whose problems are therefore never kept with it.

use rustc_hash::FxHashSet;

use crate::codes;
use crate::model::*;

/// `has_records` is whether any function of the module has a debug record.
pub(crate) fn across_bodies(view: View<'_>, has_records: bool) -> Vec<Problem> {
    let addresses = view.pool().constants.iter().filter_map(|constant| block_address(view, constant));
    addresses
        .chain(has_records.then(|| debug_intrinsic(view)).flatten())
        .chain(global_use_orders(view))
        .collect()
}

/// A `uselistorder` at the top level has an index for each use of its global. LLVM merges equal constants, and counts
/// only what it has read, so the count is exact only if each use is direct and comes first.
fn global_use_orders(view: View<'_>) -> Vec<Problem> {
    let (module, pool) = (view.module, view.pool());
    if view.body().is_some() || pool.use_orders.is_empty() {
        return Vec::new();
    }
    // By global: how often it is named, and the end of the last use, which is unknown for one inside a constant.
    let mut uses = vec![(0, 0); module.globals.len()];
    for view in module.views() {
        let pool = view.pool();
        let orders: FxHashSet<_> = pool.use_orders.iter().map(|(operand, _)| *operand).collect();
        let nested: FxHashSet<_> =
            pool.operands.iter().flat_map(|it| pool.parts(it)).map(|it| it.at).collect();
        for found in pool.global_uses.iter().filter(|found| !orders.contains(&found.operand)) {
            let (at, (count, last)) = (pool[found.operand].at, &mut uses[found.global.index()]);
            let end = if found.is_described || nested.contains(&at) { u32::MAX } else { view.span(at).end };
            (*count, *last) = (*count + 1, end.max(*last));
        }
    }
    let fault = |&(operand, listed): &(Id<Operand>, u32)| {
        let Operand { value: Value::Global(id), at, .. } = pool[operand] else { return None };
        let ((count, last), name) = (uses[id.index()], &module[id].name);
        let is_wrong = listed > count || listed < count && last <= view.span(at).start;
        is_wrong.then(|| {
            Problem::error(codes::SYNTAX, at, format!("this orders {listed} uses, but `@{name}` has {count}"))
        })
    };
    pool.use_orders.iter().filter_map(fault).collect()
}

fn block_address(view: View<'_>, constant: &Constant) -> Option<Problem> {
    let Constant::BlockAddress { function, label, label_at } = constant else { return None };
    let function = &view.pool()[*function];
    let Value::Global(id) = function.value else { return None };
    let global = &view.module[id];
    let Some(body) = view.module.body_view(id).and_then(View::body) else {
        let problem = Problem::error(codes::CONSTANT, function.at, "this must be a function with a body");
        return (global.kind != GlobalKind::Unreadable).then_some(problem);
    };
    let (code, message) = match body.block_named(label).map(Id::index) {
        None => (codes::UNDEFINED, format!("`@{}` has no block `%{label}`", global.name)),
        Some(0) if function.ty != Type::ERROR => {
            (codes::CONTROL_FLOW, "the entry block has no address".into())
        }
        Some(_) => return None,
    };
    Some(Problem::error(code, *label_at, message))
}

/// The first call that is the old form of a debug record. A module has one form or the other.
fn debug_intrinsic(view: View<'_>) -> Option<Problem> {
    let body = view.body()?;
    let takes_metadata = |call: &Call| call.ty.signature().1.first() == Some(&Type::METADATA);
    body.pool.calls.iter().any(takes_metadata).then_some(())?;
    let is_old =
        |it: &&Instruction| matches!(view.intrinsic(it), Some("dbg.declare" | "dbg.value" | "dbg.assign"));
    let message =
        "this module has debug records, such as `#dbg_value`, so it cannot also call `llvm.dbg` intrinsics";
    Some(Problem::error(codes::INTRINSIC, body.call(body.instructions.iter().find(is_old)?)?.1.at, message))
}
