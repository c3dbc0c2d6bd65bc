//! Types, interned for the life of the process, so that two are equal exactly when their ids are.
//!
//! Pointers are opaque and no type contains itself, so a named struct can hold its own fields. A type
//! thus means the same in every module, and needs no module to be understood.

use std::fmt;
use std::sync::{LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::{FloatKind, Name};

/// The top two bits say what the rest is: a fixed type, a width, an address space or a table index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind<'a> {
    /// Stands in after an error, and agrees with every type so that the error is reported once.
    Error,
    Void,
    Label,
    Metadata,
    Token,
    Amx,
    Float(FloatKind),
    /// By width in bits.
    Int(u32),
    /// By address space.
    Pointer(u32),
    Array {
        len: u64,
        element: Type,
    },
    Vector {
        len: u32,
        element: Type,
        scalable: bool,
    },
    Struct {
        name: Option<&'a Name>,
        fields: &'a [Type],
        packed: bool,
    },
    Opaque(&'a Name),
    Function {
        result: Type,
        parameters: &'a [Type],
        variadic: bool,
    },
    Target {
        name: &'a Name,
        types: &'a [Type],
        numbers: &'a [u32],
    },
}

const INT: u32 = 1 << 30;
const POINTER: u32 = 2 << 30;
const INTERNED: u32 = 3 << 30;
const FIRST_FLOAT: u32 = 6;

/// What would otherwise take a walk, which shared parts could make exponential.
#[derive(Clone, Copy)]
struct Facts {
    depth: u32,
    sized: bool,
    scalable: bool,
    broken: bool,
    /// Whether a target allows it in a global, and on the stack.
    global: bool,
    local: bool,
}

static TABLE: boxcar::Vec<(TypeKind<'static>, Facts)> = boxcar::Vec::new();
static IDS: LazyLock<RwLock<FxHashMap<TypeKind<'static>, Type>>> = LazyLock::new(RwLock::default);

impl Type {
    pub const ERROR: Type = Type(0);
    pub const VOID: Type = Type(1);
    pub const LABEL: Type = Type(2);
    pub const METADATA: Type = Type(3);
    pub const TOKEN: Type = Type(4);
    pub const AMX: Type = Type(5);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const PTR: Type = Type::pointer(0);
    pub const MAX_WIDTH: u32 = 1 << 23;

    pub const fn int(width: u32) -> Type {
        Type(INT | width)
    }

    pub const fn pointer(address_space: u32) -> Type {
        Type(POINTER | address_space)
    }

    pub const fn float(kind: FloatKind) -> Type {
        Type(FIRST_FLOAT + kind as u32)
    }

    /// A struct with no name.
    pub fn tuple(fields: &[Type]) -> Type {
        Type::new(TypeKind::Struct { name: None, fields, packed: false })
    }

    pub fn new(kind: TypeKind<'_>) -> Type {
        match kind {
            TypeKind::Error => Type::ERROR,
            TypeKind::Void => Type::VOID,
            TypeKind::Label => Type::LABEL,
            TypeKind::Metadata => Type::METADATA,
            TypeKind::Token => Type::TOKEN,
            TypeKind::Amx => Type::AMX,
            TypeKind::Float(kind) => Type::float(kind),
            TypeKind::Int(width) => Type::int(width),
            TypeKind::Pointer(space) => Type::pointer(space),
            _ => intern(kind),
        }
    }

    #[inline]
    pub fn kind(self) -> TypeKind<'static> {
        let rest = self.0 & !INTERNED;
        match self.0 & INTERNED {
            INT => TypeKind::Int(rest),
            POINTER => TypeKind::Pointer(rest),
            INTERNED => TABLE[rest as usize].0,
            _ => match self {
                Type::ERROR => TypeKind::Error,
                Type::VOID => TypeKind::Void,
                Type::LABEL => TypeKind::Label,
                Type::METADATA => TypeKind::Metadata,
                Type::TOKEN => TypeKind::Token,
                Type::AMX => TypeKind::Amx,
                _ => TypeKind::Float(FloatKind::ALL[(rest - FIRST_FLOAT) as usize]),
            },
        }
    }

    #[inline]
    fn facts(self) -> Facts {
        match self.0 >= INTERNED {
            true => TABLE[(self.0 - INTERNED) as usize].1,
            false => {
                let broken = self == Type::ERROR;
                Facts {
                    depth: 0,
                    sized: broken || self.0 >= Type::AMX.0,
                    scalable: false,
                    broken,
                    global: true,
                    local: true,
                }
            }
        }
    }

    /// How many types nest inside this one.
    pub fn depth(self) -> u32 {
        self.facts().depth
    }

    /// Whether a value of this type can be in memory.
    pub fn is_sized(self) -> bool {
        self.facts().sized
    }

    /// Whether the size is a multiple of `vscale`.
    pub fn is_scalable(self) -> bool {
        self.facts().scalable
    }

    /// Whether this type is, or contains, [`Type::ERROR`].
    pub fn is_broken(self) -> bool {
        self.facts().broken
    }

    /// Only the types of targets cannot, and what holds them.
    pub fn can_be_global(self) -> bool {
        self.facts().global
    }

    /// As [`Type::can_be_global`], for the stack.
    pub fn can_be_local(self) -> bool {
        self.facts().local
    }

    /// Only the types of targets can lack a `zeroinitializer`.
    pub fn has_zero(self) -> bool {
        let TypeKind::Target { name, .. } = self.kind() else { return true };
        self.is_scalable()
            || name.text().is_some_and(|name| name.starts_with("spirv.") && !name.ends_with("Image"))
    }

    /// Equal, as far as can be told after errors.
    #[inline]
    pub fn agrees_with(self, other: Type) -> bool {
        self == other || self.is_broken() || other.is_broken()
    }

    /// The width of an integer type.
    pub fn width(self) -> Option<u32> {
        (self.0 & INTERNED == INT).then_some(self.0 - (self.0 & INTERNED))
    }

    pub fn address_space(self) -> Option<u32> {
        (self.0 & INTERNED == POINTER).then_some(self.0 - (self.0 & INTERNED))
    }

    pub fn is_int(self) -> bool {
        self.width().is_some()
    }

    pub fn is_pointer(self) -> bool {
        self.address_space().is_some()
    }

    pub fn is_float(self) -> bool {
        (FIRST_FLOAT..INT).contains(&self.0)
    }

    pub fn is_vector(self) -> bool {
        self.lanes().is_some()
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.kind(), TypeKind::Array { .. } | TypeKind::Struct { .. } | TypeKind::Opaque(_))
    }

    pub fn is_function(self) -> bool {
        matches!(self.kind(), TypeKind::Function { .. })
    }

    /// Whether a value can have this type.
    #[inline]
    pub fn is_first_class(self) -> bool {
        self != Type::VOID && !matches!(self.kind(), TypeKind::Function { .. } | TypeKind::Opaque(_))
    }

    /// A vector's length, and whether it is scalable.
    #[inline]
    pub fn lanes(self) -> Option<(u32, bool)> {
        match self.kind() {
            TypeKind::Vector { len, scalable, .. } => Some((len, scalable)),
            _ => None,
        }
    }

    /// A vector's element, or else the type itself.
    #[inline]
    pub fn scalar(self) -> Type {
        match self.kind() {
            TypeKind::Vector { element, .. } => element,
            _ => self,
        }
    }

    /// `element`, in as many lanes as this type has.
    pub fn with_scalar(self, element: Type) -> Type {
        match self.lanes() {
            Some((len, scalable)) => Type::new(TypeKind::Vector { len, element, scalable }),
            None => element,
        }
    }

    /// The size of a number or a vector of numbers, which no data layout changes.
    pub fn primitive_bits(self) -> Option<u64> {
        match self.kind() {
            TypeKind::Int(width) => Some(width.into()),
            TypeKind::Float(kind) => Some(kind.bits().into()),
            TypeKind::Amx => Some(8192),
            TypeKind::Vector { len, element, .. } => Some(element.primitive_bits()? * u64::from(len)),
            _ => None,
        }
    }

    /// The type of a struct's field, or of an array's or a vector's element, if `index` is in range.
    pub fn member(self, index: u64) -> Option<Type> {
        match self.kind() {
            TypeKind::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            TypeKind::Array { len, element } => (index < len).then_some(element),
            TypeKind::Vector { len, element, .. } => (index < len.into()).then_some(element),
            _ => None,
        }
    }

    /// A function type's result, its parameters, and whether it is variadic.
    pub fn signature(self) -> (Type, &'static [Type], bool) {
        match self.kind() {
            TypeKind::Function { result, parameters, variadic } => (result, parameters, variadic),
            _ => (Type::ERROR, &[], true),
        }
    }

    /// The type with a named struct's fields in place of its name.
    pub fn unnamed(self) -> Type {
        match self.kind() {
            TypeKind::Struct { fields, packed, .. } => {
                Type::new(TypeKind::Struct { name: None, fields, packed })
            }
            _ => self,
        }
    }
}

fn intern(kind: TypeKind<'_>) -> Type {
    fn find<'a>(ids: &FxHashMap<TypeKind<'a>, Type>, kind: TypeKind<'a>) -> Option<Type> {
        ids.get(&kind).copied()
    }
    if let Some(known) = find(&IDS.read().unwrap_or_else(PoisonError::into_inner), kind) {
        return known;
    }
    let (kind, facts) = (leak(kind), facts_of(kind));
    let mut ids = IDS.write().unwrap_or_else(PoisonError::into_inner);
    *ids.entry(kind).or_insert_with(|| Type(INTERNED | TABLE.push((kind, facts)) as u32))
}

fn leak(kind: TypeKind<'_>) -> TypeKind<'static> {
    let keep = |name: &Name| &*Box::leak(Box::new(name.clone()));
    match kind {
        TypeKind::Array { len, element } => TypeKind::Array { len, element },
        TypeKind::Vector { len, element, scalable } => TypeKind::Vector { len, element, scalable },
        TypeKind::Struct { name, fields, packed } => {
            TypeKind::Struct { name: name.map(keep), fields: fields.to_vec().leak(), packed }
        }
        TypeKind::Opaque(name) => TypeKind::Opaque(keep(name)),
        TypeKind::Function { result, parameters, variadic } => {
            TypeKind::Function { result, parameters: parameters.to_vec().leak(), variadic }
        }
        TypeKind::Target { name, types, numbers } => TypeKind::Target {
            name: keep(name),
            types: types.to_vec().leak(),
            numbers: numbers.to_vec().leak(),
        },
        simple => Type::new(simple).kind(),
    }
}

fn facts_of(kind: TypeKind<'_>) -> Facts {
    let around = |parts: &[Type]| Facts {
        depth: parts.iter().map(|part| part.depth() + 1).max().unwrap_or(0),
        sized: parts.iter().all(|part| part.is_sized()),
        scalable: parts.iter().any(|part| part.is_scalable()),
        broken: parts.iter().any(|part| part.is_broken()),
        global: parts.iter().all(|part| part.can_be_global()),
        local: parts.iter().all(|part| part.can_be_local()),
    };
    match kind {
        TypeKind::Array { element, .. } => around(&[element]),
        TypeKind::Vector { element, scalable, .. } => Facts { scalable, ..around(&[element]) },
        TypeKind::Struct { fields, .. } => {
            // Scalable vectors have offsets only among their equals.
            let facts = around(fields);
            let uniform = fields.iter().all(|field| *field == fields[0] && field.is_vector());
            Facts { sized: facts.sized && (!facts.scalable || uniform), ..facts }
        }
        TypeKind::Function { result, parameters, .. } => {
            Facts { sized: false, scalable: false, ..around(&[parameters, &[result]].concat()) }
        }
        TypeKind::Target { name, types, .. } => {
            let name = name.text().unwrap_or_default();
            let scalable = matches!(name, "aarch64.svcount" | "riscv.vector.tuple");
            let is_shader = name.starts_with("spirv.") || name.starts_with("dx.");
            let (global, local) = (
                is_shader || name == "amdgcn.named.barrier",
                is_shader || scalable || name.starts_with("llvm.test."),
            );
            Facts { sized: global || local, scalable, global, local, ..around(types) }
        }
        _ => Facts { sized: false, ..around(&[]) },
    }
}

/// Writes a type, but only so many parts of it: aliases can make one exponentially long.
struct Printer<'a, 'b> {
    out: &'a mut fmt::Formatter<'b>,
    parts_left: u32,
}

impl Printer<'_, '_> {
    fn list(&mut self, open: &str, types: &[Type], close: &str) -> fmt::Result {
        self.out.write_str(open)?;
        for (index, ty) in types.iter().enumerate() {
            self.out.write_str(if index > 0 { ", " } else { "" })?;
            if self.parts_left == 0 {
                self.out.write_str("…")?;
                break;
            }
            self.parts_left -= 1;
            self.write(*ty)?;
        }
        self.out.write_str(close)
    }

    fn write(&mut self, ty: Type) -> fmt::Result {
        match ty.kind() {
            TypeKind::Error => self.out.write_str("?"),
            TypeKind::Void => self.out.write_str("void"),
            TypeKind::Label => self.out.write_str("label"),
            TypeKind::Metadata => self.out.write_str("metadata"),
            TypeKind::Token => self.out.write_str("token"),
            TypeKind::Amx => self.out.write_str("x86_amx"),
            TypeKind::Float(kind) => self.out.write_str(kind.name()),
            TypeKind::Int(width) => write!(self.out, "i{width}"),
            TypeKind::Pointer(0) => self.out.write_str("ptr"),
            TypeKind::Pointer(space) => write!(self.out, "ptr addrspace({space})"),
            TypeKind::Array { len, element } => self.list(&format!("[{len} x "), &[element], "]"),
            TypeKind::Vector { len, element, scalable } => {
                self.list(&format!("<{}{len} x ", if scalable { "vscale x " } else { "" }), &[element], ">")
            }
            TypeKind::Struct { name: Some(name), .. } | TypeKind::Opaque(name) => write!(self.out, "%{name}"),
            TypeKind::Struct { fields: [], packed, .. } => {
                self.out.write_str(if packed { "<{}>" } else { "{}" })
            }
            TypeKind::Struct { fields, packed: true, .. } => self.list("<{ ", fields, " }>"),
            TypeKind::Struct { fields, .. } => self.list("{ ", fields, " }"),
            TypeKind::Function { result, parameters, variadic } => {
                self.list("", &[result], " ")?;
                let dots = if parameters.is_empty() { "...)" } else { ", ...)" };
                self.list("(", parameters, if variadic { dots } else { ")" })
            }
            TypeKind::Target { name, types, numbers } => {
                write!(self.out, "target(\"{}\"", name.text().unwrap_or_default())?;
                self.list(if types.is_empty() { "" } else { ", " }, types, "")?;
                numbers.iter().try_for_each(|number| write!(self.out, ", {number}"))?;
                self.out.write_str(")")
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer { out, parts_left: 4096 }.write(*self)
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
