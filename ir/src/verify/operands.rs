//! Each use of a name has a definition, of the type that the use states.

use super::Verifier;
use crate::codes;
use crate::model::*;

/// Suggestions search every name, so only the first few problems get one.
const MAX_SUGGESTIONS: usize = 20;

impl Verifier<'_> {
    pub(super) fn uses(&mut self) {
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
                Value::Constant(id) => self.constant(operand, &self.pool[id]),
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
        self.undefined(
            operand.at,
            message,
            "%",
            name,
            self.body.locals.iter().filter(alike).map(|other| &other.name),
        );
    }

    fn undefined<'n>(
        &mut self,
        at: Extent,
        message: String,
        sigil: &str,
        name: &Name,
        known: impl Iterator<Item = &'n Name>,
    ) {
        let problem = Problem::error(codes::UNDEFINED, at, message);
        self.problems.push(match name.text() {
            Some(name) if self.problems.len() < MAX_SUGGESTIONS => {
                problem.suggest(sigil, name, known.filter_map(Name::text))
            }
            _ => problem,
        });
    }

    fn constant(&mut self, operand: &Operand, constant: &Constant) {
        match constant {
            // An intrinsic needs no declaration. What is done with it is checked where it is used.
            Constant::Undeclared(name) if name.is_intrinsic() && self.owner.is_some() => {}
            Constant::Undeclared(name) => {
                let message = format!("`@{name}` is neither defined nor declared");
                self.undefined(
                    operand.at,
                    message,
                    "@",
                    name,
                    self.top.globals.iter().map(|global| &global.name),
                );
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

/// The one check that looks into another body, and so is never kept with this one.
pub(crate) fn block_addresses(view: View<'_>) -> Vec<Problem> {
    let pool = view.pool();
    let check = |constant: &Constant| {
        let Constant::BlockAddress { function, label, label_at } = constant else { return None };
        let Value::Global(id) = pool[*function].value else { return None };
        let global = &view.module[id];
        let Some(body) = view.module.body_view(id).and_then(View::body) else {
            let problem =
                Problem::error(codes::CONSTANT, pool[*function].at, "this must be a function with a body");
            return (global.kind != GlobalKind::Unreadable).then_some(problem);
        };
        let (code, message) = match body.blocks.iter().position(|block| body[block.label].name == *label) {
            None => (codes::UNDEFINED, format!("`@{}` has no block `%{label}`", global.name)),
            Some(0) if pool[*function].ty != Type::ERROR => {
                (codes::CONTROL_FLOW, "the entry block has no address".into())
            }
            Some(_) => return None,
        };
        Some(Problem::error(code, *label_at, message))
    };
    pool.constants.iter().filter_map(check).collect()
}
