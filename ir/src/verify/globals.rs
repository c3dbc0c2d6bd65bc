//! The linkage and other properties of each global agree, and aliases lead somewhere.

use super::Verifier;
use crate::model::*;

impl<'a> Verifier<'a> {
    pub(super) fn globals(&mut self) {
        for (global, end) in self.top.globals.iter().zip(&self.top.alias_ends) {
            match &global.kind {
                GlobalKind::Unreadable => continue,
                GlobalKind::Variable { initializer, constant, .. } => {
                    self.variable(global, self.pool[*initializer].first(), *constant)
                }
                GlobalKind::Function(function) => self.function(global, function),
                GlobalKind::Alias(aliasee) => {
                    self.alias(global, &self.pool[*aliasee], *end == AliasEnd::Circle)
                }
                GlobalKind::IFunc(resolver) => self.ifunc(&self.pool[*resolver]),
            }
            self.linkage(global);
            self.global_attachments(global);
        }
    }

    fn linkage(&mut self, global: &Global) {
        use Linkage::*;
        let (linkage, at) = (global.linkage, global.name_at);
        let (suits, what) = match global.kind {
            _ if global.is_declaration() => (matches!(linkage, External | ExternWeak), "a declaration"),
            GlobalKind::Variable { .. } => (true, ""),
            GlobalKind::IFunc(_) => {
                (!matches!(linkage, Common | Appending | ExternWeak | AvailableExternally), "an ifunc")
            }
            GlobalKind::Alias(_) => (!matches!(linkage, Common | Appending | ExternWeak), "an alias"),
            _ => (!matches!(linkage, Common | Appending | ExternWeak), "a function with a body"),
        };
        check!(self, suits, LINKAGE, at, "{what} cannot be `{linkage}`");
        let is_default = global.visibility == Visibility::Default;
        let broken = match global.dll_storage {
            _ if linkage.is_local() && !is_default => "a local symbol must have default visibility",
            Some(_) if linkage.is_local() => "a local symbol cannot be imported or exported",
            Some(DllStorage::Export) if global.visibility == Visibility::Hidden => {
                "`dllexport` cannot be `hidden`"
            }
            Some(DllStorage::Import) if !is_default => "`dllimport` must have default visibility",
            Some(DllStorage::Import) if global.dso_local => "`dllimport` cannot be `dso_local`",
            Some(DllStorage::Import) if global.is_emitted() => "`dllimport` is for what another file defines",
            _ if global.comdat.is_some() && !global.is_emitted() => "only a definition can be in a comdat",
            _ => return self.coff_comdat(global),
        };
        check!(self, false, LINKAGE, at, "{broken}");
    }

    fn coff_comdat(&mut self, global: &Global) {
        let is_key = global.comdat.is_some_and(|id| self.top[id].name == global.name);
        if is_key && global.linkage == Linkage::Private {
            let is_coff = self.top.triple().is_some_and(|triple| {
                let is_windows =
                    |part: &str| ["win", "mingw", "cygwin", "uefi"].iter().any(|os| part.starts_with(os));
                triple.split('-').skip(1).any(is_windows) && !triple.ends_with("elf")
            });
            check!(
                self,
                !is_coff,
                LINKAGE,
                global.name_at,
                "in COFF, the symbol that names a comdat cannot be `private`"
            );
        }
    }

    fn variable(&mut self, global: &Global, initializer: Option<&Operand>, constant: bool) {
        let (ty, at) = (global.ty, global.name_at);
        check!(self, !ty.is_scalable(), TYPE, at, "a global cannot hold a scalable vector");
        check!(self, ty.can_be_global() || ty.is_scalable(), TYPE, at, "no target allows `{ty}` in a global");
        if let Some(initializer) = initializer {
            check!(
                self,
                ty.is_sized() || !ty.can_be_global() || initializer.value == Value::Error,
                TYPE,
                at,
                "`{ty}` has no size, so it cannot be defined"
            );
            self.no_intrinsic_in(initializer);
            if let Some(list) = self
                .global(initializer)
                .filter(|list| list.linkage == Linkage::Appending && list.name.is_intrinsic())
            {
                check!(
                    self,
                    false,
                    LINKAGE,
                    initializer.at,
                    "`@{}` is for the compiler, and has no address",
                    list.name
                );
            }
        }
        let element = match ty.kind() {
            TypeKind::Array { element, .. } => Some(element),
            _ => None,
        };
        if global.linkage == Linkage::Common {
            let suits = !constant
                && global.comdat.is_none()
                && initializer.is_none_or(|value| self.pool.is_zero(value) || value.value == Value::Error);
            check!(self, suits, LINKAGE, at, "a `common` variable must be zero, writable and in no comdat");
        } else if global.linkage == Linkage::Appending {
            check!(
                self,
                element.is_some() || ty.is_broken(),
                LINKAGE,
                at,
                "only an array can be `appending`"
            );
        }
        let (Some(initializer), Some(element)) =
            (initializer, element.filter(|element| !element.is_broken()))
        else {
            return;
        };
        match global.name.text() {
            Some("llvm.global_ctors" | "llvm.global_dtors") => {
                let suits = matches!(element.kind(), TypeKind::Struct { fields: [Type::I32, function, data], .. } if function.is_pointer() && data.is_pointer());
                check!(
                    self,
                    suits,
                    TYPE,
                    at,
                    "each entry must be `{{ i32, ptr, ptr }}`: a priority, a function, and data or null"
                );
            }
            Some("llvm.used" | "llvm.compiler.used") => {
                check!(self, element.is_pointer(), TYPE, at, "each entry must be a pointer");
                check!(
                    self,
                    initializer.value != Value::Zero,
                    CONSTANT,
                    initializer.at,
                    "this must be a list of globals"
                );
                for entry in self.pool.parts(initializer) {
                    let is_reported = matches!(self.pool.constant(entry), Some(Constant::Undeclared(_)));
                    let is_named =
                        self.pool.base_global(entry).is_some_and(|id| self.top[id].name.text().is_some());
                    check!(
                        self,
                        is_named || is_reported,
                        CONSTANT,
                        entry.at,
                        "this must be a global with a name"
                    );
                }
            }
            _ => return,
        }
        check!(
            self,
            global.linkage == Linkage::Appending,
            LINKAGE,
            at,
            "`@{}` must be `appending`",
            global.name
        );
    }

    fn function(&mut self, global: &'a Global, function: &Function) {
        let (at, (result, parameters, variadic)) = (global.name_at, global.ty.signature());
        self.function_attributes(global);
        match global.name.is_intrinsic() {
            true => check!(
                self,
                function.body.is_none(),
                INTRINSIC,
                at,
                "names that start with `llvm.` cannot be defined"
            ),
            false => self.ordinary_signature(global.ty, at),
        }
        for ty in
            parameters.iter().chain([&result]).filter(|ty| **ty != Type::VOID && function.body.is_some())
        {
            check!(self, ty.is_first_class(), TYPE, at, "`{ty}` is opaque, so no value of it can be passed");
        }
        check!(
            self,
            function.body.is_some() || function.personality.is_none(),
            EXCEPTION,
            at,
            "a declaration has no `personality`"
        );
        let convention = function.convention.name();
        let is_kernel = matches!(convention, "amdgpu_kernel" | "spir_kernel");
        let is_fixed = is_kernel
            || matches!(convention, "fastcc" | "coldcc" | "intel_ocl_bicc" | "ptx_kernel" | "ptx_device");
        check!(self, !(is_fixed && variadic), CALL, at, "a `{convention}` function cannot be variadic");
        check!(
            self,
            !is_kernel || result == Type::VOID,
            CALL,
            at,
            "a `{convention}` function must return `void`"
        );
        if convention == "x86_intrcc" && !parameters.is_empty() {
            let is_by_value = self.pool[global.attributes]
                .iter()
                .any(|attribute| attribute.slot == Slot::Parameter(0) && attribute.is("byval"));
            check!(
                self,
                is_by_value,
                CALL,
                at,
                "the first parameter of an `x86_intrcc` function must be `byval`"
            );
        }
    }

    fn alias(&mut self, alias: &Global, aliasee: &Operand, is_cyclic: bool) {
        check!(self, !is_cyclic, ALIAS, aliasee.at, "these aliases go in a circle");
        let is_address = matches!(aliasee.value, Value::Global(_) | Value::Constant(_) | Value::Error);
        check!(self, is_address, ALIAS, aliasee.at, "an alias needs a global or a constant expression");
        self.pool.walk(aliasee, &mut |part| {
            let Some(target) = self.global(part).filter(|target| target.kind != GlobalKind::Unreadable)
            else {
                return;
            };
            let broken = match target.linkage {
                Linkage::AvailableExternally if alias.linkage == target.linkage => return,
                _ if alias.linkage == Linkage::AvailableExternally => {
                    "is not `available_externally`, as the alias is"
                }
                _ if !target.is_emitted() => "has no definition in this module, which an alias needs",
                linkage if linkage.is_interposable() && matches!(target.kind, GlobalKind::Alias(_)) => {
                    "is an alias that the link may replace"
                }
                _ => return,
            };
            check!(self, false, ALIAS, part.at, "`@{}` {broken}", target.name);
        });
    }

    fn ifunc(&mut self, resolver: &Operand) {
        let function =
            self.pool.base_global(resolver).and_then(|id| self.top.underlying(id)).map(|id| &self.top[id]);
        let is_reported = matches!(self.pool.constant(resolver), Some(Constant::Undeclared(_)));
        let mut is_exact = true;
        self.pool.walk(resolver, &mut |part| is_exact &= part.ty.is_pointer() || self.pool.is_zero(part));
        let suits = function.filter(|_| is_exact).is_some_and(|function| {
            function.ty.is_broken() || function.is_emitted() && function.ty.signature().0.is_pointer()
        });
        check!(
            self,
            suits || is_reported,
            ALIAS,
            resolver.at,
            "a resolver must be a function, defined here, that returns a pointer"
        );
    }
}
