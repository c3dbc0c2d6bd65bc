//! Attributes suit their types, and do not contradict each other.

use std::sync::LazyLock;

use super::Verifier;
use super::calls::Site;
use super::instructions::holds_floats;
use crate::model::*;

/// At most one of each set can describe one thing.
const EXCLUSIVE: &[&[&str]] = &[
    &["byval", "inalloca", "preallocated", "sret", "nest", "byref"],
    &["byval", "inalloca", "preallocated", "inreg", "nest", "byref"],
    &["zeroext", "signext", "noext"],
    &["inalloca", "readonly"],
    &["sret", "returned"],
    &["writable", "readnone"],
    &["writable", "readonly"],
    &["noinline", "alwaysinline"],
    &["optnone", "optsize"],
    &["optnone", "minsize"],
    &["optnone", "optdebug"],
    &["optdebug", "optsize"],
    &["optdebug", "minsize"],
    &["sanitize_realtime", "sanitize_realtime_blocking"],
    &["aarch64_pstate_sm_enabled", "aarch64_pstate_sm_compatible"],
    &[
        "aarch64_new_za",
        "aarch64_in_za",
        "aarch64_out_za",
        "aarch64_inout_za",
        "aarch64_preserves_za",
        "aarch64_za_state_agnostic",
    ],
    &[
        "aarch64_new_zt0",
        "aarch64_in_zt0",
        "aarch64_out_zt0",
        "aarch64_inout_zt0",
        "aarch64_preserves_zt0",
        "aarch64_za_state_agnostic",
    ],
];
const PARAMETER_ACCESS: &[&str] = &["readnone", "readonly", "writeonly"];
const ONCE_PER_FUNCTION: [&str; 6] = ["nest", "returned", "sret", "swiftself", "swiftasync", "swifterror"];

/// The values that a string attribute can have, where LLVM checks them.
fn string_values(key: &str) -> Option<&'static [&'static str]> {
    Some(match key {
        "frame-pointer" => &["all", "non-leaf", "non-leaf-no-reserve", "none", "reserved"],
        "sign-return-address" => &["none", "all", "non-leaf"],
        "sign-return-address-key" => &["a_key", "b_key"],
        "no-jump-tables"
        | "no-infs-fp-math"
        | "no-nans-fp-math"
        | "no-signed-zeros-fp-math"
        | "less-precise-fpmad"
        | "no-inline-line-tables"
        | "profile-sample-accurate"
        | "use-sample-profile"
        | "branch-target-enforcement"
        | "branch-protection-pauth-lr"
        | "guarded-control-stack" => &["", "true", "false"],
        _ => return None,
    })
}

impl<'a> Verifier<'a> {
    pub(super) fn call_attributes(&mut self, site: Site<'a>) {
        let type_of = |slot| match slot {
            Slot::Parameter(index) => site.arguments[index as usize].ty,
            _ => site.it.ty,
        };
        self.attribute_list(site.call.attributes, site.call.ty, &type_of);
        let callee = self.global(site.callee).filter(|callee| callee.function().is_some());
        let declared = callee.map_or_else(List::default, |callee| callee.attributes);
        let written = &self.pool[site.call.attributes];
        let in_groups = written.iter().filter_map(|written| match written.value {
            AttributeValue::Group(number) => {
                let members = &self.top.pool[self.top.groups.get(&number)?.members];
                Some((members.iter().find(|member| member.is("speculatable"))?, written.at))
            }
            _ => None,
        });
        for (attribute, at) in
            written.iter().map(|written| (written, written.at)).chain(in_groups.collect::<Vec<_>>())
        {
            let name = attribute.key.name();
            let is_special =
                || self.intrinsic_name(site.callee).is_some() || self.pool.constant(site.callee).is_some();
            let is_declared = || {
                self.top
                    .attributes_in(&self.top.pool, declared, attribute.slot)
                    .any(|other| other.key == attribute.key)
            };
            let (suits, rule) = match (name, attribute.slot) {
                ("elementtype", _) => (is_special(), "is only for intrinsics and inline assembly"),
                ("immarg", _) => (is_special() || is_declared(), "is only for intrinsics"),
                ("speculatable", _) => {
                    (is_special() || is_declared(), "on a call needs the same on the function")
                }
                ("align", Slot::Function) => (false, "is for a function's definition, and not for a call"),
                ("inalloca", Slot::Parameter(index))
                    if index as usize + 1 >= site.call.ty.signature().1.len() =>
                {
                    let alloca = self
                        .body
                        .producer(&site.arguments[index as usize])
                        .filter(|it| it.opcode == Opcode::Alloca);
                    let suits = index as usize + 1 == site.arguments.len()
                        && alloca.is_none_or(|it| it.flags.contains(Flags::INALLOCA));
                    (suits, "is for the last argument, and its `alloca` needs `inalloca` too")
                }
                ("sret", Slot::Parameter(index)) => (
                    (index as usize) < site.call.ty.signature().1.len() || is_special(),
                    "cannot be on a variadic argument",
                ),
                _ => continue,
            };
            check!(self, suits, ATTRIBUTE, at, "`{name}` {rule}");
        }
    }

    pub(super) fn function_attributes(&mut self, global: &'a Global) {
        // LLVM replaces the attributes of an intrinsic with its own.
        if global.name.text().is_some_and(crate::intrinsics::may_exist) {
            return;
        }
        let (result, parameters, _) = global.ty.signature();
        let type_of = |slot| match slot {
            Slot::Parameter(index) => parameters[index as usize],
            _ => result,
        };
        self.attribute_list(global.attributes, global.ty, &type_of);
        for attribute in self.top.attributes(self.pool, global.attributes) {
            let name = attribute.key.name();
            let (suits, rule) = match name {
                "immarg" | "elementtype" => (global.name.is_intrinsic(), "is only for intrinsics"),
                "builtin" => (false, "is only for calls"),
                "sret" => {
                    (result == Type::VOID || result.is_broken(), "needs a function that returns `void`")
                }
                "jumptable" => (global.unnamed_addr == Some(UnnamedAddr::Global), "needs `unnamed_addr`"),
                _ => continue,
            };
            check!(self, suits, ATTRIBUTE, attribute.at, "`{name}` {rule}");
        }
    }

    /// A `naked` function has no code that could fetch its arguments.
    pub(super) fn naked_parameters(&mut self, global: &Global) {
        if self.top.attributes(&self.top.pool, global.attributes).any(|attribute| attribute.is("naked")) {
            for operand in self.body.instructions.iter().flat_map(|it| self.body.operands(it)) {
                let is_parameter =
                    self.body.local(operand).is_some_and(|local| local.kind == LocalKind::Parameter);
                check!(
                    self,
                    !is_parameter,
                    ATTRIBUTE,
                    operand.at,
                    "a `naked` function cannot use its parameters"
                );
            }
        }
    }

    /// A `swifterror` slot becomes a register, so it is only loaded, stored to, and passed on as such.
    pub(super) fn error_slots(&mut self, global: &Global) {
        let (top, body) = (self.top, self.body);
        static KEY: LazyLock<Option<AttributeKey>> = LazyLock::new(|| AttributeKey::parse(b"swifterror"));
        let is_marked = |attribute: &Attribute| Some(attribute.key) == *KEY;
        let is_slot = |operand: &Operand| match (operand.value, body.producer(operand)) {
            (_, Some(it)) => it.flags.contains(Flags::SWIFTERROR),
            (Value::Local(id), _) => {
                top.pool.in_slot(global.attributes, Slot::Parameter(id.index() as u32)).iter().any(is_marked)
            }
            _ => false,
        };
        let has_any = top.pool[global.attributes].iter().chain(&self.pool.attributes).any(is_marked)
            || body.instructions.iter().any(|it| it.flags.contains(Flags::SWIFTERROR));
        for it in body.instructions.iter().filter(|it| has_any && it.detail != Detail::Unreadable) {
            let site = body.call(it).map(|(call, callee, arguments)| Site { it, call, callee, arguments });
            for (index, operand) in body.operands(it).iter().enumerate().filter(|(_, it)| it.ty.is_pointer())
            {
                let is_passed = site.is_some_and(|site| {
                    index > 0 && self.argument_attribute(site, index - 1, "swifterror").is_some()
                });
                let is_address = matches!(it.opcode, Opcode::Load | Opcode::Store)
                    && body.operands(it).last().is_some_and(|address| address.value == operand.value);
                let is_unknown = body.local(operand).is_some_and(|local| local.ty.is_broken());
                let rule = match is_slot(operand) {
                    true if !is_passed && !is_address => {
                        "can only be loaded, stored to, or passed as `swifterror`"
                    }
                    false
                        if is_passed
                            && !is_unknown
                            && body.producer(operand).is_none_or(|it| {
                                !it.opcode.is_cast() && it.opcode != Opcode::GetElementPtr
                            }) =>
                    {
                        "must be a `swifterror` parameter or `alloca`"
                    }
                    _ => continue,
                };
                check!(self, false, ATTRIBUTE, operand.at, "this error slot {rule}");
            }
        }
    }

    fn attribute_list(&mut self, list: List<Attribute>, function: Type, type_of: &dyn Fn(Slot) -> Type) {
        let own = &self.pool[list];
        for attribute in own.iter().filter(|attribute| attribute.slot != Slot::Function) {
            self.attribute_type(attribute, type_of(attribute.slot));
            if can_conflict(attribute) {
                self.conflicts(attribute, self.pool.in_slot(list, attribute.slot).iter(), attribute.at);
                if let Slot::Parameter(index) = attribute.slot {
                    self.parameter_position(
                        attribute,
                        index as usize,
                        own,
                        function,
                        type_of(attribute.slot),
                    );
                }
            }
        }
        let all = self.top.attributes(self.pool, list);
        for (index, written) in
            list.range().zip(own).filter(|(_, attribute)| attribute.slot == Slot::Function)
        {
            for attribute in self.top.attributes(self.pool, List::new(index..index + 1)) {
                self.function_attribute(attribute, written.at, function, all.clone());
            }
        }
    }

    fn attribute_type(&mut self, attribute: &Attribute, ty: Type) {
        let (name, at) = (attribute.key.name(), attribute.at);
        let suits = match attribute.key.suits() {
            Suits::Anything => true,
            Suits::NonVoid => ty != Type::VOID,
            Suits::Integer => ty.is_int(),
            Suits::Integers => {
                matches!(attribute.value, AttributeValue::Range(stated, _) if stated.agrees_with(ty.scalar()))
            }
            Suits::Pointer => ty.is_pointer(),
            Suits::Pointers => ty.scalar().is_pointer(),
            Suits::Floats => holds_floats(ty),
        };
        check!(self, suits || ty.is_broken(), ATTRIBUTE, at, "this `{name}` does not suit `{ty}`");
        if let (AttributeValue::Type(stated), "byval" | "byref" | "inalloca" | "preallocated") =
            (&attribute.value, name)
        {
            check!(
                self,
                stated.is_sized(),
                ATTRIBUTE,
                at,
                "`{name}` needs a type with a size, not `{stated}`"
            );
            check!(
                self,
                self.top.layout.size(*stated) < 1 << 32,
                ATTRIBUTE,
                at,
                "`{name}` is limited to 4 GiB"
            );
            let suits = name != "byval" || stated.can_be_local() || !stated.is_sized();
            check!(self, suits, ATTRIBUTE, at, "no target allows `{stated}` on the stack");
        }
    }

    fn parameter_position(
        &mut self,
        attribute: &Attribute,
        index: usize,
        all: &[Attribute],
        function: Type,
        ty: Type,
    ) {
        let (name, at, (result, parameters, _)) = (attribute.key.name(), attribute.at, function.signature());
        if ONCE_PER_FUNCTION.contains(&name) {
            let first = all.iter().find(|other| other.key == attribute.key);
            check!(
                self,
                first.is_none_or(|first| first.slot == attribute.slot),
                ATTRIBUTE,
                at,
                "only one parameter can be `{name}`"
            );
        }
        let same_bits =
            || ty.is_vector() && result.is_vector() && ty.primitive_bits() == result.primitive_bits();
        match name {
            "sret" => check!(
                self,
                index < 2 || index >= parameters.len(),
                ATTRIBUTE,
                at,
                "`sret` must be on the first or second parameter"
            ),
            "inalloca" => check!(
                self,
                index + 1 >= parameters.len(),
                ATTRIBUTE,
                at,
                "`inalloca` must be on the last parameter"
            ),
            "returned" => check!(
                self,
                ty.agrees_with(result) || same_bits(),
                ATTRIBUTE,
                at,
                "the result is `{result}`, not `{ty}`"
            ),
            _ => {}
        }
    }

    /// Reports a conflict once, on the later of the two attributes.
    fn conflicts(
        &mut self,
        attribute: &Attribute,
        all: impl Iterator<Item = &'a Attribute> + Clone,
        at: Extent,
    ) {
        let (name, access) =
            (attribute.name(), (attribute.slot != Slot::Function).then_some(&PARAMETER_ACCESS));
        for set in EXCLUSIVE.iter().chain(access).filter(|set| set.contains(&name)) {
            let mut earlier = all.clone().take_while(|other| !std::ptr::eq(*other, attribute));
            if let Some(other) = earlier.find(|other| {
                other.slot == attribute.slot && other.name() != name && set.contains(&other.name())
            }) {
                return check!(self, false, ATTRIBUTE, at, "`{name}` cannot go with `{}`", other.name());
            }
        }
    }

    fn function_attribute(
        &mut self,
        attribute: &Attribute,
        at: Extent,
        function: Type,
        all: impl Iterator<Item = &'a Attribute> + Clone,
    ) {
        let name = attribute.name();
        if can_conflict(attribute) {
            self.conflicts(attribute, all.clone(), at);
        }
        match (&attribute.value, name) {
            (AttributeValue::None, "optnone") => {
                check!(
                    self,
                    all.clone().any(|other| other.is("noinline")),
                    ATTRIBUTE,
                    at,
                    "`optnone` needs `noinline`"
                );
            }
            (AttributeValue::Numbers(first, second), "allocsize") => {
                let is_int = |index: &u32| {
                    function
                        .signature()
                        .1
                        .get(*index as usize)
                        .is_some_and(|ty| ty.is_int() || ty.is_broken())
                };
                let suits =
                    is_int(first) && second.as_ref().is_none_or(|second| is_int(second) && second != first);
                check!(
                    self,
                    suits,
                    ATTRIBUTE,
                    at,
                    "`allocsize` takes the positions, from 0, of integer parameters"
                );
            }
            (AttributeValue::Numbers(least, most), "vscale_range") => {
                let suits = least.is_power_of_two()
                    && most.is_none_or(|most| most == 0 || most.is_power_of_two() && most >= *least);
                check!(
                    self,
                    suits,
                    ATTRIBUTE,
                    at,
                    "`vscale_range` takes rising powers of two, or 0 for no greatest"
                );
            }
            (
                AttributeValue::Pair(pair),
                "patchable-function-entry" | "patchable-function-prefix" | "warn-stack-size",
            ) => {
                check!(
                    self,
                    pair.1.parse::<u32>().is_ok(),
                    ATTRIBUTE,
                    at,
                    "`{name}` takes an unsigned number, not `{}`",
                    pair.1
                );
            }
            (AttributeValue::Pair(pair), "denormal-fp-math" | "denormal-fp-math-f32") => {
                let is_mode =
                    |mode| ["", "ieee", "preserve-sign", "positive-zero", "dynamic"].contains(&mode);
                let rule = "takes one or two of `ieee`, `preserve-sign`, `positive-zero` and `dynamic`";
                check!(self, pair.1.splitn(2, ',').all(is_mode), ATTRIBUTE, at, "`{name}` {rule}");
            }
            (AttributeValue::Pair(pair), "target-features") if self.owner.is_none() && !pair.1.is_empty() => {
                let suits = pair.1.split(',').all(|feature| feature.starts_with(['+', '-']));
                check!(self, suits, ATTRIBUTE, at, "each of the `{name}` starts with `+` or `-`");
            }
            (AttributeValue::Pair(pair), "vector-function-abi-variant") => {
                let count = function.signature().1.len();
                for variant in pair.1.split(',').filter(|it| !it.is_empty() && !function.is_broken()) {
                    let suits = variant_parameters(variant) == Some(count);
                    check!(
                        self,
                        suits,
                        ATTRIBUTE,
                        at,
                        "`{variant}` is not the name of a vector function with {count} parameters"
                    );
                }
            }
            (AttributeValue::Pair(pair), "modular-format") => {
                let (parts, (_, parameters, variadic)): (Vec<_>, _) =
                    (pair.1.split(',').collect(), function.signature());
                let is_position = |text: &str| {
                    text.parse()
                        .is_ok_and(|position: usize| position <= parameters.len() + usize::from(variadic))
                };
                let rule =
                    "takes a kind, the positions of the format and of its first argument, and two names";
                check!(self, parts.len() >= 5 && is_position(parts[2]), ATTRIBUTE, at, "`{name}` {rule}");
            }
            (AttributeValue::Pair(pair), _) if let Some(values) = string_values(name) => {
                let suits = values.contains(&pair.1.as_str());
                check!(
                    self,
                    suits,
                    ATTRIBUTE,
                    at,
                    "`{name}` cannot be \"{}\": use one of {values:?}",
                    pair.1
                );
            }
            _ => {}
        }
    }
}

/// How many parameters a name of the vector function ABI has, as `_ZGVnN2vl8_sincos` has two.
fn variant_parameters(name: &str) -> Option<usize> {
    let rest = name.strip_prefix("_ZGV")?;
    let rest = rest.strip_prefix("_LLVM_").or_else(|| rest.get(1..))?.strip_prefix(['M', 'N'])?;
    Some(rest.split_once('_')?.0.matches(['v', 'u', 'l', 'R', 'L', 'U']).count())
}

/// A quick way past the commonest attributes, which no rule between attributes mentions.
fn can_conflict(attribute: &Attribute) -> bool {
    static MENTIONED: LazyLock<Vec<AttributeKey>> = LazyLock::new(|| {
        let names = EXCLUSIVE.iter().copied().flatten().chain(PARAMETER_ACCESS).chain(&ONCE_PER_FUNCTION);
        names.filter_map(|name| AttributeKey::parse(name.as_bytes())).collect()
    });
    match &attribute.value {
        AttributeValue::Pair(pair) => pair.0.starts_with("aarch64_"),
        _ => MENTIONED.contains(&attribute.key),
    }
}
