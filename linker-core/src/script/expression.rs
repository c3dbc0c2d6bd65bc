//! Reads expressions.

use tree_sitter::Node;

use super::NameKind;
use super::ast::{Binary, Expr, Function, Query, Unary};
use super::reader::{Reader, fields};
use crate::codes::SCRIPT_SYNTAX;

/// Expressions are read, evaluated and dropped by recursion.
const MAX_DEPTH: usize = 200;

pub(super) fn binary_operator(text: &str) -> Option<Binary> {
    Some(match text {
        "+" => Binary::Add,
        "-" => Binary::Subtract,
        "*" => Binary::Multiply,
        "/" => Binary::Divide,
        "%" => Binary::Remainder,
        "<<" => Binary::ShiftLeft,
        ">>" => Binary::ShiftRight,
        "&" => Binary::And,
        "|" => Binary::Or,
        "^" => Binary::Xor,
        "==" => Binary::Equal,
        "!=" => Binary::NotEqual,
        "<" => Binary::Less,
        "<=" => Binary::LessOrEqual,
        ">" => Binary::Greater,
        ">=" => Binary::GreaterOrEqual,
        "&&" => Binary::BothTrue,
        "||" => Binary::EitherTrue,
        _ => return None,
    })
}

impl Reader<'_> {
    /// The expression in a field of `node`.
    pub(super) fn value(&mut self, node: Node<'_>, field: &str) -> Option<Expr> {
        self.expression(node.child_by_field_name(field)?)
    }

    pub(super) fn expression(&mut self, node: Node<'_>) -> Option<Expr> {
        if self.depth == MAX_DEPTH {
            self.error(
                SCRIPT_SYNTAX,
                self.span(node),
                format!("this expression is nested more than {MAX_DEPTH} deep"),
            );
            return None;
        }
        self.depth += 1;
        let expression = self.nested_expression(node);
        self.depth -= 1;
        expression
    }

    fn nested_expression(&mut self, node: Node<'_>) -> Option<Expr> {
        Some(match node.kind() {
            _ if node.is_missing() => return None,
            "number" => Expr::Number(self.number(node)?),
            "symbol" if self.source(node) == "." => Expr::Dot,
            "symbol" if matches!(&*self.source(node), "SIZEOF_HEADERS" | "sizeof_headers") => {
                self.script.commands.uses_header_size = true;
                Expr::HeaderSize
            }
            "symbol" | "string" => Expr::Symbol(self.uses(self.word(node), NameKind::Symbol)),
            "parenthesized" => self.value(node, "value")?,
            "unary" => {
                let value = self.value(node, "value")?;
                match node.child_by_field_name("operator")?.kind() {
                    "-" => Expr::Unary(Unary::Negate, Box::new(value)),
                    "!" => Expr::Unary(Unary::Not, Box::new(value)),
                    "~" => Expr::Unary(Unary::Invert, Box::new(value)),
                    _ => value,
                }
            }
            "binary" => {
                let operator = binary_operator(node.child_by_field_name("operator")?.kind())?;
                Expr::Binary(
                    operator,
                    Box::new([self.value(node, "left")?, self.value(node, "right")?]),
                    self.span(node),
                )
            }
            "conditional" => Expr::Conditional(Box::new([
                self.value(node, "value")?,
                self.value(node, "left")?,
                self.value(node, "right")?,
            ])),
            "assertion" => Expr::Assert(
                Box::new(self.value(node, "value")?),
                self.field(node, "message")?.text,
                self.span(node),
            ),
            "call" => self.call(node)?,
            "query" => self.query(node)?,
            _ => return None,
        })
    }

    fn call(&mut self, node: Node<'_>) -> Option<Expr> {
        let (name, span) = (self.field(node, "keyword")?.text, self.span(node));
        let arguments: Vec<Expr> =
            fields(node, "value").into_iter().map(|value| self.expression(value)).collect::<Option<_>>()?;
        let binary =
            |operator, arguments: Vec<Expr>| Some(Expr::Binary(operator, arguments.try_into().ok()?, span));
        let function = match (name.as_str(), arguments.len()) {
            ("ALIGN", 2) => return binary(Binary::Align, arguments),
            ("MAX", 2) => return binary(Binary::Max, arguments),
            ("MIN", 2) => return binary(Binary::Min, arguments),
            ("ALIGN" | "BLOCK" | "NEXT", 1) => Function::AlignDot,
            ("ABSOLUTE", 1) => Function::Absolute,
            ("LOG2CEIL", 1) => Function::Log2Ceil,
            ("DATA_SEGMENT_ALIGN", 2) => Function::DataSegmentAlign,
            ("DATA_SEGMENT_END", 1) => Function::DataSegmentEnd,
            ("DATA_SEGMENT_RELRO_END", 2) => Function::DataSegmentRelroEnd,
            (_, count) => {
                self.error(SCRIPT_SYNTAX, span, format!("`{name}` does not take {count} arguments"));
                return None;
            }
        };
        Some(Expr::Call(function, arguments))
    }

    fn query(&mut self, node: Node<'_>) -> Option<Expr> {
        let (function, name) = (self.field(node, "keyword")?.text, self.field(node, "name")?);
        let has_value = node.child_by_field_name("value").is_some();
        if has_value != (function == "SEGMENT_START") {
            self.error(
                SCRIPT_SYNTAX,
                self.span(node),
                format!("`{function}` takes {}", if has_value { "one name" } else { "a name and a value" }),
            );
            return None;
        }
        let (query, kind) = match function.as_str() {
            "ADDR" => (Query::Address, NameKind::Section),
            "LOADADDR" => (Query::LoadAddress, NameKind::Section),
            "SIZEOF" => (Query::Size, NameKind::Section),
            "ALIGNOF" => (Query::Alignment, NameKind::Section),
            "ORIGIN" => (Query::Origin, NameKind::Region),
            "LENGTH" => (Query::Length, NameKind::Region),
            "DEFINED" => (Query::Defined, NameKind::Symbol),
            "SEGMENT_START" => {
                return Some(Expr::SegmentStart(name.text, Box::new(self.value(node, "value")?)));
            }
            _ => {
                let constants =
                    [("MAXPAGESIZE", Query::MaxPageSize), ("COMMONPAGESIZE", Query::CommonPageSize)];
                return Some(Expr::Query(self.one_of(&name, "a constant", &constants)?, name));
            }
        };
        if query == Query::LoadAddress {
            self.script.commands.load_addresses.push(name.text.clone());
        }
        Some(Expr::Query(query, self.uses(name, kind)))
    }

    pub(super) fn number(&mut self, node: Node<'_>) -> Option<u64> {
        let number = parse_number(&self.source(node));
        if number.is_none() && !node.is_missing() {
            let message = format!(
                "`{}` is not a 64-bit number such as 4096, 0x1000, 1000h, 4K or 1M",
                self.source(node)
            );
            self.error(SCRIPT_SYNTAX, self.span(node), message);
        }
        number
    }
}

/// Reads a number as a script writes it: `4096`, `0x1000`, `010000`, `1000h` or `4K`.
pub fn parse_number(text: &str) -> Option<u64> {
    let text = text.starts_with(|first: char| first.is_ascii_digit()).then(|| text.to_ascii_lowercase())?;
    let text = text.as_str();
    let (body, suffix) = text.split_at_checked(text.len() - 1)?;
    let (digits, scale) = match suffix {
        "k" => (body, 1 << 10),
        "m" => (body, 1 << 20),
        _ => (text, 1),
    };
    let (digits, radix) = match (digits.strip_prefix("0x"), suffix) {
        (Some(hexadecimal), _) => (hexadecimal, 16),
        (_, "h" | "x") => (body, 16),
        (_, "d") => (body, 10),
        (_, "o") => (body, 8),
        (_, "b") => (body, 2),
        _ => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).ok()?.checked_mul(scale)
}
