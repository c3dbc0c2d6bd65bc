//! Reads types. A named type that is used before its definition is read on the spot, by a look ahead.

use rustc_hash::FxHashMap;

use super::lexer::{Token, TokenKind, closing_brace, token_at};
use super::{Failed, MAX_DEPTH, Parser, Read, push};
use crate::codes;
use crate::model::*;

/// What the search for type definitions has found.
pub(super) struct Forward {
    /// Where the search goes on.
    cursor: u32,
    /// By the id of each definition: the offset after its word `type`, and how far it has been read.
    definitions: Vec<(u32, State)>,
    /// Types read while one that they mention was still open. They hold until the outermost is done.
    provisional: FxHashMap<Id<TypeDefinition>, Type>,
    open: u32,
    met_open: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Found,
    Open,
    Known,
}

impl Forward {
    pub(super) fn new(cursor: u32) -> Forward {
        let (definitions, provisional, open, met_open) = Default::default();
        Forward { cursor, definitions, provisional, open, met_open }
    }
}

impl Parser<'_> {
    /// Any type but `void`.
    #[inline]
    pub(super) fn ty(&mut self) -> Read<Type> {
        let first = self.here();
        match self.type_or_void()? {
            Type::VOID => self.fail(codes::TYPE, first, "`void` can only be a function's result"),
            ty => Ok(ty),
        }
    }

    pub(super) fn type_or_void(&mut self) -> Read<Type> {
        let first = self.here();
        let ty = match self.word() {
            b"ptr" => {
                self.advance();
                let space = self.address_space()?.unwrap_or(0);
                if self.at_mark(b'*') {
                    return self.fail(
                        codes::SYNTAX,
                        first.to(self.here()),
                        "`ptr*` is not a type: write `ptr`",
                    );
                }
                Type::pointer(space)
            }
            word => match simple_type(word) {
                Some(ty) => {
                    self.advance();
                    ty
                }
                None => self.nested(Self::compound_type)?,
            },
        };
        let has_suffix = self.at_mark(b'*') || self.at_mark(b'(') || self.word() == b"addrspace";
        if has_suffix { self.type_suffixes(ty, first) } else { Ok(ty) }
    }

    /// Parameter lists, and the stars of old typed pointers.
    fn type_suffixes(&mut self, mut ty: Type, first: Extent) -> Read<Type> {
        loop {
            if self.at_mark(b'(') {
                ty = self.nested(|parser| parser.function_type(ty, first))?;
            } else if self.at_mark(b'*') || self.word() == b"addrspace" {
                let space = self.address_space()?.unwrap_or(0);
                self.expect(b'*')?;
                if [Type::VOID, Type::LABEL, Type::METADATA, Type::TOKEN, Type::AMX].contains(&ty) {
                    self.report(
                        codes::TYPE,
                        self.since(first),
                        format!("nothing can point to `{ty}`: write `ptr`"),
                    );
                }
                ty = Type::pointer(space);
            } else {
                return Ok(ty);
            }
        }
    }

    fn function_type(&mut self, result: Type, first: Extent) -> Read<Type> {
        self.check_result(result, self.since(first));
        self.advance();
        let (mut parameters, mut variadic) = (Vec::new(), false);
        self.list(b')', |parser| {
            if variadic {
                return parser.fail(codes::SYNTAX, parser.here(), "nothing can follow `...`");
            }
            variadic = parser.eat_if(parser.token.kind == TokenKind::Dots);
            if !variadic {
                parameters.push(parser.parameter_type()?);
            }
            Ok(())
        })?;
        self.make_type(TypeKind::Function { result, parameters: &parameters, variadic }, first)
    }

    pub(super) fn check_result(&mut self, ty: Type, at: Extent) {
        if ty.is_function() || ty == Type::LABEL || ty == Type::METADATA {
            self.report(codes::TYPE, at, format!("a function cannot return `{ty}`"));
        }
    }

    pub(super) fn parameter_type(&mut self) -> Read<Type> {
        self.type_that("a parameter", |ty| !ty.is_function() && ty != Type::LABEL)
    }

    fn type_that(&mut self, role: &str, suits: impl Fn(Type) -> bool) -> Read<Type> {
        let (first, ty) = (self.here(), self.ty()?);
        if suits(ty) || ty.is_broken() {
            return Ok(ty);
        }
        self.report(codes::TYPE, self.since(first), format!("`{ty}` cannot be the type of {role}"));
        Ok(Type::ERROR)
    }

    fn make_type(&mut self, kind: TypeKind<'_>, first: Extent) -> Read<Type> {
        let ty = Type::new(kind);
        if ty.depth() > MAX_DEPTH { self.too_deep(self.since(first)) } else { Ok(ty) }
    }

    #[inline]
    pub(super) fn address_space(&mut self) -> Read<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.parenthesized(|parser| {
            let at = parser.here();
            if parser.token.kind == TokenKind::String {
                let name = parser.string()?;
                return match parser.top.layout.space_named(&name) {
                    None => {
                        parser.fail(codes::TYPE, at, format!("the data layout has no address space `{name}`"))
                    }
                    space => Ok(space),
                };
            }
            match parser.number()? {
                space @ 0..0x100_0000 => Ok(Some(space)),
                _ => parser.fail(codes::TYPE, at, "an address space must be below 2^24"),
            }
        })
    }

    fn at_struct(&self) -> bool {
        self.at_mark(b'{') || self.at_mark(b'<') && self.peek().kind == TokenKind::Mark(b'{')
    }

    fn compound_type(&mut self) -> Read<Type> {
        let first = self.here();
        match self.token.kind {
            TokenKind::Local if !self.at_definition() => {
                let token = self.advance();
                self.named_type(token)
            }
            _ if self.at_struct() => self.struct_type(None),
            TokenKind::Mark(b'[') => {
                self.advance();
                let len = self.number()?;
                self.expect_word("x")?;
                let element = self.type_that("an array's element", |ty| is_member(ty) && ty != Type::AMX)?;
                self.expect(b']')?;
                self.make_type(TypeKind::Array { len, element }, first)
            }
            TokenKind::Mark(b'<') => self.vector_type(),
            _ => match self.word() {
                b"target" => self.target_type(first),
                b"x86_mmx" => self.fail(codes::REMOVED, first, "`x86_mmx` no longer exists: use `<1 x i64>`"),
                [b'i', width @ ..] if !width.is_empty() && width.iter().all(u8::is_ascii_digit) => self.fail(
                    codes::TYPE,
                    first,
                    format!("an integer has from 1 to {} bits", Type::MAX_WIDTH),
                ),
                _ => self.expected("a type"),
            },
        }
    }

    fn vector_type(&mut self) -> Read<Type> {
        let first = self.here();
        self.advance();
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let (at, len) = (self.here(), self.number()?);
        if len == 0 {
            return self.fail(codes::TYPE, at, "a vector needs at least one element");
        }
        self.expect_word("x")?;
        let element = self.type_that("a vector's element", |ty| {
            // No target has a type that can be a lane. LLVM keeps a family of its own for trying that.
            let is_trial = |name: &Name| name.text().is_some_and(|name| name.starts_with("llvm.test."));
            ty.is_int()
                || ty.is_float()
                || ty.is_pointer()
                || matches!(ty.kind(), TypeKind::Target { name, .. } if is_trial(name))
        })?;
        self.expect(b'>')?;
        self.make_type(TypeKind::Vector { len, element, scalable }, first)
    }

    fn struct_type(&mut self, name: Option<&Name>) -> Read<Type> {
        let (first, packed, mut fields) = (self.here(), self.eat(b'<'), Vec::new());
        self.advance();
        self.list(b'}', |parser| parser.type_that("a field", is_member).map(|field| fields.push(field)))?;
        if packed {
            self.expect(b'>')?;
        }
        self.make_type(TypeKind::Struct { name, fields: &fields, packed }, first)
    }

    fn target_type(&mut self, first: Extent) -> Read<Type> {
        self.advance();
        self.expect(b'(')?;
        let (name, mut types, mut numbers) = (Name::Text(self.string()?), Vec::new(), Vec::new());
        while self.eat(b',') {
            match self.token.kind == TokenKind::Int || !numbers.is_empty() {
                true => numbers.push(self.number()?),
                false => types.push(self.type_or_void()?),
            }
        }
        self.expect(b')')?;
        let wanted = match name.text() {
            Some("aarch64.svcount") => Some((0, 0, "no parameters")),
            Some("riscv.vector.tuple") => Some((1, 1, "one type and one number")),
            Some("amdgcn.named.barrier") => Some((0, 1, "one number")),
            _ => None,
        };
        if let Some((.., what)) = wanted.filter(|wanted| (wanted.0, wanted.1) != (types.len(), numbers.len()))
        {
            self.report(codes::TYPE, self.since(first), format!("`{name}` takes {what}"));
            return Ok(Type::ERROR);
        }
        self.make_type(TypeKind::Target { name: &name, types: &types, numbers: &numbers }, first)
    }

    fn named_type(&mut self, token: Token) -> Read<Type> {
        let (name, at) = (self.name(token)?, self.extent(token));
        let Some(id) = self.find_type(&name) else {
            let problem = Problem::error(codes::UNDEFINED, at, format!("there is no type `%{name}`"));
            self.pool.problems.push(Problem { missing: Some(Missing::Type(name).into()), ..problem });
            return Ok(Type::ERROR);
        };
        self.pool.mentions.push((at, Mention::Type(id)));
        Ok(match self.forward.definitions.get(id.index()) {
            None | Some((_, State::Known)) => self.top[id].ty,
            // Under a star only the name matters, and this is where types refer to each other in circles.
            Some(_) if self.at_mark(b'*') || self.word() == b"addrspace" => Type::I8,
            Some((_, State::Open)) => {
                self.forward.met_open = true;
                Type::new(TypeKind::Opaque(&name))
            }
            Some(&(offset, State::Found)) => self.read_ahead(id, offset)?,
        })
    }

    fn find_type(&mut self, name: &Name) -> Option<Id<TypeDefinition>> {
        loop {
            if let Some(id) = self.top.type_ids.get(name) {
                return Some(*id);
            } else if self.locals.is_some() {
                return None;
            }
            self.search_on()?;
        }
    }

    /// Finds the next `%name = type`, if there is one.
    fn search_on(&mut self) -> Option<()> {
        loop {
            let token = token_at(self.text, self.forward.cursor as usize);
            self.forward.cursor = token.end;
            match token.kind {
                TokenKind::End => return None,
                TokenKind::Mark(b'{') => {
                    let (Ok(end) | Err(end)) = closing_brace(self.text, token.start as usize);
                    self.forward.cursor = end as u32;
                }
                TokenKind::Local => {
                    let equals = token_at(self.text, token.end as usize);
                    let word = token_at(self.text, equals.end as usize);
                    if equals.kind == TokenKind::Mark(b'=') && self.text_of(word) == b"type" {
                        let problems = self.pool.problems.len();
                        let _ = self.name(token).map(|name| self.add_type(name, word.end));
                        self.pool.problems.truncate(problems);
                        return Some(());
                    }
                }
                _ => {}
            }
        }
    }

    fn add_type(&mut self, name: Name, offset: u32) -> Id<TypeDefinition> {
        let top = self.top.to_mut();
        *top.type_ids.entry(name.clone()).or_insert_with(|| {
            self.forward.definitions.push((offset, State::Found));
            let (name_at, at) = Default::default();
            push(&mut top.types, TypeDefinition { name, ty: Type::ERROR, name_at, at })
        })
    }

    /// Reads a later definition in silence. It is read again, aloud, when its turn comes.
    fn read_ahead(&mut self, id: Id<TypeDefinition>, offset: u32) -> Read<Type> {
        if let Some(ty) = self.forward.provisional.get(&id) {
            self.forward.met_open = true;
            return Ok(*ty);
        }
        let (token, previous) = (self.token, self.previous);
        let (problems, mentions) = (self.pool.problems.len(), self.pool.mentions.len());
        self.jump(offset);
        let ty = self.type_body(id).unwrap_or(Type::ERROR);
        let too_deep = self.pool.problems.drain(problems..).any(|problem| problem.code == codes::LIMIT);
        self.pool.mentions.truncate(mentions);
        (self.token, self.previous) = (token, previous);
        if too_deep { self.too_deep(self.extent(previous)) } else { Ok(ty) }
    }

    /// What follows the word `type`.
    fn type_body(&mut self, id: Id<TypeDefinition>) -> Read<Type> {
        let name = self.top[id].name.clone();
        let outer_met_open = std::mem::take(&mut self.forward.met_open);
        self.forward.definitions[id.index()].1 = State::Open;
        self.forward.open += 1;
        let (first, opaque) = (self.here(), Type::new(TypeKind::Opaque(&name)));
        let mut result = match self.eat_word("opaque") {
            true => Ok(opaque),
            false if self.at_struct() => self.struct_type(Some(&name)),
            false => self.ty(),
        };
        if self.forward.met_open && result.as_ref().is_ok_and(|ty| holds(*ty, opaque)) {
            result =
                self.fail(codes::TYPE, self.since(first), format!("`%{name}` contains itself: use `ptr`"));
        }
        let ty = *result.as_ref().unwrap_or(&Type::ERROR);
        self.forward.open -= 1;
        if self.forward.open == 0 {
            self.forward.provisional.clear();
            self.forward.met_open = false;
        }
        if self.forward.met_open {
            self.forward.provisional.insert(id, ty);
        }
        self.forward.definitions[id.index()].1 =
            if self.forward.met_open { State::Found } else { State::Known };
        self.forward.met_open |= outer_met_open;
        self.top.to_mut().types[id.index()].ty = ty;
        result
    }

    /// `%name = type ...`.
    pub(super) fn type_definition(&mut self) -> Read<()> {
        let token = self.advance();
        let (name, name_at) = (self.name(token)?, self.extent(token));
        self.expect(b'=')?;
        self.expect_word("type")?;
        let offset = self.previous.end;
        let id = self.add_type(name.clone(), offset);
        if self.forward.definitions[id.index()].0 != offset {
            self.redefined(format!("%{name}"), name_at, self.top[id].name_at);
            return Err(Failed);
        }
        self.forward.cursor = self.forward.cursor.max(offset);
        let result = self.type_body(id);
        let at = self.since(name_at);
        let definition = &mut self.top.to_mut().types[id.index()];
        (definition.name_at, definition.at) = (name_at, at);
        result.map(drop)
    }
}

/// The type that one word stands for, other than `ptr`.
#[inline]
fn simple_type(word: &[u8]) -> Option<Type> {
    Some(match word {
        [b'i', digits @ ..] if digits.len() <= 9 => {
            let add =
                |sum: u32, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0'));
            Type::int(digits.iter().try_fold(0, add).filter(|width| (1..=Type::MAX_WIDTH).contains(width))?)
        }
        b"void" => Type::VOID,
        b"label" => Type::LABEL,
        b"metadata" => Type::METADATA,
        b"token" => Type::TOKEN,
        b"x86_amx" => Type::AMX,
        _ => Type::float(FloatKind::parse(word)?),
    })
}

/// Whether a word is a whole type.
pub fn is_type_word(word: &[u8]) -> bool {
    word == b"ptr" || simple_type(word).is_some()
}

fn is_member(ty: Type) -> bool {
    !ty.is_function() && ![Type::LABEL, Type::METADATA, Type::TOKEN].contains(&ty)
}

/// Whether `inner`, which has no size, is laid out inside `ty`.
fn holds(ty: Type, inner: Type) -> bool {
    let (mut pending, mut seen) = (vec![ty], rustc_hash::FxHashSet::default());
    while let Some(ty) = pending.pop() {
        match ty.kind() {
            _ if ty == inner => return true,
            _ if ty.is_sized() || !seen.insert(ty) => {}
            TypeKind::Array { element, .. } => pending.push(element),
            TypeKind::Struct { fields, .. } => pending.extend(fields),
            _ => {}
        }
    }
    false
}
