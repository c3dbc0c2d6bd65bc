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
        let touches = |found: &Reference| found.span.touches(offset) && !found.span.range().is_empty();
        self.locate(offset).0.references(|_| true).into_iter().rfind(touches)
    }

    /// Every occurrence of an entity, in the order of the text.
    pub fn references(&self, entity: Entity) -> Vec<Reference> {
        // Outside its own function, a local can only be named by a `blockaddress`.
        let has_address = |view: &View<'_>| {
            view.pool().constants.iter().any(|it| matches!(it, Constant::BlockAddress { .. }))
        };
        let views = self.views().filter(|view| match entity {
            Entity::Local(function, _) => {
                view.function().is_none_or(|own| own == function) || has_address(view)
            }
            _ => true,
        });
        let mut found: Vec<_> = views.flat_map(|view| view.references(|other| other == entity)).collect();
        if let Entity::Global(id) = entity {
            let spans = self.global_in_assembly(&self[id]);
            found.extend(spans.into_iter().map(|span| Reference { entity, usage: Usage::Use, span }));
        }
        found.sort_by_key(|reference| reference.span);
        found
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
        let (module, pool, mut found) = (self.module, self.pool(), Vec::new());
        let mut add = |entity, usage, at| {
            found.extend(wanted(entity).then(|| Reference { entity, usage, span: self.span(at) }))
        };
        let is_callee = |operand: &Operand| {
            let call = self.body().and_then(|body| body.call(&body[body.instruction_at(operand.at)?]));
            call.is_some_and(|(_, callee, _)| callee.at == operand.at)
        };
        for operand in &pool.operands {
            match (operand.value, self.function()) {
                (Value::Local(id), Some(function)) => {
                    add(Entity::Local(function, id), Usage::Use, operand.at)
                }
                (Value::Global(id), _) if wanted(Entity::Global(id)) => {
                    add(
                        Entity::Global(id),
                        if is_callee(operand) { Usage::Call } else { Usage::Use },
                        operand.at,
                    );
                }
                _ => {}
            }
        }
        for (block, at) in pool.constants.iter().filter_map(|constant| module.addressed_block(pool, constant))
        {
            add(block, Usage::Use, at);
        }
        for (at, mention) in &pool.mentions {
            let entity = match *mention {
                Mention::Comdat(_) if self.text(*at) == b"comdat" => continue,
                Mention::Comdat(id) => module.comdat_entity(id),
                Mention::Type(id) => Entity::Type(id),
                Mention::Metadata(number) => Entity::Metadata(number),
                Mention::AttributeGroup(number) => Entity::AttributeGroup(number),
            };
            add(entity, Usage::Use, *at);
        }
        match self.body().zip(self.function()) {
            Some((body, function)) => {
                let locals =
                    body.locals.iter().enumerate().filter(|(_, local)| {
                        !matches!(local.kind, LocalKind::Parameter | LocalKind::Undefined)
                    });
                locals.for_each(|(index, local)| {
                    add(Entity::Local(function, Id::new(index)), Usage::Definition, local.at)
                });
            }
            None => definitions(module, &mut add),
        }
        found.sort_by_key(|reference| reference.span);
        found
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
