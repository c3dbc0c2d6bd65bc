//! Splits an expression into tokens.

use super::{Type, Value};
use crate::{Result, error};

/// It also bounds how deep parsing and evaluation recurse.
const MOST_OPERATORS: usize = 200;

const PUNCTUATION: [&str; 29] = [
    "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "<",
    ">", "(", ")", "[", "]", "{", "}", ",", ";", "=",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Number(Value),
    Name(&'a str),
    Text(Vec<u8>),
    Mark(&'static str),
}

/// Each token with the text that it came from.
pub(super) fn tokens(mut text: &str) -> Result<Vec<(Token<'_>, &str)>> {
    let (mut tokens, mut operators) = (Vec::new(), 0);
    loop {
        // An operand may be pasted from an instruction.
        text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '#');
        let Some(first) = text.chars().next() else { return Ok(tokens) };
        let (token, length) = match PUNCTUATION.into_iter().find(|mark| text.starts_with(mark)) {
            // Where an operand is due, `%` starts the name of an IR value and is no operator.
            Some("%") if tokens.last().is_none_or(|(last, _)| is_before_operand(last)) => {
                (Token::Name(ir_name(text)), ir_name(text).len())
            }
            None if first == '@' => (Token::Name(ir_name(text)), ir_name(text).len()),
            Some(mark) => (Token::Mark(mark), mark.len()),
            None if first == '"' || first == '\'' => quoted(text)?,
            None if first.is_ascii_digit() => number(text)?,
            None if is_in_name(first) => (Token::Name(word(text)), word(text).len()),
            None => return Err(error!("`{first}` cannot be part of an expression")),
        };
        // The elements of a buffer may be many, and negative.
        let follows_comma = matches!(tokens.last(), Some((Token::Mark(","), _)));
        operators +=
            usize::from(matches!(token, Token::Mark(mark) if mark != "," && !(mark == "-" && follows_comma)));
        if operators > MOST_OPERATORS {
            return Err(error!("the expression has more than {MOST_OPERATORS} operators"));
        }
        tokens.push((token, &text[..length]));
        text = &text[length..];
    }
}

pub(crate) fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_.$".contains(letter)
}

fn is_before_operand(token: &Token) -> bool {
    matches!(token, Token::Mark(mark) if ![")", "]"].contains(mark))
}

/// The name that `text` starts with, with its `%` or `@`.
fn ir_name(text: &str) -> &str {
    let length = match text[1..].strip_prefix('"') {
        Some(rest) => rest.find('"').map_or(0, |end| end + 2),
        None => text[1..].find(|letter| !is_in_name(letter) && letter != '-').unwrap_or(text.len() - 1),
    };
    &text[..=length]
}

fn word(text: &str) -> &str {
    text.split(|letter| !is_in_name(letter)).next().unwrap_or(text)
}

fn number(text: &str) -> Result<(Token<'static>, usize)> {
    let mut length = word(text).len();
    let lower = text[..length].to_ascii_lowercase();
    if lower.ends_with('e') && !lower.starts_with("0x") && text[length..].starts_with(['+', '-']) {
        length += 1 + word(&text[length + 1..]).len();
    }
    let digits = text[..length].to_ascii_lowercase().replace('_', "");
    let integer = match digits.split_at_checked(2) {
        Some(("0x", digits)) => u128::from_str_radix(digits, 16),
        Some(("0b", digits)) => u128::from_str_radix(digits, 2),
        // As in assembly.
        _ if digits.starts_with('0') => u128::from_str_radix(&digits, 8),
        _ => digits.parse(),
    };
    let float = || match digits.strip_suffix('f') {
        _ if !digits.contains(['.', 'e']) => None,
        Some(digits) => Some(Value::Float(digits.parse::<f32>().ok()?.into(), Type::float(32))),
        None => Some(Value::Float(digits.parse().ok()?, Type::float(64))),
    };
    let value = integer.ok().map(|number| Value::Int(number as i128, None)).or_else(float);
    Ok((Token::Number(value.ok_or_else(|| error!("`{}` is not a number", &text[..length]))?), length))
}

fn quoted(text: &str) -> Result<(Token<'static>, usize)> {
    let (quote, mut bytes) = (text.as_bytes()[0], Vec::new());
    let mut rest = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = rest.next() {
        match (byte, &bytes[..]) {
            (b'"', _) if quote == byte => return Ok((Token::Text(bytes), at + 1)),
            (b'\'', &[letter]) if quote == byte => {
                return Ok((Token::Number(Value::Int(letter.into(), None)), at + 1));
            }
            (b'\'', _) if quote == byte => return Err(error!("single quotes hold one character")),
            (b'\\', _) => bytes.push(match rest.next().map(|(_, escaped)| escaped) {
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                Some(b't') => b'\t',
                Some(b'0') => 0,
                Some(escaped @ (b'\\' | b'"' | b'\'')) => escaped,
                _ => {
                    return Err(error!(
                        "a backslash must come before `n`, `r`, `t`, `0`, a quote or a backslash"
                    ));
                }
            }),
            _ => bytes.push(byte),
        }
    }
    Err(error!("the closing quote is missing"))
}
