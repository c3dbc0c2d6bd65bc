//! An instruction: an opcode, operands and whatever else that opcode needs.

use bitflags::bitflags;
use smol_str::SmolStr;

use super::{Attachment, Attribute, Extent, Id, List, Local, Opcode, Operand, Type};

/// Operands are in the order of the text. So a call has its callee, then its arguments, then those of its
/// bundles, then any labels. `phi` has value and block in turn, and `switch` has value and label in turn.
/// The indices of `extractvalue` and `insertvalue` are `i32` operands.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    pub result: Option<Id<Local>>,
    pub operands: List<Operand>,
    pub detail: Detail,
    pub attachments: List<Attachment>,
    /// From the result's name to the last attachment.
    pub at: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    None,
    Predicate(Predicate),
    /// The type that a `getelementptr` indexes into.
    Indexed(Type),
    /// `alloca`, `load`, `store`, `fence`, `cmpxchg` and `atomicrmw`.
    Access(Access),
    Call(Id<Call>),
    /// The instruction could not be read, and has only its result. The opcode is a guess.
    Unreadable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    /// What is allocated, read or written.
    pub ty: Type,
    /// The alignment as a power of two, where it is given.
    pub align_log2: Option<u8>,
    pub ordering: Option<Ordering>,
    pub operation: Option<AtomicOperation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The function type, as written or as the arguments imply.
    pub ty: Type,
    pub convention: Convention,
    pub arguments: u32,
    /// Whether `...` ends the arguments, to pass on the caller's variadic ones.
    pub forwards: bool,
    pub attributes: List<Attribute>,
    pub bundles: List<Bundle>,
}

/// `"tag"(operands)`. Its operands follow the arguments and those of earlier bundles.
#[derive(Clone, Debug, PartialEq)]
pub struct Bundle {
    pub tag: SmolStr,
    pub operands: u32,
    pub at: Extent,
}

bitflags! {
    /// Each is named after its keyword.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;
        const VOLATILE = 1 << 8;
        const ATOMIC = 1 << 9;
        const WEAK = 1 << 10;
        const INALLOCA = 1 << 11;
        const SWIFTERROR = 1 << 12;
        const TAIL = 1 << 13;
        const MUSTTAIL = 1 << 14;
        const NOTAIL = 1 << 15;
        const CLEANUP = 1 << 16;
        const FAST = 0x7f << 17;
        const NNAN = 1 << 17;
        const NINF = 1 << 18;
        const NSZ = 1 << 19;
        const ARCP = 1 << 20;
        const CONTRACT = 1 << 21;
        const AFN = 1 << 22;
        const REASSOC = 1 << 23;
        /// The last label of a `catchswitch` or a `cleanupret` is where it unwinds to.
        const UNWINDS = 1 << 24;
    }
}

impl Flags {
    /// The flag that a word after an opcode stands for.
    pub fn parse(word: &[u8]) -> Option<Flags> {
        Some(match word {
            b"nuw" => Flags::NUW,
            b"nsw" => Flags::NSW,
            b"exact" => Flags::EXACT,
            b"disjoint" => Flags::DISJOINT,
            b"nneg" => Flags::NNEG,
            b"samesign" => Flags::SAMESIGN,
            b"inbounds" => Flags::INBOUNDS,
            b"nusw" => Flags::NUSW,
            b"volatile" => Flags::VOLATILE,
            b"atomic" => Flags::ATOMIC,
            b"weak" => Flags::WEAK,
            b"inalloca" => Flags::INALLOCA,
            b"swifterror" => Flags::SWIFTERROR,
            b"fast" => Flags::FAST,
            b"nnan" => Flags::NNAN,
            b"ninf" => Flags::NINF,
            b"nsz" => Flags::NSZ,
            b"arcp" => Flags::ARCP,
            b"contract" => Flags::CONTRACT,
            b"afn" => Flags::AFN,
            b"reassoc" => Flags::REASSOC,
            _ => return None,
        })
    }

    /// The keywords, in lower case.
    pub fn words(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_ascii_lowercase())
    }
}

keywords! {
    /// `icmp` takes those up to `ule`, and `fcmp` those from `ugt`.
    Predicate {
        /// Equal.
        Eq = "eq",
        /// Not equal.
        Ne = "ne",
        /// Signed greater than.
        Sgt = "sgt",
        /// Signed greater than or equal.
        Sge = "sge",
        /// Signed less than.
        Slt = "slt",
        /// Signed less than or equal.
        Sle = "sle",
        /// Unsigned greater than. For `fcmp`: greater than, or either is NaN.
        Ugt = "ugt",
        /// Unsigned greater than or equal. For `fcmp`: greater than or equal, or either is NaN.
        Uge = "uge",
        /// Unsigned less than. For `fcmp`: less than, or either is NaN.
        Ult = "ult",
        /// Unsigned less than or equal. For `fcmp`: less than or equal, or either is NaN.
        Ule = "ule",
        /// Equal, or either is NaN.
        Ueq = "ueq",
        /// Not equal, or either is NaN.
        Une = "une",
        /// Either is NaN.
        Uno = "uno",
        /// Equal, and neither is NaN.
        Oeq = "oeq",
        /// Greater than, and neither is NaN.
        Ogt = "ogt",
        /// Greater than or equal, and neither is NaN.
        Oge = "oge",
        /// Less than, and neither is NaN.
        Olt = "olt",
        /// Less than or equal, and neither is NaN.
        Ole = "ole",
        /// Not equal, and neither is NaN.
        One = "one",
        /// Neither is NaN.
        Ord = "ord",
        True = "true",
        False = "false",
    }
}

impl Predicate {
    pub fn suits(self, opcode: Opcode) -> bool {
        if opcode == Opcode::ICmp { self <= Predicate::Ule } else { self >= Predicate::Ugt }
    }
}

keywords! {
    Ordering {
        /// Atomic, but with no order among accesses.
        Unordered = "unordered",
        /// One order of writes for each address, as C's `memory_order_relaxed`.
        Monotonic = "monotonic",
        /// Later accesses stay after this one.
        Acquire = "acquire",
        /// Earlier accesses stay before this one.
        Release = "release",
        /// Both `acquire` and `release`.
        AcqRel = "acq_rel",
        /// As `acq_rel`, and in one order that all threads agree on.
        SeqCst = "seq_cst",
    }
}

keywords! {
    /// Those from `fadd` on take floating-point values.
    AtomicOperation {
        /// Stores the value.
        Xchg = "xchg",
        Add = "add", Sub = "sub", And = "and",
        /// Stores the complement of the bitwise and.
        Nand = "nand",
        Or = "or", Xor = "xor",
        /// Keeps the greater, as signed integers.
        Max = "max",
        /// Keeps the lesser, as signed integers.
        Min = "min",
        /// Keeps the greater, as unsigned integers.
        UMax = "umax",
        /// Keeps the lesser, as unsigned integers.
        UMin = "umin",
        /// Adds one, or stores zero once the value is reached.
        UIncWrap = "uinc_wrap",
        /// Subtracts one, or stores the value from zero or from above it.
        UDecWrap = "udec_wrap",
        /// Subtracts the value, unless that would go below zero.
        USubCond = "usub_cond",
        /// Subtracts the value, stopping at zero.
        USubSat = "usub_sat",
        FAdd = "fadd", FSub = "fsub",
        /// Keeps the greater. A NaN loses to a number.
        FMax = "fmax",
        /// Keeps the lesser. A NaN loses to a number.
        FMin = "fmin",
        /// Keeps the greater. A NaN wins.
        FMaximum = "fmaximum",
        /// Keeps the lesser. A NaN wins.
        FMinimum = "fminimum",
    }
}

/// A calling convention, by the number that `cc N` would give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention(pub u32);

/// In the order of their numbers, with `-` for a number that has no keyword. Targets start at 64.
const COMMON_CONVENTIONS: &str = "ccc - - - - - - - fastcc coldcc ghccc - - anyregcc preserve_mostcc \
    preserve_allcc swiftcc cxx_fast_tlscc tailcc cfguard_checkcc swifttailcc preserve_nonecc";
const TARGET_CONVENTIONS: &str = "x86_stdcallcc x86_fastcallcc arm_apcscc arm_aapcscc arm_aapcs_vfpcc \
    msp430_intrcc x86_thiscallcc ptx_kernel ptx_device - - spir_func spir_kernel intel_ocl_bicc x86_64_sysvcc \
    win64cc x86_vectorcallcc hhvmcc hhvm_ccc x86_intrcc avr_intrcc avr_signalcc - amdgpu_vs amdgpu_gs \
    amdgpu_ps amdgpu_cs amdgpu_kernel x86_regcallcc amdgpu_hs - amdgpu_ls amdgpu_es aarch64_vector_pcs \
    aarch64_sve_vector_pcs - amdgpu_gfx - aarch64_sme_preservemost_from_x0 aarch64_sme_preservemost_from_x2 \
    amdgpu_cs_chain amdgpu_cs_chain_preserve m68k_rtdcc graalcc - - riscv_vector_cc \
    aarch64_sme_preservemost_from_x1 riscv_vls_cc - - - - - - - - - - - amdgpu_gfx_whole_wave \
    cheriot_compartmentcallcc cheriot_compartmentcalleecc cheriot_librarycallcc";

impl Convention {
    pub const C: Convention = Convention(0);

    fn all() -> impl Iterator<Item = (u32, &'static str)> {
        (0..).zip(COMMON_CONVENTIONS.split(' ')).chain((64..).zip(TARGET_CONVENTIONS.split(' ')))
    }

    pub fn parse(word: &[u8]) -> Option<Convention> {
        // Most calls have no convention, and the word is then their type.
        if !word.ends_with(b"cc") && !word.contains(&b'_') {
            return None;
        }
        Convention::all().find(|(_, name)| name.as_bytes() == word).map(|(number, _)| Convention(number))
    }

    /// The keyword, or `-` if there is none.
    pub fn name(self) -> &'static str {
        Convention::all().find(|(number, _)| *number == self.0).map_or("-", |(_, name)| name)
    }
}

impl std::fmt::Display for Convention {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.name() {
            "-" => write!(f, "cc {}", self.0),
            name => f.write_str(name),
        }
    }
}
