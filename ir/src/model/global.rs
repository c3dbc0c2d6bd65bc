//! Variables, functions, aliases and ifuncs, with what a linker needs to know of them.

use smol_str::SmolStr;

use super::{Attachment, Attribute, Convention, Extent, Id, List, Name, Operand, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    pub name: Name,
    /// Empty for an unnamed global whose number goes unwritten.
    pub name_at: Extent,
    /// The whole definition, with a function's body.
    pub at: Extent,
    pub kind: GlobalKind,
    /// The type of what the global points to.
    pub ty: Type,
    pub address_space: u32,
    pub linkage: Linkage,
    pub dso_local: bool,
    pub visibility: Visibility,
    pub dll_storage: Option<DllStorage>,
    pub thread_local: Option<TlsModel>,
    pub unnamed_addr: Option<UnnamedAddr>,
    pub section: Option<SmolStr>,
    pub align: Option<u64>,
    pub comdat: Option<Id<Comdat>>,
    pub attributes: List<Attribute>,
    pub attachments: List<Attachment>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GlobalKind {
    Variable {
        initializer: Option<Id<Operand>>,
        constant: bool,
    },
    Function(Function),
    Alias(Id<Operand>),
    /// By its resolver.
    IFunc(Id<Operand>),
    /// The definition could not be read. It keeps its name, so that its uses draw no errors.
    Unreadable,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub convention: Convention,
    pub parameters: Vec<Parameter>,
    pub collector: Option<SmolStr>,
    pub personality: Option<Id<Operand>>,
    /// An index into [`crate::Module::bodies`].
    pub body: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    /// Empty where a number goes unwritten.
    pub name_at: Extent,
    pub at: Extent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comdat {
    pub name: Name,
    pub name_at: Extent,
    /// `None` until the comdat is defined.
    pub selection: Option<ComdatSelection>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeDefinition {
    pub name: Name,
    pub ty: Type,
    pub name_at: Extent,
    pub at: Extent,
}

impl Global {
    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable { initializer, .. } => initializer.is_none(),
            GlobalKind::Function(function) => function.body.is_none(),
            _ => false,
        }
    }

    /// Whether it only tells the compiler something, as the text of an annotation does.
    pub(crate) fn is_note(&self) -> bool {
        self.section.as_deref() == Some("llvm.metadata")
    }

    /// Whether it is the compiler's own, and so has no symbol. An ordinary variable may be named `llvm.` too.
    pub(crate) fn is_intrinsic(&self) -> bool {
        self.name.is_intrinsic() && (self.function().is_some() || self.linkage == Linkage::Appending)
    }

    /// Whether the object file gets a definition.
    pub fn is_emitted(&self) -> bool {
        !self.is_declaration() && self.linkage != Linkage::AvailableExternally
    }
}

keywords! {
    Linkage {
        /// Visible to every file in the link.
        External = "external",
        /// Local to this module, and left out of the symbol table.
        Private = "private",
        /// Local to this module, as C's `static`.
        Internal = "internal",
        /// A copy, for optimization, of a definition elsewhere. It is never emitted.
        AvailableExternally = "available_externally",
        /// Gives way to another definition, and may be dropped if unused.
        LinkOnce = "linkonce",
        /// As `linkonce`, where every definition is equivalent.
        LinkOnceOdr = "linkonce_odr",
        /// Gives way to another definition, and is kept even if unused.
        Weak = "weak",
        /// As `weak`, where every definition is equivalent.
        WeakOdr = "weak_odr",
        /// A zero-filled tentative definition, merged with others of its name.
        Common = "common",
        /// An array that is joined with others of its name.
        Appending = "appending",
        /// A reference that is null if nothing defines it.
        ExternWeak = "extern_weak",
    }
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Private | Linkage::Internal)
    }

    /// Whether the link may put a definition that behaves differently in this one's place.
    pub fn is_interposable(self) -> bool {
        matches!(self, Linkage::LinkOnce | Linkage::Weak | Linkage::Common | Linkage::ExternWeak)
    }
}

keywords! {
    Visibility {
        /// Other shared objects can see the symbol and replace it.
        Default = "default",
        /// Other shared objects cannot see the symbol.
        Hidden = "hidden",
        /// Other shared objects can see the symbol but not replace it.
        Protected = "protected",
    }
}

keywords! {
    DllStorage {
        /// Reached through an `__imp_` pointer that the loader fills in.
        Import = "dllimport",
        /// Exported from the DLL.
        Export = "dllexport",
    }
}

keywords! {
    UnnamedAddr {
        /// The address has no meaning, so equal constants may be merged.
        Global = "unnamed_addr",
        /// The address has no meaning within this module.
        Local = "local_unnamed_addr",
    }
}

keywords! {
    TlsModel {
        GeneralDynamic = "generaldynamic", LocalDynamic = "localdynamic",
        InitialExec = "initialexec", LocalExec = "localexec",
    }
}

keywords! {
    ComdatSelection {
        Any = "any", ExactMatch = "exactmatch", Largest = "largest",
        NoDeduplicate = "nodeduplicate", SameSize = "samesize",
    }
}
