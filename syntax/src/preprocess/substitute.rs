//! Makes one expansion: puts arguments in a macro's body, and applies `#`, `##` and `__VA_OPT__`.

use super::define::{Macro, MacroId};
use super::expand::Arguments;
use super::lexer::{Kind, Lexer, Token};
use super::reader::Preprocessor;
use crate::{Loc, Piece, Via};

/// What one expansion costs in the source map, in bytes towards the limits.
const OVERHEAD: usize = 8;

/// A token of the expansion, with the part of the body and the argument that it stands for.
#[derive(Clone, Copy)]
struct Placed<'a> {
    token: Token<'a>,
    from: Loc,
    argument: Option<Loc>,
}

struct Call<'a, 'm> {
    definition: &'m Macro<'a>,
    arguments: Arguments<'a>,
    /// Each argument with its macros expanded, once that is needed.
    expanded: Vec<Option<Vec<Token<'a>>>>,
}

impl Call<'_, '_> {
    /// Whether `token` is the variadic parameter.
    fn is_rest(&self, token: &Token) -> bool {
        self.definition.variadic && token.kind == Kind::Parameter(self.arguments.lists.len() as u16 - 1)
    }
}

/// The expansion so far.
#[derive(Default)]
struct Expansion<'a> {
    tokens: Vec<Placed<'a>>,
    /// A space that is waiting for a token, because what it stood before was empty.
    owed_space: bool,
}

impl<'a> Preprocessor<'a> {
    /// Makes the expansion of macro `id` the next tokens to read.
    pub fn substitute(&mut self, id: MacroId, name: &Token, site: Loc, arguments: Arguments<'a>) {
        let definition = self.macros.get(id).clone();
        let mut call = Call { definition: &definition, expanded: Vec::new(), arguments };
        let mut expansion =
            Expansion { tokens: Vec::with_capacity(definition.body.len() + 4), owed_space: false };
        self.fill(&mut call, &definition.body, &mut expansion, true);
        if !self.charge(OVERHEAD) {
            return;
        }
        let mut end = Token { space: expansion.owed_space, ..Token::new(Kind::EndOfMacro, b"", id) };
        match expansion.tokens.first_mut() {
            Some(first) => first.token.space = name.space,
            None => end.space |= name.space,
        }
        self.locate(&mut expansion.tokens, &definition, site);
        self.macros.active[id as usize] = true;
        self.expander.pending.push(end);
        self.expander.pending.extend(expansion.tokens.iter().rev().map(|placed| placed.token));
    }

    /// Appends what `body` stands for. It is a run of operands, some with `##` between them.
    fn fill(
        &mut self,
        call: &mut Call<'a, '_>,
        mut body: &[Token<'a>],
        out: &mut Expansion<'a>,
        outermost: bool,
    ) {
        let (mut after_paste, mut left_is_empty) = (false, true);
        while let Some(first) = body.first().filter(|_| !self.stopped) {
            let plain = if after_paste || out.owed_space { 0 } else { plain_len(body) };
            if plain > 0 {
                let copy = |&token: &Token<'a>| Placed { token, from: token.loc(), argument: None };
                out.tokens.extend(body[..plain].iter().map(copy));
                self.charge(body[..plain].iter().map(|token| token.text.len() + 1).sum());
                (left_is_empty, body) = (false, &body[plain..]);
                continue;
            }
            if first.kind == Kind::Paste && !after_paste {
                (after_paste, body) = (true, &body[1..]);
                continue;
            }
            let (operand, rest) = body.split_at(operand_len(call.definition, body, outermost));
            let before_paste = rest.first().is_some_and(|next| next.kind == Kind::Paste);
            let start = out.tokens.len();
            out.owed_space |= first.space && !after_paste;
            self.append_operand(call, operand, after_paste || before_paste, out);
            let is_empty = out.tokens.len() == start;
            let is_literal = operand.len() == 1 && !matches!(first.kind, Kind::Parameter(_));
            let joins = after_paste && !left_is_empty;
            // GNU's `, ## __VA_ARGS__` pastes nothing: it drops the comma when nothing follows.
            let after_comma = joins && call.is_rest(first) && out.tokens[start - 1].token.is(",");
            if let Some(placed) = out.tokens.get_mut(start) {
                let keeps_space = (joins && is_literal || after_comma) && placed.token.space;
                placed.token.space = std::mem::take(&mut out.owed_space) || keeps_space;
            }
            if after_comma && call.arguments.rest_omitted && !before_paste {
                out.tokens.pop();
                (out.owed_space, left_is_empty) = (false, true);
            } else if joins && !after_comma && !is_empty {
                self.paste(&mut out.tokens, start);
            }
            left_is_empty = is_empty && (left_is_empty || !after_paste);
            (after_paste, body) = (false, rest);
        }
    }

    fn append_operand(
        &mut self,
        call: &mut Call<'a, '_>,
        operand: &[Token<'a>],
        pasted: bool,
        out: &mut Expansion<'a>,
    ) {
        let start = out.tokens.len();
        let from = Loc { start: operand[0].at, end: operand[operand.len() - 1].loc().end };
        match *operand {
            [Token { kind: Kind::Parameter(index), .. }] => {
                let tokens = self.argument(call, index.into(), pasted);
                let place = |&token: &Token<'a>| Placed { token, from, argument: Some(token.loc()) };
                out.tokens.extend(tokens.iter().map(place));
            }
            [token] => out.tokens.push(Placed { token, from, argument: None }),
            [Token { kind: Kind::Hash, .. }, ref quoted @ ..] => {
                let mut inner = Expansion::default();
                self.append_operand(call, quoted, true, &mut inner);
                let text = self.keep(stringify(inner.tokens.iter().map(|placed| &placed.token)));
                out.tokens.push(Placed { token: Token::new(Kind::String, text, 0), from, argument: None });
            }
            _ => {
                if !self.argument(call, call.arguments.lists.len() - 1, false).is_empty() {
                    let mut inner = Expansion::default();
                    self.fill(call, &operand[2..operand.len() - 1], &mut inner, false);
                    out.tokens.append(&mut inner.tokens);
                }
            }
        }
        self.charge(
            out.tokens[start..].iter().map(|placed| placed.token.text.len() + 1).sum::<usize>().max(1),
        );
    }

    fn argument<'c>(&mut self, call: &'c mut Call<'a, '_>, index: usize, raw: bool) -> &'c [Token<'a>] {
        let tokens = &call.arguments.lists[index];
        if raw || !self.mentions_macro(tokens) {
            return tokens;
        }
        call.expanded.resize(call.arguments.lists.len(), None);
        call.expanded[index].get_or_insert_with(|| self.expand_list(tokens))
    }

    /// Joins the token at `index` to the one before it, if together they make one token.
    fn paste(&mut self, tokens: &mut Vec<Placed<'a>>, index: usize) {
        let (left, right) = (tokens[index - 1], tokens[index]);
        let text = self.keep_joined(left.token.text, right.token.text);
        let joined = Lexer::new(text, 0).next_raw();
        if !self.charge(text.len()) || joined.text.len() < text.len() || joined.kind == Kind::Comment {
            return;
        }
        let token = Token { space: left.token.space, ..Token::new(joined.kind, text, 0) };
        // A name such as `_ ## name` is best shown where its main part was typed.
        let argument = [left.argument, right.argument].into_iter().flatten().max_by_key(|loc| loc.len());
        let from = Loc { start: left.from.start, end: right.from.end };
        tokens[index - 1] = Placed { token, from, argument };
        tokens.remove(index);
    }

    /// Adds the expansion to the source map, and moves its tokens there.
    fn locate(&mut self, tokens: &mut [Placed<'a>], definition: &Macro, site: Loc) {
        if tokens.is_empty() {
            return;
        }
        let (base, mut pieces, mut len) = (self.map.size(), smallvec::SmallVec::<[Piece; 8]>::new(), 1);
        for placed in tokens {
            match pieces.last_mut().and_then(|last| Some((self.gap(last, len, placed)?, last))) {
                Some((gap, last)) => {
                    len += gap;
                    last.argument.as_mut().unwrap_or(&mut last.from).end =
                        placed.argument.unwrap_or(placed.from).end;
                }
                None => pieces.push(Piece { at: len, from: placed.from, argument: placed.argument }),
            }
            placed.token.at = base + len;
            len += placed.token.text.len() as u32;
        }
        self.charge(len as usize / 8);
        // With no pieces, the map leads straight to the call.
        let pieces = if definition.place.is_some() { &pieces[..] } else { &[] };
        self.map.generate(len as usize, pieces, Some((Via::Macro(definition.name.clone()), site)));
    }

    /// The blanks between `piece`, which ends at `end`, and `next`, if one copy can cover both.
    fn gap(&self, piece: &Piece, end: u32, next: &Placed) -> Option<u32> {
        let (left, right) = match (piece.argument, next.argument) {
            (None, None) => (piece.from, next.from),
            (Some(left), Some(right)) if piece.from == next.from => (left, right),
            _ => return None,
        };
        let gap = right.start.checked_sub(left.end).filter(|gap| *gap <= 8)?;
        let copies = left.len() == end - piece.at && right.len() as usize == next.token.text.len();
        (copies && (gap == 0 || next.argument.is_none() || self.map.same_text(left.end, right.start)))
            .then_some(gap)
    }
}

/// How many tokens at the start of `body` stand for themselves. Most do, and are copied together.
fn plain_len(body: &[Token]) -> usize {
    let is_special = |token: &Token| {
        matches!(token.kind, Kind::Parameter(_) | Kind::Hash | Kind::Paste) || token.is("__VA_OPT__")
    };
    body.iter().position(is_special).unwrap_or(body.len())
}

/// How many tokens at the start of `body` make one operand: `#x`, `__VA_OPT__(...)`, or a lone token.
fn operand_len(definition: &Macro, body: &[Token], outermost: bool) -> usize {
    let optional_len = |tokens: &[Token]| {
        if !(definition.variadic && outermost && tokens.first()?.is("__VA_OPT__") && tokens.get(1)?.is("(")) {
            return None;
        }
        let mut depth = 0;
        let closes = |token: &Token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth == 0
        };
        Some(tokens[1..].iter().position(closes)? + 2)
    };
    match body {
        [Token { kind: Kind::Hash, .. }, Token { kind: Kind::Parameter(_), .. }, ..] => 2,
        [Token { kind: Kind::Hash, .. }, rest @ ..] => optional_len(rest).map_or(1, |len| len + 1),
        _ => optional_len(body).unwrap_or(1),
    }
}

fn stringify<'t>(tokens: impl Iterator<Item = &'t Token<'t>>) -> Vec<u8> {
    let mut text = vec![b'"'];
    for token in tokens {
        if token.space && text.len() > 1 {
            text.push(b' ');
        }
        for &byte in token.text {
            if matches!(token.kind, Kind::String | Kind::Character) && matches!(byte, b'"' | b'\\') {
                text.push(b'\\');
            }
            text.push(byte);
        }
    }
    // A last lone backslash would escape the closing quote.
    if text.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1 {
        text.pop();
    }
    text.push(b'"');
    text
}
