//! Reads everything outside function bodies, and finds where each body lies.

use std::borrow::Cow;
use std::ops::Range;

use super::lexer::{TokenKind, closing_brace, tokens};
use super::{Failed, Parser, Read, push};
use crate::model::*;
use crate::{DataLayout, codes};

/// Reads `text` from `start`. Also gives the range of each body, braces included.
pub(crate) fn read_top_level(text: &[u8], start: u32) -> (TopLevel, Vec<Range<u32>>) {
    let parser = Parser::new(text, start, start, Cow::Owned(TopLevel::default()));
    let mut reader =
        Reader { parser, bodies: Vec::new(), next_number: 0, has_layout: false, in_preamble: true };
    while reader.parser.token.kind != TokenKind::End {
        let first = reader.parser.token;
        if reader.entity().is_err() {
            reader.parser.recover(first, starts_entity);
        }
    }
    let Parser { top, mut pool, .. } = reader.parser;
    let mut top = top.into_owned();
    for operand in &mut pool.operands {
        if let Value::Constant(id) = operand.value
            && let Constant::Undeclared(name) = &pool.constants[id.index()]
        {
            operand.value = top.find(name).map_or(operand.value, Value::Global);
        }
    }
    top.pool = pool;
    (top, reader.bodies)
}

struct Reader<'a> {
    parser: Parser<'a>,
    bodies: Vec<Range<u32>>,
    /// Of the next unnamed global.
    next_number: u32,
    has_layout: bool,
    /// Whether only `target` and `source_filename` have come so far.
    in_preamble: bool,
}

fn starts_entity(parser: &Parser<'_>) -> bool {
    let words = ["define", "declare", "attributes", "module", "source_filename"];
    parser.at_definition() && (parser.token.kind != TokenKind::Local || is_type_definition(parser))
        || words.iter().any(|word| word.as_bytes() == parser.word())
}

fn is_type_definition(parser: &Parser<'_>) -> bool {
    tokens(parser.text, parser.token.end as usize).nth(1).is_some_and(|word| parser.text_of(word) == b"type")
}

fn starts_unnamed_global(word: &[u8]) -> bool {
    matches!(word, b"global" | b"constant") || Linkage::parse(word).is_some()
}

impl Reader<'_> {
    fn entity(&mut self) -> Read<()> {
        let parser = &mut self.parser;
        let word = parser.word();
        self.in_preamble &= matches!(word, b"target" | b"source_filename");
        match (parser.token.kind, word) {
            (TokenKind::MetadataNumber | TokenKind::Mark(b'!'), _) => parser.numbered_node(),
            (TokenKind::MetadataName, _) => parser.named_metadata(),
            (TokenKind::Local, _) => parser.type_definition(),
            (TokenKind::Comdat, _) => parser.comdat_definition(),
            (TokenKind::Summary, _) => parser.summary(),
            (TokenKind::Global, _) => self.variable(),
            (_, b"define" | b"declare") => self.function(),
            (_, b"attributes") => parser.attribute_group(),
            (_, b"target") => self.target(),
            (_, b"uselistorder" | b"uselistorder_bb") => parser.use_list_order(),
            _ if parser.eat_word("source_filename") => {
                parser.expect(b'=').and_then(|()| parser.quoted()).map(drop)
            }
            _ if parser.eat_word("module") => {
                parser.expect_word("asm")?;
                let line = parser.quoted()?;
                parser.top.to_mut().assembly.push(line);
                Ok(())
            }
            _ if starts_unnamed_global(word) => {
                parser.fail(codes::REMOVED, parser.here(), "a global needs `@name =` first")
            }
            _ => {
                parser.previous.kind = TokenKind::End;
                parser.expected("a definition or a declaration")
            }
        }
    }

    fn target(&mut self) -> Read<()> {
        let parser = &mut self.parser;
        if !self.in_preamble {
            parser.report(
                codes::SYNTAX,
                parser.here(),
                "`target` must come before all definitions and declarations",
            );
        }
        parser.advance();
        let is_triple = parser.eat_word("triple");
        if !is_triple && !parser.eat_word("datalayout") {
            return parser.expected("`triple` or `datalayout`");
        }
        parser.expect(b'=')?;
        let quoted = parser.quoted()?;
        let text = String::from_utf8_lossy(&quoted.bytes).into_owned();
        if is_triple {
            let top = parser.top.to_mut();
            if !self.has_layout {
                top.layout = DataLayout::for_triple(&text);
            }
            top.triple = Some(quoted);
        } else if !text.is_empty() {
            self.has_layout = true;
            match DataLayout::parse(&text) {
                Ok(layout) => parser.top.to_mut().layout = layout,
                Err((part, why)) => {
                    parser.report(codes::DATA_LAYOUT, quoted.at, format!("in `{part}`: {why}"))
                }
            }
        }
        Ok(())
    }

    fn variable(&mut self) -> Read<()> {
        let parser = &mut self.parser;
        let (mut global, token) = (parser.blank_global(), parser.advance());
        parser.name_global(&mut global, token)?;
        parser.expect(b'=')?;
        let result = parser.variable_or_alias(&mut global);
        self.add(global);
        result
    }

    fn function(&mut self) -> Read<()> {
        let parser = &mut self.parser;
        let (first, mut global) = (parser.token, parser.blank_global());
        let result = parser.function_header(&mut global);
        if result.is_err() && global.name_at.start == global.name_at.end {
            let mut line = tokens(parser.text, first.end as usize).take_while(|token| !token.starts_line);
            let name = line.find(|token| token.kind == TokenKind::Global).ok_or(Failed)?;
            parser.name_global(&mut global, name)?;
        }
        if let GlobalKind::Function(function) = &mut global.kind
            && parser.text_of(first) == b"define"
        {
            let open = parser.token;
            let (Ok(end) | Err(end)) = closing_brace(parser.text, open.start as usize);
            let (cut, top) = (parser.here().start, parser.top.to_mut());
            top.definitions.push((Id::new(top.globals.len()), cut));
            function.body = Some(self.bodies.len());
            self.bodies.push(open.start..end as u32);
            parser.origin += end as u32 - open.end;
            parser.jump(end as u32);
        }
        self.add(global);
        result
    }

    fn add(&mut self, mut global: Global) {
        let parser = &mut self.parser;
        global.at = parser.since(global.at);
        if let Name::Number(number) = &mut global.name {
            *number = if *number == u32::MAX { self.next_number } else { *number };
            self.next_number = parser.count(self.next_number, *number, global.name_at, '@');
        }
        match parser.top.find(&global.name) {
            Some(_) if global.name.text().is_none() => {}
            Some(first) => {
                parser.redefined(format!("@{}", global.name), global.name_at, parser.top[first].name_at)
            }
            None => {
                let top = parser.top.to_mut();
                top.global_ids.insert(global.name.clone(), Id::new(top.globals.len()));
            }
        }
        push(&mut parser.top.to_mut().globals, global);
    }
}

impl Parser<'_> {
    fn numbered_node(&mut self) -> Read<()> {
        let token = self.advance();
        let number =
            if token.kind == TokenKind::MetadataNumber { self.id_number(token)? } else { self.number()? };
        let name_at = self.since(self.extent(token));
        self.expect(b'=')?;
        let distinct = self.eat_word("distinct");
        let node = self.node(distinct).ok();
        match self.top.nodes.get(&number) {
            Some(first) => self.redefined(format!("!{number}"), name_at, first.name_at),
            None => drop(self.top.to_mut().nodes.insert(number, NumberedNode { node, name_at })),
        }
        node.map(drop).ok_or(Failed)
    }

    fn named_metadata(&mut self) -> Read<()> {
        let token = self.advance();
        b"=!{".iter().try_for_each(|mark| self.expect(*mark))?;
        let nodes = self.field_list(b'}', |parser| {
            let (first, value) = (parser.here(), parser.node_reference()?);
            Ok(Field { name: "", value, at: parser.since(first) })
        })?;
        let named =
            NamedMetadata { name: to_text(&self.text_of(token)[1..]), name_at: self.extent(token), nodes };
        self.top.to_mut().named_metadata.push(named);
        Ok(())
    }

    fn comdat_definition(&mut self) -> Read<()> {
        let token = self.advance();
        let (name, name_at) = (self.name(token)?, self.extent(token));
        let id = self.comdat(name.clone(), name_at);
        if self.top[id].selection.is_some() {
            self.redefined(format!("${name}"), name_at, self.top[id].name_at);
        }
        self.top.to_mut().comdats[id.index()] =
            Comdat { name, name_at, selection: Some(ComdatSelection::Any) };
        self.expect(b'=')?;
        self.expect_word("comdat")?;
        let Some(selection) = self.keyword(ComdatSelection::parse) else {
            return self.expected("`any`, `exactmatch`, `largest`, `nodeduplicate` or `samesize`");
        };
        self.top.to_mut().comdats[id.index()].selection = Some(selection);
        Ok(())
    }

    fn attribute_group(&mut self) -> Read<()> {
        let first = self.here();
        self.advance();
        let token = self.take(TokenKind::Group, "a number such as `#0`")?;
        let (number, start) = (self.id_number(token)?, self.pool.attributes.len());
        self.expect(b'=')?;
        self.expect(b'{')?;
        while self.attribute(Slot::Function, true)? {}
        let closed = self.eat(b'}');
        let group = AttributeGroup {
            members: self.attributes_since(start),
            name_at: self.extent(token),
            at: self.since(first),
        };
        if closed && group.members.is_empty() {
            self.report(codes::ATTRIBUTE, group.name_at, "a group needs at least one attribute");
        }
        self.top.to_mut().groups.insert(number, group);
        if closed { Ok(()) } else { self.expected("an attribute or `}`") }
    }

    /// An entry of a ThinLTO summary, which says nothing about the module's own meaning.
    fn summary(&mut self) -> Read<()> {
        self.advance();
        self.expect(b'=')?;
        let kinds = ["gv:", "module:", "typeid:", "typeidCompatibleVTable:", "flags:", "blockcount:"];
        if !self.eat_if(kinds.iter().any(|kind| kind.as_bytes() == self.text_of(self.token))) {
            return self.expected("a kind of summary entry, such as `gv:`");
        } else if self.token.kind == TokenKind::Int {
            return self.number::<u64>().map(drop);
        }
        self.expect(b'(')?;
        let mut depth = 1;
        while depth > 0 {
            match self.advance().kind {
                TokenKind::Mark(b'(') => depth += 1,
                TokenKind::Mark(b')') => depth -= 1,
                TokenKind::End => return self.expected("`)`"),
                _ => {}
            }
        }
        Ok(())
    }

    /// Orders the uses of a value, which only LLVM's passes can notice.
    pub(super) fn use_list_order(&mut self) -> Read<()> {
        let (first, directive) = (self.here(), self.advance());
        let operand = match self.text_of(directive) {
            b"uselistorder" => self.typed()?,
            _ => {
                let address = self.block_address(Type::ERROR)?;
                if let Constant::BlockAddress { label: Name::Number(_), label_at, .. } = address {
                    self.report(codes::SYNTAX, label_at, "`uselistorder_bb` needs a block with a name");
                }
                Operand { value: self.constant(address), ty: Type::ERROR, at: self.since(first) }
            }
        };
        b",{".iter().try_for_each(|mark| self.expect(*mark))?;
        let mut order: Vec<u32> = Vec::new();
        self.list(b'}', |parser| parser.number().map(|index| order.push(index)))?;
        let operand = self.keep(operand);
        self.pool.use_orders.push((operand, order.len() as u32));
        let was_sorted = order.is_sorted();
        order.sort_unstable();
        if was_sorted || !order.iter().copied().eq(0..order.len() as u32) {
            self.report(
                codes::SYNTAX,
                self.since(first),
                "the indices must be 0 to n-1, each once and in a new order",
            );
        }
        Ok(())
    }
}
