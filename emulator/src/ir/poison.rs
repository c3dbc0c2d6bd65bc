//! Poison: which values can have it, where it starts, and the stops for undefined behavior.
//!
//! Poison goes through instructions, and through the first arguments and the result of a direct call to IR.
//! For memory, see `stored_poison`.

use addend_ir::{self as ir, Flags, Instruction, Opcode, Operand};
use addend_isa::uop::{IntOp, Op, Slot, Trap, Value};

use super::emit::{Emitter, overlapping};
use super::frame::Layer;
use super::intrinsics::only_computes;
use super::parts::{self, lanes};
use super::values::int_op;
use super::vectors::picks_lanes;
use super::{Routine, host};
use crate::Fault;

/// Slots that no register uses. A caller sets an argument's, and the function clears it.
const ARGUMENTS: [Slot; 4] = [Slot(112), Slot(113), Slot(114), Slot(115)];
pub(super) const RESULT: Slot = Slot(111);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Branch,
    Divisor,
    DivisionByZero,
    DivisionOverflow,
    Unreachable,
    StrayBranch,
}

impl Stop {
    pub const ALL: [Stop; 6] = [
        Stop::Branch,
        Stop::Divisor,
        Stop::DivisionByZero,
        Stop::DivisionOverflow,
        Stop::Unreachable,
        Stop::StrayBranch,
    ];

    /// `origin` is the address of the instruction that made the poison, for the stops that are about some.
    pub fn fault(self, routine: Routine<'_>, origin: u64) -> Fault {
        let what = match self {
            Stop::Branch => "a branch on poison",
            Stop::Divisor => "a division by poison",
            Stop::DivisionByZero => "a division by zero",
            Stop::DivisionOverflow => "a division of the least integer by -1, which overflows",
            Stop::Unreachable => "`unreachable` was reached",
            Stop::StrayBranch => "`indirectbr` was given an address that is not in its list",
        };
        let origin = matches!(self, Stop::Branch | Stop::Divisor).then_some(origin);
        let cause = origin.and_then(|origin| routine.program.poison_cause(origin));
        Fault::UndefinedBehavior {
            what: cause.map_or(what.to_owned(), |cause| format!("{what} from {cause}")),
            origin,
        }
    }
}

impl Routine<'_> {
    fn carries_poison(self, ty: ir::Type, slot: ir::Slot) -> bool {
        let is_simple = !ty.is_vector() && !ty.is_aggregate() && parts::limbs(self.layout, ty) == 1;
        is_simple && !self.attributes(slot).any(|attribute| attribute.is("noundef"))
    }

    /// The slot in which the function takes a parameter's poison.
    pub fn poison_parameter(self, index: usize) -> Option<Slot> {
        let ty = *self.global.ty.signature().1.get(index)?;
        ARGUMENTS.get(index).copied().filter(|_| self.carries_poison(ty, ir::Slot::Parameter(index as u32)))
    }

    /// Whether the function always sets [`RESULT`].
    pub fn gives_poison(self) -> bool {
        *self.function.gives_poison.get_or_init(|| {
            self.carries_poison(self.global.ty.signature().0, ir::Slot::Result)
                && !(0..self.body.instructions.len()).any(|index| self.is_tail_call(ir::Id::new(index)))
                && !self.attributes(ir::Slot::Function).any(|attribute| attribute.is("naked"))
        })
    }

    /// Whether poison in an instruction's operands can reach its result.
    fn passes_poison(self, it: &Instruction) -> bool {
        match it.opcode {
            Opcode::Call => self.intrinsic(it).is_some_and(|name| only_computes(name) && !picks_lanes(name)),
            Opcode::Freeze | Opcode::VaArg => false,
            opcode => {
                !opcode.is_terminator() && !opcode.is_pad() && !matches!(it.detail, ir::Detail::Access(_))
            }
        }
    }

    /// Whether an instruction can give poison though none of the values that it names is.
    fn makes_poison(self, it: &Instruction) -> bool {
        let (pool, operands) = (&self.body.pool, self.body.operands(it));
        if !self.passes_poison(it) {
            return self.callee(it).is_some_and(Routine::gives_poison);
        }
        let is_below = |operand: &Operand, limit: u64| {
            pool.uniform_int(operand).is_some_and(|it| (0..limit.into()).contains(&it))
        };
        let promises =
            Flags::NSW | Flags::NUW | Flags::EXACT | Flags::DISJOINT | Flags::NNEG | Flags::SAMESIGN;
        operands.iter().any(|operand| has_constant_poison(pool, operand))
            || it.opcode != Opcode::GetElementPtr && it.flags.intersects(promises)
            || match (it.opcode, operands) {
                (Opcode::Shl | Opcode::LShr | Opcode::AShr, [_, amount]) => {
                    !is_below(amount, self.layout.bits(it.ty.scalar()))
                }
                (Opcode::ExtractElement | Opcode::InsertElement, [vector, .., lane]) => {
                    !is_below(lane, lanes(vector.ty) as u64)
                }
                (Opcode::FpToSi | Opcode::FpToUi | Opcode::ShuffleVector, _) => true,
                _ => matches!(self.intrinsic(it), Some("abs" | "ctlz" | "cttz")),
            }
    }
}

fn has_constant_poison(pool: &ir::Pool, operand: &Operand) -> bool {
    let mut found = false;
    pool.walk(operand, &mut |part| found |= part.value == ir::Value::Poison);
    found
}

pub(super) fn local(operand: &Operand) -> Option<usize> {
    if let ir::Value::Local(id) = operand.value { Some(id.index()) } else { None }
}

/// By local, whether it needs a layer for poison: it can be poison, and a check or a debugger can see that. The
/// address of one of the `variables` stands for what is in it.
pub(super) fn tracked(routine: Routine<'_>, variables: &[Option<ir::Type>]) -> Vec<bool> {
    let body = routine.body;
    let variable = |pointer: &Operand| local(pointer).filter(|index| variables[*index].is_some());
    let mut sources: Vec<_> =
        (0..ARGUMENTS.len()).filter(|index| routine.poison_parameter(*index).is_some()).collect();
    let (mut sinks, mut edges) = (Vec::new(), Vec::new());
    for it in &body.instructions {
        let inputs = routine.inputs(it);
        if let Some(result) = it.result.map(ir::Id::index) {
            sources.extend(routine.makes_poison(it).then_some(result));
            if routine.passes_poison(it) {
                edges.extend(inputs.iter().filter_map(local).map(|operand| (operand, result)));
            }
        }
        match (it.opcode, inputs) {
            (Opcode::Load, [pointer]) if variable(pointer).is_none() => {
                sources.extend(it.result.map(ir::Id::index).filter(|_| routine.stores_poison(it.ty)));
            }
            (Opcode::Load, [pointer]) => edges.extend(variable(pointer).zip(it.result.map(ir::Id::index))),
            (Opcode::Store, [value, pointer]) if variable(pointer).is_none() => {
                sinks.extend(local(value).filter(|_| routine.stores_poison(value.ty)));
            }
            (Opcode::Store, [value, pointer]) => {
                edges.extend(local(value).zip(variable(pointer)));
                sources.extend(variable(pointer).filter(|_| has_constant_poison(&body.pool, value)));
            }
            _ => {}
        }
        let callee = routine.callee(it);
        let is_checked = |index: usize| match it.opcode {
            Opcode::Br | Opcode::Switch | Opcode::IndirectBr => index == 0,
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => index == 1,
            Opcode::Ret => routine.gives_poison(),
            _ => callee.is_some_and(|callee| callee.poison_parameter(index).is_some()),
        };
        sinks.extend(
            inputs.iter().enumerate().filter(|(index, _)| is_checked(*index)).filter_map(|(_, it)| local(it)),
        );
    }
    let possible = spread(body.locals.len(), sources, edges.clone());
    if routine.program.is_debugged {
        return possible;
    }
    let seen = spread(body.locals.len(), sinks, edges.into_iter().map(|(from, to)| (to, from)).collect());
    possible.into_iter().zip(seen).map(|(possible, seen)| possible && seen).collect()
}

/// Marks all that `edges` lead to from `pending`.
fn spread(count: usize, mut pending: Vec<usize>, mut edges: Vec<(usize, usize)>) -> Vec<bool> {
    edges.sort_unstable();
    let mut marked = vec![false; count];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut marked[node], true) {
            let from_node =
                edges[edges.partition_point(|edge| edge.0 < node)..].iter().take_while(|edge| edge.0 == node);
            pending.extend(from_node.map(|edge| edge.1));
        }
    }
    marked
}

impl<'a> Emitter<'a> {
    /// Stops the program if `when` is not zero. For a stop about poison, that is its origin.
    pub fn stop_if(&mut self, when: Value, stop: Stop) {
        let from = match when {
            Value::ZERO => return,
            Value::Slot(slot) => slot,
            Value::Const(_) => self.b.copy(when),
        };
        self.b.push(Op::Trap {
            when,
            trap: Trap::WriteSystem { register: host::FIRST_STOP + stop as u32, from },
        });
    }

    pub fn check_poison(&mut self, operand: &'a Operand, index: usize, stop: Stop) {
        if self.checks {
            let origin = self.read(operand, Layer::Poison, index);
            self.stop_if(origin, stop);
        }
    }

    fn either(&mut self, first: Value, second: Value) -> Value {
        if second == Value::ZERO || first == second { first } else { self.b.select(first, first, second) }
    }

    /// The origin of the poison in any of some parts of an operand, or else `known`.
    fn any_poison(&mut self, known: Value, operand: &'a Operand, parts: std::ops::Range<usize>) -> Value {
        self.fold(parts.len(), known, |this, known, index| {
            let origin = this.read(operand, Layer::Poison, parts.start + index);
            this.either(known, origin)
        })
    }

    /// Where the poison in one part of an instruction's result comes from, or zero.
    pub fn poison(&mut self, it: &'a Instruction, index: usize) -> Value {
        let operands = self.inputs(it);
        let (ty, within) = match it.ty.kind() {
            // The members of an intrinsic's result each have all the lanes.
            ir::TypeKind::Struct { fields, .. } if it.opcode == Opcode::Call => {
                let (member, within) = parts::member_at(self.routine.layout, it.ty, index);
                (fields[member], within)
            }
            _ => (it.ty, index),
        };
        let lane = if ty.is_vector() { within / self.limbs(ty) } else { 0 };
        let (mut origin, mixed) = match (self.moved(it, Layer::Poison, index), it.opcode) {
            (Some(moved), Opcode::Select) => (moved, &operands[..1]),
            (Some(moved), Opcode::ExtractElement | Opcode::InsertElement) => {
                (moved, &operands[operands.len() - 1..])
            }
            (Some(moved), _) => return moved,
            (None, Opcode::BitCast) => {
                let sources = overlapping(&self.parts(operands[0].ty), self.parts(it.ty)[index]);
                return self.any_poison(Value::ZERO, &operands[0], sources);
            }
            (None, _) => (Value::ZERO, operands),
        };
        for operand in mixed {
            let limbs = self.limbs(operand.ty);
            let is_lanewise = operand.ty.is_vector() && ty.is_vector();
            let parts =
                if is_lanewise { lane * limbs..(lane + 1) * limbs } else { 0..self.count(operand.ty) };
            origin = self.any_poison(origin, operand, parts);
        }
        let broken = self.breaks_promise(it, lane);
        let made = self.b.select(broken, self.place.address, 0);
        self.either(origin, made)
    }

    /// A value that is not zero if the instruction itself gives poison in a lane.
    fn breaks_promise(&mut self, it: &'a Instruction, lane: usize) -> Value {
        use Opcode::*;
        let operands = self.inputs(it);
        if let (ExtractElement | InsertElement, [vector, .., position]) = (it.opcode, operands) {
            let position = self.scalar(position);
            return self.b.int(IntOp::LessOrEqual(false), 64, lanes(vector.ty) as u64, position);
        }
        let is_narrow = |ty: ir::Type| !ty.is_aggregate() && self.limbs(ty) == 1;
        let Some(first) = operands.first().filter(|first| is_narrow(first.ty) && is_narrow(it.ty)) else {
            return Value::ZERO;
        };
        let name = self.routine.intrinsic(it).filter(|name| matches!(*name, "abs" | "ctlz" | "cttz"));
        if !(it.opcode.is_binary() || it.opcode.is_cast() || it.opcode == ICmp || name.is_some()) {
            return Value::ZERO;
        }
        let (bits, a) = (self.width(first.ty), self.lane(first, lane));
        let b = operands.get(1).map_or(Value::ZERO, |second| self.lane(second, lane));
        let sign = 1u64 << (bits - 1);
        let mut broken = match it.opcode {
            Shl | LShr | AShr => self.b.int(IntOp::LessOrEqual(false), 64, u64::from(bits), b),
            FpToSi | FpToUi => self.out_of_range(first.ty, it.ty, it.opcode == FpToSi, a),
            Call if b != Value::ZERO => {
                self.b.int(IntOp::Equal, 64, a, if name == Some("abs") { sign } else { 0 })
            }
            _ => Value::ZERO,
        };
        for flag in it.flags.iter() {
            let signed = flag == Flags::NSW;
            let (found, expected) = match (it.opcode, flag) {
                (Add | Sub | Mul, _) => (self.overflows(int_op(it.opcode), signed, bits, a, b), Value::ZERO),
                (Or, _) => (self.b.and(64, a, b), Value::ZERO),
                (_, Flags::NNEG) => (self.b.and(64, a, sign), Value::ZERO),
                (ICmp, _) => (self.b.and(64, a, sign), self.b.and(64, b, sign)),
                (Trunc, _) => (self.b.extend(self.width(it.ty), signed, a), self.b.extend(bits, signed, a)),
                (Shl | LShr | AShr | UDiv | SDiv, _) => {
                    let undo = match it.opcode {
                        Shl if signed => IntOp::ShiftRightSigned,
                        Shl => IntOp::ShiftRight,
                        LShr | AShr => IntOp::ShiftLeft,
                        _ => IntOp::Mul,
                    };
                    let result = self.b.int(int_op(it.opcode), bits, a, b);
                    (self.b.int(undo, bits, result, b), a)
                }
                _ => continue,
            };
            let differs = self.b.xor(64, found, expected);
            broken = self.b.or(64, broken, differs);
        }
        broken
    }
}
