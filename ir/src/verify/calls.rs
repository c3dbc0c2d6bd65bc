//! A call agrees with its function type, and keeps the rules of `musttail`, bundles and inline assembly.

use rustc_hash::FxHashMap;

use super::Verifier;
use crate::constraints::{Constraint, Role};
use crate::model::*;

/// A call, taken apart.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub it: &'a Instruction,
    pub call: &'a Call,
    pub callee: &'a Operand,
    pub arguments: &'a [Operand],
}

/// The attributes that change how an argument is passed.
const ABI_ATTRIBUTES: [&str; 10] = [
    "sret",
    "byval",
    "inalloca",
    "inreg",
    "alignstack",
    "swiftself",
    "swiftasync",
    "swifterror",
    "preallocated",
    "byref",
];

const SINGLE_BUNDLES: [&str; 9] = [
    "deopt",
    "funclet",
    "gc-transition",
    "gc-live",
    "cfguardtarget",
    "ptrauth",
    "kcfi",
    "preallocated",
    "clang.arc.attachedcall",
];

impl<'a> Verifier<'a> {
    pub(super) fn call(&mut self, id: Id<Instruction>) {
        let it = &self.body[id];
        let Some((call, callee, arguments)) = self.body.call(it) else { return };
        let callee = self.pool.bare(callee);
        let site = Site { it, call, callee, arguments };
        self.arguments(site);
        self.call_attributes(site);
        self.bundles(site);
        let intrinsic = self.intrinsic_name(callee);
        match (intrinsic, self.pool.constant(callee)) {
            (Some(name), _) => self.intrinsic_call(site, name),
            (_, Some(Constant::Assembly(assembly))) => self.constraints(site, assembly),
            _ => {
                check!(self, it.opcode != Opcode::CallBr, CALL, callee.at, "`callbr` takes inline assembly");
                self.no_intrinsic_in(callee);
                self.ordinary_signature(call.ty, callee.at);
                for ty in
                    call.ty.signature().1.iter().chain([&it.ty]).filter(|ty| ty.depth() > 0 && ty.is_sized())
                {
                    let suits = self.top.layout.align(*ty) <= 1 << 32;
                    check!(
                        self,
                        suits,
                        CALL,
                        callee.at,
                        "`{ty}` is aligned to over 4 GiB, so it cannot be passed"
                    );
                }
            }
        }
        if intrinsic.is_none_or(|name| !name.starts_with("llvm.experimental.")) {
            arguments.iter().for_each(|argument| self.no_intrinsic_in(argument));
        }
        for argument in arguments.iter().filter(|argument| argument.ty == Type::AMX) {
            check!(
                self,
                self.body.local(argument).is_some(),
                TYPE,
                argument.at,
                "an `x86_amx` argument cannot be a constant"
            );
        }
        if call.convention != Convention::C {
            let name = call.convention.name();
            let is_entry =
                name == "spir_kernel" || name.starts_with("amdgpu_") && !name.starts_with("amdgpu_gfx");
            check!(
                self,
                !is_entry,
                CALL,
                callee.at,
                "a `{name}` function is an entry point, and cannot be called"
            );
        }
        let must_forward =
            it.flags.contains(Flags::MUSTTAIL) && self.owner.is_some_and(|owner| owner.ty.signature().2);
        check!(
            self,
            call.forwards == must_forward,
            CALL,
            callee.at,
            "`...` ends the arguments of a `musttail` call in a variadic function, and of no other call"
        );
        if it.flags.contains(Flags::MUSTTAIL) {
            self.tail_position(id);
            self.tail_signature(site, intrinsic.is_some());
        }
    }

    /// Some types can pass only to and from intrinsics.
    pub(super) fn ordinary_signature(&mut self, ty: Type, at: Extent) {
        let (result, parameters, _) = ty.signature();
        for ty in parameters.iter().chain([&result]) {
            let is_special = [Type::METADATA, Type::TOKEN, Type::AMX].contains(ty)
                || matches!(ty.kind(), TypeKind::Target { name, .. } if name.text().is_some_and(|name| name.starts_with("dx.")));
            check!(self, !is_special, TYPE, at, "only an intrinsic can take or return `{ty}`");
        }
    }

    fn arguments(&mut self, Site { call, callee, arguments, .. }: Site<'_>) {
        let (_, parameters, variadic) = call.ty.signature();
        for (argument, wanted) in arguments.iter().zip(parameters) {
            check!(
                self,
                argument.ty.agrees_with(*wanted),
                TYPE,
                argument.at,
                "this parameter is `{wanted}`, not `{}`",
                argument.ty
            );
            check!(self, argument.ty != Type::LABEL, TYPE, argument.at, "a label cannot be an argument");
        }
        let (given, wanted) = (arguments.len(), parameters.len());
        let at = arguments.get(wanted).map_or(callee.at, |extra| extra.at);
        let least = if variadic { "at least " } else { "" };
        check!(
            self,
            given == wanted || variadic && given > wanted,
            CALL,
            at,
            "`{}` takes {least}{wanted} arguments, not {given}",
            call.ty
        );
    }

    /// The attribute `name` of an argument, as the call or else the callee gives it.
    pub(super) fn argument_attribute(
        &self,
        site: Site<'a>,
        index: usize,
        name: &str,
    ) -> Option<&'a Attribute> {
        let declared = self.global(site.callee).map_or_else(List::default, |callee| callee.attributes);
        let slot = Slot::Parameter(index as u32);
        let mut all =
            self.pool.in_slot(site.call.attributes, slot).iter().chain(self.top.pool.in_slot(declared, slot));
        all.find(|attribute| attribute.is(name))
    }

    fn bundles(&mut self, Site { it, callee, .. }: Site<'a>) {
        let mut is_met = [false; SINGLE_BUNDLES.len()];
        for (Bundle { tag, at, .. }, operands) in self.body.bundles(it) {
            if self.intrinsic_name(callee) == Some("llvm.assume") {
                let is_fact = AttributeKey::parse(tag.as_bytes()).is_some()
                    || ["ignore", "separate_storage"].contains(&tag.as_str());
                check!(
                    self,
                    is_fact,
                    CALL,
                    *at,
                    "the tag of a bundle on `llvm.assume` is the name of an attribute"
                );
            }
            let Some(kind) = SINGLE_BUNDLES.iter().position(|single| tag == single) else { continue };
            check!(
                self,
                !std::mem::replace(&mut is_met[kind], true),
                CALL,
                *at,
                "a call takes one `{tag}` bundle"
            );
            let is_i32 = |operand: &Operand| operand.ty == Type::I32 && self.pool.int(operand).is_some();
            let is_pad =
                |pad: &Instruction| pad.opcode > Opcode::LandingPad || pad.detail == Detail::Unreadable;
            let (suits, wanted) = match (tag.as_str(), operands) {
                ("funclet", [pad]) => {
                    (self.body.producer(pad).is_some_and(is_pad), "a `catchpad` or a `cleanuppad`")
                }
                ("kcfi", [id]) => (is_i32(id), "an `i32` constant"),
                ("ptrauth", _) if self.global(callee).is_some_and(|callee| callee.function().is_some()) => {
                    (false, "an indirect call")
                }
                ("ptrauth", _) => (
                    matches!(operands, [key, other] if is_i32(key) && other.ty == Type::I64),
                    "an `i32` key and an `i64`",
                ),
                ("clang.arc.attachedcall", _) => (
                    matches!(operands, [function] if matches!(self.pool.folded(function).only(), Plain::Address(_))),
                    "one function",
                ),
                ("funclet" | "kcfi" | "cfguardtarget" | "preallocated", _) => {
                    (operands.len() == 1, "one operand")
                }
                _ => continue,
            };
            check!(self, suits, CALL, *at, "a `{tag}` bundle needs {wanted}");
        }
    }

    fn tail_position(&mut self, id: Id<Instruction>) {
        let (body, it) = (self.body, &self.body[id]);
        let (mut value, mut rest) = (it.result.map(Value::Local), &body.instructions[id.index() + 1..]);
        let passes_on = |user: &Instruction, value| {
            body.operands(user).iter().all(|operand| {
                Some(operand.value) == value || body.pool.folded(operand).only().is_undefined()
            })
        };
        if let [cast, after @ ..] = rest
            && cast.opcode == Opcode::BitCast
            && passes_on(cast, value)
        {
            (value, rest) = (cast.result.map(Value::Local), after);
        }
        let returns = rest.first().is_some_and(|next| {
            next.opcode == Opcode::Ret && passes_on(next, value) || next.detail == Detail::Unreadable
        });
        check!(self, returns, CALL, it.at, "a `musttail` call must be followed by a `ret` of its result");
    }

    fn tail_signature(&mut self, Site { it, call, .. }: Site<'a>, is_intrinsic: bool) {
        let Some((owner, function)) = self.owner.and_then(|owner| Some((owner, owner.function()?))) else {
            return;
        };
        let (ours, theirs) = (owner.ty.signature(), call.ty.signature());
        let is_guaranteed = matches!(call.convention.name(), "tailcc" | "swifttailcc");
        let passing = |pool: &'a Pool, list: List<Attribute>| {
            let changes = |attribute: &&Attribute| {
                matches!(attribute.slot, Slot::Parameter(index) if (index as usize) < ours.1.len().max(theirs.1.len()))
                    && ABI_ATTRIBUTES.contains(&attribute.key.name())
            };
            let found = pool[list].iter().filter(changes);
            found
                .map(|attribute| ((attribute.slot, attribute.key.name()), &attribute.value))
                .collect::<FxHashMap<_, _>>()
        };
        let (declared, given) =
            (passing(&self.top.pool, owner.attributes), passing(self.pool, call.attributes));
        let is_refused = |name| ["inalloca", "inreg", "swifterror", "preallocated", "byref"].contains(name);
        let broken = match () {
            _ if owner.ty.is_broken() || call.ty.is_broken() => return,
            _ if function.convention != call.convention => "the caller's calling convention",
            _ if ours.0 != theirs.0 => "the caller's result type",
            _ if ours.2 != theirs.2 => "to be variadic exactly when the caller is",
            _ if is_guaranteed && ours.2 => "fixed parameters, in this convention",
            _ if is_guaranteed && declared.keys().chain(given.keys()).any(|(_, name)| is_refused(name)) => {
                "arguments with no `inreg`, `inalloca`, `swifterror`, `preallocated` or `byref`, in this convention"
            }
            _ if is_guaranteed => return,
            _ if ours.1 != theirs.1 && !is_intrinsic => "the caller's parameter types",
            _ if declared != given => "the caller's attributes for passing arguments",
            _ => return,
        };
        check!(self, false, CALL, it.at, "a `musttail` call needs {broken}");
    }

    fn constraints(&mut self, site: Site<'a>, assembly: &InlineAssembly) {
        let (text, at) = (String::from_utf8_lossy(&assembly.constraints.bytes), assembly.constraints.at);
        let constraints = match Constraint::parse_all(&text) {
            Ok(constraints) => constraints,
            Err((range, why)) => {
                return check!(self, false, CONSTRAINT, assembly.constraints.part(range), "{why}");
            }
        };
        let count = |test: &dyn Fn(&Constraint<'_>) -> bool| {
            constraints.iter().filter(|constraint| test(constraint)).count()
        };
        let outputs = count(&|constraint| constraint.role == Role::Output && !constraint.indirect);
        let (result, _, variadic) = site.call.ty.signature();
        let suits = match result.kind() {
            TypeKind::Struct { fields, .. } => outputs > 1 && fields.len() == outputs,
            _ => outputs == usize::from(result != Type::VOID) || result.is_broken(),
        };
        check!(
            self,
            suits,
            CONSTRAINT,
            at,
            "the result is `{result}`, but these constraints have {outputs} outputs"
        );
        check!(self, !variadic, CONSTRAINT, site.callee.at, "inline assembly cannot be variadic");
        let (inputs, given) = (count(&|constraint| constraint.takes_argument()), site.arguments.len());
        check!(
            self,
            inputs == given,
            CONSTRAINT,
            at,
            "these constraints take {inputs} arguments, but the call has {given}"
        );
        let labels = count(&|constraint| constraint.role == Role::Label);
        let targets =
            if site.it.opcode == Opcode::CallBr { self.body.labels(site.it).count() - 1 } else { 0 };
        check!(
            self,
            labels == targets,
            CONSTRAINT,
            at,
            "these constraints have {labels} labels (`!i`), but the call lists {targets}"
        );
        let passed = constraints.iter().filter(|constraint| constraint.takes_argument()).zip(site.arguments);
        for (index, (constraint, argument)) in passed.enumerate() {
            let has_type = self.argument_attribute(site, index, "elementtype").is_some();
            match constraint.indirect {
                true => check!(
                    self,
                    has_type,
                    CONSTRAINT,
                    argument.at,
                    "a `*` constraint needs `ptr elementtype(T)` here"
                ),
                false => check!(
                    self,
                    !has_type,
                    CONSTRAINT,
                    argument.at,
                    "`elementtype` is only for a `*` constraint"
                ),
            }
        }
    }
}
