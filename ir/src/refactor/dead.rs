//! Removes what nothing uses.

use addend_syntax::{Edit, Fix};

use super::rename::renamed;
use super::{fix, orders_uses, removal};
use crate::Entity;
use crate::model::*;

fn has_no_effect(view: View<'_>, it: &Instruction) -> bool {
    use Opcode::*;
    let module = view.module;
    match it.opcode {
        _ if it.detail == Detail::Unreadable => false,
        Load => !it.flags.intersects(Flags::VOLATILE | Flags::ATOMIC),
        Call => match view.pool()[it.operands][0].value {
            Value::Global(id) if it.result.is_some() && !it.flags.contains(Flags::MUSTTAIL) => {
                module.attributes(&module.pool, module[id].attributes).any(|it| it.is("speculatable"))
            }
            _ => false,
        },
        opcode => (Add..=Alloca).contains(&opcode) || (GetElementPtr..=Freeze).contains(&opcode),
    }
}

/// Removes the instructions that have no effect and whose results feed nothing that has one.
pub(super) fn values(view: View<'_>) -> Option<Fix> {
    let is_whole = |body: &&Body| body.instructions.iter().all(|it| it.detail != Detail::Unreadable);
    let body = view.body().filter(is_whole).filter(|_| !orders_uses(view))?;
    let mut live: Vec<bool> = body.instructions.iter().map(|it| !has_no_effect(view, it)).collect();
    let effects = body.instructions.iter().zip(&live).filter(|(_, live)| **live);
    let mut pending: Vec<&Operand> = effects.flat_map(|(it, _)| body.operands(it)).collect();
    while let Some(operand) = pending.pop() {
        if let Some(LocalKind::Result(id)) = body.local(operand).map(|local| local.kind)
            && !std::mem::replace(&mut live[id.index()], true)
        {
            pending.extend(body.operands(&body[id]));
        }
    }
    let dead = body.instructions.iter().zip(&live).filter(|(_, live)| !**live);
    let mut edits: Vec<_> = dead.map(|(it, _)| removal(view.module, view.span(it.at))).collect();
    let count = Some(edits.len()).filter(|count| *count > 0)?;
    let is_kept = |local: &Local| !matches!(local.kind, LocalKind::Result(id) if !live[id.index()]);
    // Debug information keeps no value alive: as in LLVM, it is left with poison.
    let described = body.pool.fields.iter().filter_map(|field| match field.value {
        Metadata::Value(id) => Some(&body.pool[id]),
        _ => None,
    });
    let lost = described.filter(|operand| body.local(operand).is_some_and(|local| !is_kept(local)));
    let is_in_live_code =
        |operand: &&Operand| body.instruction_at(operand.at).is_none_or(|user| live[user.index()]);
    edits.extend(
        lost.filter(is_in_live_code)
            .map(|operand| Edit { span: view.span(operand.at), text: "poison".into() }),
    );
    edits.extend(renamed(view, body, |_, local| is_kept(local).then(|| local.name.clone())));
    fix(format!("Remove {count} unused {}", if count == 1 { "value" } else { "values" }), edits)
}

pub(super) fn declarations(module: &Module) -> Option<Fix> {
    let mut used = vec![false; module.globals.len()];
    module
        .views()
        .flat_map(|view| &view.pool().global_uses)
        .for_each(|found| used[found.global.index()] = true);
    let unused = module.globals.iter().zip(used).filter(|(global, used)| global.is_declaration() && !used);
    let edits: Vec<_> =
        unused.map(|(global, _)| removal(module, with_attribute_comment(module, global))).collect();
    fix(
        format!(
            "Remove {} unused {}",
            edits.len(),
            if edits.len() == 1 { "declaration" } else { "declarations" }
        ),
        edits,
    )
}

/// Removes a global that no other module can see and nothing else in this one names.
pub(super) fn definition(module: &Module, id: Id<Global>) -> Option<Fix> {
    let global = Some(&module[id]).filter(|global| global.linkage.is_local() && global.comdat.is_none())?;
    let (whole, references) = (module.span(global.at), module.references(Entity::Global(id)));
    let is_inside = |found: &crate::Reference| whole.start <= found.span.start && found.span.end <= whole.end;
    (references.iter().all(is_inside) && !orders_uses(module.top_view())).then_some(())?;
    fix(
        format!("Remove the unused `@{}`", global.name),
        vec![removal(module, with_attribute_comment(module, global))],
    )
}

/// A global, with the comment that LLVM writes above it.
fn with_attribute_comment(module: &Module, global: &Global) -> addend_syntax::Span {
    let mut span = module.span(global.at);
    let before = &module.file.text[..span.start as usize];
    let above =
        before.strip_suffix(b"\n").map(|before| memchr::memrchr(b'\n', before).map_or(0, |end| end + 1));
    if let Some(start) = above.filter(|start| before[*start..].starts_with(b"; Function Attrs:")) {
        span.start = start as u32;
    }
    span
}
