//! The traps of IR: stops for undefined behavior, and the work that micro-operations cannot do.
//!
//! For an instruction that the host computes, the cell puts every part of every operand at the stack pointer,
//! eight bytes each, and the host writes the result to its home.

use addend_ir::{Cell, Instruction, Opcode, Type, TypeKind};
use addend_isa::uop::{Trap, Value};
use num_bigint::BigUint;

use super::emit::{Emitter, WORK};
use super::frame::{Home, Layer};
use super::numbers::{self, Number};
use super::parts::{count, lanes, limbs, parts};
use super::poison::Stop;
use super::{Program, Routine, intrinsics, stored_poison, variadic, vectors};
use crate::cpu::Cpu;
use crate::memory::Memory;
use crate::{Access, Fault};

// The numbers of the traps.
const COMPUTE: u32 = 0;
pub(super) const COPY: u32 = 1;
pub(super) const FILL: u32 = 2;
/// Poison has been stored, or may have been loaded.
pub(super) const STORED: u32 = 3;
pub(super) const LOADED: u32 = 4;

/// A stop for undefined behavior is a write to a system register, numbered past any real one.
pub(super) const FIRST_STOP: u32 = 1 << 24;

/// The intrinsic that fills memory with copies of a value.
pub(super) const PATTERN: &str = "experimental.memset.pattern";

/// How much of a long copy is held at once.
const CHUNK: u64 = 1 << 16;

/// Whether the host computes an instruction.
pub(super) fn serves(routine: Routine<'_>, it: &Instruction) -> bool {
    use Opcode::*;
    let operands = routine.body.operands(it);
    let is_wide = |ty: Type| !ty.is_aggregate() && limbs(routine.layout, ty) > 1;
    let has_wide = is_wide(it.ty) || operands.iter().any(|operand| is_wide(operand.ty));
    match it.opcode {
        FRem | VaArg => true,
        Call | Invoke => routine.intrinsic(it).is_some_and(|name| {
            let moves = intrinsics::is_identity(name)
                || vectors::family(name).is_some_and(|name| !name.starts_with("reduce"));
            numbers::is_only_here(name)
                || name.starts_with(PATTERN)
                || has_wide && intrinsics::only_computes(name) && !moves
        }),
        _ if !has_wide => false,
        Add | Sub | Mul => count(routine.layout, it.ty) != 2,
        Shl | LShr => routine.body.pool.int(&operands[1]).is_none(),
        And | Or | Xor => false,
        opcode => {
            opcode.is_binary() || (FpTrunc..=SiToFp).contains(&opcode) || matches!(opcode, FNeg | ICmp | FCmp)
        }
    }
}

/// How many bytes an instruction needs at the stack pointer.
pub(super) fn room<'a>(routine: Routine<'a>, it: &'a Instruction) -> u64 {
    let words =
        || routine.inputs(it).iter().map(|operand| count(routine.layout, operand.ty) as u64).sum::<u64>();
    if serves(routine, it) { 8 * words() } else { 0 }
}

impl<'a> Emitter<'a> {
    /// Ends the cell with a [`COPY`] or a [`FILL`], given where to, the source or the byte, and the size.
    pub fn ask_for_block(&mut self, trap: u32, operands: [Value; 3]) {
        WORK.into_iter().zip(operands).for_each(|(slot, value)| self.b.set(slot, value));
        self.b.trap(Trap::Halt(trap));
    }

    pub fn ask_host(&mut self, it: &'a Instruction) {
        let mut offset = 0;
        for operand in self.inputs(it) {
            for index in 0..self.count(operand.ty) {
                self.flush();
                let value = self.read(operand, Layer::Bits, index);
                self.b.store(8, value, self.sp(), offset);
                offset += 8;
            }
        }
        self.b.trap(Trap::Halt(COMPUTE));
    }
}

impl Program {
    /// Whether a trap is IR's own, and not that of an instruction which an intrinsic stands for.
    pub fn owns(&self, trap: Trap, pc: u64) -> bool {
        let is_own = matches!(
            trap,
            Trap::Halt(_) | Trap::Breakpoint(_) | Trap::WriteSystem { register: FIRST_STOP.., .. }
        );
        is_own && self.contains(pc)
    }

    /// Gives the IR at `pc`, if there is any, the system register that it asked for. A trap ends a cell.
    pub fn deliver(&self, cpu: &mut Cpu, pc: u64, value: u64) -> Result<(), Fault> {
        match self.routine(pc).and_then(|routine| Some((routine, routine.cell(pc)?.instruction()?))) {
            Some((routine, id)) => set_result(routine, cpu, &routine.body[id], Layer::Bits, &[value, 0]),
            None => Ok(()),
        }
    }

    /// Serves the trap of the IR at `pc`. `checks` is whether undefined behavior stops the program.
    pub fn serve(&self, cpu: &mut Cpu, trap: Trap, pc: u64, checks: bool) -> Result<(), Fault> {
        let [to, source, size] = WORK.map(|slot| cpu[slot]);
        let routine = || self.routine(pc).ok_or(Fault::Undefined);
        match trap {
            Trap::Halt(COPY) => copy(&mut cpu.memory, to, source, size),
            Trap::Halt(FILL) => fill(&mut cpu.memory, to, &[source as u8], size),
            Trap::Halt(number) => {
                let routine = routine()?;
                let it =
                    &routine.body[routine.cell(pc).and_then(Cell::instruction).ok_or(Fault::Undefined)?];
                match number {
                    STORED => {
                        stored_poison::note_store(routine, cpu, it, [to, source]);
                        Ok(())
                    }
                    LOADED => stored_poison::check_load(routine, cpu, it, to),
                    _ => compute(routine, cpu, it, checks),
                }
            }
            Trap::WriteSystem { register, from } => {
                Err(Stop::ALL[(register - FIRST_STOP) as usize].fault(routine()?, cpu[from]))
            }
            _ => Err(Fault::IrTrap),
        }
    }
}

fn copy(memory: &mut Memory, to: u64, from: u64, size: u64) -> Result<(), Fault> {
    let mut buffer = [0; 512];
    if let Some(bytes) = buffer.get_mut(..size as usize) {
        memory.read(from, bytes)?;
        return memory.write(to, bytes);
    }
    memory.check(Access::Read, from, size as usize)?;
    memory.check(Access::Write, to, size as usize)?;
    let chunks = size.div_ceil(CHUNK);
    (0..chunks).try_for_each(|index| {
        let offset = CHUNK * if to > from { chunks - 1 - index } else { index };
        let bytes = memory.read_vec(from + offset, CHUNK.min(size - offset))?;
        memory.write(to + offset, &bytes)
    })
}

fn fill(memory: &mut Memory, to: u64, pattern: &[u8], count: u64) -> Result<(), Fault> {
    let size = count.saturating_mul(pattern.len() as u64);
    memory.check(Access::Write, to, size as usize)?;
    let bytes = pattern.repeat(count.min(CHUNK / pattern.len() as u64) as usize);
    let mut offsets = (0..size).step_by(bytes.len().max(1));
    offsets
        .try_for_each(|offset| memory.write(to + offset, &bytes[..bytes.len().min((size - offset) as usize)]))
}

fn fill_with_pattern<'a>(routine: Routine<'a>, cpu: &mut Cpu, it: &'a Instruction) -> Result<(), Fault> {
    let ty = routine
        .inputs(it)
        .get(1)
        .map(|pattern| pattern.ty)
        .filter(|ty| count(routine.layout, *ty) > 0)
        .ok_or(Fault::Undefined)?;
    let (parts, sp) = (parts(routine.layout, ty), cpu.sp());
    let mut word = |index: usize| cpu.memory.load(sp + 8 * index as u64, 8);
    let mut pattern = BigUint::ZERO;
    for (index, part) in parts.iter().enumerate() {
        pattern |= BigUint::from(word(1 + index)?) << part.offset;
    }
    let (to, count, mut bytes) = (word(0)?, word(1 + parts.len())?, pattern.to_bytes_le());
    bytes.resize(routine.layout.size(ty) as usize, 0);
    fill(&mut cpu.memory, to, &bytes, count)
}

fn compute<'a>(routine: Routine<'a>, cpu: &mut Cpu, it: &'a Instruction, checks: bool) -> Result<(), Fault> {
    let words = match it.opcode {
        _ if routine.intrinsic(it).is_some_and(|name| name.starts_with(PATTERN)) => {
            return fill_with_pattern(routine, cpu, it);
        }
        Opcode::VaArg => {
            let list = cpu.memory.load(cpu.sp(), 8)?;
            let address = variadic::next_argument(routine, &mut cpu.memory, list, it.ty)?;
            let whole =
                BigUint::from_bytes_le(&cpu.memory.read_vec(address, routine.layout.store_size(it.ty))?);
            let word = |offset| (&whole >> offset as usize).iter_u64_digits().next().unwrap_or(0);
            parts(routine.layout, it.ty)
                .iter()
                .map(|part| word(part.offset) & addend_isa::uop::mask(part.bits.into()))
                .collect()
        }
        _ => compute_lanes(routine, cpu, it, checks)?,
    };
    set_result(routine, cpu, it, Layer::Bits, &words)
}

pub(super) fn set_result(
    routine: Routine<'_>,
    cpu: &mut Cpu,
    it: &Instruction,
    layer: Layer,
    words: &[u64],
) -> Result<(), Fault> {
    let Some(storage) = it.result.and_then(|result| routine.frame().values[result.index()]) else {
        return Ok(());
    };
    let fp = cpu[routine.program.frame_pointer()];
    for (index, &word) in words.iter().enumerate().take(storage.parts) {
        match storage.home(layer, index) {
            Some(Home::Slot(slot)) => cpu[slot] = word,
            Some(Home::Frame(below)) => cpu.memory.store(fp.wrapping_sub(below), 8, word)?,
            _ => {}
        }
    }
    Ok(())
}

/// The parts of the result.
fn compute_lanes<'a>(
    routine: Routine<'a>,
    cpu: &mut Cpu,
    it: &'a Instruction,
    checks: bool,
) -> Result<Vec<u64>, Fault> {
    let layout = routine.layout;
    let bytes = cpu.memory.read_vec(cpu.sp(), room(routine, it))?;
    let (mut rest, mut operands) = (&bytes[..], Vec::<Vec<Number>>::new());
    for operand in routine.inputs(it).iter().filter(|operand| count(layout, operand.ty) > 0) {
        let (own, after) = rest.split_at(8 * count(layout, operand.ty));
        let number = |lane| Number::new(layout, operand.ty.scalar(), BigUint::from_bytes_le(lane));
        operands.push(own.chunks(own.len() / lanes(operand.ty)).map(number).collect());
        rest = after;
    }
    let name = routine.intrinsic(it).unwrap_or(it.opcode.name());
    let results = match it.ty.kind() {
        TypeKind::Struct { fields, .. } => fields,
        _ => std::slice::from_ref(&it.ty),
    };
    let round = crate::floats::round(cpu.float_env().rounding());
    let evaluate = |name, arguments: &[&Number]| match numbers::evaluate(
        it,
        name,
        arguments,
        results[0].scalar(),
        round,
    ) {
        Some(Ok(values)) => Ok(values),
        Some(Err(stop)) if checks => Err(stop.fault(routine, 0)),
        Some(Err(_)) => Ok(vec![BigUint::ZERO]),
        None => Err(Fault::Unsupported(format!(
            "`{name}` on `{}`",
            routine.inputs(it).first().map_or(it.ty, |it| it.ty)
        ))),
    };
    let by_lane = match vectors::family(name).and_then(|name| name.strip_prefix("reduce.")) {
        Some(name) => {
            let mut all = operands.into_iter().flatten();
            let first = all.next().ok_or(Fault::Undefined)?;
            let step = |result: Number, next| {
                Ok::<_, Fault>(Number::new(layout, it.ty, evaluate(name, &[&result, &next])?.remove(0)))
            };
            vec![vec![all.try_fold(first, step)?.bits]]
        }
        None => {
            let arguments = |lane: usize| {
                operands.iter().map(|operand| &operand[lane % operand.len()]).collect::<Vec<_>>()
            };
            (0..lanes(results[0])).map(|lane| evaluate(name, &arguments(lane))).collect::<Result<_, _>>()?
        }
    };
    let mut words = Vec::new();
    for (field, ty) in results.iter().enumerate() {
        for value in by_lane.iter().filter_map(|values| values.get(field)) {
            let low = value & ((BigUint::from(1u8) << layout.bits(ty.scalar())) - 1u8);
            words.extend(low.iter_u64_digits().chain([0].into_iter().cycle()).take(limbs(layout, *ty)));
        }
    }
    Ok(words)
}
