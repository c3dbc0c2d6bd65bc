//! Signature help: the operands of the macro, directive or instruction being typed.

use addend_assembler::Directives;
use addend_assembler::index::NameKind;
use addend_isa::{Encoder, Request};

use super::Context;
use super::completion::Typed;
use super::instruction::Lenient;
use crate::{Cursor, Signature, SignatureHelp};

const MAX_SIGNATURES: usize = 16;

pub(super) fn help(context: &Context, cursor: Cursor) -> Option<SignatureHelp> {
    let typed = Typed::at(context, cursor).filter(|typed| !typed.head.is_empty())?;
    let head = str::from_utf8(typed.head).ok()?;
    let of_macro = context.assembly.index.names.iter().find_map(|name| match &name.kind {
        NameKind::Macro(signature) if name.text.eq_ignore_ascii_case(head) => {
            Some(signature.parameters.join(", "))
        }
        _ => None,
    });
    let of_define =
        context.assembly.preprocessed.iter().flat_map(|it| &it.macros).rfind(|it| it.name == head);
    let forms = if let Some(parameters) = of_macro {
        vec![(format!("{head} {parameters}"), None)]
    } else if let Some(parameters) = of_define.and_then(|define| define.parameters.as_ref()) {
        vec![(format!("{head}({})", parameters.join(", ")), None)]
    } else if head.starts_with('.') {
        let directive = Directives::of(&context.assembly.object.target).get(typed.head)?;
        vec![(format!("{head} {}", directive.operands), Some(directive.summary.to_owned()))]
    } else {
        let (mode, features) = context.state(cursor.offset);
        let request = Request { features, ..Request::default() };
        let next = Encoder::new(mode.isa()).complete(
            typed.before,
            &request,
            &mut Lenient { context, text: typed.before },
        );
        next.rows
            .iter()
            .map(|row| mode.isa().describe(*row, head, &[]))
            .map(|it| (it.syntax, Some(it.summary)))
            .collect()
    };
    let mut signatures: Vec<Signature> = Vec::new();
    for (label, documentation) in forms {
        if signatures.len() < MAX_SIGNATURES && signatures.iter().all(|known| known.label != label) {
            signatures.push(Signature::new(label, documentation));
        }
    }
    let mut depth = 0;
    let separates = |byte: &&u8| {
        depth += i32::from(b"[{".contains(byte)) - i32::from(b"]}".contains(byte));
        **byte == b',' && depth == 0
    };
    let active_parameter = typed.before.iter().filter(separates).count();
    (!signatures.is_empty()).then_some(SignatureHelp { signatures, active_parameter })
}
