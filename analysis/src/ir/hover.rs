//! Hover: what a name, a constant or a keyword means.

use addend_ir::lexer::{self, TokenKind};
use addend_ir::{
    self as ir, Constant, Entity, Extent, Global, Id, Instruction, LocalKind, Module, Operand, Type,
    TypeKind, Usage, View,
};
use addend_syntax::Span;

use super::outline::shortened;
use super::{module_at, names, words};
use crate::markdown::{self, code};
use crate::{Cursor, Hover, Snapshot, describe};

/// The most rows of a table, and the most nodes of expanded metadata.
const MOST_ROWS: usize = 32;
const LONGEST_TEXT: usize = 600;

pub(super) fn hover(snapshot: &Snapshot, cursor: Cursor) -> Option<Hover> {
    let module = module_at(snapshot, cursor)?;
    if let Some(reference) = module.reference_at(cursor.offset) {
        let parts = describe_entity(snapshot, module, reference.entity)?;
        return Some(Hover { span: reference.span, markdown: markdown::paragraphs(parts) });
    }
    let (text, (view, at)) = (&module.file.text, module.locate(cursor.offset));
    let line =
        text[..cursor.offset as usize].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    let token = lexer::tokens(text, line)
        .take_while(|token| token.start <= cursor.offset)
        .last()
        .filter(|token| cursor.offset <= token.end)?;
    let (span, word) = (Span::new(cursor.file, token.range()), String::from_utf8_lossy(&text[token.range()]));
    let starts_here =
        |at: Extent| view.span(at).start.abs_diff(token.start) <= u32::from(token.kind == TokenKind::String);
    let mut parts = vec![words::summary(&word).unwrap_or_default().to_owned()];
    if let Some(operand) = view.pool().operands.iter().find(|it| it.at.contains(at) && starts_here(it.at)) {
        parts.extend(constant(view, operand));
    } else if let Some(attachment) = view.pool().attachments.iter().find(|it| it.at.contains(at)) {
        parts.extend(module.node(view.pool(), &attachment.node).and_then(source));
        if let ir::Metadata::Numbered(number) = attachment.node {
            parts.push(block(&expanded(module, number)));
        }
    } else if let Some(operands) =
        view.body().and_then(|body| assembly_operands(view, &body[body.instruction_at(at)?], at))
    {
        parts.push(operands);
    } else if word == "datalayout" {
        parts.push(data_layout(module));
    } else if let Some(body) = view.body().filter(|_| ir::Opcode::parse(word.as_bytes()).is_some()) {
        parts.extend(body.instruction_at(at).and_then(|id| instruction(view, &body[id])));
    } else if let Some(width) = word
        .strip_prefix('i')
        .and_then(|width| width.parse().ok())
        .filter(|it| (1..=Type::MAX_WIDTH).contains(it))
    {
        parts.push(format!(
            "An integer of {width} {}. {}",
            if width == 1 { "bit" } else { "bits" },
            size(module, Type::int(width))
        ));
    }
    parts.retain(|part| !part.is_empty());
    (!parts.is_empty()).then(|| Hover { span, markdown: markdown::paragraphs(parts) })
}

fn written(view: View<'_>, at: Extent) -> String {
    let text = view.text(at);
    shortened(String::from_utf8_lossy(&text[..text.len().min(2 * LONGEST_TEXT)]).into_owned(), LONGEST_TEXT)
}

fn block(text: &str) -> String {
    markdown::block("llvm", text)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn size(module: &Module, ty: Type) -> String {
    if !ty.is_sized() || ty.is_scalable() || ty.is_broken() {
        return String::new();
    }
    format!(
        "It takes {}, aligned to {}.",
        counted(module.layout.size(ty) as usize, "byte"),
        module.layout.align(ty)
    )
}

fn describe_entity(snapshot: &Snapshot, module: &Module, entity: Entity) -> Option<Vec<String>> {
    let (top, references) = (module.top_view(), module.references(entity));
    let uses =
        counted(references.iter().filter(|it| matches!(it.usage, Usage::Use | Usage::Call)).count(), "use");
    Some(match entity {
        Entity::Local(function, id) => local(module.body_view(function)?, id, &uses)?,
        Entity::Global(id) => global(snapshot, module, id, &uses),
        Entity::Type(id) => {
            let ty = module[id].ty;
            vec![
                block(&written(top, module[id].at)),
                format!("{uses}. {}", size(module, ty)),
                layout(module, ty),
            ]
        }
        Entity::Comdat(id) => vec![
            block(&format!("${} = comdat {}", module[id].name, module[id].selection?)),
            format!("{uses}."),
        ],
        Entity::Metadata(number) => {
            let node = module.node(&module.pool, &ir::Metadata::Numbered(number))?;
            vec![source(node).unwrap_or_default(), block(&expanded(module, number)), format!("{uses}.")]
        }
        Entity::AttributeGroup(number) => {
            let group = module.groups.get(&number)?;
            let known =
                module.pool[group.members].iter().filter(|attribute| !attribute.key.summary().is_empty());
            let lines: Vec<_> =
                known.map(|it| format!("- {}: {}", code(&written(top, it.at)), it.key.summary())).collect();
            vec![block(&written(top, group.at)), lines.join("\n"), format!("{uses}.")]
        }
    })
}

fn local(view: View<'_>, id: Id<ir::Local>, uses: &str) -> Option<Vec<String>> {
    let (body, module) = (view.body()?, view.module);
    let local = &body[id];
    let typed = format!("{}, with {uses}.", code(&local.ty.to_string()));
    Some(match local.kind {
        LocalKind::Parameter => {
            let function = &module[view.function()?];
            let text = written(module.top_view(), function.function()?.parameters.get(id.index())?.at);
            vec![
                block(&text),
                format!("Parameter {} of {}: {typed}", id.index() + 1, code(&format!("@{}", function.name))),
            ]
        }
        LocalKind::Result(it) => {
            let behind = names::behind_local(view, id).map(|id| points_into(module, id));
            let source = module.attached(&body.pool, body[it].attachments, "dbg").and_then(source);
            let facts = [instruction(view, &body[it]), behind, source].into_iter().flatten();
            [block(&written(view, body[it].at)), typed].into_iter().chain(facts).collect()
        }
        LocalKind::Block(block_id) => {
            let flow = ir::Flow::new(body);
            let mut from: Vec<_> = flow
                .predecessors(block_id)
                .iter()
                .map(|from| code(&format!("%{}", body[body[*from].label].name)))
                .collect();
            from.dedup();
            let more = from.len().saturating_sub(MOST_ROWS);
            from.splice(from.len() - more.., (more > 0).then(|| format!("and {more} more")));
            let reached = match block_id.index() {
                0 => "The entry block.".to_owned(),
                _ if !flow.is_reachable(block_id) => "No path from the entry reaches this block.".to_owned(),
                _ => format!("Reached from {}.", from.join(", ")),
            };
            vec![
                block(&format!("{}:", local.name)),
                format!("{reached} {}, {uses}.", counted(body[block_id].instructions.len(), "instruction")),
            ]
        }
        LocalKind::Undefined => return None,
    })
}

fn points_into(module: &Module, id: Id<Global>) -> String {
    format!("It points into {}.", code(&format!("@{}", module[id].name)))
}

fn global(snapshot: &Snapshot, module: &Module, id: Id<Global>, uses: &str) -> Vec<String> {
    let (global, top) = (&module[id], module.top_view());
    // At the top level, a body counts as one byte.
    let header = Extent { end: global.at.end - u32::from(module.body_view(id).is_some()), ..global.at };
    let mut parts = vec![block(&written(top, header))];
    let name = global.name.text().unwrap_or_default();
    let symbol = name.trim_start_matches('\u{1}');
    parts.extend(
        Some(addend_linker_core::display_name(symbol))
            .filter(|plain| plain != symbol)
            .map(|plain| code(&plain)),
    );
    parts.extend(ir::intrinsics::find(name).map(|intrinsic| intrinsic.summary.to_owned()));
    let name_span = module.span(global.name_at);
    let definitions = global.is_declaration().then(|| snapshot.definitions(name_span.into()));
    let elsewhere = definitions.into_iter().flatten().find(|span| span.file != module.file.id);
    parts.push(elsewhere.map_or_else(|| comment(module, global), |span| describe::comment(snapshot, span)));
    let linkage = if global.linkage == ir::Linkage::External { "" } else { global.linkage.summary() };
    parts.push(
        format!("{}, with {uses}. {} {linkage}", code(&global.ty.to_string()), size(module, global.ty))
            .trim_end()
            .replace("  ", " "),
    );
    parts.push(literal_layout(module, global.ty));
    match global.kind {
        ir::GlobalKind::Variable { initializer: Some(value), .. } => {
            parts.extend(constant(top, &module.pool[value]))
        }
        ir::GlobalKind::Alias(_) => {
            parts.extend(
                module
                    .underlying(id)
                    .map(|id| format!("It leads to {}.", code(&format!("@{}", module[id].name)))),
            );
        }
        _ => {}
    }
    parts.extend(module.attached(&module.pool, global.attachments, "dbg").and_then(source));
    parts.extend(elsewhere.map(|span| describe::place(snapshot, span)));
    parts
}

/// The comment lines just above a definition, but for those that LLVM writes and those of a test.
fn comment(module: &Module, global: &Global) -> String {
    let before = &module.file.text[..module.span(global.at).start as usize];
    let above = before
        .rsplit(|byte| *byte == b'\n')
        .skip(1)
        .take(MOST_ROWS)
        .map_while(|line| line.trim_ascii().strip_prefix(b";"));
    let lines = above
        .map(String::from_utf8_lossy)
        .filter(|line| !["Function Attrs:", "CHECK", "RUN:"].iter().any(|it| line.contains(it)));
    let mut lines: Vec<_> = lines.map(|line| markdown::text(line.trim_start_matches(';').trim())).collect();
    lines.reverse();
    lines.join("  \n")
}

/// What the data layout says about an instruction or a constant expression.
fn instruction(view: View<'_>, it: &Instruction) -> Option<String> {
    let layout = &view.module.layout;
    match it.detail {
        ir::Detail::Indexed(ty) if ty.is_sized() && !ty.is_scalable() && !ty.is_broken() => {
            let offset = layout.offset(view.pool(), it)?;
            let term = |(position, stride): &(usize, i64)| {
                format!("{stride} * {}", written(view, view.pool()[it.operands][*position].at))
            };
            let constant =
                (offset.constant != 0 || offset.scaled.is_empty()).then(|| offset.constant.to_string());
            let terms: Vec<_> = offset.scaled.iter().map(term).chain(constant).collect();
            Some(format!("Byte offset: {}.", code(&terms.join(" + "))))
        }
        ir::Detail::Access(access) if it.opcode == ir::Opcode::Alloca && it.operands.is_empty() => {
            let known = access.ty.is_sized() && !access.ty.is_scalable() && !access.ty.is_broken();
            let reserves = format!("Reserves {}.", counted(layout.size(access.ty) as usize, "byte"));
            known.then(|| markdown::paragraphs([reserves, literal_layout(view.module, access.ty)]))
        }
        _ => None,
    }
}

fn constant(view: View<'_>, operand: &Operand) -> Option<String> {
    let (pool, ty) = (view.pool(), operand.ty);
    match (pool.constant(operand), ty.kind()) {
        (Some(Constant::Float(bits)), TypeKind::Float(kind)) => {
            let hex = format!("{bits:#0width$x}", width = kind.bits() as usize / 4 + 2);
            Some(format!(
                "{}, whose bits are {}.",
                code(&format!("{kind} {}", kind.decimal(*bits))),
                code(&hex)
            ))
        }
        (Some(Constant::Expression(expression)), _) => {
            let behind = pool
                .base_global(operand)
                .filter(|_| ty.is_pointer())
                .and_then(|id| view.module.underlying(id));
            let facts = [instruction(view, expression), behind.map(|id| points_into(view.module, id))];
            Some(markdown::paragraphs(facts.into_iter().flatten()))
        }
        (Some(Constant::Splat(lane)), _) => constant(view, &pool[*lane]),
        (Some(Constant::Undeclared(name)), _) if name.is_intrinsic() => {
            Some(match ir::intrinsics::find(name.text()?) {
                Some(known) => markdown::paragraphs([block(&known.signature()), known.summary.to_owned()]),
                None => "An intrinsic, which needs no declaration.".to_owned(),
            })
        }
        (Some(Constant::Bytes(bytes)), _) => {
            let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)]);
            Some(format!("{}: {}", counted(bytes.len(), "byte"), code(&format!("{text:?}"))))
        }
        (Some(Constant::Aggregate(members)), _) => {
            let row = |(index, member): (usize, &Operand)| {
                let value = match (pool.constant(member), member.ty.kind()) {
                    (Some(Constant::Float(bits)), TypeKind::Float(kind)) => kind.decimal(*bits),
                    _ => shortened(written(view, member.at), 80),
                };
                [index.to_string(), member.ty.to_string(), value]
            };
            Some(table(["Index", "Type", "Value"], pool[*members].iter().enumerate().map(row), members.len()))
        }
        (_, TypeKind::Int(width @ 2..=4096)) => {
            let signed = pool.big_int(operand)?;
            let unsigned = &signed & ((num_bigint::BigInt::from(1) << width) - 1u8);
            let forms = [
                (signed != unsigned).then(|| signed.to_string()),
                Some(unsigned.to_string()),
                Some(format!("{unsigned:#x}")),
            ];
            Some(forms.iter().flatten().map(|form| code(form)).collect::<Vec<_>>().join(" = "))
        }
        _ => None,
    }
}

/// What each `$N` of inline assembly stands for, if `at` is in its template or its constraints.
fn assembly_operands(view: View<'_>, it: &Instruction, at: Extent) -> Option<String> {
    let assembly = view.inline_assembly(it).filter(|it| it.template.at.to(it.constraints.at).contains(at))?;
    let text = String::from_utf8_lossy(&assembly.constraints.bytes);
    let constraints = ir::Constraint::parse_all(&text).ok().filter(|all| !all.is_empty())?;
    let mut arguments = view.body()?.call(it)?.2.iter();
    let rows = constraints.iter().enumerate().map(|(index, constraint)| {
        let argument = constraint.takes_argument().then(|| arguments.next()).flatten();
        let (operand, role) = match constraint.role {
            ir::Role::Output => (format!("${index}"), "output"),
            ir::Role::Input => (format!("${index}"), "input"),
            ir::Role::Label => (format!("${index}"), "label"),
            ir::Role::Clobber => (String::new(), "changed"),
        };
        let value =
            argument.map_or(String::new(), |it| format!("{} {}", it.ty, shortened(written(view, it.at), 80)));
        [operand, text[constraint.range.clone()].to_owned(), role.to_owned(), value]
    });
    Some(table(["Operand", "Constraint", "Role", "Value"], rows, constraints.len()))
}

/// The layout of a struct that has no name, and so no definition that would show it.
fn literal_layout(module: &Module, ty: Type) -> String {
    if ty.unnamed() == ty { layout(module, ty) } else { String::new() }
}

fn layout(module: &Module, ty: Type) -> String {
    let TypeKind::Struct { fields: fields @ [_, ..], .. } = ty.kind() else { return String::new() };
    if !ty.is_sized() || ty.is_scalable() || ty.is_broken() {
        return String::new();
    }
    let offsets = &module.layout.struct_layout(ty).offsets;
    let ends = offsets[1..].iter().copied().chain([module.layout.size(ty)]);
    let rows = fields.iter().zip(offsets).zip(ends).enumerate().map(|(index, ((field, offset), end))| {
        let size = module.layout.size(*field);
        let padding = end.saturating_sub(offset.saturating_add(size));
        let size = if padding > 0 { format!("{size} + {padding} padding") } else { size.to_string() };
        [index.to_string(), offset.to_string(), size, shortened(field.to_string(), 80)]
    });
    table(["Field", "Offset", "Size", "Type"], rows, fields.len())
}

/// What the module's data layout makes of the commonest types.
fn data_layout(module: &Module) -> String {
    let floats = [ir::FloatKind::Single, ir::FloatKind::Double].map(Type::float);
    let types = [[Type::PTR].as_slice(), &[8, 16, 32, 64, 128].map(Type::int), &floats].concat();
    let row = |ty: &Type| {
        [ty.to_string(), module.layout.size(*ty).to_string(), module.layout.align(*ty).to_string()]
    };
    let order = if module.layout.big_endian { "Big-endian." } else { "Little-endian." };
    markdown::paragraphs([
        order.to_owned(),
        table(["Type", "Size", "Alignment"], types.iter().map(row), types.len()),
    ])
}

/// Columns in a block of code, in which no text can become markup.
fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>, count: usize) -> String {
    let rows: Vec<_> = [titles.map(String::from)].into_iter().chain(rows.take(MOST_ROWS)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{:width$}  ", cell.replace(['\n', '\r'], " ")));
        cells.collect::<String>().trim_end().to_owned()
    };
    let more = (count > MOST_ROWS).then(|| format!("… and {} more", count - MOST_ROWS));
    markdown::block("text", &rows.iter().map(line).chain(more).collect::<Vec<_>>().join("\n"))
}

fn source(node: ir::NodeRef<'_>) -> Option<String> {
    let (path, line, column) = names::source_place(node)?;
    let numbers =
        [line, column].into_iter().take_while(|number| *number > 0).map(|number| format!(":{number}"));
    let place =
        numbers.fold(path.file_name()?.to_string_lossy().into_owned(), |place, number| place + &number);
    let function =
        node.scopes().skip(1).find(|scope| scope.kind == "DISubprogram").and_then(|scope| scope.text("name"));
    Some(format!(
        "Source: {}{}.",
        code(&place),
        function.map_or(String::new(), |name| format!(", in {}", code(name)))
    ))
}

/// A node's line, and those of the nodes that it leads to, the nearest first.
fn expanded(module: &Module, number: u32) -> String {
    let (mut numbers, mut lines) = (vec![number], Vec::new());
    while let Some(&number) = numbers.get(lines.len()).filter(|_| lines.len() < MOST_ROWS / 4) {
        let node = module.node(&module.pool, &ir::Metadata::Numbered(number));
        let text = node.map_or("?".to_owned(), |node| shortened(written(module.top_view(), node.at), 200));
        let distinct = if node.is_some_and(|node| node.distinct) && !text.starts_with("distinct") {
            "distinct "
        } else {
            ""
        };
        lines.push(format!("!{number} = {distinct}{text}"));
        for field in node.iter().flat_map(|node| node.elements()).take(MOST_ROWS) {
            if let ir::Metadata::Numbered(next) = field.value
                && !numbers.contains(&next)
            {
                numbers.push(next);
            }
        }
    }
    lines.join("\n")
}
