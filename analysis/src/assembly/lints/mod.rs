//! Flow lints: mistakes that assemble and link, and then crash.
//!
//! Each function is lifted to micro-operations and followed along every path (`state`), so the lints know no
//! instruction by name. They speak only when sure. Where paths disagree about a value it becomes unknown, and
//! a function is left alone if it jumps through a table, or takes arguments where the standard puts none.

mod state;

use std::collections::BTreeMap;

use addend_isa::lift::{self, Effects, Flow, Lifted, Processor};
use addend_isa::{Mode, Options};
use addend_linker_core::graph::{
    Binding, Block, BlockFlags, Content, Definition, Edge, Object, Symbol, SymbolFlags, SymbolKind,
    Visibility,
};
use addend_syntax::{Code, Diagnostic, Loc, Severity};
use rustc_hash::{FxHashMap, FxHashSet};

use self::state::{Callee, Event, State, Value};
use crate::infer::libc;
use crate::infer::programs::RESET_HANDLERS;
use crate::{Snapshot, codes};

/// Past this much code a file is not hand-written, and following it would slow every keystroke.
const MAX_CODE: u64 = 128 << 10;

pub(super) fn check(snapshot: &Snapshot, object: &Object, options: &Options) -> Vec<Diagnostic> {
    let is_code = |block: &&Block| block.flags.contains(BlockFlags::EXECUTE);
    let is_compiled =
        object.blocks.iter().any(|block| block.name == ".comment" || block.name == ".llvm_addrsig");
    // The lints hold code to Arm's procedure call standards.
    if is_compiled
        || object.target.custom().is_some()
        || object.blocks.iter().filter(is_code).map(|block| block.content.size()).sum::<u64>() > MAX_CODE
    {
        return Vec::new();
    }
    let processor = if options.is_m_profile() { Processor::CortexM } else { Processor::of(&object.target) };
    let (mut diagnostics, mut pops_arguments) = (Vec::new(), false);
    for (index, block) in object.blocks.iter().enumerate().filter(|(_, block)| is_code(block)) {
        let Content::Bytes(bytes) = &block.content else { continue };
        let functions = object.symbols.iter().filter_map(|symbol| match symbol.definition {
            Definition::InBlock { block, offset } if block.0 as usize == index && is_function(symbol) => {
                Some((offset as u32, symbol))
            }
            _ => None,
        });
        let edges = block.edges.iter().map(|edge| (edge.offset, edge)).collect();
        let section = Section { object, block, bytes, processor, functions: functions.collect(), edges };
        let mut starts: Vec<u32> = section.functions.keys().copied().collect();
        let mut seen: FxHashSet<u32> = starts.iter().copied().collect();
        let mut functions = Vec::new();
        while let Some(start) = starts.pop() {
            snapshot.stop_if_stale();
            let Some(function) = Function::follow(&section, start, &FxHashSet::default()) else { continue };
            starts.extend(function.helpers.iter().filter(|helper| seen.insert(**helper)));
            functions.push((start, function));
        }
        // A global label that other code falls into is a second way in, with that code's stack.
        let joined: FxHashSet<u32> = functions.iter().filter_map(|(_, it)| it.falls_into).collect();
        // Only now is it known where the helpers start.
        for (start, function) in functions {
            snapshot.stop_if_stale();
            let has_helper = function.steps.keys().any(|offset| *offset != start && seen.contains(offset));
            let function = if has_helper { Function::follow(&section, start, &seen) } else { Some(function) };
            let Some(mut function) = function else { continue };
            function.public.take_if(|_| joined.contains(&start));
            diagnostics.extend(function.report(&mut pops_arguments));
        }
    }
    // Where one function pops its arguments, any call may move the stack pointer.
    let is_about_stack =
        |it: &Diagnostic| [codes::STACK_UNBALANCED, codes::STACK_MISALIGNED].contains(&it.code);
    diagnostics.retain(|it| !pops_arguments || !is_about_stack(it));
    crate::diagnostics::tidy(&mut diagnostics);
    diagnostics.dedup_by_key(|diagnostic| (diagnostic.span, diagnostic.code));
    diagnostics
}

fn is_function(symbol: &Symbol) -> bool {
    !symbol.flags.contains(SymbolFlags::TEMPORARY)
        && (symbol.kind == SymbolKind::Function
            || symbol.kind == SymbolKind::Untyped && symbol.binding != Binding::Local)
}

struct Section<'a> {
    object: &'a Object,
    block: &'a Block,
    bytes: &'a [u8],
    processor: Processor,
    functions: BTreeMap<u32, &'a Symbol>,
    edges: FxHashMap<u32, &'a Edge>,
}

impl Section<'_> {
    fn mode(&self, offset: u32) -> Option<Mode> {
        let modes = &self.block.modes;
        modes[..modes.partition_point(|(start, _)| *start <= offset)]
            .last()?
            .1
            .filter(|_| (offset as usize) < self.bytes.len())
    }

    fn loc(&self, offset: u32) -> Loc {
        let statements = &self.block.statements;
        statements[..statements.partition_point(|it| it.offset <= offset)]
            .last()
            .map_or(self.block.loc, |it| it.loc)
    }

    fn lift(&self, offset: u32, context: lift::Context) -> Option<Lifted> {
        lift::lift(self.processor, self.bytes.get(offset as usize..)?, offset.into(), context).ok()
    }

    /// Whether the bytes at `offset` cannot be instructions. Some are written as numbers, for old assemblers.
    fn is_surely_data(&self, offset: u32, mode: Mode) -> bool {
        let span = self.object.sources.spelling(self.loc(offset));
        let text = self
            .object
            .sources
            .files()
            .find(|file| file.id == span.file)
            .and_then(|file| file.text.get(span.range()));
        let directive = super::tree::split_statement(text.unwrap_or_default()).0.to_ascii_lowercase();
        let is_number = [".byte", ".short", ".hword", ".2byte", ".word", ".long", ".4byte", ".int"]
            .iter()
            .any(|it| it.as_bytes() == directive);
        let is_padding = directive.ends_with(b"align");
        !is_padding
            && (!is_number
                || mode.isa().decode(&self.bytes[offset as usize..], &Default::default()).is_none())
    }
}

struct Step {
    lifted: Lifted,
    effects: Effects,
    /// What holds before it, on every path.
    state: State,
}

struct Function<'a> {
    section: &'a Section<'a>,
    /// Its symbol, where other files can call it and so expect the standard of it.
    public: Option<&'a Symbol>,
    steps: BTreeMap<u32, Step>,
    /// What it calls within its own section.
    helpers: Vec<u32>,
    /// The function that it runs on into while it has something on the stack.
    falls_into: Option<u32>,
    /// Whether it starts a firmware, which has nothing to return to.
    is_reset: bool,
}

/// How often an instruction may be visited before we give up. Each visit loses some knowledge.
const MAX_VISITS: usize = 16;

impl<'a> Function<'a> {
    /// A call or a system call that stands just before one of `starts` is taken not to return.
    fn follow(section: &'a Section<'a>, start: u32, starts: &FxHashSet<u32>) -> Option<Function<'a>> {
        let symbol = section.functions.get(&start).copied();
        let public = symbol.filter(|it| {
            it.binding != Binding::Local && it.visibility == Visibility::Default && it.name != "_start"
        });
        let is_reset = symbol.is_some_and(|it| RESET_HANDLERS.contains(&it.name.as_str()));
        let (steps, helpers, falls_into) = Default::default();
        let mut function =
            Function { section, public: public.filter(|_| !is_reset), steps, helpers, falls_into, is_reset };
        let mut pending =
            vec![(start, lift::Context::of(section.mode(start)?), State::at_entry(section.processor))];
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
            let callee = function.callee(offset, step);
            let skipped = step.effects.conditional.then(|| state.clone());
            state.run(&step.lifted.ops, offset, callee, &mut |_| {});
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
                        section.edges.get(&offset).map(|edge| &section.object.symbol(edge.symbol).name);
                    if !starts.contains(&next) && !name.is_some_and(|name| libc::never_returns(name)) {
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

    fn callee(&self, offset: u32, step: &Step) -> Callee {
        let symbol = self.section.edges.get(&offset).map(|edge| self.section.object.symbol(edge.symbol));
        match (step.effects.flow, symbol) {
            // A compiler's own helpers, whose names start with `_`, often keep more than the standard asks.
            (Flow::Call(_), Some(it))
                if it.definition == Definition::Undefined
                    && !it.name.starts_with('_')
                    && libc::may_define(&it.name) =>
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

    /// Start-up code does not expect `main` to return.
    fn calls_main(&self, offset: u32) -> bool {
        let callee = self.section.edges.get(&offset).map(|edge| self.section.object.symbol(edge.symbol));
        callee.is_some_and(|it| {
            it.definition == Definition::Undefined && it.name.trim_start_matches('_') == "main"
        })
    }

    fn warning(&self, code: Code, offset: u32, message: String) -> Diagnostic {
        self.section
            .object
            .sources
            .error(code, self.section.loc(offset), message)
            .with_severity(Severity::Warning)
    }

    fn with_note(&self, diagnostic: Diagnostic, offset: u32, note: &str) -> Diagnostic {
        diagnostic.with_related(self.section.object.sources.site(self.section.loc(offset)), note)
    }

    fn name(&self, slot: addend_isa::uop::Slot) -> String {
        let name = self.section.processor.register_of(slot).map(|register| register.name).unwrap_or_default();
        name.replace('v', "d")
    }

    fn report(&self, pops_arguments: &mut bool) -> Vec<Diagnostic> {
        let mut events = Vec::new();
        for (&offset, step) in &self.steps {
            step.state.clone().run(&step.lifted.ops, offset, self.callee(offset, step), &mut |event| {
                events.push((offset, event))
            });
        }
        let lost = events
            .iter()
            .filter_map(|(_, it)| if let Event::Loses { slot, .. } = it { Some(*slot) } else { None });
        // Nobody overlooks that many.
        let loses_all = lost.collect::<FxHashSet<_>>().len() >= 8;
        // Only code that switches contexts has reason to keep all of `x9` to `x15`.
        let saves_context = self.section.processor == Processor::AArch64
            && (9..=15).all(|number| {
                events.iter().any(|(_, event)| *event == Event::Copies(lift::slots::general(number)))
            });
        let has_own_convention =
            loses_all || saves_context || events.iter().any(|(_, event)| *event == Event::OwnConvention);
        let pops =
            |(_, event): &(u32, Event)| matches!(event, Event::Returns { stack: Value::Stack(1..), .. });
        *pops_arguments |=
            events.iter().any(pops) && events.iter().any(|(_, event)| *event == Event::ReadsArguments);
        // Only a compiler's Thumb code misses `r7`, so programs that are all assembly seldom keep it.
        let numbers_a_call = |slot| {
            self.name(slot) == "r7"
                && self.steps.values().any(|step| step.effects.flow == Flow::SystemCall)
                && self.public.is_some_and(|it| it.name != "main" && it.kind != SymbolKind::Function)
        };
        let is_saved = |slot| events.iter().any(|(_, event)| *event == Event::Copies(slot));
        let mut diagnostics: Vec<Diagnostic> =
            self.steps.iter().filter_map(|(offset, step)| self.running_off(*offset, step)).collect();
        for (offset, event) in &events {
            diagnostics.extend(match *event {
                Event::Returns { to: Value::ReturnAddress(call), .. } => (!self.is_reset
                    && !self.calls_main(call))
                .then(|| self.lost_return_address(*offset, call)),
                Event::Returns { stack: Value::Stack(depth), .. } if depth != 0 && !has_own_convention => {
                    self.unbalanced(*offset, depth)
                }
                Event::Loses { slot, at, is_certain }
                    if !has_own_convention && (is_certain || !is_saved(slot)) && !numbers_a_call(slot) =>
                {
                    self.lost(*offset, slot, at)
                }
                Event::Misaligned { depth, needed } => {
                    let message = format!(
                        "`sp` is {} bytes from a multiple of {needed} here",
                        depth.rem_euclid(needed)
                    );
                    (self.public.is_some() || needed == 16)
                        .then(|| self.warning(codes::STACK_MISALIGNED, *offset, message))
                }
                Event::Trusts { slot, call } => {
                    let message = format!(
                        "`{}` is read here, but the call before may have changed it",
                        self.name(slot)
                    );
                    Some(self.with_note(
                        self.warning(codes::SCRATCH_AFTER_CALL, *offset, message),
                        call,
                        "the call",
                    ))
                }
                _ => None,
            });
        }
        diagnostics
    }

    fn lost_return_address(&self, offset: u32, call: u32) -> Diagnostic {
        let register = self.name(self.section.processor.link_register());
        let message = format!(
            "this returns to just after the function's own call, which overwrote `{register}`: save it first"
        );
        self.with_note(self.warning(codes::RETURN_ADDRESS_LOST, offset, message), call, "the call")
    }

    fn unbalanced(&self, offset: u32, depth: i32) -> Option<Diagnostic> {
        let (name, side) = (&self.public?.name, if depth < 0 { "lower" } else { "higher" });
        let message = format!(
            "`{name}` returns with `sp` {} bytes {side} than when it was called",
            depth.unsigned_abs()
        );
        // Stack probes and the like are meant to.
        (!name.starts_with("__")).then(|| self.warning(codes::STACK_UNBALANCED, offset, message))
    }

    fn lost(&self, offset: u32, slot: addend_isa::uop::Slot, at: u32) -> Option<Diagnostic> {
        let message = format!(
            "`{}` belongs to the caller, and `{}` returns without restoring it",
            self.name(slot),
            self.public?.name
        );
        Some(self.with_note(self.warning(codes::CALLEE_SAVED_LOST, at, message), offset, "it returns here"))
    }

    fn running_off(&self, offset: u32, step: &Step) -> Option<Diagnostic> {
        let (section, next) = (self.section, offset + u32::from(step.lifted.size));
        // A call or a system call may never come back, and what follows it may only be padding.
        let does_something = step.effects.writes != Default::default() || step.effects.stores;
        if step.effects.flow != Flow::Next
            || !does_something
            || section.mode(next).is_some()
            || step.state.follows_exit
        {
            return None;
        }
        let message = match next as usize == section.bytes.len() {
            // Other sections, such as `.init`, are meant to be joined end to end.
            true if section.block.name == ".text" => {
                "execution runs past the end of `.text` after this instruction"
            }
            false if section.is_surely_data(next, section.mode(offset)?) => {
                "execution runs into data after this instruction"
            }
            _ => return None,
        };
        Some(self.warning(codes::RUNS_INTO_DATA, offset, message.to_owned()))
    }
}
