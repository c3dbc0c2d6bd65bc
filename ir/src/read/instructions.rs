//! Reads instructions, and works out the type of each result. Whether operands suit is the verifier's job.

use super::lexer::TokenKind;
use super::{Failed, Parser, Read};
use crate::codes;
use crate::model::*;

impl Parser<'_> {
    /// What follows any `%name =`. Sets `opcode` as soon as it is known.
    pub(super) fn instruction(&mut self, opcode: &mut Opcode) -> Read<Instruction> {
        let tail = self.keyword(super::calls::tail_marker);
        *opcode = match self.keyword(Opcode::parse) {
            Some(Opcode::Call) => Opcode::Call,
            _ if tail.is_some() => return self.expected("`call`"),
            Some(opcode) => opcode,
            None => return self.unknown_opcode(),
        };
        let mut instruction = self.operation(*opcode, false)?;
        instruction.flags |= tail.unwrap_or(Flags::empty());
        let attachments = self.pool.attachments.len();
        while self.eat(b',') {
            self.attachment()?;
        }
        instruction.attachments = self.attachments_since(attachments);
        Ok(instruction)
    }

    fn unknown_opcode<T>(&mut self) -> Read<T> {
        if self.token.kind != TokenKind::Word {
            if self.previous.kind != TokenKind::Mark(b'=') {
                self.previous.kind = TokenKind::End;
            }
            return self.expected("an instruction");
        }
        let word = self.shown(self.token);
        let problem = Problem::error(codes::SYNTAX, self.here(), format!("`{word}` is not an instruction"));
        self.pool.problems.push(problem.suggest("", &word, Opcode::ALL.iter().map(|opcode| opcode.name())));
        Err(Failed)
    }

    pub(super) fn unreadable(&self, opcode: Opcode) -> Instruction {
        Instruction { ty: Type::ERROR, detail: Detail::Unreadable, ..self.blank(opcode) }
    }

    #[inline]
    fn blank(&self, opcode: Opcode) -> Instruction {
        let (result, operands, attachments, at) = Default::default();
        Instruction {
            opcode,
            flags: Flags::empty(),
            ty: Type::VOID,
            result,
            operands,
            detail: Detail::None,
            attachments,
            at,
        }
    }

    /// What follows the opcode. A constant expression has parentheses, and a type before every operand.
    pub(super) fn operation(&mut self, opcode: Opcode, is_constant: bool) -> Read<Instruction> {
        let (mut it, mark) = (self.blank(opcode), self.operands.len());
        let allowed = opcode.flags();
        while let Some(flag) = self.keyword(Flags::parse) {
            if !allowed.contains(flag) {
                let message = format!("`{}` does not apply to `{opcode}`", self.shown(self.previous));
                self.report(codes::SYNTAX, self.extent(self.previous), message);
            }
            it.flags |= flag & allowed;
        }
        if matches!(opcode, Opcode::ICmp | Opcode::FCmp) {
            let Some(predicate) =
                self.keyword(|word| Predicate::parse(word).filter(|found| found.suits(opcode)))
            else {
                return self.expected(if opcode == Opcode::ICmp {
                    "a predicate such as `eq`"
                } else {
                    "a predicate such as `oeq`"
                });
            };
            it.detail = Detail::Predicate(predicate);
        }
        if is_constant {
            if self.eat_word("inrange") {
                let first = self.here();
                let (start, (), end) = self.parenthesized(|parser| {
                    Ok((parser.number::<i64>()?, parser.expect(b',')?, parser.number::<i64>()?))
                })?;
                if start >= end {
                    self.report(codes::CONSTANT, self.since(first), "a range must end after its start");
                }
            }
            self.parenthesized(|parser| parser.computation(&mut it, true))?;
        } else if opcode.is_terminator() {
            self.terminator(&mut it)?;
        } else {
            self.computation(&mut it, false)?;
        }
        it.operands = self.close_operands(mark);
        Ok(it)
    }

    /// Reads a typed operand into the open list, and gives its type.
    #[inline]
    pub(super) fn operand(&mut self) -> Read<Type> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    #[inline]
    pub(super) fn operand_of(&mut self, ty: Type) -> Read<Type> {
        let operand = self.value(ty)?;
        self.operands.push(operand);
        Ok(ty)
    }

    #[inline]
    fn next_operand(&mut self) -> Read<Type> {
        self.expect(b',')?;
        self.operand()
    }

    pub(super) fn label(&mut self) -> Read<()> {
        self.expect_word("label")?;
        self.operand_of(Type::LABEL).map(drop)
    }

    /// Takes a comma, unless an attachment follows it.
    #[inline]
    fn eat_operand_comma(&mut self) -> bool {
        self.eat_if(self.at_mark(b',') && self.peek().kind != TokenKind::MetadataName)
    }

    fn terminator(&mut self, it: &mut Instruction) -> Read<()> {
        match it.opcode {
            Opcode::Ret => match self.type_or_void()? {
                Type::VOID => Ok(()),
                ty => self.operand_of(ty).map(drop),
            },
            Opcode::Br if self.operand()? == Type::LABEL => Ok(()),
            Opcode::Br => (0..2).try_for_each(|_| self.expect(b',').and_then(|()| self.label())),
            Opcode::Switch => {
                self.operand()?;
                self.expect(b',')?;
                self.label()?;
                self.expect(b'[')?;
                while !self.eat(b']') {
                    self.operand()?;
                    self.expect(b',')?;
                    self.label()?;
                }
                Ok(())
            }
            Opcode::IndirectBr => {
                self.operand()?;
                self.expect(b',')?;
                self.labels()
            }
            Opcode::Resume => self.operand().map(drop),
            Opcode::Unreachable => Ok(()),
            Opcode::Invoke | Opcode::CallBr => self.call(it),
            _ => self.exception_handling(it),
        }
    }

    pub(super) fn labels(&mut self) -> Read<()> {
        self.expect(b'[')?;
        self.list(b']', Self::label)
    }

    fn computation(&mut self, it: &mut Instruction, is_constant: bool) -> Read<()> {
        use Opcode::*;
        it.ty = match it.opcode {
            Alloca | Load | Store | Fence | CmpXchg | AtomicRmw => return self.access(it),
            Call => return self.call(it),
            LandingPad | CatchPad | CleanupPad => return self.exception_handling(it),
            GetElementPtr => self.element_pointer(it)?,
            Phi => self.phi()?,
            FNeg | Freeze => self.operand()?,
            Select => (self.operand()?, self.next_operand()?, self.next_operand()?).1,
            InsertElement => (self.operand()?, self.next_operand()?, self.next_operand()?).0,
            ExtractElement => {
                let (vector, _) = (self.operand()?, self.next_operand()?);
                if vector.is_vector() { vector.scalar() } else { Type::ERROR }
            }
            ShuffleVector => {
                let (vector, _, mask) = (self.operand()?, self.next_operand()?, self.next_operand()?);
                if vector.is_vector() && mask.is_vector() {
                    mask.with_scalar(vector.scalar())
                } else {
                    Type::ERROR
                }
            }
            ExtractValue => {
                let aggregate = self.operand()?;
                self.member_path(aggregate)?
            }
            InsertValue => self.insert_value()?,
            VaArg => (self.operand()?, self.expect(b',')?, self.ty()?).2,
            opcode if opcode.is_cast() => (self.operand()?, self.expect_word("to")?, self.ty()?).2,
            opcode => {
                let ty = self.operand()?;
                self.expect(b',')?;
                let _ = if is_constant { self.operand()? } else { self.operand_of(ty)? };
                if opcode.is_binary() { ty } else { ty.with_scalar(Type::I1) }
            }
        };
        Ok(())
    }

    fn phi(&mut self) -> Read<Type> {
        let ty = self.ty()?;
        let mut more = self.at_mark(b'[');
        while more {
            self.expect(b'[')?;
            self.operand_of(ty)?;
            self.expect(b',')?;
            self.operand_of(Type::LABEL)?;
            self.expect(b']')?;
            more = self.eat_operand_comma();
        }
        Ok(ty)
    }

    fn insert_value(&mut self) -> Read<Type> {
        let (aggregate, given) = (self.operand()?, self.next_operand()?);
        let (at, wanted) = (self.operands[self.operands.len() - 1].at, self.member_path(aggregate)?);
        if !given.agrees_with(wanted) {
            self.report(codes::TYPE, at, format!("that member is `{wanted}`, not `{given}`"));
        }
        Ok(aggregate)
    }

    /// The indices of `extractvalue` or `insertvalue`, and the type that they lead to.
    fn member_path(&mut self, mut ty: Type) -> Read<Type> {
        self.expect(b',')?;
        loop {
            let (at, index) = (self.here(), self.number::<u32>()?);
            self.operands.push(Operand { value: Value::Int(index as i32), ty: Type::I32, at });
            ty = self.member(
                ty,
                ty.member(index.into()).filter(|_| !ty.is_vector()),
                at,
                &format!("member {index}"),
            );
            if !self.eat_operand_comma() {
                return Ok(ty);
            }
        }
    }

    fn member(&mut self, ty: Type, member: Option<Type>, at: Extent, what: &str) -> Type {
        if member.is_none() && !ty.is_broken() {
            self.report(codes::TYPE, at, format!("`{ty}` has no {what}"));
        }
        member.unwrap_or(Type::ERROR)
    }

    fn element_pointer(&mut self, it: &mut Instruction) -> Read<Type> {
        let mut ty = self.ty()?;
        it.detail = Detail::Indexed(ty);
        let (mut result, mut is_first) = (self.next_operand()?, true);
        while self.eat_operand_comma() {
            let index = self.typed()?;
            self.operands.push(index);
            if index.ty.is_vector() && !result.is_vector() && result.is_pointer() {
                result = index.ty.with_scalar(result);
            }
            ty = match ty.kind() {
                _ if std::mem::take(&mut is_first) => ty,
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
                TypeKind::Struct { .. } => {
                    let is_fixed_i32 = index.ty.scalar() == Type::I32 && !index.ty.is_scalable();
                    match self.pool.uniform_int(&index).filter(|_| is_fixed_i32) {
                        Some(field) => match ty.member(field as u64) {
                            Some(member) => member,
                            None => self.member(ty, None, index.at, &format!("field {field}")),
                        },
                        None => self.member(
                            ty,
                            None,
                            index.at,
                            "such field: a field's index is an `i32` constant",
                        ),
                    }
                }
                _ => self.member(ty, None, index.at, "members to index"),
            };
        }
        Ok(if result.scalar().is_pointer() { result } else { Type::ERROR })
    }

    fn access(&mut self, it: &mut Instruction) -> Read<()> {
        let mut access = Access { ty: Type::VOID, align_log2: None, ordering: None, operation: None };
        match it.opcode {
            Opcode::Alloca => access.ty = self.ty()?,
            Opcode::Load => (access.ty, _) = (self.ty()?, self.next_operand()?),
            Opcode::Store => (access.ty, _) = (self.operand()?, self.next_operand()?),
            Opcode::CmpXchg => {
                (_, access.ty, _) = (self.operand()?, self.next_operand()?, self.next_operand()?)
            }
            Opcode::AtomicRmw => {
                access.operation = self.keyword(AtomicOperation::parse);
                if access.operation.is_none() {
                    return self.expected("an operation such as `xchg` or `add`");
                }
                (_, access.ty) = (self.operand()?, self.next_operand()?);
            }
            _ => {}
        }
        if it.flags.contains(Flags::ATOMIC) || (Opcode::Fence..=Opcode::AtomicRmw).contains(&it.opcode) {
            access.ordering = Some(self.orderings(it.opcode)?);
        }
        let (mut space, mark) = (None, self.operands.len());
        while it.opcode != Opcode::Fence && self.eat_operand_comma() {
            if space.is_some() {
                return self.expected("a metadata attachment, since `addrspace` comes last");
            } else if self.eat_word("align") {
                access.align_log2 = Some(self.alignment()?.trailing_zeros() as u8);
            } else if it.opcode != Opcode::Alloca {
                return self.expected("`align` or a metadata attachment");
            } else if let Some(given) = self.address_space()? {
                space = Some(given);
            } else if self.operands.len() == mark && access.align_log2.is_none() {
                self.operand()?;
            } else {
                return self.expected("`align`, `addrspace` or a metadata attachment");
            }
        }
        it.ty = match it.opcode {
            Opcode::Alloca => Type::pointer(space.unwrap_or(0)),
            Opcode::Load | Opcode::AtomicRmw => access.ty,
            Opcode::CmpXchg => Type::tuple(&[access.ty, Type::I1]),
            _ => Type::VOID,
        };
        it.detail = Detail::Access(access);
        Ok(())
    }

    /// The scope and the ordering, and for `cmpxchg` the ordering on failure.
    fn orderings(&mut self, opcode: Opcode) -> Read<Ordering> {
        use Ordering::*;
        if self.eat_word("syncscope") {
            self.parenthesized(Self::quoted)?;
        }
        let ordering = self.ordering(match opcode {
            Opcode::Load => &[Release, AcqRel],
            Opcode::Store => &[Acquire, AcqRel],
            Opcode::Fence => &[Unordered, Monotonic],
            _ => &[Unordered],
        })?;
        if opcode == Opcode::CmpXchg {
            self.ordering(&[Unordered, Release, AcqRel])?;
        }
        Ok(ordering)
    }

    fn ordering(&mut self, refused: &[Ordering]) -> Read<Ordering> {
        let at = self.here();
        let Some(ordering) = self.keyword(Ordering::parse) else {
            return self.expected("an ordering such as `seq_cst`");
        };
        if refused.contains(&ordering) {
            let allowed: Vec<_> = Ordering::ALL
                .iter()
                .filter(|other| !refused.contains(other))
                .map(|other| other.name())
                .collect();
            self.report(
                codes::ACCESS,
                at,
                format!("`{ordering}` cannot go here: use one of {}", allowed.join(", ")),
            );
        }
        Ok(ordering)
    }
}
