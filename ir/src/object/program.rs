//! What a module assumes of a symbol, against what the file that defines it says.

use addend_isa::{Arch, Target};
use addend_linker_core::graph::{Binding, Definition, Object, Symbol, SymbolKind};
use addend_syntax::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use crate::codes;
use crate::model::*;

/// One input of a program, with its module if it is IR.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub object: &'a Object,
    pub module: Option<&'a Module>,
}

/// The definition that the link will choose for a name.
#[derive(Clone, Copy)]
struct Winner<'a> {
    member: Member<'a>,
    symbol: &'a Symbol,
}

impl Winner<'_> {
    fn span(self) -> Span {
        self.member.object.sources.site(self.symbol.loc)
    }

    fn function(&self) -> Option<&Global> {
        let module = self.member.module?;
        let at = module.locate(self.symbol.loc.start).1;
        let id = Id::new(module.globals.partition_point(|global| global.at.end < at.end));
        module.globals.get(id.index())?;
        Some(&module[module.underlying(id)?]).filter(|global| global.function().is_some())
    }
}

/// Finds calls that disagree with the function they reach, and disagreements on thread-local storage.
pub fn check_program(members: &[Member<'_>]) -> Vec<Diagnostic> {
    let mut winners: FxHashMap<&str, Winner<'_>> = FxHashMap::default();
    for member in members {
        for symbol in member
            .object
            .symbols
            .iter()
            .filter(|it| it.binding != Binding::Local && it.definition != Definition::Undefined)
        {
            let winner = winners.entry(&symbol.name).or_insert(Winner { member: *member, symbol });
            if winner.symbol.binding == Binding::Weak && symbol.binding == Binding::Global {
                *winner = Winner { member: *member, symbol };
            }
        }
    }
    let mut diagnostics = Vec::new();
    for (module, target) in members.iter().filter_map(|member| Some((member.module?, &member.object.target)))
    {
        let find = |global: &Global| {
            winners.get(module.symbol_name(global, target.format()).as_str()).filter(|_| !global.is_emitted())
        };
        let winners: Vec<Option<&Winner<'_>>> = module.globals.iter().map(find).collect();
        for view in module.views() {
            for operand in view.emitted_operands() {
                if let Value::Global(id) = operand.value
                    && let Some(winner) = winners[id.index()]
                {
                    diagnostics.extend(storage_mismatch(view, operand, &module[id], winner));
                    diagnostics.extend(signature_mismatch(view, operand, winner, target));
                }
            }
        }
    }
    diagnostics
}

fn signature_mismatch(
    view: View<'_>,
    operand: &Operand,
    winner: &Winner<'_>,
    target: &Target,
) -> Option<Diagnostic> {
    let (function, body) = (winner.function()?, view.body()?);
    let site = body.call(&body[body.instruction_at(operand.at)?]);
    let (call, _, arguments) = site.filter(|(_, callee, _)| callee.at == operand.at)?;
    let message = call_mismatch(call, arguments, function, target)?;
    let warning = Diagnostic::warning(codes::SIGNATURE_MISMATCH, view.span(operand.at), message);
    Some(warning.with_related(winner.span(), "defined here"))
}

fn storage_mismatch(
    view: View<'_>,
    operand: &Operand,
    global: &Global,
    winner: &Winner<'_>,
) -> Option<Diagnostic> {
    let in_tls_block = || match winner.symbol.definition {
        Definition::InBlock { block, .. } => {
            let block = winner.member.object.block(block);
            block.flags.contains(addend_linker_core::graph::BlockFlags::TLS) || block.name.starts_with(".tls")
        }
        _ => false,
    };
    let message = match (
        global.thread_local.is_some(),
        winner.symbol.kind == SymbolKind::ThreadLocal || in_tls_block(),
    ) {
        (true, false) => "is declared `thread_local` here, but its definition is not thread-local",
        (false, true) => "is thread-local, so its declaration here needs `thread_local`",
        _ => return None,
    };
    let error = Diagnostic::error(
        addend_linker_core::codes::TLS_MISMATCH,
        view.span(operand.at),
        format!("`@{}` {message}", global.name),
    );
    Some(error.with_related(winner.span(), "defined here"))
}

fn call_mismatch(call: &Call, arguments: &[Operand], function: &Global, target: &Target) -> Option<String> {
    let ((result, parameters, variadic), name) = (function.ty.signature(), &function.name);
    let (used, wanted) =
        (effective(call.convention, target), effective(function.function()?.convention, target));
    let expected = call.ty.signature().0;
    // C calls a function that has no prototype as if it were variadic, so the arguments are what counts.
    let count_fits = arguments.len() == parameters.len() || variadic && arguments.len() > parameters.len();
    let types_fit = arguments
        .iter()
        .zip(parameters)
        .all(|(argument, parameter)| is_passed_alike(argument.ty, *parameter));
    if !(count_fits && types_fit && (expected == Type::VOID || is_passed_alike(expected, result))) {
        return Some(format!("this call is `{}`, but `@{name}` is defined as `{}`", call.ty, function.ty));
    }
    (used != wanted).then(|| format!("this call uses `{used}`, but `@{name}` is defined with `{wanted}`"))
}

/// On 32-bit Arm, the C convention is another name for one of two.
fn effective(convention: Convention, target: &Target) -> Convention {
    let default: &[u8] = if target.is_hard_float() { b"arm_aapcs_vfpcc" } else { b"arm_aapcscc" };
    Convention::parse(default)
        .filter(|_| convention == Convention::C && target.arch == Arch::Arm)
        .unwrap_or(convention)
}

/// Each module has its own names for structs, so only their outermost shape is compared.
fn is_passed_alike(first: Type, second: Type) -> bool {
    match (first.kind(), second.kind()) {
        (TypeKind::Struct { fields: ours, .. }, TypeKind::Struct { fields: theirs, .. }) => {
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(ours, theirs)| ours == theirs || ours.is_aggregate() && theirs.is_aggregate())
        }
        _ => first.agrees_with(second),
    }
}
