//! The operands of each instruction and constant expression suit its opcode.

use rustc_hash::FxHashMap;

use super::Verifier;
use crate::model::*;

/// A set of types, and how to say it.
type Class = (fn(Type) -> bool, &'static str);

const INTEGER: Class = (Type::is_int, "an integer");
const INTEGERS: Class = (|ty| ty.scalar().is_int(), "an integer or a vector of them");
const FLOATS: Class = (|ty| ty.scalar().is_float(), "a floating-point value or a vector of them");
const POINTER: Class = (Type::is_pointer, "a pointer");
const POINTERS: Class = (|ty| ty.scalar().is_pointer(), "a pointer or a vector of them");
const COMPARABLE: Class = (|ty| ty.scalar().is_int() || ty.scalar().is_pointer(), "integers or pointers");
const CONDITION: Class = (|ty| ty == Type::I1, "an `i1`");
const CONDITIONS: Class = (|ty| ty.scalar() == Type::I1, "an `i1` or a vector of them");
const VECTOR: Class = (Type::is_vector, "a vector");
const SIZED: Class = (Type::is_sized, "a type with a size");
const DATA: Class =
    (|ty| ty.is_first_class() && ty != Type::TOKEN && ty != Type::METADATA, "an ordinary value");

impl Verifier<'_> {
    #[inline]
    fn wants(&mut self, it: &Instruction, ty: Type, at: Extent, (test, what): Class) -> bool {
        require!(self, test(ty) || ty.is_broken(), TYPE, at, "`{}` needs {what} here, not `{ty}`", it.opcode)
    }

    #[inline]
    fn takes(&mut self, it: &Instruction, operand: &Operand, class: Class) -> bool {
        self.wants(it, operand.ty, operand.at, class)
    }

    #[inline]
    fn same(&mut self, operand: &Operand, wanted: Type, because: &str) {
        let ty = operand.ty;
        check!(
            self,
            ty.agrees_with(wanted),
            TYPE,
            operand.at,
            "this must be `{wanted}`, like {because}, not `{ty}`"
        );
    }

    pub(super) fn instruction(&mut self, it: &Instruction) {
        use Opcode::*;
        let operands = &self.pool[it.operands];
        match (it.opcode, operands) {
            (Call | Invoke | CallBr, _) => self.fast_math(it),
            _ if let Detail::Access(access) = it.detail => self.access(it, access, operands),
            _ if let Detail::Indexed(indexed) = it.detail => self.element_pointer(it, indexed, operands),
            (Ret, _) => {
                let wanted = self.owner.map_or(Type::ERROR, |owner| owner.ty.signature().0);
                let (ty, at) = operands.first().map_or((Type::VOID, it.at), |value| (value.ty, value.at));
                check!(
                    self,
                    ty.agrees_with(wanted),
                    TYPE,
                    at,
                    "this function returns `{wanted}`, not `{ty}`"
                );
            }
            (Br, [condition, _, _]) => _ = self.takes(it, condition, CONDITION),
            (Switch, [value, _, cases @ ..]) => self.switch(it, value, cases),
            (IndirectBr, [address, ..]) => _ = self.takes(it, address, POINTER),
            (FNeg, [value]) => _ = self.takes(it, value, FLOATS),
            (opcode, [left, right]) if opcode.is_binary() || opcode == ICmp || opcode == FCmp => {
                let is_float = opcode.is_float_arithmetic() || opcode == FCmp;
                self.takes(
                    it,
                    left,
                    if is_float {
                        FLOATS
                    } else if opcode == ICmp {
                        COMPARABLE
                    } else {
                        INTEGERS
                    },
                );
                self.same(right, left.ty, "the first operand");
            }
            (opcode, [value]) if opcode.is_cast() => self.cast(it, value),
            (Phi, _) => {
                self.wants(it, it.ty, it.at, DATA);
                self.fast_math(it);
            }
            (Select, [condition, first, second]) => {
                if self.takes(it, condition, CONDITIONS) && condition.ty.is_vector() {
                    self.same(condition, first.ty.with_scalar(Type::I1), "the shape of the values");
                }
                self.takes(it, first, DATA);
                self.same(second, first.ty, "the first value");
                self.fast_math(it);
            }
            (ExtractElement | InsertElement, [vector, lane @ .., index]) => {
                if self.takes(it, vector, VECTOR) {
                    lane.iter().for_each(|lane| self.same(lane, vector.ty.scalar(), "the vector's lanes"));
                }
                self.takes(it, index, INTEGER);
            }
            (ShuffleVector, [first, second, mask]) => self.shuffle(it, first, second, mask),
            _ => {}
        }
    }

    fn fast_math(&mut self, it: &Instruction) {
        let suits = !it.flags.intersects(Flags::FAST) || holds_floats(it.ty);
        check!(self, suits, TYPE, it.at, "fast-math flags need a floating-point result, not `{}`", it.ty);
    }

    fn switch(&mut self, it: &Instruction, value: &Operand, cases: &[Operand]) {
        self.takes(it, value, INTEGER);
        let mut seen = FxHashMap::default();
        for case in cases.iter().step_by(2).filter(|case| case.value != Value::Error) {
            self.same(case, value.ty, "the value switched on");
            match self.pool.big_int(case).map(|number| *seen.entry(number).or_insert(case.at)) {
                None => check!(self, false, CONSTANT, case.at, "a case must be an integer constant"),
                Some(first)
                    if !require!(self, first == case.at, CONSTANT, case.at, "this case comes twice") =>
                {
                    self.see(first, "the first one");
                }
                Some(_) => {}
            }
        }
    }

    fn cast(&mut self, it: &Instruction, value: &Operand) {
        use Opcode::*;
        let (opcode, from, to) = (it.opcode, value.ty, it.ty);
        let (takes, gives) = match opcode {
            _ if from.is_broken() || to.is_broken() => return,
            Trunc | ZExt | SExt => (INTEGERS, INTEGERS),
            FpTrunc | FpExt => (FLOATS, FLOATS),
            FpToUi | FpToSi => (FLOATS, INTEGERS),
            UiToFp | SiToFp => (INTEGERS, FLOATS),
            PtrToInt | PtrToAddr => (POINTERS, INTEGERS),
            IntToPtr => (INTEGERS, POINTERS),
            AddrSpaceCast => (POINTERS, POINTERS),
            _ => return self.bit_cast(value, to),
        };
        if !self.takes(it, value, takes) {
            return;
        }
        let bits = |ty: Type| ty.scalar().primitive_bits();
        let (suits, wanted) = match opcode {
            _ if !gives.0(to) => (false, gives.1),
            _ if from.lanes() != to.lanes() => (false, "as many lanes as it takes"),
            Trunc | FpTrunc => (bits(to) < bits(from), "a narrower type"),
            ZExt | SExt | FpExt => (bits(to) > bits(from), "a wider type"),
            AddrSpaceCast => (from != to, "a pointer in another address space"),
            PtrToAddr => {
                let width = from.scalar().address_space().map(|space| self.top.layout.index_bits(space));
                (to.scalar().width() == width, "an integer as wide as an address")
            }
            _ => return,
        };
        check!(self, suits, TYPE, value.at, "`{opcode}` cannot turn `{from}` into `{to}`: it gives {wanted}");
    }

    fn bit_cast(&mut self, value: &Operand, to: Type) {
        let from = value.ty;
        let (suits, why) = match (from.scalar().is_pointer(), to.scalar().is_pointer()) {
            (true, true) if from.scalar() != to.scalar() => (false, "use `addrspacecast`"),
            (true, true) => {
                (from.lanes().unwrap_or((1, false)) == to.lanes().unwrap_or((1, false)), "the lanes differ")
            }
            (true, false) => (false, "use `ptrtoint`"),
            (false, true) => (false, "use `inttoptr`"),
            _ if from.is_aggregate() || to.is_aggregate() => (false, "it takes no structs or arrays"),
            _ => (
                from.primitive_bits() == to.primitive_bits() && from.is_scalable() == to.is_scalable(),
                "the sizes differ",
            ),
        };
        check!(self, suits, TYPE, value.at, "`bitcast` cannot turn `{from}` into `{to}`: {why}");
    }

    fn shuffle(&mut self, it: &Instruction, first: &Operand, second: &Operand, mask: &Operand) {
        self.takes(it, first, VECTOR);
        self.same(second, first.ty, "the first vector");
        let is_mask: Class = (|ty| ty.is_vector() && ty.scalar() == Type::I32, "a vector of `i32`");
        let (true, Some((len, scalable))) = (self.takes(it, mask, is_mask), first.ty.lanes()) else { return };
        let picks = self.pool.folded(mask);
        if mask.value == Value::Error {
            return;
        } else if scalable || mask.ty.is_scalable() {
            let suits =
                scalable == mask.ty.is_scalable() && (picks.only().is_undefined() || picks.only().is_zero());
            return check!(
                self,
                suits,
                CONSTANT,
                mask.at,
                "a scalable vector can only be shuffled by a mask of zeros"
            );
        }
        let count = u64::from(len) * 2;
        let exists = |pick: &Plain| {
            let index = pick.number().and_then(|index| i32::try_from(index).ok());
            pick.is_undefined() || index.is_some_and(|index| u64::from(index as u32) < count)
        };
        let is_listed = matches!(self.pool.constant(mask), Some(Constant::Aggregate(_) | Constant::Splat(_)));
        let written = if is_listed { self.pool.parts(mask) } else { std::slice::from_ref(mask) };
        for part in written.iter().filter(|part| part.value != Value::Error) {
            let picks = self.pool.folded(part);
            let is_plain = picks.values().all(|pick| *pick != Plain::Unknown);
            if require!(self, is_plain, CONSTANT, part.at, "the mask must be constant numbers") {
                let suits = picks.values().all(exists);
                check!(self, suits, CONSTANT, part.at, "the two vectors have lanes 0 to {}", count - 1);
            }
        }
    }

    fn element_pointer(&mut self, it: &Instruction, indexed: Type, operands: &[Operand]) {
        self.takes(it, &operands[0], POINTERS);
        for index in &operands[1..] {
            if self.takes(it, index, INTEGERS) && index.ty.is_vector() && !it.ty.is_broken() {
                check!(
                    self,
                    index.ty.lanes() == it.ty.lanes(),
                    TYPE,
                    index.at,
                    "every vector here must have the same length"
                );
            }
        }
        if operands.len() > 1 {
            self.wants(it, indexed, it.at, SIZED);
        }
        let is_struct = matches!(indexed.kind(), TypeKind::Struct { .. });
        check!(
            self,
            !(is_struct && indexed.is_scalable()),
            TYPE,
            it.at,
            "a struct of scalable vectors cannot be indexed"
        );
    }

    fn access(&mut self, it: &Instruction, access: Access, operands: &[Operand]) {
        let ty = access.ty;
        match (it.opcode, operands) {
            (Opcode::Fence, _) => return,
            (Opcode::Alloca, _) => {
                for count in operands {
                    self.takes(it, count, INTEGER);
                }
                let is_private = it.ty == Type::pointer(5)
                    || !self.top.triple().is_some_and(|triple| triple.starts_with("amdgcn"));
                check!(self, is_private, ACCESS, it.at, "on AMDGPU, an `alloca` needs `addrspace(5)`");
                check!(
                    self,
                    ty.can_be_local() || !ty.is_sized(),
                    TYPE,
                    it.at,
                    "no target allows `{ty}` on the stack"
                );
                if it.flags.contains(Flags::SWIFTERROR) {
                    self.wants(it, ty, it.at, POINTER);
                }
            }
            (Opcode::Store, [_, address]) | (_, [address] | [address, _]) => {
                _ = self.takes(it, address, POINTER)
            }
            (_, [address, _, new]) => {
                self.takes(it, address, POINTER);
                self.same(new, ty, "the expected value");
            }
            _ => {}
        }
        if !self.wants(it, ty, it.at, SIZED) || access.ordering.is_none() || ty.is_broken() {
            return;
        }
        let class: Class = match access.operation {
            Some(AtomicOperation::Xchg) => {
                (|ty| ty.is_int() || ty.is_float() || ty.is_pointer(), "a number or a pointer")
            }
            Some(operation) if operation >= AtomicOperation::FAdd => (
                |ty| ty.scalar().is_float() && !ty.is_scalable(),
                "a floating-point value or a fixed vector of them",
            ),
            Some(_) => INTEGER,
            None if it.opcode == Opcode::CmpXchg => {
                (|ty| ty.is_int() || ty.is_pointer(), "an integer or a pointer")
            }
            None => {
                check!(
                    self,
                    access.align_log2.is_some(),
                    ACCESS,
                    it.at,
                    "an atomic `{}` needs `align`",
                    it.opcode
                );
                (|ty| !ty.is_aggregate(), "a number, a pointer or a vector")
            }
        };
        if self.wants(it, ty, it.at, class) {
            let bits = self.top.layout.bits(ty);
            check!(
                self,
                bits >= 8 && bits.is_power_of_two(),
                ACCESS,
                it.at,
                "an atomic access takes 1, 2, 4, 8... bytes, not {bits} bits"
            );
        }
    }
}

/// Whether a type is floating point, or is made of one floating-point type.
pub(super) fn holds_floats(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Array { element, .. } => holds_floats(element),
        TypeKind::Struct { name: None, fields: fields @ [first, ..], .. } => {
            fields.iter().all(|field| field == first) && first.scalar().is_float()
        }
        _ => ty.scalar().is_float() || ty.is_broken(),
    }
}
