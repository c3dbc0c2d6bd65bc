//! Follows one function along every path, until what is known before each instruction has settled.

use std::collections::BTreeMap;

use addend_isa::lift::{self, Effects, Flow, Lifted};
use addend_linker_core::graph::{Binding, Definition, Symbol, Visibility};
use rustc_hash::FxHashSet;

use super::run::{Callee, Event, Instruction};
use super::section::Section;
use super::state::State;
use crate::infer::libc;
use crate::infer::programs::RESET_HANDLERS;

pub(super) struct Step {
    pub lifted: Lifted,
    pub effects: Effects,
    /// What holds before it, on every path.
    pub state: State,
}

pub(super) struct Function<'a> {
    pub section: &'a Section<'a>,
    /// Its symbol, where other files can call it and so expect the standard of it.
    pub public: Option<&'a Symbol>,
    pub steps: BTreeMap<u32, Step>,
    /// What it calls within its own section.
    pub helpers: Vec<u32>,
    /// The function that it runs on into while it has something on the stack.
    pub falls_into: Option<u32>,
    /// Whether it starts a firmware, which has nothing to return to.
    pub is_reset: bool,
}

/// How often an instruction may be visited before we give up. Each visit loses some knowledge.
const MAX_VISITS: usize = 16;

impl<'a> Function<'a> {
    /// A call or a system call that stands just before one of `starts` is taken not to return.
    pub fn follow(section: &'a Section<'a>, start: u32, starts: &FxHashSet<u32>) -> Option<Function<'a>> {
        let symbol = section.functions.get(&start).copied();
        let public = symbol.filter(|it| {
            it.binding != Binding::Local && it.visibility == Visibility::Default && it.name != "_start"
        });
        let is_reset = symbol.is_some_and(|it| RESET_HANDLERS.contains(&it.name.as_str()));
        let (steps, helpers, falls_into) = Default::default();
        let mut function =
            Function { section, public: public.filter(|_| !is_reset), steps, helpers, falls_into, is_reset };
        let mut pending = vec![(
            start,
            lift::Context::of(section.mode(start)?),
            State::at_entry(section.standard.processor.stack_pointer()),
        )];
        let mut visits = 0;
        while let Some((offset, context, mut state)) = pending.pop() {
            match function.steps.get_mut(&offset) {
                Some(step) => match step.state.merge(&state) {
                    true => state = step.state.clone(),
                    false => continue,
                },
                None => {
                    let lifted = section.lift(offset, context)?;
                    let effects = lifted.effects(offset.into());
                    function.steps.insert(offset, Step { lifted, effects, state: state.clone() });
                }
            }
            visits += 1;
            if visits > MAX_VISITS * function.steps.len() {
                return None;
            }
            let step = &function.steps[&offset];
            let (next, is_relocated) =
                (offset + u32::from(step.lifted.size), section.edges.contains_key(&offset));
            let skipped = step.effects.conditional.then(|| state.clone());
            function.run(offset, step, &mut state, &mut |_| {});
            if step.effects.flow == Flow::Next
                && section.functions.contains_key(&next)
                && !state.is_balanced()
            {
                function.falls_into = Some(next);
            }
            let mut go = |to: u32, state: State| {
                if to == start || section.mode(to).is_some() && !section.functions.contains_key(&to) {
                    pending.push((to, step.lifted.next_context, state));
                }
            };
            match step.effects.flow {
                Flow::Jump(Some(target)) if !is_relocated => go(target as u32, state),
                Flow::Jump(None) => return None,
                Flow::Jump(_) | Flow::Return | Flow::Stop => {}
                Flow::Call(target) => {
                    function
                        .helpers
                        .extend(target.filter(|_| !is_relocated).map(|target| target as u32 & !1));
                    let name =
                        section.symbol_at(offset).map(|it| libc::c_name(&section.object.target, &it.name));
                    if !starts.contains(&next) && !name.is_some_and(libc::never_returns) {
                        go(next, state);
                    }
                }
                Flow::SystemCall if starts.contains(&next) => {}
                Flow::Next | Flow::SystemCall => go(next, state),
            }
            skipped.into_iter().for_each(|state| go(next, state));
        }
        Some(function)
    }

    pub fn run(&self, at: u32, step: &Step, state: &mut State, notify: &mut dyn FnMut(Event)) {
        let instruction =
            Instruction { ops: &step.lifted.ops, effects: &step.effects, at, callee: self.callee(at, step) };
        instruction.run(self.section.standard, state, notify);
    }

    fn callee(&self, offset: u32, step: &Step) -> Callee {
        // A compiler's own helpers often keep more than the standard asks, or return more.
        let is_library =
            |name: &str| !name.starts_with('_') && !name.starts_with("objc_") && libc::may_define(name);
        match (step.effects.flow, self.section.symbol_at(offset)) {
            (Flow::Call(_), Some(it))
                if it.definition == Definition::Undefined
                    && is_library(libc::c_name(&self.section.object.target, &it.name)) =>
            {
                Callee::Library
            }
            (Flow::Call(None), _) => Callee::Public,
            (Flow::Call(_), Some(it)) if it.binding != Binding::Local && !it.name.starts_with("__") => {
                Callee::Public
            }
            _ => Callee::Private,
        }
    }
}
