//! Why an instruction cannot run.

use addend_emulator::{Access, Fault, Machine, Processor};
use addend_isa::Mode;
use addend_isa::lift::Flow;
use addend_linker_core::graph::BlockFlags;

use super::{Explanation, Filter, general_registers, last_writer, slot_name, value_of};
use crate::Program;
use crate::session::visit;

/// How many instructions we go back through data that happened to run, to find where control left the code.
const LONGEST_STRAY: u64 = 64;

pub(crate) fn filter_of(fault: &Fault, program: &Program, machine: &Machine) -> Filter {
    match *fault {
        Fault::UndefinedBehavior { .. } => Filter::UndefinedBehavior,
        _ if is_in_wrong_mode(program, machine) => Filter::EvenThumb,
        Fault::NotThumb { .. } => Filter::EvenThumb,
        Fault::MisalignedStack { .. } => Filter::MisalignedStack,
        Fault::StackOverflow { .. } => Filter::StackOverflow,
        // With no guard page, an overflow is a push just below the last sp that worked.
        Fault::Unmapped { access: Access::Write, address }
        | Fault::Protected { access: Access::Write, address }
            if machine.processor() == Processor::CortexM
                && address.abs_diff(machine.sp()) <= 256
                && machine.sp() != 0 =>
        {
            Filter::StackOverflow
        }
        Fault::Protected { access: Access::Execute, .. } => Filter::IntoData,
        Fault::Trap(_) | Fault::Signal(_) | Fault::Library(_) | Fault::Stuck => Filter::Fault,
        _ if is_astray(program, machine) && program.section_at(machine.pc().wrapping_sub(4)).is_some() => {
            Filter::IntoData
        }
        // 32-bit Arm runs through the zeros that follow its code, to the end of their page.
        Fault::Unmapped { access: Access::Execute, address }
            if machine.processor() == Processor::Arm
                && program
                    .image
                    .segments
                    .iter()
                    .any(|it| it.execute && (it.address + it.size).next_multiple_of(4096) == address) =>
        {
            Filter::IntoData
        }
        Fault::Protected { access: Access::Write, .. } => Filter::ReadOnly,
        Fault::FloatDisabled => Filter::FloatDisabled,
        _ if is_hard_fault(fault, machine) => Filter::HardFault,
        _ => Filter::Fault,
    }
}

/// Whether firmware's own handler could take the fault.
pub(crate) fn is_hard_fault(fault: &Fault, machine: &Machine) -> bool {
    let is_ours = matches!(
        fault,
        Fault::Trap(_)
            | Fault::Unsupported(_)
            | Fault::OutOfMemory { .. }
            | Fault::Signal(_)
            | Fault::Library(_)
            | Fault::Stuck
            | Fault::UndefinedBehavior { .. }
            | Fault::IrTrap
    );
    machine.processor() == Processor::CortexM && !is_ours
}

/// Whether Thumb code is about to be run as Arm code.
pub(super) fn is_in_wrong_mode(program: &Program, machine: &Machine) -> bool {
    !machine.context().is_thumb()
        && program.mode_at(machine.pc()) == Some(Mode::T32)
        && program.is_in_code(machine.pc())
}

/// Whether the next instruction is in data, or past the end of the code. Words that spell out an instruction
/// by hand count as code.
fn is_astray(program: &Program, machine: &Machine) -> bool {
    let pc = machine.pc();
    let is_data = !program.is_in_code(pc) || program.mode_at(pc).is_none() && !program.image.modes.is_empty();
    let is_spelled =
        program.directive(pc).is_some_and(|(name, _)| ["word", "long", "byte"].contains(&name.as_str()));
    is_data
        && !machine.is_ir(pc)
        && !(is_spelled
            && program.is_in_code(pc)
            && machine.next_instruction().is_ok_and(|it| it.effects(pc).flow != Flow::Stop))
}

pub(crate) fn fault(fault: &Fault, program: &Program, machine: &mut Machine) -> Explanation {
    let filter = filter_of(fault, program, machine);
    let mut explanation = match (filter, fault) {
        (Filter::EvenThumb, _) => even_thumb(program, machine),
        (Filter::IntoData, _) => into_data(program, machine),
        (Filter::StackOverflow, _) => stack_overflow(program, machine),
        (Filter::MisalignedStack, _) => {
            let sp = machine.processor().stack_pointer();
            Explanation::new(filter, fault.to_string())
                .with(last_writer(program, machine, sp))
                .with("push registers in pairs, or round the size of the frame up to 16".to_owned())
        }
        (Filter::ReadOnly, &Fault::Protected { address, .. }) => read_only(address, program, machine),
        (_, Fault::UndefinedBehavior { origin, .. }) => Explanation::new(filter, fault.to_string())
            .with(origin.map(|origin| format!("the poison was made at {}", program.describe_code(origin)))),
        (Filter::FloatDisabled, _) => Explanation::new(filter, fault.to_string()).with(
            "at reset, set bits 20 to 23 of CPACR, at 0xe000ed88, before any such instruction".to_owned(),
        ),
        (_, Fault::Unmapped { access: Access::Execute, .. } | Fault::MisalignedJump { .. }) => {
            let mut explanation = Explanation::new(filter, fault.to_string());
            explanation.details = arrival(program, machine);
            explanation
        }
        (
            _,
            &(Fault::Unmapped { address, .. }
            | Fault::Protected { address, .. }
            | Fault::Misaligned { address, .. }),
        ) => {
            let overrun = program.buffers.iter().find(|it| address.wrapping_sub(it.address + it.size) < 256);
            let overrun = overrun
                .map(|it| format!("that is past the end of `{}`, which has {} bytes", it.name, it.size));
            Explanation::new(filter, fault.to_string())
                .with(overrun)
                .with(bad_pointer(address, program, machine))
        }
        _ => Explanation::new(filter, fault.to_string()),
    };
    if is_hard_fault(fault, machine) {
        explanation.summary.insert_str(0, "HardFault: ");
    }
    explanation
}

pub(super) fn even_thumb(program: &Program, machine: &mut Machine) -> Explanation {
    let target = program.describe_address(machine.pc());
    let mut explanation = Explanation::new(
        Filter::EvenThumb,
        format!("jump to the even address {target}: the address of Thumb code must have bit 0 set"),
    );
    explanation.details = arrival(program, machine);
    let label = program.label_at(machine.pc()).filter(|label| label.address == machine.pc() && !label.thumb);
    explanation
        .with(label.map(|it| format!("put `.thumb_func` before `{}`, and the linker sets the bit", it.name)))
}

/// How control came to be where it is.
fn arrival(program: &Program, machine: &mut Machine) -> Vec<String> {
    if machine.time() <= machine.earliest_time() {
        return Vec::new();
    }
    visit(machine, machine.time() - 1, |machine| {
        let (pc, line) = (machine.pc(), program.describe_code(machine.pc()));
        let effects = machine.next_instruction().map(|lifted| lifted.effects(pc)).unwrap_or_default();
        match effects.flow {
            Flow::Jump(None) | Flow::Call(None) | Flow::Return => {
                let from = general_registers(machine.processor())
                    .iter()
                    .find(|&it| effects.reads.contains(it) && !effects.loads);
                let writer = from.and_then(|slot| last_writer(program, machine, slot));
                [format!("the jump was at {line}")].into_iter().chain(writer).collect()
            }
            Flow::Jump(_) | Flow::Call(_) if !effects.conditional => vec![format!("the jump was at {line}")],
            _ => vec![format!(
                "the last instruction was at {line}: a return, a branch or an exit may be missing after it"
            )],
        }
    })
}

fn into_data(program: &Program, machine: &mut Machine) -> Explanation {
    let (now, mut first) = (machine.time(), machine.time());
    let limit = now.saturating_sub(LONGEST_STRAY).max(machine.earliest_time());
    while first > limit && visit(machine, first - 1, |machine| is_astray(program, machine)) {
        first -= 1;
    }
    visit(machine, first, |machine| {
        let (pc, place) = (machine.pc(), program.describe_address(machine.pc()));
        let section = program.section_at(pc).filter(|section| !section.flags.contains(BlockFlags::EXECUTE));
        let summary = match program.section_at(pc) {
            Some(_) => format!("the program ran into data at {place}"),
            None => format!("the program ran past the end of its code, to {place}"),
        };
        let mut explanation = Explanation::new(Filter::IntoData, summary);
        explanation.details = arrival(program, machine);
        explanation
            .with(section.map(|it| format!("`{}` is not executable: code belongs after `.text`", it.name)))
    })
}

pub(super) fn stack_overflow(program: &Program, machine: &Machine) -> Explanation {
    let summary = format!("stack overflow: sp is {:#x}, at the end of the stack", machine.sp());
    let frames = machine.frames();
    let recursion =
        frames.last().map(|last| (last, frames.iter().filter(|it| it.function == last.function).count()));
    let detail = match recursion {
        Some((last, calls @ 3..)) => format!(
            "`{}` has been called {}{calls} times without returning, last from {}",
            program.name_of(last.function).unwrap_or_default(),
            if machine.depth() > frames.len() { "more than " } else { "" },
            program.describe_code(last.call_site)
        ),
        _ => "no function is calling itself: look for a large frame, or a loop that pushes more than it pops"
            .to_owned(),
    };
    Explanation::new(Filter::StackOverflow, summary).with(detail)
}

fn read_only(address: u64, program: &Program, machine: &mut Machine) -> Explanation {
    let section = program.section_at(address).map(|section| &section.name);
    Explanation::new(
        Filter::ReadOnly,
        format!("write to {}, which is read-only", program.describe_address(address)),
    )
    .with(section.map(|name| format!("it is in `{name}`: data that changes belongs after `.data` or `.bss`")))
    .with(bad_pointer(address, program, machine))
}

/// Names the register that an address came from, and the line that wrote it.
fn bad_pointer(address: u64, program: &Program, machine: &mut Machine) -> Option<String> {
    let reads = super::shadow::address_sources(
        &machine.next_instruction().ok().filter(|_| !machine.is_ir(machine.pc()))?,
    );
    let slot = general_registers(machine.processor())
        .iter()
        .filter(|&it| reads.contains(it))
        .min_by_key(|&it| value_of(machine, it).abs_diff(address))?;
    let (name, value) = (slot_name(machine.processor(), slot), value_of(machine, slot));
    let writer = last_writer(program, machine, slot).map(|text| format!("; {text}")).unwrap_or_default();
    Some(format!("the address comes from {name}, which is {value:#x}{writer}"))
}
