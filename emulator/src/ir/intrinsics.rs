//! Intrinsics: those that have an effect, and those on integers and pointers.

use addend_ir::{Instruction, Operand, Predicate};
use addend_isa::uop::{IntOp, Slot, Trap, Value, mask};

use super::emit::Emitter;
use super::frame::Layer;
use super::parts::lanes;
use super::{arm, host};

/// How the names begin of those that only inform the optimizer, a debugger or a profiler.
const HINTS: &[&str] = &[
    "assume",
    "clear_cache",
    "codeview.",
    "dbg.",
    "donothing",
    "experimental.noalias.",
    "fake.use",
    "instrprof.",
    "invariant.start",
    "invariant.end",
    "lifetime.",
    "prefetch",
    "pseudoprobe",
    "sideeffect",
    "va_end",
    "var.annotation",
    "aarch64.dmb",
    "aarch64.dsb",
    "aarch64.isb",
    "aarch64.prefetch",
    "aarch64.range.prefetch",
    "arm.dbg",
    "arm.dmb",
    "arm.dsb",
    "arm.isb",
    "x86.sse2.pause",
];

/// How the names begin of those that give their first argument back.
const IDENTITIES: &[&str] = &[
    "annotation",
    "arithmetic.fence",
    "callbr.landingpad",
    "expect",
    "invariant.group.barrier",
    "launder.invariant.group",
    "ptr.annotation",
    "ptrauth.auth",
    "ptrauth.blend",
    "ptrauth.resign",
    "ptrauth.sign",
    "ptrauth.strip",
    "ssa.copy",
    "strip.invariant.group",
    "threadlocal.address",
];

fn is_among(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

pub(super) fn is_identity(name: &str) -> bool {
    is_among(name, IDENTITIES)
}

/// Whether an intrinsic's result is computed from its arguments alone.
pub(super) fn only_computes(name: &str) -> bool {
    !is_among(name, HINTS)
        && !arm::is_particular(name)
        && !is_among(name, &["masked.", "mem", "is.constant", "objectsize", "load.", "va_", "stack"])
}

/// The operation of an intrinsic or a reduction that takes two integers.
pub(super) fn binary(name: &str) -> Option<IntOp> {
    let signed = name.starts_with('s');
    Some(match name {
        "add" | "sadd.with.overflow" | "uadd.with.overflow" => IntOp::Add,
        "ssub.with.overflow" | "usub.with.overflow" => IntOp::Sub,
        "mul" | "smul.with.overflow" | "umul.with.overflow" => IntOp::Mul,
        "and" | "ptrmask" => IntOp::And,
        "or" => IntOp::Or,
        "xor" => IntOp::Xor,
        "smax" | "umax" => IntOp::Max(signed),
        "smin" | "umin" => IntOp::Min(signed),
        "sadd.sat" | "uadd.sat" => IntOp::SaturatingAdd(signed),
        "ssub.sat" | "usub.sat" => IntOp::SaturatingSub(signed),
        "clmul" => IntOp::PolynomialMul,
        _ => return None,
    })
}

impl<'a> Emitter<'a> {
    pub fn intrinsic(&mut self, it: &'a Instruction, name: &str) {
        match (name, self.inputs(it)) {
            _ if is_among(name, HINTS) => {}
            (_, [register])
                if name.starts_with("read_")
                    && matches!(self.register_name(register), Some("sp" | "rsp")) =>
            {
                self.define(it, |this, _| this.sp().into())
            }
            _ if arm::is_particular(name) => self.target_intrinsic(it, name),
            (_, arguments)
                if name.starts_with("mem")
                    && let Some(first) = arguments.first_chunk() =>
            {
                self.block_operation(name, first)
            }
            (_, arguments) if let Some(kind) = name.strip_prefix("masked.") => {
                self.masked(it, kind, arguments)
            }
            ("trap" | "debugtrap" | "ubsantrap", _) => self.b.trap(Trap::Breakpoint(1)),
            _ if name.starts_with(host::PATTERN) => self.ask_host(it),
            ("va_start", [list]) => self.start_list(list),
            ("va_copy", [to, from]) => self.copy_list(to, from),
            ("stackrestore", [saved]) => {
                let saved = self.scalar(saved);
                self.b.set(self.sp(), saved);
            }
            ("set.rounding", [mode]) => {
                self.use_floats();
                let mode = self.scalar(mode);
                let field = self.b.sub(64, mode, 1);
                let control = self.b.insert(Slot::FLOAT_CONTROL, field, 22, 2);
                self.b.set(Slot::FLOAT_CONTROL, control);
            }
            _ if self.count(it.ty) == 0 => self.refuse(format!("`@llvm.{name}`")),
            _ => self.compute(it),
        }
    }

    pub fn intrinsic_part(&mut self, it: &'a Instruction, index: usize) -> Value {
        let (name, arguments) = (self.routine.intrinsic(it).unwrap_or_default(), self.inputs(it));
        self.machine_intrinsic(it, name, arguments)
            .or_else(|| self.vector_intrinsic(it, name, arguments, index))
            .or_else(|| self.float_intrinsic(it, name, arguments, index))
            .or_else(|| self.integer_intrinsic(it, name, arguments, index))
            .unwrap_or_else(|| self.unsupported(format!("`@llvm.{name}`")))
    }

    /// Those that ask about the machine or the compiler.
    fn machine_intrinsic(&mut self, it: &Instruction, name: &str, arguments: &'a [Operand]) -> Option<Value> {
        let (size, fp, pool) = (self.word() / 8, self.base.0, &self.routine.body.pool);
        Some(match (name, arguments) {
            ("stacksave" | "stackaddress", []) => self.sp().into(),
            ("thread.pointer", []) => self.thread_pointer().into(),
            ("frameaddress", [level]) if pool.is_zero(level) => fp.into(),
            ("returnaddress", [level]) if pool.is_zero(level) => {
                self.b.load(size, false, fp, u64::from(size))
            }
            ("frameaddress" | "returnaddress" | "is.constant" | "get.dynamic.area.offset", _) => Value::ZERO,
            ("sponentry", []) => self.frame_address(self.frame.above.wrapping_neg()),
            ("objectsize", [_, least, ..]) => {
                if pool.is_zero(least) { mask(self.width(it.ty).into()) } else { 0 }.into()
            }
            ("public.type.test" | "allow.ubsan.check" | "allow.runtime.check", _) => 1.into(),
            // LLVM's answer for a processor that has no such counter.
            ("readcyclecounter" | "readsteadycounter", []) => Value::ZERO,
            ("get.rounding" | "flt.rounds", []) => {
                let field = self.b.shr(64, Slot::FLOAT_CONTROL, 22);
                self.b.add(2, field, 1)
            }
            ("load.relative", [base, offset]) => {
                let (base, bits, offset) = (self.scalar(base), self.width(offset.ty), self.scalar(offset));
                let offset = self.b.extend(bits, true, offset);
                let distance = self.b.load(4, true, base, offset);
                self.b.add(self.word(), base, distance)
            }
            _ => return None,
        })
    }

    /// The string in the metadata that `llvm.read_register` and its like take.
    pub fn register_name(&self, register: &Operand) -> Option<&'a str> {
        let (addend_ir::Value::Metadata(id), pool) = (register.value, &self.routine.body.pool) else {
            return None;
        };
        self.routine.view.module.node(pool, &pool[id].value)?.string(0)
    }

    fn integer_intrinsic(
        &mut self,
        it: &Instruction,
        name: &str,
        arguments: &'a [Operand],
        index: usize,
    ) -> Option<Value> {
        let ty =
            arguments.first().map(|first| first.ty).filter(|ty| !ty.is_aggregate() && self.count(*ty) > 0)?;
        if arguments.iter().any(|it| it.ty.is_vector() && lanes(it.ty) != lanes(ty) || self.count(it.ty) == 0)
        {
            return None;
        }
        let (bits, lane, signed) = (self.width(ty), index % lanes(ty), name.starts_with('s'));
        let values: Vec<_> = arguments
            .iter()
            .map(|argument| self.read(argument, Layer::Bits, lane % lanes(argument.ty)))
            .collect();
        Some(match (name, &values[..]) {
            ("abs", &[value, _]) => self.b.int(IntOp::AbsoluteDifference(true), bits, value, 0),
            ("bitreverse", &[value]) => self.b.int(IntOp::ReverseBits, bits, value, 0),
            ("bswap", &[value]) => self.b.int(IntOp::ReverseBytes, bits, value, 0),
            ("ctpop", &[value]) => self.b.int(IntOp::CountOnes, bits, value, 0),
            ("ctlz", &[value, ..]) => self.b.int(IntOp::LeadingZeros, bits, value, 0),
            ("cttz", &[value, ..]) => {
                let reversed = self.b.int(IntOp::ReverseBits, bits, value, 0);
                self.b.int(IntOp::LeadingZeros, bits, reversed, 0)
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let less = if signed { Predicate::Slt } else { Predicate::Ult };
                let (is_greater, is_less) = (self.compare(less, bits, b, a), self.compare(less, bits, a, b));
                self.b.sub(self.width(it.ty), is_greater, is_less)
            }
            ("fshl" | "fshr", &[high, low, amount]) => {
                self.funnel_shift(name == "fshl", bits, high, low, amount)
            }
            (_, &[a, b]) if index >= lanes(ty) => {
                let overflows = self.overflows(binary(name)?, signed, bits, a, b);
                self.compare(Predicate::Ne, 64, overflows, Value::ZERO)
            }
            (_, &[a, b]) => self.b.int(binary(name)?, bits, a, b),
            _ => return None,
        })
    }

    fn funnel_shift(&mut self, is_left: bool, bits: u8, high: Value, low: Value, amount: Value) -> Value {
        let amount = match bits.is_power_of_two() {
            true => self.b.and(64, amount, u64::from(bits - 1)),
            false => {
                let turns = self.b.int(IntOp::Div(false), 64, amount, u64::from(bits));
                let whole = self.b.mul(64, turns, u64::from(bits));
                self.b.sub(64, amount, whole)
            }
        };
        let rest = self.b.sub(64, u64::from(bits), amount);
        let (up, down) = if is_left { (amount, rest) } else { (rest, amount) };
        let (upper, lower) = (self.b.shl(64, high, up), self.b.shr(64, low, down));
        let mixed = self.b.or(bits, upper, lower);
        self.b.select(amount, mixed, if is_left { high } else { low })
    }
}
