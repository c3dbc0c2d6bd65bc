//! Names: what they stand for, where they lead, and renaming those that the linker does not see.

use std::path::Path;

use addend_ir::lexer::{TokenKind, token_at};
use addend_ir::{
    self as ir, Entity, Global, GlobalKind, Id, LocalKind, Module, NodeRef, Usage, View, refactor,
};
use addend_isa::Format;
use addend_syntax::{Edit, Span};

use super::module_at;
use crate::{Cursor, Kind, Name, Occurrence, RenameError, Role, Snapshot, paths};

/// A name without its sigil and quotes.
pub(super) fn bare(module: &Module, span: Span) -> Span {
    let text = &module.file.text[span.range()];
    let sigil = usize::from(text.first().is_some_and(|first| b"%@$!#".contains(first)));
    let quotes = u32::from(text.len() >= sigil + 2 && text[sigil] == b'"');
    Span { start: span.start + sigil as u32 + quotes, end: span.end - quotes, ..span }
}

/// Whether a name needs no quotes.
pub(super) fn is_plain(name: &str) -> bool {
    !name.is_empty() && ir::Name::Text(name.into()).to_string() == name && !name.contains('"')
}

pub(super) fn kind(module: &Module, entity: Entity) -> Kind {
    match entity {
        Entity::Local(function, id) => {
            match module.body_view(function).and_then(View::body).map(|body| body[id].kind) {
                Some(LocalKind::Parameter) => Kind::Parameter,
                Some(LocalKind::Block(_)) => Kind::Label,
                _ => Kind::Variable,
            }
        }
        Entity::Global(id) if module[id].ty.is_function() => Kind::Function,
        Entity::Global(id) if matches!(module[id].kind, GlobalKind::Variable { constant: true, .. }) => {
            Kind::Constant
        }
        Entity::Global(_) => Kind::Variable,
        Entity::Type(_) => Kind::Type,
        Entity::Comdat(_) => Kind::Section,
        Entity::Metadata(_) | Entity::AttributeGroup(_) => Kind::Macro,
    }
}

fn format(snapshot: &Snapshot, module: &Module) -> Format {
    let unit = snapshot.model().units_of(module.file.id).next();
    unit.map_or(Format::Elf, |unit| super::inputs::target(module, &unit.recipe.options).format())
}

/// The name that the linker knows a global by, if it knows it.
pub(super) fn symbol_name(
    snapshot: &Snapshot,
    module: &Module,
    global: &Global,
) -> Option<smol_str::SmolStr> {
    let is_linked = !global.linkage.is_local() && !global.name.is_intrinsic() && module.part.is_none();
    (is_linked && global.name.text().is_some()).then(|| module.symbol_name(global, format(snapshot, module)))
}

/// The global that the linker would know by a name, whatever its linkage.
pub(super) fn find_symbol(snapshot: &Snapshot, module: &Module, name: &str) -> Option<Id<Global>> {
    let plain = if format(snapshot, module) == Format::MachO { name.strip_prefix('_') } else { Some(name) };
    let find = |name: &str| module.find(&ir::Name::Text(name.into()));
    plain.and_then(find).or_else(|| find(&format!("\u{1}{name}")))
}

pub(super) fn name_at(snapshot: &Snapshot, cursor: Cursor) -> Option<Name> {
    let module = module_at(snapshot, cursor)?;
    let reference = module.reference_at(cursor.offset)?;
    let span = bare(module, reference.span);
    let linked = if let Entity::Global(id) = reference.entity {
        symbol_name(snapshot, module, &module[id])
    } else {
        None
    };
    let (is_linked, kind) = (linked.is_some(), kind(module, reference.entity));
    let text = linked.unwrap_or_else(|| String::from_utf8_lossy(&module.file.text[span.range()]).into());
    Some(Name { span, text, kind, is_linked })
}

pub(super) fn occurrences(module: &Module, entity: Entity) -> Vec<Occurrence> {
    let occurrence = |reference: ir::Reference| {
        let role = match reference.usage {
            Usage::Definition => Role::Definition,
            Usage::Declaration => Role::Declaration,
            Usage::Call => Role::Call,
            Usage::Use => Role::Use,
        };
        Occurrence { span: bare(module, reference.span), role }
    };
    module.references(entity).into_iter().map(occurrence).collect()
}

pub(super) fn calls(module: &Module, function: Span) -> Vec<Span> {
    let found = module
        .locate(function.end.saturating_sub(1))
        .0
        .references(|entity| matches!(entity, Entity::Global(_)));
    found
        .into_iter()
        .filter(|found| found.usage == Usage::Call)
        .map(|found| bare(module, found.span))
        .collect()
}

/// Where going to the definition leads from what is not a use of a name: from `!dbg` or a debug record to the
/// source, and from an alias or a cast to the global behind it.
pub(super) fn destination(snapshot: &Snapshot, cursor: Cursor) -> Option<Span> {
    let module = module_at(snapshot, cursor)?;
    let (view, at) = module.locate(cursor.offset);
    let global = match module.reference_at(cursor.offset).map(|found| (found.entity, found.usage)) {
        Some((Entity::Metadata(number), Usage::Definition)) => {
            return source_span(
                snapshot,
                module,
                module.node(&module.pool, &ir::Metadata::Numbered(number))?,
            );
        }
        Some((Entity::Global(id), Usage::Definition)) => module.underlying(id).filter(|behind| *behind != id),
        Some((Entity::Local(_, id), Usage::Definition)) => behind_local(view, id),
        Some(_) => None,
        None => match view.pool().attachments.iter().find(|attachment| attachment.at.contains(at)) {
            Some(attachment) => {
                return source_span(snapshot, module, module.node(view.pool(), &attachment.node)?);
            }
            None => {
                let around = view.pool().operands.iter().filter(|operand| operand.at.contains(at));
                let expression = around
                    .filter(|it| view.pool().expression(it).is_some())
                    .min_by_key(|it| it.at.end - it.at.start)?;
                module.underlying(view.pool().base_global(expression)?)
            }
        },
    }?;
    Some(bare(module, module.span(module[global].name_at)))
}

/// The variable or function that a local points into, through casts, offsets and aliases.
pub(super) fn behind_local(view: View<'_>, id: Id<ir::Local>) -> Option<Id<Global>> {
    let body = view.body()?;
    let LocalKind::Result(mut it) = body[id].kind else { return None };
    for _ in 0..body.instructions.len() {
        let is_step = body[it].opcode.is_cast() || body[it].opcode == ir::Opcode::GetElementPtr;
        let source = body.operands(&body[it]).first().filter(|_| is_step)?;
        match body.local(source).map(|local| local.kind) {
            Some(LocalKind::Result(earlier)) => it = earlier,
            _ => return view.module.underlying(body.pool.base_global(source)?),
        }
    }
    None
}

/// The file, line and column that a debug record gives. Lines and columns count from 1, and 0 is unknown.
pub(super) fn source_place(node: NodeRef<'_>) -> Option<(std::path::PathBuf, u32, u32)> {
    let node = node.child("var").unwrap_or(node);
    let file = node
        .scopes()
        .find_map(|scope| scope.child("file").or(Some(scope).filter(|it| it.kind == "DIFile")))?;
    let path = Path::new(file.text("directory").unwrap_or_default()).join(file.text("filename")?);
    let number = |name| node.number(name).and_then(|number| u32::try_from(number).ok()).unwrap_or(0);
    Some((path, number("line"), number("column")))
}

fn source_span(snapshot: &Snapshot, module: &Module, node: NodeRef<'_>) -> Option<Span> {
    let ((path, line, column), folder) = (source_place(node)?, paths::folder(module.file.id));
    // The IR may have been made elsewhere, and copied here with its source.
    let candidates = [folder.join(&path), folder.join(path.file_name()?)];
    let document = candidates
        .iter()
        .filter(|path| path.is_file())
        .find_map(|path| snapshot.document(paths::file_id(path)))?;
    let (start, text) = document.line(line.saturating_sub(1));
    let offset = start + (column.saturating_sub(1) as usize).min(text.trim_ascii_end().len());
    Some(Span::new(document.id, offset..offset))
}

pub(super) fn rename_unlinked(
    snapshot: &Snapshot,
    cursor: Cursor,
    new: &str,
) -> Option<Result<Vec<Edit>, RenameError>> {
    let module = module_at(snapshot, cursor)?;
    let entity = module.reference_at(cursor.offset)?.entity;
    if matches!(entity, Entity::Global(id) if symbol_name(snapshot, module, &module[id]).is_some() || module[id].is_declaration())
    {
        return None;
    }
    let new = new.strip_prefix(['%', '@', '$', '!', '#']).unwrap_or(new);
    Some(rename(module, entity, new))
}

fn rename(module: &Module, entity: Entity, new: &str) -> Result<Vec<Edit>, RenameError> {
    let taken = || RenameError::Taken { name: new.to_owned(), file: module.file.id.name() };
    let invalid = || RenameError::Invalid(new.to_owned());
    let (references, name) = (module.references(entity), ir::Name::Text(new.into()));
    if !references.iter().any(|reference| reference.usage == Usage::Definition) {
        let first = references.first().ok_or(RenameError::NoName)?;
        return Err(RenameError::NotDefined(
            String::from_utf8_lossy(&module.file.text[first.span.range()]).into(),
        ));
    }
    let number =
        || Some(new).filter(|new| new.bytes().all(|byte| byte.is_ascii_digit()))?.parse::<u32>().ok();
    let has_comdat = module.comdats.iter().any(|comdat| comdat.name == name);
    let is_taken = match entity {
        Entity::Metadata(_) => module.nodes.contains_key(&number().ok_or_else(invalid)?),
        Entity::AttributeGroup(_) => module.groups.contains_key(&number().ok_or_else(invalid)?),
        _ if !is_plain(new) => return Err(invalid()),
        Entity::Local(function, id) => {
            return module
                .body_view(function)
                .and_then(|view| refactor::rename_local(view, id, &name))
                .ok_or_else(taken);
        }
        Entity::Type(_) => module.types.iter().any(|definition| definition.name == name),
        _ if name.is_intrinsic() => return Err(invalid()),
        Entity::Global(_) | Entity::Comdat(_) => module.find(&name).is_some() || has_comdat,
    };
    let spans: Vec<Span> = references.iter().map(|reference| bare(module, reference.span)).collect();
    if is_taken && module.file.text[spans[0].range()] != *new.as_bytes() {
        return Err(taken());
    }
    // A variable whose number goes unwritten has nothing to replace.
    let is_unwritten = |span: Span| {
        span.start == span.end && token_at(&module.file.text, span.start as usize).kind == TokenKind::Word
    };
    Ok(spans
        .into_iter()
        .map(|span| Edit {
            span,
            text: if is_unwritten(span) { format!("@{new} = ") } else { new.to_owned() },
        })
        .collect())
}
