//! The values of a running function, for a debugger.

use addend_ir::{Flow, Id, Instruction, Local, Opcode, Type, TypeKind};
use addend_isa::uop::mask;
use num_bigint::{BigInt, BigUint};

use super::abi::Spot;
use super::frame::{Home, Layer};
use super::parts::{self, Part, split};
use super::{Program, Routine};
use crate::cpu::Cpu;

/// A value of an IR function, or a member or a lane of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IrValue {
    /// `%n`, or the index of a member.
    pub name: String,
    pub ty: Type,
    /// The value as IR would write it. A number in it comes first.
    pub text: String,
    /// The bits of a number or a pointer that has at most 128.
    pub bits: Option<u128>,
    /// The address of the instruction that made the value poison.
    pub poison: Option<u64>,
    pub members: Vec<IrValue>,
    /// For a number or a pointer that can be changed: where its parts are, and where their poison is.
    pub address: Option<u64>,
    pub(crate) poison_address: Option<u64>,
}

/// A parameter or a result that has a value at some address of its function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IrLocal {
    /// With its `%`.
    pub name: String,
    pub ty: Type,
    id: Id<Local>,
}

/// One part of a value.
#[derive(Clone, Copy, Default)]
struct Word {
    bits: u64,
    origin: u64,
    address: Option<u64>,
    poison_address: Option<u64>,
}

impl IrValue {
    /// The parts of the value that `text` spells, as a frame holds them.
    pub(crate) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let (text, width) = (text.trim(), self.ty.primitive_bits().unwrap_or(64));
        let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
        let value = match (self.ty.kind(), digits.strip_prefix("0x")) {
            (_, Some(hex)) => {
                BigInt::parse_bytes(hex.as_bytes(), 16).map(|it| if is_negative { -it } else { it })?
            }
            (TypeKind::Float(kind), _) => kind.parse_decimal(text)?.into(),
            _ if matches!(text, "false" | "null") => BigInt::ZERO,
            _ if text == "true" => 1.into(),
            _ => text.parse().ok()?,
        };
        let limit = BigInt::from(1) << width;
        (-(&limit >> 1u8) <= value && value < limit).then_some(())?;
        let mut bytes = (value & (limit - 1u8)).to_bytes_le().1;
        bytes.resize(width.div_ceil(64) as usize * 8, 0);
        Some(bytes)
    }
}

impl Program {
    /// The instruction that gives the poison which has an address as its origin, in words.
    pub fn poison_cause(&self, origin: u64) -> Option<String> {
        let routine = self.routine(origin)?;
        let it = &routine.body[routine.cell(origin)?.instruction()?];
        let result = it.result.map(|result| format!("`%{}`", routine.body[result].name));
        let words = it.flags.words().fold(it.opcode.name().to_owned(), |text, flag| format!("{text} {flag}"));
        let has_constant = routine.body.operands(it).iter().any(|it| it.value == addend_ir::Value::Poison);
        let why = match it.opcode {
            _ if has_constant || it.opcode.is_terminator() => "the constant `poison` is used".to_owned(),
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Trunc => format!("`{words}` overflowed"),
            Opcode::Shl | Opcode::LShr | Opcode::AShr if it.flags.is_empty() => {
                format!("`{words}` shifted by the width or more")
            }
            Opcode::Shl | Opcode::LShr | Opcode::AShr => {
                format!("`{words}` lost a bit or shifted by the width or more")
            }
            Opcode::UDiv | Opcode::SDiv => format!("`{words}` left a remainder"),
            Opcode::Or => format!("`{words}` was given two values with a bit in common"),
            Opcode::ZExt | Opcode::UiToFp if !it.flags.is_empty() => {
                format!("`{words}` was given a negative value")
            }
            Opcode::ICmp if !it.flags.is_empty() => format!("`{words}` was given values of different signs"),
            Opcode::FpToSi | Opcode::FpToUi => format!("`{words}` was given a number that does not fit"),
            Opcode::ExtractElement | Opcode::InsertElement | Opcode::ShuffleVector => {
                format!("`{words}` named no lane that has a value")
            }
            _ => match routine.intrinsic(it) {
                Some(name @ ("abs" | "ctlz" | "cttz")) => {
                    format!("`@llvm.{name}` was given the value that its flag rules out")
                }
                _ => "the constant `poison` is used".to_owned(),
            },
        };
        let function = format!("`@{}`", routine.global.name);
        Some(format!(
            "{}, where {why}",
            result.map_or(function.clone(), |result| format!("{result} in {function}"))
        ))
    }

    /// The parameters of the function at `pc`, and the results that are sure to have been computed there.
    pub fn locals(&self, pc: u64) -> Option<Vec<IrLocal>> {
        let routine = self.routine(pc)?;
        let (body, cell, flow) = (routine.body, routine.cell(pc)?, Flow::new(routine.body));
        let is_defined = |id: &Id<Instruction>| {
            let reaches =
                |here| flow.reaches(body, (body.block_of(*id), *id), body.block_of(here), Some(here));
            cell.instruction().is_some_and(reaches)
        };
        let results =
            (0..body.instructions.len()).map(Id::new).filter(is_defined).filter_map(|id| body[id].result);
        let ids = (0..routine.global.ty.signature().1.len()).map(Id::new).chain(results);
        let has_parts =
            |id: &Id<Local>| routine.frame().values[id.index()].is_some_and(|storage| storage.parts > 0);
        Some(
            ids.filter(has_parts)
                .map(|id| IrLocal { name: format!("%{}", body[id].name), ty: body[id].ty, id })
                .collect(),
        )
    }

    pub fn value(&self, cpu: &Cpu, pc: u64, frame_pointer: u64, local: &IrLocal) -> Option<IrValue> {
        let (routine, index) = (self.routine(pc)?, local.id.index());
        routine.body.locals.get(index).filter(|own| own.ty == local.ty)?;
        let words = if self.is_entry(pc) {
            routine.incoming(cpu, index)?
        } else {
            routine.stored(cpu, index, frame_pointer)?
        };
        Some(routine.describe(local.name.clone(), local.ty, &words))
    }

    /// Whether the function at `pc` has yet to make its frame.
    pub fn is_entry(&self, pc: u64) -> bool {
        self.routine(pc).is_some_and(|routine| routine.start() == pc)
    }
}

fn peek(cpu: &Cpu, address: u64) -> u64 {
    let mut bytes = [0; 8];
    cpu.memory.peek(address, &mut bytes);
    u64::from_le_bytes(bytes)
}

impl Routine<'_> {
    fn stored(self, cpu: &Cpu, local: usize, frame_pointer: u64) -> Option<Vec<Word>> {
        let storage = self.frame().values[local]?;
        let read = |layer, index| match storage.home(layer, index) {
            Some(Home::Frame(below)) => {
                (peek(cpu, frame_pointer.wrapping_sub(below)), Some(frame_pointer.wrapping_sub(below)))
            }
            Some(Home::Address(below)) => (frame_pointer.wrapping_sub(below), None),
            Some(Home::Slot(slot)) => (cpu[slot], None),
            None => (0, None),
        };
        let word = |index| {
            let ((bits, address), (origin, poison_address)) =
                (read(Layer::Bits, index), read(Layer::Poison, index));
            Word { bits, origin, address, poison_address }
        };
        Some((0..storage.parts).map(word).collect())
    }

    /// A parameter that is still where the caller put it.
    fn incoming(self, cpu: &Cpu, index: usize) -> Option<Vec<Word>> {
        let passed = self.signature()?.arguments.into_iter().nth(index)?;
        if let Some(offset) = passed.copy {
            return Some(vec![Word { bits: cpu.sp().wrapping_add_signed(offset), ..Word::default() }]);
        }
        let piece = |(part, spot): &(Part, Spot)| {
            let bits = match *spot {
                Spot::General(slot) => cpu[slot],
                Spot::Float(slot, low) => cpu[slot] >> low,
                Spot::Stack(offset, _) => peek(cpu, cpu.sp().wrapping_add(offset)),
            };
            BigUint::from(bits & mask(part.bits.into())) << part.offset
        };
        let whole: BigUint = passed.pieces.iter().map(piece).sum();
        let origin = self.poison_parameter(index).map_or(0, |slot| cpu[slot]);
        let word = |part: Part| {
            let bits = (&whole >> part.offset).iter_u64_digits().next().unwrap_or(0) & mask(part.bits.into());
            Word { bits, origin, ..Word::default() }
        };
        Some(parts::parts(self.layout, self.body.locals[index].ty).into_iter().map(word).collect())
    }

    fn describe(self, name: String, ty: Type, words: &[Word]) -> IrValue {
        let (text, bits, poison, members, address, poison_address) = Default::default();
        let mut value = IrValue { name, ty, text, bits, poison, members, address, poison_address };
        if ty.is_aggregate() || ty.is_vector() {
            let mut rest = words;
            for (index, member) in
                (0..parts::MOST_PARTS as u64).map_while(|index| ty.member(index)).enumerate()
            {
                let (own, after) = rest.split_at(parts::count(self.layout, member));
                value
                    .members
                    .extend((!own.is_empty()).then(|| self.describe(index.to_string(), member, own)));
                rest = after;
            }
            let (open, close) = match ty.kind() {
                TypeKind::Vector { .. } => ("<", ">"),
                TypeKind::Array { .. } => ("[", "]"),
                _ => ("{ ", " }"),
            };
            let shown = value
                .members
                .iter()
                .take(16)
                .map(|member| if member.poison.is_some() { "poison" } else { &member.text });
            let shown: Vec<_> = shown.chain((value.members.len() > 16).then_some("…")).collect();
            value.text = format!("{open}{}{close}", shown.join(", "));
            return value;
        }
        let width = self.layout.bits(ty);
        let whole: BigUint = words
            .iter()
            .zip(split(0, width, 64))
            .map(|(word, part)| BigUint::from(word.bits) << part.offset)
            .sum();
        value.bits = u128::try_from(&whole).ok().filter(|_| width <= 128);
        value.poison = words.iter().map(|word| word.origin).find(|origin| *origin != 0);
        (value.address, value.poison_address) = (words[0].address, words[0].poison_address);
        value.text = match (ty.kind(), value.poison) {
            (_, Some(origin)) => self
                .program
                .poison_cause(origin)
                .map_or("poison".to_owned(), |cause| format!("poison from {cause}")),
            (TypeKind::Float(kind), _) => kind.decimal(value.bits.unwrap_or(0)),
            (TypeKind::Int(1), _) => format!("{whole} ({})", whole.bit(0)),
            (TypeKind::Int(_), _) => (BigInt::from(whole.clone())
                - (BigInt::from(u8::from(whole.bit(width - 1))) << width))
                .to_string(),
            _ => format!("{whole:#x}"),
        };
        value
    }
}
