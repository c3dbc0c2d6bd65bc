//! Changes to the text that keep a module valid. Each is a list of edits, so the rest stays as it was written.

mod dead;
mod expand;
mod rename;
mod replace;

use addend_syntax::{Edit, Fix, Span};
pub use rename::rename_local;

use crate::model::*;
use crate::{Entity, Usage};

/// An editor asks at every move of the cursor, so changes to the whole of a function with more instructions than
/// this are offered only on its header.
const LONG_FUNCTION: usize = 1000;

/// The refactorings that apply at a cursor.
pub fn available(module: &Module, offset: u32) -> Vec<Fix> {
    let (view, at) = module.locate(offset);
    let mut fixes = Vec::new();
    match module.reference_at(offset).map(|found| (found.entity, found.usage)) {
        Some((Entity::Local(function, id), _)) => {
            fixes.extend(module.body_view(function).into_iter().flat_map(|view| replace::local(view, id)))
        }
        Some((Entity::Global(id), usage)) => {
            let is_introduced = matches!(usage, Usage::Definition | Usage::Declaration);
            fixes.extend(replace::global(module, id, is_introduced));
            match usage {
                Usage::Declaration => fixes.extend(dead::declarations(module)),
                Usage::Definition => fixes.extend(dead::definition(module, id)),
                _ => {}
            }
        }
        _ => {}
    }
    fixes.extend(expand::expressions(view, at));
    let header = module.global_ids().find(|id| module[*id].at.contains(at));
    let around =
        view.function().filter(|_| view.body().is_some_and(|body| body.instructions.len() <= LONG_FUNCTION));
    if let Some(view) = around.or(header).and_then(|function| module.body_view(function)) {
        fixes.extend(
            [rename::renumber(view), rename::name_unnamed(view), dead::values(view)].into_iter().flatten(),
        );
    }
    fixes
}

/// Declares the global that `operand` names and the module lacks, with the type that its use implies.
pub(crate) fn declare(view: View<'_>, at: Extent) -> Option<Fix> {
    let (module, pool) = (view.module, view.pool());
    let operand = pool.operands.iter().find(|operand| operand.at == at)?;
    let Constant::Undeclared(name @ Name::Text(_)) = pool.constant(operand)? else { return None };
    let user = view.body().and_then(|body| Some((body, &body[body.instruction_at(at)?])));
    let space = match operand.ty.address_space()? {
        0 => String::new(),
        space => format!(" addrspace({space})"),
    };
    let text = match (user.and_then(|(body, it)| body.call(it)), user.map(|(_, it)| it.detail)) {
        (Some((call, callee, _)), _) if callee.at == at => {
            let (result, parameters, variadic) = call.ty.signature();
            let parameters: Vec<_> =
                parameters.iter().map(Type::to_string).chain(variadic.then(|| "...".to_owned())).collect();
            let convention = if call.convention == Convention::C {
                String::new()
            } else {
                format!("{} ", call.convention)
            };
            (!call.ty.is_broken())
                .then(|| format!("declare {convention}{result} @{name}({}){space}", parameters.join(", ")))?
        }
        (_, Some(Detail::Access(Access { ty, .. }) | Detail::Indexed(ty)))
            if !ty.is_broken() && !ty.is_scalable() =>
        {
            format!("@{name} = external{space} global {ty}")
        }
        _ => format!("@{name} = external{space} global i8"),
    };
    let owner = view
        .function()
        .map(|id| &module[id])
        .or_else(|| module.globals.iter().find(|global| global.at.contains(at)))?;
    let end = module.span(owner.at).end as usize;
    let end = end + module.file.text[end..].iter().take_while(|byte| !b"\r\n".contains(byte)).count();
    let edit = Edit {
        span: Span::new(module.file.id, end..end),
        text: format!("{0}{0}{text}", line_ending(module)),
    };
    Some(Fix { title: format!("Add `{text}`"), edits: vec![edit] })
}

fn fix(title: impl Into<String>, mut edits: Vec<Edit>) -> Option<Fix> {
    edits.sort_by_key(|edit| edit.span);
    (!edits.is_empty()).then(|| Fix { title: title.into(), edits })
}

fn line_ending(module: &Module) -> &'static str {
    let text = &module.file.text;
    if memchr::memchr(b'\n', text).is_some_and(|end| text[..end].ends_with(b"\r")) { "\r\n" } else { "\n" }
}

/// Where the line that holds `offset` starts, if only blanks come before `offset` on it.
fn blank_start(module: &Module, offset: u32) -> Option<usize> {
    let before = &module.file.text[..offset as usize];
    let start = before.len() - before.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    (start == 0 || before[start - 1] == b'\n').then_some(start)
}

/// Removes `span`, and its lines if it has them to itself or shares them only with a comment.
fn removal(module: &Module, span: Span) -> Edit {
    let after = &module.file.text[span.end as usize..];
    let rest = after.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
    let start = blank_start(module, span.start).filter(|_| matches!(rest.trim_ascii(), [] | [b';', ..]));
    let range = start.map_or(span.range(), |start| start..span.end as usize + rest.len());
    Edit { span: Span::new(span.file, range), text: String::new() }
}

/// Whether `edits`, which are inside the body of `view`, add no problem to it.
fn keeps_valid(view: View<'_>, edits: &mut [Edit]) -> bool {
    let Some(index) = view.function().and_then(|id| view.module[id].function()?.body) else { return false };
    let ((old, range), source) = (&view.module.bodies[index], &view.module.file.text);
    let (mut text, mut copied) = (Vec::new(), range.start as usize);
    edits.sort_by_key(|edit| edit.span);
    for edit in edits.iter() {
        text.extend([&source[copied..edit.span.start as usize], edit.text.as_bytes()].concat());
        copied = edit.span.end as usize;
    }
    text.extend(&source[copied..range.end as usize]);
    !orders_uses(view)
        && crate::analysis::checked_body(&text, 0..text.len() as u32, view.module, index).pool.problems.len()
            <= old.pool.problems.len()
}

/// A `uselistorder` counts the uses of a value, so none can be added or removed.
fn orders_uses(view: View<'_>) -> bool {
    !view.pool().use_orders.is_empty() || !view.module.pool.use_orders.is_empty()
}
