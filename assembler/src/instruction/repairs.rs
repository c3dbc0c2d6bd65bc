//! Quick fixes that put several instructions in the place of one that cannot be encoded.

use std::ops::Range;

use addend_isa::{Arch, FeatureKind};
use addend_syntax::Loc;

use super::Instruction;
use crate::assembler::Assembler;
use crate::problem::Problem;
use crate::text::{Cursor, show};

/// `movz` and `movk` for each 16 bits of `value` that are not zero.
fn wide_moves(register: &str, value: u64) -> String {
    let parts =
        (0..64).step_by(16).map(|shift| (shift, value >> shift & 0xffff)).filter(|(_, part)| *part != 0);
    let line = |(index, (shift, part))| {
        let shift = if shift == 0 { String::new() } else { format!(", lsl #{shift}") };
        format!("{} {register}, #{part:#x}{shift}", if index == 0 { "movz" } else { "movk" })
    };
    parts.enumerate().map(line).collect::<Vec<_>>().join("\n")
}

/// Offers to store the literal pool just after the instruction whose `=value` ends at `operand`.
pub fn offer_pool(problem: Problem, operand: Loc) -> Problem {
    let (end, label) = (Loc { start: operand.end, ..operand }, format!(".Lafter_pool_{}", operand.start));
    problem.with_fix(
        "Add `.ltorg` here, and a branch over it".to_owned(),
        end,
        format!("\nb {label}\n.ltorg\n{label}:"),
    )
}

impl Assembler<'_> {
    pub(super) fn offer_feature(
        &self,
        problem: Problem,
        instruction: &Instruction,
        feature: &str,
    ) -> Problem {
        let is_extension =
            instruction.mode.isa().feature_table().names(FeatureKind::Extension).any(|name| name == feature);
        let directive = if is_extension { ".arch_extension" } else { ".arch" };
        problem.with_line_before(instruction.loc, format!("{directive} {feature}"))
    }

    /// Offers other ways to use the number at `range`, if it is the last operand.
    pub(super) fn offer_sequences(
        &mut self,
        mut problem: Problem,
        instruction: &Instruction,
        range: Range<usize>,
    ) -> Problem {
        let (head, written) =
            (show(&instruction.text[..range.start]), show(&instruction.text[range.clone()]));
        let (head, written) = (head.trim_end_matches('#'), written.trim_start_matches('#'));
        let known = instruction.operands.iter().find(|operand| range.contains(&operand.range.start));
        let value = match known {
            Some(operand) => self.evaluate_number(operand.expr, instruction.loc),
            None => self.number(&mut Cursor::new(written.as_bytes(), instruction.loc.start)),
        };
        let (Ok(value), Some((mnemonic, operands))) = (value, head.split_once(char::is_whitespace)) else {
            return problem;
        };
        if range.end != instruction.text.len() || !head.trim_end().ends_with(',') {
            return problem;
        }
        let (mnemonic, first) =
            (mnemonic.to_ascii_lowercase(), operands.split(',').next().unwrap_or_default().trim());
        let register = self
            .aliases
            .get(first.as_bytes())
            .map_or(first.to_ascii_lowercase(), |alias| alias.register.to_string());
        let is_narrow = register.starts_with('w') || self.target.arch == Arch::Arm;
        if is_narrow && crate::fixup::check_fits(value, 4, instruction.loc).is_err() {
            return problem;
        }
        let bits = if is_narrow { u64::from(value as u32) } else { value as u64 };
        let load = |register: &str| match self.target.arch {
            Arch::AArch64 => wide_moves(register, bits),
            _ => format!("ldr {register}, ={written}"),
        };
        let mut offers = Vec::new();
        if mnemonic == "mov" {
            offers.push(("Build the value 16 bits at a time".to_owned(), wide_moves(first, bits)));
            offers
                .push(("Load the value from a literal pool".to_owned(), format!("ldr {first}, ={written}")));
        } else {
            if matches!(&*mnemonic, "add" | "sub") && self.target.arch == Arch::AArch64 && bits < 1 << 24 {
                let text =
                    format!("{head}#{}, lsl #12\n{mnemonic} {first}, {first}, #{}", bits >> 12, bits & 0xfff);
                offers.push(("Do it in two steps".to_owned(), text));
            }
            let spare = if self.target.arch == Arch::Arm {
                "r12"
            } else if is_narrow {
                "w16"
            } else {
                "x16"
            };
            if !operands.contains(&spare[1..]) && !operands.contains("ip") {
                offers.push((
                    format!("Put the value in `{spare}` first"),
                    format!("{}\n{head}{spare}", load(spare)),
                ));
            }
        }
        for (title, text) in offers {
            if !text.is_empty() && text.lines().all(|line| self.would_assemble(instruction, line)) {
                problem = problem.with_fix(title, instruction.loc, text);
            }
        }
        problem
    }

    fn would_assemble(&mut self, original: &Instruction, line: &str) -> bool {
        // A literal load is tried as a load from the stack.
        let line = line.split_once('=').map_or(line.to_owned(), |(load, _)| format!("{load}[sp]"));
        let mut instruction = Instruction {
            text: line.into_bytes().into(),
            operands: Default::default(),
            is_rewritten: true,
            ..*original
        };
        let encoded = self.try_encode(&mut instruction);
        self.mentions.clear();
        encoded.is_some_and(|encoding| encoding.fixup.is_none())
    }
}
