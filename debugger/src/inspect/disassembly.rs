//! The instructions in memory, as text.

use std::iter::successors;

use addend_isa::{Disassembler, Features, Mode, Options, Request, ThumbContext};

use crate::{Place, Session};

/// How far back we look for a place that is known to start an instruction.
const LONGEST_RUN_UP: u64 = 4096;
const LONGEST_INSTRUCTION: u64 = 16;

/// Reading starts this many instructions early, since an `it` among them changes what the first one means.
const LONGEST_IT_BLOCK: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisassembledInstruction {
    pub address: u64,
    /// Empty where there is no memory.
    pub bytes: Vec<u8>,
    pub text: String,
    /// The label that stands here.
    pub label: Option<String>,
    pub place: Option<Place>,
}

impl Session {
    /// `count` instructions, of which the first is `offset` instructions after the one at `address`.
    pub fn disassemble(&self, address: u64, offset: i64, count: usize) -> Vec<DisassembledInstruction> {
        let addresses =
            self.instruction_starts(address, offset - LONGEST_IT_BLOCK as i64, LONGEST_IT_BLOCK + count);
        let (mut instructions, mut context) = (Vec::new(), ThumbContext::default());
        let mut current: Option<(Mode, Features, Disassembler)> = None;
        for pair in addresses.windows(2) {
            let address = pair[0];
            let bytes = self.read_memory(address, pair[1].wrapping_sub(address));
            let text = self.mode_at(address).and_then(|mode| {
                current.take_if(|(own, ..)| *own != mode);
                let (_, features, disassembler) =
                    current.get_or_insert_with(|| (mode, self.features(mode), Disassembler::new(mode.isa())));
                let request = Request { features: *features, context: context.bits(), address, min_size: 0 };
                if mode == Mode::T32 {
                    context.advance(&bytes);
                }
                let mut instruction = disassembler.disassemble(&bytes, &request)?;
                if let Some((range, target)) = instruction.label {
                    instruction.text.replace_range(range, &self.program.describe_address(target));
                }
                Some(instruction.text)
            });
            // IR has addresses, but no encoding.
            let text = if self.machine.is_ir(address) { self.program.statement_text(address) } else { text };
            let label = self
                .program
                .label_at(address)
                .filter(|label| label.address == address)
                .map(|it| it.name.to_string());
            let (text, place) = (text.unwrap_or_else(|| data_text(&bytes)), self.program.place(address));
            instructions.push(DisassembledInstruction { address, bytes, text, label, place });
        }
        instructions.split_off(LONGEST_IT_BLOCK)
    }

    /// Where each of `count` instructions starts, and where the last ends. Those before `address` are found from
    /// it backwards, since reading forwards through bytes that are not code could step over it.
    fn instruction_starts(&self, address: u64, offset: i64, count: usize) -> Vec<u64> {
        let earlier = successors(Some(address), |&at| Some(self.previous_instruction(at))).skip(1);
        let earlier: Vec<u64> = earlier.take(offset.min(0).unsigned_abs() as usize).collect();
        let later = successors(Some(address), |&at| Some(at.wrapping_add(self.size_at(at))));
        earlier.into_iter().rev().chain(later).skip(offset.max(0) as usize).take(count + 1).collect()
    }

    /// Cortex-M gives some encodings a meaning of its own.
    fn features(&self, mode: Mode) -> Features {
        let own = || mode.isa().features(&Options::for_target(self.program.image.target.clone())).ok();
        self.program.image.target.is_m_profile().then(own).flatten().unwrap_or(Features::ALL)
    }

    /// Where the program does not say, as in a stripped one, code is taken to be of the kind that is running.
    fn mode_at(&self, address: u64) -> Option<Mode> {
        let is_told = !self.program.image.modes.is_empty() && self.program.section_at(address).is_some();
        if is_told {
            self.program.mode_at(address)
        } else {
            Some(self.machine.processor().mode(self.machine.context()))
        }
    }

    fn size_at(&self, address: u64) -> u64 {
        match (self.mode_at(address), &self.read_memory(address, 2)[..]) {
            _ if self.machine.is_ir(address) => 4 - address % 4,
            (Some(Mode::T32), &[_, high]) if high >= 0xe8 => 4,
            (Some(Mode::T32), _) => 2,
            (Some(mode @ Mode::Custom(_)), _) => {
                let bytes = self.read_memory(address, LONGEST_INSTRUCTION);
                let instruction = mode.isa().decode(&bytes, &Request { address, ..Request::default() });
                instruction.map_or(1, |instruction| instruction.size as u64)
            }
            _ => 4 - address % 4,
        }
    }

    /// Instructions of varying length are read forwards, from a place that is known to start one.
    fn previous_instruction(&self, address: u64) -> u64 {
        let last = address.wrapping_sub(1);
        match self.mode_at(last).filter(|_| !self.machine.is_ir(last)) {
            Some(Mode::T32) => {
                // A halfword that cannot open a 32-bit instruction ends one, of either size.
                let starts = (1..LONGEST_RUN_UP / 2).map(|back| (last & !1).wrapping_sub(back * 2));
                let wide = starts
                    .take_while(|&at| self.mode_at(at) == Some(Mode::T32) && self.size_at(at) == 4)
                    .count();
                (last & !1).wrapping_sub(wide as u64 % 2 * 2)
            }
            Some(Mode::Custom(_)) => {
                let statement = self.program.statement(last).map(|it| it.range.start);
                let known = statement.or_else(|| Some(self.program.label_at(last)?.address));
                let starts = successors(known.filter(|&start| last - start < LONGEST_RUN_UP), |at| {
                    at.checked_add(self.size_at(*at))
                });
                starts.take_while(|&at| at <= last).last().unwrap_or(last)
            }
            _ => last & !3,
        }
    }
}

fn data_text(bytes: &[u8]) -> String {
    match *bytes {
        [] => "??".to_owned(),
        [a, b, c, d] => format!(".word {:#010x}", u32::from_le_bytes([a, b, c, d])),
        _ => format!(
            ".byte {}",
            bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", ")
        ),
    }
}
