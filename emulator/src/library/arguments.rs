//! Reads a call's arguments by the procedure call standard, and by Apple's and Windows' variants of it.

use std::collections::VecDeque;

use addend_isa::Os;
use addend_isa::lift::{Processor, slots};
use addend_isa::uop::sign_extend;
use rustc_apfloat::ieee::Quad;

use super::{Call, Library};
use crate::cpu::Cpu;
use crate::floats::Format;
use crate::host::Outcome;
use crate::memory::Memory;

/// The arguments that have not been read yet.
#[derive(Clone)]
pub(super) struct Arguments {
    /// The values of the remaining general registers.
    words: VecDeque<u64>,
    /// Those of the floating-point ones, or `None` where floats are passed like integers.
    floats: Option<VecDeque<u128>>,
    /// The upper half of a 32-bit Arm register whose lower half was a `float`.
    spare_float: Option<u32>,
    stack: u64,
}

fn join([low, high]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// The registers that were saved at some addresses, sixteen bytes each.
fn saved_floats(
    memory: &mut Memory,
    addresses: impl Iterator<Item = u64>,
) -> Outcome<Option<VecDeque<u128>>> {
    let saved = addresses.map(|at| Ok(join([memory.load(at, 8)?, memory.load(at.wrapping_add(8), 8)?])));
    saved.collect::<Outcome<_>>().map(Some)
}

fn saved_words(memory: &mut Memory, addresses: impl Iterator<Item = u64>) -> Outcome<VecDeque<u64>> {
    addresses.map(|address| Ok(memory.load(address, 8)?)).collect()
}

impl Arguments {
    pub fn of_call(cpu: &Cpu, library: &Library) -> Arguments {
        let (count, stride) = if cpu.processor == Processor::AArch64 { (8, 2) } else { (4, 1) };
        Arguments {
            words: (0..count).map(|number| cpu.general(number)).collect(),
            floats: library.hard_float.then(|| {
                (0..8)
                    .map(|number| join([0, 1].map(|half| cpu[slots::double(number * stride + half)])))
                    .collect()
            }),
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
            Some(floats) => floats.pop_front().map_or_else(|| self.pop_stack(8), |bits| Ok(bits as u64)),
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

    pub(super) fn real_bits(&mut self, format: Format) -> Outcome<u128> {
        match (format, &mut self.arguments.floats) {
            (Format::Single, _) => Ok(self.float()?.to_bits().into()),
            (Format::Double, _) => Ok(self.double()?.to_bits().into()),
            (Format::Quad, Some(floats)) if !floats.is_empty() => Ok(floats.pop_front().unwrap_or_default()),
            _ if self.library.is_win64() => {
                let [low, high] = self.pointed_to()?;
                Ok(join([low, high & 0xffff]))
            }
            _ => {
                self.arguments.stack = self.arguments.stack.wrapping_add(15) & !15;
                let bits = join([self.pop_stack(8)?, self.pop_stack(8)?]);
                Ok(bits & u128::MAX >> (128 - 8 * format.bytes()))
            }
        }
    }

    /// The sixteen bytes of an argument that is passed as a pointer to a copy.
    pub(super) fn pointed_to(&mut self) -> Outcome<[u64; 2]> {
        let pointer = self.word()?;
        Ok([self.memory().load(pointer, 8)?, self.memory().load(pointer.wrapping_add(8), 8)?])
    }

    pub(super) fn real(&mut self, format: Format) -> Outcome<Quad> {
        self.real_bits(format).map(|bits| format.widen(bits))
    }

    /// The bytes that a `const char *` points to.
    pub(super) fn string(&mut self) -> Outcome<Vec<u8>> {
        let address = self.word()?;
        Ok(self.memory().read_string(address, u64::MAX)?)
    }

    /// At most `most` of the characters that a `const wchar_t *` points to.
    pub(super) fn wide_string(&mut self, most: usize) -> Outcome<Vec<u32>> {
        let (start, size) = (self.word()?, if self.library.os == Os::Windows { 2 } else { 4 });
        let character = |index: usize| self.memory().load(start.wrapping_add((index * size) as u64), size);
        let characters = (0..most).map(character).take_while(|character| *character != Ok(0));
        characters.map(|character| Ok(character? as u32)).collect()
    }

    /// Goes on to the arguments that `...` stands for.
    pub(super) fn variadic(&mut self) -> &mut Self {
        match (self.library.os, self.word_size()) {
            // The last two registers are not in a `va_list`.
            _ if self.library.is_system_v() => {
                self.arguments.words.truncate(self.arguments.words.len().saturating_sub(2))
            }
            _ if self.library.is_win64() => self.arguments = Arguments::on_stack(self.arguments.stack),
            (Os::Apple, 8) => self.arguments = Arguments::on_stack(self.arguments.stack),
            (Os::Windows, _) | (_, 4) => self.arguments.floats = None,
            _ => {}
        }
        self
    }

    /// Goes on to the arguments in a `va_list`.
    pub(super) fn list(&mut self) -> Outcome<&mut Self> {
        let list = self.word()?;
        let is_pointer = self.word_size() == 4 || matches!(self.library.os, Os::Apple | Os::Windows);
        if is_pointer && !self.library.is_system_v() {
            self.arguments = Arguments::on_stack(list);
            return Ok(self);
        }
        let (is_system_v, memory) = (self.library.is_system_v(), self.memory());
        let mut field = |offset: u64, size| memory.load(list.wrapping_add(offset), size);
        let (stack, [words, floats]) = if is_system_v {
            // It holds the offsets of the next two saved registers, the stack pointer, and where they count from.
            let area = field(16, 8)?;
            (field(8, 8)?, [(area, field(0, 4)? as i64..48), (area, field(4, 4)? as i64..176)])
        } else {
            // It holds the stack pointer, the ends of the two areas where registers were saved, and how far below
            // each end the next argument is.
            let [words, floats] =
                [field(24, 4)?, field(28, 4)?].map(|below| i64::from(below as i32).max(-128)..0);
            (field(0, 8)?, [(field(8, 8)?, words), (field(16, 8)?, floats)])
        };
        let addresses = |(base, offsets): (u64, std::ops::Range<i64>), stride| {
            offsets.step_by(stride).map(move |offset| base.wrapping_add_signed(offset))
        };
        let (words, floats) =
            (saved_words(memory, addresses(words, 8))?, saved_floats(memory, addresses(floats, 16))?);
        self.arguments = Arguments { words, floats, spare_float: None, stack };
        Ok(self)
    }
}
