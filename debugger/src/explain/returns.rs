//! Returns that go to the wrong place, or leave a register changed that the caller counts on.
//!
//! `longjmp`, a context switch and a helper with a convention of its own do the same on purpose. The first two
//! load `sp` from somewhere, and the last is not global.

use std::ops::Range;

use addend_emulator::{Frame, Machine, Processor, Suspect};
use addend_isa::lift::{Context, Effects, Flow, lift};
use addend_isa::uop::Slot;
use rustc_hash::FxHashMap;

use super::{Explanation, Filter, slot_name, value_of, watch_of};
use crate::Program;
use crate::session::{last_write, visit};

/// How many bytes before a return are searched for a change of stacks.
const LONGEST_SWITCH: u64 = 1024;

/// How much data may follow a call as its arguments.
const LONGEST_INLINE_DATA: u64 = 1024;

pub(crate) struct Returns {
    /// For each return, and the function it ended or the address it went to: whether that may be a mistake.
    verdicts: FxHashMap<(u64, u64), bool>,
    has_switched: bool,
    pushes_return_address: bool,
}

fn key(suspect: &Suspect, machine: &Machine) -> (u64, u64) {
    match suspect {
        Suspect::WrongReturn { pc, .. } => (*pc, machine.pc()),
        Suspect::Clobbered { pc, frame, .. } => (*pc, frame.function),
    }
}

impl Returns {
    pub fn new(processor: Processor) -> Returns {
        let pushes_return_address = processor.convention().pushes_return_address;
        Returns { verdicts: FxHashMap::default(), has_switched: false, pushes_return_address }
    }

    /// The quick part of the verdict, which needs no history.
    pub fn may_be_mistake(&mut self, suspect: &Suspect, program: &Program, machine: &Machine) -> bool {
        let (Suspect::WrongReturn { pc, frame } | Suspect::Clobbered { pc, frame, .. }) = suspect;
        // Such a return moves `sp` itself. With `sp` wrong it would not have found its caller.
        let is_pop = matches!(suspect, Suspect::Clobbered { slot, .. } if *slot == machine.processor().stack_pointer());
        if is_pop && self.pushes_return_address {
            return false;
        }
        // Once there are several stacks, the innermost call may be another coroutine's.
        if self.has_switched && machine.sp() != frame.sp {
            return false;
        }
        *self.verdicts.entry(key(suspect, machine)).or_insert_with(|| {
            let own_start = program.function_at(*pc, Some(frame.function)).map_or(*pc, |it| it.address);
            let own = own_start.max(pc.saturating_sub(LONGEST_SWITCH) & !3)..pc + 1;
            // A switch that ends in a plain jump leaves its own frame behind, for the next return to find.
            let called = frame.function..frame.function.saturating_add(LONGEST_SWITCH);
            let is_left_behind =
                matches!(suspect, Suspect::WrongReturn { .. }) && frame.function != own_start;
            if switches_stacks(code_in(program, machine, own), machine)
                || is_left_behind
                    && switches_stacks(code_in(program, machine, called).take_while(goes_on), machine)
            {
                self.has_switched = true;
                return false;
            }
            let is_excused = match suspect {
                Suspect::WrongReturn { .. } => {
                    effects_at(program, machine, *pc).is_none_or(|(_, own)| own.flow != Flow::Return)
                        || follows_jump(program, machine)
                        || skips_data(program, machine, frame)
                }
                Suspect::Clobbered { .. } => {
                    !program.is_public(frame.function) && frame.call_site != Machine::CALLER
                }
            };
            program.is_hand_written(*pc) && !is_excused
        })
    }

    /// The machine is just after the return. Gives `None` if history shows that it was meant.
    pub fn explain(
        &mut self,
        suspect: &Suspect,
        program: &Program,
        machine: &mut Machine,
    ) -> Option<Explanation> {
        let explanation = match *suspect {
            Suspect::WrongReturn { frame, .. } => wrong_return(&frame, program, machine),
            Suspect::Clobbered { frame, slot, before, .. } => {
                Some(clobbered(&frame, slot, before, program, machine))
            }
        };
        self.verdicts.insert(key(suspect, machine), explanation.is_some());
        explanation
    }
}

/// The size and the effects of the instruction at an address.
fn effects_at(program: &Program, machine: &Machine, address: u64) -> Option<(u64, Effects)> {
    let bytes = program.image.bytes_at(address).filter(|_| !machine.is_ir(address))?;
    let lifted = lift(machine.processor(), bytes, address, Context::of(program.mode_at(address)?)).ok()?;
    Some((lifted.size.into(), lifted.effects(address)))
}

/// `adr lr, 1f` and then `b` is a call too, though not one that the call stack saw.
fn follows_jump(program: &Program, machine: &Machine) -> bool {
    (1..=4).any(|size| {
        let before = effects_at(program, machine, machine.pc().wrapping_sub(size));
        before.is_some_and(|(own, effects)| own == size && matches!(effects.flow, Flow::Jump(_)))
    })
}

/// Whether a return has gone to the code after some data that follows its call.
fn skips_data(program: &Program, machine: &Machine, frame: &Frame) -> bool {
    machine.pc().wrapping_sub(frame.return_address) <= LONGEST_INLINE_DATA
        && program.mode_at(frame.return_address).is_none()
        && program.mode_at(machine.pc()).is_some()
}

fn code_in(program: &Program, machine: &Machine, mut range: Range<u64>) -> impl Iterator<Item = Effects> {
    std::iter::from_fn(move || {
        let at = range.clone().next()?;
        let (size, effects) = effects_at(program, machine, at).unwrap_or((1, Effects::default()));
        range.start = at.saturating_add(size);
        Some(effects)
    })
}

/// Whether an instruction may be followed by more of its function.
fn goes_on(effects: &Effects) -> bool {
    effects.conditional || !matches!(effects.flow, Flow::Return | Flow::Jump(None))
}

/// Whether some code gives `sp` a value that comes from neither itself nor a frame pointer.
fn switches_stacks(mut code: impl Iterator<Item = Effects>, machine: &Machine) -> bool {
    let (sp, mut own) =
        (machine.processor().stack_pointer(), machine.processor().convention().frame_pointers);
    own.insert(sp);
    code.any(|effects| effects.writes.contains(sp) && effects.reads.0 & own.0 == 0)
}

fn function_name(frame: &Frame, program: &Program) -> String {
    program.name_of(frame.function).map_or_else(|| "the function".to_owned(), |name| format!("`{name}`"))
}

fn stack_imbalance(frame: &Frame, sp: u64) -> Option<String> {
    let (side, cause) =
        if sp < frame.sp { ("lower", "pushed than popped") } else { ("higher", "popped than pushed") };
    (sp != frame.sp)
        .then(|| format!("sp is {} bytes {side} than at the call: more was {cause}", sp.abs_diff(frame.sp)))
}

fn wrong_return(frame: &Frame, program: &Program, machine: &mut Machine) -> Option<Explanation> {
    let (processor, target) = (machine.processor(), machine.pc());
    // A frame's `sp` is that after any push of the return address.
    let before_pop = machine.time() - u64::from(processor.convention().pushes_return_address);
    let sp = visit(machine, before_pop, |machine| machine.sp());
    let link = processor.link_register();
    let cause = visit(machine, machine.time() - 1, |machine| {
        let (_, own) = effects_at(program, machine, machine.pc())?;
        if own.loads {
            return Some("the return address was loaded from memory here".to_owned());
        }
        let write = last_write(machine, watch_of(processor, link).filter(|_| own.reads.contains(link))?)?;
        let (name, line) = (slot_name(processor, link), program.describe_code(write.pc));
        match effects_at(program, machine, write.pc)?.1 {
            Effects { flow: Flow::Call(_), .. } => Some(format!(
                "the call at {line} replaced the return address in {name}: save {name} before it, and restore it after"
            )),
            Effects { loads: true, .. } => Some(format!("{name} was loaded from memory at {line}")),
            // A return address that was worked out, and leads to code, was meant.
            _ => (!program.is_in_code(target)).then(|| format!("{name} was last written at {line}")),
        }
    })?;
    let caller = match frame.call_site {
        Machine::CALLER => "its caller".to_owned(),
        site => format!("its caller at {}", program.describe_code(site)),
    };
    let summary = format!(
        "{} returns to {}, and not to {caller}",
        function_name(frame, program),
        program.describe_code(target)
    );
    Some(Explanation::new(Filter::WrongReturn, summary).with(cause).with(stack_imbalance(frame, sp)))
}

fn clobbered(
    frame: &Frame,
    slot: Slot,
    before: u64,
    program: &Program,
    machine: &mut Machine,
) -> Explanation {
    let (processor, function) = (machine.processor(), function_name(frame, program));
    let (name, after) = (slot_name(processor, slot), value_of(machine, slot));
    let summary = format!("{function} returns with {name} changed from {before:#x} to {after:#x}");
    let explanation = Explanation::new(Filter::CalleeSaved, summary);
    if slot == processor.stack_pointer() {
        return explanation.with(stack_imbalance(frame, after));
    }
    let write = watch_of(processor, slot).and_then(|watch| last_write(machine, watch));
    explanation
        .with(write.map(|write| format!("it was changed at {}", program.describe_code(write.pc))))
        .with(format!(
            "a caller may count on {name}: save it at the start of {function}, and restore it at the end"
        ))
}
