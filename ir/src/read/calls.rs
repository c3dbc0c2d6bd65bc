//! Reads calls of the three kinds, and the instructions of exception handling.

use smallvec::SmallVec;

use super::lexer::TokenKind;
use super::{Parser, Read, push};
use crate::codes;
use crate::model::*;

pub(super) fn tail_marker(word: &[u8]) -> Option<Flags> {
    match word {
        b"tail" => Some(Flags::TAIL),
        b"musttail" => Some(Flags::MUSTTAIL),
        b"notail" => Some(Flags::NOTAIL),
        _ => None,
    }
}

impl Parser<'_> {
    pub(super) fn call(&mut self, it: &mut Instruction) -> Read<()> {
        let (convention, attributes) = (self.convention()?, self.pool.attributes.len());
        self.attributes(Slot::Result)?;
        let space = self.address_space()?.unwrap_or(self.top.layout.program_space);
        let (first, written) = (self.here(), self.type_or_void()?);
        if !written.is_function() {
            self.check_result(written, self.since(first));
        }
        self.callee(Type::pointer(space))?;
        let (mut types, mut forwards) = (SmallVec::<[Type; 8]>::new(), false);
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if forwards {
                return parser.fail(codes::SYNTAX, parser.here(), "nothing can follow `...`");
            }
            forwards = parser.eat_if(parser.token.kind == TokenKind::Dots);
            if !forwards {
                types.push(parser.argument(Some(Slot::Parameter(types.len() as u32)))?);
            }
            Ok(())
        })?;
        self.attributes(Slot::Function)?;
        let (attributes, bundles) = (self.attributes_since(attributes), self.bundles()?);
        if it.opcode != Opcode::Call {
            self.expect_word("to")?;
            self.label()?;
        }
        match it.opcode {
            Opcode::Invoke => self.expect_word("unwind").and_then(|()| self.label())?,
            Opcode::CallBr => self.labels()?,
            _ => {}
        }
        let ty = match written.is_function() {
            true => written,
            false => Type::new(TypeKind::Function { result: written, parameters: &types, variadic: false }),
        };
        let call = Call { ty, convention, arguments: types.len() as u32, forwards, attributes, bundles };
        (it.ty, it.detail) = (ty.signature().0, Detail::Call(push(&mut self.pool.calls, call)));
        Ok(())
    }

    fn callee(&mut self, ty: Type) -> Read<()> {
        let first = self.here();
        if !self.eat_word("asm") {
            return self.operand_of(ty).map(drop);
        }
        for word in ["sideeffect", "alignstack", "inteldialect", "unwind"] {
            self.eat_word(word);
        }
        let (template, _, constraints) = (self.quoted()?, self.expect(b',')?, self.quoted()?);
        let assembly = InlineAssembly { template, constraints };
        let value = self.constant(Constant::Assembly(Box::new(assembly)));
        self.operands.push(Operand { value, ty, at: self.since(first) });
        Ok(())
    }

    /// An operand that may be metadata and, given a slot, may have attributes.
    fn argument(&mut self, slot: Option<Slot>) -> Read<Type> {
        let ty = self.ty()?;
        if ty != Type::METADATA {
            slot.map_or(Ok(()), |slot| self.attributes(slot))?;
            return self.operand_of(ty);
        }
        let field = self.metadata(true)?;
        let at = field.at;
        self.operands.push(Operand { value: Value::Metadata(push(&mut self.pool.fields, field)), ty, at });
        Ok(ty)
    }

    fn bundles(&mut self) -> Read<List<Bundle>> {
        let (first, start) = (self.here(), self.pool.bundles.len());
        if self.eat(b'[') {
            self.list(b']', |parser| {
                let (first, tag, mark) = (parser.here(), parser.string()?, parser.operands.len());
                parser.expect(b'(')?;
                parser.list(b')', |parser| parser.argument(None).map(drop))?;
                let operands = (parser.operands.len() - mark) as u32;
                parser.pool.bundles.push(Bundle { tag, operands, at: parser.since(first) });
                Ok(())
            })?;
            if self.pool.bundles.len() == start {
                self.report(codes::CALL, self.since(first), "a list of operand bundles cannot be empty");
            }
        }
        Ok(List::new(start..self.pool.bundles.len()))
    }

    pub(super) fn exception_handling(&mut self, it: &mut Instruction) -> Read<()> {
        if it.opcode == Opcode::LandingPad {
            it.ty = self.ty()?;
            it.flags.set(Flags::CLEANUP, self.eat_word("cleanup"));
            return self.clauses();
        }
        let is_pad = it.opcode.is_pad();
        self.expect_word(if is_pad { "within" } else { "from" })?;
        self.operand_of(Type::TOKEN)?;
        it.ty = if is_pad { Type::TOKEN } else { Type::VOID };
        match it.opcode {
            Opcode::CatchRet => return self.expect_word("to").and_then(|()| self.label()),
            Opcode::CatchSwitch => self.labels()?,
            Opcode::CleanupRet => {}
            _ => {
                return self
                    .expect(b'[')
                    .and_then(|()| self.list(b']', |parser| parser.argument(None).map(drop)));
            }
        }
        self.expect_word("unwind")?;
        if self.eat_word("to") {
            return self.expect_word("caller");
        }
        it.flags |= Flags::UNWINDS;
        self.label()
    }

    /// A `filter` is told from a `catch` by its array type.
    fn clauses(&mut self) -> Read<()> {
        while let word @ (b"catch" | b"filter") = self.word() {
            self.advance();
            let clause = self.typed_constant()?;
            let (suits, wanted) = match word {
                b"catch" => (clause.ty.is_pointer(), "a `catch` takes a pointer"),
                _ => (matches!(clause.ty.kind(), TypeKind::Array { .. }), "a `filter` takes an array"),
            };
            if !suits && !clause.ty.is_broken() {
                self.report(codes::EXCEPTION, clause.at, format!("{wanted}, not `{}`", clause.ty));
            }
            self.operands.push(clause);
        }
        Ok(())
    }
}
