//! Reads operands: names, and constants of every kind.

use num_bigint::BigInt;

use super::lexer::{Token, TokenKind};
use super::{Parser, Read, push, small_int};
use crate::codes;
use crate::model::*;

/// Reading a decimal number takes quadratic time.
const MAX_DIGITS: usize = 100_000;

impl Parser<'_> {
    /// A type and a value.
    #[inline]
    pub(super) fn typed(&mut self) -> Read<Operand> {
        let ty = self.ty()?;
        self.value(ty)
    }

    pub(super) fn typed_constant(&mut self) -> Read<Operand> {
        let operand = self.typed()?;
        self.require_constant(&operand);
        Ok(operand)
    }

    pub(super) fn require_constant(&mut self, operand: &Operand) {
        if let Value::Local(_) = operand.value {
            self.report(codes::CONSTANT, operand.at, "only a constant can go here");
        }
    }

    /// A value whose type is already known.
    pub(super) fn value(&mut self, ty: Type) -> Read<Operand> {
        let first = self.here();
        let value = match self.token.kind {
            TokenKind::Local | TokenKind::Global if self.at_definition() => return self.expected("a value"),
            TokenKind::Local => {
                let token = self.advance();
                self.use_local(token)?
            }
            TokenKind::Global => {
                let token = self.advance();
                let name = self.name(token)?;
                self.top.find(&name).map_or_else(|| self.constant(Constant::Undeclared(name)), Value::Global)
            }
            TokenKind::Int => self.integer(ty)?,
            TokenKind::Float => self.float(ty),
            _ => self.nested(|parser| parser.other_constant(ty))?,
        };
        Ok(Operand { value, ty, at: self.since(first) })
    }

    pub(super) fn constant(&mut self, constant: Constant) -> Value {
        Value::Constant(push(&mut self.pool.constants, constant))
    }

    /// `value` if it `suits` the type. Else reports that `what`, which was just read from `first`, does not.
    fn suiting(&mut self, suits: bool, value: Value, ty: Type, first: Extent, what: &str) -> Value {
        if suits {
            return value;
        } else if !ty.is_broken() {
            self.report(codes::TYPE, self.since(first), format!("{what} cannot have type `{ty}`"));
        }
        Value::Error
    }

    fn integer(&mut self, ty: Type) -> Read<Value> {
        let token = self.advance();
        let (text, at) = (self.text_of(token), self.extent(token));
        let Some(width) = ty.width() else {
            self.suiting(false, Value::Error, ty, at, "an integer");
            let replacement = match ty.kind() {
                TypeKind::Pointer(_) if text == b"0" => Some("null".to_owned()),
                TypeKind::Float(_) => small_int(text).map(|value| format!("{value}.0")),
                _ => None,
            };
            if let (Some(problem), Some(_)) = (self.pool.problems.last_mut(), &replacement) {
                problem.replacement = replacement.map(Into::into);
            }
            return Ok(Value::Error);
        };
        // LLVM cuts a literal down to its type without a word.
        let unused = 128u32.saturating_sub(width);
        let value = match small_int(text).map(|value| value << unused >> unused) {
            Some(value) if i32::try_from(value).is_ok() => return Ok(Value::Int(value as i32)),
            Some(value) => BigInt::from(value),
            None if text.len() > MAX_DIGITS => {
                return self.fail(codes::LIMIT, at, format!("this is past the limit of {MAX_DIGITS} digits"));
            }
            None => wrap(big_int(text).unwrap_or_default(), width.into()),
        };
        Ok(i32::try_from(&value).map_or_else(|_| self.constant(Constant::Int(value)), Value::Int))
    }

    fn float(&mut self, ty: Type) -> Value {
        let token = self.advance();
        let (text, at) = (str::from_utf8(self.text_of(token)).unwrap_or_default(), self.extent(token));
        let TypeKind::Float(kind) = ty.kind() else {
            return self.suiting(false, Value::Error, ty, at, "a floating-point number");
        };
        let is_too_long = |digits: &str| {
            digits.trim_start_matches('0').len() > 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        if kind.bits() <= 64 && text.strip_prefix("0x").is_some_and(is_too_long) {
            let message = "this has more than the 64 bits of a `double`, so its value is lost";
            self.pool.problems.push(Problem::warning(codes::CONSTANT, at, message));
            return self.constant(Constant::Float(0));
        }
        match float_bits(text, kind) {
            Ok(bits) => self.constant(Constant::Float(bits)),
            Err((message, replacement)) => {
                self.pool.problems.push(Problem {
                    replacement: replacement.map(Into::into),
                    ..Problem::error(codes::CONSTANT, at, message)
                });
                Value::Error
            }
        }
    }

    fn other_constant(&mut self, ty: Type) -> Read<Value> {
        let (first, word) = (self.here(), self.word());
        let is_data = ty.is_first_class() && ty != Type::LABEL;
        let (suits, value) = match word {
            b"true" => (ty == Type::I1, Value::Int(-1)),
            b"false" => (ty == Type::I1, Value::Int(0)),
            b"null" => (ty.is_pointer(), Value::Null),
            b"none" => (ty == Type::TOKEN, Value::None),
            b"undef" => (is_data, Value::Undef),
            b"poison" => (is_data, Value::Poison),
            b"zeroinitializer" => (is_data && ty.has_zero(), Value::Zero),
            [] => return self.aggregate(ty),
            _ => return self.built_constant(ty),
        };
        self.advance();
        Ok(if suits {
            value
        } else {
            self.suiting(false, value, ty, first, &format!("`{}`", word.escape_ascii()))
        })
    }

    fn aggregate(&mut self, ty: Type) -> Read<Value> {
        let (first, mark) = (self.here(), self.operands.len());
        let packed = self.at_mark(b'<') && self.peek().kind == TokenKind::Mark(b'{') && !ty.is_vector();
        self.eat_if(packed);
        let (close, what, len) = match (self.token.kind, ty.kind()) {
            (TokenKind::Mark(b'['), TypeKind::Array { len, .. }) => (b']', "", Some(len)),
            (TokenKind::Mark(b'['), _) => (b']', "an array", None),
            (TokenKind::Mark(b'<'), TypeKind::Vector { len, scalable: false, .. }) => {
                (b'>', "", Some(len.into()))
            }
            (TokenKind::Mark(b'<'), _) => (b'>', "a list of lanes", None),
            (TokenKind::Mark(b'{'), TypeKind::Struct { fields, packed: wanted, .. }) if packed == wanted => {
                (b'}', "", Some(fields.len() as u64))
            }
            (TokenKind::Mark(b'{'), _) => {
                (b'}', if packed { "a packed struct" } else { "a plain struct" }, None)
            }
            _ => return self.expected("a value"),
        };
        self.advance();
        self.list(close, |parser| {
            let member = parser.typed_constant()?;
            let wanted = len.and(ty.member((parser.operands.len() - mark) as u64));
            if let Some(wanted) = wanted.filter(|wanted| !wanted.agrees_with(member.ty)) {
                let message = format!("this member of `{ty}` must be `{wanted}`, not `{}`", member.ty);
                parser.report(codes::TYPE, member.at, message);
            }
            parser.operands.push(member);
            Ok(())
        })?;
        if packed {
            self.expect(b'>')?;
        }
        let members = self.close_operands(mark);
        if let Some(len) = len.filter(|len| *len != members.len() as u64) {
            self.report(
                codes::TYPE,
                self.since(first),
                format!("`{ty}` has {len} members, not {}", members.len()),
            );
            return Ok(Value::Error);
        }
        let value = self.constant(Constant::Aggregate(members));
        Ok(self.suiting(len.is_some(), value, ty, first, what))
    }

    /// A constant that starts with a keyword and has parts.
    fn built_constant(&mut self, ty: Type) -> Read<Value> {
        let (first, word) = (self.here(), self.word());
        let starts_constant =
            [&b"c"[..], b"splat", b"blockaddress", b"dso_local_equivalent", b"no_cfi", b"ptrauth"];
        let (constant, actual) = match word {
            _ if !self.eat_if(starts_constant.contains(&word)) => self.expression()?,
            b"c" => {
                let bytes = self.quoted()?.bytes;
                let actual = Type::new(TypeKind::Array { len: bytes.len() as u64, element: Type::I8 });
                (Constant::Bytes(bytes), actual)
            }
            b"splat" => {
                let lane = self.parenthesized(Self::typed_constant)?;
                let splat = Constant::Splat(self.keep(lane));
                if !ty.is_vector() {
                    return Ok(self.suiting(false, Value::Error, ty, first, "a splat"));
                }
                (splat, ty.with_scalar(lane.ty))
            }
            b"blockaddress" => (self.parenthesized(|parser| parser.block_address(ty))?, ty),
            b"ptrauth" => {
                let mark = self.operands.len();
                self.expect(b'(')?;
                self.list(b')', |parser| parser.typed_constant().map(|part| parser.operands.push(part)))?;
                let actual = self.operands.get(mark).map_or(ty, |pointer| pointer.ty);
                (Constant::PtrAuth(self.close_operands(mark)), actual)
            }
            b"no_cfi" => (Constant::NoCfi(self.global_operand(ty)?), ty),
            _ => (Constant::DsoLocalEquivalent(self.global_operand(ty)?), ty),
        };
        if !actual.agrees_with(ty) {
            self.report(codes::TYPE, self.since(first), format!("this constant is `{actual}`, not `{ty}`"));
            return Ok(Value::Error);
        }
        Ok(self.constant(constant))
    }

    fn global_operand(&mut self, ty: Type) -> Read<Id<Operand>> {
        if self.token.kind != TokenKind::Global {
            return self.expected("a global's name");
        }
        let operand = self.value(ty)?;
        Ok(self.keep(operand))
    }

    pub(super) fn block_address(&mut self, ty: Type) -> Read<Constant> {
        let function = self.global_operand(ty)?;
        self.expect(b',')?;
        let label: Token = self.take(TokenKind::Local, "a label")?;
        Ok(Constant::BlockAddress { function, label: self.name(label)?, label_at: self.extent(label) })
    }

    /// A constant expression, and its type.
    pub(super) fn expression(&mut self) -> Read<(Constant, Type)> {
        let first = self.here();
        // An opcode that starts a line is more likely the next instruction.
        let opcode = Opcode::parse(self.word()).filter(|opcode| {
            let was_expression = (Opcode::Add..=Opcode::InsertValue).contains(opcode)
                || matches!(opcode, Opcode::GetElementPtr | Opcode::ICmp | Opcode::FCmp | Opcode::Select);
            was_expression && (opcode.is_constant_expression() || !self.token.starts_line)
        });
        let Some(opcode) = opcode else { return self.expected("a value") };
        self.advance();
        let mut expression = self.operation(opcode, true)?;
        expression.at = self.since(first);
        for operand in expression.operands.ids() {
            let operand = self.pool[operand];
            self.require_constant(&operand);
        }
        if !opcode.is_constant_expression() {
            self.report(
                codes::REMOVED,
                first,
                format!("`{opcode}` is no longer a constant expression: use an instruction"),
            );
        }
        let ty = expression.ty;
        Ok((Constant::Expression(Box::new(expression)), ty))
    }
}

/// The value of an integer token.
pub(super) fn big_int(text: &[u8]) -> Option<BigInt> {
    match text {
        [b'u', _, _, digits @ ..] => BigInt::parse_bytes(digits, 16),
        // The sign is the highest bit that is set, whatever the number of digits.
        [b's', _, _, digits @ ..] => {
            BigInt::parse_bytes(digits, 16).map(|value| wrap(value.clone(), value.bits().max(1)))
        }
        _ => BigInt::parse_bytes(text, 10),
    }
}

/// The bits of a literal. An error comes with the nearest literal that would do, where there is one.
fn float_bits(text: &str, kind: FloatKind) -> Result<u128, (String, Option<String>)> {
    let malformed = || (format!("this is not a valid `{kind}`"), None);
    let hex = |digits: &str| u128::from_str_radix(digits, 16).map_err(|_| malformed());
    let (prefix, width) = match kind {
        FloatKind::Half => ("0xH", 4),
        FloatKind::Brain => ("0xR", 4),
        FloatKind::X87 => ("0xK", 20),
        FloatKind::Quad => ("0xL", 32),
        FloatKind::DoubleDouble => ("0xM", 32),
        FloatKind::Single | FloatKind::Double => ("-0x", 0),
    };
    let double = match (text.strip_prefix(prefix), text.strip_prefix("0x")) {
        (Some(digits), _) if width == 4 => {
            let too_long = || (format!("this has more than the 16 bits of a `{kind}`"), None);
            return Some(hex(digits)?).filter(|bits| *bits <= 0xffff).ok_or_else(too_long);
        }
        (Some(digits), _) => {
            // LLVM drops the digits that do not fit, and its own tests rely on that.
            let digits = &digits[..digits.len().min(width)];
            // The x87's top 16 bits come first, but the low half of the 128-bit formats.
            let (first, second) = match digits.len() {
                len if width == 20 => digits.split_at(len.min(4)),
                len => digits.split_at(if len < 16 { 0 } else { 16 }),
            };
            let (first, second) = (hex(first).unwrap_or(0), hex(second).unwrap_or(0));
            return Ok(if width == 20 { first << 64 | second } else { second << 64 | first });
        }
        (_, Some(digits)) => u64::try_from(hex(digits)?).map_err(|_| malformed())?,
        _ => text.parse::<f64>().map_err(|_| malformed())?.to_bits(),
    };
    match kind.narrow(double) {
        Some((bits, exact)) if exact == double => Ok(bits),
        Some((_, nearest)) => {
            let nearest = format!("0x{nearest:016X}");
            Err((
                format!("`{kind}` cannot hold {text} exactly; the nearest value is {nearest}"),
                Some(nearest),
            ))
        }
        None => Err((
            format!("a `{kind}` constant is written as `{prefix}` and {width} hexadecimal digits"),
            None,
        )),
    }
}
