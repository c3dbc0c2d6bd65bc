//! Fills in the operands of inline assembly, as a compiler would, so that the assembler can check it.
//!
//! Which registers a compiler picks is unknown. Each operand gets the first free one of its class, which
//! suits the instructions that need distinct or consecutive registers.

use addend_isa::{Arch, Format, Mode, Target};

use super::sum::Sums;
use crate::model::*;
use crate::{Constraint, DataLayout, Role, codes};

/// What an operand stands for.
#[derive(Clone, Debug)]
pub enum Filling {
    /// The number, and the width of the value.
    General(u32, u64),
    Vector(u32, u64),
    /// A scalable vector or predicate, with its letter.
    Scalable(char, u32),
    Memory(u32),
    Number(i128),
    Symbol(String),
    /// Something that we cannot stand in for. The statement then goes unchecked.
    Unknown,
}

/// One operand of inline assembly.
#[derive(Clone, Debug)]
pub struct AssemblyOperand<'a> {
    pub filling: Filling,
    /// What the call passes for it. An output that has none is part of the call's result.
    pub argument: Option<&'a Operand>,
    pub role: Role,
    /// For a flag output such as `={@cceq}`, the condition that its register is set to afterwards.
    condition: Option<String>,
}

impl<'a> View<'a> {
    /// The operands of a call to inline assembly, with the registers that its machine code has them in.
    pub fn assembly_operands(
        self,
        target: &'a Target,
        it: &'a Instruction,
    ) -> Option<Vec<AssemblyOperand<'a>>> {
        Statement::of(self, target, it)?.operands().ok()?
    }
}

pub(super) struct Statement<'a> {
    pub view: View<'a>,
    pub target: &'a Target,
    pub it: &'a Instruction,
    pub arguments: &'a [Operand],
    pub assembly: &'a InlineAssembly,
}

/// The numeric label that stands for a statement's label operand, counting from 1. The caller defines it.
pub(super) fn label(number: usize) -> usize {
    987_650_000 + number
}

impl<'a> Statement<'a> {
    pub fn of(view: View<'a>, target: &'a Target, it: &'a Instruction) -> Option<Statement<'a>> {
        Some(Statement {
            view,
            target,
            it,
            assembly: view.inline_assembly(it)?,
            arguments: view.body()?.call(it)?.2,
        })
    }

    /// The text, each byte with the offset in the template that it came from. `Ok(None)` if it cannot be told.
    pub fn fill(&self) -> Result<Option<Vec<(u8, usize)>>, Problem> {
        let Some(operands) = self.operands()? else { return Ok(None) };
        let fillings: Vec<_> = operands.iter().map(|operand| operand.filling.clone()).collect();
        let (template, mut text, mut at) = (&self.assembly.template.bytes, Vec::new(), 0);
        while at < template.len() {
            let rest = &template[at..];
            let (len, inner) = match rest {
                [b'$', b'{', more @ ..] => more
                    .iter()
                    .position(|byte| *byte == b'}')
                    .map_or((rest.len(), &rest[..0]), |end| (end + 3, &more[..end])),
                [b'$', b'$', ..] | [b'$'] => (rest.len().min(2), &rest[..1]),
                [b'$', b'(' | b'|' | b')', ..] => return Ok(None),
                [b'$', more @ ..] => {
                    let digits = more.iter().take_while(|byte| byte.is_ascii_digit()).count();
                    (digits + 1, &more[..digits])
                }
                _ => {
                    text.push((rest[0], at));
                    at += 1;
                    continue;
                }
            };
            let Some(filled) = self.reference(&String::from_utf8_lossy(inner), &fillings, at..at + len)?
            else {
                return Ok(None);
            };
            text.extend(
                filled
                    .bytes()
                    .enumerate()
                    .map(|(index, byte)| (byte, if index == 0 { at } else { at + len - 1 })),
            );
            at += len;
        }
        for operand in operands.iter().filter(|_| at > 0) {
            if let (Some(condition), Some(register)) = (&operand.condition, spell_a64(&operand.filling, "")) {
                text.extend(format!("\ncset {register}, {condition}").bytes().map(|byte| (byte, at - 1)));
            }
        }
        Ok(Some(text))
    }

    /// What `$0` or `${0:w}` becomes, given what is inside it.
    fn reference(
        &self,
        inner: &str,
        fillings: &[Filling],
        range: std::ops::Range<usize>,
    ) -> Result<Option<String>, Problem> {
        let is_a64 = self.target.arch == Arch::AArch64;
        let (number, modifier) = inner.split_once(':').unwrap_or((inner, ""));
        Ok(Some(match (number, modifier) {
            ("$", _) => "$".to_owned(),
            ("", "uid") => self.view.span(self.it.at).start.to_string(),
            ("", "comment") => "//".to_owned(),
            ("", "private") => if self.target.format() == Format::MachO { "L" } else { ".L" }.to_owned(),
            _ => {
                let Some(filling) = number.parse().ok().and_then(|number: usize| fillings.get(number)) else {
                    let message = format!(
                        "there is no such operand: the constraints give {}. For a dollar sign, write `$$`",
                        fillings.len()
                    );
                    return Err(Problem::error(
                        codes::CONSTRAINT,
                        self.assembly.template.part(range),
                        message,
                    ));
                };
                return Ok(if is_a64 { spell_a64(filling, modifier) } else { spell_arm(filling, modifier) });
            }
        }))
    }

    fn operands(&self) -> Result<Option<Vec<AssemblyOperand<'a>>>, Problem> {
        let text = String::from_utf8_lossy(&self.assembly.constraints.bytes);
        let Ok(constraints) = Constraint::parse_all(&text) else { return Ok(None) };
        let mut results = match self.it.ty.kind() {
            TypeKind::Struct { fields, .. } => fields.iter(),
            _ => std::slice::from_ref(&self.it.ty).iter(),
        };
        let (mut arguments, mut operands, mut used) =
            (self.arguments.iter(), Vec::<AssemblyOperand<'a>>::new(), [0; 2]);
        for name in constraints.iter().filter_map(|constraint| constraint.codes[0].strip_prefix('{')) {
            match named_register(name.trim_end_matches('}'), 0) {
                Filling::General(number @ ..32, _) => used[0] |= 1 << number,
                Filling::Vector(number @ ..32, _) if self.target.arch == Arch::AArch64 => {
                    used[1] |= 1 << number
                }
                Filling::Vector(number @ ..32, _) => used[1] |= singles(name.as_bytes()[0], number),
                _ => {}
            }
        }
        let (mut labels, layout) = (0, self.view.module.layout_on(self.target));
        for constraint in constraints.iter().filter(|constraint| constraint.role != Role::Clobber) {
            let argument = constraint.takes_argument().then(|| arguments.next()).flatten();
            let ty = argument
                .map(|argument| argument.ty)
                .or_else(|| (constraint.role == Role::Output).then(|| results.next().copied())?);
            let condition = self.condition(constraint).map(String::from);
            let filling = match (constraint.codes[0].parse::<usize>(), ty) {
                _ if constraint.role == Role::Label => {
                    labels += 1;
                    Filling::Symbol(format!("{}f", label(labels)))
                }
                (Ok(tied), _) => operands.get(tied).map_or(Filling::Unknown, |tied| tied.filling.clone()),
                (_, Some(ty)) => self.filling(constraint, ty, argument, &layout, &mut used)?,
                _ => return Ok(None),
            };
            operands.push(AssemblyOperand { filling, argument, role: constraint.role, condition });
        }
        Ok(Some(operands))
    }

    /// Thumb-1 could refuse an instruction for our choice of register, and not the compiler's.
    fn reaches_high_registers(&self) -> bool {
        let (module, version) = (self.view.module, self.target.version());
        let is_arm =
            self.view.function().is_some_and(|id| module.mode(&module[id], self.target) == Mode::A32);
        is_arm
            || ["v6t2", "v7", "v8", "v9"].iter().any(|it| version.starts_with(it))
                && !version.ends_with("base")
    }

    fn condition<'c>(&self, constraint: &Constraint<'c>) -> Option<&'c str> {
        constraint.codes[0]
            .strip_prefix("{@cc")?
            .strip_suffix('}')
            .filter(|_| self.target.arch == Arch::AArch64)
    }

    fn filling(
        &self,
        constraint: &Constraint<'_>,
        ty: Type,
        argument: Option<&Operand>,
        layout: &DataLayout,
        used: &mut [u128; 2],
    ) -> Result<Filling, Problem> {
        let (module, is_a64) = (self.view.module, self.target.arch == Arch::AArch64);
        let sums = Sums { view: self.view, layout };
        let is_built =
            |it: &&Operand| matches!(it.value, Value::Global(_)) || self.view.pool().expression(it).is_some();
        let sum = argument.filter(is_built).and_then(|it| sums.of(it)).filter(|sum| sum.minus.is_none());
        let (bits, base) = (layout.bits(ty), sum.as_ref().and_then(|sum| sum.plus));
        let addend = sum.and_then(|sum| i128::try_from(wrap(sum.addend, bits.max(1))).ok());
        let number = argument.and_then(|it| self.view.pool().int(it)).or(addend.filter(|_| base.is_none()));
        let bits = if ty.is_pointer() { u64::from(self.target.pointer_size()) * 8 } else { bits };
        let mut next = |class: usize, count: u32| {
            let run = |first: u32| ((1 << count) - 1) << first;
            let first =
                (0..64).step_by(count as usize).find(|first| used[class] & run(*first) == 0).unwrap_or(64);
            used[class] |= run(first);
            first
        };
        let has =
            |letters: &str| constraint.codes.iter().any(|code| code.len() == 1 && letters.contains(code));
        let immediates = if is_a64 { "inXIJKLMNS" } else { "inXIJKLMNOj" };
        Ok(match (constraint.codes[0], number, base.zip(addend)) {
            _ if constraint.indirect && has("mQo") && !has("r") => Filling::Memory(next(0, 1)),
            _ if constraint.indirect => Filling::Unknown,
            _ if self.condition(constraint).is_some() => Filling::General(next(0, 1), bits),
            (code, ..) if code.starts_with('{') => named_register(code.trim_matches(['{', '}']), bits),
            (_, Some(number), _) if has("in") => Filling::Number(immediate(number, bits, bits == 1)),
            // With a register to fall back on, whether the constant suits is the compiler's choice.
            _ if has("rlp") => {
                let count = if bits > u64::from(self.target.pointer_size()) * 8 { 2 } else { 1 };
                let first = next(0, count);
                let is_ours =
                    is_a64 || first + count <= if has("r") && self.reaches_high_registers() { 13 } else { 8 };
                if is_ours { Filling::General(first, bits) } else { Filling::Unknown }
            }
            (_, Some(number), _) if has(immediates) => {
                Filling::Number(immediate(number, bits, bits == 1 || is_a64 && has("IKLMN")))
            }
            (_, _, Some((id, addend))) if has("iSsX") => {
                let name = module.symbol_name(&module[id], self.target.format());
                match name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte)) {
                    true if addend == 0 => Filling::Symbol(name.into()),
                    true => Filling::Symbol(format!("{name}{addend:+}")),
                    false => Filling::Unknown,
                }
            }
            _ if has("wxyt") && ty.is_scalable() => Filling::Scalable('z', next(1, 1)),
            _ if has("wxyt") => {
                let singles = if is_a64 { 1 } else { bits.div_ceil(32).clamp(1, 4) as u32 };
                Filling::Vector(next(1, singles) / singles, bits)
            }
            ("Upa" | "Upl", ..) if ty.is_vector() => Filling::Scalable('p', next(1, 1)),
            (code, ..)
                if constraint.codes.len() == 1 && code.len() == 1 && !has("inXsEFmoV<>gIJKLMNOQSYZzjh") =>
            {
                let at = self.assembly.constraints.part(constraint.range.clone());
                return Err(Problem::error(
                    codes::CONSTRAINT,
                    at,
                    format!("`{code}` is not a constraint on {}", self.target.arch_name()),
                ));
            }
            _ => Filling::Unknown,
        })
    }
}

/// A constant of `bits` bits as its constraint has it printed.
fn immediate(signed: i128, bits: u64, is_unsigned: bool) -> i128 {
    if is_unsigned && bits < 64 { signed & ((1 << bits) - 1) } else { signed }
}

/// The `s` registers that a register of 32-bit Arm covers, as a set of bits.
fn singles(letter: u8, number: u32) -> u128 {
    let count = match letter {
        b's' => 1,
        b'd' => 2,
        _ => 4,
    };
    ((1 << count) - 1) << (number * count)
}

fn named_register(name: &str, bits: u64) -> Filling {
    let (class, number) = name.split_at_checked(1).unwrap_or_default();
    match (class, number.parse()) {
        ("x" | "w" | "r", Ok(number)) => Filling::General(number, bits),
        ("v" | "q" | "d" | "s", Ok(number)) => Filling::Vector(number, bits),
        _ => Filling::Unknown,
    }
}

fn spell_a64(filling: &Filling, modifier: &str) -> Option<String> {
    Some(match (filling, modifier) {
        (Filling::General(31.., _) | Filling::Vector(32.., _), _) => return None,
        (Filling::General(number, ..=64), "" | "x") => format!("x{number}"),
        (Filling::General(number, ..=64), "w") => format!("w{number}"),
        (Filling::General(number, _), "a") | (Filling::Memory(number), "" | "a") => format!("[x{number}]"),
        (Filling::Vector(number, _), "") => format!("v{number}"),
        (Filling::Vector(number, _) | Filling::Scalable('z', number), "b" | "h" | "s" | "d" | "q" | "z") => {
            format!("{modifier}{number}")
        }
        (Filling::Scalable(letter, number @ ..8), "") => format!("{letter}{number}"),
        (Filling::Number(0), "w" | "x") => format!("{modifier}zr"),
        (Filling::Number(number), "" | "c" | "w" | "x") => number.to_string(),
        (Filling::Number(number), "n") => number.checked_neg()?.to_string(),
        (Filling::Symbol(name), "" | "c" | "l") => name.clone(),
        _ => return None,
    })
}

fn spell_arm(filling: &Filling, modifier: &str) -> Option<String> {
    Some(match (filling, modifier) {
        // Past the low registers, an instruction could be refused for our choice and not the compiler's.
        (Filling::General(16.., _) | Filling::Memory(8..) | Filling::Vector(8.., _), _) => return None,
        (Filling::General(number, _), "" | "Q") | (Filling::Memory(number), "m") => format!("r{number}"),
        (Filling::General(number, 64), "R" | "H") => format!("r{}", number + 1),
        (Filling::General(number, _), "a") | (Filling::Memory(number), "") => format!("[r{number}]"),
        (Filling::Vector(number, ..=32), "") => format!("s{number}"),
        (Filling::Vector(number, 64), "" | "P") => format!("d{number}"),
        (Filling::Vector(number, 128), "" | "q") => format!("q{number}"),
        (Filling::Number(number), "") => format!("#{number}"),
        (Filling::Number(number), "c") => number.to_string(),
        (Filling::Symbol(name), "" | "c" | "l") => name.clone(),
        _ => return None,
    })
}
