//! Each use of a name has a definition, of the type that the use states.

use rustc_hash::FxHashSet;

use super::Verifier;
use crate::codes;
use crate::model::*;

/// Suggestions search every name, so only the first few problems get one.
const MAX_SUGGESTIONS: usize = 20;

impl Verifier<'_> {
    pub(super) fn uses(&mut self) {
        let ordered = self.pool.use_orders.iter().map(|(operand, _)| self.pool[*operand].at).collect();
        for operand in &self.pool.operands {
            match operand.value {
                Value::Local(id) => {
                    let local = &self.body[id];
                    if local.ty != operand.ty || local.kind == LocalKind::Undefined {
                        self.local_use(operand, local);
                    }
                }
                Value::Global(id) => {
                    let global = &self.top[id];
                    if global.kind != GlobalKind::Unreadable && !global.ty.is_broken() {
                        self.use_as(
                            operand,
                            Type::pointer(global.address_space),
                            '@',
                            &global.name,
                            global.name_at,
                        );
                    }
                }
                Value::Constant(id) => self.constant(operand, &self.pool[id], &ordered),
                _ => {}
            }
        }
        for (at, mention) in &self.pool.mentions {
            match *mention {
                Mention::Metadata(number) => {
                    check!(
                        self,
                        self.top.nodes.contains_key(&number),
                        UNDEFINED,
                        *at,
                        "there is no `!{number}`"
                    );
                }
                Mention::Comdat(id) => {
                    let Comdat { name, selection, .. } = &self.top[id];
                    check!(self, selection.is_some(), UNDEFINED, *at, "there is no comdat `${name}`");
                }
                Mention::Type(_) | Mention::AttributeGroup(_) => {}
            }
        }
    }

    /// A `uselistorder` has an index for each use. Only a function's own values can be counted here.
    pub(super) fn use_orders(&mut self) {
        if self.pool.use_orders.is_empty()
            || self.body.instructions.iter().any(|it| it.detail == Detail::Unreadable)
        {
            return;
        }
        let mut counts = vec![0; self.body.locals.len()];
        for operand in self.body.instructions.iter().flat_map(|it| self.body.operands(it)) {
            if let Value::Local(id) = operand.value {
                counts[id.index()] += 1;
            }
        }
        for (operand, listed) in &self.pool.use_orders {
            if let Operand { value: Value::Local(id), ty, at } = self.pool[*operand]
                && ty != Type::LABEL
            {
                let (name, uses) = (&self.body[id].name, counts[id.index()]);
                check!(
                    self,
                    *listed == uses,
                    SYNTAX,
                    at,
                    "this orders {listed} uses, but `%{name}` has {uses}"
                );
            }
        }
    }

    fn use_as(&mut self, operand: &Operand, actual: Type, sigil: char, name: &Name, definition: Extent) {
        let stated = operand.ty;
        if !require!(
            self,
            actual.agrees_with(stated),
            TYPE,
            operand.at,
            "`{sigil}{name}` is `{actual}`, not `{stated}`"
        ) {
            self.see(definition, "defined here");
        }
    }

    fn local_use(&mut self, operand: &Operand, local: &Local) {
        if local.kind != LocalKind::Undefined {
            return self.use_as(operand, local.ty, '%', &local.name, local.at);
        }
        let (is_label, name) = (operand.ty == Type::LABEL, &local.name);
        let message = format!("this function has no {} `%{name}`", if is_label { "block" } else { "value" });
        let alike =
            |other: &&Local| other.kind != LocalKind::Undefined && (other.ty == Type::LABEL) == is_label;
        let known = self.body.locals.iter().filter(alike).filter_map(|other| other.name.text());
        let problem = Problem::error(codes::UNDEFINED, operand.at, message);
        self.problems.push(match name.text() {
            Some(name) if self.problems.len() < MAX_SUGGESTIONS => problem.suggest("%", name, known),
            _ => problem,
        });
    }

    /// `ordered` is where each value of a `uselistorder` is.
    fn constant(&mut self, operand: &Operand, constant: &Constant, ordered: &FxHashSet<Extent>) {
        match constant {
            // An intrinsic needs no declaration. What is done with it is checked where it is used.
            Constant::Undeclared(name)
                if name.is_intrinsic() && (self.owner.is_some() || ordered.contains(&operand.at)) => {}
            Constant::Undeclared(name) => {
                let message = format!("`@{name}` is neither defined nor declared");
                let problem = Problem::error(codes::UNDEFINED, operand.at, message);
                self.problems
                    .push(Problem { missing: Some(Missing::Global(name.clone()).into()), ..problem });
            }
            Constant::Expression(expression) => self.instruction(expression),
            Constant::DsoLocalEquivalent(id) => {
                let is_code = |global: &Global| global.ty.is_function() || global.ty.is_broken();
                check!(
                    self,
                    self.global(&self.pool[*id]).is_none_or(is_code),
                    CONSTANT,
                    operand.at,
                    "this needs a function"
                );
            }
            Constant::PtrAuth(parts) => {
                let parts = &self.pool[*parts];
                check!(
                    self,
                    (2..=5).contains(&parts.len()),
                    CONSTANT,
                    operand.at,
                    "`ptrauth` takes from 2 to 5 operands"
                );
                for (index, part) in parts.iter().enumerate() {
                    let (suits, wanted) = match index {
                        1 => (
                            part.ty == Type::I32 && self.pool.int(part).is_some(),
                            "the key, an `i32` number",
                        ),
                        2 => (
                            part.ty == Type::I64 && self.pool.int(part).is_some(),
                            "a discriminator, an `i64` number",
                        ),
                        4 => (
                            part.ty.is_pointer()
                                && (self.pool.expression(self.pool.bare(part)).is_none()
                                    || self.pool.is_zero(part)),
                            "a global or `null`",
                        ),
                        _ => (part.ty.is_pointer(), "a pointer"),
                    };
                    check!(self, suits, CONSTANT, part.at, "this must be {wanted}");
                }
            }
            _ => {}
        }
    }

    /// An intrinsic has no address, so `operand`, which is not a callee, must not hold one.
    pub(super) fn no_intrinsic_in(&mut self, operand: &Operand) {
        if let Value::Global(_) | Value::Constant(_) = operand.value {
            self.pool.walk(operand, &mut |part| {
                check!(
                    self,
                    self.intrinsic_name(part).is_none(),
                    INTRINSIC,
                    part.at,
                    "an intrinsic can only be called"
                );
            });
        }
    }
}
