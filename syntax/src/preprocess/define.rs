//! Macros: reading a definition, and the table of those in force.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::builtin::Builtin;
use super::codes;
use super::lexer::{Kind, Lexer, Token};
use super::reader::Preprocessor;
use super::skim::Skimmer;
use crate::{Loc, Severity};

pub const VA_ARGS: &[u8] = b"__VA_ARGS__";

#[derive(Default)]
pub struct Macro<'a> {
    pub name: SmolStr,
    /// Where its name and its whole directive stand. `None` for one from the settings.
    pub place: Option<(Loc, Loc)>,
    pub parameters: Option<Vec<&'a [u8]>>,
    pub variadic: bool,
    pub body: Vec<Token<'a>>,
    pub builtin: Option<Builtin>,
}

/// An index into [`Macros::all`].
pub type MacroId = u32;

pub struct Macros<'a> {
    /// Every definition so far, in force or not.
    pub all: Vec<Rc<Macro<'a>>>,
    /// For each definition, whether it is being expanded.
    pub active: Vec<bool>,
    by_name: FxHashMap<&'a [u8], MacroId>,
    /// By first byte, a bit for each length that a macro's name has had. Most names stop here, unhashed.
    lengths: [u64; 256],
    /// It knows every name that has been a macro's.
    pub skimmer: Skimmer,
    /// What `#pragma push_macro` saved.
    saved: FxHashMap<&'a [u8], Vec<Option<MacroId>>>,
}

impl Default for Macros<'_> {
    fn default() -> Self {
        let (all, active, by_name, skimmer, saved) = Default::default();
        Macros { all, active, by_name, lengths: [0; 256], skimmer, saved }
    }
}

impl<'a> Macros<'a> {
    #[inline(always)]
    pub fn find(&self, name: &[u8]) -> Option<MacroId> {
        if self.lengths[*name.first()? as usize] & 1 << (name.len() % 64) == 0 {
            return None;
        }
        self.by_name.get(name).copied()
    }

    pub fn get(&self, id: MacroId) -> &Rc<Macro<'a>> {
        &self.all[id as usize]
    }

    /// Returns the definition that this one replaces.
    pub fn define(&mut self, name: &'a [u8], definition: Macro<'a>) -> Option<MacroId> {
        self.lengths[name[0] as usize] |= 1 << (name.len() % 64);
        self.skimmer.stop_at(name);
        self.all.push(Rc::new(definition));
        self.active.push(false);
        self.by_name.insert(name, self.all.len() as MacroId - 1)
    }

    pub fn undefine(&mut self, name: &[u8]) {
        self.by_name.remove(name);
    }

    pub fn save(&mut self, name: &'a [u8]) {
        let current = self.find(name);
        self.saved.entry(name).or_default().push(current);
    }

    pub fn restore(&mut self, name: &'a [u8]) {
        match self.saved.get_mut(name).and_then(Vec::pop) {
            Some(Some(id)) => drop(self.by_name.insert(name, id)),
            Some(None) => self.undefine(name),
            None => {}
        }
    }
}

type Fault = (Loc, String);

impl<'a> Macro<'a> {
    /// Reads what follows the name in a `#define`.
    fn parse(name: &Token, mut tokens: &[Token<'a>]) -> Result<Macro<'a>, Fault> {
        let mut definition = Macro { name: name.show().into(), ..Macro::default() };
        if let Some(open) = tokens.first().filter(|token| token.is("(") && !token.space) {
            tokens = definition.parse_parameters(open, &tokens[1..])?;
        }
        let parameters = definition.parameters.iter().flatten().copied();
        let indices: FxHashMap<&[u8], u16> = parameters.zip(0..=u16::MAX).collect();
        let in_body = |token: &Token<'a>| Token {
            kind: indices.get(token.text).map_or(token.kind, |&index| Kind::Parameter(index)),
            typed: false,
            ..*token
        };
        definition.body = tokens.iter().map(in_body).collect();
        if let Some(first) = definition.body.first_mut() {
            first.space = false;
        }
        match [tokens.first(), tokens.last()].into_iter().flatten().find(|token| token.kind == Kind::Paste) {
            Some(paste) => Err((paste.loc(), "`##` needs a token on each side".to_owned())),
            None => Ok(definition),
        }
    }

    /// Reads up to the `)`, and returns the tokens after it.
    fn parse_parameters<'t>(
        &mut self,
        open: &Token,
        tokens: &'t [Token<'a>],
    ) -> Result<&'t [Token<'a>], Fault> {
        let close = tokens.iter().position(|token| token.is(")"));
        let close = close.ok_or((open.loc(), "the parameter list has no closing `)`".to_owned()))?;
        let mut names = Vec::new();
        let mut seen = rustc_hash::FxHashSet::default();
        for group in tokens[..close].split(|token| token.is(",")).filter(|_| close > 0) {
            let loc = group.first().unwrap_or(open).loc();
            let name = match group {
                _ if self.variadic => return Err((loc, "`...` has to be the last parameter".to_owned())),
                _ if names.len() >= u16::MAX.into() => {
                    return Err((loc, format!("a macro takes at most {} parameters", u16::MAX)));
                }
                [dots] if dots.is("...") => VA_ARGS,
                [name] if name.kind == Kind::Name => name.text,
                [name, dots] if name.kind == Kind::Name && dots.is("...") => name.text,
                _ => {
                    let advice = "if the `(` starts the body, put a space before it";
                    return Err((loc, format!("expected a parameter's name; {advice}")));
                }
            };
            if !seen.insert(name) {
                return Err((loc, format!("there are two parameters named `{}`", group[0].show())));
            }
            self.variadic = group[group.len() - 1].is("...");
            names.push(name);
        }
        self.parameters = Some(names);
        Ok(&tokens[close + 1..])
    }

    fn is_same_as(&self, other: &Macro) -> bool {
        let same = |(a, b): (&Token, &Token)| (a.text, a.space) == (b.text, b.space);
        (&self.parameters, self.variadic, self.body.len())
            == (&other.parameters, other.variadic, other.body.len())
            && self.body.iter().zip(&other.body).all(same)
    }
}

impl<'a> Preprocessor<'a> {
    /// Runs a `#define` whose whole line is at `line`.
    pub fn define(&mut self, name: Token<'a>, rest: &[Token<'a>], line: Loc) {
        let definition = match Macro::parse(&name, rest) {
            Ok(definition) => Macro { place: Some((name.loc(), line)), ..definition },
            Err((loc, message)) => return self.error(codes::BAD_DIRECTIVE, loc, message),
        };
        let Some(old) = self.macros.define(name.text, definition) else { return };
        let old = self.macros.get(old);
        if !self.macros.all.last().is_some_and(|new| new.is_same_as(old)) {
            let earlier = old.place.map(|(name, _)| self.map.spelling(name));
            let origin = if earlier.is_some() { "" } else { ", from the target or a `-D` flag" };
            let message = format!("`{}` already has a different definition{origin}", old.name);
            if let Some(warning) = self.report(Severity::Warning, codes::MACRO_REDEFINED, name.loc(), message)
            {
                warning.related.extend(earlier.map(|span| (span, "the earlier definition".to_owned())));
            }
        }
    }

    pub fn define_from_settings(&mut self) {
        for define in &self.settings.defines {
            match &define.value {
                Some(value) => self.predefine(&define.name, value),
                None => self.macros.undefine(define.name.as_bytes()),
            }
        }
    }

    /// Defines a macro that stands in no file.
    pub fn predefine(&mut self, name: &'a str, value: &'a str) {
        let tokens_of = |text: &'a str| {
            let mut lexer = Lexer::new(text.as_bytes(), 0);
            std::iter::repeat_with(move || lexer.next())
                .take_while(|token| !token.ends_line() && token.kind != Kind::Comment)
        };
        let mut body = tokens_of(value);
        let first = body.next().map(|token| Token { space: true, ..token });
        let tokens: Vec<Token> = tokens_of(name).chain(first).chain(body).collect();
        let parsed = match tokens.split_first() {
            Some((name, rest)) if name.kind == Kind::Name => Macro::parse(name, rest),
            _ => Err((Loc::default(), "a macro's name starts with a letter or `_`".to_owned())),
        };
        match parsed {
            Ok(definition) => drop(self.macros.define(tokens[0].text, definition)),
            Err((_, fault)) => {
                self.error(
                    codes::BAD_DIRECTIVE,
                    Loc::default(),
                    format!("in the flag `-D{name}={value}`: {fault}"),
                );
            }
        }
    }
}
