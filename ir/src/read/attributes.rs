//! Reads attributes, wherever they stand.

use super::lexer::TokenKind;
use super::{Parser, Read};
use crate::codes;
use crate::model::*;

const MAX_ALIGN: u64 = 1 << 32;
const FLOAT_CLASSES: &str = "all nan snan qnan inf ninf pinf norm nnorm pnorm sub nsub psub zero nzero pzero";
const ALLOCATION_KINDS: [&str; 6] = ["alloc", "realloc", "free", "uninitialized", "zeroed", "aligned"];

impl Parser<'_> {
    /// Adds the attributes that follow to the pool.
    #[inline]
    pub(super) fn attributes(&mut self, slot: Slot) -> Read<()> {
        while self.attribute(slot, false)? {}
        Ok(())
    }

    pub(super) fn attributes_since(&self, start: usize) -> List<Attribute> {
        List::new(start..self.pool.attributes.len())
    }

    /// Reads one attribute, if one is next. In a group, `align 8` is spelled `align=8`.
    pub(super) fn attribute(&mut self, slot: Slot, in_group: bool) -> Read<bool> {
        let (first, mut key) = (self.here(), AttributeKey::OTHER);
        let value = match self.token.kind {
            TokenKind::Word => {
                let Some(known) = self.keyword(AttributeKey::parse) else { return Ok(false) };
                key = known;
                if !key.applies_to(slot) {
                    let place = match slot {
                        Slot::Function => "a function",
                        Slot::Result => "a result",
                        Slot::Parameter(_) => "a parameter",
                    };
                    self.report(
                        codes::ATTRIBUTE,
                        first,
                        format!("`{}` does not apply to {place}", key.name()),
                    );
                }
                self.attribute_value(key, in_group)?
            }
            TokenKind::String => {
                let name = self.string()?;
                let value = if self.eat(b'=') { self.string()? } else { Default::default() };
                AttributeValue::Pair(Box::new((name, value)))
            }
            TokenKind::Group if slot == Slot::Function && !in_group => {
                let token = self.advance();
                let number = self.id_number(token)?;
                self.pool.mentions.push((first, Mention::AttributeGroup(number)));
                AttributeValue::Group(number)
            }
            _ => return Ok(false),
        };
        self.pool.attributes.push(Attribute { key, slot, value, at: self.since(first) });
        Ok(true)
    }

    fn attribute_value(&mut self, key: AttributeKey, in_group: bool) -> Read<AttributeValue> {
        let clamped = |number: u64| AttributeValue::Numbers(number.try_into().unwrap_or(u32::MAX), None);
        Ok(match key.argument() {
            Argument::Nothing => AttributeValue::None,
            Argument::Type => AttributeValue::Type(self.parenthesized(Self::ty)?),
            Argument::Alignment if self.at_mark(b'(') => clamped(self.parenthesized(Self::alignment)?),
            Argument::Alignment => {
                if in_group {
                    self.expect(b'=')?;
                }
                clamped(self.alignment()?)
            }
            Argument::Bytes => {
                let (first, bytes) = (self.here(), self.parenthesized(Self::number)?);
                if bytes == 0 {
                    self.report(codes::ATTRIBUTE, self.since(first), "the number of bytes cannot be zero");
                }
                clamped(bytes)
            }
            Argument::Numbers => self.parenthesized(|parser| {
                let first = parser.number()?;
                Ok(AttributeValue::Numbers(first, parser.eat(b',').then(|| parser.number()).transpose()?))
            })?,
            Argument::Special if key.name() == "uwtable" && !self.at_mark(b'(') => AttributeValue::None,
            Argument::Special => self.parenthesized(|parser| parser.special_argument(key.name()))?,
        })
    }

    /// A power of two, in bytes.
    pub(super) fn alignment(&mut self) -> Read<u64> {
        let (at, align) = (self.here(), self.number::<u64>()?);
        if align.is_power_of_two() && align <= MAX_ALIGN {
            return Ok(align);
        }
        self.report(
            codes::ACCESS,
            at,
            format!("an alignment is a power of two up to 2^32, which {align} is not"),
        );
        Ok(1)
    }

    /// Takes one of `choices`, which have spaces between them.
    fn one_of(&mut self, choices: &str) -> Read<()> {
        match self.eat_if(choices.split(' ').any(|choice| choice.as_bytes() == self.word())) {
            true => Ok(()),
            false => self.expected(&format!("one of `{}`", choices.replace(' ', "`, `"))),
        }
    }

    /// Takes `name:` for one of `names`, if that is next.
    fn eat_location(&mut self, names: &str) -> Read<bool> {
        let text = self.text_of(self.token);
        let found = self
            .eat_if(names.split(' ').any(|name| name.as_bytes() == text.strip_suffix(b":").unwrap_or(text)));
        if found && self.previous.kind == TokenKind::Word {
            self.expect(b':')?;
        }
        Ok(found)
    }

    fn special_argument(&mut self, name: &str) -> Read<AttributeValue> {
        match name {
            "range" => return self.range(),
            "uwtable" => self.one_of("sync async")?,
            "allockind" => self.allocation_kind()?,
            "initializes" => self.byte_ranges()?,
            "nofpclass" if self.token.kind == TokenKind::Int => {
                let at = self.here();
                if !(1..1024).contains(&self.number::<u64>()?) {
                    self.report(codes::ATTRIBUTE, at, "a mask of classes is from 1 to 1023");
                }
            }
            "nofpclass" => {
                self.one_of(FLOAT_CLASSES)?;
                while !self.at_mark(b')') {
                    self.one_of(FLOAT_CLASSES)?;
                }
            }
            "captures" => self.captures()?,
            _ => self.memory_effects()?,
        }
        Ok(AttributeValue::None)
    }

    fn captures(&mut self) -> Read<()> {
        let (mut has_result, mut previous) = (false, None);
        loop {
            if !has_result && self.eat_location("ret")? {
                (has_result, previous) = (true, None);
            }
            let (at, is_none) = (self.here(), self.word() == b"none");
            self.one_of("none address address_is_null provenance read_provenance")?;
            if previous.replace(is_none).is_some_and(|was_none| was_none || is_none) {
                self.report(codes::ATTRIBUTE, at, "`none` goes with nothing else");
            }
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    fn memory_effects(&mut self) -> Read<()> {
        let mut seen_location = false;
        loop {
            let has_location =
                self.eat_location("argmem inaccessiblemem errnomem target_mem0 target_mem1")?;
            if seen_location && !has_location {
                self.report(codes::ATTRIBUTE, self.here(), "the access with no location must come first");
            }
            seen_location |= has_location;
            self.one_of("none read write readwrite")?;
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    fn allocation_kind(&mut self) -> Read<()> {
        let (at, text) = (self.here(), self.string()?);
        let has = |kind: &&&str| text.split(',').any(|part| part == **kind);
        let count = |kinds: &[&str]| kinds.iter().filter(has).count();
        let message = match text.split(',').find(|part| !ALLOCATION_KINDS.contains(part)) {
            Some(unknown) => format!("`{unknown}` is not one of {}", ALLOCATION_KINDS.join(", ")),
            None if count(&ALLOCATION_KINDS[..3]) != 1 => {
                "give exactly one of alloc, realloc and free".to_owned()
            }
            None if count(&["free"]) > 0 && count(&ALLOCATION_KINDS[3..]) > 0 => {
                "free takes no modifier".to_owned()
            }
            None if count(&["zeroed", "uninitialized"]) == 2 => {
                "memory cannot be zeroed and uninitialized".to_owned()
            }
            None => return Ok(()),
        };
        self.report(codes::ATTRIBUTE, at, message);
        Ok(())
    }

    fn byte_ranges(&mut self) -> Read<()> {
        let mut previous_end = None;
        loop {
            let first = self.here();
            let (start, end): (i64, i64) = self.parenthesized(|parser| {
                let start = parser.number()?;
                parser.expect(b',')?;
                Ok((start, parser.number()?))
            })?;
            if start >= end || previous_end >= Some(start) {
                self.report(
                    codes::ATTRIBUTE,
                    self.since(first),
                    "ranges must rise, with gaps between, and not be empty",
                );
            }
            previous_end = Some(end);
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    fn range(&mut self) -> Read<AttributeValue> {
        let low = self.typed()?;
        self.expect(b',')?;
        let high = self.value(low.ty)?;
        match (self.pool.big_int(&low), self.pool.big_int(&high)) {
            (Some(start), Some(end)) if start != end || low.value == Value::Int(0) => {}
            _ if low.value == Value::Error => {}
            _ => self.report(codes::ATTRIBUTE, low.at.to(high.at), "a range needs two different integers"),
        }
        let bound = |operand| i64::try_from(self.pool.int(operand)?).ok();
        Ok(AttributeValue::Range(low.ty, bound(&low).zip(bound(&high)).map(|bounds| Box::new(bounds.into()))))
    }

    pub(super) fn convention(&mut self) -> Read<Convention> {
        let word = self.word();
        if let [b'c', b'c', digits @ ..] = word
            && digits.iter().all(u8::is_ascii_digit)
        {
            let token = self.advance();
            return Ok(Convention(if digits.is_empty() {
                self.number()?
            } else {
                self.digits(token, digits)?
            }));
        }
        let convention = self.keyword(Convention::parse).unwrap_or_default();
        if word == b"riscv_vls_cc" && self.at_mark(b'(') {
            self.parenthesized(Self::number::<u32>)?;
        }
        Ok(convention)
    }
}
