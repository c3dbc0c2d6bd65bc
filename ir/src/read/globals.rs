//! Reads the definitions and declarations of variables, functions, aliases and ifuncs.

use super::lexer::{Token, TokenKind};
use super::{Parser, Read, Spelling, push};
use crate::codes;
use crate::model::*;

impl Parser<'_> {
    /// A global with nothing known of it but where it starts.
    pub(super) fn blank_global(&self) -> Global {
        let (dll_storage, thread_local, unnamed_addr, section, align, comdat, attributes, attachments) =
            Default::default();
        Global {
            name: Name::Number(u32::MAX),
            name_at: Extent { end: self.here().start, ..self.here() },
            at: self.here(),
            kind: GlobalKind::Unreadable,
            ty: Type::ERROR,
            address_space: 0,
            linkage: Linkage::External,
            dso_local: false,
            visibility: Visibility::Default,
            dll_storage,
            thread_local,
            unnamed_addr,
            section,
            align,
            comdat,
            attributes,
            attachments,
        }
    }

    pub(super) fn name_global(&mut self, global: &mut Global, token: Token) -> Read<()> {
        let spelling = self.spelling(token)?;
        global.name_at = self.extent(token);
        if !spelling.is_empty() {
            global.name = spelling.to_name();
        }
        Ok(())
    }

    /// Linkage and what goes with it. Says whether a linkage was written.
    fn linkage(&mut self, global: &mut Global) -> bool {
        let linkage = self.keyword(Linkage::parse);
        global.linkage = linkage.unwrap_or(Linkage::External);
        global.dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        global.visibility = self.keyword(Visibility::parse).unwrap_or(Visibility::Default);
        global.dll_storage = self.keyword(DllStorage::parse);
        linkage.is_some()
    }

    /// What follows `@name =`.
    pub(super) fn variable_or_alias(&mut self, global: &mut Global) -> Read<()> {
        let is_declaration =
            self.linkage(global) && matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
        if self.eat_word("thread_local") {
            let model = |parser: &mut Self| match parser.keyword(TlsModel::parse) {
                None | Some(TlsModel::GeneralDynamic) => {
                    parser.expected("`localdynamic`, `initialexec` or `localexec`")
                }
                Some(model) => Ok(model),
            };
            global.thread_local =
                Some(if self.at_mark(b'(') { self.parenthesized(model)? } else { TlsModel::GeneralDynamic });
        }
        global.unnamed_addr = self.keyword(UnnamedAddr::parse);
        let attachments = self.pool.attachments.len();
        let kind = match self.word() {
            b"alias" => GlobalKind::Alias(self.aliasee(global)?),
            b"ifunc" => GlobalKind::IFunc(self.aliasee(global)?),
            _ => self.variable(global, is_declaration)?,
        };
        while self.eat(b',') {
            let flags = [
                "no_sanitize_address",
                "no_sanitize_hwaddress",
                "sanitize_memtag",
                "sanitize_address_dyninit",
            ];
            if self.token.kind == TokenKind::MetadataName {
                self.attachment()?;
            } else if self.eat_word("code_model") {
                self.string()?;
            } else if !self.placement(global)? && !flags.iter().any(|flag| self.eat_word(flag)) {
                return self.expected("a property of the global, such as `align` or `section`");
            }
        }
        let attributes = self.pool.attributes.len();
        self.attributes(Slot::Function)?;
        (global.attributes, global.attachments) =
            (self.attributes_since(attributes), self.attachments_since(attachments));
        global.kind = kind;
        Ok(())
    }

    fn variable(&mut self, global: &mut Global, is_declaration: bool) -> Read<GlobalKind> {
        global.address_space = self.address_space()?.unwrap_or(0);
        self.eat_word("externally_initialized");
        let constant = self.eat_word("constant");
        if !constant && !self.eat_word("global") {
            return self.expected("`global`, `constant`, `alias` or `ifunc`");
        }
        let (first, ty) = (self.here(), self.ty()?);
        if ty.is_function() || [Type::LABEL, Type::METADATA, Type::TOKEN, Type::AMX].contains(&ty) {
            return self.fail(
                codes::TYPE,
                self.since(first),
                format!("`{ty}` cannot be the type of a variable"),
            );
        }
        global.ty = ty;
        let initializer = (!is_declaration).then(|| self.value(ty)).transpose()?;
        Ok(GlobalKind::Variable { initializer: initializer.map(|value| self.keep(value)), constant })
    }

    fn aliasee(&mut self, global: &mut Global) -> Read<Id<Operand>> {
        self.advance();
        global.ty = self.ty()?;
        self.expect(b',')?;
        let first = self.here();
        // An expression names its own type, so none is written before it.
        let aliasee = match self.word() {
            b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr" => {
                let (constant, ty) = self.expression()?;
                Operand { value: self.constant(constant), ty, at: self.since(first) }
            }
            _ => self.typed()?,
        };
        match aliasee.ty.address_space() {
            Some(space) => global.address_space = space,
            None if aliasee.ty.is_broken() => {}
            None => {
                self.report(codes::TYPE, aliasee.at, format!("this must be a pointer, not `{}`", aliasee.ty))
            }
        }
        Ok(self.keep(aliasee))
    }

    /// One of the properties that variables and functions share, if one is next.
    fn placement(&mut self, global: &mut Global) -> Read<bool> {
        let first = self.here();
        if self.eat_word("section") {
            global.section = Some(self.string()?).filter(|name| !name.is_empty());
        } else if self.eat_word("partition") {
            self.string()?;
        } else if self.eat_word("align") {
            global.align = Some(self.alignment()?);
        } else if self.eat_word("comdat") {
            let (name, at) = match self.at_mark(b'(') {
                true => {
                    let token =
                        self.parenthesized(|parser| parser.take(TokenKind::Comdat, "a comdat's name"))?;
                    (self.name(token)?, self.extent(token))
                }
                false if global.name.text().is_none() => {
                    return self.fail(codes::LINKAGE, first, "an unnamed global must name its comdat");
                }
                false => (global.name.clone(), first),
            };
            let id = self.comdat(name, at);
            self.pool.mentions.push((at, Mention::Comdat(id)));
            global.comdat = Some(id);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn comdat(&mut self, name: Name, name_at: Extent) -> Id<Comdat> {
        let top = self.top.to_mut();
        *top.comdat_ids
            .entry(name.clone())
            .or_insert_with(|| push(&mut top.comdats, Comdat { name, name_at, selection: None }))
    }

    /// A `declare`, or a `define` up to its body.
    pub(super) fn function_header(&mut self, global: &mut Global) -> Read<()> {
        let is_definition = self.word() == b"define";
        self.advance();
        let (attributes, attachments) = (self.pool.attributes.len(), self.pool.attachments.len());
        while !is_definition && self.token.kind == TokenKind::MetadataName {
            self.attachment()?;
        }
        self.linkage(global);
        let mut function = Function { convention: self.convention()?, ..Function::default() };
        self.attributes(Slot::Result)?;
        let (first, result) = (self.here(), self.type_or_void()?);
        self.check_result(result, self.since(first));
        let name = self.take(TokenKind::Global, "the function's name")?;
        self.name_global(global, name)?;
        let variadic = self.parameters(&mut function.parameters)?;
        let parameters: Vec<Type> = function.parameters.iter().map(|parameter| parameter.ty).collect();
        global.ty = Type::new(TypeKind::Function { result, parameters: &parameters, variadic });
        global.unnamed_addr = self.keyword(UnnamedAddr::parse);
        global.address_space = self.address_space()?.unwrap_or(self.top.layout.program_space);
        while self.placement(global)? || self.attribute(Slot::Function, false)? {}
        function.collector = self.eat_word("gc").then(|| self.string()).transpose()?;
        self.constant_after("prefix")?;
        self.constant_after("prologue")?;
        function.personality = self.constant_after("personality")?;
        while is_definition && self.token.kind == TokenKind::MetadataName {
            self.attachment()?;
        }
        if is_definition && !self.at_mark(b'{') {
            return self.expected("an attribute or `{`");
        }
        (global.attributes, global.attachments) =
            (self.attributes_since(attributes), self.attachments_since(attachments));
        global.kind = GlobalKind::Function(function);
        Ok(())
    }

    fn constant_after(&mut self, word: &str) -> Read<Option<Id<Operand>>> {
        let operand = self.eat_word(word).then(|| self.typed()).transpose()?;
        Ok(operand.map(|operand| self.keep(operand)))
    }

    /// Says whether the function is variadic.
    fn parameters(&mut self, parameters: &mut Vec<Parameter>) -> Read<bool> {
        let (mut variadic, mut next) = (false, 0);
        self.expect(b'(')?;
        self.list(b')', |parser| {
            let first = parser.here();
            if variadic {
                return parser.fail(codes::SYNTAX, first, "nothing can follow `...`");
            } else if parser.eat_if(parser.token.kind == TokenKind::Dots) {
                variadic = true;
                return Ok(());
            }
            let ty = parser.parameter_type()?;
            parser.attributes(Slot::Parameter(parameters.len() as u32))?;
            let end = parser.since(first).end;
            let (mut spelling, mut name_at) = (Spelling::Number(next), Extent { start: end, end });
            if parser.eat_if(parser.token.kind == TokenKind::Local) {
                spelling = Some(parser.spelling(parser.previous)?)
                    .filter(|name| !name.is_empty())
                    .unwrap_or(spelling);
                name_at = parser.extent(parser.previous);
            }
            if let Spelling::Number(number) = spelling {
                next = parser.count(next, number, name_at, '%');
            }
            parameters.push(Parameter { name: spelling.to_name(), ty, name_at, at: parser.since(first) });
            Ok(())
        })?;
        Ok(variadic)
    }
}
