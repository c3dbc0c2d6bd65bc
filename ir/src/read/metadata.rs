//! Reads metadata: tuples, records, and attachments.

use super::lexer::TokenKind;
use super::schema::{self, FieldRule, Record};
use super::{Parser, Read, push, small_int};
use crate::codes;
use crate::model::*;

impl Parser<'_> {
    /// Any metadata, as an unnamed field. Only an argument can wrap a local value.
    pub(super) fn metadata(&mut self, is_argument: bool) -> Read<Field> {
        let first = self.here();
        let value = match self.token.kind {
            TokenKind::Mark(b'!') if self.peek().kind == TokenKind::String => {
                self.advance();
                Metadata::String(self.string()?)
            }
            TokenKind::MetadataName if is_argument && self.text_of(self.token) == b"!DIArgList" => {
                self.advance();
                self.expect(b'(')?;
                let fields = self.field_list(b')', |parser| parser.nested(|parser| parser.metadata(true)))?;
                Metadata::Node(self.add_node("DIArgList", false, fields, first))
            }
            TokenKind::Mark(b'!') | TokenKind::MetadataName | TokenKind::MetadataNumber => {
                self.node_reference()?
            }
            _ => {
                let operand = if is_argument { self.typed()? } else { self.typed_constant()? };
                if operand.ty == Type::METADATA {
                    self.report(codes::METADATA, first, "metadata inside metadata takes no type");
                }
                Metadata::Value(self.keep(operand))
            }
        };
        Ok(Field { name: "", value, at: self.since(first) })
    }

    /// `!7`, or a node in place.
    pub(super) fn node_reference(&mut self) -> Read<Metadata> {
        let first = self.here();
        let number = match self.token.kind {
            TokenKind::MetadataNumber if !self.at_definition() => {
                let token = self.advance();
                self.id_number(token)?
            }
            TokenKind::Mark(b'!') if self.peek().kind == TokenKind::Int => {
                self.advance();
                self.number()?
            }
            _ => return self.nested(|parser| parser.node(false)).map(Metadata::Node),
        };
        self.pool.mentions.push((self.since(first), Mention::Metadata(number)));
        Ok(Metadata::Numbered(number))
    }

    pub(super) fn node(&mut self, distinct: bool) -> Read<Id<Node>> {
        let first = self.here();
        if self.eat(b'!') {
            let fields = self.tuple()?;
            return Ok(self.add_node("", distinct, fields, first));
        }
        let token = self.take(TokenKind::MetadataName, "a metadata node")?;
        let name = &self.text_of(token)[1..];
        let Some(record) = schema::records().iter().find(|record| record.name.as_bytes() == name) else {
            let shown = self.shown(token);
            let problem =
                Problem::error(codes::SYNTAX, first, format!("`{shown}` is not a kind of metadata node"));
            self.pool.problems.push(problem.suggest(
                "!",
                &shown[1..],
                schema::records().iter().map(|record| record.name),
            ));
            return Err(super::Failed);
        };
        self.expect(b'(')?;
        let fields = match record.name {
            "DIArgList" => {
                return self.fail(
                    codes::METADATA,
                    first,
                    "`!DIArgList` can only be an argument in a function",
                );
            }
            "DIExpression" => self.field_list(b')', Self::expression_element)?,
            _ => self.field_list(b')', |parser| parser.named_field(record))?,
        };
        self.check_record(record, distinct, fields, first);
        Ok(self.add_node(record.name, distinct, fields, first))
    }

    fn add_node(
        &mut self,
        kind: &'static str,
        distinct: bool,
        fields: List<Field>,
        first: Extent,
    ) -> Id<Node> {
        let at = self.since(first);
        push(&mut self.pool.nodes, Node { kind, distinct, fields, at })
    }

    fn tuple(&mut self) -> Read<List<Field>> {
        self.expect(b'{')?;
        self.field_list(b'}', Self::metadata_or_null)
    }

    fn metadata_or_null(&mut self) -> Read<Field> {
        let at = self.here();
        if self.eat_word("null") {
            Ok(Field { name: "", value: Metadata::Null, at })
        } else {
            self.metadata(false)
        }
    }

    pub(super) fn field_list(
        &mut self,
        close: u8,
        mut field: impl FnMut(&mut Self) -> Read<Field>,
    ) -> Read<List<Field>> {
        let mark = self.fields.len();
        self.list(close, |parser| field(parser).map(|field| parser.fields.push(field)))?;
        let start = self.pool.fields.len();
        self.pool.fields.extend(self.fields.drain(mark..));
        Ok(List::new(start..self.pool.fields.len()))
    }

    fn expression_element(&mut self) -> Read<Field> {
        let (at, word) = (self.here(), self.word());
        let value = match self.eat_if(word.starts_with(b"DW_OP_") || schema::is_keyword("DW_ATE_", word)) {
            true => Metadata::Words(to_text(word)),
            false => Metadata::Number(self.number::<u64>()? as i64),
        };
        Ok(Field { name: "", value, at })
    }

    fn named_field(&mut self, record: &Record) -> Read<Field> {
        let token = self.take(TokenKind::Label, "a field's name")?;
        let name = &self.text_of(token)[..token.range().len() - 1];
        let Some(rule) = record.fields.iter().find(|rule| rule.name.as_bytes() == name) else {
            let (name, at) = (String::from_utf8_lossy(name), self.extent(token));
            let message = format!("`!{}` has no field `{name}`", record.name);
            let problem = Problem::error(codes::METADATA, Extent { end: at.end - 1, ..at }, message);
            self.pool.problems.push(problem.suggest("", &name, record.fields.iter().map(|rule| rule.name)));
            return Err(super::Failed);
        };
        let (first, value) = (self.here(), self.field_value(rule)?);
        Ok(Field { name: rule.name, value, at: self.since(first) })
    }

    fn field_value(&mut self, rule: &FieldRule) -> Read<Metadata> {
        let first = self.here();
        Ok(match rule.kind {
            "i" | "m" if self.token.kind == TokenKind::Int => {
                let token = self.advance();
                Metadata::Number(small_int(self.text_of(token)).unwrap_or_default() as i64)
            }
            "M" if self.token.kind == TokenKind::Int => Metadata::Number(self.number()?),
            "N" if self.word() == b"null" => {
                return self.fail(codes::METADATA, first, format!("`{}` cannot be null", rule.name));
            }
            "n" | "N" | "m" | "M" => self.metadata_or_null()?.value,
            "s" => Metadata::String(self.string()?),
            "b" if self.eat_word("true") => Metadata::Number(1),
            "b" if self.eat_word("false") => Metadata::Number(0),
            "b" => return self.expected("`true` or `false`"),
            "u8" => Metadata::Number(self.number::<u8>()?.into()),
            "u16" => Metadata::Number(self.number::<u16>()?.into()),
            "u32" => Metadata::Number(self.number::<u32>()?.into()),
            "u64" | "i" => Metadata::Number(self.number::<u64>()? as i64),
            "{" => {
                let fields = self.nested(Self::tuple)?;
                Metadata::Node(self.add_node("", false, fields, first))
            }
            _ => self.keywords(rule)?,
        })
    }

    /// A keyword or a number; for flags, several with `|` between them.
    fn keywords(&mut self, rule: &FieldRule) -> Read<Metadata> {
        let start = self.token.start as usize;
        loop {
            if self.token.kind == TokenKind::Int && rule.kind.starts_with("DW_") {
                return Ok(Metadata::Number(self.number::<u16>()?.into()));
            } else if self.token.kind == TokenKind::Int {
                self.number::<u32>()?;
            } else if !self.eat_if(schema::is_keyword(rule.kind, self.word())) {
                return self.expected(&format!("a known value for `{}`", rule.name));
            }
            if !(rule.kind.ends_with("Flag") && self.eat(b'|')) {
                return Ok(Metadata::Words(to_text(&self.text[start..self.previous.end as usize])));
            }
        }
    }

    fn check_record(&mut self, record: &Record, distinct: bool, fields: List<Field>, at: Extent) {
        let (fields, problems) = (&self.pool.fields[fields.range()], &mut self.pool.problems);
        let find = |name: &str| fields.iter().find(|field| field.name == name);
        let mut report = |at, message: String| problems.push(Problem::error(codes::METADATA, at, message));
        for rule in record.fields.iter().filter(|rule| rule.required && find(rule.name).is_none()) {
            report(at, format!("`!{}` needs the field `{}`", record.name, rule.name));
        }
        for field in fields.iter().filter(|field| !field.name.is_empty()) {
            if find(field.name).is_some_and(|first| first.at != field.at) {
                report(field.at, format!("`{}` is given twice", field.name));
            }
        }
        for field in fields {
            let rule = match (record.name, field.name, &field.value) {
                ("DISubrange", "count", Metadata::Null) => "cannot be null",
                ("DIGlobalVariable", "name", Metadata::String(name)) if name.is_empty() => "cannot be empty",
                (_, "emissionKind", Metadata::Words(kind))
                    if kind.parse::<u32>().is_ok_and(|kind| kind > 3) =>
                {
                    "is from 0 to 3"
                }
                _ => continue,
            };
            report(field.at, format!("`{}` {rule}", field.name));
        }
        let must_be_distinct = match (record.name, find("spFlags").map(|field| &field.value)) {
            ("DISubprogram", Some(Metadata::Words(flags))) => flags.contains("DISPFlagDefinition"),
            ("DISubprogram", _) => {
                find("isDefinition").is_none_or(|field| field.value != Metadata::Number(0))
            }
            (name, _) => matches!(name, "DICompileUnit" | "DIAssignID"),
        };
        if must_be_distinct && !distinct {
            report(at, format!("this `!{}` must be `distinct`", record.name));
        }
        if record.name == "DICompileUnit"
            && find("language").is_some() == find("sourceLanguageName").is_some()
        {
            report(at, "give one of `language` and `sourceLanguageName`".to_owned());
        }
        if let (Some(version), None) = (find("sourceLanguageVersion"), find("sourceLanguageName")) {
            report(version.at, "`sourceLanguageVersion` needs `sourceLanguageName`".to_owned());
        }
        if record.name == "DIFile" && find("checksum").is_some() != find("checksumkind").is_some() {
            report(at, "`checksum` and `checksumkind` go together".to_owned());
        }
    }

    /// `!kind !7`.
    pub(super) fn attachment(&mut self) -> Read<()> {
        let token = self.take(TokenKind::MetadataName, "a metadata attachment")?;
        let (kind, node) = (to_text(&self.text_of(token)[1..]), self.node_reference()?);
        self.pool.attachments.push(Attachment { kind, node, at: self.since(self.extent(token)) });
        Ok(())
    }

    pub(super) fn attachments_since(&self, start: usize) -> List<Attachment> {
        List::new(start..self.pool.attachments.len())
    }
}
