//! What each of IR's keywords means, for hover and completion.

use addend_ir::{
    AtomicOperation, AttributeKey, DllStorage, FloatKind, Linkage, Opcode, Ordering, Predicate, RecordKind,
    UnnamedAddr, Visibility,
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
    let lists = [TOP_LEVEL, FLAGS, CONSTANTS].into_iter().flatten().copied();
    let mut all = opcodes()
        .chain(lists)
        .chain(linkages())
        .chain(types())
        .chain(words!(Predicate, Ordering, RecordKind))
        .chain(attributes());
    all.find(|(name, summary)| *name == word && !summary.is_empty()).map(|(_, summary)| summary)
}
