//! The instructions in memory, as text.

use addend_isa::lift::{Context, lift};
use addend_isa::{Disassembler, Mode, Request};

use crate::{Place, Session};

/// How far back we look for a place that is known to start a Thumb instruction.
const LONGEST_RUN_UP: u64 = 4096;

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
        let mut at = address;
        for _ in 0..offset.unsigned_abs() {
            at = if offset < 0 { self.previous_instruction(at) } else { at.wrapping_add(self.size_at(at)) };
        }
        let (mut instructions, mut context) = (Vec::new(), Context::default());
        let mut disassembler: Option<(Mode, Disassembler)> = None;
        for _ in 0..count {
            let (bytes, mode) = (self.read_memory(at, self.size_at(at)), self.mode_at(at));
            let text = mode.and_then(|mode| {
                disassembler.take_if(|(own, _)| *own != mode);
                let (_, disassembler) =
                    disassembler.get_or_insert_with(|| (mode, Disassembler::new(mode.isa())));
                let own = Context::of(mode).with_if_then(context.if_then());
                context = lift(self.machine.processor(), &bytes, at, own)
                    .map_or(Context::of(mode), |it| it.next_context);
                self.instruction_text(disassembler, &bytes, at, own)
            });
            let label =
                self.program.label_at(at).filter(|label| label.address == at).map(|it| it.name.to_string());
            let text = text.unwrap_or_else(|| data_text(&bytes));
            instructions.push(DisassembledInstruction {
                address: at,
                bytes,
                text,
                label,
                place: self.program.place(at),
            });
            at = at.wrapping_add(self.size_at(at));
        }
        instructions
    }

    fn instruction_text(
        &self,
        disassembler: &mut Disassembler,
        bytes: &[u8],
        address: u64,
        context: Context,
    ) -> Option<String> {
        let request = Request { address, context: context.if_then().into(), ..Request::default() };
        let mut instruction = disassembler.disassemble(bytes, &request)?;
        if let Some((range, target)) = instruction.label {
            instruction.text.replace_range(range, &self.program.describe_address(target));
        }
        Some(instruction.text)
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
            (Some(Mode::T32), &[_, high]) if high >= 0xe8 => 4,
            (Some(Mode::T32), _) => 2,
            _ => 4 - address % 4,
        }
    }

    /// Thumb cannot be read backwards, so it is read forwards from a place that is known to start an instruction.
    fn previous_instruction(&self, address: u64) -> u64 {
        let last = address.wrapping_sub(1);
        if self.mode_at(last) != Some(Mode::T32) {
            return last & !3;
        }
        // A halfword that cannot open a 32-bit instruction ends one, of either size.
        let starts = (1..LONGEST_RUN_UP / 2).map(|back| (last & !1).wrapping_sub(back * 2));
        let wide =
            starts.take_while(|&at| self.mode_at(at) == Some(Mode::T32) && self.size_at(at) == 4).count();
        (last & !1).wrapping_sub(wide as u64 % 2 * 2)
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
