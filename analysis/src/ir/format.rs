//! The formatter: it lays lines out as LLVM prints them, so that a compiler's output is left as it is.
//!
//! Labels and definitions start their lines, instructions are indented by two and debug records by four, and
//! a comma or an equals sign gets its spaces. Comments, and columns that somebody has lined up, stay.

use std::ops::Range;

use addend_ir::Module;
use addend_ir::lexer::{self, Token, TokenKind};
use addend_syntax::{Edit, Span};

use crate::Document;
use crate::query::tidy_line_ends;

/// The words that start the later lines of an instruction.
const CONTINUATIONS: [&[u8]; 5] = [b"to", b"unwind", b"cleanup", b"catch", b"filter"];

pub(super) fn format(document: &Document, modules: &[Module]) -> Vec<Edit> {
    let mut strings = Vec::new();
    // With a stray quote, there is no telling which text is inside a string.
    let edits: Option<Vec<_>> = modules.iter().map(|module| lay_out(module, &mut strings)).collect();
    let Some(mut edits) = edits.map(|edits| edits.concat()) else { return Vec::new() };
    // The other parts of a `split-file` test are not IR.
    let is_ours = |edit: &Edit| {
        modules
            .iter()
            .any(|module| module.range.start <= edit.span.start && edit.span.end <= module.range.end)
    };
    edits.extend(tidy_line_ends(document, &strings).into_iter().filter(is_ours));
    edits.sort_by_key(|edit| edit.span);
    edits
}

/// The edits to the blanks before tokens. Adds each token that has quotes to `strings`.
fn lay_out(module: &Module, strings: &mut Vec<Range<usize>>) -> Option<Vec<Edit>> {
    let (text, mut edits) = (&module.file.text[..module.range.end as usize], Vec::new());
    let (mut bodies, mut depth) = (module.bodies.iter().map(|(_, range)| range).peekable(), 0u32);
    let mut previous = Token { kind: TokenKind::End, start: 0, end: 0, starts_line: false };
    let mut is_after_assignment = false;
    for token in lexer::tokens(text, module.range.start as usize) {
        let (word, start) = (&text[token.range()], token.start as usize);
        while bodies.next_if(|body| body.end <= token.start).is_some() {
            depth = 0;
        }
        let body = bodies.peek().filter(|body| body.start <= token.start);
        let is_brace =
            body.is_some_and(|body| body.start == token.start || body.end == token.end && word == b"}");
        let is_in_group = depth > 0;
        match token.kind {
            TokenKind::Invalid => return None,
            TokenKind::Mark(b'(' | b'[' | b'{' | b'<') if !is_brace => depth += 1,
            TokenKind::Mark(b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
            _ if word.contains(&b'"') => strings.push(token.range()),
            _ => {}
        }
        let blanks =
            start - text[..start].iter().rev().take_while(|byte| b" \t".contains(byte)).count()..start;
        let starts_line = text[..blanks.start].last().is_none_or(|byte| b"\r\n".contains(byte));
        let is_continued = is_in_group || matches!(previous.kind, TokenKind::Mark(b',' | b'='));
        // The `=` of `"key"="value"` and of `align=8` has no spaces.
        let is_assignment = word == b"="
            && previous.kind != TokenKind::String
            && (previous.kind != TokenKind::Word || !is_in_group);
        let wanted = match token.kind {
            _ if starts_line && is_brace => Some(""),
            _ if starts_line && is_continued => None,
            _ if starts_line => indentation(token, word, body.is_some()),
            TokenKind::Mark(b',') => Some(""),
            _ if is_assignment || is_after_assignment || previous.kind == TokenKind::Mark(b',') => {
                blanks.is_empty().then_some(" ")
            }
            _ => None,
        };
        if let Some(wanted) = wanted.filter(|wanted| text[blanks.clone()] != *wanted.as_bytes()) {
            edits.push(Edit { span: Span::new(module.file.id, blanks), text: wanted.to_owned() });
        }
        (previous, is_after_assignment) = (token, is_assignment);
    }
    Some(edits)
}

/// For a token that starts a line. `None` if the line goes on with something begun above it.
fn indentation(token: Token, word: &[u8], is_in_body: bool) -> Option<&'static str> {
    match token.kind {
        TokenKind::Label => Some(""),
        TokenKind::Record => Some("    "),
        TokenKind::Mark(_) => None,
        _ if is_in_body => (!CONTINUATIONS.contains(&word)).then_some("  "),
        TokenKind::Word => {
            super::words::TOP_LEVEL.iter().any(|(name, _)| name.as_bytes() == word).then_some("")
        }
        TokenKind::Group | TokenKind::String | TokenKind::Int => None,
        _ => Some(""),
    }
}
