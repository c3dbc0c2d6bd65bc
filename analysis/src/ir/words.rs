//! What each of IR's keywords means, for hover and completion.

use addend_ir::{
    AtomicOperation, AttributeKey, Convention, DllStorage, FloatKind, Linkage, Opcode, Ordering, Predicate,
    RecordKind, UnnamedAddr, Visibility,
};

/// A keyword, and one line on it, which is Markdown and may be empty.
pub(super) type Word = (&'static str, &'static str);

macro_rules! words {
    ($($keywords:ty),*) => {
        std::iter::empty()$(.chain(<$keywords>::ALL.iter().map(|word| (word.name(), word.summary()))))*
    };
}

pub(super) const TOP_LEVEL: &[Word] = &[
    ("define", "A function with its body."),
    ("declare", "A function that another file defines, or an intrinsic."),
    ("attributes", "A group of attributes, for functions and calls to name as `#N`."),
    ("target", "Starts `target triple` or `target datalayout`."),
    ("source_filename", "The file that this module was compiled from."),
    ("module", "Starts `module asm`: assembly outside any function."),
];

pub(super) const DEFINITIONS: &[Word] = &[
    ("global", "A variable. Its name stands for its address."),
    ("constant", "A variable that is never written."),
    ("alias", "Another name for a place in a global."),
    ("ifunc", "A function whose address a resolver picks when the program starts."),
    ("type", "Gives a struct a name."),
    ("comdat", "A group of globals, of which the link keeps one copy."),
    (
        "dso_local",
        "The definition is in the same executable or shared object, so it can be reached directly.",
    ),
    ("thread_local", "Each thread has its own copy."),
    ("externally_initialized", "Something may change the value before the program starts."),
    ("section", "The section of the object file that this goes in."),
    ("personality", "The function that decides which handlers an exception reaches."),
    ("triple", "The processor, system and ABI that the module is for."),
    ("datalayout", "The byte order, and the size and alignment of each kind of type."),
];

pub(super) const FLAGS: &[Word] = &[
    ("nuw", "No unsigned wrap: if there is one, the result is poison."),
    ("nsw", "No signed wrap: if there is one, the result is poison."),
    ("nusw", "Adding the signed offset to the address does not wrap, or else the result is poison."),
    ("exact", "No remainder is left and no set bit is shifted out, or else the result is poison."),
    ("disjoint", "No bit is set in both operands, or else the result is poison."),
    ("nneg", "The operand is not negative, or else the result is poison."),
    ("samesign", "The operands have the same sign, or else the result is poison."),
    ("inbounds", "The address stays within the object that it points into, or else it is poison."),
    ("volatile", "The access is never removed, merged or reordered with other volatile ones."),
    ("atomic", "The access cannot be seen half done."),
    ("fast", "All of the flags that let floating point be optimized."),
    ("nnan", "A NaN gives poison."),
    ("ninf", "An infinity gives poison."),
    ("nsz", "The sign of a zero does not matter."),
    ("arcp", "A division may become a multiplication by the reciprocal."),
    ("contract", "May be fused with another operation."),
    ("afn", "A function may be approximated."),
    ("reassoc", "Operations may be regrouped."),
];

pub(super) const CALL_MARKS: &[Word] = &[
    ("tail", "The callee uses none of this function's `alloca`s, so the call may become a jump."),
    ("musttail", "The call must become a jump, so the stack does not grow."),
    ("notail", "The call must not become a jump."),
];

pub(super) const CONSTANTS: &[Word] = &[
    ("null", "The pointer whose bits are all zero."),
    ("true", "The `i1` value 1."),
    ("false", "The `i1` value 0."),
    ("zeroinitializer", "A value of any type whose bits are all zero."),
    (
        "poison",
        "The result of a broken promise. It spreads to what uses it, and a branch on it is undefined.",
    ),
    ("undef", "Any value, and perhaps another at each use."),
    ("splat", "A vector with the same value in every lane."),
    ("blockaddress", "The address of a block, for `indirectbr`."),
];

const TYPES: &[Word] = &[
    ("i32", ""),
    ("i64", ""),
    ("ptr", "An address. It has no type of what it points to."),
    ("i8", ""),
    ("i1", ""),
    ("i16", ""),
    ("i128", ""),
    ("void", "No value."),
    ("label", "The type of a block."),
    ("token", "A value that cannot be stored or merged by a `phi`."),
    ("metadata", "Metadata as the argument of an intrinsic."),
];

/// Words that are explained, but too rare to be offered.
const OTHERS: &[Word] = &[
    (
        "addrspace",
        "The address space of a pointer. The default is 0, and the target gives others their meaning.",
    ),
    ("any", "The link may keep any one of the comdats of this name."),
    ("asm", "Inline assembly: a template, then the constraints on its operands."),
    ("catch", "The `landingpad` receives exceptions of this type. `null` stands for all."),
    ("cleanup", "The `landingpad` is entered for every exception, even one that no clause matches."),
    ("distinct", "This node is never merged with another that has the same contents."),
    (
        "dso_local_equivalent",
        "A function in this executable or shared object that does what the named one does.",
    ),
    ("dso_preemptable", "Another shared object may replace the definition when the program is loaded."),
    ("exactmatch", "The comdats of this name must all have the same contents."),
    ("filter", "The `landingpad` receives exceptions of every type but these."),
    ("gc", "The garbage collector that the function's code is made for."),
    (
        "initialexec",
        "The variable is in a module that is loaded at start-up, at a fixed offset from the thread pointer.",
    ),
    ("inrange", "The pointer may access only these bytes, counted from where it points."),
    ("largest", "The link keeps the largest of the comdats of this name."),
    ("localdynamic", "The variable is used only within its own shared object."),
    (
        "localexec",
        "The variable is in the executable, at an offset from the thread pointer that the link knows.",
    ),
    ("no_cfi", "The function's own address, not that of its entry in a control-flow integrity table."),
    ("nodeduplicate", "The link keeps every comdat of this name."),
    ("none", "No token, as the parent of a pad that is inside no other."),
    ("opaque", "A struct whose fields are not known."),
    ("prefix", "Data that is placed just before the function's entry."),
    ("prologue", "Bytes that are placed at the function's entry, and run."),
    ("ptrauth", "A pointer that is signed with a key, and perhaps with a number and an address."),
    ("samesize", "The comdats of this name must all have the same size."),
    ("sideeffect", "The assembly does more than its constraints say, so it is never removed."),
    ("syncscope", "The threads that this access is ordered against. The default is all."),
    ("unwind", "Where control goes if an exception is thrown."),
    ("uselistorder", "Sets the order in which LLVM's passes meet the uses of a value."),
    ("vscale", "A factor of the vector's length that is fixed only when the program runs."),
    ("within", "The pad that this one is inside."),
];

/// The commonest kinds of attachment.
const ATTACHMENTS: &[Word] = &[
    ("!alias.scope", "The scopes that this access is in. It overlaps none that lists them under `!noalias`."),
    ("!align", "The loaded pointer is a multiple of this, or else it is poison."),
    ("!dbg", "The place or the thing in the source that this stands for."),
    ("!dereferenceable", "This many bytes can be read through the loaded pointer."),
    ("!invariant.load", "The memory has the same value whenever it can be read."),
    ("!llvm.loop", "Facts and hints for the loop that this branch closes."),
    ("!noalias", "The scopes whose accesses this one does not overlap."),
    ("!nonnull", "The loaded pointer is not null, or else it is poison."),
    ("!nontemporal", "The memory is not going to be used again soon, so it need not be cached."),
    ("!noundef", "No bit of the loaded value is undef or poison."),
    ("!prof", "How often each way was taken, or how often the function was called."),
    ("!range", "The value lies in one of these ranges, each without its end, or else it is poison."),
    ("!srcloc", "Where the compiler reports an error in this assembly."),
    ("!tbaa", "The source type of the access. Accesses of unrelated types do not overlap."),
];

pub(super) fn types() -> impl Iterator<Item = Word> {
    TYPES.iter().copied().chain(words!(FloatKind))
}

pub(super) fn opcodes() -> impl Iterator<Item = Word> {
    words!(Opcode).chain(CALL_MARKS.iter().copied())
}

pub(super) fn attributes() -> impl Iterator<Item = Word> {
    AttributeKey::all().map(|key| (key.name(), key.summary()))
}

pub(super) fn linkages() -> impl Iterator<Item = Word> {
    DEFINITIONS.iter().copied().chain(words!(Linkage, Visibility, DllStorage, UnnamedAddr))
}

pub(super) fn atomics() -> impl Iterator<Item = Word> {
    words!(AtomicOperation, Ordering)
}

pub(super) fn summary(word: &str) -> Option<&'static str> {
    let lists = [TOP_LEVEL, FLAGS, CONSTANTS, OTHERS, ATTACHMENTS].into_iter().flatten().copied();
    let mut all = opcodes()
        .chain(lists)
        .chain(linkages())
        .chain(types())
        .chain(words!(Predicate, Ordering, AtomicOperation, RecordKind))
        .chain(attributes());
    let convention =
        "A calling convention. A call must name the same one as its function, or behavior is undefined.";
    all.find(|(name, summary)| *name == word && !summary.is_empty())
        .map(|(_, summary)| summary)
        .or(Convention::parse(word.as_bytes()).map(|_| convention))
}
