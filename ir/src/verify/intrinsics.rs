//! A call to an intrinsic has the right types, and constants where they are needed.

use super::Verifier;
use super::calls::Site;
use crate::model::*;
use crate::{codes, intrinsics};

const INVOKABLE: [&str; 9] = [
    "donothing",
    "seh.",
    "experimental.patchpoint",
    "experimental.gc.statepoint",
    "coro.resume",
    "coro.destroy",
    "coro.await.suspend",
    "wasm.throw",
    "wasm.rethrow",
];

/// Exclusive accesses, by the argument that has to say what it points to.
const NEED_ELEMENT_TYPE: [(&str, usize); 11] = [
    ("aarch64.ldxr", 0),
    ("aarch64.ldaxr", 0),
    ("aarch64.stxr", 1),
    ("aarch64.stlxr", 1),
    ("arm.ldrex", 0),
    ("arm.ldaex", 0),
    ("arm.strex", 1),
    ("arm.stlex", 1),
    ("preserve.array.access.index", 0),
    ("preserve.struct.access.index", 0),
    ("experimental.gc.statepoint", 2),
];

const ROUNDING: [&str; 6] = ["dynamic", "tonearest", "tonearestaway", "downward", "upward", "towardzero"];

/// These targets have hundreds of old forms, which are not in our table.
fn may_be_rewritten(name: &str) -> bool {
    ["nvvm.", "amdgcn.", "x86."].iter().any(|target| name.starts_with(target))
}

impl<'a> Verifier<'a> {
    fn wrong_signature(&mut self, site: Site<'a>, expected: impl std::fmt::Display) {
        let message = format!("this call is `{}`, but the intrinsic is `{expected}`", site.call.ty);
        self.problems.push(Problem::error(codes::INTRINSIC, site.callee.at, message));
    }

    pub(super) fn intrinsic_call(&mut self, site: Site<'a>, full_name: &str) {
        let (name, at) = (&full_name["llvm.".len()..], site.callee.at);
        let (known, declaration) = (intrinsics::find(full_name), self.global(site.callee));
        if known.is_none() && !intrinsics::may_exist(full_name) {
            if declaration.is_none() {
                let problem =
                    Problem::error(codes::INTRINSIC, at, format!("there is no intrinsic `@{full_name}`"));
                self.problems.push(problem.suggest(
                    "@llvm.",
                    name,
                    intrinsics::all().map(|known| known.name),
                ));
            }
            return self.declared_immediates(site);
        }
        // LLVM rewrites a call in an old form, whatever the declaration says.
        let is_old = may_be_rewritten(name)
            || known.is_some_and(|known| known.forms[1..].iter().any(|form| form.accepts(site.call.ty)));
        if let Some(declaration) =
            declaration.filter(|declaration| !is_old && !declaration.ty.agrees_with(site.call.ty))
        {
            self.wrong_signature(site, declaration.ty);
            return self.see(declaration.name_at, "declared here");
        }
        let may_invoke =
            site.it.opcode != Opcode::Invoke || INVOKABLE.iter().any(|start| name.starts_with(start));
        check!(self, may_invoke, INTRINSIC, at, "this intrinsic cannot throw: use `call`");
        let Some(known) = known else { return self.unlisted_intrinsic(site, name) };
        match known.forms.iter().position(|form| form.accepts(site.call.ty)) {
            _ if site.call.ty.is_broken() || site.arguments.len() < site.call.ty.signature().1.len() => {}
            None => self.wrong_signature(site, known.signature()),
            Some(form) => {
                for (_, argument) in site
                    .arguments
                    .iter()
                    .enumerate()
                    .filter(|(index, _)| known.forms[form].is_immediate(*index))
                {
                    self.immediate(argument);
                }
                self.intrinsic_arguments(site, known.name);
                self.vector_shapes(site, known.name);
            }
        }
    }

    fn immediate(&mut self, argument: &Operand) {
        let is_number = !argument.ty.is_pointer() && self.pool.folded(argument).only().number().is_some()
            || argument.value == Value::Error;
        check!(self, is_number, INTRINSIC, argument.at, "this argument must be a constant number");
    }

    fn declared_immediates(&mut self, site: Site<'a>) {
        for (index, argument) in site.arguments.iter().enumerate() {
            if self.argument_attribute(site, index, "immarg").is_none() || argument.ty.is_vector() {
                continue;
            }
            self.immediate(argument);
            if let Some(Attribute { value: AttributeValue::Range(_, Some(bounds)), .. }) =
                self.argument_attribute(site, index, "range")
                && let Some(value) = self.pool.int(argument)
            {
                let [low, high] = bounds.map(i128::from);
                let suits =
                    if low <= high { (low..high).contains(&value) } else { !(high..low).contains(&value) };
                check!(
                    self,
                    suits,
                    INTRINSIC,
                    argument.at,
                    "this argument is from {low} up to, but not including, {high}"
                );
            }
        }
    }

    /// What can be checked of an intrinsic whose types are not in the table.
    fn unlisted_intrinsic(&mut self, site: Site<'a>, name: &str) {
        let is = |family: &str| intrinsics::is_in_family(name, family);
        for (_, index) in NEED_ELEMENT_TYPE.iter().filter(|(family, _)| is(family)) {
            let Some(argument) = site.arguments.get(*index) else { continue };
            let has_type = self.argument_attribute(site, *index, "elementtype").is_some();
            check!(self, has_type, INTRINSIC, argument.at, "this argument needs `elementtype(T)`");
        }
        if !may_be_rewritten(name) {
            self.declared_immediates(site);
        }
        if let (true, [token, ..]) =
            (is("experimental.gc.relocate") || is("experimental.gc.result"), site.arguments)
        {
            check!(
                self,
                token.value != Value::None,
                INTRINSIC,
                token.at,
                "this must be the token of a statepoint"
            );
        }
        if is("experimental.gc.statepoint") || is("experimental.gc.result") {
            self.needs_collector(site.callee.at);
        }
        if let (true, [_, pattern, ..]) = (is("experimental.memset.pattern"), site.arguments) {
            check!(self, pattern.ty.is_sized(), INTRINSIC, pattern.at, "a pattern needs a type with a size");
        }
        if let (true, [Operand { value: Value::Metadata(id), at, .. }]) = (is("reloc.none"), site.arguments) {
            let is_name = matches!(self.pool[*id].value, Metadata::String(_));
            check!(self, is_name, INTRINSIC, *at, "this must be a symbol's name, as a metadata string");
        }
        if let (true, [_, lanes, _]) = (is("experimental.get.vector.length"), site.arguments) {
            check!(
                self,
                self.pool.int(lanes).is_some_and(|lanes| lanes > 0),
                INTRINSIC,
                lanes.at,
                "this must be a positive constant"
            );
        }
        if is("experimental.constrained") {
            site.arguments.iter().for_each(|argument| self.rounding_mode(argument, &ROUNDING));
        }
        let casts = [
            "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "ptrtoint",
            "inttoptr",
        ];
        if let (Some(rest), Some(value)) = (name.strip_prefix("vp."), site.arguments.first())
            && casts.contains(&rest.split('.').next().unwrap_or_default())
        {
            check!(
                self,
                value.ty.lanes() == site.it.ty.lanes(),
                INTRINSIC,
                value.at,
                "a cast keeps the number of lanes"
            );
        }
    }

    fn needs_collector(&mut self, at: Extent) {
        let suits = self.owner.and_then(Global::function).is_none_or(|function| function.collector.is_some());
        check!(self, suits, INTRINSIC, at, "this needs a function with `gc`");
    }

    fn rounding_mode(&mut self, argument: &Operand, allowed: &[&str]) {
        if let Value::Metadata(id) = argument.value
            && let Metadata::String(text) = &self.pool[id].value
            && let Some(mode) = text.strip_prefix("round.")
        {
            check!(
                self,
                allowed.contains(&mode),
                INTRINSIC,
                argument.at,
                "the mode is `round.` and one of {}",
                allowed.join(", ")
            );
        }
    }

    fn at_most(&mut self, argument: &Operand, most: u64) {
        let suits = self.pool.unsigned(argument).is_none_or(|value| value <= most);
        check!(self, suits, INTRINSIC, argument.at, "this argument is from 0 to {most}");
    }

    fn intrinsic_arguments(&mut self, site: Site<'a>, name: &str) {
        let (at, width) = (site.callee.at, u64::from(site.it.ty.scalar().width().unwrap_or_default()));
        match (name, site.arguments) {
            ("bswap", _) => {
                check!(self, width % 16 == 0, INTRINSIC, at, "`llvm.bswap` needs an even number of bytes")
            }
            ("scmp" | "ucmp", [value, _]) => {
                let suits = width >= 2 && value.ty.lanes() == site.it.ty.lanes();
                check!(self, suits, INTRINSIC, at, "the result needs two bits or more for each lane");
            }
            ("prefetch", [_, write, locality, cache]) => [(write, 1), (locality, 3), (cache, 1)]
                .into_iter()
                .for_each(|(argument, most)| self.at_most(argument, most)),
            ("aarch64.prefetch", [_, write, level, stream, data]) => {
                [(write, 1), (level, 3), (stream, 1), (data, 1)]
                    .into_iter()
                    .for_each(|(argument, most)| self.at_most(argument, most))
            }
            ("aarch64.range.prefetch", [_, write, stream, _]) => {
                [write, stream].into_iter().for_each(|argument| self.at_most(argument, 1))
            }
            ("masked.load" | "masked.gather", [_, align, _, _])
            | ("masked.store" | "masked.scatter", [_, _, align, _]) => {
                let may_be_zero = matches!(name, "masked.gather" | "masked.scatter");
                let suits =
                    self.pool.unsigned(align).is_none_or(|it| it.is_power_of_two() || it == 0 && may_be_zero);
                check!(self, suits, INTRINSIC, align.at, "an alignment must be a power of two");
            }
            ("is.fpclass" | "vp.is.fpclass", [_, mask, ..]) => self.at_most(mask, 1023),
            (_, [_, _, scale]) if name.contains(".fix") => {
                self.at_most(scale, width - u64::from(name.starts_with('s')))
            }
            ("fptrunc.round", [_, mode]) => self.rounding_mode(mode, &ROUNDING[1..]),
            ("va_start", _) => {
                let is_variadic = self.owner.is_none_or(|owner| owner.ty.signature().2);
                check!(self, is_variadic, INTRINSIC, at, "`llvm.va_start` needs a variadic function");
            }
            ("gcroot" | "gcread" | "gcwrite", _) => self.needs_collector(at),
            ("lifetime.start" | "lifetime.end", [object]) => {
                let is_alloca =
                    |it: &Instruction| it.opcode == Opcode::Alloca || it.detail == Detail::Unreadable;
                let is_reported =
                    self.body.local(object).is_some_and(|local| local.kind == LocalKind::Undefined);
                let suits = self.body.producer(object).is_some_and(is_alloca)
                    || *self.pool.folded(object).only() == Plain::Poison
                    || is_reported;
                check!(self, suits, INTRINSIC, object.at, "this must be the result of an `alloca`");
            }
            ("threadlocal.address", [variable]) => {
                let suits = self
                    .global(self.pool.bare(variable))
                    .is_some_and(|global| global.thread_local.is_some() || global.ty.is_broken());
                check!(self, suits, INTRINSIC, variable.at, "this must be a `thread_local` global");
            }
            ("ptrmask", [pointer, mask]) => {
                let bits = pointer
                    .ty
                    .scalar()
                    .address_space()
                    .map(|space| Type::int(self.top.layout.index_bits(space)));
                let suits = bits.is_some_and(|bits| pointer.ty.with_scalar(bits) == mask.ty);
                check!(self, suits, INTRINSIC, mask.at, "the mask must be as wide as the pointer's address");
            }
            ("experimental.noalias.scope.decl", [Operand { value: Value::Metadata(id), at, .. }]) => {
                let is_single =
                    self.top.node(self.pool, &self.pool[*id].value).is_none_or(|list| list.fields.len() == 1);
                check!(self, is_single, INTRINSIC, *at, "this must be a list of one scope");
            }
            _ => {}
        }
    }

    fn vector_shapes(&mut self, site: Site<'a>, name: &str) {
        let (result, at) = (site.it.ty, site.callee.at);
        let len = |ty: Type| u64::from(ty.lanes().unwrap_or_default().0);
        let number = |argument: &Operand| self.pool.unsigned(argument).unwrap_or(1);
        let holds = |ty: Type, rows: &Operand, columns: &Operand| len(ty) == number(rows) * number(columns);
        let has_run = |whole: Type, part: Type, index: &Operand| {
            let is_inside = whole.is_scalable() != part.is_scalable()
                || number(index).saturating_add(len(part)) <= len(whole);
            whole.scalar() == part.scalar() && number(index) % len(part) == 0 && is_inside
        };
        let (run, matrix) = (
            "lanes of the same type, starting at a multiple of the shorter length",
            "a vector of rows times columns lanes",
        );
        let (suits, wanted) = match (name.trim_start_matches("experimental."), site.arguments) {
            ("get.active.lane.mask", _) => (result.scalar() == Type::I1, "a result that is a vector of `i1`"),
            ("stepvector", _) => (result.scalar().width() >= Some(8), "integer lanes of 8 bits or more"),
            ("vector.insert", [whole, part, index]) => (has_run(whole.ty, part.ty, index), run),
            ("vector.extract", [whole, index]) => (has_run(whole.ty, result, index), run),
            ("vector.splice", [_, _, index]) if !result.is_scalable() => (
                self.pool.int(index).is_none_or(|index| index.unsigned_abs() <= len(result).into()),
                "an index within the vector",
            ),
            ("matrix.transpose" | "matrix.column.major.load", [.., rows, columns]) => {
                (holds(result, rows, columns), matrix)
            }
            ("matrix.column.major.store", [value, .., rows, columns]) => {
                (holds(value.ty, rows, columns), matrix)
            }
            ("matrix.multiply", [left, right, rows, inner, columns]) => (
                holds(result, rows, columns)
                    && holds(left.ty, rows, inner)
                    && holds(right.ty, inner, columns),
                matrix,
            ),
            _ => return,
        };
        check!(self, suits, INTRINSIC, at, "`llvm.{name}` needs {wanted}");
    }
}
