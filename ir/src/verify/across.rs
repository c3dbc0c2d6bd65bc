//! The checks that look from one body into others, whose problems are therefore never kept with it.

use crate::codes;
use crate::model::*;

/// `has_records` is whether any function of the module has a debug record.
pub(crate) fn across_bodies(view: View<'_>, has_records: bool) -> Vec<Problem> {
    let addresses = view.pool().constants.iter().filter_map(|constant| block_address(view, constant));
    addresses.chain(has_records.then(|| debug_intrinsic(view)).flatten()).collect()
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
    let (code, message) = match body.blocks.iter().position(|block| body[block.label].name == *label) {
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
