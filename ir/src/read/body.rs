//! Reads a function's body: its blocks, and the names of its values.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::lexer::{Token, TokenKind, closing_brace, tokens};
use super::{Failed, Parser, Read, Spelling, push};
use crate::codes;
use crate::model::*;

/// The names of one function. A name gets its local when it is first met, as a use or as a definition.
pub(super) struct Locals<'a> {
    all: Vec<Local>,
    /// By number, for the numbers that a body of this length could count up to.
    numbered: Vec<Option<Id<Local>>>,
    others: FxHashMap<Spelling<'a>, Id<Local>>,
    next_number: u32,
}

impl<'a> Locals<'a> {
    #[inline]
    fn id(&mut self, spelling: Spelling<'a>, at: Extent) -> Id<Local> {
        let all = &mut self.all;
        let mut add = |name| push(all, Local { name, kind: LocalKind::Undefined, ty: Type::ERROR, at });
        match spelling {
            Spelling::Number(number) if (number as usize) < self.numbered.len() => {
                *self.numbered[number as usize].get_or_insert_with(|| add(Name::Number(number)))
            }
            _ => *self.others.entry(spelling).or_insert_with_key(|spelling| add(spelling.to_name())),
        }
    }
}

/// Reads the body of `function`, which is `range` of `text`.
pub(crate) fn read_body(text: &[u8], range: Range<u32>, top: &TopLevel, function: &Function) -> Body {
    let origin = range.start.wrapping_sub(Extent::BODY);
    let mut parser = Parser::new(&text[..range.end as usize], range.start, origin, Cow::Borrowed(top));
    // Growing a vector copies it, so start with the room that a compiler's output of this length takes.
    let lines = range.len() / 40 + 2;
    parser.pool.operands.reserve(lines * 2);
    let (all, numbered) = (Vec::with_capacity(lines), vec![None; lines * 2]);
    parser.locals = Some(Locals { all, numbered, others: FxHashMap::default(), next_number: 0 });
    let body = Body { instructions: Vec::with_capacity(lines), ..Body::default() };
    let mut reader = Reader { parser, body, open: false, has_ordered: false };
    reader.parameters(function);
    reader.blocks();
    let Reader { parser, mut body, .. } = reader;
    let has_syntax_error = parser.pool.problems.iter().any(|problem| problem.code == codes::SYNTAX);
    let has_stray_quote = || {
        let mut tokens = tokens(parser.text, range.start as usize);
        tokens.any(|token| token.kind == TokenKind::Invalid && text[token.start as usize] == b'"')
    };
    body.is_unclosed =
        has_syntax_error && (closing_brace(text, range.start as usize).is_err() || has_stray_quote());
    Body { locals: parser.locals.map(|locals| locals.all).unwrap_or_default(), pool: parser.pool, ..body }
}

struct Reader<'a> {
    parser: Parser<'a>,
    body: Body,
    /// Whether the last block still lacks its terminator.
    open: bool,
    /// Whether the last statement was a `uselistorder`.
    has_ordered: bool,
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn use_local(&mut self, token: Token) -> Read<Value> {
        let (spelling, at) = (self.spelling(token)?, self.extent(token));
        match &mut self.locals {
            Some(locals) => Ok(Value::Local(locals.id(spelling, at))),
            None => self.fail(codes::CONSTANT, at, "a local value cannot be used outside a function"),
        }
    }

    fn locals(&mut self) -> &mut Locals<'a> {
        self.locals.as_mut().expect("only a body defines locals")
    }

    /// Defines a local. With no name it takes the next number.
    fn define(&mut self, name: Option<Spelling<'a>>, kind: LocalKind, ty: Type, at: Extent) -> Id<Local> {
        let next = self.locals().next_number;
        let spelling = name.filter(|name| !name.is_empty()).unwrap_or(Spelling::Number(next));
        if let Spelling::Number(number) = spelling {
            self.locals().next_number = self.count(next, number, at, '%');
        }
        let id = self.locals().id(spelling, at);
        let local = &mut self.locals().all[id.index()];
        if local.kind == LocalKind::Undefined {
            (local.kind, local.ty, local.at) = (kind, ty, at);
            return id;
        }
        let (name, first) = (local.name.clone(), local.at);
        if name.text().is_some() {
            self.redefined(format!("%{name}"), at, first);
        }
        // Later uses mean the later definition, which is how renumbering can mend a pasted line.
        let (twin, locals) = (Local { name, kind, ty, at }, self.locals());
        let later = push(&mut locals.all, twin);
        let numbered = match &locals.all[id.index()].name {
            Name::Number(number) => locals.numbered.get_mut(*number as usize),
            Name::Text(_) => None,
        };
        numbered.into_iter().for_each(|slot| *slot = Some(later));
        later
    }
}

impl<'a> Reader<'a> {
    fn parameters(&mut self, function: &'a Function) {
        for parameter in &function.parameters {
            let spelling = match &parameter.name {
                // The header has reported any that are out of order.
                Name::Number(number) => Spelling::Number(self.parser.locals().next_number.max(*number)),
                Name::Text(text) => Spelling::Text(unescape(text.as_bytes())),
            };
            self.parser.define(Some(spelling), LocalKind::Parameter, parameter.ty, parameter.name_at);
        }
    }

    fn blocks(&mut self) {
        let open = self.parser.advance();
        while !self.at_end() {
            let first = self.parser.token;
            if self.statement().is_err() {
                self.parser.recover(first, starts_statement);
            }
        }
        let parser = &mut self.parser;
        if parser.token.kind == TokenKind::End && parser.text.last() != Some(&b'}') {
            parser.report(codes::SYNTAX, parser.extent(open), "this body has no closing `}`");
        } else if self.body.blocks.is_empty() && parser.pool.problems.is_empty() {
            parser.report(
                codes::CONTROL_FLOW,
                parser.extent(open),
                "a body needs at least one block, such as `unreachable`",
            );
        } else {
            self.end_block();
        }
    }

    fn at_end(&self) -> bool {
        let token = self.parser.token;
        token.kind == TokenKind::End
            || self.parser.at_mark(b'}') && token.end as usize == self.parser.text.len()
    }

    fn statement(&mut self) -> Read<()> {
        let parser = &mut self.parser;
        if std::mem::take(&mut self.has_ordered) && parser.word() != b"uselistorder" {
            parser.report(codes::SYNTAX, parser.here(), "only another `uselistorder` can follow one");
        }
        match parser.token.kind {
            TokenKind::Label => {
                let token = parser.advance();
                let (name, at) = (parser.spelling(token)?, parser.extent(token));
                self.end_block();
                self.start_block(Some(name), Extent { end: at.end - 1, ..at });
                Ok(())
            }
            TokenKind::Word if parser.word() == b"uselistorder" => {
                parser.use_list_order().map(|()| self.has_ordered = true)
            }
            kind => {
                if !self.open {
                    let start = parser.here().start;
                    self.start_block(None, Extent { start, end: start });
                }
                if kind == TokenKind::Record { self.record() } else { self.instruction() }
            }
        }
    }

    fn start_block(&mut self, name: Option<Spelling<'a>>, at: Extent) {
        let label =
            self.parser.define(name, LocalKind::Block(Id::new(self.body.blocks.len())), Type::LABEL, at);
        let start = self.body.instructions.len();
        self.body.blocks.push(Block { label, instructions: List::new(start..start) });
        self.open = true;
    }

    fn end_block(&mut self) {
        let (Some(block), true) = (self.body.blocks.last(), self.open) else { return };
        let label = self.parser.locals().all[block.label.index()].clone();
        let last = self.body[block.instructions].last();
        if last.is_none_or(|last| last.detail != Detail::Unreadable) {
            let message =
                format!("block `%{}` ends here with no terminator, such as `br` or `ret`", label.name);
            self.parser.report(codes::CONTROL_FLOW, last.map_or(label.at, |last| last.at), message);
        }
    }

    fn record(&mut self) -> Read<()> {
        let parser = &mut self.parser;
        let first = parser.here();
        let Some(kind) = RecordKind::parse(parser.text_of(parser.token)) else {
            return parser.fail(codes::SYNTAX, first, "this is not a debug record, such as `#dbg_value`");
        };
        parser.advance();
        parser.expect(b'(')?;
        let arguments = parser.field_list(b')', |parser| parser.metadata(true))?;
        let at = parser.since(first);
        let wanted = match kind {
            RecordKind::Label => 2,
            RecordKind::Assign => 7,
            _ => 4,
        };
        if arguments.len() != wanted {
            return parser.fail(
                codes::SYNTAX,
                at,
                format!("`{kind}` takes {wanted} arguments, not {}", arguments.len()),
            );
        }
        // The first argument is a value, and so is the address of an assignment.
        for (index, id) in arguments.ids().enumerate() {
            let Field { value, at, .. } = &parser.pool[id];
            let takes_value = kind != RecordKind::Label && index % 4 == 0;
            if !takes_value && !matches!(value, Metadata::Node(_) | Metadata::Numbered(_)) {
                parser.report(codes::METADATA, *at, "this must be a metadata node");
            }
        }
        self.body.records.push(DebugRecord {
            kind,
            before: Id::new(self.body.instructions.len()),
            arguments,
            at,
        });
        Ok(())
    }

    fn instruction(&mut self) -> Read<()> {
        let parser = &mut self.parser;
        let (first, id) = (parser.here(), Id::new(self.body.instructions.len()));
        let name = match parser.eat_if(parser.token.kind == TokenKind::Local) {
            true => Some(parser.spelling(parser.previous)?),
            false => None,
        };
        let mut opcode = Opcode::Freeze;
        let read = name
            .as_ref()
            .map_or(Ok(()), |_| parser.expect(b'='))
            .and_then(|()| parser.instruction(&mut opcode));
        let result = read.as_ref().map(drop).map_err(|_| Failed);
        let mut instruction = read.unwrap_or_else(|_| parser.unreadable(opcode));
        instruction.at = parser.since(first);
        let ty = instruction.ty;
        if ty == Type::VOID && name.is_some() {
            let message = format!("this `{opcode}` gives no value, so it cannot have a name");
            parser.report(codes::TYPE, first, message);
        }
        if name.is_some() || ty != Type::VOID && result.is_ok() {
            let at = if name.is_some() { first } else { Extent { end: first.start, ..first } };
            let ty = if ty == Type::VOID { Type::ERROR } else { ty };
            instruction.result = Some(parser.define(name, LocalKind::Result(id), ty, at));
        }
        self.body.instructions.push(instruction);
        let block = self.body.blocks.last_mut().expect("a block was started");
        block.instructions = List::new(block.instructions.range().start..id.index() + 1);
        self.open = !opcode.is_terminator();
        result
    }
}

fn starts_statement(parser: &Parser<'_>) -> bool {
    match parser.token.kind {
        TokenKind::Label | TokenKind::Record => true,
        TokenKind::Local => parser.at_definition(),
        TokenKind::Mark(b'}') => parser.token.end as usize == parser.text.len(),
        _ => Opcode::parse(parser.word()).is_some() || super::calls::tail_marker(parser.word()).is_some(),
    }
}
