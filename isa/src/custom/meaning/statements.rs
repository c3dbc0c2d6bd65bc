//! Reads the statements of `does` lines, with each call of a `define` written out in place.

use super::values::{Names, Type, truth};
use super::{Meaning, Place, Service, Statement, Value};
use crate::Isa;
use crate::custom::expression::{Cursor, Expression, Kind};
use crate::table::{Faults, Read, fault};
use crate::uop::{Transfer, Trap};

/// How many characters of statements a whole description may come to, which bounds what calls grow to.
pub const BUDGET: usize = 4 << 20;

/// How deep one `define` may call another.
const MAX_CALLS: usize = 8;

pub struct Procedure<'t> {
    name: &'t str,
    parameters: Vec<&'t str>,
    body: &'t str,
}

pub fn procedures<'t>(isa: &'t Isa, faults: &mut Faults<'t>) -> Vec<Procedure<'t>> {
    let read = |text| {
        let mut cursor = Cursor::new(text);
        let head = cursor.expression()?;
        let name_of = |parameter: &Expression<'t>| {
            if let Kind::Name(name) = parameter.kind { Some(name) } else { None }
        };
        match &head.kind {
            Kind::Call(name, parameters)
                if let Some(parameters) = parameters.iter().map(name_of).collect() =>
            {
                Ok(Procedure { name, parameters, body: cursor.rest })
            }
            _ => fault(head.text, "this is written `define name(parameters)`, with its statements below"),
        }
    };
    isa.declarations("define").filter_map(|text| faults.keep(read(text))).collect()
}

struct Reader<'t, 's> {
    names: Names<'t, 's>,
    procedures: &'s [Procedure<'t>],
    budget: &'s mut usize,
    calls: usize,
    locals: usize,
    /// The `if`s around this place that are not settled until the instruction runs.
    conditions: usize,
    /// A store that such an `if` may skip.
    guarded_store: Option<&'t str>,
    /// Whether a statement above may jump or call on the machine.
    leaves: bool,
}

pub fn read<'t, 's>(
    lines: &[&'t str],
    names: Names<'t, 's>,
    procedures: &'s [Procedure<'t>],
    budget: &'s mut usize,
) -> Read<'t, Meaning> {
    let mut reader = Reader {
        names,
        procedures,
        budget,
        calls: 0,
        locals: 0,
        conditions: 0,
        guarded_store: None,
        leaves: false,
    };
    let mut statements = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        statements.extend(reader.whole(line, index + 1 == lines.len())?);
    }
    Ok(Meaning { statements, locals: reader.locals })
}

/// Whether no statement follows in this block.
fn ends(cursor: &Cursor) -> bool {
    let mut ahead = Cursor::new(cursor.rest);
    while ahead.take("\n") || ahead.take(";") {}
    ahead.rest.is_empty() || ahead.take("}")
}

impl<'t> Reader<'t, '_> {
    /// `last` says that nothing of the instruction comes after the text.
    fn whole(&mut self, text: &'t str, last: bool) -> Read<'t, Vec<Statement>> {
        *self.budget = self.budget.saturating_sub(text.len() + 1);
        if *self.budget == 0 {
            return fault(
                text,
                format!("with each `define` written out, the statements pass {} MiB", BUDGET >> 20),
            );
        }
        let mut cursor = Cursor::new(text);
        let statements = self.sequence(&mut cursor, last)?;
        if cursor.rest.is_empty() { Ok(statements) } else { fault(cursor.line(), "this `}` closes nothing") }
    }

    fn sequence(&mut self, cursor: &mut Cursor<'t>, last: bool) -> Read<'t, Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            while cursor.take("\n") || cursor.take(";") {}
            if cursor.rest.is_empty() || cursor.rest.starts_with('}') {
                return Ok(statements);
            }
            statements.extend(self.statement(cursor, last)?);
            if !(cursor.take("\n") || cursor.take(";") || ends(cursor)) {
                return fault(cursor.line(), "the statement should end before this");
            }
        }
    }

    fn block(&mut self, cursor: &mut Cursor<'t>, last: bool) -> Read<'t, Vec<Statement>> {
        cursor.expect("{")?;
        let in_scope = self.names.locals.len();
        let statements = cursor.nested(|cursor| self.sequence(cursor, last))?;
        self.names.locals.truncate(in_scope);
        cursor.expect("}").map(|()| statements)
    }

    fn statement(&mut self, cursor: &mut Cursor<'t>, last: bool) -> Read<'t, Vec<Statement>> {
        if cursor.take_keyword("if") {
            return self.choice(cursor, last);
        }
        if cursor.take_keyword("let") {
            let name = cursor.word();
            cursor.expect("=")?;
            let (value, kind) = self.names.value(&cursor.expression()?)?;
            return Ok(vec![self.bind(name, value, kind)]);
        }
        for (keyword, transfer) in
            [("goto", Transfer::Jump), ("call", Transfer::Call), ("return", Transfer::Return)]
        {
            if cursor.take_keyword(keyword) {
                self.leaves = true;
                return Ok(vec![Statement::Jump(self.names.value(&cursor.expression()?)?.0, transfer)]);
            }
        }
        let first = cursor.expression()?;
        match &first.kind {
            _ if cursor.take("=") => Ok(vec![self.assignment(&first, &cursor.expression()?)?]),
            Kind::Call(name, arguments) => self.call(name, arguments, last && ends(cursor)),
            Kind::Name("nothing") => Ok(Vec::new()),
            _ => fault(
                first.text,
                "a statement is an assignment, a call, `let`, `if`, `goto`, `call` or `return`",
            ),
        }
    }

    fn bind(&mut self, name: &'t str, value: Value, kind: Type) -> Statement {
        self.names.locals.push((name, self.locals, kind));
        self.locals += 1;
        Statement::Assign(Place::Local(self.locals - 1), value)
    }

    fn assignment(&mut self, to: &Expression<'t>, from: &Expression<'t>) -> Read<'t, Statement> {
        let (place, room) = match self.names.place(to)? {
            Some((Place::Local(_), _)) => return fault(to.text, "a local value is given once, by `let`"),
            Some(found) => found,
            None if to.text == "pc" => {
                return fault(to.text, "the program counter is set by `goto`, `call` or `return`");
            }
            None => {
                self.names.value(to)?;
                return fault(to.text, "only a whole register or memory can be assigned to");
            }
        };
        if matches!((&from.kind, &place), (Kind::Call("input", none), Place::Register { .. }) if none.is_empty())
        {
            self.leaves = true;
            return Ok(Statement::Input(place));
        }
        let (value, kind) = self.names.value(from)?;
        if let (Some(has), Some(fits)) = (kind.bits, room.bits)
            && has > fits
        {
            let remedy = format!("choose the bits with a slice, such as `[{}:0]`", fits - 1);
            return fault(
                from.text,
                format!("this has {has} bits, and `{}` holds {fits}: {remedy}", to.text),
            );
        }
        if matches!(place, Place::Memory { .. }) && self.conditions > 0 {
            self.guarded_store = Some(to.text);
        }
        Ok(Statement::Assign(place, value))
    }

    /// Registers can be set on a condition without a branch, but a store can only be skipped by leaving the
    /// instruction. So an `if` with one has to be the instruction's last statement.
    fn choice(&mut self, cursor: &mut Cursor<'t>, last: bool) -> Read<'t, Vec<Statement>> {
        let (condition, kind) = self.names.value(&cursor.expression()?)?;
        let (condition, left_above) = (truth(condition), self.leaves);
        let last = last && ends(&after_choice(cursor));
        let above = self.guarded_store.take();
        self.conditions += usize::from(kind.dynamic);
        let mut then = self.block(cursor, last)?;
        let before_else = cursor.rest;
        cursor.skip_lines();
        let otherwise = match cursor.take_keyword("else") {
            true if cursor.take_keyword("if") => cursor.nested(|cursor| self.choice(cursor, last))?,
            true => self.block(cursor, last)?,
            false => {
                cursor.rest = before_else;
                Vec::new()
            }
        };
        self.conditions -= usize::from(kind.dynamic);
        let store = self.guarded_store;
        self.guarded_store = store.filter(|_| self.conditions > 0).or(above);
        match store.filter(|_| kind.dynamic) {
            None => Ok(vec![Statement::If { condition, then, otherwise }]),
            Some(_) if last && otherwise.is_empty() && !left_above => {
                then.insert(0, Statement::Require(condition));
                Ok(then)
            }
            Some(store) => fault(
                store,
                "an `if` on registers or memory can hold a store only if it comes last, with no `else` and no jump above it",
            ),
        }
    }

    fn call(&mut self, name: &'t str, arguments: &[Expression<'t>], last: bool) -> Read<'t, Vec<Statement>> {
        let values = arguments.iter().map(|argument| self.names.value(argument)).collect::<Read<Vec<_>>>()?;
        let plain = || values.iter().map(|(value, _)| value.clone()).collect();
        let (wanted, statement) = match name {
            "put" => (1, Statement::Serve(Service::Put, plain())),
            "print" => (2, Statement::Serve(Service::Print, plain())),
            "exit" => (1, Statement::Serve(Service::Exit, plain())),
            "breakpoint" => (0, Statement::Stop(Trap::Breakpoint(0))),
            "undefined" => (0, Statement::Stop(Trap::Undefined)),
            _ => return self.write_out(name, values, last),
        };
        self.leaves = true;
        if values.len() == wanted { Ok(vec![statement]) } else { wrong_count(name, wanted) }
    }

    fn write_out(
        &mut self,
        name: &'t str,
        values: Vec<(Value, Type)>,
        last: bool,
    ) -> Read<'t, Vec<Statement>> {
        let Some(procedure) = self.procedures.iter().find(|procedure| procedure.name == name) else {
            return fault(name, format!("there is no `define {name}`"));
        };
        if values.len() != procedure.parameters.len() {
            return wrong_count(name, procedure.parameters.len());
        }
        if self.calls == MAX_CALLS {
            return fault(name, format!("calls nest more than {MAX_CALLS} deep here"));
        }
        let outer = std::mem::take(&mut self.names.locals);
        let arguments = procedure.parameters.iter().zip(values);
        let mut statements: Vec<_> =
            arguments.map(|(name, (value, kind))| self.bind(name, value, kind)).collect();
        self.calls += 1;
        statements.extend(self.whole(procedure.body, last)?);
        self.calls -= 1;
        self.names.locals = outer;
        Ok(statements)
    }
}

fn wrong_count<T>(name: &str, wanted: usize) -> Read<'_, T> {
    fault(name, format!("`{name}` takes {wanted} argument{}", if wanted == 1 { "" } else { "s" }))
}

/// Looks past the blocks of an `if` and its `else`.
fn after_choice<'t>(cursor: &Cursor<'t>) -> Cursor<'t> {
    let (mut ahead, mut depth) = (Cursor::new(cursor.rest), 0usize);
    while let Some(at) = ahead.rest.find(['{', '}', '#']) {
        ahead.rest = &ahead.rest[at..];
        if ahead.take("{") {
            depth += 1;
        } else if ahead.take("}") {
            depth = depth.saturating_sub(1);
            ahead.skip_lines();
            if depth == 0 && !ahead.take_keyword("else") {
                break;
            }
        }
    }
    ahead
}
