//! Attributes of functions, parameters and results, and the table that says where each may go.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Extent, List, Pool, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub key: AttributeKey,
    pub slot: Slot,
    pub value: AttributeValue,
    pub at: Extent,
}

/// What an attribute describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Function,
    Result,
    Parameter(u32),
}

impl Pool {
    /// The attributes of `list` that describe one thing. A list is in the order of the text, so they are one run.
    pub fn in_slot(&self, list: List<Attribute>, slot: Slot) -> &[Attribute] {
        let place = |slot| match slot {
            Slot::Result => 0,
            Slot::Parameter(index) => 1 + u64::from(index),
            Slot::Function => u64::MAX,
        };
        let rest = &self[list][self[list].partition_point(|it| place(it.slot) < place(slot))..];
        &rest[..rest.partition_point(|it| it.slot == slot)]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum AttributeValue {
    None,
    /// `align 8`, `dereferenceable(8)`, or `allocsize(0, 1)` with its second number.
    Numbers(u32, Option<u32>),
    /// `byval(T)`.
    Type(Type),
    /// `range(T 0, 1)`, with its signed bounds if they fit.
    Range(Type, Option<Box<[i64; 2]>>),
    /// `"key"="value"`.
    Pair(Box<(SmolStr, SmolStr)>),
    /// `#7`.
    Group(u32),
}

/// `attributes #7 = { ... }`.
#[derive(Clone, Debug, PartialEq)]
pub struct AttributeGroup {
    pub members: List<Attribute>,
    pub name_at: Extent,
    pub at: Extent,
}

/// A row of the table. Strings and groups have [`AttributeKey::OTHER`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttributeKey(u8);

/// What follows the keyword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    Nothing,
    Type,
    Alignment,
    Bytes,
    /// One number or two.
    Numbers,
    /// A list of its own, known by the attribute's name.
    Special,
}

/// The types that an attribute suits, on a parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suits {
    Anything,
    NonVoid,
    Integer,
    Integers,
    Pointer,
    Pointers,
    Floats,
}

/// Name; places (`f`unction, `p`arameter, `r`esult); argument; types; summary.
type Row = (&'static str, &'static str, Argument, Suits, &'static str);

#[rustfmt::skip]
static ROWS: &[Row] = {
    use Argument::*;
    use Suits::*;
    const fn function(name: &'static str, summary: &'static str) -> Row {
        (name, "f", Nothing, Anything, summary)
    }
    &[
        function("", ""),
        ("align", "fpr", Alignment, Pointers, "The address is a multiple of this."),
        ("alignstack", "fpr", Alignment, Anything, "The stack is aligned to this."),
        ("allocalign", "p", Nothing, Integer, "This argument is the alignment of the allocation."),
        ("allockind", "f", Special, Anything, "How this function allocates or frees memory."),
        ("allocptr", "p", Nothing, Pointer, "This argument is the allocation that is resized or freed."),
        ("allocsize", "f", Numbers, Anything, "The arguments whose product is the size of the allocation."),
        ("byref", "p", Type, Pointer, "An argument of this type, passed in memory with no copy."),
        ("byval", "p", Type, Pointer, "The callee gets its own copy of what this points to."),
        ("captures", "p", Special, Pointer, "Which parts of the pointer may outlive the call."),
        ("dead_on_return", "p", Nothing, Pointer, "The caller does not read this memory after the call."),
        ("dead_on_unwind", "p", Nothing, Pointer, "The caller does not read this memory if the call unwinds."),
        ("dereferenceable", "pr", Bytes, Pointer, "This many bytes can be read without a fault."),
        ("dereferenceable_or_null", "pr", Bytes, Pointer, "Null, or this many bytes can be read."),
        ("elementtype", "p", Type, Pointer, "The type that an intrinsic or inline assembly accesses here."),
        ("immarg", "p", Nothing, Anything, "The argument must be a constant number."),
        ("inalloca", "p", Type, Pointer, "Points to the outgoing arguments on the stack."),
        ("initializes", "p", Special, Pointer, "These byte ranges are written before they are read."),
        ("inreg", "pr", Nothing, Anything, "Passed in a register, in a way that the target defines."),
        ("memory", "f", Special, Anything, "Which memory the function may read or write."),
        ("nest", "p", Nothing, Pointer, "The static chain of a nested function."),
        ("noalias", "pr", Nothing, Pointer, "No other pointer reaches this memory, as C's `restrict`."),
        ("nocapture", "p", Nothing, Pointer, "The old spelling of `captures(none)`."),
        ("noext", "pr", Nothing, Anything, "The high bits of the register are left undefined."),
        ("nofpclass", "pr", Special, Floats, "The value is in none of these classes."),
        ("nofree", "fp", Nothing, Anything, "No memory that existed before the call is freed."),
        ("nonnull", "pr", Nothing, Pointer, "The pointer is not null, or else it is poison."),
        ("noundef", "pr", Nothing, NonVoid, "No bit of the value is undef or poison."),
        ("preallocated", "fp", Type, Pointer, "Passed by value in stack memory that was set up before the call."),
        ("range", "pr", Special, Integers, "The value is from the first number up to, but not, the second."),
        ("readnone", "fp", Nothing, Pointer, "Memory is neither read nor written."),
        ("readonly", "fp", Nothing, Pointer, "Memory is not written."),
        ("returned", "p", Nothing, Anything, "The function returns this argument."),
        ("signext", "pr", Nothing, Integer, "Sign-extended to the width that the ABI asks for."),
        ("sret", "p", Type, Pointer, "Points to where the result goes."),
        ("swiftasync", "p", Nothing, Anything, "Swift's asynchronous context."),
        ("swifterror", "p", Nothing, Pointer, "Swift's error slot."),
        ("swiftself", "p", Nothing, Anything, "Swift's `self`."),
        ("uwtable", "f", Special, Anything, "The function gets an unwind table entry."),
        ("vscale_range", "f", Numbers, Anything, "The least and greatest values of `vscale`."),
        ("writable", "p", Nothing, Pointer, "The dereferenceable bytes can also be written."),
        ("writeonly", "fp", Nothing, Pointer, "Memory is not read."),
        ("zeroext", "pr", Nothing, Integer, "Zero-extended to the width that the ABI asks for."),
        function("alwaysinline", "Inlined wherever that is possible."),
        function("argmemonly", "The old spelling of `memory(argmem: readwrite)`."),
        function("builtin", "This call is to the library function, in spite of `nobuiltin`."),
        function("cold", "Rarely called."),
        function("convergent", "Which threads run this together must not change."),
        function("coro_elide_safe", "The coroutine's frame may live in its caller's."),
        function("coro_only_destroy_when_complete", "The coroutine is destroyed only after its last suspend."),
        function("disable_sanitizer_instrumentation", "No sanitizer adds code here."),
        function("fn_ret_thunk_extern", "Returns by a jump to an external thunk."),
        function("hot", "Often called."),
        function("hybrid_patchable", "Gets an x86-64 entry that can be patched, on Arm64EC."),
        function("inaccessiblemem_or_argmemonly", "The old spelling of a `memory` attribute with both locations."),
        function("inaccessiblememonly", "The old spelling of `memory(inaccessiblemem: readwrite)`."),
        function("inlinehint", "The source asked for inlining."),
        function("jumptable", "Its address is that of an entry in a jump table."),
        function("minsize", "Optimized for size at any cost in speed."),
        function("mustprogress", "Ends or has a side effect in the end: it never loops silently."),
        function("naked", "Has no prologue or epilogue."),
        function("nobuiltin", "Not treated as the library function of this name."),
        function("nocallback", "Does not call back into the caller's module."),
        function("nocf_check", "Has no control-flow protection."),
        function("nocreateundeforpoison", "Gives undef or poison only if an argument is."),
        function("nodivergencesource", "Gives all threads the same result for the same arguments."),
        function("noduplicate", "Calls to it are never copied."),
        function("noimplicitfloat", "Uses floating-point registers only where the source does."),
        function("noinline", "Never inlined."),
        function("nomerge", "Calls to it are never merged."),
        function("nonlazybind", "Bound at load time, with no PLT stub."),
        function("noprofile", "Gets no profiling code, even by inlining."),
        function("norecurse", "Never calls itself, even indirectly."),
        function("noredzone", "Uses no memory below the stack pointer."),
        function("noreturn", "Never returns normally."),
        function("nosanitize_bounds", "Gets no bounds checks."),
        function("nosanitize_coverage", "Gets no coverage counters."),
        function("nosync", "Does not synchronize with other threads."),
        function("nounwind", "Never throws."),
        function("null_pointer_is_valid", "Address zero can be accessed."),
        function("optdebug", "Optimized only in ways that keep it easy to debug."),
        function("optforfuzzing", "Optimized for a fuzzer's coverage."),
        function("optnone", "Not optimized. It needs `noinline`."),
        function("optsize", "Optimized for size."),
        function("presplitcoroutine", "A coroutine that is not yet split into its parts."),
        function("returns_twice", "May return twice, as `setjmp` does."),
        function("safestack", "Keeps its buffers on a separate stack."),
        function("sanitize_address", "Checked by AddressSanitizer."),
        function("sanitize_alloc_token", "Its allocations carry a token for their type."),
        function("sanitize_hwaddress", "Checked by the hardware-assisted AddressSanitizer."),
        function("sanitize_memory", "Checked by MemorySanitizer."),
        function("sanitize_memtag", "Checked by memory tagging."),
        function("sanitize_numerical_stability", "Checked by NumericalStabilitySanitizer."),
        function("sanitize_realtime", "Checked by RealtimeSanitizer."),
        function("sanitize_realtime_blocking", "Must not be called from real-time code."),
        function("sanitize_thread", "Checked by ThreadSanitizer."),
        function("sanitize_type", "Checked by TypeSanitizer."),
        function("shadowcallstack", "Keeps its return address on a second stack."),
        function("skipprofile", "Gets no profiling code of its own."),
        function("speculatable", "Safe to call even where the source would not."),
        function("speculative_load_hardening", "Its loads are hardened against speculation."),
        function("ssp", "Gets a stack canary if it has a large buffer."),
        function("sspreq", "Always gets a stack canary."),
        function("sspstrong", "Gets a stack canary if it has an array or takes a local's address."),
        function("strictfp", "Respects the rounding mode and floating-point exceptions."),
        function("willreturn", "Always returns or unwinds."),
    ]
};

impl AttributeKey {
    pub const OTHER: AttributeKey = AttributeKey(0);

    pub fn all() -> impl Iterator<Item = AttributeKey> {
        (1..ROWS.len() as u8).map(AttributeKey)
    }

    pub fn parse(word: &[u8]) -> Option<AttributeKey> {
        static KEYS: LazyLock<FxHashMap<&[u8], AttributeKey>> =
            LazyLock::new(|| AttributeKey::all().map(|key| (key.name().as_bytes(), key)).collect());
        KEYS.get(word).copied()
    }

    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub fn summary(self) -> &'static str {
        self.row().4
    }

    pub fn applies_to(self, slot: Slot) -> bool {
        let place = match slot {
            Slot::Function => b'f',
            Slot::Parameter(_) => b'p',
            Slot::Result => b'r',
        };
        self.row().1.bytes().any(|allowed| allowed == place)
    }

    pub(crate) fn argument(self) -> Argument {
        self.row().2
    }

    pub(crate) fn suits(self) -> Suits {
        self.row().3
    }
}

impl Attribute {
    /// The keyword, or the key of a string attribute.
    pub fn name(&self) -> &str {
        match &self.value {
            AttributeValue::Pair(pair) => &pair.0,
            _ => self.key.name(),
        }
    }

    /// Whether this is the attribute with the keyword `name`.
    pub fn is(&self, name: &str) -> bool {
        self.key.name() == name
    }

    /// The value, if this is the string attribute `key`.
    pub fn string(&self, key: &str) -> Option<&str> {
        match &self.value {
            AttributeValue::Pair(pair) if pair.0 == key => Some(&pair.1),
            _ => None,
        }
    }
}
