//! Decides which of the things that a function does are mistakes, and words them.

use addend_isa::Os;
use addend_isa::lift::{Flow, Processor, slots};
use addend_isa::uop::{Op, Slot, Trap};
use addend_linker_core::graph::{Definition, SymbolKind};
use addend_syntax::{Code, Diagnostic, Severity};
use rustc_hash::FxHashSet;

use super::function::{Function, Step};
use super::run::Event;
use super::state::Value;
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
        self.section.standard.name(slot, true)
    }

    /// Sets `pops_arguments` if this function takes its arguments off the stack.
    pub fn report(&self, pops_arguments: &mut bool) -> Vec<Diagnostic> {
        let mut events = Vec::new();
        for (&offset, step) in &self.steps {
            self.run(offset, step, &mut step.state.clone(), &mut |event| events.push((offset, event)));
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
        let standard = self.section.standard;
        let is_lost = |slot, is_certain| {
            !has_own_convention && (is_certain || !is_saved(slot)) && !numbers_a_call(slot)
        };
        let taken = events.iter().filter_map(|(_, event)| match *event {
            Event::TakesReserved { at, is_certain } if is_certain || !is_saved(standard.reserved?) => {
                Some(at)
            }
            _ => None,
        });
        diagnostics.extend(taken.min().and_then(|at| self.takes_reserved(at)));
        for (offset, event) in &events {
            let beside = || events.iter().filter(|(other, _)| other == offset).map(|(_, event)| *event);
            diagnostics.extend(match *event {
                Event::Returns { to: Value::ReturnAddress(call), .. } => (!self.is_reset
                    && !self.calls_main(call))
                .then(|| self.lost_return_address(*offset, call)),
                Event::Returns { stack: Value::Stack(depth), .. } if depth != 0 && !has_own_convention => {
                    self.unbalanced(*offset, depth)
                }
                Event::Loses { slot, at, is_certain } if is_lost(slot, is_certain) => {
                    let with_partner = beside().any(|it| {
                        matches!(it, Event::Loses { slot: other, at: by, is_certain }
                            if Some(other) == standard.partner(slot) && by == at && is_lost(other, is_certain))
                    });
                    self.lost(*offset, &standard.name(slot, with_partner), at)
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
                    let partner = standard.partner(slot);
                    let with_partner =
                        beside().any(|it| matches!(it, Event::Trusts { slot, .. } if Some(slot) == partner));
                    Some(self.trusts(*offset, slot, with_partner, call))
                }
                _ => None,
            });
        }
        diagnostics
    }

    /// Whether it does what no function would that meant to follow the standard.
    fn has_own_convention(&self, events: &[(u32, Event)]) -> bool {
        let (processor, events) =
            (self.section.standard.processor, || events.iter().map(|(_, event)| *event));
        let lost =
            events().filter_map(|it| if let Event::Loses { slot, .. } = it { Some(slot) } else { None });
        // Nobody overlooks that many, though vector code that takes one of `q4` to `q7` usually takes them all.
        let loses_all =
            lost.filter(|slot| !self.section.standard.is_vector(*slot)).collect::<FxHashSet<_>>().len() >= 8;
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
        let register = self.name(self.section.standard.processor.link_register());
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

    fn trusts(&self, offset: u32, slot: Slot, with_partner: bool, call: u32) -> Diagnostic {
        let standard = self.section.standard;
        let name = standard.name(slot, with_partner);
        let message = match standard.partner(slot).filter(|partner| standard.saved.contains(*partner)) {
            Some(_) => {
                format!("all of `{name}` is read here, but the call before keeps only its low 64 bits")
            }
            None => format!("`{name}` is read here, but the call before may have changed it"),
        };
        self.with_note(self.warning(codes::SCRATCH_AFTER_CALL, offset, message), call, "the call")
    }

    fn takes_reserved(&self, offset: u32) -> Option<Diagnostic> {
        // What handles the state of the processor may be the platform itself.
        let is_system = |op: &Op| {
            matches!(
                op,
                Op::Trap { trap: Trap::Privileged | Trap::ReadSystem { .. } | Trap::WriteSystem { .. }, .. }
            )
        };
        if self.steps.values().any(|step| step.lifted.ops.iter().any(is_system)) {
            return None;
        }
        let why = match self.section.object.target.os {
            Os::Windows => "Windows keeps the address of the thread's own data there",
            _ => "Apple's systems may change it at any moment",
        };
        let message = format!("`{}` is reserved: {why}", self.name(self.section.standard.reserved?));
        Some(self.warning(codes::RESERVED_REGISTER, offset, message))
    }

    fn lost(&self, offset: u32, register: &str, at: u32) -> Option<Diagnostic> {
        let message = format!(
            "`{register}` belongs to the caller, and `{}` returns without restoring it",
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
