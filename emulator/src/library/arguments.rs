//! Reads a call's arguments by the procedure call standard, and by Apple's and Windows' variants of it.

use std::collections::VecDeque;

use addend_isa::Os;
use addend_isa::lift::{Processor, slots};
use addend_isa::uop::sign_extend;

use super::{Call, Library};
use crate::cpu::Cpu;
use crate::host::Outcome;

/// The arguments that have not been read yet.
pub(super) struct Arguments {
    /// The values of the remaining general registers.
    words: VecDeque<u64>,
    /// Those of the floating-point ones, or `None` where floats are passed like integers.
    floats: Option<VecDeque<u64>>,
    /// The upper half of a 32-bit Arm register whose lower half was a `float`.
    spare_float: Option<u32>,
    stack: u64,
}

impl Arguments {
    pub fn of_call(cpu: &Cpu, library: &Library) -> Arguments {
        let (count, stride) = if cpu.processor == Processor::AArch64 { (8, 2) } else { (4, 1) };
        let count = if library.system_v { 6 } else { count };
        Arguments {
            words: (0..count).map(|number| cpu.general(number)).collect(),
            floats: library
                .hard_float
                .then(|| (0..8).map(|number| cpu[slots::double(number * stride)]).collect()),
            spare_float: None,
            stack: cpu.sp(),
        }
    }

    fn on_stack(stack: u64) -> Arguments {
        Arguments { words: VecDeque::new(), floats: None, spare_float: None, stack }
    }
}

impl Call<'_> {
    fn pop_stack(&mut self, size: usize) -> Outcome<u64> {
        let address = self.arguments.stack.checked_next_multiple_of(size as u64).unwrap_or(u64::MAX);
        self.arguments.stack = address.wrapping_add(size as u64);
        Ok(self.memory().load(address, size)?)
    }

    /// A pointer or a `size_t`.
    pub(super) fn word(&mut self) -> Outcome<u64> {
        self.arguments.words.pop_front().map_or_else(|| self.pop_stack(self.word_size()), Ok)
    }

    pub(super) fn words<const N: usize>(&mut self) -> Outcome<[u64; N]> {
        let mut words = [0; N];
        for word in &mut words {
            *word = self.word()?;
        }
        Ok(words)
    }

    pub(super) fn int(&mut self) -> Outcome<i32> {
        self.word().map(|word| word as i32)
    }

    pub(super) fn long_size(&self) -> usize {
        if self.library.os == Os::Windows { 4 } else { self.word_size() }
    }

    pub(super) fn long(&mut self) -> Outcome<i64> {
        self.word().map(|word| sign_extend(word, self.long_size() as u32 * 8))
    }

    /// A `long long`. On 32-bit Arm it takes an even pair of registers.
    pub(super) fn wide(&mut self) -> Outcome<u64> {
        if self.word_size() == 8 {
            return self.word();
        }
        let words = &mut self.arguments.words;
        words.drain(..words.len() % 2);
        words
            .pop_front()
            .zip(words.pop_front())
            .map_or_else(|| self.pop_stack(8), |(low, high)| Ok(high << 32 | low))
    }

    pub(super) fn double(&mut self) -> Outcome<f64> {
        let bits = match &mut self.arguments.floats {
            Some(floats) => floats.pop_front().map_or_else(|| self.pop_stack(8), Ok),
            None => self.wide(),
        };
        bits.map(f64::from_bits)
    }

    pub(super) fn float(&mut self) -> Outcome<f32> {
        if let Some(bits) = self.arguments.spare_float.take() {
            return Ok(f32::from_bits(bits));
        }
        let bits = if self.arguments.floats.is_some() { self.double()?.to_bits() } else { self.word()? };
        self.arguments.spare_float =
            (self.word_size() == 4 && self.arguments.floats.is_some()).then_some((bits >> 32) as u32);
        Ok(f32::from_bits(bits as u32))
    }

    /// The bytes that a `const char *` points to.
    pub(super) fn string(&mut self) -> Outcome<Vec<u8>> {
        let address = self.word()?;
        Ok(self.memory().read_string(address, u64::MAX)?)
    }

    /// Goes on to the arguments that `...` stands for.
    pub(super) fn variadic(&mut self) -> &mut Self {
        match (self.library.os, self.word_size()) {
            (Os::Apple, 8) => self.arguments = Arguments::on_stack(self.arguments.stack),
            (Os::Windows, _) | (_, 4) => self.arguments.floats = None,
            _ => {}
        }
        self
    }

    /// Goes on to the arguments in a `va_list`.
    pub(super) fn list(&mut self) -> Outcome<&mut Self> {
        let list = self.word()?;
        if self.word_size() == 4 || matches!(self.library.os, Os::Apple | Os::Windows) {
            self.arguments = Arguments::on_stack(list);
            return Ok(self);
        }
        if self.library.system_v {
            // It holds the offsets of the next two saved registers, the stack pointer, and where they count from.
            let memory = self.memory();
            let (stack, area) = (memory.load(list + 8, 8)?, memory.load(list + 16, 8)?);
            let mut saved = |next, end, stride| -> Outcome<VecDeque<u64>> {
                let offsets = (memory.load(list + next, 4)?..end).step_by(stride);
                offsets.map(|offset| Ok(memory.load(area.wrapping_add(offset), 8)?)).collect()
            };
            self.arguments = Arguments {
                words: saved(0, 48, 8)?,
                floats: Some(saved(4, 176, 16)?),
                spare_float: None,
                stack,
            };
            return Ok(self);
        }
        // It holds the stack pointer, the ends of the two areas where registers were saved, and how far below
        // each end the next argument is.
        let memory = self.memory();
        let stack = memory.load(list, 8)?;
        let mut saved = |end, below, stride| -> Outcome<VecDeque<u64>> {
            let (end, below) = (memory.load(list + end, 8)?, memory.load(list + below, 4)? as i32);
            let addresses =
                (below.max(-128)..0).step_by(stride).map(|offset| end.wrapping_add_signed(offset.into()));
            addresses.map(|address| Ok(memory.load(address, 8)?)).collect()
        };
        self.arguments =
            Arguments { words: saved(8, 24, 8)?, floats: Some(saved(16, 28, 16)?), spare_float: None, stack };
        Ok(self)
    }
}
