//! The macro language of GNU as: `.macro`, the repeats, and conditionals.
//!
//! Expansion is textual. A body is cut once into copied runs and parameters, each call joins those with its
//! arguments, and the result is read like any other text. Where GNU as and LLVM differ, we accept both.

mod arguments;
pub mod condition;
mod pseudo;
mod repeat;
mod saved;
mod template;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use addend_syntax::{Loc, Piece, Via};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use self::arguments::Argument;
pub use self::saved::Saved;
use self::template::{Counters, Template};
use crate::assembler::{Assembler, Stop};
use crate::directives::{Directive, block, directive};
use crate::incremental::Change;
use crate::index::{MacroSignature, NameId, NameKind, Role};
use crate::problem::{Problem, Result};
use crate::symbols::to_name;
use crate::text::{Cursor, Reader, lowercase, show};
use crate::{codes, limits};

const OPENERS: &[&str] = &[".macro"];
const CLOSERS: &[&str] = &[".endm", ".endmacro"];

pub const DIRECTIVES: &[Directive] = &[
    block(
        ".macro",
        "name parameter[=default][:req|:vararg], ...",
        "Defines a macro, up to `.endm`.",
        |a, c, r| a.define_macro(c, r),
    ),
    directive(".endm .endmacro", "", "Ends the body of a macro.", |_, c| Err(unopened(c, "`.macro`"))),
    directive(".exitm", "", "Leaves the innermost macro or repeat.", |a, c| a.exit_macro(c)),
    directive(".purgem", "name", "Removes a macro, so that its name can be used again.", |a, c| {
        a.purge_macro(c)
    }),
    directive(".altmacro", "", "Lets macros use bare parameters, `%value`, `<text>` and `LOCAL`.", |a, _| {
        a.macros.is_alternate = true;
        Ok(())
    }),
    directive(".noaltmacro", "", "Goes back to the usual macro syntax.", |a, _| {
        a.macros.is_alternate = false;
        Ok(())
    }),
    block(".rept .rep", "count", "Repeats the lines up to `.endr`.", |a, c, r| a.repeat(c, r)),
    block(".irp .irep", "name, value, ...", "Repeats the lines up to `.endr` for each value.", |a, c, r| {
        a.repeat_for_values(c, r)
    }),
    block(
        ".irpc .irepc",
        "name, characters",
        "Repeats the lines up to `.endr` for each character.",
        |a, c, r| a.repeat_for_characters(c, r),
    ),
    directive(".endr", "", "Ends the lines to repeat.", |_, c| {
        Err(unopened(c, "`.rept`, `.irp` or `.irpc`"))
    }),
];

#[derive(Default)]
pub struct Macros {
    by_name: FxHashMap<Box<[u8]>, Rc<Macro>>,
    by_lowercase: FxHashMap<Box<[u8]>, Rc<Macro>>,
    pseudos: FxHashMap<Box<[u8]>, Rc<Macro>>,
    pub is_alternate: bool,
    /// Whether a space by `#`, `:` or a brace is part of an argument.
    joins_signs: bool,
    /// Whether any name has had a capital letter.
    has_capitals: bool,
    /// How many macros and repeats are running.
    running: usize,
    /// The value of `\@`.
    calls: u64,
    /// Buffers that earlier expansions are done with.
    spare_text: Vec<Vec<u8>>,
    spare_pieces: Vec<Piece>,
}

#[derive(Default)]
pub struct Macro {
    name: SmolStr,
    loc: Loc,
    body: Body,
    /// The value of `\+`.
    calls: Cell<u64>,
    in_index: Option<NameId>,
}

/// Text with parameters in it.
#[derive(Default)]
struct Body {
    text: Box<[u8]>,
    base: u32,
    parameters: Vec<Parameter>,
    /// For the usual syntax, and for that of `.altmacro`.
    templates: [OnceCell<Template>; 2],
}

#[derive(Clone)]
struct Parameter {
    name: SmolStr,
    loc: Loc,
    default: Argument<'static>,
    is_required: bool,
    takes_rest: bool,
}

impl Macros {
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Rc<Macro>> {
        if self.by_name.is_empty() { None } else { self.by_name.get(name).cloned() }
    }

    /// GNU as ignores the case of a macro's name and LLVM does not, so this is the last resort for a word.
    #[inline]
    pub fn get_in_another_case(&self, name: &[u8]) -> Option<Rc<Macro>> {
        let may_match =
            !self.by_name.is_empty() && (self.has_capitals || name.iter().any(u8::is_ascii_uppercase));
        if may_match { self.by_lowercase.get(&*lowercase(name)).cloned() } else { None }
    }

    fn set(&mut self, name: &[u8], definition: Option<Rc<Macro>>) {
        self.has_capitals |= name.iter().any(u8::is_ascii_uppercase);
        for (map, key) in [(&mut self.by_name, name), (&mut self.by_lowercase, &lowercase(name))] {
            match &definition {
                Some(definition) => map.insert(key.into(), definition.clone()),
                None => map.remove(key),
            };
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.values().map(|it| it.name.as_str())
    }
}

impl Parameter {
    fn plain(name: &[u8], loc: Loc) -> Parameter {
        Parameter {
            name: to_name(name),
            loc,
            default: Argument::default(),
            is_required: false,
            takes_rest: false,
        }
    }

    fn declaration(&self) -> SmolStr {
        let qualifier = if self.is_required { ":req" } else { ["", ":vararg"][usize::from(self.takes_rest)] };
        let equals = if self.default.text.is_empty() { "" } else { "=" };
        format!("{}{qualifier}{equals}{}", self.name, show(&self.default.text)).into()
    }
}

impl Assembler<'_> {
    fn define_macro(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let body = self.read_body(cursor, reader, OPENERS, CLOSERS)?;
        let (name, loc) = cursor.clone().word();
        if name.is_empty() {
            return Err(cursor.expected("the name of the macro"));
        }
        if let Some(first) = self.macros.get(name) {
            let message = format!("the macro `{}` is already defined: `.purgem` removes it", first.name);
            return Err(Problem::error(codes::REDEFINITION, loc, message)
                .with_related(first.loc, "first defined here"));
        }
        let (definition, outcome) = self.make_macro(cursor, body);
        self.note_change(|| Change::Macro(Saved::of(&definition)));
        self.macros.set(name, Some(definition));
        outcome
    }

    /// Reads the name and the parameters. A macro with faulty parameters still has those before the fault.
    fn make_macro(&mut self, cursor: &mut Cursor, mut body: Body) -> (Rc<Macro>, Result) {
        let (name, loc) = cursor.word();
        let outcome = self.read_parameters(cursor, &mut body.parameters);
        let in_index = self.record_name(name, loc, || {
            let parameters = body.parameters.iter().map(Parameter::declaration).collect();
            NameKind::Macro(Arc::new(MacroSignature {
                parameters,
                body: Loc::at(body.base, 0..body.text.len()),
            }))
        });
        self.record_parameters(&body);
        let definition = Macro { name: to_name(name), loc, body, calls: Cell::new(0), in_index };
        (Rc::new(definition), outcome)
    }

    fn read_body(
        &mut self,
        cursor: &Cursor,
        reader: &mut Reader,
        openers: &[&str],
        closers: &[&str],
    ) -> Result<Body> {
        let range = reader.block(openers, closers).ok_or_else(|| {
            let message = format!("this `{}` has no `{}`", show(cursor.head()), closers[0]);
            Problem::error(codes::UNBALANCED, cursor.statement(), message)
        })?;
        let base = reader.loc(range.clone()).start;
        Ok(Body {
            text: reader.text[range].into(),
            base,
            parameters: Vec::new(),
            templates: Default::default(),
        })
    }

    fn read_parameters(&mut self, cursor: &mut Cursor, parameters: &mut Vec<Parameter>) -> Result {
        cursor.eat(b',');
        while !cursor.at_end() {
            let (name, loc) = cursor.name("the name of a parameter")?;
            let mut parameter = Parameter::plain(&name, loc);
            let error = |message: String| Err(Problem::error(codes::BAD_MACRO, loc, message));
            if parameters.iter().any(|other| other.name == parameter.name) {
                return error(format!("there is already a parameter called `{}`", parameter.name));
            }
            if let Some(last) = parameters.last().filter(|last| last.takes_rest) {
                return error(format!("no parameter can follow `{}`, which takes all the rest", last.name));
            }
            if cursor.eat(b':') {
                parameter.is_required =
                    cursor.choice("`req` or `vararg`", &[("req", true), ("vararg", false)])?;
                parameter.takes_rest = !parameter.is_required;
            }
            if cursor.eat(b'=') {
                parameter.default = self.argument(cursor)?.into_owned();
            }
            parameters.push(parameter);
            cursor.eat(b',');
        }
        Ok(())
    }

    fn record_parameters(&mut self, body: &Body) {
        if self.index.is_none() {
            return;
        }
        let record = |it: &Parameter| self.record_name(it.name.as_bytes(), it.loc, || NameKind::Parameter);
        let names: Vec<_> = body.parameters.iter().map(record).collect();
        for (parameter, loc) in body.template(self.macros.is_alternate, self.dialect).uses(body) {
            self.record(names.get(parameter).copied().flatten(), loc, Role::Use);
        }
    }

    fn purge_macro(&mut self, cursor: &mut Cursor) -> Result {
        loop {
            let (name, loc) = cursor.word();
            match self.macros.get(name).or_else(|| self.macros.get_in_another_case(name)) {
                Some(found) => {
                    self.record(found.in_index, loc, Role::Use);
                    self.note_change(|| Change::Purge(found.name.clone()));
                    self.macros.set(found.name.as_bytes(), None);
                }
                None if name.is_empty() => return Err(cursor.expected("the name of a macro")),
                None => {
                    let message = format!("there is no macro called `{}` to remove", show(name));
                    self.report(Problem::warning(codes::BAD_MACRO, loc, message));
                }
            }
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    fn exit_macro(&mut self, cursor: &mut Cursor) -> Result {
        if self.macros.running == 0 {
            return Err(Problem::error(
                codes::UNBALANCED,
                cursor.statement(),
                "`.exitm` is outside any macro",
            ));
        }
        self.stop = Some(Stop::ExitMacro);
        Ok(())
    }

    /// Runs a macro. The cursor is past its name.
    pub fn call_macro(&mut self, called: &Macro, cursor: &Cursor) -> Result {
        self.record(called.in_index, cursor.since(0), Role::Use);
        if cursor.text.len() > limits::CALL_BYTES {
            self.stop = Some(Stop::Unwind);
            let message = format!("these arguments are past the limit of {} MiB", limits::CALL_BYTES >> 20);
            return Err(Problem::error(codes::LIMIT, cursor.statement(), message));
        }
        // Where there are too many for LLVM, they may be GNU's, to which `lsl #2` is one.
        let arguments = self.bind_arguments(called, &mut cursor.clone()).or_else(|problem| {
            self.macros.joins_signs = true;
            let arguments = self.bind_arguments(called, &mut cursor.clone());
            self.macros.joins_signs = false;
            arguments.map_err(|_| problem)
        })?;
        let counters = Counters { all: self.macros.calls, own: called.calls.replace(called.calls.get() + 1) };
        self.macros.calls += 1;
        let via = Via::Macro(called.name.clone());
        self.running(|this| this.expand(&called.body, &arguments, counters, via, cursor.statement()))
    }

    /// Runs `work` as the macro or repeat that `.exitm` leaves.
    fn running(&mut self, work: impl FnOnce(&mut Self) -> Result) -> Result {
        let conditions = self.conditions.depth();
        self.macros.running += 1;
        let outcome = work(self);
        self.macros.running -= 1;
        if self.stop.is_none() && self.conditions.is_skipping {
            self.problems.extend(self.conditions.unclosed());
        }
        if self.stop.is_some() || self.conditions.is_skipping {
            self.conditions.truncate(conditions);
            self.stop.take_if(|stop| *stop == Stop::ExitMacro);
        }
        outcome
    }

    fn expand(
        &mut self,
        body: &Body,
        arguments: &[Argument],
        counters: Counters,
        via: Via,
        call: Loc,
    ) -> Result {
        let template = body.template(self.macros.is_alternate, self.dialect);
        self.spend(template.cost(body, arguments), call)?;
        if let Some(history) = self.history.as_mut().filter(|_| body.counts_calls()) {
            history.note_counter();
        }
        let mut text = self.macros.spare_text.pop().unwrap_or_default();
        template.fill(body, arguments, counters, &mut text, &mut self.macros.spare_pieces);
        let base = self.sources.generate(text.len(), &self.macros.spare_pieces, Some((via, call)));
        self.record_expansion(call, base, &text);
        let outcome = self.run_nested(&text, base, call);
        self.macros.spare_text.push(text);
        outcome
    }
}

fn unopened(cursor: &Cursor, opener: &str) -> Problem {
    let message = format!("this `{}` has no {opener} before it", show(cursor.head()));
    Problem::error(codes::UNBALANCED, cursor.statement(), message)
}
