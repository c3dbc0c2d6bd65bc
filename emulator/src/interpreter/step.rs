//! Micro-operations in the form that runs fastest without compiling: a list of steps, each with a pointer to
//! a function that is specialised for its operation, width and kinds of operand.
//!
//! A step ends by calling the next. An optimised build turns that into a jump; without optimisation the calls
//! nest, but no deeper than a block is long.

use addend_isa::uop::{
    FloatEnv, FloatFormat, FloatKind, FloatOp, IntOp, Op, Slot, Transfer, Value, Vector, sign_extend,
};

use crate::Fault;
use crate::cpu::Cpu;

/// How a block ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Jump,
    IndirectJump,
    Call,
    Return,
    /// The instruction stopped at [`Cpu::trap`].
    Trap,
    /// The instruction failed with [`Cpu::fault`].
    Fault,
    /// The instruction has to be run again, on its own.
    Retry,
}

/// An ending, and the index in its block of the instruction that it came from.
pub(crate) type Exit = (Ending, u8);

type Handler = fn(&mut Cpu, &Step, &[Step]) -> Exit;

pub(crate) struct Step {
    run: Handler,
    number: u64,
    /// For an operation that is too rare or too large to be specialised.
    op: Option<Box<Op>>,
    /// The second constant, of a branch or a store.
    small: i32,
    to: Slot,
    a: Slot,
    b: Slot,
    instruction: u8,
}

#[inline(always)]
pub(crate) fn run(cpu: &mut Cpu, steps: &[Step]) -> Exit {
    let (step, rest) = steps.split_first().expect("a block ends with a jump");
    (step.run)(cpu, step, rest)
}

/// Makes a handler that sets the step's `to`.
macro_rules! assign {
    (|$cpu:ident, $step:ident| $value:expr) => {
        |$cpu, $step, rest| {
            $cpu[$step.to] = $value;
            run($cpu, rest)
        }
    };
}

/// Picks the copy of `$handler!(op, bits)` that was made for one of these operations at 32 or 64 bits.
macro_rules! specialize {
    ($handler:ident, $op:expr, $bits:expr; $($name:ident $(($signed:tt))?),*) => {
        match ($op, $bits) {
            $((IntOp::$name $(($signed))?, 32) => Some($handler!(IntOp::$name $(($signed))?, 32)),
            (IntOp::$name $(($signed))?, 64) => Some($handler!(IntOp::$name $(($signed))?, 64)),)*
            _ => None,
        }
    };
}

/// The handlers for a second operand that is a slot, and for one that is a constant.
fn int_handlers(op: IntOp, bits: u8) -> Option<[Handler; 2]> {
    macro_rules! handlers {
        ($op:expr, $bits:expr) => {
            [
                assign!(|cpu, step| $op.apply($bits, cpu[step.a], cpu[step.b])),
                assign!(|cpu, step| $op.apply($bits, cpu[step.a], step.number)),
            ]
        };
    }
    match (op, bits) {
        (IntOp::SetWord { high: false }, 64) => return Some(handlers!(IntOp::SetWord { high: false }, 64)),
        (IntOp::SetWord { high: true }, 64) => return Some(handlers!(IntOp::SetWord { high: true }, 64)),
        _ => {}
    }
    specialize!(handlers, op, bits; Add, Sub, Mul, And, AndNot, Or, Xor, ShiftLeft, ShiftRight, ShiftRightSigned,
        RotateRight, SignExtend, AddFlags, SubFlags, ResultFlags, CarryFlag, OverflowFlag, Equal, Less(false), Less(true), Min(false), MulHigh(false), Div(false), Div(true))
}

fn branch_handlers(test: IntOp, bits: u8) -> Option<[Handler; 2]> {
    macro_rules! handlers {
        ($op:expr, $bits:expr) => {
            [
                |cpu, step, rest| branch($op.apply($bits, cpu[step.a], cpu[step.b]), cpu, step, rest),
                |cpu, step, rest| branch($op.apply($bits, cpu[step.a], step.small as u64), cpu, step, rest),
            ]
        };
    }
    specialize!(handlers, test, bits; Equal, NotEqual, BitSet, BitClear)
}

fn float_handler(kind: FloatKind) -> Option<Handler> {
    macro_rules! handlers {
        ($($name:ident $({ $($fields:tt)* })?),*) => {
            match (kind.op, kind.format) {
                $((FloatOp::$name $({ $($fields)* })?, FloatFormat::Single) => {
                    Some(handlers!(@ FloatOp::$name $({ $($fields)* })?, FloatFormat::Single))
                }
                (FloatOp::$name $({ $($fields)* })?, FloatFormat::Double) => {
                    Some(handlers!(@ FloatOp::$name $({ $($fields)* })?, FloatFormat::Double))
                })*
                _ => None,
            }
        };
        (@ $op:expr, $format:expr) => {
            |cpu, step, rest| {
                let args = [cpu[step.a], cpu[step.b], cpu[Slot(step.small as u8)]];
                let Some(result) = FloatKind::new($op, $format).on_host(cpu.float_env(), args) else {
                    return general(cpu, step, rest);
                };
                cpu[step.to] = result;
                run(cpu, rest)
            }
        };
    }
    if kind.standard { None } else { handlers!(Add, Sub, Mul, Div, MulAdd, CompareFlags { signal: false }) }
}

#[inline(always)]
fn branch(taken: u64, cpu: &mut Cpu, step: &Step, rest: &[Step]) -> Exit {
    if taken == 0 {
        return run(cpu, rest);
    }
    cpu[Slot::PC] = step.number;
    (Ending::Jump, step.instruction)
}

fn jump<const INDIRECT: bool, const TRANSFER: u8>(cpu: &mut Cpu, step: &Step, _: &[Step]) -> Exit {
    cpu[Slot::PC] = if INDIRECT { cpu[step.a] } else { step.number };
    (
        [if INDIRECT { Ending::IndirectJump } else { Ending::Jump }, Ending::Call, Ending::Return]
            [usize::from(TRANSFER)],
        step.instruction,
    )
}

/// An address is always a slot, another slot and a constant added up; one of them is zero.
#[inline(always)]
fn address(cpu: &Cpu, step: &Step) -> u64 {
    cpu[step.a].wrapping_add(cpu[step.b]).wrapping_add(step.number)
}

fn load<const N: usize, const SIGNED: bool>(cpu: &mut Cpu, step: &Step, rest: &[Step]) -> Exit {
    let Some(value) = cpu.memory.load_cached::<N>(address(cpu, step)) else {
        return general(cpu, step, rest);
    };
    cpu[step.to] = if SIGNED { sign_extend(value, N as u32 * 8) as u64 } else { value };
    run(cpu, rest)
}

fn store<const N: usize>(cpu: &mut Cpu, step: &Step, rest: &[Step]) -> Exit {
    match cpu.memory.store_cached::<N>(address(cpu, step), cpu[step.to]) {
        Some(()) => run(cpu, rest),
        None => general(cpu, step, rest),
    }
}

/// Runs any operation.
#[inline(never)]
fn general(cpu: &mut Cpu, step: &Step, rest: &[Step]) -> Exit {
    match step.op.as_deref().and_then(|op| execute(cpu, op)) {
        None => run(cpu, rest),
        Some(ending) => (ending, step.instruction),
    }
}

#[inline(never)]
fn execute(cpu: &mut Cpu, op: &Op) -> Option<Ending> {
    let get = |value| match value {
        Value::Slot(slot) => cpu[slot],
        Value::Const(number) => number,
    };
    let mut env: FloatEnv = cpu.float_env();
    match *op {
        Op::Move { to, from } => cpu[to] = get(from),
        Op::Int { op, bits, to, a, b } => cpu[to] = op.apply(bits.into(), get(a), get(b)),
        Op::Select { to, condition, a, b } => cpu[to] = get(if get(condition) != 0 { a } else { b }),
        Op::Float { kind, to, args } => {
            cpu[to] = kind.apply(&mut env, [get(args[0]), get(args[1]), get(args[2])]);
            cpu[Slot::FLOAT_STATUS] = env.status;
        }
        Op::Vector { op, to, args } => {
            let whole = |[low, high]: Vector| u128::from(get(high)) << 64 | u128::from(get(low));
            let result = op.apply(&mut env, [whole(args[0]), whole(args[1]), whole(args[2])]);
            (cpu[to[0]], cpu[to[1]], cpu[Slot::FLOAT_STATUS]) =
                (result as u64, (result >> 64) as u64, env.status);
        }
        Op::Load { bytes, signed, to, base, offset } => {
            match cpu.load(get(base).wrapping_add(get(offset)), bytes) {
                Ok(value) => {
                    cpu[to] = if signed { sign_extend(value, u32::from(bytes) * 8) as u64 } else { value }
                }
                Err(ending) => return Some(ending),
            }
        }
        Op::Store { bytes, from, base, offset } => {
            return cpu.store(get(base).wrapping_add(get(offset)), bytes, get(from)).err();
        }
        Op::Branch { test, bits, a, b, target } if test.apply(bits.into(), get(a), get(b)) != 0 => {
            cpu[Slot::PC] = target;
            return Some(Ending::Jump);
        }
        Op::Trap { when, trap } if get(when) != 0 => {
            cpu.trap = trap;
            return Some(Ending::Trap);
        }
        Op::Branch { .. } | Op::Trap { .. } | Op::Jump { .. } => {}
    }
    None
}

/// Collects the steps of a block.
#[derive(Default)]
pub(crate) struct Steps {
    pub steps: Vec<Step>,
    /// The index of the instruction that steps are being added for.
    pub instruction: u8,
}

impl Steps {
    fn push(&mut self, run: Handler, [to, a, b]: [Slot; 3], number: u64) -> &mut Step {
        self.steps.push_mut(Step { run, number, op: None, small: 0, to, a, b, instruction: self.instruction })
    }

    fn push_general(&mut self, op: Op) -> &mut Step {
        let step = self.push(general, [Cpu::ZERO; 3], 0);
        step.op = Some(Box::new(op));
        step
    }

    /// A slot that holds the value. A constant other than zero is put in one of [`Cpu::SCRATCH`].
    fn slot(&mut self, value: Value, scratch: usize) -> Slot {
        match value {
            Value::Slot(slot) => slot,
            Value::ZERO => Cpu::ZERO,
            Value::Const(_) => {
                self.add(Op::Move { to: Cpu::SCRATCH[scratch], from: value });
                Cpu::SCRATCH[scratch]
            }
        }
    }

    pub fn add(&mut self, op: Op) {
        if self.add_specialized(op).is_none() {
            self.push_general(op);
        }
    }

    fn add_specialized(&mut self, op: Op) -> Option<&mut Step> {
        let zero = Cpu::ZERO;
        Some(match op {
            Op::Move { to, from: Value::Slot(from) } => {
                self.push(assign!(|cpu, step| cpu[step.a]), [to, from, zero], 0)
            }
            Op::Move { to, from: Value::Const(number) } => {
                self.push(assign!(|cpu, step| step.number), [to; 3], number)
            }
            Op::Int { op: IntOp::BitSet, bits: 32, to, a: Value::Const(table), b: Value::Slot(b) } => self
                .push(
                    assign!(|cpu, step| IntOp::BitSet.apply(32, step.number, cpu[step.b])),
                    [to, b, b],
                    table,
                ),
            Op::Int { op, bits, to, a, b } => {
                let (handlers, a) = (int_handlers(op, bits)?, self.slot(a, 0));
                match b {
                    Value::Slot(b) => self.push(handlers[0], [to, a, b], 0),
                    Value::Const(number) => self.push(handlers[1], [to, a, zero], number),
                }
            }
            Op::Select { to, condition: Value::Slot(condition), a, b } => {
                let slots = [to, self.slot(a, 0), self.slot(b, 1)];
                let select: Handler = assign!(|cpu, step| {
                    std::hint::select_unpredictable(
                        cpu[Slot(step.number as u8)] != 0,
                        cpu[step.a],
                        cpu[step.b],
                    )
                });
                self.push(select, slots, condition.0.into())
            }
            Op::Float { kind, to, args: [a, b, c @ (Value::Slot(_) | Value::ZERO)] } => {
                let (handler, [a, b, c]) =
                    (float_handler(kind)?, [self.slot(a, 0), self.slot(b, 1), self.slot(c, 0)]);
                let step = self.push_general(op);
                (step.run, step.to, step.a, step.b, step.small) = (handler, to, a, b, c.0.into());
                step
            }
            Op::Load { bytes, signed, to, base, offset } => {
                let handlers: [[Handler; 2]; 4] = [
                    [load::<1, false>, load::<1, true>],
                    [load::<2, false>, load::<2, true>],
                    [load::<4, false>, load::<4, true>],
                    [load::<8, false>; 2],
                ];
                self.access(op, handlers[bytes.ilog2() as usize][usize::from(signed)], to, [base, offset])
            }
            Op::Store { bytes, from, base, offset } => {
                let handlers: [Handler; 4] = [store::<1>, store::<2>, store::<4>, store::<8>];
                let from = self.slot(from, 0);
                self.access(op, handlers[bytes.ilog2() as usize], from, [base, offset])
            }
            Op::Branch { test, bits, a, b, target } => return self.branch(test, bits, a, b, target),
            Op::Jump { target, transfer } => {
                let handlers: [Handler; 2] = match transfer {
                    Transfer::Jump => [jump::<true, 0>, jump::<false, 0>],
                    Transfer::Call => [jump::<true, 1>, jump::<false, 1>],
                    Transfer::Return => [jump::<true, 2>, jump::<false, 2>],
                };
                match target {
                    Value::Slot(slot) => self.push(handlers[0], [slot; 3], 0),
                    Value::Const(address) => self.push(handlers[1], [zero; 3], address),
                }
            }
            _ => return None,
        })
    }

    fn access(&mut self, op: Op, handler: Handler, value: Slot, address: [Value; 2]) -> &mut Step {
        let step = self.push_general(op);
        (step.run, step.to) = (handler, value);
        for (slot, part) in [&mut step.a, &mut step.b].into_iter().zip(address) {
            match part {
                Value::Slot(part) => *slot = part,
                Value::Const(number) => step.number = step.number.wrapping_add(number),
            }
        }
        step
    }

    fn branch(&mut self, test: IntOp, bits: u8, a: Value, b: Value, target: u64) -> Option<&mut Step> {
        let by_table: Handler = |cpu, step, rest| {
            branch(IntOp::BitSet.apply(32, step.small as u64, cpu[step.a]), cpu, step, rest)
        };
        let handlers = branch_handlers(test, bits)?;
        let (handler, a, b, small) = match (a, b) {
            (Value::Const(table), Value::Slot(b)) if (test, bits) == (IntOp::BitSet, 32) => {
                (by_table, b, b, table as i32)
            }
            (Value::Slot(a), Value::Slot(b)) => (handlers[0], a, b, 0),
            (Value::Slot(a), Value::Const(b)) => (handlers[1], a, a, i32::try_from(b).ok()?),
            _ => return None,
        };
        let step = self.push(handler, [a, a, b], target);
        step.small = small;
        Some(step)
    }

    /// Faults unless the slot is a multiple of 16.
    pub fn check_stack_alignment(&mut self, sp: Slot) {
        #[cold]
        fn fail(cpu: &mut Cpu, step: &Step) -> Exit {
            cpu.fault = Some(Fault::MisalignedStack { sp: cpu[step.a] });
            (Ending::Fault, step.instruction)
        }
        self.push(
            |cpu, step, rest| if cpu[step.a] % 16 == 0 { run(cpu, rest) } else { fail(cpu, step) },
            [sp; 3],
            0,
        );
    }

    /// Reports the watchpoint with this number as hit.
    pub fn hit_watch(&mut self, id: crate::WatchId) {
        let hit: Handler = |cpu, step, rest| {
            cpu.memory.watch_hit.get_or_insert(crate::WatchId(step.number as u32));
            run(cpu, rest)
        };
        self.push(hit, [Cpu::ZERO; 3], id.0.into());
    }
}
