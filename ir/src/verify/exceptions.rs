//! Pads come first in their blocks, and only the right edges lead to them.

use super::Verifier;
use crate::flow::Flow;
use crate::model::*;

/// By block: its first instruction that is not a `phi`.
pub(super) type Leaders<'a> = [Option<&'a Instruction>];

impl Verifier<'_> {
    pub(super) fn exceptions(&mut self, function: &Function, flow: &Flow) {
        let body = self.body;
        let is_concerned = |it: &Instruction| {
            let is_kind = it.opcode.is_pad() || (Opcode::Invoke..=Opcode::CleanupRet).contains(&it.opcode);
            is_kind && it.detail != Detail::Unreadable
        };
        if !body.instructions.iter().any(is_concerned) {
            return;
        }
        let leader = |block: &Block| body[block.instructions].iter().find(|it| it.opcode != Opcode::Phi);
        let (leaders, mut thrown): (Vec<_>, _) = (body.blocks.iter().map(leader).collect(), None);
        let known = self.problems.len();
        for (index, it) in body.instructions.iter().enumerate().filter(|(_, it)| is_concerned(it)) {
            let (block, operands) = (body.block_of(Id::new(index)), body.operands(it));
            if it.opcode.is_pad() || it.opcode == Opcode::Resume {
                check!(
                    self,
                    function.personality.is_some(),
                    EXCEPTION,
                    it.at,
                    "`{}` needs a function with a `personality`",
                    it.opcode
                );
            }
            if it.opcode.is_pad() {
                self.pad(&leaders, block, it);
            }
            if let Opcode::LandingPad | Opcode::Resume = it.opcode {
                let ty = if it.opcode == Opcode::Resume { operands[0].ty } else { it.ty };
                let first = *thrown.get_or_insert(ty);
                check!(
                    self,
                    ty.agrees_with(first),
                    EXCEPTION,
                    it.at,
                    "exceptions in this function are `{first}`, not `{ty}`"
                );
            }
            self.parent(it, operands);
            self.unwind_edges(&leaders, it, operands);
        }
        body.block_ids().for_each(|from| self.edges_to_pads(&leaders, from));
        if self.problems.len() == known {
            self.funclets(&leaders);
            self.runtime_calls(function, flow, &leaders);
        }
    }

    fn pad(&mut self, leaders: &Leaders, block: Id<Block>, it: &Instruction) {
        let opcode = it.opcode;
        let is_first = leaders[block.index()]
            .is_some_and(|leader| leader.at == it.at || leader.detail == Detail::Unreadable);
        if !require!(
            self,
            is_first,
            EXCEPTION,
            it.at,
            "`{opcode}` must come first in its block, after any `phi`"
        ) {
            return;
        }
        check!(self, block.index() > 0, EXCEPTION, it.at, "`{opcode}` cannot be in the entry block");
        let has_purpose =
            opcode != Opcode::LandingPad || it.flags.contains(Flags::CLEANUP) || !it.operands.is_empty();
        check!(
            self,
            has_purpose,
            EXCEPTION,
            it.at,
            "a `landingpad` needs `cleanup`, a `catch` or a `filter`"
        );
    }

    fn edges_to_pads(&mut self, leaders: &Leaders, from: Id<Block>) {
        let body = self.body;
        let Some(last) = body.terminator(from) else { return };
        for (target, label) in body.successors(from) {
            let is_pad = |it: &&Instruction| it.opcode.is_pad() && it.detail != Detail::Unreadable;
            let Some(pad) = leaders[target.index()].filter(is_pad) else { continue };
            let unwinds = unwind_label(body, last).is_some_and(|unwind| unwind.at == label.at);
            let (suits, way) = match pad.opcode {
                Opcode::LandingPad => {
                    (unwinds && last.opcode == Opcode::Invoke, "the `unwind` label of an `invoke`")
                }
                Opcode::CatchPad => {
                    let is_parent = last.result.map(Value::Local) == Some(body.operands(pad)[0].value);
                    (is_parent && !unwinds, "the list of its own `catchswitch`")
                }
                _ => (unwinds, "an `unwind` label"),
            };
            check!(
                self,
                suits,
                EXCEPTION,
                label.at,
                "this block starts with `{}`, so only {way} can lead to it",
                pad.opcode
            );
        }
    }

    /// The token after `within` or `from`.
    fn parent(&mut self, it: &Instruction, operands: &[Operand]) {
        let (wanted, may_be_none): (&[Opcode], _) = match it.opcode {
            Opcode::CatchPad => (&[Opcode::CatchSwitch], false),
            Opcode::CatchRet => (&[Opcode::CatchPad], false),
            Opcode::CleanupRet => (&[Opcode::CleanupPad], false),
            Opcode::CatchSwitch | Opcode::CleanupPad => (&[Opcode::CatchPad, Opcode::CleanupPad], true),
            _ => return,
        };
        let token = &operands[0];
        let suits = match self.body.local(token) {
            Some(local) if local.ty != Type::TOKEN => true,
            _ if token.value == Value::None => may_be_none,
            _ => self.body.producer(token).is_some_and(|pad| wanted.contains(&pad.opcode) && pad.at != it.at),
        };
        let names: Vec<_> =
            wanted.iter().map(|opcode| opcode.name()).chain(may_be_none.then_some("none")).collect();
        check!(self, suits, EXCEPTION, token.at, "`{}` needs `{}` here", it.opcode, names.join("` or `"));
    }

    fn unwind_edges(&mut self, leaders: &Leaders, it: &Instruction, operands: &[Operand]) {
        let unwind = unwind_label(self.body, it);
        let leads_to = |verifier: &Self, label: &Operand, test: &dyn Fn(Opcode) -> bool| {
            let leader = verifier.body.target(label).and_then(|block| leaders[block.index()]);
            leader.is_none_or(|leader| test(leader.opcode) || leader.detail == Detail::Unreadable)
        };
        if let Some(label) = unwind {
            let is_invoke = it.opcode == Opcode::Invoke;
            let suits = leads_to(self, label, &|opcode| {
                opcode.is_pad() && (is_invoke || opcode != Opcode::LandingPad)
            });
            let wanted =
                if is_invoke { "a pad, such as `landingpad`" } else { "`cleanuppad` or `catchswitch`" };
            check!(self, suits, EXCEPTION, label.at, "an unwind block must start with {wanted}");
        }
        if it.opcode == Opcode::CatchSwitch {
            let handlers = &operands[1..operands.len() - usize::from(unwind.is_some())];
            check!(
                self,
                !handlers.is_empty(),
                EXCEPTION,
                it.at,
                "a `catchswitch` needs at least one handler"
            );
            for label in handlers {
                let suits = leads_to(self, label, &|opcode| opcode == Opcode::CatchPad);
                check!(self, suits, EXCEPTION, label.at, "a handler must start with `catchpad`");
            }
        }
    }
}

pub(super) fn unwind_label<'a>(body: &'a Body, it: &Instruction) -> Option<&'a Operand> {
    body.operands(it).last().filter(|_| it.opcode == Opcode::Invoke || it.flags.contains(Flags::UNWINDS))
}
