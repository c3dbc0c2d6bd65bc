//! Where arguments go.

use addend_emulator::{Machine, Processor, Register};
use addend_isa::Os;

use crate::expression::{Class, Type, Value};
use crate::{Program, Result, error};

/// Puts arguments in registers and on the stack, by the procedure call standard.
pub(super) fn pass(values: &[Value], program: &Program, machine: &mut Machine) -> Result<()> {
    let (processor, target) = (machine.processor(), &program.image.target);
    let is_wide = processor == Processor::AArch64;
    let (word, convention) = (usize::from(processor.bits() / 8), processor.convention());
    let mut registers: Vec<(Option<Register>, u128)> = Vec::new();
    // 32-bit Arm counts floating-point registers in singles, and a later `float` fills a gap.
    let (mut integers, mut taken_floats, mut stack) = (0usize, 0u32, Vec::<u8>::new());
    for &value in values {
        let own = match value {
            Value::Int(number, None) if !is_wide && Type::signed(32).holds(number) => Type::signed(32),
            _ => value.value_type(),
        };
        let bits = if let Value::Int(number, _) = value { number as u128 } else { value.bits() };
        let words = (own.size() as usize).div_ceil(word);
        if own.class == Class::Float && (is_wide || target.is_hard_float()) {
            let (width, limit) = if is_wide { (1, 8) } else { (words, 16) };
            let mask = |at: usize| ((1u32 << width) - 1) << at;
            if let Some(at) = (0..limit).step_by(width).find(|&at| taken_floats & mask(at) == 0) {
                taken_floats |= mask(at);
                let name = format!("{}{}", if own.bits == 64 { 'd' } else { 's' }, at / width);
                registers.push((processor.register(&name), bits));
                continue;
            }
            taken_floats = u32::MAX;
        } else {
            integers = integers.next_multiple_of(words) + words;
            if let Some(slots) = convention.arguments.get(integers - words..integers) {
                let parts = (0..).step_by(word * 8).map(|shift| bits >> shift);
                registers.extend(slots.iter().map(|&slot| processor.register_of(slot)).zip(parts));
                continue;
            }
        }
        let size = if target.os == Os::Apple && is_wide { own.size() as usize } else { words * word };
        stack.resize(stack.len().next_multiple_of(size), 0);
        stack.extend(&bits.to_le_bytes()[..size]);
    }
    let sp = machine.sp().wrapping_sub(stack.len() as u64) & !(convention.stack_alignment.max(1) - 1);
    machine
        .write_memory(sp, &stack)
        .map_err(|fault| error!("the arguments do not fit on the stack: {fault}"))?;
    registers.push((processor.register_of(processor.stack_pointer()), sp.into()));
    for (register, value) in registers {
        let register =
            register.ok_or_else(|| error!("this processor has no register for such an argument"))?;
        machine.set_register(&register, value);
    }
    Ok(())
}
