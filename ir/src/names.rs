//! Every name in a module, with what it stands for and how it is used: the ground for navigation.

use addend_syntax::Span;

use crate::model::*;

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entity {
    /// With its function.
    Local(Id<Global>, Id<Local>),
    /// A comdat that has a global's name counts as that global, since neither can be renamed alone.
    Global(Id<Global>),
    Type(Id<TypeDefinition>),
    Comdat(Id<Comdat>),
    Metadata(u32),
    AttributeGroup(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Definition,
    Declaration,
    Call,
    Use,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub entity: Entity,
    pub usage: Usage,
    /// With any sigil and quotes. Empty for a definition whose number goes unwritten.
    pub span: Span,
}

impl Module {
    /// The name under a cursor.
    pub fn reference_at(&self, offset: u32) -> Option<Reference> {
        let (view, at) = self.locate(offset);
        let mut found = None::<Reference>;
        let is_here = |name: Extent| name.contains(at) && name.start < name.end;
        view.visit_references(is_here, &mut |reference| {
            found = found.filter(|later| later.span > reference.span).or(Some(reference));
        });
        found
    }

    /// Every occurrence of an entity, in the order of the text.
    pub fn references(&self, entity: Entity) -> Vec<Reference> {
        let mut found = Vec::new();
        let mut add =
            |view: View<'_>, usage, at| found.push(Reference { entity, usage, span: view.span(at) });
        for view in self.views() {
            let mut add_ours = |other, usage, at| {
                if other == entity {
                    add(view, usage, at);
                }
            };
            match entity {
                Entity::Global(id) => view.global_uses(|found, _| found == id, &mut add_ours),
                Entity::Local(function, _) if view.function() == Some(function) => view.locals(&mut add_ours),
                _ => {}
            }
            match entity {
                // Outside its own function, a local can only be named by a `blockaddress`.
                Entity::Local(..) => view.addressed_blocks(&mut add_ours),
                Entity::Global(id)
                    if view.body().is_some() || !self.comdat_ids.contains_key(&self[id].name) => {}
                _ => view.mentions(|_| true, &mut add_ours),
            }
        }
        if let Some((usage, at)) = self.top_level_definition(entity) {
            add(self.top_view(), usage, at);
        }
        if let Entity::Global(id) = entity {
            let comdat = self.comdat_ids.get(&self[id].name).map(|comdat| &self[*comdat]);
            let comdat =
                comdat.filter(|comdat| comdat.selection.is_some()).map(|comdat| self.span(comdat.name_at));
            let spans = self.global_in_assembly(&self[id]).into_iter().chain(comdat);
            found.extend(spans.map(|span| Reference { entity, usage: Usage::Use, span }));
        }
        found.sort_by_key(|reference| reference.span);
        found
    }

    /// Where an entity is defined or declared, unless that is in a body.
    fn top_level_definition(&self, entity: Entity) -> Option<(Usage, Extent)> {
        let at = match entity {
            Entity::Global(id) if self[id].is_declaration() => {
                return Some((Usage::Declaration, self[id].name_at));
            }
            Entity::Global(id) => self[id].name_at,
            Entity::Local(function, id) => self[function].function()?.parameters.get(id.index())?.name_at,
            Entity::Type(id) => self[id].name_at,
            Entity::Comdat(id) => self[id].selection.map(|_| self[id].name_at)?,
            Entity::Metadata(number) => self.nodes.get(&number)?.name_at,
            Entity::AttributeGroup(number) => self.groups.get(&number)?.name_at,
        };
        Some((Usage::Definition, at))
    }

    /// The places where assembly spells a global's name, other than as a mnemonic.
    fn global_in_assembly(&self, global: &Global) -> Vec<Span> {
        let Some(name) = global.name.text() else { return Vec::new() };
        let inline = self.views().flat_map(|view| {
            view.pool().constants.iter().filter_map(move |constant| match constant {
                Constant::Assembly(assembly) => Some(view.span(assembly.template.at)),
                _ => None,
            })
        });
        let mut found = Vec::new();
        for string in self.assembly.iter().map(|line| self.span(line.at)).chain(inline) {
            let text = &self.file.text[string.range()];
            let (mut at, mut word_start, mut starts_statement) = (0, 0, true);
            while at <= text.len() {
                let (byte, len) = if at < text.len() { first_escaped(&text[at..]) } else { (b'\n', 1) };
                if !(byte.is_ascii_alphanumeric() || b"_.$".contains(&byte)) {
                    if text[word_start..at] == *name.as_bytes() && (!starts_statement || byte == b':') {
                        found.push(Span {
                            start: string.start + word_start as u32,
                            end: string.start + at as u32,
                            ..string
                        });
                    }
                    let ends_label = byte == b':' && starts_statement;
                    starts_statement =
                        b"\n;".contains(&byte) || ends_label || starts_statement && word_start == at;
                    word_start = at + len;
                }
                at += len;
            }
        }
        found
    }

    fn comdat_entity(&self, id: Id<Comdat>) -> Entity {
        self.find(&self[id].name).map_or(Entity::Comdat(id), Entity::Global)
    }

    /// The block that a `blockaddress`, which is in `pool`, names.
    pub(crate) fn addressed_block(&self, pool: &Pool, constant: &Constant) -> Option<(Entity, Extent)> {
        let Constant::BlockAddress { function, label, label_at } = constant else { return None };
        let function = pool.base_global(&pool[*function])?;
        Some((Entity::Local(function, self.body_view(function)?.body()?.find(label)?), *label_at))
    }
}

impl View<'_> {
    /// The occurrences in this view of the entities that are `wanted`, in the order of the text.
    pub fn references(self, wanted: impl Fn(Entity) -> bool) -> Vec<Reference> {
        let mut found = Vec::new();
        self.visit_references(|_| true, &mut |reference| {
            found.extend(wanted(reference.entity).then_some(reference))
        });
        found.sort_by_key(|reference| reference.span);
        found
    }

    /// The names of this view that start in a range of the file, in no order.
    pub fn references_within(self, within: Span) -> Vec<Reference> {
        let [start, end] = [within.start, within.end].map(|offset| self.module.locate(offset));
        // At the top level, an offset in a body counts as the place where the body is cut out.
        let bound = |(view, at): (View<'_>, Extent), outside| match (self.body(), view.function()) {
            _ if view.function() == self.function() => at.start,
            (None, Some(function)) => self.module[function].at.end,
            _ => outside,
        };
        let (range, mut found) = (bound(start, 0)..=bound(end, u32::MAX), Vec::new());
        self.visit_references(|name| range.contains(&name.start), &mut |reference| found.push(reference));
        found
    }

    /// Visits each name whose place `is_wanted`, in no order.
    fn visit_references(self, is_wanted: impl Fn(Extent) -> bool, visit: &mut impl FnMut(Reference)) {
        let mut add = |entity, usage, at| {
            if is_wanted(at) {
                visit(Reference { entity, usage, span: self.span(at) });
            }
        };
        self.global_uses(|_, operand| is_wanted(self.pool()[operand].at), &mut add);
        self.addressed_blocks(&mut add);
        self.mentions(&is_wanted, &mut add);
        match self.body() {
            Some(_) => self.locals(&mut add),
            None => definitions(self.module, &mut add),
        }
    }

    fn global_uses(
        self,
        is_wanted: impl Fn(Id<Global>, Id<Operand>) -> bool,
        add: &mut impl FnMut(Entity, Usage, Extent),
    ) {
        let pool = self.pool();
        for found in pool.global_uses.iter().filter(|found| is_wanted(found.global, found.operand)) {
            let at = pool[found.operand].at;
            let call = self.body().and_then(|body| body.call(&body[body.instruction_at(at)?]));
            let is_callee = call.is_some_and(|(_, callee, _)| callee.at == at);
            add(Entity::Global(found.global), if is_callee { Usage::Call } else { Usage::Use }, at);
        }
    }

    /// The uses of a body's own values, and the definitions of all but its parameters.
    fn locals(self, add: &mut impl FnMut(Entity, Usage, Extent)) {
        let Some((body, function)) = self.body().zip(self.function()) else { return };
        for operand in &body.pool.operands {
            if let Value::Local(id) = operand.value {
                add(Entity::Local(function, id), Usage::Use, operand.at);
            }
        }
        for (index, local) in body.locals.iter().enumerate() {
            if !matches!(local.kind, LocalKind::Parameter | LocalKind::Undefined) {
                add(Entity::Local(function, Id::new(index)), Usage::Definition, local.at);
            }
        }
    }

    fn addressed_blocks(self, add: &mut impl FnMut(Entity, Usage, Extent)) {
        let pool = self.pool();
        for (block, at) in pool.constants.iter().filter_map(|it| self.module.addressed_block(pool, it)) {
            add(block, Usage::Use, at);
        }
    }

    fn mentions(self, is_wanted: impl Fn(Extent) -> bool, add: &mut impl FnMut(Entity, Usage, Extent)) {
        for (at, mention) in self.pool().mentions.iter().filter(|(at, _)| is_wanted(*at)) {
            let entity = match *mention {
                Mention::Comdat(_) if self.text(*at) == b"comdat" => continue,
                Mention::Comdat(id) => self.module.comdat_entity(id),
                Mention::Type(id) => Entity::Type(id),
                Mention::Metadata(number) => Entity::Metadata(number),
                Mention::AttributeGroup(number) => Entity::AttributeGroup(number),
            };
            add(entity, Usage::Use, *at);
        }
    }
}

fn definitions(module: &Module, add: &mut impl FnMut(Entity, Usage, Extent)) {
    for id in module.global_ids() {
        let global = &module[id];
        add(
            Entity::Global(id),
            if global.is_declaration() { Usage::Declaration } else { Usage::Definition },
            global.name_at,
        );
        let parameters = global
            .function()
            .filter(|function| function.body.is_some())
            .map_or(&[][..], |function| &function.parameters);
        for (index, parameter) in parameters.iter().enumerate() {
            add(Entity::Local(id, Id::new(index)), Usage::Definition, parameter.name_at);
        }
    }
    for (index, comdat) in module.comdats.iter().enumerate().filter(|(_, comdat)| comdat.selection.is_some())
    {
        let entity = module.comdat_entity(Id::new(index));
        add(
            entity,
            if let Entity::Comdat(_) = entity { Usage::Definition } else { Usage::Use },
            comdat.name_at,
        );
    }
    for (index, definition) in module.types.iter().enumerate() {
        add(Entity::Type(Id::new(index)), Usage::Definition, definition.name_at);
    }
    module
        .nodes
        .iter()
        .for_each(|(number, node)| add(Entity::Metadata(*number), Usage::Definition, node.name_at));
    module
        .groups
        .iter()
        .for_each(|(number, group)| add(Entity::AttributeGroup(*number), Usage::Definition, group.name_at));
}
