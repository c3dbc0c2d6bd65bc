//! Gives the locals of a function new names or numbers.

use addend_syntax::{Edit, Fix, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{blank_start, fix, line_ending};
use crate::model::*;
use crate::{Entity, Usage};

/// Renames one local. `None` if its function already has that name.
pub fn rename_local(view: View<'_>, id: Id<Local>, name: &Name) -> Option<Vec<Edit>> {
    let body = view.body()?;
    let rename = |other, local: &Local| Some(if other == id { name.clone() } else { local.name.clone() });
    body.find(name).is_none_or(|other| other == id).then(|| renamed(view, body, rename))
}

pub(super) fn renumber(view: View<'_>) -> Option<Fix> {
    let mut numbers = 0..;
    let rename = |_, local: &Local| {
        if local.name.text().is_some() { Some(local.name.clone()) } else { numbers.next().map(Name::Number) }
    };
    fix("Renumber the unnamed values", renamed(view, view.body()?, rename))
}

pub(super) fn name_unnamed(view: View<'_>) -> Option<Fix> {
    let body = view.body()?;
    let mut names = FreshNames::new(body);
    let rename = |_, local: &Local| {
        Some(match local.kind {
            _ if local.name.text().is_some() => local.name.clone(),
            LocalKind::Block(block) => names.next(if block.index() == 0 { "entry" } else { "bb" }),
            LocalKind::Result(id) => names.for_result(body[id].opcode),
            _ => names.next("arg"),
        })
    };
    fix("Name the unnamed values", renamed(view, body, rename))
}

/// Names that a function does not have yet.
pub(super) struct FreshNames {
    taken: FxHashSet<Name>,
    counts: FxHashMap<&'static str, u32>,
}

impl FreshNames {
    pub fn new(body: &Body) -> FreshNames {
        FreshNames {
            taken: body.locals.iter().map(|local| local.name.clone()).collect(),
            counts: FxHashMap::default(),
        }
    }

    pub fn for_result(&mut self, opcode: Opcode) -> Name {
        self.next(if opcode == Opcode::GetElementPtr { "gep" } else { opcode.name() })
    }

    fn next(&mut self, stem: &'static str) -> Name {
        let count = self.counts.entry(stem).or_default();
        loop {
            let name = Name::Text(if *count == 0 { stem.into() } else { format!("{stem}{count}").into() });
            *count += 1;
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// The edits that give each local the name that `rename` picks. It is asked in the order of the definitions,
/// and gives `None` for one that is being removed.
pub(super) fn renamed(
    view: View<'_>,
    body: &Body,
    mut rename: impl FnMut(Id<Local>, &Local) -> Option<Name>,
) -> Vec<Edit> {
    let (module, function) = (view.module, view.function());
    let is_ours = |entity| matches!(entity, Entity::Local(owner, _) if Some(owner) == function);
    let mut uses: FxHashMap<Id<Local>, Vec<Span>> = FxHashMap::default();
    let addresses = module.views().filter(|other| other.function() != function).flat_map(|other| {
        let blocks = other
            .pool()
            .constants
            .iter()
            .filter_map(move |constant| module.addressed_block(other.pool(), constant));
        blocks.filter(|(block, _)| is_ours(*block)).map(move |(block, at)| (block, other.span(at)))
    });
    let own = view
        .references(is_ours)
        .into_iter()
        .filter(|found| found.usage == Usage::Use)
        .map(|found| (found.entity, found.span));
    for (entity, span) in own.chain(addresses) {
        if let Entity::Local(_, id) = entity {
            uses.entry(id).or_default().push(span);
        }
    }
    let (mut edits, mut next, mut labels) = (Vec::new(), 0, FxHashMap::default());
    for id in definitions(body) {
        let (local, uses) = (&body[id], uses.remove(&id).unwrap_or_default());
        let Some(mut name) = rename(id, local) else { continue };
        let (span, counted) = (view.span(local.at), Name::Number(next));
        if span.start == span.end && uses.is_empty() && name.text().is_none() {
            name = counted.clone();
        }
        // A number that goes unwritten changes with the count, so it has to be written once they differ.
        if span.start == span.end && name != counted {
            edits.push(written_out(module, local.kind, span, &name));
        } else if span.start < span.end && name != local.name {
            edits.push(Edit {
                span,
                text: if local.ty == Type::LABEL { name.to_string() } else { format!("%{name}") },
            });
        }
        if let Name::Number(number) = name {
            next = number.saturating_add(1);
        }
        if name != local.name {
            edits.extend(uses.into_iter().map(|span| Edit { span, text: format!("%{name}") }));
            labels.extend((local.ty == Type::LABEL).then(|| (format!("%{}", local.name), name)));
        }
    }
    edits.extend(body.blocks.iter().flat_map(|block| predecessor_comment(view, &body[block.label], &labels)));
    edits.sort_by_key(|edit| edit.span);
    edits
}

fn definitions(body: &Body) -> impl Iterator<Item = Id<Local>> {
    let parameters = body.locals.iter().take_while(|local| local.kind == LocalKind::Parameter).count();
    let blocks = body.blocks.iter().flat_map(|block| {
        [block.label].into_iter().chain(body[block.instructions].iter().filter_map(|it| it.result))
    });
    (0..parameters).map(Id::new).chain(blocks)
}

fn written_out(module: &Module, kind: LocalKind, span: Span, name: &Name) -> Edit {
    match (kind, blank_start(module, span.start)) {
        (LocalKind::Block(_), Some(start)) => {
            Edit { span: Span::new(span.file, start..start), text: format!("{name}:{}", line_ending(module)) }
        }
        (LocalKind::Block(_), None) => Edit { span, text: format!("{name}: ") },
        (LocalKind::Parameter, _) => Edit { span, text: format!(" %{name}") },
        _ => Edit { span, text: format!("%{name} = ") },
    }
}

/// Keeps the `; preds = %a, %b` that LLVM writes after a label true.
fn predecessor_comment(view: View<'_>, label: &Local, labels: &FxHashMap<String, Name>) -> Vec<Edit> {
    const START: &[u8] = b"; preds = ";
    let (text, span) = (&view.module.file.text, view.span(label.at));
    let after = text.get(span.end as usize + 1..).unwrap_or_default();
    let blanks = after.iter().take_while(|byte| b" \t".contains(byte)).count();
    let Some(list) = after[blanks..].strip_prefix(START) else { return Vec::new() };
    let start = text.len() - list.len();
    let line = &text[..start + memchr::memchr(b'\n', list).unwrap_or(list.len())];
    let edit = |token: crate::lexer::Token| {
        let name = labels.get(str::from_utf8(&text[token.range()]).ok()?)?;
        Some(Edit { span: Span::new(span.file, token.range()), text: format!("%{name}") })
    };
    crate::lexer::tokens(line, start).filter_map(edit).collect()
}
