//! Decides which of the things that a function does are mistakes, and words them.

use addend_isa::lift::{Flow, Processor, slots};
use addend_isa::uop::Slot;
use addend_linker_core::graph::{Definition, SymbolKind};
use addend_syntax::{Code, Diagnostic, Severity};
use rustc_hash::FxHashSet;

use super::function::{Function, Step};
use super::state::{Event, Value};
use crate::codes;

impl Function<'_> {
    /// Start-up code does not expect `main` to return.
    fn calls_main(&self, offset: u32) -> bool {
        let callee = self.section.symbol_at(offset);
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

    fn name(&self, slot: Slot) -> String {
        let name = self.section.processor.register_of(slot).map(|register| register.name).unwrap_or_default();
        name.replace('v', "d")
    }

    /// Sets `pops_arguments` if this function takes its arguments off the stack.
    pub fn report(&self, pops_arguments: &mut bool) -> Vec<Diagnostic> {
        let mut events = Vec::new();
        for (&offset, step) in &self.steps {
            step.state.clone().run(&step.lifted.ops, offset, self.callee(offset, step), &mut |event| {
                events.push((offset, event))
            });
        }
        let has_own_convention = self.has_own_convention(&events);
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

    /// Whether it does what no function would that meant to follow the standard.
    fn has_own_convention(&self, events: &[(u32, Event)]) -> bool {
        let (processor, events) = (self.section.processor, || events.iter().map(|(_, event)| *event));
        let lost =
            events().filter_map(|it| if let Event::Loses { slot, .. } = it { Some(slot) } else { None });
        // Nobody overlooks that many.
        let loses_all = lost.collect::<FxHashSet<_>>().len() >= 8;
        // Only code that switches contexts has reason to keep all of `x9` to `x15`.
        let saves_context = processor == Processor::AArch64
            && (9..=15).all(|number| events().any(|it| it == Event::Copies(slots::general(number))));
        // With no use for its caller's frame, it can only mean to drop that if, on one of its ways out, it frees more
        // than a frame of its own could be mistaken for.
        let own_frame = self.steps.values().map(|step| step.state.frame_size()).max().unwrap_or(0);
        let freed = || {
            events().filter_map(|it| match it {
                Event::Returns { stack: Value::Stack(depth), .. } => Some(depth),
                _ => None,
            })
        };
        let drops_frame = freed().any(|size| size == 0)
            && freed().any(|size| size > own_frame)
            && !events().any(|it| it == Event::TouchesCallersStack);
        loses_all || saves_context || drops_frame || events().any(|it| it == Event::OwnConvention)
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

    fn lost(&self, offset: u32, slot: Slot, at: u32) -> Option<Diagnostic> {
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
