//! The intrinsics that every target has, some of Arm's, and the types that each one takes. See `intrinsics.txt`.

use std::sync::LazyLock;

use addend_isa::Arch;
use rustc_hash::FxHashMap;

use crate::{FloatKind, Type, TypeKind};

pub struct Intrinsic {
    /// Without `llvm.` before it or types after it.
    pub name: &'static str,
    pub summary: &'static str,
    /// Today's form first.
    pub(crate) forms: Vec<Form>,
}

pub(crate) struct Form {
    result: &'static str,
    parameters: Vec<&'static str>,
}

/// How the names begin of the intrinsics that are accepted with any types.
const UNCHECKED: &str = "aarch64 amdgcn arm bpf dx hexagon loongarch mips nvvm ppc r600 riscv s390 spv ve wasm x86 \
    xcore alloc allow annotation asan call callbr codeview coro dbg eh experimental hwasan icall instrprof loop \
    objc pcmarker preserve protected pseudoprobe ptr ptrauth reloc seh set start swift test.set test.start type var vector vp xray";

static TABLE: LazyLock<FxHashMap<&str, Intrinsic>> = LazyLock::new(|| {
    let mut table = FxHashMap::default();
    for line in include_str!("intrinsics.txt")
        .lines()
        .chain(include_str!("arm_intrinsics.txt").lines())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let mut columns = line.split(['|', '(', ')']).map(str::trim);
        let mut column = || columns.next().expect("a line has every column");
        let (names, result, parameters) = (column(), column(), column());
        let summary = line.rsplit('|').next().unwrap_or_default().trim();
        for name in names.split(' ') {
            let intrinsic = table.entry(name).or_insert(Intrinsic { name, summary, forms: Vec::new() });
            intrinsic.forms.push(Form { result, parameters: parameters.split_whitespace().collect() });
        }
    }
    table
});

pub fn all() -> impl Iterator<Item = &'static Intrinsic> {
    TABLE.values()
}

/// The intrinsic that a global's name stands for, whatever types end the name.
pub fn find(name: &str) -> Option<&'static Intrinsic> {
    find_unprefixed(name.strip_prefix("llvm.")?)
}

/// As [`find`], for a name without its `llvm.`.
pub fn find_unprefixed(name: &str) -> Option<&'static Intrinsic> {
    TABLE.get(without_types(name))
}

/// An intrinsic's name, less the types at its end.
pub fn without_types(name: &str) -> &str {
    let mut ends =
        name.match_indices('.').map(|(dot, _)| dot).filter(|dot| starts_with_type(&name[dot + 1..]));
    &name[..ends.next().unwrap_or(name.len())]
}

fn starts_with_type(text: &str) -> bool {
    let numbered = |prefix: &&str| {
        text.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    ["i", "f", "p", "v", "a", "nxv", "bf", "ppcf"].iter().any(numbered)
        || text.starts_with("s_")
        || text.starts_with("sl_")
}

pub(crate) fn is_in_family(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether LLVM may have an intrinsic of this name. It has thousands for particular targets.
pub(crate) fn may_exist(name: &str) -> bool {
    let Some(name) = name.strip_prefix("llvm.") else { return false };
    UNCHECKED.split(' ').any(|family| is_in_family(name, family))
        || name
            .match_indices('.')
            .map(|(dot, _)| dot)
            .chain([name.len()])
            .any(|end| TABLE.contains_key(&name[..end]))
}

impl Intrinsic {
    /// `None` if every target has it.
    pub fn arch(&self) -> Option<Arch> {
        match self.name.split_once('.')?.0 {
            "aarch64" => Some(Arch::AArch64),
            "arm" => Some(Arch::Arm),
            _ => None,
        }
    }

    /// Today's signature, in words that need no key.
    pub fn signature(&self) -> String {
        let describe = |pattern: &str| match pattern.trim_start_matches('#') {
            "p" | "P" | "Q" => "ptr".to_owned(),
            "I" | "N" => "iN".to_owned(),
            "J" | "M" => "iM".to_owned(),
            "F" => "fN".to_owned(),
            "G" => "fM".to_owned(),
            "V" => "<N x T>".to_owned(),
            "W" => "<M x U>".to_owned(),
            "V.mask" => "<N x i1>".to_owned(),
            other if other.ends_with(".mask") => "i1".to_owned(),
            other if other.ends_with(".lane") => "element".to_owned(),
            other => other.to_owned(),
        };
        let list = |patterns: Vec<&str>| patterns.into_iter().map(describe).collect::<Vec<_>>().join(", ");
        let Form { result, parameters } = &self.forms[0];
        let result = members(result)
            .map_or_else(|| describe(result), |members| format!("{{ {} }}", list(members.collect())));
        format!("{result} @llvm.{}({})", self.name, list(parameters.clone()))
    }
}

fn members(pattern: &str) -> Option<impl Iterator<Item = &str>> {
    Some(pattern.strip_prefix('{')?.strip_suffix('}')?.split(','))
}

impl Form {
    pub fn is_immediate(&self, index: usize) -> bool {
        self.parameters.get(index).is_some_and(|pattern| pattern.starts_with('#'))
    }

    /// Whether a function type fits this form.
    pub fn accepts(&self, ty: Type) -> bool {
        let (result, parameters, variadic) = ty.signature();
        if self.parameters == ["..."] {
            return result == Type::VOID;
        }
        let pairs =
            || self.parameters.iter().copied().zip(parameters.iter().copied()).chain([(self.result, result)]);
        let mut bound = [None; 26];
        // A pattern such as `V.mask` can come before the `V` that it depends on, so there are two rounds.
        for (pattern, ty) in pairs() {
            fits(pattern, ty, &mut bound);
        }
        !variadic
            && parameters.len() == self.parameters.len()
            && pairs().all(|(pattern, ty)| fits(pattern, ty, &mut bound))
    }
}

fn fits(pattern: &str, ty: Type, bound: &mut [Option<Type>; 26]) -> bool {
    let pattern = pattern.trim_start_matches('#');
    if let (Some(members), TypeKind::Struct { fields, .. }) = (members(pattern), ty.kind()) {
        return fields.len() == pattern.split(',').count()
            && members.zip(fields).all(|(member, field)| fits(member, *field, bound));
    }
    let Some((letter @ b'A'..=b'Z', part)) = pattern.as_bytes().split_first() else {
        return match pattern {
            "p" => ty.is_pointer(),
            "void" => ty == Type::VOID,
            "metadata" => ty == Type::METADATA,
            "double" => ty == Type::float(FloatKind::Double),
            _ => pattern[1..].parse().is_ok_and(|width| ty == Type::int(width)),
        };
    };
    let slot = &mut bound[usize::from(letter - b'A')];
    let suits = match (letter, part) {
        (_, b".mask") => return slot.is_some_and(|whole| whole.with_scalar(Type::I1) == ty),
        (_, b".lane") => return slot.is_some_and(|whole| whole.is_vector() && whole.scalar() == ty),
        (b'I' | b'J', _) => ty.scalar().is_int(),
        (b'N' | b'M', _) => ty.is_int(),
        (b'F' | b'G', _) => ty.scalar().is_float(),
        (b'P' | b'Q', _) => ty.is_pointer(),
        (b'V' | b'W', _) => ty.is_vector(),
        _ => true,
    };
    suits && *slot.get_or_insert(ty) == ty
}
