//! The instructions, each with one line on what it does.

use super::Flags;

keywords! {
    /// In families, so that each of the tests below is a range. Operands are in the order of the text.
    Opcode {
        /// Returns from the function, with a value unless it returns `void`.
        Ret = "ret",
        /// Goes to a block, or to the first of two if the condition is true and else to the second.
        Br = "br",
        /// Goes to the block whose constant equals the value, or else to the default block.
        Switch = "switch",
        /// Goes to the block whose `blockaddress` is given, which must be in the list.
        IndirectBr = "indirectbr",
        /// Calls a function, then goes to the normal block or, if it throws, to the unwind block.
        Invoke = "invoke",
        /// Calls inline assembly that may jump to one of the listed blocks.
        CallBr = "callbr",
        /// Passes on an exception that a `landingpad` caught.
        Resume = "resume",
        /// Picks the `catchpad` that handles an exception.
        CatchSwitch = "catchswitch",
        /// Ends the handler that a `catchpad` began.
        CatchRet = "catchret",
        /// Ends the cleanup that a `cleanuppad` began, and goes on unwinding.
        CleanupRet = "cleanupret",
        /// Promises that control never gets here. If it does, behavior is undefined.
        Unreachable = "unreachable",
        /// Adds integers, wrapping around. With `nuw` or `nsw`, overflow gives poison.
        Add = "add",
        /// Subtracts the second integer from the first, wrapping around.
        Sub = "sub",
        /// Multiplies integers and keeps the low half.
        Mul = "mul",
        /// Shifts left. A count of the width or more gives poison.
        Shl = "shl",
        /// Divides unsigned integers. Dividing by zero is undefined.
        UDiv = "udiv",
        /// Divides signed integers, rounding toward zero. Overflow and dividing by zero are undefined.
        SDiv = "sdiv",
        /// Shifts right, filling with zeros. A count of the width or more gives poison.
        LShr = "lshr",
        /// Shifts right, copying the sign bit. A count of the width or more gives poison.
        AShr = "ashr",
        /// The remainder of unsigned division.
        URem = "urem",
        /// The remainder of signed division, which has the sign of the dividend.
        SRem = "srem",
        /// Bitwise and.
        And = "and",
        /// Bitwise or. With `disjoint`, a bit set in both gives poison.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
        /// Adds floating-point values.
        FAdd = "fadd",
        /// Subtracts the second floating-point value from the first.
        FSub = "fsub",
        /// Multiplies floating-point values.
        FMul = "fmul",
        /// Divides the first floating-point value by the second.
        FDiv = "fdiv",
        /// The floating-point remainder, as C's `fmod` gives it.
        FRem = "frem",
        /// Flips the sign bit of a floating-point value.
        FNeg = "fneg",
        /// Keeps the low bits of an integer.
        Trunc = "trunc",
        /// Widens an integer with zeros.
        ZExt = "zext",
        /// Widens an integer with copies of its sign bit.
        SExt = "sext",
        /// Rounds to a narrower floating-point type.
        FpTrunc = "fptrunc",
        /// Converts exactly to a wider floating-point type.
        FpExt = "fpext",
        /// Rounds toward zero to an unsigned integer. A value that does not fit gives poison.
        FpToUi = "fptoui",
        /// Rounds toward zero to a signed integer. A value that does not fit gives poison.
        FpToSi = "fptosi",
        /// Converts an unsigned integer to the nearest floating-point value.
        UiToFp = "uitofp",
        /// Converts a signed integer to the nearest floating-point value.
        SiToFp = "sitofp",
        /// The bits of a pointer as an integer, cut or filled with zeros.
        PtrToInt = "ptrtoint",
        /// The address of a pointer as an integer, without exposing its provenance.
        PtrToAddr = "ptrtoaddr",
        /// An integer as a pointer.
        IntToPtr = "inttoptr",
        /// The same bits as another type of the same size.
        BitCast = "bitcast",
        /// A pointer to the same place in another address space.
        AddrSpaceCast = "addrspacecast",
        /// Reads one lane of a vector.
        ExtractElement = "extractelement",
        /// A vector with one lane replaced.
        InsertElement = "insertelement",
        /// Picks lanes from two vectors by a constant mask.
        ShuffleVector = "shufflevector",
        /// Reads a member of a struct or an array value.
        ExtractValue = "extractvalue",
        /// A struct or an array value with one member replaced.
        InsertValue = "insertvalue",
        /// Reserves stack memory, which lasts until the function returns.
        Alloca = "alloca",
        /// Reads memory.
        Load = "load",
        /// Writes a value to memory.
        Store = "store",
        /// Orders atomic accesses before it against those after it.
        Fence = "fence",
        /// Atomically stores if memory holds the expected value. Gives the old value and whether it did.
        CmpXchg = "cmpxchg",
        /// Atomically combines memory with a value. Gives the old value.
        AtomicRmw = "atomicrmw",
        /// Computes the address of a member from a pointer and indices. It reads no memory.
        GetElementPtr = "getelementptr",
        /// Compares integers or pointers.
        ICmp = "icmp",
        /// Compares floating-point values. With a NaN, `o` predicates are false and `u` predicates true.
        FCmp = "fcmp",
        /// The value paired with the block that control came from.
        Phi = "phi",
        /// The first value if the condition is true, and else the second.
        Select = "select",
        /// Turns poison or undef into some fixed value, and leaves others alone.
        Freeze = "freeze",
        /// Calls a function.
        Call = "call",
        /// Takes the next variadic argument from a `va_list`.
        VaArg = "va_arg",
        /// Receives an exception at the start of an unwind block.
        LandingPad = "landingpad",
        /// Begins an exception handler that a `catchswitch` lists.
        CatchPad = "catchpad",
        /// Begins cleanup code that runs while unwinding.
        CleanupPad = "cleanuppad",
    }
}

impl Opcode {
    pub fn is_terminator(self) -> bool {
        self <= Opcode::Unreachable
    }

    pub fn is_binary(self) -> bool {
        (Opcode::Add..=Opcode::FRem).contains(&self)
    }

    pub fn is_float_arithmetic(self) -> bool {
        (Opcode::FAdd..=Opcode::FNeg).contains(&self)
    }

    pub fn is_cast(self) -> bool {
        (Opcode::Trunc..=Opcode::AddrSpaceCast).contains(&self)
    }

    /// Whether only unwinding can reach a block that starts with this.
    pub fn is_pad(self) -> bool {
        self >= Opcode::LandingPad || self == Opcode::CatchSwitch
    }

    /// Whether LLVM 22 has this as a constant expression.
    pub fn is_constant_expression(self) -> bool {
        use Opcode::*;
        matches!(self, Add | Sub | Xor | Trunc | GetElementPtr) || (PtrToInt..=ShuffleVector).contains(&self)
    }

    /// The flags that may follow the opcode.
    pub fn flags(self) -> Flags {
        use Opcode::*;
        match self {
            Add | Sub | Mul | Shl | Trunc => Flags::NUW | Flags::NSW,
            UDiv | SDiv | LShr | AShr => Flags::EXACT,
            Or => Flags::DISJOINT,
            ZExt | UiToFp => Flags::NNEG,
            ICmp => Flags::SAMESIGN,
            GetElementPtr => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
            Alloca => Flags::INALLOCA | Flags::SWIFTERROR,
            Load | Store => Flags::ATOMIC | Flags::VOLATILE,
            CmpXchg => Flags::WEAK | Flags::VOLATILE,
            AtomicRmw => Flags::VOLATILE,
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FpTrunc | FpExt | FCmp | Phi | Select | Call => {
                Flags::FAST
            }
            _ => Flags::empty(),
        }
    }
}
